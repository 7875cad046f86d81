"""The manifests and the Python package that the generated commands refer to."""

import json
from collections.abc import Mapping
from pathlib import Path

from benchmarks.commands import WORDS

_PACKAGE = {
    "name": "bench",
    "devDependencies": {"eslint": "9", "typescript": "5", "vite": "6", "vitest": "3"},
    "scripts": {
        "test": "vitest run",
        "build": "vite build",
        "dev": "vite",
        "typecheck": "tsc --noEmit",
    },
}
_FUNCTION = """
def compute_{word}(rows, key):
    totals = {{}}
    for row in rows:
        totals[key] = totals.get(key, 0) + row.get("{word}", 0)
    return json.dumps(sorted(totals.items()))
"""


def build_project_files() -> dict[str, str]:
    """Return the content of each file by path. A module imports up to six others, transitively."""
    files = {
        "package.json": json.dumps(_PACKAGE),
        "pyproject.toml": '[project]\nname = "app"\ndependencies = ["pytest", "ruff", "mypy"]\n',
        "Makefile": "test:\n\tgo test ./...\n\nlint:\n\tgo vet ./...\n",
        ".gitignore": "dist/\nnode_modules/\n.env\n",
        "app/__init__.py": "",
    }
    functions = "\n".join(_FUNCTION.format(word=word) for word in WORDS)
    for index, word in enumerate(WORDS):
        imports = f"from app import {WORDS[index // 2]}\n" if index else ""
        files[f"app/{word}.py"] = f"import json\n{imports}\n{functions}"
    return files


def write_files(root: Path, contents: Mapping[str, str]) -> None:
    """Write `contents`, whose keys are paths relative to `root`."""
    for directory in {name.rpartition("/")[0] for name in contents}:
        (root / directory).mkdir(parents=True, exist_ok=True)
    for name, text in contents.items():
        (root / name).write_text(text)
