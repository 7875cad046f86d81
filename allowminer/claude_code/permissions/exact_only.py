"""The commands that no wildcard rule allows, because the client cannot tell what they run."""

from collections.abc import Sequence

from allowminer.claude_code.permissions.constructs import SHELL_VARIABLES
from allowminer.lazy_regex import compile_lazily

_EXACT_ONLY_PROGRAMS = frozenset(
    """watch setsid ionice flock eval source . exec trap alias enable hash let mapfile shopt setopt
    unsetopt complete bind zmodload emulate nocorrect strace ltrace script taskset chrt nsenter
    unshare""".split()
)
_ARITHMETIC_TEST = r"\0-v\0[^\0]*\[|[^\d]\0-(?:eq|ne|[lg][te])\0|\0-(?:eq|ne|[lg][te])\0[^\d]"
# Per program, a pattern for the arguments of such a use. Each argument follows a NUL.
_EXACT_ONLY_ARGUMENTS = {
    name: compile_lazily(pattern)
    for names, pattern in {
        "find": r"\0-(?:exec|execdir|ok|okdir|delete|rm|fprint[0f]?|fls|files0-from)(?![^\0])",
        "awk gawk mawk nawk": r'system\s*\(|getline|\|\s*"|print[^;}\0]*>|@\w|\0-(?![Fv]|\0|$)',
        "jq": r"\0-[a-zA-Z]*[fL]|\0--(?:from-file|rawfile|slurpfile|library)"
        r"|\b(?:system\s*\(|import\b|include\b)",
        "test": rf"\0=(?![^\0])|{_ARITHMETIC_TEST}",
        "[": _ARITHMETIC_TEST,
        "printf": r"^\0-v|^\0[^\0]*%[-\d.]*[diouxXeEfgGnq][^\0]*(?:\0[^\0]*)*?\0[^\d\0-]",
        "export": rf"\0-|\0(?:{'|'.join(SHELL_VARIABLES)}|LD_\w+)=",
        "declare typeset local readonly": r"\0[-+]|=",
        "read": r"\0[^-]",
        "unset": rf"\0(?:{'|'.join(SHELL_VARIABLES)})(?![^\0])|\[",
        "set": r"o\0(?!pipefail|errexit|nounset|xtrace)",
        "compgen": r"\0-\w*[CFW]",
        "jobs": r"\0-\w*x",
        "env": r"^(?:\0-i|\0\w+=[^\0]*)*\0-(?!i\0)",
        "time": r"^\0-",
        "xargs": r"^\0(?:(?:find|jq)(?![^\0])|g?awk$)",
    }.items()
    for name in names.split()
}


def is_exact_rule_required(words: Sequence[str]) -> bool:
    """Return whether only an exact rule for the whole command can allow `words`."""
    if pattern := _EXACT_ONLY_ARGUMENTS.get(words[0]):
        return bool(pattern.search("\0".join(["", *words[1:]])))
    return words[0] in _EXACT_ONLY_PROGRAMS
