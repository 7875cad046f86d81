"""The functions and methods that read, list, write and remove files."""

import os

from allowminer.analysis.python import containers, paths
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.result import Access
from allowminer.analysis.python.values import (
    ANY_NAME,
    DATA,
    NONE,
    UNKNOWN_TEXT,
    CallArguments,
    ContainerValue,
    Kind,
    Library,
    Text,
    Value,
    as_path,
    get_exact_texts,
    is_always_false,
    make_constant,
    merge_values,
    to_value,
)
from allowminer.analysis.result import RANDOM

_TEMPORARY_PATH = make_constant(f"/tmp/{RANDOM}")
_GLOBSTAR = Text("**", "glob")
_PATH_KEYWORDS = ("file", "path", "name", "filename", "fname", "fp", "source", "filepath_or_buffer")
# Each of these makes a function open something other than the path, or run what it reads.
_UNSAFE_KEYWORDS = frozenset(
    "opener dir_fd src_dir_fd dst_dir_fd allow_pickle storage_options copy_function cfile "
    "onerror onexc fileobj parser engine filesystem followlinks recurse_symlinks".split()
)

_ACCESS_BY_METHOD: dict[str, Access] = {
    **dict.fromkeys("read_text read_bytes".split(), "read"),
    **dict.fromkeys("write_text write_bytes touch mkdir".split(), "write"),
    **dict.fromkeys("unlink rmdir".split(), "remove"),
    **dict.fromkeys("exists is_file is_dir is_symlink stat lstat".split(), "list"),
}
_TRANSFER_METHODS = "rename replace move move_into copy copy_into".split()
PATH_METHODS = frozenset(
    [*_ACCESS_BY_METHOD, *_TRANSFER_METHODS, *"open glob rglob iterdir".split()]
)


def _check_keywords(program: Program, call: CallArguments) -> None:
    if call.has_unpacked:
        program.add_unresolved("unsupported", "arguments from * or **")
    for name in _UNSAFE_KEYWORDS.intersection(call.keywords):
        if not is_always_false(call.keywords[name]):
            program.add_unresolved("unsupported", name)
    program.mark_escaped(*call.values)


def _record_open(program: Program, path: Value, mode: Value, subject: str) -> Value:
    mode_characters = "".join(get_exact_texts(mode) or ["r+"])
    if "r" in mode_characters or not set(mode_characters) & set("wax"):
        program.record_path_use(path, "read", subject)
    if set(mode_characters) & set("wax+"):
        is_append = set(mode_characters).isdisjoint("wr")
        program.record_path_use(path, "write", subject, is_append=is_append)
    if "+" in mode_characters:  # `w+` reads only after it has truncated
        program.record_path_use(path, "read", subject)
    return DATA


def call_path_method(program: Program, text: Text, name: str, call: CallArguments) -> Value:
    _check_keywords(program, call)
    path = to_value(text)
    if name in _ACCESS_BY_METHOD:
        program.record_path_use(path, _ACCESS_BY_METHOD[name], name)
        return DATA
    if name == "open":
        return _record_open(
            program, path, call.get_argument(0, "mode", default=make_constant("r")), name
        )
    if name in _TRANSFER_METHODS:
        target = call.get_argument(0, "target", "target_dir")
        if name.endswith("_into"):
            target = paths.join_values([target, paths.get_property(text, "name")])
        if name.startswith("copy"):  # the source may be a directory
            program.record_path_use(path, "read", name, is_recursive=True)
            program.record_path_use(target, "write", name, is_recursive=True)
            program.add_unresolved("unknown_read", f"{name}, which follows links")
        else:
            _record_move(program, path, target, name)
        return paths.to_path_objects(target)
    parts = [path]
    if name == "rglob":
        parts.append(to_value(_GLOBSTAR))
    parts.append(_to_globs(call.get_argument(0, "pattern", default=make_constant("*"))))
    if "case_sensitive" in call.keywords:
        program.add_unresolved("unsupported", "case_sensitive")
    matches = paths.join_values(parts)
    program.record_path_use(matches, "list", name)
    return containers.make_container(call.site, paths.to_path_objects(matches))


def _to_globs(value: Value) -> Value:
    globs = []
    for text in map(as_path, value):
        if text.certainty == "exact" and any(wildcard in text.value for wildcard in "*?["):
            text = Text(text.value, "glob")
        elif text.certainty == "glob" and "[" in text.value:  # its escapes would be read twice
            text = _unescape_wildcards(text)
        globs.append(text)
    return frozenset(globs)


