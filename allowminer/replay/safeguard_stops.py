"""Finds the past calls that the safeguards stopped, would stop, or might stop."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Literal, NamedTuple

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.grant import SAFEGUARD_SUBJECTS, Grant
from allowminer.lazy_regex import compile_lazily
from allowminer.parallel import parallel_starmap
from allowminer.replay.sessions import MIN_PARALLEL_CHARACTERS
from allowminer.safeguards.checker import POSSIBLE_LOSS, Hazard, SafeguardChecker, parse_reason
from allowminer.workspace import Workspace

MAX_ANALYZED_COMMANDS = 500  # the latest distinct ones that pass each prefilter
MAX_SCANNED_CALLS = 20_000

ALL_SAFEGUARDS = tuple(Grant("ask-before", subject) for subject in SAFEGUARD_SUBJECTS)

# Analyzing every call would double the time of a replay.
_CANDIDATE = compile_lazily(
    r"\b(?:push|gist|scp|reset|[dD]rop\w*|delete|destroy|terminate|purge|flush\w*|FLUSH\w*|down"
    r"|downgrade|prune|remove|uninstall|wipe|fresh|db|e2e|psql|mysql|mariadb|sqlite3|mongosh"
    r"|(?:volume|s3|storage|gsutil) r[mb])\b|(?:^| )(?:--data|--form|--body|--upload-file)| @\S"
    r"|\brm .*(?:~|HOME)"
)
_STATE_CANDIDATE = compile_lazily(
    r"\b(?:rm|unlink|shred|truncate|restore|clean|stash clear|branch -D)\b|--abort"
    r"|\b(?:checkout|switch) (?:[^;&|\n]* )?(?:--?(?:f|force|discard-changes|B|C)? |\.|\S+\.[a-z])"
    r"|\b(?:cp|mv) [^;&|\n]*\.env\b"
)

# The transcript has the hook's reason, the text shows the harm, or the files at the time decide.
type StopBasis = Literal["recorded", "text", "state"]


class SafeguardStop(NamedTuple):
    call: ToolCall
    hazards: list[Hazard]
    basis: StopBasis


def split_stops(stops: Sequence[SafeguardStop]) -> tuple[list[SafeguardStop], list[SafeguardStop]]:
    """Return the certain ones of `stops`, and those that depend on the state of the files."""
    return (
        [stop for stop in stops if stop.basis != "state"],
        [stop for stop in stops if stop.basis == "state"],
    )


def find_safeguard_stops(workspace: Workspace, calls: Sequence[ToolCall]) -> list[SafeguardStop]:
    """Return those of `calls` that a safeguard stopped, would or might stop, latest first."""
    calls = [
        call
        for call in reversed(calls[-MAX_SCANNED_CALLS:])
        if call.safeguard_reason or (call.tool == "Bash" and call.outcome != "blocked")
    ]
    directories_by_key = _select_commands(workspace, calls)
    results = parallel_starmap(
        partial(_HazardFinder, workspace),
        [(*key, directory) for key, directory in directories_by_key.items()],
        is_expensive=sum(len(key.text) for key in directories_by_key) > MIN_PARALLEL_CHARACTERS,
    )
    hazards_by_key = dict(zip(directories_by_key, results, strict=True))
    stops = []
    for call in calls:
        if call.safeguard_reason:
            stops.append(SafeguardStop(call, parse_reason(call.safeguard_reason), "recorded"))
        elif hazards := hazards_by_key.get(_make_key(workspace, call)):
            is_possible = hazards[0].kind == POSSIBLE_LOSS
            stops.append(SafeguardStop(call, hazards, "state" if is_possible else "text"))
    return stops


class _CommandKey(NamedTuple):
    text: str
    cwd: str
    branch: str


def _make_key(workspace: Workspace, call: ToolCall) -> _CommandKey:
    return _CommandKey(call.subject, call.cwd or workspace.session_directory, call.branch)


def _select_commands(workspace: Workspace, calls: Sequence[ToolCall]) -> dict[_CommandKey, str]:
    """Return the first distinct commands that pass each prefilter, with their session directory."""
    directories_by_key: dict[_CommandKey, str] = {}
    capacities = dict.fromkeys((_CANDIDATE, _STATE_CANDIDATE), MAX_ANALYZED_COMMANDS)
    for call in calls:
        if call.safeguard_reason or (key := _make_key(workspace, call)) in directories_by_key:
            continue
        for prefilter, capacity in capacities.items():
            if capacity and prefilter.search(call.subject):
                capacities[prefilter] -= 1
                directories_by_key[key] = call.session_directory
                break
    return directories_by_key


class _HazardFinder:
    """Applies every safeguard to past commands, each in the workspace of its session directory."""

    def __init__(self, workspace: Workspace) -> None:
        policy = workspace.stored_policy.add_grants(ALL_SAFEGUARDS)
        self._get_checker = cache(
            lambda directory: SafeguardChecker(
                workspace.assume_directory(directory).approver, policy, check_filesystem=False
            )
        )

    def __call__(self, text: str, cwd: str, branch: str, directory: str) -> list[Hazard]:
        checker: SafeguardChecker = self._get_checker(directory)
        return checker.find_hazards(text, cwd, branch=branch, includes_possible=True)
