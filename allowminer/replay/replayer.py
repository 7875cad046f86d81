"""Evaluates one past call against the current settings, and finds what it lacks to be allowed."""

from functools import cache
from typing import Literal, NamedTuple

import msgspec

from allowminer.cache import BoundedCache
from allowminer.claude_code.permissions.decision import (
    ASK_RULE,
    BY_SANDBOX,
    NO_RULE,
    OUTSIDE_PATH,
    PROTECTED_PATH,
    Cause,
    Construct,
    Decision,
    Mode,
)
from allowminer.claude_code.rules import Rule, Verdict
from allowminer.grants.requirements import Refusal, RefusalCause, Requirements
from allowminer.redaction import mask_secrets
from allowminer.replay.missing_rules import MissingRule, RuleFinder
from allowminer.replay.modes import Check, Supervision, get_check, get_supervision
from allowminer.shell.parser import parse_shell
from allowminer.shell.syntax import Script
from allowminer.workspace import Workspace

# What to compute beyond the verdict: the rules that a call lacks, the grants, both or neither.
# With `examples` and `both`, each rule also has the command that lacks it.
ReplayDetail = Literal["verdict", "rules", "examples", "grants", "both"]


class ReplayKey(NamedTuple):
    """The fields of a call that determine its result. Calls with equal keys are evaluated once."""

    tool: str
    subject: str
    cwd: str = ""
    session_directory: str = ""
    mode: Mode = "default"
    detail: ReplayDetail = "both"
    branch: str = ""
    session: str = ""
    outside_sandbox: bool = False


class Blocker(NamedTuple):
    """A cause of a prompt that no allow rule for a command or an outside path removes."""

    cause: Cause
    reason: str
    construct: Construct | None = None


_SANDBOX_EXIT_BLOCKER = Blocker(BY_SANDBOX, "it asks to run outside the sandbox")


class ReplayResult(msgspec.Struct, frozen=True, cache_hash=True, gc=False):
    verdict: Verdict
    """`ask` if nothing allows it. For bypass mode, the verdict after leaving that mode."""
    check: Check
    """The check that applies in the mode that the call ran in."""
    supervision: Supervision
    rules: tuple[Rule, ...] = ()
    """The rules that decided a part."""
    missing: tuple[MissingRule, ...] = ()
    blockers: tuple[Blocker, ...] = ()
    hook_requirements: Requirements | None = None
    """What the hook's policy would have to cover. None where no policy could."""
    hook_refusal: RefusalCause | None = None
    by_hook: bool = False
    detail: ReplayDetail = "both"
    """What was computed. The other fields are empty."""


class Replayer:
    """Evaluates the calls of one project, each in the workspace of its session directory."""

    def __init__(self, workspace: Workspace) -> None:
        get_context = cache(
            lambda directory: _DirectoryContext(workspace.assume_directory(directory))
        )
        self._get_session = cache(
            lambda directory, mode: _SessionReplayer(get_context(directory), mode)
        )
        self._interned_results: dict[ReplayResult, ReplayResult] = BoundedCache()

    def __call__(self, *fields: object) -> ReplayResult:
        """Evaluate the `fields` of a `ReplayKey`. Worker processes are sent plain tuples."""
        return self.evaluate_call(ReplayKey._make(fields))

    def evaluate_call(self, key: ReplayKey) -> ReplayResult:
        result = self._get_session(key.session_directory, key.mode).evaluate_call(key)
        if result not in self._interned_results:
            self._interned_results[result] = result
        return self._interned_results[result]  # so that pickle sends it once for each batch