def _unescape_wildcards(text: Text) -> Text:
    pattern = text.value.replace("[*]", "*").replace("[?]", "?")
    if "[" in pattern:
        return UNKNOWN_TEXT
    return Text(pattern, "glob")


def _record_move(program: Program, source: Value, target: Value, subject: str) -> None:
    """Record a move. `source` may be a directory, whose tree becomes readable under `target`."""
    program.record_path_use(source, "read", subject, is_recursive=True)
    program.record_path_use(source, "remove", subject)
    program.record_path_use(target, "write", subject)


def _make_access_handler(
    access: Access, subject: str, *, is_recursive: bool = False
) -> CallHandler:
    def handle(program: Program, call: CallArguments) -> Value:
        _check_keywords(program, call)
        if len(call.positional) > 2:
            program.add_unresolved("unsupported", f"options of {subject}")
        program.record_path_use(
            call.get_argument(0, *_PATH_KEYWORDS), access, subject, is_recursive=is_recursive
        )
        return DATA

    return handle


def _handle_open(program: Program, call: CallArguments) -> Value:
    _check_keywords(program, call)
    if len(call.positional) > 6:
        program.add_unresolved("unsupported", "opener")
    mode = call.get_argument(1, "mode", default=make_constant("r"))
    return _record_open(program, call.get_argument(0, *_PATH_KEYWORDS), mode, "open")


def _handle_library_read(program: Program, call: CallArguments) -> Value:
    """Record a read by a function that also accepts a file object or a URL, and may expand `~`."""
    _check_keywords(program, call)
    if len(call.positional) > 1 or not {"mode", "mmap_mode"}.isdisjoint(call.keywords):
        modes = get_exact_texts(call.get_argument(1, "mode", "mmap_mode"))
        if modes != ["r"] or len(call.positional) > 2:
            program.add_unresolved("unsupported", "a mode other than reading")
    source = call.get_argument(0, "path_or_buf", *_PATH_KEYWORDS)
    if source != to_value(Library("sys.stdin")):
        record_library_path(program, source, "read")
    return DATA


def record_library_path(program: Program, value: Value, access: Access) -> None:
    for text in map(as_path, value):
        if text.value.startswith("~") or "://" in text.value or "::" in text.value:
            text = UNKNOWN_TEXT
        program.record_path_use([text], access, "a library's file")


def _handle_xml_parse(program: Program, call: CallArguments) -> Value:
    _handle_library_read(program, call)
    return to_value(Kind.XML_TREE)


def _handle_compile(program: Program, call: CallArguments) -> Value:
    """Record a read of the `filename` argument, because a syntax error prints a line of it."""
    program.mark_escaped(*call.values)
    for text in map(as_path, call.get_argument(1, "filename", default=make_constant("<text>"))):
        if text.certainty != "exact" or not text.value.startswith("<") or "/" in text.value:
            program.record_path_use([text], "read", "filename")
    return DATA


def _handle_glob(program: Program, call: CallArguments) -> Value:
    _check_keywords(program, call)
    globs = _to_globs(call.get_argument(0, "pathname"))
    root = call.get_argument(None, "root_dir", default=make_constant(""))
    program.record_path_use(paths.join_values([root, globs]), "list", "glob")
    return containers.make_container(call.site, globs)


def _handle_listdir(program: Program, call: CallArguments) -> Value:
    _check_keywords(program, call)
    program.record_path_use(
        call.get_argument(0, "path", default=make_constant(".")), "list", "listdir"
    )
    return containers.make_container(call.site, to_value(ANY_NAME))


def _handle_walk(program: Program, call: CallArguments) -> Value:
    """Record an `os.walk`, which also descends into names added to its list of subdirectories."""
    _check_keywords(program, call)
    root = call.get_argument(0, "top")
    program.record_path_use(root, "list", "walk", is_recursive=True)
    subdirectories = ContainerValue((call.site, "directories"), (to_value(ANY_NAME),))
    if (
        not program.get_added_items(subdirectories) <= to_value(ANY_NAME)
        or len(call.positional) > 2
    ):
        program.add_unresolved("unknown_read", "walk")
    directories = merge_values([root, paths.join_values([root, to_value(_GLOBSTAR)])])
    directories = frozenset(map(as_path, directories))
    file_names = containers.make_container((call.site, "files"), to_value(ANY_NAME))
    return containers.make_container(
        call.site, containers.make_tuple(directories, to_value(subdirectories), file_names)
    )


def _handle_rename(program: Program, call: CallArguments) -> Value:
    _check_keywords(program, call)
    _record_move(program, call.get_argument(0, "src"), call.get_argument(1, "dst"), "rename")
    return DATA


