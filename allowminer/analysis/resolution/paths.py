"""The paths and URLs among a command's arguments.

Any argument may be a path, unless the catalog says that it is text.
"""

import posixpath
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.result import Access, NetworkRequest, Unresolved
from allowminer.catalog.options import (
    ParsedArguments,
    has_only_listed_options,
    has_option,
    is_option_bundle,
    split_arguments,
)
from allowminer.catalog.risk import READ_ONLY, Rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.file_types import is_production_env_file
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import to_posix_path
from allowminer.wildcard import match_wildcard

MAX_BUNDLED_FLAGS = 32  # how many letters of a bundle may come before a file's name

_URL = compile_lazily(
    r"(?:[\w.-]++=)*+(?:-\w)?(?!file:|sqlite)"
    r"((?:jdbc:)?[a-z][a-z\d+]*://(?:[^\s/?#\\]*@)?([^\s/?#]*?)(?::\d+)?(?:[/?#]\S*)?)"
)
_URL_PATH = compile_lazily(r"(/(?:api|v\d+|graphql|healthz?))(?:/[\w./-]*)?")
# For these a URL is mostly text, and their specs say where it is not.
_URL_AS_TEXT_CATEGORIES = ("unix", "git", "cloud")
_FORGES = ("github.com", "gitlab.com")
_RECURSIVE_OPTIONS = ("-r", "-R", "-a", "--recursive", "--archive")


def add_arguments(call: ResolvedCommand, spec: CommandSpec) -> None:
    """Record the paths and URLs in the arguments of the innermost program, described by `spec`."""
    if spec.operands == "text":
        call.inert_words += call.remaining
        return
    if spec.effect and _add_effect(call, spec):
        return
    is_read_only = call.program_risk.risk == "read" and call.added_risk.risk in ("read", "project")
    if spec.category != "unix" or not call.program_risk.is_safe:
        call.add_path(".", "work")
    access: Access = "change"
    if is_read_only or spec.operands == "reads":
        access = "read"
    elif spec.operands == "writes" and call.program_risk.is_safe:
        access = "create"
    operands = _list_path_operands(call.arguments, spec)
    for pattern in spec.text_operands:
        labels = [text for text in operands if match_wildcard(pattern.split("*"), text)]
        call.inert_words += labels
        operands = [text for text in operands if text not in labels]
    for text in dict.fromkeys([*operands, *_list_option_values(call, spec)]):
        add_argument(call, text, access)
    has_repeated_operand = len(set(operands)) < len(operands)
    if has_repeated_operand and is_read_only and not spec.inspect:  # it is only a path too
        call.inert_words += (Counter(operands) - Counter(set(operands))).elements()
    if spec.category == "git":
        _add_paths_in_revisions(call, operands)
    if spec.searches or spec.follows_links:
        _add_search(call, spec, operands)
    if spec.category not in _URL_AS_TEXT_CATEGORIES:
        texts = [value for name, value in call.arguments.option_pairs if name in spec.text_values]
        add_urls(call, [word for word in call.remaining if word not in texts], spec)


def add_unknown_arguments(call: ResolvedCommand) -> None:
    """Record the arguments of a script or of a program with no spec."""
    options = [word.partition("=")[0] for word in call.remaining if word[:1] == "-"]
    operands = [word for word in call.remaining if word[:1] != "-"]
    call.arguments = ParsedArguments(tuple(options), tuple(operands), (), ())
    add_script_arguments(call, call.remaining)


def add_script_arguments(call: ResolvedCommand, words: Sequence[str]) -> None:
    for word in words:
        if word[:2] == "--":
            add_argument(call, word.partition("=")[2], "change")
        elif _is_url_path(word):
            call.inert_words.append(word)
        else:
            add_argument(call, word[2:] if word[:1] == "-" else word, "change")
    add_urls(call, words, None)


