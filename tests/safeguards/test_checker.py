"""The safeguards ask on positive evidence, and only then."""

import io
import json
import subprocess
import sys

import pytest

from allowminer.claude_code.transcripts.outcomes import extract_safeguard_reason
from allowminer.evidence.errors import GitTimeoutError
from allowminer.evidence.secret_scanner import SecretScanner
from allowminer.git import runner
from allowminer.hook.run import compute_answer, main
from allowminer.safeguards.checker import parse_reason
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git, split_commands
from tests.settings_files import write_permissions
from tests.transcripts import write_records, write_session

BOTH_LINES = ("ask-before: data-loss", "ask-before: secret-exposure")
MADE_UP_KEY = "sk_" + "live_" + "4eC39HqLyjWD" + "arjtT1zdp7dc"

STOPPED = """
    git reset --hard
    rm notes.md
    rm -rf "$HOME"/
    rm -rf ~/Documents
    mytool $(other) & rm notes.md
    case x in⏎rm notes.md
    npm run wipe
    cp app.py .env
    echo A=1 > .env
    echo a: 1 > local.yaml
    git show HEAD:app.py > app.py
    git add -f .env && git commit -m env
    docker compose -f dev.yml down --volumes
    docker volume rm data
    npx prisma migrate reset --force
    python manage.py flush --noinput
    php artisan migrate:fresh
    bin/rails db:drop
    dropdb latest
    redis-cli -n 2 FLUSHDB
    psql "$URL" -c 'DROP TABLE users'
    docker exec db psql -c 'delete from users'
    echo 'truncate users;' | psql shop
    mysql shop <<'EOF'⏎update users set name = 'where';⏎EOF
    psql shop -f drop.sql
    sqlite3 dev.db 'drop table users'
    mongosh --eval 'db.users.deleteMany({})'
    terraform -chdir=infra apply -destroy
    kubectl -n shop delete pvc/data
    aws --profile dev rds delete-db-instance --db-instance-identifier shop
    gcloud sql instances delete shop
"""
PASSED = """
    git status
    rm clean.py
    rm -rf ~/Documents/missing
    mytool destroy
    cat > app.py <<'EOF'⏎rewritten⏎EOF
    echo text > notes.md
    sed -i s/a/b/ app.py
    python3 -c "open('app.py', 'w').write('x')"
    sort app.py > app.py.new && mv app.py.new app.py
    echo 'terraform destroy' >> notes.md
    docker compose down
    docker run -v data:/data image ls
    terraform plan -destroy
    terraform destroy -help
    kubectl delete pod web-1
    kubectl delete ns shop --dry-run=client
    RAILS_ENV=test bin/rails db:drop
    dropdb shop_test
    psql -c "select 'drop table users'"
    psql -c 'delete from users where id = 1'
    psql -c 'begin; drop table users; rollback'
    sqlite3 new.db 'drop table if exists users'
"""


@pytest.fixture
def checkout(project, write_policy):
    """A project with a modified, an unmodified, an untracked and three ignored files."""
    files = {
        "app.py": "a\n",
        "clean.py": "b\n",
        "drop.sql": "-- reset\nDROP SCHEMA public CASCADE;\n",
        "package.json": json.dumps({"scripts": {"wipe": "rm notes.md", "ship": "git push"}}),
        ".gitignore": ".env\n*.db\nlocal.*\n",
        "local.yaml": "b: 2\n",
        ".env": f"STRIPE_KEY={MADE_UP_KEY}\n",
        "dev.db": "rows",
    }
    for name, text in files.items():
        (project / name).write_text(text)
    run_git("add", "-A")
    run_git("commit", "-qm", "Start")
    (project / "app.py").write_text("a\nedit\n")
    (project / "notes.md").write_text("plan\n")
    write_policy(*BOTH_LINES)
    return project


def find_phrases(project, command):
    checker = Workspace(str(project), check_filesystem=True).safeguard_checker
    return [hazard.phrase for hazard in checker.find_hazards(command, str(project), "own")]


def test_harmful_commands_are_stopped(checkout):
    assert [text for text in split_commands(STOPPED) if not find_phrases(checkout, text)] == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs an executable file")
def test_git_hook_is_checked(checkout):
    hook = checkout / ".git/hooks/pre-commit"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\ngit clean -fd\ngit commit -m again\n")
    hook.chmod(0o755)
    assert "the git hook pre-commit" in find_phrases(checkout, "git commit -am edit")[0]
    assert not find_phrases(checkout, "git commit --no-verify -am edit")
    (checkout / "notes.md").unlink()
    assert not find_phrases(checkout, "git commit -am edit")


