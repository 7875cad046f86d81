"""Maps a command that is rated safe to the grant that it requires."""

from allowminer.analysis.environment import find_database_options, is_safe_assignment
from allowminer.analysis.result import EnvironmentAssignment, ExecutedCommand, is_known
from allowminer.catalog.options import has_option
from allowminer.claude_code.permissions.wrappers import SAFE_VARIABLES
from allowminer.evidence.call import get_arguments, get_category, is_in_container
from allowminer.grants.grant import SPECS, Grant
from allowminer.grants.requirements import ApprovalRefusedError, Requirement
from allowminer.heuristics.keywords import has_production_keyword
lazy from allowminer.grants.targets.containers import may_print_definition
lazy from allowminer.heuristics.tuning_variables import is_tuning_assignment

EMPTY_PYTHON_PATH = "PYTHONPATH="
BUILD_CATEGORIES = SPECS["run-checks"].categories
# These lose no data, but skip checks or remove many files, so each requires its own grant.
_SEPARATE_GRANT_OPTIONS = {
    "git commit": ("--no-verify", "-n", "--no-post-rewrite"),
    "git rm": ("-r",),
    "git stash": ("--all", "-a"),
    "git switch": ("--orphan",),
}
# Hook managers read these variables to skip some or all of the project's git hooks.
_HOOK_SKIPPING_VARIABLES = frozenset(
    """HUSKY HUSKY_SKIP_HOOKS SKIP PREK_SKIP LEFTHOOK LEFTHOOK_EXCLUDE OVERCOMMIT_DISABLE
    SKIP_SIMPLE_GIT_HOOKS""".split()
)
_HELP_ARGUMENTS = (("--help",), ("--version",))
_GIT_HOOK_RUNNERS = ("pre-commit", "prek", "lefthook", "lint-staged", "overcommit")
SERVICE_CATEGORIES = ("cloud", "containers")  # each program has its own account or daemon


def list_safe_requirements(command: ExecutedCommand) -> list[Requirement]:
    """Return a requirement for each action of `command`, which is rated safe."""
    return [_build_requirement(command, action) for action in command.invocation.actions]


def _build_requirement(command: ExecutedCommand, action: str) -> Requirement:
    category = get_category(command)
    is_read_only = command.residual_risk.risk == "read"
    runs = command.invocation.runs
    options = frozenset(command.invocation.arguments.options)
    if is_in_container(command):
        for word in command.words[: command.invocation.action_length]:
            if has_production_keyword(word):
                raise ApprovalRefusedError("risky command", f"`{word}` may point at a live system")
        return Requirement("run", f"{action} in {command.invocation.runners[0]}", action, options)
    if category == "git" and not is_read_only and _is_skipping_git_hooks(command):
        return Requirement("run", " ".join([*action.split()[:2], "--no-verify"]), action, options)
    if separate_subject := _find_separate_git_grant(action, options):
        return Requirement("run", separate_subject, action, options)
    is_python = runs == "python" or (runs == "file" and action.endswith(".py"))
    if is_python and is_read_only:
        return Requirement("read-with-python", command=action)
    if action == "mktemp" and not command.invocation.arguments.operands:
        return Requirement("temporary-files", None, action, options)
    is_help = is_read_only and get_arguments(command) in _HELP_ARGUMENTS
    if category in SERVICE_CATEGORIES and is_read_only and not is_help:
        if action.split()[0] in ("kubectl", "oc") and may_print_definition(command.words):
            raise ApprovalRefusedError("risky command", "the text of a resource may hold a secret")
        return Requirement("read-with", action.split()[0], action, options)

    kind = get_grant_kind(category, is_read_only=is_read_only) or "run"
    if is_help:
        kind = "read-project"
    elif kind == "run" and (runs is not None or action.startswith(_GIT_HOOK_RUNNERS)):
        kind = "run-checks"
    return Requirement(kind, category if SPECS[kind].categories else None, action, options)


def get_grant_kind(category: str | None, *, is_read_only: bool) -> str | None:
    """Return the broad grant kind for the safe commands of a catalog `category`, or None."""
    if category in SPECS["read-project"].categories and is_read_only:
        return "read-project"
    if category == "git":
        return "everyday-git"
    if category in BUILD_CATEGORIES:
        return "run-checks"
    return None


def _is_skipping_git_hooks(command: ExecutedCommand) -> bool:
    """Return whether a git command has `--no-verify`, or a variable with the same effect."""
    if any(assignment.name in _HOOK_SKIPPING_VARIABLES for assignment in command.assignments):
        return True
    return has_option(command.invocation.arguments, ["--no-verify"])


def _find_separate_git_grant(action: str, options: frozenset[str]) -> str | None:
    """Return the subject of the `run` grant that a git option requires, or None.

    Git accepts any prefix of a long option.
    """
    subcommand = " ".join(action.split()[:2])
    if subcommand not in _SEPARATE_GRANT_OPTIONS or "--cached" in options:
        return None
    names = _SEPARATE_GRANT_OPTIONS[subcommand]
    for option in [*options, *action.split()[2:]]:
        if option in names or (len(option) > 2 and names[0].startswith(option)):
            return f"{subcommand} {names[0]}"
    return None


def list_set_requirements(command: ExecutedCommand, *, has_allow_rule: bool) -> list[Requirement]:
    """Return a `set` requirement for each assignment of `command` that is not known to be safe.

    With `has_allow_rule`, the rule has already allowed those that the command text contains.
    """
    literal_words = {word.text for word in (*command.command.assignments, *command.command.words)}
    requirements = []
    assignments = list(command.assignments)
    if command.invocation.runs or get_category(command) in BUILD_CATEGORIES:
        assignments += find_database_options(get_arguments(command))
    for assignment in assignments:
        if _is_safe_for_command(assignment, command) or _is_implied_by_command(assignment, command):
            continue
        if has_allow_rule and (assignment.text in literal_words or assignment.name.startswith("-")):
            continue
        if not assignment.text.isprintable():
            raise ApprovalRefusedError(
                "not understood", f"the value of {assignment.name} is not known"
            )
        action = " ".join(command.invocation.actions)
        is_port = assignment.name == "PORT" and assignment.value.isdecimal()
        is_server_port = is_port and command.residual_risk.confidence == "server"
        wider_grant = Grant("dev-servers") if is_server_port else None
        requirements.append(Requirement("set", assignment.text, action, wider_grant=wider_grant))
    return requirements


def _is_safe_for_command(assignment: EnvironmentAssignment, command: ExecutedCommand) -> bool:
    """Return whether `assignment` is safe, and does not point an unsafe `command` at production."""
    if not command.residual_risk.is_safe and has_production_keyword(assignment.value):
        return False
    return assignment.name in SAFE_VARIABLES or is_safe_assignment(assignment)


def _is_implied_by_command(assignment: EnvironmentAssignment, command: ExecutedCommand) -> bool:
    """Return whether `assignment` lets `command` do no more than it can without it.

    A test runner imports the project's code anyway, and its `PYTHONPATH` is checked as paths.
    """
    if assignment.text == EMPTY_PYTHON_PATH:
        return True
    if not command.residual_risk.is_safe:
        return False
    spec = command.invocation.spec
    if assignment.name == "PYTHONPATH" and spec and spec.runs_tests and is_known(assignment.value):
        return True
    return is_tuning_assignment(*assignment)
