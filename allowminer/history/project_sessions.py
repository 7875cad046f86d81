"""The state of a search for projects' sessions."""

from collections.abc import Iterable
from typing import NamedTuple

from allowminer.claude_code.transcripts.calls import AmbiguousMatch
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.history import match_score
from allowminer.history.checkout_mapping import map_checkout
from allowminer.history.repository import ProjectRepository


class ProjectSessions:
    """A repository, and the sessions that have been attributed to it."""

    def __init__(self, root: str, groups: Iterable[list[Session]] = ()) -> None:
        self.repository = ProjectRepository(root)
        self.root = self.repository.root
        self.mappings = [map_checkout(group, self.repository) for group in groups]
        self.ambiguous_matches: list[AmbiguousMatch] = []

    def add_sessions(self, group: list[Session]) -> None:
        """Attribute `group`, whose sessions started in one directory, to this project."""
        self.mappings.append(map_checkout(group, self.repository))

    def add_ambiguous_match(self, group: list[Session], score: match_score.MatchScore) -> None:
        initial_cwd, storage = group[0].initial_cwd, group[0].storage_directory
        session_count = len(group)
        for earlier in self.ambiguous_matches:
            if earlier.directory == initial_cwd:
                session_count += earlier.session_count
                self.ambiguous_matches.remove(earlier)
                break
        self.ambiguous_matches.append(
            AmbiguousMatch(initial_cwd, storage, session_count, score.signals)
        )


class SessionSearch(NamedTuple):
    """The sessions of some projects, as attributed by their directories alone."""

    projects: list[ProjectSessions]
    other_repositories: list[ProjectRepository]
    """Other projects on this machine, whose sessions must not be taken."""
    orphans: list[list[Session]]
    """The sessions that no checkout accounts for, grouped by initial cwd."""
