"""Validates a reviewer's choices on proposed entries, for both the picker and the flags."""

from collections.abc import Sequence
from contextlib import suppress

from allowminer.claude_code.rules import Rule, make_rule
from allowminer.commands.review_proposals.merged_entries import MergedEntry
from allowminer.errors import UserError
from allowminer.mining.hook_bypass import find_hook_bypass
from allowminer.mining.narrowing import list_narrower_forms
from allowminer.team.entries import GrantOffer, TeamEntry, TeamOffer
from allowminer.team.privacy import find_sharing_problem
from allowminer.team.recording import EntryChoice
from allowminer.team.team_file import TeamFile


class Reviewer:
    """Builds choices. Each method raises UserError for a choice that is not permitted."""

    def __init__(self, entries: Sequence[MergedEntry], team: TeamFile) -> None:
        self.entries = entries
        self.team = team
        self._by_key = {team.get_entry_key(merged.entry): merged for merged in entries}

    def find_entry(self, text: str) -> MergedEntry:
        """Return the merged entry for `text` in any spelling, or a new one with no authors."""
        entry = self._parse_entry(text)
        merged = self._by_key.get(self.team.get_entry_key(entry))
        return merged or MergedEntry(self.team.rate_entry(entry))

    def explain_required_reason(self, merged: MergedEntry) -> str | None:
        """Return why the usage counts of `merged` are insufficient to accept it, or None."""
        if problem := self.team.explain_required_reason(merged.offer):
            return f"{merged.entry.text} {problem}"
        return None if merged.proposed_by else f"No open proposal asks for {merged.entry.text}"

    def accept_entry(self, merged: MergedEntry, reason: str) -> EntryChoice:
        """Return the choice that accepts `merged`. A proposal's unverified reason is never used."""
        self._check_addable(merged.entry)
        if not reason and (problem := self.explain_required_reason(merged)):
            raise UserError(f"{problem}, so it needs a --reason.")
        return EntryChoice(merged.offer, "accepted", reason or _format_evidence(merged))

    def decline_entry(self, merged: MergedEntry, reason: str) -> EntryChoice:
        if not reason:
            raise UserError(f"Declining {merged.entry.text} needs a --reason.")
        return EntryChoice(merged.offer, "declined", reason)

    def narrow_entry(
        self, merged: MergedEntry, forms: Sequence[str], reason: str
    ) -> list[EntryChoice]:
        """Return choices that accept `forms` and decline `merged`, so it is not offered again."""
        if not reason:
            raise UserError(f"Narrowing {merged.entry.text} needs a --reason.")
        narrower = [self.parse_narrower_entry(merged, text) for text in forms]
        names = " and ".join(form.entry.text for form in narrower)
        declined = self.decline_entry(merged, f"Narrowed to {names}. {reason}")
        return [declined, *(EntryChoice(form, "accepted", reason) for form in narrower)]

    def replace_rule(self, text: str, reason: str) -> list[EntryChoice]:
        """Return choices that remove and decline the rule `text`, and accept the grants for it."""
        rule = self._parse_entry(text)
        bypass = find_hook_bypass(rule, self.team.workspace) if isinstance(rule, Rule) else None
        if not bypass:
            raise UserError(f"No grant replaces {rule.text}.")
        if not reason:
            raise UserError(f"Replacing {rule.text} needs a --reason.")
        names = " and ".join(grant.text for grant in bypass.grants)
        removal_reason = f"Replaced by {names}. {reason}"
        choices = [
            EntryChoice(self.team.rate_entry(rule), "declined", removal_reason, is_removal=True)
        ]
        for grant in bypass.grants:
            if not self.team.find_covering_entry(grant):
                self._check_addable(grant)
                choices.append(EntryChoice(GrantOffer(grant), "accepted", reason))
        return choices

    def parse_narrower_entry(self, merged: MergedEntry, text: str) -> TeamOffer:
        entry = self._parse_entry(text)
        if not self.team.is_narrower(entry, merged.entry):
            raise UserError(f"{entry.text} is not narrower than {merged.entry.text}.")
        self._check_addable(entry)
        return self.team.rate_entry(entry)

    def list_narrower_forms(self, merged: MergedEntry) -> list[str]:
        """Return the proposed entries that `merged` covers, and its command with no arguments."""
        covered = self.team.find_wider_entries(
            [other.entry for other in self.entries], [merged.entry]
        )
        texts = [entry.text for entry in covered]
        if isinstance(merged.entry, Rule):
            for content in list_narrower_forms(merged.entry, ()):
                texts.append(make_rule(merged.entry.tool, content).text)
        valid_forms = []
        for text in dict.fromkeys(texts):
            with suppress(UserError):
                valid_forms.append(self.parse_narrower_entry(merged, text).entry.text)
        return valid_forms

    def _parse_entry(self, text: str) -> TeamEntry:
        entry = self.team.parse_entry(text)
        if problem := find_sharing_problem(text, self.team.directory):
            raise UserError(f"{text} {problem}.")
        return entry

    def _check_addable(self, entry: TeamEntry) -> None:
        if problem := self.team.find_addition_blocker(entry):
            raise UserError(f"Cannot accept {entry.text}: it {problem}.")


def _format_evidence(merged: MergedEntry) -> str:
    author_count = len(merged.proposed_by)
    noun = "person" if author_count == 1 else "people"
    return (
        f"Proposed by {author_count} {noun}. Prompts removed: "
        f"{merged.sum_counts('prompts_removed')}."
    )
