"""The commands that the client runs without a rule."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from allowminer.claude_code.permissions.read_only_options import READ_ONLY_OPTIONS
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Word

_ANY_ARGUMENT_PROGRAMS = frozenset(
    """ls cat head tail wc stat diff cmp comm du df echo which type basename dirname realpath
    readlink nl od hexdump strings column paste tac rev fold fmt expand unexpand numfmt expr test
    getconf seq tsort pr cut tr id uname free uptime nproc locale groups cal sleep true false cd
    find""".split()
)
_WHOLE_COMMANDS = {
    *("pwd", "whoami", "arch", "claude -h", "claude --help"),
    *("node -v", "node --version", "python --version", "python3 --version"),
    *("git remote", "git remote -v", "git remote --verbose"),
}
_WHOLE_COMMAND_PATTERNS = {
    "uniq": compile_lazily(r"uniq(?: -\S+)*"),
    "docker": compile_lazily(r"docker (?:ps|images)(?: (?!-H|-c|-r|--context|--host)\S+)*"),
}
_GLOB_SAFE = _ANY_ARGUMENT_PROGRAMS - {"find", "test", "cd"} | {"grep", "egrep", "fgrep"}
_TPUT_MUTATING = frozenset("-S init reset clear".split())
_TEST_REFUSED = frozenset("-v -R -a -o".split())
_SAFE_UNDER_XARGS = frozenset("grep wc echo printf head tail".split())
_SED_PRINT = compile_lazily(r"\d+(?:,\d+)?p(?:; *\d+(?:,\d+)?p)*|p")
_SED_SUBSTITUTE = compile_lazily(r"s/(?:[^/\\\n;{}]|\\[^/])*/(?:[^/\\\n;{}]|\\[^/])*/[gpiImM1-9]*")
_SED_COMMAND_LOOKALIKE = compile_lazily(r"y.*[eEwW]| [wW]")  # even inside a pattern
_JQ_REFUSED = compile_lazily(
    r"\benv\b|\$|\binput_filename\b|\b(?:import|include)\b"
    r"|^(?:-[a-z]*[fL]|--(?:from-|raw|slurp)file)"
)
_EXPANDABLE_ARGUMENT = compile_lazily(r"[$`]|%G|(?<![^\0])(?=[^\0]*\{)[^\0]*(?:,|\.\.)")
# A format that is neither built in nor literal comes from git's configuration.
_NAMED_FORMAT = compile_lazily(
    r"\0--(?:format|pretty)[=\0]"
    r"(?!t?format:|[^\0]*%|(?:oneline|short|medium|full|fuller|email|raw|)(?![^\0]))"
)
_ALIASES = {"egrep": "grep", "fgrep": "grep", "fdfind": "fd", "sha1sum": "sha256sum"}
# Given an operand these change something, unless one of the options says to list.
_LISTING_OPTIONS = {
    "git branch": {"-l", "--list", "--merged", "--no-merged"},
    "git tag": {"-l", "--list"},
    "git ls-remote": set[str](),
    "hostname": set[str](),
}
READ_ONLY_PROGRAMS = _ANY_ARGUMENT_PROGRAMS | {
    "pwd",
    "tput",
    "whoami",
    "uniq",
    "printf",
    "jq",
    "sed",
    *_ALIASES,
    *READ_ONLY_OPTIONS,
}
_FIRST_WORDS = READ_ONLY_PROGRAMS | {
    "git",
    "docker",
    "xargs",
    "arch",
    "node",
    "python",
    "python3",
    "claude",
}


def is_read_only(words: Sequence[Word]) -> bool:
    program = words[0].text
    if program not in _FIRST_WORDS:
        return False
    texts = []
    for word in words:
        if word.is_glob:
            return program in _GLOB_SAFE
        texts.append(word.text)
    if program == "test":
        return _TEST_REFUSED.isdisjoint(texts)
    if program in _ANY_ARGUMENT_PROGRAMS:
        return not (program == "which" and "-i" in texts) and texts != ["cd"]
    if program == "xargs":
        inner = words[2:] if texts[1:2] == ["-0"] else words[1:]
        return not inner or (inner[0].text in _SAFE_UNDER_XARGS and is_read_only(inner))
    if program == "sed":
        return _is_read_only_sed(texts[1:])
    if program == "tput":
        return _TPUT_MUTATING.isdisjoint(texts)
    if program == "jq":
        return not any(_JQ_REFUSED.search(text) for text in texts[1:])
    if program == "printf":
        return _is_read_only_printf(texts)
    name = _ALIASES.get(program, program)
    if name in READ_ONLY_OPTIONS:
        return _has_only_listed_options(name, texts[1:])
    for depth in (3, 2):
        name = " ".join(texts[:depth])
        if len(texts) >= depth and name in READ_ONLY_OPTIONS:
            return _has_only_listed_options(name, texts[depth:])
    command = " ".join(texts)
    if program in _WHOLE_COMMAND_PATTERNS:
        return bool(_WHOLE_COMMAND_PATTERNS[program].fullmatch(command))
    return command in _WHOLE_COMMANDS


def _is_read_only_printf(texts: list[str]) -> bool:
    up_to_format = texts[:3] if "--" in texts else texts[:2]
    return not re.search(r"^printf -v|%(?![-\d.]*s|%)", " ".join(up_to_format))


def _is_read_only_sed(arguments: list[str]) -> bool:
    options = {word for word in arguments if word[:1] == "-"}
    operands = [word for word in arguments if word[:1] != "-"]
    if not operands or "$" in operands[0] or not options <= {"-n", "-E", "-r"}:
        return False
    if "-n" in options:
        return bool(_SED_PRINT.fullmatch(operands[0]))
    if _SED_COMMAND_LOOKALIKE.search(operands[0]):
        return False
    return len(operands) == 1 and bool(_SED_SUBSTITUTE.fullmatch(operands[0]))


@cache
def get_read_only_options(name: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the read-only options of the command `name`: without a value, and with one."""
    flags, value_options = READ_ONLY_OPTIONS[name].split("|")
    return _parse_options(flags), _parse_options(value_options)


