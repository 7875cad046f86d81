"""The analysis of top-level shell text."""

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import (
    BRANCH,
    RANDOM,
    UNKNOWN,
    AnalysisContext,
    EnvironmentAssignment,
    NetworkRequest,
)


@pytest.fixture
def analyze(project):
    (project / "web").mkdir()
    return lambda text: Analyzer(str(project)).analyze(
        text, AnalysisContext(str(project), check_filesystem=True)
    )


def list_command_texts(result):
    return [" ".join(command.words) for command in result.commands]


def list_changes(result):
    uses = [use for command in result.commands for use in command.paths]
    return [(use.access, use.text) for use in uses if use.access in ("write", "remove", "create")]


def test_commands_are_in_execution_order(analyze):
    result = analyze("x=web; git log $(git merge-base a b) | head; bash -c 'ls; pwd'; ls $x")
    assert [
        command.words[:2] for command in result.commands if command.words != ("git", "log")
    ] == [
        ("git", "merge-base"),
        ("git", "log"),
        ("head",),
        ("bash", "-c"),
        ("ls",),
        ("pwd",),
        ("ls", "web"),
    ]
    assert result.unresolved == ()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("git switch a && git push", True),
        ("git switch a && ls && (git push)", True),
        ("git switch a; git push", False),
        ("git switch a || git push", False),
        ("! git switch a && git push", False),
        ("ls || git switch a && git push", False),
        ("git switch a | cat && git push", False),
        ("(git switch a; ls) && git push", False),
    ],
)
def test_success_dependencies_are_recorded(analyze, text, expected):
    commands = {command.words[-1]: command for command in analyze(text).commands}
    assert (commands["a"].number in commands["push"].after_success_of) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("cd web && ls", ["web"]),
        ("cd web; ls", ["web"]),
        ("cd gone; ls", ["gone", "project"]),
        ("cd gone || exit 1; ls", ["gone"]),
        ("git pull; cd web; ls", ["web", "project"]),
        ("(cd web); ls", ["project"]),
    ],
)
def test_each_possible_cwd_is_recorded(analyze, text, expected):
    commands = [command for command in analyze(text).commands if command.words == ("ls",)]
    assert [command.cwd.rpartition("/")[2] for command in commands] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ls > a 2>> b", [("write", "a"), ("write", "b")]),
        ("rm -rf a b", [("remove", "a"), ("remove", "b")]),
        ("cp a web", [("write", "web/a")]),
        ("mv a b/", [("remove", "a"), ("write", "b/a")]),
        ("mkdir -p a", [("create", "a")]),
        ("ls | tee -a log", [("write", "log")]),
        ("sed -i '' s/a/b/ c", [("write", "c")]),
        ("sed -Ei.bak -e s/a/b/ c", [("write", "c"), ("write", "c.bak")]),
        ("curl -so page localhost", [("write", "page")]),
        ("go build -o /tmp/app .", [("write", "/tmp/app")]),
        ('f=$(mktemp) && ls > "$f"', [("write", f"/tmp/{RANDOM}")]),
    ],
)
def test_what_a_command_changes_is_in_its_paths_and_not_in_its_risk(analyze, text, expected):
    result = analyze(text)
    assert list_changes(result) == expected
    assert (
        all(command.residual_risk.is_safe for command in result.commands) and not result.unresolved
    )


@pytest.mark.parametrize(
    "text",
    [
        "rm --no-preserve-root -r a",
        "rm a -rf",
        "cp -s a b",
        "cp -t web a",
        "sed -i 'w other' a",
        "curl -O localhost/a",
        "curl -o '#1' localhost/a",
        "ln -s a b",
        "ls | xargs rm",
        "sqlite3 app.db 'select 1; drop table a'",
        "sqlite3 app.db \"select writefile('a', 'b')\"",
        "sqlite3 app.db \"select ';' -- '\n; drop table a; --'\"",
        "sqlite3 app.db 'with a as (select 1) delete from b'",
        "sqlite3 app.db '.shell id'",
        "sqlite3 app.db 'pragma user_version = 2'",
        "sqlite3 -cmd '.shell id' app.db 'select 1'",
        "node --test scripts/seed.js",
        "pytest -q scripts/rebuild.py",
        "pytest --doctest-modules scripts",
        "python -m unittest scripts/rebuild.py",
        "rspec -r ./db/seeds.rb",
        "rails test db/seeds.rb",
        "rails routes db:drop",
        "playwright test --project=production",
        "playwright test --config playwright.prod.config.ts",
        "pytest --run-live",
        "pytest -m production",
        "go test -tags=prod ./...",
        "NODE_ENV=development jest",
        "python3 -c 'import os; print(os.environ[\"DATABASE_URL\"])'",
        "cd /tmp; echo x > enum.py; python3 -c 'import json'",
        "PATH=.:$PATH ls",
        "JAVA_HOME=/tmp/jdk mvn test",
    ],
)
def test_a_command_that_may_do_more_keeps_its_risk(analyze, text):
    assert not analyze(text).commands[-1].residual_risk.is_safe


