"""The interactive questions of `review`."""

from collections.abc import Sequence

from allowminer.catalog.risk import get_highest_risk
from allowminer.claude_code.rules import Rule
from allowminer.cli import picker
from allowminer.cli.reason_prompt import ask_reason
from allowminer.cli.render.terminal import join_with_and, print_paragraph
from allowminer.cli.review.proposals_views import describe_support, list_objections
from allowminer.cli.team_views import (
    BYPASS_TITLE,
    REPLACEMENT_NOTE,
    describe_entry,
    describe_guards,
    get_risk_label,
)
from allowminer.commands.review_proposals.merged_entries import MergedEntry
from allowminer.commands.review_proposals.reviewer import Reviewer
from allowminer.commands.review_proposals.run import MergeResult
from allowminer.errors import UserError
from allowminer.mining.hook_bypass import HookBypass
from allowminer.team.entries import get_entry_type, rate_grant
from allowminer.team.recording import EntryChoice


class ReviewPicker:
    """The checklist of proposed entries. One stays open unless checked, narrowed or declined."""

    def __init__(self, merge: MergeResult, reason: str) -> None:
        """Store `reason` as the reviewer's reason for every checked entry."""
        self._reviewer = Reviewer(merge.entries, merge.team)
        self._min_people = merge.min_people
        self._uses_hook = merge.uses_hook
        self._reason = reason
        self._root = merge.team.directory
        self._rows = [self._build_row(merged) for merged in merge.entries]
        index = sum(merged.is_preselected for merged in merge.entries)
        self._rows[index:index] = map(_build_replacement_row, merge.hook_bypasses)
        # Only the narrowed and the declined rows have an entry.
        self._choices_by_row: dict[picker.ChecklistRow, list[EntryChoice]] = {}

    def select_entries(self) -> None:
        actions = [
            picker.RowAction("e", "evidence", self._display_details),
            picker.RowAction("n", "narrow", self._narrow_row, self._can_narrow),
            picker.RowAction("d", "decline", self._decline_row, _is_proposed),
            picker.RowAction("u", "undo", self._reopen_row, self._choices_by_row.__contains__),
        ]
        picker.run_checklist(
            f"Which {'rules and grants' if self._uses_hook else 'rules'} does the team accept?",
            self._rows,
            headers=["Risk", "People", "Saves"],
            actions=actions,
            get_status=self._refresh_status,
        )

    def collect_choices(self) -> list[EntryChoice]:
        """Return the reviewer's choices, prompting for each required reason that is missing."""
        choices = []
        for row in self._rows:
            row_choices = self._choices_by_row.get(row, [])
            is_narrowed = len(row_choices) > 1
            if is_narrowed and not row.checked:
                continue
            if is_narrowed or not row.checked:
                choices += row_choices
            elif _is_proposed(row):
                choices.append(self._accept_entry(row.value))
            else:
                text = row.value.rule.text
                reason = self._reason or ask_reason(f"Why replace {text}?", self._root)
                choices += self._reviewer.replace_rule(text, reason)
        return choices

    def _accept_entry(self, merged: MergedEntry) -> EntryChoice:
        reason = self._reason
        if not reason and self._reviewer.explain_required_reason(merged):
            reason = ask_reason(f"Why accept {merged.entry.text}?", self._root)
        return self._reviewer.accept_entry(merged, reason)

    def _refresh_status(self) -> str:
        """Reopen each declined row that is checked, and return the status. Runs on each redraw."""
        for row in self._rows:
            is_declined = len(self._choices_by_row.get(row, ())) == 1
            if is_declined and row.checked:
                self._reopen_row(row)
                row.checked = True
        noun = "line" if self._uses_hook else "rule"
        return f"An unchecked {noun} stays open, unless you decline it."

    def _build_row(self, merged: MergedEntry) -> picker.ChecklistRow:
        group = "Preselected" if merged.is_preselected else "Not preselected"
        prompt_count = merged.sum_counts("prompts_removed")
        cells = [
            get_risk_label(merged.offer),
            str(len(merged.proposed_by)),
            f"{prompt_count:,}",
        ]
        detail = " ".join(self._list_details(merged))
        return picker.ChecklistRow(
            merged.entry.text, merged.is_preselected, detail, group, cells, merged
        )

    def _list_details(self, merged: MergedEntry) -> list[str]:
        sentences = [describe_support(merged)]
        if objections := list_objections(merged, self._min_people):
            sentences.append(f"Note: {'; '.join(objections)}.")
        guards = describe_guards(self._reviewer.team.list_new_guards(merged.offer))
        return [*sentences, describe_entry(merged.offer), *merged.offer.notes, *guards]

    def _display_details(self, row: picker.ChecklistRow) -> None:
        picker.display_page(
            row.title, self._list_details(row.value) if _is_proposed(row) else [row.detail]
        )

    def _can_narrow(self, row: picker.ChecklistRow) -> bool:
        if not _is_proposed(row):
            return False
        entry = row.value.entry
        return isinstance(entry, Rule) or bool(entry.options or entry.spec.categories)

    def _decline_row(self, row: picker.ChecklistRow) -> None:
        merged: MergedEntry = row.value
        reason = ask_reason(f"Why decline {merged.entry.text}?", self._root)
        self._choices_by_row[row] = [self._reviewer.decline_entry(merged, reason)]
        row.title = f"Declined: {merged.entry.text}"
        row.checked = False

    def _narrow_row(self, row: picker.ChecklistRow) -> None:
        merged: MergedEntry = row.value
        forms = self._ask_narrower_forms(merged)
        reason = ask_reason(f"Why narrow {merged.entry.text}?", self._root)
        self._choices_by_row[row] = self._reviewer.narrow_entry(merged, forms, reason)
        row.title = f"Narrowed: {join_with_and(forms)}"
        row.checked = True

    def _reopen_row(self, row: picker.ChecklistRow) -> None:
        del self._choices_by_row[row]
        row.title = row.value.entry.text
        row.checked = False

    def _ask_narrower_forms(self, merged: MergedEntry) -> Sequence[str]:
        options: dict[str, list[str]] = {}
        sufficient_rules = [rule.text for rule in merged.narrower]
        if sufficient_rules:
            options[f"{join_with_and(sufficient_rules)}, to serve everyone"] = sufficient_rules
        for text in self._reviewer.list_narrower_forms(merged):
            if [text] != sufficient_rules:
                options[text] = [text]
        if options:
            options["Type one"] = []
            if selection := picker.choose_option(
                f"What should replace {merged.entry.text}?", options
            ):
                return selection
        while True:
            text = picker.ask_text(f"The narrower {get_entry_type(merged.entry)} (esc: back):")
            try:
                self._reviewer.parse_narrower_entry(merged, text)
                return [text]
            except UserError as error:
                print_paragraph(str(error))


def _is_proposed(row: picker.ChecklistRow) -> bool:
    return isinstance(row.value, MergedEntry)


def _build_replacement_row(bypass: HookBypass) -> picker.ChecklistRow:
    names = join_with_and(grant.text for grant in bypass.grants)
    risk = get_highest_risk(*map(rate_grant, bypass.grants)).risk
    return picker.ChecklistRow(
        f"Replace {bypass.rule.text} with {names}",
        checked=False,
        detail=f"The rule {bypass.reason}. {REPLACEMENT_NOTE}",
        group=BYPASS_TITLE,
        cells=[risk, "", ""],
        value=bypass,
    )
