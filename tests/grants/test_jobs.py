"""Background jobs, traps, functions and `[[` tests in top-level text."""

import pytest

from allowminer.grants.requirements import Refusal
from allowminer.workspace import Workspace
from tests.hook.fixtures import split_commands

PRESELECTED = r"""
    pytest -q & npm run lint & wait
    pytest -q & a=$!; npm run lint & b=$!; wait $a; wait "$b"; echo $a
    for d in src web; do ls $d & done; wait
    (ls & wait)
    cd src && pytest -q > TEMP/test.log 2>&1 & wait
    echo x >> README.md; grep -n x *.md
    trap 'rm -f TEMP/new.txt' EXIT; ls > TEMP/new.txt
    show() { cat "$1" | head -n $2; }; show README.md 3; show src/app.py 4
    g() { git log "$@"; }; g --oneline -3 > TEMP/log.txt; g
    f() { local name=$1; [ -f "$name" ] || return 1; wc -l "$name"; }; f README.md
    unset VIRTUAL_ENV DEBUG; pytest
    unused() { git clean -fdx; }; ls
    out=$(git status); if [[ "$out" == On* && -n $out ]]; then echo yes; fi
"""
JOB_CONTROL = r"""
    ls &
    (pytest -q &); wait
    ls & (wait)
    pytest && ls & echo "started $!"
    ls & false && wait
    ls & a=$!; ls & wait $a
    ls & [ -f x ] || exit 1; wait
    { ls & } | cat; wait
    bash -c 'ls &'; wait
    nohup pytest -q > TEMP/test.log 2>&1 & disown
    pytest & pid=$!; sleep 2; ps -p $pid; kill $pid; wait $pid
    pytest & kill -9 %1
    pytest & kill -s TERM "$!"
    setsid pytest & kill -- -$!
    pytest & pkill -P $!
    pytest & kill $(jobs -p)
    cd src && pytest & pid=$!; kill $pid
    pytest & pid=$!; trap 'kill $pid 2>/dev/null' EXIT; sleep 1
    pytest & pid=$!; trap "kill $pid" EXIT INT
    pytest & echo $! > TEMP/pid.txt; sleep 1; kill $(cat TEMP/pid.txt)
    (pytest & echo $! > TEMP/pid.txt); kill "$(cat TEMP/pid.txt)"
    (pytest) & pid=$!; (sleep 30; kill $pid) & wait $pid
    pytest & p=$!; for i in $(seq 1 30); do kill -0 $p || break; sleep 1; done
"""
REFUSED = r"""
    x=README.md; f() { x=.env; local x=a; }; f; cat $x
    x=.env; f() { local x=a; local x=README.md; }; f; cat $x
    x=.env; f() { local x=a; }; g() { local x=README.md; f; }; g; cat $x
    x=README.md; f() { local x=a; }; g() { local x=.env; f; cat $x; }; g
    kill $!
    kill %1
    kill $(jobs -p)
    ls & kill 1234
    ls & kill $! 1234
    ls & kill 0
    ls & kill -9 -1
    ls & kill -$!
    ls & kill %node
    ls & p=$!; kill ${p}1
    ls & p=$!; kill 1$p
    ls & p=$!; kill $((p + 1))
    ls & p=$!; [ -f x ] && p=1; kill $p
    ls & kill $(lsof -ti :3000)
    ls & kill $(pgrep node)
    ls & pkill -f node
    ls & pkill -P $! -v
    ls & pkill -f $!
    ls & killall node
    (ls &); kill $!
    ls & bash -c 'kill $!'
    pytest && ls & kill $!
    ls & kill $(cat TEMP/old.txt)
    ls & echo $! >> TEMP/old.txt; kill $(cat TEMP/old.txt)
    ls & [ -f x ] && echo $! > TEMP/old.txt; kill $(cat TEMP/old.txt)
    ls & echo $! > TEMP/pid.txt; pgrep node > TEMP/pid.txt; kill $(cat TEMP/pid.txt)
    ls & echo $! 1 > TEMP/pid.txt; kill $(cat TEMP/pid.txt)
    ls & p=$!; trap 'kill $p' EXIT; p=1; [ -f x ] || exit; p=$!
    trap 'kill 0' EXIT; ls &
    trap 'git clean -fdx' EXIT
    trap 'cat $f' EXIT; f=README.md
    f=README.md; trap 'cat $f' EXIT; f=.env
    trap 'git commit -m x' EXIT
    trap 'ls' DEBUG
    git clean -fdx & wait
    cat .env &
    ls &! cd missing && ls
    ls & echo $! > TEMP/other.pid
    f=.env; f=README.md & cat $f
    cd .. & cat outside/secret; cd src & cat ../README.md
    git stash & wait
    (sleep 60; rm TEMP/old.txt) &
    while true; do sleep 9 & done
    while true; do { sleep 9 & }; done
    bash scripts/test.sh & echo 'git clean -fdx' > scripts/test.sh
    npm test & git switch other
    show() { cat "$1"; }; show README.md; show .env
    show() { cat "$@"; }; show README.md .env
    show() { cat $2; }; show $(ls) README.md
    show() { cat "$1"; }; show .e*
    show() { cat $10; }; show README.md
    ls() { git clean -fdx; }; ls
    cd() { ls; }; cd src
    chpwd() { git clean -fdx; }; cd src
    command_not_found_handle() { git clean -fdx; }; ls
    f() { f; }; f
    unset PATH; ls
    f() { ls; }; unset f; f
    d=src; unset d; cat $d/app.py
    echo x >> ./-x.md; grep -n x *.md
    f() { git clean -fdx; }; time f
    f() { x=.env; }; x=README.md; f; cat $x
    x=.env; f() { local x=README.md; }; f; cat $x
    f() { cat; }; f < .env
    f() { git stash; }; f
    f() { local PATH=.; ls; }; f
    x=$(ls); [[ $x -eq 1 ]]
    x=$(ls); [[ -v $x ]]
    x=$(ls); [[ a == $x ]]
    [[ -n $(cat .env) ]]
"""


@pytest.fixture
def get_optional_kinds(tree, temp):
    """A function that returns the kinds of optional grant that a command needs, or None."""
    (temp / "old.txt").write_text("1234\n")
    (temp / "other.pid").write_text("1234\n")

    def get_optional_kinds(command):
        workspace = Workspace(str(tree), check_filesystem=True)
        approver = workspace.assume_mode("acceptEdits").approver
        requirements = approver.compute_requirements(command.replace("TEMP", str(temp)), str(tree))
        if isinstance(requirements, Refusal):
            return None
        return {requirement.kind for requirement in requirements if requirement.grant.is_optional}

    return get_optional_kinds


@pytest.mark.parametrize(
    ("commands", "expected"),
    [(PRESELECTED, set()), (JOB_CONTROL, {"dev-servers"}), (REFUSED, None)],
    ids=["preselected", "job control", "refused"],
)
def test_required_grants(get_optional_kinds, commands, expected):
    actual = {command: get_optional_kinds(command) for command in split_commands(commands)}
    assert {command: kinds for command, kinds in actual.items() if kinds != expected} == {}


@pytest.mark.parametrize(
    "command", ["(f() { ls; }); f", "[ -f x ] && f() { ls; }; f", "f() { ls; }; bash -c f"]
)
def test_a_function_that_may_be_undefined_is_an_unknown_program(get_optional_kinds, command):
    assert get_optional_kinds(command) == {"run-program"}
