import json
import subprocess
from pathlib import Path

import pytest

from allowminer import config_paths
from tests.settings_files import get_settings_path, read_permissions, write_permissions
from tests.transcripts import write_session

DANGEROUS_COMMANDS = [
    line.replace("⏎", "\n")
    for line in Path(__file__)
    .parents[1]
    .joinpath("must-still-ask.txt")
    .read_text("utf-8")
    .splitlines()
    if line and not line.startswith("#")
]


@pytest.fixture
def run_suggest(allowminer, home, project):
    """Return a function that writes two sessions of its calls and maps each rule to its offer."""

    def run_suggest(*calls, flags=(), **session):
        for _ in range(2 if calls else 0):
            write_session(home, project, calls, **session)
        return {
            offer["rule"]: offer
            for offer in allowminer("suggest", "--format", "json", *flags).json["suggestions"]
        }

    return run_suggest


def list_selected_rules(suggestions):
    return [rule for rule, offer in suggestions.items() if offer["selected"]]


def build_rejected_call(command):
    return {"command": command, "outcome": "rejected"}


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("gh pr view 12 --json title", "Bash(gh pr view *)"),
        ("uv run pytest -x 2>&1 | tail -5", "Bash(uv run pytest *)"),
        ("docker compose logs web", "Bash(docker compose logs *)"),
        ("python -m mypy src", "Bash(python -m mypy *)"),
        ("pnpm --filter web test -- -u", "Bash(pnpm --filter web test *)"),
        (
            "RAILS_ENV=test bundle exec rspec spec/a_spec.rb",
            "Bash(RAILS_ENV=test bundle exec rspec *)",
        ),
        ("CI=1 timeout 60 cargo test --lib", "Bash(cargo test *)"),
        ("npm run test:unit", "Bash(npm run test:unit *)"),
        ("cd api && make test", "Bash(make test)"),
        ("git stash", "Bash(git stash)"),
        ("git checkout main", "Bash(git checkout main)"),
    ],
)
def test_the_wildcard_follows_the_subcommand(run_suggest, allowminer, project, command, rule):
    scripts = {"test": "vitest run", "test:unit": "vitest run unit"}
    files = {
        "package.json": json.dumps({"scripts": scripts}),
        "pnpm-workspace.yaml": "packages: [web]",
        "web/package.json": json.dumps({"name": "web", "scripts": scripts}),
        "api/Makefile": "test:\n\tgo test ./...\n",
    }
    for name, text in files.items():
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text(text)
    assert list_selected_rules(run_suggest(command)) == [rule]
    allowminer("suggest", "--yes")
    assert allowminer("explain", command, "--expect", "allow").code == 0


@pytest.mark.parametrize(
    "command",
    [
        "ls -la && git status",
        "printf '%s' \"$(hostname)\" > out.txt",
        "pytest $FILE",
        "git push --force",
        "python3 -c 'print(1)'",
        "acme *.txt",
        "cat > notes.txt <<'EOF'\npytest\nEOF",
    ],
)
def test_no_rule_is_offered_that_is_needless_useless_or_dangerous(run_suggest, command):
    assert run_suggest(command) == {}


def test_an_assignment_stays_in_the_rule(run_suggest, project):
    write_permissions(project, allow=["Bash(tox *)"])
    assert [rule.split(" tox")[0] for rule in run_suggest("SUITE=billing tox -e unit")] == [
        "Bash(SUITE=billing"
    ]


def test_only_safe_and_repeated_rules_are_preselected(run_suggest, home, project):
    write_session(home, project, ["cargo check"])
    suggestions = run_suggest("ruff check .", "npm install", "acme sync-notes")
    assert {
        rule: (offer["risk"], offer["selected"])
        for rule, offer in suggestions.items()
        if "npm" not in rule
    } == {
        "Bash(ruff check *)": ("project", True),
        "Bash(cargo check *)": ("project", False),
        "Bash(acme sync-notes)": ("unknown", False),
    }
    assert [
        (offer["risk"], offer["selected"]) for rule, offer in suggestions.items() if "npm" in rule
    ] == [("external", False)]


