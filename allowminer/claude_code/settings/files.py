"""The settings files of a session, and their effective values."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from allowminer import config_paths
from allowminer.claude_code.permissions.decision import MODES, Mode, Permissions, SandboxSettings
from allowminer.claude_code.rules import (
    DIRECTORY_KEY,
    RULE_KINDS,
    Rule,
    Scope,
    SettingsSource,
    parse_rule,
)
from allowminer.claude_code.settings import managed
from allowminer.claude_code.settings.validation import SettingsProblem, validate_settings
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.named_tuple import NamedTuple
from allowminer.storage import jsonfile

SCOPES: tuple[Scope, ...] = ("local", "project", "user")  # those that allowminer writes to
REPOSITORY_SCOPES: tuple[Scope, ...] = ("local", "project")

type SettingsLoader = Callable[[str], dict[str, Any]]  # from the path of a file to its content

# The keys that apply only in some scopes. A key here includes its nested keys.
_SCOPES_BY_KEY: dict[str, tuple[Scope, ...]] = {
    "allowManagedPermissionRulesOnly": ("managed",),
    "allowManagedHooksOnly": ("managed",),
    "allowManagedMcpServersOnly": ("managed",),
    "strictPluginOnlyCustomization": ("managed",),
    "sandbox.network.allowManagedDomainsOnly": ("managed",),
    "autoMode": ("managed", "user"),
    "permissions.denyInsteadOfPrompting": ("managed", "user"),
}
_BLOCKING_SWITCHES = ("blockReadsOutsideWorkingDirectories", "blockWritesOutsideWorkingDirectories")
_SWITCHES = ("denyInsteadOfPrompting", *_BLOCKING_SWITCHES)
# The keys of `permissions` that the client keeps from an invalid file, if all of them are valid.
_RESTRICTION_KEYS = ("deny", "ask", *_BLOCKING_SWITCHES)
# Where one scope turns these on, no other scope turns them off.
_STICKY_KEYS = ("autoMode.classifyAllShell", *(f"permissions.{name}" for name in _SWITCHES))


class SettingsFile(NamedTuple):
    """A settings file as it is written, whether or not the client applies it."""

    source: SettingsSource
    data: dict[str, Any]

    @property
    def problems(self) -> list[SettingsProblem]:
        """The values that the client refuses."""
        return list(validate_settings(self.data))

    @property
    def invalid_key(self) -> str | None:
        """The key whose value makes the client skip the file, apart from `retained_data`."""
        if self.source.scope == "managed":
            return None
        return next((problem.key for problem in validate_settings(self.data)), None)

    @property
    def skip_reason(self) -> str | None:
        """A sentence that says what to fix, if the client skips the file."""
        if not self.invalid_key:
            return None
        messages = [f'"{problem.key}" {problem.message}' for problem in self.problems[:3]]
        extent = "this whole file"
        if self.retains_rules:
            extent = "all of this file except its deny and ask rules"
        return f"Claude Code skips {extent}, because {', and '.join(messages)}."

    @property
    def retained_data(self) -> dict[str, Any]:
        """The part of `data` that stays in force when the client skips the file."""
        block = self.permissions
        data = {"permissions": {key: block[key] for key in _RESTRICTION_KEYS if key in block}}
        if any(validate_settings(data)):
            return {}
        if _look_up_key(self.data, "sandbox.autoAllowBashIfSandboxed") is False:
            data["sandbox"] = {"autoAllowBashIfSandboxed": False}
        return data

    @property
    def retains_rules(self) -> bool:
        """Whether `retained_data` holds a deny or ask rule."""
        return bool(self._replace(data=self.retained_data).rules)

    def extract_restrictions(self) -> SettingsFile:
        """Return a valid file with only the restrictions, including those of a wrong type."""
        permissions: dict[str, Any] = {}
        for kind in ("deny", "ask"):
            entries = jsonfile.as_list(self.permissions.get(kind, []))
            permissions[kind] = [entry for entry in entries if isinstance(entry, str)]
        for name in _BLOCKING_SWITCHES:
            permissions[name] = bool(self.permissions.get(name))
        auto_mode = {"classifyAllShell": bool(_look_up_key(self.data, "autoMode.classifyAllShell"))}
        return self._replace(data={"permissions": permissions, "autoMode": auto_mode})

    @property
    def permissions(self) -> dict[str, Any]:
        block = self.data.get("permissions")
        if isinstance(block, dict):
            return block
        return {}

    def get_entries(self, key: str) -> list[Any]:
        entries = self.permissions.get(key)
        if isinstance(entries, list):
            return entries
        return []

    @property
    def rules(self) -> list[Rule]:
        return [
            rule
            for kind in RULE_KINDS
            for text in self.get_entries(kind)
            if (rule := parse_rule(text, kind, self.source))
        ]


class Settings(NamedTuple):
    root: str  # the session's initial working directory
    files: list[SettingsFile]  # highest precedence first, skipped ones included

    def get_file(self, scope: Scope) -> SettingsFile:
        """Return the file that is written for `scope`."""
        return next(file for file in self.files if file.source.scope == scope)

    @property
    def skipped_files(self) -> list[SettingsFile]:
        return [file for file in self.files if file.invalid_key]

    @property
    def loaded_files(self) -> list[SettingsFile]:
        """The files as the client loads them: none that it skips, and no bad managed value."""
        return self._load_files(with_retained_data=False)

    def _load_files(self, *, with_retained_data: bool) -> list[SettingsFile]:
        loaded = []
        for file in self.files:
            if file.source.scope == "managed":
                loaded.append(file._replace(data=managed.repair_invalid_values(file.data)))
            elif not file.invalid_key:
                loaded.append(file)
            elif with_retained_data:
                loaded.append(file._replace(data=file.retained_data))
        return loaded

    def include_invalid_restrictions(self) -> Settings:
        """Return these settings with every restriction of an invalid file put in force.

        Which of them the client keeps depends on its version and on the invalid value.
        """
        restrictions = [file.extract_restrictions() for file in self.files if file.problems]
        return self._replace(files=[*self.files, *restrictions])

    def check_valid(self, paths: Iterable[str]) -> None:
        """Raise UserError if one of `paths`, which are about to be written, is a skipped file."""
        written_paths = set(paths)
        for file in self.skipped_files:
            if file.source.path in written_paths:
                raise UserError(
                    f"Nothing that is written to {file.source.path} would work. "
                    f"{file.skip_reason} Mend that, and run this again."
                )

    def get_value(self, key: str) -> Any:
        """Return the effective value of a `key` such as `sandbox.network.allowedDomains`, or None.

        Lists are concatenated, objects are merged, and otherwise the file of highest precedence
        wins.
        """
        # Only the files that have the key are validated.
        files = [file for file in self.files if key.partition(".")[0] in file.data]
        return _resolve_value(self._replace(files=files).loaded_files, key)

    @property
    def is_managed_only(self) -> bool:
        """Whether only the rules of managed settings apply."""
        return self.get_value("allowManagedPermissionRulesOnly") is True

    def build_permissions(self) -> Permissions:
        """Return the effective permissions, assuming trust. Call `drop_untrusted` first."""
        files = self._load_files(with_retained_data=True)
        rule_files = files
        if _resolve_value(files, "allowManagedPermissionRulesOnly"):
            rule_files = _filter_by_scope(files, "managed")
        directories = [
            directory
            for file in files
            for directory in file.get_entries(DIRECTORY_KEY)
            if directory
        ]
        switches = [name for name in _SWITCHES if _resolve_value(files, f"permissions.{name}")]
        directory_name = config_paths.encode_project_path(self.root)
        return Permissions(
            root=self.root,
            home=config_paths.get_home_dir(),
            rules=tuple(rule for file in rule_files for rule in file.rules),
            directories=tuple(directories),
            mode=_resolve_default_mode(files),
            switches=frozenset(switches),
            transcript_directory=os.path.join(config_paths.get_transcripts_dir(), directory_name),
            temp_directory=os.path.join(config_paths.get_client_temp_dir(), directory_name),
            classifies_shell=bool(_resolve_value(files, "autoMode.classifyAllShell")),
            sandbox=_build_sandbox(files),
        )


def _filter_by_scope(files: list[SettingsFile], scope: Scope) -> list[SettingsFile]:
    return [file for file in files if file.source.scope == scope]


def _resolve_value(files: list[SettingsFile], key: str) -> Any:
    scopes = _SCOPES_BY_KEY.get(key) or _SCOPES_BY_KEY.get(key.partition(".")[0])
    if scopes:
        files = [file for file in files if file.source.scope in scopes]
    if key in _STICKY_KEYS:
        for file in files:
            if _merge_across_files(_filter_by_scope(files, file.source.scope), key):
                return True
    return _merge_across_files(files, key)


def _merge_across_files(files: list[SettingsFile], key: str) -> Any:
    merged = None
    for file in reversed(files):
        merged = _merge_values(merged, _look_up_key(file.data, key))
    return merged


def _look_up_key(data: Any, key: str) -> Any:
    for name in key.split("."):
        if not isinstance(data, dict):
            return None
        data = data.get(name)
    return data


def _merge_values(lower: Any, higher: Any) -> Any:
    if higher is None:
        return lower
    if isinstance(lower, list) and isinstance(higher, list):
        return lower + [item for item in higher if item not in lower]
    if isinstance(lower, dict) and isinstance(higher, dict):
        return {key: _merge_values(lower.get(key), higher.get(key)) for key in lower | higher}
    return higher


def _resolve_default_mode(files: list[SettingsFile]) -> Mode:
    for file in files:
        mode = file.permissions.get("defaultMode")
        if mode == "manual":
            return "default"
        if mode in ("auto", "bypassPermissions") and file.source.scope in REPOSITORY_SCOPES:
            continue
        if mode in MODES:
            return MODES[MODES.index(mode)]
    return "default"


def _build_sandbox(files: list[SettingsFile]) -> SandboxSettings | None:
    if not _resolve_value(files, "sandbox.enabled"):
        return None
    managed_hosts_only = bool(_resolve_value(files, "sandbox.network.allowManagedDomainsOnly"))
    host_files = files
    if managed_hosts_only:
        host_files = _filter_by_scope(files, "managed")
    return SandboxSettings(
        auto_allow=bool(_resolve_value(files, "sandbox.autoAllowBashIfSandboxed")),
        allows_retry=_resolve_value(files, "sandbox.allowUnsandboxedCommands") is not False,
        excluded_commands=tuple(_resolve_value(files, "sandbox.excludedCommands") or ()),
        allowed_domains=tuple(_resolve_value(host_files, "sandbox.network.allowedDomains") or ()),
        denied_domains=tuple(_resolve_value(files, "sandbox.network.deniedDomains") or ()),
        managed_domains_only=managed_hosts_only,
    )


def locate_settings_file(scope: Scope, session_directory: str) -> SettingsSource:
    """Return the file in which the client stores `scope` for a session in `session_directory`.

    "Don't ask again" saves to the local file at the root of the main checkout, except on Windows.
    """
    if scope == "user":
        directory = config_paths.get_config_dir()
        return SettingsSource(scope, os.path.join(directory, "settings.json"), directory)
    if scope == "project":
        return SettingsSource(
            scope, os.path.join(session_directory, ".claude", "settings.json"), session_directory
        )
    if os.name == "nt":
        return _make_local_source(session_directory, session_directory)
    return _make_local_source(
        worktrees.find_main_checkout(worktrees.find_project_root(session_directory)),
        session_directory,
    )


def _make_local_source(directory: str, session_directory: str) -> SettingsSource:
    return SettingsSource(
        "local", os.path.join(directory, ".claude", "settings.local.json"), session_directory
    )


def read_settings(session_directory: str, load: SettingsLoader = jsonfile.load_object) -> Settings:
    """Return the files that the client reads for a session that starts in `session_directory`.

    Raise UserError for a file that is not valid JSON: it must never be treated as empty.
    """
    local, project, user = (locate_settings_file(scope, session_directory) for scope in SCOPES)
    files = [*_read_managed(session_directory, load), _read_file(local, load)]
    session_local = _make_local_source(session_directory, session_directory)
    if session_local.path != local.path:
        file = _read_file(session_local, load)
        if file.data or os.path.exists(session_local.path):
            files.append(file)
    files += [_read_file(project, load), _read_file(user, load)]
    return Settings(session_directory, files)


def _read_file(source: SettingsSource, load: SettingsLoader) -> SettingsFile:
    return SettingsFile(source, load(source.path))


def _read_managed(session_directory: str, load: SettingsLoader) -> list[SettingsFile]:
    """Return the highest managed source that has a policy, or all if it says to merge."""
    remote = _read_file(
        SettingsSource("managed", managed.get_remote_path(), session_directory), load
    )
    if remote.data and remote.data.get("managedSourcesBehavior") != "merge":
        return [remote]
    installed = [
        _read_file(SettingsSource("managed", path, session_directory), load)
        for path in managed.list_installed_paths()
    ]
    return [file for file in [remote, *installed] if file.data]
