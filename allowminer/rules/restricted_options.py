"""Ask and deny rules that name an option too narrowly to restrict it.

`Bash(git commit --no-verify)` matches only a commit with no message, so it matches no real call.
Its author meant the option, at any position and in any spelling.
"""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from allowminer.analysis.analyzer import Analyzer
from allowminer.catalog.specs import CommandSpec
from allowminer.claude_code.permissions.wrappers import strip_wrappers
from allowminer.claude_code.rules import Rule, Verdict, make_rule, parse_pattern
from allowminer.rules.guards import build_option_pattern, minimize_guards
from allowminer.shell.parser import parse_single_command

_OPTION = re.compile(r"--?[A-Za-z][\w-]*")
_TEXT_OPTIONS = frozenset(["--message", "--body", "--title", "--notes", "--description"])


class RestrictedOption(NamedTuple):
    """An option that a restriction names, but matches only as the first or only argument."""

    restriction: Rule
    command: str  # `git commit`
    spellings: tuple[str, ...]  # `--no-verify`, `-n`. The first is the one that the rule names
    is_exact: bool  # the restriction matches no call that has any other argument
    spec: CommandSpec | None

    def build_repair(
        self, ask_rules: Sequence[Rule] = (), allow_rules: Sequence[Rule] = ()
    ) -> list[Rule]:
        """Return the rules, for the same file, that restrict the option at any position.

        They deny no use of it that one of `ask_rules` names, and match none that one of
        `allow_rules` names. A pattern that can match free text, such as a commit message, only
        asks.
        """
        asked_commands = _make_sample_commands(ask_rules)
        allowed_commands = _make_sample_commands(allow_rules)
        contents_by_kind: dict[Verdict, list[str]] = {"deny": [], "ask": []}
        for spelling in self.spellings:
            denies = self._list_deny_contents(spelling)
            if any(_match_any(content, asked_commands) for content in denies):
                denies = []
            contents_by_kind["deny"] += denies
            if denies and not _can_take_free_text(self.spec):
                continue
            asks = [self.command + build_option_pattern(spelling)]
            if _match_any(asks[0], allowed_commands):
                asks = self._list_whole_word_contents(spelling)
            contents_by_kind["ask"] += asks
        rule = self.restriction
        return [
            make_rule(rule.tool, content, kind, rule.source)
            for kind, contents in contents_by_kind.items()
            for content in minimize_guards(contents)
            if not _match_any(content, allowed_commands)
        ]

    @property
    def unmatched_example(self) -> str:
        """A command that the restriction is meant to match, and does not."""
        return f"{self.command} x {self.spellings[0]}"

    def build_guard_contents(self, prefix: str) -> list[str]:
        return minimize_guards([prefix + build_option_pattern(name) for name in self.spellings])

    def _list_deny_contents(self, spelling: str) -> list[str]:
        """Return the patterns that match `spelling` and no other option or text.

        Nobody can approve a denied call, so `--force` must not match `--force-with-lease`.
        """
        if self.restriction.kind != "deny":
            return []
        if _can_take_free_text(self.spec):
            return [f"{self.command} {spelling} *"]
        pattern = parse_pattern(self.restriction.content)
        is_open_ended = spelling == self.spellings[0] and not (self.is_exact or pattern.is_prefix)
        is_bundle = self.spec and self.spec.style == "gnu" and not spelling.startswith("--")
        if is_open_ended or is_bundle:
            return [self.command + build_option_pattern(spelling)]
        return self._list_whole_word_contents(spelling)

    def _list_whole_word_contents(self, spelling: str) -> list[str]:
        return [f"{self.command}* {spelling}{suffix}" for suffix in ("", " *", "=*")]


