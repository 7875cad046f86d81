"""The risky rules that the user has accepted with `allowminer allow --accept-risk`, and why."""

import os
import time

from allowminer import config_paths
from allowminer.claude_code.rules import Rule
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.storage import jsonfile
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, Set

VERSION = 1


class AcceptedRisks:
    """The risky rules that the user has accepted in the project at `root`."""

    def __init__(self, root: str) -> None:
        self._project = worktrees.get_project_key(root)
        self._reasons: dict[str, str] = {}
        self._path = os.path.join(
            config_paths.get_config_dir(), "allowminer", "accepted-risks.json"
        )
        entries = jsonfile.load_versioned(self._path, VERSION).get("accepted", [])
        if not isinstance(entries, list) or not all(map(_is_valid_entry, entries)):
            raise UserError(f'{self._path}: each entry needs a "project", a "rule" and a "reason".')
        for entry in entries:
            if entry["project"] == self._project:
                self._reasons[entry["rule"]] = entry["reason"]

    def get_reason(self, rule: Rule) -> str | None:
        """Return the user's reason for accepting `rule`. It never applies to the team's file."""
        if rule.kind != "allow" or rule.source.scope == "project":
            return None
        return self._reasons.get(rule.text)

    def build_accept_change(self, rule: Rule, reason: str) -> FileChange:
        entry = {
            "project": self._project,
            "rule": rule.text,
            "reason": reason,
            "date": time.strftime("%Y-%m-%d"),
        }
        patches = (Set(("version",), VERSION), Add(("accepted",), entry))
        return FileChange(self._path, patches, is_private=True)


def _is_valid_entry(entry: object) -> bool:
    if not isinstance(entry, dict):
        return False
    return all(isinstance(entry.get(key), str) for key in ("project", "rule", "reason"))
