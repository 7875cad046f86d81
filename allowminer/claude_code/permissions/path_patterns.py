"""The patterns of Read and Edit rules, which have the syntax of a gitignore file."""

import re
from functools import cache
lazy from fnmatch import fnmatchcase

from allowminer.claude_code.rules import Rule
from allowminer.path_utils import to_posix_path
from allowminer.wildcard import match_wildcard


def anchor_path_pattern(rule: Rule, root: str, home: str) -> str:
    """Return the pattern of the path rule `rule` as an absolute pattern."""
    pattern = rule.content.removeprefix("!")
    if pattern.startswith("//"):
        return pattern[1:]
    if pattern.startswith("~/"):
        return to_posix_path(home) + pattern[1:]
    if pattern.startswith("/"):
        return to_posix_path(rule.source.anchor or root) + pattern
    pattern = pattern.removeprefix("./")
    if _is_unanchored(pattern, rule):
        return f"{to_posix_path(root)}/**/{pattern}"
    return f"{to_posix_path(root)}/{pattern}"


def _is_unanchored(pattern: str, rule: Rule) -> bool:
    """Return whether `pattern` matches at any depth: a single name, or `name/**` in ask or deny."""
    if rule.kind != "allow":
        pattern = pattern.removesuffix("/**")
    return "/" not in pattern.rstrip("/")


def match_path_pattern(pattern: str, path: str) -> bool:
    """Return whether the gitignore `pattern` matches `path` or one of its ancestors."""
    parts, literals = _split_pattern(pattern)
    for literal in literals:
        if literal not in path:
            return False
    names = path.strip("/").split("/")
    match_lengths = {0}  # the counts of `names` that the parts so far can consume
    for part in parts:
        if part == "**":
            match_lengths = set(range(min(match_lengths), len(names) + 1))
            continue
        match_lengths = {
            index + 1
            for index in match_lengths
            if index < len(names) and _match_segment(part, names[index])
        }
        if not match_lengths:
            return False
    return True


@cache
def _split_pattern(pattern: str) -> tuple[list[str], list[str]]:
    """Return the segments of `pattern`, and the literals in every match, most selective first."""
    parts = [part for part in pattern.split("/") if part]
    literals = []
    for part in reversed(parts):
        if not has_glob_syntax(part):
            literals += [text for text in part.split("*") if text]
    return parts, literals


def has_glob_syntax(part: str) -> bool:
    """Return whether the pattern segment `part` uses glob syntax other than `*`."""
    return "?" in part or "[" in part or "\\" in part


def _match_segment(part: str, name: str) -> bool:
    if has_glob_syntax(part):
        return fnmatchcase(name, re.sub(r"\\(.)", r"[\1]", part))
    return match_wildcard(part.split("*"), name)
