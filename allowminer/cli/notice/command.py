import time

import click

from allowminer.commands.notice import DAY_SECONDS, PERIOD_DAYS, main
lazy from allowminer.commands.suggest.run import SuggestOptions, plan_suggestions
lazy from allowminer.history.loader import load_history
lazy from allowminer.workspace import Workspace


@click.command(epilog="Example: allowminer notice")
@click.option("--count", is_flag=True, help="Count the prompts now, for the next notice.")
def notice(*, count: bool) -> None:
    """Print the plugin's notice for the start of a session, if one is due.

    At most once a week, it says how many prompts `suggest` would remove. It never fails.
    """
    main(_count_removable_prompts if count else None)


def _count_removable_prompts(root: str) -> int:
    """Return how many prompts `suggest --yes` would have removed, auto mode's checks excluded."""
    history = load_history(root, since=time.time() - PERIOD_DAYS * DAY_SECONDS)
    plan = plan_suggestions(Workspace(root), SuggestOptions(history))
    if not plan.selected_rules and not (plan.hook_scope and plan.selected_grants):
        return 0
    return plan.count_removed_prompts("manual")
