"""Rates a Bash rule by the riskiest command that it allows."""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import Invocation
from allowminer.catalog.risk import ANY_CODE, READ_ONLY, RISK_RANK, RISKS, Rating, get_highest_risk
from allowminer.claude_code.permissions.wrappers import strip_wrappers
from allowminer.claude_code.rules import RulePattern, parse_pattern
from allowminer.rules.guards import (
    MAX_GUARDS,
    MAX_SUGGESTED_GUARDS,
    UnguardedOption,
    build_guard_contents,
    find_extra_task_option,
    list_unguarded_options,
)
from allowminer.rules.staged_secrets import rate_staged_secrets
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import Command

type IsRestricted = Callable[[str], bool]  # whether an ask or deny rule matches a command

_CONTINUATION_MARKER = "\0"  # before an example whose first word continues the rule's last one


class GuardedRating(NamedTuple):
    rating: Rating  # with the guards applied
    guards: tuple[str, ...] = ()  # the content of each ask rule
    suggested_guards: tuple[str, ...] = ()  # the `guards` that are optional for a saved rule


class _RuleCoverage(NamedTuple):
    rating: Rating  # excluding risky options
    prefix: str = ""  # the words before those options
    options: tuple[UnguardedOption, ...] = ()  # their spellings


def _is_never_restricted(_: str) -> bool:
    return False


class BashRuleRater:
    def __init__(self, analyzer: Analyzer) -> None:
        self.analyzer = analyzer
        self.rate_with_guards = cache(self._rate_with_guards)
        self.rate_staged_secrets = cache(partial(rate_staged_secrets, analyzer=analyzer))
        self._rate_exact_cached = cache(self._rate_exact)

    def _rate_with_guards(self, content: str) -> GuardedRating:
        """Return the lowest rating that guards can give the rule `content`, with those guards."""
        rating, prefix, options = self._compute_coverage(content, _is_never_restricted)
        rating = get_highest_risk(
            rating, *(option.rating for option in options if option.rating.is_safe)
        )
        rating = get_highest_risk(
            rating, *(option.rating for option in options if option.guard_kind == "exact")
        )
        for rank in range(RISK_RANK[rating.risk], len(RISKS)):
            guarded = [option for option in options if RISK_RANK[option.rating.risk] > rank]
            guards = build_guard_contents(prefix, guarded)
            required = build_guard_contents(
                prefix, [option for option in guarded if option.is_required]
            )
            suggested = tuple(guard for guard in guards if guard not in required)
            if len(required) <= MAX_GUARDS and len(suggested) <= MAX_SUGGESTED_GUARDS:
                unguarded = [option.rating for option in options if option not in guarded]
                return GuardedRating(get_highest_risk(rating, *unguarded), tuple(guards), suggested)
        raise AssertionError("the highest risk needs no guards")

    def rate_saved_rule(
        self, content: str, is_restricted: IsRestricted = _is_never_restricted
    ) -> Rating:
        """Return the rating of the rule `content` under the existing ask and deny rules.

        An exact rule is rated as in repeated use, because the user chose its arguments.
        """
        rating, _, options = self._compute_coverage(content, is_restricted)
        required = [option.rating for option in options if option.is_required]
        unguarded = [
            option_rating for option_rating in required if not is_restricted(option_rating.example)
        ]
        return get_highest_risk(rating.assume_repeated_use(), *unguarded)

    def _compute_coverage(self, content: str, is_restricted: IsRestricted) -> _RuleCoverage:
        pattern = parse_pattern(content or "*")
        if pattern.is_exact:
            return _RuleCoverage(self._rate_exact_cached(content)._replace(example=content))
        head = pattern.head.strip()
        command = _parse_last_command(head)
        if not command and head and parse_shell(head).error:
            return _RuleCoverage(Rating("unknown", "cannot be read as a command"))
        if not command:
            return _RuleCoverage(
                _complete_example(pattern, ANY_CODE._replace(example="rm -rf src"))
            )
        invocation = self.analyzer.resolve_command(command)
        words = [word.text for word in strip_wrappers(command.words)]
        if extra_task := find_extra_task_option(pattern, words, invocation.spec):
            extra_task = extra_task._replace(rating=_complete_example(pattern, extra_task.rating))
            return _RuleCoverage(invocation.rating, " ".join(words), (extra_task,))
        rating = self._rate_wildcard(pattern, command, invocation, is_restricted)
        options = []
        if words:
            for option in list_unguarded_options(
                invocation, words[0], self.analyzer.project.session_directory
            ):
                option_rating = _trim_example(option.rating, command, invocation)
                options.append(option._replace(rating=_complete_example(pattern, option_rating)))
        rating = _drop_redundant_example(rating, command, invocation)
        rating = _trim_example(rating, command, invocation)
        return _RuleCoverage(_complete_example(pattern, rating), " ".join(words), tuple(options))

    def _rate_exact(self, text: str) -> Rating:
        """Rate `text`, with tasks from any directory and paths from the session directory."""
        ratings = [
            self.analyzer.resolve_command(command).rating for command in parse_shell(text).commands
        ]
        return get_highest_risk(*ratings or [READ_ONLY], self.analyzer.rate_resources(text))

    def _rate_wildcard(
        self,
        pattern: RulePattern,
        command: Command,
        invocation: Invocation,
        is_restricted: IsRestricted,
    ) -> Rating:
        rating, spec = invocation.wildcard_rating, invocation.spec
        if self._is_wildcard_in_action(pattern, command, invocation):
            rating = get_highest_risk(rating, self._rate_completions(command, invocation))
        elif spec and rating.example and is_restricted(_complete_example(pattern, rating).example):
            unrestricted = [
                other
                for other in self.analyzer.rate_subcommands(spec)
                if not is_restricted(f"{pattern.head} {other.example}")
            ]
            rating = get_highest_risk(READ_ONLY, *unrestricted, rating._replace(example=""))
        if spec and rating.example and pattern.head.split()[-1] in spec.values | spec.chdir:
            rating = rating._replace(example=f". {rating.example}")
        return rating

    def _is_wildcard_in_action(
        self, pattern: RulePattern, command: Command, invocation: Invocation
    ) -> bool:
        """Return whether the wildcard directly follows a program or subcommand, as in `git st*`."""
        if pattern.is_prefix or pattern.head.endswith(" "):
            return False
        argument_count = len(command.assignments) + len(command.words) - invocation.action_length
        if argument_count <= 0:
            return True
        spec = invocation.spec
        if argument_count > 1 or not spec or "/" in command.words[-1].text:
            return False
        return self.analyzer.catalog.has_subcommands(spec.name)

    def _rate_completions(self, command: Command, invocation: Invocation) -> Rating:
        """Return the highest rating among the completions of the last word of `command`."""
        if not command.words:
            return ANY_CODE._replace(example="1 rm -rf src")
        *before, partial_word = [word.text for word in command.words]
        if "/" in partial_word:
            return ANY_CODE._replace(example="/../../bin/rm -rf src")
        names = set()
        for name in self.analyzer.catalog.list_names():
            words = name.split()
            if words[: len(before)] == before:
                names.update(words[len(before) : len(before) + 1])
        if invocation.spec and invocation.spec.manifest:
            names.update(self.analyzer.manifests.list_task_names(invocation.spec.manifest))
        rating = READ_ONLY
        for name in sorted(names):
            if name.startswith(partial_word) and name != partial_word:
                completion = self.analyzer.resolve_words([*before, name]).wildcard_rating
                suffix = name[len(partial_word) :]
                example = f"{_CONTINUATION_MARKER}{suffix} {completion.example}".strip()
                rating = get_highest_risk(rating, completion._replace(example=example))
        return rating


