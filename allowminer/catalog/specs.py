"""Command specs and their catalog. docs/knowledge.md describes each key of the files."""

from collections.abc import Iterable
from typing import Any, Literal

from allowminer.catalog.index import CatalogIndex, SpecTable, SpecTables
from allowminer.catalog.risk import NO_SPEC, Rating, Risk
from allowminer.named_tuple import NamedTuple

type Style = Literal["gnu", "posix", "single"]
type Operands = Literal["files", "writes", "reads", "text"]
type Effect = Literal["write", "copy", "move", "remove", "remove tree", "convert"]
type Inspection = Literal["sed", "awk", "perl", "curl", "wget", "gh api", "sqlite3"]
# How a wildcard rule treats a risky option. docs/knowledge.md describes each value.
type GuardKind = Literal["required", "suggested", "exact"]
type Language = Literal["shell", "python"]
type Runs = Literal["command", "package", "module", "script", "tasks", "file", "scripts", "texts"]
# `npm` stands for every program that runs the scripts of package.json.
type Runner = Literal[
    "npm", "turbo", "nx", "make", "just", "task", "mise", "poe", "pdm", "hatch", "taskipy",
    "rye", "pixi", "deno", "composer", "cargo", "tox", "mix",
]  # fmt: skip

ALL_OPTIONS = "-*"  # in `safe_before_path`


class RiskyOption(NamedTuple):
    """Options or operand patterns that raise a command's risk."""

    names: tuple[str, ...]
    rating: Rating
    is_leading: bool  # it counts only before the subcommand
    is_guarded: bool  # a wildcard rule needs a guard against it
    is_output: bool  # its value is the path to write
    is_inherited: bool = True  # it counts for subcommands too
    commands: tuple[str, ...] = ()  # the names of the spec that lists it
    guard_with: tuple[str, ...] = ()  # it is guarded only in a project with such a file
    guard_kind: GuardKind = "required"
    is_operand_only: bool = False  # its patterns do not apply to the value of a listed option


class CommandSpec:
    """A program or subcommand, with what it inherits from its parent spec.

    Attributes are named after the TOML keys, which `_get_inherited` relies on.
    """

    def __init__(
        self, name: str, category: str, table: SpecTable, parent: CommandSpec | None
    ) -> None:
        self.name = name
        self.category = category  # the file that it comes from
        self.examples: tuple[str, ...] = tuple(table.get("examples", ()))
        self._read_risks(table, parent)
        self._read_options(table, parent)
        self._read_paths(table)
        self._read_runner_keys(table, parent)

    def __repr__(self) -> str:
        return f"CommandSpec({self.name!r})"

    @property
    def program(self) -> str:
        return self.name.partition(" ")[0]

    @property
    def is_complete(self) -> bool:
        """Whether no unlisted option writes to a path or runs it."""
        return self.operands == "text" or self.any_operands or ALL_OPTIONS in self.safe_before_path

    def _read_risks(self, table: SpecTable, parent: CommandSpec | None) -> None:
        self.rating: Rating = NO_SPEC
        if table:
            self.rating = Rating(table["risk"], table["why"])
        elif parent and not parent.runs:
            self.rating = parent.rating
        self.bare: Risk | None = table.get("bare")
        self.one_input = "one_input" in table  # `bare` also holds with one operand
        self.inspect: Inspection | None = table.get("inspect")
        self.discards: tuple[SpecTable, ...] = tuple(table.get("discards", ()))
        if parent:
            self.discards += parent.discards
        self.partial = "partial" in table  # the catalog describes only its safe subcommands
        self.changes_shell = "changes_shell" in table
        self.serves = _get_inherited_list(table, parent, "serves")
        self.serves_directory = "serves_directory" in table
        risky_options = [
            _parse_risky_option(row, table["names"]) for row in table.get("options", ())
        ]
        if parent:
            risky_options += [
                option
                for option in parent.risky_options
                if option.is_inherited and not option.is_leading
            ]
        self.risky_options: tuple[RiskyOption, ...] = tuple(risky_options)

    def _read_options(self, table: SpecTable, parent: CommandSpec | None) -> None:
        self.style: Style = _get_inherited(table, parent, "style") or "gnu"
        self.declared_values: frozenset[str] = frozenset(table.get("values", ()))
        self.declared_flags: frozenset[str] = frozenset(table.get("flags", ()))
        self.values: frozenset[str] = self.declared_values
        self.flags: frozenset[str] = self.declared_flags
        self.chdir: frozenset[str] = frozenset(table.get("chdir", ()))
        if parent:
            self.values |= parent.values - self.declared_flags
            self.flags |= parent.flags - self.declared_values
            self.chdir |= parent.chdir
        self.other_values = _get_inherited_list(table, parent, "other_values")
        self.chdir_is_leading = bool(_get_inherited(table, parent, "chdir_is_leading"))
        self.safe_before_path: tuple[str, ...] = tuple(table.get("safe_before_path", ()))
        if parent:
            self.safe_before_path += parent.safe_before_path
        self.safe_settings: tuple[str, ...] = tuple(table.get("safe_settings", ()))
        self.optional_numbers = _get_inherited_list(table, parent, "optional_numbers")
        self.properties = _get_inherited_list(table, parent, "properties")
        self.free_properties = _get_inherited_list(table, parent, "free_properties")
        self.text_values = _get_inherited_list(table, parent, "text_values")
        self.text_operands = _get_inherited_list(table, parent, "text_operands")

    def _read_paths(self, table: SpecTable) -> None:
        self.operands: Operands | None = table.get("operands")
        self.effect: Effect | None = table.get("effect")
        self.pattern_options: tuple[str, ...] = tuple(table.get("pattern_options", ()))
        self.list_options: tuple[str, ...] = tuple(table.get("list_options", ()))
        self.searches: tuple[str, ...] = tuple(table.get("searches", ()))
        self.follows_links: tuple[str, ...] = tuple(table.get("follows_links", ()))
        self.any_operands = "any_operands" in table
        self.brings_files = "brings_files" in table

    def _read_runner_keys(self, table: SpecTable, parent: CommandSpec | None) -> None:
        self.runs: tuple[Runs, ...] = tuple(table.get("runs", ()))
        self.joins = "joins" in table  # it passes its words to a shell as one string
        self.expands_variables = "expands_variables" in table
        self.skip: int = table.get("skip", 0)
        self.skips_package = "skips_package" in table
        self.adds_operands = "adds_operands" in table
        self.runs_found: tuple[str, ...] = tuple(table.get("runs_found", ()))
        self.runs_tests = "runs_tests" in table
        self.runs_any_file = "runs_any_file" in table
        self.test_files: tuple[str, ...] = tuple(table.get("test_files", ()))
        self.in_container = "in_container" in table
        self.language: Language | None = table.get("language")
        self.inline: tuple[str, ...] = tuple(table.get("inline", ()))
        self.packages = _get_inherited_list(table, parent, "packages")
        self.manifest: Runner | None = table.get("manifest")
        self.aliases: Runner | None = table.get("aliases")
        self.options_anywhere = bool(_get_inherited(table, parent, "options_anywhere"))
        self.task_file = _get_inherited_list(table, parent, "task_file")
        self.defined_in = _get_inherited_list(table, parent, "defined_in")
        self.task_options: tuple[str, ...] = tuple(table.get("task_options", ()))
        self.filters = _get_inherited_list(table, parent, "filters")
        self.package_options = _get_inherited_list(table, parent, "package_options")
        self.all_packages = _get_inherited_list(table, parent, "all_packages")
        self.root_package = _get_inherited_list(table, parent, "root_package")


