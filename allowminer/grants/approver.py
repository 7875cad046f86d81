"""Decides whether the hook approves a command, by checking its analysis against the grants."""

import os
from functools import cached_property, partial
lazy from copy import copy

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import (
    AnalysisContext,
    AnalysisResult,
    ExecutedCommand,
    PathUse,
    mask_placeholders,
)
from allowminer.cache import BoundedCache
from allowminer.claude_code.permissions.decision import Permissions
from allowminer.claude_code.permissions.paths import PathChecker
from allowminer.claude_code.rules import match_tool_name
from allowminer.evidence.call import (
    GIT_LOG_COMMANDS,
    BashCall,
    get_arguments,
    get_category,
    get_command_name,
    get_effective_cwd,
    is_in_container,
    may_expose_stored_content,
)
from allowminer.git import worktrees
from allowminer.grants import commands, user_rules
from allowminer.grants.grant import SPECS
from allowminer.grants.paths import PathApprover, check_no_file_loss
from allowminer.grants.policy import Policy, describe_refusal
from allowminer.grants.requirements import ApprovalRefusedError, Refusal, Requirement, Requirements
from allowminer.grants.self_protection import can_change_permissions
from allowminer.path_utils import is_subpath, to_posix_path
from allowminer.shell.syntax import Script
lazy from allowminer.claude_code.permissions.bash import BashEvaluator
lazy from allowminer.claude_code.permissions.evaluator import PermissionEvaluator
lazy from allowminer.evidence.errors import GitError, UnsafePathError
lazy from allowminer.evidence.repository import Repository
lazy from allowminer.evidence.secret_content import iter_printed_secrets, iter_published_secrets
lazy from allowminer.evidence.unknown_options import find_unknown_options
lazy from allowminer.grants import new_worktrees
lazy from allowminer.grants.checkout import CHECKOUT_BRANCH, is_branch_switch
lazy from allowminer.grants.git_effects import check_git_effects
lazy from allowminer.grants.limit_matching import check_invalid_limits, find_limit_requirements
lazy from allowminer.grants.requests import check_requests
lazy from allowminer.grants.risky_commands import RiskyCommandChecker
lazy from allowminer.grants.stale_scripts import check_script_unchanged
lazy from allowminer.grants.target_clients import check_client
lazy from allowminer.grants.wrappers import generalize_wrapper

_SHELL_STATE_BUILTINS = (
    "cd export read break continue local return unset trap kill pkill disown".split()
)


