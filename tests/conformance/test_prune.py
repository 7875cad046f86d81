"""The real client agrees with `prune` on which rules are dead or covered."""

import json

from allowminer.claude_code.dead_rules import explain_dead_entry

LOOP = "for x in a b; do mytool; done"

# Each rule, with the call that it was saved for or comes nearest to.
DEAD = {
    "Bash(do mytool:*)": LOOP,
    "Bash(do mytool)": LOOP,
    "Bash(for x in a b)": LOOP,
    "Bash(for *)": LOOP,
    "Bash(done)": LOOP,
    "Bash(if *)": "if mytool; then mytool; fi",
    "Bash(__NEW_LINE__ mytool)": "true\nmytool",
    "Bash(# note *)": "# note\nmytool",
    "Bash(mytool a && other *)": "mytool a && other b",
    "Bash(mytool *.txt | other)": "mytool *.txt | other",
    "Bash(mytool b :*)": "mytool b c",
    "Bash(mytool c )": "mytool c ",
    "Bash(mytool d:*": "mytool d",
    "Bash()": "mytool e",
    "*": "mytool f",
    "Write(docs/**)": {
        "tool": "Write",
        "input": {"file_path": "/home/dev/project/docs/a", "content": "x"},
    },
}
EFFECTIVE = {
    f"Bash({LOOP})": LOOP,
    "Bash(mytool a && other:*)": "mytool a && other",
    "Bash(mytool b * | other *)": "mytool b 'c | other d'",
    "Bash(mytool -c ' *)": "mytool -c ' a'",
    "Bash(RUBY=ruby:*)": "RUBY=ruby other",
    "Bash(timeout 5 mytool:*)": "timeout 5 mytool e",
    "Bash([[ -f *)": "[[ -f a ]]",
    "Bash(mytool db:*:*)": "mytool db:*",
}
INEFFECTIVE_DENIES = {
    "Bash(mytool * | other)": "mytool a | other",
    "Bash(mytool *:*)": "mytool a",
    "Bash(mytool :*)": "mytool b",
    "Bash(command:mytool *)": "mytool c",
}
COMMANDS = [
    *(
        "mytool a",
        "mytool a 2>&1",
        "mytool 'a;b' c",
        "timeout 5 mytool a",
        "CI=1 mytool a",
        "A=1 mytool a",
    ),
    *(
        "mytool $A",
        "mytool $(other)",
        "mytool {a,b}",
        "mytool a && other",
        "mytool a > out",
        "mytools",
    ),
    *(
        "find . -delete",
        "mkdir -p out/a",
        "npm run test:unit",
        "git log --oneline",
        "cat /etc/passwd",
        "pytest -q",
    ),
    *(
        "jq -f prog.jq a.json",
        "jq --slurpfile a b.json . c.json",
        "jq 'include \"a\"; .' c.json",
        "test a -eq 1",
    ),
]
WILDCARDS = [
    *(
        "mytool *",
        "mytool:*",
        "mytool a *",
        "find *",
        "mkdir:*",
        "npm run test:*",
        "git log *",
        "cat *",
    ),
    *("jq *", "test *"),
]


def build_cases(calls, **setup):
    return [({"command": call} if isinstance(call, str) else call) | setup for call in calls]


def write_settings(path, **permissions):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"permissions": permissions}))
    return path


def test_dead_rules_allow_nothing(ask):
    assert all(explain_dead_entry(rule, "allow") for rule in DEAD)
    assert set(ask(build_cases(DEAD.values(), allow=list(DEAD)))) == {"ask"}


def test_unusual_rules_that_are_not_dead_allow_their_calls(ask):
    assert not any(explain_dead_entry(rule, "allow") for rule in EFFECTIVE)
    assert set(ask(build_cases(EFFECTIVE.values(), allow=list(EFFECTIVE)))) == {"allow"}


def test_denies_that_audit_reports_stop_nothing(ask, client_home, run_in_sandbox):
    write_settings(
        client_home / "project/.claude/settings.local.json",
        allow=["Bash(mytool *)", "Bash(other)"],
        deny=list(INEFFECTIVE_DENIES),
    )
    problems = json.loads(run_in_sandbox("audit", "--format", "json"))["problems"]
    assert [problem["rule"] for problem in problems if problem["kind"] == "not in force"] == list(
        INEFFECTIVE_DENIES
    )
    assert set(ask(INEFFECTIVE_DENIES.values(), client_home)) == {"allow"}


def test_verdicts_are_the_same_before_and_after(ask, client_home, run_in_sandbox):
    directory = client_home / "project/.claude"
    write_settings(directory / "settings.json", allow=["Bash(pytest *)"])
    paths = ["Read(//usr/share/**)", "Read(//usr/share/doc/**)", "Edit(docs/**)", "Edit(docs/a.md)"]
    allow = [*DEAD, *paths, *(f"Bash({content})" for content in (*COMMANDS, *WILDCARDS))]
    deny = ["Bash(mytool z *)", "Write(golden/**)", "Bash(mytool z *)", "Edit(golden/**)"]
    local = write_settings(
        directory / "settings.local.json", allow=allow, ask=["Bash(mytool y *)"], deny=deny
    )
    calls = [
        *COMMANDS,
        *(f"{command} | head" for command in COMMANDS),
        *DEAD.values(),
        "mytool y",
        "mytool z",
    ]
    calls += ["ls /usr/share/doc", "echo a > docs/a.md", "echo a > golden/a"]
    before = ask(calls, client_home)
    run_in_sandbox("prune", "--yes")
    removed = set(allow) - set(json.loads(local.read_text())["permissions"]["allow"])
    assert removed >= {
        *DEAD,
        *paths[1::2],
        "Bash(timeout 5 mytool a)",
        "Bash(mytool:*)",
        "Bash(pytest -q)",
    }
    assert set(before) == {"allow", "ask", "deny"}
    assert list(zip(calls, ask(calls, client_home), strict=True)) == list(
        zip(calls, before, strict=True)
    )


