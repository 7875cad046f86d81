"""Compares the team's file with the user's policy, and records what the user has adopted."""

import os
from collections.abc import Iterable, Mapping

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.grants.grant import Grant, parse_grant
from allowminer.grants.policy import Policy, is_string_list
from allowminer.grants.team_grants import TeamGrants, is_restriction, make_printable
from allowminer.named_tuple import NamedTuple
from allowminer.storage import jsonfile
lazy from allowminer.storage.editor import FileChange
lazy from allowminer.storage.splice import Add, JsonPatch, Remove, Set

VERSION = 1
# The record's list of the lines that the user left out. Each other list is named after the scope
# that its lines were copied to. A line that the user already had is in no list.
DECLINED = "declined"


class TeamDifference(NamedTuple):
    """How the team's file differs from the user's policy."""

    team: TeamGrants
    new: list[Grant]  # the user has not decided on these
    declined: list[Grant]
    withdrawn: list[Grant]  # adopted and still in the policy, but no longer in the team's file

    @property
    def summary(self) -> str | None:
        """The sentences on what awaits the user, or None. They quote nothing from the file."""
        restriction_count = sum(map(is_restriction, self.new))
        counts = {
            "grant{} that you have not adopted": len(self.new) - restriction_count,
            "new limit{0} or safeguard{0}": restriction_count,
            "withdrawn line{} that you still have": len(self.withdrawn),
        }
        phrases = [
            f"{count} {template.format('s' * (count > 1))}"
            for template, count in counts.items()
            if count
        ]
        if not phrases:
            return None
        subject = "The team's list has"
        if not self.team.exists:
            subject = "The team's list is missing from this checkout, which leaves"
        return f"{subject} {' and '.join(phrases)}. Run `allowminer grants adopt` to decide."


def get_adoptions_path() -> str:
    return os.path.join(config_paths.get_config_dir(), "allowminer", "adoptions.json")


class AdoptionRecord:
    """The user's decisions on the team's lines of one project. It never affects an approval."""

    def __init__(self, root: str) -> None:
        self._project = worktrees.get_project_key(root)
        path = get_adoptions_path()
        projects = jsonfile.load_versioned(path, VERSION).get("projects", {})
        lists = projects.get(self._project, {}) if isinstance(projects, dict) else None
        if not isinstance(lists, dict) or not all(map(is_string_list, lists.values())):
            raise UserError(f'{path}: "projects" must give each project an object of string lists.')
        self._lines_by_list: dict[str, list[str]] = lists

    def list_adopted(self, scope: str) -> list[Grant]:
        """Return the lines that `grants adopt` copied to `scope`."""
        return list(filter(None, map(parse_grant, self._lines_by_list.get(scope, ()))))

    def compare(self, team: TeamGrants, policy: Policy) -> TeamDifference:
        """Return how `team` differs from `policy`, which has only the user's own lines."""
        if team.error:
            return TeamDifference(team, [], [], [])
        adopted = dict.fromkeys([*self.list_adopted("project"), *self.list_adopted("user")])
        missing = [grant for grant in team.entries if grant not in policy.grants]
        declined_lines = self._lines_by_list.get(DECLINED, ())
        declined = [  # an adopted line that is missing was removed by hand
            grant
            for grant in missing
            if grant in adopted or make_printable(grant.text) in declined_lines
        ]
        new = [grant for grant in missing if grant not in declined]
        withdrawn = [
            grant for grant in adopted if grant in policy.grants and grant not in team.entries
        ]
        return TeamDifference(team, new, declined, withdrawn)

    def build_change(self, grants_by_list: Mapping[str | None, Iterable[Grant]]) -> FileChange:
        """Return the change that moves each grant to its list, or with None out of all lists."""
        patches: list[JsonPatch] = []
        for target, grants in grants_by_list.items():
            for line in (make_printable(grant.text) for grant in grants):
                if target and line not in self._lines_by_list.get(target, ()):
                    patches.append(Add(("projects", self._project, target), line))
                patches += [
                    Remove(("projects", self._project, name), line)
                    for name, lines in self._lines_by_list.items()
                    if name != target and line in lines
                ]
        if patches:
            patches.insert(0, Set(("version",), VERSION))
        return FileChange(get_adoptions_path(), tuple(patches), is_private=True)
