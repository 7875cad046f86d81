"""Ratings and the grant `temporary-files` share one definition of a temporary directory."""

import pytest

from allowminer.analysis.rating import rate_path
from allowminer.analysis.result import PathUse
from allowminer.catalog.risk import READ_ONLY
from allowminer.heuristics.directories import ProjectPaths


@pytest.mark.parametrize(
    ("variable", "value", "path", "expected"),
    [
        ("TMPDIR", "", "/tmp/scratch", "project"),
        ("TMPDIR", "", "/tmp", "dangerous"),
        ("TMPDIR", "", "/tmp/*", "dangerous"),
        ("TMPDIR", "", "/var/tmp/scratch", "dangerous"),  # its files survive a reboot
        ("TMPDIR", "/srv/user/tmp/", "/srv/user/tmp/scratch", "project"),
        ("TMPDIR", "/srv/user/tmp", "/srv/user/tmp/*", "dangerous"),
        ("TMPDIR", "/srv/home", "/srv/home/notes", "dangerous"),
        ("TMPDIR", "/srv", "/srv/home/notes", "dangerous"),
        ("CLAUDE_CODE_TMPDIR", "/srv/client", "/srv/client/scratch", "project"),
    ],
)
def test_risk_of_removing_a_path(monkeypatch, variable, value, path, expected):
    monkeypatch.setenv(variable, value)
    project = ProjectPaths("/srv/shop", [])
    project.home = "/srv/home"
    use = PathUse(path, project.session_directory, "remove", False)
    assert rate_path(use, READ_ONLY, project).risk == expected
