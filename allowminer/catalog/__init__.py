"""The catalog of programs and their options: the built-in specs and the user's."""

import os
from functools import lru_cache

from allowminer import config_paths
from allowminer.cache import read_cache, write_cache
lazy from allowminer.catalog.index import SpecTable, get_file_stamp
lazy from allowminer.catalog.schema import parse_tables
lazy from allowminer.catalog.specs import CommandCatalog

type UserFiles = tuple[tuple[str, str], ...]  # the path and the text of each


def load_catalog() -> CommandCatalog:
    """Return the catalog with the user's files. It is reused while those are unchanged."""
    directory = config_paths.get_programs_dir()
    user_files = []
    if os.path.isdir(directory):
        for name in sorted(os.listdir(directory)):
            if name.endswith(".toml"):
                path = os.path.join(directory, name)
                with open(path, encoding="utf-8-sig", errors="replace") as file:
                    user_files.append((path, file.read()))
    return _build_catalog(tuple(user_files))


@lru_cache(maxsize=1)
def _build_catalog(user_files: UserFiles) -> CommandCatalog:
    return CommandCatalog(_load_user_tables(user_files) if user_files else ())


def _load_user_tables(user_files: UserFiles) -> list[SpecTable]:
    """Return the tables in `user_files`, from a cache that saves the hook importing msgspec."""
    directory = config_paths.get_programs_dir()
    stamp = user_files, get_file_stamp(os.path.join(os.path.dirname(__file__), "schema.py"))
    tables_by_path = read_cache(directory, "index-user", stamp)
    if tables_by_path is None:
        tables_by_path = {path: parse_tables(path, text) for path, text in user_files}
        write_cache(directory, "index-user", stamp, tables_by_path)
    return [table for tables in tables_by_path.values() for table in tables]
