"""Programs, dependencies and scratch directories outside the project."""

import pytest

from allowminer import config_paths
from tests.hook.fixtures import split_commands

FILES = """
    envs/ml/pyvenv.cfg  envs/ml/lib/python3.15/site-packages/lib/core.py  tools/bin/pytest
    Downloads/env/pyvenv.cfg  clone/.git/HEAD  clone/.venv/pyvenv.cfg  .ssh/config
    .cargo/registry/src/serde/lib.rs  .cargo/credentials.toml  go/pkg/mod/lib@v1/.env
    .claude/skills/review/SKILL.md  .claude/skills/review/token.json
""".split()


@pytest.fixture(autouse=True)
def outside_files(home):
    for name in FILES:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("text\n")


APPROVED = """
    ~/envs/ml/bin/pytest -q
    timeout 60 ~/envs/ml/bin/python -m pytest
    source ~/envs/ml/bin/activate && pytest
    ~/.cargo/bin/cargo test
    ~/go/bin/golangci-lint run
    export PATH=$HOME/.local/bin:$PATH; pytest
    cat ~/envs/ml/lib/python3.15/site-packages/lib/core.py
    grep -rn x ~/.cargo/registry/src/*/
"""
REFUSED = """
    ~/tools/bin/pytest
    ~/Downloads/env/bin/pytest
    ~/clone/.venv/bin/pytest
    source ~/clone/.venv/bin/activate
    ~/.cargo/bin/../../tools/bin/pytest
    ~/.cargo/bin/cargo publish
    ~/.cargo/bin/acme
    ~/envs/ml/bin/pip install requests
    ~/envs/ml/bin/pytest ~/tools
    cat ~/.cargo/credentials.toml
    cat ~/.cargo/registry/../credentials.toml
    cat ~/go/pkg/mod/lib@v1/.env
    cp README.md ~/.cargo/registry/src/serde/lib.rs
    cd ~/.cargo/registry/src/serde && cargo test
    git -C ~/.cargo/registry/src/serde status
    cat ~/.claude/skills/review/SKILL.md
"""


@pytest.mark.parametrize("command", split_commands(APPROVED))
def test_installed_code_is_approved(get_refusal, command):
    assert get_refusal(command) is None


@pytest.mark.parametrize("command", split_commands(REFUSED))
def test_other_outside_access_is_refused(get_refusal, command):
    assert get_refusal(command)


def test_link_does_not_make_a_file_a_dependency(get_refusal, home):
    (home / ".cargo/registry/link").symlink_to(home / ".ssh/config")
    assert get_refusal("cat ~/.cargo/registry/link")


def test_dependencies_need_their_own_line_or_a_directory_line(get_refusal, write_policy):
    command = "cat ~/.cargo/registry/src/serde/lib.rs"
    write_policy("read-project", "read-folder: ~/go/pkg")
    assert get_refusal(command) == "the policy lacks `read-dependencies`"
    write_policy("read-project", "read-folder: ~/.cargo/registry")
    assert get_refusal(command) is None


def test_directory_line_covers_skills_but_no_logins(get_refusal, write_policy):
    write_policy("read-project", "read-folder: ~/.claude/skills")
    assert get_refusal("cat ~/.claude/skills/review/SKILL.md") is None
    assert get_refusal("cat ~/.claude/skills/review/token.json")
    assert get_refusal("cat ~/.claude/skills/../settings.json")


def test_scratch_directory_of_this_job_is_temporary(get_refusal, monkeypatch):
    jobs = f"{config_paths.get_config_dir()}/jobs"
    command = 'pytest > "$CLAUDE_JOB_DIR/tmp/a.log"; tail "$CLAUDE_JOB_DIR/tmp/a.log"'
    monkeypatch.setenv("CLAUDE_JOB_DIR", f"{jobs}/own")
    assert get_refusal(command) is None
    assert get_refusal('echo > "$CLAUDE_JOB_DIR/state.json"')
    assert get_refusal('rm -r "$CLAUDE_JOB_DIR/tmp"')
    assert get_refusal(f"echo > {jobs}/other/tmp/a.log")
    monkeypatch.setenv("CLAUDE_JOB_DIR", config_paths.get_config_dir())
    assert get_refusal(command)
