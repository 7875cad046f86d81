"""The output of a command substitution, for the few commands whose output is predictable.

- A list of files: `find`, `ls`, `grep -l`, `rg -l`, `git diff --name-only`, `git ls-files` or `git
  ls-tree --name-only`, also through `grep`, `sort`, `uniq`, `head` and `tail`.
- A list of branches or Go packages: `git branch --format='%(refname:short)'`, `git for-each-ref`
  and `go list ./...`.
- A number: `wc -l`, `grep -c`, `grep -n ... | cut -d: -f1`, `seq`, `pgrep`, `date +%s`, arithmetic
  on these, and a `gh ... --jq` filter that ends in `.number` or `.databaseId`.
- A commit id: `git rev-parse HEAD`, `git merge-base`, and a `gh ... --jq` filter that ends in
  `.headRefOid`.
- A directory: `mktemp`, `go env GOMODCACHE` and `go list -m -f '{{.Dir}}' MODULE`. The command must
  also be safe if these print nothing.

Any other computed text may go only where it can do no harm: to `echo`, `printf`, `ls`, `du`, `wc`,
a file test, or a `grep` whose first option is `-q`, `-c` or `-l`. These print no file's content. A
variable to which a loop appends counts as such text.

The hook stays silent for a list of more than 2,000 files, or with a name that a shell would split
or a program would take for an option. It does the same where the call first creates a file that the
list could hold, and where a list goes to `mv`, to a `sed -i` that deletes lines, or to an edit of a
binary file.
"""

import posixpath
import re
from collections.abc import Sequence

from allowminer.analysis import filesystem
from allowminer.analysis.file_lists.pipelines import (
    LINE_FILTER,
    SINGLE_LINE_FILTER,
    prints_only_to_pipe,
)
from allowminer.analysis.interpreter.state import Body, ShellState
from allowminer.analysis.result import (
    BRANCH,
    INTEGER,
    NUMBERS,
    RANDOM,
    TOKEN,
    UNKNOWN,
    ExecutedCommand,
    is_known,
)
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import Command
lazy from allowminer.analysis.interpreter import jobs, list_values
lazy from allowminer.analysis.interpreter.go_paths import predict_go_directory
lazy from allowminer.analysis.interpreter.protocol import Shell
lazy from allowminer.analysis.interpreter.result_builder import ResultBuilder

_REVISION = r"\w[\w/.~^-]*"
# Without `--short` or `--verify`, `git rev-parse` prints a revision that it cannot find.
_TOKEN_COMMAND = compile_lazily(
    rf"git(?: -C \S+)? (?:rev-parse HEAD[~^\d]*|merge-base {_REVISION} {_REVISION}"
    rf"|rev-parse --(?:short(?:=\d+)?|verify) (?!.*\.\.|.*\^-){_REVISION}"
    rf"|log -1 --format=%[Hh](?: {_REVISION})?)"
    r"|date(?: -u)? \+(?:%[sYmdHMSF][-_T]?)+"
)
_INTEGER_COMMAND = compile_lazily(
    r"nproc|getconf _NPROCESSORS_ONLN|sysctl -n hw\.(?:ncpu|logicalcpu|physicalcpu)|id -[ug]"
    rf"|date(?: -u)? \+%s|git(?: -C \S+)? rev-list --count {_REVISION}"
)
_FIRST_FIELD_FILTER = compile_lazily(r"cut (?:-d ?: -f ?1|-f ?1 -d ?:)|awk -F ?: \{ ?print \$1 ?\}")
_LINE_NUMBER_OPTIONS = frozenset("-n -e -E -F -P -i -w -x -v -m -s".split())
_NUMBER_COMMAND = compile_lazily(r"wc -[lcwm]|seq(?: \d+){1,3}")
_PROCESS_ID_COMMAND = compile_lazily(
    r"pgrep(?:\0-[fxnoi]+|\0-[Pu])*\0[^\0-][^\0]*|lsof\0(?:-ti|-t\0-i)\0?(?:tcp)?:\d+(?:\0-sTCP:LISTEN)?"
)
_NUMBER_FALLBACK = compile_lazily(r"true|echo \d+")
_GREP_COUNT_OPTION = compile_lazily(r"-[iEFPwvx]*c[iEFPwvx]*")
_JQ_SELECTION = r"select\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
# A path through the JSON of `gh`, without its strings and selections, that ends in an id.
_JQ_ID_PATH = compile_lazily(
    r"(?:\.\w*|\[-?\d*\]|[ |]|first|last)*(?:\.(?:databaseId|number)|\blength|(\.headRefOid))"
)
_GH_OUTPUT_OPTION = compile_lazily(r"-\w*[qthw]|--(?:jq|template|help|web)")
_WHITESPACE_FILTERS = (("tr", "-d", " "), ("tr", "-d", "[:space:]"), ("xargs",))
_GO_QUERIES = (("go", "env"), ("go", "list"))
_BRANCH_COMMANDS = ("git branch --show-current", "git rev-parse --abbrev-ref HEAD")
_PLAIN_PATH = compile_lazily(r"(?!-)/?(?:[\w.*@+-]+/)*[\w.*@+-]+")


