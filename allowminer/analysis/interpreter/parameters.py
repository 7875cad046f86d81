"""Expansion of parameters such as `${name:-default}`, of arithmetic and of arrays."""

import re
from fnmatch import fnmatchcase
from typing import Protocol

from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import EMPTY_LIST, ShellState, decode_list, encode_list
from allowminer.analysis.result import INTEGER, NUMBERS, SIGNED, TOKEN, UNKNOWN, is_known
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, Word, WordPart
lazy from allowminer.shell.extended import parse_document_word

MAX_TRIM_LENGTH = 1000

_PARAMETER = compile_lazily(
    r"\$\{(?P<name>\w+|[@*])(?:\[(?P<index>[@*]|\d+)\])?"
    r"(?P<operator>:?[-=?+]|##?|%%?|)(?P<operand>.*)\}",
    re.DOTALL | re.ASCII,
)
_PLAIN_OPERAND = compile_lazily(r"[\w./*:=, -]*", re.ASCII)
_SUBSTRING = compile_lazily(r"\$\{([A-Za-z_]\w*):(0|[1-9]\d?):([1-9]\d?)\}", re.ASCII)
_PLAIN_DEFAULT = compile_lazily(r"[\w ./<>:,-]*")
_EXIT_CODE = compile_lazily(r"\$\{(?:PIPESTATUS|pipestatus)\[\d\](?::-\$\?)?\}")
_PLAIN_C_STRING = compile_lazily(r"\$'((?:[^'\\]|\\[nt\\'])*)'")
_ESCAPES = {"n": "\n", "t": "\t"}
_COMPUTED_NUMBERS = (NUMBERS, INTEGER, SIGNED)
_NUMBER = "(?:0|[1-9][0-9]{0,8})"


class WordExpander(Protocol):
    """Expands the words and variables that are nested in an expansion."""

    builder: ResultBuilder

    def expand_fields(self, word: Word, state: ShellState) -> list[str]: ...
    def expand_word(self, word: Word, state: ShellState) -> str: ...
    def get_variable(self, name: str, state: ShellState) -> str | None: ...
    def expand_unknown_variable(self, name: str) -> str: ...


def expand_computed_piece(expander: WordExpander, piece: WordPart, state: ShellState) -> str:
    builder = expander.builder
    if piece.kind == "array":
        builder.add_top_level_unresolved("syntax", "it holds an array")
        node = piece.body[0].node
        words = node.words if isinstance(node, Command) else ()
        return encode_list(field for word in words for field in expander.expand_fields(word, state))
    if piece.kind == "arithmetic":
        return _expand_arithmetic(expander, piece.text[3:-2], state)
    if _EXIT_CODE.fullmatch(piece.text):
        return TOKEN
    if not builder.is_top_level and (string := _PLAIN_C_STRING.fullmatch(piece.text)):
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), string[1])
    substring = _SUBSTRING.fullmatch(piece.text)
    if substring and (value := state.get_variable(substring[1])) is not None:
        is_plain = value.isascii() and value.isprintable()
        return value[int(substring[2]) :][: int(substring[3])] if is_plain else UNKNOWN
    parameter = _PARAMETER.fullmatch(piece.text)
    if parameter and (parameter["operator"] or not parameter["operand"]):
        value = _expand_parameter(expander, parameter, state)
        if value is not None:
            return value
    builder.add_top_level_unresolved("value", f"the value of {piece.text} is not known")
    if piece.text[:2] != "$'":
        _expand_nested_text(expander, piece.text.removeprefix("${"), state)
    return UNKNOWN


def _expand_nested_text(expander: WordExpander, text: str, state: ShellState) -> str:
    """Return the value of `text` inside an expansion, and interpret the commands in it."""
    if "$" not in text and "`" not in text:
        return text
    word = parse_document_word(text)
    if not word:
        expander.builder.add_unresolved("syntax", f"{text} could not be read")
        return UNKNOWN
    return expander.expand_word(word, state)


