"""Answers whether a command would print or publish a secret, by the content of what it reads.

Each scan yields phrases that name the file and never the secret. If it finds none and could not
scan everything, it raises `GitError` or `UnsafePathError`.
"""

import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from allowminer.analysis.result import NO_ARGUMENTS, ExecutedCommand, mask_placeholders
from allowminer.catalog.unlisted_options import iter_possible_values
from allowminer.evidence.call import (
    SETTINGS_COMMANDS,
    BashCall,
    get_arguments,
    get_category,
    get_command_name,
    get_effective_cwd,
    is_in_container,
)
from allowminer.evidence.data_flow import (
    DataFlow,
    Source,
    list_written_paths,
    outputs_file_content,
)
from allowminer.evidence.search_filter import SearchFilter, build_search_filter
from allowminer.evidence.secret_scanner import (
    SQLITE_HEADER,
    SecretFinding,
    SecretScanner,
    scan_text,
)
from allowminer.git import worktrees
from allowminer.path_utils import is_subpath, resolve_path, to_posix_path
lazy from allowminer.evidence import shell_variables
lazy from allowminer.evidence.git_command import GitCommand, parse_git_command
lazy from allowminer.evidence.git_output import GitOutputScanner
lazy from allowminer.evidence.git_secrets import GitSecretFinder
lazy from allowminer.evidence.sqlite_content import read_queried_text
lazy from allowminer.evidence.tool_settings import scan_tool_settings
lazy from allowminer.redaction.names import is_credential_name

MAX_PHRASES = 3

_SECRET_STORE_COMMAND = r"(?:gh|glab) (?:secret|auth|ssh-key|gpg-key)|glab variable"
_FORGE_FILE_OPTIONS = ("-F", "--field", "--body-file", "--notes-file", "--input", "-a", "--add")
_FORGE_UPLOAD_COMMAND = r"(?:gh|glab) (?:gist|snippet|release) "
_AUTHORIZATION_HEADER = r"(?i)(?:authorization|private-token): ?(?:\w+ )?\S+$"
_HTTP_CLIENTS = ("curl", "wget", "http", "https", "xh")
_STDIN_SENDERS = ("nc", "ncat", "netcat", "mail", "sendmail")
_LOCAL_URL = r"(?:\w+://)?(?:localhost|127\.0\.0\.1|\[::1\])(?::\d+)?(?:/|$)"
_HTTP_FILE_OPTION = r"-[A-Za-z]*T|--(?:upload|post|body)-file"
_HTTP_BODY_OPTION = r"-[A-Za-z]*[dF]|--(?:data.*|form.*|json|post-data)"
_COPY_PREFIXES = (
    *("scp ", "rsync ", "rclone copy ", "rclone copyto ", "rclone sync ", "rclone move "),
    *("aws s3 cp ", "aws s3 sync ", "aws s3 mv ", "gsutil cp ", "gsutil rsync ", "gsutil mv "),
    *("gcloud storage cp ", "gcloud storage rsync ", "gcloud storage mv "),
)
_NON_SOURCE_OPTIONS = ("-i", "-F", "-o", "-e", "--exclude", "--exclude-from")


def iter_printed_secrets(command: ExecutedCommand, call: BashCall) -> Iterator[str]:
    """Yield a phrase for each file whose uncommitted secret `command` would print."""
    if not call.check_filesystem or is_in_container(command):
        return iter(())
    if _writes_only_to_files(command) and not _is_git_output_printed(command, call):
        return iter(())
    scanner = SecretScanner(call)
    return _iter_phrases("print", _iter_printed_findings(command, scanner), scanner)


