"""Checks of whether the unknown parts of computed top-level arguments can affect a command."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import cycle, pairwise, product

from allowminer.analysis import filesystem
from allowminer.analysis.interpreter.expansion import ARITHMETIC_BUILTINS, ExpandedCommand
from allowminer.analysis.interpreter.result_builder import ResultBuilder
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import BRANCH, TOKEN, UNKNOWN, is_known
from allowminer.catalog.specs import CommandCatalog
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command

MAX_TOKENS = 4

_STRING_FORMAT = compile_lazily(r"(?!-)(?:[^%\x01\x04]|%[-+]?[\d.]*s|%%)*")
_NUMBER_FORMAT = compile_lazily(r"(?!-)(?:[^%\x01\x04]|%[-+]?[\d.]*[sdf]|%%)*")
_SUMMARY_OPTION = compile_lazily(r"-[EFGPaiwxvnsrhHI]*[qcl][EFGPaiwxvnsrhHI]*")
_WHICH = compile_lazily(r"\$\((?:which|command -v) ([a-z][\w-]*)\)")
_PLAIN_PATH = compile_lazily(r"[\w.@+-]*(?:/[\w.@+-]+)+")
_PLAIN_NAME = compile_lazily(r"[\w-]+")
_COMPARISON = compile_lazily(
    r"(?:test|\[) (?:(?:! )?-[nz] X|X (?:=|==|!=|-(?:eq|ne|[lg][te])) X)(?: \])?"
)
_FILE_TESTS = ("-e", "-f", "-d", "-s", "-r", "-w", "-x", "-L")
_FILE_OPTION = compile_lazily(r"-\w*[FftT]|--(?:[\w-]*-)?(?:fil|templ|input).*")


def check_arguments(
    builder: ResultBuilder, expanded: ExpandedCommand, call: ResolvedCommand
) -> bool:
    """Record the unresolved arguments of `call`, and return whether any argument can be a path."""
    command = expanded.command
    name = call.spec.program if call.spec else ""
    if expanded.is_computed and not _has_inert_values(command, call):
        builder.add_unresolved("value", "an argument is computed, and could be an option or a path")
    if name in ARITHMETIC_BUILTINS and _can_evaluate_arithmetic(name, call.remaining):
        builder.add_unresolved(
            "shell", f"{name} may take an argument as arithmetic, which can run code"
        )
    if expanded.glob_spans and not _is_glob_order_irrelevant(call, expanded.glob_spans):
        builder.add_unresolved(
            "files", "a pattern stands where a file's name would be more than a path"
        )
    has_process = any(piece.kind == "process" for word in command.words for piece in word.parts)
    if has_process and (
        call.program_risk.risk != "read" or call.runs or not call.added_risk.is_safe
    ):
        builder.add_unresolved(
            "value", "a process substitution could be a script or a configuration"
        )
    return not _is_comparison(command)


def resolve_computed_program(
    expanded: ExpandedCommand, builder: ResultBuilder, catalog: CommandCatalog
) -> tuple[str, ...]:
    """Return the words with the computed program resolved. It must be a path or `$(which NAME)`."""
    first_word, words = expanded.command.words[0], expanded.words
    if which_match := _WHICH.fullmatch(first_word.raw):
        arguments = words[2:]  # the first two are placeholders for the output
        # If there is no such program, the shell runs the first argument instead.
        fallback = "".join(arguments[:1])
        spec = catalog.find_spec(which_match[1])
        may_be_builtin = spec and spec.category == "unix"
        is_plain = _PLAIN_NAME.fullmatch(fallback) and not expanded.glob_spans
        if is_plain and not may_be_builtin and not catalog.find_spec(fallback):
            return (which_match[1], *arguments)
    is_direct = not first_word.is_glob and not first_word.has_braces and "$(" not in first_word.raw
    if is_direct and words and _PLAIN_PATH.fullmatch(words[0]) and is_known(words[0]):
        return words
    builder.add_unresolved("value", "the program's name is computed")
    return words


def prints_no_content(command: Command, call: ResolvedCommand) -> bool:
    """Return whether `call` prints only names, sizes or counts, whatever its arguments are."""
    spec, words = call.spec, [word.raw for word in command.words]
    if not spec or spec.name != words[0] or call.program_risk.risk != "read":
        return False
    if words[0] == "grep":  # no later option undoes this one
        return len(words) > 1 and bool(_SUMMARY_OPTION.fullmatch(words[1]))
    if words[0] in ("test", "["):
        operands = [word for word in words[1:] if word not in ("!", "]")]
        is_file_test = len(operands) == 2 and operands[0] in _FILE_TESTS
        return is_file_test and _has_fixed_word_count(command)
    return spec.any_operands


def _has_fixed_word_count(command: Command) -> bool:
    """Return whether each word of `command` expands to exactly one argument."""
    return not any(
        word.is_glob
        or word.has_braces
        or "@" in word.raw
        or any(piece.kind != "text" and not piece.is_quoted for piece in word.parts)
        for word in command.words
    )


def remove_predicted_directories(
    expanded: ExpandedCommand, builder: ResultBuilder
) -> tuple[str, ...]:
    """Return the words of `expanded` if the commands that print directories have failed.

    A word is kept if it would name a path whose top-level directory does not exist.
    """
    words = []
    for word in expanded.words:
        remainder = word
        for directory in sorted(builder.predicted_directories, reverse=True):
            remainder = remainder.replace(directory, "")
        if remainder[:1] == "/" and not filesystem.exists("/" + remainder.split("/")[1]):
            words.append(word)
        elif remainder or not word:
            words.append(remainder)
    return tuple(words)


def _has_inert_values(command: Command, call: ResolvedCommand) -> bool:
    """Return whether no computed argument could be an option, a path or part of the action."""
    words = call.words
    if words[0] == "echo" or _is_comparison(command):
        return True
    if words[0] == "printf" and len(words) > 1 and _STRING_FORMAT.fullmatch(words[1]):
        return True
    if words[0] == "printf" and len(words) > 1 and _NUMBER_FORMAT.fullmatch(words[1]):
        return _has_fixed_word_count(command)  # `_can_evaluate_arithmetic` checks the numbers
    if prints_no_content(command, call):
        return True
    literal_options = {word.text[:2] for word in command.words if word.raw[0] == "-"}
    spec = call.spec
    # Where a token is empty, the word after it may become the path to print or to write.
    is_positional = spec and spec.operands in ("files", "writes") and spec.category != "git"
    for index, word in enumerate(words):
        if _is_text_argument(call, index):
            continue
        if UNKNOWN in word or (word[:1] == "-" and word[:2] not in literal_options):
            return False
        if TOKEN in word and (
            index < call.index or word[0] == "-" or (word == TOKEN and is_positional)
        ):
            return False
        if BRANCH in word and not _is_branch_argument(call, words[index - 1], word):
            return False
    return True


def _is_text_argument(call: ResolvedCommand, index: int) -> bool:
    """Return whether the word at `index` is certainly text, not a path, for a read-only tool."""
    spec, previous, word = call.spec, call.words[index - 1], call.words[index]
    if (
        not spec
        or spec.category != "unix"
        or call.program_risk.risk != "read"
        or index <= call.index
    ):
        return False
    if UNKNOWN not in word or call.words.count(word) > 1:  # without quotes it is several words
        return False
    if spec.inspect and word.startswith(UNKNOWN):
        return False
    if previous in spec.text_values:
        return (previous, word) in call.arguments.option_pairs
    is_path = any(UNKNOWN in use.text for use in call.paths)
    has_plain_pattern = spec.pattern_options and spec.searches
    is_first_operand = call.arguments.operands[:1] == (word,) and "--" not in call.arguments.values
    is_no_option = previous == "--" or word[0] not in (UNKNOWN, "-", TOKEN[0])
    return bool(has_plain_pattern) and is_no_option and is_first_operand and not is_path


def _is_branch_argument(call: ResolvedCommand, previous: str, word: str) -> bool:
    """Return whether `word` is used as a branch, not as a path through a link or in a script."""
    spec = call.spec
    if not spec or spec.category not in ("git", "forge") or _FILE_OPTION.fullmatch(previous):
        return False
    if spec.operands == "files":
        # `git diff` compares any two files where it is told to, or where one lies outside.
        if any(operand.startswith(("/", "../")) for operand in call.arguments.operands):
            return False
        return not any(option.startswith("--no-i") for option in call.arguments.options)
    return not spec.inspect or word.startswith(("repos/", "/repos/"))


def list_empty_token_variants(words: Sequence[str]) -> list[list[str]] | None:
    """Return the variants of `words` in which some tokens are empty, or None past `MAX_TOKENS`."""
    if sum(word.count(TOKEN) for word in words) > MAX_TOKENS:
        return None
    variants = product(*map(_list_word_variants, words))
    next(variants)  # in the first, every token is there
    return [
        [new for new, old in zip(variant, words, strict=True) if new or not old]
        for variant in variants
    ]


def _list_word_variants(word: str) -> list[str]:
    parts = re.split(f"({BRANCH}|{TOKEN})", word)
    choices = [(part, "") if index % 2 else (part,) for index, part in enumerate(parts)]
    return list(dict.fromkeys(map("".join, product(*choices))))


def _can_evaluate_arithmetic(name: str, arguments: Sequence[str]) -> bool:
    """Return whether builtin `name` gets a non-number that zsh evaluates, which can run code."""
    if any(re.search(r"\[.*(?:\$\(|`)", word, re.DOTALL) for word in arguments if "[" in word):
        return True
    if name == "printf":
        if arguments and arguments[0] == "--":
            arguments = arguments[1:]
        template, *values = arguments or [""]
        conversions = re.findall(r"%[-+ #\d.]*+(.?)", template.replace("%%", ""), re.DOTALL)
        if not set(conversions) <= set("sbqcdiouxXeEfgG"):
            return True
        numbers = [value for value, kind in zip(values, cycle(conversions)) if kind not in "sbqc"]
    elif name in ("test", "["):
        numbers = [value for option, value in pairwise(arguments) if option == "-t"]
    elif len(arguments) > 1:
        return True  # an error, after which bash goes on at the next line
    else:
        numbers = list(arguments)
    return any(number.removeprefix("-").strip("0123456789.\x02") for number in numbers)


def _is_comparison(command: Command) -> bool:
    """Return whether `command` only compares quoted values, which cannot be paths or options."""
    if command.words[0].raw not in ("test", "["):
        return False
    shape = [command.words[0].raw]
    for word in command.words[1:]:
        is_quoted = all(piece.is_quoted or piece.kind == "text" for piece in word.parts)
        if not is_quoted or word.is_glob or word.has_braces:
            return False
        shape.append(word.raw if word.raw[0] in "-=!]" else "X")
    return bool(_COMPARISON.fullmatch(" ".join(shape)))


def _is_glob_order_irrelevant(call: ResolvedCommand, spans: Sequence[range]) -> bool:
    """Return whether every glob match is only a path. `spans` has the word indexes of each glob.

    The locale orders the matches, and an earlier command may add one, so none may have its own
    role.
    """
    spec, words = call.spec, call.words
    if spec and spec.one_input:
        return False  # it would overwrite the second match
    if spec and spec.effect in ("copy", "move", "convert") and spans[-1].stop == len(words):
        return False
    significant_words = Counter(words) - Counter([words[0], *call.inert_words])
    has_script = bool(spec and spec.inspect in ("sed", "awk", "perl"))
    for span in spans:
        is_value = "-" in (words[span.start][:1], words[span.start - 1][:1])
        is_name = span.start < call.index and not is_value
        order_matters = len(span) > 1 or is_name or has_script
        if order_matters and any(words[index] in significant_words for index in span):
            return False
    return True
