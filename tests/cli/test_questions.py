"""The simple prompts, in a pseudo-terminal of 80 by 24."""

from tests.settings_files import get_settings_path
from tests.terminal import CTRL_C, ENTER, Terminal
from tests.transcripts import write_session


def test_an_unrecognized_answer_does_not_confirm(project):
    terminal = Terminal("allow", "cargo check", rows=24)
    terminal.answer_prompt("Write this?", "quit", ENTER)
    terminal.answer_prompt("Write this?", "n", ENTER, count=2)
    terminal.wait_for_exit()
    assert not get_settings_path(project).exists()


def test_a_long_introduction_leaves_every_choice_visible(allowminer, home, project):
    write_session(home, project, ["cargo check"] * 3)
    allowminer("suggest", "--yes")
    edit = {"tool": "Edit", "input": {"file_path": str(project / "src/a.py")}}
    calls = ["cargo check", "mypy .", "awk '{print $1}' a", edit] * 3
    for mode in ("default", "auto", "bypassPermissions"):
        write_session(home, project, calls, mode=mode, days_ago=-1)
    terminal = Terminal("suggest", rows=24)
    terminal.wait_for("esc: back")
    text = " ".join(terminal.text.split())
    for expected in ("has saved you", "a question of their own", "> The hook", "are beyond it"):
        assert expected in text
    terminal.answer_prompt("How should safe calls be allowed?", CTRL_C)
    assert terminal.wait_for_exit() == 130
