"""Finds the rules that differ from their author's evident intent, and their corrections."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from allowminer.analysis.result import Invocation
from allowminer.catalog.specs import Runner
from allowminer.claude_code.coverage import PATH_TOOLS
from allowminer.claude_code.dead_rules import (
    DRIVE_PATH,
    PATH_RULE_TOOLS,
    explain_dead_entry,
    is_comment,
)
from allowminer.claude_code.rules import (
    DIRECTORY_KEY,
    SHELL_TOOLS,
    Rule,
    make_rule,
    parse_pattern,
    parse_rule,
)
from allowminer.cleanup.findings import Finding, assign_source
from allowminer.cleanup.one_offs import get_one_off_reason
from allowminer.mining.suggested_rule import build_suggestion
from allowminer.path_utils import to_posix_path
from allowminer.redaction import has_secret
from allowminer.rules.shared_values import has_unknown_value
from allowminer.shell.parser import parse_single_command
from allowminer.workspace import Workspace

ABSOLUTE_PATH = re.compile(
    r"/(?:home|Users|root|tmp|var|private|etc|usr|opt|srv|mnt|Volumes|[a-z]"
    r"|Applications|System|Windows|cygdrive|nix|proc|sys)/"
)
# After one slash in the user's file, these mean a directory of the client or of a project.
_RELATIVE_DIRECTORIES = frozenset(
    """agents commands hooks memory plans plugins projects rules skills todos
    build config dist docs node_modules scripts secrets src test tests vendor""".split()
)
# The manifest format of each program whose task names can contain a colon.
_RUNNER_BY_PROGRAM: dict[str, Runner] = {
    "npm": "npm",
    "pnpm": "npm",
    "yarn": "npm",
    "bun": "npm",
    "deno": "deno",
    "composer": "composer",
    "task": "task",
    "mise": "mise",
}

_TOOLS = (*SHELL_TOOLS, *PATH_TOOLS, "WebFetch", "WebSearch", "Skill")
_TOOL_BY_LOWER_CASE = {tool.lower(): tool for tool in _TOOLS}
_URL = re.compile(r"(?:domain:|url:)?(?:https?://)?([\w*-]+(?:\.[\w-]+)+)(?:/\**)?")
_SCRIPT_WITH_COLON = re.compile(r"([^*:]* [\w-]+):[\w:-]+")
_EXTRA_SPACE_REASON = "never matches, because of a stray space"


class Repair(NamedTuple):
    intended: Rule
    defect: str  # of the rule as it is written


def find_repair(rule: Rule) -> Repair | None:
    if rule.tool == DIRECTORY_KEY or is_comment(rule.text):
        return None
    repair = _repair_spelling(rule) if rule.tool else _repair_syntax(rule)
    if repair is None or repair.intended.text == rule.text:
        return None
    if explain_dead_entry(repair.intended.text, rule.kind) or get_one_off_reason(repair.intended):
        return None
    return repair


def is_missing_second_slash(rule: Rule) -> bool:
    """Return whether the path of `rule` starts with one slash and is meant as an absolute path.

    One slash starts from the project, or from the configuration directory in the user's file.
    """
    path = rule.content
    match = re.match(r"/(\w[\w .-]*)(?:/|$)", path)
    if not match or PATH_RULE_TOOLS.get(rule.tool, rule.tool) not in PATH_TOOLS or "/.." in path:
        return False
    first_name = match[1]
    if os.path.lexists(os.path.join(rule.source.anchor, first_name)):
        return False
    literal_prefix = re.split(r"/[^/]*[*?\[]", path)[0]
    exists_as_absolute = literal_prefix.count("/") > 1 and os.path.lexists(literal_prefix)
    if rule.source.scope in ("user", "managed"):
        return exists_as_absolute or not (first_name in _RELATIVE_DIRECTORIES or "." in first_name)
    if path in ("/tmp/**", "/var/**"):
        return False  # a project may create these later
    return exists_as_absolute or bool(ABSOLUTE_PATH.match(path))


def find_repairs(workspace: Workspace, entries: Iterable[Rule]) -> list[Finding]:
    entries = dict.fromkeys(entries)
    allowed = {rule.text for rule in workspace.permissions.rules if rule.kind == "allow"}
    findings = []
    for rule in entries:
        repair = find_repair(rule)
        if repair is None or repair.intended in entries:
            continue
        is_allow = rule.kind == "allow"
        if is_allow and repair.intended.text in allowed:
            continue
        adds = _prepare_additions(workspace, [repair.intended])
        if not adds:
            continue
        finding = Finding("repair", rule, repair.defect, adds=adds, widens=is_allow)
        # An ask or deny that does match something stays beside its repair.
        if is_allow or explain_dead_entry(rule.text, rule.kind):
            finding = finding._replace(removes=(rule,))
        findings.append(finding)
    return findings


def find_unmatched_scripts(
    workspace: Workspace, allows: Sequence[Rule], commands: Iterable[str]
) -> list[Finding]:
    """Return a repair for each `:*` rule in `allows` that misses a script with a colon suffix.

    `npm run test:*` means `npm run test` with any arguments, and misses `npm run test:unit`.
    """
    rules = [rule for rule in allows if rule.tool == "Bash"]
    colon_rules = [rule for rule in rules if rule.content.endswith(":*")]
    if not colon_rules:
        return []
    commands_by_head: dict[str, set[str]] = defaultdict(set)
    for text in (*commands, *(rule.content for rule in rules)):
        match = _SCRIPT_WITH_COLON.match(text)
        if match:
            commands_by_head[match[1]].add(match[0].rstrip(":"))
    findings = []
    for rule in colon_rules:
        head = rule.content.removesuffix(":*")
        candidates = []
        for command in _find_extending_commands(workspace, head, commands_by_head[head]):
            if not _has_wildcard_rule(workspace, command):
                candidates.append(make_rule("Bash", f"{command} *", source=rule.source))
        if rule.source.scope == "project":
            candidates = [
                candidate
                for candidate in candidates
                if not has_unknown_value(candidate, workspace.analyzer)
            ]
        adds = _prepare_additions(workspace, candidates)
        if adds:
            reason = f"does not match `{parse_pattern(adds[0].content).head}`"
            findings.append(Finding("repair", rule, reason, adds=adds, widens=True))
    return findings


def _find_extending_commands(workspace: Workspace, head: str, observed: set[str]) -> list[str]:
    """Return the commands that run a task named like that of `head`, with a `:suffix`.

    `observed` are such commands from the history and the rules. For `npm test` the result is
    `npm run test:unit`, because npm has a shorthand for only a few script names.
    """
    invocation = _resolve_command(workspace, head)
    runner = invocation and invocation.spec and _RUNNER_BY_PROGRAM.get(invocation.spec.program)
    if not invocation or not runner:
        return sorted(observed)
    launcher, _, name = head.rpartition(" ")
    task_names = {command.rpartition(" ")[2] for command in observed}
    for task_name in workspace.analyzer.manifests.list_task_names(runner):
        if re.fullmatch(rf"{re.escape(name)}:[\w:-]+", task_name):
            task_names.add(task_name)
    launchers = [launcher, f"{launcher} run"] if invocation.runs == "task" else [launcher]
    commands: list[str] = []
    for task_name in sorted(task_names):
        candidates = [f"{prefix} {task_name}" for prefix in launchers]
        commands += islice(
            (text for text in candidates if _is_task_command(workspace, text, task_name)), 1
        )
    return commands


def _is_task_command(workspace: Workspace, command: str, task_name: str) -> bool:
    invocation = _resolve_command(workspace, command)
    if not invocation or invocation.runs != "task":
        return False
    return any(action.endswith(f" {task_name}") for action in invocation.actions)


def _resolve_command(workspace: Workspace, text: str) -> Invocation | None:
    command = parse_single_command(text)
    return workspace.analyzer.resolve_exact_command(command) if command else None


def _has_wildcard_rule(workspace: Workspace, command: str) -> bool:
    matching = workspace.client.bash.allow_index.find_matches(command)
    return any(not parse_pattern(rule.content or "*").is_exact for rule in matching)


def _prepare_additions(workspace: Workspace, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Return `rules` with their guards, except dangerous allow rules and those with a secret."""
    additions: list[Rule] = []
    for rule in rules:
        if rule.kind != "allow":
            additions.append(rule)
            continue
        offer = build_suggestion(workspace, rule)
        if offer.rating.risk != "dangerous" and not has_secret(rule.text):
            additions += assign_source([rule, *offer.guards], rule.source)
    return tuple(additions)


