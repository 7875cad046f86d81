"""Report blocks and JSON for the findings of `review --base`."""

from collections import Counter
from collections.abc import Callable, Sequence

from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import (
    Blocks,
    Cell,
    CodeSpan,
    Heading,
    Line,
    Table,
    Variants,
    format_truncated_title,
)
from allowminer.cli.render.terminal import pluralize_count, shorten_path, truncate_text
from allowminer.cli.team_views import (
    ADOPTION_NOTE,
    build_bypass_blocks,
    build_guard_blocks,
    serialize_bypass,
    serialize_guard,
)
from allowminer.commands.review_diff.findings import DiffFinding
from allowminer.commands.review_diff.own_calls import ChangedCall
from allowminer.commands.review_diff.revisions import SETTINGS_FILE
from allowminer.commands.review_diff.run import DiffReview
from allowminer.grants.policy import TEAM_FILE as GRANTS_FILE
from allowminer.rules.saved_guards import Guard

MAX_CALL_ROWS = 10


def build_review_blocks(
    review: DiffReview, get_changed_calls: Callable[[], Sequence[ChangedCall] | None]
) -> Blocks:
    changed_calls = get_changed_calls()
    yield _format_verdict(review)
    sections: dict[str, list[DiffFinding]] = {}
    for finding in [*review.findings, *review.cleanups]:
        sections.setdefault(_get_section_title(finding), []).append(finding)
    for title in ("Needs a fix", "Needs a reason", "Risky, with the team's reason"):
        yield from _build_risky_section(title, sections.get(title, []))
    yield from _build_newly_allowed_section(sections.get("Newly allowed", []))
    yield from build_guard_blocks(_list_guards(review, "add allow"))
    for title in ("Dead or redundant", "Other changes"):
        yield from _build_change_section(title, sections.get(title, []))
    yield from build_guard_blocks(_list_guards(review, "remove allow"), "removed")
    yield from _build_change_section("No effect", sections.get("No effect", []))
    yield from build_bypass_blocks(review.hook_bypasses)
    if changed_calls is not None:
        yield from _build_changed_call_blocks(review.workspace.root, changed_calls)
    if review.has_passed and any(finding.grant for finding in review.findings):
        yield ADOPTION_NOTE
    if "Needs a reason" in sections:
        yield (
            "If this is intended, run this again with `--reason TEXT`,"
            " and commit the record that it writes."
        )


def _format_verdict(review: DiffReview) -> str:
    if not review.findings:
        return f"The team file means the same as at {review.base}."
    failure_count = sum(finding.is_failure for finding in review.findings)
    justified_count = sum(_is_justified(finding) for finding in review.findings)
    if failure_count:
        verb = "needs" if failure_count == 1 else "need"
        verdict = (
            f"Fails: {pluralize_count(failure_count, 'change')} {verb} a fix or a recorded reason."
        )
    elif justified_count:
        verdict = (
            "Passes, but only by the team's reason for "
            f"{pluralize_count(justified_count, 'change')}."
        )
    else:
        verdict = "Passes."
    count_text = f"Since {review.base}: {pluralize_count(len(review.findings), 'change')}"
    guards = {
        (finding.file, guard.ask.text) for finding in review.findings for guard in finding.guards
    }
    if guards:
        count_text += (
            f", and {pluralize_count(len(guards), 'ask rule')} for the risky options of those rules"
        )
    return f"{verdict} {count_text}."


def _is_justified(finding: DiffFinding) -> bool:
    return finding.requirement != "nothing" and not finding.is_failure


def _get_section_title(finding: DiffFinding) -> str:
    if finding.is_failure:
        return f"Needs {finding.requirement}"
    if _is_justified(finding):
        return "Risky, with the team's reason"
    if finding.kind == "allowed":
        return "Newly allowed"
    if finding.kind in ("dead", "redundant"):
        return "Dead or redundant"
    if finding.kind == "tidied":
        return "No effect"
    return "Other changes"


def _list_guards(review: DiffReview, action: str) -> list[Guard]:
    findings = [finding for finding in review.findings if finding.edit.action == action]
    return [guard for finding in findings for guard in finding.guards]


def _format_entry(finding: DiffFinding) -> str:
    if finding.edit.value:
        return f"{finding.edit.entry} to {truncate_text(finding.edit.value)}"
    return finding.edit.entry


def _build_table(
    findings: Sequence[DiffFinding], headers: list[str], rows: list[list[Cell]]
) -> Blocks:
    """Yield a table of `rows`, with a File column if any of `findings` is in another file."""
    if any(finding.file not in (SETTINGS_FILE, GRANTS_FILE) for finding in findings):
        headers = [*headers, "File"]
        rows = [[*row, CodeSpan(finding.file)] for row, finding in zip(rows, findings, strict=True)]
    yield Table(headers, rows)


def _build_risky_section(title: str, findings: Sequence[DiffFinding]) -> Blocks:
    if not findings:
        return
    yield Heading(title)
    lines = [line for finding in findings for line in _build_finding_lines(finding)]
    yield Variants(lines, _tabulate_risky_findings(findings))


