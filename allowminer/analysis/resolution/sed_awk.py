"""Whether a program in sed's or awk's own language only prints."""

import re
from collections.abc import Sequence
from functools import cache

from allowminer.lazy_regex import compile_lazily

# A line number may be computed, or missing where its command fails, which is an error in sed.
_LINE_RANGES = compile_lazily(r"(?:[\d\x02]*+(?:,\+?[\d\x02]*+|,\$)?p(?:; ?|$))+")
_AWK_EXTERNAL_ACCESS = compile_lazily(
    r"system|getline|ENVIRON|ARG[VC]|SYMTAB|extension|/inet|\\\n|@\s*[A-Za-z_]"
)
_AWK_PRINT = compile_lazily(r'print(?=((?:"(?:[^"\\\n]|\\.)*+"|[^";}])*+)(.?))', re.DOTALL)
_AWK_STRING = compile_lazily(r'"(?:[^"\\\n]|\\.)*+"')


def is_print_only_sed(script: str) -> bool:
    if _LINE_RANGES.fullmatch(script):  # the common case, for which the long pattern is too slow
        return True
    offset = 0
    while offset < len(script) and (command := _compile_sed_command().match(script, offset)):
        offset = command.end()
    return bool(script) and offset == len(script)


def may_delete_lines(argument: str) -> bool:
    """Return whether `argument` of sed may be a script or an option that drops whole lines."""
    return bool(
        re.search(r"(?:^|[/\d$!{;=\sI])[dDq]\s*(?:[;}\n]|$)|^-\w*n|^--(?:qui|sil)", argument)
    )


def _build_sed_regex(delimiter: str) -> str:
    """Return a regex for a sed pattern that ends at `delimiter`.

    Versions of sed disagree about a delimiter or `\\]` inside brackets, so neither matches.
    """
    brackets = rf"\[\^?+\]?+(?:\[:\w+:\]|\\(?![\]\[\n]|{delimiter})|(?!{delimiter})[^\]\[\\\n])*+\]"
    return rf"(?:\\.|{brackets}|(?!{delimiter})[^\[\\\n])*+{delimiter}"


@cache
def _compile_sed_command() -> re.Pattern[str]:
    address = rf"(?:\d+(?:~\d+)?|\$|/{_build_sed_regex('/')}I?)"
    pattern = _build_sed_regex(r"(?:\1)")
    substitute = rf"s([/|#,@:%!~]){pattern}(?:\\.|(?!\1)[^\\\n])*+\1[gpiImM\d]*"
    command = rf"(?:\{{|(?:{substitute}|[pdqnNPDhHgGx=}}]) *(?=[;}}\n]|\Z))"
    addresses = rf"(?:{address}(?: *, *(?:{address}|\+\d+))? *)?"
    return re.compile(rf"[\s;]*+{addresses}!? *{command}[\s;]*+")


def is_print_only_awk(program: str, words: Sequence[str]) -> bool:
    """Return whether `program` only prints. `words` are all of awk's arguments."""
    if _AWK_EXTERNAL_ACCESS.search(" ".join(words)):
        return False
    for statement in _AWK_PRINT.finditer(program):
        unquoted = _AWK_STRING.sub("", statement[1])
        has_ambiguous_end = "/" in unquoted or "#" in unquoted or statement[2] == '"'
        if has_ambiguous_end:
            unquoted = program[statement.end() :]
        if ">" in unquoted or "|" in unquoted.replace("||", ""):
            return False
    return True
