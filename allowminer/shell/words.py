"""The parser for one shell word: its quotes, escapes and expansions."""

import re
from functools import lru_cache

from allowminer.cache import CACHE_SIZE
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Word, WordPart, WordPartKind

_UNQUOTED_TEXT = compile_lazily(r"""[^ \t\n'"\\$`;&|<>()]++""")
_INERT_WORD = compile_lazily(r"[\w./@%+,:-][\w./@%+,:=-]*+", re.ASCII)
_QUOTED_TEXT = compile_lazily(r'(?:[^"\\$`]++|\\[\s\S])++')
_QUOTED_ESCAPE = compile_lazily(r'\\(?:\n|([$`"\\]))')
_DOLLAR = compile_lazily(
    r"\$(?:(?P<variable>[A-Za-z_]\w*|[\d?$!#@*-]|\{[A-Za-z_]\w*\})"
    r"""|(?P<other>\{[^{}'"\\`(\n]*\})"""
    r"|(?P<arithmetic>\(\((?:[\w $+*/%-]|\([\w $+*/%-]*\))*+\)\))"
    r"|(?P<substitution>\((?!\())|(?![({\[]))",
    re.ASCII,
)
_C_STRING = compile_lazily(r"\$'(?:[^'\\]|\\[\s\S])*+'")
_WORD_DELIMITERS = " \t\n;&|<>()"


class ShellParseError(Exception):
    """The message names the construct that stopped the parser."""


@lru_cache(maxsize=CACHE_SIZE)
def parse_literal(raw: str) -> Word:
    """Return the `Word` for `raw`, which has no expansion and so can be cached across contexts."""
    if "'" not in raw and '"' not in raw:
        return Word(raw, raw, raw, (), False, _INERT_WORD.fullmatch(raw) is not None)
    quote, text = raw[0], raw[1:-1]
    is_enclosed = quote == raw[-1] and quote not in text
    if is_enclosed and (quote == "'" or (quote == '"' and "\\" not in text)):
        is_inert = "{" not in text and "\n" not in text
        return Word(raw, text, '"', (WordPart("text", text, True),), False, is_inert)
    return WordParser(raw).parse_word()


def _build_word(raw: str, parts: list[WordPart]) -> Word:
    if len(parts) == 1 and parts[0].kind == "text":
        if parts[0].is_quoted:
            return Word(raw, parts[0].text, '"', (parts[0],))
        return Word(raw, parts[0].text, raw)
    text = unquoted = ""
    for part in parts:
        text += part.text
        unquoted += part.text if part.kind == "text" and not part.is_quoted else '"'
    has_expansion = any(part.kind != "text" for part in parts)
    return Word(raw, text, unquoted, tuple(parts), has_expansion)


class WordParser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.offset = 0

    def parse_word(self) -> Word:
        text, start = self.text, self.offset
        literal_match = _UNQUOTED_TEXT.match(text, start)
        if literal_match and text[literal_match.end() : literal_match.end() + 1] in " \t\n;&|)":
            self.offset = literal_match.end()
            return parse_literal(literal_match[0])
        parts: list[WordPart] = []
        while True:
            character = text[self.offset : self.offset + 1]
            if character in _WORD_DELIMITERS and not text.startswith(("<(", ">("), self.offset):
                break
            parts += self.parse_parts(character)
        raw = text[start : self.offset]
        is_descriptor = character in ("<", ">") and (raw.isdigit() or raw.endswith("}"))
        if not raw or character == "(" or is_descriptor:
            raise ShellParseError(f"an unexpected {character.strip() or 'end of line'}")
        return _build_word(raw, parts)

    def parse_parts(self, character: str) -> list[WordPart]:
        text, start = self.text, self.offset
        if character == '"':
            return self.parse_double_quoted()
        if character == "'":
            self.offset = text.find("'", start + 1) + 1
            if not self.offset:
                raise ShellParseError("an unclosed quote")
            return [WordPart("text", text[start + 1 : self.offset - 1], True)]
        if character == "\\":
            self.offset += 2
            if text[start + 1 : self.offset] in "\n":
                raise ShellParseError("a word that continues on the next line")
            return [WordPart("text", text[start + 1], True)]
        if character in "<>":
            self.offset += 2
            return [self.parse_substitution("process", start, is_quoted=False)]
        if match := _UNQUOTED_TEXT.match(text, start) or _C_STRING.match(text, start):
            self.offset = match.end()
            return [WordPart("other" if character == "$" else "text", match[0], False)]
        if text.startswith(("$'", '$"'), start):
            raise ShellParseError("an unusual quote")
        return [self.parse_expansion(is_quoted=False)]

    def parse_double_quoted(self) -> list[WordPart]:
        text, parts = self.text, []
        self.offset += 1
        while (character := text[self.offset : self.offset + 1]) != '"':
            if match := _QUOTED_TEXT.match(text, self.offset):
                self.offset = match.end()
                unescaped = match[0]
                if "\\" in unescaped:
                    unescaped = _QUOTED_ESCAPE.sub(r"\1", unescaped)
                parts.append(WordPart("text", unescaped, True))
            elif character in ("$", "`"):
                parts.append(self.parse_expansion(is_quoted=True))
            else:
                raise ShellParseError("an unclosed quote")
        self.offset += 1
        return parts or [WordPart("text", "", True)]

    def parse_expansion(self, *, is_quoted: bool) -> WordPart:
        start = self.offset
        match = _DOLLAR.match(self.text, start)
        if not match or self.text.startswith("\\\n", match.end()):
            raise ShellParseError("backticks" if self.text[start] == "`" else "a complex expansion")
        self.offset = match.end()
        if match.lastgroup == "substitution":
            return self.parse_substitution("substitution", start, is_quoted=is_quoted)
        kind: WordPartKind = match.lastgroup or "text"  # type: ignore[assignment]
        return WordPart(kind, match[0], is_quoted)

    def parse_substitution(self, kind: WordPartKind, start: int, *, is_quoted: bool) -> WordPart:
        """Raise `ShellParseError`: only `ShellParser` can parse nested statements."""
        raise ShellParseError("a substitution")
