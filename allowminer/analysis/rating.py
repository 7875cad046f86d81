"""The rating of shell text: the highest risk among its commands, paths and unresolved parts."""

import posixpath

from allowminer.analysis.result import (
    TOKEN,
    UNKNOWN,
    WILDCARD_PLACEHOLDER,
    AnalysisResult,
    ExecutedCommand,
    NetworkRequest,
    PathUse,
    Unresolved,
    mask_placeholders,
)
from allowminer.catalog.risk import (
    READ_ONLY,
    Rating,
    get_highest_risk,
    make_not_understood_rating,
    make_unresolved_rating,
)
from allowminer.heuristics.directories import ProjectPaths
from allowminer.heuristics.file_types import (
    is_agent_configuration,
    is_secret_file,
)
from allowminer.heuristics.keywords import has_output_name, has_scratch_name, is_secret_name
from allowminer.path_utils import is_subpath

_READ_ACCESSES = ("read", "search", "list", "enter", "load")
_SYSTEM_PATHS = ("/bin", "/usr", "/opt/homebrew", "/etc/os-release", "/dev/null", "/dev/stdin")
_TERMINAL_DEVICES = ("/dev/stdout", "/dev/stderr", "/dev/tty")
_NON_FILE_TARGETS = (*_TERMINAL_DEVICES, "/dev/null", "1", "2", "-")
_PROTECTED_DIRECTORIES = (".git", ".claude", ".husky", ".github", ".vscode")


def rate_analysis(result: AnalysisResult, project: ProjectPaths) -> Rating:
    rating = READ_ONLY
    for executed in result.commands:
        rating = get_highest_risk(
            rating, _prefix_with_action(rate_executed_command(executed, project), executed)
        )
    return get_highest_risk(rating, *map(_rate_unresolved, result.unresolved))


def rate_resources(result: AnalysisResult, project: ProjectPaths) -> Rating:
    """Return the risk of paths, hosts, syntax and limits, ignoring programs and computed values."""
    ratings = [
        _rate_unresolved(unresolved)
        for unresolved in result.unresolved
        if unresolved.kind in ("syntax", "limit")
    ]
    for executed in result.commands:
        ratings.append(_rate_command_resources(executed, project))
    return get_highest_risk(READ_ONLY, *ratings)


def _rate_unresolved(unresolved: Unresolved) -> Rating:
    reason = f"cannot be read in full: {unresolved.reason}"
    if unresolved.kind == "limit":
        return make_not_understood_rating(reason)
    return make_unresolved_rating(reason)


def _prefix_with_action(rating: Rating, executed: ExecutedCommand) -> Rating:
    """Return `rating` with the action in its reason, but no other word, which may be secret."""
    invocation = executed.invocation
    if rating.is_safe or not invocation.actions or invocation.runs in ("task", "file"):
        return rating
    return rating._replace(
        reason=f"runs `{mask_placeholders(invocation.actions[0])}`, which {rating.reason}"
    )


def rate_executed_command(executed: ExecutedCommand, project: ProjectPaths) -> Rating:
    rating = get_highest_risk(executed.residual_risk, _rate_command_resources(executed, project))
    if executed.words[:1] in (("echo",), ("printf",)) and _has_secret_variable(executed):
        rating = get_highest_risk(rating, Rating("dangerous", "prints a secret"))
    if any(WILDCARD_PLACEHOLDER in word for word in executed.words):
        rating = get_highest_risk(rating, executed.invocation.wildcard_rating._replace(example=""))
    for name, value in executed.assignments:
        if WILDCARD_PLACEHOLDER in value:
            rating = get_highest_risk(rating, Rating("unknown", f"takes {name} from its arguments"))
    return rating


def _rate_command_resources(executed: ExecutedCommand, project: ProjectPaths) -> Rating:
    path_ratings = [
        rate_path(
            use,
            READ_ONLY if _is_relocated_report(use, executed) else executed.invocation.rating,
            project,
            is_output=_is_output(use, executed, project),
        )
        for use in executed.paths
    ]
    request_ratings = map(rate_request, executed.requests)
    return get_highest_risk(
        READ_ONLY, *path_ratings, *request_ratings, _rate_truncation(executed, project)
    )


def _is_output_option(use: PathUse, executed: ExecutedCommand) -> bool:
    """Return whether `use` is the value of an output option of a build tool or a check."""
    risk = executed.residual_risk  # a variable such as CFLAGS leaves a compiler partly known
    is_tool = risk.risk == "project" or (risk.is_unresolved and not executed.invocation.runs)
    return use.access == "write" and use.recursive and is_tool


def _is_relocated_report(use: PathUse, executed: ExecutedCommand) -> bool:
    """Return whether a script's check writes a report with a fixed name to an unknown directory."""
    directory, _, name = use.text.rpartition("/")
    if UNKNOWN not in directory or UNKNOWN in name or "." not in name:
        return False
    is_in_script = any(source.kind != "inline" for source in executed.sources)
    return is_in_script and _is_output_option(use, executed) and has_scratch_name(name)


