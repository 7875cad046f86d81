import pytest

from allowminer.cli.render.report import CodeSpan
from allowminer.cli.render.tables import render_markdown_table, render_terminal_table
from allowminer.cli.render.terminal import join_with_and


def render_narrow_cell(monkeypatch, cell):
    monkeypatch.setenv("COLUMNS", "40")
    return render_terminal_table(["Rule"], [[cell]]).splitlines()[2:]


def test_a_wildcard_stays_on_the_line_of_the_word_before_it(monkeypatch):
    rule = CodeSpan("Bash(pnpm --filter storefront-web tests *)")
    assert render_narrow_cell(monkeypatch, rule) == [
        "Bash(pnpm --filter storefront-web",
        "tests *)",
    ]


def test_a_word_is_split_only_if_no_line_can_hold_it(monkeypatch):
    word = "storefront" * 4
    assert render_narrow_cell(monkeypatch, f"as {word[:39]} b") == ["as", word[:39], "b"]
    assert render_narrow_cell(monkeypatch, f"as {word}s") == [f"as {word[:37]}", "onts"]


def test_a_list_has_one_and():
    assert [join_with_and(items) for items in ("", "a", "ab", "abc")] == [
        "",
        "a",
        "a and b",
        "a, b and c",
    ]


@pytest.mark.parametrize("text", ["1.10", "007", "1e3", "1,000.50", "nan", "True"])
def test_numeric_text_is_not_parsed(text):
    assert render_terminal_table(["Version"], [[text]]).splitlines()[2] == text
    assert render_markdown_table(["Version"], [[text]]).splitlines()[2] == f"| {text} |"


def test_wrapped_wide_and_empty_cells_stay_aligned(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [["日本", "", 1234], ["x" * 30, "read", 5]]
    assert render_terminal_table(["Rule", "Risk", "Calls"], rows).splitlines() == [
        "Rule                         Risk  Calls",
        "---------------------------  ----  -----",
        "日本                               1,234",
        "xxxxxxxxxxxxxxxxxxxxxxxxxxx  read      5",
        "xxx",
    ]


def test_cells_are_escaped_before_layout():
    rows = [[CodeSpan("a|b"), "\x01"], ["\x1b[2J", "c\nd"]]
    assert render_markdown_table(["A", "B"], rows).splitlines() == [
        "| A | B |",
        "| --- | --- |",
        r"| `a\|b` | \\x01 |",
        r"| \\x1b\[2J | c⏎d |",
    ]
    assert render_terminal_table(["A", "B"], rows).splitlines()[2:] == [
        r"a|b      \x01",
        r"\x1b[2J  c⏎d",
    ]


def test_a_table_of_thousands_of_rows_keeps_every_row(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    rows = [
        [CodeSpan(f"Bash(pnpm run task-{index} --filter web *)"), index] for index in range(3000)
    ]
    lines = render_terminal_table(["Rule", "Calls"], rows).splitlines()
    assert len(lines) == 2 + 2 * len(rows)
    assert max(map(len, lines)) <= 40


def test_items_after_the_limit_are_counted():
    assert [join_with_and("abc", limit) for limit in (2, 3)] == ["a, b and 1 more", "a, b and c"]
