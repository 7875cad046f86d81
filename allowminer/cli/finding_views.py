"""Report blocks, JSON and checklist rows for the findings of `prune` and `audit --fix`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence

from allowminer.claude_code.rules import Rule
from allowminer.cleanup.findings import Finding, FindingKind, get_list_name
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import Blocks, CodeSpan, Line, Table, Variants
from allowminer.cli.render.terminal import (
    join_with_and,
    pluralize_count,
    shorten_path,
    truncate_text,
)
from allowminer.grants.grant import Grant
lazy from allowminer.cli import picker

MAX_INLINE_RULES = 6
MAX_ENTRY_LENGTH = 140  # characters

# These kinds revoke an approval, so a table never omits a preselected finding of theirs.
_ALWAYS_LISTED_KINDS: tuple[FindingKind, ...] = ("one-off", "wide", "remove", "grant", "secret")


def format_rule_title(rule: Rule) -> str:
    """Return the text of `rule`, prefixed with the name of its list unless that is `allow`."""
    if get_list_name(rule) == "allow":
        return rule.text
    return f"{get_list_name(rule)} {rule.text}"


def format_rule_list(rules: Sequence[Rule], limit: int = MAX_INLINE_RULES) -> str:
    return join_with_and(
        (f"`{truncate_text(format_rule_title(rule), 80)}`" for rule in rules), limit
    )


def describe_finding(finding: Finding, root: str) -> str:
    """Return the reason for `finding`, followed by the changes that applying it makes."""
    text = finding.reason
    if finding.covering_rule and finding.kind != "dead":
        text += f" `{finding.covering_rule.text}`"
        if finding.covering_rule.source != finding.rule.source or finding.kind == "shadowed":
            text += f" in {shorten_path(finding.covering_rule.source.path, root)}"
    return "; ".join([text, *_describe_changes(finding)])


def _describe_changes(finding: Finding) -> list[str]:
    rule = finding.rule
    added = [new_rule for new_rule in finding.adds if new_rule != rule]
    guards = [new_rule for new_rule in added if rule.kind == "allow" and new_rule.kind != "allow"]
    replacements = [new_rule for new_rule in added if new_rule not in guards]
    removed_guards = [old_rule for old_rule in finding.removes if old_rule.kind != rule.kind]
    if finding.kind == "old guard":
        return [_describe_guard_changes(removed_guards, guards)]
    if finding.kind == "guard":
        return [_describe_guard_changes([], guards)]

    parts = []
    if replacements:
        part = f"add {format_rule_list(replacements)}"
        if finding.grants:
            part = f"keep {format_rule_list(replacements)}"
        elif finding.removes:
            part = f"replace it with {format_rule_list(replacements)}"
        if finding.widens and finding.kind == "wide":
            part += ", which counts for every file tool and for shell commands"
        elif finding.widens:
            part += ", which allows more"
        parts.append(part)
    if guards:
        parts.append(f"with {pluralize_count(len(guards), 'ask rule')} for risky options")
    if removed_guards:
        parts.append(
            f"the {pluralize_count(len(removed_guards), 'ask rule')} for its options can go too"
        )
    if finding.grants:
        grants = join_with_and(f"`{grant.text}`" for grant in finding.grants)
        parts.append(f"the hook approves its safe uses, under {grants}")
    return parts


def _describe_guard_changes(removed: Sequence[Rule], added: Sequence[Rule]) -> str:
    old = join_with_and(f"`{guard.content}`" for guard in removed)
    new = join_with_and(f"`{guard.content}`" for guard in added)
    if not removed:
        return f"ask before {new}"
    if not added:
        return f"remove {old}"
    return f"replace {old} with {new}"


def build_grant_blocks(grants: Sequence[Grant]) -> Blocks:
    rows = [(grant.text, f"{grant.description} At worst: {grant.worst_case}") for grant in grants]
    yield from build_explained_rows(("Grant", "What it allows"), rows)


def build_finding_blocks(findings: Sequence[Finding], root: str, limit: int) -> Blocks:
    """Yield each finding with its reason. A terminal shows at most `limit` of each kind."""
    counts_by_kind: Counter[FindingKind] = Counter()
    rows = [
        (format_rule_title(finding.rule), describe_finding(finding, root)) for finding in findings
    ]
    terminal_rows = []
    for finding, row in zip(findings, rows, strict=True):
        counts_by_kind[finding.kind] += 1
        is_required = finding.selected and finding.kind in _ALWAYS_LISTED_KINDS
        if is_required or counts_by_kind[finding.kind] <= limit:
            terminal_rows.append(row)
    yield from build_explained_rows(("Rule", "Why"), rows, terminal_rows)


def build_explained_rows(
    headers: tuple[str, str],
    rows: Sequence[tuple[str, str]],
    terminal_rows: Sequence[tuple[str, str]] | None = None,
) -> Blocks:
    """Yield `rows` of an entry and its explanation. `terminal_rows` is the terminal's subset."""
    if terminal_rows is None:
        terminal_rows = rows
    table = Table(headers, [[CodeSpan(truncate_text(entry, 200)), text] for entry, text in rows])
    omitted_count = len(rows) - len(terminal_rows)
    yield Variants(
        [*_build_explained_lines(terminal_rows), *build_omission_note(omitted_count)], [table]
    )