class Approver:
    """Computes the grants that a Bash command requires.

    `check_filesystem` is for a command that is about to run; a replay uses only the text. Most
    grants' checks are imported lazily, to keep the hook fast.
    """

    def __init__(
        self,
        permissions: Permissions,
        analyzer: Analyzer,
        *,
        check_filesystem: bool,
        policy: Policy | None = None,
    ) -> None:
        """Store `policy` for its limits, which are matched against the words of each command."""
        self._policy = policy or Policy()
        self._permissions = permissions
        self.analyzer = analyzer
        self._check_filesystem = check_filesystem
        self._can_vouch = False
        self._is_unwrapping = False
        self._repositories: dict[str, Repository] = {}
        self._read_only_cache: dict[object, list[Requirement]] = BoundedCache()

    def drop_allow_rules(self) -> Approver:
        """Return an approver that ignores the Bash allow rules."""
        all_rules = self._permissions.rules
        retained_rules = tuple(
            rule for rule in all_rules if (rule.tool, rule.kind) != ("Bash", "allow")
        )
        return Approver(
            self._permissions._replace(rules=retained_rules),
            self.analyzer,
            check_filesystem=self._check_filesystem,
            policy=self._policy,
        )

    def drop_limits(self) -> Approver:
        """Return an approver that ignores the policy's limits."""
        return Approver(self._permissions, self.analyzer, check_filesystem=self._check_filesystem)

    def enable_vouching(self) -> Approver:
        """Return an approver that requires a `vouch-for` line for a task that it would refuse."""
        approver = copy(self)
        approver._can_vouch = True
        return approver

    def compute_requirements(
        self,
        command: str,
        cwd: str,
        script: Script | None = None,
        branch: str | None = None,
        session: str | None = None,
        transcript_path: str | None = None,
    ) -> Requirements | Refusal:
        """Return what the policy must grant for `command`, or why no policy could approve it.

        `script` is the parsed `command`, if available. `BashCall` describes the other parameters.
        """
        if refusal := self._mode_refusal:
            return refusal
        context = AnalysisContext(
            to_posix_path(cwd), self._check_filesystem, stop_at_unresolved=True
        )
        analysis = self.analyzer.analyze(command, context, script)
        if analysis.unresolved:
            return Refusal("not understood", analysis.unresolved[0].reason)
        call = self.build_call(analysis, cwd, branch, session, transcript_path)
        try:
            return self._compute_with_new_worktrees(command, call)
        except ApprovalRefusedError as error:
            return error.refusal._replace(reason=mask_placeholders(error.refusal.reason))
        except UnsafePathError as error:
            return Refusal("path", mask_placeholders(str(error)))
        except GitError as error:
            return Refusal("not understood", mask_placeholders(str(error)))

    def build_call(
        self,
        analysis: AnalysisResult,
        cwd: str,
        branch: str | None,
        session: str | None,
        transcript_path: str | None,
    ) -> BashCall:
        """Return the call for `analysis`. Outside a replay, drop the cached state of git."""
        if self._check_filesystem:
            self._repositories.clear()
        return BashCall(
            analysis,
            to_posix_path(cwd),
            self._check_filesystem,
            self._checkouts,
            self._get_repository,
            branch,
            session,
            transcript_path,
        )

    def find_unenforced_restriction(self, command: ExecutedCommand, call: BashCall) -> str | None:
        """Return which ask or deny rule applies to `command` in a form that the client misses."""
        bash = self._bash_rules
        if bash and (command.sources or not bash.find_restriction(command.command)):
            rule = user_rules.find_restriction(command, bash, self.analyzer, call)
            if rule:
                return f"{rule.kind} rule {rule.text} applies"
        try:
            if command.sources or command.invocation.runs == "python":
                self._path_checker.check_restrictions(command)
        except ApprovalRefusedError as error:
            return error.refusal.reason
        return None

    def get_refusal_reason(
        self,
        command: str,
        cwd: str,
        policy: Policy,
        session: str | None = None,
        transcript_path: str | None = None,
    ) -> str | None:
        """Return why the hook does not approve `command` under `policy`, or None if it does."""
        requirements = self.compute_requirements(
            command, cwd, session=session, transcript_path=transcript_path
        )
        return describe_refusal(requirements, policy)

    @cached_property
    def _mode_refusal(self) -> Refusal | None:
        mode = self._permissions.mode
        if mode == "auto" and self._permissions.classifies_shell:
            return Refusal("set aside", "`classifyAllShell` sends every command to the classifier")
        if mode == "plan" and self._check_filesystem:
            return Refusal("set aside", "Claude Code ignores a hook's approval in plan mode")
        return None

    @cached_property
    def _checkouts(self) -> list[str]:
        """The session's checkout, then the repository's other checkouts."""
        root = worktrees.find_project_root(self._permissions.root)
        other_roots = [
            path
            for path in worktrees.list_checkouts(root)
            if to_posix_path(path) != to_posix_path(root)
        ]
        if self._check_filesystem and other_roots:  # git may still list a removed worktree
            other_roots = [
                path
                for path in other_roots
                if worktrees.find_git_dir(path) == worktrees.find_git_dir(root)
            ]
        return [root, *other_roots]

    @cached_property
    def _path_checker(self) -> PathApprover:
        """The path checker, for which the other checkouts are working directories too."""
        session_directory = to_posix_path(self._permissions.root)
        other_roots = [
            root
            for root in self._checkouts
            if not is_subpath(session_directory, to_posix_path(root))
        ]
        directories = (*self._permissions.directories, *other_roots)
        paths = PathChecker(
            self._permissions._replace(directories=directories), follow_links=self._check_filesystem
        )
        return PathApprover(paths, self._checkouts, self._get_repository)

    @cached_property
    def _bash_rules(self) -> BashEvaluator | None:
        """The Bash rules, or None if there are none, which is common with the hook."""
        if not any(match_tool_name(rule, "Bash") for rule in self._permissions.rules):
            return None
        return PermissionEvaluator(self._permissions).bash

    def _get_repository(self, directory: str) -> Repository:
        if not self._check_filesystem and not os.path.isdir(directory):
            directory = self._checkouts[0]
        if directory not in self._repositories:
            self._repositories[directory] = Repository(directory)
        return self._repositories[directory]

    def _compute_with_new_worktrees(self, text: str, call: BashCall) -> Requirements:
        """Return the requirements of `call`, for which the worktrees that it adds are checkouts."""
        requirements: list[Requirement] = []
        roots = []
        for command in call.analysis.commands:
            if get_command_name(command) == "git worktree add" and (
                root := new_worktrees.find_new_worktree(command, call)
            ):
                requirements += new_worktrees.check_location(
                    root, call, self._path_checker, self._permissions
                )
                new_worktrees.check_work_in_worktree(command, root, call)
                roots.append(root)
        if not roots:
            return self._compute_call_requirements(text, call)
        approver = copy(self)
        approver._checkouts = [*self._checkouts, *roots]
        approver._read_only_cache = {}
        del approver._path_checker
        call = call._replace(checkouts=approver._checkouts)
        return approver._compute_call_requirements(text, call).union(requirements)

    def _compute_call_requirements(self, text: str, call: BashCall) -> Requirements:
        self._check_restrictions(text, call)
        requirements = set(
            self._path_checker.compute_requirements(PathUse(call.cwd, "/", "enter"), None, call)
        )
        remote_commands: list[ExecutedCommand] = []
        for command in call.analysis.commands:
            if _may_reach_target(command):
                requirements.update(
                    check_client(
                        command,
                        call,
                        remote_commands,
                        check_other_grants=self._check_command_and_paths,
                        policy=self._policy,
                        analyzer=self.analyzer,
                        path_checker=self._path_checker,
                    )
                )
                continue
            for requirement in self._check_command_and_paths(command, call):
                requirements.update(self._generalize_wrapper(requirement, command, text, call))
        if remote_commands:
            remote_analysis = AnalysisResult(tuple(remote_commands), ())
            self._check_restrictions(text, call._replace(analysis=remote_analysis))
        if call.analysis.needs_job_control:
            requirements.add(Requirement("dev-servers"))
        self._check_combinations(requirements, call)
        check_no_file_loss(call)
        for command in call.analysis.iter_commands() if self._check_filesystem else ():
            if _may_lose_work_or_start_hooks(command):
                check_git_effects(command, call, self.analyzer)
        if self._policy.limits or self._policy.invalid_limits:
            all_commands = [*call.analysis.iter_commands(), *remote_commands]
            check_invalid_limits(self._policy.invalid_limits, all_commands)
            requirements.update(
                find_limit_requirements(
                    self._policy.limits, all_commands, requirements, self.analyzer
                )
            )
        if self._check_filesystem:
            _check_secrets(call)
        return frozenset(requirements)

    def _generalize_wrapper(
        self, requirement: Requirement, command: ExecutedCommand, text: str, call: BashCall
    ) -> list[Requirement]:
        """Return what replaces `requirement` if `command` is an unknown wrapper around a check."""
        is_candidate = requirement.kind == "run-program" and len(get_arguments(command)) > 1
        if not is_candidate or self._is_unwrapping:
            return [requirement]
        compute_requirements = partial(
            self.compute_requirements,
            cwd=call.cwd,
            branch=call.branch,
            session=call.session,
            transcript_path=call.transcript_path,
        )
        self._is_unwrapping = True
        try:
            return generalize_wrapper(
                requirement, command, text, self.analyzer, compute_requirements
            )
        finally:
            self._is_unwrapping = False

    def _check_command_and_paths(
        self, command: ExecutedCommand, call: BashCall
    ) -> list[Requirement]:
        """Return the requirements of `command` and its paths, cached in a replay if it only reads.

        Access to a temporary file depends on the rest of `call`, so that result is not cached.
        """
        key = command.command.source, command.words, command.cwd, command.paths
        is_cacheable = not self._check_filesystem and _is_read_only(command)
        if is_cacheable and key in self._read_only_cache:
            return self._read_only_cache[key]
        self._check_runners(command)
        requirements = list(self._check_command(command, call))
        for path_use in command.paths:
            requirements += self._path_checker.compute_requirements(path_use, command, call)
        if is_cacheable and all(item.kind != "temporary-files" for item in requirements):
            self._read_only_cache[key] = requirements
        return requirements

    def _check_restrictions(self, text: str, call: BashCall) -> None:
        """Raise if an ask or deny rule or self-protection applies to `call`, scripts included."""
        all_commands = list(call.analysis.iter_commands())
        if bash := self._bash_rules:
            matched_rules = [
                user_rules.find_restriction(command, bash, self.analyzer, call)
                for command in all_commands
            ]
            for rule in filter(
                None, [*bash.restriction_index.find_exact(text.strip()), *matched_rules]
            ):
                raise ApprovalRefusedError("restriction", f"{rule.kind} rule {rule.text} applies")
        for command in all_commands:
            if can_change_permissions(command):
                raise ApprovalRefusedError(
                    "risky command", "only you may change what allowminer allows"
                )
            if command.sources:
                self._path_checker.check_restrictions(command)

    def _check_runners(self, command: ExecutedCommand) -> None:
        """Raise if a runner such as `docker exec` or `pnpm -r exec` changes what paths refer to."""
        if get_category(command) != "unix" or command.invocation.rating.is_safe:
            return
        for name in command.invocation.runners:
            runner = self.analyzer.catalog.find_spec(name)
            if runner and (runner.in_container or runner.package_options):
                raise ApprovalRefusedError(
                    "risky command", f"behind `{name}` its files are not known"
                )

    def _check_combinations(self, requirements: set[Requirement], call: BashCall) -> None:
        """Raise if `requirements` that are safe separately are unsafe in one call."""
        kinds = {requirement.kind for requirement in requirements}
        if "pull-requests" in kinds and kinds & {"read-folder", "read-dependencies"}:
            raise ApprovalRefusedError(
                "out of bounds", "it may publish what it reads outside the project"
            )
        if not any(SPECS[kind].downloads for kind in kinds):
            return
        for command in call.analysis.commands:
            for path_use in command.paths:
                is_edit = path_use.access == "write" and self._path_checker.is_in_project(path_use)
                if is_edit and not path_use.text.endswith(".log"):
                    raise ApprovalRefusedError(
                        "out of bounds", "it both downloads and changes project files"
                    )

    def _check_command(self, command: ExecutedCommand, call: BashCall) -> list[Requirement]:
        if not command.words or _is_shell_state_builtin(command):
            return []
        if user_rules.is_builtin_read_only(command):
            return commands.list_set_requirements(command, has_allow_rule=False)
        is_checkout = (get_command_name(command) or "").startswith("git checkout")
        if is_checkout and is_branch_switch(command, call):
            options = frozenset(command.invocation.arguments.options)
            requirement = Requirement("everyday-git", None, CHECKOUT_BRANCH, options)
            return [requirement, *commands.list_set_requirements(command, has_allow_rule=False)]
        if len(call.analysis.commands) > 1 and (command.invocation.runs or command.children):
            check_script_unchanged(command, call, self.analyzer.catalog)
        if self._bash_rules and user_rules.is_allowed_by_rule(command, self._bash_rules):
            return commands.list_set_requirements(command, has_allow_rule=True)
        _check_options_are_known(command, call)
        requirements = commands.list_set_requirements(command, has_allow_rule=False)
        if not command.residual_risk.is_safe:
            if requirements and get_category(command) in ("git", "forge"):
                raise ApprovalRefusedError("out of bounds", "a setting may send it somewhere else")
            checker = RiskyCommandChecker(self.analyzer, self._path_checker)
            if command.invocation.runs == "task" and (
                self._can_vouch or self._policy.vouched_subjects
            ):
                return checker.check_task(
                    command, call, requirements, self._policy, can_vouch=self._can_vouch
                )
            return requirements + checker.check_command(command, call)
        if command.requests:
            requirements += check_requests(command)
        if get_command_name(command) in ("curl", "wget") or _has_only_operand_effects(command):
            return requirements  # its requests or paths are its only effects
        return requirements + commands.list_safe_requirements(command)


