"""Static expansion of shell words."""

from collections.abc import Callable
from itertools import pairwise

from allowminer import config_paths
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.interpreter.state import (
    ARGUMENTS,
    EMPTY_LIST,
    SEPARATOR,
    ShellState,
    drop_arguments,
)
from allowminer.analysis.result import (
    FILE_LIST,
    LIST_END,
    NUMBERS,
    SIGNED,
    TOKEN,
    UNKNOWN,
    EnvironmentAssignment,
    PathUse,
    convert_to_tokens,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Command, Word, WordPart
lazy from allowminer.analysis.interpreter.braces import expand_braces
lazy from allowminer.analysis.interpreter.globbing import expand_glob, expand_top_level_glob
lazy from allowminer.analysis.interpreter.parameters import expand_computed_piece

MAX_VALUE_LENGTH = 20_000
ARITHMETIC_BUILTINS = ("printf", "test", "[", "exit", "return")

_TILDE_PREFIX = compile_lazily(r"[=:]~|^~(?!/|$)")
_ZSH_FLAG = compile_lazily(r"[=~^\w]|\+[\w@*#?$!-]")
_WHITESPACE = compile_lazily(r"\s+")


class RedirectEffects(NamedTuple):
    paths: tuple[PathUse, ...] = ()
    stdin_text: str | None = None


_NO_REDIRECTS = RedirectEffects()


class ExpandedCommand:
    """A simple command after word expansion."""

    def __init__(self, command: Command, node_id: int, state: ShellState) -> None:
        self.command = command
        self.node_id = node_id  # distinguishes it from identical text elsewhere
        self.state = state
        self.prefix: list[EnvironmentAssignment] = []
        self.words: tuple[str, ...] = ()
        self.glob_spans: list[range] = []  # the positions in `words` that each pattern filled
        self.redirects = _NO_REDIRECTS
        self.globbed_paths: tuple[PathUse, ...] = ()
        self.has_file_list = False

    @property
    def is_computed(self) -> bool:
        return self.words != tuple(word.text for word in self.command.words)


class Expander:
    def __init__(
        self,
        builder: ResultBuilder,
        home: str,
        *,
        check_filesystem: bool,
        substitute_command: Callable[[WordPart, ShellState], str],
    ) -> None:
        self.builder = builder
        self.home = home
        self.check_filesystem = check_filesystem
        self.substitute_command = substitute_command

    def expand_fields(
        self, word: Word, state: ShellState, *, match_files: bool = False
    ) -> list[str]:
        """Return the arguments that `word` expands to. A script's globs need `match_files`."""
        if word.is_inert:
            return [word.text]
        if word.has_braces:
            if fields := expand_braces(word.raw):
                return fields
            self.builder.add_top_level_unresolved(
                "syntax", f"{word.raw} expands in ways that differ"
            )
            return [self.expand_word(word, state) + UNKNOWN]
        if self.builder.is_top_level:
            return self._expand_top_level_fields(word, state)
        fields = self._expand_script_fields(word, state)
        if match_files and word.is_glob:
            return [match for field in fields for match in expand_glob(field, state.cwd) or [field]]
        return fields

    def _expand_top_level_fields(self, word: Word, state: ShellState) -> list[str]:
        if word.raw[0] == "=" and word.raw.strip("=") and word.raw[1] != "=":
            self.builder.add_unresolved("syntax", f"{word.raw} expands in zsh")
        parts = []
        is_glob = word.is_glob
        has_unquoted_value = False
        for piece, value in self._expand_pieces(word, state):
            if piece.kind != "text" and not piece.is_quoted:
                has_unquoted_value = True
                is_glob |= "*" in value or "?" in value or "[" in value
                is_part_of_list = NUMBERS in value and (value != NUMBERS or len(word.parts) > 1)
                if is_part_of_list or value != "".join(value.split()):
                    value = UNKNOWN  # bash splits it and zsh does not
            elif FILE_LIST in value:
                value = value.replace(LIST_END, LIST_END * 2)
            parts.append((convert_to_tokens(value), piece.is_quoted))
        text = "".join(value for value, _ in parts)
        if is_glob:
            return expand_top_level_glob(
                self.builder, word, parts, state.cwd, check_filesystem=self.check_filesystem
            )
        if has_unquoted_value and UNKNOWN in text.replace(FILE_LIST, "").replace(SIGNED, ""):
            return [UNKNOWN, UNKNOWN]  # any number of arguments
        if text or any(piece.is_quoted for piece in word.parts):
            return [text]
        return []

    def _expand_script_fields(self, word: Word, state: ShellState) -> list[str]:
        """Return the fields of `word` as bash splits them."""
        text = ""
        for piece, value in self._expand_pieces(word, state):
            if piece.kind != "text" and not piece.is_quoted and piece.text[:2] != "$'":
                value = _WHITESPACE.sub(SEPARATOR, value)
            text += value
        fields = convert_to_tokens(text).split(SEPARATOR)
        if not any(piece.is_quoted for piece in word.parts):
            fields = [field for field in fields if field]
        return [field.replace(EMPTY_LIST, "") for field in fields if field != EMPTY_LIST]

    def expand_word(self, word: Word, state: ShellState, *, is_assignment: bool = False) -> str:
        """Return the value of `word` without field splitting or globbing."""
        name, _, assigned_value = word.unquoted.partition("=")
        if is_assignment and assigned_value[:2] == "~/":  # the caller inserts the home directory
            word = word._replace(unquoted=f"{name}={assigned_value[1:]}")
        text = "".join(value for _, value in self._expand_pieces(word, state))
        if word.parts and word.parts[-1].kind == "array":
            return text
        return text.replace(SEPARATOR, " ").replace(EMPTY_LIST, "")

    def _expand_pieces(self, word: Word, state: ShellState) -> list[tuple[WordPart, str]]:
        pieces = word.parts or (WordPart("text", word.text, False),)
        if self.builder.is_top_level and (reason := _find_zsh_difference(word)):
            self.builder.add_unresolved("syntax", reason)
        values = [(piece, self._expand_piece(piece, state)) for piece in pieces]
        if word.unquoted == "~" or word.unquoted.startswith("~/"):
            home = WordPart("text", "~", True), self.home
            values[:1] = [home, (pieces[0], pieces[0].text[1:])]
        if sum(len(value) for _, value in values) > MAX_VALUE_LENGTH:
            self.builder.add_unresolved(
                "limit", f"a value is longer than {MAX_VALUE_LENGTH:,} characters"
            )
            return [(pieces[0], UNKNOWN)]
        return values

    def _expand_piece(self, piece: WordPart, state: ShellState) -> str:
        if piece.kind in ("text", "document"):
            return piece.text
        if piece.kind in ("substitution", "process"):
            return self.substitute_command(piece, state)
        if piece.kind == "variable":
            name = piece.text[1:].strip("{}")
            value = self.get_variable(name, state)
            return self.expand_unknown_variable(name) if value is None else value
        return expand_computed_piece(self, piece, state)

    def get_variable(self, name: str, state: ShellState) -> str | None:
        """Return the value of `name`, or None if the text does not set it."""
        value = state.get_variable(name)
        if value is not None:
            return value
        if name in ("?", "status"):
            return TOKEN
        if name == "HOME":
            return self.home
        if name == "CLAUDE_JOB_DIR":
            return config_paths.get_job_dir()
        if name == "PWD":
            return state.cwd
        if self.builder.is_top_level:
            return None
        if name in ("$", "!", "#", "RANDOM", "SECONDS", "LINENO"):
            return TOKEN
        if name == "*":
            return state.get_variable(ARGUMENTS)
        if name.isdigit() and name != "0":
            return "".join(drop_arguments(state.get_list(ARGUMENTS), int(name) - 1)[:1])
        if name == "TMPDIR":
            return "/tmp"
        return None

    def expand_unknown_variable(self, name: str) -> str:
        """Return a placeholder containing `name`, which may indicate a secret or production."""
        if name not in self.builder.assigned_names:
            self.builder.add_top_level_unresolved("value", f"the value of ${name} is not known")
        return f"{UNKNOWN}{name}{UNKNOWN}"


def _find_zsh_difference(word: Word) -> str | None:
    if "~" in word.unquoted and _TILDE_PREFIX.search(word.unquoted):
        return f"{word.raw} may name someone's home folder"
    if word.unquoted.endswith("}") and word.unquoted.count("}") > word.unquoted.count("{"):
        return f"{word.raw} closes a group in zsh"
    for piece, next_piece in pairwise(word.parts):
        if "process" in (piece.kind, next_piece.kind):
            return f"the path in {word.raw} is not known"
        is_unbraced = (
            piece.kind == "variable" and piece.text[1] != "{" and next_piece.kind == "text"
        )
        has_more_digits = is_unbraced and (piece.text[1:] + next_piece.text[:1]).isdecimal()
        if has_more_digits or (is_unbraced and _is_variable_suffix(next_piece.text)):
            return f"zsh reads what follows {piece.text} as a part of it"
        is_dollar = piece.kind == "text" and piece.text == "$"
        if is_dollar and (not piece.is_quoted or _ZSH_FLAG.match(next_piece.text)):
            return f"{word.raw} may expand in zsh"
    return None


def _is_variable_suffix(text: str) -> bool:
    """Return whether zsh parses `text` as a subscript, a modifier or more of a variable's name."""
    if text[:1] == ":":
        return text[1:2] in ("&", "_") or (text[1:2].isalnum() and not text[1:2].isdecimal())
    return text[:1] == "[" or (text[:1].isalnum() and not text[:1].isascii())
