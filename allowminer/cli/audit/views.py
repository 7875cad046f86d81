"""Report blocks for an audit."""

from collections import Counter, defaultdict

from allowminer.catalog.risk import RISKS, Risk, is_safe_risk
from allowminer.claude_code.rules import Rule
from allowminer.cli.finding_views import (
    build_explained_rows,
    build_grant_blocks,
    build_rule_list,
    format_rule_list,
    format_rule_title,
)
from allowminer.cli.render.report import Blocks, Heading, Variants
from allowminer.cli.render.terminal import pluralize_count, shorten_path, truncate_text
from allowminer.commands.audit.run import AuditResult
from allowminer.rules.saved_guards import Guard

MAX_SAFE_RULES = 20
MAX_UNKNOWN_RULES = 10

_HEADINGS: dict[Risk, str] = {
    "read": "Read only",
    "project": "The project's own checks and files",
    "unknown": "Unknown: allowminer cannot tell what these do",
    "external": "External: can install, publish or write over the network",
    "dangerous": "Dangerous: can lose work, show secrets or run any code",
}


def build_audit_blocks(audit: AuditResult, *, with_heading: bool) -> Blocks:
    """Yield the report of `audit`, most important last, so that it stays on the screen.

    The tables of rules are omitted if `audit.fixes` is set.
    """
    if with_heading:
        yield Heading(shorten_path(audit.workspace.session_directory))
    if audit.fixes is None:
        yield from _build_hook_blocks(audit)
        yield from _build_guard_blocks(audit)
        suspended_rules = [rated.rule for rated in audit.allows if rated.is_dropped_in_auto_mode]
        yield from build_rule_list("Auto mode ignores", suspended_rules)
        for risk in _HEADINGS:
            yield from _build_rule_blocks(audit, risk)
        yield from _build_accepted_blocks(audit)
    yield from _build_problem_blocks(audit)
    yield _format_summary(audit)


def _build_rule_blocks(audit: AuditResult, risk: Risk) -> Blocks:
    rated_rules = [
        rated for rated in audit.allows if rated.rating.risk == risk and not rated.is_accepted
    ]
    if not rated_rules:
        return
    rows = [
        (_format_rule_location(rated.rule, audit), truncate_text(rated.worst_case, 300))
        for rated in rated_rules
    ]
    terminal_rows = rows[:MAX_UNKNOWN_RULES] if risk == "unknown" else rows
    details = [
        Heading(_HEADINGS[risk]),
        *build_explained_rows(("Rule", "At worst"), rows, terminal_rows),
    ]
    if is_safe_risk(risk):
        rules = [rated.rule for rated in rated_rules]
        yield Variants(build_rule_list(_HEADINGS[risk], rules, MAX_SAFE_RULES), details)
    else:
        yield from details


def _build_accepted_blocks(audit: AuditResult) -> Blocks:
    rows = []
    for rated in audit.allows:
        reason = f"Your reason: {rated.personal_reason}"
        if rated.team_reason:
            reason = f"The team's reason: {rated.team_reason}"
        if rated.is_accepted:
            worst_case = truncate_text(rated.worst_case, 300)
            text = f"{worst_case} (risk: {rated.rating.risk}). {truncate_text(reason, 300)}"
            rows.append((_format_rule_location(rated.rule, audit), text))
    if rows:
        yield Heading("Accepted, with a reason on record")
        yield from build_explained_rows(("Rule", "At worst"), rows)


def _format_rule_location(rule: Rule, audit: AuditResult) -> str:
    """Return the text of `rule`, with its file unless that is the project's local file."""
    if rule.source.path == audit.workspace.settings.get_file("local").source.path:
        return format_rule_title(rule)
    return (
        f"{truncate_text(format_rule_title(rule), 90)} in "
        f"{shorten_path(rule.source.path, audit.workspace.session_directory)}"
    )


def _build_guard_blocks(audit: AuditResult) -> Blocks:
    by_ask_rule: dict[Rule, list[Guard]] = defaultdict(list)
    for guard in audit.guards:
        by_ask_rule[guard.ask].append(guard)
    rows = []
    for ask_rule, guards in by_ask_rule.items():
        allow_rules = format_rule_list([guard.allow for guard in guards], 2)
        reason = f"belongs to {allow_rules}, and asks before a use that {guards[0].reason}"
        rows.append((_format_rule_location(ask_rule, audit), reason))
    if rows:
        yield Heading("Guards: ask rules that take a risky option out of an allow rule")
        yield from build_explained_rows(("Guard", "Why"), rows)


def _build_hook_blocks(audit: AuditResult) -> Blocks:
    state, grants = audit.hook
    if state.is_forbidden and state.files:
        yield state.description
    if not state.is_working:
        return
    path = shorten_path(state.files[0].source.path, audit.workspace.session_directory)
    yield Heading(f"The hook, installed in {path}")
    yield from build_grant_blocks(grants)
    if not grants:
        yield "It has no grants yet."
    yield "It also approves loops and the like over commands that your rules allow."


def _build_problem_blocks(audit: AuditResult) -> Blocks:
    rows = []
    for problem in audit.problems:
        if audit.fixes and problem.kind == "wildcard":
            continue
        location = shorten_path(problem.source.path, audit.workspace.session_directory)
        if problem.rule:
            location = _format_rule_location(problem.rule, audit)
        rows.append((location, problem.reason))
    if rows:
        yield Heading("Problems")
        yield from build_explained_rows(("Where", "Problem"), rows)
    if audit.fixes is None and any(problem.kind == "bypasses hook" for problem in audit.problems):
        yield (
            "To replace the team's rules with these grants, run "
            "`allowminer audit --fix --hook --scope project`."
        )


def _format_summary(audit: AuditResult) -> str:
    counts = Counter(rated.rating.risk for rated in audit.allows if not rated.is_accepted)
    count_texts = [f"{counts[risk]:,} {risk}" for risk in reversed(RISKS) if counts[risk]]
    accepted_count = len(audit.allows) - counts.total()
    if accepted_count:
        count_texts.append(f"{accepted_count:,} accepted")
    text = f"You have {pluralize_count(len(audit.allows), 'allow rule')} in force"
    if count_texts:
        text += f" ({', '.join(count_texts)}),"
    sentences = [f"{text} and {pluralize_count(len(audit.restrictions), 'ask or deny rule')}."]
    if audit.inactive:
        inactive_text = pluralize_count(len(audit.inactive), "entry")
        sentences.append(f"`allowminer prune` explains {inactive_text} with no effect.")
    has_repairs = any(problem.repair for problem in audit.problems)
    if audit.fixes is None and counts["dangerous"]:
        sentences.append("`allowminer audit --fix` offers a fix for each dangerous rule.")
    elif audit.fixes is None and has_repairs:
        sentences.append("`allowminer audit --fix` offers repairs.")
    return " ".join(sentences)
