"""Detection of settings entries that match no effective call.

tests/conformance/test_prune.py checks this against the real client.
"""

import re

from allowminer.claude_code.rules import (
    Rule,
    Verdict,
    parse_pattern,
    parse_rule,
    parse_skill_pattern,
)
from allowminer.shell.parser import parse_shell

# The tool whose path rules are consulted instead of those of each of these.
PATH_RULE_TOOLS = {
    "Write": "Edit",
    "MultiEdit": "Edit",
    "NotebookEdit": "Edit",
    "Glob": "Read",
    "Grep": "Read",
}
DRIVE_PATH = re.compile(r"[A-Za-z]:[/\\]")
SPANS_COMMANDS_REASON = (
    "spans several commands, but a rule with a wildcard is tried on one at a time"
)

_UNQUOTED_END = re.compile(r"""[^'"\\]+[;&|][^'"\\]*""")
_COMMENT = re.compile(r"\s*(?://|#|/\*|--|==|;|<!--|_+comment)", re.IGNORECASE)
_CLOSING_KEYWORDS = {
    "for": "done",
    "while": "done",
    "until": "done",
    "select": "done",
    "if": "fi",
    "case": "esac",
}
_CONTINUATION_KEYWORDS = frozenset("do done then else elif fi esac }".split())
_NEWLINE_MARKER = re.compile(r"__NEW_LINE_(?:[0-9a-f]+_)?_(?:[^;&|<>`\n$]|\$(?!\())*")
_PARAMETER = re.compile(r"(?:command|file_path|path|notebook_path|url):")


def is_comment(entry: str) -> bool:
    return bool(_COMMENT.match(entry))


def explain_dead_entry(entry: object, kind: Verdict) -> str | None:
    """Return why `entry` has no effect in the `kind` list, or None if it can match."""
    if not isinstance(entry, str):
        return "is not a string, so Claude Code skips it"
    if is_comment(entry):
        return "is a comment, which Claude Code takes for a bad rule"
    rule = parse_rule(entry, kind)
    if not rule:
        return _explain_malformed_entry(entry)
    if not rule.content:
        return None
    if rule.tool in PATH_RULE_TOOLS:
        return f"is never consulted: only {PATH_RULE_TOOLS[rule.tool]} rules take a path"
    if rule.tool == "Skill" and "*" in "".join(parse_skill_pattern(rule).chunks):
        return "never matches: a wildcard in a Skill rule must come last, after a space or colon"
    if rule.tool == "WebFetch" and not _is_web_fetch_rule(rule):
        return "never matches: it must be `domain:` and a host"
    if kind != "allow":
        return _explain_dead_restriction(rule)
    if rule.tool == "Bash":
        return _explain_dead_bash_allow(rule.content)
    return None


def has_multiple_commands(content: str) -> bool:
    """Return whether `content` has a wildcard and parses as more than one command."""
    pattern = parse_pattern(content)
    if pattern.is_exact or content.endswith(":*"):
        return False
    return _is_compound("x".join(pattern.chunks))


def _is_web_fetch_rule(rule: Rule) -> bool:
    if rule.kind != "allow" and rule.content.startswith("prompt:"):
        return True
    return bool(re.fullmatch(r"domain:[^/]+", rule.content))


def _explain_malformed_entry(entry: str) -> str:
    is_unclosed = not entry.rstrip().endswith(")") and entry.count("(") > entry.count(")")
    if is_unclosed and re.match(r"[\w*.-]+\(", entry):
        return "lacks its closing parenthesis"
    if re.fullmatch(r"[\w*.-]+", entry):
        return "is a wildcard for tool names, which allow lists skip"
    if entry.startswith("mcp__") and "(" in entry:
        return "has parentheses, which MCP rules take only in a deny or ask `tool(param:value)`"
    return "is not a rule, so Claude Code skips it"


def _explain_dead_restriction(rule: Rule) -> str | None:
    has_parameter_name = _PARAMETER.match(rule.content) and not rule.content.endswith(":*")
    if rule.tool in ("Bash", "Read", "Edit") and has_parameter_name:
        return "names a parameter that rules cannot match"
    if rule.tool in ("Read", "Edit") and DRIVE_PATH.match(rule.content):
        return "starts with a drive letter, which path rules spell as //c/"
    return None


def _explain_dead_bash_allow(content: str) -> str | None:
    """Return why a Bash allow rule with `content` never matches, or None.

    Ask and deny rules are exempt: they are also tried on text that does not parse.
    """
    pattern = parse_pattern(content)
    text = "x".join(pattern.chunks)
    if pattern.is_prefix:
        text = pattern.head
    if _is_block_fragment(text):
        return "is a piece of a shell loop or `if`"
    if _NEWLINE_MARKER.fullmatch(text):
        return "starts with a line marker from an old Claude Code"
    is_padded = pattern.is_exact and content != content.strip(" ") and "\n" not in content
    if is_padded or content.endswith(" :*"):
        return "never matches, because of a stray space"
    # `x:*` is also the exact rule for `x`, and an exact rule can match anything whole.
    if pattern.is_exact or content.endswith(":*"):
        return None
    if text.startswith("#"):
        return "starts with a shell comment, which no wildcard rule matches"
    # An operator between two wildcards can still match where it is quoted.
    first_chunk, last_chunk = pattern.chunks[0], pattern.chunks[-1]
    is_unquoted = _is_compound(first_chunk + "x") or _UNQUOTED_END.fullmatch(last_chunk)
    if is_unquoted and has_multiple_commands(content):
        return SPANS_COMMANDS_REASON
    return None


def _is_block_fragment(text: str) -> bool:
    first_word = re.split(r"[ \t\n;]", text, maxsplit=1)[0]
    if first_word in _CLOSING_KEYWORDS:
        return not re.search(rf"\b{_CLOSING_KEYWORDS[first_word]}\b", text)
    return first_word in _CONTINUATION_KEYWORDS


def _is_compound(text: str) -> bool:
    if not re.search(r"[;&|]", text):
        return False
    script = parse_shell(text)
    return len(script.body) > 1 or bool(script.blocks)
