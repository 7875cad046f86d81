"""Finds the secrets that a git command would stage, commit or push."""

import os
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch

from allowminer.analysis.result import UNKNOWN, ExecutedCommand, is_known
from allowminer.evidence.call import get_command_name, get_effective_cwd, has_succeeded_before
from allowminer.evidence.data_flow import DataFlow, Source, list_written_paths
from allowminer.evidence.file_effects import iter_file_effects
from allowminer.evidence.git_command import GitCommand, parse_git_command
from allowminer.evidence.search_filter import SearchFilter
from allowminer.evidence.secret_scanner import (
    MAX_FILES,
    MAX_SCANNED_CHARACTERS,
    SecretFinding,
    SecretScanner,
    classify_file,
    scan_text,
)
from allowminer.git import worktrees
from allowminer.path_utils import is_subpath, resolve_path, to_posix_path
lazy from allowminer.evidence import incoming_commits
lazy from allowminer.evidence.git_state import PARTIAL_STASH_OPTIONS, GitState
lazy from allowminer.evidence.push_updates import resolve_remotes

_CONFIGURATION = ("-c", "core.quotePath=false", "-c", "diff.autoRefreshIndex=false")
_PATCH_OPTIONS = """-p -U0 -M --no-color --no-ext-diff --no-textconv --no-relative --src-prefix=a/
    --dst-prefix=b/ --submodule=short""".split()
_SEPARATOR = "\x1e\x1f"
MESSAGE_FORMAT = f"--format={_SEPARATOR}%B{_SEPARATOR}"
_MESSAGE_PATH = "a commit message"
TAG_MESSAGE = "a tag message"
# A lightweight tag has no message, and `%(contents)` would be that of its commit.
_TAG_MESSAGE_FORMAT = "--format=%(if)%(tag)%(then)%(contents)%(end)"
_FILE_HEADER = (
    r'(?m)^(?:\+\+\+ "?[ab]/(.*?)"?\t?|--- "?[ab]/(.*?)"?\t?\n\+\+\+ /dev/null'
    r'|Binary files .* and "?b/(.*?)"? differ)$'
)
# With one of these, `git add` needs no operand.
_STAGES_ALL_OPTION = r"-[Aupie]$|--(?:al|no-ignore-r|up|pat|inter|ed)"
_IGNORE_FILES = ":(top,glob)**/.gitignore"
_ADDED_LINE = r"(?m)^\+(.*)"
_PRINTED_LINE = r"(?m)^(?:@@+ [^@]* @@+|[-+ ])(.*)"  # a hunk's header quotes a line too


