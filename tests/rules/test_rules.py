import json

import pytest

from allowminer import config_paths
from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import parse_pattern, parse_rule
from allowminer.errors import UserError
from allowminer.rules.risk import RuleRater
from allowminer.workspace import Workspace


def make_rater(project, *restrictions):
    rules = tuple(parse_rule(text, "ask") for text in restrictions)
    return RuleRater(
        PermissionEvaluator(Permissions(str(project), "/home/dev", rules)),
        Workspace(str(project)).bash_rater,
    )


@pytest.mark.parametrize(
    ("rule", "risk"),
    [
        ("Bash(gh pr view *)", "read"),
        ("Bash(docker compose logs:*)", "read"),
        ("Bash(pnpm --filter web test *)", "project"),
        ("Bash(APP_ENV=test cargo test *)", "project"),
        ("Bash(RAILS_ENV=production bundle exec rspec)", "external"),
        ("Bash(make test)", "project"),
        ("Bash(acme sync-notes *)", "unknown"),
        ("Bash(npm install *)", "external"),
        ("Bash(make test *)", "dangerous"),
        ("Bash(uv run *)", "dangerous"),
        ("Bash(npm run *)", "dangerous"),
        ("Bash(git log *)", "dangerous"),
        ("Bash(git -C * status)", "dangerous"),
        ("Bash(FOO=* pytest *)", "dangerous"),
        ("Bash(* --version)", "dangerous"),
        ("Bash(python -c ' *)", "dangerous"),
        ("Bash(env/Scripts/python.exe:*)", "dangerous"),
        ("Bash(scripts/*)", "dangerous"),
        ("Bash(git st*)", "dangerous"),
        ("Bash(LD_PRELOAD=x.so ls)", "dangerous"),
        ("Bash", "dangerous"),
        ("PowerShell(*)", "dangerous"),
        ("PowerShell(Remove-Item *)", "dangerous"),
        ("PowerShell(Select-Object *)", "read"),
        ("Read(~/**)", "dangerous"),
        ("Read(//c/Users/dev/**)", "dangerous"),
        ("Read(~/.ssh/**)", "dangerous"),
        ("Read(~/.cargo/registry/src/**)", "read"),
        ("Read(//srv/lib/**)", "unknown"),
        ("Edit(docs/**)", "project"),
        ("WebFetch(domain:docs.example.com)", "read"),
        ("WebFetch(domain:raw.githubusercontent.com)", "unknown"),
        ("mcp__tracker", "external"),
        ("mcp__tracker__get_issue", "unknown"),
    ],
)
def test_a_rule_is_rated_by_the_worst_that_it_admits(project, rule, risk):
    (project / "Makefile").write_text("test:\n\tpytest\n")
    (project / "pnpm-workspace.yaml").write_text("packages: [web]\n")
    (project / "web").mkdir()
    (project / "web/package.json").write_text('{"name": "web", "scripts": {"test": "vitest"}}')
    rule = parse_rule(rule)
    rating = make_rater(project).rate_saved_rule(rule)
    assert rating.risk == risk
    assert (
        rule.tool != "Bash"
        or not rating.example
        or parse_pattern(rule.content or "*").matches(rating.example)
    )


def test_the_example_is_one_that_no_ask_rule_catches(project):
    assert (
        make_rater(project).rate_saved_rule(parse_rule("Bash(git *)")).example == "git push --force"
    )
    assert (
        not make_rater(project, "Bash(git push *)")
        .rate_saved_rule(parse_rule("Bash(git *)"))
        .example.startswith("git push")
    )


@pytest.mark.parametrize(
    ("rule", "risk", "prompted", "allowed"),
    [
        ("Bash(git log *)", "read", ["--output=x", "-p --output x"], ["--oneline"]),
        (
            "Bash(git checkout -b *)",
            "project",
            ["x -f", "x -qf", "x --force"],
            ["fix-f origin/main"],
        ),
    ],
)
def test_guards_lower_the_risk(project, rule, risk, prompted, allowed):
    rule = parse_rule(rule)
    guards = [guard.text for guard in make_rater(project).build_guards(rule)]
    guarded = make_rater(project, *guards)
    client = PermissionEvaluator(guarded.client.permissions.add_rules([rule]))
    verdicts = [
        client.evaluate_call("Bash", rule.content.replace("*", words)).verdict
        for words in [*prompted, *allowed]
    ]
    assert verdicts == ["ask"] * len(prompted) + ["allow"] * len(allowed)
    assert guarded.rate_saved_rule(rule).risk == risk


@pytest.mark.parametrize(
    ("file", "text", "command", "risk"),
    [
        ("package.json", {"test": "vitest run"}, "npm test", "project"),
        ("package.json", {"test": "vitest run && npm publish"}, "npm test", "external"),
        ("package.json", {"test": "vitest", "posttest": "git push"}, "pnpm run test", "external"),
        (
            "package.json",
            {"test": "npm run a", "a": "npm run test; npm publish"},
            "yarn test",
            "external",
        ),
        ("web/package.json", {"lint": "git reset --hard"}, "pnpm --filter web lint", "dangerous"),
        ("package.json", {"build": "rm -rf dist && tsc"}, "npm run build", "project"),
        ("package.json", {"build": "rm -rf src && tsc"}, "npm run build", "dangerous"),
        ("package.json", {"tidy": "prettier --write ."}, "npm run tidy", "project"),
        ("package.json", {}, "npm run db:reset", "dangerous"),
        (
            "Makefile",
            "GO := go\ntest: vet\n\t@$(GO) test ./...\nvet:\n\tgo vet ./...\n",
            "make test",
            "project",
        ),
        ("Makefile", "test: up\n\tgo test\nup:\n\t-git push\n", "make test", "external"),
        ("justfile", "check:\n    cargo publish\n", "just check", "external"),
        (
            "mise.toml",
            '[tasks.test]\ndepends = ["x"]\n[tasks.x]\nrun = "npm publish"\n',
            "mise run test",
            "external",
        ),
        (
            "pyproject.toml",
            '[tool.poe.tasks]\ntest = "twine upload dist/x"\n',
            "poe test",
            "external",
        ),
    ],
)
def test_a_script_is_judged_by_what_it_runs(project, file, text, command, risk):
    (project / file).parent.mkdir(exist_ok=True)
    (project / file).write_text(
        text if isinstance(text, str) else "\ufeff" + json.dumps({"scripts": text})
    )
    assert make_rater(project).rate_saved_rule(parse_rule(f"Bash({command})")).risk == risk


def write_user_catalog(home, text):
    directory = home / config_paths.get_programs_dir()
    directory.mkdir(parents=True)
    (directory / "mine.toml").write_text(text)


def test_users_add_their_own_programs(project, home):
    write_user_catalog(
        home, '[[command]]\nnames = ["acme logs"]\nrisk = "read"\nwhy = "shows logs"\n'
    )
    assert [
        make_rater(project).rate_saved_rule(parse_rule(f"Bash({prefix} *)")).risk
        for prefix in ("acme logs", "acme")
    ] == [
        "read",
        "unknown",
    ]


def test_a_wrong_entry_names_its_file_and_key(project, home):
    write_user_catalog(home, '[[command]]\nnames = ["acme"]\nrisk = "safe"\nwhy = "x"\n')
    with pytest.raises(UserError, match=r"mine\.toml: .*\['acme'\].*'safe'.*risk"):
        make_rater(project)
