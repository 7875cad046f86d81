"""Which skills the client runs without a prompt: those that ask for no permissions."""

import os
from collections.abc import Iterator

from allowminer import config_paths
from allowminer.errors import UserError
from allowminer.git import worktrees
from allowminer.lazy_regex import compile_lazily
from allowminer.storage import jsonfile

PLAIN_BUILT_IN_SKILLS = frozenset("code-review dataviz init run simplify".split())

_NAME = compile_lazily(r"\w[\w.-]*(?::\w[\w.-]*)*")
# One of these keys, with the rest of its line and the lines that belong to it.
_PERMISSION_KEY = compile_lazily(
    r"""(?m)^["']?(?:allowed-tools|disallowed-tools|hooks)["']?[ \t]*:(.*(?:\n[ \t-].*)*)"""
)
_EMPTY_VALUES = ("", "[]", "{}", '""', "''")
_MAX_HEADER_LENGTH = 20_000


def is_plain_skill(name: str, session_directory: str) -> bool:
    """Return whether the skill `name` runs without a prompt. False if it is unknown."""
    if not _NAME.fullmatch(name):
        return False
    for path in _iter_candidate_paths(name, session_directory):
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                return not _has_permission_keys(file.read(_MAX_HEADER_LENGTH))
        except OSError:
            continue
    return name in PLAIN_BUILT_IN_SKILLS


def _has_permission_keys(text: str) -> bool:
    if not text.startswith("---"):
        return False
    header = text.partition("\n---")[0]
    return any(value.strip() not in _EMPTY_VALUES for value in _PERMISSION_KEY.findall(header))


def _iter_candidate_paths(name: str, session_directory: str) -> Iterator[str]:
    """Yield the paths that could define the skill or command `name`, highest precedence first."""
    directories = [config_paths.get_config_dir(), *_list_claude_directories(session_directory)]
    yield from _iter_definition_paths(name, directories)
    plugin, colon, name_in_plugin = name.partition(":")
    if colon:
        unpacked_directories = [
            os.path.join(directory, "skills", plugin) for directory in directories
        ]
        yield from _iter_definition_paths(
            name_in_plugin, [*unpacked_directories, *_list_install_directories(plugin)]
        )


def _iter_definition_paths(name: str, directories: list[str]) -> Iterator[str]:
    for directory in directories:
        yield os.path.join(directory, "skills", name, "SKILL.md")
    for directory in directories:
        yield os.path.join(directory, "commands", *name.split(":")) + ".md"


def _list_claude_directories(session_directory: str) -> list[str]:
    """Return the `.claude` of `session_directory` and of each ancestor within the checkout."""
    root = worktrees.find_project_root(session_directory)
    directories = [os.path.abspath(session_directory)]
    while len(directories[-1]) > len(root):
        directories.append(os.path.dirname(directories[-1]))
    return [os.path.join(directory, ".claude") for directory in directories]


def _list_install_directories(plugin: str) -> list[str]:
    try:
        record = jsonfile.load_object(
            os.path.join(config_paths.get_config_dir(), "plugins/installed_plugins.json")
        )
    except UserError:
        return []
    plugins = record.get("plugins")
    if not isinstance(plugins, dict):
        return []
    directories = []
    for name, installations in plugins.items():
        if name.partition("@")[0] != plugin or not isinstance(installations, list):
            continue
        for installation in installations:
            match installation:
                case {"installPath": str(directory)}:
                    directories.append(directory)
    return directories
