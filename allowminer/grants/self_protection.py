"""Detects the commands with which Claude could change its own permissions through allowminer."""

from allowminer.analysis.result import ExecutedCommand
from allowminer.shell.syntax import get_program_name

_READ_ONLY_ARGUMENTS = (
    ("explain",),
    ("grants", "list"),
    ("hook", "status"),
    ("hook", "log"),
    ("--version",),
    ("--help",),
)


def can_change_permissions(command: ExecutedCommand) -> bool:
    """Return whether `command` may run an allowminer subcommand that writes, through any runner."""
    invocation = command.invocation
    if command.residual_risk.is_safe and invocation.spec and not invocation.runs:
        return False  # a known program that is only given the name, as in `grep allowminer`
    for index, word in enumerate(command.words):
        if _is_allowminer(word):
            arguments = command.words[index + 1 :]
            return not any(arguments[: len(words)] == words for words in _READ_ONLY_ARGUMENTS)
    return False


def _is_allowminer(word: str) -> bool:
    """Return whether `word` is allowminer, also with `@latest`, `.cli.main` or `/__main__.py`."""
    name = get_program_name(word.removesuffix("/__main__.py")).lower()
    for separator in "@.=":
        name = name.partition(separator)[0]
    return name == "allowminer"
