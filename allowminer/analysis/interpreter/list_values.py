"""Lists of files as values: in substitutions, loops, arguments, `xargs` and `find -exec`.

A list is an upper bound, so it is predicted only for a caller that must rule out every harm. Where
a list cannot be predicted, the functions here return None, and the value stays unknown.
"""

import copy
import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, product
from math import prod

from allowminer.analysis import filesystem
from allowminer.analysis.file_lists.pipelines import ListPredictor
from allowminer.analysis.file_lists.result import ANY_FILE, MAX_PATHS, FileList, UnknownListError
from allowminer.analysis.interpreter.expansion import ExpandedCommand
from allowminer.analysis.interpreter.globbing import expand_glob
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.resolution.sed_awk import may_delete_lines
from allowminer.analysis.result import FILE_LIST, LIST_END, UNKNOWN, is_known
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command, ListItem, ShellBlock
lazy from allowminer.analysis.file_lists.find import FindExpression
lazy from allowminer.analysis.interpreter.protocol import Shell

MAX_VARIANTS = 40  # of a command that is analyzed once for each file
MAX_UNBATCHED_VARIANTS = 8  # so few are kept apart, since their output is then known better
MAX_LOOP_ITEMS = 100  # beyond these, the variable of a loop holds the list as one value

# The prefix, the index in `ResultBuilder.file_lists`, a mark if it is quoted, and the suffix.
_LIST_WORD = compile_lazily(
    rf"([^{UNKNOWN}]*){FILE_LIST}(\d+){LIST_END}({LIST_END}?)([^{UNKNOWN}]*)"
)
_XARGS_OPTION = compile_lazily(r"-[0rt]|--null|--no-run-if-empty|-[nP]\d+|-I.+")
_READ_COMMAND = compile_lazily(r"(?:IFS= )?read (?:-r )?([A-Za-z_]\w*)")
_TEXT_PROGRAMS = ("echo", "printf")

# The alternatives for one word of a command. Each is any number of words.
type Choices = list[tuple[str, ...]]


def _create_predictor(shell: Shell, start: int, stop: int | None = None) -> ListPredictor:
    """Return the predictor for the commands that were visited from index `start` to `stop`."""
    builder = shell.builder
    if not builder.is_top_level or not builder.is_strict_mode():
        raise UnknownListError
    visited = builder.visited_commands
    return ListPredictor(
        visited[start:stop],
        visited[:stop],
        list(builder.files.contents),
        shell.resolver.project.session_directory,
        shell.resolver.check_filesystem,
    )


def _check_list(file_list: FileList, *, is_split: bool) -> FileList:
    """Return `file_list` with at least one path. With `is_split`, blanks separate its paths."""
    paths = file_list.paths or (ANY_FILE,)
    is_ambiguous = not file_list.is_plain if is_split else not all(map(_is_operand, paths))
    if len(paths) > MAX_PATHS or is_ambiguous:
        raise UnknownListError
    return file_list._replace(paths=paths)


def _is_operand(path: str) -> bool:
    return path.isprintable() and path[0] not in "-+@:~=!"


def _store_list(shell: Shell, file_list: FileList) -> str:
    """Return the placeholder for `file_list`."""
    lists = shell.builder.file_lists
    if file_list not in lists:
        lists.append(file_list)
    return f"{FILE_LIST}{lists.index(file_list)}{LIST_END}"


def substitute_list(shell: Shell, body: Sequence[ListItem], start: int) -> str | None:
    """Return the placeholder for the output of `body`, which was visited from index `start`."""
    try:
        file_list = _check_list(_create_predictor(shell, start).predict_body(body), is_split=True)
    except UnknownListError:
        return None
    return None if file_list.separator == "\0" else _store_list(shell, file_list)


def _read_piped_list(shell: Shell, node: Command | ShellBlock, *, is_null: bool) -> FileList:
    """Return the list that `node` reads from the previous stage of its pipeline."""
    pipe = shell.builder.pipe_inputs.get(id(node))
    if not pipe or any(redirect.operator[0] == "<" for redirect in node.redirects):
        raise UnknownListError
    stages, start, stop = pipe
    file_list = _create_predictor(shell, start, stop).predict_body(stages)
    if file_list.separator != ("\0" if is_null else "\n"):
        raise UnknownListError
    return _check_list(file_list, is_split=not is_null)


def _list_iterations(shell: Shell, file_list: FileList) -> list[str]:
    """Return the values of the variable of a loop over `file_list`."""
    builder = shell.builder
    builder.may_match_new_file |= builder.loop_depth + builder.unordered_depth > 1
    if len(file_list.paths) <= MAX_LOOP_ITEMS:
        return list(file_list.paths)
    return [_store_list(shell, file_list._replace(is_single=True, may_be_empty=False))]


def expand_loop_item(shell: Shell, item: str, cwd: str) -> list[str]:
    """Return the values of a `for` loop's variable for `item`, which has a list's placeholder."""
    match = _LIST_WORD.fullmatch(item)
    if not match or match[1] or match[3] or match[4]:
        return [UNKNOWN]
    file_list = shell.builder.file_lists[int(match[2])]
    return [UNKNOWN] if _has_matching_glob(file_list, cwd) else _list_iterations(shell, file_list)


