"""Lookup and parsing of manifest files. Each parser library is imported on first use."""

import json
import os
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any
lazy import tomllib

lazy import json5
lazy import yaml

from allowminer.storage.jsonfile import strip_jsonc
from allowminer.task_runners.tasks import UnresolvedDefinition, UnresolvedKind

MAX_BYTES = 2_000_000
# These two formats parse far more slowly.
MAX_YAML_CHARACTERS = 200_000
MAX_JSON5_CHARACTERS = 20_000
MAX_DIRECTORIES = 50_000

EXCLUDED_DIRECTORIES = frozenset(
    "node_modules vendor target dist build out venv __pycache__ third_party".split()
)


class ManifestError(Exception):
    """A failure to read a manifest, which the expansion reports as unresolved."""

    def __init__(self, kind: UnresolvedKind, manifest: str, subject: str) -> None:
        super().__init__(kind, manifest, subject)
        self.unresolved = UnresolvedDefinition(kind, manifest, subject)


class _SizeLimitError(Exception):
    pass


class ManifestTable:
    """A mapping in a manifest. A value of the wrong type is an error, not an empty value."""

    def __init__(self, content: object, path: str) -> None:
        if content is None:
            content = {}
        if not isinstance(content, dict):
            raise ManifestError("unreadable", path, "a mapping was expected")
        self.content: dict[str, Any] = {str(key): value for key, value in content.items()}
        self.path = path
        self._children: dict[str, ManifestTable] = {}  # building one takes time linear in its size

    @property
    def directory(self) -> str:
        return os.path.dirname(self.path)

    def __contains__(self, key: str) -> bool:
        return key in self.content

    def __iter__(self) -> Iterator[str]:
        return iter(self.content)

    def get(self, key: str) -> Any:
        return self.content.get(key)

    def get_table(self, *keys: str) -> ManifestTable:
        table = self
        for key in keys:
            if key not in table._children:
                table._children[key] = ManifestTable(table.get(key), self.path)
            table = table._children[key]
        return table

    def get_long_form(self, key: str, default_key: str) -> ManifestTable:
        """Return the mapping at `key`, expanding any other value to `{default_key: value}`."""
        value = self.get(key)
        if isinstance(value, dict):
            return self.get_table(key)
        return ManifestTable({default_key: value}, self.path)

    def list_long_forms(self, key: str, default_key: str) -> list[ManifestTable]:
        """Return each item at `key` as a mapping, with `default_key` as in `get_long_form`."""
        return [
            ManifestTable(item if isinstance(item, dict) else {default_key: item}, self.path)
            for item in self.get_list(key)
        ]

    def get_field_values(self, field: str, default: str = "") -> dict[str, str]:
        """Return the text of each value, which is either a scalar or a mapping with `field`."""
        return {key: self.get_long_form(key, field).get_text(field, default) for key in self}

    def get_text(self, key: str, default: str = "") -> str:
        value = self.get(key)
        if value is None:
            return default
        return self.convert_to_text(value)

    def get_list(self, key: str) -> list[Any]:
        """Return the list at `key`, wrapping any other value in a list."""
        value = self.get(key)
        if value is None:
            return []
        if isinstance(value, list):
            return value
        return [value]

    def get_text_list(self, key: str) -> list[str]:
        return [self.convert_to_text(item) for item in self.get_list(key)]

    def get_text_mapping(self) -> dict[str, str]:
        return {key: self.get_text(key) for key in self}

    def convert_to_text(self, value: object) -> str:
        if isinstance(value, dict | list):
            raise ManifestError("unreadable", self.path, "text was expected")
        if isinstance(value, bool):
            return str(value).lower()
        return str(value)


