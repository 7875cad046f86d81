"""The settings files of npm, pnpm, Yarn and Bun, which can change what a script runs."""

import os
import re
from collections.abc import Iterator

from allowminer import config_paths
from allowminer.task_runners.files import ManifestFiles, iter_ancestors
from allowminer.task_runners.planner import Planner

FILE_NAMES = (".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml", "bunfig.toml")
FIRST_PNPM_WITH_AUTO_INSTALL = 11


def check_settings(planner: Planner, directory: str) -> None:
    """Record each unknown key in the settings files that apply in `directory`."""
    for path in _iter_settings_paths(directory):
        planner.record_manifest(path)
        if not os.path.isfile(path):
            continue
        if path.endswith(".toml"):
            config = planner.files.read_toml(path)
            planner.check_table("bunfig", config)
            planner.check_table("bunfig run", config.get_table("run"))
            continue
        for key, value in _iter_settings(planner.files, path):
            planner.check_keys("package manager settings", {key: value}, path)
        if path.endswith(".yarnrc.yml"):  # a final `?` marks a file as optional
            names = planner.files.read_yaml(path).get_text_list("injectEnvironmentFiles")
            names = [name.removesuffix("?") for name in names or [".env.yarn"]]
            planner.record_existing_env_files(os.path.dirname(path), names)


def may_pnpm_install_first(files: ManifestFiles, directory: str) -> bool:
    """Return whether `pnpm run` in `directory` installs dependencies that are out of date."""
    modes = [
        str(value).lower()
        for path in _iter_settings_paths(directory)
        if path.endswith((".npmrc", "pnpm-workspace.yaml")) and os.path.isfile(path)
        for key, value in _iter_settings(files, path)
        if key == "verifydepsbeforerun" and (path.endswith(".yaml") or value == "install")
    ]
    if modes:
        return not {"false", "warn", "error"}.issuperset(modes)
    for parent in iter_ancestors(directory):
        manager = files.read_nearest_json(parent, "package.json").get_text("packageManager")
        if version := re.match(r"pnpm@(\d+)", manager):
            return int(version[1]) >= FIRST_PNPM_WITH_AUTO_INSTALL
    return True


def _iter_settings_paths(directory: str) -> Iterator[str]:
    """Yield the possible settings files at and above `directory`, without the user's own."""
    for parent in iter_ancestors(directory):
        if parent == directory or parent != config_paths.get_home_dir():
            yield from (os.path.join(parent, name) for name in FILE_NAMES)


def _iter_settings(files: ManifestFiles, path: str) -> Iterator[tuple[str, object]]:
    """Yield each setting in `path`, with its key in lowercase and without `-` or `_`."""
    settings: list[tuple[str, object]] = []
    if path.endswith("rc"):
        for line in map(str.strip, files.read_text(path).splitlines()):
            if line and not line.startswith(("#", ";")):
                key, *values = re.split(r"\s*=\s*|\s+", line, maxsplit=1)
                settings.append((key.strip("\"'").removesuffix("[]"), "".join(values).strip("\"'")))
    else:
        config = files.read_yaml(path)
        settings += [item for item in config.content.items() if item[0] != "plugins"]
        for plugin in config.list_long_forms("plugins", "path"):
            settings.append(("plugins", plugin.get("path")))
    for key, value in settings:
        yield re.sub("[-_]", "", key).lower(), value