def predict_output(shell: Shell, body: Body, state: ShellState, start_index: int) -> str:
    """Return what is known of the output of `body`, which was visited from `start_index`."""
    builder, last_command = shell.builder, shell.recorder.last_command
    if not last_command:
        return UNKNOWN
    if builder.job_count and (job_id := jobs.find_job_output(shell, body, state)):
        return job_id
    if not builder.is_top_level:
        has_other_output = any(item.separator in (";", "||") for item in body[1:])
        if has_other_output and last_command.words[:1] != ("pwd",):
            return UNKNOWN
        return _compute_likely_output(last_command)
    check_filesystem = shell.resolver.check_filesystem
    is_simple = len(body) == 1 and isinstance(body[0].node, Command)
    if last_command.words[:1] == ("go",) and is_simple and check_filesystem:
        output = _predict_directory(builder, start_index, shell.expander.home)
    else:
        executions = builder.visited_commands[start_index:]
        output = _compute_known_output(body, executions, check_filesystem=check_filesystem)
    if output == UNKNOWN:
        return list_values.substitute_list(shell, body, start_index) or UNKNOWN
    return output


def _compute_known_output(
    body: Body, executions: Sequence[ExecutedCommand], *, check_filesystem: bool
) -> str:
    """Return the output of `body` in top-level text, whether its commands succeed or fail.

    `executions` are all the ways in which the commands of `body` may run.
    """
    fallback = body[-1].node if body[-1].separator == "||" else None
    if isinstance(fallback, Command) and _NUMBER_FALLBACK.fullmatch(fallback.source):
        output = _compute_known_output(body[:-1], executions, check_filesystem=check_filesystem)
        return NUMBERS if output in (NUMBERS, INTEGER) else UNKNOWN
    if any(item.separator != "|" for item in body[1:]):
        return UNKNOWN
    stages = [[each for each in executions if each.command is item.node] for item in body]
    if line_numbers := _select_line_number_placeholder(stages):
        return line_numbers
    filters = {" ".join(each.words) for each in stages[-1] if not each.command.redirects}
    if len(body) > 1 and len(filters) == 1 and re.fullmatch(LINE_FILTER, text := filters.pop()):
        output = _compute_known_output(body[:-1], executions, check_filesystem=check_filesystem)
        if output != NUMBERS:
            return UNKNOWN
        is_padded = any(each.words[:1] == ("wc",) for stage in stages for each in stage)
        return INTEGER if re.fullmatch(SINGLE_LINE_FILTER, text) and not is_padded else NUMBERS
    outputs = {
        _compute_stage_output(body, executed, check_filesystem=check_filesystem)
        for executed in stages[-1]
    }
    return outputs.pop() if len(outputs) == 1 else UNKNOWN


