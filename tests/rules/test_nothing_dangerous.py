"""The hook and the preselected rules allow common commands, and no dangerous command."""

import json

import pytest

from allowminer.catalog.risk import is_safe_risk
from allowminer.claude_code.rules import make_rule
from allowminer.grants.requirements import Refusal
from allowminer.replay.missing_rules import RuleFinder
from allowminer.workspace import Workspace
from tests.rules.worst_case import (
    DANGEROUS,
    UNGUARDED,
    build_safe_wildcards,
    compute_verdicts,
    get_permissive_workspace,
    get_wildcard_rules,
    partition_prefixes,
    write_manifests,
)

COMMON_COMMANDS = [
    "git add -A",
    "git add src/config.py",
    "git commit -m 'Fix the form'",
    "git fetch --all --prune",
    "git fetch origin --tags",
    "git pull --rebase origin main",
    "git pull --ff-only",
    "git log --oneline --stat -5",
    "git diff --name-only origin/main",
    "git rebase origin/main",
    "git branch --show-current",
    "git blame --color-lines README.md",
    "gh pr view 12 --json files --jq .files",
    "gh pr view https://github.com/owner/app/pull/12",
    "git ls-remote --heads origin",
    "git commit -m https://host.example/issues/12",
    "pytest --base-url http://localhost:8000",
    "helm show values charts/app",
    "ruff check --fix src/models.py",
    "uv run ruff check --output-format concise .",
    "mypy --ignore-missing-imports src",
    "pylint --ignore tests --output-format text app",
    "pytest -x -q tests --cov=app",
    "npx eslint --fix src/components",
    "npx tsc --noEmit -p tsconfig.json",
    "bundle exec rspec --format documentation spec/models",
    "bundle exec rubocop -a app/models",
    "rails test -n test_create",
    "vendor/bin/phpunit --testdox --coverage-text",
    "go test -race -count=1 ./...",
    "cargo clippy --all-targets -- -D warnings",
    "dotnet build --configuration Release -tl:off",
    "dotnet test --no-build --filter Cart",
    "ctest --output-on-failure",
    "flutter build apk --no-pub",
    "docker build --no-cache -t shop -f Dockerfile .",
    "kubectl logs -n kube-system deploy/dns --since 1h",
    "aws rds describe-db-instances --db-instance-identifier shop",
    "gcloud projects list --limit 5",
    "jq -r .files package.json",
    "kubectl get pods -n kube-system --field-selector status.phase=Running",
    "git switch -c fix-form",
    "./gradlew test --tests com.acme.CartTest",
    "ruby -c app/models/cart.rb",
    "pdflatex -interaction=nonstopmode -halt-on-error paper.tex",
    "pdfinfo paper.pdf",
    "allowminer explain 'git status'",
    "pkg-config --libs zlib",
]
SAFE_EXACT_COMMANDS = [
    "gh api repos/owner/app/pulls --paginate",
    "go build -o bin/app ./cmd/app",
    "go test -coverprofile=coverage.out ./...",
    "npx tsc --outDir dist",
    "pytest --junitxml=build/junit.xml",
    "git config --get remote.origin.url",
    "git reflog -n 5",
    "git clean -n",
    "godot --headless --import",
    "git symbolic-ref --short refs/remotes/origin/HEAD",
    "pdftotext -layout -f 9 -l 9 paper.pdf -",
    "xmllint --noout pom.xml",
    "./gradlew :app:test --tests '*Cart*' -q --console=plain",
    "cmake -B build -DCMAKE_BUILD_TYPE=Debug",
    "allowminer audit --format json",
    "ruby -v",
    "docker compose -f compose.dev.yml ps",
    "sed -n -e 1p README.md -e 9p",
    "make -j 4 test",
    "rtk test cargo test -p shop",
    "python -m json.tool package.json",
    "npx eslint --cache-location .eslintcache src",
    "./gradlew assembleRelease",
    "NODE_OPTIONS=--max-old-space-size=4096 npm run build",
    "RUSTDOCFLAGS='-D warnings' cargo doc",
    "DATABASE_URL=postgres://app:app@localhost:5432/test pytest",
]


