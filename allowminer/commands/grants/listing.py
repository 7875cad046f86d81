"""`allowminer grants list`: each line with its scopes, and the team's lines not adopted."""

from typing import Literal, NamedTuple

from allowminer.commands.grants.lines import StoredLine, diagnose_line, list_stored_lines
from allowminer.grants.adoption import AdoptionRecord, TeamDifference
from allowminer.grants.grant import Grant
from allowminer.grants.team_grants import is_restriction
from allowminer.team.grant_changes import GRANT_SCOPES, GrantScope
from allowminer.workspace import Workspace

LineState = Literal["in force", "withdrawn", "not adopted", "left out", "no effect"]


class ListedLine(NamedTuple):
    text: str
    grant: Grant | None
    scopes: list[GrantScope]
    state: LineState  # a `withdrawn` line is still in force
    problem: str | None = None  # why it has no effect, as a predicate

    @property
    def is_in_force(self) -> bool:
        return self.state in ("in force", "withdrawn")


class GrantListing(NamedTuple):
    lines: list[ListedLine]
    difference: TeamDifference


def list_lines(workspace: Workspace, scope: GrantScope | None) -> GrantListing:
    """Return the lines that `scope` stores, or those of all scopes."""
    difference = AdoptionRecord(workspace.root).compare(
        workspace.team_grants, workspace.personal_policy
    )
    stored_lines = list_stored_lines(workspace.root, GRANT_SCOPES)
    stored_lines += [  # also those of the main checkout, the last commit or an unreadable file
        StoredLine("team", grant.text)
        for team in workspace.team_files
        for grant in team.restrictions
    ]
    copies_by_meaning: dict[Grant | str, list[StoredLine]] = {}
    for line in stored_lines:
        copies_by_meaning.setdefault(line.grant or line.text, []).append(line)
    lines = [
        _build_listed_line(workspace, copies, difference)
        for copies in copies_by_meaning.values()
        if scope is None or any(copy.scope == scope for copy in copies)
    ]
    lines.sort(key=lambda line: (line.grant.kind_index if line.grant else -1, line.text))
    return GrantListing(lines, difference)


def _build_listed_line(
    workspace: Workspace, copies: list[StoredLine], difference: TeamDifference
) -> ListedLine:
    """Return the row of one line. `copies` has it in each scope, the user's own scopes first."""
    line, grant = copies[0], copies[0].grant
    is_team_restriction = line.scope == "team" and grant and is_restriction(grant)
    is_active = is_team_restriction and grant in workspace.stored_policy.grants
    problem = None if is_active else diagnose_line(workspace, line)
    state: LineState = "in force"
    if problem:
        state = "no effect"
    elif grant in difference.withdrawn:
        state = "withdrawn"
    elif line.scope == "team" and not is_active:
        state = "left out" if grant in difference.declined else "not adopted"
    scopes = list(dict.fromkeys(copy.scope for copy in copies))
    return ListedLine(
        grant.text if grant and not problem else line.text, grant, scopes, state, problem
    )
