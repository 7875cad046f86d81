"""The commands of tox's environments, from tox.ini, setup.cfg, tox.toml or pyproject.toml.

The request's words are the environments, then `--` and the caller's arguments.
"""

import configparser
import itertools
import os
import re
import shlex
from collections.abc import Sequence

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners import placeholders
from allowminer.task_runners.files import (
    ManifestError,
    ManifestFiles,
    ManifestTable,
    iter_ancestors,
    resolve_path,
)
from allowminer.task_runners.planner import (
    Planner,
    as_environment,
    check_text_length,
    split_at_separator,
)
from allowminer.task_runners.tasks import TaskCommand

MAX_ENVIRONMENTS = 1000
MAX_FIELD_DEPTH = 5

_BASE_SECTION = "testenv"
_COMMAND_KEYS = (
    "recreate_commands",
    "extra_setup_commands",
    "commands_pre",
    "commands",
    "commands_post",
)
_CONDITION = re.compile(r"([\w!{},. -]+):\s+(.*)")
_INNERMOST_FIELD = re.compile(r"(?<![$\\])\{([^{}]*)\}")
_LEGACY_KEYS = {"envlist": "env_list", "setenv": "set_env", "changedir": "change_dir"}


class _Config(NamedTuple):
    path: str
    sections: dict[str, dict[str, str]]  # in the shape of tox.ini, whatever the file's format


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    config = _find_config(files, directory)
    if not config:
        return []
    return list(
        dict.fromkeys([*_list_default_environments(config), *_map_environment_sections(config)])
    )


def expand_request(planner: Planner, directory: str) -> None:
    config = _find_config(planner.files, directory)
    if not config:
        return
    planner.record_manifest(config.path)
    planner.check_keys("tox", config.sections.get("tox", {}), config.path)
    words, arguments = split_at_separator(planner.request.words)
    names = _expand_names(
        ",".join(words) or planner.get_known_variable("TOXENV") or "", config.path
    )
    if names == ["ALL"]:
        names = list_task_names(planner.files, directory)
    for name in names or _list_default_environments(config) or ["py"]:
        planner.record_task(name)
        _Environment(planner, config, name, arguments).add_commands()


def _find_config(files: ManifestFiles, directory: str) -> _Config | None:
    for parent in iter_ancestors(directory):
        for name in ("tox.ini", "setup.cfg", "pyproject.toml", "tox.toml"):
            path = os.path.join(parent, name)
            if not os.path.isfile(path):
                continue
            sections = _read_sections(files, path)
            if name == "tox.ini" or "tox" in sections:
                return _Config(path, sections)
    return None


def _read_sections(files: ManifestFiles, path: str) -> dict[str, dict[str, str]]:
    if not path.endswith(".toml"):
        return _parse_ini_sections(files.read_text(path), path)
    table = files.read_toml(path)
    if path.endswith("pyproject.toml"):
        table = table.get_table("tool", "tox")
    if "legacy_tox_ini" in table:
        return {"tox": {}} | _parse_ini_sections(table.get_text("legacy_tox_ini"), path)
    if not table.content:
        return {}
    sections = {
        "tox": dict.fromkeys(table, "")
        | {"env_list": ",".join(table.get_text_list("env_list") + table.get_text_list("envlist"))},
        "pkgenv": _convert_toml_section(table.get_table("env_pkg_base")),
        _BASE_SECTION: _convert_toml_section(table.get_table("env_run_base")),
    }
    for name in table.get_table("env"):
        sections[f"{_BASE_SECTION}:{name}"] = _convert_toml_section(table.get_table("env", name))
    return sections


