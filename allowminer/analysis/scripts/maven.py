"""The goals that a pom.xml binds to the phases that Maven is asked for."""

import os
import shlex
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from allowminer.analysis import filesystem
from allowminer.analysis.resolution.resolved_command import ProgrammaticTasks
from allowminer.catalog.risk import Rating
from allowminer.heuristics.destructive_sql import find_destructive_sql
from allowminer.lazy_regex import compile_lazily
from allowminer.task_runners.files import ManifestError, ManifestFiles, read_text

# Asking for a phase also runs those before it in its lifecycle.
_LIFECYCLES = (
    "pre-clean clean post-clean".split(),
    """validate initialize generate-sources process-sources generate-resources process-resources
    compile process-classes generate-test-sources process-test-sources generate-test-resources
    process-test-resources test-compile process-test-classes test prepare-package package
    pre-integration-test integration-test post-integration-test verify install deploy""".split(),
)
_PROPERTY = compile_lazily(r"\$\{([^}]*)\}")
_BUILT_IN_PROPERTIES = {
    "basedir": ".",
    "project.basedir": ".",
    "project.build.directory": "target",
    "project.build.outputDirectory": "target/classes",
}
_DATABASE_PLUGIN = compile_lazily(r"flyway|liquibase|^sql-|dbunit")
_DESTRUCTIVE_GOALS = ("clean", "undo", "dropAll", "rollback")
_PUBLISHING_GOAL = compile_lazily(
    r"(?i)deploy|push|publish|upload|^(?:release|perform|apply|checkin)$"
)
_DATABASE_HOST = compile_lazily(r"^jdbc:[\w:]+//([\w.-]+)")


def iter_bound_goals(
    files: ManifestFiles, path: str, tasks: ProgrammaticTasks
) -> Iterator[str | Rating]:
    """Yield the commands that the bound goals run, and the ratings of goals that run none."""
    pom = files.get_or_compute(("pom", path), lambda: _parse_pom(files.read_text(path), path))
    phases = _expand_phases(tasks.names, pom)
    profiles = [
        profile for profile in pom.findall("profiles/profile") if _may_be_active(profile, tasks)
    ]
    for section in (pom, *profiles):
        for plugin in section.findall("build//plugin"):
            name = _get_text(plugin, "artifactId")
            for execution in plugin.findall("executions/execution"):
                if _get_phase(execution, name) not in phases:
                    continue
                configuration = Element("configuration")
                configuration.extend(execution.findall("configuration/*"))
                configuration.extend(plugin.findall("configuration/*"))
                for goal in execution.findall("goals/goal"):
                    yield from _iter_goal_effects(
                        name, _get_text(goal), configuration, os.path.dirname(path)
                    )


def _parse_pom(text: str, path: str) -> Element:
    """Return the POM in `text` without namespaces, and with its own properties substituted."""
    try:
        pom = fromstring(text.strip() or "<project/>")
    except ParseError as error:
        raise ManifestError("unreadable", path, "it does not parse") from error
    for element in pom.iter():
        element.tag = element.tag.rpartition("}")[2]
    properties = {element.tag: _get_text(element) for element in pom.findall("properties/*")}

    def substitute_properties(value: str) -> str:
        value = _PROPERTY.sub(lambda match: properties.get(match[1], match[0]), value)
        return _PROPERTY.sub(lambda match: _BUILT_IN_PROPERTIES.get(match[1], "${UNKNOWN}"), value)

    for element in pom.iter():
        element.text = substitute_properties(element.text or "")
        element.attrib = {key: substitute_properties(value) for key, value in element.items()}
    return pom


def _get_text(element: Element, path: str = ".") -> str:
    return element.findtext(path, "").strip()


def _expand_phases(requested: tuple[str, ...], pom: Element) -> set[str]:
    if requested == ("default",):
        requested = tuple(_get_text(pom, "build/defaultGoal").split())
    phases = set()
    for lifecycle in _LIFECYCLES:
        for index, phase in enumerate(lifecycle):
            if phase in requested:
                phases.update(lifecycle[: index + 1])
    return phases


def _may_be_active(profile: Element, tasks: ProgrammaticTasks) -> bool:
    """Return whether `profile` may be active, as when the command names its activation property."""
    command = " ".join(tasks.arguments)
    if _get_text(profile, "id") in command:
        return True
    property_name = _get_text(profile, "activation/property/name")
    is_negated = "!" in property_name + _get_text(profile, "activation/property/value")
    if property_name and not is_negated and not property_name.startswith("env."):
        return (
            property_name in command or _get_text(profile, "activation/activeByDefault") == "true"
        )
    conditions = profile.findall("activation/*")
    return any(_get_text(condition) != "false" for condition in conditions)


def _get_phase(execution: Element, plugin: str) -> str:
    default = "deploy"
    if "flyway" in plugin:
        default = "pre-integration-test"
    return _get_text(execution, "phase") or default


def _iter_goal_effects(
    plugin: str, goal: str, configuration: Element, directory: str
) -> Iterator[str | Rating]:
    prefix = f"runs the goal `{goal}` of {plugin}, which"
    if _PUBLISHING_GOAL.search(goal) or (plugin.startswith("jib-") and goal == "build"):
        yield Rating("external", f"{prefix} publishes the build")
    if _DATABASE_PLUGIN.search(plugin):
        if goal in _DESTRUCTIVE_GOALS or any(
            map(find_destructive_sql, _iter_sql(configuration, directory))
        ):
            yield Rating("dangerous", f"{prefix} deletes data")
        host = _DATABASE_HOST.match(_get_text(configuration, "url"))
        if host and host[1] not in ("localhost", "127.0.0.1"):
            yield Rating("external", f"{prefix} uses a database on another machine")
    if plugin == "exec-maven-plugin" and goal == "exec":
        words = [
            _get_text(configuration, "executable"),
            *map(_get_text, configuration.findall("arguments/*")),
        ]
        command = (
            f"{shlex.join(words)} {' '.join(_get_text(configuration, 'commandlineArgs').split())}"
        )
        yield f"cd {shlex.quote(_get_text(configuration, 'workingDirectory') or '.')}; {command}"
    if plugin == "maven-antrun-plugin":
        yield from _iter_ant_commands(configuration)


def _iter_sql(configuration: Element, directory: str) -> Iterator[str]:
    yield _get_text(configuration, "sqlCommand")
    for file in configuration.findall("srcFiles/*"):
        if filesystem.is_file(_get_text(file), directory):
            yield read_text(filesystem.to_native_path(_get_text(file), directory))


def _iter_ant_commands(configuration: Element) -> Iterator[str]:
    for task in configuration.iter("exec"):
        words = [shlex.quote(task.get("executable", ""))]
        for argument in task.findall("arg"):
            words.append(argument.get("line") or shlex.quote(argument.get("value", "")))
        yield " ".join(words)
    for task in configuration.iter("delete"):
        path = task.get("dir") or task.get("file")
        if path and "${" not in path:
            yield f"rm -r {shlex.quote(path)}"
