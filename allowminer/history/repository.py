"""The features of a local project that its sessions are recognized by."""

import os
import re
from collections.abc import Iterable
from functools import cache, cached_property
from pathlib import Path

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.git import runner, worktrees

_URL = re.compile(r"(?:[\w+.-]+://)?(?:[^/@]+@)?([^/:]{2,})(?::\d+/|[:/])/?(.+)")
_BARE_DIRECTORY_NAMES = ("", ".bare", "bare", "repo", "git")


class ProjectRepository:
    """A git repository, or a non-git directory used as a project. Each property is read once."""

    def __init__(self, root: str) -> None:
        self.root = os.path.abspath(root)
        self.git_dir = worktrees.find_git_dir(self.root)
        self.added_worktrees: set[str] = set()
        """The directories that `git worktree add` made in its sessions."""
        self._get_listing = cache(self._list_directory)

    @cached_property
    def checkouts(self) -> list[str]:
        """The root and each checkout that git has on record, whether or not it still exists."""
        directories = [self.root, *worktrees.list_checkouts(self.root)]
        return list(dict.fromkeys([*directories, *map(os.path.realpath, directories)]))

    @cached_property
    def origin(self) -> str | None:
        """Where it was cloned from, as `host/owner/name` or as a path."""
        if self.git_dir is None:
            return None
        url = runner.run_git(self.root, "config", "--local", "--get", "remote.origin.url").text
        if not url:
            return None
        if url.startswith((".", "file://")) or os.path.isabs(url):
            return os.path.realpath(os.path.join(self.root, url.removeprefix("file://")))
        return normalize_remote_url(url)

    @cached_property
    def names(self) -> frozenset[str]:
        """The likely names of a directory that contains this project, in lower case."""
        names = {self.directory_name}
        if self.origin:
            names.add(recorded_paths.get_basename(self.origin).removesuffix(".git"))
        return frozenset(name.lower() for name in names if name)

    @cached_property
    def bare_container(self) -> str | None:
        """The directory that contains a bare repository and its worktrees, and nothing else."""
        if self.git_dir is None or os.path.basename(self.git_dir) == ".git":
            return None
        container, name = os.path.split(self.git_dir)
        if container == os.path.realpath(config_paths.get_home_dir()):
            return None
        if name.removesuffix(".git") in (*_BARE_DIRECTORY_NAMES, os.path.basename(container)):
            return container
        return None

    @cached_property
    def branches(self) -> frozenset[str]:
        """Its branches and those of its remotes, and deleted ones that were checked out here."""
        if self.git_dir is None:
            return frozenset()
        names = set()
        refs = ("refs/heads", "refs/remotes")
        for ref in runner.read_git_lines(self.root, "for-each-ref", "--format=%(refname)", *refs):
            names.add(re.sub("^refs/(heads|remotes/[^/]+)/", "", ref))
        for entry in runner.read_git_lines(self.root, "reflog", "-2000", "--format=%gs"):
            if move := re.match(r"checkout: moving from (\S+) to (\S+)|merge (\S+):", entry):
                names.update(filter(None, move.groups()))
        return frozenset(names)

    def count_commits(self, ids: Iterable[str]) -> int:
        """Return how many of the abbreviated commit `ids` exist in the repository."""
        stdin = "".join(f"{commit}\n" for commit in ids).encode()
        if self.git_dir is None or not stdin:
            return 0
        result = runner.run_git(self.root, "cat-file", "--batch-check=%(objecttype)", stdin=stdin)
        return result.stdout.split().count(b"commit")

    def has_path(self, relative_path: str) -> bool:
        """Return whether `relative_path` exists. Listings are cached, as many paths are tried."""
        directory, _, name = relative_path.rpartition("/")
        return name in self._get_listing(directory)

    def is_clone_of(self, other: ProjectRepository) -> bool:
        """Return whether this and `other` have one origin, or one is the origin of the other."""
        if self.git_dir is None or other.git_dir is None:
            return False
        if self.origin in (other.git_dir, *other.checkouts):
            return True
        # Running git in each of hundreds of projects would take seconds.
        if not any(other._is_in_config(name) for name in self.names) or other.origin is None:
            return False
        return other.origin in (self.origin, self.git_dir, *self.checkouts)

    @cached_property
    def directory_name(self) -> str:
        """The name of the main checkout, or of a bare repository."""
        if self.bare_container:
            return os.path.basename(self.bare_container)
        if self.git_dir and self.git_dir.endswith(".git"):
            return os.path.basename(self.git_dir.removesuffix(".git").rstrip(os.sep))
        return os.path.basename(self.root)

    def _is_in_config(self, name: str) -> bool:
        try:
            config = Path(self.git_dir or self.root, "config").read_bytes()
        except OSError:
            return False
        return name in os.fsdecode(config).lower()

    def _list_directory(self, directory: str) -> frozenset[str]:
        if directory and not self.has_path(directory):
            return frozenset()
        try:
            return frozenset(os.listdir(os.path.join(self.root, directory)))
        except OSError:
            return frozenset()


def normalize_remote_url(url: str) -> str:
    """Return `host/owner/name` for any spelling of `url`."""
    if match := _URL.fullmatch(url):
        url = f"{match[1]}/{match[2]}"
    return url.rstrip("/").removesuffix(".git").lower()
