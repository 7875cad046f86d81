"""Report blocks and the checklist for the fixes of `audit --fix`."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.findings import Finding, FindingKind
from allowminer.cli import finding_views
from allowminer.cli.confirmation import Consent, confirm_and_write
from allowminer.cli.render.output import print_blocks
from allowminer.cli.render.report import Blocks, Cell, CodeSpan, Heading, Table, Variants
from allowminer.cli.render.terminal import (
    get_terminal_width,
    join_with_and,
    pluralize_count,
    print_raw,
    shorten_path,
    truncate_text,
)
from allowminer.commands.audit.fixes import FixPlan, FixPlanner
from allowminer.commands.audit.run import HookOffer
lazy from allowminer.cli import picker

UNDO_LABEL = "audit --fix"
MAX_FIXES_PER_KIND = 15
MAX_CALL_ROWS = 10
MAX_GRANT_NAMES = 12

_HEADINGS: dict[FindingKind, str] = {
    "wide": "Narrow",
    "grant": "Hand over to the hook",
    "remove": "Remove",
    "one-off": "Remove, as one-offs",
    "secret": "Remove with its secret",
    "guard": "Keep, but ask before its risky options",
    "old guard": "Make its guards exact",
    "repair": "Repair",
    "protect": "Add for protection",
    "review": "Yours to decide: external or unknown",
}


def build_preselected_blocks(fixes: FixPlanner, plan: FixPlan, root: str) -> Blocks:
    """Yield every fix, then the cost of `plan`, which applies the preselected ones."""
    yield from _build_fix_blocks(fixes, root)
    yield from _build_skipped_blocks(fixes)
    if fixes.preselected:
        yield from _build_plan_blocks(plan, has_history=fixes.has_history)
    elif fixes.findings:
        yield "Nothing is preselected. Run this in a terminal to choose among the rest."
    for scope in sorted({finding.rule.source.scope for finding in fixes.findings} - {fixes.scope}):
        yield f"To preselect the fixes for the {scope} file, add --scope {scope}."


def select_and_write_fixes(fixes: FixPlanner, root: str, consent: Consent) -> None:
    def write_selected(findings: list[Finding]) -> None:
        plan = fixes.plan_changes([finding for finding in findings if finding.selected])
        if plan.changes:
            print_raw()
            print_blocks(_build_plan_blocks(plan, has_history=fixes.has_history))
        # A long diff would push the calls and grants off the screen.
        if (plan.new_prompts or plan.new_grants) and not picker.confirm("Go on to the diff?"):
            raise picker.BackRequested
        confirm_and_write(plan.changes, UNDO_LABEL, root, consent)

    if blocks := list(_build_skipped_blocks(fixes)):
        print_raw()
        print_blocks(blocks)
    finding_views.select_findings(
        "Which fixes do you want?", fixes.findings, _HEADINGS, root, write_selected
    )


def build_hook_offer_blocks(offer: HookOffer) -> Blocks:
    yield Heading("With the hook instead")
    yield f"{_describe_offer(offer)} To choose that, add --hook."


def ask_for_hook(offer: HookOffer) -> bool:
    """Return whether the user chooses the hook. Enter alone does not."""
    print_raw()
    details = {
        "Keep using rules": "Risky rules get guards, or are narrowed. Nothing is installed.",
        "Install the hook": "It reads each command before it runs. You see every change first.",
    }
    return picker.choose_option(
        "Replace rules with the hook's grants?",
        dict(zip(details, (False, True), strict=True)),
        details,
        intro=[_describe_offer(offer)],
    )


def _describe_offer(offer: HookOffer) -> str:
    grant_count = pluralize_count(len(offer.grants), "grant")
    text = f"{grant_count} would replace {pluralize_count(len(offer.replaced_rules), 'rule')}"
    if offer.is_estimate:
        text = f"Going by your latest calls, {text}"
    if offer.avoided_guard_count:
        text += f", and {pluralize_count(offer.avoided_guard_count, 'guard')} would not be needed"
    names = [f"`{truncate_text(grant.text, 60)}`" for grant in offer.grants]
    return f"{text}. The hook would get {join_with_and(names, MAX_GRANT_NAMES)}."


def _build_skipped_blocks(fixes: FixPlanner) -> Blocks:
    label = "Not offered, because it would have stopped past calls"
    yield from finding_views.build_rule_list(label, fixes.skipped_rules)
    if not fixes.findings:
        yield "Nothing to fix."


def count_distinct_calls(calls: Sequence[ToolCall]) -> list[tuple[str, int]]:
    """Return each distinct call subject with its count, most frequent first."""
    return Counter(call.subject or call.tool for call in calls).most_common()


def _build_fix_blocks(fixes: FixPlanner, root: str) -> Blocks:
    sections: dict[tuple[bool, str, FindingKind], list[Finding]] = defaultdict(list)
    for finding in fixes.findings:
        kind = finding_views.get_heading_kind(finding)
        sections[finding.selected, finding.rule.source.path, kind].append(finding)
    for (selected, path, kind), findings in sections.items():
        heading = f"{_HEADINGS[kind]}, in {shorten_path(path, root)}"
        if not selected:
            heading += " (not preselected)"
        yield Heading(heading)
        yield from finding_views.build_finding_blocks(findings, root, MAX_FIXES_PER_KIND)


def _build_plan_blocks(plan: FixPlan, *, has_history: bool) -> Blocks:
    redundant_rules = [finding.rule for finding in plan.also_removed]
    yield from finding_views.build_rule_list(
        "These are then not needed, and go too", redundant_rules
    )
    if plan.new_grants:
        action = "This installs the hook, with" if plan.installs_hook else "The hook gets"
        yield Heading(f"{action} these grants")
        yield from finding_views.build_grant_blocks(plan.new_grants)
    elif plan.installs_hook:
        yield "This installs the hook, with no new grant."
    if plan.team_grants:
        names = join_with_and(f"`{grant.text}`" for grant in plan.team_grants)
        yield (
            f"The team's grants file gets {names}. Commit it with the settings file. "
            "Each teammate then runs `allowminer grants adopt`."
        )
    if plan.new_prompts:
        count_text = pluralize_count(len(plan.new_prompts), "past call")
        yield from _build_call_blocks(
            f"With these changes, {count_text} would prompt again", plan.new_prompts
        )
        yield "To keep one of them from prompting, run `allowminer allow COMMAND` afterwards."
    elif has_history:
        yield "With these changes, no past call would prompt again."
    if plan.new_classifier_checks:
        count_text = pluralize_count(len(plan.new_classifier_checks), "past call")
        heading = f"In auto mode, {count_text} would go to the classifier"
        yield from _build_call_blocks(heading, plan.new_classifier_checks)


def _build_call_blocks(heading: str, calls: Sequence[ToolCall]) -> Blocks:
    yield Heading(heading)
    call_counts = count_distinct_calls(calls)

    def build_table(limit: int | None, text_length: int) -> Blocks:
        rows: list[list[Cell]] = [
            [CodeSpan(truncate_text(text, text_length)), count]
            for text, count in call_counts[:limit]
        ]
        yield Table(["Call", "Times"], rows)
        yield from finding_views.build_omission_note(len(call_counts) - len(rows))

    yield Variants(
        build_table(MAX_CALL_ROWS, get_terminal_width() - len("  Times")), build_table(None, 200)
    )
