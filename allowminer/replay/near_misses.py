"""Finds the allow rule or grant that almost covers a call, and says what differs."""

from collections.abc import Iterable, Iterator, Sequence

from allowminer.claude_code.permissions.decision import FILE_WRITE, NO_RULE, Decision
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.grants.grant import ANY_OPTION, Grant
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import ProgramShape, Requirement
from allowminer.grants.shape_patterns import match_pattern
from allowminer.shell.parser import parse_single_command
from allowminer.shell.syntax import Command, get_program_name
from allowminer.workspace import Workspace

MAX_REMOVED_WORDS = 8
MAX_COMMAND_WORDS = 200


def list_rule_near_misses(workspace: Workspace, decision: Decision) -> list[str]:
    """Return at most one sentence for each command of the Bash call that `decision` blocks."""
    sentences: list[str | None] = []
    written_paths = [part for part in decision.blocking_parts if part.cause == FILE_WRITE]
    for part in decision.parts:
        command = part.command
        if not command or not 0 < len(command.words) <= MAX_COMMAND_WORDS:
            continue
        if part.cause == NO_RULE and not workspace.client.bash.find_allow_rules(command):
            sentences.append(next(_iter_rule_near_misses(workspace, command), None))
        elif part.rule and part.verdict == "allow" and written_paths:
            sentences += [
                f"`{part.rule.text}` matches, but does not cover the redirect "
                f"`{redirect.descriptor}{redirect.operator} {redirect.target.raw}`."
                for redirect in command.redirects
                if redirect.access == "write"
                and any(
                    get_program_name(other.path) == get_program_name(redirect.target.text)
                    for other in written_paths
                )
            ]
    return list(dict.fromkeys(filter(None, sentences)))


def list_grant_near_misses(policy: Policy, requirements: Iterable[Requirement]) -> list[str]:
    """Return a sentence for each unmet requirement that a grant misses only by its options."""
    sentences = set()
    for requirement in policy.find_unmet_requirements(requirements):
        differences = [
            (len(extra) + len(missing), grant.text, extra, missing)
            for grant in policy.grants
            for extra, missing in _iter_option_differences(grant, requirement)
        ]
        if differences and not policy.find_grant(requirement):
            _, text, extra, missing = min(differences)
            clauses = [f"without `{' '.join(extra)}`"] if extra else []
            clauses += [f"with `{' '.join(missing)}`"] if missing else []
            sentences.add(f"The grant `{text}` would match {' and '.join(clauses)}.")
    return sorted(sentences)


def _iter_rule_near_misses(workspace: Workspace, command: Command) -> Iterator[str]:
    """Yield a sentence for each allow rule that matches a variant of `command`, closest first."""
    words = [word.raw for word in (*command.assignments, *command.words)]
    program_index = len(command.assignments)
    actions = _resolve_actions(workspace, command.text)

    for start, end in _iter_removable_ranges(words, program_index):
        remainder = " ".join([*words[:start], *words[end:]])
        for rule in _find_rules(workspace, remainder):
            # `echo pytest` is no wrapper around `pytest`.
            is_prefix = start == 0 and end > program_index
            if not is_prefix or _resolve_actions(workspace, remainder) == actions:
                yield f"`{rule.text}` would match without `{' '.join(words[start:end])}`."

    for rule in workspace.client.rules:
        if (rule.kind, rule.tool) != ("allow", "Bash") or not rule.content:
            continue
        pattern = parse_pattern(rule.content)
        head = pattern.head.strip()
        if pattern.is_prefix and command.text.startswith(f"{head}:"):
            word = words[min(len(head.split()), len(words)) - 1]
            yield f"`{rule.text}` matches only whole words, so not `{word}`."
        elif (
            (pattern.is_prefix or pattern.is_exact)
            and (difference := _find_spelling_difference(words, head.split()))
            and _resolve_actions(workspace, head) == actions
        ):
            old, new, respelled = difference
            if pattern.matches(respelled):
                change = f"`{new}` in place of `{old}`" if old else f"`{new}` in front"
                yield f"`{rule.text}` would match with {change}."


def _iter_removable_ranges(words: Sequence[str], program_index: int) -> Iterator[tuple[int, int]]:
    """Yield the ranges of assignments, wrappers, leading options and trailing arguments."""
    for end in range(1, min(len(words), program_index + MAX_REMOVED_WORDS)):
        yield 0, end
    first_argument = program_index + 1
    if first_argument < len(words) and words[first_argument].startswith("-"):
        for end in range(first_argument + 1, min(len(words), first_argument + MAX_REMOVED_WORDS)):
            if words[end - 1].startswith("-") or words[end - 2].startswith("-"):
                yield first_argument, end
    for start in reversed(range(first_argument, len(words))):
        if words[start].startswith("-"):
            yield start, len(words)


def _find_spelling_difference(
    words: Sequence[str], rule_words: Sequence[str]
) -> tuple[str, str, str] | None:
    """Return the leading words of the command and of the rule, and the command with the latter.

    The leading words end where the rest of `rule_words` occurs in `words`, apart from a directory.
    """
    names = [get_program_name(word) for word in words[:MAX_REMOVED_WORDS]]
    for rule_index, rule_word in enumerate(rule_words):
        if get_program_name(rule_word) not in names:
            continue
        index = names.index(get_program_name(rule_word))
        offset = int(words[index] != rule_word)
        old, new = words[: index + offset], rule_words[: rule_index + offset]
        if new:
            return " ".join(old), " ".join(new), " ".join([*new, *words[len(old) :]])
        break
    return None


def _find_rules(workspace: Workspace, text: str) -> list[Rule]:
    command = parse_single_command(text)
    bash = workspace.client.bash
    return bash.find_allow_rules(command) if command and not bash.find_restriction(command) else []


def _resolve_actions(workspace: Workspace, text: str) -> list[str]:
    """Return what the command `text` does, whatever its runners and its program's directory."""
    command = parse_single_command(text)
    if not command or not command.words:
        return []
    return list(map(get_program_name, workspace.analyzer.resolve_exact_command(command).actions))


def _iter_option_differences(
    grant: Grant, requirement: Requirement
) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the extra and the missing options, if only they keep `grant` from `requirement`."""
    if grant.kind == "run" and requirement.options and ANY_OPTION not in grant.options:
        if grant.subject in (requirement.command, requirement.grant.subject):
            yield sorted(requirement.options.difference(grant.options)), []
    elif grant.kind == "run-program" and (shape := requirement.shape):
        terms = [*_split_terms(grant.subject or ""), *grant.options]
        extra = {
            option
            for option in shape.options
            if not any(match_pattern(term, option) for term in terms)
        }
        missing = {
            term
            for term in _split_terms((grant.subject or "").removeprefix(shape.command))
            if not any(match_pattern(term, option) for option in shape.options)
        }
        adjusted = ProgramShape(shape.command, shape.options - extra | missing)
        if (extra or missing) and adjusted.is_covered_by(grant):
            yield sorted(extra), sorted(missing)


def _split_terms(text: str) -> list[str]:
    """Return the options, each with its value, and the assignments in the shape `text`."""
    terms: list[str] = []
    for word in text.split():
        if word.startswith("-") or "=" in word:
            terms.append(word)
        elif terms:
            terms[-1] += f" {word}"
    return terms
