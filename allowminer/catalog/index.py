"""The built-in catalog files, indexed by program.

Parsing them all takes several times as long as a whole hook call. So the result is cached in a
`__pycache__` directory and, like bytecode, is valid only while the size and mtime of every source
are unchanged. The cache is sharded, because one command needs only a few programs.
"""

import marshal
import os
from typing import Any
lazy import tomllib

from allowminer import config_paths
from allowminer.cache import read_cache, write_cache

DATA_DIRECTORY = os.path.join(os.path.dirname(__file__), "data")

type SpecTable = dict[str, Any]  # one `[[command]]`
type SpecTables = dict[str, tuple[SpecTable, str]]  # by name, each with its category
type Shard = dict[str, bytes]  # the serialized tables of some programs

_SHARD_COUNT = 32
_NAMES_SHARD = "names"  # the shard that lists every program, without tables


class CatalogIndex:
    def __init__(self, directory: str = DATA_DIRECTORY) -> None:
        files = sorted(name for name in os.listdir(directory) if name.endswith(".toml"))
        self._sources = [os.path.join(directory, name) for name in files]
        self._stamp = [get_file_stamp(path) for path in (__file__, *self._sources)]
        # The second directory serves an installation that its user cannot write to.
        self._cache_directories = (directory, config_paths.get_programs_dir())
        self._shards: dict[str, Shard] = {}

    def list_programs(self) -> list[str]:
        return list(self._get_shard(_NAMES_SHARD))

    def load_tables(self, program: str) -> SpecTables:
        """Return the tables of `program` and its subcommands."""
        shard = self._get_shard(_get_shard_name(program))
        if program not in shard:
            return {}
        tables: SpecTables = marshal.loads(shard[program])
        return tables

    def _get_shard(self, name: str) -> Shard:
        if name not in self._shards:
            self._load_shard(name)
        return self._shards[name]

    def _load_shard(self, name: str) -> None:
        for directory in self._cache_directories:
            shard = read_cache(directory, f"index-{name}", self._stamp)
            if shard is not None:
                self._shards[name] = shard
                return
        self._shards = _split_into_shards(_serialize_tables(self._sources))
        for directory in self._cache_directories:
            if all(
                write_cache(directory, f"index-{key}", self._stamp, shard)
                for key, shard in self._shards.items()
            ):
                return


def _get_shard_name(program: str) -> str:
    return str(sum(map(ord, program)) % _SHARD_COUNT)


def _split_into_shards(packed: dict[str, bytes]) -> dict[str, Shard]:
    shards: dict[str, Shard] = {str(number): {} for number in range(_SHARD_COUNT)}
    for program, tables in packed.items():
        shards[_get_shard_name(program)][program] = tables
    shards[_NAMES_SHARD] = dict.fromkeys(packed, b"")
    return shards


def get_file_stamp(path: str) -> tuple[str, int, int]:
    status = os.stat(path)
    return os.path.basename(path), status.st_size, status.st_mtime_ns


def _serialize_tables(paths: list[str]) -> dict[str, bytes]:
    by_program: dict[str, SpecTables] = {}
    for path in paths:
        category = os.path.basename(path).removesuffix(".toml").partition("-")[0]
        with open(path, encoding="utf-8-sig") as file:
            tables = tomllib.loads(file.read())["command"]
        for table in tables:
            for name in table["names"]:
                program = name.partition(" ")[0]
                by_program.setdefault(program, {})[name] = table, category
    return {program: marshal.dumps(tables) for program, tables in by_program.items()}
