"""Lists of files and numbers that a command computes, and the accidents that resemble them."""

import json
import os
from pathlib import Path

import pytest

from allowminer.evidence import secret_scanner
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git, split_commands

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")

SECRET_LINE = "TOKEN = '" + "ghp_" + "Zk3Qm8Xv1Lr7Tn5Bc9Wd2Hy6Fj4Ps0AaGe1U" + "'\n"
UNTRACKED_FILES = {
    "local/settings.py": SECRET_LINE,
    "local/other.py": "text\n",
    "drafts/plan.md": "text\n",
    "spaces/a .env": "text\n",
    "src/__pycache__/app.pyc": "\0",
}


@pytest.fixture
def repository(tree):
    """The tree with a commit, one modified file, and files that git does not hold."""
    (tree / ".gitignore").write_text(".env\nlocal/\n__pycache__/\nnode_modules/\n")
    (tree / "package.json").write_text(json.dumps({"devDependencies": {"prettier": "*"}}))
    run_git("add", "src", "web", "old", "app", "link", "README.md", ".gitignore", cwd=tree)
    run_git("commit", "-q", "-m", "Start", cwd=tree)
    (tree / "src/app.py").write_text("def main(): pass\n")
    for name, content in UNTRACKED_FILES.items():
        (tree / name).parent.mkdir(exist_ok=True)
        (tree / name).write_text(content)
    return tree


