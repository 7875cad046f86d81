"""Merges the past calls of an unknown program into `run-program` lines."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from allowminer.grants.grant import Grant
from allowminer.grants.program_shapes import PLACEHOLDERS
from allowminer.grants.requirements import ProgramShape
from allowminer.grants.shape_patterns import (
    NAME,
    WORDS,
    are_help_topics,
    generalize_id,
    is_ordinary_name,
)
from allowminer.heuristics.keywords import find_risky_keyword, has_risky_action, is_mode_option
from allowminer.redaction import has_secret

_HELP_OPTIONS = ("--help", "-h", "--version")
# The value of these options is data, and selects no action and no system.
_NAME_OPTION = re.compile(
    r"(--(?:branch|head|symbol|author|assignee|title|search|grep|keyword)[ =])(\S+)"
)
# A word after one of these is an operand rather than a subcommand.
_OPERAND_PREDECESSORS = (*PLACEHOLDERS, *"show status describe inspect view info get".split())
_PLAIN_VALUE = re.compile(r"((?:[\w.-]+=)?)(\w[\w.-]*)")


def merge_shapes(shapes: Collection[ProgramShape]) -> dict[ProgramShape, Grant]:
    """Return the grant to offer for each of `shapes`."""
    grants = _merge_help_topics(shapes)
    patterns = _generalize_values([shape for shape in shapes if shape not in grants])
    grant_by_pattern = _merge_options(set(patterns.values()))
    merged = _merge_alternatives(set(grant_by_pattern.values()))
    for shape, pattern in patterns.items():
        grant = merged[grant_by_pattern[pattern]]
        grants[shape] = grant if shape.is_covered_by(grant) else Grant("run-program", shape.text)
    return grants


def _merge_help_topics(shapes: Iterable[ProgramShape]) -> dict[ProgramShape, Grant]:
    """Return a grant with `<words>` for each call for help, if a program has two or more."""
    shapes_by_subject: dict[str, list[ProgramShape]] = defaultdict(list)
    for shape in shapes:
        if not shape.help_prefix:
            continue
        words = shape.command.removeprefix(shape.help_prefix).split()
        if shape.options == {"--help"} and are_help_topics(words):
            shapes_by_subject[f"{shape.help_prefix} {WORDS} --help"].append(shape)
        elif not shape.options and are_help_topics(words) and words and words[0].endswith("help"):
            shapes_by_subject[f"{shape.help_prefix} {words[0]} {WORDS}"].append(shape)
    return {
        shape: Grant("run-program", subject)
        for subject, members in shapes_by_subject.items()
        if len(members) > 1
        for shape in members
    }


def _generalize_values(shapes: Collection[ProgramShape]) -> dict[ProgramShape, ProgramShape]:
    """Return each of `shapes` with `<id>` for its ids, and `<name>` for the names that vary."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for shape in shapes:
        for match in filter(None, map(_NAME_OPTION.fullmatch, shape.options)):
            values[shape.command, match[1]].add(match[2])

    def generalize_words(text: str) -> str:
        first_word, *words = text.split(" ")
        is_assignment = "=" in first_word
        return " ".join(
            [generalize_id(first_word) if is_assignment else first_word, *map(generalize_id, words)]
        )

    def generalize_option(option: str, command: str) -> str:
        match = _NAME_OPTION.fullmatch(option)
        is_variable = match and (match[2] == "PATH" or len(values[command, match[1]]) > 1)
        if match and is_variable and is_ordinary_name(match[2]):
            return match[1] + NAME
        return generalize_words(option)

    patterns = {}
    for shape in shapes:
        patterns[shape] = ProgramShape(shape.command, shape.options)
        if not has_risky_action(shape.text) and not has_secret(shape.text):
            options = frozenset(generalize_option(item, shape.command) for item in shape.options)
            patterns[shape] = ProgramShape(generalize_words(shape.command), options)
    return patterns


def _merge_options(shapes: Collection[ProgramShape]) -> dict[ProgramShape, Grant]:
    """Return the grant for each of `shapes`, with the options that only some calls had as optional.

    An option that is named like a mode or a risky action stays required.
    """
    common_names: dict[tuple[str, bool], set[str]] = {}
    for shape in shapes:
        names = set(map(_get_option_name, shape.options))
        key = _get_usage_key(shape)
        common_names[key] = common_names.get(key, names) & names
    shapes_by_required: dict[ProgramShape, list[ProgramShape]] = defaultdict(list)
    for shape in sorted(shapes, key=lambda shape: shape.text):
        required = frozenset(
            option
            for option in shape.options
            if _get_option_name(option) in common_names[_get_usage_key(shape)]
            or option in _HELP_OPTIONS
            or is_mode_option(option)
            or find_risky_keyword(option)
        )
        shapes_by_required[shape._replace(options=required)].append(shape)
    grants: dict[ProgramShape, Grant] = {}
    for base, members in shapes_by_required.items():
        options = [member.options for member in members]
        common = base._replace(options=frozenset.intersection(*options))
        optional = frozenset.union(*options) - common.options
        merged_optional = tuple(sorted(set(_merge_texts(optional).values())))
        grants |= dict.fromkeys(members, Grant("run-program", common.text, merged_optional))
    return grants


def _get_usage_key(shape: ProgramShape) -> tuple[str, bool]:
    """Return the key under which options are compared. A call for help makes none optional."""
    return shape.command, shape.options.isdisjoint(_HELP_OPTIONS)


def _merge_alternatives(grants: Iterable[Grant]) -> dict[Grant, Grant]:
    """Return the replacement for each of `grants`. Those that differ in one value share it."""
    subjects_by_options: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for grant in grants:
        subjects_by_options[grant.options].append(grant.subject or "")
    return {
        Grant("run-program", subject, options): Grant("run-program", merged, options)
        for options, subjects in subjects_by_options.items()
        for subject, merged in _merge_texts(subjects).items()
    }


def _merge_texts(texts: Collection[str]) -> dict[str, str]:
    """Return each of `texts` with `{a|b}` where others differ from it in only that value."""
    texts_by_context: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for text in texts:
        for head, value, tail in _split_at_values(text):
            texts_by_context[head, tail][value] = text
    merged: dict[str, str] = {}
    for (head, tail), members in sorted(
        texts_by_context.items(), key=lambda item: (-len(item[1]), item[0])
    ):
        values = sorted(value for value, text in members.items() if text not in merged)
        if len(values) > 1:
            pattern = f"{head}{{{'|'.join(values)}}}{tail}"
            merged |= {members[value]: pattern for value in values}
    return {text: merged.get(text, text) for text in texts}


def _split_at_values(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield each plain value in `text`, between the text before and after it.

    A subcommand, a mode and a risky action are separate decisions, so they are not merged.
    """
    if has_risky_action(text):
        return
    words = text.split(" ")
    for index, word in enumerate(words):
        match = _PLAIN_VALUE.fullmatch(word)
        if not match or match[2] in PLACEHOLDERS:
            continue
        previous = words[index - 1] if index else ""
        is_value = match[1] or previous.startswith("-") or previous in _OPERAND_PREDECESSORS
        if is_value and not is_mode_option(match[1] or previous):
            head = "".join(f"{item} " for item in words[:index]) + match[1]
            yield head, match[2], "".join(f" {item}" for item in words[index + 1 :])


def _get_option_name(option: str) -> str:
    return re.split(r"[ =]", option)[0]
