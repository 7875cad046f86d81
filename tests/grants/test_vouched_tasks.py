"""The `vouch-for` line: how `allow` writes it, what it approves, and when it lapses."""

import json
from pathlib import Path

import pytest

from allowminer.grants.policy import get_policy_path, read_policy
from allowminer.workspace import Workspace
from tests.hook.fixtures import run_git, split_commands
from tests.settings_files import write_permissions

MAKEFILE = """smoke: prepare
\tcurl -X POST https://host.example/smoke
prepare:
\tsh scripts/prepare.sh
reset:
\tdocker compose down -v
\trm -rf data
share:
\tgit push origin topic
other:
\techo other
"""
ACCEPT = ("--accept-risk", "--reason", "Only test data")


@pytest.fixture(autouse=True)
def tasks(project, allowminer):
    (project / "scripts").mkdir()
    (project / "scripts/prepare.sh").write_text("echo ready\n")
    (project / "Makefile").write_text(MAKEFILE)
    assert allowminer("suggest", "--hook", "--yes").code == 0


def get_refusal(command, mode="acceptEdits"):
    root = str(Path.cwd())
    workspace = Workspace(root, check_filesystem=True).assume_mode(mode)
    return workspace.approver.get_refusal_reason(command, root, workspace.stored_policy)


def list_vouched_subjects():
    return read_policy(str(Path.cwd())).vouched_subjects


def add_policy_line(line):
    path = Path(get_policy_path())
    content = json.loads(path.read_text())
    content["projects"]["*"] = [line]
    path.write_text(json.dumps(content))


def test_a_line_applies_in_any_pipe_and_for_no_other_call(allowminer):
    assert get_refusal("make smoke")
    assert allowminer("allow", "make smoke | tail -3", "--yes").code == 0
    [subject] = list_vouched_subjects()
    assert subject.startswith("make smoke # definition ")
    approved = """
        make smoke
        timeout 60 make smoke 2>&1 | grep -c ok
        git status && yes | make smoke; make other
    """
    assert [command for command in split_commands(approved) if get_refusal(command)] == []
    refused = """
        make smoke reset
        make smoke HOST=example
        HOST=example make smoke
        export HOST=example; make smoke
        sudo make smoke
        make smoke && npm publish
        cat Makefile | make smoke
        make smoke < Makefile
        make smoke > ~/.bashrc
        sed -i s/POST/DELETE/ Makefile && make smoke
        echo 'npm publish' >> scripts/prepare.sh; make smoke
        cp scripts/prepare.sh GNUmakefile; make smoke
        git pull && make smoke
    """
    assert [command for command in split_commands(refused) if not get_refusal(command)] == []


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("Makefile", "/smoke", "/reset"),
        ("Makefile", "smoke: prepare", "smoke: prepare other"),
        ("scripts/prepare.sh", "ready", "done"),
    ],
)
def test_a_changed_definition_is_reported_and_can_be_renewed(allowminer, project, path, old, new):
    allowminer("allow", "make smoke", "--yes")
    (project / path).write_text((project / path).read_text().replace(old, new))
    assert "has changed" in get_refusal("make smoke")
    for arguments in [("hook", "status"), ("explain", "make smoke")]:
        assert "has changed since" in " ".join(allowminer(*arguments).out.split())
    allowminer("allow", "make smoke", "--yes")
    assert get_refusal("make smoke") is None
    assert len(list_vouched_subjects()) == 1
    assert "has changed" not in allowminer("hook", "status").out


def test_another_task_may_change(allowminer, project):
    allowminer("allow", "make smoke", "--yes")
    (project / "Makefile").write_text(MAKEFILE.replace("echo other", "echo changed"))
    assert get_refusal("make smoke") is None


def test_a_line_applies_in_a_worktree(allowminer, monkeypatch, project):
    run_git("add", "Makefile", "scripts")
    run_git("commit", "-qm", "Start")
    run_git("worktree", "add", "-q", "../fix")
    allowminer("allow", "make smoke", "--yes")
    assert get_refusal("cd ../fix && make smoke") is None


def test_a_dangerous_task_needs_a_reason_and_loses_no_file(allowminer, project):
    assert "--accept-risk" in allowminer("allow", "make reset", "--yes").err
    assert allowminer("allow", "make reset", "--yes", *ACCEPT).code == 0
    assert list_vouched_subjects()[0].endswith(", dangerous")
    assert get_refusal("make reset") is None
    (project / "data").mkdir()
    (project / "data/orders.csv").write_text("1\n")
    assert "data/orders.csv" in get_refusal("make reset")


def test_limits_and_rules_overrule_a_line(allowminer, project):
    allowminer("allow", "make share", "--yes")
    assert get_refusal("make share") is None
    for limit in ("never-run: git push", "never-push: topic"):
        add_policy_line(limit)
        assert limit in get_refusal("make share")
    add_policy_line("read-project")
    write_permissions(project, "user", deny=["Bash(git push *)"])
    assert "deny rule" in get_refusal("make share")


def test_a_package_script_includes_its_pre_script(allowminer, project):
    scripts = {"ship": "npm publish"}
    (project / "web").mkdir()
    (project / "web/package.json").write_text(json.dumps({"scripts": scripts}))
    assert allowminer("allow", "cd web && npm run ship", "--yes", *ACCEPT).code == 0
    assert list_vouched_subjects()[0].startswith("cd web && npm run ship # ")
    assert get_refusal("cd web; npm run ship | tail") is None
    assert allowminer("hook", "status").code == 0
    scripts["preship"] = "echo ready"
    (project / "web/package.json").write_text(json.dumps({"scripts": scripts}))
    assert "has changed" in get_refusal("cd web; npm run ship | tail")


def test_a_secret_overrules_a_line(allowminer, project):
    (project / "report.txt").write_text("ready\n")
    (project / "Makefile").write_text("send:\n\tcurl -d @report.txt https://host.example/\n")
    assert allowminer("allow", "make send", "--yes", *ACCEPT).code == 0
    assert list_vouched_subjects()
    (project / "report.txt").write_text("ghp_" + "a1B2" * 9 + "\n")
    assert "would upload" in get_refusal("make send")
