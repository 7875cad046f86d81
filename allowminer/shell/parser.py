"""The parser for Bash commands.

It accounts for every byte. It stops at any unsupported construct and names it, so a command can
never be hidden inside a misparsed one.
"""

import re

from allowminer.lazy_regex import compile_lazily
from allowminer.shell.fast_path import FAST_PATH_COMMAND, parse_literal_command
from allowminer.shell.syntax import (
    ASSIGNMENT,
    KEYWORD,
    BlockKind,
    Command,
    HereDocument,
    ListItem,
    Redirect,
    Script,
    ShellBlock,
    Word,
    WordPart,
    WordPartKind,
)
from allowminer.shell.words import ShellParseError, WordParser, parse_literal

MAX_LENGTH = 200_000
MAX_DEPTH = 40

_CONTROL_BYTES = bytes([*range(9), *range(11, 32), 127])
_BLANKS_AND_COMMENT = compile_lazily(r"(?:[ \t]++|\\\n)*+(#[^\n]*+)?")
_SEPARATOR = compile_lazily(r"&&|\|[|&]?|;(?![;&])|&")
_REDIRECT = compile_lazily(r"(?:([0-9]?)(<<<|<<-?|>>|>&|<&|>\||<>|[<>](?!\())|(&>>?))[ \t]*")
_SUBSCRIPT = compile_lazily(r"[A-Za-z_]\w*\[", re.ASCII)
_LOOP_HEAD = compile_lazily(r"[ \t]+([A-Za-z_]\w*)[ \t]+in(?=[ \t\n;])", re.ASCII)
_LITERAL = compile_lazily(
    r"""(?!#)(?:[^ \t\n'"\\$`;&|<>()]++|'[^']*+'|"(?:[^"\\$`]++|\\.)*+")++(?![^ \t\n;&|)])"""
)
_LITERALS = compile_lazily(rf"(?:[ \t]*+{_LITERAL.pattern})++")

_UNSUPPORTED_KEYWORDS = {"case": "a case statement", "function": "a function", "[[": "a [[ test"}


def parse_shell(text: str) -> Script:
    return ShellParser(text).parse_script()


def parse_single_command(text: str) -> Command | None:
    """Return the command in `text`, or None unless it is one simple command and nothing else."""
    script = parse_shell(text)
    if script.blocks or script.constructs or not len(script.body) == len(script.commands) == 1:
        return None
    return script.commands[0]


