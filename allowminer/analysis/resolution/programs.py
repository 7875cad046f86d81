"""Finds the catalog spec for a command's words, past its options and subcommands."""

from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.resolution import arguments, runners, tasks
from allowminer.analysis.resolution.examples import compute_subcommand_ratings
from allowminer.analysis.resolution.paths import add_unknown_arguments, add_wrapper_argument
from allowminer.analysis.resolution.project_tasks import ProjectTasks
from allowminer.analysis.resolution.resolved_command import CodeDelegation, ResolvedCommand
from allowminer.analysis.resolution.risky_options import (
    add_properties,
    rate_arguments,
    split_option,
)
from allowminer.analysis.result import EnvironmentAssignment
from allowminer.catalog.options import (
    count_leading_option_words,
    find_risky_option,
    get_option_name,
    is_safe_setting,
    split_arguments,
)
from allowminer.catalog.risk import (
    ANY_CODE,
    NO_SPEC,
    Rating,
    get_highest_risk,
    make_unresolved_rating,
)
from allowminer.catalog.specs import CommandCatalog, CommandSpec
from allowminer.heuristics.directories import ProjectPaths
from allowminer.heuristics.keywords import rate_subcommand_names
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import get_program_name, is_assignment
from allowminer.wildcard import match_wildcard
lazy from allowminer.heuristics.toolchains import is_installation_directory

MAX_RUNNERS = 12
MAX_HIDDEN_WORDS = 8  # how far past an unknown option a subcommand is looked for

_SYSTEM_DIRECTORIES = (
    "/bin",
    "/usr/bin",
    "/usr/local/bin",
    "/opt/homebrew/bin",
    "/usr/local/go/bin",
)
# Package managers put their own small scripts in these, which start the program of that name.
_PACKAGE_BIN_DIRECTORY = compile_lazily(
    r"(?:^|/)(?:node_modules/\.bin|vendor/bin|\.?v?env[\w.-]*/(?:bin|Scripts))$"
)
_PERL_ALARM = compile_lazily(r"alarm[ (](\d+|shift)(?: @ARGV)?\)?; ?exec[ (]@ARGV\)?;?")
_PERL_OPERANDS = {3: compile_lazily(r"[\w./][\w./-]*"), 4: compile_lazily(r"\d+\0[\w./][\w./-]*")}
_SCRIPT_DIRECTORIES = ("script", "scripts", "tools", "hack", "ci")
_ASSIGNMENT_RATING = Rating(
    "dangerous", "may be an assignment, which makes the next word the program"
)


