import pytest

from tests.claude_code.setups import (
    find_mismatches,
    get_subject,
    install_setup,
    list_cases,
    read_setups,
)
from tests.settings_files import read_permissions, write_permissions

# The client allows these, and the model is stricter.
KNOWN_STRICTER_SUBJECTS = {
    *("pnpm 5 zz", "yarn 5 zz", "pnpm A=1 zz", "yarn A=1 zz", "xargs -x"),  # in auto mode
    "node node_modules/.bin/zz",  # in auto mode
    "other-name",  # a skill that is not named after its directory
    *("foo `bar`", "[[ -f a ]] && foo", "foo $(eval a)", "foo $(A=1 bar)"),  # in the sandbox
}


SETUPS = read_setups("setups.jsonl") + read_setups("powershell.jsonl")


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: setup["topic"])
def test_the_model_gives_the_recorded_verdicts(setup, home):
    for subject, recorded, modelled in find_mismatches(setup, home):
        assert subject in KNOWN_STRICTER_SUBJECTS and recorded == "allow", (
            subject,
            recorded,
            modelled,
        )


def select_first_setups(topic):
    return [setup for setup in SETUPS if setup["topic"] == topic][:3]


@pytest.mark.parametrize(
    "setup",
    [
        *select_first_setups("skipped-file"),
        *select_first_setups("start-folder"),
        *select_first_setups("skill"),
        *select_first_setups("auto-and-bypass"),
    ],
    ids=lambda setup: setup["topic"],
)
def test_explain_gives_the_recorded_verdicts(setup, home, allowminer):
    setup, workspace = install_setup(setup, home)
    mode = setup.get("mode", "default")
    for case in list_cases(setup)[:2]:
        options = ["--project", workspace.session_directory, "--mode", mode, "--tool", case["tool"]]
        expected = case["verdict"].replace("classifier", "ask")
        result = allowminer("explain", *options, "--expect", expected, get_subject(case))
        assert result.code == 0, result.out


@pytest.mark.parametrize(
    ("rule", "tool", "subject", "expected"),
    [
        ("Bash(rm *)", "Bash", "ls | xargs rm", "ask"),
        ("Bash(xargs rm *)", "Bash", "ls | xargs rm", "allow"),
        ("Read(*)", "Read", "/srv/notes.txt", "ask"),
        ("Read", "Read", "/srv/notes.txt", "allow"),
        ("WebSearch", "Bash", "cd PROJECT\nls | sort", "allow"),
        ("WebSearch", "Bash", "cd PROJECT && git log --format='--- %h%n%(trailers)'", "ask"),
    ],
)
def test_explain_follows_the_current_client(project, allowminer, rule, tool, subject, expected):
    write_permissions(project, allow=[rule])
    subject = subject.replace("PROJECT", project.as_posix())
    result = allowminer("explain", "--tool", tool, "--expect", expected, subject)
    assert result.code == 0, result.out


def test_a_deny_on_an_mcp_parameter_is_in_force_and_kept(project, allowminer):
    tool = "mcp__github__create_pull_request"
    rules = {"allow": [tool], "deny": [f"{tool}(repo:acme*)", f"{tool}(base:main)"]}
    write_permissions(project, **rules)
    assert "not in force" not in allowminer("audit").out.lower()
    allowminer("prune", "--yes")
    assert read_permissions(project) == rules
