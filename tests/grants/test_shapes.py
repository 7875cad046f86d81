"""A grant for a program, a request or a label approves only the shape that it stores."""

import pytest

from allowminer.grants.bot_commands import has_bot_command
from allowminer.grants.policy import read_policy
from tests.hook.fixtures import run_git

APPROVED_AND_REFUSED_BY_LINE = {
    "run-program: acme sync NUMBER --plan [--env dev] [--limit NUMBER]": (
        ["acme sync 4 --plan", "acme sync 5 --limit 2 --env dev --plan"],
        [
            *("acme sync 4", "acme sync --plan", "acme sync 4 --plan --env eu"),
            *("acme sync 4 --plan=0", "acme sync 4 --plan 0", "acme sync 4 all --plan"),
        ],
    ),
    "run-program: acme logs run_<id> --level={info|warn} [--branch <name>]": (
        [
            "acme logs run_681f9e7f9f0bfebe --level=info",
            "acme logs run_01M7ZXM5BY5RGVYF --level=warn --branch fix/cart",
            "acme logs run_681f9e7f --branch cart --level=warn",
        ],
        [
            *("acme logs run_all --level=info", "acme logs job_681f9e7f --level=info"),
            *("acme logs run_681f9e7f --level=debug", "acme logs run_681f9e7f"),
            "acme logs run_681f9e7f --level=info --branch main",
            "acme logs run_681f9e7f --level=info --branch prod-eu",
            "acme logs run_681f9e7f --level=info --branch --all",
            "acme logs run_681f9e7f --level=info --branch cart now",
        ],
    ),
    "run-program: acme <words> --help": (
        ["acme --help", "acme jobs add --help", "acme run --help"],
        [
            *("acme jobs add", "acme jobs --help add", "acme jobs -- --help", "acme wipe --help"),
            *("acme run job --help", "acme jobs 4 --help", "acme jobs --all --help", "acme"),
        ],
    ),
    "run-program: acme <words>": ([], ["acme jobs"]),
    "run-program: ./tool <words> --help": ([], ["./tool up --help"]),
    "run-program: acme show run_681f9e7f": (
        ["acme show run_681f9e7f"],
        ["acme show run_681f9e70"],
    ),
    "run-program: acme eval runs --repo .": (
        ["acme eval runs --repo ."],
        ["acme eval runs --repo . 'a; b'"],
    ),
    "run-program: acme eval dev PATH": (["acme eval dev evals/cart"], []),
    "run-program: acme eval rm PATH": ([], ["acme eval rm src/app.py"]),
    "run-program: acme eval TEXT": ([], ["acme eval 'step(1)'"]),
    "run-program: acme find --query TEXT --repo .": (["acme find --repo . --query 'a b'"], []),
    "run-program: docker compose up -d [--build]": (
        ["docker compose up -d", "docker compose up --build -d 2>&1 | tail -3"],
        [
            *("docker compose up -d backfill", "docker compose up -d --remove-orphans"),
            *("docker compose -f compose.eu.yml up -d", "docker --context eu compose up -d"),
            *("DOCKER_CONTEXT=eu docker compose up -d", "cd src && docker compose up -d"),
            *("sudo docker compose up -d", "docker context use eu && docker compose up -d"),
        ],
    ),
    "run-program: docker compose up -V": ([], ["docker compose up -V"]),
    "run-program: docker compose down": ([], ["docker compose down"]),
    "localhost-write: POST localhost:3000/orders/*": (
        ["curl -d '{}' localhost:3000/orders/7", "curl -X POST http://127.0.0.1:3000/orders/12/"],
        [
            *("curl -d '' localhost:3000/orders/7/void", "curl -d '' localhost:3001/orders/7"),
            *("curl -X PUT localhost:3000/orders/7", "curl -d '' localhost:3000/orders/all"),
            "curl -d '' 'localhost:3000/orders/7?mode=replace'",
            "curl -d _method=DELETE localhost:3000/orders/7",
            "curl -X POST -H 'X-HTTP-Method-Override: DELETE' localhost:3000/orders/7",
            "curl -d @README.md localhost:3000/orders/7",
        ],
    ),
    "localhost-write: POST localhost:3000/bulk -d action=pin -d ids -d note": (
        [
            """curl localhost:3000/bulk -d '{"action": "pin", "ids": [1, 2], "note": "a b"}'""",
            """curl localhost:3000/bulk -d @- <<< '{"action": "pin", "ids": [], "note": ""}'""",
            "curl localhost:3000/bulk -d 'ids=4&note=for+later' -d action=pin",
        ],
        [
            """curl localhost:3000/bulk -d '{"action": "void", "ids": [1], "note": "a b"}'""",
            """curl localhost:3000/bulk -d '{"action": "pin", "ids": "all", "note": "a b"}'""",
            """curl localhost:3000/bulk -d '{"action": "pin", "note": "a b"}'""",
            "curl localhost:3000/bulk -d 'action=pin&ids=4&note=delete+them'",
            "curl localhost:3000/bulk -d 'action=pin&ids=4&note=a+b&everyone=1'",
        ],
    ),
    "localhost-write: POST localhost:3000/graphql -d query": (
        ["""curl localhost:3000/graphql -d '{"query": "{ orders(first: 2) { id } }"}'"""],
        ["""curl localhost:3000/graphql -d '{"query": "mutation { voidOrders { count } }"}'"""],
    ),
    "localhost-requests": (
        ["curl -L localhost:3000/a"],
        ["curl -d x localhost:3000/a", "curl localhost:3000/actuator/env"],
    ),
    "pull-request-label: add bug": (
        ["gh pr edit 4 --add-label Bug"],
        ["gh pr edit 4 --add-label bug,go", "gh pr edit 4 --remove-label bug"],
    ),
}


