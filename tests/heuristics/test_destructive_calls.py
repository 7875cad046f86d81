"""A library call has the same risk in Python as in a language that is only scanned."""

import pytest

from allowminer.analysis.analyzer import Analyzer
from allowminer.heuristics.destructive_calls import rate_library_calls


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        ("deleteMany", "dangerous"),
        ("reset_db", "dangerous"),
        ("truncate_table", "dangerous"),
        ("dropIndex", "dangerous"),
        ("putObject", "external"),
        ("delete_objects", "dangerous"),
        ("sendMail", "external"),
        ("push_to_hub", "external"),
    ],
)
def test_call_has_one_risk_in_every_language(project, function, expected):
    code = f"import client; client.{function}()"
    assert next(rate_library_calls(code)).risk == expected
    assert Analyzer(str(project)).resolve_words(["python", "-c", code]).rating.risk == expected


@pytest.mark.parametrize("code", ["items.push(1)", "cache.delete(key)"])
def test_generic_method_name_is_no_risk_without_types(code):
    assert not list(rate_library_calls(code))
