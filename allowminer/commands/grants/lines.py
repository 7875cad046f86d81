"""The lines that each scope stores, and the lookup of a line that the user names."""

import difflib
from collections.abc import Iterable
from typing import NamedTuple

from allowminer.grants.grant import Grant, is_comment, parse_grant
from allowminer.grants.policy_lint import find_line_problem
from allowminer.grants.team_grants import make_printable
from allowminer.team.grant_changes import GrantScope, read_scope_lines
from allowminer.team.privacy import find_sharing_problem
from allowminer.workspace import Workspace


class StoredLine(NamedTuple):
    scope: GrantScope
    text: str

    @property
    def grant(self) -> Grant | None:
        """The meaning of `text`, or None if it has none."""
        return parse_grant(self.text)

    def matches(self, text: str) -> bool:
        """Return whether `text` is this line, in any spelling."""
        grant = self.grant
        return text.strip() == self.text.strip() or bool(grant and grant == parse_grant(text))


def list_stored_lines(root: str, scopes: Iterable[GrantScope]) -> list[StoredLine]:
    """Return the distinct lines of `scopes` for the project at `root`, without comments."""
    return [
        StoredLine(scope, text)
        for scope in scopes
        for text in dict.fromkeys(read_scope_lines(root, scope))
        if text.strip() and not is_comment(text)
    ]


def diagnose_line(workspace: Workspace, line: StoredLine) -> str | None:
    """Return the predicate that says why `line` has no effect or cannot be adopted, or None."""
    if line.scope == "team" and (problem := find_sharing_problem(line.text, workspace.root)):
        return problem
    approver = workspace.approver.drop_allow_rules().drop_limits()
    return find_line_problem(line.text, workspace.root, approver)


def describe_nearest_line(text: str, candidates: list[str]) -> str:
    """Return a sentence that names the one of `candidates` that is nearest to `text`."""
    matches = [candidate for candidate in candidates if candidate.startswith(text)]
    if matches := matches or difflib.get_close_matches(text, candidates, n=1, cutoff=0.7):
        return f"The nearest is `{make_printable(matches[0])}`."
    return "`allowminer grants list` shows the lines."