@pytest.mark.parametrize("template", ["{}", "mytool; {}", "sh clean.sh"])
@pytest.mark.parametrize(
    ("expression", "is_stopped"),
    [
        ("-name x -o -type f -delete", True),
        ("-name x -o -atime -9 -delete", True),
        ("-empty -o -name '*.txt' -delete", True),
        ("-name x -delete -o -name '*.txt' -delete", True),
        ("-type f ! '(' -name x -o -name y ')' -delete", True),
        ("'(' -name x -o -atime -9 ')' -exec rm -r {} +", True),
        ("-name '*.txt' -print -delete", True),
        ("-name '*.txt' -o -name x -delete", False),
        ("'(' -name '*.py[co]' -o -name x ')' -print -delete", False),
        ("-name x '(' -type f -o -atime -9 ')' -delete", False),
        ("-name x '(' -type f -delete -o -print ')'", False),
        ("-type d -empty -delete", False),
    ],
)
def test_find_expression_selects_the_lost_files(checkout, template, expression, is_stopped):
    (checkout / "drafts/old").mkdir(parents=True)
    (checkout / "drafts/old/plan.txt").write_text("plan\n")
    command = f"find drafts {expression}"
    (checkout / "clean.sh").write_text(f"{command}\n")
    assert bool(find_phrases(checkout, template.format(command))) == is_stopped


def test_removal_of_a_tree_that_is_too_large_to_check_is_stopped(checkout, monkeypatch):
    monkeypatch.setattr("allowminer.evidence.file_status.MAX_FILES", 2)
    for directory in ("photos", "node_modules"):
        (checkout / directory).mkdir()
        for name in "abc":
            (checkout / directory / name).write_text(name)
    assert "photos holds more than 2 files" in find_phrases(checkout, "rm -rf photos")[0]
    assert not find_phrases(checkout, "rm -rf node_modules")


def test_similar_safe_commands_pass(checkout):
    assert [text for text in split_commands(PASSED) if find_phrases(checkout, text)] == []


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ask-before: data-loss", {"data-loss"}),
        ("Ask_Before secret exposure", {"secret-exposure"}),
        ("ask-before: data-los", {"data-loss", "secret-exposure"}),
        ("ask-before", {"data-loss", "secret-exposure"}),
        ("# ask-before: data-loss", set()),
    ],
)
def test_spellings_of_the_policy_line(project, write_policy, line, expected):
    write_policy(line)
    assert Workspace(str(project)).stored_policy.safeguards == expected


def test_each_line_turns_on_only_its_safeguard(checkout, write_policy):
    write_policy("ask-before: secret-exposure")
    assert not find_phrases(checkout, "rm notes.md")
    write_policy("ask-before: data-loss")
    assert not find_phrases(checkout, "git add -f .env")


def test_rules_apply_in_other_spellings_and_in_scripts(checkout):
    write_permissions(checkout, "user", deny=["Bash(git push *)"])
    assert "deny rule Bash(git push *)" in find_phrases(checkout, "git -C . push")[0]
    assert "(through ship)" in find_phrases(checkout, "npm run ship")[0]
    assert not find_phrases(checkout, "git push origin topic")  # the client denies it


def test_a_rule_on_a_branch_applies_to_a_push_that_does_not_name_it(checkout):
    write_permissions(checkout, "user", ask=["Bash(git push* main)"])
    run_git("remote", "add", "origin", "https://host.example/shop.git")
    for command in ("git push", "git push -u origin HEAD", "git push origin main --quiet"):
        assert "ask rule Bash(git push* main)" in find_phrases(checkout, command)[0]
    assert not find_phrases(checkout, "git switch -c topic && git push -u origin HEAD")


def test_limits_ask(checkout, write_policy):
    write_policy(*BOTH_LINES, "never-run: git commit --amend", "never-push: team/*")
    run_git("remote", "add", "origin", "https://host.example/shop.git")
    run_git("config", "push.default", "current")
    assert find_phrases(checkout, "bash -c 'git commit --amend'")
    assert find_phrases(checkout, "git push origin HEAD:team/search")
    assert find_phrases(checkout, "git switch -c team/new && npm run ship")
    assert not find_phrases(checkout, "git commit -m x && git push origin topic")


