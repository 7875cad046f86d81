"""The remaining Bash grammar, which script files use and which the client does not accept.

`parse_shell` stops at these constructs, as the client does. The analyzer then uses this parser.
"""

import re

from allowminer.lazy_regex import compile_lazily
from allowminer.shell.parser import ShellParser
from allowminer.shell.syntax import (
    KEYWORD,
    Command,
    ListItem,
    Script,
    ShellBlock,
    Word,
    WordPart,
    WordPartKind,
)
from allowminer.shell.words import ShellParseError, WordParser, parse_literal

_FUNCTION = compile_lazily(
    r"(?:function[ \t]+([\w:.-]+)(?:[ \t]*\([ \t]*\))?|([\w:.-]+)[ \t]*\([ \t]*\))"
)
_ARRAY = compile_lazily(r"[A-Za-z_]\w*\+?=\(")
_ASSIGNMENT = compile_lazily(r"[A-Za-z_]\w*(?:\[[^\]\n]*\])?\+?=")
_TIME = compile_lazily(r"time[ \t]+(?=[{(]|for\b|while\b)")
_LOOP_VARIABLE = compile_lazily(r"[ \t]+([A-Za-z_]\w*)(?=[ \t]*(?:;|\n|do\b))")
_CASE_END = compile_lazily(r";;&?|;&")
_TEST_OPERATOR = compile_lazily(r"&&|\|\||[()<>|]")
_BACKTICKS = compile_lazily(r"`((?:[^`\\]|\\[\s\S])*+)`")
_DOCUMENT_TEXT = compile_lazily(r"(?:[^\\$`]++|\\[\s\S]?)++")
_DOCUMENT_ESCAPE = compile_lazily(r"\\(?:\n|([$`\\]))")
_FRAGMENT_END = compile_lazily(r"[;&|(){}`\n]")


def parse_extended(text: str) -> Script:
    return _ExtendedParser(text).parse_script()


def parse_document_word(text: str) -> Word | None:
    """Return `text`, the body of an unquoted here-document, as one word. None on a parse error."""
    try:
        return _ExtendedParser(text).parse_document()
    except ShellParseError:
        return None


def recover_commands(text: str) -> list[Command]:
    """Return the commands in each line or fragment of `text`, which does not parse as a whole."""
    commands = []
    for line in text.replace("\\\n", " ").split("\n"):
        script = parse_extended(line)
        commands += script.commands
        if script.error:
            unquoted = line.partition(" #")[0].replace('"', "").replace("'", "")
            for fragment in _FRAGMENT_END.split(unquoted):
                words = fragment.split()
                while words and KEYWORD.fullmatch(words[0]):
                    del words[0]
                commands += parse_extended(" ".join(words)).commands
    return commands


