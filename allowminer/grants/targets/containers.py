"""Parses the calls of Docker, Podman and kubectl that read from a container or a cluster."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from functools import lru_cache

lazy import yaml

from allowminer import config_paths
from allowminer.analysis import filesystem
from allowminer.grants.requirements import make_out_of_bounds_error
from allowminer.grants.targets.access import (
    ClientCall,
    TargetAccess,
    get_option_value,
    parse_options,
)

# The fields of `docker inspect` that hold no environment, command line or mount.
_STATE_TEMPLATE = (
    r"(?:[^{}]*\{\{ ?\.(?:State\.(?:Health\.Status|(?!Health)\w+)|Name|Id|Created|RestartCount"
    r"|(?:Config\.)?Image) ?\}\})+[^{}]*"
)
_DAEMON_VARIABLES = (
    "DOCKER_HOST",
    "CONTAINER_HOST",
    "CONTAINER_CONNECTION",
    "COMPOSE_FILE",
    "COMPOSE_PROJECT_NAME",
)
# The contexts that Docker and its desktop alternatives create for their own daemon.
_LOCAL_CONTEXTS = ("", *"default desktop-linux rootless colima orbstack rancher-desktop".split())
_KUBECTL_OPTIONS = """context= kubeconfig= namespace= container= selector= field-selector= output=
    sort-by= tail= since= since-time= timeout= request-timeout= all-namespaces all-containers
    containers no-headers show-labels previous timestamps prefix stdin tty quiet"""
_KUBECTL_DEFINITION = (
    r" describe (?!(?:no|nodes?|svc|services?|ing|ingress(?:es)?|ns|namespaces?|pvc?|hpa)[ /])"
    r"| (?:-[A-Z]*o|--output)[ =]?+(?!(?:wide|name|jsonpath=[^\s{]*\{\.(?:items\[[*\d]*\]\.)?"
    r"(?:status|metadata\.name)[\w.]*\}) )| --template| --revision"
)
_KUBECTL_READ = (
    r"(?:get|logs|top|events|version|api-resources|rollout status|describe (?:no|nodes?))(?: |$)"
)


def parse_docker(call: ClientCall) -> TargetAccess:
    options, words = parse_options(call, "+H:c:", "host= context=")
    qualifiers = {name: call.environment.get(name, "") for name in _DAEMON_VARIABLES}
    qualifiers["host"] = get_option_value(options, "-H", "--host")
    context = get_option_value(options, "--context", "-c") or _get_docker_context(call)
    qualifiers["context"] = "" if context == "default" else context
    leaves_machine = any(value for key, value in qualifiers.items() if "COMPOSE" not in key)
    if call.program != "docker":
        qualifiers["client"] = call.program
    if words[:1] == ["compose"]:
        options, words = parse_options(
            call._replace(arguments=words[1:]), "+f:p:", "file= project-name= profile= env-file="
        )
        qualifiers["file"] = ",".join(value for name, value in options if name in ("-f", "--file"))
        qualifiers["project"] = get_option_value(options, "-p", "--project-name")
        qualifiers["env-file"] = get_option_value(options, "--env-file")
        qualifiers["directory"] = call.cwd or ""
    elif words[:1] == ["container"]:
        del words[0]
    container, shell_text = _parse_docker_subcommand(call, words)
    return TargetAccess(f"container:{container}", qualifiers, shell_text, leaves_machine)


def _parse_docker_subcommand(call: ClientCall, words: Sequence[str]) -> tuple[str, str | None]:
    """Return the container that `words` name, and the shell text that they run in it."""
    subcommand, call = "".join(words[:1]), call._replace(arguments=words[1:])
    if subcommand == "exec":
        options, operands = parse_options(
            call, "+itTu:w:e:", "interactive tty no-tty no-TTY user= workdir= env="
        )
        prefix = [value.partition("=") for name, value in options if name in ("-e", "--env")]
        if len(operands) > 1 and all(name.isidentifier() and sign for name, sign, _ in prefix):
            assignments = "".join(f"{name}={shlex.quote(value)} " for name, _, value in prefix)
            return operands[0], assignments + shlex.join(operands[1:])
    elif subcommand == "logs":
        _, operands = parse_options(call, "ftn:", "follow timestamps tail= since= until=")
        if len(operands) == 1:
            return operands[0], None
    elif subcommand == "inspect":
        options, operands = parse_options(call, "f:", "format=")
        template = get_option_value(options, "--format", "-f")
        if len(operands) == 1 and re.fullmatch(_STATE_TEMPLATE, template):
            return operands[0], None
    raise make_out_of_bounds_error(f"this form of `{call.program} {subcommand}`")


def is_local_daemon(environment: Mapping[str, str], cwd: str) -> bool:
    """Return whether `environment` and Docker's configuration select a daemon on this machine."""
    context = _get_docker_context(ClientCall("docker", (), environment, None, cwd))
    return context in _LOCAL_CONTEXTS and not any(map(environment.get, _DAEMON_VARIABLES))


