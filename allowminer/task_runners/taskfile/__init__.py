"""The tasks of a Taskfile, as Task (go-task) runs them."""

import os
import shlex
from collections.abc import Iterator
from functools import partial

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners import FORMATS, placeholders, taskipy
from allowminer.task_runners.files import (
    ManifestError,
    ManifestFiles,
    ManifestTable,
    find_file,
    find_nearest_file,
    iter_ancestors,
    resolve_path,
)
from allowminer.task_runners.known_keys import flatten_table
from allowminer.task_runners.name_index import NameIndex
from allowminer.task_runners.planner import Planner, as_environment, split_at_separator
from allowminer.task_runners.taskfile.templates import GoTemplate
from allowminer.task_runners.tasks import TaskCommand, TaskRequest
from allowminer.wildcard import match_wildcard

FILE_NAMES = tuple(FORMATS["task"].marker_names.split())
MAX_TASKFILES = 500
MAX_PREFIXES = 200  # the aliases of nested includes multiply

type Variables = dict[str, str]


class _Taskfile(NamedTuple):
    content: ManifestTable
    directory: str  # where its tasks run
    prefixes: list[str]  # of its task names, such as `db:`
    variables: Variables
    environment: Variables


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    path = find_nearest_file(directory, FILE_NAMES)
    if not path:
        return []
    taskfiles = _TaskfileExpander(Planner(files, TaskRequest("task")), path, {}).taskfiles
    return [
        taskfile.prefixes[0] + name
        for taskfile in taskfiles
        for name in taskfile.content.get_table("tasks")
    ]


def expand_request(planner: Planner, directory: str) -> None:
    if not planner.request.file:
        taskipy.expand_request(planner, directory)  # its program is called `task` too
    path = find_nearest_file(directory, FILE_NAMES)
    if planner.request.file:
        path = _find_taskfile(resolve_path(directory, planner.request.file))
    if not path:
        return
    words, arguments = split_at_separator(planner.request.words)
    overrides = {"CLI_ARGS": shlex.join(arguments), "USER_WORKING_DIR": directory}
    names = []
    for word in words:
        name, equals, value = word.partition("=")
        if equals:
            overrides[name] = value
        else:
            names.append(name)
    expander = _TaskfileExpander(planner, path, overrides)
    missing_tasks = [
        name for name in names or ["default"] if not expander.expand_named_task(name, {})
    ]
    if planner.is_defined:
        _check_settings(planner, os.path.dirname(path))
        for name in missing_tasks:
            planner.record_missing_task(path, name)


def _check_settings(planner: Planner, directory: str) -> None:
    """Record the unknown keys of each `.taskrc.yml` at or above `directory`."""
    for parent in iter_ancestors(directory):
        if path := find_file(parent, (".taskrc.yml", ".taskrc.yaml")):
            planner.record_manifest(path)
            settings = flatten_table(planner.files.read_yaml(path).content, depth=2)
            planner.check_keys("taskrc", settings, path)


def _find_taskfile(path: str) -> str | None:
    if os.path.isfile(path):
        return path
    return find_file(path, FILE_NAMES)


