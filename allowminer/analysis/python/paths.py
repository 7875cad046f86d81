"""Abstract path construction with `pathlib` and `os.path`. No function here opens a file."""

import os
import posixpath
from collections.abc import Callable, Sequence

from allowminer import config_paths
from allowminer.analysis.python import containers, strings
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.values import (
    ANY_NAME,
    DATA,
    UNKNOWN_TEXT,
    CallArguments,
    ContainerValue,
    PathObject,
    Text,
    Value,
    as_path,
    concatenate_texts,
    make_constant,
    map_combinations,
    merge_values,
    to_value,
)

PROPERTIES = frozenset("parent parents name stem suffix".split())
METHODS = frozenset(
    "absolute as_posix expanduser joinpath resolve with_name with_stem with_suffix".split()
)


def join_path_texts(parts: Sequence[Text]) -> Text:
    result = Text("")
    for part in parts:
        if part.value.startswith("/") or not result.value:
            result = part
        elif result.value.endswith("/"):
            result = concatenate_texts([result, part])
        else:
            result = concatenate_texts([result, Text("/"), part])
    return result


def join_values(values: Sequence[Value]) -> Value:
    return map_combinations(
        values,
        lambda *combination: to_value(join_path_texts([as_path(item) for item in combination])),
    )


def to_path_objects(value: Value) -> Value:
    return frozenset(PathObject(_normalize_pure_path(as_path(item))) for item in value)


def _normalize_pure_path(text: Text) -> Text:
    if text.certainty == "partial":
        return UNKNOWN_TEXT
    return Text(_join_pure_path(*_split_pure_path(text.value)), text.certainty)


def _split_pure_path(path: str) -> tuple[str, list[str]]:
    """Return the root and components of `path`, as in `PurePosixPath`, which is slow to import."""
    _, root, relative_path = posixpath.splitroot(path)
    return root, [part for part in relative_path.split("/") if part not in ("", ".")]


def _join_pure_path(root: str, parts: list[str]) -> str:
    return root + "/".join(parts) or "."


def _get_pure_property(path: str, name: str) -> str:
    """Return the `parent`, `name`, `stem` or `suffix` of `path`."""
    root, parts = _split_pure_path(path)
    if name == "parent":
        return _join_pure_path(root, parts[:-1])
    file_name = "".join(parts[-1:])
    stem, suffix = posixpath.splitext(file_name)
    return {"name": file_name, "stem": stem, "suffix": suffix}[name]


def _transform_path(text: Text, transform: Callable[[str], str]) -> Text:
    """Return `transform` applied to `text`. It must work per component, and so also on a glob."""
    if text.certainty == "partial" or (text.certainty == "glob" and _ends_with_globstar(text)):
        return UNKNOWN_TEXT
    return Text(transform(text.value), text.certainty)


def _ends_with_globstar(text: Text) -> bool:
    return "**" in text.value.rstrip("/").rpartition("/")[2]


def _get_parent(text: Text) -> Text:
    return _transform_path(text, lambda path: _get_pure_property(path, "parent"))


def get_property(text: Text, name: str) -> Value:
    if name == "parent":
        return to_value(PathObject(_get_parent(text)))
    if name == "parents":
        parents = [_get_parent(text)]
        while _get_parent(parents[-1]) != parents[-1]:
            parents.append(_get_parent(parents[-1]))
        items = tuple(to_value(PathObject(parent)) for parent in parents)
        return to_value(ContainerValue(None, items, is_ordered=text.certainty == "exact"))
    if name != "name" and text.certainty == "glob":
        return to_value(ANY_NAME)
    return to_value(_transform_path(text, lambda path: _get_pure_property(path, name)))


def call_method(program: Program, text: Text, name: str, call: CallArguments) -> Value:
    path = to_value(text)
    if name == "as_posix":
        return path
    if name == "joinpath":
        return to_path_objects(join_values([path, *_list_positional(call)]))
    if name == "absolute":
        return to_path_objects(_make_absolute(program, path))
    if name == "resolve":
        return to_path_objects(_resolve_links(program, path))
    if name == "expanduser":
        return to_path_objects(_expand_user(path))
    stem = get_property(text, "stem")
    suffix = get_property(text, "suffix")
    replacement = call.get_argument(0, "name", "stem", "suffix")
    parts = {
        "with_name": [replacement],
        "with_stem": [replacement, suffix],
        "with_suffix": [stem, replacement],
    }[name]
    return to_path_objects(
        join_values([to_value(_get_parent(text)), strings.concatenate_values(parts)])
    )


