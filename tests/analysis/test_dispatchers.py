"""Scripts of package.json that are started by a program other than the package manager."""

import json

import pytest

from allowminer.analysis.analyzer import Analyzer
from tests.transcripts import write_session

DESTRUCTIVE = "rm -rf data && jest"


def write_manifest(project, scripts, **keys):
    dependencies = dict.fromkeys(["jest", "run-script-os", "concurrently"], "1")
    manifest = {"scripts": scripts, "devDependencies": dependencies, **keys}
    (project / "package.json").write_text(json.dumps(manifest))


def rate_command(project, command="npm test"):
    return Analyzer(str(project)).rate_text(command).assume_repeated_use()


@pytest.mark.parametrize(("text", "expected"), [(DESTRUCTIVE, "ask"), ("jest", "allow")])
@pytest.mark.parametrize("flags", [(), ("--hook",)])
def test_preselection_reads_the_dispatched_script(allowminer, home, project, flags, text, expected):
    write_manifest(project, {"test": "run-script-os", "test:default": text})
    for day in range(1, 5):
        write_session(home, project, ["npm test"] * 2, days_ago=day)
    allowminer("suggest", "--yes", *flags)
    result = allowminer("explain", "--batch", stdin='{"command": "npm test"}\n')
    assert json.loads(result.out)["verdict"] == expected


@pytest.mark.parametrize(
    ("dispatcher", "name"),
    [
        ("run-script-os", "test:darwin:linux"),
        ("tsc && cross-env CI=1 run-script-os --verbose", "test:win32"),
        ("npx run-script-os", "test:default"),
        ("sh -c 'tsc; run-script-os'", "test:nix"),
        ("node node_modules/run-script-os/index.js", "test:sunos"),
        ("per-env", "test:development"),
        ("by-node-env -p npm", "test:development"),
        ("unlisted-dispatcher", "test:any"),
        ("node scripts/pick.js", "test:linux"),
        ("if-env CI=1 && npm run one || jest", "one"),
        ("is-ci one two", "one"),
        ("unlisted-dispatcher 'one:*'", "one:a"),
        ("run-s 'one:**'", "one:a:b"),
        ("run-p 'one:{a,b}'", "one:b"),
        ("npm-run-all 'one:*(a|b)'", "one:b"),
        ("run-s 'one:?'", "one:b"),
        ("concurrently 'npm:one:*(!fix)'", "one:a"),
        ("concurrently node:one", "one"),
        ("concurrently deno:one", "one"),
        ("concurrently 'npm:lint && npm run one'", "one"),
    ],
)
def test_each_script_that_can_be_dispatched_is_read(project, dispatcher, name):
    write_manifest(project, {"test": dispatcher, "lint": "eslint .", name: DESTRUCTIVE})
    assert rate_command(project).risk == "dangerous"
    write_manifest(project, {"test": dispatcher, "lint": "eslint .", name: "jest"})
    assert rate_command(project).risk == "project"


def test_arguments_reach_the_dispatched_script(project):
    write_manifest(project, {"clean": "run-script-os", "clean:default": "rm -rf dist"})
    assert rate_command(project, "npm run clean -- src").risk == "dangerous"


def test_scripts_that_cannot_be_dispatched_do_not_count(project):
    scripts = {"test": "acme run && run-s 'lint:*'", "lint:a": "eslint ."}
    write_manifest(project, scripts | {"test:reset": DESTRUCTIVE, "ship": "npm publish"})
    assert rate_command(project).risk == "project"


def test_wireit_is_analyzed_behind_a_wrapper(project):
    wireit = {"test": {"command": DESTRUCTIVE}}
    write_manifest(project, {"test": "cross-env CI=1 wireit"}, wireit=wireit)
    assert rate_command(project).risk == "dangerous"


@pytest.mark.parametrize("text", ["nps test", "scripty", "better-npm-run test", "cross-os test"])
def test_an_opaque_dispatcher_stays_unknown_in_repeated_use(project, text):
    write_manifest(project, {"test": text})
    assert rate_command(project).risk == "unknown"


@pytest.mark.parametrize("runner", ["pnpm run", "pnpm run-script", "pnpm -r run", "pnpm"])
def test_a_regex_for_a_script_name_is_never_safe(project, runner):
    write_manifest(project, {"test": f"{runner} '/^one:.*/'", "one:a": DESTRUCTIVE})
    assert not rate_command(project).is_safe
