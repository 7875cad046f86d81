"""A parser of Makefile rules, assignments, conditionals and includes."""

import glob
import os
import re
from collections.abc import Iterator
from typing import Literal

from allowminer.named_tuple import NamedTuple
from allowminer.task_runners import placeholders
from allowminer.task_runners.files import ManifestError, resolve_path
from allowminer.task_runners.make.syntax import find_outside_references, split_arguments
from allowminer.task_runners.make.text_functions import match_stem
from allowminer.task_runners.make.variables import (
    SPECIAL_NAME,
    MakeAssignment,
    MakeVariables,
    parse_assignment,
)
from allowminer.task_runners.name_index import NameIndex
from allowminer.task_runners.planner import Planner

_CONDITIONS = ("ifeq", "ifneq", "ifdef", "ifndef")
_INCLUDES = ("include", "-include", "sinclude")
_DEFINE = re.compile(r"((?:(?:export|override|private)\s+)*)define\s+(.*?)\s*([:+?!]*=)?$")
_ENV_FILE = re.compile(r"\.env(?:rc)?(?:\.[\w.-]+)?|.*\.env")
_SUFFIX_RULE = re.compile(r"(\.[a-zA-Z]\w{0,3})(\.[a-zA-Z]\w{0,3})")

# `waiting` means that no branch has been taken yet, and `done` that none may be taken any more.
type BranchState = Literal["taken", "waiting", "done"]


class MakeRule(NamedTuple):
    path: str
    inputs: list[str]
    order_only: list[str]  # the prerequisites after `|`
    recipe: list[str]
    stem: str = ""  # what `%` stands for

    @property
    def prerequisites(self) -> list[str]:
        return self.inputs + self.order_only

    def apply_stem(self, stem: str, directory: str = "") -> MakeRule:
        def substitute_stem(name: str) -> str:
            if "%" not in name:
                return name
            return directory + name.replace("%", stem, 1)

        return self._replace(
            inputs=list(map(substitute_stem, self.inputs)),
            order_only=list(map(substitute_stem, self.order_only)),
            stem=directory + stem,
        )