def _parse_last_command(head: str) -> Command | None:
    """Return the last command in `head`, closing the quote that saved rules often leave open."""
    for closing_quote in ("", "'", '"'):
        script = parse_shell(head + closing_quote)
        if script.commands and not script.error:
            return script.commands[-1]
    return None


def _get_arguments(command: Command, invocation: Invocation) -> list[str]:
    """Return the words of `command` after its runners, program and subcommands."""
    words = [*command.assignments, *command.words]
    return [word.text for word in words[invocation.action_length :]]


def _drop_redundant_example(rating: Rating, command: Command, invocation: Invocation) -> Rating:
    """Return `rating` without its example if `command` shows the risk, as `gh repo fork` does."""
    if not rating.example or RISK_RANK[invocation.rating.risk] < RISK_RANK[rating.risk]:
        return rating
    example_words = rating.example.split(" ")
    for word in _get_arguments(command, invocation):
        if not word.startswith("-") and word not in example_words:
            return rating._replace(example=_CONTINUATION_MARKER)
    return rating


def _trim_example(rating: Rating, command: Command, invocation: Invocation) -> Rating:
    """Return `rating` without the example's words that `command` already has."""
    arguments = _get_arguments(command, invocation)
    if invocation.runs == "task":
        arguments.append(command.words[-1].text)  # the example may name the same task
    if not arguments or not rating.example:
        return rating
    unquoted, quote, quoted = rating.example.partition("'")
    new_words = [word for word in unquoted.split(" ") if word not in arguments]
    return rating._replace(example=" ".join(new_words) + quote + quoted or _CONTINUATION_MARKER)


def _complete_example(pattern: RulePattern, rating: Rating) -> Rating:
    """Return `rating` with its example expanded to a whole command that `pattern` matches."""
    words, head = rating.example, pattern.chunks[0]
    if not words:
        return rating
    quote = head.rstrip()[-1:]
    if quote in ("'", '"') and head.count(quote) % 2:
        words = words.replace(quote, "") + quote
    if head and head[-1] not in " =/" and not words.startswith(_CONTINUATION_MARKER):
        head += " "
    example = head + words.lstrip(_CONTINUATION_MARKER) + "x".join(pattern.chunks[1:])
    return rating._replace(example=example.strip())
