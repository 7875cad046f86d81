"""The spellings of a command that the client tries rules against."""

from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, Word, get_program_name

SAFE_VARIABLES = frozenset(
    """CI NODE_ENV LANG LANGUAGE LC_ALL LC_CTYPE LC_TIME TZ TERM COLORTERM NO_COLOR FORCE_COLOR
    CLICOLOR COLUMNS LINES RUST_LOG RUST_BACKTRACE GOOS GOARCH CGO_ENABLED GO111MODULE GOEXPERIMENT
    PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE PYTEST_DISABLE_PLUGIN_AUTOLOAD GIT_TERMINAL_PROMPT
    DEBIAN_FRONTEND""".split()
)
STRIPPED_WRAPPERS = frozenset("timeout time nice nohup stdbuf command builtin noglob".split())
_RESTRICTION_WRAPPERS = frozenset("env sudo watch ionice setsid xargs".split())
_MAX_SPELLINGS = 80
_WRAPPER = compile_lazily(
    r"(?:timeout(?: +(?:--foreground|--preserve-status|-v|-[ks] *\w+"
    r"|--(?:kill-after|signal)[= ]\w+))* +[\d.]+[smhd]?"
    r"|nice(?: +-n +-?\d+| +-\d+)?|stdbuf(?: +-[ioe]\w+)+"
    r"|time|nohup|command|builtin|noglob) +(?![- ])"
)
# The arguments that `xargs` appends could make these write a file or run another program.
_UNSAFE_UNDER_XARGS = compile_lazily(
    r"(?:rm|rmdir|mv|cp|ln|touch|mkdir|tee|sed|sort|uniq|awk|rg|file|base64|man|env|sudo"
    r"|git diff|git grep)(?!\S)|git$"
)
_SAFE_ASSIGNMENT = compile_lazily(
    r"(?:LANG|LC_\w+)=(?:C|POSIX|(?:C|[a-z]{2}_[A-Z]{2})\.UTF-8)|(?!LANG=|LC_)\w+=[\w./:-]+"
)


def strip_safe_assignments(command: Command) -> tuple[Word, ...]:
    """Return the assignments of `command` that a rule must include: all from the first unsafe."""
    for index, word in enumerate(command.assignments):
        name = word.raw.partition("=")[0]
        if name not in SAFE_VARIABLES or not _SAFE_ASSIGNMENT.fullmatch(word.raw):
            return command.assignments[index:]
    return ()


def strip_wrappers(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """Return the words after `timeout 5`, `nice` and the other wrappers that the client strips."""
    while words and words[0].raw in STRIPPED_WRAPPERS:
        wrapper = _WRAPPER.match(_join_raw(words[:9]))
        if not wrapper:
            break
        words = words[wrapper[0].count(" ") :]
    return words


def extract_match_words(command: Command) -> tuple[Word, ...]:
    """Return the words of `command` that an allow rule must match."""
    if command.assignments and (assignments := strip_safe_assignments(command)):
        return (*assignments, *command.words)
    return strip_wrappers(command.words)


def list_allow_spellings(command: Command) -> list[str]:
    spellings = [command.text]
    if command.source != command.text:
        spellings.append(command.source)
    words = extract_match_words(command)
    if not words:
        return spellings
    is_stripped = len(words) < len(command.words) + len(command.assignments)
    if is_stripped or "\\\n" in command.text:
        spellings.append(_join_raw(words))
    program = words[0]
    if program.raw != program.text and not command.assignments and not program.has_expansion:
        spellings.append(" ".join([program.text, *(word.raw for word in words[1:])]))
    return spellings


def extract_xargs_command(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """Return what an `xargs` without options runs. Only wildcard allow rules are tried on it."""
    if len(words) < 2 or words[0].raw != "xargs" or words[1].raw.startswith("-"):
        return ()
    if _UNSAFE_UNDER_XARGS.match(_join_raw(words[1:4])):
        return ()
    return words[1:]


def list_restricting_spellings(command: Command) -> list[str]:
    """Return the texts that deny and ask rules are tried on.

    These rules also ignore quotes, any environment prefix, a program's directory and more wrappers.
    """
    spellings = []
    if "$(cat <<" not in command.text:
        spellings = list_allow_spellings(command)
    if command.assignments:
        spellings.append(" ".join([_unquote_word(word) for word in extract_match_words(command)]))
    words = command.words
    while words and len(spellings) < _MAX_SPELLINGS:
        arguments = [_unquote_word(word) for word in words[1:]]
        for name in (words[0].text, get_program_name(words[0].text)):
            spellings.append(" ".join([name, *arguments]))
        words = _extract_wrapped_command(words)
    return list(dict.fromkeys(spellings))


def _extract_wrapped_command(words: tuple[Word, ...]) -> tuple[Word, ...]:
    """Return the command that the wrapper at the start of `words` runs, or () without a wrapper."""
    inner_words = strip_wrappers(words)
    if len(inner_words) < len(words):
        return inner_words
    if words[0].text in _RESTRICTION_WRAPPERS:
        for index, word in enumerate(words[1:], start=1):
            if not word.text.startswith("-") and "=" not in word.text:
                return words[index:]
    return ()


def _join_raw(words: tuple[Word, ...]) -> str:
    return " ".join([word.raw for word in words])


def _unquote_word(word: Word) -> str:
    if word.has_expansion and word.parts[-1].kind == "document":
        return ""
    return word.text
