"""`allowminer allow` for an argument that names a rule or a policy line instead of a command."""

import difflib
import re
import shutil

from allowminer.claude_code.coverage import PATH_TOOLS, CoverageIndex
from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.permissions.decision import PROTECTED_PATH
from allowminer.claude_code.permissions.path_patterns import anchor_path_pattern
from allowminer.claude_code.permissions.tools import FILE_ACCESS
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, Scope, parse_pattern, parse_rule
from allowminer.cleanup.repairs import find_repair
from allowminer.commands.allow.checks import (
    assume_prompting,
    build_checked_suggestion,
    check_default_branch_push,
    check_not_own_command,
    check_runs_unprompted,
    check_storable,
)
from allowminer.commands.allow.plan import AllowOptions, AllowPlan, plan_rules
from allowminer.commands.allow.policy_lines import plan_policy_line
from allowminer.errors import UserError
from allowminer.grants.grant import SPECS, parse_grant
from allowminer.workspace import Workspace

TOOLS_WITH_CONTENT = (*SHELL_TOOLS, *FILE_ACCESS, "Monitor", "WebFetch", "Skill", "Agent", "Task")
_TOOLS_WITHOUT_PROMPT = """Agent Task TodoWrite ToolSearch AskUserQuestion CronCreate CronDelete
    CronList EnterPlanMode ExitWorktree ListMcpResourcesTool ReadMcpResourceTool LSP""".split()
_TOOLS = (
    *TOOLS_WITH_CONTENT,
    *_TOOLS_WITHOUT_PROMPT,
    *("Artifact", "EnterWorktree", "ExitPlanMode", "WebSearch", "Workflow"),
)
# No command has these forms. `name()` is left out, because it starts a shell function.
_RULE_SYNTAX = re.compile(r"mcp__|[A-Z]\w*\(\)$|(?:[\w*.-]+|[A-Z]\w* +)\((?!\s*\))")
_OWN_WRITING_COMMAND = "allowminer allow x --yes"
_DEFAULT_BRANCH_PUSH = "git push origin main"


def plan_entry(workspace: Workspace, options: AllowOptions) -> AllowPlan | None:
    """Return the plan for the rule or policy line in `options.command`, or None for a command.

    Raises UserError for an entry that is malformed, not permitted or without effect.
    """
    text = options.command.strip()
    if _RULE_SYNTAX.match(text) or text in _TOOLS:
        return _plan_rule(workspace, text, options)
    if _is_policy_line(text):
        return plan_policy_line(workspace, options)
    _check_not_misspelled(workspace, text)
    return None


def _is_policy_line(text: str) -> bool:
    """Return whether `text` starts like a policy line. `set` and `run` also start commands."""
    name, colon = re.findall(r"^([\w-]*)( *:(?:\s|$))?", text)[0]
    if name in ("set", "run"):
        return text.removeprefix(name).lstrip().startswith(":")
    return name in SPECS or bool(name and colon) or parse_grant(text) is not None


def _check_not_misspelled(workspace: Workspace, text: str) -> None:
    """Raise UserError if `text` is no known program and nearly equals a tool or a grant."""
    if not re.fullmatch(r"[\w-]+", text) or shutil.which(text):
        return
    names = {name.lower(): name for name in (*_TOOLS, *SPECS)}
    matches = difflib.get_close_matches(text.lower(), names, n=1, cutoff=0.88)
    if matches and not workspace.analyzer.catalog.find_spec(text):
        raise UserError(
            f"`{text}` is no tool or grant: the nearest is `{names[matches[0]]}`. "
            f"For a program of that name, give 'Bash({text})'."
        )


def check_tool_name(tool: str) -> None:
    """Raise UserError unless `tool` is a built-in tool or has the form of an MCP tool."""
    if tool not in _TOOLS and not re.fullmatch(r"mcp__[\w-]+__[\w-]+", tool):
        raise UserError(
            f"`{tool}` is no tool that allowminer knows. Give a name such as Read, WebFetch or "
            "mcp__SERVER__TOOL."
        )