def _is_url_path(word: str) -> bool:
    """Return whether `word` is like `/api/orders`, and the disk has no such top-level directory."""
    match = word[:1] == "/" and ".." not in word and _URL_PATH.fullmatch(word)
    return bool(match and not filesystem.exists(match[1]))


def add_wrapper_argument(call: ResolvedCommand, words: Sequence[str]) -> None:
    """Record `words`, an option with its value or an operand, that precede the action."""
    add_script_arguments(call, words)
    call.inert_words += words


def add_argument(call: ResolvedCommand, argument: str, access: Access) -> None:
    """Record `argument` as a path, and also its part after `name=`, `host:`, `@` or `file://`."""
    call.inert_words.append(argument)
    if "\n" in argument and access == "change":  # a message or a piece of code
        return
    if ":" not in argument and "=" not in argument:
        parts = [argument]
    elif to_posix_path(argument) != argument:  # it starts with a drive, as on Windows
        parts = [argument, argument[2:].partition(":")[2]]
    elif "://" in argument:
        parts = [argument, argument.partition("file://")[2]]
    else:
        parts = [argument, argument.partition("=")[2], argument.partition(":")[2]]
        parts.append(argument.rpartition(":")[2])
    parts += [part[1:] for part in parts if part[:1] == "@"]
    for part in dict.fromkeys(parts):
        if part:
            call.add_path(part, access)
        if access == "change" and is_production_env_file(part):
            call.add_risk(Rating("external", f"{part} may point at a live system"))


def add_urls(call: ResolvedCommand, words: Sequence[str], spec: CommandSpec | None) -> None:
    for word in words:
        url = "://" in word and _URL.fullmatch(word)
        if not url or not url[2]:
            continue
        host = url[2].lower()
        if not (spec and spec.category == "forge" and host in _FORGES):
            call.requests.append(NetworkRequest(host, url[1]))


def _list_path_operands(arguments: ParsedArguments, spec: CommandSpec) -> list[str]:
    """Return the operands without a leading pattern, as `grep` has unless an option supplies it."""
    operands = list(arguments.operands)
    if not spec.pattern_options:
        return operands
    for option in arguments.options:
        is_other = option in spec.values and option not in spec.pattern_options
        if not is_other and any(name.startswith(option) for name in spec.pattern_options):
            return operands
    return operands[1:]


def _list_option_values(call: ResolvedCommand, spec: CommandSpec) -> list[str]:
    values = []
    for name, value in call.arguments.option_pairs:
        if value and name not in spec.text_values and name not in spec.chdir:
            values += [value, value.lstrip("=:")]
    texts = [value for name, value in call.arguments.option_pairs if name in spec.text_values]
    for word in call.remaining:
        if word[:1] == "-" and is_option_bundle(word, spec) and word not in texts:
            suffixes = _list_bundled_values(word, spec)
            values += suffixes[:MAX_BUNDLED_FLAGS]
            if len(suffixes) > MAX_BUNDLED_FLAGS:
                reason = f"{spec.name} has a bundle of more than {MAX_BUNDLED_FLAGS} options"
                call.unresolved.append(Unresolved("files", reason))
    return values


@lru_cache(maxsize=1000)
def _list_bundled_values(word: str, spec: CommandSpec) -> tuple[str, ...]:
    """Return the suffixes of `word` that may be values, as in `-cfile` for `-c file`.

    A spec need not list every option that takes a value.
    """
    options = split_arguments([word], spec).option_pairs
    names = [name for name, _ in options]
    if not names or (names[-1] in spec.text_values and "-f" not in names):
        return ()
    suffixes: list[str] = []
    for index, name in enumerate(names, 2):
        if len(suffixes) > MAX_BUNDLED_FLAGS or not name[1:].isalnum():
            break
        if name not in spec.declared_values and not name[1:].isdigit() and word[index:]:
            suffixes.append(word[index:])
    return tuple(suffixes)