def _make_copy_handler(*, removes_source: bool, into_directory: bool) -> CallHandler:
    def handle(program: Program, call: CallArguments) -> Value:
        _check_keywords(program, call)
        if len(call.positional) > 2 or "follow_symlinks" in call.keywords:
            program.add_unresolved("unsupported", "options of shutil")
        source = call.get_argument(0, "src")
        target = call.get_argument(1, "dst")
        if into_directory:
            names = paths.HANDLERS["os.path.basename"](program, CallArguments(call.site, (source,)))
            target |= paths.join_values([target, names])
        if removes_source:
            _record_move(program, source, target, "move")
        else:
            program.record_path_use(source, "read", "copy")
            program.record_path_use(target, "write", "copy")
        return DATA

    return handle


def _handle_copytree(program: Program, call: CallArguments) -> Value:
    program.record_path_use(call.get_argument(0, "src"), "read", "copytree", is_recursive=True)
    program.record_path_use(call.get_argument(1, "dst"), "write", "copytree", is_recursive=True)
    program.mark_escaped(*call.values)
    return program.add_unresolved("unknown_read", "copytree, which follows links")


def _make_tempfile_handler(result: Value) -> CallHandler:
    def handle(program: Program, call: CallArguments) -> Value:
        _check_keywords(program, call)
        affixes = [
            call.get_argument(None, name, default=make_constant(""))
            for name in ("prefix", "suffix")
        ]
        names = get_exact_texts(merge_values(affixes))
        if call.positional or "dir" in call.keywords or names is None or "/" in "".join(names):
            return program.add_unresolved("unknown_write", "tempfile")
        program.record_path_use(_TEMPORARY_PATH, "write", "tempfile")
        return result

    return handle


def enter_context(program: Program, value: Value) -> Value:
    """Return the value that `with value as name` binds to `name`."""
    if value == to_value(Kind.TEMPORARY_DIRECTORY):
        return _TEMPORARY_PATH
    return program.mark_escaped(value)


def _handle_chdir(program: Program, call: CallArguments) -> Value:
    """Record a new working directory. A relative one is unresolved, because the call may repeat."""
    for text in map(as_path, call.get_argument(0, "path")):
        if text.certainty != "exact" or not os.path.isabs(text.value):
            return program.add_unresolved("unknown_read", "chdir")
        program.record_path_use([text], "list", "chdir")
        program.store_value(to_value(text), "working directories")
        program.store_value(to_value(text), "module directories")
    return NONE


HANDLERS: dict[str, CallHandler] = {
    **dict.fromkeys("open io.open codecs.open gzip.open bz2.open lzma.open".split(), _handle_open),
    **dict.fromkeys(
        """PIL.Image.open numpy.load numpy.loadtxt numpy.genfromtxt pandas.read_csv
        pandas.read_json pandas.read_table zipfile.ZipFile py_compile.compile
        xml.dom.minidom.parse""".split(),
        _handle_library_read,
    ),
    **{
        f"os.{name}": _make_access_handler("list", name)
        for name in """stat path.exists path.isfile path.isdir path.islink path.getsize
        path.getmtime path.lexists""".split()
    },
    **{f"os.{name}": _make_access_handler("write", name) for name in ("mkdir", "makedirs")},
    **{
        f"os.{name}": _make_access_handler("remove", name) for name in ("remove", "unlink", "rmdir")
    },
    **dict.fromkeys(("glob.glob", "glob.iglob"), _handle_glob),
    **dict.fromkeys(("os.rename", "os.replace"), _handle_rename),
    **dict.fromkeys(("ast.parse", "compile"), _handle_compile),
    **dict.fromkeys(
        ("shutil.copy", "shutil.copy2"),
        _make_copy_handler(removes_source=False, into_directory=True),
    ),
    "shutil.copyfile": _make_copy_handler(removes_source=False, into_directory=False),
    "shutil.move": _make_copy_handler(removes_source=True, into_directory=True),
    "shutil.copytree": _handle_copytree,
    "shutil.rmtree": _make_access_handler("remove", "rmtree", is_recursive=True),
    "os.listdir": _handle_listdir,
    "os.walk": _handle_walk,
    "os.chdir": _handle_chdir,
    "xml.etree.ElementTree.parse": _handle_xml_parse,
    "tempfile.mkdtemp": _make_tempfile_handler(_TEMPORARY_PATH),
    "tempfile.NamedTemporaryFile": _make_tempfile_handler(DATA),
    "tempfile.TemporaryDirectory": _make_tempfile_handler(to_value(Kind.TEMPORARY_DIRECTORY)),
}
