"""Reviews the change to one settings file, and attaches the team's recorded reasons."""

from collections.abc import Iterator
from dataclasses import replace

from allowminer.claude_code.settings.files import SettingsFile, locate_settings_file
from allowminer.commands.review_diff.access import review_directory_changes, review_mode_change
from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding, ReviewRequirement
from allowminer.commands.review_diff.grants import review_grant_changes
from allowminer.commands.review_diff.hooks import review_hook_changes
from allowminer.commands.review_diff.keys import review_key_changes
from allowminer.commands.review_diff.revisions import SETTINGS_FILE, FileVersions
from allowminer.commands.review_diff.rules import RuleDiff
from allowminer.errors import UserError
from allowminer.storage import jsonfile
from allowminer.team.team_file import TeamFile
from allowminer.workspace import JsonContent, Workspace


def compare_file_versions(workspace: Workspace, file: FileVersions, base: str) -> list[DiffFinding]:
    workspace = workspace.assume_directory(file.directory)
    findings = list(_review_file(workspace, file, base))
    if file.role == "local" and file.before is None:
        findings.append(_build_tracked_file_finding(file))
    record = workspace.decisions.load_log(file.directory)
    annotated = []
    for finding in findings:
        finding = replace(finding, file=file.path)
        decision = record.get_latest(finding.subject)
        if decision and finding.requirement != "a fix":
            finding = replace(finding, reason=decision.get_acceptance_reason(finding.risk))
        annotated.append(finding)
    return annotated


def _review_file(workspace: Workspace, file: FileVersions, base: str) -> Iterator[DiffFinding]:
    if file.role == "grants":
        return review_grant_changes(file, TeamFile(workspace))
    old = parse_old_content(file, base)
    new = _parse_new_content(file)
    if file.role == "servers":
        return review_key_changes(old, new)
    return _review_settings_changes(
        _load_as_team_file(workspace, old), _load_as_team_file(workspace, new)
    )


def parse_old_content(file: FileVersions, base: str) -> JsonContent:
    """Return the content of `file` at the ref `base`. Only the root team file must be valid."""
    try:
        return jsonfile.parse_bytes(file.before or b"", f"{file.path} at {base}")
    except UserError:
        if file.path == SETTINGS_FILE:
            raise
        return _parse_invalid_file(file)


def _parse_new_content(file: FileVersions) -> JsonContent:
    try:
        return jsonfile.parse_bytes(file.after or b"", file.path)
    except UserError:
        if file.path == SETTINGS_FILE or file.after != file.before:
            raise
        return _parse_invalid_file(file)


def _parse_invalid_file(file: FileVersions) -> JsonContent:
    """Return what the client retains of `file.before`, which is not valid JSON.

    Restrictions survive comments and trailing commas. A template was never in force.
    """
    if file.role == "servers":
        return {}
    try:
        text = jsonfile.decode_text(file.before or b"", file.path)
        content = jsonfile.parse_text(jsonfile.strip_jsonc(text), file.path)
    except UserError:
        return {}
    return _get_restrictions(SettingsFile(locate_settings_file("project", file.directory), content))


def _get_restrictions(file: SettingsFile) -> JsonContent:
    """Return settings with only the restrictions of `file`, which the client skips."""
    rules = {kind: file.get_entries(kind) for kind in ("deny", "ask")}
    return {"permissions": file.retained_data.get("permissions", {}) | rules}


def _load_as_team_file(workspace: Workspace, content: JsonContent) -> TeamFile:
    """Return `content` as the team file. A tracked local file also applies to every teammate."""
    path = locate_settings_file("project", workspace.session_directory).path
    return TeamFile(workspace.assume_files({path: content}))


def _review_settings_changes(old: TeamFile, new: TeamFile) -> Iterator[DiffFinding]:
    if new.file.invalid_key:
        yield _build_skipped_finding(old, new)
    elif old.file.invalid_key:
        # Repairing the file activates all of its allow rules at once.
        old = _load_as_team_file(old.workspace, _get_restrictions(old.file))
    yield from RuleDiff(old, new).iter_findings()
    yield from review_mode_change(old, new)
    yield from review_directory_changes(old, new)
    yield from review_hook_changes(old.file.data, new.file.data)
    for finding in review_key_changes(old.file.data, new.file.data):
        is_invalid_value = finding.edit.entry == new.file.invalid_key
        if finding.requirement != "nothing" or not is_invalid_value:
            yield finding


def _build_skipped_finding(old: TeamFile, new: TeamFile) -> DiffFinding:
    """Return the finding for the invalid value that makes the client skip `new`.

    A reason suffices only if `old` was skipped too, as a test sample may be.
    """
    problem = new.file.problems[0]
    loses_rules = old.file.retains_rules and not new.file.retained_data
    requirement: ReviewRequirement = (
        "a reason" if old.file.invalid_key and not loses_rules else "a fix"
    )
    edit = DiffEdit("invalid value of", problem.key, tuple(map(str, problem.path)))
    extent = "the whole file, with its deny rules and its hooks"
    if new.file.retained_data:
        extent = "all of the file except its deny and ask rules, so its hooks do not run"
    effect = f"{problem.message}, so Claude Code skips {extent}"
    return DiffFinding(edit, "skipped", effect, requirement)


def _build_tracked_file_finding(file: FileVersions) -> DiffFinding:
    edit = DiffEdit("track", file.path, (), label="the file")
    effect = "gives one person's settings to everyone, and they overrule the team file"
    return DiffFinding(edit, "weakened", effect, "a reason")
