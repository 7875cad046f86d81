"""The caches and fast paths of a replay never change a result."""

from random import Random

import pytest

from allowminer.claude_code.rules import make_rule
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.mining.prompt_regressions import PromptRegressionCheck
from allowminer.replay.missing_rules import RuleFinder
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.replayer import Replayer, ReplayKey
from allowminer.replay.sessions import replay_calls
from allowminer.shell.parser import parse_single_command
from allowminer.workspace import Workspace

COMMANDS = [
    *("npm test", "npm test -- src", "npm run each -- a", "npm run gone", "make test PKG=a"),
    *("./run.sh", "./run.sh a", "python3 -c 'print(1)'", "bash -c 'ls'", "git push origin a"),
    *("cargo test a", "DB=a pytest", "acme logs", "mkdir a", "uv run python a.py", "npx tsc"),
]
MODES = ["default", "acceptEdits", "auto", "bypassPermissions"]


@pytest.fixture
def root(project):
    scripts = '{"scripts": {"test": "vitest run", "each": "xargs"}}'
    (project / "package.json").write_text(scripts)
    (project / "Makefile").write_text("test:\n\tgo test $(PKG)\n")
    (project / "run.sh").write_text('#!/bin/sh\n"$@"\n')
    return str(project)


def test_earlier_calls_in_other_modes_change_no_result(root):
    random = Random(5)
    warm_replayer = Replayer(Workspace(root))
    for _ in range(80):
        text = " && ".join(random.choices(COMMANDS, k=2))
        key = ReplayKey("Bash", text, mode=random.choice(MODES))
        assert warm_replayer.evaluate_call(key) == Replayer(Workspace(root)).evaluate_call(key), (
            text
        )


@pytest.mark.parametrize("mode", ["default", "acceptEdits", "auto"])
def test_a_shared_finder_matches_the_finder_of_each_mode(root, mode):
    workspace = Workspace(root).assume_mode(mode)
    finder = RuleFinder(workspace)
    for text in COMMANDS:
        expected = [
            finder.find_for_part("Bash", part) for part in list_blocking_commands(workspace, text)
        ]
        result = Replayer(Workspace(root)).evaluate_call(ReplayKey("Bash", text, mode=mode))
        assert list(result.missing) == expected, text


def list_blocking_commands(workspace, text):
    parts = workspace.client.evaluate_call("Bash", text).blocking_parts
    return [part for part in parts if part.command]


def test_analyzing_scripts_once_or_twice_gives_the_same_rules(root):
    reference = Workspace(root)
    reference.analyzer.resolve_exact_command = reference.analyzer.resolve_command
    optimized = RuleFinder(Workspace(root))
    for command in map(parse_single_command, COMMANDS):
        assert optimized.find_for_command(command) == RuleFinder(reference).find_for_command(
            command
        )


@pytest.mark.parametrize(
    ("last_command", "adds_prompt"), [("git log --all", True), ("git log", False)]
)
def test_a_guard_is_replayed_on_every_candidate_call(root, last_command, adds_prompt):
    texts = [f"echo git log --all {index}" for index in range(50)] + [last_command]
    calls = [
        ToolCall(str(index), "Bash", text, "", "session", index, "default", "ran", "")
        for index, text in enumerate(texts)
    ]
    workspace = Workspace(root)
    guard = make_rule("Bash", "git log *--all*", "ask", workspace.settings.get_file("local").source)
    check = PromptRegressionCheck(UncoveredCalls(workspace, replay_calls(workspace, calls)))
    assert check.is_caused_by([guard]) == adds_prompt
