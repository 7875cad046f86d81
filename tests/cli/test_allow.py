import json

import pytest

from allowminer.grants.policy import read_policy
from tests.cli.test_hook import is_approved_by_hook
from tests.hook.fixtures import run_git
from tests.settings_files import get_settings_path, read_permissions, write_permissions

ACCEPT_RISK_FLAGS = ("--accept-risk", "--reason", "The database is a throwaway")


def get_verdict(allowminer, command):
    return allowminer("explain", command, "--format", "json").json["verdict"]


def normalize_whitespace(text):
    return " ".join(text.split())


@pytest.mark.parametrize(
    ("command", "rules", "prompting_command"),
    [
        ("cargo clippy --all", ["Bash(cargo clippy *)"], "cargo publish"),
        ("mytool sync | head", ["Bash(mytool sync)"], "mytool sync --all"),
        ("git push origin topic", ["Bash(git push origin topic)"], "git push origin main"),
        ("(mytool a; mytool b)", [r"Bash(\(mytool a; mytool b\))"], "mytool a"),
        ("cat /opt/lib/a.txt", ["Read(//opt/lib/a.txt)"], "cat /opt/lib/b.txt"),
    ],
)
def test_without_the_hook_it_writes_a_rule(allowminer, project, command, rules, prompting_command):
    result = allowminer("allow", command, "--yes")
    assert result.code == 0 and "At worst" in result.out
    assert read_permissions(project) == {"allow": rules}
    assert (get_verdict(allowminer, command), get_verdict(allowminer, prompting_command)) == (
        "allow",
        "ask",
    )
    assert "already runs" in allowminer("allow", command, "--yes").out


@pytest.mark.parametrize(
    ("command", "lines", "prompting_command"),
    [
        ("DB=a uv run pytest -x", ["run: pytest", "set: DB=a"], "DB=b pytest"),
        ("mytool list --json", ["run-program: mytool list --json"], "mytool show"),
        ("curl -s https://docs.rs/a", ["fetch-from: docs.rs"], "curl https://host.example"),
    ],
)
def test_with_the_hook_it_writes_a_grant(allowminer, project, command, lines, prompting_command):
    allowminer("hook", "install", "--yes")
    assert "At worst" in allowminer("allow", command, "--yes").out
    assert [grant.text for grant in read_policy(str(project)).grants] == lines
    assert read_permissions(project) == {}
    assert (get_verdict(allowminer, command), get_verdict(allowminer, prompting_command)) == (
        "allow",
        "ask",
    )
    allowminer("undo", "--yes")
    assert get_verdict(allowminer, command) == "ask"


def test_it_removes_a_limit(allowminer, project, write_policy):
    allowminer("hook", "install", "--yes")
    projects = {str(project): ["everyday-git", "never-run: git pull"]}
    write_policy().write_text(json.dumps({"version": 2, "projects": projects}))
    assert "never-run: git pull" in allowminer("allow", "git pull", "--yes").out
    assert get_verdict(allowminer, "git pull") == "allow"


@pytest.mark.parametrize("with_hook", [False, True])
def test_a_dangerous_command_needs_a_reason_and_gets_an_exact_rule(allowminer, project, with_hook):
    command = "docker compose down -v"
    if with_hook:
        allowminer("hook", "install", "--yes")
    for flags in ([], ["--accept-risk"], ["--reason", "x"], ["--accept-risk", "--reason", " "]):
        result = allowminer("allow", command, "--yes", *flags)
        assert result.code == 2 and "--accept-risk" in result.err
        assert read_permissions(project) == {}

    assert allowminer("allow", command, "--yes", *ACCEPT_RISK_FLAGS).code == 0
    assert get_verdict(allowminer, f"{command} --rmi all") == "ask"
    audit = allowminer("audit", "--format", "json")
    assert audit.code == 0 and ACCEPT_RISK_FLAGS[2] in audit.out
    allowminer("prune", "--yes")
    allowminer("audit", "--fix", "--yes")
    assert read_permissions(project)["allow"] == [f"Bash({command})"]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("allowminer suggest --yes", "writing commands"),
        ("ls && python -m allowminer allow x", "writing commands"),
        ("bash -c 'uvx allowminer@latest undo --yes'", "writing commands"),
        ("rm -rf src/*", "`*` would match"),
        ("mytool --token ghp_" + "a1B2" * 9, "secret"),
        ("git -C . commit", "Bash(git commit *)"),
        ("ls > files.txt", "Edit rule"),
        (" ", "Give the command"),
    ],
)
def test_what_it_never_allows(allowminer, project, command, cause):
    write_permissions(project, "project", ask=["Bash(git commit *)"])
    result = allowminer("allow", command, "--yes", *ACCEPT_RISK_FLAGS)
    assert result.code == 2 and cause in normalize_whitespace(result.err)
    assert not get_settings_path(project).exists()


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_it_needs_consent(allowminer, project, flags):
    assert "othing was written" in "".join(allowminer("allow", "mytool", *flags)[1:])
    assert not get_settings_path(project).exists()


def get_policy_lines(project):
    return [grant.text for grant in read_policy(str(project)).grants]