def _has_matching_glob(file_list: FileList, cwd: str) -> bool:
    """Return whether bash would expand a path of `file_list`, such as `app/[id]`, to others."""
    return any("[" in path and expand_glob(path, cwd) != [] for path in file_list.paths)


def predict_read_loop(shell: Shell, block: ShellBlock) -> tuple[str, list[str]] | None:
    """Return the variable of `LIST | while read NAME`, and its values."""
    condition = block.bodies[0]
    node = condition[0].node
    if len(condition) != 1 or condition[0].is_negated or not isinstance(node, Command):
        return None
    match = _READ_COMMAND.fullmatch(node.source)
    if not match or block.variable != "while":
        return None
    try:
        return match[1], _list_iterations(shell, _read_piped_list(shell, block, is_null=False))
    except UnknownListError:
        return None


def record_list_consumer(shell: Shell, expanded: ExpandedCommand) -> bool:
    """Record each command that `expanded` may run with a list, and return whether there is one.

    Otherwise the lists in its words are replaced by unknown text.
    """
    try:
        variants = _list_consumer_variants(shell, expanded)
    except UnknownListError:
        replaced = _build_variant(expanded, [_drop_lists(word) for word in expanded.words])
        expanded.words, expanded.glob_spans = replaced.words, replaced.glob_spans
        return False
    shell.builder.may_match_new_file |= shell.builder.is_unordered
    for variant in variants:
        variant.has_file_list = True
        shell.recorder.record_program(variant)
    return True


def _drop_lists(word: str) -> tuple[str, ...]:
    """Return `word` with its lists as unknown text. Without quotes, that is any number of words."""
    word = re.sub(rf"{FILE_LIST}\d+{LIST_END}{LIST_END}", UNKNOWN, word)
    return (UNKNOWN, UNKNOWN) if FILE_LIST in word else (word,)


def _list_consumer_variants(shell: Shell, expanded: ExpandedCommand) -> list[ExpandedCommand]:
    words = expanded.words
    if not words or words[0] in _TEXT_PROGRAMS:
        raise UnknownListError
    if any(FILE_LIST in word for word in words):
        return _list_variants(shell, expanded, [(word,) for word in words])
    if words[0] not in ("xargs", "find") or not is_known("".join((expanded.state.cwd, *words))):
        raise UnknownListError
    split_runner = _split_xargs if words[0] == "xargs" else _split_find
    own_words, inner_words = split_runner(shell, expanded)
    return [_build_variant(expanded, own_words), *_list_variants(shell, expanded, inner_words)]


def _split_xargs(shell: Shell, expanded: ExpandedCommand) -> tuple[Choices, Choices]:
    """Return the replacement of each word for `xargs` alone, and for the command that it runs."""
    words = expanded.words
    options, index = [], 1
    while index < len(words) and words[index][:1] == "-":
        word_count = 2 if words[index] in ("-n", "-P", "-I") else 1
        options.append("".join(words[index : index + word_count]))
        index += word_count
    if index >= len(words) or not all(map(_XARGS_OPTION.fullmatch, options)):
        raise UnknownListError
    spec = shell.resolver.catalog.find_spec(words[index])
    replacements = [option[2:] for option in options if option[:2] == "-I"]
    counts = [option for option in options if option[:2] == "-n"]
    if (spec and spec.any_operands) or (replacements and len(replacements + counts) > 1):
        raise UnknownListError  # the former needs no list, and versions differ on the latter
    is_null = "-0" in options or "--null" in options
    skips_empty = replacements or "-r" in options or "--no-run-if-empty" in options
    file_list = _read_piped_list(shell, expanded.command, is_null=is_null)._replace(
        is_single=bool(replacements) or counts == ["-n1"], may_be_empty=not skips_empty
    )
    placeholder = _store_list(shell, file_list) + LIST_END * bool(replacements)
    inner_words: Choices = [()] * index + [(word,) for word in words[index:]]
    if replacements:
        inner_words[index:] = [
            (word.replace(replacements[0], placeholder),) for word in words[index:]
        ]
    else:
        inner_words.append((placeholder,))
    return [("xargs",), *[()] * (len(words) - 1)], inner_words


def _split_find(shell: Shell, expanded: ExpandedCommand) -> tuple[Choices, Choices]:
    """Return the replacement of each word for `find` alone, and for its `-exec` or `-delete`."""
    words = expanded.words
    expression = FindExpression(words[1:])
    if expression.action not in ("-exec", "-delete"):
        raise UnknownListError
    start, stop = expression.action_span.start + 1, expression.action_span.stop + 1
    predictor = _create_predictor(shell, len(shell.builder.visited_commands))
    file_list = _check_list(
        predictor.predict_matches(expression, expanded.state.cwd), is_split=False
    )
    file_list = file_list._replace(is_single=words[stop - 1] == ";", may_be_empty=False)
    placeholder = _store_list(shell, file_list) + LIST_END
    own_words: Choices = [(word,) for word in words]
    own_words[start:stop] = [()] * (stop - start)
    if expression.action == "-delete":
        return own_words, [*[()] * len(words), ("rm",), (placeholder,)]
    return own_words, [
        (word.replace("{}", placeholder),) if start < index < stop - 1 else ()
        for index, word in enumerate(words)
    ]


