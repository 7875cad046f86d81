"""The order of calls changes no suggestion."""

import json
import time

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cli.suggest.json_output import serialize_plans

COMMANDS = """./scripts/build.sh | ./scripts/build.sh deploy | npm run clean | npm run clean src
    npm test | npm test -- -u | cargo test | cargo test --help | git add . | git add -f .env
    git commit -m x | git add . && git commit -m y | git push | git push --force | git stash
    git stash drop | make test | make test deploy | acme logs a | acme logs b | acme status
    cat /srv/a/x.txt | cat /srv/a/b/y.txt | DB=test pytest | DB=prod pytest | pytest -q"""
COMMANDS = [command.strip() for line in COMMANDS.splitlines() for command in line.split("|")]
NOON = time.time() // 86400 * 86400 - 43200

call_strategy = st.tuples(
    st.sampled_from(COMMANDS),
    st.sampled_from("abc"),
    st.sampled_from(["ran"] * 5 + ["rejected"]),
    st.sampled_from(["default", "default", "auto"]),
)


@pytest.fixture(autouse=True)
def scripts(project):
    (project / "scripts").mkdir()
    (project / "scripts/build.sh").write_text("#!/bin/sh\ncargo build\n")
    (project / "Makefile").write_text("test:\n\tpytest\ndeploy:\n\tfly deploy\n")
    scripts = {"clean": "rm -rf dist", "test": "vitest run"}
    (project / "package.json").write_text(json.dumps({"scripts": scripts}))


def make_sequential_calls(call_fields):
    calls = []
    for index, (command, session, outcome, mode) in enumerate(call_fields):
        calls.append(ToolCall(str(index), "Bash", command, "", session, NOON, mode, outcome, ""))
    return [msgspec.structs.replace(call, time=NOON + int(call.id)) for call in calls]


@settings(max_examples=40)
@given(st.lists(call_strategy, min_size=8, max_size=40), st.randoms(), st.booleans())
def test_shuffled_calls_give_the_same_suggestions(plan_for, drawn, random, hook):
    shuffled = random.sample(drawn, len(drawn))
    first, second = (
        plan_for(make_sequential_calls(calls), hook=hook) for calls in (drawn, shuffled)
    )
    assert serialize_plans([first], all_projects=False) == serialize_plans(
        [second], all_projects=False
    )


@pytest.mark.parametrize("position", range(4))
def test_one_plain_run_of_a_script_does_not_allow_its_deploy(calls, preselected, position):
    commands = ["./scripts/build.sh deploy"] * 3
    commands.insert(position, "./scripts/build.sh")
    assert preselected(calls(*commands, sessions="a")) == []
