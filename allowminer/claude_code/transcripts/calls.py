"""The data model of a history: tool calls and their outcomes."""

from typing import Literal

import msgspec

Outcome = Literal["ran", "rejected", "blocked", "unknown"]
Decider = Literal["person", "rule", "hook", "classifier", "mode", ""]
# Evidence that a directory contained a project. See docs/history.md.
MatchSignal = Literal["name", "files", "branch", "commits", "remote", "worktree add"]

COMMAND_TOOLS = frozenset(["Bash", "Monitor", "PowerShell"])
FILE_TOOLS = frozenset(["Read", "Edit", "Write", "MultiEdit", "NotebookEdit", "Grep", "Glob"])


class ToolCall(msgspec.Struct, frozen=True, gc=False):
    id: str
    tool: str
    subject: str
    """What a rule is matched against: the command, path, URL or skill name.

    It is empty for WebSearch and MCP tools.
    """
    cwd: str
    session: str
    time: float
    """Seconds since the epoch."""
    mode: str
    """The permission mode last named before the call, so an estimate. Empty if none was."""
    outcome: Outcome
    """A person `rejected` it, or a rule, hook, classifier or headless client `blocked` it."""
    decider: Decider
    """Empty where the transcript does not say. The client's own allowances count as a `rule`."""
    session_directory: str = ""
    """The directory that its session started in, mapped to its current path on this machine."""
    branch: str = ""
    """The git branch of the session at the time. Empty outside git and on a detached HEAD."""
    outside_sandbox: bool = False
    """Whether Claude asked to run the command without the sandbox."""
    blocked_hosts: tuple[str, ...] = ()
    """The hosts that the sandbox kept the command from reaching."""
    refusal: str = ""
    """The reason that auto mode's classifier gave, if it refused the call."""
    unexplained_stop: bool = False
    """Whether this rejection may be Esc on a running command, and no answer to a prompt.

    Older clients record both alike, unless the person typed a reason. It was an interruption if the
    call cannot have prompted.
    """
    safeguard_reason: str = ""
    """The reason that allowminer's hook gave, if it asked before the call."""
    duration: float | None = None
    """Seconds from the call to its result, with any prompt. Set if it ran and has a `decider`."""
    start_delay: float | None = None
    """The part of `duration` before the call started to run, where the client recorded that."""


class AmbiguousMatch(msgspec.Struct, frozen=True):
    """A directory that may have contained the project. Its sessions are not in the history."""

    directory: str
    """Where the sessions started, as they record it."""
    transcript_directory: str
    """The directory that their transcripts are in."""
    session_count: int
    signals: tuple[MatchSignal, ...]


class History(msgspec.Struct, frozen=True):
    calls: list[ToolCall]
    """In order of time, each id once."""
    file_count: int
    """How many transcripts were read."""
    damaged_count: int
    """How many lines were skipped. A file that cannot be read counts as one."""
    checkouts: tuple[str, ...] = ()
    """Every directory that has contained this project, even if deleted or on another machine."""
    ambiguous_matches: tuple[AmbiguousMatch, ...] = ()
