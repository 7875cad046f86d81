"""The grant `dev-servers`, for a command or task whose only unsafe part is a server."""

import os

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import ExecutedCommand, flatten_commands
from allowminer.evidence.call import BashCall
from allowminer.evidence.data_flow import DataFlow, Source
from allowminer.evidence.secret_scanner import SecretScanner
from allowminer.grants.grant import Grant
from allowminer.grants.requirements import Requirement, make_out_of_bounds_error
from allowminer.grants.unknown_programs import check_unknown_program
from allowminer.lazy_regex import compile_lazily
from allowminer.path_utils import resolve_path

_EVERY_INTERFACE = compile_lazily(r"(?:^|\W)(?:0\.0\.0\.0|\[::\])|^::$")
_HOST_VARIABLE = compile_lazily(r"(?i)(?:^|_)(?:host|hostname|bind|binding|address)$")
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def check_server(command: ExecutedCommand, call: BashCall, analyzer: Analyzer) -> list[Requirement]:
    """Return the requirement of the server `command`. Its `run-program` line covers it too."""
    spec = command.invocation.spec
    if spec and spec.serves_directory:
        _check_served_directory(command, call)
        return [Requirement("dev-servers", command=spec.name)]
    requirements = check_unknown_program(command, analyzer)
    if any(map(_may_set_public_address, flatten_commands([command]))):
        return requirements
    return [
        Requirement(
            "dev-servers",
            command=requirement.command,
            wider_grant=Grant("run-program", requirement.subject),
            shape=requirement.shape,
        )
        for requirement in requirements
    ]


def _may_set_public_address(command: ExecutedCommand) -> bool:
    return any(
        _EVERY_INTERFACE.search(value)
        or (_HOST_VARIABLE.search(name) and value not in _LOOPBACK_HOSTS)
        for name, value in command.assignments
    )


def _check_served_directory(command: ExecutedCommand, call: BashCall) -> None:
    """Raise if a request to the file server `command` could fetch an uncommitted secret."""
    scanner, data_flow = SecretScanner(call), DataFlow(call)
    for use in command.paths:
        if use.access != "search" or not call.check_filesystem:
            continue
        directory = resolve_path(use.text, use.cwd)
        sources = [
            *data_flow.trace_path(Source("tree", directory), command),
            Source("file", os.path.join(directory, ".git", "config")),
        ]
        for finding in scanner.scan_sources(sources, is_sent=False):
            if not scanner.is_committed(finding):
                raise make_out_of_bounds_error(f"serving {finding.describe(call.cwd)}")
    scanner.check_complete()
