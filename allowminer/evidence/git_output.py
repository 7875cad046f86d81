"""Finds the secrets that git would print from its history, tags, notes, index or configuration.

The command itself is never run, since its options can write files and start programs. A query with
fixed options prints at least the same lines.
"""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from allowminer.analysis.result import is_known
from allowminer.evidence.call import GIT_PATCH_OPTION, lists_reference_messages
from allowminer.evidence.git_secrets import MESSAGE_FORMAT, TAG_MESSAGE, GitPatchScanner
from allowminer.evidence.search_filter import build_search_filter
from allowminer.evidence.secret_scanner import (
    MAX_SCANNED_CHARACTERS,
    SecretFinding,
    is_binary,
    scan_text,
)
from allowminer.evidence.tool_settings import scan_settings
from allowminer.git import runner, worktrees
from allowminer.path_utils import is_subpath, resolve_path
lazy from allowminer.evidence.incoming_commits import list_incoming_revisions

_SUMMARY_OPTION = (
    r"--(?:stat|numstat|shortstat|name-only|name-status|raw|check|quiet|no-patch)$|-s$"
)
# These omit no commit, so a count selects the same commits without them.
_DISPLAY_OPTION = r"-[pun\d]|--(?:max-count|patch|oneline|stat|format|pretty|no-color|color|date$)"
_REFERENCE_OPTION = r"--(?:all|branches|tags|reflog|glob)$"
_NOTES_OPTION = r"--(?:show-|standard-)?notes"
_ALL_COMMITS = ("--all", "--reflog")
_WHOLE_FILE_CONTEXT = "-U1000000"


