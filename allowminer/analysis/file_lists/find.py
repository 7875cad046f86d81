"""Evaluates the expression of `find` against the disk."""

import os
import posixpath
import stat
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from allowminer.analysis import filesystem
from allowminer.analysis.file_lists.result import MAX_VISITED_ENTRIES, UnknownListError
from allowminer.named_tuple import NamedTuple

_ACTIONS = ("-print", "-print0", "-delete", "-exec")
_NAME_TESTS = ("-name", "-iname", "-path", "-ipath", "-wholename")
_FILE_TYPES = {"f": stat.S_IFREG, "d": stat.S_IFDIR, "l": stat.S_IFLNK}
# The tests that are not evaluated, with the number of their arguments.
_UNDECIDED_TESTS = {
    **dict.fromkeys("-mtime -mmin -ctime -cmin -newer -newermt -size -perm -user".split(), 1),
    **dict.fromkeys(("-regex", "-iregex"), 1),
    **dict.fromkeys(("-empty", "-executable", "-readable"), 0),
}


class Entry(NamedTuple):
    path: str  # as `find` prints it
    file_type: int
    depth: int
    is_certain: bool = True  # the evaluation certainly reaches the test that gets this entry


type Test = Callable[[Entry], bool | None]  # None if the result is unknown


def walk_tree(root: str, cwd: str, should_descend: Callable[[Entry], bool]) -> Iterator[Entry]:
    """Yield `root` and the entries below it, without following links.

    `should_descend` is called for a directory after it was yielded.
    """
    pending = [(root, 0)] if filesystem.exists(root, cwd) else []
    entry_count = 0
    while pending:
        path, depth = pending.pop()
        native_path = filesystem.to_native_path(path, cwd)
        try:
            entry = Entry(path, stat.S_IFMT(os.lstat(native_path).st_mode), depth)
            yield entry
            is_entered = entry.file_type == stat.S_IFDIR and should_descend(entry)
            names = os.listdir(native_path) if is_entered else []
        except OSError as error:
            raise UnknownListError from error
        entry_count += len(names)
        if entry_count > MAX_VISITED_ENTRIES:
            raise UnknownListError
        pending += [(posixpath.join(path, name), depth + 1) for name in names]


class FindExpression:
    """The parsed arguments of `find`. They may have one action, and only known tests."""

    def __init__(self, arguments: Sequence[str]) -> None:
        roots = list(takewhile(lambda word: word[:1] not in "-(!", arguments))
        self.roots = roots or ["."]
        self.action = ""
        self.action_span = range(0)  # its indexes in `arguments`
        self.name_pattern = ""  # the value of the last `-name`
        self._argument_count = len(arguments)
        self._words = deque(arguments[len(roots) :])
        self._depths = {"-mindepth": 0, "-maxdepth": MAX_VISITED_ENTRIES}
        self._matches: list[str] = []
        self._pruned_paths: set[str] = set()
        self._test: Test = self._parse_alternatives() if self._words else lambda _: True
        if self._words:
            raise UnknownListError

    def list_matches(self, cwd: str) -> list[str]:
        """Return the paths for which the action may run."""
        for root in self.roots:
            self._pruned_paths.clear()
            for entry in walk_tree(root, cwd, self._should_descend):
                is_tested = entry.depth >= self._depths["-mindepth"]
                if is_tested and self._test(entry) is not False and not self.action:
                    self._matches.append(entry.path)
        return self._matches

    def _should_descend(self, entry: Entry) -> bool:
        # `-delete` visits a directory after its content, so `-prune` has no effect.
        is_pruned = entry.path in self._pruned_paths and self.action != "-delete"
        return entry.depth < self._depths["-maxdepth"] and not is_pruned

    def _pop_word(self) -> str:
        if not self._words:
            raise UnknownListError
        return self._words.popleft()

    def _consume_any(self, *words: str) -> bool:
        return bool(self._words and self._words[0] in words and self._words.popleft())

    def _parse_alternatives(self) -> Test:
        tests = [self._parse_conjunction()]
        while self._consume_any("-o", "-or"):
            tests.append(self._parse_conjunction())
        return _combine_tests(tests, stop_result=True)

    def _parse_conjunction(self) -> Test:
        tests = [self._parse_primary()]
        while self._words and self._words[0] not in ("-o", "-or", ")"):
            self._consume_any("-a", "-and")
            tests.append(self._parse_primary())
        return _combine_tests(tests, stop_result=False)

    def _parse_primary(self) -> Test:
        word = self._pop_word()
        if word in ("!", "-not"):
            test = self._parse_primary()
            return lambda entry: {True: False, False: True, None: None}[test(entry)]
        if word == "(":
            test = self._parse_alternatives()
            self._pop_word()
            return test
        if word in _ACTIONS and not self.action:
            return self._parse_action(word)
        if word == "-prune":
            return self._prune_entry
        if word in _UNDECIDED_TESTS:
            for _ in range(_UNDECIDED_TESTS[word]):
                self._pop_word()
            return lambda _: None
        value = self._pop_word()
        if word in self._depths and value.isdecimal():
            self._depths[word] = int(value)
            return lambda _: True
        if word == "-type" and value in _FILE_TYPES:
            return lambda entry: entry.file_type == _FILE_TYPES[value]
        if word not in _NAME_TESTS:
            raise UnknownListError
        if word == "-name":
            self.name_pattern = value
        elif word != "-iname" and any(root.endswith("/") for root in self.roots):
            return lambda _: None  # some versions double the slash after such a root
        return lambda entry: _match_name(entry.path, word, value)

    def _parse_action(self, action: str) -> Test:
        start = self._argument_count - len(self._words) - 1
        previous_word = ""
        while action == "-exec" and (word := self._pop_word()) != ";":
            if (previous_word, word) == ("{}", "+"):
                break
            previous_word = word
        self.action = action
        self.action_span = range(start, self._argument_count - len(self._words))
        return lambda entry: self._matches.append(entry.path)

    def _prune_entry(self, entry: Entry) -> bool:
        if entry.is_certain:
            self._pruned_paths.add(entry.path)
        return True


def _combine_tests(tests: Sequence[Test], *, stop_result: bool) -> Test:
    """Return the test that evaluates `tests` until one of them has `stop_result`."""

    def evaluate(entry: Entry) -> bool | None:
        is_decided = True
        for test in tests:
            result = test(entry if is_decided else entry._replace(is_certain=False))
            if result is stop_result:
                return result
            is_decided &= result is not None
        return not stop_result if is_decided else None

    return evaluate


def _match_name(path: str, test: str, pattern: str) -> bool | None:
    """Return the result of a test such as `-name`, or None where versions of `find` differ."""
    if "[" in pattern or "\\" in pattern or not (path + pattern).isascii():
        return None
    text = posixpath.basename(path.rstrip("/")) if test in ("-name", "-iname") else path
    if test.startswith("-i"):
        text, pattern = text.lower(), pattern.lower()
    return fnmatchcase(text, pattern)
