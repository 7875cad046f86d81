"""The real client's verdicts match the recorded ones and the model's."""

import os

import pytest

from allowminer.claude_code.permissions.read_only import get_read_only_options
from allowminer.claude_code.permissions.read_only_options import READ_ONLY_OPTIONS
from allowminer.claude_code.permissions.tools import PRE_APPROVED_HOSTS
from tests.claude_code.cases import OTHER_TOOL_CASES, RECORDED_CASES, evaluate_case
from tests.claude_code.setups import list_cases, read_setups
from tests.transcripts import write_session

_INPUTS = {
    "Read": lambda path: {"file_path": path},
    "Write": lambda path: {"file_path": path, "content": "x"},
    "WebFetch": lambda url: {"url": url, "prompt": "x"},
    "WebSearch": lambda query: {"query": query},
}


def find_mismatches(cases, verdicts):
    mismatches = []
    for case, verdict in zip(cases, verdicts, strict=True):
        if verdict == "error" and case.get("tool") in ("Read", "WebFetch"):
            verdict = "allow"  # and then the file was missing, or there was no network
        if verdict == "classifier" and "verdict" in case and case["verdict"] != "classifier":
            verdict = "ask"
        if verdict != (case.get("verdict") or evaluate_case(case).verdict):
            mismatches.append((case, verdict))
    return mismatches


def test_recorded_cases(ask):
    assert find_mismatches(RECORDED_CASES, ask(RECORDED_CASES)) == []


def test_recorded_setups(ask):
    cases = [case for setup in read_setups("setups.jsonl") for case in list_cases(setup)]
    assert find_mismatches(cases, ask(cases)) == []


def test_recorded_powershell(ask):
    assert "ASK_CLIENT_PWSH" in os.environ, "run `make conformance`"
    cases = [case for setup in read_setups("powershell.jsonl") for case in list_cases(setup)]
    assert find_mismatches(cases, ask(cases)) == []


def test_a_file_in_utf_16_is_in_force(ask, client_home):
    path = client_home / "project/.claude/settings.json"
    path.parent.mkdir()
    path.write_text('{"permissions": {"deny": ["Bash(git log *)"]}}', encoding="utf-16")
    assert ask(["git log"], home=client_home) == ["deny"]


@pytest.mark.parametrize(
    ("ending", "expected"), [("},}", "deny"), ("}} // a", "deny"), ("", "allow")]
)
def test_a_file_that_is_not_json_keeps_at_most_its_restrictions(ask, ending, expected):
    text = '{"permissions": {"allow": ["Bash(mytool *)"], "deny": ["Bash(git log *)"]' + ending
    files = {".claude/settings.json": text}
    cases = [{"command": command, "files": files} for command in ("git log", "mytool")]
    assert ask(cases) == [expected, "ask"]


def test_other_tools(ask):
    hosts = [
        {"tool": "WebFetch", "subject": f"https://{host}/x"} for host in sorted(PRE_APPROVED_HOSTS)
    ]
    cases = [
        {**case, "input": _INPUTS[case["tool"]](case["subject"])}
        for case in [*OTHER_TOOL_CASES, *hosts]
    ]
    assert find_mismatches(cases, ask(cases)) == []


def test_read_only_options(ask):
    commands = [
        f"{name} {option}"
        for name in READ_ONLY_OPTIONS
        for option in sorted(frozenset.union(*get_read_only_options(name)))
    ]
    commands += [f"{command}=%h" for command in commands if command.endswith("--format")]
    commands += [f"{command}=1" for command in commands if " --" in command and "=" not in command]
    cases = [
        {"command": command}
        for command in commands
        if evaluate_case({"command": command}).verdict == "allow"
    ]
    assert find_mismatches(cases, ask(cases)) == []


def test_suggested_rules_remove_the_prompts_and_nothing_else(ask, client_home, run_in_sandbox):
    past = [
        "uv run pytest tests/a.py -x",
        "git add a.py && git commit -m x",
        "gh pr view 1 | head",
        "git push",
    ]
    for _ in range(2):
        write_session(client_home, "/home/dev/project", past)
    run_in_sandbox("suggest", "--yes")
    future = [
        "uv run pytest -k b",
        "git add . && git commit -m y",
        "gh pr view 2",
        "git push",
        "git add -f .env",
    ]
    assert ask(future, home=client_home) == ["allow", "allow", "allow", "ask", "ask"]
