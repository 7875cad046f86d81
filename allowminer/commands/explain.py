"""Explains one call: the verdict on each part, and what would remove the prompt."""

import os
import shlex
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from allowminer.analysis.result import AnalysisContext, ExecutedCommand
from allowminer.catalog.risk import is_safe_risk
from allowminer.claude_code.permissions.decision import (
    ASK_RULE,
    BY_HOOK,
    FILE_WRITE,
    NO_RULE,
    OUTSIDE_PATH,
    Decision,
    DecisionPart,
)
from allowminer.claude_code.rules import Verdict, make_rule, parse_rule
from allowminer.grants.grant import Grant
from allowminer.grants.requirements import Refusal, Requirements
from allowminer.hook.simulator import HookSimulator
from allowminer.mining.restrictions import find_bypassed_restriction
from allowminer.mining.suggested_rule import build_suggestion
from allowminer.path_utils import to_posix_path
from allowminer.redaction import has_secret
from allowminer.replay.generalization import generalize_rules
from allowminer.replay.missing_rules import RuleFinder
from allowminer.replay.modes import Check, get_check
from allowminer.replay.near_misses import list_grant_near_misses, list_rule_near_misses
from allowminer.rules.saved_guards import Guard, find_guarded_rules
from allowminer.safeguards.checker import Hazard, format_reason
from allowminer.shell.syntax import split_assignment
from allowminer.workspace import Workspace

SESSION_VARIABLE = "CLAUDE_CODE_SESSION_ID"  # the client sets it for the commands that it runs


class ExplainOptions(NamedTuple):
    """The call to explain."""

    tool: str
    subject: str  # the command, path, address or name
    cwd: str = ""  # defaults to the session directory
    outside_sandbox: bool = False
    # The ID of the calling session. None stands for whichever session's scratchpad the call names.
    session: str | None = ""


class ExplainedPart(NamedTuple):
    part: DecisionPart
    team_reason: str | None = None
    guard: Guard | None = None  # if the rule that decides it is one
    grants: tuple[Grant, ...] = ()  # those that cover the part


class Explanation(NamedTuple):
    verdict: Verdict
    check: Check
    parts: list[ExplainedPart]
    fix: Sequence[str] = ()  # the allow rules that together would remove the prompt
    advice: Sequence[str] = ()
    grants: Sequence[Grant] = ()  # those by which the hook approves it, or those that it lacks
    hazards: Sequence[Hazard] = ()  # those for which a safeguard asks
    near_misses: Sequence[str] = ()  # a sentence for each rule or grant that almost matches
    hook_refusal: str = ""  # why the installed hook would approve the call under no policy


