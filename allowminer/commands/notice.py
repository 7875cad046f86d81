"""The line that the plugin shows at the start of a session. See docs/plugin.md.

Mining takes seconds, and no session should wait for it. So one session starts a count in the
background, and a later one shows the result. Showing it imports nothing slow.
"""

import json
import os
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
lazy import subprocess

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.storage import jsonfile
lazy from allowminer.grants.adoption import AdoptionRecord
lazy from allowminer.grants.policy import TEAM_FILE, read_policy
lazy from allowminer.grants.team_grants import read_team_grants
lazy from allowminer.storage import atomic

DAY_SECONDS = 86400
NOTICE_INTERVAL_DAYS = 7
PERIOD_DAYS = 30  # as in `suggest`, so that it reports the same figure
MIN_PROMPTS = 20
VERSION = 1


def main(count_prompts: Callable[[str], int] | None = None) -> None:
    """Print the notice for a SessionStart hook, if one is due. This never fails.

    With `count_prompts`, store its result for the project root instead, for a later notice.
    """
    with suppress(Exception):
        root = worktrees.find_project_root(os.environ.get("CLAUDE_PROJECT_DIR") or os.getcwd())
        if count_prompts:
            _store_count(_get_count_path(root), count_prompts(root))
        elif message := get_team_message(root) or get_due_message(root):
            print(json.dumps({"systemMessage": message}), flush=True)


def get_team_message(root: str) -> str | None:
    """Return the notice on the team's grants file. The same one repeats only after a week.

    It quotes nothing from the file, which any repository can supply.
    """
    team = read_team_grants(root)
    try:
        difference = AdoptionRecord(root).compare(team, read_policy(root))
    except UserError:
        return None
    message = difference.summary
    if team.invalid_limits:
        message = f"{TEAM_FILE} has an error that stops approvals. Run `allowminer hook status`."
    if not message:
        return None
    checksum = zlib.crc32(ascii((message, difference.new, difference.withdrawn)).encode())
    path = f"{_get_count_path(root).removesuffix('.json')}-team-{checksum:08x}.json"
    if _get_file_age(path) < NOTICE_INTERVAL_DAYS * DAY_SECONDS:
        return None
    _store_count(path, 0)
    return f"allowminer: {message}"


def get_due_message(root: str) -> str | None:
    """Return the notice if one is due. Start a background count if the last one is stale."""
    if _get_file_age(_get_last_notice_path()) < NOTICE_INTERVAL_DAYS * DAY_SECONDS:
        return None
    path = _get_count_path(root)
    count = _load_count(path)
    if count >= MIN_PROMPTS:
        _store_count(_get_last_notice_path(), count)
        os.unlink(path)  # of two sessions that start together, the second fails here
        return (
            f"allowminer: `allowminer suggest` would have removed {count:,} of this project's "
            f"permission prompts in the last {PERIOD_DAYS} days."
        )
    if _get_file_age(path) > DAY_SECONDS:
        # Storing first keeps other sessions from counting too, and a failure from being repeated.
        _store_count(path, 0)
        _start_background_count(root)
    return None


def _load_count(path: str) -> int:
    """Return the count at `path`, or 0 if it is corrupt, stale or older than the last write."""
    if _get_file_age(path) > min(
        NOTICE_INTERVAL_DAYS * DAY_SECONDS, _get_file_age(config_paths.get_backups_dir())
    ):
        return 0
    try:
        prompt_count = jsonfile.load_versioned(path, VERSION).get("prompts")
    except UserError:
        return 0
    if isinstance(prompt_count, int):
        return prompt_count
    return 0


def _start_background_count(root: str) -> None:
    """Start a detached process that stores the count for `root` and exits."""
    # -P keeps Python from importing anything from the project.
    command = [sys.executable, "-P", "-m", "allowminer", "notice", "--count"]
    process = subprocess.Popen(
        command,
        cwd=root,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=_get_creation_flags(),
    )
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, process.pid, 10)


def _get_creation_flags() -> int:
    """Return the Windows process flags for no console window and low priority, or 0 elsewhere."""
    if sys.platform != "win32":
        return 0
    return subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS


def _store_count(path: str, prompt_count: int) -> None:
    data = json.dumps({"version": VERSION, "prompts": prompt_count}).encode()
    os.makedirs(config_paths.get_state_dir(), 0o700, exist_ok=True)
    atomic.publish_file(atomic.stage_file(path, data, is_private=True), path)


def _get_file_age(path: str) -> float:
    """Return the seconds since `path` was written, never negative after a clock change."""
    try:
        return abs(time.time() - os.stat(path).st_mtime)
    except FileNotFoundError:
        return float("inf")


def _get_last_notice_path() -> str:
    return os.path.join(config_paths.get_state_dir(), "notices", "shown.json")


def _get_count_path(root: str) -> str:
    key = os.fsencode(worktrees.get_project_key(root))
    return os.path.join(config_paths.get_state_dir(), "notices", f"{zlib.crc32(key):08x}.json")
