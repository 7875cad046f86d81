"""The state of a checkout when a git command starts, after the earlier commands of its call."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import batched

from allowminer.analysis.result import BRANCH, ExecutedCommand, is_known
from allowminer.evidence.call import BashCall, get_category, get_command_name, has_succeeded_before
from allowminer.evidence.errors import GitError
from allowminer.evidence.git_command import GitCommand, expand_previous_branch, parse_git_command
from allowminer.evidence.repository import Repository
from allowminer.git import worktrees
from allowminer.git.default_branches import COMMON_DEFAULT_BRANCHES
from allowminer.lazy_regex import compile_lazily

BRANCH_NAME = compile_lazily(r"\w[\w./+#-]*")
NEW_BRANCH_OPTIONS = ("-b", "-B", "-c", "-C", "--create", "--force-create")

PARTIAL_STASH_OPTIONS = ("-S", "--staged", "-p", "--patch", "--pathspec-from-file")

_OPERATION_FILES = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply")
_BRANCH_SWITCHING_PROGRAMS = ("git", "gh", "glab", "hub", "gt", "jj", "tea")
# These change neither the current branch nor where it is pushed to.
_BRANCH_PRESERVING_SUBCOMMANDS = frozenset(
    """add stage commit fetch pull merge cherry-pick revert rm mv reset restore push apply
    fsck""".split()
)
_FORGE_TEXT_SUBCOMMANDS = (" create", " edit", " comment", " ready", " update", " note", " api")
_BRANCH_LIST_OPTIONS = frozenset(
    """-a --all -r --remotes -v --verbose -l --list --show-current --contains --merged --no-merged
    --sort --format -d --delete""".split()
)
_NO_UPLOAD_OPTIONS = ("-d", "--delete", "-n", "--dry-run")  # of `git push`
_SWITCH_OPTIONS = frozenset(["-c", "--create", "-b", "-q", "--quiet", "--no-track"])


class GitState:
    """The checkout of `repository` as `command` would find it, and queries of that state."""

    def __init__(self, command: ExecutedCommand, call: BashCall, repository: Repository) -> None:
        self.call = call
        self.repository = repository
        self._checkout = worktrees.find_checkout_root(repository.directory)

        # What may have happened, which bounds what a push sends and where it goes.
        self.branches = self._get_initial_branches()  # the candidates for the current one, or None
        self.has_new_upstreams = False  # a branch may have an upstream that git does not list yet
        self.has_new_tags = False
        self.has_merges = False  # a branch may have moved to commits that exist already
        self.has_rewrites = False  # a branch may have lost commits
        self.created_branches: set[str] = set()
        self._fetched_branches: set[str] = set()  # with `*` for all of them
        self.fetched_remotes: set[str] = set()
        self.unmodeled_command: str | None = None  # a subcommand whose effect is not known
        self.earlier_commands: list[GitCommand] = []  # those that write, in any checkout

        # What has happened in this checkout, which decides what a command would destroy.
        self.head = "HEAD"  # the revision that is checked out
        self.new_references: dict[str, str] = {}  # the revision of each name that the call creates
        self.preserved_revisions: list[str] = []  # the call has merged or pushed them
        self.deleted_references: list[str] = []
        self.has_saved_tracked = False  # the call has committed or stashed the tracked changes
        self.has_saved_untracked = False
        self.staged_pathspecs: list[str] = []  # of `git add`
        self._has_staged_tracked = False  # by `git add -u`
        self.has_new_commit = False  # only the current branch holds the call's commit
        self.has_new_stash = False
        self.has_applied_stash = False
        self.has_popped_stash = False  # an older stash is now only in the working tree
        self.uncommitted_head: str | None = None  # `git reset` left its changes in the working tree

        self._record_earlier_commands(command)

    def _record_earlier_commands(self, command: ExecutedCommand) -> None:
        """Record the effects of the commands that may run before `command`."""
        call = self.call
        preceding_ids = set(map(id, call.iter_preceding_commands(command)))
        for other in call.iter_commands_before(command):
            if other.residual_risk.risk == "read":
                continue
            if _may_switch_branch(other):
                self.branches, self.has_new_upstreams, self.has_new_tags = None, True, True
            git = parse_git_command(other, call)
            if not git or git.is_redirected or not is_known(git.directory):
                self._record_other_program(other)
                continue
            has_succeeded = has_succeeded_before(other, command)
            is_certain = has_succeeded and not (other.sources or other.in_loop)
            self.earlier_commands.append(git)
            self._record_history_changes(git)
            self._record_branch_changes(git, is_certain=is_certain)
            has_run = call.check_filesystem and id(other) in preceding_ids
            if has_run and git.find_root() == self.root:
                has_succeeded |= other.sources != command.sources
                self._record_saved_work(git, has_succeeded=has_succeeded)

    @cached_property
    def root(self) -> str:
        """The real path of the checkout."""
        return os.path.realpath(self._checkout or self.repository.directory)

    def is_fetched(self, branch: str) -> bool:
        """Return whether the remote-tracking reference of `branch` may have changed."""
        return not self._fetched_branches.isdisjoint(("*", branch))

    def is_same_checkout(self, git: GitCommand) -> bool:
        return worktrees.find_checkout_root(git.directory) == self._checkout

    def _get_initial_branches(self) -> set[str] | None:
        is_recorded = self._checkout == worktrees.find_checkout_root(self.call.cwd)
        branch = (is_recorded and self.call.branch) or self.repository.current_branch
        return {branch} if branch and branch != "HEAD" else None

    def _record_other_program(self, command: ExecutedCommand) -> None:
        """Record `command` as unmodeled if it is a version control tool that may move a branch."""
        name = get_command_name(command) or ""
        is_text_edit = get_category(command) == "forge" and name.endswith(_FORGE_TEXT_SUBCOMMANDS)
        if name.partition(" ")[0] in _BRANCH_SWITCHING_PROGRAMS and not is_text_edit:
            self.unmodeled_command = " ".join(name.split()[:2])

    def _record_history_changes(self, git: GitCommand) -> None:
        """Record what `git` fetches, merges or rewrites."""
        if git.subcommand in ("fetch", "pull"):
            remotes, names = git.operands[:1], git.operands[1:]
            if git.has_option("--all", "--multiple"):
                remotes, names = (*git.operands, *self.repository.remotes), ()
            self.fetched_remotes.update(remotes or self._list_default_remotes())
            is_selective = names and all(map(_is_short_name, names))
            self._fetched_branches.update(names if is_selective else ["*"])
            self.has_new_tags = True
        self.has_merges |= git.subcommand in ("merge", "pull", "rebase", "reset")
        self.has_rewrites |= (
            git.subcommand in ("rebase", "filter-branch", "filter-repo")
            or (git.subcommand == "reset" and not set(git.operands) <= {"HEAD", "."})
            or git.has_option("--amend", "--orphan", "-B")
        )

    def _list_default_remotes(self) -> list[str]:
        """Return the remotes that a fetch with no operand may contact."""
        remotes = list(self.repository.remotes)
        if len(remotes) < 2 or not self.branches:
            return remotes
        keys = [f"branch.{branch}.remote" for branch in self.branches]
        return [self.repository.get_config(key) or "origin" for key in keys]

    def _record_branch_changes(self, git: GitCommand, *, is_certain: bool) -> None:
        """Record how `git` changes the current branch or its upstream."""
        options, operands = set(git.arguments.options), git.operands
        match git.subcommand:
            case name if name != "push" and any(item.startswith("--set-u") for item in options):
                self.has_new_upstreams = True
            case name if name in _BRANCH_PRESERVING_SUBCOMMANDS:
                pass
            case "stash" if operands[:1] != ("branch",):
                pass
            case "rebase" if len(operands) < 2 and "--root" not in options:
                pass
            case "branch" if options <= _BRANCH_LIST_OPTIONS:
                self.has_new_upstreams |= len(operands) > 1
            case "tag":
                self.has_new_tags = True
            case "switch" | "checkout":
                self._record_switch(git, is_certain=is_certain)
            case name:
                self.unmodeled_command = f"git {name}"

    def _record_switch(self, git: GitCommand, *, is_certain: bool) -> None:
        self.has_new_upstreams = True
        new_names = git.get_values(*NEW_BRANCH_OPTIONS)
        branch, *other_names = new_names or git.operands or [""]
        is_plain = _SWITCH_OPTIONS.issuperset(git.arguments.options) and not git.separated_paths
        if other_names or not is_plain or not BRANCH_NAME.fullmatch(branch) or branch == "HEAD":
            branch = ""
        elif new_names:
            self.created_branches.add(branch)
        elif git.subcommand == "checkout" and self.call.check_filesystem:  # it may name a file
            is_certain &= branch in self.created_branches or self.repository.has_branch(branch)
        if not self.is_same_checkout(git):
            return
        if branch and is_certain:
            self.branches = {branch}
        else:
            self.branches = self.branches | {branch} if branch and self.branches else None

    def _record_saved_work(self, git: GitCommand, *, has_succeeded: bool) -> None:
        """Record where `git` puts work. One that often fails counts only if it `has_succeeded`."""
        operands = git.operands
        match git.subcommand:
            case "add" | "stage" if git.has_option("-u", "--update", "-n", "--dry-run"):
                self._has_staged_tracked |= not operands and git.has_option("-u", "--update")
            case "add" | "stage":
                paths = [os.path.join(git.directory, path) for path in operands]
                self.staged_pathspecs += paths or [":/"]
            case "commit" if has_succeeded and not operands:
                staged = map(os.path.normpath, self.staged_pathspecs)
                has_staged_all = any(path in (":", self.root) for path in staged)
                self.has_saved_tracked |= (
                    has_staged_all or self._has_staged_tracked or git.has_option("-a", "--all")
                )
                self.has_saved_untracked |= has_staged_all
                self.has_new_commit = True
            case "stash":
                self._record_stash(git, has_succeeded=has_succeeded)
            case "checkout" | "switch" if not git.separated_paths and len(operands) < 2:
                start = self._substitute_head(operands[0]) if operands else self.head
                if names := git.get_values(*NEW_BRANCH_OPTIONS):
                    self.new_references[names[-1]] = start
                    self.head = names[-1]
                elif not is_known(start) or self.resolve_commit(start):
                    self.head = start
                    self.has_new_commit = False
            case "branch" if git.has_option("-D", "-d", "--delete"):
                self.deleted_references += [f"refs/heads/{name}" for name in operands]
            case "branch" | "tag" if operands and not git.arguments.options:
                self.has_new_commit &= len(operands) > 1
                self.new_references[operands[0]] = (*operands, self.head)[1]
            case "merge" if has_succeeded:
                self.preserved_revisions += operands
            case "push" if has_succeeded and not git.has_option(*_NO_UPLOAD_OPTIONS):
                self.has_new_commit = False
                sources = [refspec.lstrip("+").partition(":")[0] for refspec in operands[1:]]
                self.preserved_revisions += map(self._substitute_head, sources or ["HEAD"])
            case "reset" if len(operands) == 1 and not git.has_option("--hard", "--keep"):
                if is_known(operands[0]) and self.resolve_commit(operands[0]):
                    self.uncommitted_head = self.resolve_commit("HEAD")
                    self.head = self._substitute_head(operands[0])

    def _record_stash(self, git: GitCommand, *, has_succeeded: bool) -> None:
        action, *paths = git.operands or ["push"]
        if action in ("pop", "apply"):
            self.has_applied_stash = action == "apply" and has_succeeded
            if action == "pop":
                self.has_popped_stash = not self.has_new_stash
                self.has_new_stash = self.has_saved_tracked = self.has_saved_untracked = False
        elif action in ("push", "save"):
            self.has_new_stash = True
            if (action == "save" or not paths) and not git.has_option(*PARTIAL_STASH_OPTIONS):
                self.has_saved_tracked = True
                self.has_saved_untracked |= git.has_option(
                    "-u", "--include-untracked", "-a", "--all"
                )

    def run_git(self, *arguments: str) -> str:
        """Return the output of git. Raise GitError if one of `arguments` is computed."""
        if not all(map(is_known, arguments)):
            raise GitError("an argument of git is not known")
        return self.repository.run_git(*arguments).text

    def has_object(self, name: str) -> bool:
        return bool(self.run_git("rev-parse", "-q", "--verify", name))

    def list_fields(self, *arguments: str) -> list[str]:
        """Return the NUL-separated fields that git prints."""
        return [field for field in self.run_git(*arguments).split("\0") if field]

    def list_untracked_files(self, *pathspecs: str) -> list[str]:
        """Return the files in `pathspecs` that are neither tracked nor ignored, from the root."""
        options = ("-z", "--full-name", "--others", "--exclude-standard")
        return self.list_fields("ls-files", *options, "--", *pathspecs)

    def _substitute_head(self, revision: str) -> str:
        revision = expand_previous_branch(revision)
        revision = revision.replace(BRANCH, self.repository.current_branch or "HEAD")
        head = re.match(r"HEAD(?=$|[~^@])|@(?=$|[~^])|(?=@\{u)", revision)
        return self.head + revision[head.end() :] if head else revision

    def resolve_commit(self, revision: str) -> str | None:
        """Return the commit id of `revision` or of a remote's branch of that name, or None."""
        revision = self._substitute_head(revision)
        for name, start in reversed(self.new_references.items()):
            revision = start if revision == name else revision
        if not is_known(revision):
            raise GitError("an argument of git is not known")
        return self.repository.resolve_commit(revision)

    def get_head_reference(self) -> str | None:
        """Return the full name of the branch that is checked out, or None if HEAD is detached."""
        branch = self.repository.current_branch if self.head == "HEAD" else self.head
        if branch and (branch in self.new_references or self.repository.has_branch(branch)):
            return f"refs/heads/{branch}"
        return None

    @cached_property
    def git_directory(self) -> str:
        return self.run_git("rev-parse", "--absolute-git-dir")

    @cached_property
    def has_operation(self) -> bool:
        """Whether a merge, rebase, cherry-pick or revert is in progress."""
        return any(os.path.exists(f"{self.git_directory}/{name}") for name in _OPERATION_FILES)

    @cached_property
    def head_tree(self) -> str:
        """The revision to compare the working tree with: HEAD, or the empty tree without one."""
        if self.has_object("HEAD"):
            return "HEAD"
        return self.run_git("hash-object", "-t", "tree", "--stdin")

    def count_changed_lines(self, *diff_command: str, paths: Sequence[str] = ()) -> dict[str, int]:
        """Return the changed lines of each file that `diff_command` lists. A binary file has 0.

        Deleting a file or changing its mode creates no content, so such files are omitted.
        """
        options = ("--numstat", "-z", "--no-renames", "--diff-filter=d", "--ignore-submodules")
        counts = {}
        for record in self.list_fields(*diff_command, *options, "--", *paths):
            added, deleted, path = record.split("\t", 2)
            if added == "-":
                counts[path] = 0
            elif line_count := int(added) + int(deleted):
                counts[path] = line_count
        if all(counts.values()) or "--cached" in diff_command:
            return counts
        # `--numstat` also lists a binary file of which only the timestamp has changed.
        pathspecs = ("--", *(paths or [":/"]))
        changed = set(self.list_fields("ls-files", "--modified", "--full-name", "-z", *pathspecs))
        if diff_command[0] == "diff-index":
            index_options = ("--cached", "--name-only", "-z")
            changed.update(self.list_fields(*diff_command, *index_options, *pathspecs))
        return {path: count for path, count in counts.items() if count or path in changed}

    def list_written_blobs(self, *diff_command: str, paths: Sequence[str] = ()) -> dict[str, str]:
        """Return the new blob id of each path that `diff_command` adds or modifies."""
        options = ("--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative")
        fields = self.list_fields(*diff_command, *options, "--", *paths)
        blobs = {path: status.split()[3] for status, path in batched(fields, 2, strict=True)}
        return {path: blob for path, blob in blobs.items() if blob.strip("0")}

    def count_orphaned_commits(
        self, commit: str, references: Sequence[str], new_commit: str | None = None
    ) -> int:
        """Return how many commits of `commit` only `references` reach, and `new_commit` does not.

        The count is 0 if another branch has the same content, as after a squash merge.
        """
        removed = (*references, *self.deleted_references)
        names = [name for name in self.new_references if f"refs/heads/{name}" not in removed]
        preserved = map(self.resolve_commit, filter(is_known, [*names, *self.preserved_revisions]))
        exclusions = [f"--exclude={name}" for name in (*removed, "refs/stash")]
        retained = [*filter(None, [new_commit, *preserved]), *exclusions, "--glob=refs/*"]
        count = int(self.run_git("rev-list", "--count", commit, "--not", *retained, "--"))
        if not count:
            return 0
        defaults = [
            name
            for name, target in self.repository.references.items()
            if (target or name.removeprefix("refs/heads/") in COMMON_DEFAULT_BRANCHES)
            and name not in removed
        ]
        others = filter(None, [new_commit, *defaults])
        return 0 if any(self._has_changes_of(other, commit) for other in others) else count

    def _has_changes_of(self, other: str, commit: str) -> bool:
        """Return whether `other` has the content of `commit` in each file that `commit` changes."""
        base = self.run_git("merge-base", other, commit)
        if not base:
            return False
        diff_command = ("diff-tree", "-r", "-z", "--name-only")
        changed = set(self.list_fields(*diff_command, base, commit))
        return bool(changed) and changed.isdisjoint(self.list_fields(*diff_command, other, commit))


def _may_switch_branch(command: ExecutedCommand) -> bool:
    """Return whether `command` is an unknown program, which unlike a check may switch branch."""
    if command.sources or command.residual_risk.is_partial_check:
        return False
    return command.residual_risk.risk == "unknown"


def _is_short_name(refspec: str) -> bool:
    return bool(BRANCH_NAME.fullmatch(refspec)) and not refspec.startswith(("refs/", "heads/"))
