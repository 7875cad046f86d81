"""The figures and the changes of the plans of several projects, taken together."""

from collections import Counter
from collections.abc import Sequence

from allowminer.commands.suggest.effect import sum_effects
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.errors import UserError
from allowminer.replay.modes import Supervision
from allowminer.storage.editor import FileChange


def get_main_supervision(plans: Sequence[SuggestPlan]) -> Supervision:
    """Return the usual mode of the projects that have most calls."""
    call_counts: Counter[Supervision] = Counter()
    for plan in plans:
        call_counts[plan.supervision] += len(plan.uncovered.replayed)
    return call_counts.most_common(1)[0][0]


def compute_coverage(plans: Sequence[SuggestPlan]) -> tuple[float, float]:
    """Return the fractions that rules alone and the hook remove, in the projects that lack it.

    On a long history the hook is replayed on the latest calls only, so both are for those.
    """
    effect = sum_effects(plan.get_effect() for plan in plans if not plan.hook_scope)
    counts = effect.by_supervision[get_main_supervision(plans)]
    sample_size = max(counts.hook_evaluated, 1)
    return counts.by_rules_alone / sample_size, counts.by_hook_alone / sample_size


def should_recommend_hook(plans: Sequence[SuggestPlan]) -> bool:
    by_rules, by_hook = compute_coverage(plans)
    return by_hook > by_rules and not all(plan.hook_scope for plan in plans)


def count_edit_prompts(plans: Sequence[SuggestPlan]) -> int:
    """Return the prompts for file edits, in the projects that are offered to allow edits."""
    return sum(plan.file_edits.prompt_count for plan in plans if plan.should_offer_edits)


def build_changes_by_plan(
    plans: Sequence[SuggestPlan],
) -> tuple[dict[SuggestPlan, list[FileChange]], list[str]]:
    """Return the changes of each plan, and the errors of those skipped for invalid settings.

    Raises UserError if no plan is left. A plan with the hook is never skipped: its limits restrict
    the grants that the others write.
    """
    changes_by_plan = {}
    errors = []
    for plan in plans:
        try:
            changes_by_plan[plan] = plan.build_changes()
        except UserError as error:
            if plan.hook_scope:
                raise
            errors.append(error)
    if not changes_by_plan:
        raise errors[0]
    return changes_by_plan, list(dict.fromkeys(map(str, errors)))