def _parse_options(text: str) -> frozenset[str]:
    options: list[str] = []
    for word in text.split():
        options += [word] if word.startswith("--") else _split_short_options(word)
    return frozenset(options)


@lru_cache(maxsize=1000)
def _split_short_options(word: str) -> tuple[str, ...]:
    return tuple(f"-{letter}" for letter in word[1:])


def _has_only_listed_options(name: str, arguments: list[str]) -> bool:
    if _EXPANDABLE_ARGUMENT.search("\0".join(arguments)):
        return False
    if name.startswith("git ") and _NAMED_FORMAT.search("\0".join(["", *arguments])):
        return False
    flags, value_options = get_read_only_options(name)
    operands: list[str] = []
    remaining = iter(arguments)
    for word in remaining:
        if word in flags and word not in value_options:
            continue
        if word == "--":
            operands += remaining
        elif word[:1] != "-" or word == "-":
            operands.append(word)
        elif word in value_options:
            if next(remaining, "-").startswith("-"):
                return False
        elif word[1:].isdigit():
            if not name.startswith("git "):
                return False
        elif word[1] == "-":
            option, _, value = word.partition("=")
            is_descending_sort = option == "--sort" and name.startswith("git ")
            if option not in value_options or (value.startswith("-") and not is_descending_sort):
                return False
        elif not flags.issuperset(_split_short_options(word)) and not _is_count_option(
            name, word, value_options
        ):
            return False
    return _has_read_only_operands(name, arguments, operands)


def _is_count_option(name: str, word: str, value_options: frozenset[str]) -> bool:
    return name in ("grep", "rg") and word[:2] in value_options and word[2:].isdigit()


def _has_read_only_operands(name: str, arguments: list[str], operands: list[str]) -> bool:
    if name in _LISTING_OPTIONS:
        return not operands or not _LISTING_OPTIONS[name].isdisjoint(arguments)
    if name == "git reflog":
        return {"expire", "delete", "drop", "exists"}.isdisjoint(operands)
    if name == "date":
        return all(operand.startswith("+") for operand in operands)
    return name != "ps" or not any(operand.isalpha() and "e" in operand for operand in operands)