def iter_published_secrets(command: ExecutedCommand, call: BashCall) -> Iterator[str]:
    """Yield a phrase for each secret that `command` would stage, commit, push, post or upload."""
    if get_category(command) not in ("git", "forge") and not _is_transfer_command(command):
        return iter(())
    name, scanner = get_command_name(command) or "", SecretScanner(call)
    if git := _parse_git_command(command, call):
        finder = GitSecretFinder(command, git, scanner)
        if git.subcommand in ("add", "stage"):
            return _iter_phrases("stage", finder.scan_add(), scanner)
        if git.subcommand == "commit":
            findings = chain(_iter_message_findings(command, git, scanner), finder.scan_commit())
            return _iter_phrases("commit", findings, scanner)
        if git.subcommand == "push":
            return _iter_phrases("push", finder.scan_push(), scanner)
        if git.subcommand in ("merge", "rebase", "cherry-pick", "revert", "am", "tag", "notes"):
            has_message = git.subcommand in ("merge", "tag", "notes")
            findings = chain(
                _iter_message_findings(command, git, scanner) if has_message else (),
                finder.scan_index() if git.has_option("--continue") else (),
            )
            return _iter_phrases("commit", findings, scanner)
        return iter(())
    if get_category(command) == "forge":
        if command.residual_risk.risk == "read" or re.match(_SECRET_STORE_COMMAND, name):
            return iter(())
        return _iter_phrases("post", _iter_forge_findings(command, scanner), scanner)
    sources = _iter_uploaded_sources(command, DataFlow(call))
    return _iter_phrases("upload", scanner.scan_sources(sources, is_sent=True), scanner)


def _parse_git_command(command: ExecutedCommand, call: BashCall) -> GitCommand | None:
    """Return `command` parsed if it is git's. For any other program, nothing is imported."""
    return parse_git_command(command, call) if get_category(command) == "git" else None


def _iter_phrases(
    verb: str, findings: Iterable[SecretFinding], scanner: SecretScanner
) -> Iterator[str]:
    """Yield up to `MAX_PHRASES` distinct phrases, each before the scan goes on."""
    phrases = set()
    for finding in findings:
        phrase = mask_placeholders(f"would {verb} {finding.describe(scanner.call.cwd)}")
        if phrase not in phrases:
            phrases.add(phrase)
            yield phrase
        if len(phrases) == MAX_PHRASES:
            return
    if not phrases:
        scanner.check_complete()


def _writes_only_to_files(command: ExecutedCommand) -> bool:
    spec = command.invocation.spec
    if spec and spec.effect in ("copy", "move"):
        return not any(word.startswith("/dev/") for word in command.words)
    outputs = [each for each in command.command.redirects if each.descriptor in ("", "1")]
    return any(
        each.operator in (">", ">>") and not re.match(r"/dev/(?!null)", each.target.text)
        for each in outputs[-1:]
    )


def _is_git_output_printed(command: ExecutedCommand, call: BashCall) -> bool:
    """Return whether `command` is git's, and another command of `call` prints its output file."""
    paths = set(list_written_paths(command)) if get_category(command) == "git" else set()
    return any(
        resolve_path(use.text, use.cwd) in paths and outputs_file_content(other)
        for other in call.analysis.iter_commands()
        for use in other.paths
        if paths and other is not command and use.access in ("read", "search")
    )


def _iter_printed_findings(
    command: ExecutedCommand, scanner: SecretScanner
) -> Iterator[SecretFinding]:
    name, call = get_command_name(command), scanner.call
    if git := _parse_git_command(command, call):
        yield from GitOutputScanner(command, git, scanner).scan_output()
    elif name in SETTINGS_COMMANDS:
        yield from scan_tool_settings(command, scanner)
    elif name == "sqlite3":
        yield from _iter_database_findings(command, scanner)
    if command.sources or command.children:
        yield from _iter_variable_findings(command, scanner)
    cwd = to_posix_path(get_effective_cwd(command))
    is_outside = not any(is_subpath(cwd, to_posix_path(root)) for root in call.checkouts)
    if not outputs_file_content(command) and not (name == "git grep" and is_outside):
        return
    # Literal text is in the transcript already.
    sources = [source for source in DataFlow(call).trace_reads(command) if source.kind != "text"]
    skips_ignored = build_search_filter(command).skips_ignored
    for finding in scanner.scan_sources(sources, is_sent=False):
        is_named = any(source.value == finding.path for source in sources)
        if skips_ignored and not is_named and _is_skipped_as_ignored(finding.path, sources, call):
            continue
        if not scanner.is_committed(finding):
            yield finding


