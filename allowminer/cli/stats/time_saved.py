"""The text and the table of the time that prompts and classifier checks cost."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from allowminer.cli.render.report import Block, Cell, Note, Table
from allowminer.cli.render.terminal import join_with_and, pluralize_count
from allowminer.commands.stats.counts import UncoveredCounts
from allowminer.commands.stats.run import Stats
from allowminer.commands.stats.waits import MAX_WAIT_SECONDS, MIN_SAMPLE_SIZE, WaitSample

MIN_CHECKS = 10  # with fewer in the period, a missing estimate is not worth a paragraph


class _Check(NamedTuple):
    name: str
    approval: str  # completes "commands that"
    call_count: int
    sample: WaitSample
    seconds: float | None


def describe_hook_savings(stats: Stats) -> list[str]:
    """Return a sentence on the hook's recorded approvals, if there are any."""
    approvals, waits = stats.hook_approvals, stats.waits
    if not approvals.total:
        return []
    text = f"It approved {pluralize_count(approvals.total, 'call')}"
    if seconds := waits.estimate_seconds(approvals):
        text += f", which saved you about {format_duration(seconds)}"
        if approvals.prompts and not waits.prompt_seconds:
            text += " in classifier checks alone"
        elif approvals.classifier_checks and not waits.classifier_seconds:
            text += " in prompts alone"
    return [f"{text}."]


def build_time_blocks(stats: Stats) -> list[Block]:
    """Return the table of estimates and what they rest on, and the reason for a missing one."""
    waits = stats.waits
    totals = stats.totals.uncovered + stats.hook_approvals
    checks = [
        _Check("prompt", "you approved", totals.prompts, waits.prompt, waits.prompt_seconds),
        _Check(
            "classifier check",
            "the classifier allowed",
            totals.classifier_checks,
            waits.classifier,
            waits.classifier_seconds,
        ),
    ]
    blocks: list[Block] = []
    if rows := _build_rows(stats):
        estimated = [check for check in checks if check.seconds]
        headers = ["", *(f"{check.name.capitalize()}s" for check in estimated), "About"]
        blocks += [Table(headers, rows), Note(_describe_basis(estimated, waits.baseline))]
    if missing := [item for item in checks if not item.seconds and item.call_count >= MIN_CHECKS]:
        blocks.append(Note(_describe_missing_estimates(stats, missing)))
    return blocks


def format_duration(seconds: float) -> str:
    """Return `seconds` rounded to the precision that an estimate supports."""
    if seconds < 2:
        return f"{max(seconds, 0.1):.1f} seconds"
    if seconds < 90:
        return f"{seconds:.0f} seconds"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} minutes"
    return f"{seconds / 3600:,.1f} hours"


def _collect_counts(stats: Stats) -> dict[str, UncoveredCounts]:
    """Return the checks that were or could be removed, and those that remain, by row label."""
    removed = UncoveredCounts()
    for effect in stats.last_suggest:
        if effect.uses_later_calls:
            removed += UncoveredCounts(
                max(effect.before.prompts - effect.after.prompts, 0),
                max(effect.before.classifier_checks - effect.after.classifier_checks, 0),
            )
    potential = stats.potential
    hook_label = "Preselected grants would save" if stats.has_hook else "The hook would save"
    if potential.latest != stats.totals.uncovered:
        hook_label += ", in the latest calls"
    return {
        "Saved by the hook": stats.hook_approvals,
        "Saved since the last suggest": removed,
        "Safe rules would save": potential.by_advised_rules,
        hook_label: potential.latest_by_hook,
        "Left under today's settings": stats.totals.uncovered,
    }


def _build_rows(stats: Stats) -> list[list[Cell]]:
    """Return a row for each label with an estimate. It counts only the checks that have one."""
    waits = stats.waits
    rows: list[list[Cell]] = []
    for label, counts in _collect_counts(stats).items():
        if seconds := waits.estimate_seconds(counts):
            cells = compress(
                [counts.prompts, counts.classifier_checks],
                [waits.prompt_seconds, waits.classifier_seconds],
            )
            rows.append([label, *cells, format_duration(seconds)])
    return rows


def _describe_basis(checks: Sequence[_Check], baseline: WaitSample) -> str:
    costs = [
        f"A {check.name} costs about {format_duration(check.seconds or 0)}, judging by"
        f" {check.sample.size:,} commands that {check.approval}."
        for check in checks
    ]
    return (
        f"{' '.join(costs)} That is the median wait, less that of {baseline.size:,} commands that"
        f" needed no check. Waits of over {format_duration(MAX_WAIT_SECONDS)} count as absences,"
        " and are left out."
    )


def _describe_missing_estimates(stats: Stats, checks: Sequence[_Check]) -> str:
    if not stats.frame["duration"].notna().any():
        return "No estimate: these transcripts do not record who allowed each call."
    sizes = {check.approval: check.sample.size for check in checks}
    sizes["needed no check"] = stats.waits.baseline.size
    names = " or ".join(f"a {check.name}" for check in checks)
    shortfalls = [f"{size} that {name}" for name, size in sizes.items() if size < MIN_SAMPLE_SIZE]
    if not shortfalls:
        return f"Your transcripts show no measurable wait for {names}."
    return (
        f"No estimate for {names}. Too few commands could be timed: {join_with_and(shortfalls)},"
        f" where {MIN_SAMPLE_SIZE} are needed."
    )
