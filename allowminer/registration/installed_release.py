"""Inspects the allowminer installation that a hook entry names.

The program is never run, because a repository's settings can name any program.
"""

import os
import re
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from allowminer import __version__

# The first release that reads each format version of the policy.
FIRST_RELEASE_BY_POLICY_VERSION = {1: (0, 1), 2: (0, 3), 3: (0, 4)}

_MAX_READ_BYTES = 4096


class Installation(NamedTuple):
    is_missing: bool = False  # the program, its interpreter or the package no longer exists
    release: tuple[int, ...] | None = None  # None if the files on disk do not state it

    @property
    def is_older(self) -> bool:
        """Whether the release is known to predate the one that is running."""
        return self.release is not None and self.release < _parse_release(__version__)

    def can_read_policy(self, policy_version: int) -> bool:
        """Return False if the release is known to predate the format `policy_version`."""
        first_release = FIRST_RELEASE_BY_POLICY_VERSION.get(policy_version, ())
        return self.release is None or self.release >= first_release


def inspect_installation(program: str) -> Installation:
    """Return what the disk shows of `program`: a Python, or the `allowminer` console script."""
    if program == sys.executable:
        return Installation()
    path = shutil.which(program)
    if path is None:
        return Installation(is_missing=True)
    executable = Path(path)
    if not executable.name.startswith("python"):
        executable = executable.resolve()
        # Installers put a long interpreter path on the second line, after `'''exec'`.
        pattern = r"""(?m)^(?:#!|'''exec' ["']?)(/[^\n"']*/python[\w.]*)"""
        if interpreter := re.search(pattern, _read_header(executable)):
            return _inspect_environment(Path(interpreter[1]))
    return _inspect_environment(executable)


def _inspect_environment(executable: Path) -> Installation:
    """Return the installation under the prefix whose `bin` or `Scripts` holds `executable`."""
    prefix = executable.parent.parent
    configuration = prefix / "pyvenv.cfg"
    home = re.search(r"(?m)^home *= *(.*\S)", _read_header(configuration))
    # A copied interpreter outlasts its base installation, but cannot start without it.
    is_orphaned_copy = home and not executable.is_symlink() and not os.path.isdir(home[1])
    if is_orphaned_copy or not os.path.exists(executable):
        return Installation(is_missing=True)

    # After an upgrade, the link `python` can lead to a version that has no packages here.
    python_name = re.match(r"python\d+\.\d+", executable.resolve().name)
    library = f"lib/{python_name[0] if python_name else ''}*/*-packages"
    directories = [*prefix.glob(library), prefix / "Lib/site-packages"]
    is_virtual = os.path.exists(configuration)
    if not is_virtual and python_name:
        directories = [*Path.home().glob(f".local/{library}"), *directories]
    for directory in directories:
        if entries := sorted(directory.glob("allowminer*")):
            return Installation(release=_read_release(entries))
    return Installation(is_missing=is_virtual)


def _read_release(entries: list[Path]) -> tuple[int, ...] | None:
    """Return the version in the package's source, or else in its `.dist-info` directory's name."""
    for entry in entries:
        text = f"{_read_header(entry / '__init__.py')}\n{entry.name}"
        if match := re.search(r"(?m)^(?:__version__ = .|allowminer-)(\d+(?:\.\d+)+)", text):
            return _parse_release(match[1])
    return None


def _parse_release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:3]))


def _read_header(path: Path) -> str:
    """Return the start of the file at `path`, or an empty string if it is no readable file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(_MAX_READ_BYTES))
