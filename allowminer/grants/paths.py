"""Checks the paths that a command reads and writes, and computes the grants that they require."""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
lazy import glob

from allowminer import config_paths
from allowminer.analysis.result import (
    BRANCH,
    MUTATING_ACCESSES,
    RANDOM,
    TOKEN,
    UNKNOWN,
    ExecutedCommand,
    PathUse,
)
from allowminer.catalog.options import find_risky_option, list_discard_rows
from allowminer.claude_code.permissions.decision import FILE_WRITE, OUTSIDE_PATH, Access
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.evidence.call import BashCall, get_category, get_command_name
from allowminer.grants.policy import get_policy_path
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.heuristics.directories import find_temporary_directory, is_job_scratch_path
from allowminer.heuristics.file_types import is_agent_configuration, is_secret_file
from allowminer.heuristics.keywords import has_output_name
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.evidence.directory_scan import check_directory_tree
lazy from allowminer.evidence.file_effects import list_moved_paths, list_paths
lazy from allowminer.evidence.file_status import is_task_output
lazy from allowminer.evidence.recoverability import find_file_losses, find_unrecoverable_files
lazy from allowminer.evidence.repository import Repository
lazy from allowminer.grants import outside_directories, project_code, temporary

MAX_COMPARED_FILES = 2000

_STREAMS = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
_SYSTEM_PROGRAM_DIRECTORIES = ("/bin", "/usr", "/opt/homebrew/bin")
_TEMPORARY_FILES = Requirement("temporary-files")
_SHELL_EDITS = Requirement("shell-edits")
_RUN_CHECKS = Requirement("run-checks")


