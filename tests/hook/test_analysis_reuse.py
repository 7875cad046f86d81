"""The grants reuse the safeguards' analysis of a call only where it equals their own."""

import pytest

from allowminer.analysis.result import AnalysisContext
from allowminer.cache import DiskSnapshot
from allowminer.workspace import Workspace


@pytest.mark.parametrize(
    ("command", "is_reused"),
    [
        ("python3 -c 'print(1)' && npm test", True),
        ("eval x; cat $(ls src)", True),
        ("cat $(ls src); eval x", False),
        ("grep -rl text src | xargs cat", False),
        ("docker exec db sh -c 'ls /data'", False),
    ],
)
def test_reuse_changes_no_requirement(tree, command, is_reused):
    workspace, cwd = Workspace(str(tree), check_filesystem=True), str(tree)
    expected = workspace.approver.compute_requirements(command, cwd)
    context = AnalysisContext(tree.as_posix(), check_filesystem=True)
    with DiskSnapshot():
        first = workspace.analyzer.analyze(command, context)
        second = workspace.analyzer.analyze(command, context._replace(stop_at_unresolved=True))
        assert workspace.approver.compute_requirements(command, cwd) == expected
    assert (second is first) == is_reused
