"""The client's checks on the paths in a PowerShell command, which no command rule bypasses."""

from allowminer.claude_code.permissions.decision import (
    PROTECTED_PATH,
    Access,
    DecisionPart,
    make_construct_part,
)
from allowminer.claude_code.permissions.operands import has_checked_paths
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.permissions.powershell_commands import (
    COMMON_SWITCHES,
    COMMON_VALUE_PARAMETERS,
    DOWNLOAD_PARAMETERS,
    DOWNLOADERS,
    FILE_CMDLETS,
    FileCmdlet,
    parse_parameter_name,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.powershell import resolve_cmdlet_name, strip_executable_extension
from allowminer.shell.syntax import Command, Word

_WINDOWS_SWITCH = compile_lazily(r"/[A-Za-z]|/[Cc]:.*")
_PATH_TRAVERSAL = compile_lazily(r"[/\\]|\.\.")
_GLOB_CHARACTER = compile_lazily(r"[*?\[\]]")
# Another machine, a drive such as `env:`, or the current directory of a drive.
_NOT_A_LOCAL_FILE = compile_lazily(r"//|\w{2,}:|\w:(?!/)|.*::")


def check_powershell_paths(
    command: Command, piped_from: Command | None, cwd: str, paths: PathChecker
) -> list[DecisionPart]:
    """Return a part for each path check that fails, or that a rule decides."""
    parts = _check_redirects(command, cwd, paths)
    name = resolve_cmdlet_name(command.words[0].text)
    if name in FILE_CMDLETS:
        parts += _check_cmdlet(command, FILE_CMDLETS[name], cwd, paths)
        if piped_from and not _is_search_of_listing(piped_from, name):
            reason = "what is piped into it could be paths, so no rule allows it"
            parts.append(make_construct_part(command.text, reason))
    elif name in DOWNLOADERS:
        known_parameters = {None, *DOWNLOAD_PARAMETERS, *COMMON_SWITCHES, *COMMON_VALUE_PARAMETERS}
        if any(parse_parameter_name(word) not in known_parameters for word in command.words):
            parts.append(make_construct_part(command.text, "it could send or save a file"))
    for word in _find_checked_operands(command):
        path = paths.resolve(word.text or ".", cwd)
        if not paths.is_inside(path):
            parts.append(paths.check_access(path, "read"))
    return [part for part in parts if part.verdict != "allow" or part.rule]


def _find_checked_operands(command: Command) -> list[Word]:
    """Return the operands of an external program that must be in the working directories."""
    program, *arguments = command.words
    name = strip_executable_extension(program.text.lower())
    texts = [word.text.lower() for word in arguments if word.text != "--no-pager"]
    if name == "git" and has_checked_paths([name, *texts]):
        return arguments
    if name in ("findstr", "tree", "where"):
        return [word for word in arguments if not _WINDOWS_SWITCH.fullmatch(word.text)]
    return []


def _resolve_path(text: str, cwd: str, paths: PathChecker) -> str:
    return paths.resolve(text.replace("\\", "/"), cwd)


def _is_search_of_listing(piped_from: Command, name: str) -> bool:
    """Return whether a simple listing is piped into `Select-String`, the one exempt pipe."""
    if name != "select-string" or resolve_cmdlet_name(piped_from.words[0].text) != "get-childitem":
        return False
    parameters = {parse_parameter_name(word) for word in piped_from.words}
    if parameters & {"include", "exclude"}:
        return False
    listed_paths, _ = _split_arguments(piped_from, FILE_CMDLETS["get-childitem"])
    return set(listed_paths) <= {"."} or not parameters & {"recurse", "depth"}


def _check_redirects(command: Command, cwd: str, paths: PathChecker) -> list[DecisionPart]:
    parts = []
    for redirect in command.redirects:
        target = redirect.target
        if redirect.operator == ">&" or target.raw.lower() == "$null":
            continue
        part = paths.check_access(_resolve_path(target.text, cwd, paths), "write")
        if part.verdict == "allow" or not part.rule:
            part = make_construct_part(target.text, "no rule lets PowerShell redirect into a file")
        parts.append(part)
    return parts


def _check_cmdlet(
    command: Command, cmdlet: FileCmdlet, cwd: str, paths: PathChecker
) -> list[DecisionPart]:
    parts = []
    if any("," in word.unquoted for word in command.words):
        parts.append(make_construct_part(command.text, "a list of values could hide a path"))
    path_texts, unknown_parameters = _split_arguments(command, cmdlet)
    if unknown_parameters:
        parts.append(
            make_construct_part(command.text, f"{unknown_parameters[0].text} could hide a path")
        )
    if cmdlet.access == "write" and not path_texts:
        parts.append(make_construct_part(command.text, "Claude Code cannot tell what it writes"))
    is_removal = resolve_cmdlet_name(command.words[0].text) == "remove-item"
    for text in path_texts:
        part = _check_path(text, cmdlet.access, cwd, paths)
        if is_removal and paths.is_critical(path := _resolve_path(text, cwd, paths)):
            part = DecisionPart(path, "deny", PROTECTED_PATH, "is a critical path", access="remove")
        parts.append(part)
    return parts


def _split_arguments(command: Command, cmdlet: FileCmdlet) -> tuple[list[str], list[Word]]:
    """Return the texts that the client treats as paths, and the parameters it cannot check."""
    switches = {*cmdlet.switches.split(), *COMMON_SWITCHES}
    value_parameters = {*cmdlet.value_parameters.split(), *COMMON_VALUE_PARAMETERS}
    path_texts, unknown_parameters = [], []
    words = iter(command.words[1:])
    for word in words:
        parameter = parse_parameter_name(word)
        _, colon, joined_value = word.text.partition(":")
        if parameter is None:
            path_texts.append(word.text)
        elif parameter in cmdlet.path_parameters.split():
            if colon:
                path_texts.append(joined_value)
        elif parameter in value_parameters:
            value = joined_value or next(words, word).text
            if parameter in ("filter", "include") and _PATH_TRAVERSAL.search(value):
                unknown_parameters.append(word)
        elif parameter not in switches:
            unknown_parameters.append(word)
    return path_texts, unknown_parameters


def _check_path(text: str, access: Access, cwd: str, paths: PathChecker) -> DecisionPart:
    part = paths.check_access(_resolve_path(text or ".", cwd, paths), access)
    if part.rule and part.verdict != "allow":
        return part
    text = text.replace("\\", "/")
    if _GLOB_CHARACTER.search(text):
        return make_construct_part(text, "the path is a pattern")
    if _NOT_A_LOCAL_FILE.match(text):
        return make_construct_part(text, "is not a file on this machine")
    if any(character in text for character in "$%'\"") or (
        text.startswith("~") and not text.startswith("~/")
    ):
        return make_construct_part(text, "the path could expand")
    if ".." in text.lstrip("./").split("/"):
        return make_construct_part(text, "`..` follows a folder that could be a link")
    return part