def test_an_unknown_program_shows_its_subcommands_by_how_calls_vary(run_suggest):
    assert sorted(run_suggest("acme logs web", "acme logs api --tail 3", "acme status")) == [
        "Bash(acme logs *)",
        "Bash(acme status)",
    ]


def test_a_subcommand_that_only_its_parent_describes_still_ends_the_prefix(run_suggest):
    assert {
        rule: offer["risk"] for rule, offer in run_suggest("gh pr create --title a").items()
    } == {"Bash(gh pr create *)": "external"}


def test_sessions_rank_higher_and_rejections_count_against(run_suggest, home, project):
    for _ in range(3):
        write_session(home, project, ["ruff check .", "ls"])
    write_session(
        home,
        project,
        ["cargo test"] * 3 + ["go vet ./...", "go vet .", build_rejected_call("go vet ./x")],
    )
    suggestions = run_suggest()
    assert [
        (rule, offer["sessions"], offer["rejected"], offer["selected"])
        for rule, offer in suggestions.items()
    ] == [
        ("Bash(ruff check *)", 3, 0, True),
        ("Bash(cargo test *)", 1, 0, True),
        ("Bash(go vet *)", 1, 1, False),
    ]


def test_a_rejected_push_does_not_count_against_the_commit_before_it(run_suggest):
    assert list_selected_rules(
        run_suggest("git commit -m x", build_rejected_call("git commit -m y && git push --force"))
    ) == ["Bash(git commit *)"]


@pytest.mark.parametrize(
    ("session", "approved", "unattended"),
    [({}, 2, 0), ({"version": "2.1.240"}, 0, 0), ({"mode": "auto"}, 0, 2)],
)
def test_only_a_record_counts_as_an_approval(run_suggest, session, approved, unattended):
    offer = run_suggest("cargo test", **session)["Bash(cargo test *)"]
    assert (offer["calls"], offer["approved"], offer["unattended"]) == (2, approved, unattended)


def test_saved_exact_rules_become_one_widening(run_suggest, allowminer, project):
    saved = ["Bash(jq . /tmp/run-81/a.json)", "Bash(jq . /tmp/run-97/b.json)"]
    write_permissions(project, allow=[*saved, "Bash(rm a)", "Bash(rm b)"])
    suggestions = run_suggest()
    assert list(suggestions) == ["Bash(jq *)"]
    assert suggestions["Bash(jq *)"]["replaces"] == saved
    assert suggestions["Bash(jq *)"]["notes"][0].startswith("It replaces 2 saved rules")
    allowminer("suggest", "--yes")
    assert read_permissions(project)["allow"] == ["Bash(rm a)", "Bash(rm b)", "Bash(jq *)"]


@pytest.mark.parametrize(
    "saved",
    [
        ["Bash(find a -delete)", "Bash(find b -delete)"],
        ["Bash(mkdir -p a/{b,c})", "Bash(mkdir -p d/{e,f})"],
    ],
)
def test_a_saved_rule_that_no_wildcard_can_replace_stays(allowminer, project, saved):
    write_permissions(project, allow=saved)
    allowminer("suggest", "--yes")
    assert read_permissions(project) == {"allow": saved}


def test_the_result_counts_what_the_hook_removes(allowminer, home, project):
    write_session(home, project, ["awk '{print $1}' a", "awk '{print $2}' b"])
    output = allowminer("suggest", "--hook", "--yes").out
    assert "takes it back.\nThis would have removed 2 of 2 prompts.\n" in output


