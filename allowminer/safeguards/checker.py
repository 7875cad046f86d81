"""Finds what a Bash call would destroy or expose, so that the hook can ask first."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from allowminer.analysis.analyzer import Analyzer
from allowminer.analysis.result import (
    AnalysisContext,
    AnalysisResult,
    ExecutedCommand,
    flatten_commands,
    mask_placeholders,
)
from allowminer.evidence.call import BashCall, get_category, get_command_name
from allowminer.evidence.errors import GitError, GitTimeoutError, UnsafePathError
from allowminer.grants.approver import Approver
from allowminer.grants.policy import Policy
from allowminer.named_tuple import NamedTuple
from allowminer.path_utils import to_posix_path
lazy from allowminer.evidence.branch_ownership import find_push_losses
lazy from allowminer.evidence.git_hooks import find_git_hooks
lazy from allowminer.evidence.git_losses import find_git_losses
lazy from allowminer.evidence.secret_content import iter_published_secrets
lazy from allowminer.redaction import mask_secrets
lazy from allowminer.safeguards.files import find_destroyed_files
lazy from allowminer.safeguards.limits import find_broken_limits
lazy from allowminer.safeguards.possible_losses import find_possible_losses, may_destroy_data
lazy from allowminer.safeguards.services import find_service_losses

MAX_HAZARDS = 3  # the search ends there, which bounds its time and the length of the prompt
MAX_PHRASE_LENGTH = 300
DENIAL_ADVICE = (
    "\nBypass mode shows no prompt for a command that writes to a protected path, so it was denied."
    " Ask the user to run it, or to leave bypass mode."
)
POSSIBLE_LOSS = "possible-data-loss"  # only in a replay, where the state of the files is unknown

# Returns a phrase for each thing that a command puts at stake.
type Finder = Callable[[ExecutedCommand, BashCall], Iterable[str]]
# Returns the finders that can apply to a command, each with the kind of its hazards.
type FinderSelector = Callable[[ExecutedCommand], Iterable[tuple[str, Finder]]]
type ProgressCallback = Callable[[Sequence[Hazard]], object]


class Hazard(NamedTuple):
    kind: str  # the subject of an `ask-before` line, "restriction" or `POSSIBLE_LOSS`
    phrase: str  # a predicate with secrets masked: "would discard 2 uncommitted lines in a.py"


class SafeguardChecker:
    """Applies the safeguards that `policy` turns on.

    It reports positive evidence, or a destructive command whose evidence timed out.
    """

    def __init__(self, approver: Approver, policy: Policy, *, check_filesystem: bool) -> None:
        self._approver = approver
        self._policy = policy
        self._safeguards = policy.safeguards
        self._check_filesystem = check_filesystem

    def find_hazards(
        self,
        text: str,
        cwd: str,
        session: str | None = None,
        transcript_path: str | None = None,
        branch: str | None = None,
        *,
        includes_possible: bool = False,
        on_progress: ProgressCallback = lambda _: None,
    ) -> list[Hazard]:
        """Return why the hook asks before the shell text `text`. See `BashCall` for the rest.

        With `includes_possible`, a call with no such reason yields its possible losses instead.
        `on_progress` receives the hazards to report if the caller cannot wait for the result.
        """
        if not self._safeguards:
            return []
        context = AnalysisContext(to_posix_path(cwd), self._check_filesystem)
        call = self._approver.build_call(
            AnalysisResult((), ()), cwd, branch, session, transcript_path
        )
        analyzer = self._approver.analyzer
        asks_on_timeout = self._check_filesystem and "data-loss" in self._safeguards
        search = _HazardSearch(text, analyzer, on_progress, asks_on_timeout=asks_on_timeout)
        analysis = analyzer.analyze(text, context, on_command=partial(search.note_command, call))
        call = call._replace(analysis=analysis)
        search.run_finders(call, self._select_finders)
        # Last, so that the limits of a repository cannot delay another hazard past the timeout.
        if not search.hazards and self._policy.limits:
            search.run_finders(call, lambda _: [("restriction", self._find_broken_limits)])
        if not search.hazards and includes_possible:
            search.run_finders(call, lambda _: [(POSSIBLE_LOSS, find_possible_losses)])
        return search.hazards or (search.unchecked_losses if search.has_git_timeout else [])

    def _select_finders(self, command: ExecutedCommand) -> Iterator[tuple[str, Finder]]:
        """Yield the finders that can apply to `command`. Each import delays the hook."""
        has_effects = command.residual_risk.risk != "read"
        if "data-loss" in self._safeguards:
            if _may_change_state(command):
                yield "data-loss", find_destroyed_files
            if has_effects and get_category(command) in ("git", "forge"):
                yield "data-loss", find_git_losses
            if has_effects and "push" in command.words:
                yield "data-loss", find_push_losses
            if not command.residual_risk.is_safe:
                yield "data-loss", find_service_losses
        if "secret-exposure" in self._safeguards and (has_effects or command.requests):
            yield "secret-exposure", iter_published_secrets
        yield "restriction", self._find_bypassed_rules

    def _find_bypassed_rules(self, command: ExecutedCommand, call: BashCall) -> list[str]:
        reason = self._approver.find_unenforced_restriction(command, call)
        return [f"would bypass one of your rules: {reason}"] if reason else []

    def _find_broken_limits(self, command: ExecutedCommand, call: BashCall) -> list[str]:
        return find_broken_limits(self._policy.limits, command, call, self._approver.analyzer)


class _HazardSearch:
    """The hazards found so far in the shell text `text`, and the result if a timeout ends it."""

    def __init__(
        self, text: str, analyzer: Analyzer, on_progress: ProgressCallback, *, asks_on_timeout: bool
    ) -> None:
        self._text = text
        self._analyzer = analyzer
        self._on_progress = on_progress
        self._asks_on_timeout = asks_on_timeout
        self.hazards: list[Hazard] = []
        self.unchecked_losses: list[Hazard] = []  # for the first destructive command, if any
        self.has_git_timeout = False

    def note_command(self, call: BashCall, parent: ExecutedCommand) -> None:
        """Set `unchecked_losses` if `parent` or a command of its scripts may destroy data."""
        if not self._asks_on_timeout or self.unchecked_losses:
            return
        for command in filter(_may_change_state, flatten_commands([parent])):
            try:
                is_destructive = may_destroy_data(command, call)
            except GitError, OSError:
                continue
            if is_destructive:
                name = get_command_name(command)  # from the catalog, so it holds no secret
                subject = f"may destroy data with `{name}`" if name else "may destroy data"
                phrase = f"{subject}, which could not be checked in time"
                self.unchecked_losses = [Hazard("data-loss", phrase)]
                self._on_progress(self.hazards or self.unchecked_losses)
                return

    def run_finders(self, call: BashCall, select_finders: FinderSelector) -> None:
        """Add the first hazards of `call` to `hazards`, with their secrets masked."""
        for kind, phrase in self._iter_hazards(call, select_finders):
            phrase = mask_secrets(mask_placeholders(phrase), self._text)[:MAX_PHRASE_LENGTH]
            if (hazard := Hazard(kind, phrase)) not in self.hazards:
                self.hazards.append(hazard)
                self._on_progress(self.hazards)
            if len(self.hazards) == MAX_HAZARDS:
                break

    def _iter_hazards(
        self, call: BashCall, select_finders: FinderSelector, active_hooks: tuple[str, ...] = ()
    ) -> Iterator[Hazard]:
        """Yield the hazards of `call`, which runs inside the git hooks `active_hooks`."""
        for command in call.analysis.iter_commands():
            origin = f" (through {command.sources[-1].name})" if _is_in_script(command) else ""
            if active_hooks:
                origin = f" (through the git hook {active_hooks[-1]})"
            for kind, finder in select_finders(command):
                for phrase in self._run_query(finder, command, call):
                    yield Hazard(kind, phrase + origin)
            if get_category(command) != "git" or command.residual_risk.risk == "read":
                continue
            find_hooks = partial(find_git_hooks, analyzer=self._analyzer)
            for hook in self._run_query(find_hooks, command, call):
                if hook.name not in active_hooks:
                    for hook_command in hook.call.analysis.commands:
                        self.note_command(hook.call, hook_command)
                    yield from self._iter_hazards(
                        hook.call, select_finders, (*active_hooks, hook.name)
                    )

    def _run_query[Item](
        self,
        query: Callable[[ExecutedCommand, BashCall], Iterable[Item]],
        command: ExecutedCommand,
        call: BashCall,
    ) -> Iterator[Item]:
        """Yield the items of `query` until it fails, since a failure is no evidence."""
        try:
            yield from query(command, call)
        except (GitError, UnsafePathError, OSError) as error:
            self.has_git_timeout |= isinstance(error, GitTimeoutError)


def format_reason(hazards: Sequence[Hazard]) -> str:
    """Return the sentence that the prompt shows for `hazards`."""
    return f"This command {'; it '.join(hazard.phrase for hazard in hazards)}."


def parse_reason(reason: str) -> list[Hazard]:
    """Return the hazards in `reason`, a sentence from `format_reason`."""
    hazards = []
    sentence = reason.removesuffix(DENIAL_ADVICE)
    for phrase in sentence.removeprefix("This command ").removesuffix(".").split("; it "):
        kind = "data-loss"
        if re.match(r"would (?:stage|commit|push|post|upload) ", phrase):
            kind = "secret-exposure"
        elif re.match(r"would (?:bypass|do what) ", phrase):
            kind = "restriction"
        hazards.append(Hazard(kind, mask_secrets(phrase)[:MAX_PHRASE_LENGTH]))
    return hazards


def _may_change_state(command: ExecutedCommand) -> bool:
    has_effects = command.residual_risk.risk != "read"
    return has_effects or any(use.access in ("write", "remove") for use in command.paths)


def _is_in_script(command: ExecutedCommand) -> bool:
    return bool(command.sources) and command.sources[-1].kind != "inline"
