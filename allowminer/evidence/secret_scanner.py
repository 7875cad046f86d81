"""Scans files and directory trees for secrets, within a budget of bytes and files."""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from allowminer.cache import DiskSnapshot
from allowminer.evidence.call import BashCall
from allowminer.evidence.data_flow import Source
from allowminer.evidence.errors import UnsafePathError
from allowminer.evidence.search_filter import SearchFilter, Window
from allowminer.git import worktrees
from allowminer.heuristics.file_types import is_secret_file
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.evidence.sqlite_content import read_queried_text
lazy from allowminer.git import runner
lazy from allowminer.redaction import has_secret
lazy from allowminer.redaction.content import (
    find_secret_lines,
    is_bare_secret,
    iter_vendor_tokens,
    select_lines,
)

MAX_FILE_BYTES = 16_000_000
MAX_TOTAL_BYTES = 64_000_000
MAX_SCANNED_CHARACTERS = 8_000_000  # of the text that is left after a search's filter
WINDOW_BYTES = 1_000_000  # what is scanned for `head` or `tail` with a small count
PROBE_BYTES = 8000  # as for git, a NUL in these makes a file binary
SQLITE_HEADER = "SQLite format 3\0"
MAX_FILES = 20_000
MAX_FILES_WITHOUT_GIT = 300  # in a larger tree, it is faster to let git list the uncommitted files

# Their content is published, or generated from other files. The rest of a virtual environment or of
# `target` may hold the user's files, such as `pip.conf`.
_DEPENDENCY_DIRECTORIES = (
    *".git node_modules site-packages __pycache__ .tox .mypy_cache".split(),
    *(f"target/{name}" for name in "debug release doc classes test-classes streams".split()),
    *(f"target/*/{name}" for name in "debug release classes".split()),
)
_FIXTURE_PATH = (
    r"(?i)(?:^|/)(?:_*(?:tests?|specs?|fixtures?|mocks?|snapshots?)_*|testdata|test_[^/]*"
    r"|[^/]*[._](?:test|spec)\.\w+)(?:/|$)"
)
_DATABASE_NAME = (
    r"(?i)(?:\.(?:dump|sqlite3?|rdb|bson)|(?:dump|backup)[\d_.T-]*\.sql)(?:\.(?:gz|zst|xz|bz2))?$"
)
_DATABASE_HEADERS = (SQLITE_HEADER, "PGDMP")
_DUMP_HEADER = r"(?m)^-- (?:PostgreSQL database|MySQL|MariaDB) dump"
_DUMP_ROWS = r"(?m)^(?:COPY|INSERT INTO) (?!\S*migrations)"
_BARE_RECORD = r"(?!\s*[#/-])(?!.*: )[^=\"{}]{8,}(?<!:)"  # as in `.pgpass`
_IDENTIFIER_FILE = (
    r"(?i)(?<![a-z])(?:id|hash|sum|checksum|sha\d*|md5|sig|pub|etag|version|rev|revision)"
    r"(?:\.txt)?$"
)
# Projects commit these, so only their content counts.
_SHARED_CONFIGURATION = r"(?:\.npmrc|\.envrc|\.tfvars|\.env\.(?:test|development|defaults|ci))$"


class SecretFinding(NamedTuple):
    path: str  # empty for literal text
    lines: list[str]  # with the secrets. Empty if the file counts as a whole
    description: str = "a secret in"

    def describe(self, cwd: str) -> str:
        """Return a noun phrase without the secret, with `path` relative to `cwd`."""
        return f"{self.description} {self.path.removeprefix(f'{cwd}/') or 'the text'}"


def is_binary(text: str) -> bool:
    return "\0" in text[:PROBE_BYTES]


def _is_private_file(path: str, text: str) -> bool:
    """Return whether `path` is named like a file of secrets, and `text` is not a public key."""
    if not is_secret_file(path) or re.search(_SHARED_CONFIGURATION, path):
        return False
    return "PRIVATE" in text or not re.search("BEGIN (?:CERTIFICATE|PUBLIC KEY)", text)


def _is_fixture(path: str) -> bool:
    """Return whether `path` is a test or its data, judged by the part inside its checkout."""
    if ".env" in os.path.basename(path):  # it configures the tests for real services
        return False
    root = worktrees.find_checkout_root(os.path.dirname(path))
    relative_path = path[len(root) :] if root else os.path.basename(path)
    return bool(re.search(_FIXTURE_PATH, relative_path))