class GitOutputScanner(GitPatchScanner):
    """Finds the secrets that one git command would print."""

    def scan_output(self) -> Iterator[SecretFinding]:
        """Yield the secrets that the command prints, except those that a remote holds."""
        if not self._root:
            return
        has_patch = self._has_option(GIT_PATCH_OPTION)
        is_summary = self._has_option(_SUMMARY_OPTION) and not has_patch
        if lists_reference_messages(self._command):
            yield from self._scan_tag_messages()
            yield from self._scan_messages(["--all"], [])
        if self._may_print_notes():
            yield from self._scan_notes()
        match self._git.subcommand:
            case "diff" if not is_summary:
                yield from self._scan_diff()
            case "diff" if self._has_option("--check$"):
                yield from filter(_has_whitespace_error, self._scan_diff())
            case "diff-index" | "diff-files" if has_patch:
                yield from self._scan_diff()
            case "status" | "commit":
                yield from self._scan_verbose_status()
            case "show" | "diff-tree" if has_patch or self._git.subcommand == "show":
                yield from self._scan_show(is_summary=is_summary)
            case "cat-file" if not self._has_option("-[tse]$|--batch-check"):
                yield from self._scan_show(is_summary=True)
            case "log" | "whatchanged" | "reflog" if has_patch:
                yield from self._scan_log()
            case "log" | "whatchanged" | "reflog" | "shortlog":
                yield from self._scan_messages(*self._select_log_commits())
            case "branch" if self._has_option("-v$|--verbose"):
                yield from self._scan_messages(["--branches"], [])
            case "range-diff" if not is_summary:
                yield from self._scan_log()
            case "stash" if has_patch and set(self._options) - {"-u", "--stat"}:
                yield from self._scan_stash_output()
            case "blame" | "annotate":
                yield from self._scan_blame()
            case "grep":
                yield from self._scan_grep()
            case "remote" | "ls-remote" | "config" | "var" | "lfs":
                yield from scan_settings("git's configuration", self._list_printed_settings())

    def _may_print_notes(self) -> bool:
        """Return whether the command may print git notes, as `git log` does by default."""
        if self._git.subcommand == "notes":
            return "show" in self._operands
        if self._git.subcommand not in ("log", "show", "whatchanged", "reflog"):
            return False
        is_requested = self._has_option(_NOTES_OPTION) or "%N" in "".join(self._command.words)
        is_default = not self._has_option("--(?:oneline|format|pretty|no-notes)")
        return (is_requested or is_default) and worktrees.may_have_notes(self._root or "")

    def _scan_notes(self) -> Iterator[SecretFinding]:
        """Yield the secrets in the notes on the commits that the command selects."""
        revisions, paths = self._select_log_commits()
        is_notes_command = self._git.subcommand == "notes"
        if is_notes_command or not all(map(is_known, revisions)):
            revisions, paths = list(_ALL_COMMITS), []
        elif self._git.subcommand == "show":
            revisions, paths = ["--no-walk", *revisions], []
        options = ["--notes=*"] * (is_notes_command or self._has_option(_NOTES_OPTION))
        text = self._read_log(["--format=%N", *options, *revisions], paths)
        return self._scan_annotations("a git note", text)

    def _split_operands(self, operands: Sequence[str]) -> tuple[list[str], list[str]]:
        """Return the revisions in `operands`, and the pathspecs. An unknown path selects all."""
        paths = list(self._git.separated_paths)
        names = list(operands[: len(operands) - len(paths)])
        if not paths:
            paths = [
                name for name in names if "*" in name or os.path.lexists(f"{self._cwd}/{name}")
            ]
            names = [name for name in names if name not in paths]
        return names, paths if all(map(is_known, paths)) else []

    def _get_context_option(self) -> str:
        if self._has_option("-W|--function-context"):
            return _WHOLE_FILE_CONTEXT
        counts = re.findall(r" (?:-p?U|--unified=)(\d+)", " ".join(self._command.words))
        return f"-U{counts[-1] if counts else 3}"

    def _scan_query(
        self, subcommand: Sequence[str], revisions: Sequence[str], paths: Sequence[str]
    ) -> Iterator[SecretFinding]:
        """Yield the unpushed secrets in the patch that `subcommand` prints."""
        arguments = [self._get_context_option(), "--ignore-missing", *revisions, "--", *paths]
        tips = [name.lstrip("^") for name in revisions if name[:1] != "-" or name in _ALL_COMMITS]
        for finding in self._scan_patch(subcommand, arguments, is_sent=False):
            if self._is_unpushed(finding, tips):
                yield finding

    def _scan_commits(self, revisions: Sequence[str], *paths: str) -> Iterator[SecretFinding]:
        """Yield the secrets in the patches of the unpushed commits that `revisions` reach."""
        if not all(map(is_known, revisions)):
            revisions = _ALL_COMMITS
        log = ["log", "--cc", MESSAGE_FORMAT]
        return self._scan_query(log, [*revisions, "--not", "--remotes"], paths)

    def _scan_messages(
        self, revisions: Sequence[str], paths: Sequence[str]
    ) -> Iterator[SecretFinding]:
        """Yield the secrets in the messages of the unpushed commits that `revisions` reach."""
        if not all(map(is_known, revisions)):
            revisions = _ALL_COMMITS
        output = self._read_log([MESSAGE_FORMAT, *revisions, "--not", "--remotes"], paths)
        yield from self._scan_patch_text(output, is_sent=False)

    def _read_log(self, arguments: Sequence[str], paths: Sequence[str]) -> str:
        """Return the output of `git log` with `arguments` and the pathspecs `paths`."""
        directory = self._cwd
        if self._root and not os.path.isdir(directory):  # such as a worktree that the call adds
            directory, paths = self._root, []
        log = ["log", "--ignore-missing", "--no-show-signature", *arguments, "--", *paths]
        return self._call.get_repository(directory).run_git(*log).text

    def _list_new_heads(self) -> list[str]:
        """Return the revisions that HEAD may reach after the earlier commands of the call."""
        commands = self._iter_earlier_git_commands()
        names = [*list_incoming_revisions(git)[1:] for git in commands]
        return [name for name in names if name != "@{upstream}"]  # a remote holds that

    def _scan_diff(self) -> Iterator[SecretFinding]:
        revisions, paths = self._split_operands(self._operands)
        if self._has_option("--no-index"):
            return
        if not all(is_subpath(resolve_path(path, self._cwd), self._root or "/") for path in paths):
            return  # it compares two files, as with `--no-index`
        is_cached = self._has_option("--cached|--staged")
        if not all(map(is_known, revisions)):
            yield from self._scan_commits(["HEAD"], *paths)
            yield from self._scan_query(["diff"], ["--cached"], paths)
            revisions = []
        yield from self._scan_query(["diff"], [*["--cached"] * is_cached, *revisions], paths)
        if revisions and (new_heads := self._list_new_heads()):
            yield from self._scan_commits(new_heads, *paths)
        yield from self._scan_incoming_changes(is_staged_only=is_cached)

    def _scan_verbose_status(self) -> Iterator[SecretFinding]:
        verbosity = sum(name in ("-v", "--verbose") for name in self._options)
        if verbosity and (self._git.subcommand == "status" or self._has_option("--dry-run")):
            yield from self._scan_query(["diff"], ["--cached"], [])
            if verbosity > 1 or self._has_option("-a$|--all$"):
                yield from self._scan_query(["diff"], [], [])
            yield from self._scan_incoming_changes(is_staged_only=verbosity == 1)

    def _scan_show(self, *, is_summary: bool) -> Iterator[SecretFinding]:
        names, paths = self._split_operands(self._operands)
        blobs = [name for name in names if re.match(r"(?!:/)[^{]*(?:\{.*\})?[^{]*:", name)]
        commits = [name for name in names if name not in blobs]
        if not all(map(is_known, names)) or self._has_option("--batch|--stdin"):
            if blobs or not is_summary or self._git.subcommand == "cat-file":
                yield from self._scan_commits(_ALL_COMMITS, *paths)
            else:
                yield from self._scan_messages(_ALL_COMMITS, [])
            yield from self._scan_tag_messages()
            return
        for blob in blobs:
            revision, _, path = re.sub(r"^:\d:", ":", blob).rpartition(":")
            directory = self._cwd if path.startswith(("./", "../")) else self._root or ""
            yield from self._scan_version(
                resolve_path(path, directory), self._read_object(blob), revision
            )
        for name in commits:
            is_hash = re.fullmatch(r"[\da-f]{4,}", name)
            if is_hash and self._read_object(f"{name}^{{commit}}") == "":  # a blob has no path
                yield from filter(None, [scan_text("", self._read_object(name))])
        if possible_tags := [name for name in commits if not name.startswith(("HEAD", "@"))]:
            show = ["show", "--ignore-missing", "--no-show-signature", "--no-patch", "--format="]
            text = self._run_git(*show, *possible_tags, "--")  # of a commit, this prints nothing
            yield from self._scan_annotations(TAG_MESSAGE, text)
        if commits or not blobs:
            commits = commits or ["HEAD"]
            if any(name.startswith(("HEAD", "@")) for name in commits):
                commits += filter(is_known, self._list_new_heads())
            if self._git.subcommand == "diff-tree" and len(commits) == 2:
                yield from self._scan_query(["diff"], commits, paths)
            else:
                arguments = [*["--no-patch"] * is_summary, *commits]
                yield from self._scan_query(["show", MESSAGE_FORMAT], arguments, paths)

    def _read_object(self, name: str) -> str:
        """Return the content of the object `name`, or an empty string if it does not exist."""
        repository = self._call.get_repository(self._cwd)
        result = runner.run_git(self._cwd, "rev-parse", "--verify", "--quiet", name)
        return repository.run_git("cat-file", "-p", result.text).text if result.succeeded else ""

    def _scan_version(self, path: str, text: str, revision: str) -> Iterator[SecretFinding]:
        """Yield the unpushed secrets in `text`, the content of `path` at `revision`."""
        if len(text) > MAX_SCANNED_CHARACTERS:
            self._scanner.unscanned.append(f"{path} is too large to scan for secrets")
        elif not is_binary(text):
            finding = scan_text(path, text)
            if finding and self._is_unpushed(finding, [revision]):
                yield finding

    def _scan_log(self) -> Iterator[SecretFinding]:
        revisions, paths = self._select_log_commits()
        return self._scan_commits(revisions, *paths)

    def _select_log_commits(self) -> tuple[list[str], list[str]]:
        """Return the revisions and pathspecs that select at least the commits of this log."""
        revisions, paths = self._split_operands(self._operands)
        if self._git.subcommand == "reflog" or self._has_option("-g$|--walk-reflogs|--stdin"):
            revisions = list(_ALL_COMMITS)
        elif self._has_option(_REFERENCE_OPTION):
            revisions.append("--reflog" if self._has_option("--reflog") else "--all")
        revisions = [*(revisions or ["HEAD"]), *(new_heads := self._list_new_heads())]
        counts = re.findall(r" (?:-n ?|-|--max-count[= ])(\d+)\b", " ".join(self._command.words))
        is_unfiltered = all(re.match(_DISPLAY_OPTION, name) for name in self._options)
        if counts and is_unfiltered and not new_heads and "--reflog" not in revisions:
            revisions.append(f"--max-count={counts[-1]}")
        return revisions, [] if self._has_option("--follow|--full") else paths

    def _scan_stash_output(self) -> Iterator[SecretFinding]:
        action, *names = self._operands or ("",)
        if action == "list" or not all(map(is_known, names)):
            names = self._run_git("stash", "list", "--format=%H").split()
        elif action != "show":
            return
        if any(git.subcommand == "stash" for git in self._iter_earlier_git_commands()):
            yield from self._scan_query(["diff"], ["HEAD"], [])
        options = [self._get_context_option()]
        options += ["--include-untracked"] * self._has_option("-u$|--(?:include|only)-untracked")
        for name in names or [""]:
            revision = f"stash@{{{name or 0}}}" if len(name) < 4 else name
            for finding in self._scan_stash([name] if name else [], options, is_sent=False):
                if self._is_unpushed(finding, [revision]):
                    yield finding

    def _scan_blame(self) -> Iterator[SecretFinding]:
        if not self._operands or not all(map(is_known, self._operands)):
            yield from self._scan_commits(["HEAD"])
            yield from self._scan_query(["diff"], ["HEAD"], [])
            return
        revisions, paths = self._split_operands(self._operands)
        path = resolve_path((paths or revisions)[-1], self._cwd)
        revision = revisions[0].rpartition("..")[2] if revisions else ""
        text = self._scanner.read_text(path)
        if revision:
            text = self._read_object(f"{revision}:{path.removeprefix(f'{self._root}/')}")
        ranges = [re.fullmatch(r"(\d+),(\d+)", value) for value in self._git.get_values("-L")]
        if ranges and all(ranges) and "PRIVATE KEY" not in text:
            lines = text.split("\n")
            bounds = [sorted(map(int, each.groups())) for each in ranges if each]
            text = "\n".join(line for start, end in bounds for line in lines[start - 1 : end])
        yield from self._scan_version(path, text, revision)

    def _scan_grep(self) -> Iterator[SecretFinding]:
        search = build_search_filter(self._command)
        if not search.literals:
            return
        has_pattern_option = self._has_option("-[ef]$")
        operands = self._operands if has_pattern_option else self._operands[1:]
        revisions, paths = self._split_operands(operands)
        queries = [["--cached", "--", *paths], ["--", *paths]]
        findings = [self._scan_patch(["diff"], query, is_sent=False) for query in queries]
        if revisions:
            findings.append(self._scan_commits(revisions, *paths))
        for finding in chain(*findings):
            is_printed = search.has_context or any(map(search.matches_text, finding.lines))
            if is_printed and self._is_unpushed(finding, list(filter(is_known, revisions))):
                yield finding

    def _list_printed_settings(self) -> list[str]:
        """Return the lines of git's configuration that the command may print."""
        subcommand, operands = self._git.subcommand, list(self._operands)
        if subcommand == "config":
            action = operands.pop(0) if operands[:1] in (["get"], ["list"]) else ""
            is_query = action or self._has_option("-l$|--list|--get")
            if not is_query and (len(operands) != 1 or self._has_option("--unset|--remove")):
                return []
            key = operands[0] if operands and is_known(operands[0]) else ""
            if self._has_option("--get-regexp|--regexp|--get-urlmatch"):
                key = "" if "|" in key else re.split(r"\W", key.lstrip("^"))[0][:-1]
            lines = self._run_git("config", "--list").split("\n")
            return [line for line in lines if key.lower() in line.partition("=")[0].lower()]
        if subcommand in ("var", "lfs"):
            is_listing = self._has_option("-l$") or operands == ["env"]
            return self._run_git("config", "--list").split("\n") if is_listing else []
        if subcommand == "ls-remote":  # without an operand, it prints the URL that it contacts
            is_printed = self._has_option("--get-url") or not operands
        elif operands:
            is_printed = operands.pop(0) in ("get-url", "show")
        else:
            is_printed = self._has_option("-v$|--verbose")
        lines = self._run_git("remote", "-v").split("\n") if is_printed else []
        if operands and all(map(is_known, operands)):
            return [line for line in lines if line.partition("\t")[0] in operands]
        return lines


def _has_whitespace_error(finding: SecretFinding) -> bool:
    """Return whether `git diff --check` may quote a line of `finding`."""
    return any(re.search(r"\s$|^\s* \t", line) for line in finding.lines)
