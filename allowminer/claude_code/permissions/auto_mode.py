"""The allow rules that auto mode suspends, so that its classifier still sees those calls.

It suspends a rule that permits arbitrary code. The lists were found by probing the client.
"""

from itertools import takewhile

from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.rules import SHELL_TOOLS, Rule, parse_pattern
from allowminer.lazy_regex import compile_lazily
from allowminer.shell.syntax import ASSIGNMENT, get_program_name

# Programs that run the code or command in their arguments.
_RUNNERS = frozenset(
    """python pythonw pypy py node nodejs deno bun tsx ruby perl php lua tclsh expect osascript
    bash sh zsh fish dash ksh csh tcsh ash busybox pwsh powershell cmd wsl npx bunx pnpx ssh sudo
    doas su env xargs eval exec time timeout gtimeout nice nohup stdbuf command builtin noglob
    watch setsid ionice flock strace chroot parallel""".split()
)
_TERMINAL_MULTIPLEXERS = ("tmux", "screen")  # any wildcard after these is suspended
_POWERSHELL_RUNNERS = frozenset(
    """invoke-expression iex invoke-command icm start-process saps start start-job sajb
    start-threadjob add-type new-object register-objectevent register-engineevent new-pssession
    nsn enter-pssession etsn""".split()
)
_RUNNER_SUBCOMMANDS = {
    "npm": "run run-script exec x create init".split(),
    "pnpm": "run run-script exec dlx eval create".split(),
    "yarn": "run exec dlx eval create".split(),
    "bun": "run exec x eval create".split(),
    "deno": "run exec x eval task".split(),
}
# A wildcard rule that starts by setting any other variable is suspended.
_INERT_VARIABLES = frozenset("CI LANG LC_ALL TZ NO_COLOR FORCE_COLOR".split())
_VERSION_AND_EXTENSION = compile_lazily(r"[\d.]*(?:\.(?:exe|cmd|bat))?$")
_DOTTED_MODULE = compile_lazily(r"-m \w+(?:\.\w+)+")
_PROGRAM_DIRECTORY = compile_lazily(r"(?:[/~]|\.\./).*|\./|(?:.*/)?(?:\.?venv/(?:bin/)?|\.bin/)")


def is_suspended_in_auto_mode(rule: Rule, permissions: Permissions) -> bool:
    if permissions.classifies_shell and rule.kind == "allow" and rule.tool in SHELL_TOOLS:
        return True
    return is_always_suspended(rule)


def is_always_suspended(rule: Rule) -> bool:
    """Return whether auto mode suspends `rule` regardless of the settings."""
    if rule.kind != "allow":
        return False
    if rule.tool not in SHELL_TOOLS:
        return rule.tool in ("Agent", "Task", "Monitor")
    pattern = parse_pattern(rule.content or "*")
    words = pattern.chunks[0].split(" ")
    if rule.tool == "PowerShell" and words[0].lower() in _POWERSHELL_RUNNERS:
        return True
    if pattern.is_exact:
        return _can_exact_run_any_code(words)
    for assignment in takewhile(ASSIGNMENT.match, words):
        if assignment.partition("=")[0] not in _INERT_VARIABLES:
            return True
    return _can_wildcard_run_any_code(words[:-1], words[-1])


def _normalize_program(word: str) -> str:
    """Return `word` without directory, version and case: `python` for `/usr/bin/Python3.12`."""
    return _VERSION_AND_EXTENSION.sub("", get_program_name(word).lower(), count=1)


def _skip_to_program(words: list[str]) -> list[str]:
    """Return `words` without leading assignments and numbers, such as the 5 of `timeout 5 make`."""
    while words and (ASSIGNMENT.match(words[0]) or words[0][:1].isdigit()):
        words = words[1:]
    return words


def _can_wildcard_run_any_code(words: list[str], stem: str) -> bool:
    """Return whether a wildcard rule permits arbitrary code.

    `words` are the whole words before the first wildcard, and `stem` is the prefix of the word that
    contains it.
    """
    words = _skip_to_program(words)
    if not words:
        return _is_runner_prefix(stem)
    program, arguments = _normalize_program(words[0]), words[1:]
    if program in _TERMINAL_MULTIPLEXERS:
        return True
    if program in _RUNNERS and arguments and arguments[0].startswith("-"):
        is_single_module = program == "python" and _DOTTED_MODULE.fullmatch(" ".join(arguments))
        return not is_single_module or bool(stem)
    if program == "npx" and not arguments and stem.endswith("/"):
        return True  # any package of one npm scope
    if program in _RUNNER_SUBCOMMANDS:
        return _can_package_manager_run_any_code(program, arguments, stem)
    return program in _RUNNERS and _can_wildcard_run_any_code(arguments, stem)


def _can_package_manager_run_any_code(program: str, arguments: list[str], stem: str) -> bool:
    subcommands = _RUNNER_SUBCOMMANDS[program]
    for index, word in enumerate(arguments):
        if word in subcommands:
            return _can_wildcard_run_any_code(["npx", *arguments[index + 1 :]], stem)
    if not arguments and stem and any(name.startswith(stem) for name in subcommands):
        return True
    if program == "npm":
        return False
    if not arguments and not stem:
        return program in _RUNNERS
    return _can_wildcard_run_any_code(arguments, stem)  # the others run a program by its name


def _is_runner_prefix(stem: str) -> bool:
    if not stem or stem.startswith("-") or stem.endswith((":", ".")) or ASSIGNMENT.match(stem):
        return True
    if _PROGRAM_DIRECTORY.fullmatch(stem):
        return True
    name = _normalize_program(stem)
    return bool(name) and any(runner.startswith(name) for runner in _RUNNERS)


def _can_exact_run_any_code(words: list[str]) -> bool:
    """Return whether `words` are a runner with no operand, or with an unrecognized option."""
    words = _skip_to_program(words)
    if not words:
        return False
    program, arguments = _normalize_program(words[0]), words[1:]
    if arguments and arguments[0] in _RUNNER_SUBCOMMANDS.get(program, ()):
        arguments = arguments[1:]
    elif program not in _RUNNERS:
        return False
    if not arguments:
        return True
    if arguments[0] in ("-c", "-e", "-m"):
        return len(arguments) == 1
    if arguments[0].startswith("-"):
        return (program, arguments) != ("python", ["--version"])
    return _can_exact_run_any_code(arguments)
