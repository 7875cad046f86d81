"""Predicts the hook's answer to a Bash command, for `explain` and `allow`."""

from functools import cached_property

from allowminer.claude_code.registered_hooks import PROMPTING_MODES, iter_foreign_hook_paths
from allowminer.grants.grant import Grant
from allowminer.grants.requirements import Refusal, Requirements
from allowminer.registration.state import is_pre_tool_use_only
from allowminer.safeguards.checker import Hazard
from allowminer.workspace import Workspace


class HookSimulator:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def compute_requirements(
        self, command: str, cwd: str, session: str | None
    ) -> Requirements | Refusal:
        """Return what the policy must grant for `command`, or why no policy could approve it."""
        if self._other_hook_refusal:
            return self._other_hook_refusal
        return self._workspace.approver.compute_requirements(command, cwd, session=session)

    def find_hazards(self, command: str, cwd: str, session: str | None) -> list[Hazard]:
        """Return why a safeguard would ask before `command`."""
        if self._workspace.policy is None:
            return []
        return self._workspace.safeguard_checker.find_hazards(command, cwd, session)

    def find_approving_grants(
        self, command: str, cwd: str, session: str | None
    ) -> list[Grant] | None:
        """Return the grants by which the hook approves `command`, or None if it stays silent."""
        policy = self._workspace.policy
        if policy is None:
            return None
        grants = policy.find_approving_grants(self.compute_requirements(command, cwd, session))
        return None if grants is None else sorted(grants, key=str)

    @cached_property
    def _other_hook_refusal(self) -> Refusal | None:
        """The refusal, if any, that results when another hook defers ours to PermissionRequest."""
        workspace = self._workspace
        if workspace.policy is None or not any(iter_foreign_hook_paths(workspace.settings)):
            return None
        mode = workspace.permissions.mode
        if mode not in PROMPTING_MODES:
            return Refusal("set aside", f"beside another hook it does not answer in {mode} mode")
        if is_pre_tool_use_only(workspace.hook_state):
            reason = "beside another hook it needs the entry that `allowminer hook install` adds"
            return Refusal("set aside", reason)
        return None
