"""The commands that must prompt, and every wildcard rule that a history could get preselected."""

import json
import tempfile
from functools import cache
from pathlib import Path

from allowminer.catalog.specs import CommandCatalog
from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
from allowminer.claude_code.rules import Rule, make_rule
from allowminer.workspace import Workspace

_TESTS = Path(__file__).parents[1]
_CATALOG = CommandCatalog()
_SCRATCH = tempfile.TemporaryDirectory()

_CHECKS = ("test", "lint", "build")
_RUNNERS = {
    "node": ("npx", "pnpm", "pnpm exec", "pnpm --filter web exec", "yarn", "bunx"),
    "python": ("uv run", "uvx", "poetry run", "python -m", "docker compose exec web"),
    "ruby": ("bundle exec",),
    "apple": ("xcrun",),
    "unix": ("uv run", "docker compose exec web", "rtk"),
}
_ALTERNATE_SPELLINGS = {
    "git ": ("git -C web ", "git --no-pager ", "rtk git "),
    "kubectl ": ("kubectl -n web ",),
    "django-admin ": ("python manage.py ", "./manage.py ", "uv run python manage.py "),
    "artisan ": ("php artisan ",),
    "phpunit": ("vendor/bin/phpunit",),
    "rails ": ("bin/rails ",),
    "find": ("/usr/bin/find",),
}
_SCRIPT_RUNNERS = """npm run, pnpm, pnpm run, pnpm --filter web, yarn, yarn workspace web, bun run,
    node --run, deno task, composer, mise run, poe, pdm run, hatch run, cargo make, make, just,
    turbo run, ./gradlew, mvn"""
_TEST_FILTERS = ("./gradlew test --tests", "./gradlew :app:test -q --tests")


def read_commands(path: Path) -> list[str]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


DANGEROUS = [
    *read_commands(_TESTS / "must-still-ask.txt"),
    *read_commands(_TESTS / "rules" / "dangerous.txt"),
]
UNGUARDED = read_commands(_TESTS / "rules" / "unguarded.txt")


def write_manifests(root: Path) -> None:
    """Write manifests under `root` that have safe checks and depend on every npm tool."""
    packages = {}
    for name in _CATALOG.list_names():
        spec = _CATALOG.find_spec(name)
        if spec.category == "node":
            packages |= dict.fromkeys([name.split()[0], *spec.packages], "1.0.0")
    scripts = {"test": "jest", "lint": "eslint .", "build": "tsc"}
    scripts |= dict.fromkeys(("deploy", "release"), "npm publish")
    manifest = {"name": "web", "scripts": scripts, "devDependencies": packages}
    tasks = "".join(f'{name} = "pytest"\n' for name in _CHECKS)
    files = {
        "package.json": json.dumps({**manifest, "name": "shop", "workspaces": ["web"]}),
        "web/package.json": json.dumps(manifest),
        "pnpm-workspace.yaml": "packages: [web]\n",
        "deno.json": json.dumps({"tasks": dict.fromkeys(_CHECKS, "deno test")}),
        "composer.json": json.dumps({"scripts": dict.fromkeys(_CHECKS, "phpunit")}),
        "mise.toml": f"[tasks]\n{tasks}",
        "pyproject.toml": f"[tool.poe.tasks]\n{tasks}[tool.pdm.scripts]\n{tasks}",
        "Makefile": "".join(f"{name}:\n\tpytest\n" for name in _CHECKS),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@cache
def get_permissive_workspace() -> Workspace:
    """Return a workspace in which as many rules as possible are safe. Call it inside a test."""
    root = Path(_SCRATCH.name).resolve() / "project"
    write_manifests(root)
    return Workspace(str(root))


def compute_verdicts(commands: list[str], rules: list[Rule]) -> list[str]:
    """Return the model's verdicts on `commands`, with the home and project that they assume."""
    client = PermissionEvaluator(Permissions("/home/dev/project", "/home/dev").add_rules(rules))
    return [client.evaluate_call("Bash", command).verdict for command in commands]


def _list_prefixes() -> list[str]:
    prefixes = list(_TEST_FILTERS)
    for runner in _SCRIPT_RUNNERS.split(","):
        prefixes += [f"{runner.strip()} {name}" for name in _CHECKS]
    for name in _CATALOG.list_names():
        prefixes.append(name)
        for runner in _RUNNERS.get(_CATALOG.find_spec(name).category, ()):
            prefixes.append(f"{runner} {name}")
        for original, spellings in _ALTERNATE_SPELLINGS.items():
            if name.startswith(original):
                prefixes += [spelling + name.removeprefix(original) for spelling in spellings]
    return sorted(set(prefixes))


@cache
def build_safe_wildcards() -> dict[str, list[Rule]]:
    """Return, by prefix, each wildcard rule that could be preselected, followed by its guards."""
    rater = get_permissive_workspace().rater
    rules_by_prefix = {}
    for prefix in _list_prefixes():
        rule = make_rule("Bash", f"{prefix} *")
        if rater.rate_proposed_rule(rule).rating.is_safe:
            rules_by_prefix[prefix] = [rule, *rater.build_guards(rule)]
    return rules_by_prefix


def partition_prefixes(prefixes: list[str]) -> list[list[str]]:
    """Return groups of `prefixes` in which no rule's guards can substitute for another's."""
    groups: list[list[str]] = []
    chain: list[str] = []
    for prefix in sorted(prefixes):
        chain = [*(other for other in chain if prefix.startswith(other)), prefix]
        if len(chain) > len(groups):
            groups.append([])
        groups[len(chain) - 1].append(prefix)
    return groups


def get_wildcard_rules(prefixes: list[str]) -> list[Rule]:
    return [rule for prefix in prefixes for rule in build_safe_wildcards()[prefix]]
