"""Matches the policy's limits against the commands of a call, including those in scripts."""

import os
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand, Invocation, is_known
from allowminer.evidence.call import get_arguments
from allowminer.grants.grant import Grant
from allowminer.grants.limit_syntax import (
    InvalidLimit,
    parse_branch_patterns,
    parse_command_patterns,
)
from allowminer.grants.policy import TEAM_FILE
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.wildcard import match_wildcard

# Each limit is matched against each command of a call, and a team's file can have hundreds.
_CACHE_SIZE = 8192
_get_branch_patterns = cache(parse_branch_patterns)
_get_command_patterns = cache(parse_command_patterns)

# The catalog does not say which options are synonyms.
_LONG_OPTIONS = {
    "-a": ("--all",),
    "-A": ("--all",),
    "-b": ("--branch",),
    "-c": ("--create",),
    "-d": ("--delete", "--draft"),
    "-f": ("--force",),
    "-i": ("--interactive", "--in-place"),
    "-m": ("--message", "--move"),
    "-n": ("--no-verify", "--dry-run"),
    "-p": ("--patch", "--prune"),
    "-r": ("--recursive", "--rebase"),
    "-s": ("--signoff",),
    "-u": ("--update", "--update-snapshot", "--set-upstream", "--include-untracked"),
    "-w": ("--write", "--watch"),
}


def find_limit_requirements(
    limits: Iterable[Grant],
    commands: Sequence[ExecutedCommand],
    requirements: set[Requirement],
    analyzer: Analyzer,
) -> list[Requirement]:
    """Return an unsatisfiable requirement for each of `limits` that applies to a call.

    `commands` and `requirements` are those of the call.
    """
    push_targets = _get_push_targets(requirements)
    matchers = [_CommandMatcher(command, push_targets, analyzer) for command in commands]
    limit_requirements = []
    for limit in limits:
        subject = limit.subject or ""
        if limit.kind == "never-push":
            applies = is_push_limited(limit, requirements)
        else:
            applies = any(requirement.kind == subject for requirement in requirements) or any(
                matcher.match_pattern(pattern)
                for pattern in _get_command_patterns(subject)
                for matcher in matchers
            )
        if applies:
            limit_requirements.append(Requirement(limit.kind, subject))
    return limit_requirements


def is_push_limited(limit: Grant, requirements: Iterable[Requirement]) -> bool:
    """Return whether the `never-push` line `limit` names a branch that `requirements` push to."""
    globs = _get_branch_patterns(limit.subject or "")
    return any(
        _match_glob(glob, name) for name in _get_push_targets(requirements) for glob in globs
    )


def check_invalid_limits(
    invalid_limits: Iterable[InvalidLimit], commands: Sequence[ExecutedCommand]
) -> None:
    """Raise if one of `invalid_limits` might apply to one of `commands`."""
    has_push = any("push" in command.words for command in commands)
    for line, is_push_only in invalid_limits:
        if line == TEAM_FILE:
            reason = f"{TEAM_FILE} cannot be read, and `allowminer hook status` says why"
            raise ApprovalRefusedError("set aside", reason)
        if has_push or not is_push_only:
            raise ApprovalRefusedError(
                "set aside", f"the policy line `{line}` may be a limit, and is invalid"
            )


def _get_push_targets(requirements: Iterable[Requirement]) -> list[str]:
    """Return each pushed branch as `BRANCH` and as `REMOTE/BRANCH`.

    A limit may call the default remote `origin`, whatever its name.
    """
    return [
        f"{prefix}{requirement.branch}"
        for requirement in requirements
        if requirement.kind == "push-branches"
        for prefix in ("", f"{requirement.subject}/")
        + (("origin/",) if requirement.has_default_subject else ())
    ]


