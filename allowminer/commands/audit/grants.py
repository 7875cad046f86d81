"""Finds the hook grants that can replace the safe part of a risky Bash rule."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from allowminer.claude_code.permissions.auto_mode import is_always_suspended
from allowminer.claude_code.rules import Rule
from allowminer.cleanup.wildcards import is_exact_rule
from allowminer.commands.audit.exact_forms import count_commands
from allowminer.commands.audit.narrowing import MIN_CALLS
from allowminer.grants.grant import Grant
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Refusal, Requirements
from allowminer.mining.grants import find_replacement_grants
from allowminer.mining.hook_bypass import find_hook_bypass
from allowminer.redaction import has_secret
from allowminer.replay.rule_matches import match_rules_by_part
from allowminer.replay.sessions import ReplayedCall
from allowminer.workspace import Workspace

type _RequirementsByCommand = dict[str, Requirements | Refusal]


def is_granted(workspace: Workspace, command: str) -> bool:
    """Return whether the hook is on and its policy approves `command`, whatever the rules say."""
    if workspace.policy is None:
        return False
    requirements = workspace.approver.drop_allow_rules().compute_requirements(
        command, workspace.session_directory
    )
    return workspace.policy.can_approve(requirements)


class ReplacementGrantFinder:
    def __init__(
        self, workspace: Workspace, risky_rules: Sequence[Rule], replayed: Sequence[ReplayedCall]
    ) -> None:
        """Count the grants for `replayed`, the calls of `risky_rules`, which `workspace` lacks."""
        self._workspace = workspace
        self._approver = workspace.approver.drop_allow_rules()
        self._get_rule_grants = cache(self._find_rule_grants)
        self._requirements_by_rule: dict[Rule, _RequirementsByCommand] = defaultdict(dict)
        executed_calls = [item for item in replayed if item.call.outcome == "ran"]
        self._use_counts = self._count_uses(risky_rules, executed_calls)

    def find_grants(self, rule: Rule) -> list[Grant]:
        """Return the grants for what `rule` allows, and for its recurring past commands."""
        used_grants = []
        for grant, call_count in self._use_counts[rule].items():
            is_default = grant.subject is None and not grant.is_optional
            if is_default or call_count >= MIN_CALLS:
                used_grants.append(grant)
        used_grants.sort(key=lambda grant: grant.text)
        grants = list(dict.fromkeys([*self._get_rule_grants(rule), *used_grants]))
        is_one_command = is_exact_rule(rule) and not find_hook_bypass(rule, self._workspace)
        if is_one_command and any(grant.is_optional for grant in grants):
            return []  # one approved command does not justify an optional grant
        return [grant for grant in grants if not has_secret(grant.text)]

    def list_unapproved_commands(self, rule: Rule, grants: Sequence[Grant]) -> list[str]:
        """Return the past commands of `rule` that the hook would not approve under `grants`."""
        policy = self._workspace.stored_policy.add_grants(grants)
        commands = [
            command
            for command, requirements in self._requirements_by_rule[rule].items()
            if not policy.can_approve(requirements)
        ]
        return list(count_commands(commands))

    def _find_rule_grants(self, rule: Rule) -> tuple[Grant, ...]:
        """Return the grants for the safe uses of `rule`, whatever the history."""
        if bypass := find_hook_bypass(rule, self._workspace):
            return bypass.grants
        return tuple(find_replacement_grants(rule, self._workspace) if is_exact_rule(rule) else ())

    def _count_uses(
        self, risky_rules: Sequence[Rule], executed_calls: Sequence[ReplayedCall]
    ) -> dict[Rule, Counter[Grant]]:
        """Count, for each rule, the grants that the commands which it matched would require.

        A command does not count if auto mode ignored the rule.
        """
        parts_by_call = match_rules_by_part(
            self._workspace, risky_rules, [replayed_call.call for replayed_call in executed_calls]
        )
        compute_requirements = cache(self._compute_requirements)
        use_counts: dict[Rule, Counter[Grant]] = defaultdict(Counter)
        for (call, result), parts in zip(executed_calls, parts_by_call, strict=True):
            for part in parts:
                for rule in part.rules:
                    was_ignored = result.supervision == "auto" and is_always_suspended(rule)
                    if part.command and not was_ignored:
                        requirements = compute_requirements(part.command, call.cwd, call.branch)
                        self._requirements_by_rule[rule][part.command] = requirements
                        use_counts[rule].update(self._find_further_grants(rule, requirements))
        return use_counts

    def _find_further_grants(self, rule: Rule, requirements: Requirements | Refusal) -> list[Grant]:
        """Return the grants that `requirements` need beyond those of `rule` itself."""
        if isinstance(requirements, Refusal):
            return []
        grants = Policy(self._get_rule_grants(rule)).find_missing_grants(requirements)
        return [grant for grant in grants if not grant.has_risky_name]

    def _compute_requirements(self, command: str, cwd: str, branch: str) -> Requirements | Refusal:
        session_directory = self._workspace.client.paths.select_replay_cwd(cwd)
        return self._approver.compute_requirements(command, session_directory, branch=branch)