def _parse_effective_rule(workspace: Workspace, text: str, scope: Scope) -> Rule:
    """Return `text` as an allow rule of `scope`. Raise UserError if it cannot match."""
    source = workspace.settings.get_file(scope).source
    rule = parse_rule(text, "allow", source)
    if repair := find_repair(rule or Rule(text, "", "", "allow", source)):
        raise UserError(f"`{text}` {repair.defect}. Did you mean '{repair.intended.text}'?")
    if (reason := explain_dead_entry(text, "allow")) or not rule:
        raise UserError(f"`{text}` {reason}.")
    if rule.tool.startswith("mcp__"):
        if not re.fullmatch(r"mcp__[\w-]+\*?", rule.tool):
            raise UserError(f"`{text}` does not have the form mcp__SERVER or mcp__SERVER__TOOL.")
    elif rule.tool not in _TOOLS:
        raise UserError(f"`{text}` names no tool that allowminer knows.")
    elif rule.content and rule.tool not in TOOLS_WITH_CONTENT:
        raise UserError(f"`{text}` never matches: {rule.tool} rules take no parentheses.")
    return rule


def _plan_rule(workspace: Workspace, text: str, options: AllowOptions) -> AllowPlan:
    check_storable(workspace, text)
    rule = _parse_effective_rule(workspace, text, options.scope)
    permissions = assume_prompting(workspace, options).permissions
    coverage = CoverageIndex(permissions.rules, permissions.root, permissions.home)
    covering_rules = coverage.find_covering(rule)
    for other in covering_rules:
        if other.kind != "allow":
            raise UserError(
                f"{text} would have no effect: the {other.kind} rule {other.text} in "
                f"{other.source.path} overrides it."
            )
    if rule in permissions.rules:
        covering_rules.insert(0, rule)
    for other in covering_rules:
        if not workspace.client.is_suspended(other):
            return AllowPlan(notes=(f"{other.text} in {other.source.path} already allows this.",))

    if rule.tool in (*SHELL_TOOLS, "Monitor"):
        pattern = parse_pattern(rule.content or "*")
        check_not_own_command(workspace, pattern.head, options.cwd)
        if pattern.matches(_OWN_WRITING_COMMAND):
            check_not_own_command(workspace, _OWN_WRITING_COMMAND, options.cwd)
        example = _DEFAULT_BRANCH_PUSH if pattern.matches(_DEFAULT_BRANCH_PUSH) else pattern.head
        check_default_branch_push(workspace, options._replace(command=example))
    suggestion = build_checked_suggestion(workspace, rule)
    plan = plan_rules(workspace, [suggestion], options)
    _check_rule_takes_effect(workspace.assume_changes(plan.changes), rule, options.cwd)

    notes = []
    if rule.tool in _TOOLS_WITHOUT_PROMPT:
        notes.append(f"This rule removes no prompt: Claude Code does not ask before {rule.tool}.")
    if workspace.client.is_suspended(rule):
        notes.append("Auto mode, your default, ignores this rule. It applies in the other modes.")
    if rule.tool == "Bash" and not suggestion.is_exact and workspace.policy is not None:
        notes.append("A command that this rule allows bypasses the hook's checks.")
    return plan._replace(notes=tuple(notes))


def _check_rule_takes_effect(workspace: Workspace, rule: Rule, cwd: str) -> None:
    """Raise UserError if an exact command or a protected path still prompts under `rule`."""
    workspace = workspace.assume_mode("default").enable_prompts().assume_trusted()
    if rule.tool == "Bash" and rule.content and parse_pattern(rule.content).is_exact:
        check_runs_unprompted(workspace, AllowOptions(rule.content, cwd))
    elif rule.tool in PATH_TOOLS and rule.content:
        paths = workspace.client.paths
        path = re.sub(r"\*+", "x", anchor_path_pattern(rule, paths.root, paths.home))
        for part in workspace.client.evaluate_call(rule.tool, path).blocking_parts:
            if part.cause == PROTECTED_PATH:
                raise UserError(f"{rule.text} would have no effect: the path is protected.")
