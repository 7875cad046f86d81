"""Matches a command against the user's Bash rules and the client's read-only commands."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand
from allowminer.claude_code.permissions import read_only, wrappers
from allowminer.claude_code.rules import Rule
from allowminer.evidence.call import BashCall, get_arguments, get_command_name, is_in_container
from allowminer.shell.syntax import Command, Word
lazy from allowminer.claude_code.permissions.bash import BashEvaluator
lazy from allowminer.claude_code.permissions.exact_only import is_exact_rule_required
lazy from allowminer.evidence.push_updates import list_pushed_branches
lazy from allowminer.grants.command_normalization import iter_rule_spellings

_READ_ONLY_BUILTINS = frozenset(["[", ":", "exit", "wait", "command -v"])
# The client has its own path checks for these programs, which the hook would bypass.
_PATH_CHECKED_PROGRAMS = ("xargs", "cp", "mv", "rm", "rmdir", "ln", "sed")


def find_restriction(
    executed: ExecutedCommand, bash: BashEvaluator, analyzer: Analyzer, call: BashCall | None = None
) -> Rule | None:
    """Return the ask or deny rule on any spelling of `executed`, or None.

    A rule on `git commit` also applies to `git -C . commit`. With `call`, one on
    `git push origin main` also applies to a bare `git push` on that branch.
    """
    if not bash.restriction_index:
        return None
    rule_spellings = iter_rule_spellings(executed, bash.restriction_index, analyzer)
    for command in chain(
        _iter_spellings(executed),
        (_build_command([], words) for words in rule_spellings),
        _iter_explicit_pushes(executed, call) if call else (),
    ):
        if rule := bash.find_restriction(command):
            return rule
    return None


def _iter_spellings(executed: ExecutedCommand) -> Iterator[Command]:
    yield executed.command
    if not executed.words:
        return
    if _has_expansions(executed):
        yield _expand_command(executed)
    invocation = executed.invocation
    names = set(invocation.actions)
    if invocation.spec:
        names.add(invocation.spec.name)
    for name in sorted(names):
        for spelling in _list_action_spellings(name, is_file=invocation.runs == "file"):
            yield _build_command([], [*spelling, *get_arguments(executed)])
    if invocation.spec and invocation.arguments.directories:  # a subcommand with no spec
        words = get_arguments(executed)
        for index, word in enumerate(words):
            if word in invocation.arguments.directories:
                yield _build_command([], [*invocation.spec.name.split(), *words[index + 1 :]])
    if invocation.runners:
        for index in range(1, invocation.action_length):
            yield _build_command([], executed.words[index:])


def _iter_explicit_pushes(executed: ExecutedCommand, call: BashCall) -> Iterator[Command]:
    """Yield `git push REMOTE BRANCH` for each branch that `executed` pushes to."""
    if get_command_name(executed) == "git push" and not is_in_container(executed):
        for remote, branch in list_pushed_branches(executed, call):
            yield _build_command([], ["git", "push", remote, branch])


def _list_action_spellings(name: str, *, is_file: bool) -> list[Sequence[str]]:
    """Return the spellings of `name`: a task without `run`, a file with `./` or an interpreter."""
    words = name.split()
    if is_file:
        return [[name], [f"./{name}"], ["bash", name], ["sh", name], ["python", name]]
    if words[1:2] == ["run"] and len(words) == 3:
        return [words, [words[0], words[2]]]
    return [words]


def _expand_command(executed: ExecutedCommand) -> Command:
    """Return the syntax node of `executed` with its variables and globs expanded."""
    if not _has_expansions(executed):
        return executed.command
    names = [word.text.partition("=")[0] for word in executed.command.assignments]
    prefix = [assignment.text for assignment in executed.assignments if assignment.name in names]
    return _build_command(prefix, executed.words)


def _build_command(prefix: Sequence[str], words: Sequence[str]) -> Command:
    assignments = tuple(map(_build_word, prefix))
    arguments = tuple(map(_build_word, words))
    text = " ".join(word.raw for word in (*assignments, *arguments))
    return Command(text, text, assignments, arguments, (), True)


@lru_cache(maxsize=1000)
def _build_word(text: str) -> Word:
    if re.fullmatch(r"[\w@%+=:,./\x02-\x05-]+", text):
        return Word(text, text, text)
    return Word("'" + text.replace("'", "'\\''") + "'", text, '"')


def _has_expansions(executed: ExecutedCommand) -> bool:
    command = executed.command
    if any(word.has_expansion for word in command.assignments):
        return True
    return executed.words != tuple(word.text for word in command.words)


def is_builtin_read_only(executed: ExecutedCommand) -> bool:
    """Return whether `executed` is a read-only program of the client's, with only safe options."""
    spec = executed.invocation.spec
    if not spec or not executed.residual_risk.is_safe or executed.invocation.runs:
        return False
    if not wrappers.STRIPPED_WRAPPERS.issuperset(executed.invocation.runners):
        return False
    words = wrappers.strip_wrappers(_expand_command(executed).words)
    if "/" in words[0].text:
        return False
    is_listed = spec.name in read_only.READ_ONLY_PROGRAMS or spec.name in _READ_ONLY_BUILTINS
    if is_listed and executed.residual_risk.risk == "read" and not spec.inspect:
        return True
    return spec.name.startswith("set ") or read_only.is_read_only(words)


def is_allowed_by_rule(executed: ExecutedCommand, bash: BashEvaluator) -> bool:
    """Return whether an allow rule in `bash` covers `executed`.

    No rule covers a risky command whose arguments or paths the client cannot see.
    """
    if not bash.allow_index:
        return False
    command = _expand_command(executed)
    if not bash.find_allow_rules(command):
        return False
    invocation = executed.invocation
    is_unknown_program = invocation.spec is None and executed.residual_risk.risk == "unknown"
    is_opaque = invocation.hides_subcommand or (
        _has_expansions(executed) and not is_unknown_program
    )
    if is_opaque and not executed.residual_risk.is_safe:
        return False
    if invocation.spec and invocation.spec.brings_files:
        return False
    texts = [word.text for word in wrappers.strip_wrappers(command.words)]
    return texts[0] not in _PATH_CHECKED_PROGRAMS and not is_exact_rule_required(texts)
