"""What a policy must grant for the hook to approve a command, or why no policy could."""

from typing import Literal

from allowminer.grants.grant import ANY_OPTION, SPECS, Grant
from allowminer.named_tuple import NamedTuple
lazy from allowminer.grants.shape_patterns import WORDS, match_pattern, may_match_command


class ProgramShape(NamedTuple):
    """A call of an unknown program, with placeholders such as `NUMBER` for its data."""

    command: str  # the program, subcommand words and operands: `acme jobs show NUMBER`
    options: frozenset[str]  # each with its value: `--limit NUMBER`, `DRY_RUN=1`
    # The program, if it parses its own subcommands. A script or a task may ignore `--help`.
    help_prefix: str = ""
    exact_shape: ProgramShape | None = None  # of a wrapper's call, with the words of its `COMMAND`

    @property
    def text(self) -> str:
        return " ".join([self.command, *sorted(self.options)])

    def is_covered_by(self, grant: Grant) -> bool:
        """Return whether the `run-program` line `grant` requires or permits exactly these words."""
        subject = grant.subject or ""
        if self.exact_shape and self.exact_shape.is_covered_by(grant):
            return True
        if not may_match_command(subject, self.command) or (
            WORDS in subject and not self.help_prefix
        ):
            return False
        required = frozenset(
            option
            for option in self.options
            if not any(match_pattern(optional, option) for optional in grant.options)
        )
        return match_pattern(subject, self._replace(options=required).text)


class Requirement(NamedTuple):
    """One effect of a command, with the kind of grant that covers it."""

    kind: str  # a key of `SPECS`
    subject: str | None = None  # the script, program, setting, host, directory, remote or category
    command: str | None = None  # the name of the command with this effect: `git commit`
    # These are set for a command that is rated safe, which a `run` grant may cover instead.
    options: frozenset[str] | None = None
    wider_grant: Grant | None = None  # an optional grant that covers it too
    offered_subject: str | None = None  # the subject of the grant to offer, if wider
    branch: str | None = None  # the branch that a push changes at the remote `subject`
    has_default_subject: bool = False  # so a line that names no subject covers it
    shape: ProgramShape | None = None  # set if a `run-program` grant may cover it
    offered_options: tuple[str, ...] = ()  # the optional options of the grant to offer
    # A replay lacks what decides it. It counts for offering the grant, but no grant covers it.
    is_undecided: bool = False

    @property
    def grant(self) -> Grant:
        """The grant to offer for it."""
        if self.kind == "run":
            return Grant("run", self.subject or self.command, (ANY_OPTION,))
        if SPECS[self.kind].requires_subject or SPECS[self.kind].default_subject:
            return Grant(self.kind, self.offered_subject or self.subject, self.offered_options)
        return Grant(self.kind)


type Requirements = frozenset[Requirement]

type RefusalCause = Literal[
    "not understood",  # part of the text, or a value in it, cannot be analyzed
    "risky command",  # no grant covers a command of this risk
    "path",  # it reads or writes a forbidden path
    "restriction",  # an ask or deny rule applies
    "out of bounds",  # a grant exists for such commands, and this one exceeds it
    "set aside",  # the settings or the mode leave the decision to the client
]


class Refusal(NamedTuple):
    """The reason that the hook approves a command under no policy."""

    cause: RefusalCause
    reason: str  # printed after "The hook stays silent: "


class ApprovalRefusedError(Exception):
    """Aborts the checks of a command with a `Refusal`."""

    def __init__(self, cause: RefusalCause, reason: str) -> None:
        super().__init__(reason)
        self.refusal = Refusal(cause, reason)


def make_out_of_bounds_error(description: str) -> ApprovalRefusedError:
    return ApprovalRefusedError("out of bounds", f"no grant covers {description}")