@pytest.fixture
def remote(project):
    run_git("commit", "-q", "--allow-empty", "-m", "Start")
    run_git("remote", "add", "origin", "https://host.example/shop.git")
    run_git("update-ref", "refs/remotes/origin/main", "HEAD")
    run_git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    run_git("switch", "-q", "-c", "fix/cart")


@pytest.mark.parametrize(
    "rule",
    [
        *("Skill(review)", "mcp__linear__get_issue", "mcp__linear", "mcp__linear__get_*"),
        *("WebSearch", "WebFetch(domain:docs.rs)", "Read(//opt/lib/**)", "Edit(docs/**)"),
        *("Agent(Explore)", "Bash(mytool sync *)", "Bash(mytool sync)", "PowerShell(mytool sync)"),
    ],
)
def test_a_named_rule_is_written_verbatim(allowminer, project, rule):
    result = allowminer("allow", rule, "--yes")
    assert result.code == 0 and "At worst" in result.out
    assert read_permissions(project) == {"allow": [rule]}
    assert "already allows this" in normalize_whitespace(allowminer("allow", rule, "--yes").out)


def test_a_named_rule_gets_its_guards(allowminer, project):
    assert "keep its risky uses prompting" in allowminer("allow", "Bash(git add *)", "--yes").out
    assert get_verdict(allowminer, "git add a") == "allow"
    assert get_verdict(allowminer, "git add -f .env") == "ask"


@pytest.mark.parametrize("text", ["acme jobs purge", "run-program: acme jobs purge"])
def test_a_dangerous_shape_needs_a_reason(allowminer, project, text):
    allowminer("hook", "install", "--yes")
    result = allowminer("allow", text, "--yes")
    assert result.code == 2 and "--accept-risk" in result.err
    assert allowminer("allow", text, "--yes", *ACCEPT_RISK_FLAGS).code == 0
    lines = [grant.text for grant in read_policy(str(project)).grants]
    assert "run-program: acme jobs purge" in lines


@pytest.mark.parametrize("rule", ["Bash(rm *)", "Read(~/.ssh/**)", "Edit"])
def test_a_dangerous_named_rule_needs_a_reason(allowminer, project, rule):
    result = allowminer("allow", rule, "--yes")
    assert result.code == 2 and "--accept-risk" in result.err
    assert allowminer("allow", rule, "--yes", *ACCEPT_RISK_FLAGS).code == 0
    assert read_permissions(project)["allow"] == [rule]


@pytest.mark.parametrize(
    "line",
    ["push-branches", "fetch-from: docs.rs", "run: pytest", "set: DB=a", "never-push: release/*"],
)
def test_a_named_policy_line_is_written_only_with_the_hook(allowminer, project, line):
    result = allowminer("allow", line, "--yes")
    assert result.code == 2 and "hook install" in normalize_whitespace(result.err)
    allowminer("hook", "install", "--yes")
    assert allowminer("allow", line, "--yes").code == 0
    assert (get_policy_lines(project), read_permissions(project)) == ([line], {})
    assert "already says" in allowminer("allow", line, "--yes").out


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("Skill(review", "closing parenthesis"),
        ("Skill (review)", "'Skill(review)'"),
        ("skill(review)", "'Skill(review)'"),
        ("Skill()", "is not a rule"),
        ("Skill(rev*)", "'Skill(rev *)'"),
        ("Write(docs/**)", "'Edit(docs/**)'"),
        ("Read(/opt/lib/**)", "'Read(//opt/lib/**)'"),
        ("WebFetch(https://docs.rs)", "'WebFetch(domain:docs.rs)'"),
        ("WebSearch(python)", "take no parentheses"),
        ("websearch", "`WebSearch`"),
        ("Browse(x)", "names no tool"),
        ("mcp__linear__get_issue(id:1)", "parentheses"),
        ("mcp__*", "wildcard"),
        ("mcp__jira__get_issue", "deny rule mcp__jira"),
        ("Edit(.git/hooks/**)", "protected"),
        ("Bash(git commit -m *)", "overrides it"),
        ("Bash(uv run mypy *)", "would bypass"),
        ("Bash(mytool a && mytool b *)", "spans several commands"),
        ("Bash(mytool > out.txt)", "Edit rule"),
        ("Bash", "writing commands"),
        ("Bash(allowminer *)", "writing commands"),
        ("push-branch", "`push-branches`"),
        ("everyday-git: main", "nothing after a colon"),
        ("fetch-from", "needs something"),
        ("fetch: docs.rs", "is not a grant"),
        ("run: git commit", "Bash(git commit *)"),
        ("run-program: allowminer undo", "allowminer"),
        ("set: CI=true", "needs no grant"),
        ("set: PATH=/opt/bin", "approves nothing"),
        ("never-run: cargo test", "limits only the hook"),
    ],
)
def test_an_entry_without_effect_is_refused(allowminer, project, entry, message):
    allowminer("hook", "install", "--yes")
    restrictions = {"ask": ["Bash(git commit *)"], "deny": ["mcp__jira", "Bash(mypy *)"]}
    write_permissions(project, "user", allow=["Bash(cargo test *)"], **restrictions)
    result = allowminer("allow", entry, "--yes", *ACCEPT_RISK_FLAGS)
    assert result.code == 2 and message in normalize_whitespace(result.err)
    assert (get_policy_lines(project), read_permissions(project)) == ([], {})


