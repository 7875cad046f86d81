"""Scoring of the evidence that sessions belong to a repository, when their cwd is unavailable."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import chain, filterfalse
from typing import NamedTuple

from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.calls import MatchSignal
from allowminer.history import checkout_layouts
from allowminer.history.fingerprint import SessionFingerprint
from allowminer.history.repository import ProjectRepository

# One weak signal makes an ambiguous match. Two, or a strong one, assign the sessions.
WEAK_POINTS = 1
STRONG_POINTS = 2

_COMMON_BRANCH = re.compile(
    r"HEAD|main|master|trunk|dev|develop(ment)?|staging|prod(uction)?|next|test|te?mp|wip|gh-pages"
    r"|v?[\d.x]+|(release|dependabot|renovate|changeset-release)\b.*"
)
# A name this long, or with a ticket number or an id in it, is not chosen twice by chance.
_UNIQUE_BRANCH = re.compile(r".{24,}|(?=.{10}).*(\d{3}|(?<![a-z])(?=[a-f]*\d)[\da-f]{4}).*")
# Files that many projects have, by their names up to the first dot.
_COMMON_FILES = frozenset(
    """readme claude agents license changelog contributing todo package package-lock tsconfig
    pyproject setup requirements cargo go gemfile makefile dockerfile docker-compose compose pom
    build settings config index main app application lib mod server cli utils types __init__
    conftest manage urls models views routes schema page layout globals style styles ci release
    vite next tailwind eslint jest vitest""".split()
)


class MatchScore(NamedTuple):
    points: int
    signals: tuple[MatchSignal, ...] = ()


def is_candidate(fingerprint: SessionFingerprint, repository: ProjectRepository) -> bool:
    """Return whether the cwd or files of `fingerprint` suggest `repository`, as a prefilter."""
    if (
        repository.directory_name.lower() in fingerprint.initial_cwd.lower()
        or _is_in_added_worktree(fingerprint, repository)
    ):
        return True
    paths = chain.from_iterable(map(fingerprint.list_files_under, fingerprint.candidate_roots))
    return any(map(repository.has_path, filterfalse(_is_common_file, paths)))


def score_match(fingerprint: SessionFingerprint, repository: ProjectRepository) -> MatchScore:
    checkout = checkout_layouts.infer_checkout_root(fingerprint, repository)
    if checkout is None:
        return MatchScore(0)
    points: dict[MatchSignal, int] = {
        "files": _score_files(fingerprint.list_files_under(checkout), repository),
        "name": _score_name(checkout, repository),
    }
    if _is_in_added_worktree(fingerprint, repository):
        points["worktree add"] = STRONG_POINTS
    # The other signals take a git process each, so plainly different projects stop here.
    if sum(points.values()) >= 0 or points["name"]:
        points["branch"] = _score_branches(fingerprint.branches, checkout, repository)
        points["commits"] = _score_commits(fingerprint.commits, repository)
        if repository.origin in fingerprint.remotes:
            points["remote"] = WEAK_POINTS
        # Files are moved and deleted over time, so their absence does not outweigh these two.
        if points["name"] and STRONG_POINTS in (points["branch"], points["commits"]):
            points["files"] = max(points["files"], 0)
    signals = tuple(signal for signal, score in points.items() if score > 0)
    return MatchScore(sum(points.values()), signals)


def _is_in_added_worktree(fingerprint: SessionFingerprint, repository: ProjectRepository) -> bool:
    return any(
        recorded_paths.is_within(fingerprint.initial_cwd, path)
        for path in repository.added_worktrees
    )


def _score_files(files: Iterable[str], repository: ProjectRepository) -> int:
    """Return the points for `files`: negative if `repository` lacks them."""
    distinctive = [path for path in files if not _is_common_file(path)]
    match_count = sum(map(repository.has_path, distinctive))
    missing_count = len(distinctive) - match_count
    if match_count >= 5 and match_count >= 3 * missing_count:
        return STRONG_POINTS
    if match_count > missing_count or (match_count >= 3 and 2 * match_count >= missing_count):
        return WEAK_POINTS
    if missing_count >= 3 and missing_count > 9 * match_count:
        return -STRONG_POINTS
    if missing_count and not match_count:
        return -WEAK_POINTS
    return 0


@cache
def _is_common_file(path: str) -> bool:
    if path.startswith((".", "node_modules/", "components/ui/", "src/components/ui/")):
        return True
    stem = recorded_paths.get_basename(path).partition(".")[0]
    return path.count("/") <= 2 and stem.lower() in _COMMON_FILES


def _score_name(checkout: str, repository: ProjectRepository) -> int:
    if checkout_layouts.is_worktree_location(checkout, repository):
        return STRONG_POINTS
    if checkout_layouts.is_named_after(checkout, repository):
        return WEAK_POINTS
    return 0


def _score_branches(branches: Iterable[str], checkout: str, repository: ProjectRepository) -> int:
    distinctive = [branch for branch in branches if not _COMMON_BRANCH.fullmatch(branch)]
    shared = [branch for branch in distinctive if branch in repository.branches]
    if not shared:
        return 0
    if len(shared) > 1 or _UNIQUE_BRANCH.fullmatch(shared[0]):
        return STRONG_POINTS
    # `git worktree add ../hotfix` makes a sibling directory and a branch of that name.
    is_sibling = recorded_paths.get_parent(checkout) == recorded_paths.get_parent(repository.root)
    if is_sibling and recorded_paths.get_basename(checkout) == recorded_paths.get_basename(
        shared[0]
    ):
        return STRONG_POINTS
    return WEAK_POINTS


def _score_commits(commits: list[str], repository: ProjectRepository) -> int:
    match_count = repository.count_commits(commits)
    if not match_count:
        return 0
    if 2 * match_count >= len(commits):
        return STRONG_POINTS
    return WEAK_POINTS
