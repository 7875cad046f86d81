"""Runs git. No other module starts a git process.

A process is too slow for the hook's common path. `worktrees` reads what git's files show without
one, such as the locations of the worktrees.
"""

import os
lazy import subprocess

from allowminer.cache import DiskSnapshot
from allowminer.named_tuple import NamedTuple

TIMEOUT_SECONDS = 30.0

# Inside a git hook these would override the repository that contains the directory.
_REDIRECTING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE")
# A repository's configuration can name a program that git starts whenever it reads the index.
_DISABLE_FSMONITOR = ("-c", "core.fsmonitor=false")


class GitResult(NamedTuple):
    exit_code: int | None
    """Git's exit code, or None if git could not be started or timed out."""
    stdout: bytes = b""
    error: str = ""
    """The first line of the error message, without `fatal: `."""
    has_timed_out: bool = False

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0

    @property
    def text(self) -> str:
        """The output without its last line break."""
        return os.fsdecode(self.stdout).removesuffix("\n").removesuffix("\r")


def run_git(
    directory: str, *arguments: str, stdin: bytes = b"", timeout: float = TIMEOUT_SECONDS
) -> GitResult:
    """Run git in `directory`. Any failure, a missing git included, is returned and not raised."""
    return DiskSnapshot.read_once(
        ("git", directory, arguments, stdin, timeout),
        lambda: _run_process(directory, arguments, stdin, timeout),
    )


def _run_process(
    directory: str, arguments: tuple[str, ...], stdin: bytes, timeout: float
) -> GitResult:
    environment = dict(os.environ, LC_ALL="C")  # `git clean` translates its list of files
    environment["GIT_NO_LAZY_FETCH"] = "1"  # a partial clone would download missing objects
    for name in _REDIRECTING_VARIABLES:
        environment.pop(name, None)
    command = ["git", *_DISABLE_FSMONITOR, "-C", directory, *arguments]
    try:
        process = subprocess.run(
            command, input=stdin, env=environment, capture_output=True, timeout=timeout
        )
    except FileNotFoundError:
        return GitResult(None, error="git is not on the PATH")
    except subprocess.TimeoutExpired:
        message = f"git did not answer within {timeout:g} seconds"
        return GitResult(None, error=message, has_timed_out=True)
    except (OSError, ValueError) as error:
        return GitResult(None, error=f"git could not be started ({error})")
    first_line = os.fsdecode(process.stderr).partition("\n")[0].strip()
    return GitResult(process.returncode, process.stdout, first_line.removeprefix("fatal: "))


def read_git_lines(directory: str, *arguments: str) -> list[str]:
    """Return the lines that git prints, or an empty list if it fails."""
    result = run_git(directory, *arguments)
    if not result.succeeded or not result.stdout:
        return []
    return result.text.split("\n")