class ManifestFiles:
    """A cache of file contents and of the values derived from them."""

    def __init__(self) -> None:
        self._results: dict[Hashable, Any] = {}

    def get_or_compute[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._results:
            self._results[key] = compute()
        result: T = self._results[key]
        return result

    def read_text(self, path: str) -> str:
        return self.get_or_compute(("text", path), lambda: read_text(path))

    def read_json(self, path: str) -> ManifestTable:
        return self._read_table(path, json.loads)

    def read_nearest_json(self, directory: str, name: str) -> ManifestTable:
        """Return the file `name` at or above `directory`, or an empty table if there is none."""
        path = find_nearest_file(directory, (name,))
        return self.read_json(path) if path else ManifestTable({}, os.path.join(directory, name))

    def read_jsonc(self, path: str) -> ManifestTable:
        return self._read_table(path, _parse_jsonc)

    def read_toml(self, path: str) -> ManifestTable:
        return self._read_table(path, tomllib.loads)

    def read_yaml(self, path: str) -> ManifestTable:
        return self._read_table(path, _parse_yaml)

    def list_tree(self, root: str) -> dict[str, list[str]]:
        """Return the entry names of each non-hidden, non-excluded directory at or below `root`."""
        return self.get_or_compute(("listing", root), lambda: _list_tree(root))

    def _read_table(self, path: str, parse: Callable[[str], object]) -> ManifestTable:
        try:
            return self.get_or_compute(
                (parse, path), lambda: ManifestTable(parse(self.read_text(path)), path)
            )
        except _SizeLimitError as error:
            raise ManifestError("too_large", path, str(error)) from error
        except RecursionError as error:
            raise ManifestError("too_large", path, "it nests too deeply") from error
        except ValueError as error:
            raise ManifestError("unreadable", path, "it does not parse") from error


def read_text(path: str) -> str:
    if not os.path.isfile(path):  # opening a named pipe would block indefinitely
        raise ManifestError("unreadable", path, "it is not a file")
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise ManifestError("too_large", path, f"it has more than {MAX_BYTES:,} bytes")
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            text = file.read()
    except OSError as error:
        raise ManifestError("unreadable", path, "it cannot be opened") from error
    if "\0" in text:
        raise ManifestError("unreadable", path, "it is not text")
    return text


def _parse_jsonc(text: str) -> object:
    try:
        return json.loads(strip_jsonc(text))
    except ValueError:
        return json5.loads(_check_length(text, MAX_JSON5_CHARACTERS))


def _parse_yaml(text: str) -> object:
    try:
        return yaml.safe_load(_check_length(text, MAX_YAML_CHARACTERS))
    except yaml.YAMLError as error:
        raise ValueError(error) from error


def _check_length(text: str, max_characters: int) -> str:
    if len(text) > max_characters:
        raise _SizeLimitError(f"it has more than {max_characters:,} characters")
    return text


def resolve_path(directory: str, path: str) -> str:
    return os.path.normpath(os.path.join(directory, os.path.expanduser(path)))


def iter_ancestors(directory: str) -> Iterator[str]:
    """Yield `directory` and its ancestors, nearest first."""
    yield directory
    while os.path.dirname(directory) != directory:
        directory = os.path.dirname(directory)
        yield directory


def find_file(directory: str, names: Iterable[str]) -> str | None:
    for name in names:
        path = os.path.join(directory, name)
        if os.path.lexists(path):
            return path
    return None


def find_package_json(directory: str) -> str | None:
    """Return the package.json in `directory`. Raise for pnpm's two alternative formats."""
    path = find_file(directory, ("package.json", "package.yaml", "package.json5"))
    if path and not path.endswith(".json"):
        raise ManifestError("unreadable", path, "only package.json is understood")
    return path


def find_nearest_file(directory: str, names: tuple[str, ...]) -> str | None:
    for parent in iter_ancestors(directory):
        path = find_file(parent, names)
        if path:
            return path
    return None


def _list_tree(root: str) -> dict[str, list[str]]:
    names_by_directory: dict[str, list[str]] = {}
    for directory, subdirectories, names in os.walk(root):
        if len(names_by_directory) == MAX_DIRECTORIES:
            raise ManifestError("too_large", root, f"it has more than {MAX_DIRECTORIES:,} folders")
        names_by_directory[directory] = names + subdirectories
        subdirectories[:] = sorted(filter(_is_source_directory, subdirectories))
    return names_by_directory


def _is_source_directory(directory_name: str) -> bool:
    return not directory_name.startswith(".") and directory_name not in EXCLUDED_DIRECTORIES
