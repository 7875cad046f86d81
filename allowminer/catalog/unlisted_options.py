"""Finds the options that a spec does not list, with the words that may be their values."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from allowminer.catalog.options import Option, find_risky_option, get_option_name, is_option_bundle
from allowminer.catalog.specs import ALL_OPTIONS, CommandSpec
from allowminer.wildcard import match_wildcard

# Every spec inherits these as `safe_before_path`. A row of its `options` overrides them.
CONVENTIONAL_OPTIONS = frozenset(
    """-q -v --quiet --silent --verbose --color --check --diff --dry-run --fix --write --strict
    --recursive --all --config --exclude --include --ignore""".split()
)
# These end their options at `--`. Other programs may forward the rest to a compiler or a test.
_POSIX_CATEGORIES = ("unix", "git")


def is_listed_option(name: str, spec: CommandSpec) -> bool:
    """Return whether `spec` names the option `name`, apart from the pattern for all options."""
    if name in spec.flags or name in spec.values or name in spec.chdir:
        return True
    if name in CONVENTIONAL_OPTIONS or name.startswith("--no-") or name[1:].isdigit():
        return True
    if name in spec.name.split() or name in spec.pattern_options or name in spec.searches:
        return True
    patterns = (pattern for pattern in spec.safe_before_path if pattern != ALL_OPTIONS)
    if any(match_wildcard(pattern.split("*"), name) for pattern in patterns):
        return True
    return find_risky_option(name, spec, before_subcommand=False) is not None


def iter_unlisted_options(words: Sequence[str], spec: CommandSpec) -> Iterator[Option]:
    """Yield each option in `words` that `spec` does not list, once for each possible value.

    Such an option may or may not consume the next word. Options inside a listed option's value,
    as in `-gcflags=-cpuprofile=x`, are for another program, so they are all unlisted.
    """
    if spec.is_complete:
        return
    for word, next_word in pairwise([*words, ""]):
        if word == "--" and spec.category in _POSIX_CATEGORIES:
            return
        if word[:1] != "-" or word in ("-", "--"):
            continue
        for name, attached_value in _split_option_word(word, spec):
            value = next_word if attached_value is None else attached_value
            if not is_listed_option(name, spec):
                # A `.` in a separate word is nearly always the operand of a checker.
                if attached_value or (value[:1] != "-" and value not in ("", ".")):
                    yield Option(name, value)
            elif name not in spec.text_values and (attached_value or name in spec.values):
                yield from _iter_nested_options(value)


def iter_possible_values(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yield each option in `words` with each value that it may have, attached or following."""
    for word, next_word in pairwise([*words, ""]):
        if word.startswith("-") and word not in ("-", "--"):
            name, equals, attached = word.partition("=")
            if value := attached if equals else next_word:
                yield name, value
            if word[1] != "-" and word[2:]:
                yield word[:2], word[2:]


def _split_option_word(word: str, spec: CommandSpec) -> Iterator[Option]:
    """Yield each option in `word` with the text after it, which is None at the end of `word`."""
    if not is_option_bundle(word, spec):
        name = get_option_name(word, spec)
        yield Option(name, None if name == word else word[len(name) + 1 :])
        return
    for index, letter in enumerate(word[1:], start=2):
        if not letter.isalnum():
            return
        yield Option(f"-{letter}", word[index:] or None)
        if f"-{letter}" in spec.values:
            return


def _iter_nested_options(value: str) -> Iterator[Option]:
    if "-" in value:
        for name, nested_value in re.findall(r"(?:^|[\s=])(--?\w[\w.-]*+)[=\s]+([^\s-]\S*)", value):
            yield Option(name, nested_value)
