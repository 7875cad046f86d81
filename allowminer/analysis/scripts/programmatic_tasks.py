"""Partial analysis of tasks that are defined in code, as those of rake, Gradle and nox are.

The code is only scanned, so this never makes a task safe. The commands and other tasks that a
definition names can make it unsafe.
"""

import re
from collections.abc import Iterator

from allowminer.analysis import filesystem
from allowminer.analysis.interpreter.globbing import expand_glob
from allowminer.analysis.resolution.resolved_command import ProgrammaticTasks
from allowminer.analysis.result import ScriptEffects, ScriptSource, is_known
from allowminer.analysis.scripts.caller import ScriptCaller
from allowminer.analysis.scripts.source_scanner import is_comment, scan_source_code
from allowminer.catalog.risk import make_not_understood_rating
from allowminer.heuristics.keywords import rate_unsafe_name
from allowminer.lazy_regex import compile_lazily

MAX_TASKS = 200

_LIMIT_RATING = make_not_understood_rating("has task definitions that cannot be read in full")

_FASTLANE_HOOKS = ("before_all", "before_each", "after_each", "after_all")  # fastlane's blocks

# The start of a definition, with NAME as a placeholder for the task's name.
_DEFINITION = (
    r"""\s*(?:task\b[\s(]*[:'"]?NAME\b(?![:-]\w)|def NAME\(|@.*name\s*=\s*['"]NAME['"]"""
    r"""|(?:tasks\.)?NAME(?: *\{|\.(?:dependsOn|finalizedBy|configure))"""
    r"""|tasks\.\w+(?:<[\w.]+>)?\(['"]NAME['"]|val NAME by tasks|func (?i:NAME)\("""
    r"""|(?:private_)?lane :NAME\b|(?:gulp\.task|grunt\.registerTask)\(['"]NAME['"]"""
    r"""|(?:export )?(?:async )?(?:function|const|let|var) NAME\b|(?:module\.)?exports\.NAME\b"""
    r"""|export NAME\b|NAME do\b)"""
)
_TASK_REFERENCE = compile_lazily(
    r"(?:dependsOn|finalizedBy|\.notify|Rake::Task|mg\.\w*Deps|\b(?:pre|post|requires)="
    r"|\b(?:series|parallel|registerTask)\(|\bexports\.\w+ =|\bexport default)(.*)"
)
_PREREQUISITES = compile_lazily(r"""\s*task\b[\s(]*(?:.*=>|[\w'"]+: )(.*)""")
_LANE = compile_lazily(r"\s+(\w+)\s*(?:\(|$)")  # in a Fastfile, a lane is called like a function
_TASK_NAME = compile_lazily(r"[A-Za-z][\w:-]*")
_DSL_KEYWORDS = frozenset("tasks named getByName provider project do invoke execute w i".split())


def analyze_programmatic_tasks(tasks: ProgrammaticTasks, caller: ScriptCaller) -> ScriptEffects:
    files, is_complete = _read_files(tasks)
    effects = ScriptEffects() if is_complete else ScriptEffects(_LIMIT_RATING)
    names = [*tasks.names, *_FASTLANE_HOOKS]
    for index, name in enumerate(names):  # the list grows
        if index == MAX_TASKS:
            effects.add_risk(_LIMIT_RATING)
            break
        for path, lines in files.items():
            for definition in _iter_definitions(name, lines):
                source = ScriptSource("task", name, path)
                effects.merge(scan_source_code(definition, source, caller))
                for dependency in _iter_referenced_tasks(definition):
                    if dependency not in names:
                        names.append(dependency)
                        effects.add_risk(rate_unsafe_name(dependency, verbs_only=True))
                if path.endswith("Fastfile"):
                    names += [lane for lane in _list_called_lanes(definition) if lane not in names]
    return effects


def _read_files(tasks: ProgrammaticTasks) -> tuple[dict[str, list[str]], bool]:
    """Return the lines of each file that defines `tasks`, and whether all of them were read."""
    files = {}
    is_complete = True
    for pattern in tasks.files if is_known(tasks.cwd) else ():
        names = expand_glob(pattern, tasks.cwd)
        is_complete = is_complete and names is not None
        for name in names or ():
            text = filesystem.read_text(name, tasks.cwd)
            if text is not None:
                files[f"{tasks.cwd}/{name}"] = text.splitlines()
            elif filesystem.is_file(name, tasks.cwd):
                is_complete = False
    return files, is_complete


def _iter_definitions(name: str, lines: list[str]) -> Iterator[list[str]]:
    """Yield the lines of each definition of `name`: decorators, header and indented body.

    A task in a namespace or a subproject is matched by the last part of `name`.
    """
    short_name = name.rpartition(":")[2]
    header = re.compile(_DEFINITION.replace("NAME", re.escape(short_name).replace(r"\-", "[-_]")))
    for index, line in enumerate(lines):
        if not header.match(line):
            continue
        start = end = index
        while start and lines[start - 1].lstrip().startswith("@"):
            start -= 1
        while end + 1 < len(lines) and lines[end].lstrip().startswith("@"):
            end += 1
        end += 1
        while end < len(lines) and _is_in_body(lines[end], line):
            end += 1
        yield lines[start:end]


def _is_in_body(line: str, header: str) -> bool:
    return not line.strip() or len(line) - len(line.lstrip()) > len(header) - len(header.lstrip())


def _list_called_lanes(definition: list[str]) -> list[str]:
    calls = filter(None, map(_LANE.match, definition))
    return list(dict.fromkeys(call[1] for call in calls))


def _iter_referenced_tasks(definition: list[str]) -> Iterator[str]:
    for line in definition:
        if is_comment(line):
            continue
        if match := _TASK_REFERENCE.search(line) or _PREREQUISITES.match(line):
            yield from (name for name in _TASK_NAME.findall(match[1]) if name not in _DSL_KEYWORDS)
