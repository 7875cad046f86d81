"""A PowerShell parser that lists the commands of a script and the other features that it uses.

It does not evaluate expressions. It only searches them for nested commands.
"""

import re
from functools import lru_cache
from typing import Literal

from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Command, Redirect, Word

type PowerShellFeature = Literal[
    "chain",  # && or ||
    "background",
    "call operator",  # & or . before a command
    "assignment",
    "expression",  # a statement that is no command, such as `if (…)` or `$x.Count`
    "script block",
    "subexpression",
    "splatting",
    "stop-parsing",  # --%
    "requires",  # a comment that loads modules
    "syntax error",
]

# The aliases that Claude Code resolves. PowerShell has more.
ALIASES = {
    alias: cmdlet
    for cmdlet, aliases in {
        "get-childitem": "ls dir gci",
        "get-content": "cat type gc",
        "get-item": "gi",
        "get-itemproperty": "gp",
        "get-location": "pwd gl",
        "get-process": "ps gps",
        "get-service": "gsv",
        "get-history": "h history",
        "set-location": "cd sl chdir",
        "push-location": "pushd",
        "pop-location": "popd",
        "new-item": "ni mkdir md",
        "remove-item": "ri del rd rmdir rm erase",
        "move-item": "mi mv move",
        "copy-item": "ci cp copy cpi",
        "rename-item": "rni ren",
        "set-item": "si",
        "add-content": "ac",
        "clear-content": "clc",
        "tee-object": "tee",
        "export-csv": "epcsv",
        "stop-process": "kill spps",
        "start-process": "start saps",
        "start-job": "sajb",
        "start-sleep": "sleep",
        "import-module": "ipmo",
        "write-output": "echo write",
        "select-string": "sls",
        "select-object": "select",
        "where-object": "where ?",
        "foreach-object": "foreach %",
        "measure-object": "measure",
        "format-table": "ft",
        "format-list": "fl",
        "format-wide": "fw",
        "out-host": "oh",
        "invoke-expression": "iex",
        "invoke-command": "icm",
        "invoke-item": "ii",
        "invoke-webrequest": "iwr",
        "invoke-restmethod": "irm",
        "set-variable": "sv",
        "set-alias": "sal",
        "clear-host": "cls clear",
    }.items()
    for alias in aliases.split()
}

_MAX_DEPTH = 40
# PowerShell treats typographic quotes and dashes as their ASCII equivalents.
_ASCII_PUNCTUATION = str.maketrans(
    "\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u2013\u2014\u2015\r", "''''\"\"\"---\n"
)
_KEYWORDS = frozenset(
    """begin break catch class continue data do dynamicparam else elseif end enum exit filter
    finally for foreach function if param process return switch throw trap try until using
    while""".split()
)
_BLANKS = compile_lazily(r"(?:[^\S\n]+|`\n+|<#.*?#>|#[^\n]*)*+", re.DOTALL)
_ASSIGNMENT = compile_lazily(r"\$[\w:]+[^\S\n]*[-+*/]?=")
_CALL_OPERATOR = compile_lazily(r"&(?!&)|\.(?=[\s'\"$({])")
_COMMAND_NAME = compile_lazily(r"[^\W\d]|[./\\~?%]|\d+[^\W\d]")
_REDIRECT = compile_lazily(r"([1-6*]?)(>&[12]|>>?)")
_PIPE_ON_NEXT_LINE = compile_lazily(r"\n\n?[^\S\n]*\|(?!\|)")
_REQUIRES = compile_lazily(r"(?i)#requires")
_PARAMETER_WITH_LIST = compile_lazily(r"-[^\W\d].*,")
_SPLAT = compile_lazily(r"@\w+(?![^\s;|&(){},.=\[])|@(?![\w'\"({])")
_HERE_STRING = compile_lazily(r"""@(['"])[^\S\n]*\n+(?:(.*?)\n+)??\1@""", re.DOTALL)
_SINGLE_QUOTED = compile_lazily(r"'((?:[^']++|'')*+)'")
_VARIABLE = compile_lazily(r"\$(?:[\w?^$:]|\{[^}]*\})")
_WORD_END = compile_lazily(r"[\s;|&)}]|`\n|\Z")
_UNQUOTED_TEXT = compile_lazily(r"""[^\s;|&(){}<'"`$@\x00-\x1f]+""")
_QUOTED_TEXT = compile_lazily(r'[^"`$]+')
_GROUPS: dict[str, tuple[str, PowerShellFeature]] = {
    "(": (")", "subexpression"),
    "$(": (")", "subexpression"),
    "@(": (")", "subexpression"),
    "{": ("}", "script block"),
    "@{": ("}", "script block"),
}