def _check_secrets(call: BashCall) -> None:
    """Raise if a command of `call`, or of its scripts, would print or publish a secret."""
    for command in filter(_may_expose_secrets, call.analysis.iter_commands()):
        for iter_secrets in (iter_printed_secrets, iter_published_secrets):
            if phrase := next(iter_secrets(command, call), None):
                raise ApprovalRefusedError("path", f"it {phrase}")


def _may_expose_secrets(command: ExecutedCommand) -> bool:
    """Return whether `command` needs the scan for secrets, which other calls need not import."""
    runs_code = command.invocation.runs == "python" or command.scratch_risk
    reads_files = any(use.access in ("read", "search") for use in command.paths)
    may_send = command.requests or (command.invocation.spec and not command.residual_risk.is_safe)
    if runs_code or reads_files or may_send or get_command_name(command) in GIT_LOG_COMMANDS:
        return True
    return may_expose_stored_content(command) or _may_print_variables(command)


def _may_reach_target(command: ExecutedCommand) -> bool:
    if get_category(command) in ("containers", "databases"):
        return True
    return get_command_name(command) in ("ssh", "tailscale") or is_in_container(command)


def _may_print_variables(command: ExecutedCommand) -> bool:
    """Return whether `command` is a script file, or uses variables or loads them in a script."""
    if not command.sources:
        return any(use.access == "load" for use in command.paths)
    source = command.command.source
    has_variable = "$" in source or command.stdin.text is not None or _may_hold_value(source)
    return has_variable or command.words[:1] in (("source",), (".",), ("printenv",))


