import json
import subprocess
import sys

import pytest

from allowminer.cli.render.json_output import encode_json
from allowminer.cli.render.report import CodeSpan

TEXTS = [
    "".join(map(chr, range(0x100))),
    "\ud800 \udfff\ud800",
    "é\u202e\u2028😀",
    "\x7f0022",
    '\\\x7f\\u0041"',
    CodeSpan("Bash(ls *)"),
]


@pytest.mark.parametrize("text", TEXTS, ids=ascii)
def test_output_equals_that_of_the_standard_library(text):
    value = {text: [text, (1, 0.1, 12.0), 2**70], "b": {}, "a": [], "c": [None, True]}
    assert encode_json(value) == json.dumps(value, indent=2)
    assert encode_json(value, indent=0) == json.dumps(value)


def test_floats_round_trip_and_non_finite_ones_become_null():
    values = [1e16, 1e-7, float("nan"), float("inf")]
    assert json.loads(encode_json(values)) == [1e16, 1e-7, None, None]


def test_json_and_reports_without_a_table_do_not_import_tabulate():
    script = """
import sys
from allowminer.cli.render.output import print_report
from allowminer.cli.render.report import Report, Table
print_report(Report([Table(["A"], [[1]])]), "json")
print_report(Report(["text"]), "table")
sys.exit("tabulate" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
