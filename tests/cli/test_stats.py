import html
import os
import re
import subprocess
import sys
from datetime import datetime, timedelta
from html.parser import HTMLParser
from pathlib import Path

import pytest

from allowminer import config_paths
from allowminer.cli.render.html import MAX_COMMAND_LENGTH, MAX_COMMANDS_PER_ROW, MAX_EXPANDABLE_ROWS
from tests.settings_files import write_permissions
from tests.team.fixtures import write_team_file
from tests.transcripts import write_session

FORMATS = ["table", "json", "markdown", "html"]
TOKEN = "ghp_" + "a1B2c3" * 6
MARKUP = "<script>alert(1)</script><img src=x onerror=alert(2)>"
EXPECTED_REPORT = """\
~/project: 4 calls in 1 session. 3 would prompt today.

Safe rules could cover up to 33% of these 3 calls: run `allowminer suggest`.

By week, the latest first
Week of     Calls  Would prompt
----------  -----  ------------  ------------------------
YYYY-MM-DD      4             3  ████████████████████████

By cause
Cause    Would prompt
-------  ------------  ------------------------
no rule             3  ████████████████████████

By program or tool
Program  Would prompt
-------  ------------  ------------------------
rm                  2  ████████████████████████
ruff                1  ████████████

What safeguards stop
2 calls could delete or overwrite work (listed by --full). \
A safeguard asks only if git cannot restore that work, which is not known for a past call.

Risky calls, best left to a check
What  Calls  Why
----  -----  -------------------------
rm        2  Dangerous: deletes files.

Who decided at the time
Decider  Allowed  Refused
-------  -------  -------
person         4        0

Rules by hits
Rule          Kind   File   Hits  Last used
------------  -----  -----  ----  ----------
Bash(mypy *)  allow  local     1  YYYY-MM-DD

A hit is a past call that the rule would decide today.

Rules with no hits
Rule              Kind  File
----------------  ----  -----
Bash(git push *)  deny  local

A deny or ask rule with no hits still protects you. \
`allowminer prune` finds the rules that do nothing.

Rules by file
File                         Scope  Allow  Ask  Deny  No hits
---------------------------  -----  -----  ---  ----  -------
.claude/settings.local.json  local      1    0     1        1
"""


class PageParser(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_whole_report(home, project, allowminer):
    write_permissions(project, allow=["Bash(mypy *)"], deny=["Bash(git push *)"])
    since_noon = datetime.now() - datetime.now().replace(
        hour=12
    )  # so that the calls fall on one day
    write_session(
        home,
        project,
        ["mypy", "ruff check", "rm -rf a", "rm -rf b"],
        days_ago=1 + since_noon / timedelta(1),
    )
    assert re.sub(r"\d{4}-\d\d-\d\d", "YYYY-MM-DD", allowminer("stats").out) == EXPECTED_REPORT


def test_the_samples_add_up_and_agree_with_suggest(samples, allowminer):
    stats = allowminer("stats", "--all-projects", "--format", "json").json
    plans = allowminer("suggest", "--all-projects", "--format", "json").json["projects"]
    assert {
        row["project"]: row["would_prompt"] + row["unattended"] for row in stats["projects"]
    } == {row["project"]: row["prompts"] for row in plans}
    sums = [sum(row["prompts"] for row in stats[key]) for key in ("causes", "programs")]
    sums += [sum(row["would_prompt"] for row in stats[key]) for key in ("weeks", "projects")]
    assert sums == [stats["would_prompt"]] * 4
    assert sum(row["allowed"] + row["refused"] for row in stats["deciders"]) == stats["recorded"]
    assert "By project" in allowminer("stats", "--all-projects").out


def test_the_change_equals_the_prediction_of_suggest(samples, allowminer):
    plan = allowminer("suggest", "--yes", "--format", "json").json
    before, after = plan["prompts"], plan["prompts"] - plan["prompts_removed"]
    [change] = allowminer("stats", "--format", "json").json["last_suggest"]
    for side, predicted in (("before", before), ("after", after)):
        assert sum(count for key, count in change.items() if key.endswith(side)) == predicted
    sentence = f"takes prompts from {change['prompts_before']} to {change['prompts_after']}"
    assert sentence in allowminer("stats").out


@pytest.mark.parametrize(
    ("mode", "key", "sentence"),
    [
        ("default", "would_prompt", "3 would prompt today."),
        ("auto", "classifier_checks", "In auto mode, 3 would go to the classifier"),
        ("bypassPermissions", "unchecked", "In bypass mode, 3 ran unchecked."),
    ],
)
def test_each_mode_has_its_own_count_and_wording(home, project, allowminer, mode, key, sentence):
    write_session(
        home, project, ["mypy", "ls", "terraform destroy", "terraform destroy"], mode=mode
    )
    counts = {"would_prompt": 0, "classifier_checks": 0, "unchecked": 0, key: 3}
    assert allowminer("stats", "--format", "json").json.items() >= counts.items()
    for output_format in ("table", "markdown", "html"):
        output = allowminer("stats", "--format", output_format).out
        assert sentence in output
        assert ("would prompt today" in output or "Would prompt" in output) == (mode == "default")


@pytest.mark.parametrize("mode", ["auto", "bypassPermissions"])
def test_an_ask_rule_prompts_in_every_mode(home, project, allowminer, mode):
    write_permissions(project, ask=["Bash(mypy *)"])
    write_session(home, project, ["mypy"], mode=mode)
    assert allowminer("stats", "--format", "json").json["would_prompt"] == 1


def test_a_sandboxed_command_needs_no_rule(home, project, allowminer):
    write_team_file(project, {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True}})
    write_session(home, project, ["mypy", {"command": "mypy .", "outside_sandbox": True}])
    causes = allowminer("stats", "--format", "json").json["causes"]
    assert [(row["cause"], row["prompts"]) for row in causes] == [("sandbox", 1)]


