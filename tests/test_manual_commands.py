"""Runs the commands of the first-week page and of the recipes, as the pages spell them."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.platforms import posix_only
from tests.terminal import ENTER, Terminal

DOCS = Path(__file__).parents[1] / "docs"
WRITING_COMMAND = re.compile(r"suggest|allow|prune|undo|audit .*--fix|grants (?!list)")
ELLIPSIS = "…"


class Example(NamedTuple):
    arguments: list[str]
    expected_output: str


def parse_examples(text):
    """Return the commands in the code blocks of `text`, each with the output that is shown."""
    examples = []
    for language, block in re.findall(r"(?ms)^```(\w*)\n(.*?)^```", text):
        if language == "sh":
            entries = block.splitlines()
        else:
            entries = re.split(r"(?m)^\$ ", block)[1:]
        for entry in entries:
            command, _, output = entry.partition("\n")
            program, *arguments = shlex.split(command, comments=True)
            assert program == "allowminer", command
            examples.append(Example(arguments, output))
    return examples


def read_recipes():
    sections = re.split(r"(?m)^## ", (DOCS / "recipes.md").read_text("utf-8"))[1:]
    return {section.partition("\n")[0]: parse_examples(section) for section in sections}


def collapse_whitespace(text):
    return " ".join(text.split())


def check_example(allowminer, example):
    """Run `example` with --yes in place of a confirmation, and compare its output."""
    command = " ".join(example.arguments)
    is_writing = WRITING_COMMAND.match(command) and "--dry-run" not in example.arguments
    result = allowminer(*example.arguments, *(["--yes"] if is_writing else []))
    assert result.code == 0, (command, result.err)
    assert result.out, command
    for fragment in example.expected_output.split(ELLIPSIS):
        assert collapse_whitespace(fragment) in collapse_whitespace(result.out), command


@posix_only
def test_the_first_week_runs_as_shown(allowminer, samples):
    first_example, *examples = parse_examples((DOCS / "first-week.md").read_text("utf-8"))
    terminal = Terminal(*first_example.arguments)
    for prompt in (
        "The hook (recommended)",
        "What your history shows",
        "What may Claude do",
        "Keep asking",
        "Write this?",
    ):
        terminal.answer_prompt(prompt, ENTER)
    assert terminal.wait_for_exit() == 0

    assert examples
    for example in examples:
        check_example(allowminer, example)


@pytest.mark.parametrize("title", read_recipes())
def test_each_recipe_runs_as_shown(allowminer, samples, title):
    examples = read_recipes()[title]
    if examples[0].arguments[0] != "suggest":
        allowminer("suggest", "--hook", "--yes")
    for example in examples:
        check_example(allowminer, example)