@pytest.mark.parametrize("line", APPROVED_AND_REFUSED_BY_LINE)
def test_line_approves_only_its_shape(get_refusal, write_policy, line):
    run_git("remote", "add", "origin", "git@github.com:acme/shop.git")
    write_policy(line, "pull-requests")
    approved, refused = APPROVED_AND_REFUSED_BY_LINE[line]
    assert [command for command in approved + refused if not get_refusal(command)] == approved


@pytest.mark.parametrize("variable", ["DOCKER_HOST", "DOCKER_CONTEXT", "COMPOSE_FILE"])
def test_compose_shape_requires_the_default_daemon_and_file(
    get_refusal, write_policy, monkeypatch, variable
):
    write_policy("run-program: docker compose up -d")
    monkeypatch.setenv(variable, "eu")
    assert get_refusal("docker compose up -d")


@pytest.mark.parametrize(
    "text",
    [
        *("/terraform apply", "Thanks\n  /close", ".deploy", "!snapshot", "@dependabot rebase"),
        *("Please @mergifyio queue", "atlantis apply", "Done.\n\nterrakube apply -p app"),
        "retest this please",
    ],
)
def test_bot_command_is_detected(text):
    assert has_bot_command(text, is_comment=True)


@pytest.mark.parametrize(
    "text",
    [
        *("done", "Fixed in 3f2a9c1", "/api/cart is faster.", "![shot](a.png)", "Thanks, @sam!"),
        *(".github/ci.yml changed.", "Bumped @types/node too.", "Run:\n\n```\nnpm test\n```"),
    ],
)
def test_prose_is_no_bot_command(text):
    assert not has_bot_command(text, is_comment=True)


@pytest.mark.parametrize("version", [1, 2])
def test_line_without_effect_in_an_older_version_stays_without_effect(tree, version):
    ineffective_lines = [
        *("run-program: acme deploy", "run-program: acme ls --all", "run-program: acme ls [-a]"),
        *("localhost-page: localhost:3000/reset", "localhost-write: POST localhost:3000/a"),
    ]
    lines = ["run-program: acme plan --dry-run", *ineffective_lines]
    policy = read_policy(str(tree), {"version": version, "projects": {"*": lines}})
    assert ([grant.text for grant in policy.grants], policy.invalid_limits) == (lines[:1], ())
