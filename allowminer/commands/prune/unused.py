"""Allow rules that may be obsolete. Only their owner can tell, so none is preselected."""

import os
import re
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable

from allowminer.claude_code.coverage import PATH_TOOLS
from allowminer.claude_code.dead_rules import DRIVE_PATH
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern
from allowminer.claude_code.permissions.read_only import READ_ONLY_PROGRAMS
from allowminer.claude_code.rules import DIRECTORY_KEY, SHELL_TOOLS, Rule, parse_pattern
from allowminer.claude_code.settings.portability import DRIVE_PROGRAM_PREFIX
from allowminer.cleanup.built_in_rules import is_built_in
from allowminer.cleanup.findings import Finding, make_removal_finding
from allowminer.cleanup.repairs import ABSOLUTE_PATH
from allowminer.path_utils import to_posix_path
from allowminer.replay.rule_matches import is_recorded
from allowminer.workspace import Workspace

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|([^\s"';&|<>()]+)""")


def find_unused_rules(
    workspace: Workspace,
    rules: Iterable[Rule],
    used_rules: Collection[Rule],
    *,
    has_full_history: bool,
) -> list[Finding]:
    """Return at most one finding for each of `rules`. `used_rules` match a call in the history."""
    findings = []
    for rule in rules:
        if rule in used_rules:
            continue
        path = _find_missing_path(workspace, rule)
        if path:
            findings.append(
                make_removal_finding("gone", rule, f"is for {path}, which is not there")
            )
        elif _is_unknown_word(workspace, rule):
            findings.append(
                make_removal_finding("review", rule, "is no program that is known or installed")
            )
        elif is_built_in(workspace, rule):
            reason = "only reads, which Claude Code allows by itself in a plain command"
            findings.append(make_removal_finding("built-in", rule, reason))
        elif has_full_history and is_recorded(rule):
            findings.append(make_removal_finding("unused", rule, "helped no call in this history"))
    return findings


def find_repeated_windows_paths(rules: Iterable[Rule]) -> list[Finding]:
    """Return a finding for each of several spellings of one path, which the client keeps apart."""
    spellings: dict[tuple[str, str], list[Rule]] = defaultdict(list)
    for rule in rules:
        if rule.tool in SHELL_TOOLS and DRIVE_PROGRAM_PREFIX.match(rule.content):
            text = "*".join(parse_pattern(rule.content).chunks)
            unquoted = re.sub(r"""["']""", "", text)
            path = re.sub("/+", "/", to_posix_path(unquoted)).lower()
            spellings[rule.tool, path].append(rule)
    findings = []
    for group in spellings.values():
        if len(group) > 1:
            reason = f"spells one path in one of {len(group)} ways, and each matches only itself"
            findings += [make_removal_finding("review", rule, reason) for rule in group]
    return findings


def _is_unknown_word(workspace: Workspace, rule: Rule) -> bool:
    """Return whether `rule` is one unknown word. Old clients saved those from here-documents."""
    word = rule.content
    if rule.tool != "Bash" or not re.fullmatch(r"[A-Za-z_]+", word) or word in READ_ONLY_PROGRAMS:
        return False
    return not workspace.analyzer.catalog.find_spec(word) and not shutil.which(word)


def _find_missing_path(workspace: Workspace, rule: Rule) -> str | None:
    """Return a path that `rule` refers to and that does not exist."""
    root = workspace.session_directory
    home = workspace.permissions.home
    for path in _extract_rule_paths(rule, root, home):
        if re.search(r"[*?\[$]", path) or not _is_locally_checkable(path, rule, root):
            continue
        full_path = path
        if path.startswith("~"):
            full_path = home + path[1:]
        if not os.path.lexists(os.path.join(root, _to_native_path(full_path))):
            return path
    return None


def _is_locally_checkable(path: str, rule: Rule, root: str) -> bool:
    """Return False if `path` may exist in another project (user file) or machine (team file)."""
    is_relative = not path.startswith(("/", "~")) and not DRIVE_PATH.match(path)
    if is_relative or path.startswith(to_posix_path(root) + "/"):
        return rule.source.scope != "user"
    return rule.source.scope != "project"


def _extract_rule_paths(rule: Rule, root: str, home: str) -> list[str]:
    if rule.tool == DIRECTORY_KEY:
        return [rule.content]
    if rule.tool in PATH_TOOLS and rule.content:
        before_wildcards = re.split(r"/[^/]*[*?\[\\]", anchor_path_pattern(rule, root, home))[0]
        return [before_wildcards or "/"]
    if rule.tool in SHELL_TOOLS and re.search(r"[/\\]", rule.content):
        return _extract_command_paths(rule.content)
    return []


def _extract_command_paths(content: str) -> list[str]:
    """Return the script and the absolute paths in `content`, excluding redirection targets."""
    pattern = parse_pattern(content)
    if pattern.is_prefix:
        content = pattern.head
    words = ["".join(parts) for parts in _WORD.findall(content.partition(">")[0])]
    scripts = [word for word in words[:1] if word.startswith("./")]
    return scripts + [word for word in words if ABSOLUTE_PATH.match(word) or DRIVE_PATH.match(word)]


def _to_native_path(path: str) -> str:
    if os.name == "nt":
        return re.sub(r"^/([a-z])(?:/|$)", r"\1:/", path)
    return path
