"""The hooks that the client runs before a Bash call: allowminer's own, and any others.

An approval at PreToolUse also applies to the command as another hook rewrites it. So where there is
another hook, allowminer's waits for PermissionRequest, which receives the final command.
"""

import os
import re
from collections.abc import Iterator
from typing import Any, Literal

from allowminer import config_paths
from allowminer.claude_code.settings.files import REPOSITORY_SCOPES, Settings, SettingsFile
from allowminer.claude_code.settings.trust import is_from_repository
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.shell.syntax import get_program_name
from allowminer.storage import jsonfile

type HookEvent = Literal["PreToolUse", "PermissionRequest"]
HOOK_EVENTS: tuple[HookEvent, ...] = ("PreToolUse", "PermissionRequest")

_FRONT_MATTER_BYTES = 16_384
_MODEL_HOOKS = ("prompt", "agent")  # these answer yes or no, and cannot change a command
# In the other modes a prompt comes from an ask rule or from the classifier's refusals.
PROMPTING_MODES = ("default", "acceptEdits")
# These locate the policy, the knowledge files, the settings and the temporary files.
_LOCATION_VARIABLES = (
    *("CLAUDE_CONFIG_DIR", "CLAUDE_PROJECT_DIR", "CLAUDE_CODE_PLUGIN_CACHE_DIR"),
    *("XDG_CONFIG_HOME", "HOME", "USERPROFILE", "ALLOWMINER_MANAGED_DIR"),
    *("TMPDIR", "CLAUDE_CODE_TMPDIR"),
)


def find_hook_disabling_key(settings: Settings, *, is_managed_hook: bool) -> str | None:
    """Return the settings key that disables the hook, or None.

    With `is_managed_hook`, only managed settings can disable it.
    """
    managed_files = [file for file in settings.files if file.source.scope == "managed"]
    managed_settings = settings._replace(files=managed_files)
    if is_managed_hook:
        settings = managed_settings
    if _is_disable_all_hooks_set(settings):
        return "disableAllHooks"
    if is_managed_hook:
        return None
    if managed_settings.get_value("allowManagedHooksOnly") is True:
        return "allowManagedHooksOnly"
    plugin_only = managed_settings.get_value("strictPluginOnlyCustomization")
    if plugin_only is True or (isinstance(plugin_only, list) and "hooks" in plugin_only):
        return "strictPluginOnlyCustomization"
    return None


def _is_disable_all_hooks_set(settings: Settings) -> bool:
    """Return the effective `disableAllHooks`. The client ignores `false` from a repository."""
    for file in settings.loaded_files:
        value = file.data.get("disableAllHooks")
        if value or (value is False and not is_from_repository(file)):
            return bool(value)
    return False


def find_file_that_redirects_hook(settings: Settings) -> SettingsFile | None:
    """Return a repository's file whose `env`, which hooks inherit, relocates the hook's files."""
    for file in settings.files:
        variables = file.data.get("env")
        if file.source.scope not in REPOSITORY_SCOPES or not isinstance(variables, dict):
            continue
        if any(name.upper() in _LOCATION_VARIABLES for name in variables):
            return file
    return None


def get_hook_groups(content: dict[str, Any], event: HookEvent) -> list[Any]:
    hooks = content.get("hooks")
    if not isinstance(hooks, dict) or not isinstance(hooks.get(event), list):
        return []
    return list(hooks[event])


def get_group_hooks(group: Any) -> list[Any]:
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        return []
    return list(group["hooks"])


def is_allowminer_hook(hook: Any) -> bool:
    if not isinstance(hook, dict) or not isinstance(hook.get("args", []), list):
        return False
    command = str(hook.get("command"))
    if hook.get("args"):
        program, words = command, hook["args"]
    else:
        program, *words = command.split() or [""]
    if get_program_name(program).removesuffix(".exe") == "allowminer":
        return list(words) == ["hook", "run"]
    options, last_words = words[:-4], words[-4:]
    if last_words != ["-m", "allowminer", "hook", "run"]:
        return False
    return all(str(option).startswith("-") for option in options)


def find_files_with_hook(settings: Settings) -> list[SettingsFile]:
    return [
        file
        for file in settings.files
        if any(get_allowminer_hooks(file, event) for event in HOOK_EVENTS)
    ]


def get_allowminer_hooks(file: SettingsFile, event: HookEvent) -> list[dict[str, Any]]:
    return [
        hook
        for group in get_hook_groups(file.data, event)
        for hook in get_group_hooks(group)
        if is_allowminer_hook(hook)
    ]