def _get_inherited(table: SpecTable, parent: CommandSpec | None, key: str) -> Any:
    if key in table or not parent:
        return table.get(key)
    return getattr(parent, key)


def _get_inherited_list(table: SpecTable, parent: CommandSpec | None, key: str) -> tuple[str, ...]:
    return tuple(_get_inherited(table, parent, key) or ())


def _parse_risky_option(row: SpecTable, commands: list[str]) -> RiskyOption:
    return RiskyOption(
        names=tuple(row["names"]),
        rating=Rating(row["risk"], row["why"], row.get("example", "")),
        is_leading="leading" in row,
        is_guarded="leading" not in row and row.get("guard") is not False,
        is_output="output" in row,
        is_inherited="inherited" not in row,
        commands=tuple(commands),
        guard_with=tuple(row.get("guard_with", ())),
        guard_kind=row.get("guard") or "required",
        is_operand_only="operand_only" in row,
    )


class CommandCatalog:
    """The specs by command name. Each is built on first use, which keeps the hook fast."""

    def __init__(self, user_tables: Iterable[SpecTable] = ()) -> None:
        """`user_tables` replace the built-in specs of the same name."""
        self._index = CatalogIndex()
        self._user_tables: dict[str, SpecTables] = {}
        self._tables: dict[str, SpecTables] = {}
        self._parents: set[str] = set()  # the names that have subcommands
        self._specs: dict[str, CommandSpec | None] = {}
        for table in user_tables:
            for name in table["names"]:
                program = name.partition(" ")[0]
                self._user_tables.setdefault(program, {})[name] = table, "own"

    def list_names(self) -> list[str]:
        programs = dict.fromkeys([*self._index.list_programs(), *self._user_tables])
        return [name for program in programs for name in self._load_program_tables(program)]

    def has_subcommands(self, name: str) -> bool:
        if name not in self._specs:
            self._load_program_tables(name)
        return name in self._parents

    def list_subcommands(self, name: str) -> list[str]:
        return [
            candidate
            for candidate in self._load_program_tables(name)
            if candidate.startswith(name + " ")
        ]

    def find_subcommand(self, spec: CommandSpec, word: str) -> CommandSpec | None:
        if not word or " " in word:
            return None
        return self.find_spec(f"{spec.name} {word}")

    def find_spec(self, name: str) -> CommandSpec | None:
        """Return the spec for `name`. A mere prefix, such as `git lfs`, has its parent's risk."""
        if name not in self._specs:
            if name not in self._load_program_tables(name) and name not in self._parents:
                return None
            self._specs[name] = None  # breaks a cycle of `same_as`
            self._specs[name] = self._build_spec(name)
        return self._specs[name]

    def _load_program_tables(self, name: str) -> SpecTables:
        """Return all tables of the program that is the first word of `name`."""
        program = name.partition(" ")[0]
        if program not in self._tables:
            tables = self._index.load_tables(program) | self._user_tables.get(program, {})
            self._tables[program] = tables
            for prefix in tables:
                while prefix := prefix.rpartition(" ")[0]:
                    self._parents.add(prefix)
        return self._tables[program]

    def _build_spec(self, name: str) -> CommandSpec | None:
        parent = None
        if " " in name:
            parent = self.find_spec(name.rpartition(" ")[0])
        tables = self._load_program_tables(name)
        if name not in tables:
            return CommandSpec(name, parent.category if parent else "own", {}, parent)
        table, category = tables[name]
        if "same_as" in table:
            return self.find_spec(table["same_as"])
        return CommandSpec(name, category, table, parent)
