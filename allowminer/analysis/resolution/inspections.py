"""Checks of one whole command, for programs whose risk depends on an argument.

Each accepts only the options that its spec lists, and returns whether it understood the command.
"""

import re
from collections.abc import Sequence

from allowminer.analysis.resolution.paths import add_argument, add_script_arguments
from allowminer.analysis.resolution.resolved_command import ResolvedCommand
from allowminer.analysis.resolution.sed_awk import is_print_only_awk, is_print_only_sed
from allowminer.analysis.result import TOKEN, NetworkRequest
from allowminer.catalog.options import (
    find_risky_option,
    has_only_listed_options,
    split_arguments,
)
from allowminer.catalog.risk import Rating
from allowminer.catalog.specs import CommandSpec
from allowminer.heuristics.keywords import is_action_path
from allowminer.lazy_regex import compile_lazily
lazy from allowminer.analysis.resolution.perl import parse_substitution_call
lazy from allowminer.heuristics.sql_queries import is_read_only_sql

_PRINT_ONLY_RATING = Rating("read", "only prints")
_SED_EXPRESSION = compile_lazily(r"-[a-zE]*e|--expression")
_SED_IN_PLACE = compile_lazily(r"(-[nErsuz]*)i(\.\w+)?|--in-place")
_URL = compile_lazily(
    r"(?:https?://)?([a-z\d.-]+|\[::1\])(?::\d+)?([/?][^\s\\]*)?", re.IGNORECASE | re.ASCII
)
_PLAIN_HEADER = compile_lazily(
    r"(?i)(?:accept[\w-]*|content-type|user-agent|cache-control|range|x-github-api-version):"
)
_STANDARD_OUTPUTS = ("-", "/dev/null", "/dev/stdout", "/dev/stderr")
_FIELD_OPTIONS = ("-f", "-F", "--field", "--raw-field")


def inspect_command(call: ResolvedCommand, spec: CommandSpec) -> None:
    checks = {
        "sed": _inspect_sed,
        "awk": _inspect_awk,
        "perl": _inspect_perl,
        "curl": _inspect_curl,
        "wget": _inspect_wget,
        "gh api": _inspect_gh_api,
        "sqlite3": _inspect_sqlite,
    }
    if not checks[spec.inspect or ""](call, spec):
        add_script_arguments(call, call.remaining)


def _set_input_files(call: ResolvedCommand, files: Sequence[str]) -> None:
    call.program_risk = _PRINT_ONLY_RATING
    call.arguments = call.arguments._replace(operands=tuple(files))
    for file in files:
        add_argument(call, file, "read")


def _inspect_sed(call: ResolvedCommand, spec: CommandSpec) -> bool:
    call.program_risk = Rating("dangerous", "may edit files or run commands")
    words, backup_suffix = _strip_in_place_option(call.remaining)
    arguments = split_arguments(words, spec)
    if not has_only_listed_options(arguments, spec):
        return False
    files = list(arguments.operands)
    scripts = arguments.list_values("-e", "--expression")
    if not scripts:
        scripts, files = files[:1], files[1:]
    elif files and not any(map(_SED_EXPRESSION.match, words[: words.index(files[0])])):
        return False  # BSD takes an operand before the first `-e` for the script
    if not is_print_only_sed("\n".join(scripts)):
        return False
    if backup_suffix is not None and any(script.startswith(TOKEN) for script in scripts):
        return False  # where the computed line number is missing, every line is edited
    _set_edited_files(call, files, backup_suffix)
    return True


def _set_edited_files(
    call: ResolvedCommand, files: Sequence[str], backup_suffix: str | None
) -> None:
    """Record `files` as input, and as edited in place unless `backup_suffix` is None."""
    _set_input_files(call, files)
    if backup_suffix is not None:
        call.add_resource_risk(Rating("dangerous", "edits files in place"))
        for file in files:
            for path in dict.fromkeys([file, file + backup_suffix]):
                call.add_path(path, "write")


def _inspect_perl(call: ResolvedCommand, spec: CommandSpec) -> bool:
    call.program_risk = spec.rating
    substitution = parse_substitution_call(call.remaining)
    if substitution:
        _set_edited_files(call, *substitution)
    return bool(substitution)


def _strip_in_place_option(words: Sequence[str]) -> tuple[list[str], str | None]:
    """Return `words` without sed's `-i`, and its backup suffix or None if `-i` is absent."""
    for index, word in enumerate(words):
        if word == "--" or (index and _SED_EXPRESSION.fullmatch(words[index - 1])):
            break
        if word[:1] == "-" and (option := _SED_IN_PLACE.fullmatch(word)):
            bundled = [] if option[1] in (None, "-") else [option[1]]
            remaining = list(words[index + 1 :])
            if not option[2] and remaining[:1] == [""]:  # BSD's way to ask for no backup
                del remaining[0]
            return [*words[:index], *bundled, *remaining], option[2] or ""
    return list(words), None


def _inspect_awk(call: ResolvedCommand, spec: CommandSpec) -> bool:
    call.program_risk = Rating("dangerous", "may write files or run commands")
    if not has_only_listed_options(call.arguments, spec) or not call.arguments.operands:
        return False
    program, *files = call.arguments.operands
    if not is_print_only_awk(program, call.remaining):
        return False
    _set_input_files(call, files)
    return True


