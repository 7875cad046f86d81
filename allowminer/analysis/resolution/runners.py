"""Commands that delegate to a program, a package, a file, a text or tasks."""

from collections.abc import Sequence

from allowminer.analysis.resolution import tasks
from allowminer.analysis.resolution.examples import RUN_EXAMPLES
from allowminer.analysis.resolution.paths import add_unknown_arguments, add_wrapper_argument
from allowminer.analysis.resolution.resolved_command import CodeDelegation, ResolvedCommand
from allowminer.analysis.result import UNKNOWN, TargetKind
from allowminer.catalog.options import Option, find_risky_option
from allowminer.catalog.risk import ANY_CODE, Rating, make_unresolved_rating
from allowminer.catalog.specs import CommandSpec, Runs
from allowminer.heuristics.file_types import is_test_file
from allowminer.heuristics.keywords import rate_subcommand_names
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.analysis.resolution.resolver import Resolver

MAX_GUESSES = 2

_PLAIN_WORD = compile_lazily(r"[\w@%+=:,./~-]+")
_SHELL_EXPANSION = compile_lazily(r"^=|^~(?!/|$)|[=:]~")
# What follows the name, and an optional exclusion such as `(!fix)`, is shell text.
_SCRIPT_SHORTHAND = compile_lazily(
    r"(npm|pnpm|yarn|bun|node|deno):([\w:@/.*-]*)(?:\(![\w:|.-]*\))?"
)
_INLINE_EXAMPLES = {
    "python": "\"import shutil; shutil.rmtree('src')\"",
    "javascript": "\"fs.rmSync('src', {recursive: true})\"",
    "shell text": "'rm -rf src'",
}
_INLINE_KINDS: dict[str, TargetKind] = {
    "python": "python",
    "shell": "shell text",
    "other": "javascript",
}
_WORD_SPLITTING_RATING = Rating(
    "dangerous", "is given a program name that a runner may take for shell text"
)
_EXPANSION_RATING = Rating("dangerous", "has a runner that may replace a variable in its words")
_UNKNOWN_PACKAGE_RATING = Rating("dangerous", "downloads and runs a package that has no entry")


