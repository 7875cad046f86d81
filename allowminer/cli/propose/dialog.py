"""The interactive questions of `propose`."""

from collections.abc import Sequence
from dataclasses import replace

from allowminer.cli import picker
from allowminer.cli.propose.views import describe_regular_use, get_plural_noun
from allowminer.cli.reason_prompt import ask_reason
from allowminer.cli.render.terminal import join_with_and, pluralize_count
from allowminer.cli.team_views import describe_entry, describe_guards, get_risk_label
from allowminer.commands.propose.run import COVERED_BY_GRANTS, ProposalDraft
from allowminer.team.entries import TeamOffer, describe_evidence

_COVERED_GROUP = "Rules whose safe uses the grants cover"


class ProposePicker:
    def __init__(self, draft: ProposalDraft) -> None:
        self._draft = draft
        self._rows = [self._build_row(offer) for offer in draft.offers]

    def select_offers(self) -> None:
        picker.run_checklist(
            f"Which {get_plural_noun(self._draft)} do you want to share with the team?",
            self._rows,
            headers=["Risk", "Calls", "Saves"],
            actions=[picker.RowAction("e", "evidence", self._display_details)],
            get_status=self._format_status,
            collapsed_groups=[_COVERED_GROUP],
        )

    def ask_risk_reason(self, selected: Sequence[TeamOffer]) -> str:
        risky_texts = [
            offer.entry.text
            for offer in selected
            if self._draft.team.explain_required_reason(offer)
        ]
        if self._draft.reason or not risky_texts:
            return ""
        return ask_reason(
            f"Why does the team need {join_with_and(risky_texts)}?", self._draft.team.directory
        )

    def list_selected(self) -> list[TeamOffer]:
        return self._draft.filter_selected(
            [replace(row.value, selected=row.checked) for row in self._rows]
        )

    def _format_status(self) -> str:
        prompt_count = sum(offer.prompts_removed for offer in self.list_selected())
        return f"They would have saved you {pluralize_count(prompt_count, 'prompt')}."

    def _build_row(self, offer: TeamOffer) -> picker.ChecklistRow:
        group = "Not preselected"
        if offer.selected:
            group = f"Safe, and {describe_regular_use(self._draft)}"
        elif offer.caution == COVERED_BY_GRANTS:
            group = _COVERED_GROUP
        cells = [
            get_risk_label(offer),
            f"{offer.evidence.calls:,}",
            f"{offer.prompts_removed:,}",
        ]
        detail = " ".join(self._list_details(offer))
        return picker.ChecklistRow(offer.entry.text, offer.selected, detail, group, cells, offer)

    def _list_details(self, offer: TeamOffer) -> list[str]:
        guards = describe_guards(self._draft.team.list_new_guards(offer))
        return [
            f"Evidence: {describe_evidence(offer)}.",
            describe_entry(offer),
            *offer.notes,
            *guards,
        ]

    def _display_details(self, row: picker.ChecklistRow) -> None:
        picker.display_page(row.title, self._list_details(row.value))
