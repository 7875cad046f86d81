"""The changes that add, repair and remove the hook's entries in the settings files."""

import sys
from typing import Any

from allowminer.claude_code.permissions.paths import is_protected_path
from allowminer.claude_code.registered_hooks import (
    HOOK_EVENTS,
    HookEvent,
    get_active_hooks,
    get_allowminer_hooks,
    get_group_hooks,
    get_hook_groups,
    is_allowminer_hook,
)
from allowminer.claude_code.rules import Scope
from allowminer.claude_code.settings.files import Settings, SettingsFile
from allowminer.grants.policy import VERSION, get_policy_path
from allowminer.path_utils import to_posix_path
from allowminer.registration.state import get_hook_state, should_repair
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add, JsonPatch, Remove, Replace

_CACHE_DIRECTORIES = frozenset(["cache", ".cache", "caches", "archive-v0"])


def get_cache_warning() -> str | None:
    """Return a warning if allowminer runs from the cache of `uvx` or `pipx run`, or None."""
    directories = to_posix_path(sys.prefix).lower().split("/")
    if _CACHE_DIRECTORIES.isdisjoint(directories):
        return None
    return (
        f"This allowminer runs from a cache ({sys.prefix}), so the hook will stop approving when "
        "the cache is cleaned. To keep it, install allowminer from the same source with "
        "`pipx install` or `uv tool install`, and then run `allowminer hook install`."
    )


def has_current_entries(file: SettingsFile) -> bool:
    """Return whether the hook entries in `file` are those that this installation would write."""
    return all(_has_current_entry(file, event) for event in HOOK_EVENTS)


def plan_installation(settings: Settings, scope: Scope = "local") -> list[FileChange]:
    """Return the changes that make the hook work: repairs, or else a new entry in `scope`.

    The `user` scope also gets an entry if only this project's files have one.
    """
    state = get_hook_state(settings, VERSION)
    if state.is_forbidden:
        return []
    personal_files = [
        file
        for file in state.files
        if file.source.scope in ("local", "user") and not file.invalid_key
    ]
    changes = [build_install_change(file) for file in personal_files if should_repair(file)]
    is_missing = not personal_files and not state.is_working
    if is_missing or (scope == "user" and not state.is_in_every_project):
        settings.check_valid([settings.get_file(scope).source.path])
        changes.append(build_install_change(settings.get_file(scope)))
    return changes


def build_install_change(file: SettingsFile) -> FileChange:
    patches: list[JsonPatch] = []
    for event in HOOK_EVENTS:
        if not _has_current_entry(file, event):
            patches += _build_removal_patches(file, event, drop_empty=False)
            patches.append(
                Add(("hooks", event), {"matcher": "Bash", "hooks": [_build_entry(file)]})
            )
    for rule in _list_policy_guards(file):
        patches.append(Add(("permissions", "ask"), rule))
    return FileChange(file.source.path, tuple(patches))


def build_uninstall_change(file: SettingsFile) -> FileChange:
    patches = [*_build_removal_patches(file, event, drop_empty=True) for event in HOOK_EVENTS]
    for rule in _list_policy_guards(file):
        patches.append(Remove(("permissions", "ask"), rule, drop_empty=True))
    return FileChange(file.source.path, tuple(patches))


def _build_entry(file: SettingsFile) -> dict[str, Any]:
    """Return the hook entry for `file`.

    With `args` no shell is involved. Python's -E and -P keep it from importing project files.

    Only an exit code of 2 blocks a call. A missing module exits with 1 and a missing program fails
    to start. Where an old client drops `args`, Python and allowminer exit with 0 or 1.
    """
    program, *arguments = [sys.executable, "-E", "-P", "-m", "allowminer"]
    if file.source.scope == "project":  # a shared file cannot contain a per-user path
        program, arguments = "allowminer", []
    return {
        "type": "command",
        "command": program,
        "args": [*arguments, "hook", "run"],
        "timeout": 5,
        "onFailure": "continue",
    }


def _has_current_entry(file: SettingsFile, event: HookEvent) -> bool:
    return (
        get_allowminer_hooks(file, event) == get_active_hooks(file, event) == [_build_entry(file)]
    )


def _list_policy_guards(file: SettingsFile) -> list[str]:
    """Return an ask rule for the policy file, unless the client protects it as in `.claude`."""
    path = to_posix_path(get_policy_path())
    if is_protected_path(path) or file.source.scope == "project":
        return []
    return [f"Edit(/{path})"]


def _build_removal_patches(
    file: SettingsFile, event: HookEvent, *, drop_empty: bool
) -> list[JsonPatch]:
    patches: list[JsonPatch] = []
    for group in get_hook_groups(file.data, event):
        other_hooks = [hook for hook in get_group_hooks(group) if not is_allowminer_hook(hook)]
        if other_hooks == get_group_hooks(group):
            continue
        if other_hooks:
            patches.append(Replace(("hooks", event), group, {**group, "hooks": other_hooks}))
        else:
            patches.append(Remove(("hooks", event), group, drop_empty=drop_empty))
    return patches
