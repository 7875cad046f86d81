"""The configuration, state and temporary directories of the client and of allowminer.

The hook imports this, so paths are plain strings: pathlib alone would take a tenth of its time.
"""

import os
import re
import sys

lazy from platformdirs import user_state_dir

from allowminer.errors import UserError

_MANAGED_DIR_BY_PLATFORM = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}


def get_home_dir() -> str:
    directory = os.path.expanduser("~")
    # Python expands an empty HOME to the file system root.
    if not os.path.isabs(directory) or os.environ.get("HOME") == "":
        raise UserError("Cannot find your home folder. Set HOME to its full path.")
    return directory


def get_config_dir() -> str:
    """Return the client's directory, which contains the user settings and the transcripts."""
    return os.path.abspath(
        os.environ.get("CLAUDE_CONFIG_DIR") or os.path.join(get_home_dir(), ".claude")
    )


def get_transcripts_dir() -> str:
    return os.path.join(get_config_dir(), "projects")


def encode_project_path(cwd: str) -> str:
    """Return the name of the client's transcript directory for the working directory `cwd`."""
    if not cwd.isascii():  # the client counts in UTF-16, where an emoji is two characters
        cwd = re.sub("[\U00010000-\U0010ffff]", "--", cwd)
    return re.sub("[^A-Za-z0-9]", "-", cwd)


def get_client_temp_dir() -> str:
    """Return the real path of the client's directory for task output and scratch files."""
    override = os.environ.get("CLAUDE_CODE_TMPDIR")
    if sys.platform == "win32":
        return os.path.join(os.path.realpath(override or os.environ.get("TEMP", "/tmp")), "claude")
    return os.path.join(os.path.realpath(override or "/tmp"), f"claude-{os.getuid()}")


def get_job_dir() -> str | None:
    """Return the client's directory for this background session, or None in other sessions."""
    directory = os.environ.get("CLAUDE_JOB_DIR", "")
    is_job = os.path.dirname(os.path.normpath(directory)) == os.path.join(get_config_dir(), "jobs")
    return directory if is_job else None


def get_programs_dir() -> str:
    """Return the directory of the user's command specs."""
    config_home = os.environ.get("XDG_CONFIG_HOME") or os.path.join(get_home_dir(), ".config")
    return os.path.join(config_home, "allowminer", "programs")


def get_managed_dir() -> str:
    default = _MANAGED_DIR_BY_PLATFORM.get(sys.platform, "/etc/claude-code")
    return os.environ.get("ALLOWMINER_MANAGED_DIR") or default


def get_state_dir() -> str:
    """Return the directory for backups and dismissals, which is outside every repository."""
    get_home_dir()  # without a home, platformdirs would crash or return a directory named `~`
    return user_state_dir("allowminer", appauthor=False)


def get_backups_dir() -> str:
    return os.path.join(get_state_dir(), "backups")