def _parse_ini_sections(text: str, path: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ManifestError("unreadable", path, "it does not parse") from error
    sections = {}
    for name in parser.sections():
        values = {_LEGACY_KEYS.get(key, key): value for key, value in parser[name].items()}
        sections[name.replace("tox:tox", "tox")] = values
    return sections


def _convert_toml_section(table: ManifestTable) -> dict[str, str]:
    table = ManifestTable({_LEGACY_KEYS.get(key, key): table.get(key) for key in table}, table.path)
    section = dict.fromkeys(table, "")
    if "install_command" in table:
        section["install_command"] = _format_toml_command(table.get("install_command"))
    for key in (*_COMMAND_KEYS, "base", "change_dir"):
        if key in table:
            section[key] = "\n".join(map(_format_toml_command, table.get_list(key)))
    if "set_env" in table:
        variables = table.get_table("set_env")
        lines = [f"{name}={_format_toml_word(variables.get(name))}" for name in variables]
        section["set_env"] = "\n".join(lines)
    return section


def _format_toml_command(command: object) -> str:
    if isinstance(command, list):
        return " ".join(map(_format_toml_word, command))
    return _format_toml_word(command)


def _format_toml_word(word: object) -> str:
    if isinstance(word, dict) and word.get("replace") == "posargs":
        return "{posargs:" + _format_toml_command(word.get("default", [])) + "}"
    if not isinstance(word, str):
        return placeholders.COMPUTED
    if "{" in word:
        return word
    return shlex.quote(word)


def _list_default_environments(config: _Config) -> list[str]:
    return _expand_names(config.sections.get("tox", {}).get("env_list", ""), config.path)


def _map_environment_sections(config: _Config) -> dict[str, str]:
    """Return the section name of each environment that has a section."""
    section_by_environment: dict[str, str] = {}
    for section in config.sections:
        if section.startswith(f"{_BASE_SECTION}:"):
            names = _expand_names(section.removeprefix(f"{_BASE_SECTION}:"), config.path)
            section_by_environment |= dict.fromkeys(names, section)
    return section_by_environment


def _expand_names(text: str, path: str) -> list[str]:
    """Return the names in `text` after brace expansion: `py{311,312},lint` has three."""
    names = []
    for item in re.findall(r"(?:\{[^}]*\}|[^,\s{])+", text):
        choices = [part.replace(" ", "").split(",") for part in re.split(r"[{}]", item)]
        for parts in itertools.product(*choices):
            names.append("".join(parts))
            if len(names) > MAX_ENVIRONMENTS:
                raise ManifestError("too_large", path, f"more than {MAX_ENVIRONMENTS} environments")
    return names


class _Environment:
    def __init__(
        self, planner: Planner, config: _Config, name: str, arguments: Sequence[str]
    ) -> None:
        self.planner = planner
        self.config = config
        self.name = name
        self.arguments = arguments
        self.directory = os.path.dirname(config.path)
        self.section = config.sections.get(_map_environment_sections(config).get(name, ""), {})
        self.variables: dict[str, str] = {}

    def add_commands(self) -> None:
        packaging = [self.config.sections.get(name, {}) for name in ("pkgenv", "testenv:.pkg")]
        for section in self._list_sections() + packaging:
            self.planner.check_keys("tox environment", section, self.config.path)
        for line in self._expand_lines(self._get_setting("set_env")):
            if line.startswith("file|"):
                self.planner.record_env_files(self.directory, [line.removeprefix("file|")])
            else:
                name, _, value = line.partition("=")
                self.variables[name.strip()] = value.strip()
        directory = resolve_path(
            self.directory, "".join(self._expand_lines(self._get_setting("change_dir")))
        )
        environment = as_environment(self.variables)
        for key in _COMMAND_KEYS:
            for line in self._expand_lines(self._get_setting(key)):
                command = TaskCommand(
                    line.lstrip("-! "), directory, self.name, self.config.path, environment
                )
                if "{posargs" in self._get_setting(key):
                    command = command._replace(argument_use="words")
                self.planner.add_command(command)

    def _list_sections(self) -> list[dict[str, str]]:
        """Return the environment's section, followed by those that it inherits from."""
        bases = self.section.get("base", _BASE_SECTION).replace("env_run_base", _BASE_SECTION)
        names = [
            name
            for base in bases.replace(",", " ").split()
            for name in (base, f"{_BASE_SECTION}:{base}")
        ]
        return [self.section, *(self.config.sections.get(name, {}) for name in names)]

    def _get_setting(self, key: str) -> str:
        for section in self._list_sections():
            if key in section:
                return section[key]
        return ""

    def _expand_lines(self, text: str) -> list[str]:
        """Return the lines of `text` that apply to this environment, with `{…}` substituted."""
        lines = []
        for line in re.sub(r"\\\n\s*", " ", text).splitlines():
            conditional = _CONDITION.fullmatch(line.strip())
            if conditional and " " not in conditional[1].replace(", ", ",").strip():
                if not self._match_factors(conditional[1]):
                    continue
                line = conditional[2]
            lines += self._interpolate(line).splitlines()
        return [line.strip() for line in lines if line.strip()]

    def _match_factors(self, condition: str) -> bool:
        factors = self.name.split("-")
        for alternative in _expand_names(condition, self.config.path):
            parts = alternative.split("-")
            if all((part.lstrip("!") in factors) != part.startswith("!") for part in parts):
                return True
        return bool(re.search("linux|darwin", condition))  # the platform is a factor too

    def _interpolate(self, line: str) -> str:
        for _ in range(MAX_FIELD_DEPTH):
            line = check_text_length(
                _INNERMOST_FIELD.sub(self._resolve_field, line), self.config.path
            )
        if _INNERMOST_FIELD.search(line):
            raise ManifestError("too_large", self.config.path, "fields that nest too deeply")
        return line

    def _resolve_field(self, field: re.Match[str]) -> str:
        self.planner.count_operation(self.config.path)
        reference = re.fullmatch(r"\[(.+)\](\w+)", field[1])
        if reference:
            section = self.config.sections.get(reference[1], {})
            key = _LEGACY_KEYS.get(reference[2], reference[2])
            return "\n".join(self._expand_lines(section.get(key, placeholders.COMPUTED)))
        kind, _, operand = field[1].partition(":")
        if kind == "posargs":
            return shlex.join(self.arguments) or operand
        if kind == "env":
            name, colon, default = operand.partition(":")
            value = self.variables.get(name) or self.planner.get_known_variable(name)
            if value or colon:
                return value or default
            return self.planner.resolve_variable(name)
        work_directory = os.path.join(self.directory, ".tox")
        values = {
            "toxinidir": self.directory,
            "toxroot": self.directory,
            "toxworkdir": work_directory,
            "workdir": work_directory,
            "envdir": os.path.join(work_directory, self.name),
            "envtmpdir": os.path.join(work_directory, self.name, "tmp"),
            "envname": self.name,
            "envpython": "python",
            "/": "/",
        }
        return values.get(kind.replace("_", ""), placeholders.COMPUTED)
