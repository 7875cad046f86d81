"""Random-looking words that are known not to be secrets: hashes, ids, hosts and file names."""

import re

_CONTEXT_LENGTH = 300

# Ids with a type prefix: checksums of packages, tool calls, GitHub nodes and MCP connectors.
_PREFIXED_ID = (
    r"sha(?:1|256|384|512)-|(?:toolu|msg|req)_(?:01|vrtx_|bdrk_)|[A-Z]{1,5}_[kl][a-zA-Z]D[OP]|mcp__"
    r"|__NEW_LINE_"  # the placeholder that Claude Code has saved in rules
)
# A ULID, or the name of a Kubernetes pod.
_ID_FORMAT = r"01[\dA-HJKMNP-TV-Z]{24}|(?:[a-z]++-)++[a-z\d]{8,10}-[a-z\d]{5}"
_HEXADECIMAL_RUN = r"(?<![A-Za-z\d])(?i:[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{7,}+)"
# An abbreviated commit id has up to 12 digits, and no key is that short.
_MAX_ABBREVIATED_LENGTH = 12
_ID_NAMES = frozenset(
    """sha sha1 sha256 sha512 hash digest checksum md5 commit rev revision revert ref head base
    tree blob compare parent tag version branch uuid guid session resume subscription tenant id
    oid gist fingerprint object""".split()
)
# These names indicate a commit only in an assignment or an option, as in `--since COMMIT`.
_COMMIT_NAME = (
    r"(?i:(?<![a-z])(?:tip|since|until|before|after|onto|from|to|old|new|prev|good|bad)=$)"
    r"|--(?:since|until|before|after|onto) $"
)
_ID_COMMAND = (
    r"\b(?:git(?: -[Cc] \S++| --[\w-]++)*+ (?:show|diff|log|checkout|switch|restore|reset|revert"
    r"|grep|rebase|merge|cherry|branch|tag|blame|bisect|fetch|push|stash|worktree|describe|archive"
    r"|submodule|rev-|cat-file|ls-tree|range-diff|name-rev|update-ref|format-patch|read-tree)"
    r"|(?:docker|podman) (?:logs|inspect|stop|start|kill|rmi?)\b|simctl boot|claude -r)"
    r"""(?:'[^']*+'|"[^"]*+"|[^;|&\n#()\\])*+$"""
)
# `review --base` names a change by a digest of its value: `add hook DIGEST`.
_CHANGE_NAME = r"\b(?:change \S++|(?:add|remove) (?:hook|[a-z]++[.A-Z]\S++)) [\da-f]{16}$"
_TASK_DIGEST = r" # definition [\da-f]{16}$"  # in a `vouch-for` line
_TEMPORARY_PATH = r"(?:/{1,2}(?:private/)?(?:tmp|var/folders|nix/store)|\$\{?TMPDIR\}?)/"
_LOCAL_PATH = r"(?:~|\.[a-z]++|\$\{?HOME\}?|/{1,2}(?:home|Users|root|var|opt|usr|mnt|workspaces?))/"
_HOST_SUFFIX = r"(?:\.[a-z\d-]++){1,6}(?<=[a-z]{2})(?![\w@.]|:[^\s/@]*+@)"


def is_known_id(text: str, start: int, end: int) -> bool:
    """Return whether the random-looking word `text[start:end]` is an id and not a secret."""
    word = text[start : min(end, start + _CONTEXT_LENGTH)]
    before = text[max(start - _CONTEXT_LENGTH, 0) : start]
    after = text[end : end + _CONTEXT_LENGTH]
    # The part of the same argument that precedes the word.
    prefix = re.split(r"""[\s"'`=(<>,;|&]""", before)[-1]
    if re.match(_PREFIXED_ID, word) or re.match(_TEMPORARY_PATH, prefix):
        return True
    if re.fullmatch(_ID_FORMAT, word) or "/.cache/" in prefix:
        return True
    if re.search(r"(?:://|^domain:)[a-z\d.*-]*$", prefix) and _is_host_label(word, after):
        return True
    hashes = re.findall(_HEXADECIMAL_RUN, word)
    remainder = re.sub(_HEXADECIMAL_RUN, "", word)
    if not hashes or re.search(r"[A-Z\d][A-Za-z]*+\d|[a-z][A-Z]", remainder):
        return False
    if max(map(len, hashes)) <= _MAX_ABBREVIATED_LENGTH or _has_id_name(before, word):
        return True
    is_pinned = prefix.endswith(("@", "#")) and "/" in prefix  # as in `actions/checkout@COMMIT`
    if len(word) == 40 and (is_pinned or re.search(_COMMIT_NAME, before)):
        return True
    is_own_digest = re.search(f"{_CHANGE_NAME}|{_TASK_DIGEST}", before + word)
    if is_own_digest or after.startswith("/scratchpad"):
        return True
    if re.match(_LOCAL_PATH, prefix) or re.match(r"[A-Za-z]:[\\/]", prefix):
        return True
    if "://" in prefix or "@" in word:
        return False
    is_url = prefix.startswith("$") or re.match(r"localhost|[\w.-]*[.:][\w:]++/", prefix)
    is_file_name = re.match(r"[\w/-]*+\.[a-z][a-z\d]{0,5}(?![\w@])", word + after[:8])
    is_operand = not before.endswith("=") and re.search(_ID_COMMAND, before)
    return bool((is_file_name and not is_url) or is_operand)


def _is_host_label(word: str, after: str) -> bool:
    return bool(re.fullmatch(r"[a-z\d.-]++", word) and re.match(_HOST_SUFFIX, after))


def _has_id_name(before: str, word: str) -> bool:
    """Return whether the variable, option, field or segment at the end of `before` names an id."""
    name = re.search(r"([A-Z]?[a-z]++\d*+|[A-Z]++\d*+)[\W_]{1,8}$", before[-40:])
    names = [name[1] if name else "", word.partition("-")[0]]
    return any(candidate.lower().removesuffix("s") in _ID_NAMES for candidate in names)