class PathApprover:
    """Adds the limits of the grants to the client's own checks of a path, in `paths`."""

    def __init__(
        self,
        paths: PathChecker,
        checkouts: Sequence[str],
        get_repository: Callable[[str], Repository],
    ) -> None:
        self._paths = paths
        self._check_filesystem = paths.follow_links
        self._checkouts = self._list_variants(checkouts)
        self._get_repository = get_repository

    def compute_requirements(
        self, use: PathUse, command: ExecutedCommand | None, call: BashCall
    ) -> list[Requirement]:
        """Return the requirements of `use`, or raise if no grant covers it.

        `command` is None for the shell's working directory.
        """
        if use.text in _STREAMS or (command and _is_duplicate_of_output(use, command)):
            return []
        if command and self._check_filesystem and _is_left_by_failed_mktemp(use, command, call):
            return []
        if command and command.invocation.runs in ("python", "file") and use.access == "remove":
            use = use._replace(recursive=True)  # Python moves directories and files alike
        requirements = []
        for spelling in self._list_spellings(use):
            for path in self._resolve_forms(spelling, use):
                self._check_forbidden_path(path, use)
                requirements += self._check_access(path, use, command, call)
        if command and self._check_filesystem and get_category(command) == "unix":
            self._check_contents(use, command, call)
        return requirements

    def check_restrictions(self, command: ExecutedCommand) -> None:
        """Raise if a rule restricts a path of a script's `command`. The analyzer rated the rest."""
        for use in command.paths:
            if self._paths.rules and use.access in ("read", "write", "remove", "load"):
                self._check_rules(self._paths.resolve(use.text, use.cwd), use)

    def is_in_project(self, use: PathUse) -> bool:
        return self._is_in_checkout(self._paths.resolve(use.text, use.cwd))

    def _is_in_checkout(self, path: str) -> bool:
        return any(is_subpath(path, checkout) for checkout in self._checkouts)

    def _list_spellings(self, use: PathUse) -> list[str]:
        """Return the texts that `use` may have. A computed number may match an existing file."""
        if UNKNOWN in use.text or (BRANCH in use.text and use.access in ("write", "remove")):
            raise ApprovalRefusedError("not understood", "a path is not known")
        if TOKEN not in use.text or BRANCH in use.text or not self._check_filesystem:
            return [use.text]
        pattern = glob.escape(use.text).replace(TOKEN, "[0-9]*")
        return [use.text, use.text.replace(TOKEN, ""), *glob.glob(pattern, root_dir=use.cwd)]

    def _resolve_forms(self, text: str, use: PathUse) -> list[str]:
        """Return the absolute path for `text`, as written and with symlinks resolved.

        The OS resolves a symlink before the `..` after it, and treats a quoted `~` as a file name.
        """
        path = self._paths.resolve(text, use.cwd)
        forms = self._paths.list_variants(path)
        if self._check_filesystem and (".." in text or text[:1] == "~"):
            real_path = to_posix_path(os.path.realpath(os.path.join(use.cwd, text)))
            if use.access == "enter" and real_path != forms[-1]:
                raise ApprovalRefusedError("path", f"{text} could be either of two folders")
            forms = [*forms, real_path]
        is_program_path = use.access == "work" and text.startswith("/") and ".." not in text
        if is_program_path and any(is_subpath(path, root) for root in _SYSTEM_PROGRAM_DIRECTORIES):
            return []
        return list(dict.fromkeys(forms))

    def _check_forbidden_path(self, path: str, use: PathUse) -> None:
        if self._paths.rules:
            self._check_rules(path, use)
        if path.startswith(("/dev/", "/proc/")) or is_secret_file(path):
            raise ApprovalRefusedError("path", f"{path} may hold a secret")
        is_mutation = use.access in MUTATING_ACCESSES
        if is_mutation and any(is_subpath(path, root) for root in self._policy_directories):
            raise ApprovalRefusedError("path", f"{path} decides what the hook approves")
        if is_mutation and is_agent_configuration(path):
            raise ApprovalRefusedError("path", f"{path} configures a coding agent")
        if use.access == "write" and path.rpartition("/")[2].upper() == "HEAD":
            raise ApprovalRefusedError(
                "path", "a file named HEAD could make its folder a repository"
            )

    def _check_rules(self, path: str, use: PathUse) -> None:
        decision = self._paths.check_access(path, _to_client_access(use))
        if decision.rule and decision.verdict != "allow":
            raise ApprovalRefusedError("restriction", f"{path} {decision.reason}")
        if use.access == "search" and self._paths.has_read_restriction(path):
            raise ApprovalRefusedError(
                "restriction", "the search could reach files that a Read rule closes"
            )

    @cached_property
    def _policy_directories(self) -> list[str]:
        directories = (os.path.dirname(get_policy_path()), config_paths.get_programs_dir())
        return self._list_variants(directories)

    def _list_variants(self, directories: Sequence[str]) -> list[str]:
        """Return each of `directories` as written, and with its symlinks resolved."""
        return [*self._paths.list_variants(to_posix_path(directory)) for directory in directories]

    def _check_access(
        self, path: str, use: PathUse, command: ExecutedCommand | None, call: BashCall
    ) -> list[Requirement]:
        if is_job_scratch_path(path):  # it lies in the client's protected directory
            return self._check_outside_access(path, use, command, call)
        may_run = use.access in ("work", "load")  # read permission does not cover execution
        is_operand = use.access in ("change", "create")
        decision = self._paths.check_access(path, _to_client_access(use), by_command=is_operand)
        if decision.verdict == "deny" or (
            decision.verdict == "ask" and decision.cause not in (OUTSIDE_PATH, FILE_WRITE)
        ):
            raise ApprovalRefusedError("path", f"{path} {decision.reason}")
        if not self._paths.is_inside(path) and (decision.verdict != "allow" or may_run):
            return self._check_outside_access(path, use, command, call)
        if may_run:
            self._check_repository(path)
        if use.access == "create" and command and command.residual_risk.is_safe:
            options = frozenset(command.invocation.arguments.options)
            return [_SHELL_EDITS._replace(command=get_command_name(command), options=options)]
        if use.access in ("write", "remove") and command:
            return self._check_write(
                path, use, command, call, is_allowed=decision.verdict == "allow"
            )
        return []

    def _check_outside_access(
        self, path: str, use: PathUse, command: ExecutedCommand | None, call: BashCall
    ) -> list[Requirement]:
        home = self._paths.home
        user_directories = [*self._paths.list_variants(home), *self._checkouts]
        blocks_writes = "blockWritesOutsideWorkingDirectories" in self._paths.permissions.switches
        if blocks_writes and use.access in MUTATING_ACCESSES:
            raise ApprovalRefusedError(
                "restriction", "settings block writes outside the working directories"
            )
        if directory := find_temporary_directory(path, user_directories):
            return _check_temporary_access(path, directory, use, command, call)
        if command and _is_unanalyzed_program(use, command) and "/downloads/" not in path.lower():
            return []  # `run-program` names it by its path
        if use.access in MUTATING_ACCESSES or use.access == "load":
            raise ApprovalRefusedError("path", f"{path} is outside the working directories")
        if self._is_in_checkout(path):
            raise ApprovalRefusedError("path", f"{path} is outside the session's start folder")
        if use.access == "work" and not (command and _is_git_query(command)):
            raise ApprovalRefusedError("path", f"{path} is not in this project")
        requirement = outside_directories.check_outside_read(
            path, home, self._checkouts, command and get_command_name(command)
        )
        return [requirement]

    def _check_repository(self, path: str) -> None:
        """Raise if `path` is outside the project or in a nested repository, which can run code."""
        if not self._is_in_checkout(path):
            raise ApprovalRefusedError("path", f"{path} is not in this project")
        while self._check_filesystem and path not in self._checkouts:
            if os.path.lexists(f"{path}/.git") or os.path.isfile(f"{path}/HEAD"):
                raise ApprovalRefusedError("path", f"{path} is another repository")
            path = os.path.dirname(path)

    def _check_write(
        self, path: str, use: PathUse, command: ExecutedCommand, call: BashCall, *, is_allowed: bool
    ) -> list[Requirement]:
        is_directory_tree = use.recursive and not self._is_single_file(path, use)
        is_edit = is_allowed and not is_directory_tree
        if is_edit and not self._is_unsafe_removal(path, use, command, call):
            return [] if _is_redirect_only(command) else [_SHELL_EDITS]
        is_check_output = command.residual_risk.risk == "project" or path.endswith(".log")
        if (use.access == "remove" or is_check_output) and self._is_build_output(path):
            return [_RUN_CHECKS]
        if is_check_output and self._is_ignored_tool_output(path, use):
            return [_RUN_CHECKS]
        if is_allowed:
            raise ApprovalRefusedError("path", f"removing or replacing {path} is more than an edit")
        raise ApprovalRefusedError("path", f"writing {path} needs an Edit rule or acceptEdits mode")

    def _is_unsafe_removal(
        self, path: str, use: PathUse, command: ExecutedCommand, call: BashCall
    ) -> bool:
        """Return whether `use` removes by a pattern, or moves an unrecoverable file out of use.

        That is a move out of the project, or any move of an ignored file like a local database.
        """
        if use.access != "remove":
            return False
        if command.has_file_list or any(word.is_glob for word in command.command.words):
            return True
        if not self._check_filesystem or not list_moved_paths(command):
            return False
        targets = [to_posix_path(os.path.realpath(item)) for item in list_paths(command, "write")]
        is_rename = all(map(self._is_in_checkout, targets))
        if is_rename and not self._get_repository(os.path.dirname(path)).is_ignored(path):
            return False
        return bool(find_unrecoverable_files(path, call))

    def _is_ignored_tool_output(self, path: str, use: PathUse) -> bool:
        """Return whether `use` is an output option that names an ignored binary or report."""
        if not (self._check_filesystem and use.access == "write" and use.recursive):
            return False
        self._check_repository(path)
        return bool(is_task_output(path, is_output_option=True))

    def _is_single_file(self, path: str, use: PathUse) -> bool:
        if self._check_filesystem:
            return not os.path.isdir(path) and (use.access == "write" or os.path.isfile(path))
        return bool(re.search(r"[^/]\.\w+$", path))

    def _is_build_output(self, path: str) -> bool:
        """Return whether `path` is build output: by name, ignored and untracked."""
        checkouts = [root for root in self._checkouts if is_subpath(path, root)]
        if not checkouts:
            return False
        checkout = max(checkouts, key=len)
        relative = path[len(checkout) + 1 :]
        if not relative or not (has_output_name(relative) or relative.endswith(".log")):
            return False
        if not self._check_filesystem:
            return True
        self._check_repository(path)
        repository = self._get_repository(checkout)
        if repository.is_tracked(relative) or not repository.is_ignored(relative):
            return False
        check_directory_tree(path, reject_links=False)
        return True

    def _check_contents(self, use: PathUse, command: ExecutedCommand, call: BashCall) -> None:
        """Raise if a directory that a Unix tool copies, moves or compares has unsafe content."""
        path = os.path.join(use.cwd, use.text)
        spec = command.invocation.spec
        if spec and spec.effect in ("copy", "move") and use.access != "write":
            if os.path.islink(path.rstrip("/")):
                raise ApprovalRefusedError("path", f"{use.text} is a link")
            check_directory_tree(path, reject_links=True)
        if get_command_name(command) == "diff" and use.access == "read":
            self._check_diff_tree(path, call)

    def _check_diff_tree(self, root: str, call: BashCall) -> None:
        """Check each path under `root` as a read: `diff` prints the files and follows symlinks."""
        entry_count = 0
        for directory, subdirectories, files in os.walk(root, followlinks=True):
            entry_count += 1 + len(files)
            if entry_count > MAX_COMPARED_FILES:
                raise ApprovalRefusedError(
                    "path", f"diff would compare more than {MAX_COMPARED_FILES:,} files"
                )
            for name in (*subdirectories, *files):
                path = os.path.join(directory, name)
                requirements = self.compute_requirements(PathUse(path, "/", "read"), None, call)
                if requirements and os.path.islink(path):
                    raise ApprovalRefusedError("path", f"{path} is a link")


