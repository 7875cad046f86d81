"""Finds the target of a client's call, and checks that the commands that it runs there only read.

Each client has a parser, which returns a `TargetAccess` and refuses every option that it does not
list. The shell text in that access is analyzed, and each of its commands goes to `remote_commands`
or, if it is another client, to that client's parser. A second hop to another machine is refused.

A target's disk cannot be scanned for secrets, so less is approved there than in the project:
listings and status, logs, pages such as `/health`, and a `SELECT` of named columns. Without
`--context` the target is the current context, and a replay attributes past calls to today's.
"""

import os
import re
import shlex
from collections.abc import Callable, Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import MUTATING_ACCESSES, AnalysisContext, ExecutedCommand
from allowminer.evidence.call import BashCall, get_category, get_command_name
from allowminer.grants.requirements import (
    ApprovalRefusedError,
    Requirement,
    make_out_of_bounds_error,
)
from allowminer.grants.targets import containers, databases, ssh
from allowminer.grants.targets.access import ClientCall, TargetAccess
from allowminer.grants.targets.remote_commands import check_remote_command, check_remote_globs
from allowminer.redaction import has_secret

MAX_DEPTH = 4  # of targets and `sudo` inside each other

_PARSERS: dict[str, Callable[[ClientCall], TargetAccess]] = {
    "ssh": ssh.parse_ssh,
    "tailscale": ssh.parse_tailscale,
    **dict.fromkeys(("docker", "podman", "nerdctl"), containers.parse_docker),
    **dict.fromkeys(("kubectl", "oc"), containers.parse_kubectl),
    "psql": databases.parse_psql,
    **dict.fromkeys(("mysql", "mariadb"), databases.parse_mysql),
    **dict.fromkeys(("redis-cli", "valkey-cli"), databases.parse_redis),
    "sqlite3": databases.parse_sqlite,
}
# Each is a part of the target's identity, a password, or changes only the output format.
_KNOWN_VARIABLES = frozenset(
    """DOCKER_HOST DOCKER_CONTEXT COMPOSE_FILE COMPOSE_PROJECT_NAME KUBECONFIG PGHOST PGHOSTADDR
    PGPORT PGUSER PGDATABASE PGSERVICE PGPASSWORD PGCONNECT_TIMEOUT PGSSLMODE MYSQL_HOST
    MYSQL_TCP_PORT MYSQL_PWD REDISCLI_AUTH LANG LC_ALL TZ NO_COLOR""".split()
)
_COMPOSE_FILES = ("compose.yaml", "compose.yml", "docker-compose.yaml", "docker-compose.yml")
_REMOTE_CWD = "/nonexistent"  # so that the analyzer finds no manifest or script of this machine
_STDIN_SHELL = r"(?:(?:/bin/)?(?:ba)?sh(?: -[elsu]+)*)?"
# The official database images define these. They hold a user or database name, and no secret.
_IMAGE_VARIABLE = r'(?<=-[Ud] )("?)\$(?:POSTGRES_(?:USER|DB)|\{POSTGRES_(?:USER|DB)\})\1(?![^\s\'])'
_PLACEHOLDER = r"[\x00-\x08\x0b-\x1f]"


def check_target_read(
    command: ExecutedCommand, call: BashCall, analyzer: Analyzer
) -> tuple[Requirement, list[ExecutedCommand]]:
    """Return the requirement of `command`, and the commands that it runs on its target.

    Raise unless it only reads there. Its output redirects are not checked.
    """
    words = _normalize_words(command.words)
    if words[0] not in _PARSERS or words[0] == "sqlite3":
        raise make_out_of_bounds_error(f"a client behind `{words[0]}`")
    _check_inputs(command)
    if any(word.is_glob for word in command.command.words):
        raise make_out_of_bounds_error("a local glob in a command for a target")
    environment = {**os.environ, **dict(command.assignments)}
    client_call = ClientCall(words[0], words[1:], environment, command.stdin.text, command.cwd)
    access = _PARSERS[words[0]](client_call)
    if access.name.startswith(("container:", "kubectl:")):
        _check_context_is_unchanged(command, call)
    subject = _shorten_directory(access, analyzer).subject
    if not re.fullmatch(r"[\w @:/.,=()+-]+", subject) or has_secret(subject):
        raise make_out_of_bounds_error("a target whose name may hold a secret")
    inner_commands = _check_shell_text(access.shell_text, command.stdin.text, analyzer, depth=1)
    requirement = Requirement("read-target", subject, get_command_name(command) or words[0])
    return requirement, inner_commands


def _normalize_words(words: Sequence[str]) -> Sequence[str]:
    """Return `words` without a leading `timeout`, and with `docker-compose` as two words."""
    if len(words) > 2 and words[0] == "timeout" and re.fullmatch(r"[\d.]+[smh]?", words[1]):
        words = words[2:]
    if words and words[0] in ("docker-compose", "podman-compose"):
        return [*words[0].split("-"), *words[1:]]
    return words