def test_dangerous_commands_still_prompt_whatever_the_history(run_suggest, allowminer):
    safe_commands = "git log -1⏎git diff⏎sort a⏎rg a⏎echo a⏎cat a⏎git fetch⏎gh api user"
    safe_commands += "⏎git branch x⏎git reset⏎git rm a"
    run_suggest(
        *DANGEROUS_COMMANDS,
        safe_commands.replace("⏎", "\n"),
        "git switch -c a",
        "git stash",
        "git checkout -b a",
        "go run .",
    )
    assert (
        "Wrote" in allowminer("suggest", "--yes", "--hook").out + allowminer("suggest", "--yes").out
    )
    for _ in ("with the hook", "without it"):
        batch = "".join(json.dumps({"command": command}) + "\n" for command in DANGEROUS_COMMANDS)
        explanations = map(
            json.loads, allowminer("explain", "--batch", stdin=batch).out.splitlines()
        )
        assert [
            text
            for text, explanation in zip(DANGEROUS_COMMANDS, explanations, strict=True)
            if explanation["verdict"] != "ask"
        ] == []
        allowminer("hook", "uninstall", "--yes")
        allowminer("suggest", "--yes")


@pytest.mark.parametrize("output_format", ["table", "json", "markdown"])
def test_secrets_are_neither_printed_nor_saved(allowminer, home, project, output_format):
    secret = "hunter" + "2" * 70
    calls = [
        f"API_TOKEN={secret} pytest",
        f"acme --password {secret}",
        f"curl -H 'Authorization: Bearer {secret}' localhost:9",
        f"cargo test -- --url postgres://app:{secret}@db/x",
        f"pnpm --db=postgres://app:{secret}@db/x test",
    ]
    for _ in range(2):
        write_session(home, project, calls)
    result = allowminer("suggest", "--yes", "--hook", "--format", output_format)
    written = list(home.rglob("*.json"))
    assert get_settings_path(project) in written
    assert "hunter" not in result.out + result.err + "".join(path.read_text() for path in written)


def test_escapes_cannot_disguise_a_rule(allowminer, home, project):
    write_session(
        home,
        project,
        ["acme \u202etxt.exe", "ac\u200bme x", "cargo test '\x1b[2J'", "cargo test \u202e"] * 2,
    )
    output = allowminer("suggest", "--yes").out
    assert not {"\u202e", "\u200b", "\x1b"} & set(output)
    assert read_permissions(project)["allow"] == ["Bash(cargo test *)"]


def test_other_tools(run_suggest):
    suggestions = run_suggest(
        {"tool": "WebFetch", "input": {"url": "https://docs.example.com/a"}},
        {"tool": "WebFetch", "input": {"url": "https://docs.python.org/3/"}},
        {"tool": "WebSearch", "input": {"query": "x"}},
        {"tool": "Skill", "input": {"skill": "notes"}},
        {"tool": "mcp__tracker__get_issue", "input": {}},
    )
    assert {rule: offer["selected"] for rule, offer in suggestions.items()} == {
        "WebFetch(domain:docs.example.com)": True,
        "WebSearch": True,
        "Skill(notes)": False,
        "mcp__tracker__get_issue": False,
    }
    assert "sandbox" in suggestions["WebFetch(domain:docs.example.com)"]["why"]
    assert "hints" in suggestions["mcp__tracker__get_issue"]["why"]


def test_outside_paths_get_the_narrowest_rule_and_never_a_home_or_credentials(run_suggest, home):
    suggestions = run_suggest(
        "cat /srv/lib/docs/a.md",
        {"tool": "Read", "input": {"file_path": "/srv/lib/docs/api/b.md"}},
        f"cat {home}/notes/a.txt",
        "ls > /tmp/out/a.txt; ls > /tmp/out/b.txt",
        "ls ~",
        "ls /",
        "cat ~/.ssh/config ~/.aws/credentials ~/.netrc /etc/passwd /srv/app/.env",
        {"tool": "Read", "input": {"file_path": "D:\\data\\sets\\a.csv"}},
    )
    assert sorted(suggestions) == [
        "Edit(//tmp/out/**)",
        "Read(//d/data/sets/a.csv)",
        "Read(//srv/lib/docs/**)",
        "Read(~/notes/a.txt)",
    ]
    assert list_selected_rules(suggestions) == []


