"""Decides whether `allow` may remove the ask rule that blocks a command."""

import os

from allowminer.analysis.result import AnalysisContext
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.claude_code.settings.files import SettingsFile
from allowminer.errors import UserError
from allowminer.grants.user_rules import find_restriction
from allowminer.workspace import Workspace
lazy from allowminer.rules.protective_rules import is_generated_ask_rule
lazy from allowminer.storage import backups, jsonfile


def find_removable_rules(workspace: Workspace, command: str, cwd: str) -> list[Rule]:
    """Return the ask rules that block `command`. Raise UserError if a blocking rule has to stay."""
    commands = list(workspace.analyzer.analyze(command, AnalysisContext(cwd)).iter_commands())
    removed_rules: list[Rule] = []
    while True:
        client = workspace.client
        rules = [part.rule for part in client.evaluate_call("Bash", command, cwd).blocking_parts]
        rules += [
            find_restriction(executed, client.bash, workspace.analyzer) for executed in commands
        ]
        rule = next(filter(None, rules), None)
        if rule is None:
            return removed_rules
        _check_removable(workspace, rule)
        removed_rules.append(rule)
        workspace = workspace.assume_rules(removed=[rule])


def _check_removable(workspace: Workspace, rule: Rule) -> None:
    """Raise UserError unless allowminer wrote `rule` and its removal exposes nothing dangerous.

    Only a local file qualifies: the others also apply to projects or people whose allow rules are
    not known here.
    """
    message = f"The {rule.kind} rule {rule.text} in {rule.source.path} holds this command back."
    is_generated = is_generated_ask_rule(rule, workspace.permissions.rules, workspace.analyzer)
    if rule.source.scope != "local" or not is_generated or not _was_added_by_allowminer(rule):
        raise UserError(f"{message} Only removing that rule would help.")
    if exposure := _find_exposure(workspace.assume_rules(removed=[rule]).assume_trusted(), rule):
        raise UserError(f"{message} It is not removed, because {exposure}.")


def _was_added_by_allowminer(rule: Rule) -> bool:
    """Return whether a backup records the write that added `rule` to its file."""
    for backup in backups.iter_backups():
        for index, file in enumerate(backup.files):
            if file.target != os.path.realpath(rule.source.path):
                continue
            copies = (
                jsonfile.parse_bytes(data or b"", file.path) for data in backup.read_copies(index)
            )
            before, after = (SettingsFile(rule.source, copy).get_entries("ask") for copy in copies)
            if rule.text not in before:
                return rule.text in after
    return False


def _find_exposure(workspace: Workspace, removed_rule: Rule) -> str | None:
    """Return what could run without a prompt in `workspace`, which lacks `removed_rule`."""
    permissions = workspace.permissions
    if permissions.mode == "bypassPermissions":
        return "bypassPermissions mode would then run every use of the command"
    if permissions.sandbox and permissions.sandbox.auto_allow:
        return "the sandbox would then run every use of the command without a prompt"
    removed_pattern = parse_pattern(removed_rule.content)
    riskiest_command = workspace.rater.shell.rate_saved_rule(removed_rule.content).example
    for rule in permissions.rules:
        if rule.kind != "allow" or rule.tool != "Bash":
            continue
        pattern = parse_pattern(rule.content or "*")
        if pattern.is_exact:
            overlaps = removed_pattern.matches(rule.content) or removed_pattern.head in rule.content
            is_exposed = overlaps and workspace.rater.rate_saved_rule(rule).risk == "dangerous"
        else:
            shorter, longer = sorted((pattern.chunks[0], removed_pattern.chunks[0]), key=len)
            is_exposed = longer.startswith(shorter) or pattern.matches(riskiest_command)
        if is_exposed:
            return f"{rule.text} would then allow risky uses without a prompt"
    return None