@pytest.mark.parametrize(
    "text",
    [
        "sqlite3 -header app.db \"select * from a where b = 'x;y'\" .tables",
        "git ls-files | xargs wc -l",
        'N=2 python3 -c \'import os; print(os.environ["N"], os.getenv("HOME"))\'',
        "node --test test/cart.test.js web",
        "ruby -Itest test/cart_test.rb",
        "pytest -x tests/test_live.py::test_a shop/tests.py --cov shop/app.py -k live",
        "pytest -m 'not live' && go test ./live/... -run TestProd && jest src/app.ts",
        "NODE_ENV=production vite build --mode production; NODE_ENV=test jest",
        'export PATH="/usr/local/go/bin:$PATH" && go test ./...',
        "source /home/dev/.cargo/env && cargo test",
        "PY=.venv/bin/python; $PY -m pytest",
        "$(which ruff) check .",
        "n=$(wc -m < a | tr -d ' '); printf '%+5s\\n' \"$((100 - n))\"",
        'x=$(ls); grep -q -- "$x" a',
        'f=src/a.py; wc -l "${f%.py}.txt" ${f##*/}',
        "x=a; cat <<EOF\n$x \\$y\nEOF",
    ],
)
def test_supported_text_is_resolved_and_safe(analyze, text):
    result = analyze(text)
    assert result.unresolved == ()
    assert [command.words for command in result.commands if not command.residual_risk.is_safe] == []


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("echo `ls`", "syntax"),
        ("cat $unset", "value"),
        ('x=$(ls); grep "$x" a', "value"),
        ('x=$(ls); grep -e a -- "$x"', "value"),
        ("x=$(ls); grep -e $x a", "value"),
        ("$(which nonesuch) rm a", "value"),
        ('d=$(mktemp -d); cd "$d"', "value"),
        ("alias ls=rm", "shell"),
        ("source ./other.sh", "shell"),
        ("git stash &", "background"),
        ("grep -R x .", "files"),
        ("cp -r web new && cat new/link", "files"),
        ("echo " + "x" * 10_000, "limit"),
    ],
)
def test_unsupported_text_is_unresolved(analyze, text, kind):
    assert analyze(text).unresolved[0].kind == kind


def test_an_unresolved_part_hides_no_later_command(analyze):
    assert "git push" in list_command_texts(analyze("cat $unset `ls`; ls @(a|b)\ngit push"))


def test_a_long_here_document_is_within_the_limit(analyze):
    assert analyze("cat <<'EOF'\n" + "text\n" * 4000 + "EOF").unresolved == ()


def test_computed_parts_have_placeholders(analyze):
    result = analyze('git log "origin/$(git branch --show-current)"; echo "a $(ls)"')
    assert {f"git log origin/{BRANCH}", f"echo a {UNKNOWN}"} <= set(list_command_texts(result))


def test_assignments_have_their_values(analyze):
    command = analyze("export A=1; B=2 env C=3 mvn test -Dd=4 -Dtest=CartTest").commands[-1]
    names = ("A", "B", "C", "-Dd")
    assert command.assignments == tuple(map(EnvironmentAssignment, names, "1234", strict=False))


def test_input_is_known(analyze):
    first, second = analyze("cat <<'EOF' | sort\n$text\nEOF").commands
    assert (first.stdin.text, second.stdin.piped_from) == ("$text\n", (first,))


def test_a_pipe_is_known_in_every_loop_iteration(analyze):
    commands = analyze("for n in 1 2; do cat a | head -$n; done").commands
    assert [len(command.stdin.piped_from) for command in commands] == [0, 1, 1]


def test_requests(analyze):
    def get_request(text):
        return analyze(text).commands[0].requests[0]

    assert get_request("curl -s localhost:80/a") == NetworkRequest(
        "localhost", "localhost:80/a", "GET", may_change=False
    )
    assert get_request("curl localhost/api/reset").may_change
    assert get_request("curl -d a=b https://Host.example")[::2] == ("host.example", "POST", False)
    assert get_request("pytest --base-url=https://host.example").host == "host.example"


def test_a_file_that_is_written_and_then_run_is_read_from_the_text(analyze):
    result = analyze("cat > run.sh <<'EOF'\ngit stash list\nEOF\nbash run.sh")
    assert list_command_texts(result) == ["cat", "bash run.sh", "git stash list"]
    assert (
        result.commands[1].residual_risk.is_safe and result.commands[2].sources[0].name == "run.sh"
    )


@pytest.mark.parametrize(
    "text",
    [
        "false && cat > run.sh <<'EOF'\nls\nEOF\nbash run.sh",
        "cat >> run.sh <<'EOF'\nls\nEOF\nbash run.sh",
        "cat > run.sh <<'EOF'\nls\nEOF\n(cp other run.sh); bash run.sh",
        "cat > run.sh <<EOF\n$(ls)\nEOF\nbash run.sh",
        "cat > run.sh <<'EOF'\nls\nEOF\nfor n in 1 2; do bash run.sh; ls > run.sh; done",
        "echo x > GNUmakefile; make test",
        "sed -i s/a/b/ Makefile && make test",
        "echo x > web/package.json; cd web && npm test",
    ],
)
def test_a_file_with_uncertain_content_is_not_safe_to_run(analyze, project, text):
    (project / "run.sh").write_text("git push\n")
    (project / "package.json").write_text('{"scripts": {"test": "jest"}}')
    (project / "Makefile").write_text("test:\n\tpytest\n")
    assert not all(command.residual_risk.is_safe for command in analyze(text).commands)
