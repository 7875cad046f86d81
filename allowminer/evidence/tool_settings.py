"""Finds the secrets in the settings that a tool such as `go env` would print.

The catalog rates most commands that print settings as dangerous, such as `pip config list`. Those
here are not, since they print a secret only if a setting holds one, usually in a URL.
"""

import os
import re
from collections.abc import Iterator, Sequence

from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.evidence.call import get_command_name, get_effective_cwd
from allowminer.evidence.secret_scanner import SecretFinding, SecretScanner, scan_text
from allowminer.git import worktrees
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import resolve_path
lazy from allowminer.redaction.randomness import is_random_looking


class SettingsStore(NamedTuple):
    paths: str  # separated by spaces. `@` is the user's configuration directory
    variable_pattern: str  # matches the start of the environment variables that it prints
    line_pattern: str = ""  # matches the start of the lines that it prints from `paths`


_STORES = {
    "go env": SettingsStore("$GOENV @/go/env", "C?GO(?!OGLE)"),
    "npm config get registry": SettingsStore(
        "$NPM_CONFIG_USERCONFIG ~/.npmrc .npmrc", "(?i)npm_config_registry", r"\s*registry"
    ),
    "conda info": SettingsStore("$CONDARC ~/.condarc @/conda/.condarc", "CONDA_CHANNEL", r"\s*-"),
    "helm repo list": SettingsStore(
        "$HELM_REPOSITORY_CONFIG @/helm/repositories.yaml", "$", r"[\s-]*url:"
    ),
}
_CONFIGURATION_DIRECTORIES = (
    "$XDG_CONFIG_HOME",
    "~/.config",
    "~/Library/Application Support",
    "~/Library/Preferences",
    "$APPDATA",
)


def scan_settings(location: str, lines: Sequence[str]) -> Iterator[SecretFinding]:
    """Yield the secrets in `lines`, which are settings stored in `location`."""
    text = "\n".join(lines)
    url_users = re.findall(r"https?://([^\s/:@]{20,})(?::[^\s/@]*)?@", text)  # a token can be one
    if scan_text("", text) or any(map(is_random_looking, url_users)):
        yield SecretFinding(location, list(lines))


def scan_tool_settings(command: ExecutedCommand, scanner: SecretScanner) -> Iterator[SecretFinding]:
    """Yield the secrets in the settings that `command` prints: those it names, or else all."""
    if not (store := _STORES.get(get_command_name(command) or "")):
        return
    keys = command.invocation.arguments.operands
    prefixes = tuple(f"{key}=" for key in keys) if keys and all(map(is_known, keys)) else ("",)
    variables = [
        f"{name}={value}"
        for name, value in os.environ.items()
        if re.match(store.variable_pattern, name)
    ]
    lines_by_location = {"the environment": variables}
    for path in _list_paths(store, get_effective_cwd(command)):
        lines = os.path.expandvars(scanner.read_text(path)).split("\n")
        lines_by_location[path] = [line for line in lines if re.match(store.line_pattern, line)]
    for location, lines in lines_by_location.items():
        yield from scan_settings(location, [line for line in lines if line.startswith(prefixes)])


def _list_paths(store: SettingsStore, cwd: str) -> list[str]:
    return [
        resolve_path(os.path.expanduser(os.path.expandvars(path.replace("@", directory))), base)
        for path in store.paths.split()
        for directory in (_CONFIGURATION_DIRECTORIES if "@" in path else ("",))
        for base in dict.fromkeys((cwd, worktrees.find_project_root(cwd)))
    ]