def _get_docker_context(call: ClientCall) -> str:
    """Return the context that the environment or Docker's configuration selects, or ""."""
    if context := call.environment.get("DOCKER_CONTEXT"):
        return context
    if call.cwd is None or call.program != "docker":
        return ""
    directory = call.environment.get("DOCKER_CONFIG") or f"{config_paths.get_home_dir()}/.docker"
    text = _read_configuration(f"{directory}/config.json")
    try:
        return str(json.loads(text or "{}").get("currentContext", ""))
    except (ValueError, AttributeError) as error:
        raise make_out_of_bounds_error("a Docker context that cannot be read") from error


def may_print_definition(arguments: Sequence[str]) -> bool:
    """Return whether kubectl with `arguments` may print a resource's variables or data."""
    return bool(re.search(_KUBECTL_DEFINITION, " ".join(["", *arguments, ""])))


def parse_kubectl(call: ClientCall) -> TargetAccess:
    arguments = list(call.arguments)
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, operands = parse_options(
        call._replace(arguments=arguments[:end]), "n:c:l:o:Aipqt", _KUBECTL_OPTIONS
    )
    shell_text = shlex.join(arguments[end + 1 :]) or None
    if shell_text:
        is_read_only = len(operands) == 2 and operands[0] == "exec"
    else:
        is_read_only = (
            bool(re.match(_KUBECTL_READ, " ".join(operands)))
            and not may_print_definition(arguments)
            and not re.search("(?i)secret|token", " ".join(operands))
        )
    if not is_read_only:
        raise make_out_of_bounds_error(f"this form of `{call.program} {''.join(operands[:1])}`")
    paths = get_option_value(options, "--kubeconfig") or call.environment.get("KUBECONFIG", "")
    context = get_option_value(options, "--context")
    leaves_machine = bool(context or paths)
    if call.cwd is not None:
        files = [filesystem.to_native_path(path, call.cwd) for path in paths.split(os.pathsep)]
        context = context or _get_kubectl_context(files if paths else ())
        paths = paths and os.pathsep.join(map(os.path.normpath, files))
    name = f"kubectl:{context or '(none)'}"
    return TargetAccess(name, {"kubeconfig": paths}, shell_text, leaves_machine)


def _get_kubectl_context(paths: Sequence[str]) -> str:
    """Return the first current context in `paths`, or in the default file if there are none."""
    for path in paths or [f"{config_paths.get_home_dir()}/.kube/config"]:
        if context := _parse_current_context(_read_configuration(path)):
            return context
    return ""


@lru_cache(maxsize=8)  # a replay asks for each call
def _parse_current_context(text: str) -> str:
    try:
        return str((yaml.load(text, yaml.BaseLoader) or {}).get("current-context", ""))
    except (yaml.YAMLError, AttributeError) as error:
        raise make_out_of_bounds_error("a kubectl context that cannot be read") from error


def _read_configuration(path: str) -> str:
    """Return the content of `path`, or "" if it does not exist. Raise if it cannot be read."""
    if not os.path.exists(path):
        return ""
    try:
        if os.path.isfile(path):
            with open(path, encoding="utf-8", errors="replace") as file:
                return file.read()
    except OSError:
        pass
    raise make_out_of_bounds_error(f"a context in {path}, which cannot be read")