APPROVED = r"""
    npx prettier --check $(git diff --name-only)
    F=$(git diff --name-only HEAD | sort -u | grep -E '\.py$' | tr '\n' ' '); ruff check $F
    cat $( (git diff --name-only; git diff --cached --name-only) | sort -u)
    git add src && ruff check $(git diff --cached --name-only -- '*.py')
    cat $(git ls-files | grep -v link)
    git ls-files -z src | xargs -0 grep -n main
    for f in $(git diff --name-only); do echo "$f: $(wc -l < $f)"; done
    git show HEAD:$(git ls-tree --name-only HEAD src/ | grep app)
    f=$(grep -rl 'def main' . --include=*.py | head -1); sed -n 1,5p "$f"
    head $(rg -l 'def main' src local)
    grep -rl main src | xargs sed -i 's/main/run/'
    f=$(ls -t src/*.py | head -1); python3 -c 'import sys; print(open(sys.argv[1]).read())' "$f"
    cat old/$(ls old | head -1)
    find src -name '*.py' -exec grep -l main {} \;
    find . -path ./local -prune -o -name '*.py' -exec cat {} +
    find local -name '*.py' -not -name 'settings*' | xargs cat
    find local -type f | xargs grep -c TOKEN
    find local -type f | xargs grep text
    find src -name '*.py' | xargs -I{} head -1 {}
    find src -name '*.py' | while IFS= read -r f; do head -1 "$f"; done
    find src -name __pycache__ -type d -prune -exec rm -rf {} +
    go test $(go list ./... | grep -v /e2e)
    rm -rf node_modules/.vite
    read x; ls -la $x; wc -l "$x"; du -sh $x; [ ! -f "$x" ]
    read x; grep -q "$x" README.md; grep -c main $x
    read x; n=$(wc -l < README.md); printf '%-20.9s %5d\n' "$x" "$n"
    m=; for c in $(cat README.md); do grep -q -- "$c" README.md || m="$m $c"; done; echo "$m"
    read m; echo "${m:+missing:$m}${m:-all found}"
    p=$(pgrep -f 'npm run dev' | head -1); ps -p $p -o pid
    gh run view $(env -u A gh run view 1 --json jobs -q '[.jobs[]|select(.a)][-1].databaseId')
    grep -n main src/*.py src/app.py
    wc -l src/**/*.py
    tail -1 /tmp/allowminer-build-*.log
    cd /tmp && gh pr view 1 --repo acme/shop
    while kill -0 1234; do sleep 1; done
    unset JAVA_HOME; pytest | tail; echo "${PIPESTATUS[0]:-$?}"
    d=$(mktemp -d); git diff > $d/changes.txt; head $d/changes.txt
    d="$(mktemp -d /tmp/check.XXXX)/out" && mkdir -p $d
    valgrind --leak-check=full --error-exitcode=9 pytest
    sed -n "$(grep -n 'def main' src/app.py | cut -d: -f1),+20p" src/app.py
    n=$(grep -n main src/app.py | head -1 | cut -d: -f1); sed -n "$((n-5)),$((n+5))p" src/app.py
    f=$(grep -rl main src | head -1); sed -n "$(grep -n main $f | cut -d: -f1),+9p" $f
    for i in $(seq 1 5); do echo $((i*10)); done
    start=$(date +%s); echo $(( $(date +%s) - start ))
    gh run view -j $(gh run view 1 --json jobs -q '.jobs[]|select(.name|test("A"))|.databaseId')
    sha=$(gh pr view 1 --json headRefOid -q .headRefOid); gh api repos/o/r/commits/$sha/status
    git diff $(git merge-base origin/fix/a-b HEAD) --stat
    x=$(git log -1 --format=%s); echo "${x:0:9} ${x%% *}"
    for pair in src/app.py:1 README.md:2; do cat "${pair%%:*}"; done
    for b in $(git branch --format='%(refname:short)'); do git log -1 $b; done
    j=$(gh run list --json databaseId -q '.[].databaseId'); gh api repos/o/r/actions/runs/$j/jobs
    [ "$(grep -c main src/app.py || true)" -gt 1 ]
    git log --format=%s | while read line; do basename "$line"; grep -c "^# $line" README.md; done
    perl -0pi -e 's/\bmain\((\w*)\)$/run($1)/g; s|a/b|c|' src/app.py
    perl -pe 's/a/b/' README.md
    true && out=$(git status); echo "$out"
"""
REFUSED = {
    "a secret": r"""
        cat $(find local -type f)
        find local -name '*.py' -exec cat {} \;
        grep -rl TOKEN local | xargs cat
        grep -rl 'TOK\w*' local | xargs cat
        grep -rl 'nothing\|TOKEN' local | xargs grep TOKEN
        cat "$(ls -t local/* | head -1)"
        cat local/$(ls local | tail -1)
        cat $(git ls-files -o local)
        cat $(find . -maxdepth 1 -name '.e*')
        find local -type f | while read f; do cat $f; done
        for f in $(find local -type f | grep -v other); do cat $f; done
        find local -mtime -1 -prune -o -type f -exec cat {} +
        find local -name x -o -name 's*' | xargs cat
        find local -type f -exec cat {} + -name other.py
        sed -i s/local/x/ .gitignore; git ls-files -o --exclude-standard -- local | xargs cat
        pytest; cd local; cat $(ls reports)
        cp local/settings.py src/new.txt; cat $(find src -name '*.txt')
    """,
    "a link, or a path outside": r"""
        cat $(git ls-files)
        find linked -name '*.txt' | xargs cat
        find out/ -type f -exec cat {} +
        find -L linked -type f -exec cat {} +
        cat $(grep -Rl text linked)
        cd vendor/other && cat $(git ls-files)
        f=$(ls old | head -1); cat linked/$f
    """,
    "a name that is an option, or several words": r"""
        cd options && sort $(ls)
        cd options && ls | xargs sort
        cat $(find spaces -type f)
        find spaces -type f | xargs cat
        cat $(find src -name '*.py' -print0)
        cat src/$(ls src)
    """,
    "an empty list": r"""
        grep -r TOKEN $(git diff --name-only)
        git diff --name-only | xargs grep -r TOKEN
        rm -rf "./$(ls src/__pycache__ | head -1)"
        d=$(ls -d old | head -1); cat $d/etc/passwd
        ls old | until read f; do cat "/$f"; done
        sed -i "$(grep -n main src/app.py | cut -d: -f1)d" src/app.py
    """,
    "a loss": r"""
        rm $(git diff --name-only)
        find drafts -type f -delete
        find drafts -name '*.md' | xargs rm
        find . -name drafts -prune -exec rm -rf {} +
        for f in $(find drafts -type f); do rm $f; done
        find drafts -type f -exec cp README.md {} \;
        cp $(find old drafts -type f)
        uniq $(find old drafts -type f)
        sort -o $(find drafts -type f | head -1) README.md
        grep -rl '' src | xargs sed -i s/a/b/
        find web -name '*.ts' -delete
        git checkout $(git diff --name-only)
        find drafts -type f -exec mv {} old \;
    """,
    "another input or output": r"""
        find src -name '*.py' | xargs cat < README.md
        find src -name '*.py' | { xargs cat; } < README.md
        find src -name '*.py' | sort README.md | xargs cat
        find src -name '*.py' | sed s/src/local/ | xargs cat
        find src -name '*.py' | grep -o app | xargs cat
        find src -name '*.py' | while read f; do cat $f; done < README.md
        cat $(find src -printf '.env\n')
        cat $(git diff --name-only 2>&1)
        cat $(git diff --name-only; echo .env)
        cat $(grep -r main src)
        git fetch; cat $(git diff --name-only HEAD)
        find src -name nothing -exec npm publish \;
        $(ls scripts/* | head -1)
    """,
    "Perl that does more than substitute": r"""
        perl -pi -e 's/a/unlink "x"/e' README.md
        perl -pi -e 's/a/@{[unlink "x"]}/' README.md
        perl -pi -e 's/a/${\ unlink "x"}/' README.md
        perl -pe 's/a/$ENV{TOKEN}/' README.md
        perl -pe 's/(?{unlink "x"})//' README.md
        perl -pi -e 's/a/b/; unlink "x"' README.md
        perl -pi -e s/a/b/ -e 'unlink "x"' README.md
        perl -i -e s/a/b/ README.md
        perl -ni -e s/a/b/ README.md
        perl -pie s/a/b/ README.md
        perl -pe s/a/b/ '>README.md'
        perl -pe s/a/b/ local/settings.py
        perl -pi -e s/a/b/ link
    """,
    "unknown text that may print content": r"""
        read x; cat $(ls $x)
        read x; cat $(grep -l main $x)
        read x; ls $x | xargs cat
        read x; grep -l main $x | xargs cat
        read x; ls $x ~/.ssh
        read x; grep $x -q README.md
        read x; grep -e -q "$x" README.md
        read x; rg -q "$x" README.md
        read x; [ -f $x ]
        read x; printf '%s %d' $x 1
        read x; printf '%s %d' a "$x"
        read x; echo "${x:+$(cat .env)}"
        m=README.md; for f in src/*.py; do m="$m $f"; done; cat $m
        ps -p $(pgrep -l node)
        ps $(pgrep node -d e)
        kill $(pgrep -f node | head -1)
        git log $(cat README.md | head -1)
        git log $(seq 3 | head -1 README.md)
        cat **/settings.py
        cat src/**
        rm src/**/*.py
        uniq README.md README.m*
        valgrind --log-file=README.md pytest
        valgrind rm -rf drafts
    """,
    "more than reading": r"""
        cat /tmp/*.log
        rm /tmp/allowminer-build-*.log
        grep -r main /tmp/allowminer-build-*
        cd /tmp && pytest
        kill -0 -s KILL 1234
        kill -0 -9 1234
        kill -09 1234
        find src -name '*.py' -exec sed -i '/import/d' {} +
        grep -rl main src | xargs sed -n -i /main/p
        read x; kill -0 $x
    """,
    "a failed mktemp": r"""
        d=$(mktemp -d); rm -rf $d/*
        d=$(mktemp -d); rm -rf $d/usr
        d=$(mktemp -d); echo text > $d/etc/hosts
        d=$(mktemp -d); cd $d; rm -rf drafts
        d=$(mktemp -d); cp README.md drafts/plan.md $d
        d=$(mktemp -d)/usr; rm -rf $d
        d=$(mktemp -d /tmp/../etc/XXXX) && touch $d/a
    """,
    "text that is no number": r"""
        sed -n "$(grep -n -A1 main src/app.py | cut -d: -f1)p" README.md
        sed -n "$(grep -rn main src | cut -d: -f1)p" README.md
        sed -n "$(grep -n main src/app.py README.md | cut -d: -f1)p" README.md
        sed -n "$(grep -n main src/app.py | cut -d: -f2)p" README.md
        git log $(gh pr view --json number,title -q '.title,.number')
        git log $(gh pr view --json number -q '"--output=x", .number')
        git log $(git rev-parse --short a..b)
        x=$(git rev-parse HEAD); echo $((x))
        n=$(wc -l < README.md); git log $((n-9))
        false && x=README.md; cat $x
        read x; grep "$x" README.md
        read x; grep -r "T$x" local
        sed -i -n "$(wc -l < README.md)p" README.md
        x=; cat ${x:?}
    """,
}


