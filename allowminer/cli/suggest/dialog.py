"""The interactive steps of `suggest`, with backward navigation."""

from collections.abc import Callable, Sequence

from allowminer.cli import picker
from allowminer.cli.render.terminal import join_with_and, pluralize_count, print_paragraph
from allowminer.cli.suggest import messages, unattended
from allowminer.cli.suggest.checklist import SuggestChecklist
from allowminer.commands.suggest.file_edits import EditChoice
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.commands.suggest.projects import count_edit_prompts

_HOOK_DESCRIPTION = (
    "Claude Code runs allowminer before each Bash call. It reads the command and the scripts that "
    'it would run, and approves only what you grant, such as "push my branches, never main".'
)
_RULES_DESCRIPTION = (
    "These are lines in your settings file, and need nothing to run. A rule sees only how a "
    "command starts, so loops, redirects and changed scripts are beyond it."
)


class SuggestDialog:
    """The steps for all `plans`. `build_hook_plans` is called only if the user chooses the hook."""

    def __init__(
        self, plans: Sequence[SuggestPlan], build_hook_plans: Callable[[], Sequence[SuggestPlan]]
    ) -> None:
        self.plans = plans
        self._initial_plans = plans
        self._build_hook_plans = build_hook_plans
        self._checklists = {False: SuggestChecklist(plans)}  # by whether the hook was chosen here
        self._is_hook_chosen: bool | None = None

    def run(self, write_plans: Callable[[Sequence[SuggestPlan]], None]) -> None:
        """Ask all questions, and pass the plans with the answers to `write_plans`."""

        def review_and_write() -> None:
            for text in messages.describe_moved_rules(self.plans):
                print_paragraph(text)
            write_plans(self.plans)

        picker.run_dialog_steps(
            self._ask_hook_or_rules,
            self._display_findings,
            self._ask_checklist,
            self._ask_edits,
            review_and_write,
        )

    def _ask_hook_or_rules(self) -> bool:
        plans = self._initial_plans
        if all(plan.hook_scope or not plan.grants for plan in plans):
            return False
        hook_label, rules_label = "The hook (recommended)", "Rules alone"
        if any(plan.uncovered.total for plan in plans):
            by_rules, by_hook = messages.format_coverage(plans)
            hook_label += f": removes {by_hook} of {messages.describe_coverage_basis(plans)}"
            rules_label += f": remove {by_rules}"
        details = {hook_label: _HOOK_DESCRIPTION, rules_label: _RULES_DESCRIPTION}
        if hook_plans := [plan for plan in plans if plan.hook_scope]:
            details[rules_label] += f" The hook stays on in {messages.format_projects(hook_plans)}."
        self._is_hook_chosen = picker.choose_option(
            "How should safe calls be allowed?",
            {hook_label: True, rules_label: False},
            details=details,
            intro=_build_introduction(plans),
            default_index=int(self._is_hook_chosen is False),
        )
        if self._is_hook_chosen not in self._checklists:
            self._checklists[True] = SuggestChecklist(self._build_hook_plans())
        self.plans = self._checklists[self._is_hook_chosen].plans
        return True

    def _display_findings(self) -> bool:
        """Display the findings that the first step has not, and return whether there are any."""
        plans = self.plans
        sections = [
            messages.describe_previous_entries(plans),
            *([text] for text in messages.describe_user_scope(plans)),
            messages.describe_grants_in_force(plans),
            unattended.format_topic_paragraphs(plans),
        ]
        was_introduced = self._is_hook_chosen is not None
        if not was_introduced and (any(sections) or any(plan.since_last_run for plan in plans)):
            sections[:0] = [[text] for text in _build_introduction(plans)]
        if not (lines := [line for section in sections if section for line in (*section, "")]):
            return False
        picker.display_page("What your history shows", lines[:-1], is_dialog_step=True)
        return True

    def _ask_checklist(self) -> bool:
        checklist = self._checklists[bool(self._is_hook_chosen)]
        if not checklist.rows:
            return False
        checklist.select_offers()
        return True

    def _ask_edits(self) -> bool:
        if not (plans := [plan for plan in self.plans if plan.should_offer_edits]):
            return False
        projects = messages.format_projects(plans) if len(self.plans) > 1 else "this project"
        prompt_count = count_edit_prompts(plans)
        keep_label = "Keep asking"
        accept_label = f"Accept all edits in {projects}: removes {prompt_count:,}"
        choices: dict[str, EditChoice] = {keep_label: "keep asking", accept_label: "accept edits"}
        details = {
            accept_label: "Sessions start in acceptEdits mode. Claude can then also create, move "
            "and remove the project's files with mkdir, mv and rm. It still asks about .git, "
            ".claude and other protected paths."
        }
        if rules := list(
            dict.fromkeys(rule.text for plan in plans for rule in plan.file_edits.rules)
        ):
            removed_count = sum(
                plan.file_edits.count_removed_prompts("edit rules") for plan in plans
            )
            rules_label = f"Allow edits where Claude works: removes {removed_count:,}"
            choices[rules_label] = "edit rules"
            details[rules_label] = (
                f"It writes {join_with_and(rules)}."
                if len(plans) == 1
                else f"Each project gets its own rules, such as {join_with_and(rules[:2])}."
            )
        files = f"files in {projects}" if len(self.plans) > 1 else "this project's files"
        intro = f"Edits to {files} cause {pluralize_count(prompt_count, 'prompt')}."
        edit_choice = picker.choose_option(
            "May Claude edit files without asking?",
            choices,
            details,
            [intro],
            default_index=list(choices.values()).index(plans[0].edit_choice),
        )
        for plan in plans:
            plan.edit_choice = edit_choice
        return True


def _build_introduction(plans: Sequence[SuggestPlan]) -> list[str]:
    sentences = [*messages.describe_last_run(plans), *messages.describe_history(plans)]
    if edit_count := count_edit_prompts(plans):
        sentences[-1] += f" File edits are {edit_count:,} of the prompts, "
        sentences[-1] += "and get a question of their own."
    return sentences
