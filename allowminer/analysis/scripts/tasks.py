"""The risk of a task: that of what its manifest says it runs. docs/risk.md has the table."""

import os
import shlex
from collections.abc import Sequence

from allowminer.analysis.interpreter.state import ARGUMENTS, create_shell_state, encode_list
from allowminer.analysis.resolution.resolved_command import TaskDelegation
from allowminer.analysis.result import (
    WILDCARD_PLACEHOLDER,
    ScriptEffects,
    ScriptSource,
    flatten_commands,
    mask_placeholders,
    sanitize_for_parser,
)
from allowminer.analysis.scripts.caller import ScriptCaller, analyze_project_script
from allowminer.catalog.risk import (
    Rating,
    get_highest_risk,
    make_not_understood_rating,
    make_unresolved_rating,
)
from allowminer.heuristics.file_types import is_production_env_file
from allowminer.heuristics.keywords import is_check_name, is_production_test, rate_unsafe_name
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import to_posix_path
from allowminer.task_runners import tasks as manifest
lazy from allowminer.analysis.scripts import dispatchers
lazy from allowminer.analysis.scripts.source_scanner import scan_source_code

TASK_COMMAND_COST = 10

_PLACEHOLDER = compile_lazily(r"\$\{(?:COMPUTED(?:_\d+)?|UNKNOWN)\}")
_PLAIN_KEY = compile_lazily(r"[A-Za-z._-]{1,30}")  # other text may be a credential
_CHANGED_MANIFEST_RATING = Rating("unknown", "runs a manifest that the command changes")
_SHELL_TEXT_RATING = Rating("dangerous", "hands its arguments to a shell as text", "'; rm -rf src'")


def analyze_tasks(tasks: TaskDelegation, caller: ScriptCaller) -> ScriptEffects:
    effects = ScriptEffects()
    tasks = tasks._replace(words=tuple(sanitize_for_parser(word) for word in tasks.words))
    name = _format_name(" ".join(tasks.names))
    expansions = caller.resolver.manifests.expand_tasks(tasks, caller.assignments)
    if tasks.if_defined:
        expansions = [
            expansion
            for expansion in expansions
            if expansion.is_defined or _is_unreadable(expansion)
        ]
    if not any(map(_may_be_defined, expansions)) and not tasks.if_defined:
        undefined = Rating("unknown", f"runs `{name}`, which no manifest defines")
        effects.add_risk(undefined, *map(rate_unsafe_name, tasks.names))
    for expansion in expansions:
        effects.merge(_analyze_expansion(expansion, tasks, name, caller))
    return effects


def _format_name(name: str) -> str:
    """Return the task `name` for a message, with `…` for each part that is not known."""
    return (
        _PLACEHOLDER.sub("…", sanitize_for_parser(mask_placeholders(name))).strip()
        or "the default task"
    )


def _analyze_expansion(
    expansion: manifest.TaskExpansion, tasks: TaskDelegation, name: str, caller: ScriptCaller
) -> ScriptEffects:
    effects = ScriptEffects()
    if not caller.builder.sources[1:]:  # a monorepo may run the task in thousands of packages
        caller.script_budget.extend(TASK_COMMAND_COST * len(expansion.commands))
    rating = Rating("project", f"runs the project's own `{name}`")
    for task_command in expansion.commands:
        command_effects = _analyze_task_command(task_command, caller, expansion.env_files)
        if (
            not command_effects.rating.is_safe
            and os.path.basename(task_command.manifest) == "package.json"
        ):
            command_effects.merge(_analyze_dispatchers(task_command, command_effects, caller))
        effects.commands += command_effects.commands
        rating = get_highest_risk(
            rating, _prefix_with_task(command_effects.rating, task_command.task)
        )
        if task_command.argument_use == "shell_text" and WILDCARD_PLACEHOLDER in tasks.words:
            rating = get_highest_risk(rating, _SHELL_TEXT_RATING)
    rating = get_highest_risk(rating, *map(_rate_unresolved, expansion.unresolved))
    for path in expansion.env_files:
        if is_production_env_file(path):
            rating = get_highest_risk(
                rating, Rating("external", f"`{name}` loads a live system's settings")
            )
    written = caller.builder.files
    for path in expansion.manifests:
        if written.load_versions(to_posix_path(path)):
            rating = get_highest_risk(rating, _CHANGED_MANIFEST_RATING)
    effects.add_risk(_apply_name_heuristics(rating, tasks.names, expansion.tasks))
    return effects