def _repair_syntax(entry: Rule) -> Repair | None:
    """Return the repair of an `entry` with an extra space or a missing parenthesis."""
    text = re.sub(r"^(\w+) +\(", r"\1(", entry.text.strip())
    if text.count("(") == text.count(")") + 1 and "<<" not in text:
        text += ")"
    rule = parse_rule(text, entry.kind, entry.source)
    if rule is None:
        return None
    if rule.tool not in PATH_RULE_TOOLS and rule.tool.lower() not in _TOOL_BY_LOWER_CASE:
        return None
    return Repair(rule, explain_dead_entry(entry.text, entry.kind) or "is misspelt")


def _repair_spelling(rule: Rule) -> Repair | None:
    tool = _TOOL_BY_LOWER_CASE.get(rule.tool.lower(), rule.tool)
    defect = explain_dead_entry(rule.text, rule.kind)
    if tool != rule.tool:
        defect = "names no tool: capitals matter"
    elif rule.content:
        tool = PATH_RULE_TOOLS.get(tool, tool)
    content = rule.content
    correction = _correct_content(tool, rule)
    if correction:
        content, defect = correction
    if not defect or (tool, content) == (rule.tool, rule.content):
        return None
    return Repair(make_rule(tool, content, rule.kind, rule.source), defect)


