"""Which tasks a task runner is asked for, and in which packages of a workspace."""

from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.paths import add_script_arguments, add_wrapper_argument
from allowminer.analysis.resolution.resolved_command import (
    ProgrammaticTasks,
    ResolvedCommand,
    TaskDelegation,
)
from allowminer.analysis.resolution.risky_options import (
    add_properties,
    add_risky_options,
    rate_arguments,
)
from allowminer.analysis.result import WILDCARD_PLACEHOLDER, EnvironmentAssignment
from allowminer.catalog.options import (
    Option,
    ParsedArguments,
    count_leading_option_words,
    find_risky_option,
    has_optional_number,
    split_arguments,
)
from allowminer.catalog.risk import Rating, get_highest_risk
from allowminer.catalog.specs import CommandSpec, Runner
from allowminer.heuristics.keywords import rate_opaque_task
from allowminer.shell.syntax import is_assignment
lazy from allowminer.analysis.resolution.resolver import Resolver

_ANY_TASK_RATING = Rating("dangerous", "runs any further task", "deploy")


def try_resolve_script(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> bool:
    """Resolve `npm run NAME`. Return False if no manifest defines NAME, which may be a program."""
    if len(runner.runs) > 1 and runner.manifest:
        delegation = _build_delegation(
            call, runner, runner.manifest, call.remaining[:1], call.leading_options
        )
        if not resolver.manifests.expand_tasks(delegation):
            return False
    add_script(resolver, call, runner)
    return True


def add_script(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> None:
    call.index += 1
    _add_named_script(resolver, call, runner, call.words[call.index - 1])


def resolve_script_shortcut(resolver: Resolver, call: ResolvedCommand, spec: CommandSpec) -> None:
    """Resolve a command such as `npm test`, whose spec is named after the script."""
    call.add_path(".", "work")
    call.program_risk = Rating("project", spec.rating.reason)
    _add_named_script(resolver, call, spec, spec.name.rpartition(" ")[2])


def _add_named_script(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec, name: str
) -> None:
    remaining = call.remaining
    call.spec, call.actions, call.runs = runner, (f"{runner.program} run {name}",), "task"
    call.arguments = split_arguments(remaining, runner)
    add_risky_options(call, runner, remaining)
    call.add_risk(rate_arguments(remaining))
    if runner.manifest == "nx":
        _add_nx_target(call, name)
        return
    if not runner.manifest:
        call.program_risk = rate_opaque_task(name)
        call.add_wildcard_risk(call.program_risk)
        add_script_arguments(call, remaining)
        return
    end = (*remaining, "--").index("--")
    runner_options, forwarded = _partition_runner_options(remaining[:end], runner)
    delegation = _build_delegation(
        call, runner, runner.manifest, (name, *remaining), call.leading_options
    )
    original_cwd = call.cwd
    for directory in split_arguments(remaining[:end], runner).directories:
        resolver.change_directory(call, directory)
    words = (name, *forwarded, *remaining[end:])
    with_options = _build_delegation(
        call, runner, runner.manifest, words, [*call.leading_options, *runner_options]
    )
    if runner.options_anywhere:
        call.delegations.append(with_options)
    else:
        # Options after the name are meant for the script, but some versions take them too.
        call.delegations.append(delegation)
        if with_options._replace(words=delegation.words) != delegation:
            call.delegations.append(with_options._replace(if_defined=True))
    if call.cwd != original_cwd:
        call.add_path(".", "work")
    add_script_arguments(call, words[1:])


def _add_nx_target(call: ResolvedCommand, name: str) -> None:
    """Add `nx test web` as `nx run web:test`. A wildcard may name any project."""
    words = list(call.remaining)
    tasks = TaskDelegation("nx", (name.rpartition(":")[2],), (), call.cwd)
    if words[:1] == [WILDCARD_PLACEHOLDER] and ":" not in name:
        tasks = tasks._replace(packages=())
    elif words and words[0][:1] != "-" and ":" not in name:
        name = f"{words.pop(0)}:{name}"
    elif any(word.startswith("--project") for word in words):
        tasks = tasks._replace(packages=())
    call.delegations.append(tasks._replace(words=(name, *words)))
    add_script_arguments(call, words)


def _partition_runner_options(
    words: Sequence[str], runner: CommandSpec
) -> tuple[list[Option], list[str]]:
    """Return the options that the spec `runner` lists, and the other words."""
    options: list[Option] = []
    other_words: list[str] = []
    index = 0
    while index < len(words):
        width = count_leading_option_words(words[index : index + 2], runner)
        if width:
            options += split_arguments(
                words[index : index + width], runner, runner.values
            ).option_pairs
        else:
            other_words.append(words[index])
        index += width or 1
    return options, other_words


def _build_delegation(
    call: ResolvedCommand,
    spec: CommandSpec,
    runner: Runner,
    words: Sequence[str],
    options: Sequence[Option],
) -> TaskDelegation:
    names = tuple(words[:1])
    selectors = []
    file = None
    for name, value in options:
        is_selector = name in spec.package_options or spec.name.startswith(name)
        if is_selector and value:
            selectors.append(value)
        elif name in spec.task_file:
            file = value
    option_names = {name for name, _ in options}
    packages = None
    if selectors or not option_names.isdisjoint(spec.all_packages) or "*" in spec.all_packages:
        packages = tuple(selectors)
    in_root = not option_names.isdisjoint(spec.root_package)
    return TaskDelegation(
        runner,
        names,
        tuple(words),
        call.cwd,
        packages,
        in_root,
        file,
        has_unknown_cwd=call.has_unknown_cwd,
    )


def resolve_tasks(resolver: Resolver, call: ResolvedCommand, runner: CommandSpec) -> None:
    """Resolve a command such as `make lint test`, in which every operand is a task."""
    remaining = call.remaining
    end = (*remaining, "--").index("--")
    arguments = _consume_arguments(call, runner, remaining[:end])
    for directory in arguments.directories:
        resolver.change_directory(call, directory)
        call.add_path(".", "work")
    options = [*call.leading_options, *arguments.option_pairs]
    option_tasks = _list_option_tasks(runner, options)
    names = option_tasks + [word for word in arguments.operands if not is_assignment(word)]
    assignments = [word for word in arguments.operands if is_assignment(word)]
    call.assignments += [EnvironmentAssignment(*word.split("=", 1)) for word in assignments]
    call.arguments = arguments._replace(operands=())
    call.spec, call.runs = runner, "task"
    actions = [f"{runner.program} {name}" for name in names]
    if " " in runner.name or not names:
        actions.insert(0, runner.name)
    call.actions = tuple(actions)
    call.program_risk = runner.rating
    if runner.manifest:
        words = (*option_tasks, *arguments.operands, *remaining[end:])
        tasks = _build_delegation(call, runner, runner.manifest, words, options)._replace(
            names=tuple(names)
        )
        if runner.manifest == "nx":  # it is asked for one target at a time
            call.delegations += [tasks._replace(names=(name,), words=(name,)) for name in names]
        if runner.manifest != "nx" or not names:
            call.delegations.append(tasks)
        add_script_arguments(call, remaining[end + 1 :])
        call.add_risk(rate_arguments(remaining[end:]))
    else:
        forwarded = [word for word in remaining[end:] if word[:1] != "-"]
        _rate_by_spec_or_name(resolver, call, runner, [*names, *forwarded])
        if runner.defined_in:
            task_names = (*runner.name.split()[1:], *names)
            call.delegations.append(
                ProgrammaticTasks(task_names or ("default",), runner.defined_in, call.cwd)
            )
    call.add_wildcard_risk(_ANY_TASK_RATING)


def _list_option_tasks(runner: CommandSpec, options: Sequence[Option]) -> list[str]:
    """Return the tasks in the values of `options`, as in `nx run-many -t lint,test`."""
    values = [value or "" for name, value in options if name in runner.task_options]
    return [name for value in values for name in value.split(",")]


def _consume_arguments(
    call: ResolvedCommand, runner: CommandSpec, words: Sequence[str]
) -> ParsedArguments:
    """Consume the rest of `call` and return `words` parsed. An unlisted option takes no value."""
    retained_words = [
        word
        for index, word in enumerate(words)
        if not (index and has_optional_number(words[index - 1 : index + 1], runner))
    ]
    for word in call.remaining:
        if risky_option := find_risky_option(word, runner, before_subcommand=True):
            call.add_risk(risky_option.rating)
    add_properties(call, runner, words)
    arguments = split_arguments(retained_words, runner, runner.values)
    text_options = (*runner.text_values, *runner.package_options, *runner.chdir)
    for name, value in arguments.option_pairs:
        if value and name not in text_options:
            add_wrapper_argument(call, [value])
    call.index = len(call.words)
    return arguments


def _rate_by_spec_or_name(
    resolver: Resolver, call: ResolvedCommand, runner: CommandSpec, names: Sequence[str]
) -> None:
    """Rate the tasks `names` of a runner that defines them in code, such as Gradle or rake."""
    if runner.bare and not names:
        call.program_risk = Rating(runner.bare, runner.rating.reason)
    for name in names:
        # Gradle's `:app:test` is the task `test` of one project.
        task_name = name.rpartition(":")[2] if name[:1] == ":" else name
        spec = resolver.catalog.find_spec(f"{runner.program} {task_name}")
        rating = spec.rating if spec else rate_opaque_task(name)
        call.program_risk = get_highest_risk(rating, call.program_risk)
        if "/" in name:
            add_wrapper_argument(call, [name])


def consume_operands(call: ResolvedCommand, runner: CommandSpec) -> tuple[str, ...]:
    call.arguments = _consume_arguments(call, runner, call.remaining)
    return call.arguments.operands


def resolve_script_list(call: ResolvedCommand, runner: CommandSpec) -> None:
    """Resolve `run-s lint 'test:* -- -u'`: each operand is a package.json script or a pattern."""
    for operand in consume_operands(call, runner):
        add_script_pattern(call, operand)
    call.spec, call.actions, call.runs = runner, (runner.name,), "task"
    call.program_risk = runner.rating
    call.add_wildcard_risk(_ANY_TASK_RATING)


def add_script_pattern(call: ResolvedCommand, text: str) -> None:
    words = tuple(text.split()) or ("",)
    tasks = TaskDelegation("npm", words[:1], words, call.cwd, has_unknown_cwd=call.has_unknown_cwd)
    call.delegations.append(tasks)


def add_alias(call: ResolvedCommand, spec: CommandSpec) -> None:
    """Add a delegation to the alias that a project may define for a `cargo` or `mix` subcommand."""
    may_have_aliases = not spec.defined_in or filesystem.exists_in_ancestors(
        spec.defined_in, call.cwd
    )
    if spec.aliases and may_have_aliases:
        tasks = TaskDelegation(
            spec.aliases, call.remaining[:1], call.remaining, call.cwd, if_defined=True
        )
        call.delegations.append(tasks)


def add_default_task(call: ResolvedCommand, spec: CommandSpec) -> None:
    """Add a delegation to the default task, such as what `tox` runs without an environment."""
    if spec.aliases:
        call.delegations.append(TaskDelegation(spec.aliases, (), (), call.cwd, if_defined=True))
