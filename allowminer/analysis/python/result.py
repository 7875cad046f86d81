"""The effects of a Python program. With nothing unresolved, it has no others but printing."""

from typing import Literal

from allowminer.named_tuple import NamedTuple

INLINE_PATH = "<text>"  # the path of a program that is no file

type Access = Literal["read", "list", "write", "remove"]  # `list` reads only names, sizes and dates

# In a `glob`, `*` matches a leading dot too, and `**` matches any number of directories.
# A `tree` is a directory with all its descendants. Its path may be a glob.
# `end` is a write to a file that keeps its content, and `unread` one that precedes any read of it.
type Extent = Literal["file", "glob", "tree", "end", "unread"]

type DestructiveKind = Literal[
    "removes_tree",  # at an unknown path
    "destroys_data",  # in a database or a cloud service
    "kills_process",
    "publishes",  # uploads, deploys or sends mail
]

type UnresolvedConstructKind = Literal[
    "unreadable",  # a file is missing or does not parse
    "unknown_module",
    "shadowed_module",  # a file in the project shadows a library's module
    "unknown_name",  # a function or attribute that is not on the allowlist
    "passed_on",  # a function such as `open` escapes to where it cannot be tracked
    "unsupported",  # a feature of the language, or an argument of a known function
    "unknown_read",
    "unknown_write",
    "unknown_command",
    "unknown_host",
    "too_large",
]
# An earlier kind often causes the later ones. `typing.get_args` is too slow to import.
REPORTING_ORDER = """unreadable unknown_module shadowed_module unknown_name passed_on unsupported
    unknown_read unknown_write unknown_command unknown_host too_large""".split()


class PythonPathUse(NamedTuple):
    path: str  # absolute. Links and `..` are not resolved
    access: Access
    extent: Extent


class SubprocessCommand(NamedTuple):
    """A command that the program runs. Unknown parts are `${UNKNOWN}`, and are also unresolved."""

    text: str
    cwd: str


class HttpCall(NamedTuple):
    url: str
    method: str
    sends_data: bool = False  # a body, headers or parameters


class DestructiveCall(NamedTuple):
    kind: DestructiveKind
    subject: str


class UnresolvedConstruct(NamedTuple):
    kind: UnresolvedConstructKind
    subject: str


class PythonAnalysis(NamedTuple):
    paths: tuple[PythonPathUse, ...]
    commands: tuple[SubprocessCommand, ...]
    hosts: tuple[HttpCall, ...]
    variables: tuple[str, ...]  # the environment variables that it reads. `*` is any
    destructive_calls: tuple[DestructiveCall, ...]
    unresolved: tuple[UnresolvedConstruct, ...]
    sources: tuple[str, ...]  # the files that were read as code
    # Each of `unresolved` with the path of the module that has it, or "" if no one module does.
    unresolved_by_module: tuple[tuple[str, UnresolvedConstruct], ...]


def _get_priority_key(construct: UnresolvedConstruct) -> tuple[int, str]:
    return REPORTING_ORDER.index(construct.kind), construct.subject


class EffectCollector:
    def __init__(self) -> None:
        self.paths: set[PythonPathUse] = set()
        self.commands: dict[SubprocessCommand, None] = {}  # in the order of the code
        self.hosts: set[HttpCall] = set()
        self.variables: set[str] = set()
        self.destructive_calls: set[DestructiveCall] = set()
        self.unresolved: set[tuple[str, UnresolvedConstruct]] = set()  # with the module's path
        self.sources: set[str] = set()

    def merge(self, other: EffectCollector) -> None:
        self.paths |= other.paths
        self.commands |= other.commands
        self.hosts |= other.hosts
        self.variables |= other.variables
        self.destructive_calls |= other.destructive_calls
        self.unresolved |= other.unresolved
        self.sources |= other.sources

    def build_result(self) -> PythonAnalysis:
        return PythonAnalysis(
            tuple(sorted(self.paths)),
            tuple(self.commands),
            tuple(sorted(self.hosts)),
            tuple(sorted(self.variables)),
            tuple(sorted(self.destructive_calls)),
            tuple(sorted({construct for _, construct in self.unresolved}, key=_get_priority_key)),
            tuple(sorted(self.sources)),
            tuple(sorted(self.unresolved)),
        )