def _is_output(use: PathUse, executed: ExecutedCommand, project: ProjectPaths) -> bool | None:
    """Return whether git and the disk show that a script's `use` replaces only its own output.

    Return None without evidence, so that the name of the path decides.
    """
    if use.access not in ("write", "remove") or not project.is_task_output:
        return None
    if all(source.kind == "inline" for source in executed.sources):
        return None
    path = project.resolve_path(use.text, use.cwd)
    if UNKNOWN in path or not project.get_relative_path(path):
        return None
    is_option = _is_output_option(use, executed)
    is_output = project.is_task_output(path.replace(TOKEN, "[0-9]*"), is_output_option=is_option)
    # Another write may append, or add a file to a directory. The hook checks it at each call.
    return is_output if use.access == "remove" else is_output or None


def _rate_truncation(executed: ExecutedCommand, project: ProjectPaths) -> Rating | None:
    """Return the risk of a redirect that truncates a project file. No check's name lowers it."""
    outputs = [redirect for redirect in executed.command.redirects if redirect.access == "write"]
    if all(
        ">>" in redirect.operator or redirect.target.raw in _NON_FILE_TARGETS
        for redirect in outputs
    ):
        return None
    for use in executed.paths:
        if use.access != "write" or UNKNOWN in use.text:
            continue
        relative_path = project.get_relative_path(project.resolve_path(use.text, use.cwd))
        if (
            relative_path
            and not _is_named_like_output(relative_path.replace(TOKEN, "0"), use)
            and not has_scratch_name(relative_path)
            and not _is_output(use, executed, project)
        ):
            return Rating("unknown", f"overwrites {mask_placeholders(use.text)}")
    return None


def rate_request(request: NetworkRequest) -> Rating | None:
    if not request.is_local or request.follows_redirects:
        return Rating("external", "contacts another machine")
    if request.method and request.may_change:
        return Rating("external", "may change things on a server")
    return None


def _has_secret_variable(executed: ExecutedCommand) -> bool:
    names = [name for word in executed.words for name in word.split(UNKNOWN)[1::2]]
    return any(map(is_secret_name, names))


def rate_path(
    use: PathUse, program_rating: Rating, project: ProjectPaths, *, is_output: bool | None = None
) -> Rating | None:
    """Return the risk of `use` by a command that is rated `program_rating`.

    `is_output` is whether the path holds only regenerated output, or None without evidence.
    """
    text = mask_placeholders(use.text)
    path = project.resolve_path(use.text, use.cwd)
    if is_secret_file(path) and use.access in ("read", "write", "remove"):
        verb = "reads" if use.access == "read" else "overwrites"
        return Rating("dangerous", f"{verb} {text}, a file of secrets")
    if use.access in ("write", "remove"):
        return _rate_write_or_removal(use, path, program_rating, project, is_output=is_output)
    if UNKNOWN in path:
        return make_unresolved_rating("is given a path that is not known")
    if project.get_relative_path(path) is not None or project.get_temporary_entry(path):
        return None
    if use.access in _READ_ACCESSES and any(
        is_subpath(path, directory) for directory in _SYSTEM_PATHS
    ):
        return None
    if path in _TERMINAL_DEVICES or (path == "/tmp" and use.access in ("enter", "load", "change")):
        return None
    return Rating("unknown", f"reaches {text}, outside the project")


def _rate_write_or_removal(
    use: PathUse,
    path: str,
    program_rating: Rating,
    project: ProjectPaths,
    *,
    is_output: bool | None,
) -> Rating | None:
    verb = "overwrites" if use.access == "write" else "deletes"
    if path in _TERMINAL_DEVICES:
        return None
    if UNKNOWN in path:
        unknown = make_unresolved_rating(f"{verb} a path that is not known")
        if program_rating.is_safe:
            return unknown
        return Rating("dangerous", unknown.reason)
    relative_path = project.get_relative_path(path)
    if relative_path is None:
        temporary_entry = project.get_temporary_entry(path)
        if temporary_entry and "*" not in temporary_entry:  # not all of /tmp
            return Rating("project", "replaces temporary files")
        return Rating("dangerous", f"{verb} {mask_placeholders(use.text)}, outside the project")
    if is_agent_configuration(relative_path):
        return Rating(
            "dangerous", f"{verb} {mask_placeholders(use.text)}, which configures a coding agent"
        )
    is_protected = relative_path.partition("/")[0] in _PROTECTED_DIRECTORIES
    is_named_like_output = _is_named_like_output(relative_path.replace(TOKEN, "0"), use)
    if (is_output and not is_protected) or (is_named_like_output and is_output is not False):
        return Rating("project", "replaces build output")
    reason = f"{verb} {mask_placeholders(use.text)}"
    if is_named_like_output:
        return Rating("dangerous", f"{reason}, which holds files that no build recreates")
    if program_rating.risk == "dangerous" or is_protected:
        return Rating("dangerous", reason)
    return make_unresolved_rating(reason)


def _is_named_like_output(relative_path: str, use: PathUse) -> bool:
    """Return whether `use` is named like output. `relative_path` starts at the project root."""
    if has_output_name(relative_path) or has_output_name(use.text):
        return True
    # `cp x bin/app` also writes `bin/app/x`, in case that is a directory.
    return use.access == "write" and has_output_name(posixpath.dirname(use.text) or ".")
