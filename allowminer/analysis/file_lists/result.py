"""The type of a predicted list of files, and the limits of a prediction."""

from typing import Literal

from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple

MAX_PATHS = 2000
MAX_VISITED_ENTRIES = 30_000
ANY_FILE = "any-file"  # the path of a list that is empty, or that is not looked up on disk

# No shell or `xargs` splits or unquotes it, and no program takes it for an option.
_PLAIN_PATH = compile_lazily(r"(?![-+@:~=!])[\w./@+,=:~%#$()\[\]-]+")


class UnknownListError(Exception):
    """The output of a command is not a list of files that can be predicted."""


class FileList(NamedTuple):
    """An upper bound on a list of files: the real list has any of `paths`, in any order."""

    paths: tuple[str, ...]
    separator: Literal["\n", "\0", " "] = "\n"
    is_single: bool = False  # it has one path at most
    may_be_empty: bool = True

    @property
    def is_plain(self) -> bool:
        return all(path.isascii() and _PLAIN_PATH.fullmatch(path) for path in self.paths)