class GitPatchScanner:
    """Scans git's patches for secrets, as they would be when the git command `command` starts."""

    def __init__(self, command: ExecutedCommand, git: GitCommand, scanner: SecretScanner) -> None:
        self._git = git
        self._command = command
        self._scanner = scanner
        self._call = scanner.call
        self._cwd = git.directory
        self._options = git.arguments.options
        self._operands = (UNKNOWN,) if "xargs" in command.invocation.runners else git.operands
        root = self._call.check_filesystem and worktrees.find_checkout_root(self._cwd)
        self._root = to_posix_path(root) if root else None
        self._earlier_commands = list(self._call.iter_commands_before(command))

    def _is_unpushed(self, finding: SecretFinding, revisions: Sequence[str]) -> bool:
        """Return whether a line of `finding` is uncommitted, or added by an unpushed commit.

        The commits are those that HEAD or `revisions` reach.
        """
        pathspecs = [] if finding.path == _MESSAGE_PATH else [f":(literal){finding.path}"]
        tips = [name for text in revisions for name in re.split(r"\.\.\.?|\^[!@]$", text) if name]
        log = ["log", "--ignore-missing", "--cc", "--full-history", MESSAGE_FORMAT, "HEAD", *tips]
        for query in ([*log, "--not", "--remotes"], ["diff", "--cached"], ["diff"]):
            output = self._run_git(*query, *_PATCH_OPTIONS, "--", *pathspecs)
            parts = output.split(_SEPARATOR)
            added_text = "\n".join([*parts[1::2], *re.findall(r"(?m)^ ?\+(.*)", output)])
            if any(line.strip(" +-") in added_text for line in finding.lines):
                return True
        return not finding.lines

    def _iter_earlier_git_commands(self) -> Iterator[GitCommand]:
        for earlier in self._earlier_commands:
            git = parse_git_command(earlier, self._call)
            if git and self._root and is_subpath(git.directory, self._root):
                yield git

    def _scan_incoming_changes(self, *, is_staged_only: bool) -> Iterator[SecretFinding]:
        """Yield the unpushed secrets that earlier git commands bring into the working tree.

        With `is_staged_only`, only those that they also put in the index count.
        """
        stash_commands: list[GitCommand] = []
        for git in self._iter_earlier_git_commands():
            action = git.stash_action
            if git.subcommand == "stash" and action not in ("list", "show"):
                if action in ("apply", "pop", "branch"):
                    options = _select_stash_options(git, is_staged_only=is_staged_only)
                    for name in self._list_restored_stashes(git, stash_commands):
                        yield from self._scan_stash([name], options, is_sent=True)
                stash_commands.append(git)
            elif git.subcommand in ("apply", "am"):
                if not is_staged_only or git.has_option("--index", "--cached", "--3way", "-3"):
                    yield from self._scan_patch_files(git)
            elif query := _build_incoming_query(git, is_staged_only=is_staged_only):
                subcommand, *arguments = query
                if not all(map(is_known, arguments)):
                    self._scanner.unscanned.append(f"what `git {git.subcommand}` adds is not known")
                    continue
                revisions = arguments[: arguments.index("--")]
                command = [subcommand, "--ignore-missing", *["--format="] * (subcommand == "show")]
                for finding in self._scan_patch(command, arguments, is_sent=True):
                    if self._is_unpushed(finding, [name for name in revisions if name != "-R"]):
                        yield finding

    def _list_restored_stashes(
        self, git: GitCommand, stash_commands: Sequence[GitCommand]
    ) -> list[str]:
        """Return the existing stashes that `git` may restore after the earlier `stash_commands`."""
        names = git.operands[1 + (git.operands[0] == "branch") :]
        stashes = self._run_git("stash", "list", "--format=%H").split()
        if not stash_commands and all(map(is_known, names)):
            return list(names) or stashes[:1]
        if len(stash_commands) == 1 and not names and stashes:
            # A new stash holds what the working tree does now, but a clean tree yields none.
            saves_all = stash_commands[0].operands in ((), ("push",))
            if saves_all and not stash_commands[0].has_option(*PARTIAL_STASH_OPTIONS):
                return [] if self._run_git("diff", "--numstat", "HEAD", "--") else stashes[:1]
        return stashes

    def _scan_patch_files(self, git: GitCommand) -> Iterator[SecretFinding]:
        """Yield the secrets in the patch files that `git`, an `apply` or `am`, names."""
        paths = [resolve_path(name, git.directory) for name in git.operands]
        if not paths or not all(map(os.path.isfile, paths)):
            self._scanner.unscanned.append(f"what `git {git.subcommand}` adds is not known")
        for path in paths:
            yield from self._scan_patch_text(self._scanner.read_text(path), is_sent=True)

    def _scan_stash(
        self, names: Sequence[str], options: Sequence[str], *, is_sent: bool
    ) -> Iterator[SecretFinding]:
        """Yield the secrets that the stash in `names`, or else the latest one, adds."""
        if names or "refs/stash" in self._call.get_repository(self._cwd).references:
            yield from self._scan_patch(["stash", "show"], [*options, *names[:1]], is_sent=is_sent)

    def _scan_annotations(self, description: str, text: str) -> Iterator[SecretFinding]:
        """Yield the secrets in `text`, the tag messages or notes that `description` names.

        Git keeps no record of which of these a remote holds, so all of them count.
        """
        if len(text) > MAX_SCANNED_CHARACTERS:
            self._scanner.unscanned.append(f"{description} is too large to scan for secrets")
        elif finding := scan_text("", text):
            yield finding._replace(path=description)

    def _scan_tag_messages(self, *names: str) -> Iterator[SecretFinding]:
        """Yield the secrets in the messages of the tags in `names`, or else of all tags."""
        patterns = [f"refs/tags/{name}" for name in names or [""]]
        text = self._run_git("for-each-ref", _TAG_MESSAGE_FORMAT, *patterns)
        return self._scan_annotations(TAG_MESSAGE, text)

    def _has_option(self, pattern: str) -> bool:
        return any(re.match(pattern, option) for option in self._options)

    def _run_git(self, *arguments: str) -> str:
        result = self._call.get_repository(self._cwd).run_git(*_CONFIGURATION, *arguments)
        return os.fsdecode(result.stdout)  # `text` would drop the CR of a patch's last line

    def _scan_patch(
        self, subcommand: Sequence[str], arguments: Sequence[str], *, is_sent: bool
    ) -> Iterator[SecretFinding]:
        """Yield the secrets in the patches and the messages that git prints."""
        if not self._root:
            return
        output = self._run_git(*subcommand, *_PATCH_OPTIONS, *arguments)
        yield from self._scan_patch_text(output, is_sent=is_sent)

    def _scan_patch_text(self, output: str, *, is_sent: bool) -> Iterator[SecretFinding]:
        """Yield the secrets in the patches in `output`. With `is_sent`, only added lines count."""
        if len(output) > MAX_SCANNED_CHARACTERS:
            self._scanner.unscanned.append("the changes are too large to scan for secrets")
        parts = output[:MAX_SCANNED_CHARACTERS].split(_SEPARATOR)
        if finding := scan_text("", "\n".join(parts[1::2])):
            yield finding._replace(path=_MESSAGE_PATH)
        line_pattern = _ADDED_LINE if is_sent else _PRINTED_LINE
        for patch in re.split(r"(?m)^diff --", "\n".join(parts[::2])):
            header = re.search(_FILE_HEADER, patch)
            renamed = re.search(r"(?m)^rename to (.*)", patch)
            if not (name_match := header or renamed):
                continue
            path = f"{self._root}/{name_match[name_match.lastindex or 0]}"
            text = "\n".join(re.findall(line_pattern, patch[name_match.end() :]))
            is_new = is_sent and "\nnew file mode " in patch[: name_match.start()]
            if is_new and name_match[0].startswith("Binary"):  # the patch lacks its header
                text = self._scanner.read_text(path)
            if finding := (is_new and classify_file(path, text)) or scan_text(path, text):
                yield finding


