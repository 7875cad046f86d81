"""Most of the hook's time is spent on imports, so their number has a budget."""

import json
import os
import subprocess
import sys

import pytest

import allowminer as package

SOURCE_DIRECTORY = os.path.dirname(os.path.dirname(package.__file__))
REPORT_SCRIPT = """
import json, os, runpy, sys
sys.path.insert(0, sys.argv[1])
sys.argv[1:] = ["hook", "run"]
before = set(sys.modules)
os._exit = lambda _status: print(json.dumps(sorted(set(sys.modules) - before)), file=sys.stderr)
runpy.run_module("allowminer", run_name="__main__")
"""
SMALL_LIBRARIES = set(
    "_bisect bisect collections.abc contextlib encodings.utf_8_sig gc shlex".split()
)
GRANTS = ("read-project", "run-checks")
SAFEGUARDS = ("ask-before: data-loss", "ask-before: secret-exposure")


def run_hook(project, command, event="PreToolUse", python_options=()):
    """Return whether the hook's process approves `command`, and the modules that it loads."""
    payload = {
        "hook_event_name": event,
        "tool_name": "Bash",
        "tool_input": {"command": command},
        "cwd": str(project),
        "permission_suggestions": [],
    }
    program = [sys.executable, "-I", *python_options, "-c", REPORT_SCRIPT, SOURCE_DIRECTORY]
    for _ in range(2):  # the first run may have to build the catalog's index
        result = subprocess.run(program, input=json.dumps(payload), capture_output=True, text=True)
    return '"allow"' in result.stdout, set(json.loads(result.stderr))


@pytest.mark.parametrize(
    ("command", "event", "safeguards", "is_approved", "max_module_count"),
    [
        ("pytest -q | tail", "PreToolUse", (), True, 82),
        ("pytest -q | tail", "PreToolUse", SAFEGUARDS, True, 88),
        ("npm test", "PreToolUse", SAFEGUARDS, True, 102),
        ("sed -n 1,40p package.json | grep x", "PreToolUse", SAFEGUARDS, True, 88),
        ("mytool list", "PreToolUse", (), False, 79),
        ("mytool list", "PermissionRequest", SAFEGUARDS, False, 23),
    ],
)
def test_import_budget(
    project, write_policy, command, event, safeguards, is_approved, max_module_count
):
    write_policy(*GRANTS, *safeguards)
    (project / "package.json").write_text('{"scripts": {"test": "vitest run"}}')
    # Without `site` no .pth file imports anything, and no installed library can be found.
    has_approval, modules = run_hook(project, command, event, ["-S"])
    own_modules = {name for name in modules if name.partition(".")[0] == package.__name__}
    assert has_approval == is_approved
    assert modules - own_modules <= SMALL_LIBRARIES
    assert len(own_modules) <= max_module_count


@pytest.mark.parametrize(
    ("command", "library"),
    [
        ("task test", "yaml"),
        ("python3 -c 'print(1 + 1)'", "ast"),
        ("git add Taskfile.yml", "subprocess"),
    ],
)
def test_libraries_work_under_lazy_imports(project, write_policy, command, library):
    write_policy(*GRANTS, "everyday-git", "read-with-python")
    subprocess.run(["git", "init", "-q", str(project)], check=True)
    (project / "Taskfile.yml").write_text("version: '3'\ntasks:\n  test:\n    cmds: [pytest]\n")
    has_approval, modules = run_hook(project, command)
    assert has_approval
    assert library in modules
