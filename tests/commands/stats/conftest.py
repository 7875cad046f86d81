import pytest

from allowminer.commands.stats.run import StatsOptions, compute_stats
from allowminer.history.loader import load_history
from allowminer.workspace import Workspace


@pytest.fixture
def load_stats(project):
    """Return a function that computes the stats of `project` over all its history."""
    return lambda: compute_stats(
        [(Workspace(str(project)), StatsOptions(load_history(str(project))))]
    )
