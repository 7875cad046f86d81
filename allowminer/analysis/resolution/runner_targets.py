"""The risk of a test runner's targets: a production system, or a file that is not a test."""

from itertools import pairwise

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.catalog.risk import Rating, get_highest_risk
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.file_types import is_test_file
from allowminer.heuristics.keywords import has_production_keyword, rate_unsafe_name

_SOURCE_EXTENSIONS = (".py", ".rb", ".php", ".js", ".mjs", ".cjs", ".ts", ".mts", ".exs")
_TEST_FILES = ("*test_*", "*_test*", "*.test.*", "*.spec.*", "*_spec.*", "*tests/*", "*test/*")
# Their value selects or excludes tests by name.
_TEST_FILTER_OPTIONS = """-k -t -g -run --grep --grep-invert --filter --testNamePattern
    --test-name-pattern --example --deselect --ignore --exclude --skip""".split()


def rate_test_targets(call: ResolvedCommand, spec: CommandSpec) -> None:
    for previous, word in pairwise(("", *call.remaining)):
        if _is_production_option(previous, word):
            call.add_risk(Rating("external", "may be pointed at a live system"))
        is_value = previous[:2] == "--" and "=" not in previous and previous not in spec.flags
        is_operand = word in call.arguments.operands and (spec.runs_any_file or not is_value)
        if spec.test_files and is_operand and _is_non_test_code(word, call, spec):
            rating = Rating("unknown", f"runs {word}, which is not named like a test")
            call.add_risk(get_highest_risk(rating, rate_unsafe_name(word)))


def _is_production_option(previous: str, word: str) -> bool:
    """Return whether `word` selects production, as in `--project=production` and `-m live`."""
    if not has_production_keyword(word):
        return False
    if word[:1] == "-":
        option = word.partition("=")[0]
    else:
        option = previous
    if option[:1] != "-" or option == "--" or option in _TEST_FILTER_OPTIONS:
        return False
    is_exclusion = option.startswith(("--no-", "--skip-")) or "not " in word or "!" in word
    is_test = word[:1] != "-" and is_test_file(word, _TEST_FILES)
    return not is_exclusion and not is_test


def _is_non_test_code(word: str, call: ResolvedCommand, spec: CommandSpec) -> bool:
    path = word.partition(":")[0]
    if is_test_file(path, spec.test_files) or filesystem.is_directory(path, call.cwd):
        return False
    return spec.runs_any_file or path.endswith(_SOURCE_EXTENSIONS)
