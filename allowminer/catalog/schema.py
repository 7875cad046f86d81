"""The keys that a catalog file may use, as docs/knowledge.md describes them.

These types only validate. `CommandSpec` reads the plain tables, so that the hook needs no msgspec.
"""

import tomllib
from typing import Annotated, Any, Literal

import msgspec

from allowminer.catalog.index import SpecTable
from allowminer.catalog.risk import Risk
from allowminer.catalog.specs import Effect, Inspection, Language, Operands, Runner, Runs, Style
from allowminer.errors import UserError

Strings = tuple[Annotated[str, msgspec.Meta(min_length=1)], ...]
Flag = Literal[True] | None  # `CommandSpec` tests only for presence, so `false` is invalid

# Earlier versions named the file that defines tasks, and not the program that runs them.
_RUNNER_BY_MANIFEST = {
    "package.json": "npm",
    "Makefile": "make",
    "justfile": "just",
    "mise.toml": "mise",
    "pyproject.toml": "poe",
    "composer.json": "composer",
    "deno.json": "deno",
}


class CatalogFile(msgspec.Struct):
    command: tuple[dict[str, Any], ...] = ()  # validated one at a time, so that errors can name it


class DiscardTable(msgspec.Struct, forbid_unknown_fields=True):
    """One row of `discards`."""

    when: Strings = ()
    unless: Strings = ()
    paths: Strings = ()
    path_options: Strings = ()
    settings: Strings = ()
    additions: Strings = ()  # each `FILE_GLOB:REGEX`, whose first group lists further paths
    manifests: Strings = ()
    modules: Flag = None
    overwrites: Flag = None
    strict: Flag = None


class CommandTable(msgspec.Struct, forbid_unknown_fields=True):
    """A `[[command]]` table, or one row of its `options`."""

    names: Annotated[Strings, msgspec.Meta(min_length=1)]
    risk: Risk | None = None
    why: str = ""
    same_as: str | None = None
    examples: Strings = ()
    bare: Risk | None = None
    one_input: Flag = None
    partial: Flag = None
    inspect: Inspection | None = None
    options: tuple[CommandTable, ...] = ()

    # Keys that take effect only in a row of `options`
    example: str = ""
    guard: Literal[False, "suggested", "exact"] | None = None
    guard_with: Strings = ()
    output: Flag = None
    leading: Flag = None
    operand_only: Flag = None
    inherited: Literal[False] | None = None

    # Option syntax
    style: Style | None = None
    values: Strings = ()
    other_values: Strings = ()
    flags: Strings = ()
    safe_before_path: Strings = ()
    safe_settings: Strings = ()
    optional_numbers: Strings = ()
    chdir: Strings = ()
    chdir_is_leading: Flag = None
    properties: Strings = ()
    free_properties: Strings = ()

    # Paths
    operands: Operands | None = None
    text_values: Strings = ()
    text_operands: Strings = ()
    effect: Effect | None = None
    discards: tuple[DiscardTable, ...] = ()
    any_operands: Flag = None
    pattern_options: Strings = ()
    list_options: Strings = ()
    searches: Strings = ()
    follows_links: Strings = ()
    brings_files: Flag = None
    changes_shell: Flag = None

    # Servers
    serves: Strings = ()
    serves_directory: Flag = None

    # Runners
    runs: tuple[Runs, ...] = ()
    skip: int = 0
    joins: Flag = None
    expands_variables: Flag = None
    in_container: Flag = None
    language: Language | None = None
    runs_tests: Flag = None
    test_files: Strings = ()
    runs_any_file: Flag = None
    inline: Strings = ()
    packages: Strings = ()
    manifest: Runner | None = None
    aliases: Runner | None = None
    defined_in: Strings = ()
    runs_found: Strings = ()
    adds_operands: Flag = None
    task_file: Strings = ()
    task_options: Strings = ()
    filters: Strings = ()
    options_anywhere: Flag = None
    package_options: Strings = ()
    all_packages: Strings = ()
    root_package: Strings = ()
    skips_package: Flag = None

    def __post_init__(self) -> None:
        for key in ("risk", "why"):
            if self.same_as is None and not getattr(self, key):
                raise ValueError(f"it has no `{key}`")


def parse_tables(path: str, text: str) -> tuple[SpecTable, ...]:
    """Return the validated tables in `text`. Errors name `path`, the table and the key."""
    try:
        tables = msgspec.convert(tomllib.loads(text), CatalogFile).command
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
    for number, table in enumerate(tables, start=1):
        if runner := _RUNNER_BY_MANIFEST.get(str(table.get("manifest"))):
            table["manifest"] = runner
        try:
            msgspec.convert(table, CommandTable)
        except msgspec.ValidationError as error:
            table_label = (
                f"the entry for {table['names']}" if "names" in table else f"entry {number}"
            )
            raise UserError(f"{path}: {table_label} is not valid: {error}") from None
    return tables