def test_a_file_that_the_client_skips_is_named(project, allowminer):
    write_team_file(project, {"model": 5, "permissions": {"deny": ["Bash(rm *)"]}})
    assert 'skips .claude/settings.json for its value of "model"' in allowminer("stats").out


@pytest.mark.parametrize("output_format", ["json", "markdown", "html"])
def test_long_names_are_not_truncated(home, project, allowminer, output_format):
    tools = [f"mcp__plugin_a-long-name_of-a-server__browser_{verb}" for verb in ("click", "type")]
    write_session(home, project, [{"tool": tool} for tool in tools])
    output = allowminer("stats", "--format", output_format).out
    assert [tool for tool in tools if tool not in output] == []


def test_the_page_links_to_its_sections_and_folds_long_tables(home, project, allowminer):
    write_permissions(project, allow=[f"Bash(tool{number} *)" for number in range(50)])
    write_session(home, project, ["mypy"])
    output = allowminer("stats", "--format", "html").out
    assert re.findall(r'href="#(.*?)"', output) == re.findall(r'<section id="(.*?)"', output)
    visible_html = re.sub(r"(?s)<details>.*?</details>", "", output)
    assert ("tool49 " in output, "tool49 " in visible_html, "tool0 " in visible_html) == (
        True,
        False,
        True,
    )


def test_a_damaged_backup_omits_only_the_last_suggest_effect(samples, allowminer):
    allowminer("suggest", "--yes")
    next(Path(config_paths.get_state_dir()).glob("backups/*/0.after")).unlink()
    result = allowminer("stats", "--format", "json")
    assert (result.code, result.json["last_suggest"]) == (0, [])
    assert result.err.startswith("The change since the last suggest is left out.")


def test_full_lists_every_rule(samples, allowminer, monkeypatch):
    monkeypatch.setenv("COLUMNS", "500")
    rules = [
        row["rule"]
        for row in allowminer("stats", "--format", "json").json["rules"]
        if row["rule"].isprintable()
    ]
    short, full = allowminer("stats").out, allowminer("stats", "--full").out
    assert [rule for rule in rules if rule not in full] == []
    assert "--full lists all" in short and "--full" not in full


def test_since_and_transcripts_choose_the_calls(home, project, allowminer):
    write_session(home, project, ["mypy"], days_ago=40)
    write_session(home, project, ["mypy"] * 2)
    other = write_session(home, home / "elsewhere", ["mypy"] * 5)
    flags = [(), ("--since", "all"), ("--transcripts", other)]
    assert [
        allowminer("stats", "--format", "json", *extra_flags).json["calls"] for extra_flags in flags
    ] == [
        2,
        3,
        5,
    ]


@pytest.mark.parametrize("output_format", FORMATS)
def test_rules_are_listed_without_history(project, allowminer, output_format):
    write_permissions(project, deny=["Bash(git push *)"])
    result = allowminer("stats", "--format", output_format)
    assert (result.code, "Bash(git push *)" in result.out, result.err[:14]) == (
        0,
        True,
        "No transcripts",
    )


@pytest.mark.parametrize("output_format", FORMATS)
def test_secrets_and_escapes_never_reach_the_output(home, project, allowminer, output_format):
    write_permissions(
        project,
        allow=[f"Bash(curl -H 'Authorization: Bearer {TOKEN}' *)"],
        ask=[f"Bash(x {TOKEN})"],
    )
    commands = [
        f"x {TOKEN}",
        f"{TOKEN} run",
        f"rm -rf {'a' * 45} {TOKEN}",
        "DB_PASSWORD='swordfish swordfish' python3 - < x",
        "mystery --password resetswordfish",
        "(pytest --password swordfish9)",
        "https://sam:swordfish@host.example/a",
        "'\x1b[2Jtool' $X",
    ]
    write_session(home, project, commands * 3)
    result = allowminer("stats", "--full", "--format", output_format)
    assert [
        text for text in ("a1B2c3", "swordfish", "\x1b") if text in result.out + result.err
    ] == []
    assert "secret" in result.out


