"""Recommends at most one action for each recurring call that no safe rule covers.

Where the hook is on, the actions are grants and `allowminer allow`. An allow rule would carry a
command past the hook's checks.
"""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import add
from typing import Literal, NamedTuple

from allowminer.catalog.risk import RISK_RANK, is_safe_risk
from allowminer.claude_code.permissions.decision import FILE_WRITE, PROTECTED_PATH
from allowminer.claude_code.rules import Rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.commands.stats import advice
from allowminer.commands.stats.ask_rules import find_reason_to_keep
from allowminer.commands.stats.causes import attribute_program
from allowminer.commands.stats.counts import UncoveredCounts, count_uncovered
from allowminer.commands.stats.scripts import ProjectScript, build_project_script
from allowminer.grants.grant import Grant
from allowminer.grants.policy import Policy
from allowminer.mining.dismissals import load_dismissed
from allowminer.mining.grants import mine_grants
from allowminer.redaction import has_secret, mask_secrets
from allowminer.replay.missing_rules import MissingRule
from allowminer.replay.prompts import CallGroup, UncoveredCalls

MIN_RECURRING_CALLS = 2
MIN_SCRIPT_CALLS = 3
MAX_SCRIPTS = 5
MAX_COMMAND_LENGTH = 120

RecommendationKind = Literal[
    "hook", "grant", "allow", "accept edits", "script", "habit", "ask rule", "keep"
]


@dataclass(frozen=True)
class Recommendation:
    project: str
    kind: RecommendationKind
    title: str
    uncovered: UncoveredCounts
    advice: str
    example: str  # the most frequent command or path, untruncated
    command: str | None = None  # to paste into a terminal
    script: ProjectScript | None = None
    calls: Sequence[ToolCall] = field(default=(), compare=False, repr=False)


class CoveragePotential(NamedTuple):
    """The number of uncovered calls that safe rules or the hook could cover."""

    by_safe_rules: UncoveredCounts = UncoveredCounts()  # those of `read` or `project` risk
    by_advised_rules: UncoveredCounts = UncoveredCounts()  # the same, where the hook is off
    by_no_rule: UncoveredCounts = UncoveredCounts()  # none that `suggest` offers
    latest: UncoveredCounts = UncoveredCounts()  # the sample for the hook and the recommendations
    latest_by_hook: UncoveredCounts = UncoveredCounts()  # with the preselected grants

    def add_counts(self, other: CoveragePotential) -> CoveragePotential:
        return CoveragePotential(*map(add, self, other, strict=True))


