"""Commands and reviews of settings share one list of the variables that load code."""

import pytest

from allowminer.analysis.environment import rate_assignment
from allowminer.analysis.result import EnvironmentAssignment
from allowminer.commands.review_diff.environment import describe_assignment_risk

LOADS_CODE = "can make commands load or run other code"


@pytest.mark.parametrize(
    "name",
    "PYTHONHOME CONFIG_SHELL CLAUDE_CODE_SHELL_PREFIX CLAUDE_ENV_FILE RSYNC_COMMAND CC".split(),
)
def test_variable_loads_code(name):
    assert rate_assignment(EnvironmentAssignment(name, "x")).risk == "dangerous"
    assert describe_assignment_risk(name, "x") == LOADS_CODE


def test_search_path_of_a_command_is_rated_by_its_directories():
    assert rate_assignment(EnvironmentAssignment("PYTHONPATH", "src")) is None
    assert describe_assignment_risk("PYTHONPATH", "src") == LOADS_CODE
