"""Builds a project script for a repeated pipeline, so that one exact rule covers it."""

import os
import posixpath
import re
import shlex
from collections.abc import Collection
from typing import NamedTuple

from allowminer.claude_code.permissions.decision import FILE_WRITE, SHELL_CONSTRUCT
from allowminer.claude_code.rules import make_rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.stats.causes import attribute_program
from allowminer.path_utils import is_subpath
from allowminer.redaction import has_secret
from allowminer.replay.prompts import CallGroup
from allowminer.shell.parser import parse_shell
from allowminer.workspace import Workspace

MAX_COMMAND_LENGTH = 600  # a longer script is unlikely to be read before it is pasted


class ProjectScript(NamedTuple):
    path: str  # from the project's root
    text: str
    rule: str


def build_project_script(
    workspace: Workspace, call: ToolCall, group: CallGroup, used_paths: Collection[str]
) -> ProjectScript | None:
    """Return a script that runs `call`, or None unless all its effects are known to be safe."""
    paths = workspace.client.paths
    cwd = paths.resolve(call.cwd or paths.root, paths.root)
    if not is_subpath(cwd, paths.root) or not cwd.isprintable():
        return None
    if not _is_safe_to_paste(call.subject) or not _is_blocked_only_by_syntax(group):
        return None
    if _can_expand_to_secrets(call.subject):
        return None
    if not workspace.analyzer.rate_text(call.subject, cwd).is_safe:
        return None

    path = _find_unused_path(workspace, attribute_program(call, group), used_paths)
    rule = make_rule("Bash", f"./{path}")
    with_rule = workspace.assume_rules([rule]).assume_trusted().assume_mode("default")
    if with_rule.client.evaluate_call("Bash", rule.content).verdict != "allow":
        return None
    cd_target = '"$(dirname "$0")/.."'
    if cwd != paths.root:
        cd_target += "/" + shlex.quote(posixpath.relpath(cwd, paths.root))
    text = f"#!/usr/bin/env bash\ncd {cd_target} || exit\n{call.subject.strip()}\n"
    return ProjectScript(path, text, rule.text)


def _is_safe_to_paste(command: str) -> bool:
    if len(command) > MAX_COMMAND_LENGTH or not command.replace("\n", "").isprintable():
        return False
    return not has_secret(command)


def _can_expand_to_secrets(command: str) -> bool:
    """Return whether `command` has a glob that could match `.env`. Replay expands no globs."""
    script = parse_shell(command)
    words = [word for simple_command in script.commands for word in simple_command.words]
    words += [word for block in script.blocks for word in block.items]
    return any(word.is_glob and re.search(r"(?:^|/)\.[^/.]", word.text) for word in words)


def _is_blocked_only_by_syntax(group: CallGroup) -> bool:
    """Return whether a script for `group` would bypass no ask rule and no path check."""
    if any(missing.tool != "Bash" for missing in group.missing):
        return False
    blockers = group.result.blockers
    if any(blocker.construct == "background" for blocker in blockers):
        return False
    return all(blocker.cause in (SHELL_CONSTRUCT, FILE_WRITE) for blocker in blockers)


def _find_unused_path(workspace: Workspace, program: str, used_paths: Collection[str]) -> str:
    stem = "scripts/check"
    if re.fullmatch(r"[a-z][a-z0-9-]{0,20}", program):
        stem += f"-{program}"
    path = f"{stem}.sh"
    number = 1
    while path in used_paths or os.path.lexists(os.path.join(workspace.session_directory, path)):
        number += 1
        path = f"{stem}-{number}.sh"
    return path
