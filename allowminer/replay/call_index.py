"""A text prefilter that selects the past calls to replay against a rule."""

import re
from collections.abc import Iterable
from functools import cache, cached_property

from allowminer.claude_code.coverage import PATH_TOOLS
from allowminer.claude_code.permissions.sandbox import RETRY_GUARD
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, parse_pattern
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.wildcard import match_wildcard


class CallIndex:
    def __init__(self, calls: Iterable[ToolCall]) -> None:
        self._calls = list(calls)
        self._get_calls_with = cache(self._find_calls_with)
        self._get_unquoted = cache(_remove_quoting)

    @cached_property
    def _other_tool_calls(self) -> list[ToolCall]:
        """The calls of tools other than the shells and the file tools."""
        local_tools = {*SHELL_TOOLS, *PATH_TOOLS}
        return [call for call in self._calls if call.tool not in local_tools]

    def select_candidates(self, rules: Iterable[Rule]) -> list[ToolCall]:
        """Return the calls, without those that none of `rules` can match."""
        return self._merge_calls(map(self._find_candidates, rules))

    def select_literal_candidates(self, rules: Iterable[Rule]) -> list[ToolCall]:
        """Return the candidates that spell one of `rules` word by word, as the client requires.

        The hook also matches other spellings, such as a bundle of options or a variable's value.
        """
        return self._merge_calls(map(self._find_literal_candidates, rules))

    def _merge_calls(self, groups: Iterable[list[ToolCall]]) -> list[ToolCall]:
        matches: dict[int, ToolCall] = {}
        for calls in groups:
            if calls is self._calls:
                return calls
            matches |= {id(call): call for call in calls}
        return list(matches.values())

    def _find_literal_candidates(self, rule: Rule) -> list[ToolCall]:
        calls = self._find_candidates(rule)
        if rule.tool != "Bash" or rule.text == RETRY_GUARD.text:
            return calls
        chunks = map(_remove_quoting, parse_pattern(rule.content).chunks)
        fragments = ["", *(word for chunk in chunks for word in re.findall(r" ?\S+", chunk)), ""]
        return [
            call for call in calls if match_wildcard(fragments, self._get_unquoted(call.subject))
        ]

    def _find_candidates(self, rule: Rule) -> list[ToolCall]:
        if rule.text == RETRY_GUARD.text:
            return [call for call in self._calls if call.outside_sandbox]
        if rule.tool == "Bash":
            return self._get_calls_with(tuple(re.findall(r"\w+", rule.content)))
        if rule.tool == "PowerShell":  # its rules are case-insensitive
            return [call for call in self._calls if call.tool == rule.tool]
        if rule.tool.startswith("mcp__") or rule.tool in ("Skill", "WebFetch", "WebSearch"):
            return self._other_tool_calls
        file_name = rule.content.rpartition("/")[2]
        if rule.tool in PATH_TOOLS and "." in file_name and re.fullmatch(r"[\w.-]+", file_name):
            return self._get_calls_with((file_name,))
        return self._calls

    def _find_calls_with(self, words: tuple[str, ...]) -> list[ToolCall]:
        """Return the calls that contain all `words`. The search for the first two is cached."""
        if not words:
            return self._calls
        shared_count = min(len(words) - 1, 2)
        calls = self._get_calls_with(words[:shared_count])
        for word in words[shared_count:]:
            calls = [call for call in calls if word in call.subject]
        return calls


def _remove_quoting(text: str) -> str:
    """Return `text` without quotes and backslashes, and with spaces for its other blanks."""
    for quoting in ("\\\n", "\\", "'", '"'):
        text = text.replace(quoting, "")
    return text.replace("\t", " ").replace("\n", " ")
