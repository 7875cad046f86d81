"""The client's checks on the paths in a Bash command, made even where a rule allows the command."""

from collections.abc import Sequence

from allowminer.claude_code.permissions import operands, wrappers
from allowminer.claude_code.permissions.decision import (
    PROTECTED_PATH,
    Access,
    DecisionPart,
    make_construct_part,
)
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.permissions.read_only import is_read_only
from allowminer.lazy_regex import compile_lazily
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Command, Word

# In words that each follow a NUL: an absolute path, alone or joined to an option.
_NOT_RELATIVE = compile_lazily(r"\0(?:[/~]|.:|-[\w-]+=?[/~])")


class PathCheckInput(NamedTuple):
    command: Command
    program: str
    is_local_read: bool  # it can fail no check while the shell is in a working directory


class _PathUse(NamedTuple):
    word: Word
    access: Access
    is_operand: bool  # and not the target of a redirect


class BashPathChecker:
    def __init__(self, paths: PathChecker) -> None:
        self.paths = paths
        self._has_unrestricted_reads = not (paths.rules or paths.follow_links or paths.on_windows)

    def prepare_check(self, command: Command, texts: list[str]) -> PathCheckInput:
        return PathCheckInput(command, texts[0], self._is_local_read(command, texts))

    def check_commands(
        self, commands: Sequence[PathCheckInput], initial_cwd: str
    ) -> list[DecisionPart]:
        """Return a part for each path check that fails, or that a rule decides."""
        parts: list[DecisionPart] = []
        cwd = initial_cwd
        is_inside = self.paths.is_inside(initial_cwd)
        cd_count = 0
        has_cd = False
        for command, program, is_local_read in commands:
            if is_local_read and is_inside:
                continue
            words = wrappers.strip_wrappers(command.words)
            if problem := _explain_unconditional_prompt(program, words):
                parts.append(make_construct_part(command.text, problem))
            uses = _find_path_uses(command, program, words)
            for use in uses:
                text = self._expand_home(use.word)
                path = self.paths.resolve(text, cwd)
                part = self._check_use(program, use, path)
                if part.verdict == "allow" and cd_count and text[:1] not in "/~":
                    part = self._check_after_cd(use, text, initial_cwd) or part
                if part.verdict != "allow" or part.rule:
                    parts.append(part)
                if program == "cd" and use.is_operand:
                    cwd = path
                    is_inside = self.paths.is_inside(path)
                    cd_count += path != initial_cwd
            if program == "cd":
                has_cd = True
                if not uses and command.text != "cd -":
                    parts.append(self.paths.check_access(self.paths.home, "read"))
        if has_cd and (problem := _explain_cd_prompt(commands, cd_count)):
            parts.append(make_construct_part("cd", problem, "cd"))
        return parts

    def _is_local_read(self, command: Command, texts: list[str]) -> bool:
        for redirect in command.redirects:
            if redirect.access:
                return False
        if not operands.has_checked_paths(texts):
            return True
        if (
            not self._has_unrestricted_reads
            or texts[0] in ("cd", "find")
            or _has_written_operands(texts)
        ):
            return False
        joined = "\0".join(texts)
        if ".." in joined or "$" in joined:
            return False
        return not _NOT_RELATIVE.search(joined.replace(f"\0{self.paths.root}/", "\0./"))

    def _expand_home(self, word: Word) -> str:
        if word.raw.lstrip('"').startswith("$HOME"):
            return self.paths.home + word.text.removeprefix("$HOME")
        return word.text

    def _check_use(self, program: str, use: _PathUse, path: str) -> DecisionPart:
        word = use.word
        part = self.paths.check_access(path, use.access, by_command=use.is_operand)
        if part.verdict == "deny":
            return part
        if program in ("rm", "rmdir") and self.paths.is_critical(path):
            reason = "is a critical path, which no rule lets rm remove"
            return DecisionPart(path, "ask", PROTECTED_PATH, reason, access="remove")
        is_pattern = word.is_glob or (not use.is_operand and word.unquoted.startswith("~"))
        if use.access == "write" and is_pattern:
            if part.cause == PROTECTED_PATH:
                return part
            return make_construct_part(word.text, "the path to write is a pattern")
        if "$" in word.text and not word.has_expansion:
            return make_construct_part(word.text, "a path holds a `$`")
        if "/.." in word.text and ".." in word.text.lstrip("./").split("/"):
            return make_construct_part(word.text, "`..` follows a folder that could be a link")
        return part

    def _check_after_cd(self, use: _PathUse, text: str, initial_cwd: str) -> DecisionPart | None:
        """Recheck the relative path `text`, which the client cannot resolve reliably after `cd`."""
        if use.access == "write" or not use.is_operand:
            return make_construct_part(
                text, "a relative path is written or redirected after `cd`", "cd"
            )
        if text.startswith(".."):
            return self.paths.check_access(self.paths.resolve(text, initial_cwd), use.access)
        return None


def _has_written_operands(texts: list[str]) -> bool:
    return texts[0] in operands.WRITING_PROGRAMS or operands.is_inplace_edit(texts)


def _find_path_uses(command: Command, program: str, words: tuple[Word, ...]) -> list[_PathUse]:
    texts = [word.text for word in words] or [""]
    indices = operands.find_path_indices(texts)
    written_indices = []
    if program == "cp":
        written_indices = indices[-1:]
    elif _has_written_operands(texts):
        written_indices = indices

    uses = [
        _PathUse(words[index], "write" if index in written_indices else "read", True)
        for index in indices
    ]
    for path in operands.extract_option_paths(texts):
        uses.append(_PathUse(Word(path, path, '"'), "read", True))
    for redirect in command.redirects:
        if redirect.access:
            access: Access = "write" if redirect.access == "write" else "read"
            uses.append(_PathUse(redirect.target, access, False))
    return uses


def _explain_cd_prompt(commands: Sequence[PathCheckInput], cd_count: int) -> str | None:
    if cd_count > 1:
        return "it changes directory more than once"
    if cd_count and any(program == "git" for _, program, _ in commands):
        return "it changes directory and runs git, whose hooks there may differ"
    if cd_count or len(commands) > 2:
        for command, program, _ in commands:
            if program == "sed" and not is_read_only(wrappers.strip_wrappers(command.words)):
                return "it changes directory and runs a sed that might write"
    return None


def _explain_unconditional_prompt(program: str, words: tuple[Word, ...]) -> str | None:
    """Return the reason for a prompt that not even an exact rule prevents, or None."""
    if program in ("cp", "mv") and any(word.text.startswith("-") for word in words):
        return f"options of {program} can change which paths it touches"
    if program == "find" and any(word.is_glob for word in words):
        return "a wildcard outside quotes could become an option of find"
    return None
