"""`suggest` in a pseudo-terminal of 80 by 24."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from allowminer.replay.sessions import LATEST_CALL_COUNT
from tests.settings_files import get_settings_path, read_permissions
from tests.terminal import CTRL_C, DOWN, ENTER, ESC, RIGHT, SPACE, UP, Terminal
from tests.transcripts import write_session

METHOD_PROMPT = "How should safe calls be allowed?"
CHECKLIST_PROMPT = "What may Claude do without asking"
WRITE_PROMPT = "Write this?"
CARGO_RULE, GH_RULE = "Bash(cargo check *)", "Bash(gh pr view *)"


@pytest.fixture(autouse=True)
def history(home, project):
    for _ in range(2):
        calls = ["cargo check --lib", "cargo check --doc", "gh pr view 1"]
        write_session(home, project, calls, version="2.1.240")


def open_rule_checklist():
    terminal = Terminal("suggest", rows=24)
    terminal.answer_prompt(METHOD_PROMPT, DOWN, ENTER)
    terminal.wait_for(CHECKLIST_PROMPT)
    return terminal


def confirm_and_finish(terminal):
    terminal.answer_prompt(CHECKLIST_PROMPT, ENTER)
    terminal.answer_prompt(WRITE_PROMPT, ENTER)
    assert terminal.wait_for_exit() == 0


def test_the_first_prompt_gives_the_coverage_of_the_hook_and_of_rules(allowminer, home, project):
    write_session(home, project, ["awk '{print $1}' a", "awk '{print $2}' b"])
    terminal = Terminal("suggest", rows=24)
    terminal.wait_for("> The hook (recommended): removes 100% of those prompts")
    terminal.answer_prompt("Rules alone: remove 75%", ENTER)
    terminal.wait_for("Run this project's tests, builds")
    confirm_and_finish(terminal)
    assert read_permissions(project) == {}
    assert allowminer("explain", "awk '{print $3}' c", "--expect", "allow").code == 0


def test_the_hook_s_grants_are_mined_from_the_whole_history(allowminer, home, project):
    write_session(home, project, ["docker ps -q | wc -l; docker stats --no-stream"] * 2, days_ago=9)
    write_session(home, project, ["awk '{print $1}' a"] * LATEST_CALL_COUNT)
    terminal = Terminal("suggest", rows=24)
    terminal.answer_prompt(METHOD_PROMPT, ENTER)
    confirm_and_finish(terminal)
    assert allowminer("explain", "docker stats --no-stream", "--expect", "allow").code == 0


def test_an_unchecked_rule_is_left_out_and_not_preselected_again(allowminer, project):
    terminal = open_rule_checklist()
    terminal.answer_prompt("That would have removed 6 of 6 prompts", SPACE)
    terminal.wait_for("That would have removed 2 of 6 prompts")
    confirm_and_finish(terminal)
    allowminer("suggest", "--yes")
    assert read_permissions(project) == {"allow": [GH_RULE]}


def test_searching_changes_no_choice(project):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CARGO_RULE, "/gh pr")
    terminal.wait_until_absent(CARGO_RULE)
    terminal.answer_prompt("2 of 2 checked", ENTER, SPACE)
    terminal.answer_prompt("1 of 2 checked", ESC)
    terminal.wait_for(CARGO_RULE)
    confirm_and_finish(terminal)
    assert read_permissions(project) == {"allow": [CARGO_RULE]}


def test_the_tools_of_one_server_take_one_line_and_toggle_together(home, project):
    tools = [f"mcp__tracker__get_{name}" for name in ("a", "b", "c", "d", "e")]
    write_session(home, project, [{"tool": tool} for tool in tools] * 2)
    terminal = open_rule_checklist()
    terminal.wait_for("Tools of the MCP server tracker (5 folded)")
    terminal.answer_prompt(CHECKLIST_PROMPT, DOWN, DOWN, SPACE, RIGHT)
    terminal.wait_for(f"[x] {tools[4]}")
    confirm_and_finish(terminal)
    assert read_permissions(project)["allow"] == [CARGO_RULE, GH_RULE, *tools]


def test_a_long_list_scrolls_with_its_detail_and_keys_visible(home, project):
    write_session(home, project, [f"acme{number:02} run" for number in range(40)] * 2)
    terminal = open_rule_checklist()
    terminal.answer_prompt("more below", DOWN * 42)
    terminal.wait_for(">   [ ] Bash(acme39 run)")
    terminal.wait_for("2 calls in 1 session needed it")
    terminal.answer_prompt("enter: go on", CTRL_C)
    assert terminal.wait_for_exit() == 130


def test_the_e_key_displays_the_evidence():
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, "e")
    terminal.wait_for("  cargo check --doc")
    assert "you approved" not in terminal.text
    terminal.answer_prompt("In your history", ESC)
    terminal.answer_prompt(CHECKLIST_PROMPT, CTRL_C)
    assert terminal.wait_for_exit() == 130


def test_a_rule_can_go_to_another_file(project):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, "f")
    terminal.answer_prompt("Where should", DOWN, DOWN, ENTER)
    confirm_and_finish(terminal)
    assert read_permissions(project, "user") == {"allow": [CARGO_RULE]}


def test_a_rule_can_be_narrowed(project):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, "n")
    terminal.answer_prompt("Bash(cargo check --doc *)  (saves 2)", DOWN, ENTER)
    confirm_and_finish(terminal)
    assert "This would have removed 4 of 6 prompts." in terminal.text
    assert read_permissions(project)["allow"] == ["Bash(cargo check --doc *)", GH_RULE]


@pytest.mark.parametrize("key", [ESC, CTRL_C])
def test_leaving_the_narrowing_loses_no_choice(project, key):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, DOWN, SPACE, UP, "n")
    terminal.answer_prompt("Which form", DOWN, key)
    confirm_and_finish(terminal)
    assert read_permissions(project) == {"allow": [CARGO_RULE]}


def test_a_dismissed_rule_is_never_offered_again(allowminer):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, "d")
    terminal.wait_for(f"(never offer) {CARGO_RULE}")
    confirm_and_finish(terminal)
    assert allowminer("suggest", "--format", "json").json["suggestions"] == []


def test_esc_returns_from_every_step(project):
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, SPACE, ENTER)
    terminal.answer_prompt(WRITE_PROMPT, ESC)
    terminal.answer_prompt("1 of 2 checked", ESC)
    terminal.answer_prompt("> Rules alone", ENTER)
    terminal.wait_for("1 of 2 checked")
    confirm_and_finish(terminal)
    assert read_permissions(project) == {"allow": [GH_RULE]}


@pytest.mark.parametrize(
    ("keys", "written"),
    [
        ("", {}),
        (DOWN, {"defaultMode": "acceptEdits"}),
        (DOWN * 2, {"allow": [CARGO_RULE, GH_RULE, "Edit(/src/**)"]}),
    ],
)
def test_file_edits_are_a_question_of_their_own(allowminer, home, project, keys, written):
    paths = [project / "src/a.py", project / "src/b/c.py", project / ".github/ci.yml"] * 2
    edits = [{"tool": "Edit", "input": {"file_path": str(path)}} for path in paths]
    write_session(home, project, edits)
    terminal = open_rule_checklist()
    terminal.answer_prompt(CHECKLIST_PROMPT, ENTER)
    terminal.answer_prompt("Edits to this project's files cause 6 prompts", keys, ENTER)
    terminal.answer_prompt(WRITE_PROMPT, ENTER)
    assert terminal.wait_for_exit() == 0
    assert read_permissions(project) == {"allow": [CARGO_RULE, GH_RULE], **written}
    verdict = allowminer("explain", "--tool", "Edit", "src/new.py", "--format", "json").json
    assert verdict["verdict"] == ("allow" if written else "ask")


def test_a_host_that_the_sandbox_blocked_can_be_allowed(home, project):
    get_settings_path(project).parent.mkdir()
    get_settings_path(project).write_text('{"sandbox": {"enabled": true}}')
    write_session(home, project, [{"command": "ls", "blocked_hosts": ["pypi.example"]}])
    terminal = open_rule_checklist()
    terminal.answer_prompt("pypi.example", "/pypi", ENTER, SPACE)
    confirm_and_finish(terminal)
    sandbox = json.loads(get_settings_path(project).read_text())["sandbox"]
    assert sandbox["network"] == {"allowedDomains": ["pypi.example"]}


@pytest.mark.parametrize("step_count", range(3))
def test_ctrl_c_writes_nothing(project, step_count):
    terminal = Terminal("suggest", rows=24)
    questions = [METHOD_PROMPT, CHECKLIST_PROMPT, WRITE_PROMPT]
    for question in questions[:step_count]:
        terminal.answer_prompt(question, ENTER)
    terminal.answer_prompt(questions[step_count], CTRL_C)
    assert terminal.wait_for_exit() == 130
    assert "Traceback" not in terminal.text
    assert not get_settings_path(project).exists()


def test_a_later_run_opens_with_what_the_last_one_saved(allowminer, home, project):
    allowminer("suggest", "--hook", "--yes")
    write_session(home, project, ["cargo check"] * 3 + [{"tool": "WebSearch"}] * 2, days_ago=-1)
    terminal = Terminal("suggest", rows=24)
    terminal.answer_prompt("has saved you 3 prompts in 5 calls", ENTER)
    terminal.answer_prompt("[x] WebSearch", CTRL_C)
    assert terminal.wait_for_exit() == 130


def test_a_bypass_user_sees_the_cost_of_leaving_before_the_list(home, project):
    write_session(home, project, ["git reset --hard"] * 9, mode="bypassPermissions")
    terminal = Terminal("suggest", rows=24)
    terminal.answer_prompt("ran in bypass mode, where", ENTER)
    terminal.wait_for("What leaving bypass mode would cost")
    terminal.answer_prompt("git reset (9 calls)", ENTER)
    terminal.answer_prompt(CHECKLIST_PROMPT, CTRL_C)
    assert terminal.wait_for_exit() == 130


def test_the_readme_s_picture_can_be_drawn(tmp_path):
    picture = tmp_path / "picker.svg"
    command = [sys.executable, "-m", "sample_transcripts.picture", picture]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    svg_text = picture.read_text("utf-8").replace("&#160;", " ")
    assert CHECKLIST_PROMPT in svg_text
    assert "[x] Push my branches" in svg_text


def test_safeguards_are_preselected_in_bypass_mode(allowminer, home, project):
    write_session(home, project, ["terraform destroy"] * 9, mode="bypassPermissions")
    terminal = Terminal("suggest", "--hook", rows=24)
    terminal.answer_prompt("What leaving bypass mode would cost", ENTER)
    confirm_and_finish(terminal)
    assert allowminer("explain", "terraform destroy", "--format", "json").json["safeguards"]
