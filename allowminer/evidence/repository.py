"""Queries git for the remotes, branches and configuration of a checkout."""

import os
import re
from collections.abc import Iterable
from functools import cached_property

from allowminer.evidence.errors import GitError, GitTimeoutError
from allowminer.git import runner, worktrees
from allowminer.git.default_branches import COMMON_DEFAULT_BRANCHES

TIMEOUT_SECONDS = 2.0
_TRUE_VALUES = ("true", "yes", "on", "1")


class Repository:
    """A checkout, queried through git because includes and the environment can configure it."""

    def __init__(self, directory: str) -> None:
        self.directory = directory
        self._failed_results: dict[tuple[tuple[str, ...], bytes], runner.GitResult] = {}

    def run_git(self, *arguments: str, stdin: bytes = b"") -> runner.GitResult:
        """Return git's result. Raise GitError unless it exits with 0, or silently with 1 ("no")."""
        result = self._failed_results.get((arguments, stdin))
        result = result or runner.run_git(
            self.directory, *arguments, stdin=stdin, timeout=TIMEOUT_SECONDS
        )
        if result.succeeded or (result.exit_code == 1 and not result.error):
            return result
        self._failed_results[arguments, stdin] = result
        error = result.error or f"exit code {result.exit_code}"
        error_type = GitTimeoutError if result.has_timed_out else GitError
        raise error_type(f"git failed in {self.directory}: {error}")

    @cached_property
    def _config(self) -> dict[str, list[str]]:
        config: dict[str, list[str]] = {}
        for record in self.run_git("config", "--list", "--null").text.split("\0"):
            key, line_break, value = record.partition("\n")
            config.setdefault(key, []).append(value if line_break else "true")
        if "core.repositoryformatversion" not in config:
            self.run_git("rev-parse", "--git-dir")  # `git config` ignores an unusable repository
        return config

    def get_config(self, key: str) -> str | None:
        """Return the last value of `key`, whose first and last parts must be in lower case."""
        values = self._config.get(key)
        return values[-1] if values else None

    def is_enabled(self, key: str) -> bool:
        value = (self.get_config(key) or "false").lower()
        return value in _TRUE_VALUES or value.lstrip("0").isdigit()

    @cached_property
    def remotes(self) -> dict[str, list[str]]:
        """The URLs of each remote."""
        remotes: dict[str, list[str]] = {}
        for key, values in self._config.items():
            if match := re.fullmatch(r"remote\.(.+)\.(?:push)?url", key):
                remotes.setdefault(match[1], []).extend(values)
        return remotes

    @cached_property
    def references(self) -> dict[str, str]:
        """Each full reference name, mapped to its target if it is symbolic and else to ""."""
        result = self.run_git("for-each-ref", "--format=%(refname) %(symref)")
        pairs = [line.partition(" ") for line in result.text.splitlines()]
        return {name: target for name, _, target in pairs}

    @cached_property
    def current_branch(self) -> str | None:
        result = self.run_git("symbolic-ref", "--quiet", "HEAD")
        if not result.succeeded or not result.text.startswith("refs/heads/"):
            return None
        return result.text.removeprefix("refs/heads/")

    def has_branch(self, name: str) -> bool:
        """Return whether `name` is a local or remote-tracking branch."""
        namespaces = ["heads", *(f"remotes/{remote}" for remote in self.remotes)]
        return any(f"refs/{namespace}/{name}" in self.references for namespace in namespaces)

    def list_remote_references(self, branches: Iterable[str]) -> list[str]:
        """Return the existing remote-tracking references of `branches`."""
        return [
            reference
            for branch in sorted(branches)
            for remote in self.remotes
            if (reference := f"refs/remotes/{remote}/{branch}") in self.references
        ]

    def resolve_commit(self, revision: str) -> str | None:
        """Return the commit id of `revision` or of a remote's branch of that name, or None."""
        for prefix in ("", *(f"refs/remotes/{remote}/" for remote in self.remotes)):
            try:
                result = self.run_git(
                    "rev-parse", "-q", "--verify", f"{prefix}{revision}^{{commit}}"
                )
            except GitError as error:
                # `-q` does not silence a missing upstream.
                if "@{" not in revision or isinstance(error, GitTimeoutError):
                    raise
                return None
            if result.text:
                return result.text
        return None

    def get_default_branches(self) -> set[str]:
        """Return the targets of the remotes' `HEAD`, or else the common defaults that exist."""
        names = set()
        for remote in self.remotes:
            prefix = f"refs/remotes/{remote}/"
            if target := self.references.get(f"{prefix}HEAD"):
                names.add(target.removeprefix(prefix))
        return names or set(filter(self.has_branch, COMMON_DEFAULT_BRANCHES))

    def get_protected_branches(self) -> set[str]:
        """Return the default branches, and the names that count as such in every repository."""
        return {*self.get_default_branches(), *COMMON_DEFAULT_BRANCHES}

    def is_tracked(self, path: str) -> bool:
        """Return whether a file at or below `path` is under version control."""
        return bool(self.run_git("--literal-pathspecs", "ls-files", "--", path).stdout)

    def is_ignored(self, path: str) -> bool:
        """Return whether git ignores `path` as a file or directory, since it may not exist yet."""
        if not worktrees.find_checkout_root(self.directory):
            return False
        is_link = os.path.islink(os.path.join(self.directory, path))
        spellings = [path] if is_link else [path, f"{path}/"]
        return any(self.run_git("check-ignore", "--", text).succeeded for text in spellings)