def parse_restricted_option(rule: Rule, analyzer: Analyzer) -> RestrictedOption | None:
    """Return the option of an ask or deny `rule` for a command and one option, or else None."""
    if rule.kind == "allow" or rule.tool != "Bash" or not rule.content:
        return None
    pattern = parse_pattern(rule.content)
    if any(pattern.chunks[1:]) or len(pattern.chunks) > 2:
        return None
    command = parse_single_command(pattern.head.strip())
    if not command or command.assignments or len(command.words) < 2:
        return None
    *words, option = [word.text for word in command.words]
    if not _OPTION.fullmatch(option):
        return None

    invocation = analyzer.resolve_words([*words, option])
    if invocation.action_length > len(words):
        return None  # the option is part of the action: `git checkout -b`
    if any(word.startswith("-") for word in words[invocation.action_length :]):
        return None  # it restricts the options together, which no single pattern expresses
    if invocation.spec and invocation.spec.runs and invocation.action_length == 1:
        return None  # after an operand, the option would belong to what is run: `python -c`
    spellings = (option, *_list_option_aliases(option, invocation.spec))
    return RestrictedOption(rule, " ".join(words), spellings, pattern.is_exact, invocation.spec)


def build_restriction_guards(allow: Rule, rules: Iterable[Rule], analyzer: Analyzer) -> list[Rule]:
    """Return the guards that keep the wildcard `allow` from allowing an option in `rules`."""
    allow_pattern = parse_pattern(allow.content or "*")
    if allow.tool != "Bash" or allow_pattern.is_exact:
        return []
    restrictions = [rule for rule in rules if rule.kind != "allow" and rule.tool == "Bash"]
    contents = []
    for rule in restrictions:
        restricted = parse_restricted_option(rule, analyzer)
        if not restricted:
            continue
        prefix = _find_allowed_prefix(allow, restricted, analyzer)
        if prefix:
            contents += restricted.build_guard_contents(prefix)

    uncovered = [
        content for content in minimize_guards(contents) if not _is_covered(content, restrictions)
    ]
    return [make_rule(allow.tool, content, "ask", allow.source) for content in uncovered]


def _find_allowed_prefix(
    allow: Rule, restricted: RestrictedOption, analyzer: Analyzer
) -> str | None:
    """Return the words with which `allow` allows the `restricted` command, or None."""
    pattern = parse_pattern(allow.content or "*")
    names_command = pattern.head.startswith(f"{restricted.command} ")
    if names_command or pattern.matches(restricted.unmatched_example):
        return restricted.command
    command = parse_single_command(pattern.head.strip())
    if not command:
        return None
    words = [word.text for word in strip_wrappers(command.words)]
    restricted_words = restricted.command.split()
    restricted_invocation = analyzer.resolve_words(restricted_words)
    if (
        restricted_invocation.action_length == len(restricted_words)
        and analyzer.resolve_words(words).actions == restricted_invocation.actions
    ):
        return " ".join(words)  # another way to call it: `git -C web commit`, `uv run pytest`
    return None


def _is_covered(content: str, restrictions: list[Rule]) -> bool:
    return any(parse_pattern(rule.content or "*").matches(content) for rule in restrictions)


def _can_take_free_text(spec: CommandSpec | None) -> bool:
    """Return whether an argument can be prose, as any can for an unknown program."""
    return spec is None or bool(spec.text_values) or not _TEXT_OPTIONS.isdisjoint(spec.values)


def _make_sample_commands(rules: Sequence[Rule]) -> list[str]:
    """Return commands that the Bash rules among `rules` match, with quoted prose replaced."""
    samples = []
    for rule in rules:
        if rule.tool != "Bash":
            continue
        for filler in ("", " x "):
            text = filler.join(parse_pattern(rule.content).chunks).strip()
            if command := parse_single_command(text):
                words = [word.text for word in command.words]
                samples.append(" ".join("x" if " " in word else word for word in words))
    return samples


def _match_any(content: str, commands: list[str]) -> bool:
    return any(map(parse_pattern(content).matches, commands))


def _list_option_aliases(option: str, spec: CommandSpec | None) -> list[str]:
    """Return the aliases of `option`: the other names in a catalog row with one long name."""
    if not spec:
        return []
    for risky_option in spec.risky_options:
        long_names = [name for name in risky_option.names if name.startswith("--")]
        if option in risky_option.names and len(long_names) == 1:
            return [name for name in risky_option.names if name != option and name.startswith("-")]
    return []
