"""One-offs: allow rules that match only a call that is unlikely to recur.

In a local file, long commands, inline programs, pipelines, single searches, single installs and
rules that name one id count too. In any other file they were written deliberately, and stay.
"""

import re
import tomllib
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Literal

from allowminer.claude_code.coverage import PATH_TOOLS
from allowminer.claude_code.dead_rules import SPANS_COMMANDS_REASON, has_multiple_commands
from allowminer.claude_code.permissions.read_only import READ_ONLY_PROGRAMS
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, parse_pattern
from allowminer.cleanup.findings import Finding, make_removal_finding
from allowminer.shell.parser import parse_shell

_Category = Literal["any", "exact", "saved", "identifier"]  # data/one_offs.toml explains these

_FILE_PATTERN = re.compile(r"[/.][^ ]*\*|\*[/.]")
_VARIABLE_IN_PATH = re.compile(r"^//.*\$[A-Za-z_{]")


def find_one_offs(rules: Iterable[Rule], repeated: Collection[Rule]) -> list[Finding]:
    """Return a finding for each one-off. `repeated` rules match several calls in the history."""
    findings = []
    for rule in rules:
        if reason := get_one_off_reason(rule):
            is_repeated = rule in repeated
            reason += ", but your history repeats it" if is_repeated else ""
            findings.append(make_removal_finding("one-off", rule, reason, selected=not is_repeated))
    return findings


def has_identifier(rule: Rule) -> bool:
    """Return whether `rule` names one pull request, run, process or session."""
    return _match_one_off_patterns(parse_pattern(rule.content).head, "identifier") is not None


def get_one_off_reason(rule: Rule) -> str | None:
    if rule.kind != "allow" or not rule.content:
        return None
    reason = None
    if rule.tool == "Bash":
        reason = _get_bash_reason(rule.content)
    if reason is None and rule.source.scope == "local":
        reason = _get_local_scope_reason(rule)
    return reason


def _get_bash_reason(content: str) -> str | None:
    pattern = parse_pattern(content)
    reason = _match_one_off_patterns(pattern.head, "any")
    if reason:
        return reason
    if has_multiple_commands(content):
        return SPANS_COMMANDS_REASON
    if not pattern.is_exact:
        return None
    if _is_assignment_only(content):
        return "sets a variable and runs nothing"
    return _match_one_off_patterns(content, "exact")


def _get_local_scope_reason(rule: Rule) -> str | None:
    if rule.tool in PATH_TOOLS and _VARIABLE_IN_PATH.match(rule.content):
        return "has a shell variable in its path, which rules do not expand"
    if rule.tool not in (*SHELL_TOOLS, *PATH_TOOLS):
        return None
    pattern = parse_pattern(rule.content)
    identifier_reason = _match_one_off_patterns(pattern.head, "identifier")
    if identifier_reason or pattern.is_prefix or rule.tool in PATH_TOOLS:
        return identifier_reason
    only_reads = pattern.head.partition(" ")[0] in READ_ONLY_PROGRAMS
    if only_reads and not pattern.is_exact and _FILE_PATTERN.search(rule.content):
        return "was saved for one look at some files, whose pattern became a wildcard"
    if rule.content.endswith("*"):
        return None
    return _match_one_off_patterns(rule.content, "saved")


def _match_one_off_patterns(text: str, category: _Category) -> str | None:
    for pattern, reason in _load_one_off_patterns()[category]:
        if pattern.search(text):
            return reason
    return None


@cache
def _load_one_off_patterns() -> dict[str, list[tuple[re.Pattern[str], str]]]:
    path = Path(__file__).parent / "data" / "one_offs.toml"
    patterns = {}
    for category, rows in tomllib.loads(path.read_text("utf-8")).items():
        patterns[category] = [(re.compile(row["pattern"]), row["why"]) for row in rows]
    return patterns


def _is_assignment_only(text: str) -> bool:
    if not re.match(r"\w+=", text):
        return False
    script = parse_shell(text)
    if script.error:
        return False
    return not any(command.words or command.redirects for command in script.commands)
