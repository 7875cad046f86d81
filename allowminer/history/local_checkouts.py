"""Queries of the local filesystem about the directory that a session started in."""

import os

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.git import worktrees
from allowminer.history.repository import ProjectRepository


def find_enclosing_checkout(initial_cwd: str) -> str | None:
    """Return the working checkout on this machine that contains or contained `initial_cwd`."""
    if not os.path.isabs(initial_cwd):
        return None
    checkout = worktrees.find_checkout_root(os.path.realpath(initial_cwd))
    if checkout is None:
        return None
    # A repository of dotfiles does not make the whole home directory one project.
    if canonicalize_path(checkout) == canonicalize_path(
        config_paths.get_home_dir()
    ) and canonicalize_path(initial_cwd) != canonicalize_path(checkout):
        return None
    # Nor does a tool's directory, such as ~/.codex, own the worktrees that were kept in it.
    if os.path.basename(checkout).startswith(".") and not is_local_directory(initial_cwd):
        return None
    git_dir = worktrees.find_git_dir(checkout)
    if git_dir is None or not os.path.isdir(git_dir):
        return None
    return checkout


def is_checkout_of(directory: str, repository: ProjectRepository) -> bool:
    return (
        repository.git_dir is not None and worktrees.find_git_dir(directory) == repository.git_dir
    )


def is_in_stale_worktree(initial_cwd: str, repository: ProjectRepository) -> bool:
    """Return whether git lists a deleted or broken worktree that contains `initial_cwd`."""
    if repository.git_dir is None or find_enclosing_checkout(initial_cwd):
        return False
    checkouts = [
        directory
        for directory in repository.checkouts
        if canonicalize_path(directory) != canonicalize_path(config_paths.get_home_dir())
    ]
    return any(recorded_paths.is_within(initial_cwd, directory) for directory in checkouts)


def is_in_non_git_project(initial_cwd: str, repository: ProjectRepository) -> bool:
    """Return whether `repository` has no git and contains `initial_cwd`, in no nested checkout."""
    if repository.git_dir is not None or not os.path.isabs(initial_cwd):
        return False
    initial_cwd, root = canonicalize_path(initial_cwd), canonicalize_path(repository.root)
    if recorded_paths.is_within(canonicalize_path(config_paths.get_home_dir()), root):
        return initial_cwd == root
    if not recorded_paths.is_within(initial_cwd, root):
        return False
    checkout = find_enclosing_checkout(initial_cwd)
    return checkout is None or recorded_paths.is_within(root, canonicalize_path(checkout))


def is_local_directory(directory: str) -> bool:
    return os.path.isabs(directory) and os.path.isdir(directory)


def canonicalize_path(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))
