"""The parser's fast path, for commands of literal words and at most one of two stderr redirects.

Most commands have this form. They are context-free and histories repeat them, so they are cached.
"""

from functools import lru_cache

from allowminer.cache import CACHE_SIZE
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import KEYWORD, RESERVED_WORDS, Command, Redirect
from allowminer.shell.words import parse_literal

# The groups are the command's text and the separator after it.
FAST_PATH_COMMAND = compile_lazily(
    r"""[ \t]*+((?:[^\n'"\\$`;&|<>()#]++|'[^']*+'|"(?:[^"\\$`]++|\\.)*+")++"""
    r"(?:(?<= 2)>(?:&1|/dev/null) *+)?)(&&|\|\||\|(?!&)|;(?![;&])|(?=\n)|\Z)"
)
_SPECIAL_FIRST_WORD = compile_lazily(rf"{KEYWORD.pattern}|time\b|\w++(?:[=\[>]|\+=)")
_WORD = compile_lazily(r"""(?:[^ \t'"]++|'[^']*+'|"(?:[^"\\]++|\\.)*+")++""")
_STDERR_REDIRECTS = {
    "&1": (Redirect(">&", parse_literal("1"), None, "2"),),
    "/dev/null": (Redirect(">", parse_literal("/dev/null"), None, "2"),),
}


@lru_cache(maxsize=CACHE_SIZE)
def parse_literal_command(text: str) -> Command | None:
    """Return the command in `text`, or None if its first word is not a plain program name."""
    if not _has_plain_program_name(text):
        return None
    command_text = source = text.rstrip(" \t")
    redirects: tuple[Redirect, ...] = ()
    if source.endswith((" 2>&1", " 2>/dev/null")):
        command_text, _, target = source.rpartition(" 2>")
        command_text, redirects = command_text.rstrip(" \t"), _STDERR_REDIRECTS[target]
    if "'" in command_text or '"' in command_text or not command_text.isascii():
        raw_words = _WORD.findall(command_text)
    else:
        raw_words = command_text.split()
    return Command(source, command_text, (), tuple(map(parse_literal, raw_words)), redirects, True)


def _has_plain_program_name(text: str) -> bool:
    first_word = text.partition(" ")[0]
    if first_word.isalnum():  # this spares the hook from compiling the pattern
        return first_word not in RESERVED_WORDS and first_word != "time"
    return not _SPECIAL_FIRST_WORD.match(text)