class Recommender:
    """Builds recommendations from groups of calls with one result, with no further replay."""

    def __init__(self, uncovered: UncoveredCalls) -> None:
        self._workspace = uncovered.workspace
        self._all_groups = uncovered.groups
        self._can_add_rules = not self._workspace.settings.is_managed_only
        self._has_hook = self._workspace.policy is not None
        self._policy = Policy()  # as `suggest --hook` would leave it
        self._optional_policy = Policy()
        if not self._workspace.hook_state.is_forbidden:
            self._mine_grants(uncovered)

        groups = [group for group in uncovered.groups if group.ran]
        # In a long history, only the latest calls were replayed with a hook that is not installed.
        latest = [group for group in groups if group.result.detail == "both"]
        by_safe_rules = count_uncovered(filter(self._can_safe_rules_cover, groups))
        self.potential = CoveragePotential(
            by_safe_rules=by_safe_rules,
            by_advised_rules=UncoveredCounts() if self._has_hook else by_safe_rules,
            by_no_rule=count_uncovered(
                group for group in groups if not self._can_rules_cover(group)
            ),
            latest=count_uncovered(latest),
            latest_by_hook=count_uncovered(filter(self._can_hook_cover, latest)),
        )
        self._remaining_groups = [
            group for group in latest if self._has_hook or not self._can_safe_rules_cover(group)
        ]

    def find_recommendations(self) -> list[Recommendation]:
        """Return the recommendations.

        Calls that an ask rule or a protected path blocks are claimed first, so that no later stage
        offers to allow them.
        """
        stages = (
            self._recommend_for_ask_rules,
            self._recommend_for_protected_paths,
            self._recommend_scripts,
            self._recommend_hook,
            self._recommend_grants,
            self._recommend_for_risky_calls,
            self._recommend_accept_edits,
            self._recommend_allows,
            self._recommend_for_patterns,
        )
        candidates = [item for stage in stages for item in stage()]
        return [item for item in candidates if item.uncovered.total >= MIN_RECURRING_CALLS]

    def _mine_grants(self, uncovered: UncoveredCalls) -> None:
        offered = mine_grants(
            uncovered,
            self._workspace,
            select_optional=True,
            dismissed=load_dismissed(self._workspace.root),
        )
        grants = [offer.grant for offer in offered if offer.selected]
        stored = self._workspace.stored_policy
        self._policy = stored.add_grants([grant for grant in grants if not grant.is_optional])
        self._optional_policy = stored.add_grants(grants)

    def _can_rules_cover(self, group: CallGroup) -> bool:
        return self._can_add_rules and group.is_fixable

    def _can_safe_rules_cover(self, group: CallGroup) -> bool:
        return self._can_rules_cover(group) and all(
            is_safe_risk(missing.risk) for missing in group.missing
        )

    def _can_hook_cover(self, group: CallGroup) -> bool:
        is_forbidden = self._workspace.hook_state.is_forbidden
        return not is_forbidden and self._policy.can_approve(group.result.hook_requirements)

    def _claim_groups[Key: Hashable](
        self, get_key: Callable[[CallGroup], Key | None]
    ) -> dict[Key, list[CallGroup]]:
        """Remove and return, by key, the remaining groups for which `get_key` is truthy."""
        claimed: dict[Key, list[CallGroup]] = defaultdict(list)
        remaining = []
        for group in self._remaining_groups:
            if key := get_key(group):
                claimed[key].append(group)
            else:
                remaining.append(group)
        self._remaining_groups = remaining
        return claimed

    def _build_recommendation(
        self, kind: RecommendationKind, title: str, groups: Sequence[CallGroup], text: str
    ) -> Recommendation:
        calls = [call for group in groups for call in group.ran]
        subjects = Counter([call.subject for call in calls])
        example = min(subjects, key=lambda subject: (-subjects[subject], len(subject), subject))
        # `title` can quote a secret of the command in a form that is no longer detected.
        title = mask_secrets(title, example)
        text = mask_secrets(text, example)
        project, counts = self._workspace.session_directory, count_uncovered(groups)
        return Recommendation(project, kind, title, counts, text, example, calls=calls)

    def _recommend_for_ask_rules(self) -> Iterator[Recommendation]:
        rejections: Counter[Rule] = Counter()
        for group in self._all_groups:
            rejections.update(dict.fromkeys(group.result.rules, len(group.rejected)))
        for rule, groups in self._claim_groups(_find_ask_rule).items():
            if reason := find_reason_to_keep(self._workspace, rule, groups, rejections[rule]):
                yield self._build_recommendation("keep", rule.text, groups, reason)
            else:
                text = advice.format_ask_rule_advice(rule)
                yield self._build_recommendation("ask rule", rule.text, groups, text)

    def _recommend_for_protected_paths(self) -> Iterator[Recommendation]:
        claimed = self._claim_groups(lambda group: PROTECTED_PATH in _collect_causes(group))
        for groups in claimed.values():
            yield self._build_recommendation("keep", PROTECTED_PATH, groups, advice.PROTECTED_PATH)

    def _recommend_scripts(self) -> Iterator[Recommendation]:
        if self._has_hook or not self._can_add_rules:
            return
        used_paths: list[str] = []
        for group, calls in self._find_repeated_commands():
            if len(used_paths) == MAX_SCRIPTS:
                return
            if script := build_project_script(self._workspace, calls[0], group, used_paths):
                used_paths.append(script.path)
                self._claim_calls(group, calls)
                groups = [CallGroup(group.result, calls)]
                recommendation = self._build_recommendation(
                    "script", "a repeated command", groups, advice.format_script_advice(script)
                )
                yield replace(recommendation, script=script)

    def _find_repeated_commands(self) -> list[tuple[CallGroup, list[ToolCall]]]:
        """Return the calls of each command and cwd, most frequent first, unless ever rejected."""
        rejected = {call.subject for group in self._all_groups for call in group.rejected}
        repeated = []
        for group in self._remaining_groups:
            if len(group.ran) < MIN_SCRIPT_CALLS or not group.result.blockers:
                continue
            by_command: dict[tuple[str, str], list[ToolCall]] = defaultdict(list)
            for call in group.ran:
                if call.tool == "Bash" and call.subject not in rejected:
                    by_command[call.subject, call.cwd].append(call)
            repeated += [
                (group, calls) for calls in by_command.values() if len(calls) >= MIN_SCRIPT_CALLS
            ]
        return sorted(repeated, key=lambda pair: (-len(pair[1]), pair[1][0].subject))

    def _claim_calls(self, group: CallGroup, calls: Sequence[ToolCall]) -> None:
        """Remove `calls` from a copy of `group`, since the other figures use the original."""
        ids = {call.id for call in calls}
        remaining = []
        for other in self._remaining_groups:
            if other.result == group.result:
                other = replace(other, ran=[call for call in other.ran if call.id not in ids])
            if other.ran:
                remaining.append(other)
        self._remaining_groups = remaining

    def _recommend_hook(self) -> Iterator[Recommendation]:
        title, text = "safe commands that need the hook", advice.ENABLE_HOOK
        if self._has_hook:
            title, text = "safe commands that lack a grant", advice.ADD_GRANTS
        for groups in self._claim_groups(self._can_hook_cover).values():
            yield self._build_recommendation("hook", title, groups, text)

    def _recommend_grants(self) -> Iterator[Recommendation]:
        for grant, groups in self._claim_groups(self._find_optional_grant).items():
            command = None
            if self._has_hook and self._is_only_missing_grant(grant, groups):
                command = _format_allow_command(grant.text)
            text = advice.format_grant_advice(grant, has_command=bool(command))
            title = grant.description.rstrip(".")
            yield replace(self._build_recommendation("grant", title, groups, text), command=command)

    def _is_only_missing_grant(self, grant: Grant, groups: Sequence[CallGroup]) -> bool:
        policy = self._workspace.stored_policy.add_grants([grant])
        return all(policy.can_approve(group.result.hook_requirements) for group in groups)

    def _find_optional_grant(self, group: CallGroup) -> Grant | None:
        """Return the riskiest of the optional grants that together would cover `group`."""
        requirements = group.result.hook_requirements
        if requirements is None or self._optional_policy.find_unmet_requirements(requirements):
            return None
        used = [
            self._optional_policy.find_grant(requirement)
            for requirement in self._policy.find_unmet_requirements(requirements)
        ]
        grants = sorted(filter(None, used), key=lambda grant: (-RISK_RANK[grant.risk], grant.text))
        return next(iter(grants), None)

    def _recommend_for_risky_calls(self) -> Iterator[Recommendation]:
        """Yield "keep" for the dangerous or external calls that no grant covers."""

        def get_action(group: CallGroup) -> str | None:
            riskiest = _find_riskiest_missing(group)
            if riskiest is None or RISK_RANK[riskiest.risk] < RISK_RANK["external"]:
                return None
            return riskiest.action or attribute_program(group.ran[0], group)

        for action, groups in self._claim_groups(get_action).items():
            if missing := _find_riskiest_without_secret(groups):
                text = advice.format_keep_advice(missing)
                yield self._build_recommendation("keep", action, groups, text)
            else:
                program = attribute_program(groups[0].ran[0], groups[0])
                yield self._build_recommendation("keep", program, groups, advice.CONTAINS_SECRET)

    def _recommend_accept_edits(self) -> Iterator[Recommendation]:
        def is_blocked_only_by_writes(group: CallGroup) -> bool:
            return _collect_causes(group) == {FILE_WRITE} and all(
                missing.rule for missing in group.missing
            )

        text = advice.ACCEPT_EDITS_WITH_HOOK if self._has_hook else advice.ACCEPT_EDITS
        for groups in self._claim_groups(is_blocked_only_by_writes).values():
            yield self._build_recommendation("accept edits", "edits in the project", groups, text)

    def _recommend_allows(self) -> Iterator[Recommendation]:
        def get_title(group: CallGroup) -> str | None:
            riskiest = _find_riskiest_missing(group)
            if riskiest is None or not self._can_rules_cover(group):
                return None
            if group.ran[0].tool == "Bash" and is_safe_risk(riskiest.risk):
                return None  # the hook is on and declines it, so only a rule would allow it
            if riskiest.tool == "Bash" and riskiest.action:
                return riskiest.action
            return riskiest.rule

        for name, groups in self._claim_groups(get_title).items():
            missing = _find_riskiest_without_secret(groups)
            if missing is None or any(group.rejected for group in groups):
                continue
            recommendation = self._build_recommendation("allow", name, groups, "")
            command = None
            if missing.tool == "Bash":
                command = _format_allow_command(recommendation.example)
            elif self._has_hook:
                command = _format_allow_command(missing.rule)
            text = advice.format_allow_advice(
                missing, has_command=bool(command), has_hook=self._has_hook
            )
            yield replace(recommendation, advice=text, command=command)

    def _recommend_for_patterns(self) -> Iterator[Recommendation]:
        if self._has_hook:
            return
        for pattern, groups in self._claim_groups(_find_recurring_pattern).items():
            yield self._build_recommendation("habit", pattern.name, groups, pattern.advice)