def _iter_database_findings(
    command: ExecutedCommand, scanner: SecretScanner
) -> Iterator[SecretFinding]:
    """Yield the secrets in the columns that `command`, a call of `sqlite3`, reads."""
    texts = [*get_arguments(command), command.stdin.text or ""]
    for use in command.paths:
        path = resolve_path(use.text, use.cwd)
        if use.access != "read" or not scanner.read_text(path).startswith(SQLITE_HEADER):
            continue
        if finding := scan_text(path, read_queried_text(path, texts)):
            yield finding


def _iter_variable_findings(
    command: ExecutedCommand, scanner: SecretScanner
) -> Iterator[SecretFinding]:
    """Yield the secrets that `command` prints from variables, or that a shell's trace prints."""
    call, findings = scanner.call, []
    loaded_paths = shell_variables.list_loaded_files(command)
    loaded_paths += [
        resolve_path(use.text, use.cwd) for use in command.paths if use.access == "load"
    ]
    if loaded_paths and shell_variables.is_traced(command, call):
        findings += [scan_text(path, scanner.read_text(path)) for path in loaded_paths]
    if command.sources and (source := command.sources[-1]).kind == "task":
        # The runner prints the recipe, with the values from the files that its manifest includes.
        words = [word for word in command.command.source.split() if scan_text("", word)]
        findings.append(SecretFinding(source.path or "", words, "a secret from") if words else None)
    if names := shell_variables.list_printed_variables(command, call):
        definition = rf"(?m)^.*\b(?:{'|'.join(map(re.escape, names))})[ \t]*[:?]?=.*"
        for path in shell_variables.list_definition_files(command, call):
            lines = re.findall(definition, scanner.read_text(path))
            findings.append(scan_text(path, "\n".join(lines)))
        for name in names:
            if scan_text("", f"{name}={os.environ.get(name, '')}"):
                yield SecretFinding(f"${name}", [], "the value of")
    yield from (finding for finding in findings if finding and not scanner.is_committed(finding))


def _is_skipped_as_ignored(path: str, sources: list[Source], call: BashCall) -> bool:
    """Return whether git ignores `path`, and none of the search roots in `sources` above it."""
    root = worktrees.find_checkout_root(path.rpartition("/")[0])
    if not root:
        return False
    repository = call.get_repository(root)
    return repository.is_ignored(path) and not any(
        repository.is_ignored(source.value)
        for source in sources
        if path.startswith(f"{source.value}/") and source.value.startswith(f"{root}/")
    )


def _iter_message_findings(
    command: ExecutedCommand, git: GitCommand, scanner: SecretScanner
) -> Iterator[SecretFinding]:
    flow = DataFlow(scanner.call)
    sources: list[Source] = []
    for option, value in git.arguments.option_pairs:
        if option in ("-m", "--message"):
            sources += flow.trace_text(value or "", command)
        elif option in ("-F", "--file"):
            sources += _trace_file(value or "", command, flow)
    known_sources = [source for source in sources if source.kind != "unknown"]
    yield from scanner.scan_sources(known_sources, is_sent=True)


def _iter_forge_findings(
    command: ExecutedCommand, scanner: SecretScanner
) -> Iterator[SecretFinding]:
    if {"repo", "create", "--push"} <= set(command.words):
        push = GitCommand("push", NO_ARGUMENTS, (), command.cwd, is_redirected=False)
        yield from GitSecretFinder(command, push, scanner).scan_commits("HEAD")
    for word in command.command.words:
        for part in () if re.match(_AUTHORIZATION_HEADER, word.text) else word.parts:
            variable = part.text.strip("${}")
            if part.kind == "variable" and is_credential_name(variable):
                yield SecretFinding(f"${variable}", [], "the value of")
    yield from scanner.scan_sources(iter_posted_sources(command, scanner.call), is_sent=True)


