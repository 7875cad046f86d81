"""Validation and caching of the user's catalog files."""

import subprocess
import sys
from pathlib import Path

import pytest

from allowminer import config_paths
from allowminer.catalog.schema import parse_tables
from allowminer.errors import UserError

SPEC_TEXT = '[[command]]\nnames = ["acme"]\nrisk = "read"\nwhy = "shows logs"\n'
REPORT_SCRIPT = """
import sys
from allowminer.catalog import load_catalog
print(load_catalog().find_spec("acme").rating.risk, "msgspec" in sys.modules)
"""


@pytest.mark.parametrize(
    ("line", "key"),
    [
        ('colour = "red"', "colour"),
        ("any_operands = false", "any_operands"),
        ("any_operands = 1", "any_operands"),
        ("inherited = true", "inherited"),
        ("guard = 0", "guard"),
        ("skip = true", "skip"),
        ('values = "--site"', "values"),
        ('values = [""]', "values"),
        ('runs = ["anything"]', "runs"),
        ('manifest = ["npm"]', "manifest"),
        ('options = [{ names = ["-f"], why = "forces" }]', "risk"),
        ('options = [{ names = [], risk = "dangerous", why = "forces" }]', "names"),
    ],
)
def test_error_names_file_entry_and_key(line, key):
    with pytest.raises(UserError, match=rf"mine\.toml: the entry for \['acme'\].*{key}"):
        parse_tables("mine.toml", SPEC_TEXT + line)


@pytest.mark.parametrize("text", ["[[command", "command = 1", "command = [1]", "[[command]]"])
def test_malformed_file_is_a_user_error(text):
    with pytest.raises(UserError, match=r"mine\.toml: "):
        parse_tables("mine.toml", text)


def test_manifest_may_be_a_file_name():
    (table,) = parse_tables("mine.toml", SPEC_TEXT + 'manifest = "Makefile"')
    assert table["manifest"] == "make"


def test_msgspec_is_imported_only_after_a_file_changes(home):
    def run_report():
        return subprocess.check_output([sys.executable, "-c", REPORT_SCRIPT], text=True).split()

    path = Path(config_paths.get_programs_dir(), "mine.toml")
    path.parent.mkdir(parents=True)
    path.write_text(SPEC_TEXT)
    assert run_report() == ["read", "True"]
    assert run_report() == ["read", "False"]
    path.write_text(SPEC_TEXT.replace('"read"', '"dangerous"'))
    assert run_report() == ["dangerous", "True"]