class Makefile:
    """A Makefile merged with the files that it includes."""

    def __init__(self, planner: Planner, directory: str, path: str) -> None:
        self.planner = planner
        self.path = path
        self.variables = MakeVariables(planner, directory, path, self.read_text)
        self.rules: dict[str, list[MakeRule]] = {}
        self.pattern_rules: list[tuple[str, MakeRule]] = []
        self.target_assignments: NameIndex[MakeAssignment] = NameIndex("%")
        self.phony: set[str] = set()
        self.file_names: list[str] = []
        self._first_target: list[str] = []
        self._open_files: list[str] = []
        self._recipe: list[str] | None = None  # that of the rule which is being read

    def get_default_goal(self) -> list[str]:
        return self.variables.expand("$(.DEFAULT_GOAL)").split() or self._first_target

    def read_file(self, path: str) -> None:
        if path in self._open_files:
            return
        name = os.path.relpath(path, self.variables.directory)
        self.file_names.append(name)
        self.variables.assign(MakeAssignment("MAKEFILE_LIST", "+=", name))
        self.planner.record_manifest(path)
        self._open_files.append(path)
        self.read_text(self.planner.files.read_text(path))
        self._open_files.pop()

    @property
    def _current_file(self) -> str:
        return (self._open_files or [self.path])[-1]

    def read_text(self, text: str) -> None:
        lines = iter(re.split(r"(?<!\\)\n|(?<=[^\\]\\\\)\n", text))
        branches: list[BranchState] = []
        for raw_line in lines:
            self.planner.count_operation(self.path)
            is_active = all(branch == "taken" for branch in branches)
            prefix = self.variables.get_raw_value(".RECIPEPREFIX")[:1] or "\t"
            if raw_line.startswith(prefix) and self._recipe is not None:
                if is_active:
                    self._recipe.append(raw_line[1:].replace("\n" + prefix, "\n"))
                continue
            line = _strip_comment(re.sub(r"\s*\\\n\s*", " ", raw_line)).lstrip()
            if not line or self._read_conditional(line.rstrip(), branches, is_active=is_active):
                continue
            definition = _DEFINE.match(line.rstrip())
            if definition:
                body = _read_definition_body(lines, self._current_file)
                if is_active:
                    self._assign_definition(definition, body)
            elif is_active:
                self._recipe = None
                self._read_statement(line, raw_line)
        self._recipe = None
        if branches:
            raise ManifestError("unreadable", self._current_file, "`endif` is missing")

    def _read_conditional(self, line: str, branches: list[BranchState], *, is_active: bool) -> bool:
        """Update `branches` if `line` is a conditional directive. Return whether it is one."""
        keyword, operands = _split_keyword(line)
        if keyword in _CONDITIONS:
            if not is_active:
                branches.append("done")
            elif self._evaluate_condition(keyword, operands):
                branches.append("taken")
            else:
                branches.append("waiting")
            return True
        if keyword not in ("else", "endif") or operands.startswith(("=", ":")):
            return False
        if not branches:
            raise ManifestError("unreadable", self._current_file, f"`{keyword}` has no `if`")
        if keyword == "endif":
            branches.pop()
        elif branches[-1] != "waiting":
            branches[-1] = "done"
        elif not operands or self._evaluate_condition(*_split_keyword(operands)):
            branches[-1] = "taken"
        return True

    def _evaluate_condition(self, keyword: str, text: str) -> bool:
        if keyword in ("ifdef", "ifndef"):
            is_set = self.variables.is_set(self.variables.expand(text).strip())
            return is_set == (keyword == "ifdef")
        if text.startswith("(") and text.endswith(")"):
            operands = split_arguments(text[1:-1], 2)
        else:
            operands = [quoted[1:-1] for quoted in re.findall("\"[^\"]*\"|'[^']*'", text)]
        if len(operands) != 2:
            raise ManifestError("unreadable", self._current_file, f"`{keyword}` needs two values")
        left = self.variables.expand(operands[0].rstrip())
        right = self.variables.expand(operands[1].lstrip())
        if placeholders.is_known(left + right):
            is_equal = left == right
        else:
            is_equal = self.planner.assume_condition(left, right)
        return is_equal == (keyword == "ifeq")

    def _assign_definition(self, definition: re.Match[str], body: str) -> None:
        modifiers, name, operator = definition.groups()
        self._recipe = None
        self.variables.assign(MakeAssignment(name, operator or "=", body, tuple(modifiers.split())))

    def _read_statement(self, line: str, raw_line: str) -> None:
        keyword, operands = _split_keyword(line)
        assignment = parse_assignment(line)
        if assignment:
            self.variables.assign(assignment)
        elif operands.startswith(":"):
            self._read_rule(line, raw_line)
        elif keyword in _INCLUDES:
            for name in self.variables.expand(operands).split():
                self._include_file(name, is_optional=keyword != "include")
        elif keyword == "export":
            self.variables.export_variables(self.variables.expand(operands).split())
        elif keyword == "undefine":
            self.variables.table.pop(self.variables.expand(operands).strip(), None)
        elif keyword == "vpath":
            self.variables.assign(MakeAssignment("VPATH", "+=", operands))
        elif keyword in ("load", "-load"):
            self.planner.record_unresolved("unknown_key", self._current_file, keyword)
        elif keyword != "unexport":
            self._read_rule(line, raw_line)

    def _include_file(self, name: str, *, is_optional: bool) -> None:
        directory = self.variables.directory
        if _ENV_FILE.fullmatch(os.path.basename(name)):
            self.planner.record_env_files(directory, [name])
            self.file_names.append(name)
            return
        if not placeholders.is_known(name):
            self.planner.record_unresolved("computed", self._current_file, f"include {name}")
            return
        matches = sorted(glob.glob(os.path.expanduser(name), root_dir=directory))
        if not matches:
            self.file_names.append(name)  # a rule may make it
            if not is_optional or name in self.rules:
                self.planner.record_unresolved("missing_include", self._current_file, name)
        for match in matches:
            self.read_file(resolve_path(directory, match))

    def _read_rule(self, line: str, raw_line: str) -> None:
        colon = find_outside_references(line, ":")
        if colon is None:  # a call of `eval` or `info`, or a variable that holds a rule
            line = raw_line = self.variables.expand(line).replace("$", "$$")
            colon = find_outside_references(line, ":")
        if colon is None:
            if not placeholders.is_known(line):
                self.planner.record_unresolved("computed", self._current_file, line.strip())
            elif line.strip():
                raise ManifestError("unreadable", self._current_file, "a line is not a rule")
            return
        targets = self._expand_names(line[:colon].removesuffix("&"))
        remainder = line[colon + 1 :].removeprefix(":")
        semicolon = find_outside_references(remainder, ";")
        assignment = parse_assignment(remainder.lstrip())
        if assignment and ";" not in assignment.name:
            for target in targets:
                self.target_assignments.add(target, assignment)
            return
        self._recipe = []
        if semicolon is not None:
            remainder = remainder[:semicolon]
            self._recipe.append(raw_line[(find_outside_references(raw_line, ";") or 0) + 1 :])
        pattern = None
        colon = find_outside_references(remainder, ":")
        if colon is not None and "%" in self.variables.expand(remainder[:colon]):
            pattern = self.variables.expand(remainder[:colon]).strip()
            remainder = remainder[colon + 1 :]
        inputs, _, order_only = remainder.partition("|")
        rule = MakeRule(
            self._current_file,
            self._expand_names(inputs),
            self._expand_names(order_only),
            self._recipe,
        )
        for target in targets:
            if pattern:
                self._add_rule(target, rule.apply_stem(match_stem(pattern, target) or ""))
            else:
                self._add_rule(target, rule)

    def _expand_names(self, text: str) -> list[str]:
        names = []
        for name in self.variables.expand(text).replace("\\:", ":").split():
            matches = []
            if placeholders.is_known(name) and re.search(r"[*?]", name):
                matches = sorted(glob.glob(name, root_dir=self.variables.directory))
            names += matches or [name.removeprefix("./")]
        return names

    def _add_rule(self, target: str, rule: MakeRule) -> None:
        suffixes = _SUFFIX_RULE.fullmatch(target)
        if suffixes and not rule.inputs:  # `.c.o:` is the old way to write `%.o: %.c`
            self.pattern_rules.append(
                ("%" + suffixes[2], rule._replace(inputs=["%" + suffixes[1]]))
            )
        if "%" in target:
            self.pattern_rules.append((target, rule))
            return
        if SPECIAL_NAME.fullmatch(target):
            self.planner.check_keys("make targets", {target: ""}, rule.path)
        if target == ".PHONY":
            self.phony.update(rule.inputs)
        if target == ".EXPORT_ALL_VARIABLES":
            self.variables.export_variables([])
        if not self._first_target and (not target.startswith(".") or "/" in target):
            self._first_target = [target]
        self.rules.setdefault(target, []).append(rule)


def _split_keyword(line: str) -> tuple[str, str]:
    word = re.split(r"[\s(]", line, maxsplit=1)[0]
    return word, line[len(word) :].strip()


def _strip_comment(line: str) -> str:
    comment_start = find_outside_references(line, "#")
    return line[:comment_start].replace("\\#", "#")


def _read_definition_body(lines: Iterator[str], path: str) -> str:
    body: list[str] = []
    depth = 1
    for line in lines:
        if not line.startswith("\t"):
            if _DEFINE.match(line.strip()):
                depth += 1
            elif line.partition("#")[0].strip() == "endef":
                depth -= 1
        if depth == 0:
            return "\n".join(body)
        body.append(line)
    raise ManifestError("unreadable", path, "`endef` is missing")