def _collect_causes(group: CallGroup) -> set[str]:
    return {blocker.cause for blocker in group.result.blockers}


def _find_ask_rule(group: CallGroup) -> Rule | None:
    return next((rule for rule in group.result.rules if rule.kind == "ask"), None)


def _find_recurring_pattern(group: CallGroup) -> advice.RecurringPattern | None:
    for blocker in group.result.blockers:
        if blocker.construct:
            return advice.RECURRING_PATTERNS[blocker.construct]
    return None


def _find_riskiest_missing(group: CallGroup) -> MissingRule | None:
    return max(group.missing, key=lambda missing: RISK_RANK[missing.risk], default=None)


def _find_riskiest_without_secret(groups: Sequence[CallGroup]) -> MissingRule | None:
    """Return the riskiest missing rule of the largest group whose command has no secret.

    A rule's action and reason quote single words, in which no secret would be detected.
    """
    for group in sorted(groups, key=lambda group: -len(group.ran)):
        if not has_secret(group.ran[0].subject):
            return _find_riskiest_missing(group)
    return None


def _format_allow_command(example: str) -> str | None:
    if len(example) > MAX_COMMAND_LENGTH or not example.isprintable() or has_secret(example):
        return None
    return f"allowminer allow {shlex.quote(example)}"
