"""Whether the client would call the hook, and whether the registered program can run."""

import os
from typing import Any, Literal, NamedTuple

from allowminer.claude_code.registered_hooks import (
    HOOK_EVENTS,
    find_file_that_redirects_hook,
    find_files_with_hook,
    find_hook_disabling_key,
    get_active_hooks,
)
from allowminer.claude_code.settings.files import Settings, SettingsFile
from allowminer.grants.policy import VERSION, load_stored_content
lazy from allowminer.registration.installed_release import inspect_installation

RegistrationStatus = Literal[
    "working",
    "not installed",
    "turned off",
    "managed rules only",
    "redirected",
    "invalid settings",
    "program gone",
    "program outdated",
]


class HookState(NamedTuple):
    status: RegistrationStatus
    files: tuple[SettingsFile, ...] = ()  # the files that register the hook
    cause: str | None = None  # the setting, file or program that keeps the hook from working

    @property
    def is_working(self) -> bool:
        return self.status == "working"

    @property
    def is_in_every_project(self) -> bool:
        """Whether a file that every project loads registers the hook."""
        return any(file.source.scope in ("user", "managed") for file in self.files)

    @property
    def is_forbidden(self) -> bool:
        """Whether the settings disable the hook, so that installing or repairing it is useless."""
        return self.status in ("turned off", "managed rules only", "redirected")

    @property
    def has_broken_program(self) -> bool:
        """Whether the entry names an installation that is missing or too old."""
        return self.status in ("program gone", "program outdated")

    @property
    def description(self) -> str:
        match self.status:
            case "working":
                return "The hook is installed."
            case "not installed":
                return "The hook is not installed."
            case "turned off":
                return f"The hook approves nothing here, because `{self.cause}` turns hooks off."
            case "managed rules only":
                return (
                    f"The hook approves nothing here, because the managed setting `{self.cause}` "
                    "lets only your organisation's rules allow a command."
                )
            case "redirected":
                return (
                    f"The hook approves nothing here, because `env` in {self.cause} sets HOME, "
                    "CLAUDE_CONFIG_DIR, TMPDIR or another variable that locates the hook's files."
                )
            case "invalid settings":
                return f"The hook approves nothing, because its entry is in {self.cause}"
            case "program outdated":
                return (
                    f"The hook approves nothing, because its entry names {self.cause}, an older "
                    "allowminer that cannot read the policy. `allowminer hook install` repairs it."
                )
            case "program gone":
                return (
                    f"The hook approves nothing, because allowminer is gone from {self.cause}. "
                    "`allowminer suggest --hook` or `allowminer hook install` mends it."
                )


def get_hook_state(settings: Settings, policy_version: int | None = None) -> HookState:
    """Return whether the hook works. `policy_version` defaults to that of the policy on disk."""
    files = tuple(find_files_with_hook(settings))
    if settings.is_managed_only:
        return HookState("managed rules only", files, "allowManagedPermissionRulesOnly")
    is_managed = any(file.source.scope == "managed" for file in files)
    if switch := find_hook_disabling_key(settings, is_managed_hook=is_managed):
        return HookState("turned off", files, switch)
    if redirecting_file := find_file_that_redirects_hook(settings):
        return HookState("redirected", files, redirecting_file.source.path)
    failures = []
    for file in files:
        if file.invalid_key:
            cause = f"{file.source.path}. {file.skip_reason}"
            failures.append(HookState("invalid settings", files, cause))
            continue
        for program in map(_get_program, get_active_hooks(file, "PreToolUse")):
            status = _get_program_status(program, policy_version)
            if status == "working":
                return HookState(status, files)
            failures.append(HookState(status, files, program))
    return failures[0] if failures else HookState("not installed", files)


def is_pre_tool_use_only(state: HookState) -> bool:
    """Return whether the hook has no PermissionRequest entry, as version 0.2.0 installed it."""
    return not any(
        get_active_hooks(file, "PermissionRequest") for file in state.files if not file.invalid_key
    )


def list_older_programs(state: HookState) -> list[str]:
    """Return the registered programs that belong to an earlier release than the running one."""
    programs = dict.fromkeys(
        _get_program(hook)
        for file in state.files
        if not file.invalid_key
        for event in HOOK_EVENTS
        for hook in get_active_hooks(file, event)
    )
    return [program for program in programs if inspect_installation(program).is_older]


def should_repair(file: SettingsFile) -> bool:
    """Return whether, for some event, `file` has no entry for this release or a later one."""
    for event in HOOK_EVENTS:
        installations = map(inspect_installation, map(_get_program, get_active_hooks(file, event)))
        if all(item.is_missing or item.is_older for item in installations):
            return True
    return False


def _get_program(hook: dict[str, Any]) -> str:
    command = str(hook["command"])
    if hook.get("args"):
        return command
    return os.path.expanduser(os.path.expandvars(command.split()[0]))


def _get_program_status(program: str, policy_version: int | None) -> RegistrationStatus:
    installation = inspect_installation(program)
    if installation.is_missing:
        return "program gone"
    if installation.can_read_policy(VERSION):
        return "working"
    policy_version = policy_version or load_stored_content().get("version", 1)
    return "working" if installation.can_read_policy(policy_version) else "program outdated"
