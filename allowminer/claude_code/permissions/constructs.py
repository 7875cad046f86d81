"""Shell syntax that makes the client prompt regardless of wildcard rules.

Each `check_` function returns the part that prompts, or None.
"""

import re

from allowminer.claude_code.permissions.decision import Construct, DecisionPart, make_construct_part
from allowminer.claude_code.permissions.wrappers import strip_safe_assignments
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, Script, Word, WordPart, split_assignment

MAX_COMMAND_LENGTH = 10_000

_KNOWN_VARIABLES = frozenset(
    "HOME PWD OLDPWD USER LOGNAME SHELL HOSTNAME UID TMPDIR PATH RANDOM ? $".split()
)
SHELL_VARIABLES = frozenset("PATH IFS HOME PS4 BASH_ENV ENV CDPATH".split())
_BRACE_QUOTE = compile_lazily(r"""\{[^}'"]*+['"]""")
_QUOTED = compile_lazily(r"""\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+\"""", re.DOTALL)
_ESCAPED_BLANK = compile_lazily(r"\\(?:[ \t]|(?<=[^ \t\n\\]\\)\n)")
_QUOTED_COMMENT = compile_lazily(r"\n[ \t]*#")
_OPTION = compile_lazily(r"-(?!--)")
_OPTION_NAME = compile_lazily(r"--?\w[\w-]*")
_NON_PLAIN_WORD = compile_lazily(r"^~|^=(?!=+$)|[=:]~|[{}$!]|^[^\[]*\]|\[[^\]]*$")
# The only forms of `[` and `[[` that the client takes for read-only.
FILE_TEST = r" (?:! )?-[defrs] [A-Za-z0-9_./*-]+ "
_PLAIN_FILE_TEST = compile_lazily(rf"\[{FILE_TEST}\]")
_ECHO_VARIABLES = frozenset("$HOME $PWD $PATH $USER $LOGNAME $TMPDIR $SHELL $HOSTNAME".split())
_PLAIN_CONSTRUCTS = frozenset(["newline", "comment", "continuation"])
_NAME_IN_ARITHMETIC = compile_lazily(r"[A-Za-z_]|\$\w")
_LITERAL_PIECES = ("text", "document")


def _make_problem(reason: str, kind: Construct = "other") -> DecisionPart:
    return make_construct_part("", reason, kind)


def check_script_syntax(text: str, script: Script) -> DecisionPart | None:
    if len(text) > MAX_COMMAND_LENGTH:
        return _make_problem(f"it is longer than {MAX_COMMAND_LENGTH:,} characters")
    if script.error:
        return _make_problem(f"it holds {script.error}")
    if "background" in script.constructs:
        return _make_problem("`&` starts a background job", "background")
    if "nested pipe" in script.constructs:
        return _make_problem("a pipe stands inside a loop, `if` or substitution")
    if "crowded here-document" in script.constructs:
        return _make_problem("more follows a here-document on its opening line", "here-document")
    for block in script.blocks:
        if block.kind in ("subshell", "group"):
            return _make_problem(f"it holds a {block.kind}")
        if block.redirects:
            return _make_problem("a loop or `if` is redirected")
        if any(word.has_braces for word in block.items):
            return _make_problem("it holds a brace expansion")
    if "{" in text and _has_quote_in_braces(text):
        return _make_problem("a quote follows an opening brace")
    if "\\" in text and _ESCAPED_BLANK.search(text.replace("\\\\", "")):
        return _make_problem("a backslash comes before a space or line break")
    if "/environ" in text and "/proc/" in text:
        return _make_problem("it names a process's environment")
    return None


def _has_quote_in_braces(text: str) -> bool:
    if not _BRACE_QUOTE.search(text):
        return False
    without_quoted_braces = _QUOTED.sub(lambda quoted: quoted[0].replace("{", " "), text)
    return bool(_BRACE_QUOTE.search(without_quoted_braces))


def check_command_syntax(command: Command) -> DecisionPart | None:
    if not command.are_redirects_last:
        return _make_problem("words follow a redirect")
    for redirect in command.redirects:
        if redirect.document and not redirect.document.is_quoted:
            return _make_problem("a here-document is not quoted", "here-document")
        if redirect.target.raw == "-" or redirect.operator == "<>":
            return _make_problem("it holds an unusual redirect")
        if not redirect.target.is_inert and (problem := _check_word(redirect.target)):
            return problem
    for word in command.assignments:
        name, _ = split_assignment(word)
        if name in SHELL_VARIABLES:
            return _make_problem(f"it sets {name}", "variable")
        if command.words and word.has_expansion:
            return _make_problem("an environment prefix is computed", "variable")
    if not command.words and len(command.assignments) > 1:
        return _make_problem("it sets several variables at once", "variable")
    for index, word in enumerate(command.words):
        if word.is_inert:
            continue
        if problem := _check_word(word) or _check_here_document(word, command.words[index - 1]):
            return problem
    return None


