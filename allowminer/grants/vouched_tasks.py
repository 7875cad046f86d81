"""The grant `vouch-for`: one task of the project, for as long as its definition is unchanged.

The only input that the task may be given is an answer such as that of `yes`.
"""

import hashlib
import posixpath
import shlex

from allowminer.analysis import filesystem
from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.interpreter.globbing import expand_glob
from allowminer.analysis.resolution.resolved_command import (
    CodeDelegation,
    ProgrammaticTasks,
    TaskDelegation,
)
from allowminer.analysis.result import (
    MUTATING_ACCESSES,
    AnalysisContext,
    ExecutedCommand,
    flatten_commands,
    is_known,
)
from allowminer.claude_code.permissions.wrappers import STRIPPED_WRAPPERS
from allowminer.evidence.call import BashCall, get_command_name, is_in_container
from allowminer.grants.grant import (
    DANGEROUS_TASK_LABEL,
    TASK_DIGEST_SEPARATOR,
    Grant,
    get_task_text,
)
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import is_subpath, resolve_path, to_posix_path
from allowminer.task_runners.tasks import TaskExpansion

DIGEST_LENGTH = 16
CHANGED_REASON = (
    "has changed since you vouched for it. `allowminer allow` with the command renews the line"
)


class VouchableTask(NamedTuple):
    text: str  # the command with its directory and variables: `cd web && CI=1 pnpm e2e`
    digest: str  # of all that its definition resolves to
    is_dangerous: bool
    paths: frozenset[str]  # the files that define it, existing or not

    @property
    def subject(self) -> str:
        """The subject of its policy line."""
        label = DANGEROUS_TASK_LABEL if self.is_dangerous else ""
        return f"{self.text}{TASK_DIGEST_SEPARATOR}{self.digest}{label}"

    def find_subject(self, policy: Policy) -> str | None:
        """Return the subject of the line in `policy` that vouches for this definition, or None."""
        subjects = (self.subject, self._replace(is_dangerous=True).subject)
        return next((subject for subject in policy.vouched_subjects if subject in subjects), None)

    def is_named_in(self, policy: Policy) -> bool:
        """Return whether `policy` vouches for any definition of this task."""
        return self.text in map(get_task_text, policy.vouched_subjects)


def find_vouchable_task(command: ExecutedCommand, analyzer: Analyzer) -> VouchableTask | None:
    """Return the task that `command` runs, or None unless the project defines it readably."""
    invocation = command.invocation
    directory = analyzer.project.get_relative_path(command.cwd)
    if invocation.runs != "task" or directory is None or is_in_container(command):
        return None
    commands = list(flatten_commands([command]))
    if any(inner.residual_risk.confidence == "not understood" for inner in commands):
        return None
    text = _format_command(command)
    if directory:
        text = f"cd {shlex.quote(directory)} && {text}"
    definition = _TaskDefinition(analyzer, command.cwd.removesuffix(directory).rstrip("/"))
    definition.add_command(command)
    if not text.isprintable() or not definition.parts:
        return None
    for inner in commands[1:]:
        definition.add_command(inner)
    digest, paths = definition.compute_digest(), frozenset(definition.paths)
    return VouchableTask(text, digest, invocation.rating.risk == "dangerous", paths)


def diagnose_vouched_line(subject: str, root: str, analyzer: Analyzer) -> str | None:
    """Return why the `vouch-for` line with `subject` has no effect in the checkout at `root`."""
    context = AnalysisContext(to_posix_path(root), check_filesystem=True)
    policy = Policy((Grant("vouch-for", subject),))
    for command in analyzer.analyze(get_task_text(subject), context).commands:
        if task := find_vouchable_task(command, analyzer):
            return None if task.find_subject(policy) else f"names a task that {CHANGED_REASON}"
    return "names no task that this project defines and allowminer can read"