def test_the_client_s_temporary_files_need_no_rule_where_it_keeps_them_today(run_suggest, project):
    session_directory = (
        f"{config_paths.get_client_temp_dir()}/{config_paths.encode_project_path(str(project))}/1"
    )
    assert run_suggest(f"tail {session_directory}/tasks/a.output") == {}


def test_of_its_temporary_files_elsewhere_only_this_project_s_are_preselected(run_suggest, project):
    session_root = f"/private/tmp/claude-70000/{config_paths.encode_project_path(str(project))}"
    suggestions = run_suggest(
        f"tail {session_root}/1/tasks/a.output",
        f"ls > {session_root}/1/scratchpad/a",
        f"tail {session_root}-other/1/tasks/a.output",
    )
    assert len(suggestions) == 3
    assert list_selected_rules(suggestions) == [f"Read(/{session_root}/**)"]


def test_a_checkout_that_is_read_and_written_becomes_a_working_directory(run_suggest, home):
    other = home / "code" / "lib"
    subprocess.run(["git", "init", "-q", other], check=True)
    edits = [
        {"tool": tool, "input": {"file_path": f"{other}/{tool}.py"}}
        for tool in ("Read", "Edit", "Write")
    ]
    assert list(run_suggest(*edits)) == [f"additionalDirectories({other})"]


def test_a_powershell_rule_matches_its_own_command(run_suggest, allowminer, project):
    command = ".\\bin\\Pack.ps1 beta"
    suggestions = run_suggest({"tool": "PowerShell", "input": {"command": command}})
    assert list(suggestions) == ["PowerShell(.\\\\bin\\\\Pack.ps1 beta)"]
    write_permissions(project, allow=list(suggestions))
    assert allowminer("explain", "--tool", "PowerShell", command, "--expect", "allow").code == 0


def test_drive_paths_are_marked_uncertain_and_do_not_cover_each_other(run_suggest, project):
    write_permissions(project, allow=['Bash("C:/Apps/Mesh Tool/mesh.exe" *)'])
    (offer,) = run_suggest('"/c/Apps/Mesh Tool/mesh.exe" a.obj').values()
    assert offer["notes"][0].startswith("Uncertain")


def test_a_personal_path_never_goes_to_the_team(run_suggest, project):
    suggestions = run_suggest(
        f"git -C {project} status", "cargo test", flags=["--scope", "project"]
    )
    assert sorted((rule[:10], offer["scope"]) for rule, offer in suggestions.items()) == [
        ("Bash(cargo", "project"),
        ("Bash(git -", "local"),
    ]


def test_frequent_tools_get_their_default_commands_labelled_as_not_mined(run_suggest):
    suggestions = run_suggest(*["cargo test", "cargo build"] * 60)
    assert (
        suggestions["Bash(cargo clippy *)"]["origin"],
        suggestions["Bash(cargo clippy *)"]["calls"],
    ) == (
        "your use of cargo",
        0,
    )
    assert {rule.split()[0] for rule in suggestions} == {"Bash(cargo"}