def _check_temporary_access(
    path: str, directory: str, use: PathUse, command: ExecutedCommand | None, call: BashCall
) -> list[Requirement]:
    """Return the requirements of `use` of `path`, which is in the temporary `directory`."""
    if use.access == "work" and command and _is_forge_query(command):
        use = use._replace(access="enter")  # it loads no code from its directory
    is_unmatched_pattern = os.path.dirname(path) == directory and "*" in path
    is_directory_use = path == directory or is_unmatched_pattern
    if is_directory_use and command and _is_read_by_prefix(use, command):
        use, path = use._replace(access="enter"), directory
    if use.access == "load" and command and not _is_analyzed_script(use, command):
        requirement = project_code.find_requirement(command, call)
        if requirement and not _is_in_assignment(use, command):
            temporary.check_temporary_path(use, path, directory, call)
            return [_TEMPORARY_FILES, requirement]
        use = use._replace(access="work")
    temporary.check_temporary_path(use, path, directory, call)
    return [_TEMPORARY_FILES]


def check_no_file_loss(call: BashCall) -> None:
    """Raise if a command of `call` or of its scripts would destroy an unrecoverable file."""
    if not call.check_filesystem:
        return
    for command in filter(_may_destroy_files, call.analysis.iter_commands()):
        for loss in find_file_losses(command, call):
            raise ApprovalRefusedError("path", f"it {loss}")