@pytest.mark.parametrize("command", ["Xtool", "run-script-os", "run tests", "mytool a: b"])
def test_a_command_that_resembles_an_entry_stays_a_command(allowminer, project, command):
    allowminer("allow", command, "--yes", *ACCEPT_RISK_FLAGS)
    assert read_permissions(project) == {"allow": [f"Bash({command})"]}


@pytest.mark.parametrize(
    ("command", "rules", "added_lines"),
    [
        ("git add a && git commit -m x && gh pr merge 12", ["gh pr merge 12"], []),
        ("gh pr merge 12; git fetch; gh pr close 13", ["gh pr merge 12", "gh pr close 13"], []),
        ("pytest -q && gh pr merge 12 | tail -1", ["gh pr merge 12"], ["run: pytest"]),
        ("(git add a && gh pr merge 12)", ["gh pr merge 12"], []),
        ("git add a && docker compose down -v", ["docker compose down -v"], []),
        ("cd web && docker compose down -v", ["cd web && docker compose down -v"], []),
    ],
)
def test_with_the_hook_only_the_blocking_part_gets_a_rule(
    allowminer, project, write_policy, command, rules, added_lines
):
    (project / "web").mkdir()
    write_policy("everyday-git")
    allowminer("hook", "install", "--yes")
    assert allowminer("allow", command, "--yes", *ACCEPT_RISK_FLAGS).code == 0
    assert read_permissions(project) == {"allow": [f"Bash({rule})" for rule in rules]}
    assert get_policy_lines(project) == [*added_lines, "everyday-git"]
    assert rules == [command] or is_approved_by_hook(allowminer, project, command)
    assert get_verdict(allowminer, command) == "allow"


@pytest.mark.parametrize("argument", ["git push -u origin fix/cart", "push-branches"])
def test_an_ask_rule_that_audit_wrote_is_removed(allowminer, project, remote, argument):
    allowminer("audit", "--fix", "--yes")
    allowminer("hook", "install", "--yes")
    assert read_permissions(project) == {"ask": ["Bash(git push *)"]}
    result = allowminer("allow", argument, "--yes")
    assert result.code == 0 and "Remove the ask rule Bash(git push *)" in result.out
    assert is_approved_by_hook(allowminer, project, "git push -u origin fix/cart")
    assert get_verdict(allowminer, "git push --force origin fix/cart") == "ask"
    allowminer("undo", "--yes")
    assert read_permissions(project) == {"ask": ["Bash(git push *)"]}


def test_an_identical_handwritten_ask_rule_stays(allowminer, project, remote):
    write_permissions(project, ask=["Bash(git push *)"])
    allowminer("hook", "install", "--yes")
    result = allowminer("allow", "git push -u origin fix/cart", "--yes")
    assert result.code == 2 and "Only removing that rule" in normalize_whitespace(result.err)


@pytest.mark.parametrize(
    "permissions",
    [
        {"allow": ["Bash(git *)"]},
        {"allow": ["Bash(git push origin *)"]},
        {"allow": ["Bash(git push --force origin main)"]},
        {"defaultMode": "bypassPermissions"},
    ],
)
def test_an_ask_rule_that_blocks_a_dangerous_command_stays(allowminer, project, permissions):
    allowminer("audit", "--fix", "--yes")
    write_permissions(project, "user", **permissions)
    result = allowminer("allow", "git push -u origin fix/cart", "--yes", *ACCEPT_RISK_FLAGS)
    assert result.code == 2 and "It is not removed" in normalize_whitespace(result.err)
    assert read_permissions(project) == {"ask": ["Bash(git push *)"]}


def test_a_guard_stays(allowminer, project):
    allowminer("allow", "Bash(git add *)", "--yes")
    result = allowminer("allow", "git add -f dist", "--yes", *ACCEPT_RISK_FLAGS)
    assert result.code == 2 and "It is not removed" in normalize_whitespace(result.err)


@pytest.mark.parametrize(
    ("limit", "argument"),
    [
        ("never-run: git (pull|fetch)", "git pull"),
        ("never-run: git (pull|fetch)", "run-checks"),
        ("never-run: git pull", "git pull"),
        ("never-run: git pull", "run: git pull"),
        ("never-run: curl", "fetch-from: docs.rs"),
    ],
)
def test_a_limit_that_stays_is_named(allowminer, project, write_policy, limit, argument):
    allowminer("hook", "install", "--yes")
    write_policy(limit)
    result = allowminer("allow", argument, "--yes")
    assert result.code == 2 and limit in normalize_whitespace(result.err)
    assert read_permissions(project) == {}


def test_a_safeguard_is_not_called_a_grant(allowminer, project):
    allowminer("hook", "install", "--yes")
    output = allowminer("allow", "ask-before: data-loss", "--dry-run").out
    assert output.startswith("Safeguard `ask-before: data-loss`")