def _analyze_dispatchers(
    task_command: manifest.TaskCommand, command_effects: ScriptEffects, caller: ScriptCaller
) -> ScriptEffects:
    """Return the effects of the scripts that the commands in `command_effects` may dispatch to."""
    effects = ScriptEffects()
    manifests = caller.resolver.manifests.manifests
    script_names = caller.resolver.files.get_or_compute(
        ("script names", task_command.directory),
        lambda: sorted(manifests.list_task_names("npm", task_command.directory)),
    )
    texts: list[str] = []
    for command in flatten_commands(command_effects.commands):
        sources = command.sources[len(caller.builder.sources) + 1 :]
        if any(source.kind == "task" for source in sources):  # it belongs to another script
            continue
        effects.add_risk(dispatchers.rate_opaque_dispatcher(command))
        texts += dispatchers.find_dispatched_commands(command, task_command.task, script_names)
    for text in dict.fromkeys(texts):
        effects.merge(_analyze_task_command(task_command._replace(text=text), caller))
    return effects


def _apply_name_heuristics(
    rating: Rating, requested: Sequence[str], reached: Sequence[str]
) -> Rating:
    """Return `rating` adjusted by the task names, which count only for what is not known."""
    names = [*requested, *reached]
    if rating.is_safe:
        return get_highest_risk(
            rating, *(rate_unsafe_name(name) for name in names if is_production_test(name))
        )
    if rating.is_unresolved:
        checks = [is_check_name(name) for name in requested if name != WILDCARD_PLACEHOLDER]
        if checks and all(checks):
            rating = rating._replace(confidence="partial check")
        elif rating.is_partial_check:
            rating = rating._replace(confidence="unresolved")
    # A file that make builds is named after its source, and says nothing of what is done.
    return get_highest_risk(rating, *(rate_unsafe_name(name) for name in names if "." not in name))


def _prefix_with_task(rating: Rating, task: str) -> Rating:
    if rating.is_safe:
        return rating
    return rating._replace(reason=f"runs `{_format_name(task)}`, which {rating.reason}", example="")


def _may_be_defined(expansion: manifest.TaskExpansion) -> bool:
    return expansion.is_defined or any(
        not unresolved.kind.startswith("missing") for unresolved in expansion.unresolved
    )


def _is_unreadable(expansion: manifest.TaskExpansion) -> bool:
    return any(
        unresolved.kind in ("unreadable", "too_large") for unresolved in expansion.unresolved
    )


def _rate_unresolved(unresolved: manifest.UnresolvedDefinition) -> Rating:
    file = _format_name(os.path.basename(unresolved.manifest) or "a manifest")
    if unresolved.kind in ("unreadable", "too_large"):
        return make_not_understood_rating(f"runs a task from {file}, which cannot be read")
    if unresolved.kind == "unknown_key":
        key = f"`{unresolved.subject}`" if _PLAIN_KEY.fullmatch(unresolved.subject) else "a setting"
        return make_not_understood_rating(f"depends on {key} in {file}, which is not understood")
    rating = make_unresolved_rating(f"runs a task from {file} of which a part is not known")
    if unresolved.kind == "missing_task" and unresolved.subject != WILDCARD_PLACEHOLDER:
        return get_highest_risk(rating, rate_unsafe_name(unresolved.subject))
    return rating


def _analyze_task_command(
    task_command: manifest.TaskCommand, caller: ScriptCaller, env_files: tuple[str, ...] = ()
) -> ScriptEffects:
    source = ScriptSource("task", _format_name(task_command.task), task_command.manifest, env_files)
    text = task_command.text
    if task_command.language == "python":
        text = f"python -c {shlex.quote(text)}"
    elif task_command.language != "shell":
        effects = scan_source_code(text.splitlines(), source, caller)
        effects.add_risk(make_unresolved_rating("is written in a language that is not read"))
        return effects
    exports = [f"export {name}={_quote_value(value)}\n" for name, value in task_command.environment]
    state = create_shell_state(
        to_posix_path(task_command.directory), caller.assignments
    ).set_variable(ARGUMENTS, encode_list(task_command.positional))
    return analyze_project_script("".join(exports) + text, state, source, caller)


def _quote_value(value: str) -> str:
    """Return a manifest's `value` quoted so that `${NAME}` and `$(command)` still expand."""
    if "$" not in value:
        return shlex.quote(value)
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"') + '"'
