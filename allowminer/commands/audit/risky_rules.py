"""Chooses the fix for each risky allow rule: guards, narrower rules, grants or removal."""

from collections.abc import Sequence

from allowminer.catalog.risk import RISK_RANK
from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.permissions.decision import Mode
from allowminer.claude_code.rules import Rule, Scope, parse_pattern
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.built_in_rules import is_built_in
from allowminer.cleanup.findings import Finding, make_removal_finding, make_secret_finding
from allowminer.cleanup.wildcards import is_exact_rule, is_risky
from allowminer.commands.audit.default_branches import is_default_branch_push
from allowminer.commands.audit.grants import ReplacementGrantFinder, is_granted
from allowminer.commands.audit.narrowing import RuleNarrower, is_whole_file_tool
from allowminer.commands.audit.past_calls import ExecutedCallIndex
from allowminer.commands.audit.ratings import RatedRule
from allowminer.grants.grant import Grant
from allowminer.mining.hook_bypass import find_hook_bypass
from allowminer.parallel import ProgressCallback
from allowminer.redaction import has_secret
from allowminer.replay.modes import get_supervision, infer_mode
from allowminer.team.privacy import find_sharing_problem
from allowminer.workspace import Workspace


class RiskyRuleFixer:
    """Builds the fixes for those of `allows` that were rated in one start directory."""

    def __init__(
        self,
        workspace: Workspace,
        allows: Sequence[RatedRule],
        calls: Sequence[ToolCall],
        *,
        is_complete: bool,
        can_share_grants: bool,
        default_mode: Mode,
        progress: ProgressCallback | None,
    ) -> None:
        """Replay `calls` without the risky rules. `is_complete` says that they hold every use.

        `can_share_grants` lets lines of the team's grants file replace the team's rules.
        """
        self._can_share_grants = can_share_grants
        self._workspace = workspace
        self._rater = workspace.rater
        editable = [rated for rated in allows if rated.rule.source.scope != "managed"]
        risky = [rated for rated in editable if not rated.is_accepted and _should_fix(rated)]
        self._risky_rules = [
            rated
            for rated in risky
            if rated.workspace.session_directory == workspace.session_directory
        ]
        self._accepted_rules = [rated.rule for rated in allows if rated.is_accepted]
        reduced_workspace = workspace.assume_rules(removed=[rated.rule for rated in risky])
        rules = [rated.rule for rated in self._risky_rules]
        self._narrower = RuleNarrower(
            workspace, reduced_workspace, rules, calls, is_complete=is_complete, progress=progress
        )
        self._grant_finder = None
        if workspace.policy is not None:
            self._grant_finder = ReplacementGrantFinder(
                reduced_workspace, rules, self._narrower.replayed
            )
        self._active_rules = set(workspace.permissions.rules)
        unattended = [
            call for call in calls if get_supervision(infer_mode(call, default_mode)) != "manual"
        ]
        self._unattended_calls = ExecutedCallIndex(workspace, unattended)
        self._hook_calls = ExecutedCallIndex(workspace, calls if self._grant_finder else ())

    def list_fixes(self, scope: Scope) -> list[Finding]:
        """Return the fixes, preselected only in `scope`. An accepted rule gets none."""
        fixes = []
        for rated in self._risky_rules:
            fix = self._build_fix(rated)
            is_urgent = _is_dangerous(rated) or fix.kind in ("guard", "secret")
            if is_urgent or self._is_improvement(fix):
                fixes.append(fix._replace(selected=is_urgent and rated.rule.source.scope == scope))
        return fixes

    def _is_improvement(self, fix: Finding) -> bool:
        """Return whether `fix` replaces its external rule with grants or with narrower rules."""
        if fix.grants:
            return True
        required_patterns = {
            parse_pattern(rule.content) for rule in self._narrower.list_replacements(fix.rule)
        }
        is_fully_required = (
            bool(fix.rule.content) and parse_pattern(fix.rule.content) in required_patterns
        )
        return bool(fix.adds) and not is_fully_required

    def _build_fix(self, rated: RatedRule) -> Finding:
        rule = rated.rule
        reason = rated.worst_case
        if has_secret(rule.text):
            return make_secret_finding(rule)
        if is_default_branch_push(self._workspace, rule):
            reason = "pushes to the default branch without asking"
            return make_removal_finding("remove", rule, reason)
        if self._is_redundant(rule):
            return make_removal_finding("remove", rule, f"{reason}; its safe uses need no rule")
        grants = self._find_replacement_grants(rule)
        if grants:
            adds = self._list_rules_beside_grants(rule, grants)
            return Finding(
                "grant", rule, reason, removes=(rule,), adds=tuple(adds), grants=tuple(grants)
            )
        if is_exact_rule(rule):
            return make_removal_finding("remove", rule, reason)
        guards = self._find_effective_guards(rated)
        is_unguarded = rated.rating.risk == "dangerous" and guards == self._rater.build_guards(rule)
        if guards and is_unguarded and (forms := self._narrower.list_exact_forms(rule)):
            reason += f"; keeping it would take {len(guards)} guards"
            return Finding("wide", rule, reason, removes=(rule,), adds=tuple(forms))
        if guards:
            return Finding("guard", rule, reason, adds=tuple(guards))
        if withheld := self._narrower.get_withheld_rules(rule):
            reason += (
                f"; narrower rules that could contain a password are left out ({len(withheld)})"
            )
        adds = self._list_narrower_rules(rule)
        if not adds:
            return make_removal_finding("wide", rule, reason)
        widens = is_whole_file_tool(rule)
        return Finding("wide", rule, reason, removes=(rule,), adds=tuple(adds), widens=widens)

    def _is_redundant(self, rule: Rule) -> bool:
        """Return whether `rule`, like `git log *`, adds only risky options to a built-in allow."""
        return is_built_in(self._workspace, rule) and rule not in self._narrower.calls_by_rule

    def _find_replacement_grants(self, rule: Rule) -> list[Grant]:
        """Return the grants to replace `rule`. The user file also serves other projects."""
        if self._grant_finder is None or rule.tool != "Bash":
            return []
        if rule.source.scope == "local":
            return self._grant_finder.find_grants(rule)
        if rule.source.scope != "project" or not self._can_share_grants:
            return []
        bypass = find_hook_bypass(rule, self._workspace)
        if not bypass:
            return []
        grants = [*bypass.grants, *self._grant_finder.find_grants(rule)]
        root = self._workspace.root
        return [
            grant for grant in dict.fromkeys(grants) if not find_sharing_problem(grant.text, root)
        ]

    def _list_rules_beside_grants(self, wide_rule: Rule, grants: Sequence[Grant]) -> list[Rule]:
        """Return the narrower rules for the past uses of `wide_rule` that `grants` do not cover.

        A rule that is risky, or is a wildcard for a safe command, would bypass the hook's checks.
        """
        assert self._grant_finder
        commands = self._grant_finder.list_unapproved_commands(wide_rule, grants)
        if not commands or is_exact_rule(wide_rule):
            return []
        rules = []
        for rule in self._narrower.list_replacements(wide_rule):
            rating, guards, _ = self._rater.rate_proposed_rule(rule)
            can_stay = rating.risk == "unknown" or (rating.is_safe and is_exact_rule(rule))
            if can_stay and not guards and any(map(parse_pattern(rule.content).matches, commands)):
                rules.append(rule)
        return rules

    def _find_effective_guards(self, rated: RatedRule) -> list[Rule]:
        """Return the missing guards of `rated`, if they lower its risk and cause no conflict."""
        guarded = self._rater.rate_proposed_rule(rated.rule).rating
        if RISK_RANK[guarded.risk] >= RISK_RANK[rated.rating.risk]:
            return []
        guards = self._find_missing_guards(rated.rule)
        if self._has_conflict(guards):
            return []
        return guards

    def _list_narrower_rules(self, wide_rule: Rule) -> list[Rule]:
        allows = []
        guards = []
        for rule in self._narrower.list_replacements(wide_rule):
            rule_guards = self._find_missing_guards(rule)
            if rule.text != wide_rule.text and not self._has_conflict(rule_guards):
                allows.append(rule)
                guards += rule_guards
        return [*allows, *dict.fromkeys(guards)]

    def _find_missing_guards(self, rule: Rule) -> list[Rule]:
        return [
            guard for guard in self._rater.build_guards(rule) if guard not in self._active_rules
        ]

    def _has_conflict(self, guards: Sequence[Rule]) -> bool:
        """Return whether `guards` match an accepted rule, a granted call or an unattended call.

        An ask rule prompts in auto and bypass mode too, and overrules allow rules and grants.
        """
        if not guards:
            return False
        coverage = CoverageIndex(
            guards, self._workspace.session_directory, self._workspace.permissions.home
        )
        if any(coverage.find_covering(rule) for rule in self._accepted_rules):
            return True
        restricted_commands = {
            call.subject for call in self._hook_calls.find_restricted_calls(guards)
        }
        if any(is_granted(self._workspace, command) for command in restricted_commands):
            return True
        return bool(self._unattended_calls.find_restricted_calls(guards))


def _is_dangerous(rated: RatedRule) -> bool:
    return rated.rating.risk == "dangerous" or is_default_branch_push(rated.workspace, rated.rule)


def _should_fix(rated: RatedRule) -> bool:
    """Return whether `rated` needs a fix. An exact rule for an external command is deliberate."""
    if _is_dangerous(rated) or has_secret(rated.rule.text):
        return True
    if rated.workspace.policy is not None and find_hook_bypass(rated.rule, rated.workspace):
        return True
    return is_risky(rated.rating) and not is_exact_rule(rated.rule)
