"""Inference of a checkout from the path of a directory that is deleted or on another machine."""

import re

from allowminer.claude_code.transcripts import recorded_paths
from allowminer.history.fingerprint import SessionFingerprint
from allowminer.history.repository import ProjectRepository

# Unrelated projects go by these names, above all in containers.
COMMON_NAMES = frozenset(
    """app apps api backend frontend client server web www html site docs code src source repo
    project work workdir workspace workspaces data main master test tmp""".split()
)

# A directory in which people or tools keep worktrees: `.claude/worktrees`, `~/.codex/worktrees`,
# `shop.worktrees`, `~/conductor/workspaces`. `owner` is what its own name starts with.
_WORKTREES_DIRECTORY = re.compile(
    r"/(?:(?P<owner>[^/]*?)[._-]*worktrees?|\.trees|\.conductor|conductor/workspaces)(?=/|$)",
    re.IGNORECASE,
)
_INNER_WORKTREE = re.compile(r".*/(?:\.claude/|\.)worktrees/[^/]+")


def find_inner_worktree(path: str) -> str | None:
    """Return the worktree that contains `path`, if it is of a kind nested inside a checkout."""
    if "worktrees" in path and (
        match := _INNER_WORKTREE.match(recorded_paths.normalize_slashes(path))
    ):
        return match[0]
    return None


def find_worktree_ancestor(path: str, repository: ProjectRepository) -> str | None:
    """Return the ancestor of `path` that is a worktree of `repository`, or contains only such."""
    worktree = find_inner_worktree(path)
    if worktree and recorded_paths.is_within(worktree, repository.root):
        return worktree
    if not _WORKTREES_DIRECTORY.search(path):
        return None
    for directory in reversed(recorded_paths.list_candidate_roots(path)):
        if is_worktree_location(directory, repository):
            return directory
    return None


def is_worktree_location(directory: str, repository: ProjectRepository) -> bool:
    """Return whether `directory` is in a worktrees directory named after `repository`."""
    container = repository.bare_container
    if container and recorded_paths.is_within(directory, container):
        return True
    match = _WORKTREES_DIRECTORY.search(directory)
    if match is None:
        return False
    # Tools put the project's name before or after that of the worktree.
    names = [match["owner"] or "", *directory[match.end() :].split("/")[1:3]]
    return any(name.lower() in repository.names - COMMON_NAMES for name in names)


def is_named_after(directory: str, repository: ProjectRepository) -> bool:
    """Return whether `directory` is named `shop` or `shop-2`, or is a worktree under `shop`."""
    names = [recorded_paths.get_basename(directory)]
    if _WORKTREES_DIRECTORY.search(directory):
        names = directory.split("/")[-4:]
    for name in names:
        for project_name in repository.names:
            if re.fullmatch(rf"{re.escape(project_name)}([\W_].*|\d+)?", name, re.IGNORECASE):
                return True
    return False


def infer_checkout_root(
    fingerprint: SessionFingerprint, repository: ProjectRepository
) -> str | None:
    """Return the root of the checkout that the sessions started in, assuming it was `repository`.

    That is the directory relative to which most of their files exist in the repository. None means
    that they started in a home directory or above it.
    """

    def score_directory(directory: str) -> tuple[int, bool]:
        match_count = sum(map(repository.has_path, fingerprint.list_files_under(directory)))
        return match_count, _is_likely_checkout(directory, fingerprint.initial_cwd, repository)

    # Of equally likely directories, this takes the innermost.
    return max(fingerprint.candidate_roots, key=score_directory, default=None)


def _is_likely_checkout(directory: str, initial_cwd: str, repository: ProjectRepository) -> bool:
    if directory == find_inner_worktree(initial_cwd) or directory in repository.added_worktrees:
        return True
    if directory in map(recorded_paths.normalize_slashes, repository.checkouts):
        return not _is_possible_worktree(initial_cwd, directory, repository)
    subdirectory = recorded_paths.make_relative(initial_cwd, directory) or "."
    if subdirectory != "." and not repository.has_path(subdirectory):
        return False
    if is_worktree_location(directory, repository):
        return not _WORKTREES_DIRECTORY.fullmatch("/" + recorded_paths.get_basename(directory))
    return is_named_after(directory, repository) or _is_possible_worktree(
        directory, "/", repository
    )


def _is_possible_worktree(path: str, checkout: str, repository: ProjectRepository) -> bool:
    """Return whether a worktrees directory lies between `checkout` and `path`."""
    if repository.bare_container and checkout == recorded_paths.normalize_slashes(
        repository.bare_container
    ):
        return True
    relative_path = f"/{recorded_paths.make_relative(path, checkout)}"
    return _WORKTREES_DIRECTORY.search(recorded_paths.get_parent(relative_path)) is not None
