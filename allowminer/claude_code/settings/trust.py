"""The client's trust dialog, which gates a repository's allow rules and additional directories.

Its deny and ask rules, and its other settings, apply without trust.
"""

import json
import os

from allowminer import config_paths
from allowminer.claude_code.rules import DIRECTORY_KEY
from allowminer.claude_code.settings.files import REPOSITORY_SCOPES, Settings, SettingsFile
from allowminer.git import worktrees
lazy from allowminer.git import runner

_TRUST_GATED_KEYS = ("allow", DIRECTORY_KEY)


def drop_untrusted(settings: Settings) -> Settings:
    """Return `settings` without the entries that await the trust dialog."""
    untrusted_files = find_untrusted_files(settings)
    if not untrusted_files:
        return settings
    files = [
        _drop_gated_entries(file) if file in untrusted_files else file for file in settings.files
    ]
    return settings._replace(files=files)


def find_untrusted_files(settings: Settings) -> list[SettingsFile]:
    """Return the files with allow rules or additional directories that await the trust dialog."""
    files = [file for file in settings.files if _has_gated_entries(file)]
    if not files or is_trusted(settings.root):
        return []
    # One local file that may have come with the repository makes the other untrusted too.
    for file in settings.files:
        if file.source.scope == "local" and _is_tracked_or_linked(file.source.path):
            return files
    return [file for file in files if file.source.scope == "project"]


def is_trusted(session_directory: str) -> bool:
    """Return whether the trust dialog was accepted for the project around `session_directory`.

    The answer is recorded for the root of the main checkout, or outside git for the directory
    itself. An answer for a parent, a subdirectory or a worktree does not count.
    """
    path = _find_client_state_path()
    if not path:
        return True  # the client has never run here, so there is no dialog to have refused
    project = worktrees.find_main_checkout(worktrees.find_project_root(session_directory))
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        return _has_accepted(text, project) or _has_accepted(text, os.path.realpath(project))
    except OSError, ValueError:  # such as a partially written file
        return False


def is_from_repository(file: SettingsFile) -> bool:
    """Return whether `file` is the team file, or a local file that is tracked or linked."""
    if file.source.scope == "local":
        return _is_tracked_or_linked(file.source.path)
    return file.source.scope == "project"


def _has_gated_entries(file: SettingsFile) -> bool:
    if file.source.scope not in REPOSITORY_SCOPES:
        return False
    return any(file.get_entries(key) for key in _TRUST_GATED_KEYS)


def _drop_gated_entries(file: SettingsFile) -> SettingsFile:
    if file.invalid_key:
        return file  # without its invalid value it would be treated as valid
    permissions = {
        key: value for key, value in file.permissions.items() if key not in _TRUST_GATED_KEYS
    }
    return file._replace(data={**file.data, "permissions": permissions})


def _is_tracked_or_linked(path: str) -> bool:
    directory, name = os.path.split(path)
    if os.path.islink(path) or os.path.islink(directory):
        return True
    if not os.path.exists(path) or not worktrees.find_checkout_root(directory):
        return False
    tracked = runner.run_git(directory, "ls-files", "--", name)
    return not tracked.succeeded or bool(tracked.stdout)


def _find_client_state_path() -> str | None:
    for directory in (os.environ.get("CLAUDE_CONFIG_DIR"), config_paths.get_home_dir()):
        if directory and os.path.exists(os.path.join(directory, ".claude.json")):
            return os.path.join(directory, ".claude.json")
    return None


def _has_accepted(text: str, project: str) -> bool:
    """Return whether `text` marks `project` as trusted.

    `text` can be megabytes long, so only the project's entry is parsed.
    """
    key = json.dumps(project.replace(os.sep, "/"), ensure_ascii=False) + ":"
    key_offset = text.find(key)
    if key_offset < 0:
        return False
    key_end = key_offset + len(key)
    entry_offset = text.find("{", key_end, key_end + 2)
    if entry_offset < 0:
        return False
    entry, _ = json.JSONDecoder().raw_decode(text, entry_offset)
    return entry.get("hasTrustDialogAccepted") is True
