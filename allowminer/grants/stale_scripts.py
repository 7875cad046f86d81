"""Refuses a call that may change a script before running it, since scripts are read beforehand."""

import os
import re
from fnmatch import fnmatch

from allowminer.analysis.result import ExecutedCommand, flatten_commands
from allowminer.catalog.specs import CommandCatalog
from allowminer.evidence.call import BashCall, get_category, get_command_name
from allowminer.grants.requirements import ApprovalRefusedError
from allowminer.path_utils import is_subpath, to_posix_path
lazy from allowminer.evidence.changed_files import list_changed_files
lazy from allowminer.evidence.errors import GitError

# No manifest has one of these extensions. The analyzer reads such a file only if it is run, or if a
# spec names it in `defined_in`. Any other file may decide what a script does.
_CONTENT_EXTENSIONS = frozenset(
    """.md .mdx .rst .html .css .scss .svg .png .jpg .gif .snap .vue .svelte .java .kt .cs .swift .c
    .h .cc .cpp .hpp .rs""".split()
)
_CODE_EXTENSIONS = frozenset(".py .pyi .js .jsx .mjs .cjs .ts .tsx .mts .go .rb .php".split())
_CODE_DEFINITIONS = (".pnpmfile.*", "*mise-tasks/*", "*mise/tasks/*")  # no spec names these
_CONFIGURATION_NAME = (
    r"(?i)^\.env|^\.\w+rc\b|(?:make|just|task)file|\.(?:mk|mak|make|inc|local|env|just|toml|ya?ml)$"
)
_NO_IMPORT_TARGETS = (None, "task", "shell text", "unknown program")
_FILE_PRESERVING_COMMANDS = (
    "git add",
    "git commit",
    "git fetch",
    "git push",
    "git branch",
    "git tag",
    "git worktree prune",
)
_NEW_BRANCH_COMMANDS = ("git checkout -b", "git switch -c", "git switch --create")


def check_script_unchanged(
    command: ExecutedCommand, call: BashCall, catalog: CommandCatalog
) -> None:
    """Raise if git may replace the script of `command` first, as in `git pull && npm test`."""
    if not _is_script_command(command):
        return
    if path := _find_written_configuration(command, call):
        reason = f"it writes {os.path.basename(path)}, which may configure the task after it"
        raise ApprovalRefusedError("not understood", reason)
    for earlier in filter(_can_replace_files, call.iter_commands_before(command)):
        reason = f"`{get_command_name(earlier)}` may change the script that runs after it"
        try:
            changed_paths = list_changed_files(earlier, call)
        except GitError as error:
            raise ApprovalRefusedError("not understood", f"{reason}: {error}") from error
        if path := _find_script_input(changed_paths, command, catalog):
            name = os.path.basename(path)
            raise ApprovalRefusedError("not understood", f"{reason}, through {name}")


def _find_written_configuration(command: ExecutedCommand, call: BashCall) -> str | None:
    """Return a file that the call first creates, or a hidden one, that a task runner may load.

    The analyzer notices a change to a manifest that it has read, but not an optional include.
    """
    if all(inner.invocation.runs != "task" for inner in flatten_commands([command])):
        return None
    for earlier in call.iter_commands_before(command):
        for use in earlier.paths if not earlier.sources else ():
            path = os.path.normpath(os.path.join(use.cwd, use.text))
            is_in_project = any(is_subpath(path, to_posix_path(root)) for root in call.checkouts)
            if use.access != "write" or not is_in_project:
                continue
            name = os.path.basename(path)
            is_unread = name.startswith(".") or not os.path.exists(path)
            if is_unread and re.search(_CONFIGURATION_NAME, name):
                return path
    return None


def _find_script_input(
    paths: set[str], command: ExecutedCommand, catalog: CommandCatalog
) -> str | None:
    """Return one of `paths` that the analysis of `command` may depend on, or None."""
    script_paths: set[str] = set()
    patterns = set(_CODE_DEFINITIONS)
    extensions = _CONTENT_EXTENSIONS | _CODE_EXTENSIONS
    for inner in flatten_commands([command]):
        invocation = inner.invocation
        script_paths.update(source.path for source in inner.sources if source.path)
        script_paths.update(
            os.path.join(use.cwd, use.text) for use in inner.paths if use.access == "load"
        )
        for spec in filter(None, [invocation.spec, *map(catalog.find_spec, invocation.runners)]):
            patterns.update(map(os.path.basename, spec.defined_in))
        is_shell_file = invocation.runs == "file" and invocation.actions[0].endswith(".sh")
        if invocation.runs not in _NO_IMPORT_TARGETS and not is_shell_file:
            extensions = _CONTENT_EXTENSIONS  # its imports are read too
    script_paths = set(map(os.path.realpath, script_paths))
    for path in sorted(paths):
        is_definition = any(fnmatch(path, f"*/{pattern}") for pattern in patterns)
        if is_definition or path in script_paths or os.path.splitext(path)[1] not in extensions:
            return path
    return None


def _is_script_command(command: ExecutedCommand) -> bool:
    runs = command.invocation.runs
    if runs in ("task", "file") or any(inner.sources for inner in command.children):
        return True
    return runs == "python" and any(use.access == "load" for use in command.paths)


def _can_replace_files(command: ExecutedCommand) -> bool:
    name = get_command_name(command) or ""
    if get_category(command) != "git":
        return name.endswith(" checkout")  # as in `gh pr checkout`
    if command.residual_risk.risk == "read" or name.startswith(_FILE_PRESERVING_COMMANDS):
        return False
    if name in _NEW_BRANCH_COMMANDS:
        return len(command.invocation.arguments.operands) > 1  # the second is the start point
    return name != "git restore --staged"