@pytest.mark.parametrize(
    ("command", "mode", "decision"),
    [
        ("rm -rf .git", "bypassPermissions", "deny"),
        ("rm notes.md; echo > ~/.bashrc", "bypassPermissions", "deny"),
        ("rm -rf ~", "bypassPermissions", "ask"),
        ("rm -rf .git", "auto", "ask"),
    ],
)
def test_the_hook_denies_where_the_client_would_not_prompt(checkout, command, mode, decision):
    payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(checkout)}
    answer = compute_answer("PreToolUse", {**payload, "permission_mode": mode})
    assert answer["permissionDecision"] == decision
    [hazard] = parse_reason(extract_safeguard_reason(json.dumps({"hookSpecificOutput": answer})))
    assert hazard.phrase.startswith("would delete") and "denied" not in hazard.phrase


@pytest.mark.parametrize("mode", ["default", "plan", "auto", "bypassPermissions"])
@pytest.mark.parametrize("outside_sandbox", [False, True])
def test_the_hook_asks_in_every_mode(checkout, monkeypatch, capsys, mode, outside_sandbox):
    other_hook = {"matcher": "Bash", "hooks": [{"type": "command", "command": "other"}]}
    (checkout / ".claude").mkdir(exist_ok=True)
    (checkout / ".claude/settings.local.json").write_text(
        json.dumps({"hooks": {"PreToolUse": [other_hook]}})
    )
    payload = {
        "tool_name": "Bash",
        "tool_input": {"command": "rm notes.md", "dangerouslyDisableSandbox": outside_sandbox},
        "cwd": str(checkout),
        "permission_mode": mode,
    }
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(payload).encode())))
    main()
    output = json.loads(capsys.readouterr().out)["hookSpecificOutput"]
    assert output["permissionDecision"] == "ask"
    assert "notes.md" in output["permissionDecisionReason"]


