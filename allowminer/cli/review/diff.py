"""`review --base REF`: judge the change, record a reason if one is given, and report."""

import os
from collections.abc import Sequence
from functools import partial

from allowminer import config_paths
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.project_loader import load_projects
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report
from allowminer.cli.render.terminal import print_warning, sanitize_for_terminal
from allowminer.cli.review import diff_views as views
from allowminer.commands.review_diff.own_calls import ChangedCall
from allowminer.commands.review_diff.run import DiffReview, review_settings_diff
from allowminer.commands.review_diff.sarif import build_sarif_log
from allowminer.errors import UserError
from allowminer.workspace import PLACEHOLDER_HOME, Workspace


def review_change(
    root: str,
    base: str,
    accept: Sequence[str],
    reason: str,
    transcripts: Sequence[str],
    since: float | None,
    consent: Consent,
) -> int:
    if not reason:
        _set_fallback_home()
    review = review_settings_diff(Workspace(root), base)
    if reason:
        changes = review.plan_reason_changes(reason, accept)
        if not changes:
            consent.print_status("There is nothing new to record.")
        elif confirm_and_write(changes, "review --base", root, consent):
            review = review_settings_diff(Workspace(root), base)

    get_changed_calls = partial(_replay_reviewer_calls, review, transcripts, since)
    report = Report(
        views.build_review_blocks(review, get_changed_calls),
        get_json=lambda: views.serialize_review(review, get_changed_calls()),
        get_sarif=partial(build_sarif_log, review, sanitize_for_terminal),
    )
    print_report(report, consent.output_format)
    return 0 if review.has_passed else 1


def _set_fallback_home() -> None:
    """Set HOME if there is no home directory, as is common in CI. The verdict does not use it."""
    try:
        config_paths.get_home_dir()
    except UserError:
        os.environ["HOME"] = PLACEHOLDER_HOME


def _replay_reviewer_calls(
    review: DiffReview, transcripts: Sequence[str], since: float | None
) -> list[ChangedCall] | None:
    """Return the reviewer's calls whose verdict changes, or None if there is no history.

    An invalid file of the reviewer's never affects the verdict.
    """
    if not review.findings:
        return None
    try:
        [project] = load_projects(
            review.workspace.root, all_projects=False, transcripts=transcripts, since=since
        )
        if not project.history.calls:
            return None
        return review.find_changed_calls(project.history.calls)
    except (UserError, OSError) as error:
        if transcripts:
            raise
        print_warning(f"Your own calls were not replayed. {error}")
        return None
