"""Reads proposals, merges them, and makes the choices that the options ask for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from allowminer.commands.review_proposals.merged_entries import (
    ExcludedEntry,
    MergedEntry,
    is_hook_used,
    merge_proposals,
)
from allowminer.commands.review_proposals.reviewer import Reviewer
from allowminer.mining.hook_bypass import HookBypass
from allowminer.team.proposal_file import ReceivedProposal, SupersededProposal, read_proposals
from allowminer.team.recording import EntryChoice, check_reason
from allowminer.team.team_file import TeamFile
from allowminer.workspace import Workspace

MIN_PEOPLE = 2


class MergeOptions(NamedTuple):
    files: Sequence[str] = ()
    accept: Sequence[str] = ()
    decline: Sequence[str] = ()
    narrow: Sequence[tuple[str, str]] = ()  # a rule, and a narrower one to accept instead
    reason: str = ""
    min_people: int | None = None  # by default two, or one where only one person proposes
    replace: Sequence[str] = ()  # rules to exchange for grants

    @property
    def has_named_entries(self) -> bool:
        return bool(self.accept or self.decline or self.narrow or self.replace)


@dataclass(frozen=True)
class MergeResult:
    team: TeamFile
    proposals: list[ReceivedProposal]
    superseded: list[SupersededProposal]
    min_people: int
    entries: list[MergedEntry]
    excluded: list[ExcludedEntry]
    choices: list[EntryChoice]  # for the entries that the options name, or else the preselected
    uses_hook: bool  # the team's file or a proposal has a grant
    hook_bypasses: list[HookBypass]  # among the team's rules, if `uses_hook`


def review_proposal_files(workspace: Workspace, options: MergeOptions) -> MergeResult:
    team = TeamFile(workspace)
    team.check_writable()
    check_reason(options.reason, team.directory)
    proposals, superseded = read_proposals(options.files)
    min_people = options.min_people or min(MIN_PEOPLE, len(proposals))
    entries, excluded = merge_proposals(proposals, team, min_people)
    reviewer = Reviewer(entries, team)
    if options.has_named_entries:
        choices = _build_named_choices(reviewer, options)
    else:
        choices = [
            reviewer.accept_entry(merged, options.reason)
            for merged in entries
            if merged.is_preselected
        ]
    uses_hook = is_hook_used(proposals, team)
    bypasses = team.list_hook_bypasses() if uses_hook else []
    return MergeResult(
        team, proposals, superseded, min_people, entries, excluded, choices, uses_hook, bypasses
    )


def _build_named_choices(reviewer: Reviewer, options: MergeOptions) -> list[EntryChoice]:
    choices = []
    for text in options.accept:
        choices.append(reviewer.accept_entry(reviewer.find_entry(text), options.reason))
    for text in options.decline:
        choices.append(reviewer.decline_entry(reviewer.find_entry(text), options.reason))
    forms: dict[str, list[str]] = {}
    for wide_text, narrower in options.narrow:
        forms.setdefault(wide_text, []).append(narrower)
    for wide_text, texts in forms.items():
        choices += reviewer.narrow_entry(reviewer.find_entry(wide_text), texts, options.reason)
    for text in options.replace:
        choices += reviewer.replace_rule(text, options.reason)
    return choices