class _TaskfileExpander:
    def __init__(self, planner: Planner, path: str, overrides: Variables) -> None:
        self.planner = planner
        self.overrides = overrides
        self.taskfiles: list[_Taskfile] = []
        # Task merges the `vars` and `env` of every included file into those of the outermost.
        self.merged_variables: Variables = {}
        self.merged_environment: Variables = {}
        directory = os.path.dirname(path)
        variables = {"ROOT_DIR": directory, "ROOT_TASKFILE": path, "TASK_EXE": "task", **overrides}
        self._load_taskfile(
            _Taskfile(planner.files.read_yaml(path), directory, [""], variables, {}), []
        )

    def _load_taskfile(self, taskfile: _Taskfile, includers: list[str]) -> None:
        content = taskfile.content
        if content.path in includers:
            return
        if len(self.taskfiles) == MAX_TASKFILES:
            raise ManifestError("too_large", content.path, f"more than {MAX_TASKFILES} Taskfiles")
        variables = taskfile.variables | {
            "TASKFILE": content.path,
            "TASKFILE_DIR": content.directory,
        }
        file_variables = self._evaluate_variables(
            content.get_table("vars"), variables, taskfile.directory
        )
        # Precedence differs between versions of Task, so both values are evaluated.
        for name in file_variables.keys() & variables.keys():
            if file_variables[name] != variables[name] and self.planner.assume_condition(
                content.path, name
            ):
                file_variables[name] = variables[name]
        if not includers and file_variables.keys() & self.overrides.keys():
            file_variables = self._evaluate_variables(
                content.get_table("vars"), variables, taskfile.directory, self.overrides
            )
        variables |= file_variables
        environment = self._evaluate_variables(
            content.get_table("env"), variables, taskfile.directory
        )
        taskfile = taskfile._replace(
            variables=environment | variables, environment=taskfile.environment | environment
        )
        self.merged_variables |= file_variables
        self.merged_environment |= environment
        self.taskfiles.append(taskfile)
        self.planner.record_manifest(content.path)
        self.planner.check_table("taskfile", content)
        for namespace in content.get_table("includes"):
            with self.planner.record_errors():
                included = self._resolve_include(taskfile, namespace)
                if included:
                    self._load_taskfile(included, [*includers, content.path])

    def _resolve_include(self, parent: _Taskfile, namespace: str) -> _Taskfile | None:
        entry = parent.content.get_table("includes").get_long_form(namespace, "taskfile")
        self.planner.check_table("taskfile include", entry)
        template = GoTemplate(self.planner, entry.path, parent.variables)
        name = template.interpolate(entry.get_text("taskfile"))
        path = None
        if placeholders.is_known(name):
            path = _find_taskfile(resolve_path(entry.directory, name))
        if not path:
            if not entry.get("optional") or not placeholders.is_known(name) or "://" in name:
                self.planner.record_unresolved("missing_include", entry.path, name)
            return None
        prefixes = parent.prefixes
        if not entry.get("flatten"):
            names = [namespace, *entry.get_text_list("aliases")]
            prefixes = [f"{prefix}{name}:" for prefix in parent.prefixes for name in names]
        if len(prefixes) > MAX_PREFIXES:
            raise ManifestError("too_large", entry.path, f"more than {MAX_PREFIXES} namespaces")
        directory = parent.directory
        if "dir" in entry:
            directory = resolve_path(entry.directory, template.interpolate(entry.get_text("dir")))
        variables = parent.variables | self._evaluate_variables(
            entry.get_table("vars"), parent.variables, directory
        )
        content = self.planner.files.read_yaml(path)
        return _Taskfile(content, directory, prefixes, variables, parent.environment)

    def _evaluate_variables(
        self,
        table: ManifestTable,
        scope: Variables,
        directory: str,
        overrides: Variables | None = None,
    ) -> Variables:
        """Return the values of `table`, a `vars` or `env` in which each may use those before it."""
        values: Variables = {}
        for name in table:
            template = GoTemplate(self.planner, table.path, scope | values | (overrides or {}))
            value = table.get(name)
            if isinstance(value, list) and not any(isinstance(item, dict | list) for item in value):
                values[name] = template.interpolate(" ".join(table.get_text_list(name)))
            elif not isinstance(value, dict | list):
                values[name] = template.interpolate(table.get_text(name))
            elif isinstance(value, dict) and "sh" in value:
                command = template.interpolate(table.get_table(name).get_text("sh"))
                self.planner.add_command(TaskCommand(command, directory, name, table.path))
                values[name] = placeholders.encode_command_output(command)
            elif isinstance(value, dict) and "ref" in value:
                values[name] = template.evaluate_action(table.get_table(name).get_text("ref"))
            else:
                values[name] = placeholders.COMPUTED
        return values | (overrides or {})

    def expand_named_task(self, name: str, call_variables: Variables) -> bool:
        """Expand the task whose full name or alias is `name`. Return whether it exists."""
        matches = list(self._find_tasks(name)) or list(self._find_tasks(f"{name}:default"))
        for taskfile, key in matches:
            self.planner.record_task(name)
            self._expand_task(taskfile, key, call_variables)
        return bool(matches)

    def _find_tasks(self, full_name: str) -> Iterator[tuple[_Taskfile, str]]:
        for taskfile in self.taskfiles:
            names = {
                full_name.removeprefix(prefix)
                for prefix in taskfile.prefixes
                if full_name.startswith(prefix)
            }
            if not names:
                continue
            tasks = taskfile.content.get_table("tasks")
            index = self.planner.files.get_or_compute(
                ("task index", tasks), partial(_index_tasks, tasks)
            )
            for pattern, key in index.get_candidates(*names):
                if any(match_wildcard(pattern.split("*"), name) for name in names):
                    yield taskfile, key

    def _expand_task(self, taskfile: _Taskfile, key: str, call_variables: Variables) -> None:
        name = taskfile.prefixes[0] + key
        task = taskfile.content.get_table("tasks").get_long_form(key, "cmds")
        if not self.planner.enter_task(task.path, name, *call_variables.items()):
            return
        self.planner.check_table("taskfile task", task)
        variables = self.merged_variables | taskfile.variables
        environment = self.merged_environment | taskfile.environment
        if len(self.taskfiles) > 1 and self.planner.assume_condition("included values win"):
            environment |= self.merged_environment
            if taskfile is self.taskfiles[0]:
                variables |= self.merged_variables | self.overrides
        variables |= call_variables | {"TASK": name}
        variables |= self._evaluate_variables(task.get_table("vars"), variables, taskfile.directory)
        template = GoTemplate(self.planner, task.path, variables)
        directory = resolve_path(taskfile.directory, template.interpolate(task.get_text("dir")))
        template.variables = variables = variables | {"TASK_DIR": directory}
        environment |= self._evaluate_variables(task.get_table("env"), variables, directory)
        for owner in (self.taskfiles[0].content, task):
            self.planner.record_env_files(
                directory, map(template.interpolate, owner.get_text_list("dotenv"))
            )
        command = TaskCommand("", directory, name, task.path, as_environment(environment))
        for entry in _list_entries(task):
            self.planner.check_table("taskfile command", entry)
            for values in self._list_iterations(entry, variables):
                self._expand_entry(taskfile, entry, variables | values, command)

    def _list_iterations(self, entry: ManifestTable, variables: Variables) -> list[Variables]:
        """Return the loop variable's binding for each iteration of the `for` in `entry`."""
        if "for" not in entry:
            return [{}]
        loop = entry.get_long_form("for", "items")
        items = [placeholders.COMPUTED]
        if isinstance(loop.get("items"), list):
            template = GoTemplate(self.planner, entry.path, variables)
            items = [template.interpolate(item) for item in loop.get_text_list("items")]
        elif loop.get_text("var") in variables:
            items = variables[loop.get_text("var")].split(loop.get_text("split") or None)
        return [{loop.get_text("as", "ITEM"): item} for item in items]

    def _expand_entry(
        self,
        taskfile: _Taskfile,
        entry: ManifestTable,
        variables: Variables,
        base_command: TaskCommand,
    ) -> None:
        template = GoTemplate(self.planner, entry.path, variables)
        for key in ("if", "sh", "cmd"):
            text = entry.get_text(key)
            command = base_command._replace(text=template.interpolate(text))
            if "CLI_ARGS" in text:
                command = command._replace(argument_use="words")
            self.planner.add_command(command)
        if "task" not in entry:
            return
        name = template.interpolate(entry.get_text("task"))
        if not name.startswith(":"):  # which names a task of the outermost Taskfile
            name = taskfile.prefixes[0] + name
        name = name.removeprefix(":")
        call_variables = self._evaluate_variables(
            entry.get_table("vars"), variables, base_command.directory
        )
        if not self.expand_named_task(name, call_variables):
            self.planner.record_missing_task(entry.path, name)


def _list_entries(task: ManifestTable) -> list[ManifestTable]:
    """Return each command and task call of `task` in its long form."""
    entries = []
    default_keys = {"deps": "task", "if": "sh", "preconditions": "sh", "status": "sh"}
    for key, default_key in (default_keys | {"cmds": "cmd", "cmd": "cmd"}).items():
        for entry in task.list_long_forms(key, default_key):
            if "defer" in entry:
                entry = entry.get_long_form("defer", "cmd")
            if entry.get_text_list("platforms") != ["windows"]:
                entries.append(entry)
    return entries


def _index_tasks(tasks: ManifestTable) -> NameIndex[str]:
    """Return the key of each of `tasks`, indexed by that key and by each alias."""
    index: NameIndex[str] = NameIndex("*")
    for key in tasks:
        for name in [key, *tasks.get_long_form(key, "cmds").get_text_list("aliases")]:
            index.add(name, key)
    return index
