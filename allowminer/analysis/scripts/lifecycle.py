"""What a tool runs without being asked to: npm's lifecycle scripts, and mise's environment."""

import os

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import ProgrammaticTasks, TaskDelegation
from allowminer.analysis.result import ScriptEffects, is_known
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.analysis.scripts.configured_commands import drop_unknown_risk, is_install_command
from allowminer.analysis.scripts.tasks import analyze_tasks
from allowminer.catalog.risk import make_not_understood_rating
from allowminer.heuristics.install_scripts import NODE_INSTALL_SCRIPTS, is_git_hook_setup
from allowminer.task_runners.files import ManifestError, find_nearest_file
from allowminer.task_runners.package_managers import may_pnpm_install_first
from allowminer.task_runners.tasks import ENVIRONMENT_ONLY

_PACK_SCRIPTS = ("prepack", "prepare", "postpack")


def analyze_lifecycle(tasks: ProgrammaticTasks, caller: ScriptCaller) -> ScriptEffects:
    """Return the effects of the event in `tasks.names`, leaving out the scripts that are safe."""
    match tasks.names:
        case ("install",):
            return _analyze_pnpm_install(tasks.cwd, caller)
        case ("pack",):
            has_workspaces = any(word.startswith(("-w", "--w")) for word in tasks.arguments)
            packages = () if has_workspaces else None
            delegations = [
                TaskDelegation("npm", (name,), (name,), tasks.cwd, packages, if_defined=True)
                for name in _PACK_SCRIPTS
            ]
        case _:
            words = (ENVIRONMENT_ONLY,)
            delegations = [TaskDelegation("mise", ("[env]",), words, tasks.cwd, if_defined=True)]
    effects = ScriptEffects()
    for delegation in delegations:
        script_effects = analyze_tasks(delegation, caller)
        if not script_effects.rating.is_safe:
            effects.merge(script_effects)
    return effects


def _analyze_pnpm_install(cwd: str, caller: ScriptCaller) -> ScriptEffects:
    """Return the known risks of the install that pnpm may start before a script or a program."""
    effects = ScriptEffects()
    is_nested = any(
        (source.path or "").endswith("package.json") for source in caller.builder.sources
    )
    if is_nested or not is_known(cwd):
        return effects
    directory = filesystem.to_native_path(cwd)
    files = caller.resolver.files
    try:
        if not files.get_or_compute(
            ("pnpm installs first", directory), lambda: may_pnpm_install_first(files, directory)
        ):
            return effects
    except ManifestError:
        return ScriptEffects(make_not_understood_rating("has settings that cannot be read"))
    workspace_file = find_nearest_file(directory, ("pnpm-workspace.yaml",))
    for name in (*NODE_INSTALL_SCRIPTS, "pnpm:devPreinstall"):
        delegation = TaskDelegation("npm", (name,), (name,), cwd, if_defined=True)
        if workspace_file:
            root_manifest = os.path.join(os.path.dirname(workspace_file), "package.json")
            has_root_package = os.path.exists(root_manifest)
            delegation = delegation._replace(packages=(), in_root_package=has_root_package)
        script_effects = drop_unknown_risk(analyze_tasks(delegation, caller))
        is_setup_only = bool(script_effects.commands) and all(
            is_git_hook_setup(command.words)
            or is_install_command(command)
            or command.words[-2:] == ("only-allow", "pnpm")  # only tests the package manager
            or (command.invocation.rating.is_safe and not command.paths)
            for command in script_effects.commands
        )
        if not script_effects.rating.is_safe and not is_setup_only:
            effects.merge(script_effects)
    return effects
