"""Builds the changes that write entries to the team's files, and reasons to its record."""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import NamedTuple

from allowminer.claude_code.rules import Rule
from allowminer.errors import UserError
from allowminer.grants.grant import Grant
from allowminer.mining.suggested_rule import SuggestedRule, plan_rule_changes, plan_rule_removal
from allowminer.rules.team_decisions import VERSION, DecisionAnswer, DecisionLog, TeamDecision
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, JsonPatch, Remove, Set
from allowminer.team.entries import GrantOffer, TeamOffer
from allowminer.team.grant_changes import build_grant_change
from allowminer.team.privacy import find_privacy_problem
from allowminer.team.proposal_file import MAX_REASON_LENGTH
from allowminer.team.team_file import TeamFile


class EntryChoice(NamedTuple):
    """A user's decision on one entry, before it is recorded."""

    offer: TeamOffer
    answer: DecisionAnswer
    reason: str
    is_removal: bool = False  # a declined rule is also deleted from the team file


def check_reason(reason: str, root: str) -> None:
    """Raise UserError if `reason` is too long, or contains a secret or a personal path."""
    if len(reason) > MAX_REASON_LENGTH:
        raise UserError(f"The reason is longer than {MAX_REASON_LENGTH:,} characters.")
    if problem := find_privacy_problem(reason, root):
        raise UserError(f"The reason {problem}. Others will read it.")


def list_added_offers(choices: Sequence[EntryChoice], team: TeamFile) -> list[TeamOffer]:
    """Return the accepted offers that `team` does not cover once the removed rules are gone."""
    if removed_rules := _list_removed_rules(choices, team):
        team = TeamFile(team.workspace.assume_changes(map(plan_rule_removal, removed_rules)))
    return [
        choice.offer
        for choice in choices
        if choice.answer == "accepted" and not team.find_covering_entry(choice.offer.entry)
    ]


def _list_removed_rules(choices: Sequence[EntryChoice], team: TeamFile) -> list[Rule]:
    keys = {team.get_entry_key(choice.offer.entry) for choice in choices if choice.is_removal}
    return [rule for rule in team.rules if keys and team.get_rule_key(rule) in keys]


def build_choice_changes(choices: Sequence[EntryChoice], team: TeamFile) -> list[FileChange]:
    """Return the changes for `choices`. An entry that `team` already has gets only its reason."""
    choices = _deduplicate_choices(choices, team)
    decisions: dict[DecisionLog, list[TeamDecision]] = {}
    for offer, answer, reason, _ in choices:
        check_reason(reason, team.directory)
        decision = TeamDecision(offer.entry, answer, reason, offer.rating.risk)
        decisions.setdefault(team.get_record(offer.entry), []).append(decision)

    # The team's files come last, so that their diff is on the screen when the person is asked.
    changes = [change for log in decisions for change in build_record_changes(log, decisions[log])]
    changes += map(plan_rule_removal, _list_removed_rules(choices, team))
    added = list_added_offers(choices, team)
    changes += plan_rule_changes(
        team.workspace, [offer for offer in added if isinstance(offer, SuggestedRule)]
    )
    if grants := [offer.entry for offer in added if isinstance(offer, GrantOffer)]:
        changes.append(build_grant_change(team.workspace.root, "team", grants))
    return changes


def _deduplicate_choices(choices: Sequence[EntryChoice], team: TeamFile) -> list[EntryChoice]:
    by_key: dict[object, EntryChoice] = {}
    for choice in choices:
        earlier = by_key.setdefault(team.get_entry_key(choice.offer.entry), choice)
        if earlier.answer != choice.answer:
            raise UserError(f"{choice.offer.entry.text} cannot be both accepted and declined.")
    return list(by_key.values())


def build_record_changes(
    record: DecisionLog, decisions: Iterable[TeamDecision]
) -> list[FileChange]:
    """Return the changes that replace the entries of `record` on the subjects of `decisions`."""
    patches: list[JsonPatch] = []
    version = record.version
    for decision in decisions:
        if record.get_latest(decision.subject) == decision:
            continue
        if isinstance(decision.subject, Grant):
            version = VERSION
        patches += [Remove(("decisions",), entry) for entry in record.get_entries(decision.subject)]
        patches.append(Add(("decisions",), _encode_decision(decision)))
    if not patches:
        return []
    return [FileChange(record.path, (Set(("version",), version), *patches))]


def _encode_decision(decision: TeamDecision) -> dict[str, str]:
    if isinstance(decision.subject, Rule):
        entry = {"rule": decision.subject.text}
    elif isinstance(decision.subject, Grant):
        entry = {"grant": decision.subject.text}
    else:
        entry = {"change": decision.subject}
    entry["decision"] = decision.answer
    if decision.risk:
        entry["risk"] = decision.risk
    entry["reason"] = decision.reason
    entry["date"] = date.today().isoformat()
    return entry
