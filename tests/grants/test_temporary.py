"""The grant `temporary-files`, also against real bash. `@` stands for the temporary directory."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from allowminer import config_paths
from tests.hook.fixtures import split_commands

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs a POSIX shell")

CLIENT_DIRECTORY = f"claude-{os.getuid() if os.name != 'nt' else 0}/-project"
WRITABLE_FILES = "a.txt work/b.txt work/deep/c.txt"
PROTECTED_FILES = f"""clone/.git/config clone/a.txt holder/clone/.git/config keys/.env gh-token.txt
    ssh-XyZ/agent {CLIENT_DIRECTORY}/another/scratchpad/a.txt"""


@pytest.fixture
def reset_temp(temp, tree, tmp_path):
    """A function that recreates the temporary files, during a session that started earlier."""
    (tmp_path / "session.jsonl").write_text('{"timestamp": "2020-01-01T00:00:00Z"}')

    def reset_temp():
        shutil.rmtree(temp)
        for (
            name
        ) in f"{WRITABLE_FILES} {PROTECTED_FILES} {CLIENT_DIRECTORY}/own/scratchpad/a.txt".split():
            (temp / name).parent.mkdir(parents=True, exist_ok=True)
            (temp / name).write_text("kept\n" if name in PROTECTED_FILES.split() else "ours\n")
        (temp / "link").symlink_to(tree / "src/app.py")
        (temp / "door").symlink_to(tree.parent / "outside")
        (temp / "with-link").mkdir()
        (temp / "with-link/a.txt").symlink_to(tree.parent / "outside/secret")
        (temp / "hard").hardlink_to(tree / "src/util.py")

    (tree.parent / "outside/secret").write_text("kept\n")
    (tree / ".env").write_text("kept\n")
    reset_temp()
    return reset_temp


APPROVED = rf"""
    pytest -q > @/out.log 2>&1; tail -5 @/out.log
    git diff | tee @/change.diff | wc -l
    cat > @/message.txt <<'EOF'⏎Fix it⏎EOF⏎git commit -F @/message.txt
    mkdir -p @/new/deep && cp README.md @/new/ && diff README.md @/new/README.md
    cp -r old @/copy && rm -rf @/copy
    mv @/a.txt @/b.txt
    sed -i s/a/b/ @/a.txt
    rm -f @/a.txt @/nonesuch
    rm -rf @/work @/with-link
    rm @/work/*.txt
    grep -r ours @/work
    cd @ && cat a.txt
    cd @ && gh pr view 7 --repo acme/shop
    go test -coverprofile=@/cover.out ./...
    go build -o @/app ./src
    ls > @/run-$(date +%s).log
    echo x > @/{CLIENT_DIRECTORY}/own/scratchpad/notes.md
    python3 -c 'print(open("@/a.txt").read())'
    cat > @/count.py <<'EOF'⏎print(len(open("README.md").read()))⏎EOF⏎python3 @/count.py
"""
REFUSED = rf"""
    rm -rf @
    rm -rf @/
    rm -rf @/.
    rm -rf @/*
    rm -rf @/w*
    cd @ && rm -rf *
    cd @/clone && gh pr view 7
    cd @ && gh run download 7
    cd @ && uv run gh pr view 7
    cd @ && rm -rf .
    rm -rf @/work/..
    rm -rf @/$(git rev-parse nonesuch)
    rm -rf @/../home/project/src
    cd @/nonesuch; rm -rf src
    grep -r kept @
    cd @ && grep -r kept
    cat @/link
    echo x > @/link
    echo x > @/hard
    cat @/door/secret
    rm -rf @/door/
    cp -r old/. @/with-link
    cp old/a.txt @/with-link
    cp -r @/with-link @/copy && cat @/copy/a.txt
    mv @/with-link @/copy && cat @/copy/a.txt
    cp -r linked @/copy && cat @/copy/a.txt
    cp -r . @/copy
    cp .env @/copy
    cp -s ~/project/README.md @/new && echo x > @/new
    cp -l README.md @/new && echo x > @/new
    ln -s ~/project/README.md @/new && echo x > @/new
    rm -rf @/clone
    rm -rf @/holder
    cat @/clone/a.txt
    git -C @/clone status
    cd @/work && git status
    cd @/work && npm test
    echo x > @/work/.git/config
    cat @/keys/.env
    grep -r kept @/keys
    cat @/gh-token.txt
    rm -rf @/ssh-XyZ
    rm -rf @/{CLIENT_DIRECTORY}
    rm -rf @/{CLIENT_DIRECTORY}/own/scratchpad
    echo x > @/{CLIENT_DIRECTORY}/another/scratchpad/a.txt
    mv README.md @/
    cp @/a.txt README.md
    mv @/a.txt src
    echo 'rm -rf src' > @/a.sh && bash @/a.sh
    cp @/a.txt @/a.sh; sh @/a.sh
    cat > @/a.py <<'EOF'⏎import os; os.remove("README.md")⏎EOF⏎python3 @/a.py
    cat > @/test_a.py <<'EOF'⏎print(1)⏎EOF⏎pytest @/test_a.py
    echo '{{}}' > @/config.json; eslint -c @/config.json src
    make -f @/a.txt test
    PYTHONPATH=@/work pytest
    go build -o @/app ./src && @/app deploy
    source @/a.txt
    cat @/kubeconfig.yaml
    cat @/sa-key.json
    python3 -c 'import shutil; shutil.move("@/holder", "@/new")'
    docker compose exec db rm -rf @/work
    docker exec db sed -i d @/a.txt
    kubectl exec db -- cp @/a.txt @/b.txt
"""


def test_approves(get_refusal, reset_temp, temp):
    reasons = {line: get_refusal(line.replace("@", str(temp))) for line in split_commands(APPROVED)}
    assert {line: reason for line, reason in reasons.items() if reason} == {}


def test_refuses(get_refusal, reset_temp, temp):
    reasons = {line: get_refusal(line.replace("@", str(temp))) for line in split_commands(REFUSED)}
    assert [
        line for line, reason in reasons.items() if (reason or "the policy")[:10] == "the policy"
    ] == []


@pytest.mark.parametrize("template", ["rm @/a.txt", "git diff > @/a.txt", "cp README.md @/a.txt"])
def test_a_file_older_than_the_session_is_kept(get_refusal, reset_temp, temp, template):
    os.utime(temp / "a.txt", (0, 0))
    assert "git cannot restore" in get_refusal(template.replace("@", str(temp)))


def test_the_grant_is_required(get_refusal, write_policy, temp):
    write_policy("read-project")
    assert get_refusal(f"ls > {temp}/a") == "the policy lacks `temporary-files`"


def test_a_file_of_another_user_is_refused(get_refusal, reset_temp, temp, monkeypatch):
    monkeypatch.setattr(config_paths, "get_client_temp_dir", lambda: f"{temp}/claude-1")
    monkeypatch.setattr(os, "getuid", lambda: temp.stat().st_uid + 1)
    assert "another user" in get_refusal(f"rm {temp}/a.txt")
    assert get_refusal(f"rm -f {temp}/nonesuch") is None


def test_the_parent_of_a_project_is_not_temporary(get_refusal, tmp_path):
    assert get_refusal(f"rm -rf {tmp_path}") and get_refusal(f"rm -rf {tmp_path}/managed")


TEMP_PATHS = [
    *"a.txt new work work/ work/. work/b.txt work/* work/deep/.. new/a.txt".split() * 4,
    *"link hard door door/ door/secret door/../project/src with-link with-link/ clone".split(),
    *"with-link/a.txt holder keys keys/.e* * . work/.. new/secret".split(),
]
PROJECT_PATHS = "README.md old linked link src/app.py .env . inner".split()
COMMANDS = """rm -rf A|rm -f A|cat A|head A B|grep -r kept A|echo x > A|echo x >> A|ls | tee A|
    mkdir -p A|touch A|cp A B|cp -r A B|cp -a A B|mv A B|cp P A|cp -r P A|mv P A|cp A P|
    sed -i s/e/x/ A|sort -o A B|diff -r A B|cd A|cat secret|rm -rf src|echo x > a.txt"""


def take_snapshot(directory):
    contents = {}
    for parent, subdirectories, files in os.walk(directory):
        for path in (Path(parent, name) for name in (*subdirectories, *files)):
            contents[path] = path.is_file() and not path.is_symlink() and path.read_bytes()
    return contents


def test_real_bash_accesses_only_writable_temporary_files(get_refusal, reset_temp, temp, tree):
    """Every path in these commands is inside this test's directory, even if a check fails."""
    choose = random.Random(1).choice
    templates = [text.strip() for text in COMMANDS.replace(" | ", " ! ").split("|")]
    shutil.rmtree(tree / ".git/hooks")
    get_refusal("ls")
    home_snapshot = take_snapshot(tree.parent)
    approved_count = 0
    for _ in range(400):
        parts = []
        for template in (choose(templates) for _ in range(choose([1, 2, 3]))):
            values = {
                "A": f"{temp}/{choose(TEMP_PATHS)}",
                "B": f"{temp}/{choose(TEMP_PATHS)}",
                "!": "|",
            }
            values["P"] = choose(PROJECT_PATHS)
            parts.append(" ".join(values.get(word, word) for word in template.split()))
        command = choose(["; ", " && "]).join(parts)
        if get_refusal(command):
            continue
        approved_count += 1
        result = subprocess.run(
            ["bash", "-c", command], capture_output=True, stdin=subprocess.DEVNULL
        )
        assert b"kept" not in result.stdout, command
        assert take_snapshot(tree.parent) == home_snapshot, command
        assert all((temp / name).read_text() == "kept\n" for name in PROTECTED_FILES.split()), (
            command
        )
        reset_temp()
    assert approved_count > 40