def scan_text(path: str, text: str) -> SecretFinding | None:
    """Return the secrets in `text`, which is all or a part of the file at `path`."""
    return DiskSnapshot.read_once(("secrets", path, text), lambda: _find_secrets(path, text))


def _find_secrets(path: str, text: str) -> SecretFinding | None:
    lines = find_secret_lines(text)
    if _is_private_file(path, text):
        lines += [
            line
            for line in text.split("\n")[:1000]
            if has_secret(line) or re.fullmatch(_BARE_RECORD, line)
        ]
    elif path and not re.search(_IDENTIFIER_FILE, path) and is_bare_secret(text.strip()):
        lines.append(text.strip())
    if lines and path and _is_fixture(path):
        lines = find_secret_lines(text, is_fixture=True)
    return SecretFinding(path, lines) if lines else None


def classify_file(path: str, text: str) -> SecretFinding | None:
    """Return a finding if the file at `path` with the content `text` is private as a whole."""
    is_dump = re.search(_DUMP_HEADER, text[:1000]) and re.search(_DUMP_ROWS, text)
    has_database_name = re.search(_DATABASE_NAME, path) and "migrat" not in path.lower()
    if is_dump or has_database_name or text.startswith(_DATABASE_HEADERS):
        description = "the database content in"
    elif _is_private_file(path, text):
        description = "the secret file"
    else:
        return None
    return None if _is_fixture(path) else SecretFinding(path, [], description)


