"""Finds the portable rules to propose, in the author's history and local settings file."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from allowminer.claude_code.dead_rules import explain_dead_entry
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, make_rule, parse_pattern
from allowminer.commands.propose.usage import CandidateUsage
from allowminer.mining.preselection import MIN_USES
from allowminer.mining.restrictions import find_bypassed_restriction
from allowminer.mining.rules import mine_rules
from allowminer.mining.suggested_rule import SuggestedRule, SuggestionOrigin
from allowminer.mining.widening import suggest_wildcards
from allowminer.replay.generalization import generalize_rules
from allowminer.replay.missing_rules import RuleFinder
from allowminer.replay.prompts import UncoveredCalls
from allowminer.rules.shared_values import UNKNOWN_VALUE_REASON, has_unknown_value
from allowminer.shell.parser import parse_single_command
from allowminer.team.entries import TeamEntry
from allowminer.team.privacy import find_sharing_problem
from allowminer.team.proposal_file import MAX_NARROWER
from allowminer.team.team_file import TeamFile


class RuleCandidates:
    def __init__(
        self,
        team: TeamFile,
        uncovered: UncoveredCalls,
        saved_rules: Sequence[Rule],
        dismissed: Collection[str],
    ) -> None:
        """Rate the rules for a teammate's `uncovered` calls, and the local `saved_rules`."""
        self._team = team
        self._workspace = uncovered.workspace
        self._finder = RuleFinder(self._workspace)
        active_rules = self._workspace.permissions.rules
        self._restrictions = team.build_coverage(
            rule for rule in active_rules if rule.kind != "allow"
        )
        mined = [offer for offer in mine_rules(uncovered, dismissed) if offer.origin == "history"]
        self.offers = self._rate_candidates(mined, self._expand_saved_rules(saved_rules, dismissed))
        self.usage = CandidateUsage(uncovered, self.offers, {offer.rule.text for offer in mined})
        evidence = self.usage.compute_evidence()
        self.offers = [replace(offer, evidence=evidence[offer.rule.text]) for offer in self.offers]

    def list_offered_rules(self) -> list[SuggestedRule]:
        """Return the rules to offer, without those that a preselected rule covers."""
        rules = [offer for offer in self.offers if self._should_offer(offer)]
        declined = self._team.find_declined_overlaps([offer.rule for offer in rules])
        offers = []
        for offer in rules:
            caution = self._find_caution(offer, declined.get(offer.rule))
            selected = offer.rating.is_safe and not caution and self._is_in_regular_use(offer)
            offers.append(replace(offer, selected=selected, caution=caution))
        preselected = self._team.build_coverage(offer.rule for offer in offers if offer.selected)
        return [offer for offer in offers if not preselected.find_covering(offer.rule)]

    def find_narrower_rules(self, rule: Rule) -> tuple[str, ...]:
        """Return up to `MAX_NARROWER` narrower rules that allow all calls of `rule`, or none.

        They contain only the program and its subcommands, so that no argument is shared.
        """
        if rule.tool != "Bash":
            return ()
        head = parse_pattern(rule.content).head
        contents = set()
        unknown = set()  # a program's subcommands show only in all of its calls together
        for text in self.usage.iter_allowed_commands(rule):
            command = parse_single_command(text)
            if command is None:
                return ()
            missing = self._finder.find_for_command(command)
            if text == head:
                contents.add(head)
            elif missing.unknown_word_count:
                unknown.add(missing)
            elif missing.content in (None, rule.content):
                return ()
            else:
                contents.add(missing.content)
        contents.update(
            best.content or "*" for best in generalize_rules(self._workspace, unknown).values()
        )
        forms = [make_rule("Bash", content) for content in sorted(contents)]
        if len(forms) > MAX_NARROWER or not all(self._can_replace(form, rule) for form in forms):
            return ()
        return tuple(form.text for form in forms)

    def _can_replace(self, form: Rule, wide_rule: Rule) -> bool:
        if self._has_arguments(form) or find_sharing_problem(form.text, self._team.directory):
            return False
        if has_unknown_value(form, self._team.rater.analyzer):
            return False
        return self._team.is_narrower(form, wide_rule)

    def _expand_saved_rules(
        self, saved_rules: Sequence[Rule], dismissed: Collection[str]
    ) -> list[Rule]:
        """Return the active allow rules, and a wildcard for each group of exact ones."""
        allows = [rule for rule in saved_rules if rule.kind == "allow"]
        active_rules = [
            self._team.normalize_rule(rule)
            for rule in allows
            if not explain_dead_entry(rule.text, "allow")
        ]
        wildcards = [offer.rule for offer in suggest_wildcards(self._workspace, active_rules)]
        return active_rules + [rule for rule in wildcards if rule.text not in dismissed]

    def _rate_candidates(
        self, mined: Sequence[SuggestedRule], saved_rules: Sequence[Rule]
    ) -> list[SuggestedRule]:
        """Return the distinct rules, each rated against the team file alone."""
        saved_keys = {
            self._team.get_rule_key(self._team.normalize_rule(rule)) for rule in saved_rules
        }
        preselected = {offer.rule.text for offer in mined if offer.selected}
        cautions = {offer.rule.text: offer.caution for offer in mined}
        by_key: dict[Hashable, SuggestedRule] = {}
        for rule in [*(offer.rule for offer in mined), *saved_rules]:
            rule = self._team.normalize_rule(rule)
            rule_key = self._team.get_rule_key(rule)
            if rule_key in by_key or self._team.find_exclusion_reason(rule):
                continue
            origin: SuggestionOrigin = "saved rules" if rule_key in saved_keys else "history"
            by_key[rule_key] = replace(
                self._team.rate_rule(rule),
                selected=rule.text in preselected,
                caution=cautions.get(rule.text),
                origin=origin,
            )
        return list(by_key.values())

    def _find_caution(self, offer: SuggestedRule, declined: TeamEntry | None) -> str | None:
        """Return why `offer` must not be preselected, regardless of its risk, or None."""
        if declined:
            return f"the team declined {declined.text}"
        if offer.evidence.is_refused:
            return "you have rejected calls like these"
        if other := find_bypassed_restriction(self._workspace, offer.rule, offer.guards):
            return f"it would bypass the {other.kind} rule {other.text}"
        if covering := self._restrictions.find_covering(offer.rule):
            return f"your own {covering[0].kind} rule {covering[0].text} overrides it"
        analyzer = self._team.rater.analyzer
        if offer.rating.is_safe and has_unknown_value(offer.rule, analyzer):
            return UNKNOWN_VALUE_REASON
        return offer.caution

    def _should_offer(self, offer: SuggestedRule) -> bool:
        is_saved = offer.origin == "saved rules"
        if not offer.evidence.calls:
            return is_saved and not offer.is_built_in
        return is_saved or offer.evidence.calls >= MIN_USES or not self._has_arguments(offer.rule)

    def _is_in_regular_use(self, offer: SuggestedRule) -> bool:
        """Return whether `offer` was preselected when mined, or is saved and no one-off."""
        if offer.selected:
            return True
        if offer.origin != "saved rules" or offer.is_built_in:
            return False
        return offer.evidence.sessions >= MIN_USES or not self._has_arguments(offer.rule)

    def _has_arguments(self, rule: Rule) -> bool:
        """Return whether `rule` has words after its program and subcommands."""
        if rule.tool not in SHELL_TOOLS or not rule.content:
            return False
        pattern = parse_pattern(rule.content)
        command = parse_single_command(pattern.head)
        if command is None:
            return True
        invocation = self._team.rater.analyzer.resolve_command(command)
        if not invocation.spec and not pattern.is_exact:
            return False  # before a wildcard, the words after an unknown program are subcommands
        return invocation.action_length < len(command.assignments + command.words)
