"""Lists the files near the root of a project, which show the tools that it uses."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from allowminer.task_runners import EXCLUDED_DIRECTORIES

MAX_DEPTH = 3
MAX_SEARCHED_FILES = 50


def list_project_files(root: str) -> list[str]:
    """Return the paths below `root`, relative and the shallowest first, without dependencies."""
    paths = []
    for directory, subdirectories, names in os.walk(root):
        components = Path(directory).relative_to(root).parts
        visible = [name for name in subdirectories if not name.startswith(".")]
        subdirectories[:] = [name for name in visible if name not in EXCLUDED_DIRECTORIES]
        if len(components) >= MAX_DEPTH:
            subdirectories.clear()
        paths += ["/".join([*components, name]) for name in names]
    return sorted(paths, key=lambda path: (path.count("/"), path))


def filter_by_name(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Return the `paths` whose last component matches one of the globs in `patterns`."""
    names = [pattern.rpartition("/")[2] for pattern in patterns]
    return [
        path for path in paths if any(fnmatchcase(path.rpartition("/")[2], name) for name in names)
    ]


def has_mention(root: str, paths: list[str], text: str) -> bool:
    """Return whether one of the first `paths` below `root` is a readable file with `text`."""
    files = [Path(root, path) for path in paths[:MAX_SEARCHED_FILES]]
    return any(
        text.encode() in file.read_bytes()
        for file in files
        if file.is_file() and os.access(file, os.R_OK)
    )