def _list_variants(
    shell: Shell, expanded: ExpandedCommand, words: Choices
) -> list[ExpandedCommand]:
    """Return the commands that cover every value of the lists in `words`.

    Where each path is only an operand, one command has them all. Otherwise each list must have
    one path at most, and there is a command for each path.
    """
    flat_words = [word for replacement in words for word in replacement]
    if not flat_words or FILE_LIST in flat_words[0]:
        raise UnknownListError
    batches: list[Choices] = []
    singles: list[Choices] = []
    operands: list[str] = []
    is_single = True
    for replacement in words:
        word = "".join(replacement)
        if FILE_LIST not in word:
            batches.append([replacement])
            singles.append([replacement])
            continue
        file_list, paths, empty_choices = _expand_list_word(shell, word, expanded.state.cwd)
        batches.append([paths, *empty_choices])
        singles.append([*((path,) for path in paths), *empty_choices])
        operands += paths
        is_single &= file_list.is_single or len(paths) == 1
    batch_words = tuple(word for choices in batches for word in choices[0])
    call = shell.resolver.resolve_command(batch_words, expanded.state.cwd, in_script=False)
    _check_changes(call, operands)
    is_short = is_single and prod(map(len, singles)) <= MAX_UNBATCHED_VARIANTS
    if not is_short and _has_uniform_operands(call, operands):
        choices = batches
    elif is_single:
        choices = singles
    else:
        raise UnknownListError
    if prod(map(len, choices)) > MAX_VARIANTS:
        raise UnknownListError
    variants = [_build_variant(expanded, list(choice)) for choice in product(*choices)]
    return [variant for variant in variants if not _is_empty_removal(variant.words)]


def _check_changes(call: ResolvedCommand, operands: Sequence[str]) -> None:
    """Raise if `call` may damage one of `operands` in a way that its paths do not show."""
    if call.spec and call.spec.effect == "move":
        raise UnknownListError  # one moved file may replace another
    written_paths = {use.text for use in call.paths if use.access == "write"}.intersection(operands)
    if any(_is_binary_file(path, call.cwd) for path in written_paths):
        raise UnknownListError  # `sed -i` would corrupt it
    is_sed_edit = written_paths and call.spec and call.spec.inspect == "sed"
    if is_sed_edit and any(map(may_delete_lines, set(call.words) - written_paths)):
        raise UnknownListError  # in files that the command does not name


def _expand_list_word(
    shell: Shell, word: str, cwd: str
) -> tuple[FileList, tuple[str, ...], Choices]:
    """Return the list in `word`, the value of `word` for each path, and its value for no path."""
    match = _LIST_WORD.fullmatch(word)
    if not match:
        raise UnknownListError
    prefix, index, is_quoted, suffix = match.groups()
    file_list = shell.builder.file_lists[int(index)]
    is_one_word = file_list.separator != " " and (file_list.is_single or len(file_list.paths) == 1)
    if (prefix or suffix) and not is_one_word:
        raise UnknownListError
    if not is_quoted and _has_matching_glob(file_list, cwd):
        raise UnknownListError
    paths = tuple(prefix + path + suffix for path in file_list.paths)
    empty_choice = (prefix + suffix,) if prefix or suffix or is_quoted else ()
    return file_list, paths, [empty_choice] * file_list.may_be_empty


def _has_uniform_operands(call: ResolvedCommand, operands: Sequence[str]) -> bool:
    """Return whether `call` treats each of `operands` as a file, whatever its position."""
    spec = call.spec
    if not spec or call.runs or spec.one_input or spec.effect in ("copy", "convert"):
        return False
    is_known_safe = spec.category != "git" or spec.name == "git add"
    if call.program_risk.risk != "read" and not (call.program_risk.is_safe and is_known_safe):
        return False
    other_words = Counter(call.words) - Counter(call.arguments.operands)
    paths = {use.text for use in call.paths}
    return other_words.keys().isdisjoint(operands) and paths.issuperset(operands)


def _is_binary_file(path: str, cwd: str) -> bool:
    if not filesystem.is_file(path, cwd):
        return False
    try:
        with open(filesystem.to_native_path(path, cwd), "rb") as file:
            return b"\0" in file.read(8000)
    except OSError as error:
        raise UnknownListError from error


def _is_empty_removal(words: Sequence[str]) -> bool:
    return words[0] == "rm" and all(re.fullmatch("-[rRfv]+", word) for word in words[1:])


def _build_variant(expanded: ExpandedCommand, replacements: Choices) -> ExpandedCommand:
    """Return a copy of `expanded` in which each word has its replacement."""
    variant = copy.copy(expanded)
    variant.words = tuple(word for replacement in replacements for word in replacement)
    offsets = [0, *accumulate(map(len, replacements))]
    spans = (range(offsets[span.start], offsets[span.stop]) for span in expanded.glob_spans)
    variant.glob_spans = [span for span in spans if span]
    return variant