def _compute_stage_output(
    body: Body, last_command: ExecutedCommand, *, check_filesystem: bool
) -> str:
    command = last_command.command
    if _has_output_redirect(last_command):
        return UNKNOWN
    if command.source == "pwd":
        return last_command.cwd
    if command.source == "git rev-parse --show-toplevel":
        cwd = last_command.cwd
        if check_filesystem:
            cwd = filesystem.resolve_real_path(cwd)
        return filesystem.find_checkout_root(cwd) or UNKNOWN
    if command.source.startswith(("basename ", "dirname ")):
        is_simple = len(body) == 1 and not command.redirects and not command.words[-1].is_glob
        words = last_command.words
        if is_simple and len(words) == 2 and _PLAIN_PATH.fullmatch(words[1]):
            return _extract_path_component(*words)
        return UNKNOWN
    return _select_placeholder(last_command)


def _predict_directory(builder: ResultBuilder, start_index: int, home: str) -> str:
    """Return the directory that the command at `start_index` prints, and record it in `builder`."""
    command, *variants = builder.visited_commands[start_index:]
    earlier_commands = builder.visited_commands[:start_index]
    may_be_outdated = command.words[1:2] == ("list",) and (
        builder.is_unordered
        or any(
            each.may_change_files and each.words[:2] not in _GO_QUERIES for each in earlier_commands
        )
    )
    if variants or may_be_outdated or _has_output_redirect(command):
        return UNKNOWN
    if directory := predict_go_directory(command, home):
        builder.predicted_directories.add(directory)
    return directory or UNKNOWN


def _compute_likely_output(last_command: ExecutedCommand) -> str:
    """Return the output of a substitution in a script, assuming that its commands succeed."""
    if not last_command.words:
        return UNKNOWN
    program, *arguments = last_command.words
    operands = [word for word in arguments if word[:1] != "-"]
    if program == "pwd":
        return last_command.cwd
    if last_command.invocation.actions == ("git rev-parse",) and "--show-toplevel" in arguments:
        return filesystem.find_checkout_root(last_command.cwd) or UNKNOWN
    if program == "mktemp" and not operands:
        return f"/tmp/{RANDOM}"
    if program == "echo" and operands == arguments:
        return " ".join(arguments)
    if len(operands) == 1 and is_known(operands[0]):
        if program in ("basename", "dirname"):
            return _extract_path_component(program, operands[0])
        if program in ("realpath", "readlink"):
            return posixpath.normpath(posixpath.join(last_command.cwd, operands[0]))
        if program == "which" or last_command.words[:2] == ("command", "-v"):
            return operands[0]
    return _select_placeholder(last_command)


def _select_placeholder(executed: ExecutedCommand) -> str:
    words = executed.words
    while words[:2] == ("env", "-u"):
        words = words[3:]
    text = " ".join(words)
    if not words or executed.command.assignments or UNKNOWN in text or BRANCH in text:
        return UNKNOWN
    if words in _WHITESPACE_FILTERS:
        inputs = () if executed.command.redirects else executed.stdin.piped_from
        return NUMBERS if inputs and all(map(_is_count_output, inputs)) else UNKNOWN
    if _is_grep_count(executed) or _PROCESS_ID_COMMAND.fullmatch("\0".join(words)):
        return NUMBERS
    if words[0] == "gh":
        return _select_gh_placeholder(words)
    if len(text.split()) != len(words):
        return UNKNOWN
    if text in _BRANCH_COMMANDS:
        return BRANCH
    if _INTEGER_COMMAND.fullmatch(text):
        return INTEGER
    if _TOKEN_COMMAND.fullmatch(text):
        return TOKEN
    if _NUMBER_COMMAND.fullmatch(text):
        return NUMBERS
    return UNKNOWN