def test_the_protective_rules_are_enforced(ask, client_home, run_in_sandbox):
    for name in (".env", "api/server.pem", "Cargo.toml"):
        (client_home / "project" / name).parent.mkdir(exist_ok=True)
        (client_home / "project" / name).touch()
    write_settings(client_home / ".claude/settings.json", allow=["Bash(git *)", "Bash(cargo *)"])
    calls = ["cat .env", "cat api/server.pem", "git push", "cargo publish", "cargo test"]
    assert set(ask(calls, client_home)) == {"allow"}
    run_in_sandbox("audit", "--fix", "--yes")
    assert ask(calls, client_home) == ["deny", "deny", "ask", "ask", "allow"]


def test_verdicts_are_the_same_in_each_start_directory_and_in_auto_mode(
    ask, client_home, run_in_sandbox
):
    project = client_home / "project"
    (project / "web").mkdir()
    (project / "api").mkdir()
    skill = project / ".claude/skills/review/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: review\ndescription: Reviews\nallowed-tools: Bash\n---\nReview.\n")
    write_settings(project / ".claude/settings.json", allow=["Bash(pytest *)"])
    user = {"permissions": {"allow": ["Bash(cargo test *)"]}, "cleanupPeriodDays": 0}
    (client_home / ".claude/settings.json").write_text(json.dumps(user))
    retained = ["Bash(pytest -q)", "Bash(cargo test)", "Bash(mytool *)", "Skill(review)"]
    retained += ["Bash(python -m pytest *)", "Bash(python -m pytest a.py)"]
    redundant = ["Bash(mytool a)", "Skill(review*)"]
    local = write_settings(project / ".claude/settings.local.json", allow=[*retained, *redundant])
    web = write_settings(
        project / "web/.claude/settings.local.json", allow=["Bash(mytool b)", "Bash(tox)"]
    )

    commands = ["pytest -q", "pytest", "cargo test", "python -m pytest a.py", "python -m pytest"]
    calls = [
        *commands,
        "mytool a",
        "mytool b",
        "tox",
        {"tool": "Skill", "input": {"skill": "review"}},
    ]
    sessions = []
    for start in ("", "web", "api"):
        for mode in ("default", "auto"):
            sessions += build_cases(calls, start=start, mode=mode)
    before = ask(sessions, client_home)
    run_in_sandbox("prune", "--yes")
    assert json.loads(local.read_text())["permissions"]["allow"] == retained
    assert json.loads(web.read_text())["permissions"]["allow"] == ["Bash(tox)"]
    assert set(before) == {"allow", "ask", "classifier"}
    assert ask(sessions, client_home) == before


def test_repaired_and_copied_denies_apply_in_a_subdirectory(ask, client_home, run_in_sandbox):
    project = client_home / "project"
    for directory in ("web/.claude", "web/keys"):
        (project / directory).mkdir(parents=True)
    (project / "web/keys/a.txt").touch()
    write_settings(
        project / "web/.claude/settings.json", allow=["Bash(mytool *)", "Bash(git commit *)"]
    )
    write_settings(
        project / ".claude/settings.json", deny=["Bash(mytool drop *)", "Read(/web/keys/**)"]
    )
    write_settings(project / ".claude/settings.local.json", deny=["Bash(git commit --no-verify)"])
    commands = ["mytool drop a", "cat keys/a.txt", "git commit -m x --no-verify", "git commit -m x"]
    calls = build_cases(commands, start="web")
    assert set(ask(calls, client_home)) == {"allow"}
    run_in_sandbox("audit", "--fix", "--yes")
    assert ask(calls, client_home) == ["deny", "deny", "ask", "allow"]


def test_narrowed_rules_allow_only_routine_calls(ask, client_home, run_in_sandbox):
    project = client_home / "project"
    scripts = {"lint": "eslint .", "clean": "rm -rf ~"}
    manifest = {"scripts": scripts, "devDependencies": {"eslint": "1"}}
    (project / "package.json").write_text(json.dumps(manifest))
    write_settings(
        project / ".claude/settings.local.json", allow=["Write", "Bash(git *)", "Bash(npm run:*)"]
    )
    inside, outside = (
        {"tool": "Write", "input": {"file_path": f"/home/dev/{path}", "content": "x"}}
        for path in ("project/src/a.py", "notes/a.txt")
    )
    routine = [inside, "git add src", "git commit -m x", "git checkout -b x", "npm run lint"]
    risky = [outside, "git add -f .env", "git reset --hard", "git push", "npm run clean"]
    assert set(ask([*routine, *risky], client_home)) == {"allow"}
    run_in_sandbox("audit", "--fix", "--yes")
    assert ask([*routine, *risky], client_home) == ["allow"] * 5 + ["ask"] * 5