class ShellParser(WordParser):
    is_extended = False

    def __init__(self, text: str) -> None:
        WordParser.__init__(self, text)
        self.depth = 0
        self.substitution_depth = 0
        self.commands: list[Command] = []
        self.blocks: list[ShellBlock] = []
        self.constructs: set[str] = set()
        self.pending_documents: list[HereDocument] = []

    def parse_script(self) -> Script:
        try:
            return Script(self.parse_top_level(), self.commands, self.blocks, self.constructs, "")
        except ShellParseError as error:
            return Script((), self.commands, self.blocks, self.constructs, str(error))
        except RecursionError:
            return Script((), self.commands, self.blocks, self.constructs, "too much nesting")

    def parse_top_level(self) -> tuple[ListItem, ...]:
        if len(self.text) > MAX_LENGTH:
            raise ShellParseError(f"more than {MAX_LENGTH:,} characters")
        encoded = self.text.encode(errors="replace")
        if len(encoded.translate(None, _CONTROL_BYTES)) < len(encoded):
            raise ShellParseError("a control character")
        items, _ = self.parse_list("")
        if self.pending_documents:
            raise ShellParseError("an unfinished here-document")
        return items

    def parse_list(self, *terminators: str) -> tuple[tuple[ListItem, ...], str]:
        """Consume statements and one of `terminators`, and return both.

        The terminator '' matches the end of the text.
        """
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ShellParseError(f"more than {MAX_DEPTH} levels of nesting")
        text, separator, is_negated = self.text, ";", False
        items: list[ListItem] = []
        while True:
            next_character = text[self.offset : self.offset + 1]
            if next_character == "\n":
                next_character = self.skip_lines()
            fast_match = next_character and FAST_PATH_COMMAND.match(text, self.offset)
            if fast_match and (command := parse_literal_command(fast_match[1])):
                self.commands.append(command)
                items.append(ListItem(separator, command, is_negated))
                self.offset, separator, is_negated = fast_match.end(), fast_match[2] or ";", False
                if separator == "|" and self.depth > 1:
                    self.constructs.add("nested pipe")
                continue
            next_character = next_character and self.skip_lines()
            keyword = next_character and self.peek_keyword()
            if keyword == "!" and not is_negated and separator != "|":
                self.parse_negation()
                is_negated = True
                continue
            terminator = self.peek_terminator(keyword, next_character)
            if terminator in terminators:
                may_be_empty = terminator in ("", ";;", "esac")
                if separator != ";" or is_negated or not (items or may_be_empty):
                    raise ShellParseError("a dangling operator")
                self.offset += len(terminator)
                self.depth -= 1
                return tuple(items), terminator
            items.append(
                ListItem(separator, self.parse_statement(keyword, next_character), is_negated)
            )
            separator, is_negated = self.parse_separator(), False
            if separator == "&":
                items[-1], separator = items[-1]._replace(is_background=True), ";"

    def peek_keyword(self) -> str:
        """Return the keyword at the current offset, or '' if there is none."""
        match = KEYWORD.match(self.text, self.offset)
        return match[0] if match else ""

    def peek_terminator(self, keyword: str, next_character: str) -> str:
        return keyword or next_character

    def parse_statement(self, keyword: str, next_character: str) -> Command | ShellBlock:
        if keyword or next_character == "(":
            return self.parse_block(keyword)
        return self.parse_command()

    def parse_negation(self) -> None:
        self.constructs.add("negation")
        self.offset += 1
        if self.text.startswith("(", self.offset):
            raise ShellParseError("an extended pattern")
        if self.skip_blanks() == "\n":
            raise ShellParseError("a dangling !")

    def parse_separator(self) -> str:
        match = _SEPARATOR.match(self.text, self.offset)
        if not match:
            may_be_keyword = self.is_extended and self.peek_keyword()  # as in `if (a) then`
            if self.text[self.offset : self.offset + 1] not in "\n)" and not may_be_keyword:
                raise ShellParseError(f"an unexpected {self.text[self.offset]}")
            return ";"
        self.offset = match.end()
        if match[0] == "&":
            self.constructs.add("background")
            if self.text.startswith("!", self.offset):
                self.constructs.add("&!")
        if match[0] == "|" and self.depth > 1:
            self.constructs.add("nested pipe")
        if match[0] == "|&":
            self.constructs.add("|&")
            return "|"
        return match[0]

    def skip_blanks(self) -> str:
        """Skip blanks and a comment, and return the next character."""
        text = self.text
        character = text[self.offset : self.offset + 1]
        if character == " ":
            self.offset += 1
            character = text[self.offset : self.offset + 1]
        if (
            character
            and character in " \t\\#"
            and (blanks := _BLANKS_AND_COMMENT.match(text, self.offset))
        ):
            if blanks[1]:
                self.constructs.add("comment")
            elif "\\" in blanks[0]:
                self.constructs.add("continuation")
            self.offset = blanks.end()
            return text[self.offset : self.offset + 1]
        return character

    def skip_lines(self) -> str:
        has_newline = False
        while (character := self.skip_blanks()) == "\n":
            self.offset, has_newline = self.offset + 1, True
            while self.pending_documents:
                self.read_document_body(self.pending_documents.pop(0))
        if has_newline and character and self.commands:
            self.constructs.add("newline")
        return character

    def read_document_body(self, document: HereDocument) -> None:
        text, start = self.text, self.offset
        indent = "\t" if document.strip_tabs else ""
        while (delimiter_offset := text.find(document.delimiter, self.offset)) >= 0:
            line_start = text.rfind("\n", 0, delimiter_offset) + 1
            line_end = text.find("\n", delimiter_offset)
            if line_end < 0:
                line_end = len(text)
            line = text[line_start:line_end].lstrip(indent)
            self.offset = min(line_end + 1, len(text))
            if line == document.delimiter:
                document.body = text[start:line_start]
                if not document.is_quoted and "\\\n" in document.body:
                    if not self.is_extended:
                        raise ShellParseError("a continued line in a here-document")
                    self.constructs.add("continued here-document")
                return
            if self.substitution_depth and line.startswith(document.delimiter):
                break  # bash ends the document at `EOF)`
        raise ShellParseError("an unfinished here-document")

    def parse_block(self, keyword: str) -> ShellBlock:
        self.offset += len(keyword) or 1
        kind: BlockKind
        variable = ""
        items: tuple[Word, ...] = ()
        # A continued line can hide `((`.
        may_be_arithmetic = self.text.startswith(("(", "\\\n"), self.offset)
        if keyword == "for":
            variable, items = self.parse_loop_head()
            kind, bodies = "for", [self.parse_list("done")[0]]
        elif keyword in ("while", "until"):
            variable = keyword
            kind, bodies = "while", [self.parse_list("do")[0], self.parse_list("done")[0]]
        elif keyword == "if":
            kind, bodies = "if", self.parse_if_branches()
        elif keyword == "{":
            kind, bodies = "group", [self.parse_list("}")[0]]
        elif not keyword and not may_be_arithmetic:
            kind, bodies = "subshell", [self.parse_list(")")[0]]
        else:
            raise ShellParseError(
                _UNSUPPORTED_KEYWORDS.get(keyword, f"an unexpected {keyword or '(('}")
            )
        self.blocks.append(
            ShellBlock(kind, tuple(bodies), self.parse_block_redirects(), variable, items)
        )
        return self.blocks[-1]

    def parse_block_redirects(self) -> tuple[Redirect, ...]:
        redirects = []
        while self.skip_blanks() and (match := _REDIRECT.match(self.text, self.offset)):
            redirects.append(self.parse_redirect(match))
        return tuple(redirects)

    def parse_loop_head(self) -> tuple[str, tuple[Word, ...]]:
        head = _LOOP_HEAD.match(self.text, self.offset)
        if not head:
            raise ShellParseError("a loop without a list")
        self.offset, items = head.end(), []
        while self.skip_blanks() not in ";\n":
            items.append(self.parse_word())
        self.expect_loop_body()
        return head[1], tuple(items)

    def expect_loop_body(self) -> None:
        if self.skip_blanks() == ";":
            self.offset += 1
        self.skip_lines()
        if self.peek_keyword() != "do":
            raise ShellParseError("a loop without a body")
        self.offset += len("do")

    def parse_if_branches(self) -> list[tuple[ListItem, ...]]:
        bodies, terminator = [], "elif"
        while terminator == "elif":
            bodies.append(self.parse_list("then")[0])
            branch, terminator = self.parse_list("elif", "else", "fi")
            bodies.append(branch)
        if terminator == "else":
            bodies.append(self.parse_list("fi")[0])
        return bodies

    def parse_command(self) -> Command:
        text, start, end = self.text, self.offset, self.offset
        assignments: list[Word] = []
        words: list[Word] = []
        redirects: list[Redirect] = []
        last_word_end, are_redirects_last = start, True
        while (character := self.skip_blanks()) not in "\n;|)":
            if literals := self.match_literal_words(has_words=bool(words)):
                words += map(parse_literal, _LITERAL.findall(literals[0]))
                self.offset = last_word_end = literals.end()
                are_redirects_last = not redirects
            elif character in "<>&0123456789" and (match := _REDIRECT.match(text, self.offset)):
                redirects.append(self.parse_redirect(match))
            elif character == "&":
                break
            else:
                word = self.parse_word()
                if words or not self.is_assignment(word):
                    words.append(word)
                else:
                    assignments.append(word)
                last_word_end, are_redirects_last = self.offset, not redirects
            end = self.offset
        if end == start:
            raise ShellParseError(
                f"an unexpected {character}" if character else "an unfinished command"
            )
        if words and (words[0].raw == "time" or "[" in words[0].raw or "+=" in words[0].raw):
            self.check_command_start(words)
        command_text = text[start:last_word_end]
        if not are_redirects_last:
            command_text = " ".join(word.raw for word in (*assignments, *words))
        command = Command(
            text[start:end],
            command_text,
            tuple(assignments),
            tuple(words),
            tuple(redirects),
            are_redirects_last,
        )
        self.commands.append(command)
        return command

    def match_literal_words(self, *, has_words: bool) -> re.Match[str] | None:
        """Return a match for the consecutive words without expansions at the current offset."""
        if not has_words and ASSIGNMENT.match(self.text, self.offset):
            return None
        return _LITERALS.match(self.text, self.offset)

    def is_assignment(self, word: Word) -> bool:
        return bool(ASSIGNMENT.match(word.raw))

    def check_command_start(self, words: list[Word]) -> None:
        """Raise `ShellParseError` if bash would not parse `words` as a simple command.

        Bash reads `name[` up to its `]`, whatever is between, and a statement after `time`.
        """
        first_word = next((word for word in words if word.raw not in ("time", "-p", "--")), None)
        if not first_word or KEYWORD.match(first_word.raw):
            raise ShellParseError("`time` without a simple command")
        candidates = words if words[0].raw == "time" else words[:1]
        if any(_SUBSCRIPT.match(word.raw) for word in candidates):
            raise ShellParseError("an array subscript")
        if ASSIGNMENT.match(first_word.raw.replace("+=", "=", 1)) and not ASSIGNMENT.match(
            first_word.raw
        ):
            raise ShellParseError("an assignment with +=")

    def parse_redirect(self, match: re.Match[str]) -> Redirect:
        self.offset, descriptor, operator = match.end(), match[1] or "", match[2] or match[3]
        if self.text.startswith("#", self.offset):
            raise ShellParseError("a redirect without a target")
        target = self.parse_word()
        if operator not in ("<<", "<<-"):
            return Redirect(operator, target, None, descriptor)
        if target.has_expansion or not target.text or "\n" in target.raw:
            raise ShellParseError("an unusual here-document delimiter")
        document = HereDocument(target, strip_tabs=operator == "<<-")
        if self.skip_blanks() != "\n":
            self.constructs.add("crowded here-document")
        self.pending_documents.append(document)
        return Redirect(operator, target, document, descriptor)

    def parse_substitution(self, kind: WordPartKind, start: int, *, is_quoted: bool) -> WordPart:
        if self.pending_documents:
            raise ShellParseError("a substitution beside a here-document")
        self.substitution_depth += 1
        body, _ = self.parse_list(")")
        self.substitution_depth -= 1
        if self.pending_documents:
            raise ShellParseError("an unfinished here-document")
        if is_quoted and (document := _find_cat_document(body)):
            self.commands.pop()
            return WordPart("document", document.body.rstrip("\n"), is_quoted)
        return WordPart(kind, self.text[start : self.offset], is_quoted, body)


def _find_cat_document(body: tuple[ListItem, ...]) -> HereDocument | None:
    """Return the here-document if `body` is `cat <<'EOF'`, the idiom for commit messages."""
    command = body[0].node
    if len(body) > 1 or not isinstance(command, Command):
        return None
    if command.text != "cat" or len(command.redirects) != 1:
        return None
    _, _, document, descriptor = command.redirects[0]
    if not document or not document.is_quoted or document.strip_tabs or descriptor:
        return None
    return document