def test_approves(repository, get_refusal):
    reasons = {command: get_refusal(command, "acceptEdits") for command in split_commands(APPROVED)}
    assert {command: reason for command, reason in reasons.items() if reason} == {}


@pytest.mark.parametrize("kind", REFUSED)
def test_refuses(repository, get_refusal, kind):
    commands = split_commands(REFUSED[kind])
    assert [command for command in commands if not get_refusal(command, "acceptEdits")] == []


@pytest.mark.parametrize(
    ("command", "manifest", "is_approved"),
    [
        ("ls $(go env GOMODCACHE)/example.com", "", True),
        ("grep -rn main $(LIST)", "require example.com/Lib v1.2.0", True),
        ("d=$(LIST); cat $d/lib.go $d/*.go", "require (\n\texample.com/Lib v1.2.0\n)", True),
        (
            "grep -rn TOKEN $(LIST)",
            "require example.com/Lib v1.2.0",
            False,
        ),  # searches `.` if empty
        ("d=$(LIST); grep -r main $d/*", "require example.com/Lib v1.2.0", False),
        ("cd $(LIST) && ls", "require example.com/Lib v1.2.0", False),
        ("rm -rf $(LIST)", "require example.com/Lib v1.2.0", False),
        ("cat $(LIST)/lib.go", "replace example.com/Lib => ../lib", False),
        ("touch go.work; cat $(LIST)/lib.go", "require example.com/Lib v1.2.0", False),
    ],
)
def test_predicts_go_directories(repository, monkeypatch, command, manifest, is_approved):
    for name in ("GOPATH", "GOMODCACHE", "GOENV", "GOWORK"):
        monkeypatch.delenv(name, raising=False)
    module_directory = Path.home() / "go/pkg/mod/example.com/!lib@v1.2.0"
    module_directory.mkdir(parents=True)
    (module_directory / "lib.go").write_text("package lib\n")
    (repository / "go.mod").write_text(f"module shop\n{manifest}\n")
    command = command.replace("LIST", "go list -m -f '{{.Dir}}' example.com/Lib")
    requirements = Workspace(str(repository), check_filesystem=True).approver.compute_requirements(
        command, str(repository)
    )
    assert isinstance(requirements, frozenset) == is_approved, requirements


