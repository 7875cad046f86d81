"""Mapping of the checkout that sessions recorded to its current directory."""

import os
from typing import NamedTuple

from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.sessions import Session
from allowminer.history import checkout_layouts, local_checkouts
from allowminer.history.fingerprint import SessionFingerprint
from allowminer.history.local_checkouts import canonicalize_path
from allowminer.history.repository import ProjectRepository


class CheckoutMapping(NamedTuple):
    """Sessions with one initial cwd, and the recorded and current roots of its checkout."""

    sessions: list[Session]
    recorded_checkout: str | None
    """None if they started in no checkout, such as in a home directory, or do not say where."""
    checkout: str
    session_directory: str


def map_checkout(
    group: list[Session],
    repository: ProjectRepository,
    fingerprint: SessionFingerprint | None = None,
) -> CheckoutMapping:
    root, initial_cwd = repository.root, group[0].initial_cwd
    if not initial_cwd:
        return CheckoutMapping(group, None, root, root)
    recorded, checkout = _resolve_checkout_roots(
        fingerprint or SessionFingerprint(group), repository
    )
    if recorded is None:
        return CheckoutMapping(group, None, root, root)
    subdirectory = recorded_paths.make_relative(initial_cwd, recorded) or "."
    return CheckoutMapping(
        group, recorded, checkout, os.path.normpath(os.path.join(checkout, subdirectory))
    )


def _resolve_checkout_roots(
    fingerprint: SessionFingerprint, repository: ProjectRepository
) -> tuple[str | None, str]:
    initial_cwd, root = fingerprint.initial_cwd, repository.root
    if local_checkouts.is_local_directory(initial_cwd):
        enclosing = local_checkouts.find_enclosing_checkout(initial_cwd)
        if repository.git_dir is None and local_checkouts.is_in_non_git_project(
            initial_cwd, repository
        ):
            return _find_recorded_spelling(initial_cwd, root), root
        if enclosing:
            if local_checkouts.is_checkout_of(enclosing, repository) and canonicalize_path(
                enclosing
            ) != canonicalize_path(root):
                return _find_recorded_spelling(initial_cwd, enclosing), os.path.realpath(enclosing)
            return _find_recorded_spelling(initial_cwd, enclosing), root
        if recorded_paths.is_within(root, initial_cwd):
            return None, root
    recorded = checkout_layouts.infer_checkout_root(fingerprint, repository)
    if recorded is None or canonicalize_path(recorded) == canonicalize_path(root):
        return recorded, root
    # A subdirectory of a worktree was deleted, and the worktree still exists.
    if local_checkouts.is_checkout_of(recorded, repository):
        return recorded, os.path.realpath(recorded)
    return recorded, root


def _find_recorded_spelling(initial_cwd: str, checkout: str) -> str:
    """Return the ancestor of `initial_cwd` that resolves to `checkout`, possibly through a link."""
    for directory in [initial_cwd, *recorded_paths.list_candidate_roots(initial_cwd)]:
        if canonicalize_path(directory) == canonicalize_path(checkout):
            return directory
    return checkout
