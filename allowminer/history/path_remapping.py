"""Remapping of the paths in calls to the current location of their project."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property, lru_cache

import msgspec

from allowminer import config_paths
from allowminer.claude_code.transcripts import recorded_paths
from allowminer.claude_code.transcripts.calls import COMMAND_TOOLS, FILE_TOOLS, ToolCall
from allowminer.history import checkout_layouts
from allowminer.history.checkout_mapping import CheckoutMapping

# A path starts after none of these, and a directory's name ends before none of those.
_NOT_AFTER = r"""(?<![\w.~/\\*})-])(?<![\w})]["'])"""
_NOT_BEFORE = r"(?![\w.@+-])"
_WINDOWS_TAIL = re.compile(r"(?:[\\/]+[\w.@+*-]+)+")
_NEEDS_QUOTES = re.compile(r"[^\w/:.@+,=%-]")
_QUOTED = re.compile(r"""\\.|'[^']*+'|"(?:[^"\\]|\\.)*+"|(?P<open>['"])""", re.DOTALL)
# The client's own directories for a project, on any machine. They end in its name with dashes.
_CLIENT_DIRECTORY = (
    r"(?:/[^\s'\"/]++){0,12}?/"
    r"(?:(?P<transcripts>\.?claude[\w.-]*/projects)|claude(?:-\d+)?)/(?P<name>[\w-]+)"
)
_CLIENT_DIRECTORY_HINT = re.compile(
    r"claude(?:[\w.-]*/projects|-\d+)?(?<!\.claude)/"
)  # quick to search


class PathRemapper:
    """A remapper for the sessions of `mapping`. `checkouts` have all contained the project."""

    def __init__(self, mapping: CheckoutMapping, checkouts: Iterable[str]) -> None:
        self._mapping = mapping
        self._recorded_cwd = mapping.sessions[0].initial_cwd
        self._storage_names = {config_paths.encode_project_path(path).lower() for path in checkouts}
        self._storage_names.add(config_paths.encode_project_path(self._recorded_cwd).lower())
        self._get_replacements = cache(self._build_replacements)

    def remap_call(self, call: ToolCall) -> ToolCall:
        session_directory = self._mapping.session_directory
        replacements = self._get_replacements(call.cwd)
        if replacements is None:
            return msgspec.structs.replace(call, session_directory=session_directory)
        subject = call.subject
        if call.tool in COMMAND_TOOLS:
            subject = replacements.replace_in_command(
                self._remap_client_directories(subject, is_command=True)
            )
        elif call.tool in FILE_TOOLS:
            subject = self._remap_client_directories(
                recorded_paths.normalize_slashes(subject), is_command=False
            )
            subject = replacements.replace_in_path(subject)
        cwd = replacements.replace_in_path(call.cwd)
        return msgspec.structs.replace(
            call, session_directory=session_directory, cwd=cwd, subject=subject
        )

    def _build_replacements(self, cwd: str) -> _Replacements | None:
        """Return the replacements for calls in `cwd`, or None if they need none."""
        recorded, checkout = self._mapping.recorded_checkout, self._mapping.checkout
        directories = {}
        if recorded and recorded_paths.normalize_slashes(
            recorded
        ) != recorded_paths.normalize_slashes(checkout):
            directories[recorded] = checkout
        home = recorded_paths.find_home(self._recorded_cwd)
        is_foreign = not recorded_paths.is_within(self._recorded_cwd, config_paths.get_home_dir())
        if home and is_foreign and (directories or not recorded):
            directories[home] = config_paths.get_home_dir()
            if not os.path.isdir("/private/tmp"):
                directories["/private/tmp"] = "/tmp"
        # A session or a sub-agent can move into a worktree of its own, which is removed afterwards.
        worktree = checkout_layouts.find_inner_worktree(cwd)
        if worktree and recorded and _is_removed_from(worktree, recorded):
            directories[worktree] = checkout
        if not directories:
            return None
        # The project may be inside a replaced directory, and must not be remapped twice.
        for directory in (
            checkout,
            config_paths.get_transcripts_dir(),
            config_paths.get_client_temp_dir(),
        ):
            directories.setdefault(directory, directory)
        return _compile_replacements(tuple(directories.items()), home)

    def _remap_client_directories(self, text: str, *, is_command: bool) -> str:
        """Return `text` with the client's transcript and temp directories remapped."""

        def replace_match(match: re.Match[str]) -> str:
            if match["name"].lower() not in self._storage_names:
                return match[0]
            current_path = (
                self._transcript_directory if match["transcripts"] else self._temp_directory
            )
            if is_command:
                return _quote_path(current_path, text[: match.start()])
            return current_path

        if not _CLIENT_DIRECTORY_HINT.search(text):
            return text
        return self._client_directory_pattern.sub(replace_match, text)

    @cached_property
    def _transcript_directory(self) -> str:
        return self._join_project_name(config_paths.get_transcripts_dir())

    @cached_property
    def _temp_directory(self) -> str:
        return self._join_project_name(config_paths.get_client_temp_dir())

    def _join_project_name(self, root: str) -> str:
        name = config_paths.encode_project_path(self._mapping.session_directory)
        return f"{recorded_paths.normalize_slashes(root)}/{name}"

    @cached_property
    def _client_directory_pattern(self) -> re.Pattern[str]:
        prefixes = [r"~|\$HOME|[A-Za-z]:|"]
        if home := recorded_paths.find_home(self._recorded_cwd):
            prefixes.insert(0, _build_directory_pattern(home, None))  # it may have spaces
        return re.compile(f"{_NOT_AFTER}(?:{'|'.join(prefixes)}){_CLIENT_DIRECTORY}")


class _Replacements:
    """A substitution of directories in paths and commands. The innermost match wins."""

    def __init__(self, directories: Mapping[str, str], home: str | None) -> None:
        self._directories = sorted(directories.items(), key=lambda pair: -len(pair[0]))
        spellings = "|".join(
            f"({_build_directory_pattern(old, home)})" for old, _ in self._directories
        )
        self._pattern = re.compile(f"{_NOT_AFTER}(?:{spellings}){_NOT_BEFORE}")
        # Without groups and conditions, a search skips quickly to where a directory could start.
        self._prefilter = re.compile(
            "|".join(_build_directory_pattern(old, home) for old in directories)
        )
        self.replace_in_path = cache(self._remap_path)
        self._hints = {
            recorded_paths.get_basename(old).lower().partition(" ")[0]
            for old, new in self._directories
            if old != new
        }

    def _remap_path(self, path: str) -> str:
        for old, new in self._directories:
            if relative_path := recorded_paths.make_relative(path, old):
                return os.path.normpath(os.path.join(new, relative_path))
        return path

    def replace_in_command(self, command: str) -> str:
        lowered = command.lower()
        if not any(hint in lowered for hint in self._hints):
            return command
        pieces = []
        offset = 0
        while match := self._find_next_directory(command, offset):
            old, new = self._directories[(match.lastindex or 1) - 1]
            pieces.append(command[offset : match.start()])
            offset = match.end()
            if old == new:
                pieces.append(match[0])
                continue
            pieces.append(
                _quote_path(recorded_paths.normalize_slashes(new), command[: match.start()])
            )
            if recorded_paths.is_windows(old) and (tail := _WINDOWS_TAIL.match(command, offset)):
                pieces.append(re.sub(r"\\+", "/", tail[0]))
                offset = tail.end()
        return "".join([*pieces, command[offset:]])

    def _find_next_directory(self, command: str, offset: int) -> re.Match[str] | None:
        while candidate := self._prefilter.search(command, offset):
            if match := self._pattern.match(command, candidate.start()):
                return match
            offset = candidate.start() + 1
        return None


def _is_removed_from(worktree: str, checkout: str) -> bool:
    if recorded_paths.make_relative(worktree, checkout) in (None, "."):
        return False
    return not os.path.exists(os.path.join(worktree, ".git"))


@lru_cache(maxsize=256)
def _compile_replacements(
    directories: tuple[tuple[str, str], ...], home: str | None
) -> _Replacements:
    return _Replacements(dict(directories), home)


def _build_directory_pattern(directory: str, home: str | None) -> str:
    """Return a regular expression for the spellings of `directory` in a command."""
    is_windows = recorded_paths.is_windows(directory)

    def escape_path(path: str) -> str:
        text = re.escape(path).replace(r"\ ", r"\\? ")
        if is_windows:
            return text.replace("/", r"(?:/|\\\\?)")
        return text

    directory = recorded_paths.normalize_slashes(directory)
    spellings = [escape_path(directory)]
    if is_windows and directory[1] == ":":
        spellings.append(escape_path(f"/{directory[0]}{directory[2:]}"))  # as Git Bash has it
    if home and (relative_path := recorded_paths.make_relative(directory, home)) not in (None, "."):
        for prefix in ("~", r"\$HOME", r"\$\{HOME\}"):
            spellings.append(prefix + escape_path(f"/{relative_path}"))
    if is_windows:
        return f"(?i:{'|'.join(spellings)})"
    return "|".join(spellings)


def _quote_path(path: str, preceding_text: str) -> str:
    """Return `path` escaped to follow `preceding_text`, quoted if needed and no quote is open."""
    if not _NEEDS_QUOTES.search(path):
        return path
    open_quote = next(
        (match["open"] for match in _QUOTED.finditer(preceding_text) if match["open"]), None
    )
    if open_quote == "'":
        return path.replace("'", "'\\''")
    escaped = re.sub(r'["$`\\]', r"\\\g<0>", path)
    if open_quote == '"':
        return escaped
    return f'"{escaped}"'
