"""Rates PowerShell rules, and selects the rule to offer for a PowerShell command.

Cmdlets are listed in data/powershell.toml. Any other program is translated to Bash and rated there,
so that both shells share one catalog.
"""

import os
import re
import shlex
import tomllib
from functools import cache, lru_cache
from typing import NamedTuple

from allowminer.catalog.risk import ANY_CODE, READ_ONLY, Rating, get_highest_risk
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.permissions.operands import PATH_CHECKED_PROGRAMS
from allowminer.claude_code.rules import RulePattern, make_rule, parse_pattern
from allowminer.lazy_regex import compile_lazily
from allowminer.rules.shell_rules import BashRuleRater, GuardedRating
from allowminer.shell.powershell import (
    parse_powershell,
    resolve_cmdlet_name,
    strip_executable_extension,
)
from allowminer.shell.syntax import Command, get_program_name

_MAX_EXACT_LENGTH = 120
_CALL_OPERATORS = ("&", ".")
_DRIVE = compile_lazily(
    r"(?i)(?:-\w+:)?(env|variable|cert|hklm|hkcu|registry|function|alias|wsman):"
)
_UNCHECKED_PATHS = Rating("unknown", "reads any file, since Claude Code does not check its paths")
_COMPLEX_SYNTAX = Rating("unknown", "is more than plain PowerShell commands")


class _Cmdlet(NamedTuple):
    rating: Rating | None
    unix_equivalent: str | None  # the Unix command that does the same to its paths


class OfferedRule(NamedTuple):
    content: str | None  # None where no rule may be offered
    rating: Rating
    action: str  # the program and subcommands, such as `dotnet test`


@cache
def _load_cmdlets() -> dict[str, _Cmdlet]:
    with open(os.path.join(os.path.dirname(__file__), "data/powershell.toml"), "rb") as file:
        groups = tomllib.load(file)["commands"]
    cmdlets = {}
    for group in groups:
        rating = Rating(group["risk"], group["why"]) if "risk" in group else None
        cmdlets.update(dict.fromkeys(group["names"], _Cmdlet(rating, group.get("like"))))
    return cmdlets


def _find_cmdlet(program_text: str) -> _Cmdlet | None:
    """Return the cmdlet that `program_text` names, or None, as for a script of the same name."""
    if cmdlet := _load_cmdlets().get(resolve_cmdlet_name(program_text)):
        return cmdlet
    # With a directory, module or extension it may be the cmdlet, so only an unsafe rating applies.
    cmdlet = _load_cmdlets().get(
        resolve_cmdlet_name(strip_executable_extension(get_program_name(program_text)))
    )
    if cmdlet and cmdlet.rating and not cmdlet.rating.is_safe:
        return cmdlet
    return None


def _to_bash_program(program_text: str) -> str:
    """Return `git` for `Git.exe`, and `./gradlew` for `.\\gradlew.bat`."""
    program = program_text.replace("\\", "/")
    if "/" not in program:
        return strip_executable_extension(program.lower())
    if re.search(r"(?i)/(?:gradlew|mvnw)\.\w+$|/(?:scripts|\.bin)/[^/]+\.exe$", program):
        program = strip_executable_extension(program)
    return re.sub(r"(?i)(venv)/scripts/", r"\1/bin/", program)