class ProgramResolver:
    def __init__(
        self,
        catalog: CommandCatalog,
        project: ProjectPaths,
        manifests: ProjectTasks,
        confined_commands: frozenset[str] = frozenset(),
    ) -> None:
        """`confined_commands` are those whose operands another check keeps inside the project."""
        self.catalog = catalog
        self.project = project
        self.manifests = manifests
        self.confined_commands = confined_commands
        self._subcommand_ratings: dict[str, list[Rating]] = {}

    def resolve_command(
        self, words: tuple[str, ...], cwd: str, *, in_script: bool = False, depth: int = 0
    ) -> ResolvedCommand:
        call = ResolvedCommand(words, cwd, in_script=in_script, depth=depth)
        if words:
            self.resolve_program(call)
        else:
            call.add_wildcard_risk(ANY_CODE._replace(example="rm -rf src"))
        return call

    def rate_subcommands(self, spec: CommandSpec) -> list[Rating]:
        if spec.name not in self._subcommand_ratings:
            self._subcommand_ratings[spec.name] = compute_subcommand_ratings(spec, self.catalog)
        return self._subcommand_ratings[spec.name]

    def find_spec(self, word: str) -> CommandSpec | None:
        """Return the spec for the file name of the program `word`, or None."""
        name = get_program_name(word)
        directory = word[: -len(name) - 1]
        if " " in name or get_program_name(directory) in _SCRIPT_DIRECTORIES:
            return None
        spec = self.catalog.find_spec(name) or self.catalog.find_spec(_strip_program_suffix(name))
        if not spec or name == word or directory in _SYSTEM_DIRECTORIES:
            return spec
        if spec.category == "unix" and not spec.runs and spec.rating.is_safe:
            return None  # `./fmt` is not the one of coreutils
        return spec

    def resolve_program(self, call: ResolvedCommand) -> None:
        """Resolve the next word of `call` as a program."""
        word = call.words[call.index]
        call.leading_options = []
        if len(call.runners) > MAX_RUNNERS:
            call.add_risk(ANY_CODE)
            call.index = len(call.words)
        elif "=" in word:  # `x+=a/pytest rm`, `env a.b=c/pytest rm`
            call.add_risk(_ASSIGNMENT_RATING)
            call.index += 1
        elif word == "perl" and (word_count := _count_perl_alarm_words(call.remaining)):
            call.index += word_count
            call.runners.append("perl")
            self.resolve_program(call)
        elif (spec := self.find_spec(word)) and self._is_described_by(call, word, spec):
            self._rate_program_location(call, word, spec)
            self.resolve_subcommands(call, spec)
        elif "/" in word:
            self.resolve_file(call, None)
        else:
            self.resolve_unknown(call, word)

    def _is_described_by(self, call: ResolvedCommand, word: str, spec: CommandSpec) -> bool:
        """Return whether `spec` applies to the program `word`. A partial spec covers safe uses."""
        if not spec.partial:
            return not self._is_project_script(call, word, spec)
        for name in call.remaining[1:]:
            if not (child := self.catalog.find_subcommand(spec, name)):
                break
            spec = child
        has_risky_option = any(
            find_risky_option(item, spec, before_subcommand=False) for item in call.remaining
        )
        return "/" not in word and spec.rating.is_safe and not has_risky_option

    def _is_project_script(self, call: ResolvedCommand, word: str, spec: CommandSpec) -> bool:
        """Return whether `word` is a project's shell script, named like the program it wraps."""
        directory, slash, name = word.rpartition("/")
        if (
            not slash
            or _PACKAGE_BIN_DIRECTORY.search(directory)
            or not self.project.contains_path(word, call.cwd)
        ):
            return False
        if name != spec.program:  # the catalog lists it as a wrapper, such as `gradlew`
            return False
        shebang = filesystem.parse_shebang(filesystem.read_text(word, call.cwd) or "")
        interpreter = shebang and self.catalog.find_spec(shebang)
        return bool(interpreter and interpreter.language == "shell")

    def _rate_program_location(self, call: ResolvedCommand, word: str, spec: CommandSpec) -> None:
        """Add the risk of the directory of `word`.

        The file is not resolved, since a virtual environment's `python` links to the system's.
        """
        name = get_program_name(word)
        directory = word[: -len(name) - 1]
        if name == word or directory in _SYSTEM_DIRECTORIES:
            return
        if is_installation_directory(directory, call.cwd, self.project):
            return
        call.add_path(directory or "/", "work")
        if spec.category == "unix" and not spec.runs:
            call.add_risk(spec.rating)
        elif self.project.contains_path(word, call.cwd):
            call.add_risk(Rating("project", "runs the project's own copy of the program"))
        else:
            call.add_risk(Rating("unknown", "runs a program from outside the project"))

    def resolve_unknown(self, call: ResolvedCommand, action: str) -> None:
        call.index += 1
        call.spec, call.actions, call.runs = None, (action,), "unknown program"
        call.program_risk = get_highest_risk(
            NO_SPEC, rate_subcommand_names(call.words[call.index - 1 :], in_script=call.in_script)
        )
        call.add_wildcard_risk(call.program_risk)
        call.add_path(".", "work")
        add_unknown_arguments(call)

    def resolve_file(self, call: ResolvedCommand, interpreter: CommandSpec | None) -> None:
        """Resolve the next word of `call` as a file to run."""
        path = call.words[call.index]
        call.index += 1
        call.spec, call.actions, call.runs = None, (path.removeprefix("./"),), "file"
        language = None
        if interpreter:
            language = interpreter.language or "other"
        call.delegations.append(CodeDelegation("file", path, call.remaining, language))
        call.add_path(path, "load")
        if not self.project.contains_path(path, call.cwd):
            call.add_resource_risk(Rating("unknown", "runs a file from outside the project"))
            call.add_wildcard_risk(call.resource_risk)
        call.add_risk(rate_arguments(call.remaining))
        add_unknown_arguments(call)

    def resolve_subcommands(self, call: ResolvedCommand, spec: CommandSpec) -> None:
        """Descend from `spec` through its subcommands, skipping the known options between them."""
        words = call.words
        start = call.index
        call.index = action_end = start + 1
        directory_count = len(call.directories)
        while call.index < len(words) and (spec.runs or self.catalog.has_subcommands(spec.name)):
            word = words[call.index]
            if spec.aliases and word[:1] not in "-+":
                tasks.add_alias(call, spec)
            if word in spec.inline:
                runners.resolve_inline_code(call, spec)
                return
            if child := self.catalog.find_subcommand(spec, word):
                spec = child
                call.index = action_end = call.index + 1
                directory_count = len(call.directories)
            elif not self._skip_option(call, spec):
                break
        has_unknown_option = (
            call.index < len(words) and words[call.index][:1] == "-" and words[call.index] != "--"
        )
        can_dispatch = bool(spec.runs) or self.catalog.has_subcommands(spec.name)
        is_help = words[action_end:] in arguments.HELP_ARGUMENTS
        if has_unknown_option and can_dispatch and not is_help:
            if self._resolve_after_unknown_option(call, spec):
                return
        elif spec.runs and not is_help:
            runners.resolve_runner(self, call, spec)
            return
        if can_dispatch and (has_unknown_option or call.index >= len(words)):
            call.add_wildcard_risk(*self.rate_subcommands(spec))
        call.index = action_end
        is_confined = start == 0 and " ".join(words[:action_end]) in self.confined_commands
        arguments.resolve_arguments(
            self,
            call,
            spec,
            is_confined=is_confined,
            entered_count=len(call.directories) - directory_count,
        )

    def _skip_option(self, call: ResolvedCommand, spec: CommandSpec) -> bool:
        """Consume an assignment, or an option with its value. Return False if neither is next."""
        word, *next_words = pair = call.words[call.index : call.index + 2]
        if _can_take_assignments(spec) and is_assignment(word):
            if "tasks" in spec.runs:
                return False  # it is among the words that the task runner is given
            call.assignments.append(EnvironmentAssignment(*word.split("=", 1)))
            call.index += 1
            return True
        if spec.safe_settings and is_safe_setting(pair, spec):
            call.index += 2
            return True
        text = " ".join(pair)
        if any(" " in flag and match_wildcard(flag.split("*"), text) for flag in spec.flags):
            call.inert_words += pair  # a risky option with a harmless value
            call.index += 2
            return True
        width = count_leading_option_words(pair, spec)
        is_flag = width == 1 and "=" not in word
        if is_flag and spec.category == "node" and next_words in (["true"], ["false"]):
            return False  # some parsers take it for the flag's value
        if word == "--" or (word[:1] != "-" and not width):
            return False
        risky_option = find_risky_option(word, spec, before_subcommand=True)
        if not risky_option and width == 2 and next_words:
            risky_value = find_risky_option(next_words[0], spec, before_subcommand=True)
            if risky_value and risky_value.is_leading:
                risky_option = risky_value
        if not risky_option and not width:
            return False
        option_words = pair[: width or 1]
        if risky_option:
            call.add_risk(risky_option.rating)
            call.hides_subcommand |= not spec.runs
        self._record_option(call, spec, option_words)
        call.index += len(option_words)
        return True

    def _record_option(
        self, call: ResolvedCommand, spec: CommandSpec, words: Sequence[str]
    ) -> None:
        name, value = split_option(words, 0)
        if name in spec.chdir:
            self.change_directory(call, value)
            return
        call.leading_options += split_arguments(words, spec, spec.values).option_pairs
        add_properties(call, spec, words)
        if name in spec.text_values or name in spec.package_options:
            call.inert_words += words
        else:
            add_wrapper_argument(call, words)

    def change_directory(self, call: ResolvedCommand, directory: str) -> None:
        call.add_path(directory, "enter")
        call.directories.append(directory)
        if not self.project.contains_path(directory, call.cwd):
            call.add_resource_risk(Rating("unknown", "works in a folder outside the project"))
            call.add_wildcard_risk(call.resource_risk)
        call.cwd = self.project.resolve_path(directory, call.cwd)

    def _resolve_after_unknown_option(self, call: ResolvedCommand, spec: CommandSpec) -> bool:
        """Return whether a later word was resolved as the subcommand or the command to run.

        The unknown option may or may not take a value, so any later word is a candidate.
        """
        option = get_option_name(call.words[call.index], spec)
        rating = make_unresolved_rating(f"has an option, {option}, that hides what it runs")
        call.hides_subcommand = True
        if spec.runs:
            call.add_risk(rating)
            runners.resolve_ambiguous_command(self, call, spec)
            return True
        end = min(len(call.words), call.index + 1 + MAX_HIDDEN_WORDS)
        for index in range(call.index + 1, end):
            if child := self.catalog.find_subcommand(spec, call.words[index]):
                call.add_risk(rating)
                call.index = index
                self.resolve_subcommands(call, child)
                return True
        return False


def _count_perl_alarm_words(words: Sequence[str]) -> int:
    """Return how many `words` precede the command that Perl runs with a timeout, or 0."""
    match = words[1:2] == ("-e",) and _PERL_ALARM.fullmatch("".join(words[2:3]))
    if not match:
        return 0
    word_count = 4 if match[1] == "shift" else 3
    # Perl would parse an option itself, and pass a single word with punctuation to a shell.
    is_plain = _PERL_OPERANDS[word_count].fullmatch("\0".join(words[3 : word_count + 1]))
    return word_count if is_plain else 0


def _strip_program_suffix(name: str) -> str:
    """Return `python` for `python3.12`, and `npm` for `npm.cmd`."""
    if name.endswith((".exe", ".cmd", ".bat")):
        name = name[:-4]
    if name.startswith(("python3", "pip3")):
        return name.rstrip("0123456789.")
    return name


def _can_take_assignments(spec: CommandSpec) -> bool:
    """Return whether `a=b` is an assignment for `spec`. In `flock a=b rm ls` it is an operand."""
    return "tasks" in spec.runs or ("command" in spec.runs and not spec.skip)
