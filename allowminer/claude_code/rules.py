"""Permission rules: their syntax, and what their content matches."""

import re
from functools import lru_cache
from typing import Literal

from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.wildcard import match_wildcard

type Verdict = Literal["deny", "ask", "allow"]
type Scope = Literal["managed", "local", "project", "user"]

RULE_KINDS: tuple[Verdict, ...] = ("deny", "ask", "allow")  # the lists of rules, strictest first
SHELL_TOOLS = ("Bash", "PowerShell")
_FILE_TOOLS = ("Read", "Grep", "Glob", "Edit", "Write", "MultiEdit", "NotebookEdit")
# A pseudo tool name, so that an extra working directory can be handled like a rule.
DIRECTORY_KEY = "additionalDirectories"

_RULE = compile_lazily(r"([\w*.-]+)(?:\((.*)\))?", re.DOTALL)
_MCP_PARAMETER_RULE = compile_lazily(r"mcp__[\w.-]+__[\w.-]+\(\s*[^:\s][^:]*:\s*\S.*\)", re.DOTALL)
_ESCAPED = compile_lazily(r"\\([()\\])")
_BLANKS = compile_lazily(r"  [ \t]*| ?\t[ \t]*")
_STAR = compile_lazily(r"(?<!\\)\*")


class SettingsSource(NamedTuple):
    """A settings file. `anchor` is the directory that its `/path` rules are relative to."""

    scope: Scope
    path: str = ""
    anchor: str = ""


DEFAULT_SOURCE = SettingsSource("local")


class Rule(NamedTuple):
    text: str
    tool: str
    content: str  # unescaped; empty where the rule is for the whole tool
    kind: Verdict
    source: SettingsSource

    @property
    def entry(self) -> str:
        """The string as it is written in the settings file."""
        if self.tool == DIRECTORY_KEY:
            return self.content
        return self.text


class RulePattern(NamedTuple):
    """The content of a shell rule, as the literal text between its wildcards."""

    chunks: tuple[str, ...]
    is_prefix: bool = False  # `x *` or `x:*`, which also match a bare `x`

    @property
    def is_exact(self) -> bool:
        return len(self.chunks) == 1

    @property
    def head(self) -> str:
        """The text before the first wildcard."""
        if self.is_prefix:
            return self.chunks[0][:-1]
        return self.chunks[0]

    def matches(self, text: str) -> bool:
        if self.is_exact:
            return text == self.chunks[0]
        text = collapse_whitespace(text)
        return (self.is_prefix and text == self.head) or match_wildcard(self.chunks, text)


def parse_rule(
    text: object, kind: Verdict = "allow", source: SettingsSource = DEFAULT_SOURCE
) -> Rule | None:
    """Return the rule that `text` spells, or None for an entry that the client skips."""
    if not isinstance(text, str):
        return None
    match = _RULE.fullmatch(text)
    if not match:
        return None
    tool, content = match.groups()
    if "*" in tool and kind == "allow" and not re.match(r"mcp__[^*]+__", tool):
        return None
    if content is None:
        return Rule(text, tool, "", kind, source)
    if not content or _has_trailing_escape(content):
        return None
    if tool.startswith("mcp__") and (kind == "allow" or not _MCP_PARAMETER_RULE.fullmatch(text)):
        return None
    if content == "*":
        return Rule(text, tool, "", kind, source)
    return Rule(text, tool, _ESCAPED.sub(r"\1", content), kind, source)


def _has_trailing_escape(content: str) -> bool:
    backslash_count = len(content) - len(content.rstrip("\\"))
    return backslash_count % 2 == 1


def make_rule(
    tool: str, content: str = "", kind: Verdict = "allow", source: SettingsSource = DEFAULT_SOURCE
) -> Rule:
    """Return a rule whose `text` is escaped as the client would save it."""
    if not content:
        return Rule(tool, tool, content, kind, source)
    escaped = re.sub(r"([()\\])", r"\\\1", content)
    return Rule(f"{tool}({escaped})", tool, content, kind, source)


@lru_cache(maxsize=1 << 15)
def parse_pattern(content: str) -> RulePattern:
    if content.endswith(":*") and len(content) > 2:
        return RulePattern((collapse_whitespace(content[:-2]) + " ", ""), is_prefix=True)
    if not _STAR.search(content):
        return RulePattern((content,))
    between_stars = _STAR.split(collapse_whitespace(content.strip()))
    chunks = tuple(chunk.replace("\\*", "*") for chunk in between_stars)
    is_prefix = len(chunks) == 2 and chunks[0].endswith(" ") and not chunks[1]
    return RulePattern(chunks, is_prefix)


def parse_skill_pattern(rule: Rule) -> RulePattern:
    """Return the pattern for the skill names that `rule` matches.

    `x *` and `x:*` match every name that starts with x, and any other `*` is literal. An ask or
    deny rule can also name the tool's parameter, as in `skill:x*`.
    """
    name = rule.content.lstrip("/")
    if rule.kind != "allow" and name.startswith("skill:"):
        return RulePattern(tuple(name.removeprefix("skill:").split("*")))
    if name.endswith((" *", ":*")):
        return RulePattern((name[:-2], ""))
    return RulePattern((name,))


def collapse_whitespace(text: str) -> str:
    """Return `text` with one space for each run of spaces and tabs."""
    if "  " in text or "\t" in text:
        return _BLANKS.sub(" ", text)
    return text


def is_limited_to_working_directories(rule: Rule) -> bool:
    """Return whether `rule` is an allow rule such as `Read(*)`, which is narrower than `Read`."""
    is_starred = not rule.content and rule.text.endswith("(*)")
    return is_starred and rule.kind == "allow" and rule.tool in _FILE_TOOLS


def is_mcp_server_rule(rule: Rule) -> bool:
    """Return whether `rule` is the bare name of an MCP server, which matches all its tools."""
    return rule.tool.startswith("mcp__") and rule.tool.count("__") == 1


def match_tool_name(rule: Rule, tool: str) -> bool:
    """Return whether `rule.tool` is `tool`, a glob that matches it, or its MCP server."""
    if is_mcp_server_rule(rule) and tool.startswith(rule.tool + "__"):
        return True
    return match_wildcard(rule.tool.split("*"), tool)
