"""The input and output types of the permission evaluator."""

from collections.abc import Iterable
from typing import Final, Literal

from allowminer.claude_code.rules import RULE_KINDS, Rule, Verdict
from allowminer.named_tuple import NamedTuple
from allowminer.shell.syntax import Command

type Mode = Literal["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"]
MODES: tuple[Mode, ...] = ("default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions")

# Why a part is allowed or not.
type Cause = Literal[
    "rule",
    "read-only",
    "mode",
    "sandbox",
    "hook",
    "no rule",
    "ask rule",
    "deny rule",
    "outside path",
    "file write",
    "protected path",
    "shell construct",
]
BY_RULE: Final = "rule"
READ_ONLY: Final = "read-only"
BY_MODE: Final = "mode"
BY_SANDBOX: Final = "sandbox"
BY_HOOK: Final = "hook"
NO_RULE: Final = "no rule"
ASK_RULE: Final = "ask rule"
DENY_RULE: Final = "deny rule"
OUTSIDE_PATH: Final = "outside path"
FILE_WRITE: Final = "file write"
PROTECTED_PATH: Final = "protected path"
SHELL_CONSTRUCT: Final = "shell construct"

# The category of shell syntax that makes the client prompt.
type Construct = Literal["cd", "here-document", "variable", "substitution", "background", "other"]
type Access = Literal["read", "write", "remove"]
type Arbiter = Literal["person", "classifier"]

_CAUSE_BY_KIND: dict[Verdict, Cause] = {"allow": BY_RULE, "ask": ASK_RULE, "deny": DENY_RULE}


class SandboxSettings(NamedTuple):
    """The settings of an enabled sandbox."""

    auto_allow: bool = False  # a sandboxed command needs no rule
    allows_retry: bool = True  # a call may ask to run outside the sandbox
    excluded_commands: tuple[str, ...] = ()
    allowed_domains: tuple[str, ...] = ()
    denied_domains: tuple[str, ...] = ()
    managed_domains_only: bool = False


class Permissions(NamedTuple):
    """The effective permissions of the sessions that start in `root`."""

    root: str  # the session's initial working directory
    home: str
    rules: tuple[Rule, ...] = ()
    directories: tuple[str, ...] = ()  # working directories besides the root
    mode: Mode = "default"
    switches: frozenset[str] = frozenset()  # the `permissions` keys that are set to true
    transcript_directory: str = ""  # the client's transcripts and memory for this project
    temp_directory: str = ""  # its task output and scratch files for this project
    classifies_shell: bool = False  # auto mode suspends every allow rule for a shell
    sandbox: SandboxSettings | None = None

    @property
    def accepts_edits(self) -> bool:
        """Whether files in the working directories can be changed without a rule."""
        return self.mode in ("acceptEdits", "auto")

    def add_rules(self, rules: list[Rule]) -> Permissions:
        return self._replace(rules=(*self.rules, *rules))


class DecisionPart(NamedTuple):
    """The result of one check by the client: of a command, a path or a shell construct."""

    text: str
    verdict: Verdict
    cause: Cause
    reason: str
    rule: Rule | None = None
    command: Command | None = None
    path: str = ""
    access: Access | None = None
    construct: Construct | None = None  # set where the cause is a shell construct


class Decision(NamedTuple):
    verdict: Verdict
    parts: list[DecisionPart]
    arbiter: Arbiter | None = None  # who is asked, where the verdict is `ask`

    @property
    def blocking_parts(self) -> list[DecisionPart]:
        return [part for part in self.parts if part.verdict != "allow"]


def make_rule_part(text: str, rule: Rule, command: Command | None = None) -> DecisionPart:
    cause = _CAUSE_BY_KIND[rule.kind]
    return DecisionPart(
        text, rule.kind, cause, f"matches {rule.kind} rule {rule.text}", rule, command
    )


def make_construct_part(text: str, reason: str, kind: Construct = "other") -> DecisionPart:
    return DecisionPart(text, "ask", SHELL_CONSTRUCT, reason, construct=kind)


def select_strictest_rule(rules: Iterable[Rule]) -> Rule | None:
    """Return the deciding one of the matching `rules`: deny, then ask, then allow."""
    return min(rules, key=lambda rule: RULE_KINDS.index(rule.kind), default=None)