def _add_paths_in_revisions(call: ResolvedCommand, operands: Sequence[str]) -> None:
    """Record the path in each operand like `HEAD:docs/plan.md`, relative to the checkout root."""
    for operand in operands:
        path = operand.partition(":")[2]
        if path and not path.startswith(("/", "./", "../")):
            root = filesystem.find_checkout_root(call.cwd) or call.cwd
            call.add_path(posixpath.join(root, path), "read")


def _add_search(call: ResolvedCommand, spec: CommandSpec, operands: Sequence[str]) -> None:
    if has_option(call.arguments, spec.follows_links):
        call.unresolved.append(
            Unresolved("files", f"{spec.name} would follow links out of the project")
        )
    always_searches = spec.searches == ("*",)
    if not always_searches and not has_option(call.arguments, spec.searches):
        return
    # An operand may really be an option's value, a pattern or a revision.
    exists = any(filesystem.exists(text, call.cwd) for text in operands)
    may_be_pattern = always_searches and not spec.pattern_options
    has_search_root = exists and not may_be_pattern
    if not has_search_root or has_option(call.arguments, spec.list_options):
        operands = [*operands, "."]
    for operand in operands:
        call.add_path(operand, "search")


def _add_effect(call: ResolvedCommand, spec: CommandSpec) -> bool:
    """Record the paths of `rm`, `cp`, `mv` or `tee`. Return False if it may have other effects."""
    operands = call.arguments.operands
    min_operands = 2 if spec.effect in ("copy", "move", "convert") else 1
    if len(operands) < min_operands or not has_only_listed_options(call.arguments, spec):
        return False
    if "" in operands or (spec.effect != "convert" and _has_late_option(call)):
        return False
    recursive = spec.effect in ("move", "remove tree") or has_option(
        call.arguments, _RECURSIVE_OPTIONS
    )
    if spec.effect == "write":
        for operand in operands:
            call.add_path(operand, "write")
    elif spec.effect == "convert":
        _add_conversion(call, operands[:-1], operands[-1])
    elif spec.effect in ("remove", "remove tree"):
        for operand in operands:
            call.add_path(operand, "remove", recursive=recursive)
    else:
        _add_copies(
            call, operands[:-1], operands[-1], recursive=recursive, is_move=spec.effect == "move"
        )
    call.inert_words += operands
    if any(use.access in ("write", "remove") for use in call.paths):
        call.add_resource_risk(call.program_risk)
    call.program_risk = READ_ONLY
    return True


def _has_late_option(call: ResolvedCommand) -> bool:
    """Return whether an option follows the first operand. BSD parses it as another operand."""
    first_index = call.remaining.index(call.arguments.operands[0])
    if "--" in call.remaining:
        return call.remaining.index("--") > first_index
    return any(word[:1] == "-" for word in call.remaining[first_index:])


def _add_conversion(call: ResolvedCommand, sources: Sequence[str], target: str) -> None:
    for source in sources:
        call.add_path(source, "read")
    if target != "-":
        call.add_path(target, "write")


def _add_copies(
    call: ResolvedCommand, sources: Sequence[str], target: str, *, recursive: bool, is_move: bool
) -> None:
    for source in sources:
        call.add_path(source, "search" if recursive and not is_move else "read")
        if is_move:
            call.add_path(source, "remove", recursive=recursive)
    if (
        len(sources) == 1
        and not target.endswith("/")
        and not filesystem.is_directory(target, call.cwd)
    ):
        call.add_path(
            target, "write", recursive=recursive and not filesystem.is_file(sources[0], call.cwd)
        )
    if filesystem.is_file(target, call.cwd) or target == "/dev/null":
        return
    for source in sources:
        name = posixpath.basename(source.rstrip("/"))
        destination = posixpath.join(target, name)
        is_tree = recursive and not filesystem.is_file(source, call.cwd)
        call.add_path(destination, "write", recursive=is_tree)
        if is_tree and source.endswith("/"):  # BSD copies the directory's content
            call.add_path(target, "write", recursive=True)