def _list_positional(call: CallArguments) -> list[Value]:
    if call.has_unpacked:
        return [*call.positional, DATA]
    return list(call.positional)


def _get_cwd(program: Program) -> Value:
    return merge_values(map(make_constant, program.working_directories))


def _make_absolute(program: Program, paths: Value) -> Value:
    return join_values([_get_cwd(program), paths])


def _resolve_links(program: Program, paths: Value) -> Value:
    """Return the real paths of `paths`. A glob's is unknown, because any match may be a link."""
    results = []
    for text in map(as_path, _make_absolute(program, paths)):
        if text.certainty == "exact" and "\0" not in text.value:
            results.append(make_constant(program.query(os.path.realpath, text.value)))
        else:
            results.append(DATA)
    return merge_values(results)


def _expand_user(paths: Value) -> Value:
    results = []
    for text in map(as_path, paths):
        if text.value == "~" or text.value.startswith("~/"):
            text = concatenate_texts(
                [Text(config_paths.get_home_dir()), Text(text.value[1:], text.certainty)]
            )
        elif text.value.startswith("~"):
            text = UNKNOWN_TEXT
        results.append(to_value(text))
    return merge_values(results)


def _normalize_paths(paths: Value) -> Value:
    results = []
    for text in map(as_path, paths):
        if text.certainty == "glob" and "**" in text.value and ".." in text.value:
            text = UNKNOWN_TEXT
        results.append(to_value(_transform_path(text, os.path.normpath)))
    return merge_values(results)


def _get_path_argument(call: CallArguments) -> Value:
    return call.get_argument(0, "path", "p", "filename")


def _make_transform_handler(transform: Callable[[str], str]) -> CallHandler:
    def handle(program: Program, call: CallArguments) -> Value:
        return frozenset(
            _transform_path(as_path(item), transform) for item in _get_path_argument(call)
        )

    return handle


def _handle_split(program: Program, call: CallArguments) -> Value:
    directory = _make_transform_handler(os.path.dirname)(program, call)
    return containers.make_tuple(
        directory, _make_transform_handler(os.path.basename)(program, call)
    )


def _handle_splitext(program: Program, call: CallArguments) -> Value:
    results = []
    for text in map(as_path, _get_path_argument(call)):
        if text.certainty == "glob":
            root = to_value(join_path_texts([_transform_path(text, os.path.dirname), ANY_NAME]))
            results.append(containers.make_tuple(root, to_value(ANY_NAME)))
        else:
            root = to_value(_transform_path(text, lambda path: os.path.splitext(path)[0]))
            extension = to_value(_transform_path(text, lambda path: os.path.splitext(path)[1]))
            results.append(containers.make_tuple(root, extension))
    return merge_values(results)


HANDLERS: dict[str, CallHandler] = {
    "pathlib.Path": lambda program, call: to_path_objects(join_values(_list_positional(call))),
    "pathlib.Path.cwd": lambda program, call: to_path_objects(_get_cwd(program)),
    "pathlib.Path.home": lambda program, call: to_path_objects(
        make_constant(config_paths.get_home_dir())
    ),
    "os.getcwd": lambda program, call: _get_cwd(program),
    "os.fspath": lambda program, call: frozenset(map(as_path, _get_path_argument(call))),
    "os.path.join": lambda program, call: join_values(_list_positional(call)),
    "os.path.abspath": lambda program, call: _normalize_paths(
        _make_absolute(program, _get_path_argument(call))
    ),
    "os.path.normpath": lambda program, call: _normalize_paths(_get_path_argument(call)),
    "os.path.realpath": lambda program, call: _resolve_links(program, _get_path_argument(call)),
    "os.path.expanduser": lambda program, call: _expand_user(_get_path_argument(call)),
    "os.path.relpath": lambda program, call: DATA,
    "os.path.dirname": _make_transform_handler(os.path.dirname),
    "os.path.basename": _make_transform_handler(os.path.basename),
    "os.path.split": _handle_split,
    "os.path.splitext": _handle_splitext,
}
