"""Report blocks and JSON for `prune`."""

from collections import Counter
from collections.abc import Sequence

from allowminer.cleanup.findings import FindingKind
from allowminer.cli import finding_views
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import Blocks, Heading
from allowminer.cli.render.terminal import pluralize_count, shorten_path, truncate_text
from allowminer.commands.prune.run import PrunedFile
from allowminer.workspace import Workspace

MAX_PRESELECTED_ROWS = 10  # of each kind
MAX_UNSELECTED_ROWS = 5

HEADINGS: dict[FindingKind, str] = {
    "dead": "Can never match",
    "duplicate": "Duplicates",
    "covered": "Covered by a wider rule",
    "one-off": "One-offs, saved for a command that is unlikely to come again",
    "secret": "Hold a secret",
    "repair": "Can be repaired",
    "fold": "One wider rule in place of several",
    "shadowed": "Overruled by an ask or deny rule",
    "comment": "Comments",
    "gone": "For a path that is gone",
    "review": "Look like a mistake",
    "built-in": "Allowed by Claude Code itself, except in loops and the like",
    "unused": "Not used in this history",
}
# All rules of these kinds have the same reason, so an inline list replaces the table.
_INLINE_KINDS: tuple[FindingKind, ...] = ("built-in", "unused")


def build_preselected_blocks(pruned: PrunedFile, root: str) -> Blocks:
    for kind, heading in HEADINGS.items():
        findings = [
            finding for finding in pruned.findings if finding.selected and finding.kind == kind
        ]
        if findings:
            yield Heading(f"{heading}: {len(findings):,} to remove")
            yield from finding_views.build_finding_blocks(findings, root, MAX_PRESELECTED_ROWS)


def build_unselected_blocks(pruned: PrunedFile, root: str) -> Blocks:
    unselected = [finding for finding in pruned.findings if not finding.selected]
    if not unselected:
        return
    yield Heading("Kept, unless you choose them by running `allowminer prune` in a terminal")
    explained = [finding for finding in unselected if finding.kind not in _INLINE_KINDS]
    yield from finding_views.build_finding_blocks(explained, root, MAX_UNSELECTED_ROWS)
    for kind in _INLINE_KINDS:
        rules = [finding.rule for finding in unselected if finding.kind == kind]
        yield from finding_views.build_rule_list(HEADINGS[kind], rules)


def build_summary_blocks(pruned: PrunedFile, root: str) -> Blocks:
    yield from _build_retained_blocks(pruned, root)
    path = shorten_path(pruned.file.source.path, root)
    if pruned.file.skip_reason:
        yield f"{path}: left alone. {pruned.file.skip_reason}"
    elif pruned.removable_count:
        yield (
            f"{path}: {pruned.removable_count:,} of "
            f"{pluralize_count(pruned.entry_count, 'entry')} can go."
        )
    elif pruned.findings:
        yield f"{path}: nothing to remove without your say."
    else:
        yield f"{path}: nothing to remove."


def _build_retained_blocks(pruned: PrunedFile, root: str) -> Blocks:
    risky_cover_counts = Counter(
        retained.other for retained in pruned.retained_rules if retained.uncovered_directory is None
    )
    for rule, _ in risky_cover_counts.most_common(1):
        yield (
            f"Kept {pluralize_count(risky_cover_counts.total(), 'rule')} that only a risky "
            "rule such as "
            f"`{truncate_text(rule.text, 80)}` covers. See `allowminer audit`."
        )
    partly_covered = [
        retained for retained in pruned.retained_rules if retained.uncovered_directory
    ]
    if partly_covered:
        first = partly_covered[0]
        path = shorten_path(first.other.source.path, root)
        directory = shorten_path(first.uncovered_directory or root, root)
        yield (
            f"Kept {pluralize_count(len(partly_covered), 'rule')} that {path} covers, because that "
            f"file's rules are not in force for a session that starts in {directory}."
        )


def serialize_results(results: Sequence[tuple[Workspace, list[PrunedFile]]]) -> Json:
    findings = []
    for workspace, files in results:
        for pruned in files:
            findings += [
                finding_views.serialize_finding(finding, workspace.session_directory)
                for finding in pruned.findings
            ]
    all_files = [pruned for _, files in results for pruned in files]
    return {
        "findings": findings,
        "entries": sum(pruned.entry_count for pruned in all_files),
        "removable": sum(pruned.removable_count for pruned in all_files),
    }
