"""Runs allowminer on a scratch copy of the samples: python -m sample_transcripts.scratch suggest"""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

SAMPLES = Path(__file__).resolve().parent
SAMPLE_HOME = "/home/dev"

_TIMESTAMP = re.compile(r'(?<="timestamp":")[^"]+')


def make_home(directory: str | Path) -> dict[str, str]:
    """Fill `directory` as a home with the samples, and return the environment that selects it."""
    home = Path(directory).resolve()
    environment = {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "WIN_PD_OVERRIDE_LOCAL_APPDATA": str(home / "AppData" / "Local"),
        "CLAUDE_CONFIG_DIR": str(home / ".claude"),
        "ALLOWMINER_MANAGED_DIR": str(home / ".managed"),
        "XDG_CACHE_HOME": str(home / ".cache"),
        "XDG_CONFIG_HOME": str(home / ".config"),
        "XDG_DATA_HOME": str(home / ".local" / "share"),
        "XDG_STATE_HOME": str(home / ".local" / "state"),
    }
    _copy_transcripts(home)
    for sample in sorted((SAMPLES / "projects").iterdir()):
        if sample.is_dir():
            _copy_project(sample, home, environment)
    return environment


def _copy_transcripts(home: Path) -> None:
    source = SAMPLES / "transcripts"
    texts = {path.relative_to(source): path.read_text("utf-8") for path in source.rglob("*.jsonl")}
    last = max(timestamp for text in texts.values() for timestamp in _TIMESTAMP.findall(text))
    offset = datetime.now(UTC) - timedelta(seconds=1) - datetime.fromisoformat(last)

    def shift_timestamp(timestamp: re.Match[str]) -> str:
        return (
            (datetime.fromisoformat(timestamp[0]) + offset)
            .isoformat(timespec="milliseconds")
            .replace("+00:00", "Z")
        )

    for path, text in texts.items():
        target = (
            home
            / ".claude"
            / "projects"
            / str(path).replace(
                _encode_project_path(SAMPLE_HOME), _encode_project_path(str(home)), 1
            )
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(_replace_home(_TIMESTAMP.sub(shift_timestamp, text), home))


def _copy_project(sample: Path, home: Path, environment: dict[str, str]) -> None:
    project = shutil.copytree(sample, home / sample.name)
    for path in (project / "claude").rename(project / ".claude").glob("*.json"):
        path.write_bytes(_replace_home(path.read_text("utf-8"), home))
    (project / ".gitignore").write_text(".claude/settings.local.json\n")
    base_environment = {
        name: value for name, value in os.environ.items() if not name.startswith("GIT_")
    }
    git = ["git", "-C", str(project), "-c", "user.name=dev", "-c", "user.email=dev@host.example"]
    git_commands = [
        ["init", "-q", "-b", "main"],
        ["add", "."],
        ["commit", "-q", "-m", "Start"],
        ["remote", "add", "origin", f"git@github.com:example/{sample.name}.git"],
        ["update-ref", "refs/remotes/origin/main", "HEAD"],
        ["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main"],
    ]
    for arguments in git_commands:
        subprocess.run(
            [*git, *arguments],
            env={**base_environment, **environment, "GIT_CONFIG_NOSYSTEM": "1"},
            check=True,
        )


def _encode_project_path(path: str) -> str:
    return re.sub("[^A-Za-z0-9]", "-", path)


def _replace_home(json_text: str, home: Path) -> bytes:
    return json_text.replace(
        SAMPLE_HOME, json.dumps(home.as_posix(), ensure_ascii=False)[1:-1]
    ).encode()


def main(arguments: list[str]) -> int:
    # The child handles Ctrl-C. Unlike SIG_IGN, a handler is not inherited.
    signal.signal(signal.SIGINT, lambda *_: None)
    with tempfile.TemporaryDirectory(prefix="allowminer-") as home:
        environment = {**os.environ, **make_home(home), "PYTHONPATH": str(SAMPLES.parent)}
        command = [sys.executable, "-m", "allowminer", *arguments]
        return subprocess.run(command, cwd=Path(home, "shop"), env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
