"""Resolution of the entries of `additionalDirectories`."""

import os

from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath


class ResolvedDirectory(NamedTuple):
    lexical_path: str
    windows_path: str  # where a backslash separates names
    real_path: str  # with links followed

    def is_within(self, other: ResolvedDirectory) -> bool:
        return not self.find_outside_path(other)

    def find_outside_path(self, other: ResolvedDirectory) -> str:
        """Return the first of these paths that is outside its counterpart in `other`, or ""."""
        for path, root in zip(self, other, strict=True):
            if not is_subpath(path, root):
                return path
        return ""


def resolve_directory_entry(entry: str, paths: PathChecker) -> ResolvedDirectory:
    lexical_path = real_path = paths.resolve(entry, paths.root)
    if lexical_path.isprintable() and os.sep == "/":
        real_path = os.path.realpath(lexical_path)
    return ResolvedDirectory(
        lexical_path, paths.resolve(entry.replace("\\", "/"), paths.root), real_path
    )