def _check_here_document(word: Word, previous_word: Word) -> DecisionPart | None:
    """Return the prompt for a `"$(cat <<'EOF' …)"` that is not the whole value of an option."""
    if not word.has_expansion or word.parts[-1].kind != "document":
        return None
    has_quoted_prefix = any(piece.is_quoted and piece.text for piece in word.parts[:-1])
    if _OPTION_NAME.fullmatch(previous_word.raw) and not has_quoted_prefix:
        return None
    return _make_problem(
        "text from `$(cat <<…)` is not the whole value of an option", "here-document"
    )


def _check_word(word: Word) -> DecisionPart | None:
    if "{" in word.text and _can_expand_braces(word):
        return _make_problem("it holds a brace expansion")
    if "$" in word.unquoted or (word.raw[0] == "=" and word.raw[1:2].isalpha()):
        return _make_problem("a word could expand in zsh")
    is_document = word.has_expansion and word.parts[-1].kind == "document"
    if "\n" in word.text and not is_document and _QUOTED_COMMENT.search(word.text):
        return _make_problem("a quoted line starts with #")
    if not word.has_expansion or (is_document and not word.text.startswith("-")):
        return None
    literal = "".join(piece.text for piece in word.parts if piece.kind in _LITERAL_PIECES)
    for piece in word.parts:
        if not _is_safe_piece(piece, literal):
            return _report_unknown_value(piece)
    if is_document:
        return _make_problem("an argument could be an option")
    return None


def _can_expand_braces(word: Word) -> bool:
    """Return whether `word` has a brace expansion, ignoring quotes that enclose only part of it."""
    if word.has_braces:
        return True
    return word.unquoted != '"' and word._replace(unquoted=word.text).has_braces


def _is_safe_piece(piece: WordPart, literal: str) -> bool:
    """Return whether the client accepts `piece` in a word whose fixed text is `literal`."""
    if piece.kind in _LITERAL_PIECES or piece.text == "$HOME":
        return True
    if piece.kind == "arithmetic":
        return not _NAME_IN_ARITHMETIC.search(piece.text[1:])
    if piece.kind not in ("variable", "substitution") or not piece.is_quoted:
        return False
    return bool(literal) and not _OPTION.match(literal)


def _report_unknown_value(piece: WordPart) -> DecisionPart:
    text = piece.text
    if len(text) > 30 or "\n" in text:
        text = f"{text[:2]}…{text[-1]}"
    reason = f"the value of {text} is not known before it runs"
    if piece.kind in ("substitution", "process"):
        return _make_problem(reason, "substitution")
    return _make_problem(reason, "variable")


def check_variables(script: Script) -> DecisionPart | None:
    """Return the prompt for an unknown variable inside a longer quoted string, or None.

    A variable is known if it is a standard one, or a lower-case one that was set from `$(…)`.
    """
    known_names = set(_KNOWN_VARIABLES)
    for command in script.commands:
        targets = [redirect.target for redirect in command.redirects]
        for word in (*command.assignments, *command.words, *targets):
            for piece in word.parts:
                if piece.kind == "variable" and piece.text[1:] not in known_names:
                    return _report_unknown_value(piece)
        if command.words:
            continue
        for word in command.assignments:
            name, value = split_assignment(word)
            if "$(" in value and not name.isupper():
                known_names.add(name)
    return None


def is_plain_script(script: Script) -> bool:
    """Return whether `script` only joins commands, by operators or line breaks."""
    return not script.blocks and script.constructs <= _PLAIN_CONSTRUCTS


def is_file_test(command: Command) -> bool:
    """Return whether `command` is a test such as `[ -f path ]`."""
    return bool(_PLAIN_FILE_TEST.fullmatch(command.text))


def is_plain_command(command: Command) -> bool:
    """Return whether `command` is plain. The read-only set requires that of the whole call."""
    if not command.words or command.words[0].raw in ("time", "export"):
        return False
    if command.assignments and strip_safe_assignments(command):
        return False
    for redirect in command.redirects:
        if redirect.operator[:2] in ("<<", "&>") or redirect.target.has_expansion:
            return False
    for word in command.words:
        if word.is_inert:
            continue
        if word.has_expansion and not (command.words[0].raw == "echo" and _is_plain_in_echo(word)):
            return False
        if _NON_PLAIN_WORD.search(word.unquoted):
            return is_file_test(command)
    return True


def _is_plain_in_echo(word: Word) -> bool:
    """Return whether every expansion in `word` is a standard variable, quoted or alone."""
    expansions = [piece for piece in word.parts if piece.kind != "text"]
    if len(expansions) > 1 and not all(piece.is_quoted for piece in expansions):
        return False
    return all(piece.text in _ECHO_VARIABLES for piece in expansions)
