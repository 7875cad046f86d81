"""The risk of a task or script file, by how much of it is known."""

import json
import subprocess

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import AnalysisContext


@pytest.fixture
def create_analyzer(project):
    def create_analyzer(files=None, **scripts):
        manifest = {"scripts": scripts, "devDependencies": {"typescript": "5", "acme": "1"}}
        for name, text in {"package.json": json.dumps(manifest), **(files or {})}.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        return Analyzer(str(project))

    return create_analyzer


@pytest.mark.parametrize(
    ("name", "text", "risk", "repeated_risk"),
    [
        ("anything", "rm -rf dist && tsc", "project", "project"),
        ("release", "tsc", "project", "project"),
        ("test", "tsc && npm publish", "external", "external"),
        ("test", "acme run && git clean -fd", "dangerous", "dangerous"),
        ("test", "acme run; cd ../other && prettier --write .", "unknown", "unknown"),
        ("test", "acme run", "unknown", "project"),
        ("test", "node scripts/prepare.js && jest", "unknown", "project"),
        ("test", "git ls-files | xargs prettier --check", "unknown", "project"),
        ("test", "find . -name __pycache__ -exec rm -r {} +", "project", "project"),
        ("test", "find . -name '*.pyc' -o -name '*.py' -delete", "dangerous", "dangerous"),
        ("test", "node scripts/resetdb.js && jest", "dangerous", "dangerous"),
        ("test", "node scripts/run.js --prod", "external", "external"),
        ("tidy", "acme run", "unknown", "unknown"),
        ("test:db", "acme run", "dangerous", "dangerous"),
        ("test:prod", "jest", "external", "external"),
        ("test", "DATABASE_URL=$PROD_URL jest", "external", "external"),
        ("test", "DB_HOST=localhost jest", "project", "project"),
    ],
)
def test_the_risk_follows_what_is_known(create_analyzer, name, text, risk, repeated_risk):
    analyzer = create_analyzer(**{name: text})
    rating = analyzer.resolve_words(["npm", "run", name]).rating
    assert (rating.risk, rating.assume_repeated_use().risk) == (risk, repeated_risk)
    assert analyzer.rate_text(f"npm run {name}")[:2] == rating[:2]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({}, "npm run test:unit"),
        ({}, "pnpm --filter web test"),
        ({}, "make test"),
        ({}, "./scripts/test.sh"),
        ({}, "npx jest"),
        ({"package.json": "{"}, "npm test"),
        ({"test.sh": "acme run"}, "bash test.sh"),
        ({"test.js": ""}, "node test.js"),
    ],
)
def test_a_name_alone_is_never_safe(create_analyzer, files, command):
    assert (
        create_analyzer(files).resolve_words(command.split()).rating.assume_repeated_use().risk
        == "unknown"
    )


def test_npx_runs_what_the_project_depends_on(create_analyzer):
    risks = [
        create_analyzer().rate_text(f"npx {name}").risk for name in ("tsc", "acme", "nonesuch")
    ]
    assert risks == ["project", "unknown", "dangerous"]


@pytest.mark.parametrize(
    ("text", "risk"),
    [
        ("vitest run", "project"),
        ("acme run", "unknown"),
        ("rm -rf dist", "dangerous"),
        ("cat README.md", "dangerous"),
        ("rm -rf dist && tsc", "project"),
        ("make", "dangerous"),
    ],
)
def test_a_wildcard_is_rated_by_the_program_that_receives_it(create_analyzer, text, risk):
    wildcard_rating = (
        create_analyzer({"Makefile": "all:\n"}, test=text)
        .resolve_words(["npm", "test"])
        .wildcard_rating
    )
    assert wildcard_rating.assume_repeated_use().risk == risk


def test_a_rule_applies_in_every_directory_and_a_command_runs_in_one(create_analyzer):
    analyzer = create_analyzer(
        {"web/package.json": '{"scripts": {"test": "npm publish"}}'}, test="jest"
    )
    assert analyzer.resolve_words(["npm", "test"]).rating.risk == "external"
    assert [analyzer.rate_text(text).risk for text in ("npm test", "cd web && npm test")] == [
        "project",
        "external",
    ]


def test_ratings_are_independent_of_query_order(create_analyzer):
    scripts = {"a": "npm run b; npm publish", "b": "npm run a", "c": "npm run c -- x"}
    for names in ("abc", "cba"):
        analyzer = create_analyzer(**scripts)
        risks = {name: analyzer.rate_text(f"npm run {name}").risk for name in names}
        assert risks == {"a": "external", "b": "external", "c": "unknown"}


@pytest.mark.parametrize(
    ("last_command", "risk"), [("ls", "unknown"), ("git clean -fd", "dangerous")]
)
def test_a_script_past_the_limit_is_not_safe_and_hides_nothing(create_analyzer, last_command, risk):
    loops = "for n in 1 2 3 4 5 6 7 8 9; do\n" * 6 + "echo $n\n" + "done\n" * 6
    analyzer = create_analyzer({"test.sh": loops + last_command}, test="bash test.sh")
    assert analyzer.rate_text("npm test").assume_repeated_use().risk == risk