def _may_hold_value(source: str) -> bool:
    """Return whether `source` has a word that could be a secret that a task runner filled in."""
    return any(len(word) >= 16 and any(map(str.isdigit, word)) for word in source.split())


def _check_options_are_known(command: ExecutedCommand, call: BashCall) -> None:
    """Raise if `command` has an argument file, or gives a path to an option that is not listed."""
    spec = command.invocation.spec
    is_incomplete = command.children or (spec and not spec.is_complete)
    if call.check_filesystem and is_incomplete and (phrases := find_unknown_options(command, call)):
        raise ApprovalRefusedError("not understood", phrases[0])


def _has_only_operand_effects(command: ExecutedCommand) -> bool:
    spec = command.invocation.spec
    if not spec or spec.category != "unix" or not (spec.effect or spec.operands == "writes"):
        return False
    return any(path_use.access in ("create", "write", "remove") for path_use in command.paths)


def _may_lose_work_or_start_hooks(command: ExecutedCommand) -> bool:
    if get_category(command) != "git" or command.residual_risk.risk == "read":
        return False
    if get_command_name(command) == "git fetch":
        return worktrees.may_have_hook(get_effective_cwd(command), "reference-transaction")
    return True


def _is_read_only(command: ExecutedCommand) -> bool:
    """Return whether `command` is one read-only program, with no script and no assignment."""
    if command.invocation.runs or command.children or command.assignments:
        return False
    return command.residual_risk.risk == "read"


def _is_shell_state_builtin(command: ExecutedCommand) -> bool:
    """Return whether `command` is like `cd` or `export`, whose effect the analyzer has applied."""
    return command.residual_risk.risk == "read" and command.words[0] in _SHELL_STATE_BUILTINS