class PowerShellRuleRater:
    def __init__(self, shell: BashRuleRater, client: PermissionEvaluator) -> None:
        self._shell = shell
        self._analyzer = shell.analyzer
        self._client = client
        self.rate_with_guards = cache(self._rate_with_guards)
        self.suggest_rule = lru_cache(maxsize=10_000)(self._suggest_rule)

    def rate_saved_rule(self, content: str) -> Rating:
        """Return the rating of the rule `content` under the existing ask and deny rules."""
        pattern = parse_pattern(content or "*")
        if pattern.is_exact:
            return self._rate_call(content)._replace(example=content)
        program_text, space, _ = pattern.chunks[0].partition(" ")
        if not space:
            return self._rate_name_prefix(program_text)
        if program_text in _CALL_OPERATORS:
            return ANY_CODE
        if cmdlet := _find_cmdlet(program_text):
            return cmdlet.rating or self._shell.rate_saved_rule(
                f"{cmdlet.unix_equivalent} *"
            )._replace(example="")

        def is_restricted(example: str) -> bool:
            commands = parse_powershell(_restore_program(example, program_text)).commands
            return any(map(self._client.powershell.find_restriction, commands))

        ratings = [
            self._shell.rate_saved_rule(bash_rule, is_restricted)
            for bash_rule in _to_bash_rules(pattern)
        ]
        return self._adjust_rating(_get_highest_variant_risk(ratings), program_text)

    def _suggest_rule(self, command: Command) -> OfferedRule:
        """Return a wildcard rule if it is safe or no riskier than `command`, else an exact one."""
        action_length = 1
        if not _find_cmdlet(command.words[0].text):
            action_length = self._analyzer.resolve_words(_to_bash_words(command)).action_length
        action = " ".join(word.raw for word in command.words[:action_length])
        rating = self._rate_command(command)
        if rating.risk == "dangerous":
            return OfferedRule(None, rating, action)

        wildcard = f"{action} *"
        if "*" not in action and self._is_allowed(wildcard, command):
            wildcard_rating = self.rate_with_guards(wildcard).rating
            is_known = self._is_known(command)
            if wildcard_rating.is_safe or (is_known and wildcard_rating.risk == rating.risk):
                return OfferedRule(wildcard, wildcard_rating, action)
        exact = command.text
        is_short = len(exact) <= _MAX_EXACT_LENGTH and exact.isprintable()
        is_literal = "*" not in exact and "$" not in exact and not self._has_inline_code(command)
        if is_short and is_literal and self._is_allowed(exact, command):
            return OfferedRule(exact, rating, action)
        return OfferedRule(None, rating, action)

    def _rate_with_guards(self, content: str) -> GuardedRating:
        """Return the lowest rating that guards can give the rule `content`, with those guards."""
        pattern = parse_pattern(content or "*")
        program_text, space, _ = pattern.chunks[0].partition(" ")
        is_program = space and program_text not in _CALL_OPERATORS
        if pattern.is_exact or not is_program or _find_cmdlet(program_text):
            return GuardedRating(self.rate_saved_rule(content))
        assessments = [
            self._shell.rate_with_guards(bash_rule) for bash_rule in _to_bash_rules(pattern)
        ]
        rating = _get_highest_variant_risk([assessment.rating for assessment in assessments])
        guards: dict[str, str] = {}
        for assessment in assessments:
            for guard in assessment.guards:
                guards.setdefault(guard.lower(), _restore_program(guard, program_text))
        suggested = [
            _restore_program(guard, program_text)
            for assessment in assessments
            for guard in assessment.suggested_guards
        ]
        rating = self._adjust_rating(rating, program_text)
        return GuardedRating(rating, tuple(guards.values()), tuple(suggested))

    def _is_allowed(self, content: str, command: Command) -> bool:
        """Return whether the rule `content`, with its guards, allows `command` in this mode."""
        rules = [make_rule("PowerShell", content)]
        for guard in self.rate_with_guards(content).guards:
            rules.append(make_rule("PowerShell", guard, "ask"))
        client = PermissionEvaluator(self._client.permissions._replace(rules=tuple(rules)))
        decision = client.evaluate_call("PowerShell", command.text)
        return not any(part.command for part in decision.blocking_parts)

    def _is_known(self, command: Command) -> bool:
        if _find_cmdlet(command.words[0].text):
            return True
        invocation = self._analyzer.resolve_words(_to_bash_words(command))
        return bool(invocation.spec) and invocation.rating.risk != "unknown"

    def _has_inline_code(self, command: Command) -> bool:
        invocation = self._analyzer.resolve_words(_to_bash_words(command))
        return invocation.runs in ("python", "javascript", "shell text")

    def _adjust_rating(self, rating: Rating, program_text: str) -> Rating:
        """Return a Bash `rating` for PowerShell, where the client checks no paths of `grep` etc."""
        if _to_bash_program(program_text) in PATH_CHECKED_PROGRAMS:
            rating = get_highest_risk(rating, _UNCHECKED_PATHS)
        return rating._replace(example=_restore_program(rating.example, program_text))

    def _rate_name_prefix(self, prefix: str) -> Rating:
        """Return the rating of a rule such as `Get-*`, which allows every name with `prefix`."""
        ratings = [self._shell.rate_saved_rule(f"{_to_bash_program(prefix)}*")]
        for name, cmdlet in _load_cmdlets().items():
            if name.startswith(prefix.lower()) and cmdlet.rating:
                ratings.append(cmdlet.rating._replace(example=name))
        return get_highest_risk(
            *ratings, Rating("unknown", "admits every command whose name starts so")
        )

    def _rate_call(self, text: str) -> Rating:
        script = parse_powershell(text)
        rating = get_highest_risk(READ_ONLY, *map(self._rate_command, script.commands))
        if script.features - {"chain", "call operator"} or not script.commands:
            return get_highest_risk(rating, _COMPLEX_SYNTAX)
        return rating

    def _rate_command(self, command: Command) -> Rating:
        cmdlet = _find_cmdlet(command.words[0].text)
        if cmdlet:
            rating = cmdlet.rating or self._rate_paths(f"{cmdlet.unix_equivalent}", command)
        else:
            spellings = self._list_case_variants(_to_bash_words(command))
            rating = _get_highest_variant_risk([self._rate_in_bash(words) for words in spellings])
        if any(word.has_expansion for word in command.words):
            rating = get_highest_risk(rating, Rating("unknown", "takes a value that is not known"))
        for redirect in command.redirects:
            if redirect.operator != ">&" and redirect.target.raw.lower() != "$null":
                rating = get_highest_risk(
                    rating, Rating("unknown", f"writes to {redirect.target.text}")
                )
        return rating

    def _rate_paths(self, unix_equivalent: str, command: Command) -> Rating:
        operands = []
        for word in command.words[1:]:
            if drive := _DRIVE.match(word.text):
                if drive[1].lower() == "env":
                    return Rating("dangerous", "shows the environment, which can hold secrets")
                return Rating("unknown", f"reads the {drive[1]}: drive")
            value = re.sub(r"^-\w+:?", "", word.text)
            operands += [path.replace("\\", "/") for path in value.split(",") if path]
        return self._rate_in_bash([unix_equivalent, *operands])

    def _rate_in_bash(self, words: list[str]) -> Rating:
        return self._shell.rate_saved_rule(shlex.join(words).replace("*", "x"))

    def _list_case_variants(self, words: list[str]) -> list[list[str]]:
        """Return the case variants of `words`: a rule for `git branch -d x` also allows `-D`."""
        spellings = [words]
        lowered = [word.lower() for word in words]
        action_length = self._analyzer.resolve_words(lowered).action_length
        spellings.append(lowered[:action_length] + words[action_length:])
        spec = self._analyzer.resolve_words(spellings[-1]).spec
        if spec:
            risky_names = {
                name.lower(): name for option in spec.risky_options for name in option.names
            }
            spellings.append([risky_names.get(word.lower(), word) for word in spellings[-1]])
        return spellings


def _get_highest_variant_risk(ratings: list[Rating]) -> Rating:
    """Return the highest of `ratings`, ignoring unknown case variants. The first is as written."""
    as_written, *others = ratings
    return get_highest_risk(as_written, *(other for other in others if other.risk != "unknown"))


def _to_bash_words(command: Command) -> list[str]:
    arguments = [word.text.replace("\\", "/") for word in command.words[1:]]
    return [_to_bash_program(command.words[0].text), *arguments]


def _to_bash_rules(pattern: RulePattern) -> list[str]:
    """Return `pattern` as a Bash rule, and with lower-case arguments, which it allows too."""
    program_text, _, arguments = "*".join(pattern.chunks).partition(" ")
    program, arguments = _to_bash_program(program_text), arguments.replace("\\", "/")
    return list(dict.fromkeys([f"{program} {arguments}", f"{program} {arguments.lower()}"]))


def _restore_program(bash_text: str, program_text: str) -> str:
    """Return the guard or example `bash_text` with its program spelled as `program_text`."""
    program = _to_bash_program(program_text)
    if not bash_text.startswith(program):
        return bash_text
    return program_text + bash_text.removeprefix(program)