def get_active_hooks(file: SettingsFile, event: HookEvent) -> list[dict[str, Any]]:
    """Return allowminer's entries in `file` whose answer the client awaits on a Bash call."""
    return [
        hook
        for group in get_hook_groups(file.data, event)
        for hook in get_group_hooks(group)
        if is_allowminer_hook(hook) and is_awaited_for_bash(group, hook)
    ]


def iter_foreign_hook_paths(settings: Settings) -> Iterator[str]:
    """Yield each file with a PreToolUse hook, not allowminer's, that could rewrite a command."""
    for file in settings.files:
        if _can_rewrite_commands(file.data):
            yield file.source.path
    for plugin in _list_enabled_plugins(settings):
        yield from _scan_plugin(plugin)
    directories = (config_paths.get_config_dir(), os.path.join(settings.root, ".claude"))
    checkout = os.path.join(worktrees.find_project_root(settings.root), ".claude")
    for directory in dict.fromkeys([*directories, checkout]):
        yield from _scan_skills_and_agents(directory)


def _can_rewrite_commands(content: dict[str, Any]) -> bool:
    for group in get_hook_groups(content, "PreToolUse"):
        if any(
            not is_allowminer_hook(hook) and is_awaited_for_bash(group, hook)
            for hook in get_group_hooks(group)
        ):
            return True
    return False


def is_awaited_for_bash(group: Any, hook: Any) -> bool:
    """Return whether the client waits for the answer of `hook`, in `group`, on a Bash call."""
    if not isinstance(hook, dict) or hook.get("type") in _MODEL_HOOKS or hook.get("async") is True:
        return False
    return _is_bash_matcher(group.get("matcher"))


def _is_bash_matcher(matcher: Any) -> bool:
    if not isinstance(matcher, str) or matcher in ("", "*") or "Bash" in matcher:
        return True
    try:
        return re.search(matcher, "Bash") is not None
    except re.error:  # `matcher` may still be valid in JavaScript
        return True


def _list_enabled_plugins(settings: Settings) -> list[str]:
    enabled_by_name = settings.get_value("enabledPlugins") or {}
    names = [name for name, is_enabled in enabled_by_name.items() if is_enabled]
    if not names:
        return []
    cache_directory = os.environ.get("CLAUDE_CODE_PLUGIN_CACHE_DIR")
    cache_directory = cache_directory or os.path.join(config_paths.get_config_dir(), "plugins")
    installed = jsonfile.load_object(os.path.join(cache_directory, "installed_plugins.json")).get(
        "plugins", {}
    )
    directories = []
    for name in names:
        for record in jsonfile.as_list(installed.get(name, [])):
            directories.append(record["installPath"])
    return directories


def _scan_plugin(directory: str) -> Iterator[str]:
    """Yield the files with foreign hooks of the plugin in `directory`.

    Its manifest may define hooks inline, or name further files that do.
    """
    manifest = os.path.join(directory, ".claude-plugin", "plugin.json")
    try:
        declared_hooks = jsonfile.as_list(jsonfile.load_object(manifest).get("hooks", []))
        for source in ["hooks/hooks.json", *declared_hooks]:
            if isinstance(source, str):
                path = os.path.normpath(os.path.join(directory, source))
                content = jsonfile.load_object(path)
            else:
                path, content = manifest, source
            if _can_rewrite_commands(content) or _can_rewrite_commands({"hooks": content}):
                yield path
    except UserError:  # an unreadable file may contain a hook
        yield manifest
    yield from _scan_skills_and_agents(directory)


def _scan_skills_and_agents(directory: str) -> Iterator[str]:
    """Yield the skills, agents and commands whose front matter may register a hook."""
    paths = []
    for skill in _list_directory(os.path.join(directory, "skills")):
        paths.append(os.path.join(skill, "SKILL.md"))
        if os.path.isdir(os.path.join(skill, ".claude-plugin")):
            yield from _scan_plugin(skill)
    for kind in ("agents", "commands"):
        for parent, _, names in os.walk(os.path.join(directory, kind)):
            paths += [os.path.join(parent, name) for name in names if name.endswith(".md")]
    for path in paths:
        if b"PreToolUse" in _read_front_matter(path):
            yield path


def _read_front_matter(path: str) -> bytes:
    if not os.path.isfile(path):
        return b""
    with open(path, "rb") as file:
        head = file.read(_FRONT_MATTER_BYTES)
    if b"---" not in head[:8]:
        return b""
    return head.partition(b"\n---")[0]


def _list_directory(directory: str) -> list[str]:
    if not os.path.isdir(directory):
        return []
    return [os.path.join(directory, name) for name in sorted(os.listdir(directory))]
