"""Files stored by earlier releases still load completely. See the adjacent README.md."""

import json
import os
import re
import sys
import zlib
from pathlib import Path

import pytest

from allowminer import config_paths
from allowminer.grants.policy import get_policy_path
from allowminer.mining.dismissals import get_dismissals_path
from tests.hook.fixtures import run_git
from tests.transcripts import write_session

RELEASES = ["0.2.0", "0.3.0", "0.4.0"]


@pytest.fixture
def release(request):
    """The release whose files are in use, unless the test is parametrized over releases."""
    return getattr(request.cls, "RELEASE", "0.2.0")


@pytest.fixture(autouse=True)
def stored(release, home, project):
    source = Path(__file__).with_name(release)
    checksum = f"{zlib.crc32(os.fsencode(project)):08x}"
    state = Path(config_paths.get_state_dir())
    values = {"{home}": home, "{state}": state, "{python}": sys.executable}
    directories = {
        "state": state,
        "config": home / ".claude",
        "project": project / ".claude",
        "programs": Path(config_paths.get_programs_dir()),
    }
    targets = {source / "proposal.json": project / "proposal.json"}
    for name, directory in directories.items():
        for path in (source / name).rglob("*.*"):
            relative_path = str(path.relative_to(source / name))
            targets[path] = directory / relative_path.replace("{project_crc32}", checksum)
    for path, target in targets.items():
        text = path.read_text("utf-8")
        for placeholder, value in values.items():
            text = text.replace(placeholder, json.dumps(str(value))[1:-1])
        text = re.sub(r'"[A-Z]:[^"]*', lambda path: path[0].replace("/", r"\\"), text)  # on Windows
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(text.encode())


def get_backup_copy_path(name):
    return Path(config_paths.get_state_dir(), "backups", "000004", name)


def test_backups_undo(allowminer, project):
    for label in ("suggest", "suggest", "review", "propose --output"):
        assert f"`{label}`" in allowminer("undo", "--yes").out
    assert allowminer("undo").out == "Nothing to undo.\n"
    [local] = (project / ".claude").iterdir()
    assert json.loads(local.read_text()) == {"permissions": {"allow": ["Bash(mypy *)"]}}
    assert not (project / "proposal.json").exists()


@pytest.mark.parametrize("text", ["", "\n", '{"permissions": {"al', "\0" * 40])
def test_a_damaged_backup_without_a_checksum_is_refused(allowminer, project, text):
    local = project / ".claude/settings.local.json"
    before = local.read_bytes()
    get_backup_copy_path("0.before").write_text(text)
    result = allowminer("undo", "--yes")
    assert (result.code, local.read_bytes()) == (2, before)
    assert "is damaged" in result.err


def test_a_backup_of_a_file_that_really_was_empty(allowminer, project):
    get_backup_copy_path("0.before").write_text("")
    os.utime(get_backup_copy_path("0.before"), (0, 0))
    assert allowminer("undo", "--yes").code == 0
    assert (project / ".claude/settings.local.json").read_text() == ""


def test_dismissals_still_apply(allowminer, home, project):
    for days_ago in (1, 2):
        write_session(home, project, ["git add -A", "go test ./..."] * 2, days_ago=days_ago)
    allowminer("hook", "uninstall", "--yes")
    allowminer("suggest", "--yes")
    allowed = json.loads((project / ".claude/settings.local.json").read_text())["permissions"]
    assert "Bash(go test *)" in allowed["allow"]
    assert "Bash(git add *)" not in allowed["allow"]


def test_the_hook_approves_what_it_did(allowminer):
    assert allowminer("explain", "--expect", "allow", "pytest -q").code == 0
    assert allowminer("explain", "--expect", "ask", "go test ./...").code == 0


@pytest.mark.parametrize("release", RELEASES)
def test_a_proposal_is_read(allowminer, project):
    result = allowminer("review", "proposal.json", "--format", "json")
    assert result.code in (0, 1)
    for entry in json.loads((project / "proposal.json").read_text())["rules"]:
        assert entry["rule"] in result.out


@pytest.mark.parametrize("release", RELEASES)
def test_the_author_stays_the_same(allowminer, home, project):
    write_session(home, project, ["go vet ./..."] * 3)
    allowminer("propose", "--output", "new.json", "--yes")
    old, new = (json.loads((project / name).read_text()) for name in ("proposal.json", "new.json"))
    assert new["author"] == old["author"]


@pytest.mark.parametrize("release", RELEASES)
def test_decisions_keep_their_reasons(allowminer, release):
    assert f"Decided in {release}" in allowminer("explain", "ruff check .").out


@pytest.mark.parametrize("release", RELEASES)
def test_a_knowledge_file_keeps_its_options_and_its_manifest(allowminer, project):
    (project / "package.json").write_text('{"scripts": {"lint": "npm publish"}}')
    for command, expected_reason in [
        ("sitectl logs --show-token", "prints the API token"),
        ("sitectl task lint", "npm publish"),
    ]:
        result = allowminer("explain", "--expect", "ask", command)
        assert result.code == 0 and expected_reason in " ".join(result.out.split())


@pytest.mark.parametrize("release", RELEASES)
def test_the_hook_entry_is_recognized(allowminer):
    assert allowminer("hook", "status", "--format", "json").json["status"] == "working"
    allowminer("hook", "uninstall", "--yes")
    assert allowminer("hook", "status", "--format", "json").json["status"] == "not installed"