class _CommandMatcher:
    """Matches patterns against one command, whose names and arguments it computes once."""

    def __init__(
        self, command: ExecutedCommand, push_targets: list[str], analyzer: Analyzer
    ) -> None:
        self._command = command
        self._analyzer = analyzer
        self._names = _get_command_names(command)
        self._name_words = frozenset(word for name in self._names for word in name)
        arguments = list(get_arguments(command))
        if "push" in command.words:  # its remote and branch may be implicit
            arguments += [*push_targets, *(name.partition("/")[0] for name in push_targets)]
        self._values = {*arguments, *(word.partition("=")[2] for word in arguments if "=" in word)}
        self._has_unknown_operand = not all(map(is_known, command.invocation.arguments.operands))

    def match_pattern(self, pattern: list[str]) -> bool:
        command = self._command
        if "*" in pattern[0] and _match_glob(" ".join(pattern) + "*", " ".join(command.words)):
            return True
        # Resolving `pattern` parses catalog specs, so first require a word in common. Without one,
        # only a pattern that consists of options can match.
        if not any(_is_similar_to_any(word, self._name_words) for word in pattern):
            return all(word.startswith("-") for word in pattern) and self._match_words(pattern)
        if self._match_words(pattern):
            return True
        invocation = _resolve_pattern(self._analyzer, *pattern)
        for action in invocation.actions:  # `uv run pytest` is `pytest`, `npm t` is `npm run test`
            if action in command.invocation.actions and self._match_words(
                [*action.split(), *pattern[invocation.action_length :]]
            ):
                return True
        return _is_unknown(invocation) and self._match_words(pattern, allow_typos=True)

    def _match_words(self, pattern: list[str], *, allow_typos: bool = False) -> bool:
        """Return whether `pattern` is a name of the command followed by some of its arguments."""
        operands = [word for word in pattern if not word.startswith("-")]
        matcher = _is_similar if allow_typos else _match_operand
        for name in self._names:
            if all(map(matcher, operands, name, strict=False)) and all(
                operand == "*"
                or self._has_unknown_operand
                or any(matcher(operand, value) for value in self._values)
                for operand in operands[len(name) :]
            ):
                return all(
                    any(_match_option(option, word) for word in self._command.words)
                    for option in pattern
                    if option.startswith("-")
                )
        return False


@lru_cache(maxsize=_CACHE_SIZE)
def _resolve_pattern(analyzer: Analyzer, *words: str) -> Invocation:
    return analyzer.resolve_words(list(words))


def _is_unknown(invocation: Invocation) -> bool:
    """Return whether the catalog has no spec for the program or for its subcommand."""
    spec = invocation.spec
    return spec is None or (" " not in spec.name and not spec.rating.is_safe)


def _get_command_names(command: ExecutedCommand) -> set[tuple[str, ...]]:
    """Return the word sequences that name `command`, with and without its runners."""
    names: set[tuple[str, ...]] = set()
    literal_words = command.words[: max(command.invocation.action_length, 1)]
    for words in (literal_words, *(action.split() for action in command.invocation.actions)):
        name = tuple(word for word in words if not word.startswith("-"))
        names.update(name[index:] for index in range(len(name)))
        names.add(("-".join(name),))
    return names


def _match_glob(glob: str, text: str) -> bool:
    return match_wildcard(glob.lower().split("*"), text.lower())


@lru_cache(maxsize=_CACHE_SIZE)
def _normalize_operand(word: str) -> str:
    return os.path.normpath(word).lower()


@lru_cache(maxsize=_CACHE_SIZE)
def _match_operand(glob: str, word: str) -> bool:
    glob, word = _normalize_operand(glob), _normalize_operand(word)
    return glob.partition("*")[0] in word and any(
        _match_glob(form, word) for form in (glob, f"*/{glob}", f"{glob}/*")
    )


@lru_cache(maxsize=_CACHE_SIZE)
def _is_similar_to_any(glob: str, words: frozenset[str]) -> bool:
    return any(_is_similar(glob, word) for word in words)


@lru_cache(maxsize=_CACHE_SIZE)
def _is_similar(glob: str, word: str) -> bool:
    """Return whether `glob` matches `word`, or differs by a transposition or one character."""
    if _match_operand(glob, word) or _match_operand(word, glob) or sorted(glob) == sorted(word):
        return True
    if min(len(glob), len(word)) < 4 or abs(len(glob) - len(word)) > 1:
        return False
    variants = [
        {text[:index] + text[index + 1 :] for index in range(len(text) + 1)}
        for text in (glob, word)
    ]
    return not variants[0].isdisjoint(variants[1])


def _match_option(option: str, word: str) -> bool:
    """Return whether `word` gives `option`: abbreviated, in a bundle or as a synonym too."""
    if not word.startswith("-"):
        return False
    option, word = option.partition("=")[0], word.partition("=")[0]
    if _match_glob(option, word):
        return True
    if not option.startswith("--") and len(option) > 2:  # `-rf`, or `-amend` for `--amend`
        return _match_option(f"-{option}", word) or all(
            _match_option(f"-{letter}", word) for letter in option[1:]
        )
    if not word.startswith("--"):
        flags = [f"-{letter}" for letter in word[1:]]
        return any(option in (flag, *_LONG_OPTIONS.get(flag, ())) for flag in flags)
    long_options = _LONG_OPTIONS.get(option, (option,))
    return len(word) > 2 and any(
        name.startswith(word) or _is_similar(name, word) for name in long_options
    )
