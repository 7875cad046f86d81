"""The files that redirects open, and the text that they feed to a command."""

import posixpath
from collections.abc import Sequence

from allowminer.analysis.interpreter.expansion import Expander, RedirectEffects
from allowminer.analysis.interpreter.state import ShellState
from allowminer.analysis.result import UNKNOWN, Access, PathUse
from allowminer.shell.syntax import HereDocument, Redirect
lazy from allowminer.shell.extended import parse_document_word

_STANDARD_FILES = ("/dev/stderr", "/dev/stdout", "/dev/null")


def expand_redirects(
    redirects: Sequence[Redirect], state: ShellState, expander: Expander
) -> RedirectEffects:
    builder = expander.builder
    paths = []
    inputs: list[str | None] = []
    for redirect in redirects:
        builder.budget.consume()
        operator, target, document, descriptor = redirect
        if not _is_supported(redirect):
            reason = f"{descriptor}{operator}{target.raw} is an unusual redirect"
            builder.add_top_level_unresolved("syntax", reason)
        if document:
            inputs.append(_expand_here_document(document, state, expander))
        elif operator == "<<<":
            inputs.append(expander.expand_word(target, state) + "\n")
        elif operator[0] == "<":
            inputs.append(None)
        is_descriptor = operator in (">&", "<&") and target.raw.isdigit()
        if not redirect.access or target.raw in _STANDARD_FILES or is_descriptor:
            continue
        fields = expander.expand_fields(target, state)
        if len(fields) != 1 or target.is_glob or target.raw[0] == "!":
            builder.add_top_level_unresolved("value", f"the target {target.raw} is not known")
            fields = [UNKNOWN]
        if operator == "<" and state.overwritten:
            inputs[-1] = builder.files.get_written_text(posixpath.join(state.cwd, fields[0]), state)
        if fields[0] != "/dev/null":
            access: Access = "read" if redirect.access == "read" else "write"
            is_append = ">>" in operator
            paths.append(
                PathUse(fields[0], state.cwd, access, is_append=is_append, is_redirect=True)
            )
    # Given several inputs, bash reads the last and zsh reads them all.
    text = inputs[0] if len(inputs) == 1 else None
    return RedirectEffects(tuple(paths), text)


def _expand_here_document(document: HereDocument, state: ShellState, expander: Expander) -> str:
    text = document.body
    if document.strip_tabs:
        text = "\n".join(line.lstrip("\t") for line in text.split("\n"))
    if document.is_quoted or not ("$" in text or "`" in text or "\\" in text):
        return text
    word = parse_document_word(text)
    if not word:
        expander.builder.add_unresolved("syntax", "a here-document could not be read")
        return UNKNOWN
    if "`" in text.replace("\\\\", "").replace("\\`", ""):
        expander.builder.add_top_level_unresolved("syntax", "a here-document holds backticks")
    return expander.expand_word(word, state)


def _is_supported(redirect: Redirect) -> bool:
    """Return whether `redirect` has only its apparent effect in both shells.

    A file that is open for reading as an output could be written through /dev/stdout. Bash expands
    the file name after `>&` twice, and zsh reads `<1-9>` as a pattern.
    """
    operator, target, _, descriptor = redirect
    if operator == ">&":
        return target.raw in ("1", "2", "-") or (target.raw == "/dev/null" and not descriptor)
    if operator[0] == "<":
        is_range = "-" in target.raw and not target.raw.strip("-0123456789")
        return descriptor in ("", "0") and operator != "<&" and not is_range
    return True
