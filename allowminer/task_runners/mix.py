"""The aliases of mix.exs that are list literals.

The file is Elixir code. Computed aliases and function aliases are reported as unresolved.
"""

import glob
import os
import re
from collections.abc import Sequence

from allowminer.task_runners.files import ManifestError, ManifestFiles, find_file
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.tasks import TaskCommand

FILE_NAMES = ("mix.exs",)

_STRING = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf"#.*|{_STRING}:?|[\w.?!]+:(?=\s)|[\w.?!]+|\S")
_FUNCTION = r"\bdefp? aliases(?:\(\))?(?:\s+do|,\s*do:)\s*(?=\[)"
_UMBRELLA_PATH = r'\bapps_path:\s*"([^"]*)"'
# Most tasks start these, and Mix applies their aliases then too.
_IMPLICIT_TASKS = "loadconfig loadpaths deps.loadpaths compile app.config app.start".split()
_CLOSERS = {"[": "]", "(": ")", "{": "}", "fn": "end", "do": "end"}

type Aliases = dict[str, list[str | None]]  # None stands for an item that is not a string literal


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    path = find_file(directory, FILE_NAMES)
    if not path:
        return []
    return list(_parse_aliases(files.read_text(path), path))


def expand_request(planner: Planner, directory: str) -> None:
    path = find_file(directory, FILE_NAMES)
    if not path or not planner.request.words:
        return
    _expand_project(planner, path)
    if apps_path := re.search(_UMBRELLA_PATH, planner.files.read_text(path)):
        apps_directory = glob.escape(os.path.join(directory, apps_path[1]))
        for app_path in sorted(glob.glob(os.path.join(apps_directory, "*", "mix.exs"))):
            _expand_project(planner, app_path)


def _expand_project(planner: Planner, path: str) -> None:
    """Expand the aliases in the mix.exs at `path` that the request can reach."""
    name, *arguments = planner.request.words
    aliases = planner.files.get_or_compute(
        ("mix", path), lambda: _parse_aliases(planner.files.read_text(path), path)
    )
    for task in (name, *_IMPLICIT_TASKS):
        if task in aliases:
            command = TaskCommand("", os.path.dirname(path), task, path)
            _expand_alias(planner, command, aliases, arguments if task == name else None)


def _expand_alias(
    planner: Planner, command: TaskCommand, aliases: Aliases, arguments: Sequence[str] | None
) -> None:
    """Expand the alias `command.task`. A self-reference means the task that it overrides."""
    if not planner.enter_task(command.manifest, command.task, repr(arguments)):
        return
    lines = aliases[command.task]
    for line_number, line in enumerate(lines, start=1):
        if line is None:
            planner.record_unresolved("unsupported", command.manifest, command.task)
            continue
        name, *alias_arguments = line.split() or [""]
        forwarded = None
        if line_number == len(lines) or name == command.task:  # it depends on the version
            forwarded = arguments
        if name in aliases and name != command.task:
            _expand_alias(
                planner,
                command._replace(task=name),
                aliases,
                [*alias_arguments, *(forwarded or ())],
            )
        else:
            planner.add_with_arguments(command._replace(text=f"mix {line}"), forwarded)


def _parse_aliases(text: str, path: str) -> Aliases:
    setting = re.search(r"\baliases:\s*", text)
    if not setting:
        return {}
    start: re.Match[str] | None = setting
    if re.match(r"aliases(?:\(\))?\s*[,\]]", text[setting.end() :]):
        start = re.search(_FUNCTION, text)
    if not start or not text.startswith("[", start.end()):
        raise ManifestError("computed", path, "aliases")
    tokens = [token for token in _TOKEN.findall(text, start.end()) if not token.startswith("#")]
    entries, token_count = _parse_list(tokens, path)
    if tokens[token_count : token_count + 1] not in (["end"], [","], ["]"], ["def"], ["defp"]):
        raise ManifestError("computed", path, "aliases")
    aliases: Aliases = {}
    for key, *value in entries:
        if not key.endswith(":") or not value:
            raise ManifestError("computed", path, "aliases")
        items = [value]
        if value[0] == "[" and _parse_list(value, path)[1] == len(value):
            items = _parse_list(value, path)[0]
        aliases[key[:-1].strip('"')] = [_parse_string_literal(item) for item in items]
    return aliases


def _parse_list(tokens: list[str], path: str) -> tuple[list[list[str]], int]:
    """Return the items of the list at the start of `tokens`, and its token count."""
    items: list[list[str]] = [[]]
    closers = ["]"]
    for token_count, token in enumerate(tokens[1:], start=2):
        if token in _CLOSERS:
            closers.append(_CLOSERS[token])
        elif token == closers[-1]:
            closers.pop()
        if not closers:
            return [item for item in items if item], token_count
        if token == "," and len(closers) == 1:
            items.append([])
        else:
            items[-1].append(token)
    raise ManifestError("unreadable", path, "a list is not closed")


def _parse_string_literal(tokens: list[str]) -> str | None:
    if len(tokens) != 1 or not re.fullmatch(_STRING, tokens[0]) or "#{" in tokens[0]:
        return None
    return tokens[0][1:-1].replace('\\"', '"')