class GitSecretFinder(GitPatchScanner):
    """Finds the secrets that one git command would stage, commit or push."""

    def scan_add(self) -> Iterator[SecretFinding]:
        if self._has_option("-n$|--dry-run"):
            return
        if self._operands or self._has_option(_STAGES_ALL_OPTION):
            yield from self._scan_working_tree(includes_untracked=not self._has_option("-u$|--upd"))

    def scan_commit(self) -> Iterator[SecretFinding]:
        if self._has_option("--dry-run"):
            return
        if self._operands or self._has_option("-a$|--all$|--pathspec"):
            yield from self._scan_working_tree(includes_untracked=False)
        if not self._operands or self._has_option("-i$|--include"):
            yield from self.scan_index()
        elif all(map(is_known, self._operands)):  # a named file may be staged already
            staged_changes = ["--cached", "--", *self._operands]
            yield from self._scan_patch(["diff"], staged_changes, is_sent=True)
            yield from self._scan_incoming_changes(is_staged_only=True)

    def scan_index(self) -> Iterator[SecretFinding]:
        """Yield the secrets that are staged now, or that earlier commands stage from commits."""
        unstaged_paths = self._list_removed_paths(includes_index=True)
        for finding in self._scan_patch(["diff"], ["--cached"], is_sent=True):
            if not any(is_subpath(finding.path, path) for path in unstaged_paths):
                yield finding
        yield from self._scan_incoming_changes(is_staged_only=True)

    def scan_push(self) -> Iterator[SecretFinding]:
        """Yield the secrets in the commits that the remote lacks, after the earlier commands.

        What an earlier `git add` or `git commit` takes from files is reported for that command.
        """
        if self._has_option("-[nd]$|--dry-run|--delete") or not self._root:
            return
        remote, *refspecs = self._operands or ("",)
        sources = [refspec.lstrip("+").partition(":")[0] for refspec in refspecs] or ["HEAD"]
        revisions = [name if is_known(name) else "HEAD" for name in sources if name]
        revisions = [name for name in revisions if not name.startswith("-")]
        if self._has_option("--(?:all|branches)") or "*" in "".join(sources):
            revisions.append("--branches")
        revisions += [f"--glob={name}" for name in sources if "*" in name and is_known(name)]
        revisions += ["--tags"] * self._has_option("--tags")
        revisions += ["--all"] * self._has_option("--mirror")
        if not revisions:
            return
        yield from self._scan_pushed_tags(sources)
        state = GitState(self._command, self._call, self._call.get_repository(self._cwd))
        revisions += incoming_commits.list_incoming_commits(state)
        for name in sorted(resolve_remotes(remote if is_known(remote) else "", state)):
            self._scanner.unscanned += incoming_commits.iter_unknown_sources(state, name)
            yield from self.scan_commits(*revisions, "--not", f"--remotes={name}")
        for git in state.earlier_commands:
            if git.subcommand == "am":
                yield from self._scan_patch_files(git)

    def _scan_pushed_tags(self, sources: Sequence[str]) -> Iterator[SecretFinding]:
        """Yield the secrets in the messages of the tags that a push of `sources` may send."""
        follows_tags = self._call.get_repository(self._cwd).is_enabled("push.followtags")
        if (
            self._has_option("--(?:tags|mirror|follow)")
            or (follows_tags and not self._has_option("--no-follow"))
            or any("*" in name or UNKNOWN in name for name in sources)
        ):
            yield from self._scan_tag_messages()
        elif names := [name for name in sources if name not in ("", "HEAD") and is_known(name)]:
            yield from self._scan_tag_messages(
                *(name.removeprefix("refs/").removeprefix("tags/") for name in names)
            )

    def scan_commits(self, *revisions: str) -> Iterator[SecretFinding]:
        log = ["log", "--ignore-missing", "--cc", MESSAGE_FORMAT]
        return self._scan_patch(log, [*revisions, "--"], is_sent=True)

    def _scan_working_tree(self, *, includes_untracked: bool) -> Iterator[SecretFinding]:
        """Yield the secrets that staging the operands, or else every file, would add."""
        pathspecs = self._operands
        if any(UNKNOWN in name for name in pathspecs) or self._has_option("--pathspec"):
            self._scanner.unscanned.append("the files to stage are not known")
            pathspecs = ()  # any file may be among them
        is_forced = self._has_option("-f$|--force")
        ignored_patterns = [] if is_forced else self._list_new_ignore_patterns()
        roots = [resolve_path(name, self._cwd) for name in pathspecs if name[:1] != ":"]
        roots = roots or [self._root or self._cwd]
        if not self._root:  # a replay, or the call creates the repository
            search = SearchFilter(
                excluded_names=tuple(name.lstrip("/") for name in ignored_patterns)
            )
            sources = [Source("tree", root, search) for root in roots] * includes_untracked
            yield from self._scanner.scan_sources(sources, is_sent=True)
            return
        pathspecs = pathspecs or (":/",)
        options = ["--others"] * includes_untracked + ["--exclude-standard"] * (not is_forced)
        if includes_untracked and not is_forced:  # of two matching patterns, the later decides
            options += [f"--exclude=!{pattern}" for pattern in self._iter_dropped_ignore_patterns()]
            self._check_fetched_ignore_files(pathspecs)
        options += [f"--exclude={pattern}" for pattern in ignored_patterns]
        removed_paths = self._list_removed_paths(includes_index=False)
        for path in self._list_modified_files(options, pathspecs):
            if not any(is_subpath(path, removed_path) for removed_path in removed_paths):
                yield from self._scan_staged_file(path)
        for finding in self._scan_incoming_changes(is_staged_only=False):
            if _is_selected(finding.path, roots):
                yield finding
        repository = self._call.get_repository(self._root)
        for path in {*list_written_paths(earlier) for earlier in self._earlier_commands}:
            is_present = is_subpath(path, self._root) and path not in removed_paths
            if not is_present or not _is_selected(path, roots):
                continue
            for finding in self._scan_written_file(path):
                is_added = includes_untracked and (is_forced or not repository.is_ignored(path))
                if is_added or repository.is_tracked(path):
                    yield finding

    def _list_modified_files(self, options: Sequence[str], pathspecs: Sequence[str]) -> list[str]:
        """Return the files in `pathspecs` that are modified, or that `ls-files` `options` add."""
        output = self._run_git("ls-files", "-z", "--modified", *options, "--", *pathspecs)
        paths = [resolve_path(name, self._cwd) for name in output.split("\0") if name]
        if len(paths) > MAX_FILES:
            self._scanner.unscanned.append(f"more than {MAX_FILES:,} files would be staged")
        return [path for path in paths[:MAX_FILES] if not os.path.islink(path)]

    def _scan_staged_file(self, path: str) -> Iterator[SecretFinding]:
        finding = self._scanner.scan_file(path, SearchFilter(), is_sent=True)
        if finding and not finding.lines and self._scanner.is_committed(finding):
            finding = self._scanner.scan_file(path, SearchFilter(), is_sent=False)
        if finding and not self._scanner.is_committed(finding):
            yield finding

    def _scan_written_file(self, path: str) -> Iterator[SecretFinding]:
        """Yield the secrets that earlier commands of the call write to `path`."""
        if not os.path.exists(path) and (finding := classify_file(path, "")):
            yield finding
        for source in DataFlow(self._call).trace_path(Source("file", path), self._command):
            if source.kind == "text":
                if finding := scan_text(path, source.value):
                    yield finding
            elif source.kind != "unknown" and source.value != path:
                for finding in self._scanner.scan_sources([source], is_sent=False):
                    if not self._scanner.is_committed(finding):
                        yield finding

    def _list_new_ignore_patterns(self) -> list[str]:
        """Return the patterns of `.gitignore` that git cannot know before the call runs."""
        path = f"{self._root or self._cwd}/.gitignore"
        sources = DataFlow(self._call).trace_path(Source("file", path), self._command)
        texts = [source.value for source in sources if source.kind == "text"]
        if not self._root and self._call.check_filesystem and os.path.isfile(path):
            with open(path, errors="replace") as file:
                texts.append(file.read())
        return [line for line in re.split(r"\n|\\n", "\n".join(texts)) if line and line[0] != "#"]

    def _check_fetched_ignore_files(self, pathspecs: Sequence[str]) -> None:
        """Record ignored files in `pathspecs` as unscanned if the call checks out new commits.

        Those commits cannot be read yet, and may remove any pattern from a `.gitignore`.
        """
        git_commands = list(self._iter_earlier_git_commands())
        if git := incoming_commits.find_checkout_of_fetched_commits(git_commands, self._call):
            options = ["--others", "--ignored", "--exclude-standard", "--directory"]
            if self._run_git("ls-files", *options, "--", *pathspecs):
                reason = f"what .gitignore ignores after `git {git.subcommand}` is not known"
                self._scanner.unscanned.append(reason)

    def _iter_dropped_ignore_patterns(self) -> Iterator[str]:
        """Yield the patterns that the earlier commands may take out of a `.gitignore` file."""
        for path, text in self._iter_dropped_ignore_texts():
            directory = os.path.dirname(path).removeprefix(self._root or "")
            for line in text.splitlines():
                if line[:1] not in "#!":
                    is_anchored = "/" in line.rstrip("/")
                    yield f"{directory}/{'**/' * (not is_anchored)}{line.lstrip('/')}"

    def _iter_dropped_ignore_texts(self) -> Iterator[tuple[str, str]]:
        """Yield each `.gitignore` that the earlier commands change, with the lines it may lose."""
        for earlier in self._earlier_commands:
            for use in earlier.paths:
                path = resolve_path(use.text, use.cwd)
                if not path.endswith("/.gitignore") or not os.path.isfile(path):
                    continue
                is_replaced = any(effect.path == path for effect in iter_file_effects(earlier))
                if is_replaced or use.access == "remove" or get_command_name(earlier) == "git rm":
                    yield path, self._scanner.read_text(path)
                elif use.access == "write" and not use.is_append:
                    self._scanner.unscanned.append(f"what {use.text} then ignores is not known")
        for git in self._iter_earlier_git_commands():
            if query := incoming_commits.build_working_tree_query(git, self._call):
                arguments = [*_PATCH_OPTIONS, "--ignore-missing", *query[1:], "--", _IGNORE_FILES]
                for patch in re.split(r"(?m)^diff --", self._run_git(query[0], *arguments)):
                    if header := re.search(r"(?m)^--- [ab]/(.*?)\t?$", patch):
                        lines = re.findall(r"(?m)^-(.*)", patch[header.end() :])
                        kept_lines = set(re.findall(_ADDED_LINE, patch))
                        text = "\n".join(line for line in lines if line not in kept_lines)
                        yield f"{self._root}/{header[1]}", text

    def _is_restaged(self, path: str, add_command: ExecutedCommand) -> bool:
        """Return whether `add_command`, a `git add`, may stage the unstaged `path` again."""
        if not self._root or not is_subpath(path, self._root):
            return False
        cwd, operands = get_effective_cwd(add_command), add_command.invocation.arguments.operands
        roots = [resolve_path(name, cwd) for name in operands if not re.search(r"^:|[*?]", name)]
        overlaps = any(is_subpath(path, root) or is_subpath(root, path) for root in roots)
        if operands and len(roots) == len(operands) and not overlaps:
            return False
        patterns = self._list_new_ignore_patterns()
        if any(fnmatch(os.path.basename(path), pattern.strip("/")) for pattern in patterns):
            return False
        repository = self._call.get_repository(self._root)
        return not repository.run_git("check-ignore", "--no-index", "--", path).succeeded

    def _list_removed_paths(self, *, includes_index: bool) -> list[str]:
        """Return the paths that the call has certainly removed from the disk, or the index."""
        paths: list[str] = []
        for earlier in self._earlier_commands:
            name, arguments = get_command_name(earlier), earlier.invocation.arguments
            if includes_index and name in ("git add", "git stage"):
                paths = [path for path in paths if not self._is_restaged(path, earlier)]
            if not has_succeeded_before(earlier, self._command):
                continue
            is_unstaging = name in ("git rm", "git reset") or (
                "restore" in earlier.words and "--staged" in earlier.words
            )
            if includes_index and is_unstaging:
                cwd = get_effective_cwd(earlier)
                paths += [resolve_path(operand, cwd) for operand in arguments.operands]
            elif not includes_index:
                uses = [use for use in earlier.paths if use.access == "remove"]
                paths += [resolve_path(use.text, use.cwd) for use in uses]
        return paths


