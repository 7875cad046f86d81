"""Makefiles, as GNU make reads them.

Every recipe that a goal can reach counts, whether or not its target is up to date.
"""

import os
import re

from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestFiles, find_file, resolve_path
from allowminer.task_runners.make.makefile import Makefile, MakeRule
from allowminer.task_runners.make.text_functions import match_stem
from allowminer.task_runners.make.variables import MakeVariable, VariableScope, parse_assignment
from allowminer.task_runners.planner import Planner
from allowminer.task_runners.tasks import TaskCommand, TaskRequest

FILE_NAMES = ("GNUmakefile", "makefile", "Makefile")


def list_task_names(files: ManifestFiles, directory: str) -> list[str]:
    path = find_file(directory, FILE_NAMES)
    if not path:
        return []
    makefile = Makefile(Planner(files, TaskRequest("make")), directory, path)
    makefile.read_file(path)
    return [name for name in makefile.rules if _is_task_name(makefile, name)]


def expand_request(planner: Planner, directory: str) -> None:
    path = find_file(directory, FILE_NAMES)
    if planner.request.file:
        path = resolve_path(directory, planner.request.file)
    if not path:
        return
    words = [word for word in planner.request.words if word != "--"]
    goals = [word for word in words if not parse_assignment(word)]
    makefile = Makefile(planner, directory, path)
    makefile.variables.apply_command_line(goals, [word for word in words if word not in goals])
    makefile.read_file(path)
    build = _TargetExpander(makefile)
    for name in makefile.file_names:  # make first brings its own files up to date
        build.expand_target(name, {})
    planner.is_defined = planner.is_defined and build.was_defined
    goals = goals or makefile.get_default_goal()
    missing_goals = [goal for goal in goals if not build.expand_target(goal.removeprefix("./"), {})]
    if missing_goals != goals:
        planner.is_defined = True
        for goal in missing_goals:
            planner.record_missing_task(path, goal)


def _is_task_name(makefile: Makefile, target: str) -> bool:
    """Return whether `target` is a task, rather than a file or a setting such as `.PHONY`."""
    if not placeholders.is_known(target):
        return False
    return target in makefile.phony or not re.search("[./]", target)