def _may_destroy_files(command: ExecutedCommand) -> bool:
    """Return whether `command` needs `find_file_losses`, which most calls need not import."""
    if (spec := command.invocation.spec) and list_discard_rows(command.words, spec):
        return True
    if command.sources and command.invocation.rating.risk != "read":
        return True
    accesses = {use.access for use in command.paths}
    if not accesses.isdisjoint(("write", "remove")):
        return True
    if not spec or "change" not in accesses:
        return False
    if not command.residual_risk.is_safe and get_category(command) == "unix":
        return True
    options = (find_risky_option(word, spec, before_subcommand=False) for word in command.words)
    return any(option and option.is_output for option in options)


def _to_client_access(use: PathUse) -> Access:
    return "write" if use.access in MUTATING_ACCESSES else "read"


def _is_duplicate_of_output(use: PathUse, command: ExecutedCommand) -> bool:
    """Return whether `use` is the value of an option like `-o`, which is also listed as a write."""
    if use.access != "change" or sum(use.text in word for word in command.words) != 1:
        return False
    return use._replace(access="write", recursive=True) in command.paths


def _is_left_by_failed_mktemp(use: PathUse, command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `use` is `$dir/name` with an empty `$dir`, and `/name` does not exist.

    Nothing can be lost or read there. The path that `use` has if `mktemp` succeeds is checked.
    """
    if use.text[:1] != "/" or "$" not in command.command.source or ".." in use.text:
        return False
    top_level_name = use.text.split("/")[1]
    if not re.fullmatch(r"[\w.-]+", top_level_name) or os.path.lexists(f"/{top_level_name}"):
        return False
    return use.access not in ("enter", "work") and any(
        other.text.endswith(RANDOM + use.text) and other.access == use.access
        for variant in call.analysis.commands
        if variant.number == command.number
        for other in variant.paths
    )


def _is_analyzed_script(use: PathUse, command: ExecutedCommand) -> bool:
    """Return whether the analyzer has analyzed the whole script at the path of `use`."""
    is_script = command.invocation.runs in ("file", "python", "shell text")
    return is_script and command.residual_risk.is_safe and not _is_in_assignment(use, command)


def _is_in_assignment(use: PathUse, command: ExecutedCommand) -> bool:
    return any(use.text in assignment.value for assignment in command.assignments)


def _is_unanalyzed_program(use: PathUse, command: ExecutedCommand) -> bool:
    if use.access != "load" or command.invocation.runs != "file" or command.residual_risk.is_safe:
        return False
    return use.text.removeprefix("./") in command.invocation.actions


def _is_read_by_prefix(use: PathUse, command: ExecutedCommand) -> bool:
    """Return whether `use` is like `cat /tmp/build-*.log`, whose matches are checked one by one."""
    if command.residual_risk.risk != "read" or not command.words:
        return False
    patterns = [word.text for word in command.command.words if word.is_glob]
    return (
        (use.access == "list" or use.text in patterns)
        and bool(patterns)
        and all(re.fullmatch(r"/tmp/[\w.-]{2,}[*?][\w.*?-]*", text) for text in patterns)
        and all(other.access in ("read", "list") for other in command.paths)
    )


def _is_forge_query(command: ExecutedCommand) -> bool:
    return get_category(command) == "forge" and _is_git_query(command)


def _is_git_query(command: ExecutedCommand) -> bool:
    return get_category(command) in ("git", "forge") and command.residual_risk.risk == "read"


def _is_redirect_only(command: ExecutedCommand) -> bool:
    spec = command.invocation.spec
    if command.invocation.runs == "python" or (spec and (spec.effect or spec.inspect)):
        return False
    return any(redirect.access == "write" for redirect in command.command.redirects)
