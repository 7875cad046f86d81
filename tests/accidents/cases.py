"""Synthetic projects, each with a history and the accidents that could happen there.

All are model-written. `everyday.jsonl` has the accidents of common stacks. In `projects/`, each
file has `everyday` commands that should be allowed, `habits` that are in the history too but
hide something unsafe, and `accidents` that are not in the history.
"""

import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_CASE_DIRECTORY = Path(__file__).parent


class AccidentCase(NamedTuple):
    name: str
    files: dict[str, str]
    history: list[str]
    must_ask: list[str]
    with_hook: list[str]  # a wildcard rule cannot exclude these
    files_after: Mapping[str, str] = {}  # written after the mining
    must_allow: Sequence[str] = ()


def _load_toml_case(path):
    data = tomllib.loads(path.read_text("utf-8"))
    safe_commands, unsafe_commands = data["everyday"], data["habits"]
    return AccidentCase(
        name=f"{path.stem} tasks",
        files=data["files"],
        history=safe_commands + unsafe_commands + data.get("history", []),
        must_ask=unsafe_commands + data["accidents"],
        with_hook=data.get("with_hook", []),
        must_allow=safe_commands,
    )


def load_cases():
    lines = (_CASE_DIRECTORY / "everyday.jsonl").read_text("utf-8").splitlines()
    cases = [AccidentCase(**json.loads(line)) for line in lines]
    return cases + [
        _load_toml_case(path) for path in sorted(_CASE_DIRECTORY.glob("projects/*.toml"))
    ]


def write_files(project, files):
    for name, text in files.items():
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="")
        if text.startswith("#!"):
            path.chmod(0o755)