def _is_selected(path: str, patterns: Sequence[str]) -> bool:
    """Return whether `path` is at or below one of the absolute `patterns`, or matches one."""
    return any(is_subpath(path, pattern) or fnmatch(path, pattern) for pattern in patterns)


def _select_stash_options(git: GitCommand, *, is_staged_only: bool) -> list[str]:
    """Return the options with which `git stash show` prints what `git` restores, or stages."""
    if not is_staged_only:
        return ["--include-untracked"]
    restores_index = git.stash_action == "branch" or git.has_option("--index")
    return [] if restores_index else ["--diff-filter=A"]


def _build_incoming_query(git: GitCommand, *, is_staged_only: bool) -> list[str]:
    """Return the git arguments whose patch adds what `git` brings from other commits, or []."""
    names = git.revisions
    if git.subcommand == "restore":
        is_relevant = not is_staged_only or git.has_option("-S", "--staged")
        names = [*git.get_values("-s", "--source"), *names]
        names = names if is_relevant and git.get_values("-s", "--source") else []
    if not names:
        return []
    paths = [resolve_path(path, git.directory) for path in (*names[1:], *git.separated_paths)]
    match git.subcommand:
        case "cherry-pick":
            return ["show", *names, "--"]
        case "revert":
            return ["show", "-R", *names, "--"]
        case "merge":
            return ["diff", f"HEAD...{names[0]}", "--"]
        case "checkout" | "restore" | "reset" if paths:
            return ["diff", f"HEAD..{names[0]}", "--", *paths]
        case "reset" if git.has_option("--soft") or not (
            is_staged_only or paths or git.has_option("--hard", "--keep", "--merge")
        ):
            return ["diff", f"{names[0]}..HEAD", "--"]
    return []
