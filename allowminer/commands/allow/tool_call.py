"""`allowminer allow --tool`: the narrowest rules for one call of a tool other than Bash."""

import os

from allowminer.catalog.risk import is_safe_risk
from allowminer.claude_code.permissions.decision import PROTECTED_PATH, DecisionPart
from allowminer.claude_code.permissions.tools import FILE_ACCESS
from allowminer.claude_code.rules import Rule, make_rule
from allowminer.commands.allow.checks import (
    assume_prompting,
    build_checked_suggestion,
    check_default_branch_push,
    check_not_own_command,
    check_runs_unprompted,
    check_storable,
)
from allowminer.commands.allow.command import plan_command, plan_required_rules
from allowminer.commands.allow.entry import TOOLS_WITH_CONTENT, check_tool_name
from allowminer.commands.allow.plan import (
    AllowOptions,
    AllowPlan,
    make_exact_rule,
    make_read_rule,
    plan_rules,
)
from allowminer.errors import UserError
from allowminer.path_utils import is_subpath
from allowminer.replay.missing_rules import RuleFinder
from allowminer.workspace import Workspace


def plan_call(workspace: Workspace, options: AllowOptions) -> AllowPlan:
    """Return the plan for a call of `options.tool`. Raise UserError if it cannot be allowed."""
    tool, subject = options.tool, options.command
    if tool == "Bash":
        return plan_command(workspace, options)
    check_tool_name(tool)
    if tool in TOOLS_WITH_CONTENT and not subject.strip():
        raise UserError(f"Give the command, path, URL or name of the {tool} call.")
    workspace = assume_prompting(workspace, options)
    parts = workspace.client.evaluate_call(tool, subject, options.cwd).blocking_parts
    if not parts:
        return AllowPlan(notes=("This call already runs without a prompt.",))
    if tool in ("Monitor", "PowerShell"):
        check_storable(workspace, subject)
        check_not_own_command(workspace, subject, options.cwd)
        check_default_branch_push(workspace, options)
    if rule := next((part.rule for part in parts if part.rule), None):
        raise UserError(
            f"The {rule.kind} rule {rule.text} in {rule.source.path} holds this call back. "
            "Only removing that rule would help."
        )
    if tool == "Monitor":  # it follows Bash rules, and ignores the hook's approval
        plan = plan_required_rules(workspace, options)
    else:
        plan = _plan_parts(workspace, parts, options)
    check_runs_unprompted(workspace.assume_changes(plan.changes).assume_trusted(), options)
    return plan


def _plan_parts(
    workspace: Workspace, parts: list[DecisionPart], options: AllowOptions
) -> AllowPlan:
    rules = dict.fromkeys(_derive_rule(workspace, part, options) for part in parts)
    for rule in rules:
        check_storable(workspace, rule.text)
    suggestions = [build_checked_suggestion(workspace, rule) for rule in rules]
    return plan_rules(workspace, suggestions, options)


def _derive_rule(workspace: Workspace, part: DecisionPart, options: AllowOptions) -> Rule:
    """Return the rule that removes the blocking `part`, or raise UserError."""
    if part.cause == PROTECTED_PATH or part.construct:
        raise UserError(f"No rule would remove this prompt: {part.text}: {part.reason}.")
    if options.tool in FILE_ACCESS:
        return _make_path_rule(workspace, part.path, options)
    if part.path and part.access == "read":
        return make_read_rule(part.path)
    if part.path:
        raise UserError(f"No rule for a command would allow writing {part.path}.")
    if options.tool not in TOOLS_WITH_CONTENT:
        return make_rule(options.tool)
    missing = RuleFinder(workspace).find_for_part(options.tool, part)
    if part.command and not (missing.content and is_safe_risk(missing.risk)):
        return make_exact_rule(part.command.text, options.tool)
    if missing.content is None:
        raise UserError(f"No rule is offered for `{part.text}`: {missing.reason}.")
    return make_rule(missing.tool, missing.content)


def _make_path_rule(workspace: Workspace, path: str, options: AllowOptions) -> Rule:
    """Return the rule for the file `path`, or for all of a directory that the call searches."""
    if any(character in path for character in "*?[$"):
        raise UserError(f"No rule can allow exactly {path}.")
    is_read = FILE_ACCESS[options.tool] == "read"
    suffix = "/**" if is_read and os.path.isdir(path) else ""
    root = workspace.client.paths.root
    if options.scope == "project" and is_subpath(path, root):  # teammates have other roots
        pattern = path.removeprefix(root)
    else:
        pattern = f"/{path}"
    return make_rule("Read" if is_read else "Edit", pattern + suffix)