def resolve_runner(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> None:
    """Resolve what `runner` runs. Its own options have been consumed already."""
    if runner.category != "unix" and not runner.language:
        call.add_path(".", "work")
    call.has_unknown_cwd |= runner.in_container
    if "tasks" in runner.runs and (call.remaining or runner.bare):
        tasks.resolve_tasks(resolver, call, runner)
        return
    if "scripts" in runner.runs and call.remaining:
        tasks.resolve_script_list(call, runner)
        return
    start_index = call.index
    missing_count = _skip_operands(call, runner)
    if (
        runner.skip
        and call.remaining
        and (child := resolver.catalog.find_subcommand(runner, call.remaining[0]))
    ):
        call.add_risk(runner.rating)
        resolver.resolve_subcommands(call, child)
        return
    call.skip_dashes()
    if not call.remaining:
        _resolve_bare_runner(resolver, call, runner, missing_count)
        return
    takes_any_operands = runner.adds_operands and _is_safe_with_any_operands(resolver, call)
    if takes_any_operands:
        call.add_wildcard_risk(runner.rating._replace(example="~/.ssh"))
    elif runner.adds_operands and call.in_script:  # the script is then known only in part
        call.words += (UNKNOWN,)
        call.add_risk(make_unresolved_rating("is given operands that cannot be seen"))
    elif not runner.language:
        call.add_risk(runner.rating)
    for word in call.words[start_index : call.index + 1]:
        if risky_option := find_risky_option(word, runner, before_subcommand=True):
            call.add_risk(risky_option.rating)
    if runner.expands_variables and any("$" in word for word in call.remaining):
        call.add_risk(_EXPANSION_RATING)
    if runner.joins:
        _rate_joined_words(call, call.words[start_index:])
    call.runners.append(runner.name)
    if not any(_try_resolve_as(resolver, call, runner, kind) for kind in runner.runs):
        _resolve_unrecognized(resolver, call, runner)


def _is_safe_with_any_operands(resolver: Resolver, call: ResolvedCommand) -> bool:
    """Return whether the next word is a program that is safe with any operands from `xargs`."""
    spec = resolver.catalog.find_spec(call.remaining[0])
    placeholders = [value for name, value in call.leading_options if name == "-I" and value]
    if not spec or not spec.any_operands:
        return False
    return not any(text in spec.name for text in placeholders)


def _skip_operands(call: ResolvedCommand, runner: CommandSpec) -> int:
    """Consume the operands that precede what `runner` runs, and return how many are missing."""
    call.skip_dashes()
    operands = call.remaining[: runner.skip]
    call.index += len(operands)
    if runner.skips_package:
        call.leading_options += [Option(runner.name, operand) for operand in operands]
    else:
        add_wrapper_argument(call, operands)
    return runner.skip - len(operands)


def _resolve_bare_runner(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec, missing_count: int
) -> None:
    if runner.manifest:
        call.add_wildcard_risk(*resolver.rate_subcommands(runner))
    example = "x " * missing_count + RUN_EXAMPLES[runner.runs[0]]
    call.add_wildcard_risk(ANY_CODE._replace(example=example))
    call.spec, call.actions = runner, (runner.name,)
    if runner.language or "-" in runner.inline:
        resolve_inline_code(call, runner)
    elif runner.bare:
        call.program_risk = Rating(runner.bare, runner.rating.reason)
    else:
        call.program_risk = Rating("dangerous", "runs whatever it is given")


def _rate_joined_words(call: ResolvedCommand, words: Sequence[str]) -> None:
    """Add the risk of a runner that passes `words` to a shell as one text."""
    for word in words:
        if not _PLAIN_WORD.fullmatch(word) or _SHELL_EXPANSION.search(word):
            call.add_risk(ANY_CODE)
    call.add_wildcard_risk(ANY_CODE._replace(example="'; rm -rf src'"))


def _try_resolve_as(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec, kind: Runs
) -> bool:
    """Resolve the next word as a `kind`, and return whether it is one."""
    name = call.remaining[0]
    if kind == "script":
        return tasks.try_resolve_script(resolver, call, runner)
    if kind == "texts":
        _resolve_shell_texts(call, runner)
        return True
    call.has_unknown_cwd |= _has_package_selector(call, runner)
    if kind == "file" and call.added_risk.risk == "dangerous" and not _PLAIN_WORD.fullmatch(name):
        call.runners.pop()  # the word is code, as after `ruby -e`
        call.spec, call.actions = runner, (runner.name,)
        add_unknown_arguments(call)
        return True
    if kind == "file" and runner.test_files and is_test_file(name, runner.test_files):
        _resolve_test_file(call, runner)
        return True
    if kind == "file":
        if "/" not in name and "." not in name and not runner.language:
            return False
        resolver.resolve_file(call, runner)
        return True
    if kind == "module" and (module := resolver.catalog.find_subcommand(runner, name)):
        resolver.resolve_subcommands(call, module)
        return True
    if not _PLAIN_WORD.fullmatch(
        name.removeprefix(resolver.project.session_directory).replace("\\", "/")
    ):
        call.add_risk(_WORD_SPLITTING_RATING)
        call.index += 1
        return True
    if kind == "command":
        return _try_resolve_command(resolver, call, runner)
    return _try_resolve_package(resolver, call, runner, downloads=kind == "package")


def _resolve_test_file(call: ResolvedCommand, interpreter: CommandSpec) -> None:
    """Resolve the next word as a file that the project's test task would also run."""
    call.add_path(call.remaining[0], "load")
    call.index += 1
    call.runners.pop()
    call.spec, call.actions = interpreter, (f"{interpreter.name} test",)
    call.program_risk = Rating("project", "runs one of the project's test files")
    call.add_wildcard_risk(call.program_risk)
    add_unknown_arguments(call)


def _has_package_selector(call: ResolvedCommand, runner: CommandSpec) -> bool:
    selectors = (*runner.package_options, *runner.all_packages, *runner.root_package, runner.name)
    return any(option.name in selectors for option in call.leading_options)


def _try_resolve_command(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> bool:
    name = call.remaining[0]
    spec = resolver.find_spec(name)
    if "script" in runner.runs and "/" not in name:  # `pnpm tsc`, where no script has that name
        if not spec or (spec.category != runner.category and spec.rating.is_safe):
            return False
    elif not spec and "/" not in name and runner.runs[-1] != "command":
        return False
    if not spec and name.endswith(".py") and runner.category == "python":
        resolver.resolve_file(call, resolver.catalog.find_spec("python"))
    else:
        resolver.resolve_program(call)
    return True


def _try_resolve_package(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec, *, downloads: bool
) -> bool:
    name = call.remaining[0]
    spec = None
    if "/" not in name:
        spec = resolver.find_spec(name)
    elif name[0] == "@":  # a scoped package counts only under its whole name
        spec = resolver.catalog.find_spec(name)
    if not spec or spec.category != runner.category:
        return False
    if downloads and runner.category == "node":
        call.packages.append((name, *spec.packages))
    call.leading_options = []
    resolver.resolve_subcommands(call, spec)
    return True


def _resolve_unrecognized(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> None:
    name = call.remaining[0]
    if "script" in runner.runs:
        tasks.add_script(resolver, call, runner)
    elif name == "-":
        call.add_risk(ANY_CODE)
        call.index += 1
    elif "module" in runner.runs:
        call.index += 1
        call.actions, call.runs = (f"{runner.name} {name}",), "python"
        call.delegations.append(CodeDelegation("module", name, call.remaining, "python"))
        add_unknown_arguments(call)
    elif "package" in runner.runs:
        _resolve_unknown_package(resolver, call, runner)
    else:
        resolver.resolve_unknown(call, f"{runner.name} {name}")


def _resolve_unknown_package(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec
) -> None:
    """Resolve a dependency as a program with no spec, and any other package as arbitrary code."""
    name = call.remaining[0]
    if runner.category == "node" and resolver.manifests.has_dependency(name, call.cwd):
        resolver.resolve_unknown(call, name)
    else:
        call.add_risk(_UNKNOWN_PACKAGE_RATING)
        call.index += 1


def _resolve_shell_texts(call: ResolvedCommand, runner: CommandSpec) -> None:
    """Resolve each operand as shell text, in which `npm:lint` is short for `npm run lint`."""
    operands = tasks.consume_operands(call, runner)
    for text in operands:
        if shorthand := _SCRIPT_SHORTHAND.match(text):
            command = "deno task" if shorthand[1] == "deno" else "npm run"
            text = f"{command} '{shorthand[2]}'{text[shorthand.end() :]}"
        call.delegations.append(CodeDelegation("text", text, (), "shell"))
    call.spec, call.actions, call.runs = runner, (runner.name,), "shell text"
    call.add_wildcard_risk(ANY_CODE._replace(example=RUN_EXAMPLES["texts"]))


def resolve_inline_code(call: ResolvedCommand, interpreter: CommandSpec) -> None:
    """Resolve `bash -c TEXT`, `python -`, or an interpreter with no operand, which reads stdin."""
    option, *words = call.remaining or ("-",)
    language = interpreter.language or "other"  # JavaScript, which is searched and not parsed
    if option == "-":
        code = CodeDelegation("stdin", "", tuple(words), language)
    else:
        code = CodeDelegation("text", "".join(words[:1]), tuple(words[1:]), language)
    call.index = min(call.index + 1, len(call.words))
    call.spec, call.actions = interpreter, (f"{interpreter.name} {option}",)
    call.runs = _INLINE_KINDS[language]
    if call.runs == "javascript":
        call.add_path(".", "work")
    call.add_wildcard_risk(ANY_CODE._replace(example=_INLINE_EXAMPLES[call.runs]))
    if option != "-" and not words:
        call.program_risk = ANY_CODE
        return
    call.delegations.append(code)
    call.inert_words += code.arguments


def resolve_ambiguous_command(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec
) -> None:
    """Resolve the operands after an unknown option as candidates for what `runner` runs."""
    remaining = call.remaining
    call.spec, call.actions = runner, (runner.name,)
    call.program_risk = runner.rating
    call.add_wildcard_risk(ANY_CODE)
    for word in remaining:
        if risky_option := find_risky_option(word, runner, before_subcommand=True):
            call.add_risk(risky_option.rating)
    call.add_risk(rate_subcommand_names(("", *remaining), in_script=True))
    add_unknown_arguments(call)
    operand_indexes = [index for index, word in enumerate(remaining) if word[:1] != "-"]
    for index in operand_indexes[: MAX_GUESSES - call.depth]:
        words = (*runner.name.split(), *remaining[index:])
        candidate = resolver.resolve_command(
            words, call.cwd, in_script=call.in_script, depth=call.depth + 1
        )
        call.delegations += candidate.delegations
        if candidate.spec and candidate.spec is not runner:
            call.add_risk(candidate.build_invocation().rating)
    call.index = len(call.words)