def _expand_parameter(
    expander: WordExpander, parameter: re.Match[str], state: ShellState
) -> str | None:
    name, index, operator, operand = parameter.groups()
    value = expander.get_variable(name, state)
    if expander.builder.is_top_level:
        has_default = value is not None and operator in ("-", ":-", "+", ":+") and not index
        is_computed = UNKNOWN in (value or "") or not _PLAIN_OPERAND.fullmatch(operand)
        if (
            has_default
            and is_computed
            and _PLAIN_DEFAULT.fullmatch(operand.removesuffix(f"${name}"))
        ):
            return UNKNOWN
        is_plain = not index and "=" not in operator and _PLAIN_OPERAND.fullmatch(operand)
        has_wildcard = "*" in operand and operator[:1] not in "#%"
        if value is None or not is_plain or has_wildcard:
            return None
        if not is_known(value):
            return UNKNOWN if operator[:1] in ("#", "%") else None
        if "?" in operator and not value:
            return None
    if value is not None and index and index.isdigit():
        value = "".join(decode_list(value)[int(index) : int(index) + 1])
    operand = _expand_nested_text(expander, operand, state).replace('"', "").replace("'", "")
    is_missing = value is None or (
        value in ("", EMPTY_LIST) and (name.isdigit() or ":" in operator)
    )
    if operator[-1:] in ("-", "=") and is_missing:
        return operand
    if operator[-1:] == "+":
        return "" if is_missing else operand
    if value is None:
        return expander.expand_unknown_variable(name)
    if operator[:1] in ("#", "%"):
        return _trim_value(value, operator, operand)
    return value


def _trim_value(value: str, operator: str, pattern: str) -> str | None:
    """Return `value` trimmed as by `${path##*/}` or `${file%.py}`, or None if that is unknown."""
    if not is_known(value + pattern) or len(value) > MAX_TRIM_LENGTH or pattern.count("*") > 2:
        return None
    if "*" in pattern and any(character in value for character in "*?["):
        return None  # `value` may stand for the files that it matches
    lengths = list(range(len(value) + 1))
    if len(operator) == 2:
        lengths.reverse()
    for length in lengths:
        offset = length if operator[0] == "#" else len(value) - length
        prefix, suffix = value[:offset], value[offset:]
        if operator[0] == "#" and fnmatchcase(prefix, pattern):
            return suffix
        if operator[0] == "%" and fnmatchcase(suffix, pattern):
            return prefix
    return value


def _expand_arithmetic(expander: WordExpander, text: str, state: ShellState) -> str:
    """Return a placeholder for the result of `text`.

    Any operand but a number can run code here, and after an error bash skips the whole line.
    """
    builder = expander.builder
    if not builder.is_top_level:
        _expand_nested_text(expander, text, state)
        return TOKEN
    expanded = _expand_nested_text(expander, text, state) if "$(" in text or "`" in text else text
    expanded = re.sub(r"\$?([A-Za-z_]\w*)", lambda name: _expand_number(name[1], state), expanded)
    may_be_negative = "-" in expanded or SIGNED in expanded
    expanded, computed_count = re.subn("|".join(_COMPUTED_NUMBERS), " 1 ", expanded)
    if computed_count:  # such a number is missing if its command failed
        builder.interrupted_states[state] = None
    operand = rf" *+[-+]? *+{_NUMBER} *+"
    expression = rf"{operand}(?:[-+*]{operand}|[/%] *+(?!0){_NUMBER} *+)*+"
    expanded = re.sub(rf"(?<![/% ]) *+\({expression}\)", " 1 ", expanded)
    is_plain = re.fullmatch(expression, expanded) and "`" not in text
    if not is_plain or "++" in expanded or "--" in expanded:
        builder.add_unresolved("value", "arithmetic on an unknown value can run code")
        return UNKNOWN
    return SIGNED if may_be_negative else INTEGER


def _expand_number(name: str, state: ShellState) -> str:
    value = state.get_variable(name) or ""
    if value in _COMPUTED_NUMBERS or re.fullmatch(_NUMBER, value):
        return f" {value} "
    return "?"