class _ExtendedParser(ShellParser):
    is_extended = True

    def parse_statement(self, keyword: str, next_character: str) -> Command | ShellBlock:
        text = self.text
        if time_prefix := _TIME.match(text, self.offset):
            self.offset = time_prefix.end()
            return self.parse_statement(self.peek_keyword(), text[self.offset])
        if function := _FUNCTION.match(text, self.offset):
            return self.parse_function(function)
        if keyword == "case":
            return self.parse_case()
        if keyword == "[[":
            return self.parse_conditional()
        if text.startswith("((", self.offset):
            return self.parse_arithmetic_command()
        return super().parse_statement(keyword, next_character)

    def parse_function(self, head: re.Match[str]) -> ShellBlock:
        self.offset = head.end()
        next_character = self.skip_lines()
        body = ListItem(";", self.parse_statement(self.peek_keyword(), next_character))
        self.blocks.append(ShellBlock("function", ((body,),), (), head[1] or head[2]))
        return self.blocks[-1]

    def parse_case(self) -> ShellBlock:
        """Return a `case` block, whose `items` are the subject and then every pattern."""
        self.offset += len("case")
        self.skip_blanks()
        items = [self.parse_word()]
        self.skip_lines()
        if self.peek_keyword() != "in":
            raise ShellParseError("a case statement without `in`")
        self.offset += len("in")
        bodies = []
        terminator = ""
        while terminator != "esac":
            self.skip_lines()
            if self.peek_keyword() == "esac":
                self.offset += len("esac")
                break
            items += self.parse_case_patterns()
            body, terminator = self.parse_list("esac", ";;")
            bodies.append(body)
        self.blocks.append(
            ShellBlock("case", tuple(bodies), self.parse_block_redirects(), "", tuple(items))
        )
        return self.blocks[-1]

    def parse_case_patterns(self) -> list[Word]:
        if self.text.startswith("(", self.offset):
            self.offset += 1
        words = []
        while (character := self.skip_blanks()) != ")":
            if character == "|":
                self.offset += 1
            else:
                words.append(self.parse_word())
        self.offset += 1
        return words

    def peek_terminator(self, keyword: str, next_character: str) -> str:
        if end := _CASE_END.match(self.text, self.offset):
            if end[0] != ";;":
                self.constructs.add("fall through")
                self.offset += len(end[0]) - len(";;")
            return ";;"
        return super().peek_terminator(keyword, next_character)

    def parse_separator(self) -> str:
        if _CASE_END.match(self.text, self.offset):
            return ";"
        return super().parse_separator()

    def parse_conditional(self) -> Command:
        """Return `[[ … ]]` as a command in which each operator is a word."""
        start = self.offset
        self.offset += len("[[")
        words = [parse_literal("[[")]
        while self.skip_lines() and self.peek_keyword() != "]]":
            if words[-1].raw == "=~":
                words.append(self.parse_regex_operand())
            elif operator := _TEST_OPERATOR.match(self.text, self.offset):
                self.offset = operator.end()
                words.append(Word(operator[0], operator[0], '"'))
            else:
                words.append(self.parse_word())
        if self.peek_keyword() != "]]":
            raise ShellParseError("an unfinished [[ test")
        self.offset += len("]]")
        return self.record_command(start, [*words, parse_literal("]]")])

    def parse_regex_operand(self) -> Word:
        start, depth = self.offset, 0
        while (character := self.text[self.offset : self.offset + 1]) and (
            depth or character not in " \n"
        ):
            if character in "'\"\\":
                self.parse_parts(character)
                continue
            depth += (character == "(") - (character == ")")
            self.offset += 1
        raw = self.text[start : self.offset]
        return Word(raw, raw, '"', (WordPart("other", raw, True),), True)

    def parse_arithmetic_command(self) -> Command:
        start = self.offset
        return self.record_command(start, [parse_literal("(("), self.parse_arithmetic_word()])

    def parse_arithmetic_word(self) -> Word:
        start = self.offset
        self.skip_balanced("(", ")")
        raw = "$" + self.text[start : self.offset]
        if not raw.endswith("))"):
            raise ShellParseError("a subshell that starts like arithmetic")
        return Word(raw, raw, '"', (WordPart("arithmetic", raw, False),), True)

    def record_command(self, start: int, words: list[Word]) -> Command:
        text = self.text[start : self.offset]
        self.commands.append(
            Command(text, text, (), tuple(words), self.parse_block_redirects(), True)
        )
        return self.commands[-1]

    def parse_loop_head(self) -> tuple[str, tuple[Word, ...]]:
        """Also accept `for ((…))`, and `for x`, which iterates over the script's arguments."""
        start = self.offset
        self.skip_blanks()
        if self.text.startswith("((", self.offset):
            word = self.parse_arithmetic_word()
            variable = re.search(r"[A-Za-z_]\w*|$", word.raw)
            self.expect_loop_body()
            return (variable and variable[0]) or "_", (word,)
        if name := _LOOP_VARIABLE.match(self.text, start):
            self.offset = name.end()
            self.expect_loop_body()
            return name[1], (WordParser('"$@"').parse_word(),)
        self.offset = start
        return super().parse_loop_head()

    def is_assignment(self, word: Word) -> bool:
        return bool(_ASSIGNMENT.match(word.raw))

    def match_literal_words(self, *, has_words: bool) -> re.Match[str] | None:
        return None

    def check_command_start(self, words: list[Word]) -> None:
        return

    def parse_word(self) -> Word:
        """Also accept `name=(a b)`, whose elements become a command inside an `array` part."""
        head = _ARRAY.match(self.text, self.offset)
        if not head:
            return super().parse_word()
        start, self.offset = self.offset, head.end()
        elements = []
        while (character := self.skip_lines()) != ")":
            if not character:
                raise ShellParseError("an unfinished array")
            elements.append(self.parse_word())
        self.offset += 1
        raw = self.text[start : self.offset]
        list_item = ListItem(";", Command(raw, raw, (), tuple(elements), (), True))
        parts = (WordPart("text", head[0][:-1], False), WordPart("array", raw, False, (list_item,)))
        return Word(raw, raw, head[0][:-1] + '"', parts, True)

    def parse_parts(self, character: str) -> list[WordPart]:
        if self.text.startswith("\\\n", self.offset):
            self.offset += 2
            self.constructs.add("continued word")
            return [WordPart("text", "", False)]
        if self.text.startswith('$"', self.offset):
            self.offset += 1
            self.constructs.add("translated text")
            return self.parse_double_quoted()
        return super().parse_parts(character)

    def parse_expansion(self, *, is_quoted: bool) -> WordPart:
        text, start = self.text, self.offset
        if backticks := _BACKTICKS.match(text, start):
            self.offset = backticks.end()
            self.constructs.add("backticks")
            return WordPart(
                "substitution", backticks[0], is_quoted, self.parse_backtick_body(backticks[1])
            )
        if text.startswith("$((", start):
            self.offset += 1
            return self.parse_arithmetic_word().parts[0]._replace(is_quoted=is_quoted)
        if text.startswith("${", start):
            self.offset += 1
            self.skip_balanced("{", "}")
            name = text[start + 2 : self.offset - 1]
            kind: WordPartKind = "variable" if name.isidentifier() else "other"
            return WordPart(kind, text[start : self.offset], is_quoted)
        return super().parse_expansion(is_quoted=is_quoted)

    def parse_backtick_body(self, escaped: str) -> tuple[ListItem, ...]:
        script = parse_extended(_DOCUMENT_ESCAPE.sub(r"\1", escaped))
        self.commands += script.commands
        if script.error or not script.body:
            raise ShellParseError(script.error or "empty backticks")
        return script.body

    def skip_balanced(self, opener: str, closer: str) -> None:
        """Skip from `opener` at the current offset past its matching `closer`."""
        depth = 0
        while character := self.text[self.offset : self.offset + 1]:
            if character == '"':
                self.parse_double_quoted()
                continue
            self.offset += 2 if character == "\\" else 1
            depth += (character == opener) - (character == closer)
            if not depth:
                return
        raise ShellParseError(f"an unclosed {opener}")

    def parse_substitution(self, kind: WordPartKind, start: int, *, is_quoted: bool) -> WordPart:
        """Parse a substitution, deferring pending here-documents to the end of the line."""
        outer_documents, self.pending_documents = self.pending_documents, []
        part = super().parse_substitution(kind, start, is_quoted=is_quoted)
        if outer_documents and "\n" in self.text[start : self.offset]:
            raise ShellParseError("a substitution beside a here-document")
        self.pending_documents = outer_documents
        return part

    def parse_document(self) -> Word:
        parts = []
        while self.offset < len(self.text):
            if literal_match := _DOCUMENT_TEXT.match(self.text, self.offset):
                self.offset = literal_match.end()
                parts.append(WordPart("text", _DOCUMENT_ESCAPE.sub(r"\1", literal_match[0]), True))
            else:
                parts.append(self.parse_expansion(is_quoted=True))
        return Word(self.text or "''", self.text, '"', tuple(parts), True)
