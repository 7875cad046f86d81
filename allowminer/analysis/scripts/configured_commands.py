"""The risk of a command in a tool's configuration."""

from allowminer.analysis.interpreter.state import create_shell_state
from allowminer.analysis.rating import rate_executed_command, rate_request
from allowminer.analysis.resolution.resolved_command import TaskDelegation
from allowminer.analysis.result import (
    ExecutedCommand,
    ScriptEffects,
    ScriptSource,
    flatten_commands,
)
from allowminer.analysis.scripts.caller import ScriptCaller, analyze_project_script
from allowminer.analysis.scripts.tasks import analyze_tasks
from allowminer.catalog.risk import READ_ONLY, Rating, get_highest_risk, is_reportable
from allowminer.heuristics.install_scripts import NODE_INSTALL_SCRIPTS
from allowminer.heuristics.keywords import rate_unsafe_name

# With no operand, these install only what the project lists.
_NODE_INSTALLS = ("npm ci", "npm install", "pnpm install", "yarn install", "bun install")
_INSTALLS = (*_NODE_INSTALLS, "uv sync", "poetry install", "bundle install", "go mod tidy")
_INSTALL_OPTIONS = ("--frozen-lockfile", "--immutable", "--frozen", "--locked", "--silent", "-q")


def analyze_configured_command(
    text: str, cwd: str, source: ScriptSource, caller: ScriptCaller
) -> ScriptEffects:
    """Return the known risks of `text`, ignoring installs of the project's dependencies.

    These tools fetch those dependencies by themselves, so that adds no risk.
    """
    effects = analyze_project_script(
        text, create_shell_state(cwd, caller.assignments), source, caller
    )
    rating = effects.rating
    commands = list(flatten_commands(effects.commands))
    if rating.risk == "external" and any(map(_get_install_command, commands)):
        rating = get_highest_risk(
            READ_ONLY, *(_rate_without_install(executed, caller) for executed in commands)
        )
    effects.rating = rating._replace(reason=f"follows {source.name}, which {rating.reason}")
    return drop_unknown_risk(effects)


def drop_unknown_risk(effects: ScriptEffects) -> ScriptEffects:
    """Return the commands of `effects`, with its rating only if `is_reportable`."""
    filtered = ScriptEffects()
    filtered.commands += effects.commands
    if is_reportable(effects.rating):
        filtered.add_risk(effects.rating._replace(example=""))
    return filtered


def is_install_command(executed: ExecutedCommand) -> bool:
    return _get_install_command(executed) is not None


def _get_install_command(executed: ExecutedCommand) -> str | None:
    command = " ".join(word for word in executed.words if word not in _INSTALL_OPTIONS)
    if command in _INSTALLS:
        return command
    return None


def _rate_without_install(executed: ExecutedCommand, caller: ScriptCaller) -> Rating:
    """Return the risk of `executed`. A script that installs is rated command by command."""
    if not any(map(_get_install_command, flatten_commands([executed]))):
        return rate_executed_command(executed, caller.resolver.project)
    names = [source.name for source in executed.sources[1:]]
    rating = get_highest_risk(executed.invocation.added_risk, *map(rate_unsafe_name, names))
    rating = get_highest_risk(rating, *map(rate_request, executed.requests))
    if _get_install_command(executed) in _NODE_INSTALLS:
        for name in NODE_INSTALL_SCRIPTS:
            script = TaskDelegation("npm", (name,), (name,), executed.cwd, if_defined=True)
            rating = get_highest_risk(rating, analyze_tasks(script, caller).rating)
    return rating
