"""Checks one command that runs on a target, where no file can be scanned for secrets.

A read-only rating is not enough there, so the programs and the printable files are listed.
"""

import posixpath
import re
from collections.abc import Sequence

from allowminer.analysis.result import ExecutedCommand
from allowminer.evidence.call import get_command_name, may_expose_stored_content
from allowminer.grants.requests import check_requests
from allowminer.grants.requirements import make_out_of_bounds_error
from allowminer.grants.targets.access import ClientCall, parse_options
from allowminer.heuristics.file_types import is_credential_directory, is_secret_file
from allowminer.heuristics.keywords import may_hold_secret

# These print names, sizes or the state of the machine, and no file's content.
_STATUS_COMMAND = (
    r"(?:cd|echo|printf|true|false|:|exit|set|export|test|\[|sleep|which|command -v|pwd|ls|tree"
    r"|find|stat|du|df|wc|realpath|readlink|dirname|basename|(?:md5|sha\d+)sum|seq|date|hostname"
    r"|whoami|id|groups|w|uname|arch|uptime|nproc|free|vmstat|iostat|mpstat|lscpu|lsblk|findmnt"
    r"|lsb_release|ps|pgrep|pidof|lsof|ss|netstat|ip \w+ show|dpkg -l|squeue|sinfo|sacct|pg_isready"
    r"|systemctl (?:status|is-\w+|list-[\w-]+)|git (?:log|status|rev-parse|rev-list|describe)"
    r"|docker (?:(?:compose |container )?(?:ps|logs|images|stats|port|version)|\w+ ls|system df))"
    r"(?: -.*)?"
)
_FILTER_COMMANDS = frozenset(
    "cat zcat head tail tac nl grep egrep fgrep zgrep sort uniq cut tr sed awk jq column".split()
)
# No file name that a glob matches can be an option of these that writes.
_GLOB_COMMANDS = frozenset("echo ls du wc stat cat zcat head tail grep egrep fgrep zgrep".split())
_TRANSPARENT_RUNNERS = frozenset(["timeout", "time", "nice"])
_NAME_ONLY_GREP_OPTIONS = frozenset(["-c", "-l", "-L", "-q", "--count", "--files-with-matches"])
_PRINTABLE_FILE = (
    r"/var/log/.+|.*\.(?:log|out|err)(?:[.-][\d*-]+)?(?:\.gz)?|/etc/(?:\w+-release|hostname|hosts)"
    r"|/proc/(?:cpuinfo|meminfo|loadavg|uptime|version|mdstat)|/sys/fs/cgroup/[\w./-]+"
    r"|.*/(?:README(?:\.md)?|CHANGELOG\.md|VERSION|REVISION|package\.json)"
)
_STATUS_PAGE = (
    r"(?i)[^?]*/(?:health(?:z|check)?|readyz?|livez?|ping|status|version|metrics)/?"
    r"|(?:https?://)?[^/?]+/?"
)
# Programs that the catalog rates by their worst option, in forms that only print.
_READ_ONLY_FORM = (
    r"nvidia-smi(?: (?:-L|--query-(?:gpu|compute-apps)=[\w.,]+|--format=[\w,]+))*"
    r"|top -bn ?1|top -b -n ?1|dmesg(?: -T)?|ip(?: -(?:4|6|br))* (?:a|addr|r|route|link)"
    r"|git branch(?: (?:--show-current|-a|-r|-vv?))*|(?:node|python3?|ruby|docker|git) --version"
    r"|(?:node|ruby) -v"
    r"|systemctl --user (?:status|is-active|list-units)(?: \w[\w@.-]*| --no-pager)*"
)
_JOURNAL_OPTIONS = """unit= user user-unit= lines=? since= until= priority= output= grep= boot=?
    identifier= no-pager no-hostname reverse quiet utc dmesg disk-usage list-boots"""


def check_remote_command(command: ExecutedCommand, words: Sequence[str]) -> None:
    """Raise unless `command` only reads and prints no secret. `words` lack its `timeout`."""
    name = get_command_name(command) or ""
    if re.fullmatch(_READ_ONLY_FORM, " ".join(words)):
        return
    if words[0] == "journalctl":
        call = ClientCall(words[0], words[1:], {}, None, None)
        parse_options(call, "u:n::S:U:p:o:g:t:b::ekqrx", _JOURNAL_OPTIONS)
        return
    invocation = command.invocation
    is_inline_shell = invocation.runs == "shell text" and name in ("sh", "bash")
    is_direct = _TRANSPARENT_RUNNERS.issuperset(invocation.runners) and not command.children
    is_system_program = "/" not in words[0].removeprefix("/bin/")
    if not (is_direct and is_system_program and command.residual_risk.risk == "read"):
        raise make_out_of_bounds_error(
            f"`{name or words[0]}` on a target, where it may not only read"
        )
    if is_inline_shell:  # the analyzer lists the commands of its text separately
        return
    if name in ("curl", "wget"):
        _check_status_requests(command)
    elif name in _FILTER_COMMANDS:
        _check_printed_files(command, name)
    elif not re.fullmatch(_STATUS_COMMAND, name) or may_expose_stored_content(command):
        raise make_out_of_bounds_error(
            f"`{name or words[0]}` on a target, which may print a secret"
        )


def check_remote_globs(command: ExecutedCommand, words: Sequence[str]) -> None:
    """Raise if a glob of `command` may expand to an option, or to a file that was not checked."""
    if not any(use.access == "list" for use in command.paths) or not words:
        return
    paths = {use.text for use in command.paths}
    globs = {word.text for word in command.command.words if word.is_glob or word.has_expansion}
    if words[0] not in _GLOB_COMMANDS or (words[0] in _FILTER_COMMANDS and not globs <= paths):
        raise make_out_of_bounds_error(f"a glob for `{words[0]}` on a target")


def _check_printed_files(command: ExecutedCommand, name: str) -> None:
    arguments = command.invocation.arguments
    is_name_only = not _NAME_ONLY_GREP_OPTIONS.isdisjoint(arguments.options)
    # In `-fconf`, the `c` is a part of a file name.
    if name.endswith("grep") and is_name_only and "-f" not in arguments.options:
        return
    for use in command.paths:
        is_file = use.access == "read" and use.text in arguments.operands and use.text != "-"
        path = posixpath.join(use.cwd, use.text)
        if use.access == "search" or (is_file and not _is_printable(path)):
            raise make_out_of_bounds_error(
                f"printing {use.text} on a target, where it cannot be scanned for secrets"
            )


def _is_printable(path: str) -> bool:
    """Return whether `path` is named like a log, or like a description of the system or release."""
    directory, _, name = path.rpartition("/")
    is_secret = is_credential_directory(directory) or is_secret_file(name) or may_hold_secret(name)
    if is_secret or ".." in path:
        return False
    return bool(re.fullmatch(_PRINTABLE_FILE, path))


def _check_status_requests(command: ExecutedCommand) -> None:
    """Raise unless `command` only gets pages such as `/health` from the target itself."""
    check_requests(command)
    is_plain = all(
        request.is_local
        and not (request.may_change or request.sends_data)
        and re.fullmatch(_STATUS_PAGE, request.url)
        for request in command.requests
    )
    if not is_plain or command.paths:
        raise make_out_of_bounds_error("a request on a target for more than a status page")