class Explainer:
    """Explains calls in one workspace, and shares caches between them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._hook = HookSimulator(workspace)

    @cached_property
    def _finder(self) -> RuleFinder:
        return RuleFinder(self._workspace)

    def explain(self, call: ExplainOptions) -> Explanation:
        workspace = self._workspace
        call = call._replace(cwd=call.cwd or workspace.session_directory)
        decision = workspace.client.evaluate_call(
            call.tool, call.subject, call.cwd, outside_sandbox=call.outside_sandbox
        )
        check = get_check(decision)
        parts = [self._explain_part(part) for part in decision.parts]
        is_denied_by_rule = any(part.rule and part.verdict == "deny" for part in decision.parts)
        if call.tool == "Bash" and not is_denied_by_rule:
            hazards = self._hook.find_hazards(call.subject, call.cwd, call.session)
            if hazards:
                return self._explain_hazards(call, hazards)
        if decision.verdict == "allow":
            return Explanation("allow", check, parts)
        # The hook's approval precedes a denial by the mode, but no ask or deny rule.
        is_restricted = any(part.rule for part in decision.blocking_parts)
        if not is_restricted and (grants := self._find_approving_grants(call)) is not None:
            return self._explain_hook_approval(call, grants)
        if decision.verdict == "deny":
            return Explanation("deny", check, parts)
        return self._explain_prompt(call, decision, parts)

    def _explain_prompt(
        self, call: ExplainOptions, decision: Decision, parts: list[ExplainedPart]
    ) -> Explanation:
        """Return the explanation of a `call` that nothing allows, with what would allow it."""
        workspace = self._workspace
        requirements = self._compute_hook_requirements(call)
        if call.tool == "Bash" and workspace.policy is not None:
            parts = self._mark_granted_parts(call, parts)
        remaining = decision._replace(parts=[explained.part for explained in parts])
        fix, advice = self._suggest_fix(call.tool, remaining)
        if fix and remaining != decision and not self._is_approved_with(call, fix):
            fix, advice = self._suggest_fix(call.tool, decision)
        missing_grants = []
        if isinstance(requirements, frozenset):
            missing_grants = workspace.stored_policy.find_missing_grants(requirements)
        if fix and requirements is not None and workspace.hook_state.is_working:
            advice = []  # a rule would bypass the hook's checks
        advice += self._build_hook_advice(call, requirements, has_fix=bool(fix))
        near_misses = list_rule_near_misses(workspace, remaining) if call.tool == "Bash" else []
        if isinstance(requirements, frozenset) and workspace.policy is not None:
            near_misses += list_grant_near_misses(workspace.policy, requirements)
        refusal = ""
        if isinstance(requirements, Refusal) and workspace.policy is not None:
            refusal = requirements.reason
        return Explanation(
            "ask", get_check(decision), parts, fix, advice, missing_grants, (), near_misses, refusal
        )

    def _find_approving_grants(self, call: ExplainOptions) -> list[Grant] | None:
        if call.tool != "Bash" or call.outside_sandbox:
            return None
        return self._hook.find_approving_grants(call.subject, call.cwd, call.session)

    def _is_approved_with(self, call: ExplainOptions, rule_texts: list[str]) -> bool:
        rules = filter(None, map(parse_rule, rule_texts))
        explainer = Explainer(self._workspace.assume_rules(rules))
        return explainer._find_approving_grants(call) is not None

    def _mark_granted_parts(
        self, call: ExplainOptions, parts: list[ExplainedPart]
    ) -> list[ExplainedPart]:
        """Return `parts`, with the verdict `allow` for each one that the hook would approve."""
        analysis = self._workspace.analyzer.analyze(
            call.subject, AnalysisContext(to_posix_path(call.cwd), check_filesystem=True)
        )
        marked_parts = []
        for explained in parts:
            part = explained.part
            commands = [executed for executed in analysis.commands if _is_part_of(part, executed)]
            if part.verdict == "ask" and not part.rule and commands:
                grant_lists = [self._find_command_grants(call, executed) for executed in commands]
                if None not in grant_lists:
                    grants = {grant for granted in grant_lists for grant in granted or ()}
                    explained = _make_granted_part(part, sorted(grants, key=str))
            marked_parts.append(explained)
        return marked_parts

    def _find_command_grants(
        self, call: ExplainOptions, executed: ExecutedCommand
    ) -> list[Grant] | None:
        """Return the grants for `executed` as a separate call, in its directory and environment."""
        assigned_names = {split_assignment(word)[0] for word in executed.command.assignments}
        exported = [
            f"{variable.name}={shlex.quote(variable.value)}"
            for variable in executed.assignments
            if variable.name.isidentifier() and variable.name not in assigned_names
        ]
        command = " ".join([*exported, executed.command.source])
        return self._find_approving_grants(call._replace(subject=command, cwd=executed.cwd))

    def _explain_part(self, part: DecisionPart) -> ExplainedPart:
        workspace = self._workspace
        if not part.rule:
            return ExplainedPart(part)
        if part.rule.kind == "allow":
            return ExplainedPart(part, workspace.decisions.get_reason(part.rule))
        guards = find_guarded_rules(part.rule, workspace.permissions.rules, workspace.analyzer)
        return ExplainedPart(part, guard=next(iter(guards), None))

    def _compute_hook_requirements(self, call: ExplainOptions) -> Requirements | Refusal | None:
        """Return the hook's requirements or refusal, or None if `call` never reaches the hook."""
        if call.tool != "Bash":
            return None
        if call.outside_sandbox:
            return Refusal("set aside", "the command asks to leave the sandbox")
        return self._hook.compute_requirements(call.subject, call.cwd, call.session)

    def _explain_hazards(self, call: ExplainOptions, hazards: list[Hazard]) -> Explanation:
        is_ask_ignored = self._workspace.is_hook_ask_ignored(call.subject, call.cwd)
        is_denied = is_ask_ignored or self._workspace.permissions.mode == "dontAsk"
        verdict: Verdict = "deny" if is_denied else "ask"
        part = DecisionPart(call.subject, verdict, BY_HOOK, format_reason(hazards))
        advice = ["A safeguard of the hook asks in every mode, whatever the allow rules say."]
        if is_ask_ignored:
            advice = ["Bypass mode skips a prompt for a protected path, so a safeguard denies it."]
        check: Check = "denied" if is_denied else "prompt"
        return Explanation(verdict, check, [ExplainedPart(part)], advice=advice, hazards=hazards)

    def _explain_hook_approval(self, call: ExplainOptions, grants: list[Grant]) -> Explanation:
        part = DecisionPart(call.subject, "allow", BY_HOOK, "allowminer's hook approves it")
        advice = [f"Grant `{grant.text}`: {grant.description}" for grant in grants]
        return Explanation(
            "allow",
            "none",
            [ExplainedPart(part, grants=tuple(grants))],
            advice=advice,
            grants=grants,
        )

    def _suggest_fix(self, tool: str, decision: Decision) -> tuple[list[str], list[str]]:
        """Return the rules that remove the prompt, and advice. Any other blocker means no rules."""
        workspace = self._workspace
        causes = {part.cause for part in decision.blocking_parts}
        if ASK_RULE in causes:
            return [], ["An ask rule beats every allow rule, so only removing it would help."]
        if workspace.settings.is_managed_only:
            return [], ["Only your organisation's managed rules count here."]
        if causes == {FILE_WRITE}:
            return [], ["An Edit rule for the file, or acceptEdits mode, would allow it."]
        if causes - {NO_RULE, OUTSIDE_PATH}:
            return [], ["No wildcard rule would help."]

        candidates = [self._finder.find_for_part(tool, part) for part in decision.blocking_parts]
        forms = generalize_rules(workspace, set(candidates))
        missing_rules = {forms[item].rule or forms[item].action: forms[item] for item in candidates}
        objections = []
        advice = []
        for missing in missing_rules.values():
            if missing.content is None or has_secret(missing.rule):
                reason = missing.reason if missing.content is None else "holds a secret"
                objections.append(f"No rule is offered for `{missing.action}`: {reason}.")
                continue
            suggestion = build_suggestion(workspace, make_rule(missing.tool, missing.content))
            if bypassed := find_bypassed_restriction(workspace, suggestion.rule, suggestion.guards):
                reason = f"it would bypass the {bypassed.kind} rule {bypassed.text}"
                objections.append(f"No rule is offered for `{missing.action}`: {reason}.")
            prefix = "Fix: allow"
            if not is_safe_risk(missing.risk):
                prefix = "If you accept the risk, allow"
            advice.append(f"{prefix} {missing.rule}. Risk {missing.risk}: {missing.reason}.")
            if suggestion.guards:
                guards = ", ".join(guard.text for guard in suggestion.guards)
                advice.append(f"  These ask rules would keep its risky uses prompting: {guards}")
        if objections:
            return [], objections
        return list(missing_rules), advice

    def _build_hook_advice(
        self, call: ExplainOptions, requirements: Requirements | Refusal | None, *, has_fix: bool
    ) -> list[str]:
        workspace = self._workspace
        state = workspace.hook_state
        if requirements is None:
            if call.tool == "PowerShell" and state.is_working:
                return ["The hook stays silent: it reads only Bash."]
            return []
        if state.files and not state.is_working:
            return [state.description]
        if isinstance(requirements, Refusal):
            if not state.is_working:
                return []
            advice = [f"The hook stays silent: {requirements.reason}."]
            if self._compute_hook_requirements(call._replace(session=None)) != requirements:
                return [*advice, "For the session that owns this scratchpad, add --session ID."]
            if has_fix:
                advice.append("`allowminer allow` with this command shows what a rule would risk.")
            return advice
        if not state.is_working:
            if has_fix or state.is_forbidden:
                return []
            return ["The hook can approve this: see `allowminer suggest --hook`."]

        policy = workspace.stored_policy
        limits = {limit.text for item in requirements if (limit := policy.find_limit(item))}
        if limits:
            return [f"The hook stays silent: its policy says `{min(limits)}`."]
        advice = ["The hook stays silent, because its policy lacks:"]
        advice += [
            f"  `{grant.text}`: {grant.description}"
            for grant in policy.find_missing_grants(requirements)
        ]
        return [*advice, "`allowminer allow` with this command adds what is missing."]


def _is_part_of(part: DecisionPart, executed: ExecutedCommand) -> bool:
    """Return whether `part` is the command of `executed`, or a path that it uses."""
    if part.command:
        return part.command.source == executed.command.source
    paths = (
        to_posix_path(os.path.normpath(os.path.join(use.cwd, use.text))) for use in executed.paths
    )
    return part.path in paths


def _make_granted_part(part: DecisionPart, grants: list[Grant]) -> ExplainedPart:
    reason = "needs no grant of the hook"
    if grants:
        reason = "is granted to the hook by " + ", ".join(f"`{grant.text}`" for grant in grants)
    part = part._replace(verdict="allow", cause=BY_HOOK, reason=reason)
    return ExplainedPart(part, grants=tuple(grants))