@pytest.mark.parametrize(
    ("text", "risk"),
    [
        ("d=src; f() { declare d=dist; }; f; rm -rf $d", "dangerous"),
        ("d=src; f() { declare -g d=dist; }; f; rm -rf $d", "project"),
        ("d=dist; f() { local d=src; }; f; rm -rf $d", "project"),
        ("d=dist; f() { d=src; local d=x; }; f; rm -rf $d", "dangerous"),
        ("d=src; f() { :; }; d=dist f; rm -rf $d", "dangerous"),
        ("set -- src; source lib.sh dist; rm -rf $1", "dangerous"),
        ("d=dist; declare -n e=d; e=src; rm -rf $d", "unknown"),
        ("d=src; d=dist & wait; rm -rf $d", "dangerous"),
        ("cd dist && tsc & wait; rm -rf src", "dangerous"),
        ("cd dist && rm -rf src & wait", "project"),
        ("cd() { rm -rf src; }; cd dist", "dangerous"),
        ('pushd() { command pushd "$@" > /dev/null; }; pushd dist; rm -rf src', "project"),
        ("tsc() { rm -rf src; }; time tsc", "dangerous"),
        ("exec -a name rm -rf src", "dangerous"),
        ("command cd ..; rm -rf dist", "dangerous"),
        ("d=dist; trap 'rm -rf $d' EXIT; d=src; exit 0", "dangerous"),
        ("trap 'rm -rf dist' EXIT; cd ..; [ -f x ] || exit 1; cd -", "dangerous"),
        ("trap 'rm -rf $d' EXIT; [ -f x ] || exit 1; d=$(mktemp -d); exit 0", "project"),
    ],
)
def test_a_script_has_the_state_that_the_shell_has(create_analyzer, text, risk):
    analyzer = create_analyzer({"run.sh": text, "lib.sh": "true", "dist/app.js": ""})
    assert analyzer.rate_text("bash run.sh").risk == risk


def test_a_command_records_its_script_sources(create_analyzer, project):
    analyzer = create_analyzer({"ci.sh": "pytest -q"}, test="npm run inner", inner="sh ci.sh")
    *_, last_command = analyzer.analyze("npm test", AnalysisContext(str(project))).iter_commands()
    assert last_command.words == ("pytest", "-q")
    assert [(source.kind, source.name) for source in last_command.sources] == [
        ("task", "test"),
        ("task", "inner"),
        ("file", "ci.sh"),
    ]


def test_a_reason_shows_no_argument_of_a_script(create_analyzer):
    reason = (
        create_analyzer(test="curl -u dev:made-up-password https://host.example")
        .rate_text("npm test")
        .reason
    )
    assert "curl" in reason and "made-up" not in reason


@pytest.mark.parametrize(
    "text",
    [
        'a="x  y"; show $a "$a" ${a}z ""',
        'a=(x "y z"); a+=(w); show "${a[@]}" ${a[1]}',
        'show "$@" "$1" "${3:-third}" "pre$@post"',
        'shift; show "$@"; shift; show "$@"',
        'set -- p q; for one; do show "$one"; done',
        'f() { local a=inner; show "$a" "$@"; }; a=outer; f 1 2; show "$a" "$1"',
        'p=src/app/main.py; show "${p%/*}" "${p##*/}" "${p%%/*}" "${p#*/}" "${p%.py}"',
        'a=; show "${a:-x}" "${a-y}" "${a:+z}" "${b:-${a:-w}}"',
        'show "$(basename "$(dirname "$0")")" `basename a/b`',
        'cd "$(dirname "${BASH_SOURCE[0]}")/.." && show "$(basename "$PWD")"',
        'pushd scripts >/dev/null; show "${PWD##*/}"; popd >/dev/null; show "${PWD##*/}"',
        '. "${0%/*}/lib.sh"; greet "$from_lib"',
        'a=x; a+=y; eval "show $a"; trap "show end" EXIT',
        'function g { show g; return; }\nif [[ $1 =~ ^(a|b)+$ || -n "$2" ]]; then g; fi',
        "case $1 in\n (a|b) show no;;\n *) show yes\nesac; ((n = 1 + 2)); show $'a\\tb'",
        'a=x; cat <<EOF >/dev/null\n$(show "$a") \\$(show never)\nEOF',
    ],
)
def test_real_bash_starts_only_predicted_commands(create_analyzer, project, text):
    files = {
        "scripts/run.sh": text + "\n",
        "scripts/lib.sh": 'from_lib=value\ngreet() { show hello "$1"; }\n',
        "stubs/show": '#!/bin/sh\nprintf \'%s\\037\' show "$@" >>"$LOG"; echo >>"$LOG"\n',
    }
    analyzer = create_analyzer(files)
    (project / "stubs/show").chmod(0o755)
    script, log = project / "scripts/run.sh", project / "log"
    environment = {"PATH": f"{project}/stubs:/usr/bin:/bin", "LOG": str(log)}
    subprocess.run(["bash", script, "one", "two words"], env=environment, check=True)
    started = {tuple(line.split("\x1f")[:-1]) for line in log.read_text().split("\n")[:-1]}
    result = analyzer.analyze(f"bash {script} one 'two words'", AnalysisContext(str(project)))
    assert started <= {command.words for command in result.iter_commands()}


@pytest.mark.parametrize(
    ("command", "publishing_package"),
    [
        ("pnpm --parallel check", "web"),
        ("pnpm run --parallel check", "web"),
        ("pnpm -w -r check", "web"),
        ("pnpm -r --include-workspace-root check", "."),
        ("npm run check -w web --include-workspace-root", "."),
    ],
)
def test_every_package_selector_is_analyzed(create_analyzer, command, publishing_package):
    def build_manifest(directory):
        script = "npm publish" if directory == publishing_package else "tsc"
        return json.dumps({"name": directory, "workspaces": ["web"], "scripts": {"check": script}})

    files = {"package.json": build_manifest("."), "web/package.json": build_manifest("web")}
    assert "publish" in create_analyzer(files).rate_text(command).reason
