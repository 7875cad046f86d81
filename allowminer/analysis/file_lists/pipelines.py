"""Predicts the list of files that a pipeline prints, from its producer and its filters."""

import os
import posixpath
import re
from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.file_lists.result import ANY_FILE, FileList, UnknownListError
from allowminer.analysis.result import ExecutedCommand, is_known
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath
from allowminer.shell.syntax import ListItem, Redirect, ShellBlock
lazy from allowminer.analysis.file_lists import git, grep
lazy from allowminer.analysis.file_lists.find import FindExpression

# Matched against the words of a command, joined by spaces.
SINGLE_LINE_FILTER = r"(?:head|tail) (?:-|-n ?)1"
LINE_FILTER = r"(?:head|tail)(?: (?:-|-n ?\+?)\d+)?|sort(?: -[urnVf]+)*|uniq|tac|cat"
_JOINING_FILTERS = (("xargs",), ("tr", r"\n", " "))
_GIT_REFERENCES = (
    r"git\0(?:branch\0(?:-[ar]\0)?--format=%\(refname(?::short)?\)"
    r"|for-each-ref\0--format=%\(refname(?::short)?\)(?:\0refs/[\w/-]*)*)"
)
_GO_PACKAGES = r"go list(?: \./[\w./-]*)+"