def iter_posted_sources(command: ExecutedCommand, call: BashCall) -> Iterator[Source]:
    """Yield the sources of what `command`, a client of a code host, sends."""
    flow, words = DataFlow(call), get_arguments(command)
    name, arguments = get_command_name(command) or "", command.invocation.arguments
    for word in words:
        if not re.match(_AUTHORIZATION_HEADER, word):
            yield from flow.trace_text(word, command)
    yield from flow.trace_stdin(command)
    for option, value in iter_possible_values(words):
        if option in _FORGE_FILE_OPTIONS and (name != "gh api" or option == "--input"):
            yield from _trace_file(value, command, flow)
        elif option in _FORGE_FILE_OPTIONS and "=@" in value:
            yield from _trace_file(value.partition("=@")[2], command, flow)
    if re.match(_FORGE_UPLOAD_COMMAND, " ".join([name, *arguments.operands, ""])):
        for operand in arguments.operands:
            yield from _trace_file(operand.partition("#")[0], command, flow)


def _split_program(command: ExecutedCommand) -> tuple[str, tuple[str, ...]]:
    """Return the name of the innermost program of `command`, and the words after it."""
    spec = command.invocation.spec
    programs = [word.rpartition("/")[2] for word in command.words]
    program = spec.program if spec else "".join(programs[:1])
    return program, command.words[programs.index(program) + 1 :] if program in programs else ()


def _is_transfer_command(command: ExecutedCommand) -> bool:
    """Return whether `command` can upload anything. If not, the scanner need not be imported."""
    program, words = _split_program(command)
    return program in (*_HTTP_CLIENTS, *_STDIN_SENDERS) or _is_copy_command(program, words)


def _is_copy_command(program: str, words: Iterable[str]) -> bool:
    return " ".join([program, *words]).startswith(_COPY_PREFIXES)


def _iter_uploaded_sources(command: ExecutedCommand, flow: DataFlow) -> Iterator[Source]:
    """Yield the sources of what `command` uploads. A credential that authenticates it is none."""
    program, words = _split_program(command)
    if program in _HTTP_CLIENTS and not _has_only_local_urls(words):
        for option, value in iter_possible_values(words):
            file_match = re.match(r"(?:[^=@]*=)?[@<]([^;]+)", value)
            if re.fullmatch(_HTTP_FILE_OPTION, option):
                yield from _trace_file(value, command, flow)
            elif re.fullmatch(_HTTP_BODY_OPTION, option) and file_match:
                yield from _trace_file(file_match[1], command, flow)
            elif re.fullmatch(_HTTP_BODY_OPTION, option):
                yield from (each for each in flow.trace_text(value, command) if each.kind == "file")
    elif program in _STDIN_SENDERS and "localhost" not in words:
        yield from flow.trace_stdin(command)
    elif _is_copy_command(program, words):
        pairs = list(iter_possible_values(words))
        values = {value for option, value in pairs if option in _NON_SOURCE_OPTIONS}
        excluded = [value.lstrip("/") for option, value in pairs if option == "--exclude"]
        operands = [word for word in words if word[:1] != "-" and word not in values]
        remote_indexes = [index for index, word in enumerate(operands) if ":" in word[1:]]
        for operand in operands[: remote_indexes[-1]] if remote_indexes else ():
            if ":" not in operand[1:]:
                path = resolve_path(operand, command.cwd)
                search = SearchFilter(excluded_names=tuple(excluded))
                yield from flow.trace_path(Source("tree", path, search), command)


def _has_only_local_urls(words: Iterable[str]) -> bool:
    urls = [word for word in words if re.match(rf"\w+://|{_LOCAL_URL}", word)]
    return bool(urls) and all(re.match(_LOCAL_URL, url) for url in urls)


def _trace_file(name: str, command: ExecutedCommand, flow: DataFlow) -> Iterator[Source]:
    if name in ("-", "/dev/stdin"):
        return flow.trace_stdin(command)
    if name == "/dev/null":  # which is also the analyzer's value of `<(…)`
        return flow.trace_substitutions(command)
    return flow.trace_path(Source("file", resolve_path(name, get_effective_cwd(command))), command)