def test_the_page_shows_markup_as_text_and_loads_nothing(home, project, allowminer):
    write_permissions(project, allow=[f"Bash(echo '{MARKUP}')"])
    write_session(home, project, [f"(echo '{MARKUP}</pre>é')", f"rm '{MARKUP}'", "'<b>x' y"] * 3)
    output = allowminer("stats", "--format", "html").out
    page = PageParser(output)
    assert page.tags.isdisjoint({"script", "img", "b", "link", "iframe"})
    known = "lang charset http-equiv content name class id href colspan x width height aria-hidden"
    assert page.attributes <= set(known.split())
    assert page.text.count(MARKUP) == 17 and "</pre>é" in page.text
    assert output.isascii() and "url(" not in output


def test_markdown_fences_a_script(home, project, allowminer):
    write_session(home, project, ["(echo '```')"] * 3)
    script = '#!/usr/bin/env bash\ncd "$(dirname "$0")/.." || exit\n(echo \'```\')'
    assert f"\n````bash\n{script}\n````\n" in allowminer("stats", "--format", "markdown").out


def test_the_chart_is_ascii_where_the_terminal_is_not_utf_8(home, project):
    write_session(home, project, ["mypy"])
    environment = {
        **os.environ,
        "PYTHONIOENCODING": "latin-1",
        "PYTHONPATH": str(Path(__file__).parents[2]),
    }
    output = subprocess.run(
        [sys.executable, "-m", "allowminer", "stats"], env=environment, capture_output=True
    ).stdout
    assert output.isascii() and b"#####" in output and b"?" not in output


def read_row_commands(page, section_id):
    """Return the call count of each command, by the label of the row that opens to it."""
    section = re.search(rf'(?s)<section id="{section_id}">.*?</section>', page)[0]
    rows = re.findall(r'(?s)class="toggle"><summary>(.*?)</summary>.*?<dl>(.*?)</dl>', section)
    item_pattern = re.compile(r"(?s)<dt>(\d+)&times;</dt><dd><pre>(.*?)</pre>")
    return {
        label: {html.unescape(text): int(count) for count, text in item_pattern.findall(items)}
        for label, items in rows
    }


def test_a_row_of_the_page_opens_to_its_commands(home, project, allowminer):
    write_permissions(project, allow=["Bash(mypy *)"])
    write_session(home, project, ["ruff check old"], days_ago=20)
    calls = ["mypy a", "ruff check\nls", "ruff check\nls", "rm -rf a", "rm -rf b"]
    write_session(home, project, [*calls, {"tool": "mcp__db__get_row"}])
    page = allowminer("stats", "--format", "html").out
    removals = {"rm -rf a": 1, "rm -rf b": 1}
    assert read_row_commands(page, "programs") == {
        "ruff": {"ruff check\nls": 2, "ruff check old": 1},
        "rm": removals,
        "mcp__db__get_row": {"mcp__db__get_row": 1},
    }
    assert read_row_commands(page, "rules") == {"Bash(mypy *)": {"mypy a": 1}}
    assert read_row_commands(page, "risky-calls") == {"rm": removals}
    assert [*read_row_commands(page, "weeks").values()][-1] == {"ruff check old": 1}
    assert sum(read_row_commands(page, "causes")["no rule"].values()) == 6


def test_a_secret_is_masked_before_its_command_is_cut(home, project, allowminer):
    private_key = "-----BEGIN PRIVATE KEY-----\n" + "swordfish\n" * 30 + "-----END PRIVATE KEY-----"
    padding = "a " * (MAX_COMMAND_LENGTH // 2 - 10)
    write_session(home, project, [f"tool '{private_key}'", f"tool {padding}{TOKEN}"])
    page = allowminer("stats", "--format", "html").out
    assert len(read_row_commands(page, "programs")["tool"]) == 2
    assert "swordfish" not in page and "a1B2c3" not in page


def test_the_commands_on_the_page_are_bounded(home, project, allowminer):
    calls = [f"tool0 {index} {'word ' * 400}" for index in range(25)]
    write_session(home, project, calls + [f"tool{index}" for index in range(1, 40)])
    page = allowminer("stats", "--format", "html").out
    rows = read_row_commands(page, "programs")
    assert (len(rows), len(rows["tool0"])) == (MAX_EXPANDABLE_ROWS, MAX_COMMANDS_PER_ROW)
    assert max(map(len, rows["tool0"])) == MAX_COMMAND_LENGTH + len("…")
    assert "And 15 more calls." in page