class ListPredictor(NamedTuple):
    """Its methods raise `UnknownListError` for any output other than a list of files."""

    executions: Sequence[ExecutedCommand]  # of the commands whose output is predicted
    earlier_commands: Sequence[ExecutedCommand]  # all that may have run by then
    written_paths: Sequence[str]  # the real paths that those commands write
    session_directory: str
    check_filesystem: bool

    @property
    def earlier_changes(self) -> list[ExecutedCommand]:
        return [command for command in self.earlier_commands if command.may_change_files]

    def predict_body(self, body: Sequence[ListItem]) -> FileList:
        """Return the list that the pipelines of `body` print together."""
        lists: list[FileList] = []
        for item in body:
            if item.separator == "|" and lists:
                lists.append(self._predict_stage(item, lists.pop()))
            else:
                lists.append(self._predict_stage(item, None))
        if len(lists) == 1:
            return lists[0]
        return _merge_lists(lists)._replace(is_single=False)

    def _predict_stage(self, item: ListItem, source: FileList | None) -> FileList:
        node = item.node
        if not prints_only_to_pipe(node.redirects):
            raise UnknownListError
        if isinstance(node, ShellBlock):
            if source or node.kind not in ("subshell", "group"):
                raise UnknownListError
            return self.predict_body(node.bodies[0])
        executions = [executed for executed in self.executions if executed.command is node]
        for executed in executions:
            if executed.assignments or not is_known("".join((executed.cwd, *executed.words))):
                raise UnknownListError
        return _merge_lists(
            [
                _apply_filter(executed, source) if source else self._predict_producer(executed)
                for executed in executions
            ]
        )

    def _predict_producer(self, executed: ExecutedCommand) -> FileList:
        program, *arguments = executed.words or [""]
        if program == "find":
            expression = FindExpression(arguments)
            if expression.action not in ("", "-print", "-print0"):
                raise UnknownListError
            return self.predict_matches(expression, executed.cwd)
        if program == "git":
            return self._predict_git_output(executed)
        if program in ("grep", "rg"):
            return FileList(tuple(self._list_matching_files(executed)))
        if program == "ls":
            return FileList(tuple(self._list_entries(executed)))
        if re.fullmatch(_GO_PACKAGES, " ".join(executed.words)):
            return FileList(tuple(arguments[1:]))  # the import paths name the same packages
        raise UnknownListError

    def _predict_git_output(self, executed: ExecutedCommand) -> FileList:
        """Return the files or references that `executed` lists."""
        paths: list[str] = []
        if git.is_listing_command(executed.words):
            self._check_no_new_files(["."], executed.cwd)
            self._check_ignore_files_unchanged()
            if self.check_filesystem:
                paths = git.list_git_files(executed, self.session_directory, self.earlier_changes)
            return FileList(tuple(paths), "\0" if "-z" in executed.words else "\n")
        is_outdated = any(change.command is not executed.command for change in self.earlier_changes)
        if is_outdated or not re.fullmatch(_GIT_REFERENCES, "\0".join(executed.words)):
            raise UnknownListError
        if self.check_filesystem:
            paths = git.list_references(executed, self.session_directory)
        return FileList(tuple(paths))

    def _list_matching_files(self, executed: ExecutedCommand) -> list[str]:
        self._check_no_new_files(grep.list_search_roots(executed), executed.cwd)
        if executed.words[0] == "rg":
            self._check_ignore_files_unchanged()
        if not self.check_filesystem:
            return []
        return grep.list_matching_files(executed, check_content=not self.earlier_changes)

    def predict_matches(self, expression: FindExpression, cwd: str) -> FileList:
        """Return the files for which the action of `expression` may run."""
        self._check_no_new_files(expression.roots, cwd)
        paths = expression.list_matches(cwd) if self.check_filesystem else []
        if not paths:
            name = re.sub(r"\[.*\]|[*?]", ANY_FILE, expression.name_pattern or ANY_FILE)
            paths = [posixpath.join(root, name) for root in expression.roots]
        return FileList(tuple(paths), "\0" if expression.action == "-print0" else "\n")

    def _list_entries(self, executed: ExecutedCommand) -> list[str]:
        """Return the names that `executed`, a call of `ls`, may print."""
        arguments, cwd = executed.invocation.arguments, executed.cwd
        if not arguments.has_only_options(("-1", "-t", "-r", "-S", "-d", "-A")):
            raise UnknownListError
        operands = arguments.operands or (".",)
        self._check_no_new_files([posixpath.dirname(path) or "." for path in operands], cwd)
        may_list_directory = any(
            filesystem.is_directory(path, cwd)
            or ("*" not in path and self.earlier_changes and not filesystem.exists(path, cwd))
            for path in operands
        )
        if "-d" in arguments.options or not may_list_directory:
            return [path for path in operands if "*" not in path or filesystem.exists(path, cwd)]
        if len(operands) > 1 or self.earlier_changes:  # a new name could be an option
            raise UnknownListError
        try:
            names = os.listdir(filesystem.to_native_path(operands[0], cwd))
        except OSError as error:
            raise UnknownListError from error
        return [name for name in names if "-A" in arguments.options or name[0] != "."]

    def _check_no_new_files(self, roots: Sequence[str], cwd: str) -> None:
        """Raise if the call writes a new file or a directory at, above or below one of `roots`."""
        for path in self.written_paths:
            for root in roots if not filesystem.is_file(path) else ():
                real_root = filesystem.resolve_real_path(root, cwd)
                if is_subpath(path, real_root) or is_subpath(real_root, path):
                    raise UnknownListError

    def _check_ignore_files_unchanged(self) -> None:
        """Raise if the call writes a file such as `.gitignore`, which selects what is listed."""
        if any(path.endswith(filesystem.IGNORE_FILES) for path in self.written_paths):
            raise UnknownListError


def prints_only_to_pipe(redirects: Sequence[Redirect]) -> bool:
    """Return whether `redirects` at most discard the error output."""
    return all((each.descriptor, each.target.raw) == ("2", "/dev/null") for each in redirects)


def _apply_filter(executed: ExecutedCommand, source: FileList) -> FileList:
    text = " ".join(executed.words)
    if source.separator != "\n" or any("\n" in path for path in source.paths):
        raise UnknownListError
    if re.fullmatch(LINE_FILTER, text):
        return source._replace(is_single=bool(re.fullmatch(SINGLE_LINE_FILTER, text)))
    if executed.words in _JOINING_FILTERS:
        return source._replace(separator=" ", is_single=False)
    if executed.words[:1] == ("grep",):
        return source._replace(paths=grep.filter_lines(executed, source.paths))
    raise UnknownListError


def _merge_lists(lists: Sequence[FileList]) -> FileList:
    if len({each.separator for each in lists}) != 1:
        raise UnknownListError
    paths = sorted({path for each in lists for path in each.paths})
    return FileList(tuple(paths), lists[0].separator, all(each.is_single for each in lists))
