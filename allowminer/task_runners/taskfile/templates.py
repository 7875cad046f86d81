"""The part of Go's template language that Taskfiles use: variables, `default` and `if`."""

import re
import shlex
from collections.abc import Iterator, Mapping

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestError
from allowminer.task_runners.planner import Planner, check_text_length

_ACTION = re.compile(r"(?<!\s)\s*\{\{-\s|\{\{")
_ACTION_END = re.compile(r"\s-\}\}\s*|\}\}")
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|`[^`]*`|[|()]|[^\s|()]+')
_OPENERS = ("if", "range", "with", "define", "block")


class GoTemplate:
    def __init__(self, planner: Planner, path: str, variables: Mapping[str, str]) -> None:
        self.planner = planner
        self.path = path
        self.variables = variables

    def interpolate(self, text: str) -> str:
        result = ""
        # For each open block: whether its current branch is active, and whether any was taken.
        blocks: list[tuple[bool, bool]] = []
        for literal, action in self._iter_segments(text):
            if all(is_active for is_active, _ in blocks):
                result += literal
            keyword, _, condition = action.partition(" ")
            if keyword in ("else", "end") and not blocks:
                raise ManifestError("unreadable", self.path, f"`{keyword}` closes nothing")
            if keyword == "end":
                blocks.pop()
            elif keyword == "else":
                _, was_taken = blocks.pop()
                is_active = not was_taken and (
                    not condition or self._evaluate_condition(condition.partition(" ")[2])
                )
                blocks.append((is_active, is_active or was_taken))
            elif keyword in _OPENERS:
                is_active = self._evaluate_condition(condition)
                blocks.append((is_active, is_active))
                if keyword != "if":
                    self.planner.record_unresolved("unsupported", self.path, keyword)
            elif action and all(is_active for is_active, _ in blocks):
                result = check_text_length(result + self.evaluate_action(action), self.path)
        return result

    def evaluate_action(self, action: str) -> str:
        self.planner.count_operation(self.path)
        if action.startswith("/*"):
            return ""
        return self._evaluate_pipeline(iter(_TOKEN.findall(action)))

    def _iter_segments(self, text: str) -> Iterator[tuple[str, str]]:
        """Yield each literal segment of `text`, with the `{{ }}` action that follows it."""
        position = 0
        start = _ACTION.search(text)
        while start:
            end = _ACTION_END.search(text, start.end())
            if not end:
                raise ManifestError("unreadable", self.path, "a `{{` is not closed")
            yield text[position : start.start()], text[start.end() : end.start()].strip()
            position = end.end()
            start = _ACTION.search(text, position)
        yield text[position:], ""

    def _evaluate_condition(self, action: str) -> bool:
        value = self.evaluate_action(action)
        if placeholders.is_known(value) and value not in ("false", "0"):
            return bool(value)
        # `false` may be text, which counts as true.
        return self.planner.assume_condition(action, value)

    def _evaluate_pipeline(self, tokens: Iterator[str]) -> str:
        """Return the value of `tokens`. In `a | f b`, `a` becomes the last argument of `f`."""
        piped: list[str] = []
        function = None
        values: list[str] = []
        for token in tokens:
            if token == ")":
                break
            if token == "|":
                piped = [self._call_function(function, values + piped)]
                function = None
                values = []
            elif token == "(":
                values.append(self._evaluate_pipeline(tokens))
            elif token[0].isalpha() and function is None and not values:
                function = token
            else:
                values.append(self._evaluate_operand(token))
        return self._call_function(function, values + piped)

    def _evaluate_operand(self, token: str) -> str:
        if token[0] == '"':
            return token[1:-1].replace('\\"', '"').replace("\\n", "\n")
        if token[0] == "`":
            return token[1:-1]
        if token.isdigit():
            return token
        if not re.fullmatch(r"\.\w+", token):
            return placeholders.encode_computed_value(token)
        if token[1:] in self.variables:
            return self.variables[token[1:]]
        return self.planner.resolve_variable(token[1:])

    def _call_function(self, function: str | None, values: list[str]) -> str:
        match [function, *values]:
            case [None, str(value)]:
                return value
            case ["default", str(default), str(value)]:
                if not value or placeholders.is_unset_variable(value):
                    return default
                return value
            case ["shellQuote" | "q", str(value)]:
                return shlex.quote(value)
            case ["quote", str(value)]:
                return f'"{value}"'
            case ["trim", str(value)]:
                return value.strip()
            case ["toSlash" | "fromSlash", str(value)]:
                return value
            case ["exeExt"]:
                return ""
            case ["env", str(name)]:
                return self.planner.resolve_variable(name)
            case ["eq" | "ne", str(left), str(right)] if placeholders.is_known(left + right):
                if (left == right) == (function == "eq"):
                    return "true"
                return ""
        return placeholders.encode_computed_value(str(function), *values)
