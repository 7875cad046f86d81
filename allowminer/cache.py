"""Caches: a dictionary with a size limit, the results of reading the disk, and cache files."""

import marshal
import os
import sys
lazy from collections.abc import Callable, Hashable
lazy from typing import Any

CACHE_SIZE = 2000  # words or commands. Every worker fills a dozen caches, and more saves little


class BoundedCache(dict["Any", "Any"]):
    """A dictionary that is cleared when an assignment finds `CACHE_SIZE` items in it.

    Use it where `lru_cache` does not fit: the key is not the arguments, or not every result
    may be cached. Lookups run at the speed of `dict`. Annotate the variable as a `dict`: type
    parameters on this class would make the hook import `typing`.
    """

    def __setitem__(self, key: object, value: object) -> None:
        if len(self) >= CACHE_SIZE:
            self.clear()
        super().__setitem__(key, value)


class DiskSnapshot:
    """A context in which the disk is assumed not to change, as while the hook judges one call."""

    _results: dict[Hashable, Any] | None = None

    def __enter__(self) -> None:
        DiskSnapshot._results = {}

    def __exit__(self, *_: object) -> None:
        DiskSnapshot._results = None

    @classmethod
    def read_once[T](cls, key: Hashable, read: Callable[[], T]) -> T:
        """Return `read()`, which inside the context is called only once for each `key`."""
        if cls._results is None:
            return read()
        if key not in cls._results:
            cls._results[key] = read()
        result: T = cls._results[key]
        return result


def read_cache(directory: str, name: str, stamp: object) -> dict[str, Any] | None:
    """Return the cache `name` in `directory`, or None unless it has an equal `stamp`."""
    try:
        with open(_get_cache_path(directory, name), "rb") as file:
            cached_stamp, packed = marshal.loads(file.read())
    except OSError, EOFError, ValueError, TypeError:
        return None
    if cached_stamp != stamp or not isinstance(packed, dict):
        return None
    return packed


def write_cache(directory: str, name: str, stamp: Any, content: dict[str, Any]) -> bool:
    """Replace the cache `name` atomically, and return whether that succeeded."""
    path = _get_cache_path(directory, name)
    temporary_path = f"{path}.{os.getpid()}"
    try:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(temporary_path, "wb") as file:
            file.write(marshal.dumps((stamp, content)))
        os.replace(temporary_path, path)
    except OSError:
        return False
    return True


def _get_cache_path(directory: str, cache_name: str) -> str:
    name = f"{cache_name}.{sys.implementation.cache_tag}.marshal"
    return os.path.join(directory, "__pycache__", name)
