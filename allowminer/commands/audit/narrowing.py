"""Finds narrower replacements for a wide allow rule: the used rules, or the default ones.

Dangerous and often rejected uses are omitted. One past call keeps a test, build or lint command.
Any other exact, external or guarded rule needs `MIN_CALLS`. The checks in the project's manifests
are kept too and, with no history, the safe subcommands of the tools that the project has.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

from allowminer.catalog.risk import Rating
from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.permissions.auto_mode import is_always_suspended
from allowminer.claude_code.permissions.tools import FILE_ACCESS
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, make_rule, parse_pattern
from allowminer.claude_code.settings.portability import find_personal_path
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.one_offs import get_one_off_reason
from allowminer.cleanup.wildcards import is_exact_rule, is_risky
from allowminer.commands.audit.default_branches import is_default_branch_push
from allowminer.commands.audit.exact_forms import (
    MAX_EXACT_CHECKS,
    MAX_READABLE_GUARDS,
    count_commands,
    find_exact_forms,
    find_filter_forms,
    find_filter_rule,
    has_listed_forms,
    is_filter_rule,
    needs_arguments,
)
from allowminer.commands.audit.past_calls import ExecutedCallIndex
from allowminer.grants.commands import BUILD_CATEGORIES
from allowminer.mining.default_rules import DefaultRules
from allowminer.parallel import ProgressCallback
from allowminer.redaction import has_secret
from allowminer.replay import rejections
from allowminer.replay.call_index import CallIndex
from allowminer.replay.missing_rules import MissingRule, is_literal
from allowminer.replay.prompts import UncoveredCalls, find_blamed_rules
from allowminer.replay.replayer import ReplayResult
from allowminer.replay.rule_matches import group_calls_by_rule, match_rules_by_part
from allowminer.replay.sessions import LATEST_CALL_COUNT, ReplayJob, replay_jobs
from allowminer.rules.default_commands import load_default_commands
from allowminer.rules.saved_guards import resolve_wildcard
from allowminer.rules.shared_values import has_unknown_value
from allowminer.workspace import Workspace

# An exact or external rule, or one that needs guards, is kept only for this many calls or more.
MIN_CALLS = 2


def is_whole_file_tool(rule: Rule) -> bool:
    """Return whether `rule` is a file tool with no path, such as `Edit`.

    A path rule that replaces it also applies to other tools and to shell commands.
    """
    return rule.tool in FILE_ACCESS and not rule.content


class RuleNarrower:
    """Gives each risky rule all the rules that its calls need, so each can be replaced alone."""

    def __init__(
        self,
        workspace: Workspace,
        reduced_workspace: Workspace,
        risky_rules: Sequence[Rule],
        calls: Sequence[ToolCall],
        *,
        is_complete: bool,
        progress: ProgressCallback | None,
    ) -> None:
        """Replay the `calls` that `risky_rules` match in `reduced_workspace`, which excludes them.

        `is_complete` says that `calls` holds every use of the rules.
        """
        self._workspace = workspace
        self._reduced_workspace = reduced_workspace
        self._default_rules = DefaultRules(reduced_workspace)
        self._is_complete = is_complete and bool(calls)
        self._coverage = CoverageIndex(
            risky_rules, workspace.session_directory, workspace.permissions.home
        )
        self._file_tools = list(filter(is_whole_file_tool, risky_rules))
        self._cached_rating = cache(self._rate_rule)
        decided_calls = [call for call in calls if call.outcome in ("ran", "rejected")]
        candidates = CallIndex(decided_calls).select_candidates(risky_rules)
        self.calls_by_rule = group_calls_by_rule(workspace, risky_rules, candidates, progress)
        matched_calls = dict.fromkeys(
            call for calls in self.calls_by_rule.values() for call in calls
        )
        job = ReplayJob(
            reduced_workspace, list(matched_calls), "rules", LATEST_CALL_COUNT, "examples"
        )
        [self.replayed] = replay_jobs([job], progress)
        self._past_calls = ExecutedCallIndex(workspace, matched_calls)
        self._uncovered = UncoveredCalls(reduced_workspace, self.replayed)

    def list_replacements(self, wide_rule: Rule) -> list[Rule]:
        """Return narrower allow rules for the file of `wide_rule`, without their guards."""
        withheld = self.get_withheld_rules(wide_rule)
        used_rules = [rule for rule in self._used_rules.get(wide_rule, ()) if rule not in withheld]
        default_rules = self._default_rules.find_rules_within(
            wide_rule, include_generic=not self._is_complete
        )
        default_rules = [*self._find_named_check(wide_rule), *default_rules]
        if not self._is_complete:
            default_rules += self._list_filter_rules(wide_rule, default_rules)
        rules = []
        for rule in dict.fromkeys([*used_rules, *default_rules]):
            if not self._is_refused(rule):
                rule = rule._replace(source=wide_rule.source)
                rules += self._find_forms(rule, is_saved=False) or [rule]
        if is_whole_file_tool(wide_rule) and FILE_ACCESS[wide_rule.tool] == "write":
            rules.insert(0, make_rule("Edit", "./**"))
        if wide_rule.source.scope == "project":
            home = self._workspace.permissions.home
            rules = [rule for rule in rules if not find_personal_path(rule.content, home)]
        return [rule._replace(source=wide_rule.source) for rule in dict.fromkeys(rules)]

    def list_exact_forms(self, saved_rule: Rule) -> list[Rule]:
        """Return the exact rules that can replace `saved_rule` and its guards, if there are any."""
        return self._find_forms(saved_rule, is_saved=True) or []

    def get_withheld_rules(self, wide_rule: Rule) -> list[Rule]:
        """Return the used rules within a team `wide_rule` that could contain a password."""
        return self._select_unshareable(self._used_rules.get(wide_rule, ()), wide_rule)

    def _find_forms(self, rule: Rule, *, is_saved: bool) -> list[Rule] | None:
        """Return exact rules for the wildcard `rule`, or None if it should keep its wildcard."""
        guards = self._workspace.rater.build_guards(rule)
        has_many_guards = len(guards) > MAX_READABLE_GUARDS
        forms = None
        if is_filter_rule(self._workspace, rule):
            if calls := self._past_calls.find_restricted_calls(guards):
                forms = find_filter_forms(self._workspace, rule, self._run_counts, len(calls))
        elif has_many_guards and not self._needs_wildcard(rule, is_saved=is_saved):
            forms = find_exact_forms(self._workspace, rule, self._run_counts)
        return None if self._select_unshareable(forms or (), rule) else forms

    def _select_unshareable(self, rules: Iterable[Rule], wide_rule: Rule) -> list[Rule]:
        """Return those of `rules` that could contain a password, if `wide_rule` is the team's."""
        if wide_rule.source.scope != "project":
            return []
        return [rule for rule in rules if has_unknown_value(rule, self._workspace.analyzer)]

    def _needs_wildcard(self, rule: Rule, *, is_saved: bool) -> bool:
        """Return whether the arguments of `rule` vary, or nothing shows what they are."""
        is_used = any(map(parse_pattern(rule.content).matches, self._run_counts))
        if not needs_arguments(rule):
            return is_saved and not is_used and not has_listed_forms(rule)
        return is_saved or is_used or not (self._is_complete or self._has_other_spelling(rule))

    def _has_other_spelling(self, rule: Rule) -> bool:
        """Return whether a saved or earlier wildcard is for the same command as `rule`.

        `python3 -m pytest *` beside `pytest *` would repeat all of its guards.
        """
        wildcard = resolve_wildcard(rule, self._workspace.analyzer)
        if not wildcard or wildcard.spec.runs or not self._is_check(rule):
            return False
        first_prefix = self._prefixes_by_command.setdefault(wildcard.spec.name, wildcard.prefix)
        return first_prefix != wildcard.prefix

    @cached_property
    def _prefixes_by_command(self) -> dict[str, str]:
        prefixes: dict[str, str] = {}
        for rule in self._workspace.permissions.rules:
            if (rule.tool, rule.kind) != ("Bash", "allow") or is_exact_rule(rule):
                continue
            if wildcard := resolve_wildcard(rule, self._workspace.analyzer):
                prefixes.setdefault(wildcard.spec.name, wildcard.prefix)
        return prefixes

    @cached_property
    def _run_counts(self) -> Counter[str]:
        """The number of times that each command ran under one of the risky rules."""
        calls = [call for call, _ in self.replayed if call.outcome == "ran" and call.tool == "Bash"]
        matches = match_rules_by_part(self._reduced_workspace, self.calls_by_rule, calls)
        return count_commands([part.command for parts in matches for part in parts if part.command])

    def _find_named_check(self, wide_rule: Rule) -> list[Rule]:
        """Return the exact rule for the check that `wide_rule` names, such as `mvn test`."""
        pattern = parse_pattern(wide_rule.content or "*")
        rule = make_rule("Bash", pattern.head.strip())
        if wide_rule.tool != "Bash" or not pattern.is_prefix or not self._is_check(rule):
            return []
        wildcard = resolve_wildcard(wide_rule, self._workspace.analyzer)
        # The name of a program or of its task runner, such as `npm run`, is no check.
        is_complete = wildcard and wildcard.spec.runs and " " in rule.content
        if not is_complete or rule.content in load_default_commands()["audit"]["script_runners"]:
            return []
        return [] if has_secret(rule.text) or get_one_off_reason(rule) else [rule]

    def _list_filter_rules(self, wide_rule: Rule, checks: Sequence[Rule]) -> list[Rule]:
        """Return the rules within `wide_rule` that run one test of `checks`, as Maven's do."""
        commands = [
            f"{rule.content} -Dtest=CartTest"
            for rule in checks
            if rule.content.endswith(" test") and " clean " not in rule.content
        ]
        rules = [find_filter_rule(self._workspace, command) for command in commands]
        return [rule for rule in rules if rule and wide_rule in self._find_wider_rules(rule)]

    def _is_check(self, rule: Rule) -> bool:
        """Return whether `rule` is a safe rule for a build or test tool."""
        if rule.tool != "Bash" or not rule.content or not self._cached_rating(rule).is_safe:
            return False
        wildcard = resolve_wildcard(rule, self._workspace.analyzer)
        return wildcard is not None and wildcard.spec.category in BUILD_CATEGORIES

    @cached_property
    def _outcome_counts(self) -> tuple[Counter[Rule], Counter[Rule]]:
        """For each narrower rule that calls need, how many ran and how many were rejected."""
        run_counts: Counter[Rule] = Counter()
        rejection_counts: Counter[Rule] = Counter()
        for group in self._uncovered.groups:
            if group.result.blockers:
                continue
            for rule in self._select_covered_rules(group.missing):
                if not self._is_new_classifier_bypass(rule, group.result):
                    run_counts[rule] += len(group.ran)
            for rule in self._select_covered_rules(find_blamed_rules(group)):
                rejection_counts[rule] += len(group.rejected)
        for rule in [rule for rule in run_counts if rule.tool == "Bash"]:
            merged = find_filter_rule(self._workspace, rule.content)
            if merged and self._find_wider_rules(merged):
                run_counts[merged] += run_counts.pop(rule)
                rejection_counts[merged] += rejection_counts[rule]
        return run_counts, rejection_counts

    def _is_refused(self, rule: Rule) -> bool:
        run_counts, rejection_counts = self._outcome_counts
        return rejections.is_refused(run_counts[rule], rejection_counts[rule])

    @cached_property
    def _used_rules(self) -> dict[Rule, list[Rule]]:
        """For each risky rule, the narrower rules that its calls need, the most frequent first."""
        run_counts, _ = self._outcome_counts
        rules_by_wide_rule: dict[Rule, list[Rule]] = defaultdict(list)
        for rule in sorted(
            +run_counts, key=lambda rule: (-run_counts[rule], len(rule.text), rule.text)
        ):
            if self._is_refused(rule) or not self._should_keep(rule, run_counts[rule]):
                continue
            for wide_rule in self._find_wider_rules(rule):
                rules = rules_by_wide_rule[wide_rule]
                is_rare = run_counts[rule] < MIN_CALLS and is_exact_rule(rule)
                if not is_rare or len(rules) < MAX_EXACT_CHECKS:
                    rules.append(rule)
        return rules_by_wide_rule

    def _is_new_classifier_bypass(self, rule: Rule, result: ReplayResult) -> bool:
        """Return whether `rule` would exempt a call from auto mode's classifier for the first time.

        Auto mode ignores the widest rules, so those did not allow the call.
        """
        if result.supervision != "auto" or self._cached_rating(rule).is_safe:
            return False
        return any(map(is_always_suspended, self._find_wider_rules(rule)))

    def _should_keep(self, rule: Rule, call_count: int) -> bool:
        rating = self._cached_rating(rule)
        if rating.risk == "dangerous" or has_secret(rule.text) or get_one_off_reason(rule):
            return False
        if is_default_branch_push(self._workspace, rule):
            return False
        if self._is_check(rule):
            return True
        is_exact_command = rule.tool in SHELL_TOOLS and is_exact_rule(rule)
        needs_min_calls = (
            is_exact_command or is_risky(rating) or bool(self._workspace.rater.build_guards(rule))
        )
        return call_count >= MIN_CALLS or not needs_min_calls

    def _select_covered_rules(self, missing_rules: Iterable[MissingRule]) -> set[Rule]:
        """Return the default form of each of `missing_rules`, or else its exact form.

        A form is used only if a risky rule covers it, so that nothing new is allowed.
        """
        rules = set()
        for missing in missing_rules:
            if missing.content is None:
                continue
            forms = [make_rule(missing.tool, missing.content)]
            if missing.tool == "Bash" and is_literal(missing.example):
                forms.append(make_rule("Bash", missing.example))
            covered_forms = [rule for rule in forms if self._find_wider_rules(rule)]
            rules.update(covered_forms[:1])
        return rules

    def _find_wider_rules(self, rule: Rule) -> list[Rule]:
        rules = self._coverage.find_covering(rule)
        return rules + [wide_rule for wide_rule in self._file_tools if wide_rule.tool == rule.tool]

    def _rate_rule(self, rule: Rule) -> Rating:
        return self._workspace.rater.rate_proposed_rule(rule).rating
