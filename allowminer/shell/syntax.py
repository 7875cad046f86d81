"""Shell syntax nodes, as named tuples: importing dataclasses is too slow for the hook."""

from typing import Literal

from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple

ASSIGNMENT = compile_lazily(r"[A-Za-z_][A-Za-z0-9_]*=")
RESERVED_WORDS = tuple(
    "if then elif else fi for in while until do done case esac select function coproc".split()
)
KEYWORD = compile_lazily("(?:" + "|".join(RESERVED_WORDS) + r"|[{}!]|\[\[|\]\])(?![^ \t\n;&|<>()])")
_BRACE_EXPANSION = compile_lazily(r"\{[^{]*(?:,|\.\.).*\}")

type WordPartKind = Literal[
    "text",
    "variable",
    "substitution",
    "process",  # substitution
    "arithmetic",
    "document",  # the known text of `"$(cat <<'EOF' … EOF)"`
    "array",
    "other",  # such as `${x:-y}` or `$'…'`
]
type BlockKind = Literal["for", "while", "if", "subshell", "group", "case", "function"]


class WordPart(NamedTuple):
    """A literal segment or an expansion within a word."""

    kind: WordPartKind
    text: str
    is_quoted: bool
    body: tuple[ListItem, ...] = ()


class Word(NamedTuple):
    raw: str
    text: str  # with quotes removed and expansions as written
    unquoted: str  # what the shell sees unquoted; each quoted part and each expansion is one `"`
    parts: tuple[WordPart, ...] = ()  # empty where the word has no quotes, escapes or expansions
    has_expansion: bool = False
    # Contains nothing that a shell or the client parses as syntax, so checks skip it.
    is_inert: bool = False

    @property
    def is_glob(self) -> bool:
        if self.is_inert:
            return False
        return (
            "*" in self.unquoted
            or "?" in self.unquoted
            or ("[" in self.unquoted and "]" in self.unquoted)
        )

    @property
    def has_braces(self) -> bool:
        return "{" in self.unquoted and (
            len(self.unquoted) > 1000 or bool(_BRACE_EXPANSION.search(self.unquoted))
        )


class HereDocument:
    """The only mutable node, because its body follows the line that opens it."""

    def __init__(self, delimiter: Word, *, strip_tabs: bool) -> None:
        self.delimiter = delimiter.text
        self.is_quoted = delimiter.raw != delimiter.text
        self.strip_tabs = strip_tabs
        self.body = ""


class Redirect(NamedTuple):
    operator: str
    target: Word
    document: HereDocument | None = None
    descriptor: str = ""  # the number before the operator

    @property
    def access(self) -> str:
        """`read` or `write` if the target is a file, and otherwise the empty string."""
        if self.operator.startswith("<<") or self.target.text == "/dev/null":
            return ""
        if self.operator in (">&", "<&") and self.target.raw in ("0", "1", "2", "-"):
            return ""
        return "read" if self.operator == "<" else "write"


class Command(NamedTuple):
    source: str
    text: str  # the source without its redirects
    assignments: tuple[Word, ...]
    words: tuple[Word, ...]
    redirects: tuple[Redirect, ...]
    are_redirects_last: bool


class ShellBlock(NamedTuple):
    """A compound command. Conditions and branches are all in `bodies`."""

    kind: BlockKind
    bodies: tuple[tuple[ListItem, ...], ...]
    redirects: tuple[Redirect, ...]
    variable: str = ""  # of a `for` loop, the name of a function, or `while` or `until`
    items: tuple[Word, ...] = ()


class ListItem(NamedTuple):
    separator: str  # the preceding operator: `;`, `&&`, `||` or `|`
    node: Command | ShellBlock
    is_negated: bool = False
    is_background: bool = False  # `&` follows it, which ends an and-or list


class Script(NamedTuple):
    body: tuple[ListItem, ...]
    commands: list[Command]  # at any depth, in the order in which they run
    blocks: list[ShellBlock]
    # Such as: newline, comment, continuation, background, negation, `|&`, nested pipe,
    # crowded here-document.
    constructs: set[str]
    error: str  # the construct that stopped the parser; `commands` then holds those before it


def is_assignment(text: str) -> bool:
    name, equals, _ = text.partition("=")
    return bool(equals) and name.isidentifier() and name.isascii()


def split_assignment(word: Word) -> tuple[str, str]:
    """Return the name and the value of the `NAME=value` in `word`."""
    name, _, value = word.text.partition("=")
    return name, value


def get_program_name(word: str) -> str:
    """Return the base name of `word`, which may be a POSIX or Windows path."""
    return word.rpartition("/")[2].rpartition("\\")[2]
