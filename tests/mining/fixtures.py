import time
from itertools import count

import pytest

from allowminer.claude_code.transcripts.calls import History, ToolCall
from allowminer.commands.suggest.run import SuggestOptions, plan_suggestions
from allowminer.workspace import Workspace

_IDS = count()


def make_call(subject, session="a", **fields):
    """Return a Bash call that ran yesterday in manual mode."""
    defaults = {"tool": "Bash", "cwd": "", "mode": "default", "outcome": "ran", "decider": ""}
    fields = {**defaults, "time": time.time() - 86400, **fields}
    return ToolCall(id=str(next(_IDS)), subject=subject, session=session, **fields)


@pytest.fixture
def calls():
    """Return a function that makes one call of each command in each of `sessions`."""

    def make_calls(*commands, sessions="ab", **fields):
        return [make_call(text, session, **fields) for session in sessions for text in commands]

    return make_calls


@pytest.fixture
def plan_for(project):
    def build_plan(calls, **options):
        return plan_suggestions(
            Workspace(str(project)), SuggestOptions(History(calls, 1, 0), **options)
        )

    return build_plan


@pytest.fixture
def preselected(plan_for):
    def list_preselected(calls, **options):
        return sorted(offer.rule.text for offer in plan_for(calls, **options).selected_rules)

    return list_preselected