def _inspect_sqlite(call: ResolvedCommand, spec: CommandSpec) -> bool:
    call.program_risk = spec.rating
    if not has_only_listed_options(call.arguments, spec) or len(call.arguments.operands) < 2:
        return False
    database, *texts = call.arguments.operands
    if ":" in database.removeprefix(":memory:"):
        return False
    if not all(is_read_only_sql(text, "sqlite") for text in texts):
        return False
    _set_input_files(call, [database])
    call.program_risk = Rating("read", "only queries a database file")
    return True


def _inspect_curl(call: ResolvedCommand, spec: CommandSpec) -> bool:
    call.program_risk = Rating("dangerous", "can send or overwrite any file")
    arguments = call.arguments
    urls = [_URL.fullmatch(operand) for operand in arguments.operands]
    if not urls or not has_only_listed_options(arguments, spec):
        return False
    if any("%output" in value for value in arguments.values):
        return False
    if not all(urls):
        call.program_risk = Rating("external", "contacts an address that is not plain")
    else:
        call.program_risk = Rating("read", "fetches from this machine")
    _add_curl_files(call)
    for url in filter(None, urls):
        _add_curl_request(call, url[0], url[1].lower(), url[2] or "")
    call.arguments = arguments._replace(operands=())
    return True


def _inspect_wget(call: ResolvedCommand, spec: CommandSpec) -> bool:
    """Inspect `wget` as `curl -L`, if it saves no file."""
    call.program_risk = spec.rating
    arguments = call.arguments
    outputs = arguments.list_values("-O", "--output-document")
    is_saving = not (outputs or "--spider" in arguments.options)
    if is_saving or not set(outputs).issubset(_STANDARD_OUTPUTS):
        return False
    call.arguments = arguments._replace(options=(*arguments.options, "-L"))
    return _inspect_curl(call, spec)


def _add_curl_files(call: ResolvedCommand) -> None:
    for name, value in call.arguments.option_pairs:
        if not value or value == "@-":
            continue
        if name in ("-o", "--output", "-D", "--dump-header"):
            if value in _STANDARD_OUTPUTS:
                continue
            call.add_path(value, "write")
            call.add_resource_risk(Rating("dangerous", "overwrites a file"))
            if "#" in value:
                call.add_risk(Rating("dangerous", "names its file after the address"))
        elif value[0] == "@" and name != "--data-raw":
            call.add_path(value[1:], "read")
            call.add_resource_risk(Rating("dangerous", "sends a file"))


def _add_curl_request(call: ResolvedCommand, url: str, host: str, path: str) -> None:
    arguments = call.arguments
    bodies = arguments.list_values("-d", "--data", "--data-raw", "--data-binary", "--json")
    headers = arguments.list_values("-H", "--header")
    methods = arguments.list_values("-X", "--request")
    method = "POST" if bodies else "GET"
    if methods:
        method = methods[-1].upper()
    if any("method" in text.lower() for text in (*headers, *bodies) if text[:1] not in "{["):
        method = "DELETE"  # a header or field may override the method with any other
    has_action_name = is_action_path(path.partition("?")[0]) or "_method" in path
    request = NetworkRequest(
        host,
        url,
        method,
        sends_data=bool(bodies) or not all(map(_PLAIN_HEADER.match, headers)),
        follows_redirects=bool({"-L", "--location"} & set(arguments.options)),
        may_change=bool(bodies) or method not in ("GET", "HEAD") or has_action_name,
    )
    call.requests.append(request)
    if not request.is_local or request.follows_redirects:
        call.add_resource_risk(Rating("external", "contacts another machine"))
    if request.may_change:
        call.add_resource_risk(Rating("external", "may change things on a server"))


def _inspect_gh_api(call: ResolvedCommand, spec: CommandSpec) -> bool:
    arguments = call.arguments
    call.program_risk = Rating("external", "may change things on the code host")
    call.add_path(".", "work")
    if not has_only_listed_options(arguments, spec) or len(arguments.operands) != 1:
        return False
    endpoint = arguments.operands[0]
    fields = arguments.list_values(*_FIELD_OPTIONS)
    filters = " ".join(arguments.list_values("-q", "--jq"))
    prints_environment = re.search(r"(?<![.\w])(?:env|ENV)\b", filters)
    file_fields = [field for field in fields if "=@" in field]
    if prints_environment or not all(field.startswith("body=@") for field in file_fields):
        call.program_risk = Rating("dangerous", "sends a file or prints the environment")
        return False
    for field in file_fields:
        call.add_path(field.removeprefix("body=@"), "read")
        call.add_resource_risk(Rating("dangerous", "sends a file"))
    if risky_option := find_risky_option(endpoint, spec, before_subcommand=False):
        call.add_risk(risky_option.rating)
    overrides_method = any(
        "method" in value.lower() for value in arguments.list_values("-H", "--header")
    )
    if overrides_method or "://" in endpoint or endpoint.startswith("//"):
        return False
    methods = {value.upper() for value in arguments.list_values("-X", "--method")}
    if "DELETE" in methods:
        call.program_risk = Rating("dangerous", "deletes things on the code host")
    elif not file_fields and _is_read_only_request(endpoint, methods, fields):
        call.program_risk = Rating("read", "only reads from the code host")
    elif len(methods) <= 1:
        call.requests.append(
            NetworkRequest("api.github.com", endpoint, min(methods or {"POST"}), True)
        )
    return True


def _is_read_only_request(endpoint: str, methods: set[str], fields: Sequence[str]) -> bool:
    if endpoint != "graphql":
        return methods == {"GET"} or not (methods or fields)
    return methods <= {"POST", "GET"} and not any("mutation" in field.lower() for field in fields)