def _correct_content(tool: str, rule: Rule) -> tuple[str, str] | None:
    """Return the corrected content of `rule` and a description of its defect, if it has one."""
    if tool in PATH_TOOLS:
        return _correct_path(rule)
    if tool == "Bash":
        return _correct_command(rule.content)
    if tool == "Skill" and re.fullmatch(r"[\w:-]*\w\*", rule.content):
        return rule.content[:-1] + " *", "never matches: a skill's `*` needs a space before it"
    url = _URL.fullmatch(rule.content)
    if tool == "WebFetch" and url and rule.content != f"domain:{url[1]}":
        return f"domain:{url[1]}", "never matches: it must be `domain:` and a host"
    return None


def _correct_path(rule: Rule) -> tuple[str, str] | None:
    path = rule.content
    if DRIVE_PATH.match(path):
        defect = "starts with a drive letter, which path rules spell as //c/"
        return "/" + to_posix_path(path), defect
    if is_missing_second_slash(rule):
        return "/" + path, "starts with one slash, so it is no absolute path"
    return None


def _correct_command(content: str) -> tuple[str, str] | None:
    literal_star = "has a `*` before `:*`, where it is no wildcard"
    if content.endswith(":*:*"):
        return content.removesuffix(":*") + "*", literal_star
    if content.endswith(" *:*"):
        return content.removesuffix(":*"), literal_star
    if content.endswith(" :*"):
        return content.removesuffix(":*") + "*", _EXTRA_SPACE_REASON
    trimmed = content.strip(" ")
    if parse_pattern(content).is_exact and trimmed not in ("", content):
        return trimmed, _EXTRA_SPACE_REASON
    return None