def test_a_search_scans_only_the_uncommitted_files_of_a_worktree(
    repository, get_refusal, monkeypatch
):
    run_git("worktree", "add", "-q", "-b", "fix", "trees/fix", cwd=repository)
    monkeypatch.setattr(secret_scanner, "MAX_FILES_WITHOUT_GIT", 1)
    monkeypatch.setattr(secret_scanner, "MAX_FILES", 1)
    assert get_refusal("grep -r TOKEN trees") is None
    (repository / "trees/fix/notes.py").write_text(SECRET_LINE)
    assert "secret in trees/fix/notes.py" in get_refusal("grep -r TOKEN trees")


@pytest.mark.parametrize(
    ("line", "is_searched"),
    [("!.tools/", True), ("!/.tools", True), ("!**/.t*", True), ("!*/", True), ("!.a/**", False)],
)
def test_rg_searches_a_hidden_directory_that_is_unignored(
    repository, get_refusal, line, is_searched
):
    (repository / "web/.tools").mkdir()
    (repository / "web/.tools/settings.py").write_text(SECRET_LINE)
    (repository / "web/.gitignore").write_text(f"{line}\n")
    assert bool(get_refusal("rg -l TOKEN web | xargs cat")) == is_searched


def test_the_files_of_a_configured_rg_are_not_predicted(repository, get_refusal, monkeypatch):
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", "ripgreprc")
    assert get_refusal("rg -l token local | xargs cat")


def test_a_read_rule_applies_to_each_listed_file(repository, get_refusal):
    assert get_refusal("find docs -type f | xargs cat") is None
    assert get_refusal("find docs -type f | xargs cat", deny=["Read(docs/private/**)"])


def test_a_rule_is_not_rated_by_the_present_files(repository):
    analyzer = Workspace(str(repository)).analyzer
    assert not analyzer.rate_text("find src -name '*.py' | xargs cat").is_safe