class PowerShellScript(NamedTuple):
    pipelines: list[list[Command]]  # at any depth
    features: set[PowerShellFeature]

    @property
    def commands(self) -> list[Command]:
        """All commands. Each `text` includes the redirects, because rules match those too."""
        return [command for pipeline in self.pipelines for command in pipeline]


@lru_cache(maxsize=1000)
def parse_powershell(text: str) -> PowerShellScript:
    """Return the parsed `text`. After a syntax error, it holds the commands before the error."""
    parser = _PowerShellParser(text)
    parser.parse_statements()
    if _REQUIRES.search(text):
        parser.features.add("requires")
    return PowerShellScript(
        [pipeline for pipeline in parser.pipelines if pipeline], parser.features
    )


def resolve_cmdlet_name(name: str) -> str:
    """Return `name` in lower case, with an alias resolved."""
    return ALIASES.get(name.lower(), name.lower())


def strip_executable_extension(program: str) -> str:
    return re.sub(r"(?i)\.(?:exe|cmd|bat|com)$", "", program)


class _PowerShellParser:
    def __init__(self, text: str) -> None:
        self.source = text
        self.text = text.translate(_ASCII_PUNCTUATION)
        self.offset = 0
        self.depth = 0
        self.pipelines: list[list[Command]] = []
        self.features: set[PowerShellFeature] = set()

    def parse_statements(self, closer: str | None = None) -> None:
        while True:
            self._skip_blanks()
            if self.offset >= len(self.text):
                if closer:
                    self._abort_parsing()
                return
            if closer and self._accept_text(closer):
                return
            if self._accept_text("\n") or self._accept_text(";"):
                continue
            if self.text[self.offset] in ")}|":
                self._abort_parsing()
                return
            self._parse_pipeline()
            if self._accept_text("&&") or self._accept_text("||"):
                self.features.add("chain")
            elif self._accept_text("&"):
                self.features.add("background")

    def _parse_pipeline(self) -> None:
        pipeline: list[Command] = []
        self.pipelines.append(pipeline)
        if self._accept_pattern(_ASSIGNMENT):
            self.features.add("assignment")
        self._parse_element(pipeline, is_first=True)
        while self._accept_pipe():
            self._skip_blanks()
            while self._accept_text("\n"):
                self._skip_blanks()
            self._parse_element(pipeline, is_first=False)

    def _accept_pipe(self) -> bool:
        if self.text.startswith("||", self.offset):
            return False
        return self._accept_text("|") or bool(self._accept_pattern(_PIPE_ON_NEXT_LINE))

    def _parse_element(self, pipeline: list[Command], *, is_first: bool) -> None:
        """Parse up to the next operator, and append any command to `pipeline`."""
        self._skip_blanks()
        start = end = self.offset
        has_call_operator = bool(self._accept_pattern(_CALL_OPERATOR))
        words: list[Word] = []
        redirects: list[Redirect] = []
        while True:
            self._skip_blanks()
            if _WORD_END.match(self.text, self.offset):
                break
            if operator := self._accept_pattern(_REDIRECT):
                redirects.append(self._parse_redirect(operator))
            else:
                words.append(self._parse_word())
            end = self.offset

        if not words or words[-1].unquoted.endswith(","):
            self.features.add("syntax error")
        if not words:
            return
        is_keyword = is_first and re.split(r"[({]", words[0].raw)[0].lower() in _KEYWORDS
        if has_call_operator:
            self.features.add("call operator")
        elif is_keyword or not _COMMAND_NAME.match(words[0].raw):
            self.features.add("expression")
            return
        text = self.source[start:end]
        pipeline.append(Command(text, text, (), tuple(words), tuple(redirects), True))

    def _parse_redirect(self, operator: re.Match[str]) -> Redirect:
        stream, arrow = operator.groups()
        if arrow.startswith(">&"):
            if arrow != ">&1" or stream in ("", "1"):
                self.features.add("syntax error")
            return Redirect(">&", Word(arrow[2], arrow[2], arrow[2]), descriptor=stream)
        self._skip_blanks()
        return Redirect(arrow, self._parse_word(), descriptor=stream)

    def _parse_word(self) -> Word:
        start = self.offset
        text = unquoted = ""
        has_expansion = False
        if _SPLAT.match(self.text, self.offset):
            self.features.add("splatting")
        while not _WORD_END.match(self.text, self.offset):
            if literal_match := self._accept_pattern(_UNQUOTED_TEXT):
                text += literal_match[0]
                unquoted += literal_match[0]
                continue
            part, is_expansion = self._parse_special_part()
            text += part
            unquoted += '"'
            has_expansion = has_expansion or is_expansion
        if text == "--%":
            self.features.add("stop-parsing")
        if _PARAMETER_WITH_LIST.match(unquoted):
            self.features.add("expression")
        if "`u{" in self.text[start : self.offset]:
            has_expansion = True  # to the character with that number
        return Word(self.source[start : self.offset], text, unquoted, has_expansion=has_expansion)

    def _parse_special_part(self) -> tuple[str, bool]:
        """Parse a part that starts with a special character. Return (text, has_expansion)."""
        start = self.offset
        if self._accept_group(*_GROUPS) or self._accept_pattern(_VARIABLE):
            return self.text[start : self.offset], True
        if self.text.startswith(("'", '"', "@'", '@"'), start):
            string = self._parse_string()
            if self.text.startswith((".", "[", "::"), self.offset):
                self.features.add("expression")  # as in 'a'.Length
            return string
        if self._accept_text("`"):
            self.offset = min(self.offset + 1, len(self.text))
            return self.text[start + 1 : self.offset], False
        if not self._accept_text("$") and not self._accept_text("@"):
            self.features.add("syntax error")
            self.offset += 1
        return self.text[start], False

    def _parse_string(self) -> tuple[str, bool]:
        if here_string := self._accept_pattern(_HERE_STRING):
            body = here_string[2] or ""
            is_expandable = here_string[1] == '"'
            if is_expandable and "$(" in body:
                self.features.add("subexpression")
            return body, is_expandable and bool(_VARIABLE.search(body))
        if single_quoted := self._accept_pattern(_SINGLE_QUOTED):
            return single_quoted[1].replace("''", "'"), False
        if self._accept_text('"'):
            return self._parse_double_quoted()
        self._abort_parsing()
        return "", False

    def _parse_double_quoted(self) -> tuple[str, bool]:
        text = ""
        has_expansion = False
        while self.offset < len(self.text):
            start = self.offset
            if self._accept_text('""'):
                text += '"'
            elif self._accept_text('"'):
                return text, has_expansion
            elif self._accept_text("`"):
                text += self.text[self.offset : self.offset + 1]
                self.offset += 1
            elif self._accept_group("$(") or self._accept_pattern(_VARIABLE):
                text += self.text[start : self.offset]
                has_expansion = True
            elif self._accept_pattern(_QUOTED_TEXT) or self._accept_text("$"):
                text += self.text[start : self.offset]
        self._abort_parsing()
        return text, has_expansion

    def _accept_group(self, *openers: str) -> bool:
        """Parse bracketed statements if one of `openers` is next, and return whether it was."""
        opener = next((candidate for candidate in openers if self._accept_text(candidate)), None)
        if not opener:
            return False
        closer, feature = _GROUPS[opener]
        self.features.add(feature)
        self.depth += 1
        if self.depth > _MAX_DEPTH:
            self._abort_parsing()
        self.parse_statements(closer)
        self.depth -= 1
        return True

    def _skip_blanks(self) -> None:
        self._accept_pattern(_BLANKS)

    def _accept_text(self, text: str) -> bool:
        if not self.text.startswith(text, self.offset):
            return False
        self.offset += len(text)
        return True

    def _accept_pattern(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.offset)
        if match:
            self.offset = match.end()
        return match

    def _abort_parsing(self) -> None:
        self.features.add("syntax error")
        self.offset = len(self.text)
