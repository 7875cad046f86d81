"""Effects other than file access: subprocesses, the network and the environment."""

import itertools
import os
import re
import shlex

from allowminer.analysis.python import containers
from allowminer.analysis.python.program import CallHandler, Program
from allowminer.analysis.python.result import DestructiveCall, HttpCall, SubprocessCommand
from allowminer.analysis.python.values import (
    DATA,
    MAX_ALTERNATIVES,
    NONE,
    UNKNOWN_PART,
    Alternative,
    CallArguments,
    ContainerValue,
    Library,
    Text,
    Value,
    WebRequest,
    as_path,
    get_exact_texts,
    is_always_false,
    make_constant,
    to_value,
)

_SUPPORTED_KEYWORDS = frozenset(
    "args capture_output check cwd encoding errors shell stderr stdout text timeout "
    "universal_newlines".split()
)
_UNKNOWN_WORD = f'"{UNKNOWN_PART}"'


def _handle_subprocess(program: Program, call: CallArguments) -> Value:
    if call.has_unpacked or len(call.positional) > 1:
        program.add_unresolved("unknown_command", "arguments from * or **")
    for name in call.keywords.keys() - _SUPPORTED_KEYWORDS:
        program.add_unresolved("unknown_command", name)
    shell = call.get_argument(None, "shell")
    texts = []
    for command in call.get_argument(0, "args"):
        if not is_always_false(shell):
            texts.append(_resolve_shell_text(program, command))
        if shell != make_constant(True):
            texts += _build_command_lines(program, command)
    _record_commands(program, texts, call.get_argument(None, "cwd"))
    return DATA


def _handle_shell_call(program: Program, call: CallArguments) -> Value:
    if len(call.values) != 1 or call.has_unpacked:
        program.add_unresolved("unknown_command", "popen with a mode")
    texts = [_resolve_shell_text(program, item) for item in call.get_argument(0, "command", "cmd")]
    _record_commands(program, texts, NONE)
    return DATA


def _resolve_shell_text(program: Program, command: Alternative) -> str:
    text = as_path(command)
    if text.certainty != "exact":
        program.add_unresolved("unknown_command", "shell text that is computed")
    return text.value


def _build_command_lines(program: Program, command: Alternative) -> list[str]:
    if not isinstance(command, ContainerValue):
        return [_quote_word(program, command)]
    words = containers.get_ordered_items(program, command)
    if words is None:  # the list has changed, but its prefix probably has not
        words = (*command.items, DATA)
    columns = [sorted(_quote_word(program, item) for item in word) for word in words]
    combinations = list(itertools.islice(itertools.product(*columns), MAX_ALTERNATIVES + 1))
    if len(combinations) > MAX_ALTERNATIVES:
        program.add_unresolved("unknown_command", "too many commands")
    return [" ".join(combination) for combination in combinations]


def _quote_word(program: Program, word: Alternative) -> str:
    if word == Library("sys.executable"):
        return "python"
    text = as_path(word)
    if text.certainty == "exact":
        return shlex.quote(text.value)
    program.add_unresolved("unknown_command", "a word that is computed")
    return _UNKNOWN_WORD


def _record_commands(program: Program, texts: list[str], cwd_value: Value) -> None:
    directories = []
    for item in cwd_value:
        path = as_path(item)
        if to_value(item) == NONE:
            path = Text(".")
        if path.certainty != "exact":
            program.add_unresolved("unknown_command", "cwd")
            path = Text(".")
        directories += [os.path.join(cwd, path.value) for cwd in program.working_directories]
    for text, cwd in itertools.product(sorted(texts), sorted(directories)):
        program.effects.commands[SubprocessCommand(text, cwd.removesuffix("/."))] = None


def _record_http_call(program: Program, url: Alternative, method: str, *, sends_data: bool) -> None:
    text = as_path(url)
    is_http = re.match(r"https?://", text.value)
    if not is_http or text.certainty != "exact":
        program.add_unresolved("unknown_host", "an address that is computed, or is not on the web")
    if is_http:
        program.effects.hosts.add(HttpCall(text.value, method, sends_data))
    elif method == "DELETE":
        program.effects.destructive_calls.add(DestructiveCall("destroys_data", method))
    elif method not in ("GET", "HEAD"):
        program.effects.destructive_calls.add(DestructiveCall("publishes", method))


def _resolve_http_method(program: Program, value: Value) -> str:
    names = get_exact_texts(value) or []
    if len(names) != 1:
        program.add_unresolved("unknown_host", "a method that is computed")
        return "POST"
    return names[0].upper()


def _has_payload(call: CallArguments, max_positional: int) -> bool:
    payload_keywords = call.keywords.keys() - {"url", "method", "timeout"}
    return bool(payload_keywords) or len(call.positional) > max_positional or call.has_unpacked


def _handle_request(program: Program, call: CallArguments) -> Value:
    program.mark_escaped(*call.values)
    method = "GET"
    if call.get_argument(1, "data") != NONE:
        method = "POST"
    method = _resolve_http_method(
        program, call.get_argument(5, "method", default=make_constant(method))
    )
    return to_value(WebRequest(call.get_argument(0, "url"), method, _has_payload(call, 1)))


def _handle_urlopen(program: Program, call: CallArguments) -> Value:
    has_body = call.get_argument(1, "data") != NONE
    for item in call.get_argument(0, "url"):
        request = item
        if not isinstance(request, WebRequest):
            request = WebRequest(to_value(item), "GET", False)
        method = request.method
        if has_body and method == "GET":
            method = "POST"
        for url in request.url:
            _record_http_call(program, url, method, sends_data=request.sends_data or has_body)
    return DATA


def _make_http_handler(method: str) -> CallHandler:
    def handle(program: Program, call: CallArguments) -> Value:
        program.mark_escaped(*call.values)
        for name in call.keywords.keys() - {"url", "timeout", "params", "json", "data", "headers"}:
            program.add_unresolved("unknown_host", name)
        if call.has_unpacked:
            program.add_unresolved("unknown_host", "arguments from * or **")
        for url in call.get_argument(0, "url"):
            _record_http_call(program, url, method, sends_data=_has_payload(call, 1))
        return DATA

    return handle


def record_variable_read(program: Program, name: Value) -> Value:
    program.effects.variables.update(get_exact_texts(name) or ["*"])
    return DATA


def _handle_getenv(program: Program, call: CallArguments) -> Value:
    program.mark_escaped(*call.values)
    return record_variable_read(program, call.get_argument(0, "key"))


def _handle_environ_read(program: Program, call: CallArguments) -> Value:
    return record_variable_read(program, DATA)


_HTTP_METHODS = "get head post put patch delete".split()

HANDLERS: dict[str, CallHandler] = {
    **{
        f"subprocess.{name}": _handle_subprocess
        for name in "run call check_call check_output Popen".split()
    },
    **dict.fromkeys(("os.system", "os.popen", "subprocess.getoutput"), _handle_shell_call),
    **{f"requests.{name}": _make_http_handler(name.upper()) for name in _HTTP_METHODS},
    **{f"httpx.{name}": _make_http_handler(name.upper()) for name in _HTTP_METHODS},
    **dict.fromkeys(("os.getenv", "os.environ.get"), _handle_getenv),
    **{f"os.environ.{name}": _handle_environ_read for name in "copy items keys values".split()},
    "os.path.expandvars": _handle_environ_read,
    "urllib.request.Request": _handle_request,
    "urllib.request.urlopen": _handle_urlopen,
}