class SecretScanner:
    """Scans the sources of one command. What it cannot scan does not hide the other findings."""

    def __init__(self, call: BashCall) -> None:
        self.call = call
        self.unscanned: list[str] = []  # a reason for each source that was not scanned
        self._read_byte_count = 0
        self._scanned_character_count = 0

    def check_complete(self) -> None:
        """Raise UnsafePathError if a source was not scanned."""
        if self.unscanned:
            raise UnsafePathError(self.unscanned[0])

    def scan_sources(self, sources: Iterable[Source], *, is_sent: bool) -> Iterator[SecretFinding]:
        """Yield the secrets in `sources`. With `is_sent`, names count and all must be known."""
        for source in dict.fromkeys(sources):
            if source.kind == "text":
                if finding := scan_text("", source.value):
                    yield finding
            elif source.kind == "private":
                yield SecretFinding(source.value, [], "the content of")
            elif source.kind == "unknown":
                if is_sent:
                    self.unscanned.append(f"{source.value} cannot be checked for secrets")
            else:
                for path in self._list_files(source, is_sent=is_sent):
                    if finding := self.scan_file(path, source.search, is_sent=is_sent):
                        yield finding

    def scan_file(self, path: str, search: SearchFilter, *, is_sent: bool) -> SecretFinding | None:
        """Return the secrets in the lines of the file at `path` that `search` selects."""
        text = self.read_text(path, search.window)
        is_whole = search.has_context or "" in search.literals
        exists = not self.call.check_filesystem or os.path.isfile(path)
        if is_sent and is_whole and exists and (finding := classify_file(path, text)):
            return finding
        if search.prints_binary and not is_sent and is_binary(text):
            text = self._read_strings(path)
        if not text or is_binary(text) or not search.matches_text(text):
            return None
        if not is_whole and "PRIVATE KEY" not in text:
            text = "\n".join(select_lines(text, search.literals))
        self._scanned_character_count += len(text)
        if self._scanned_character_count > MAX_SCANNED_CHARACTERS:
            self.unscanned.append(f"{path} is beyond the size limit of the scan for secrets")
            return None
        finding = scan_text(path, text)
        if finding and (is_whole or any(map(search.matches_text, finding.lines))):
            return finding
        return None

    def is_committed(self, finding: SecretFinding) -> bool:
        """Return whether the file of `finding` is the project's, and has its secrets in HEAD."""
        path = to_posix_path(os.path.realpath(finding.path))
        roots = [to_posix_path(os.path.realpath(root)) for root in self.call.checkouts]
        if not finding.path or not any(is_subpath(path, root) for root in roots):
            return False
        directory, name = os.path.split(path)
        result = runner.run_git(directory, "cat-file", "blob", f"HEAD:./{name}", timeout=2)
        committed_text = result.stdout.decode(errors="replace")
        return result.succeeded and all(line.strip() in committed_text for line in finding.lines)

    def read_text(self, path: str, window: Window = None) -> str:
        """Return the content of the regular file at `path`. Of a binary file, only the start."""
        if not self.call.check_filesystem or not os.path.isfile(path):
            return ""
        try:
            with open(path, "rb") as file:
                if window == "tail":
                    file.seek(max(os.path.getsize(path) - WINDOW_BYTES, 0))
                if window:
                    return file.read(WINDOW_BYTES).decode(errors="replace")
                content = file.read(PROBE_BYTES)
                has_more_text = file.peek(1) and b"\0" not in content
                if has_more_text and self._read_byte_count <= MAX_TOTAL_BYTES:
                    # `read` allocates its limit, which for a small file costs more than the scan.
                    is_small = os.fstat(file.fileno()).st_size <= MAX_FILE_BYTES
                    content += file.read(-1 if is_small else MAX_FILE_BYTES)
                if b"\0" not in content[:PROBE_BYTES] and file.read(1):
                    self.unscanned.append(f"{path} is too large to scan for secrets")
        except OSError:
            self.unscanned.append(f"{path} cannot be scanned for secrets")
            return ""
        self._read_byte_count += len(content)
        return content.decode(errors="replace")

    def _read_strings(self, path: str) -> str:
        """Return the printable strings of the binary file at `path`, one on each line."""
        with open(path, "rb") as file:
            content = file.read(MAX_FILE_BYTES)
            self._read_byte_count += len(content)
            if file.read(1) or self._read_byte_count > MAX_TOTAL_BYTES:
                self.unscanned.append(f"{path} is too large to scan for secrets")
                return ""
        text = b"\n".join(re.findall(rb"[ -~]{12,}", content)).decode()
        # A record has no separators, so a token may directly follow the field before it.
        lines = [text, *(match[0] for match in iter_vendor_tokens(text))]
        if content.startswith(SQLITE_HEADER.encode()):
            lines.append(read_queried_text(path, [".dump"]))
        return "\n".join(lines)

    def _list_files(self, source: Source, *, is_sent: bool) -> list[str]:
        root, search = source.value, source.search
        if source.kind == "file" or not self.call.check_filesystem or not os.path.isdir(root):
            return [root]
        names = list(islice(_iter_relative_paths(root, search), MAX_FILES_WITHOUT_GIT + 1))
        is_in_project = any(is_subpath(root, to_posix_path(path)) for path in self.call.checkouts)
        is_large = len(names) > MAX_FILES_WITHOUT_GIT
        if is_large and is_in_project and worktrees.find_checkout_root(root):
            names = self._list_uncommitted_files(root, search)
        elif is_large:
            names = list(islice(_iter_relative_paths(root, search), MAX_FILES + 1))
        if len(names) > MAX_FILES:
            self.unscanned.append(f"{root} holds more than {MAX_FILES:,} files")
        names = [*names[:MAX_FILES], *[".git/config"] * (not is_sent)]
        return [f"{root}/{name}" for name in names if search.matches_path(root, name)]

    def _list_uncommitted_files(self, root: str, search: SearchFilter) -> list[str]:
        options = [f"--exclude=**/{name}/" for name in _DEPENDENCY_DIRECTORIES]
        options += ["--exclude-standard"] * search.skips_ignored
        result = self.call.get_repository(root).run_git("ls-files", "-zom", *options)
        names = []
        for name in filter(None, result.text.split("\0")):
            nested_root = f"{root}/{name[:-1]}"
            if not name.endswith("/"):
                names.append(name)
            elif nested_root not in map(to_posix_path, self.call.checkouts):  # another repository
                nested = islice(_iter_relative_paths(nested_root, search), MAX_FILES + 1)
                names += [name + nested_name for nested_name in nested]
            else:
                names += [name + each for each in self._list_uncommitted_files(nested_root, search)]
        return names


def _iter_relative_paths(root: str, search: SearchFilter) -> Iterator[str]:
    """Yield the files below `root`, except those of dependencies and of excluded directories."""
    alternatives = "|".join(map(re.escape, _DEPENDENCY_DIRECTORIES)).replace(r"\*", "[^/]+")
    is_dependency = re.compile(f"/(?:{alternatives})$").search
    for directory, subdirectories, names in os.walk(root):
        subdirectories[:] = [
            name
            for name in subdirectories
            if not is_dependency(to_posix_path(f"{directory}/{name}"))
            and search.matches_directory(directory, name)
        ]
        for name in names:
            yield to_posix_path(os.path.join(directory, name))[len(root) :].lstrip("/")