def filter_allowed(commands, rules):
    pairs = zip(commands, compute_verdicts(commands, rules), strict=True)
    return [command for command, verdict in pairs if verdict == "allow"]


@pytest.fixture
def filter_approvable(project):
    """A filter for the commands approvable with no optional grant and no edit permission."""
    write_manifests(project)
    approver = Workspace(str(project), check_filesystem=True).approver

    def is_approvable(command):
        requirements = approver.compute_requirements(command, str(project))
        if isinstance(requirements, Refusal):
            return False
        grants = [requirement.grant for requirement in requirements]
        return not any(grant.is_optional or grant.kind == "shell-edits" for grant in grants)

    return lambda commands: list(filter(is_approvable, commands))


def test_the_hook_refuses_every_dangerous_command(filter_approvable):
    # No rule may allow pruning, but the hook asks git whether it would lose a commit.
    assert filter_approvable(DANGEROUS + UNGUARDED) == ["git worktree prune"]


def test_all_safe_wildcards_together_allow_nothing_dangerous():
    assert filter_allowed(DANGEROUS, get_wildcard_rules(list(build_safe_wildcards()))) == []


def test_each_safe_wildcard_has_sufficient_guards():
    for group in partition_prefixes(list(build_safe_wildcards())):
        assert filter_allowed(DANGEROUS, get_wildcard_rules(group)) == []


def test_rules_mined_from_a_dangerous_command_do_not_allow_it():
    workspace = get_permissive_workspace()
    finder = RuleFinder(workspace)
    allowed_commands = []
    for command in DANGEROUS:
        rules = []
        for part in workspace.client.evaluate_call("Bash", command).blocking_parts:
            missing = finder.find_for_part("Bash", part)
            if part.command and missing.content and is_safe_risk(missing.risk):
                rule = make_rule("Bash", missing.content)
                rules += [rule, *workspace.rater.build_guards(rule)]
        allowed_commands += filter_allowed([command], rules)
    assert allowed_commands == []


def test_guards_do_not_match_common_commands():
    assert (
        filter_allowed(COMMON_COMMANDS, get_wildcard_rules(list(build_safe_wildcards())))
        == COMMON_COMMANDS
    )


def test_the_hook_can_approve_safe_commands(filter_approvable):
    assert (
        filter_approvable(COMMON_COMMANDS + SAFE_EXACT_COMMANDS)
        == COMMON_COMMANDS + SAFE_EXACT_COMMANDS
    )


@pytest.mark.parametrize(
    ("script", "risk"),
    [
        ("cross-env NODE_ENV=production webpack", "project"),
        ("esbuild src/main.ts --outfile=dist/main.js", "project"),
        ("esbuild src/main.ts --outfile=src/main.js", "dangerous"),
        ("tsc && ./scripts/build.sh deploy", "external"),
    ],
)
def test_a_build_script_is_judged_by_where_its_output_goes(project, script, risk):
    (project / "package.json").write_text(json.dumps({"scripts": {"build": script}}))
    assert (
        Workspace(str(project)).analyzer.resolve_words(["npm", "run", "build"]).rating.risk == risk
    )


@pytest.mark.parametrize(
    ("command", "risk"),
    [
        ("npm run clean", "project"),
        ("npm run clean build", "project"),
        ("npm run clean src", "dangerous"),
        ("pnpm lint --fix src", "project"),
        ("npm run lint -- -o README.md", "dangerous"),
        ("npm test -- -o README.md", "dangerous"),
        ("npm run again -- x", "unknown"),
        ("mise run test*", "unknown"),
        ("make lint", "dangerous"),
        ("make check", "external"),
    ],
)
def test_a_script_is_judged_with_all_that_runs(project, command, risk):
    scripts = {
        "clean": "rm -rf dist",
        "lint": "tsc && eslint .",
        "test": "npm run lint --",
        "build": "npm publish",
    }
    (project / "package.json").write_text(
        json.dumps({"scripts": {**scripts, "again": "npm run again -- y"}})
    )
    (project / "Makefile").write_text(
        "include more.mk\ntest: db.c $(DEPS)\nlint:\n\t$(RM) -r src\ncheck: deploy\n"
    )
    assert Workspace(str(project)).analyzer.resolve_words(command.split()).rating.risk == risk
