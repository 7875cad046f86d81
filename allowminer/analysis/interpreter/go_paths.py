"""Predicts the directories in Go's module cache that `go env` and `go list -m` print."""

import os
import re

from allowminer.analysis import filesystem
from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.path_utils import to_posix_path

_ENV_FILES = (".config/go/env", "Library/Application Support/go/env")
_MODULE_PATH = r"[a-z][\w-]*(?:\.[\w-]+)+(?:/\w[\w.-]*)+"


def predict_go_directory(command: ExecutedCommand, home: str) -> str | None:
    """Return the directory that `command` prints if it succeeds, or None if that is not known."""
    if command.assignments or not is_known(command.cwd):
        return None
    match command.words:
        case ("go", "env", "GOMODCACHE"):
            return _find_module_cache(home)
        case ("go", "list", "-m", "-f", "{{.Dir}}", module) if re.fullmatch(_MODULE_PATH, module):
            cache, version = _find_module_cache(home), _find_version(module, command.cwd)
            if cache and version:
                name = re.sub("[A-Z]", lambda match: f"!{match[0].lower()}", f"{module}@{version}")
                return f"{cache}/{name}"
    return None


def _find_module_cache(home: str) -> str | None:
    """Return the module cache, or None if `go env -w` or a list of directories may move it."""
    settings = "".join(filesystem.read_text(name, home) or "" for name in _ENV_FILES)
    if "GOENV" in os.environ or re.search("GOPATH|GOMODCACHE", settings):
        return None
    go_path = os.environ.get("GOPATH") or f"{home}/go"
    cache = to_posix_path(os.environ.get("GOMODCACHE") or f"{go_path}/pkg/mod")
    return cache if re.fullmatch(r"(?:/[\w.@-]+)+", cache) else None


def _find_version(module: str, cwd: str) -> str | None:
    """Return the version of `module` that the nearest `go.mod` selects, or None if unknown."""
    if "GOWORK" in os.environ or filesystem.exists_in_ancestors(["go.work"], cwd):
        return None
    while not (manifest := filesystem.read_text("go.mod", cwd)):
        if cwd == os.path.dirname(cwd):
            return None
        cwd = os.path.dirname(cwd)
    lines = [
        line
        for line in manifest.splitlines()
        if re.search(rf"{re.escape(module)}(?![\w./-])", line)
    ]
    if not lines:  # `go list` fails, unless another module requires `module`
        return None if module in (filesystem.read_text("go.sum", cwd) or "") else "none"
    match = re.fullmatch(r"\s*(?:require\s+)?\S+\s+(v[\w.+-]+)\s*(?://.*)?", lines[0])
    return match[1] if match and len(lines) == 1 else None
