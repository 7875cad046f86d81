"""Attribution of orphaned sessions, whose directory is deleted or on another machine.

Each goes to the project with the best score, or becomes an ambiguous match if that score is low.
"""

from collections.abc import Iterable

from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.history import checkout_layouts, match_score
from allowminer.history.checkout_mapping import map_checkout
from allowminer.history.fingerprint import SessionFingerprint
from allowminer.history.local_checkouts import is_local_directory
from allowminer.history.project_sessions import ProjectSessions, SessionSearch


def assign_orphaned_sessions(search: SessionSearch, since: float) -> list[list[Session]]:
    """Add each orphan of `search` to the project that it matches. Return the unassigned groups."""
    unassigned = []
    for group in search.orphans:
        if not any(session.is_modified_since(since) for session in group):
            unassigned.append(group)
            continue
        subgroups = [group]
        # Containers mount one project after another at a path such as /app.
        if (
            recorded_paths.get_basename(group[0].initial_cwd).lower()
            in checkout_layouts.COMMON_NAMES
        ):
            subgroups = [[session] for session in group]
        remaining = [subgroup for subgroup in subgroups if not _assign_group(subgroup, search)]
        if remaining:
            unassigned.append([session for subgroup in remaining for session in subgroup])
    return unassigned


def build_non_git_projects(groups: Iterable[list[Session]]) -> list[ProjectSessions]:
    """Return a project for each of `groups` whose initial cwd exists, although in no checkout."""
    return [
        ProjectSessions(group[0].initial_cwd, [group])
        for group in groups
        if is_local_directory(group[0].initial_cwd)
    ]


def _assign_group(group: list[Session], search: SessionSearch) -> bool:
    """Add `group` to the project with the uniquely best score. Return whether there is one."""
    fingerprint = SessionFingerprint(group)
    projects = _select_candidates(search.projects, fingerprint)
    scores = {
        project: match_score.score_match(fingerprint, project.repository) for project in projects
    }
    best_points = max((score.points for score in scores.values()), default=0)
    if best_points < match_score.WEAK_POINTS:
        return False
    # Running git in hundreds of repositories is slow, and needed only if the prefilter fails.
    other_repositories = search.other_repositories
    if other_repositories and match_score.is_candidate(fingerprint, projects[0].repository):
        other_repositories = [
            repository
            for repository in other_repositories
            if match_score.is_candidate(fingerprint, repository)
        ]
    other_points = [
        match_score.score_match(fingerprint, repository).points for repository in other_repositories
    ]
    if any(points > best_points for points in other_points):
        return False
    best_projects = [project for project, score in scores.items() if score.points == best_points]
    # Clones of one repository have the same evidence, and the first of them will do.
    best_repository = best_projects[0].repository
    is_tie = any(not best_repository.is_clone_of(other.repository) for other in best_projects[1:])
    if best_points >= match_score.STRONG_POINTS and not is_tie and best_points not in other_points:
        best_projects[0].mappings.append(map_checkout(group, best_repository, fingerprint))
        return True
    for project in best_projects:
        project.add_ambiguous_match(group, scores[project])
    return False


def _select_candidates(
    projects: list[ProjectSessions], fingerprint: SessionFingerprint
) -> list[ProjectSessions]:
    """Return the `projects` that pass the prefilter for `fingerprint`, or all if none does."""
    if len(projects) == 1:
        return projects
    candidates = [
        project for project in projects if match_score.is_candidate(fingerprint, project.repository)
    ]
    return candidates or projects