@pytest.mark.parametrize("release", RELEASES[1:])
def test_a_dismissed_grant_is_not_offered(allowminer, home, project):
    for days_ago in (1, 2):
        write_session(home, project, ["docker compose build"] * 2, days_ago=days_ago)

    def list_offers():
        offers = allowminer("suggest", "--hook", "--format", "json").json["hook"]["grants"]
        return [offer["grant"] for offer in offers]

    assert "run: docker compose build" not in list_offers()
    Path(get_dismissals_path()).unlink()
    assert "run: docker compose build" in list_offers()


@pytest.mark.parametrize("release", RELEASES[1:])
def test_an_accepted_risk_keeps_its_reason(allowminer):
    rules = allowminer("audit", "--format", "json").json["rules"]
    reasons = {rule["rule"]: rule["accepted_reason"] for rule in rules}
    assert reasons["Bash(docker compose down -v)"] == "The volumes hold only test data"


@pytest.mark.parametrize(("release", "prompt_count"), [("0.3.0", 48), ("0.4.0", 69)])
def test_the_plugin_shows_its_count(allowminer, prompt_count):
    # A count from before the last write is ignored.
    os.utime(config_paths.get_backups_dir(), (0, 0))
    assert f"would have removed {prompt_count} of" in allowminer("notice").out


class TestRelease030:
    RELEASE = "0.3.0"

    def test_every_policy_line_is_in_force(self, allowminer):
        status = allowminer("hook", "status", "--format", "json").json
        assert (status["status"], status["problems"]) == ("working", [])
        assert [grant["grant"] for grant in status["grants"]] == [
            *("read-project", "run-checks", "everyday-git", "temporary-files", "read-with-python"),
            *("shell-edits", "set: DB=shop_test", "never-run: git rebase", "read-with: docker"),
            *("run: go test", "push-branches", "never-push: team/*"),
        ]

    def test_the_hook_keeps_its_grants_and_limits(self, allowminer):
        run_git("remote", "add", "origin", "../origin")
        for command in ("git push origin fix/cart", "DB=shop_test go test", "docker stats"):
            assert allowminer("explain", "--expect", "allow", command).code == 0
        for command in ("git push origin team/a", "git rebase main", "DB=shop go test"):
            assert allowminer("explain", "--expect", "ask", command).code == 0

    def test_a_backup_undoes(self, allowminer, project):
        assert "`prune`" in allowminer("undo", "--yes").out
        restored = (project / ".claude/settings.local.json").read_bytes()
        assert restored == get_backup_copy_path("0.before").read_bytes()

    def test_a_backup_that_fails_its_checksum_is_refused(self, allowminer):
        get_backup_copy_path("0.before").write_text('{"permissions": {}}')
        assert "is damaged" in allowminer("undo", "--yes").err


class TestRelease040:
    RELEASE = "0.4.0"

    @pytest.fixture(autouse=True)
    def checkout(self, home, project):
        (home / "lib/src").mkdir(parents=True)
        (home / "lib/src/a.txt").write_text("text\n")
        (project / "package.json").write_text('{"scripts": {"build": "node build.js"}}')
        (project / "package-lock.json").write_text("{}")
        (project / "build.js").write_text("console.log(1)")
        run_git("remote", "add", "origin", "git@github.com:example/shop.git")

    def test_every_policy_line_is_in_force(self, allowminer):
        [lines] = json.loads(Path(get_policy_path()).read_text())["projects"].values()
        status = allowminer("hook", "status", "--format", "json").json
        assert status["problems"] == []
        assert [grant["grant"] for grant in status["grants"]] == lines

    @pytest.mark.parametrize(
        ("command", "expected_verdict"),
        [
            ("npm run build", "allow"),
            ("sitectl status", "allow"),
            ("sqlite3 shop.db 'select 1'", "allow"),
            ("DB=shop_test go test ./...", "allow"),
            ("docker stats", "allow"),
            ("curl -s localhost:3000/health", "allow"),
            ("curl -X POST localhost:3000/orders/7/refresh", "allow"),
            ("curl -X PUT localhost:3000/orders/8", "allow"),
            ("curl -s https://docs.rs/serde", "allow"),
            ("git push origin fix/cart", "allow"),
            ("gh pr edit 7 --add-label bug", "allow"),
            ("acme orders show 7 --json", "allow"),
            ("npm ci", "allow"),
            ("cat ~/lib/src/a.txt", "allow"),
            ("acme orders show 7 --all", "ask"),
            ("gh pr edit 7 --add-label deploy", "ask"),
            ("git push origin team/a", "ask"),
            ("git rebase main", "ask"),
            ("docker compose down -v", "ask"),  # the safeguard overrules the allow rule
        ],
    )
    def test_the_hook_keeps_its_verdict(self, allowminer, command, expected_verdict):
        result = allowminer("explain", "--expect", expected_verdict, command)
        assert result.code == 0, result.out

    def test_the_upgrade_step_adds_the_fields_of_a_request(self, allowminer, home, project):
        command = "curl -X PUT localhost:3000/orders/7 -d status=paid"
        for days_ago in (1, 2):
            write_session(home, project, [command], days_ago=days_ago)
        assert allowminer("explain", "--expect", "ask", command).code == 0
        allowminer("suggest", "--hook", "--optional", "--yes")
        assert allowminer("explain", "--expect", "allow", command).code == 0
        assert "temporary-files" not in Path(get_policy_path()).read_text()  # it was unchecked

    def test_backups_undo(self, allowminer, project):
        for label in ("review", "propose --output", "prune"):
            assert f"`{label}`" in allowminer("undo", "--yes").out
        assert not (project / "proposal.json").exists()
        [local] = (project / ".claude").iterdir()
        assert "Bash(done)" in json.loads(local.read_text())["permissions"]["allow"]
