"""Plans the change that adds or removes policy lines in the user, project or team scope."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.grants import team_grants
from allowminer.grants.editing import build_policy_change
from allowminer.grants.grant import EVERY_PROJECT, Grant, parse_grant, sort_grants
from allowminer.grants.migration import convert_line
from allowminer.grants.policy import load_policy_content
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, JsonPatch, Remove, Set
from allowminer.team.privacy import find_sharing_problem

GrantScope = Literal["user", "project", "team"]
GRANT_SCOPES: tuple[GrantScope, ...] = ("user", "project", "team")


def read_scope_lines(root: str, scope: GrantScope) -> list[str]:
    """Return the lines that `scope` stores for the project `root`, invalid ones included."""
    if scope == "team":
        return list(team_grants.read_team_grants(root).lines)
    return list(load_policy_content()["projects"].get(_get_key(root, scope), ()))


def build_grant_change(
    root: str, scope: GrantScope, added: Iterable[Grant], removed: Iterable[Grant] = ()
) -> FileChange:
    """Return the change that stores `added` and deletes `removed` in `scope` of the project `root`.

    In the team scope, raise UserError if the file is unreadable or a line cannot be shared.
    """
    if scope != "team":
        return build_policy_change(root, added, removed, for_every_project=scope == "user")
    team_grants.check_location(root)
    team = team_grants.read_team_grants(root)
    if team.error:
        raise UserError(team.error)
    key = (team_grants.LINES_KEY,)
    removed_grants = set(removed)
    patches: list[JsonPatch] = []
    for grant in sort_grants(added):
        if problem := find_sharing_problem(grant.text, root):
            line = team_grants.make_printable(grant.text)
            raise UserError(f"`{line}` {problem}, so it cannot go in the team's file.")
        if grant not in removed_grants and grant not in team.entries:
            patches.append(Add(key, grant.text))
    patches += [
        Remove(key, line)
        for line in team.lines
        if not removed_grants.isdisjoint(map(parse_grant, convert_line(line)))
    ]
    if patches:
        patches.insert(0, Set(("version",), team_grants.VERSION))
    return FileChange(team.path, tuple(patches))


def build_line_removal(root: str, scope: GrantScope, lines: Sequence[str]) -> FileChange:
    """Return the change that deletes `lines` from `scope`, also those that do not parse."""
    change = build_grant_change(root, scope, (), filter(None, map(parse_grant, lines)))
    key = (team_grants.LINES_KEY,) if scope == "team" else ("projects", _get_key(root, scope))
    patches = [Remove(key, line) for line in lines if not parse_grant(line)]
    return replace(change, patches=(*change.patches, *patches))


def _get_key(root: str, scope: GrantScope) -> str:
    """Return the key of the user or project `scope` in the policy file."""
    return EVERY_PROJECT if scope == "user" else worktrees.get_project_key(root)