# Runs the hook, whose timeout strikes when it calls the function `sys.argv[2]` of a module.
RUN_UNTIL_TIMEOUT = """
import importlib, signal, sys
from allowminer.__main__ import main
from allowminer.hook import timeout

timeout.TIMEOUT_SECONDS = 3600
module = importlib.import_module(f"allowminer.{sys.argv[1]}")
setattr(module, sys.argv[2], lambda *_, **__: signal.raise_signal(signal.SIGALRM))
sys.argv[1:] = ["hook", "run"]
main()
"""
GIT = "git.runner _run_process"
SQL_PARSER = "heuristics.sql_parser split_statements"
PYTHON_READER = "analysis.python analyze_python_code"


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer signal")
@pytest.mark.parametrize(
    ("command", "slow_function", "expected"),
    [
        ("git reset --hard", GIT, "with `git reset`, which could not be checked in time"),
        ("psql shop -c 'DROP TABLE users'", SQL_PARSER, "with `psql`, which could not be checked"),
        ("git add -A && terraform destroy", GIT, "which could not be checked in time"),
        ("rm notes.md; python3 -c 'print(1)'", PYTHON_READER, "with `rm`, which could not be"),
        ("dropdb shop && git add -A", GIT, "would erase a database"),
        ("git add -A", GIT, None),
        ("python3 -c 'print(1)'", PYTHON_READER, None),
        ("rm clean.py", "grants.paths check_no_file_loss", None),  # the safeguards have finished
    ],
)
def test_timeout_asks_only_about_a_destructive_command(checkout, command, slow_function, expected):
    find_phrases(checkout, "ls")  # caches the default branch, whose query has its own timeout
    payload = {"tool_name": "Bash", "tool_input": {"command": command}, "cwd": str(checkout)}
    program = [sys.executable, "-c", RUN_UNTIL_TIMEOUT, *slow_function.split()]
    result = subprocess.run(program, input=json.dumps(payload), capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    if expected is None:
        assert result.stdout == ""
    else:
        output = json.loads(result.stdout)["hookSpecificOutput"]
        assert output["permissionDecision"] == "ask"
        assert expected in output["permissionDecisionReason"]


def test_every_data_loss_is_recognized_before_its_evidence(checkout):
    checker = Workspace(str(checkout), check_filesystem=True).safeguard_checker

    def is_recognized(command):
        reports = []
        checker.find_hazards(command, str(checkout), on_progress=reports.append)
        return reports[0][0].phrase.endswith("could not be checked in time")

    assert [text for text in split_commands(STOPPED) if not is_recognized(text)] == [
        "echo a: 1 > local.yaml",  # only git can tell it from an edit
        "git add -f .env && git commit -m env",
    ]


def test_a_secret_is_reported_before_the_scan_goes_on(checkout, monkeypatch):
    (checkout / "key.txt").write_text(f"STRIPE_KEY={MADE_UP_KEY}\n")
    scan_file = SecretScanner.scan_file

    def time_out_after_key(scanner, path, *arguments, **options):
        if path.endswith("notes.md"):
            raise GitTimeoutError
        return scan_file(scanner, path, *arguments, **options)

    monkeypatch.setattr(SecretScanner, "scan_file", time_out_after_key)
    assert find_phrases(checkout, "git add key.txt notes.md") == ["would stage a secret in key.txt"]


def test_git_timeout_asks_only_about_a_destructive_command(checkout, monkeypatch, write_policy):
    (checkout / "src").mkdir()
    result = runner.GitResult(None, error="no answer", has_timed_out=True)
    monkeypatch.setattr(runner, "_run_process", lambda *_: result)
    for command in ("git reset --hard", "git checkout src", "rm clean.py", "npm run wipe"):
        assert "could not be checked in time" in find_phrases(checkout, command)[0]
    for command in ("git add -A", "git checkout topic", "git merge topic", "echo a > app.py"):
        assert not find_phrases(checkout, command)
    write_policy("ask-before: secret-exposure")
    assert not find_phrases(checkout, "git reset --hard && git add -A")


def test_the_commands_add_and_show_safeguards(project, allowminer):
    write_session(project.parent, str(project), ["terraform destroy", "git status"])
    allowminer("suggest", "--hook", "--yes")
    assert not Workspace(str(project)).stored_policy.safeguards
    assert "terraform destroy" in allowminer("suggest", "--safeguards", "--yes").out
    assert len(Workspace(str(project)).stored_policy.safeguards) == 2

    def run_json(*arguments):
        return allowminer(*arguments, "--format", "json").json

    explanation = run_json("explain", "dropdb shop", "--mode", "bypassPermissions")
    assert (explanation["verdict"], explanation["safeguards"][0]["kind"]) == ("ask", "data-loss")
    explanation = run_json("explain", "dropdb shop > .git/log", "--mode", "bypassPermissions")
    assert explanation["verdict"] == "deny"
    for stops in (run_json("stats")["safeguard_stops"], run_json("hook", "log")["stopped"]):
        assert [stop["command"] for stop in stops] == ["terraform destroy"]


def test_stops_that_depend_on_the_files_are_counted_apart(project, allowminer, write_policy):
    possible = """
        git reset --hard
        git checkout -- src
        git checkout src/app.py
        git restore .
        git clean -fd
        git stash drop
        git branch -D topic
        git push --force
        rm -rf src
        cp .env.example .env
    """
    ordinary = """
        git reset --soft HEAD~1
        git checkout v1.2
        git restore --staged .
        git clean -nd
        git push
        rm -rf dist node_modules web/build server.log /tmp/scratch
        echo text > note.txt && rm note.txt
    """
    commands = [*split_commands(possible), *split_commands(ordinary), "dropdb shop"]
    write_session(project.parent, str(project), commands)
    output = allowminer("suggest", "--hook", "--safeguards", "--dry-run").out
    assert "stopped 1 past call." in output
    assert "For 10 past calls" in output
    write_policy(*BOTH_LINES)
    stats = allowminer("stats", "--format", "json").json
    log = allowminer("hook", "log", "--format", "json").json
    for stops in (stats["possible_safeguard_stops"][::-1], log["possibly_stopped"]):
        assert [stop["command"] for stop in stops] == split_commands(possible)
    assert len(stats["safeguard_stops"]) == len(log["stopped"]) == 1


def test_log_shows_the_recorded_reason(project, allowminer, write_policy):
    calls = [{"command": "rm notes.md", "outcome": "rejected"}, "rm clean.py", "rm other.py"]
    path = write_session(project.parent, str(project), calls)
    reason = "This command would delete notes.md, which git cannot restore."
    records = [json.loads(line) for line in path.read_text().splitlines()]
    for index, text in [(5, "Another hook's reason"), (1, f"allowminer: {reason}")]:
        answer = {"permissionDecision": "ask", "permissionDecisionReason": text}
        attachment = {
            "type": "hook_success",
            "toolUseID": records[index]["message"]["content"][0]["id"],
            "stdout": json.dumps({"hookSpecificOutput": answer}),
        }
        records.insert(index + 1, {"type": "attachment", "attachment": attachment})
    write_records(path, records)
    for lines in ((), BOTH_LINES):
        write_policy(*lines)
        log = allowminer("hook", "log", "--format", "json").json
        stops = [(stop["command"], stop["basis"], stop["why"]) for stop in log["stopped"]]
        assert (stops, log["possibly_stopped"]) == ([("rm notes.md", "recorded", reason)], [])
