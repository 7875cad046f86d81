"""Transcripts and settings from Windows, with drive letters, backslashes and mixed case."""

import json

import pytest

from allowminer.cli.options import resolve_cwd
from tests.settings_files import get_settings_path, read_permissions
from tests.transcripts import write_session

ROOT = r"C:\Users\Kim Lee\Code\Shop"


def build_file_call(name, path):
    return {"tool": name, "input": {"file_path": path}}


def build_powershell_call(command):
    return {"tool": "PowerShell", "command": command}


def run_suggest(allowminer, tmp_path, calls, *flags):
    """Run `suggest` on two sessions of `calls` whose drive letters differ in case."""
    for days_ago, session_directory in enumerate([ROOT, "c" + ROOT[1:]], 1):
        write_session(tmp_path / "windows", session_directory, calls * 2, days_ago=days_ago)
    result = allowminer("suggest", "--transcripts", tmp_path / "windows", *flags)
    assert result.code == 0
    return result


@pytest.mark.parametrize(
    "call",
    [
        build_file_call("Read", rf"{ROOT}\src\App.cs"),
        build_file_call("Read", r"c:\users\kim lee\code\shop\README.md"),
        build_file_call("Read", "C:/Users/Kim Lee/Code/Shop/a.txt"),
        build_file_call(
            "Read", r"C:\Users\Kim Lee\.claude\projects\C--Users-Kim-Lee-Code-Shop\memory\a.md"
        ),
        build_file_call(
            "Read", r"C:\Users\Kim Lee\AppData\Local\Temp\claude\C--Users-Kim-Lee-Code-Shop\a"
        ),
        rf'cat "{ROOT}\src\App.cs"',
        r"ls /c/Users/Kim\ Lee/Code/Shop/src",
        'cd "C:/Users/Kim Lee/Code/Shop" && ls',
        build_powershell_call(rf"Get-Content '{ROOT}\src\App.cs'"),
    ],
)
def test_a_session_reads_its_own_files_without_a_prompt(allowminer, project, tmp_path, call):
    result = run_suggest(allowminer, tmp_path, [call], "--yes")
    assert "4 calls" in result.out
    assert "0 would prompt" in result.out
    assert read_permissions(project) == {}


def test_rules_are_mined_and_name_no_recorded_path(allowminer, project, tmp_path):
    calls = [
        build_powershell_call("dotnet test 2>&1 | Select-Object -Last 20"),
        rf'cd "{ROOT}" && cargo test',
        build_file_call("Edit", rf"{ROOT}\src\App.cs"),
    ]
    result = run_suggest(allowminer, tmp_path, calls, "--yes")
    allowed = read_permissions(project)["allow"]
    assert set(allowed) == {"PowerShell(dotnet test *)", "Bash(cargo test *)"}
    assert "kim" not in result.out.lower()


def test_another_drive_is_offered_as_the_client_spells_it(allowminer, project, tmp_path):
    calls = [build_file_call("Read", rf"D:\Specs\Shop\{name}.md") for name in ("cart", "tax")]
    assert (
        "Read(//d/Specs/Shop/**)"
        in run_suggest(allowminer, tmp_path, calls, "--format", "json").out
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_settings_saved_by_windows_tools(allowminer, project, tmp_path, encoding):
    permissions = {
        "allow": ["Read(//d/Specs/**)", r"PowerShell(.\scripts\Build.ps1)"],
        "deny": ["Read(//d/Specs/Private/**)"],
        "additionalDirectories": [r"E:\Shared"],
    }
    text = "\ufeff" + json.dumps({"permissions": permissions}, indent=4).replace("\n", "\r\n")
    path = get_settings_path(project)
    path.parent.mkdir()
    path.write_bytes(text.encode(encoding))
    verdicts = [
        ("Read", r"D:\Specs\cart.md", "allow"),
        ("Read", r"d:\specs\PRIVATE\plan.md", "deny"),
        ("Read", r"e:\Shared\a.txt", "allow"),
        ("Read", r"E:\Shared\..\Other\a.txt", "ask"),
        ("PowerShell", r".\Scripts\build.ps1", "allow"),
    ]
    for name, subject, verdict in verdicts:
        assert allowminer("explain", "--tool", name, "--expect", verdict, subject).code == 0, (
            subject
        )

    run_suggest(allowminer, tmp_path, ["cargo check"], "--yes")
    added = '",\r\n            "Bash(cargo check *)"'
    assert path.read_bytes() == text.replace('.ps1)"', f".ps1){added}").encode(encoding)
    allowminer("undo", "--yes")
    assert path.read_bytes() == text.encode(encoding)


def test_a_working_directory_below_the_root_is_kept(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.getcwd", lambda: rf"{ROOT}\src")
        cwd = resolve_cwd(ROOT)
    assert cwd == rf"{ROOT}\src"