class _DirectoryContext:
    """The state shared by the sessions of one directory, so that each command is rated once."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.get_prompting_workspace = cache(
            lambda mode: workspace.assume_mode(mode).enable_prompts()
        )
        self._get_mode_finder = cache(lambda mode: RuleFinder(self.get_prompting_workspace(mode)))

    def get_finder(self, tool: str, mode: Mode) -> RuleFinder:
        """Return the finder for `mode`. Except for PowerShell, only auto mode needs its own."""
        if mode == "auto" or tool == "PowerShell":
            return self._get_mode_finder(mode)
        return self._get_mode_finder("default")


class _SessionReplayer:
    def __init__(self, context: _DirectoryContext, mode: Mode) -> None:
        self._context = context
        self._recorded_workspace = context.workspace.assume_mode(mode)
        self._supervision = get_supervision(mode)
        # A user who leaves bypass mode is expected to keep accepting edits.
        self._prompting_mode: Mode = "acceptEdits" if self._supervision == "bypass" else mode
        self._workspace = context.get_prompting_workspace(self._prompting_mode)

    def evaluate_call(self, key: ReplayKey) -> ReplayResult:
        tool, subject = key.tool, key.subject
        client = self._workspace.client
        cwd = client.paths.select_replay_cwd(key.cwd)
        script = parse_shell(subject) if tool == "Bash" else None
        decision = client.evaluate_call(
            tool, subject, cwd, script, outside_sandbox=key.outside_sandbox, is_recorded=True
        )
        rules = tuple([part.rule for part in decision.parts if part.rule])
        if decision.verdict == "allow":
            return ReplayResult("allow", "none", self._supervision, rules)
        if decision.verdict == "deny":
            return ReplayResult("deny", "denied", self._supervision, rules)

        requirements, hook_refusal = self._evaluate_hook(key, cwd, script)
        policy = self._workspace.policy
        if (
            requirements is not None
            and policy is not None
            and not policy.find_unmet_requirements(requirements)
        ):
            return ReplayResult("allow", "none", self._supervision, rules, by_hook=True)
        if requirements and _has_expanded_secret(requirements, subject):
            requirements, hook_refusal = None, "risky command"

        missing, blockers = self._find_missing_and_blockers(
            key, decision, is_grantable=requirements is not None
        )
        return ReplayResult(
            "ask",
            self._compute_check(key, cwd, script, decision),
            self._supervision,
            rules,
            missing,
            blockers,
            requirements,
            hook_refusal,
            detail=self._resolve_detail(key.detail),
        )

    def _resolve_detail(self, requested: ReplayDetail) -> ReplayDetail:
        """Return the detail actually computed: an installed hook evaluates every call."""
        if requested == "rules" and self._workspace.policy is not None:
            return "both"
        return requested

    def _evaluate_hook(
        self, key: ReplayKey, cwd: str, script: Script | None
    ) -> tuple[Requirements | None, RefusalCause | None]:
        is_required = self._workspace.policy is not None or key.detail in ("grants", "both")
        if not script or not is_required:
            return None, None
        if key.outside_sandbox:
            return None, "set aside"
        approver = self._workspace.approver
        outcome = approver.compute_requirements(key.subject, cwd, script, key.branch, key.session)
        if isinstance(outcome, Refusal):
            return None, outcome.cause
        return outcome, None

    def _find_missing_and_blockers(
        self, key: ReplayKey, decision: Decision, *, is_grantable: bool
    ) -> tuple[tuple[MissingRule, ...], tuple[Blocker, ...]]:
        if key.detail == "verdict" or (key.detail == "grants" and is_grantable):
            return (), ()
        missing = []
        blockers = []
        finder = self._context.get_finder(key.tool, self._prompting_mode)
        with_example = key.detail in ("examples", "both")
        for part in decision.blocking_parts:
            if part.cause in (NO_RULE, OUTSIDE_PATH):
                missing.append(finder.find_for_part(key.tool, part, with_example=with_example))
            else:
                blockers.append(Blocker(part.cause, part.reason, part.construct))
        if key.outside_sandbox and self._workspace.permissions.sandbox:
            blockers.append(_SANDBOX_EXIT_BLOCKER)
        return tuple(missing), tuple(blockers)

    def _compute_check(
        self, key: ReplayKey, cwd: str, script: Script | None, decision: Decision
    ) -> Check:
        if self._supervision != "bypass":
            return get_check(decision)
        if not any(part.cause in (ASK_RULE, PROTECTED_PATH) for part in decision.parts):
            return "none"
        actual = self._recorded_workspace.client.evaluate_call(
            key.tool,
            key.subject,
            cwd,
            script,
            outside_sandbox=key.outside_sandbox,
            is_recorded=True,
        )
        return get_check(actual)


def _has_expanded_secret(requirements: Requirements, command: str) -> bool:
    """Return whether a variable carries a secret of `command` into a grant for `requirements`.

    Such a grant must not be offered. Without its assignment, the value is no longer detected.
    """
    if "$" not in command or "=" not in command:
        return False
    text = "\n".join(filter(None, (requirement.grant.subject for requirement in requirements)))
    return bool(text) and mask_secrets(text, command) != mask_secrets(text)
