"""The last write of `suggest` for a project, and the prompts that it has removed."""

import json
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from allowminer.git import worktrees
from allowminer.grants.policy import get_policy_path
from allowminer.replay.diff import CallDifference, compare_with_baseline
from allowminer.replay.sessions import ReplayedCall
from allowminer.storage import jsonfile
from allowminer.storage.backups import Backup
from allowminer.storage.revert import revert_change
from allowminer.workspace import JsonContent, Workspace


class LastSuggest(NamedTuple):
    time: float
    baseline: Workspace  # the current workspace, with that write reverted

    def select_later_calls(self, replayed: Iterable[ReplayedCall]) -> list[ReplayedCall]:
        start = self.time + 1  # a backup's time is truncated to seconds
        return [item for item in replayed if item.call.time >= start and item.call.outcome == "ran"]

    def find_removed_prompts(self, replayed: Sequence[ReplayedCall]) -> list[CallDifference]:
        """Return the calls that only this write allows. `replayed` is against current settings."""
        allowed = [item for item in replayed if item.result.verdict == "allow"]
        differences = compare_with_baseline(self.baseline, allowed)
        return [difference for difference in differences if difference.before.verdict != "allow"]


def find_last_suggest(workspace: Workspace, backups: Iterable[Backup]) -> LastSuggest | None:
    """Return the latest write of `suggest` in `backups`, which are sorted newest first.

    A write that only dismissed rules does not count.
    """
    for backup in backups:
        if _is_suggest_for(backup, workspace) and (
            contents := _compute_reverted_contents(backup, workspace)
        ):
            return LastSuggest(backup.time.timestamp(), workspace.assume_files(contents))
    return None


def _is_suggest_for(backup: Backup, workspace: Workspace) -> bool:
    if not backup.label.startswith("suggest"):
        return False
    return backup.root == worktrees.get_project_key(workspace.root) or backup.is_for_every_project


def _compute_reverted_contents(backup: Backup, workspace: Workspace) -> dict[str, JsonContent]:
    """Return the current settings and hook policy, by path, with the write of `backup` reverted."""
    paths = [get_policy_path(), *(file.source.path for file in workspace.settings.files)]
    real_paths = set(map(os.path.realpath, paths))
    contents = {}
    for index, file in enumerate(backup.files):
        if os.path.realpath(file.path) not in real_paths:
            continue
        name = f"The backup of {file.path}"
        before, after = (
            jsonfile.parse_bytes(data or b"", name) for data in backup.read_copies(index)
        )
        current = jsonfile.load_object(file.path)
        texts = (json.dumps(content) for content in (before, after, current))
        contents[file.path] = before if current == after else json.loads(revert_change(*texts))
    return contents
