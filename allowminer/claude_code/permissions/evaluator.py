"""The model of the client: allow, ask or deny for one call, with the reasons.

Where the result is uncertain, the verdict is ask.
"""

from functools import cached_property

from allowminer.claude_code.permissions.auto_mode import is_suspended_in_auto_mode
from allowminer.claude_code.permissions.bash import BashEvaluator
from allowminer.claude_code.permissions.decision import (
    ASK_RULE,
    BY_MODE,
    BY_SANDBOX,
    OUTSIDE_PATH,
    PROTECTED_PATH,
    READ_ONLY,
    Decision,
    DecisionPart,
    Permissions,
    make_rule_part,
    select_strictest_rule,
)
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.permissions.tools import FILE_ACCESS, evaluate_tool_call
from allowminer.claude_code.rules import (
    SHELL_TOOLS,
    Rule,
    is_limited_to_working_directories,
    match_tool_name,
)
from allowminer.path_utils import to_posix_path
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import Script
lazy from allowminer.claude_code.permissions import sandbox
lazy from allowminer.claude_code.permissions.powershell import PowerShellEvaluator
lazy from allowminer.claude_code.permissions.skills import is_plain_skill


class PermissionEvaluator:
    def __init__(self, permissions: Permissions, *, follow_links: bool = False) -> None:
        self.permissions = permissions
        # The rules that apply in this mode.
        self.rules = [rule for rule in permissions.rules if not self.is_suspended(rule)]
        self.paths = PathChecker(permissions, follow_links=follow_links)
        self.bash = BashEvaluator(self._select_rules("Bash"), self.paths)
        self.other_rules = [rule for rule in self.rules if rule.tool not in SHELL_TOOLS]
        self._whole_tool_rules = [rule for rule in self.other_rules if not rule.content]
        self._plain_skills: dict[str, bool] = {}

    @cached_property
    def powershell(self) -> PowerShellEvaluator:
        return PowerShellEvaluator(self._select_rules("PowerShell"), self.paths)

    def is_suspended(self, rule: Rule) -> bool:
        """Return whether the client ignores the allow rule `rule` in the current mode."""
        return self.permissions.mode == "auto" and is_suspended_in_auto_mode(rule, self.permissions)

    def evaluate_call(
        self,
        tool: str,
        subject: str,
        cwd: str = "",
        script: Script | None = None,
        *,
        outside_sandbox: bool = False,
        is_recorded: bool = False,
    ) -> Decision:
        """Return the client's decision on one call.

        `subject` is the command, path, URL or skill name. `script` avoids parsing a command again.
        `outside_sandbox` is for a call that sets `dangerouslyDisableSandbox`. `is_recorded` is for
        a call from a transcript, whose plan and scratch files are assumed to belong to its session.
        """
        cwd = to_posix_path(cwd or self.permissions.root)
        if self.paths.on_windows:
            cwd = self.paths.resolve(cwd, self.paths.root)
        if tool in ("Bash", "Monitor"):
            parts = self._evaluate_bash(
                subject, script or parse_shell(subject), cwd, outside_sandbox=outside_sandbox
            )
        elif tool == "PowerShell":
            parts = self.powershell.evaluate_call(subject, cwd)
        elif tool in FILE_ACCESS:
            parts = [self._evaluate_file_tool(tool, self.paths.resolve(subject or ".", cwd))]
        elif tool == "Skill":
            parts = [self._evaluate_skill(subject)]
        else:
            parts = [evaluate_tool_call(self.other_rules, tool, subject)]

        verdicts = {part.verdict for part in parts}
        if is_recorded and "ask" in verdicts:
            parts = [self._allow_session_file(part) for part in parts]
            verdicts = {part.verdict for part in parts}
        if "deny" in verdicts:
            return Decision("deny", parts)
        if "ask" in verdicts:
            return self._apply_mode(parts)
        return Decision("allow", parts)

    def _select_rules(self, tool: str) -> list[Rule]:
        return [rule for rule in self.rules if match_tool_name(rule, tool)]

    def _allow_session_file(self, part: DecisionPart) -> DecisionPart:
        if part.path and not part.rule and self.paths.is_plan_or_scratch_file(part.path):
            return DecisionPart(
                part.path, "allow", READ_ONLY, "is the session's own plan or scratch file"
            )
        return part

    def _apply_mode(self, parts: list[DecisionPart]) -> Decision:
        """Return the mode's decision on a call that the rules neither allow nor deny."""
        mode = self.permissions.mode
        if mode == "dontAsk" or "denyInsteadOfPrompting" in self.permissions.switches:
            return _make_denial(parts, "the settings turn prompts into denials")
        has_ask_rule = any(part.cause == ASK_RULE for part in parts)
        if has_ask_rule or mode not in ("auto", "bypassPermissions"):
            return Decision("ask", parts, "person")
        removes_critical_path = any(part.access == "remove" for part in parts)
        if mode == "auto" and removes_critical_path:
            return _make_denial(parts, "auto mode refuses to remove a critical path")
        if mode == "auto":
            return Decision("ask", parts, "classifier")
        if removes_critical_path:
            return Decision("ask", parts, "person")
        return Decision(
            "allow", [DecisionPart("", "allow", BY_MODE, "bypassPermissions mode runs it")]
        )

    def _evaluate_bash(
        self, text: str, script: Script, cwd: str, *, outside_sandbox: bool
    ) -> list[DecisionPart]:
        settings = self.permissions.sandbox
        if not settings and not outside_sandbox:
            return self.bash.evaluate_call(text, script, cwd)
        leaves_sandbox = bool(settings and settings.allows_retry and outside_sandbox)
        parts = self.bash.evaluate_call(text, script, cwd, leaves_sandbox=leaves_sandbox)
        if outside_sandbox:
            rule = select_strictest_rule(filter(sandbox.is_retry_restriction, self.rules))
            if rule:
                return [*parts, make_rule_part(text, rule)]
        if not settings or not settings.auto_allow or leaves_sandbox:
            return parts
        if self.permissions.mode in ("auto", "plan") or any(map(_is_enforced_in_sandbox, parts)):
            return parts
        if sandbox.is_excluded(script, settings) or not sandbox.can_auto_allow(text, script):
            return parts
        return [
            DecisionPart(text, "allow", BY_SANDBOX, "runs in the sandbox, where it needs no rule")
        ]

    def _evaluate_file_tool(self, tool: str, path: str) -> DecisionPart:
        access = FILE_ACCESS[tool]
        part = self.paths.check_access(path, access, by_tool=True)
        rules = self._whole_tool_rules
        if part.cause == OUTSIDE_PATH:
            rules = [rule for rule in rules if not is_limited_to_working_directories(rule)]
        whole_tool_part = evaluate_tool_call(rules, tool, path)
        for candidate in (part, whole_tool_part):
            if candidate.verdict == "deny":
                return candidate
        for candidate in (part, whole_tool_part):
            if candidate.cause == ASK_RULE:
                return candidate
        mode = self.permissions.mode
        if whole_tool_part.rule and part.cause != PROTECTED_PATH:
            return whole_tool_part
        if mode == "auto" and access == "read" and part.cause == OUTSIDE_PATH:
            return DecisionPart(
                path, "allow", BY_MODE, "auto mode lets the file tools read anywhere"
            )
        return part

    def _evaluate_skill(self, name: str) -> DecisionPart:
        part = evaluate_tool_call(self.other_rules, "Skill", name)
        # Only an ask rule for the whole tool makes a plain skill prompt.
        if (
            part.verdict != "ask"
            or evaluate_tool_call(self._whole_tool_rules, "Skill", name).cause == ASK_RULE
        ):
            return part
        if name not in self._plain_skills:
            self._plain_skills[name] = is_plain_skill(name.lstrip("/"), self.permissions.root)
        if self._plain_skills[name]:
            return DecisionPart(name, "allow", READ_ONLY, "is a skill that asks for no permissions")
        return part


def _make_denial(parts: list[DecisionPart], reason: str) -> Decision:
    return Decision("deny", [*parts, DecisionPart("", "deny", BY_MODE, reason)])


def _is_enforced_in_sandbox(part: DecisionPart) -> bool:
    """Return whether `part` is a denial, an ask rule for a command, or a critical removal."""
    if part.cause == ASK_RULE:
        return bool(part.rule and part.rule.content)
    return part.verdict == "deny" or part.access == "remove"
