"""The request grants: `localhost-page`, `localhost-requests`, `localhost-write`, `fetch-from`."""

import re
from urllib.parse import unquote, unquote_plus
lazy import ipaddress

from allowminer.analysis import filesystem
from allowminer.analysis.result import TOKEN, ExecutedCommand, NetworkRequest, is_known
from allowminer.evidence.call import get_command_name, is_in_container
from allowminer.grants.grant import Grant
from allowminer.grants.program_shapes import IDENTIFIER
from allowminer.grants.requirements import (
    ApprovalRefusedError,
    Requirement,
    make_out_of_bounds_error,
)
from allowminer.heuristics.destructive_sql import has_mutating_sql
from allowminer.heuristics.keywords import find_risky_keyword, is_diagnostic_page
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.grants.request_shapes import list_request_terms, read_input_text

_READ_METHODS = ("GET", "HEAD")
_APP_METHODS = (*_READ_METHODS, "POST", "PUT", "PATCH", "OPTIONS")
_ENTRY_PAGES = ("/admin", "/login")  # they show a form or an index, unlike the pages below them
# Docker, etcd, browsers' and Node's debuggers, Kubernetes, Vault, Consul and databases.
_SERVICE_PORTS = frozenset(
    """2019 2375 2376 2379 4646 5984 6333 6379 6443 7474 8086 8123 8200 8500 9200 9222 9229 10250
    11211 15672""".split()
)
_PUBLIC_HOST = compile_lazily(
    r"(?:[a-z\d][a-z\d-]*\.)+(?!internal$|local$|localhost$|lan$)[a-z]{2,}"
)
_AZURE_PLATFORM_ADDRESS = "168.63.129.16"  # it is public, and leads to a machine's own host
_URL = compile_lazily(r"(?:https?://)?([^/?#@]+?)(?::(\d+))?([/?#].*)?", re.DOTALL)


def check_requests(command: ExecutedCommand) -> list[Requirement]:
    """Return the requirements of the requests of `command`, or raise if no grant covers one."""
    requirements = []
    for request in command.requests:
        if request.method is None:  # a URL passed to a test runner or another tool
            if not request.is_local:
                raise ApprovalRefusedError(
                    "risky command", f"it is given the address of {request.host}"
                )
        elif is_in_container(command):
            raise make_out_of_bounds_error("a request from inside a container")
        elif request.is_local and _has_mutating_sql(request, command):
            raise make_out_of_bounds_error("a request with SQL that changes data")
        else:
            requirements.append(_check_request(request, command))
            if request.is_local and request.follows_redirects:
                requirements.append(Requirement("localhost-requests", command="curl"))
    return requirements


def _has_mutating_sql(request: NetworkRequest, command: ExecutedCommand) -> bool:
    """Return whether the URL or body, possibly encoded or from a file or pipe, changes SQL rows."""
    texts = [request.url]
    if request.sends_data:
        stages = (command, *command.stdin.piped_from)
        inputs = [use for stage in stages for use in stage.paths if use.access == "read"]
        if any(filesystem.is_oversized_text(use.text, use.cwd) for use in inputs):
            raise ApprovalRefusedError("not understood", "a request's body is too large to read")
        texts += [*command.words, read_input_text(command)]
    text = unquote_plus(" ".join(texts))
    return has_mutating_sql(re.sub(r"\\[nrt]", " ", text).replace("\\", ""))


def _get_curl_options(command: ExecutedCommand) -> frozenset[str] | None:
    """Return the options if `command` is curl, whose `run` grant covers local read requests."""
    if get_command_name(command) != "curl":
        return None
    return frozenset(command.invocation.arguments.options)


def _check_request(request: NetworkRequest, command: ExecutedCommand) -> Requirement:
    url_match = _URL.fullmatch(request.url)
    if not url_match or not is_known(url_match[1]):
        raise make_out_of_bounds_error("a request to this kind of address")
    port, path = url_match[2] or "", url_match[3] or ""
    if request.is_local:
        return _check_local_request(request, port, path, command)
    if request.method not in _READ_METHODS or request.sends_data:
        raise make_out_of_bounds_error("sending data to another machine")
    if request.may_change:
        raise make_out_of_bounds_error("a request to an address that is named like an action")
    if not is_known(request.url):
        raise make_out_of_bounds_error("a request whose address is computed")
    if not _is_public_host(request.host) or port.lstrip("0") in _SERVICE_PORTS:
        raise make_out_of_bounds_error(
            f"a request to {request.host}, which may be a private service"
        )
    return Requirement("fetch-from", f"{request.host}{port and ':'}{port}", "curl")


def _is_public_host(host: str) -> bool:
    if _PUBLIC_HOST.fullmatch(host):
        return True
    try:
        return ipaddress.ip_address(host).is_global and host != _AZURE_PLATFORM_ADDRESS
    except ValueError:
        return False


def _check_local_request(
    request: NetworkRequest, port: str, path: str, command: ExecutedCommand
) -> Requirement:
    if request.method not in _APP_METHODS or re.search(r"(?i)[?&]_method=", path):
        raise make_out_of_bounds_error(f"a {request.method} request")
    if port.lstrip("0") in _SERVICE_PORTS:
        raise make_out_of_bounds_error(
            f"a request to port {port}, which is a service's and not an app's"
        )
    is_sensitive = find_risky_keyword(unquote(path)) or is_diagnostic_page(unquote(path))
    # `may_change` is also set for a GET of a path with a keyword, which needs its own page line.
    has_body = request.may_change and request.sends_data
    if request.method not in _READ_METHODS or has_body:
        if request.follows_redirects:
            raise make_out_of_bounds_error("sending data to wherever a redirect leads")
        shape = [_build_route(request, port, path), *list_request_terms(request, command)]
        return Requirement("localhost-write", " -d ".join(shape), "curl")
    options = _get_curl_options(command)
    page = request.url.removeprefix("http://").removesuffix("/")
    if (is_sensitive and path.removesuffix("/") not in _ENTRY_PAGES) or request.may_change:
        if not is_known(request.url) or (request.follows_redirects and request.may_change):
            raise make_out_of_bounds_error("a request to an address that is named like an action")
        return Requirement("localhost-page", page, "curl")
    if is_known(request.url) and not request.follows_redirects:
        return Requirement("localhost-page", page, "curl", options, Grant("localhost-requests"))
    return Requirement("localhost-requests", None, "curl", options)


def _build_route(request: NetworkRequest, port: str, path: str) -> str:
    """Return the method and address of `request`, with `*` for each identifier in `path`."""
    parts = re.split(r"([/?&=])", path.replace(TOKEN, "0").removesuffix("/"))
    route = "".join("*" if IDENTIFIER.fullmatch(part) else part for part in parts)
    if not route.isprintable():
        raise make_out_of_bounds_error("a request that writes to an address that is computed")
    return f"{request.method} localhost{port and ':'}{port}{route}"