def _is_count_output(executed: ExecutedCommand) -> bool:
    return not _has_output_redirect(executed) and _select_placeholder(executed) == NUMBERS


def _has_output_redirect(executed: ExecutedCommand) -> bool:
    redirects = executed.command.redirects
    return any(
        redirect.target.raw != "/dev/null" and redirect.operator != "<" for redirect in redirects
    )


def _is_grep_count(executed: ExecutedCommand) -> bool:
    """Return whether `executed` is `grep -c` on at most one file. With more it prints names too."""
    program, *arguments = executed.words
    if program != "grep" or len(arguments) not in (2, 3) or executed.command.words[-1].is_glob:
        return False
    return bool(_GREP_COUNT_OPTION.fullmatch(arguments[0])) and all(
        word[:1] != "-" for word in arguments[1:]
    )


def _select_gh_placeholder(words: tuple[str, ...]) -> str:
    """Return the placeholder for a query like `gh pr list --json number -q '.[0].number'`."""
    if len(words) < 5 or words[-2] not in ("--jq", "-q"):
        return UNKNOWN
    if words[1] not in ("run", "pr", "issue") or words[2] not in ("list", "view"):
        return UNKNOWN
    options = words[3:-2]
    if any(map(_GH_OUTPUT_OPTION.match, options)) or "".join(options[-1:]).startswith("-"):
        return UNKNOWN
    path = re.sub(_JQ_SELECTION, "", re.sub(r'"[^"\\]*"', "", words[-1]))
    path = re.sub(r"^\[([\w. |]*)\[\]([\w. |]*)\](?=\[-?\d)", r"\1\2", path)  # `[.jobs[]][0]`
    match = _JQ_ID_PATH.fullmatch(path)
    has_outer_string = '"' in re.sub(_JQ_SELECTION, "", words[-1])
    if not match or has_outer_string or "\\" in words[-1]:
        return UNKNOWN
    if "[]" in path:
        return UNKNOWN if match[1] else NUMBERS
    return TOKEN if match[1] else INTEGER


def _select_line_number_placeholder(stages: Sequence[Sequence[ExecutedCommand]]) -> str | None:
    """Return the placeholder for a pipeline like `grep -n x file | head -1 | cut -d: -f1`."""
    placeholder, has_text = NUMBERS, True
    for stage in reversed(stages):
        if not stage or not all(prints_only_to_pipe(each.command.redirects) for each in stage):
            return None
        if not has_text and all(map(_is_numbered_search, stage)):
            return placeholder
        text = " ".join(stage[0].words)
        if len({each.words for each in stage}) > 1:
            return None
        if re.fullmatch(SINGLE_LINE_FILTER, text):
            placeholder = INTEGER
        elif _FIRST_FIELD_FILTER.fullmatch(text) and has_text:
            has_text = False
        elif not re.fullmatch(LINE_FILTER, text):
            return None
    return None


def _is_numbered_search(executed: ExecutedCommand) -> bool:
    """Return whether each line that `executed` prints starts with a line number and a colon."""
    arguments = executed.invocation.arguments
    if executed.words[:1] not in (("grep",), ("rg",)) or executed.assignments:
        return False
    files = arguments.operands["-e" not in arguments.options :]
    if len(files) > 1 or any(word.is_glob for word in executed.command.words):
        return False
    if executed.words[0] == "rg" and not (files and filesystem.is_file(files[0], executed.cwd)):
        return False
    is_directory = any(filesystem.is_directory(file, executed.cwd) for file in files)
    is_numbered = "-n" in arguments.options and arguments.has_only_options(_LINE_NUMBER_OPTIONS)
    return is_numbered and not is_directory


def _extract_path_component(program: str, path: str) -> str:
    path = path.rstrip("/") or "/"
    if program == "basename":
        return posixpath.basename(path)
    return posixpath.dirname(path) or "."
