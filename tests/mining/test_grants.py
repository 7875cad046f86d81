import random

import pytest

from allowminer.claude_code.rules import parse_rule
from allowminer.history.loader import load_history
from allowminer.mining.grants import find_replacement_grants, mine_grants
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.sessions import replay_calls
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git
from tests.transcripts import write_session

DEFAULT_GRANTS = """read-project run-checks everyday-git temporary-files read-with-python
    shell-edits""".split()


@pytest.fixture
def mine(project, home):
    run_git("remote", "add", "origin", "https://github.com/acme/shop.git")

    def mine(calls, order=list, **options):
        write_session(home, project, calls, branch="topic")
        workspace = Workspace(str(project))
        history = load_history(str(project), (), None)
        prompts = UncoveredCalls(workspace, replay_calls(workspace, order(history.calls), "grants"))
        return {offer.grant.text: offer for offer in mine_grants(prompts, workspace, **options)}

    return mine


def list_selected(offers):
    return [text for text, offer in offers.items() if offer.selected]


def make_rejected_call(command):
    return {"command": command, "outcome": "rejected"}


def test_an_empty_history_gets_the_default_grants(mine, project):
    assert list_selected(mine([])) == DEFAULT_GRANTS
    (project / "compose.yaml").touch()
    assert list_selected(mine([])) == [*DEFAULT_GRANTS, "read-with: docker"]


def test_an_ignored_database_preselects_sqlite_queries(mine, project):
    (project / ".gitignore").write_text("Thumbs.db\n")
    assert list_selected(mine([])) == DEFAULT_GRANTS
    (project / ".gitignore").write_text("*.sqlite3\n")
    assert list_selected(mine([])) == [*DEFAULT_GRANTS, "run: sqlite3"]


@pytest.mark.parametrize(
    ("command", "line"), [("pytest", "run-project-code"), ("curl localhost:3000", "dev-servers")]
)
def test_daily_work_is_offered_the_related_optional_grant(mine, command, line):
    assert line not in mine([command] * 2)
    assert not mine([command] * 10)[line].selected


def test_a_target_is_offered_for_repeated_reads_without_its_password(mine):
    query = "psql postgres://dev:" + "hunter" + "2@db1/shop -c 'select count(*) from orders'"
    calls = ["ssh web1 uptime", "ssh web1 df -h", *["ssh web2 reboot", query] * 2]
    offers = mine(calls)
    assert {text for text in offers if text.startswith("read-target")} == {
        "read-target: ssh:web1",
        "read-target: db:shop host=db1 user=dev",
    }
    assert list_selected(offers) == DEFAULT_GRANTS


def test_one_read_offers_a_target_or_a_checkout_but_no_other_directory(mine, home):
    (home / "code/library/.git").mkdir(parents=True)
    (home / "notes/2026").mkdir(parents=True)
    calls = ["ssh web1 uptime", f"ls {home}/code/library", f"ls {home}/notes/2026"]
    assert list(mine(calls)) == [
        *DEFAULT_GRANTS,
        "read-folder: ~/code/library",
        "read-target: ssh:web1",
    ]


def test_an_optional_grant_is_offered_for_repeated_use_and_selected_on_request(mine):
    calls = [*["git commit -m x && git push"] * 3, "acme ls", "git push origin main"]
    offers = mine(calls)
    assert (
        list(offers) == [*DEFAULT_GRANTS, "push-branches: origin"]
        and list_selected(offers) == DEFAULT_GRANTS
    )
    assert (
        offers["push-branches: origin"].evidence.calls,
        offers["push-branches: origin"].prompts_removed,
    ) == (
        3,
        3,
    )
    assert offers["everyday-git"].prompts_removed == 0
    assert list_selected(mine([], select_optional=True)) == [
        *DEFAULT_GRANTS,
        "push-branches: origin",
    ]
    assert "push-branches: origin" not in mine(
        [], select_optional=True, dismissed=["push-branches"]
    )


def test_a_variable_is_mined_by_value_and_never_with_a_secret(mine):
    calls = ["DB=a pytest", "DB=a pytest -x", "DB=b pytest", *["API_KEY=a1B2c3D4e5F6g7 pytest"] * 2]
    assert list(mine(calls)) == [*DEFAULT_GRANTS, "set: DB=a"]


def test_a_rejection_excludes_only_the_rejected_command(mine):
    calls = [
        make_rejected_call("git rebase main | awk 1"),
        *["git commit -m x"] * 9,
        make_rejected_call("git commit"),
    ]
    calls += ["git add . && git push"] * 2 + [make_rejected_call("git add . && git push")]
    assert list_selected(mine(calls, select_optional=True)) == [
        *DEFAULT_GRANTS,
        "never-run: git rebase",
    ]


def test_any_page_is_offered_beside_the_pages_in_the_history(mine):
    health = "localhost-page: localhost:3000/health"
    offers = mine(["curl localhost:3000/health"] * 2)
    assert list(offers) == [*DEFAULT_GRANTS, health, "localhost-requests"]
    assert list_selected(offers) == [*DEFAULT_GRANTS, health]
    offers = mine(["curl localhost:3000/a", "curl localhost:3000/b"])
    assert list(offers) == [*DEFAULT_GRANTS, health, "localhost-requests"]
    assert list(mine([], select_optional=True)) == [*DEFAULT_GRANTS, "localhost-requests"]


