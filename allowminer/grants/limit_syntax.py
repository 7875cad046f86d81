"""Parses the `never-run` and `never-push` lines of the policy, which people write by hand.

A limit that is dropped leaves a grant in force, so every spelling with an evident meaning is
accepted, and any other line that may be a limit is returned as an `InvalidLimit`.
"""

import re
lazy import difflib
lazy import shlex

from allowminer.grants.grant import LIMIT_KINDS, SPECS, is_comment, parse_grant
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple

_NEGATION = compile_lazily(
    r"(?i)never|n't|^\s*[!-]"
    r"|(?<![a-z])(?:not?(?![a-z])|dont|den[yi]|except|exclu|block|forbid|limit|protect)"
)
_BRANCH_PATTERN = compile_lazily(r"[\w*][\w./+#@*-]*")
_QUOTES = "\"'`\u201c\u201d\u2018\u2019"


class InvalidLimit(NamedTuple):
    """A policy line that may be meant as a limit, and has no evident meaning."""

    line: str
    is_push_only: bool  # otherwise it may limit any command


def find_invalid_limit(line: str) -> InvalidLimit | None:
    """Return an `InvalidLimit` unless `line` is a valid limit, or is evidently no limit."""
    grant = parse_grant(line)
    if grant and grant.is_limit:
        parse = parse_branch_patterns if grant.kind == "never-push" else parse_command_patterns
        subject = grant.subject or ""
        if "never-" in subject.lower():
            return InvalidLimit(line, is_push_only=False)
        return None if parse(subject) else InvalidLimit(line, grant.kind == "never-push")
    if grant:
        mentions_limit = any(kind in line for kind in LIMIT_KINDS)
        return InvalidLimit(line, is_push_only=False) if mentions_limit else None
    if not line.strip() or is_comment(line) or _is_misspelled_grant(line):
        return None
    name = line.partition(":")[0].lower()
    return InvalidLimit(line, "push" in name and "run" not in line.lower())


def find_limit_under_unknown_key(key: str, value: object) -> InvalidLimit | None:
    """Return an `InvalidLimit` if the top-level `key` of the policy, or its `value`, may be one."""
    if _NEGATION.search(key) or "never" in str(value).lower():
        return InvalidLimit(key, is_push_only=False)
    return None


def _is_misspelled_grant(line: str) -> bool:
    name, _, subject = line.lower().partition(":")
    matches = difflib.get_close_matches(name.strip(), SPECS, n=1, cutoff=0.85)
    if not matches or matches[0] in LIMIT_KINDS or _NEGATION.search(name) or "never" in subject:
        return False
    if SPECS[matches[0]].role == "safeguard":
        return False
    return SPECS[matches[0]].requires_subject or not subject.strip()


def parse_branch_patterns(subject: str) -> list[str]:
    """Return the lower-case globs in the `subject` of a `never-push` line, or none if invalid.

    A glob may start with the name of a remote.
    """
    patterns = []
    for item in _split_items(subject.lower()):
        item = re.sub(r"^(origin|upstream)[ :]+", r"\1/", item).removeprefix("head:")
        item = re.sub(r"^/?(?:refs/)?(?:heads/|remotes/)?", "", item)
        item = re.sub(r"(?<!\d)\.[*+]", "*", item).rstrip("/")  # a regular expression's wildcard
        if not _BRANCH_PATTERN.fullmatch(item) or item in ("force", "tags", "head"):
            return []
        patterns += ["*"] if item in ("all", "any", "anything") else [item, f"{item}/*"]
    return patterns


def parse_command_patterns(subject: str) -> list[list[str]]:
    """Return the words of each command in a `never-run` line's `subject`, or none if invalid."""
    patterns: list[list[str]] = []
    for item in _split_items(subject):
        item = re.sub(r"^Bash\((.*)\)$", r"\1", item).removeprefix("$ ").removesuffix(":*")
        item = re.sub(r"<[\w -]+>|\.\.\.(?<=\s...)|…|\.\*|\[\*?\]", "*", item)
        item = re.sub(r"\[(-\S*)\]", r"\1", item)
        if re.search(r"[|&;<>(){}\[\]^$?!\\]", item):
            return []
        try:
            words = shlex.split(item)
        except ValueError:
            return []
        while words and re.match(r"\w+=", words[0]):
            del words[0]
        while len(words) > 1 and words[-1] == "*":
            del words[-1]
        if not words or not {"except", "unless", "with", "without", "on", "when"}.isdisjoint(words):
            return []
        if patterns:  # `git rebase, merge`
            patterns.append([patterns[0][0], *words])
        patterns.append(["*"] if words in (["all"], ["anything"]) else words)
    return patterns


def _split_items(subject: str) -> list[str]:
    """Return the items of a list in `subject`, without quotes and a trailing comment."""
    subject = re.split(r"\s(?:#|//)", subject)[0].strip()
    if subject.startswith("[") and subject.endswith("]"):
        subject = subject[1:-1]
    items = [item.strip() for item in re.split(r"[,;\n]| and | or |&&", subject)]
    return [item.strip(_QUOTES) if item[0] in _QUOTES else item for item in items if item]