def _build_explained_lines(rows: Sequence[tuple[str, str]]) -> Blocks:
    """Yield each explanation below its entries, since rules are too long for terminal columns."""
    entries_by_text: dict[str, list[str]] = defaultdict(list)
    for entry, text in rows:
        entries_by_text[text].append(entry)
    lines = []
    for text, entries in entries_by_text.items():
        lines += [f"  {truncate_text(entry, MAX_ENTRY_LENGTH)}" for entry in entries]
        lines.append(f"      {text}")
    yield from lines[:1]
    yield from map(Line, lines[1:])


def get_heading_kind(finding: Finding) -> FindingKind:
    """Return the kind that `finding` is listed under. An unreplaced wide rule is a removal."""
    if finding.kind == "wide" and not finding.adds:
        return "remove"
    return finding.kind


def build_omission_note(count: int) -> Blocks:
    if count:
        yield f"And {count:,} more. Add --format markdown to list them all."


def build_rule_list(label: str, rules: Sequence[Rule], limit: int = MAX_INLINE_RULES) -> Blocks:
    if rules:
        yield Variants(
            [f"{label}: {format_rule_list(rules, limit)}."],
            [f"{label}: {format_rule_list(rules, len(rules))}."],
        )


def serialize_finding(finding: Finding, root: str) -> Json:
    return {
        "kind": finding.kind,
        **_serialize_rule(finding.rule),
        "why": describe_finding(finding, root),
        "selected": finding.selected,
        "by": finding.covering_rule and _serialize_rule(finding.covering_rule),
        "removes": [_serialize_rule(rule) for rule in finding.removes],
        "adds": [_serialize_rule(rule) for rule in finding.adds],
        "grants": [grant.text for grant in finding.grants],
        "widens": finding.widens,
    }


def _serialize_rule(rule: Rule) -> dict[str, str]:
    return {"rule": rule.text, "list": get_list_name(rule), "file": rule.source.path}


def select_findings(
    question: str,
    findings: Sequence[Finding],
    headings: Mapping[FindingKind, str],
    root: str,
    on_submit: Callable[[list[Finding]], None],
) -> None:
    """Run a checklist of `findings`, and pass them to `on_submit` with `selected` updated.

    If `on_submit` raises `BackRequested`, the checklist opens again.
    """
    kinds = list(headings)
    rows = [
        picker.ChecklistRow(
            _format_row_title(finding),
            finding.selected,
            _format_row_detail(finding, root),
            headings[get_heading_kind(finding)],
            value=finding,
        )
        for finding in sorted(findings, key=lambda finding: kinds.index(get_heading_kind(finding)))
    ]
    if rows:
        picker.run_dialog_steps(
            lambda: picker.run_checklist(question, rows),
            lambda: on_submit([row.value._replace(selected=row.checked) for row in rows]),
        )


def _format_row_title(finding: Finding) -> str:
    if finding.kind != "repair":
        return format_rule_title(finding.rule)
    if finding.removes:
        return f"{format_rule_title(finding.rule)} to {finding.adds[0].text}"
    return f"{format_rule_title(finding.rule)} and also {finding.adds[0].text}"


def _format_row_detail(finding: Finding, root: str) -> str:
    description = describe_finding(finding, root)
    text = f"{description[:1].upper()}{description[1:]}."
    for grant in finding.grants:
        text += f" {grant.description}"
    if finding.kind == "fold":
        text += f" It removes {format_rule_list(finding.removes)}."
    return f"{text} In {shorten_path(finding.rule.source.path, root)}."