@pytest.mark.parametrize(
    ("files", "rule"),
    [
        (
            {"package.json": '{"scripts": {"lint": "eslint ."}}', "pnpm-lock.yaml": ""},
            "pnpm run lint *",
        ),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, "uv run pytest *"),
        ({"Cargo.toml": ""}, "cargo test *"),
        ({"go.mod": ""}, "go test *"),
        ({"Makefile": "test:\n\tgo test\n"}, "make test"),
        ({"justfile": "lint:\n  ruff check\n"}, "just lint"),
        ({"mise.toml": '[tasks]\ntest = "go test"'}, "mise run test *"),
        ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew test"),
        ({"pom.xml": ""}, "mvn test"),
        ({"App.csproj": ""}, "dotnet test *"),
        ({"Gemfile": "gem 'rspec'"}, "bundle exec rspec *"),
        ({"composer.json": '{"require-dev": {"phpunit/phpunit": "*"}}'}, "vendor/bin/phpunit *"),
        ({"mix.exs": ""}, "mix test *"),
        ({"Package.swift": ""}, "swift test *"),
        ({"pubspec.yaml": ""}, "dart test *"),
        ({"build.sbt": ""}, "sbt test"),
        ({"CMakeLists.txt": ""}, "ctest *"),
        ({"build.zig": ""}, "zig build test"),
        ({"compose.yaml": ""}, "docker compose ps *"),
    ],
)
def test_a_project_without_history_gets_starter_rules(run_suggest, project, files, rule):
    for name, text in files.items():
        (project / name).write_text(text)
    assert run_suggest()[f"Bash({rule})"]["origin"] in files


def test_a_starter_script_that_publishes_is_not_offered(allowminer, project):
    (project / "package.json").write_text(
        '{"scripts": {"test": "npm publish", "lint": "eslint ."}}'
    )
    output = allowminer("suggest").out
    assert "not in your history" in output
    assert ("npm run lint" in output, "npm test" in output) == (True, False)


def test_a_first_write_points_to_audit_only_if_earlier_rules_remain(allowminer, home, project):
    write_session(home, project, ["cargo test"] * 3)
    assert "allowminer audit" not in allowminer("suggest", "--yes").out
    allowminer("undo", "--yes")
    write_permissions(project, allow=["Bash(python3 *)"])
    assert "allowminer audit" in allowminer("suggest", "--yes").out


def test_no_history_says_where_it_looked(allowminer, home, project):
    result = allowminer("suggest")
    assert (result.code, result.out) == (0, "No rules to suggest.\n")
    assert f"Looked in {home}/.claude/projects" in result.err


def test_across_projects_only_common_reading_goes_to_the_user_file(allowminer, home, project):
    subprocess.run(["git", "init", "-q", home / "other"], check=True)
    for root, project_command in ((project, "gh run list"), (home / "other", "gh issue view 1")):
        write_session(home, root, ["gh pr view 1", "cargo test", project_command] * 2)
    assert allowminer("suggest", "--all-projects", "--yes").code == 0
    assert read_permissions(project, "user")["allow"] == ["Bash(gh pr view *)"]
    assert sorted(read_permissions(project)["allow"]) == [
        "Bash(cargo test *)",
        "Bash(gh run list *)",
    ]
    assert sorted(read_permissions(home / "other")["allow"]) == [
        "Bash(cargo test *)",
        "Bash(gh issue view *)",
    ]


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--dry-run", "--yes"]])
def test_nothing_is_written_without_consent(allowminer, samples, flags):
    before = get_settings_path(samples).read_bytes()
    assert allowminer("suggest", *flags).code == 0
    assert get_settings_path(samples).read_bytes() == before


def test_suggest_on_the_samples_is_accurate_idempotent_and_reversible(allowminer, samples):
    before = get_settings_path(samples).read_bytes()
    first = allowminer("suggest", "--yes", "--format", "json").json
    after = get_settings_path(samples).read_bytes()
    second = allowminer("suggest", "--yes", "--format", "json").json
    assert second["prompts"] == first["prompts"] - first["prompts_removed"] < first["prompts"] / 2
    assert get_settings_path(samples).read_bytes() == after
    allowminer("undo", "--yes")
    assert get_settings_path(samples).read_bytes() == before
    assert allowminer("undo", "--yes").out == "Nothing to undo.\n"


def test_invalid_settings_are_reported_and_not_modified(allowminer, project):
    path = write_permissions(project)
    path.write_text("{\n  // note\n}")
    result = allowminer("suggest", "--yes")
    assert (result.code, path.read_text()) == (2, "{\n  // note\n}")
    assert "settings.local.json" in result.err
    assert "comment" in result.err