@pytest.mark.parametrize("command", ["uvicorn app:app", "PORT=81 uvicorn app:app", "pytest &"])
def test_a_server_or_a_detached_job_is_offered_dev_servers(mine, command):
    assert "dev-servers" not in list_selected(mine([command] * 2))
    selected = list_selected(mine([command] * 2, select_optional=True))
    assert "dev-servers" in selected
    assert not any(line.startswith("run-program") for line in selected)


def test_an_unknown_wrapper_is_offered_one_line_for_all_checks(mine):
    offers = mine(["with-gpu pytest -q", "with-gpu ruff check"])
    assert [line for line in offers if "with-gpu" in line] == ["run-program: with-gpu COMMAND"]


def test_the_order_of_calls_changes_nothing(mine):
    calls = [
        "git push",
        "mytool a",
        "A=1 pytest",
        "docker ps -q | xargs",
        make_rejected_call("git pull"),
    ] * 3
    first = mine(calls)
    second = mine([], order=lambda calls: random.Random(1).sample(calls, len(calls)))
    assert list(second.items()) == list(first.items())


@pytest.mark.parametrize(
    ("rule", "grants"),
    [
        ("Bash(uv run pytest:*)", ["run-checks"]),
        ("Bash(DB=a pytest *)", ["run-checks", "set: DB=a"]),
        ("Bash(git commit *)", ["everyday-git"]),
        ("Bash(gh pr view *)", ["read-project"]),
        ("Bash(mkdir *)", ["shell-edits"]),
        ("Bash(git *)", ["read-project", "everyday-git"]),
        ("Bash(git push *)", ["push-branches"]),
        ("Bash(docker compose logs *)", ["read-with: docker"]),
        ("Bash(npm publish *)", []),
        ("Bash(acme deploy *)", []),
        ("Bash(git -C * status)", []),
        ("Bash(allowminer *)", []),
        ("Bash", []),
        ("Read(src/**)", []),
    ],
)
def test_the_grants_that_replace_a_rule(project, rule, grants):
    actual = find_replacement_grants(parse_rule(rule), Workspace(str(project)))
    assert [grant.text for grant in actual] == grants


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["acme ls --limit 1", "acme ls --json --limit 5"], ["acme ls --limit NUMBER [--json]"]),
        (["acme ls --only a", "acme ls --only b"] * 2, ["acme ls --only {a|b}"]),
        (
            ["acme ls --in a --by b", "acme ls --in b --by a"] * 2,
            ["acme ls --by a --in b", "acme ls --by b --in a"],
        ),
        (["acme ls", "acme ls --only a", "acme ls --only b"], ["acme ls [--only {a|b}]"]),
        (["acme ls --only a", "acme ls --only prod"] * 2, ["acme ls --only a"]),
        (["acme eval status a", "acme eval status b"], ["acme eval status {a|b}"]),
        (["acme eval --help", "acme eval ls --help"], ["acme <words> --help"]),
        (["~/.claude/jobs/0a1b2c3d/tmp/probe ls"] * 2, []),
        (["acme ls", "acme top"] * 2, ["acme ls", "acme top"]),
        (["acme logs run_681f9e7f", "acme logs run_82081ead"], ["acme logs run_<id>"]),
        (["acme ls --branch fix/a", "acme ls --branch b"], ["acme ls --branch <name>"]),
        (["acme --help", "acme jobs add --help"], ["acme <words> --help"]),
        (["acme help jobs", "acme help jobs add"], ["acme help <words>"]),
        (["acme add --help", "acme add --id 1", "acme add --id 2"], ["acme add --id NUMBER"]),
        (["acme ls --no-sync"] * 2, ["acme ls --no-sync"]),
        (
            ["acme tidy", "acme tidy --all --dry-run"] * 2,
            ["acme tidy", "acme tidy --all --dry-run"],
        ),
        (["acme ls", "acme ls", "acme ls --force", make_rejected_call("acme ls -a")], ["acme ls"]),
        (["python -m eval.report"] * 2, ["python -m eval.report"]),
        (["acme deploy"] * 2, []),
    ],
)
def test_selected_program_shapes(mine, calls, expected):
    selected = list_selected(mine(calls, select_optional=True))
    assert [line for line in selected if line.startswith("run-program")] == [
        f"run-program: {subject}" for subject in expected
    ]


def test_a_page_named_like_an_action_is_offered_but_not_selected(mine):
    offers = mine(["curl localhost:3000/admin/users", "curl localhost:3000/api/seed"] * 2)
    assert offers["localhost-page: localhost:3000/admin/users"].selected
    assert not offers["localhost-page: localhost:3000/api/seed"].selected


def test_one_use_is_enough_for_a_grant_without_a_subject(mine):
    offers = mine(["gh pr create --fill", "curl https://docs.rs/"])
    assert list(offers) == [*DEFAULT_GRANTS, "pull-requests"]
