"""The real client's recorded verdicts on model-written cases, and the model's on the same."""

import json
from pathlib import Path

from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import RULE_KINDS, SettingsSource
from allowminer.claude_code.settings.files import Settings, SettingsFile

HOME, ROOT = "/home/dev", "/home/dev/project"
RECORDED_CASES = [
    json.loads(line)
    for line in Path(__file__).with_name("verdicts.jsonl").read_text("utf-8").splitlines()
]

_RULES = {
    "allow": [
        "Read(//srv/a/**)",
        "Edit(//srv/b/**)",
        "Read(~/notes.txt)",
        "WebFetch(domain:a.example)",
        "WebFetch(domain:*.b.example)",
        "WebSearch",
    ],
    "deny": ["Read(.env)", "Edit(golden/**)", "Read(secret/**)", "Read(!secret/ok.txt)"],
}
OTHER_TOOL_CASES = [
    {**_RULES, "tool": tool, "subject": subject, "verdict": verdict}
    for tool, subject, verdict in [
        ("Read", "/srv/a/x", "allow"),
        ("Read", "/srv/b/x", "allow"),
        ("Read", "/srv/c/x", "ask"),
        ("Read", "/home/dev/notes.txt", "allow"),
        ("Read", f"{ROOT}/f", "allow"),
        ("Read", f"{ROOT}/a/.env", "deny"),
        ("Read", f"{ROOT}/secret/ok.txt", "deny"),
        ("Write", f"{ROOT}/x/golden/n", "deny"),
        ("Write", f"{ROOT}/n", "ask"),
        ("Write", "/srv/a/n", "ask"),
        ("Write", "/srv/b/n", "allow"),
        ("WebFetch", "https://a.example/x", "allow"),
        ("WebFetch", "https://x.a.example/x", "ask"),
        ("WebFetch", "https://y.x.b.example/x", "allow"),
        ("WebFetch", "https://b.example/x", "ask"),
        ("WebFetch", "https://docs.python.org/3/", "allow"),
        ("WebSearch", "any query", "allow"),
    ]
]


def evaluate_case(case):
    data = case.get("settings") or {
        "permissions": {kind: case.get(kind, []) for kind in RULE_KINDS}
    }
    permissions = Settings(
        ROOT, [SettingsFile(SettingsSource("user", "", f"{HOME}/.claude"), data)]
    ).build_permissions()
    permissions = permissions._replace(
        home=HOME,
        mode=case.get("mode", "default"),
        transcript_directory=f"{HOME}/.claude/projects/-home-dev-project",
        temp_directory="/tmp/claude-1000/-home-dev-project",
    )
    client = PermissionEvaluator(permissions)
    return client.evaluate_call(case.get("tool", "Bash"), case.get("command") or case["subject"])
