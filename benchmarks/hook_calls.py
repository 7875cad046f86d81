"""Benchmarks of the hook on single calls in a small project, and on large manifests."""

import json

from benchmarks.installed_hook import (
    DEFAULT_GRANTS,
    EVERYDAY_COMMAND,
    OPTIONAL_GRANTS,
    SAFEGUARDS,
    HookCall,
    InstalledHook,
)
from benchmarks.measuring import ScratchHome, build_python_process
from benchmarks.project_files import build_project_files

RUN_COUNT = 15
PACKAGE_COUNT = 2000
INLINE_PYTHON = "python3 -c \"import json; print(json.load(open('package.json')))\""
CALLS = (
    HookCall("an everyday command", EVERYDAY_COMMAND, max_ratio=1.6),
    HookCall("PermissionRequest, silent", "cargo publish", "none", 1.6, "PermissionRequest"),
    HookCall("`npm test`", "npm test"),
    HookCall("inline Python", INLINE_PYTHON),
    HookCall("`git push`", "git push -u origin topic"),
)
SAFEGUARD_CALLS = (
    HookCall("an everyday command, with safeguards", EVERYDAY_COMMAND),
    HookCall("a safeguard that asks", "git reset --hard", "ask"),
)
FOREIGN_HOOK_CALLS = (
    HookCall("PermissionRequest, beside another hook", EVERYDAY_COMMAND, event="PermissionRequest"),
)
LARGE_INPUT_CALLS = (
    HookCall(f"`npm run check` among {PACKAGE_COUNT:,} packages", "npm run check", max_ratio=3),
    HookCall("4,000 Poe tasks", "poe test1"),
    HookCall("a 180 kB script", "bash test.sh"),
)


def run_hook_benchmarks(home: ScratchHome) -> None:
    home.write_files(build_project_files())
    commit_project(home)
    hook = InstalledHook(home, f"{DEFAULT_GRANTS} {OPTIONAL_GRANTS}")
    python = ("`import json`", build_python_process("import json"))
    hook.report_calls(CALLS, *python, RUN_COUNT)

    user_settings = home.path / ".claude/settings.json"
    group = {"matcher": "Bash", "hooks": [{"type": "command", "command": "true"}]}
    user_settings.write_text(json.dumps({"hooks": {"PreToolUse": [group]}}))
    hook.report_calls(FOREIGN_HOOK_CALLS, *python, RUN_COUNT)
    user_settings.unlink()

    home.run_allowminer(f"grants add --yes {SAFEGUARDS}")
    home.write_files({"app/__init__.py": "VERSION = 2\n"})
    hook.report_calls(SAFEGUARD_CALLS, *python, RUN_COUNT)
    home.run_allowminer(f"grants remove --yes {SAFEGUARDS}")

    home.write_files(_build_large_inputs())
    everyday = hook.build_process(EVERYDAY_COMMAND)
    hook.report_calls(LARGE_INPUT_CALLS, "the everyday command", everyday, 3)


def commit_project(home: ScratchHome) -> None:
    """Commit the project's files as `main` and `origin/main`, and switch to a branch `topic`."""
    home.run_git("init -q")
    home.run_git("add -A")
    home.run_git("commit -q -m Start")
    home.run_git("remote add origin https://host.example/shop.git")
    home.run_git("update-ref refs/remotes/origin/main HEAD")
    home.run_git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main")
    home.run_git("switch -qc topic")


def _build_large_inputs() -> dict[str, str]:
    """Return the files of `LARGE_INPUT_CALLS`, by path."""
    scripts = {"check": "tsc --noEmit && eslint ."}
    root_manifest = {"name": "bench", "workspaces": ["packages/*"], "scripts": scripts}
    poe_tasks = "".join(f'test{index} = "pytest"\n' for index in range(4000))
    script = "".join(f'echo "line {index} of a long generated script"\n' for index in range(4000))
    return {
        "package.json": json.dumps(root_manifest),
        "pyproject.toml": f"[tool.poe.tasks]\n{poe_tasks}",
        "test.sh": script,
    } | {
        f"packages/p{index}/package.json": json.dumps({"name": f"p{index}", "scripts": scripts})
        for index in range(PACKAGE_COUNT)
    }
