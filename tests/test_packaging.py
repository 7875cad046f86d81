"""The wheel holds exactly the package, and the metadata declares all that it needs."""

import ast
import hashlib
import json
import re
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))

# Claude Code updates an installed plugin only when its version differs. Add a row for each change.
PLUGIN_VERSION_BY_DIGEST = {"d691149b4bc3": "1.1.0"}


def list_files(directory):
    paths = sorted(directory.rglob("*"))
    return [path for path in paths if path.is_file() and "__pycache__" not in path.parts]


def normalize_distribution_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def test_a_wheel_holds_the_package_and_nothing_from_an_earlier_build(tmp_path, monkeypatch):
    backend = pytest.importorskip(PYPROJECT["build-system"]["build-backend"])
    source = tmp_path / "source"
    shutil.copytree(ROOT / "allowminer", source / "allowminer")
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    stale_file = source / "build/lib/allowminer/catalog/data/deleted.toml"
    stale_file.parent.mkdir(parents=True)
    stale_file.touch()
    monkeypatch.chdir(source)

    with zipfile.ZipFile(tmp_path / backend.build_wheel(str(tmp_path))) as wheel:
        names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    expected_paths = list_files(source / "allowminer")
    assert names == {path.relative_to(source).as_posix() for path in expected_paths}


def test_the_declared_dependencies_are_those_that_are_imported():
    modules = set()
    for path in (ROOT / "allowminer").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    distributions = packages_distributions()
    imported = {
        normalize_distribution_name(distributions[module][0])
        for module in modules - sys.stdlib_module_names - {"allowminer"}
    }
    assert imported == set(map(normalize_distribution_name, PYPROJECT["project"]["dependencies"]))


def test_a_change_to_the_plugin_changes_its_version():
    plugin = ROOT / "plugin"
    paths = [*list_files(plugin / "hooks"), *list_files(plugin / "skills")]
    digest = hashlib.sha256("".join(path.read_text("utf-8") for path in paths).encode())
    version = json.loads((plugin / ".claude-plugin/plugin.json").read_text("utf-8"))["version"]
    assert PLUGIN_VERSION_BY_DIGEST.get(digest.hexdigest()[:12]) == version