def check_vouched_task(
    task: VouchableTask, command: ExecutedCommand, call: BashCall, policy: Policy
) -> Requirement:
    """Return the requirement of `task`. Raise if the rest of `call` changes what it does."""
    if not _has_only_confirmation_input(command):
        raise ApprovalRefusedError("out of bounds", f"`{task.text}` is given input that it may run")
    inner_names = set(map(get_command_name, flatten_commands(command.children)))
    for limit in policy.limits:
        if limit.kind == "never-push" and "git push" in inner_names:
            reason = f"`{task.text}` pushes, and the policy says `{limit.text}`"
            raise ApprovalRefusedError("restriction", reason)
    paths = list(map(filesystem.resolve_real_path, task.paths))
    for other in call.analysis.commands:
        for use in other.paths:
            is_task_argument = other is command and use.access == "change"
            if use.access in MUTATING_ACCESSES and not is_task_argument:
                changed_path = filesystem.resolve_real_path(use.text, use.cwd)
                if any(is_subpath(path, changed_path) for path in paths):
                    reason = f"it may change the definition of `{task.text}` in {use.text}"
                    raise ApprovalRefusedError("not understood", reason)
    subject = task.find_subject(policy) or task.subject
    return Requirement("vouch-for", subject, " ".join(command.invocation.actions))


def _format_command(command: ExecutedCommand) -> str:
    """Return the variables and words of `command`, without a wrapper such as `timeout 60`."""
    words = command.words
    names = [*command.invocation.runners, get_command_name(command) or ""]
    program = next((name.partition(" ")[0] for name in names if name not in STRIPPED_WRAPPERS), "")
    if words[0] in STRIPPED_WRAPPERS and program in words:
        words = words[words.index(program) :]
    variables = [
        f"{name}={shlex.quote(value)}"
        for name, value in sorted(command.assignments)
        if name.isidentifier() and f"{name}={value}" not in words
    ]
    return " ".join([*variables, shlex.join(words)])


def _has_only_confirmation_input(command: ExecutedCommand) -> bool:
    """Return whether the standard input of `command` is absent, or only answers `y` or `n`."""
    if command.stdin.text is not None or any(
        redirect.access == "read" for redirect in command.command.redirects
    ):
        return False
    return all(
        source.words[:1] in (("yes",), ("echo",))
        and set(source.words[1:]) <= {"y", "yes", "n", "no"}
        for source in command.stdin.piped_from
    )


class _TaskDefinition:
    """Accumulates the task texts and script contents that commands resolve to."""

    def __init__(self, analyzer: Analyzer, root: str) -> None:
        self._analyzer = analyzer
        self._root = root
        self.parts: dict[tuple[str, ...], None] = {}
        self.paths: set[str] = set()

    def compute_digest(self) -> str:
        """Return a digest that is the same in every checkout of the project."""
        text = "\0\0".join(map("\0".join, self.parts)).replace(self._root, ".")
        return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:DIGEST_LENGTH]

    def add_command(self, command: ExecutedCommand) -> None:
        """Add the script that contains `command`, and the tasks and files that it runs."""
        for source in command.sources:
            if source.kind == "file" and source.path:
                self._add_file(source.path)
        if command.sources:
            self.parts[command.command.source,] = None
        for use in command.paths:
            if use.access == "load":
                self._add_file(posixpath.join(use.cwd, use.text))
        self._add_delegations(command)

    def _add_delegations(self, command: ExecutedCommand) -> None:
        for delegation in self._analyzer.list_delegations(command):
            if isinstance(delegation, TaskDelegation):
                for expansion in self._analyzer.expand_tasks(delegation, command.assignments):
                    self._add_expansion(expansion)
            elif isinstance(delegation, ProgrammaticTasks) and is_known(delegation.cwd):
                for pattern in delegation.files:
                    for name in expand_glob(pattern, delegation.cwd) or ():
                        self._add_file(posixpath.join(delegation.cwd, name))
            elif isinstance(delegation, CodeDelegation) and delegation.kind == "file":
                directory = posixpath.join(command.cwd, *command.invocation.arguments.directories)
                self._add_file(posixpath.join(directory, delegation.subject))

    def _add_expansion(self, expansion: TaskExpansion) -> None:
        self.paths.update(map(to_posix_path, expansion.manifests))
        for task in expansion.commands:
            variables = map("=".join, task.environment)
            directory = to_posix_path(task.directory)
            self.parts[task.text, directory, *variables, *expansion.env_files] = None
        if expansion.unresolved:  # any text of the manifests may then belong to the task
            for path in sorted(expansion.manifests):
                self._add_file(to_posix_path(path))

    def _add_file(self, path: str) -> None:
        path = resolve_path(path)
        self.paths.add(path)
        if (text := filesystem.read_text(path)) is not None:
            self.parts[path, text] = None
