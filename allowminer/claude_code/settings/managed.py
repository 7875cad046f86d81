"""Managed settings: their locations, and the client's handling of invalid values in them."""

import os
from typing import Any
lazy from copy import deepcopy

from allowminer import config_paths
from allowminer.claude_code.settings.validation import SettingsProblem, validate_settings

# Switches that count as on while their value is neither true nor false.
_ON_WHEN_INVALID = frozenset(
    """allowManagedPermissionRulesOnly allowManagedHooksOnly allowManagedMcpServersOnly
    autoMode.classifyAllShell sandbox.enabled""".split()
)


def get_remote_path() -> str:
    """Return the path of the client's copy of the server-managed settings."""
    return os.path.join(config_paths.get_config_dir(), "remote-settings.json")


def list_installed_paths() -> list[str]:
    """Return the paths of the managed files on this machine, highest precedence first."""
    paths = []
    drop_in_directory = os.path.join(config_paths.get_managed_dir(), "managed-settings.d")
    if os.path.isdir(drop_in_directory):
        for name in sorted(os.listdir(drop_in_directory), reverse=True):
            if name.endswith(".json") and not name.startswith("."):
                paths.append(os.path.join(drop_in_directory, name))
    paths.append(os.path.join(config_paths.get_managed_dir(), "managed-settings.json"))
    return paths


def repair_invalid_values(data: dict[str, Any]) -> dict[str, Any]:
    """Return `data` with each invalid value dropped or read strictly, as the client does.

    The client never skips a managed file.
    """
    problems = list(validate_settings(data))
    if not problems:
        return data
    repaired = deepcopy(data)
    for problem in problems:
        _repair_value(repaired, problem)
    return repaired


def _repair_value(data: dict[str, Any], problem: SettingsProblem) -> None:
    parent, key = data, str(problem.path[0])
    for child_key in problem.path[1:]:
        child = parent.get(key)
        if not isinstance(child, dict):
            break
        parent, key = child, str(child_key)

    value = parent.pop(key, None)
    if problem.key in _ON_WHEN_INVALID:
        parent[key] = value != "false"
    if problem.key in ("permissions.ask", "permissions.deny"):
        parent.pop("allow", None)  # it may allow what the invalid list was meant to restrict