def _tabulate_risky_findings(findings: Sequence[DiffFinding]) -> Blocks:
    headers = ["Change", "Entry", "Risk", "Effect", "Worst case"]
    if findings[0].reason:
        headers.append("Reason")
    rows: list[list[Cell]] = []
    for finding in findings:
        row: list[Cell] = [
            finding.edit.action,
            CodeSpan(_format_entry(finding)),
            finding.risk or "",
            finding.effect,
        ]
        row += [_format_worst_case(finding), finding.reason or ""]
        rows.append(row[: len(headers)])
    yield from _build_table(findings, headers, rows)


def _format_worst_case(finding: DiffFinding) -> Cell:
    return finding.grant.worst_case if finding.grant else CodeSpan(finding.example)


def _build_finding_lines(finding: DiffFinding) -> Blocks:
    """Yield `finding` as lines, since table columns are too narrow for it in a terminal."""
    title = f"{finding.edit.action} {_format_entry(finding)}"
    if finding.file not in (SETTINGS_FILE, GRANTS_FILE, finding.edit.entry):
        title += f" in {finding.file}"
    yield Line(title, colour="red" if finding.is_failure else "yellow")
    if finding.reason:
        yield Line(f"  Reason: {finding.reason}", bold=True)
    if finding.risk:
        yield Line(f"  Risk {finding.risk}: {finding.effect}.")
    else:
        yield Line(f"  It {finding.effect}.")
    if finding.example:
        yield Line(f"  Worst case: {finding.example}")
    if finding.grant:
        yield Line(f"  Worst case: {finding.grant.worst_case}")


def _build_newly_allowed_section(findings: Sequence[DiffFinding]) -> Blocks:
    rows: list[list[Cell]] = []
    for finding in findings:
        rows.append(
            [
                CodeSpan(finding.edit.entry),
                finding.risk or "",
                finding.effect,
                _format_worst_case(finding),
            ]
        )
    headers = ["Rule", "Risk", "What it allows", "For example"]
    if any(finding.grant for finding in findings):
        headers = ["Rule or grant", "Risk", "What it allows", "Worst case"]
    if rows:
        yield Heading("Newly allowed")
        yield Variants(  # a terminal is too narrow for a second column of code
            terminal=_build_table(findings, headers[:-1], [row[:-1] for row in rows]),
            document=_build_table(findings, headers, rows),
        )


def _build_change_section(title: str, findings: Sequence[DiffFinding]) -> Blocks:
    rows: list[list[Cell]] = [
        [finding.edit.action, CodeSpan(_format_entry(finding)), finding.effect]
        for finding in findings
    ]
    if rows:
        yield Heading(title)
        yield from _build_table(findings, ["Change", "Entry", "Effect"], rows)


def _build_changed_call_blocks(root: str, calls: Sequence[ChangedCall]) -> Blocks:
    if not calls:
        yield "None of your own calls would be decided differently."
        return
    heading = Heading(
        format_truncated_title("Your own calls that change", MAX_CALL_ROWS, len(calls))
    )
    rows = [_build_call_row(call, root) for call in calls[:MAX_CALL_ROWS]]
    yield Variants(
        [heading, Table(["Call", "Verdict", "Calls"], rows)], _build_call_count_blocks(calls)
    )


def _build_call_count_blocks(calls: Sequence[ChangedCall]) -> Blocks:
    """Yield counts by verdict change. Markdown gets posted, so it omits the reviewer's commands."""
    counts: Counter[tuple[str, str]] = Counter()
    for call in calls:
        counts[call.before, call.after] += call.call_count
    yield Heading("The reviewer's own calls that change")
    rows: list[list[Cell]] = [[*verdicts, count] for verdicts, count in counts.most_common()]
    yield Table(["Before", "After", "Calls"], rows)


def _build_call_row(call: ChangedCall, root: str) -> list[Cell]:
    text = call.subject
    if call.tool != "Bash":
        text = f"{call.tool} {shorten_path(call.subject, root)}"
    verdict = f"{call.before} to {call.after}"
    if call.rejection_count:
        verdict += f", {call.rejection_count} rejected"
    return [truncate_text(text, 100), verdict, call.call_count]


def serialize_review(review: DiffReview, changed_calls: Sequence[ChangedCall] | None) -> Json:
    content: Json = {
        "base": review.base,
        "passed": review.has_passed,
        "findings": [_serialize_finding(finding) for finding in review.findings],
        "no_effect": [_serialize_finding(finding) for finding in review.cleanups],
        "own_calls": None if changed_calls is None else list(map(_serialize_call, changed_calls)),
    }
    if review.hook_bypasses:
        content["hook_bypasses"] = list(map(serialize_bypass, review.hook_bypasses))
    return content


def _serialize_call(call: ChangedCall) -> Json:
    return {
        "tool": call.tool,
        "subject": call.subject,
        "before": call.before,
        "after": call.after,
        "calls": call.call_count,
        "rejected": call.rejection_count,
    }


def _serialize_finding(finding: DiffFinding) -> Json:
    return {
        "kind": finding.kind,
        "name": finding.name,
        "file": finding.file,
        "change": finding.edit.action,
        "entry": finding.edit.entry,
        "value": finding.edit.value or None,
        "detail": finding.effect,
        "risk": finding.risk,
        "example": finding.example or None,
        "guards": [serialize_guard(guard) for guard in finding.guards],
        "reason": finding.reason,
        "fails": finding.is_failure,
    }