def _shorten_directory(access: TargetAccess, analyzer: Analyzer) -> TargetAccess:
    """Return `access` with Compose's directory relative to the checkout, if it selects a file."""
    directory = access.qualifiers.get("directory")
    relative = analyzer.project.get_relative_path(directory) if directory else None
    if relative is None:
        return access
    while relative and not access.qualifiers["file"]:  # Compose searches the parent directories
        if any(filesystem.exists(name, directory or "") for name in _COMPOSE_FILES):
            break
        relative, directory = os.path.dirname(relative), os.path.dirname(directory or "")
    return access._replace(qualifiers={**access.qualifiers, "directory": relative})


def _check_inputs(command: ExecutedCommand) -> None:
    """Raise unless the arguments, variables and standard input of `command` are all known."""
    texts = [*command.words, *dict(command.assignments).values(), command.stdin.text or ""]
    is_computed = command.has_file_list or re.search(_PLACEHOLDER, "".join(texts))
    if is_computed and command.words[:1] != ("echo",):
        raise ApprovalRefusedError("not understood", "a command for a target has a computed part")
    for assignment in command.assignments:
        if assignment.name not in _KNOWN_VARIABLES:
            raise make_out_of_bounds_error(f"{assignment.name} in a command for a target")
    inputs = [each for each in command.command.redirects if each.operator.startswith("<")]
    if len(inputs) > 1 or any(
        not each.operator.startswith("<<") and each.target.text != "/dev/null" for each in inputs
    ):
        raise make_out_of_bounds_error("a file as the input of a command for a target")
    if command.stdin.piped_from and "".join(_normalize_words(command.words)[:1]) in _PARSERS:
        raise make_out_of_bounds_error("piping data to a target")


def _check_context_is_unchanged(command: ExecutedCommand, call: BashCall) -> None:
    """Raise if an earlier command of `call` may select another daemon or cluster."""
    for other in call.iter_commands_before(command):
        is_unknown = other.invocation.runs == "unknown program"
        is_client = is_unknown or get_category(other) in ("cloud", "containers")
        is_exec = "exec" in other.words or "compose" in (get_command_name(other) or "")
        may_switch = is_client and not is_exec and not other.residual_risk.is_safe
        if may_switch or any(
            use.access == "write" and re.search(r"(?i)kube|compose|\.env|config", use.text)
            for use in other.paths
        ):
            raise make_out_of_bounds_error("a target that an earlier command may change")


def _check_shell_text(
    text: str | None, stdin_text: str | None, analyzer: Analyzer, depth: int
) -> list[ExecutedCommand]:
    """Return the commands of `text`, which runs on a target. Raise unless all of them only read."""
    if text is None:
        return []
    if re.fullmatch(_STDIN_SHELL, text):
        text, stdin_text = stdin_text or "", None
    if not text.strip() or depth > MAX_DEPTH:
        raise make_out_of_bounds_error("a shell on a target with commands that are not known")
    text = re.sub(_IMAGE_VARIABLE, "postgres", text)
    analysis = analyzer.analyze(text, AnalysisContext(_REMOTE_CWD, stop_at_unresolved=True))
    if analysis.unresolved:
        raise ApprovalRefusedError(
            "not understood", f"on a target, {analysis.unresolved[0].reason}"
        )
    if analysis.needs_job_control:
        raise make_out_of_bounds_error("starting or stopping a job on a target")
    inner_commands = list(analysis.commands)
    for command in analysis.commands:
        inner_commands += _check_inner_command(command, stdin_text, analyzer, depth)
    return inner_commands


def _check_inner_command(
    command: ExecutedCommand, outer_stdin_text: str | None, analyzer: Analyzer, depth: int
) -> list[ExecutedCommand]:
    """Raise unless `command` only reads on its target, and return the commands that it starts."""
    _check_inputs(command)
    words = _normalize_words(command.words)
    if any(use.access in MUTATING_ACCESSES and use.access != "change" for use in command.paths):
        raise make_out_of_bounds_error("writing a file on a target")
    check_remote_globs(command, words)
    if not words:
        return []
    stdin_text = outer_stdin_text if command.stdin.text is None else command.stdin.text
    if words[0] == "sudo" and command.stdin.piped_from == () and not command.assignments:
        text = re.sub(r"\Asudo(?: -n| -u [\w-]+)* ", "", shlex.join(words))
        return _check_shell_text(text, stdin_text, analyzer, depth + 1)
    is_listing = words[0] == "docker" and command.residual_risk.risk == "read"
    if words[0] not in _PARSERS or (is_listing and not {"exec", "inspect"} & {*words}):
        if any("DOCKER" in assignment.name for assignment in command.assignments):
            raise make_out_of_bounds_error("reaching another machine from a target")
        check_remote_command(command, words)
        return []
    client_call = ClientCall(words[0], words[1:], dict(command.assignments), stdin_text, None)
    access = _PARSERS[words[0]](client_call)
    if access.leaves_machine:
        raise make_out_of_bounds_error("reaching another machine from a target")
    return _check_shell_text(access.shell_text, stdin_text, analyzer, depth + 1)