class _TargetExpander:
    def __init__(self, makefile: Makefile) -> None:
        self.makefile = makefile
        self.planner = makefile.planner
        self.variables = makefile.variables
        self.was_defined = self.planner.is_defined

    def expand_target(self, target: str, inherited: VariableScope) -> bool:
        """Add the commands that build `target`. Return whether a rule for it exists."""
        rules = list(self.makefile.rules.get(target, ()))
        if not any(rule.recipe for rule in rules) and target not in self.makefile.phony:
            rules += self._find_pattern_rules(target)
        if not rules and not self._is_existing_file(target):
            rules = self.makefile.rules.get(".DEFAULT", [])
        if not rules:
            return target in self.makefile.phony
        if not self.planner.mark_visited(self.makefile.path, "target", target, *inherited.items()):
            return True
        if _is_task_name(self.makefile, target):
            self.planner.record_task(target)
        scope = self._build_target_scope(target, inherited)
        for rule in rules:
            for prerequisite in self._list_prerequisites(rule, target, scope):
                self._expand_prerequisite(prerequisite, rule, scope)
        for rule in rules:
            if rule.recipe:
                self._add_recipe(
                    rule, target, scope | self._build_automatic_variables(target, rule, rules)
                )
        return True

    def _expand_prerequisite(self, name: str, rule: MakeRule, scope: VariableScope) -> None:
        has_rule = self.expand_target(name, scope)
        if not placeholders.is_known(name):
            self.planner.record_unresolved("computed", rule.path, name)
        elif has_rule or self._is_existing_file(name) or name == ".WAIT":
            return
        elif _is_task_name(self.makefile, name):
            self.planner.record_missing_task(rule.path, name)
        else:
            self.planner.record_unresolved("missing_task", rule.path, name)

    def _is_existing_file(self, name: str) -> bool:
        return placeholders.is_known(name) and os.path.lexists(
            resolve_path(self.variables.directory, name)
        )

    def _find_pattern_rules(self, target: str) -> list[MakeRule]:
        """Return every pattern rule that make might choose for `target`, with its stem applied."""
        matching_rules = []
        for index, (pattern, rule) in enumerate(self.makefile.pattern_rules):
            if pattern == "%" and self._is_existing_file(target) and set(rule.inputs) <= {target}:
                continue  # nothing can make the file out of date
            instance = _instantiate_rule(pattern, rule, target)
            if instance and all(self._can_make(name, (index,)) for name in instance.prerequisites):
                matching_rules.append(instance)
        return matching_rules

    def _can_make(self, name: str, used_indexes: tuple[int, ...]) -> bool:
        """Return whether `name` exists or has a rule. A chain uses each pattern rule only once."""
        self.planner.count_operation(self.makefile.path)
        if (
            name in self.makefile.rules
            or name in self.makefile.phony
            or self._is_existing_file(name)
        ):
            return True
        if "$" in name or not placeholders.is_known(name) or "VPATH" in self.variables.table:
            return True
        for index, (pattern, rule) in enumerate(self.makefile.pattern_rules):
            if index in used_indexes:
                continue
            instance = _instantiate_rule(pattern, rule, name)
            if instance and all(
                self._can_make(prerequisite, (*used_indexes, index))
                for prerequisite in instance.prerequisites
            ):
                return True
        return False

    def _build_target_scope(self, target: str, inherited: VariableScope) -> VariableScope:
        """Return the target-specific variables of `target`, which its prerequisites inherit."""
        scope = dict(inherited)
        for pattern, assignment in self.makefile.target_assignments.get_candidates(target):
            if pattern == target or match_stem(pattern, target) is not None:
                self.variables.assign(assignment, scope)
        return scope

    def _list_prerequisites(self, rule: MakeRule, target: str, scope: VariableScope) -> list[str]:
        text = " ".join(rule.prerequisites)
        if ".SECONDEXPANSION" in self.makefile.rules:
            text = self.variables.expand(
                text, scope | self._build_automatic_variables(target, rule, [])
            )
        return [name.removeprefix("./") for name in text.split()]

    def _build_automatic_variables(
        self, target: str, rule: MakeRule, rules: list[MakeRule]
    ) -> VariableScope:
        inputs = list(
            dict.fromkeys(name for source_rule in [rule, *rules] for name in source_rule.inputs)
        )
        values = {"@": [target], "<": inputs[:1], "*": [rule.stem]}
        values |= dict.fromkeys("^+?", inputs)
        scope = {}
        for name, words in values.items():
            directories = [os.path.dirname(word) or "." for word in words]
            scope[name] = MakeVariable(" ".join(words))
            scope[name + "D"] = MakeVariable(" ".join(directories))
            scope[name + "F"] = MakeVariable(" ".join(map(os.path.basename, words)))
        return scope

    def _add_recipe(self, rule: MakeRule, target: str, scope: VariableScope) -> None:
        texts = []
        for line in rule.recipe:
            # A variable may hold several lines, and each is a command of its own.
            for text in re.split(r"(?<!\\)\n", self.variables.expand(line, scope)):
                texts.append(text.lstrip("@-+ \t"))
        if ".ONESHELL" in self.makefile.rules:
            texts = ["\n".join(texts)]
        language = self.planner.resolve_shell_language(
            self.variables.expand("$(SHELL) $(.SHELLFLAGS)", scope), rule.path
        )
        environment = self.variables.build_environment(scope)
        for text in texts:
            command = TaskCommand(
                text, self.variables.directory, target, rule.path, environment, language
            )
            self.planner.add_command(command)


def _instantiate_rule(pattern: str, rule: MakeRule, target: str) -> MakeRule | None:
    """Return `rule` with the stem of `target`, or None if `pattern` does not match.

    A `pattern` without a slash is matched against the file name alone.
    """
    directory = ""
    if "/" not in pattern:
        directory = target[: target.rfind("/") + 1]
    stem = match_stem(pattern, target.removeprefix(directory))
    if not stem:
        return None
    return rule.apply_stem(stem, directory)
