"""Reviews changes to `defaultMode` and to the additional working directories."""

import json
from collections.abc import Iterator

from allowminer.claude_code.rules import DIRECTORY_KEY, make_rule
from allowminer.claude_code.settings.directories import ResolvedDirectory, resolve_directory_entry
from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding
from allowminer.team.team_file import TeamFile

# Ordered from least to most permissive. None is a file that names no mode.
_MODE_EFFECTS = {
    "dontAsk": "denies whatever no rule allows",
    "plan": "starts with edits blocked",
    "default": "asks for whatever no rule allows",
    None: "leaves the mode to each person, and Claude Code starts in auto",
    "acceptEdits": "edits and removes project files without asking",
    "auto": "lets a classifier approve calls, where this file can set the mode",
    "bypassPermissions": "runs everything without asking, where this file can set the mode",
}


def review_mode_change(old: TeamFile, new: TeamFile) -> Iterator[DiffFinding]:
    before = _get_default_mode(old)
    after = _get_default_mode(new)
    if before == after:
        return
    edit = DiffEdit("set defaultMode", after or "(none)", ("permissions", "defaultMode"))
    effect = _MODE_EFFECTS.get(after, "is not a known mode")
    if before:
        effect += f"; was {before}"
    if after in _MODE_EFFECTS and _rank_permissiveness(after) <= _rank_permissiveness(before):
        yield DiffFinding(edit, "tightened", effect)
    elif (before, after) == ("plan", "default"):
        # Plan mode is a workflow: switching to `default` allows nothing without a prompt.
        yield DiffFinding(edit, "changed", effect)
    else:
        yield DiffFinding(edit, "weakened", effect, "a reason")


def _rank_permissiveness(mode: str | None) -> int:
    if mode not in _MODE_EFFECTS:
        mode = None
    return list(_MODE_EFFECTS).index(mode)


def _get_default_mode(team: TeamFile) -> str | None:
    mode = team.file.permissions.get("defaultMode")
    if mode == "manual":
        return "default"
    if mode is None or isinstance(mode, str):
        return mode
    return json.dumps(mode)


def review_directory_changes(old: TeamFile, new: TeamFile) -> Iterator[DiffFinding]:
    before = _index_directory_edits(old, "remove directory")
    after = _index_directory_edits(new, "add directory")
    project = resolve_directory_entry(".", new.client.paths)
    for directory, edit in after.items():
        if directory in before:
            continue
        if any(map(directory.is_within, (project, *before))):
            yield DiffFinding(edit, "redundant", "is inside what was a working directory already")
            continue
        rating = new.rater.rate_saved_rule(
            make_rule(DIRECTORY_KEY, directory.find_outside_path(project))
        )
        yield DiffFinding(edit, "allowed", rating.reason, "a reason", risk=rating.risk)
    for directory, edit in before.items():
        if directory in after:
            continue
        removal = DiffEdit(edit.action, edit.entry, edit.key)
        if any(map(directory.is_within, after)):
            yield DiffFinding(removal, "changed", "is inside another working directory")
        else:
            yield DiffFinding(removal, "tightened", "is no longer a working directory")


def _index_directory_edits(team: TeamFile, action: str) -> dict[ResolvedDirectory, DiffEdit]:
    edits = {}
    for index, entry in enumerate(team.file.get_entries(DIRECTORY_KEY)):
        if isinstance(entry, str) and entry:
            directory = resolve_directory_entry(entry, team.client.paths)
            edits[directory] = DiffEdit(action, entry, ("permissions", DIRECTORY_KEY), index)
    return edits
