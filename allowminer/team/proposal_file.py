"""The proposal file, which holds rules, grants and counts. See docs/reference.md."""

import os
from collections.abc import Iterable
from datetime import datetime
from typing import Annotated, NamedTuple

import msgspec

from allowminer.errors import UserError
from allowminer.grants.team_grants import MAX_LINE_COUNT
from allowminer.storage import jsonfile
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Set

VERSION = 2
RULES_ONLY_VERSION = 1  # for a proposal without grants, which older releases can read
GRANT_KEYS = ("grants", "rejected_grants")
MAX_RULES = 1000
MAX_NARROWER = 3
MAX_REASON_LENGTH = 1000

Count = Annotated[int, msgspec.Meta(ge=0, le=10_000_000)]
Text = Annotated[str, msgspec.Meta(max_length=2000)]


class ProposedEntry(msgspec.Struct, frozen=True, omit_defaults=True):
    text: Text = msgspec.field(name="rule")
    calls: Count = 0
    sessions: Count = 0
    approved: Count = 0
    unattended: Count = 0
    prompts_removed: Count = 0
    saved: bool = False
    """Whether it comes from the author's local file or policy."""
    narrower: Annotated[tuple[Text, ...], msgspec.Meta(max_length=MAX_NARROWER)] = ()
    """Narrower rules that between them allow all of the author's calls."""


class ProposedGrant(ProposedEntry, frozen=True):
    text: Text = msgspec.field(name="grant")


class Rejection(msgspec.Struct, frozen=True):
    text: Text = msgspec.field(name="rule")
    calls: Count


class GrantRejection(Rejection, frozen=True):
    text: Text = msgspec.field(name="grant")


class Proposal(msgspec.Struct, frozen=True):
    author: Annotated[str, msgspec.Meta(min_length=1, max_length=64)]
    created: Annotated[datetime, msgspec.Meta(tz=True)]
    rules: Annotated[tuple[ProposedEntry, ...], msgspec.Meta(max_length=MAX_RULES)]
    rejections: Annotated[tuple[Rejection, ...], msgspec.Meta(max_length=MAX_RULES)] = ()
    reason: Annotated[str, msgspec.Meta(max_length=MAX_REASON_LENGTH)] = ""
    grants: Annotated[tuple[ProposedGrant, ...], msgspec.Meta(max_length=MAX_LINE_COUNT)] = ()
    rejected_grants: Annotated[
        tuple[GrantRejection, ...], msgspec.Meta(max_length=MAX_LINE_COUNT)
    ] = ()

    @property
    def has_grants(self) -> bool:
        return bool(self.grants or self.rejected_grants)


class ReceivedProposal(NamedTuple):
    name: str  # of the file, which is all that a reviewer knows of its author
    proposal: Proposal


def read_proposal(path: str) -> Proposal:
    """Return the proposal at `path`, without unknown keys such as a claimed risk or guard."""
    if not os.path.isfile(path):
        raise UserError(f"{path} is not a file.")
    try:
        return msgspec.convert(jsonfile.load_versioned(path, VERSION), Proposal)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise UserError(f"{path} is not a valid proposal: {error}.") from None


class SupersededProposal(NamedTuple):
    """A proposal that does not count, because its author has made a newer one."""

    name: str
    newer: str


def read_proposals(paths: Iterable[str]) -> tuple[list[ReceivedProposal], list[SupersededProposal]]:
    """Return the newest proposal of each author, and the superseded ones."""
    paths = list(dict.fromkeys(paths))
    names = [os.path.basename(path) for path in paths]
    if len(set(names)) < len(names):
        names = paths
    received = list(map(ReceivedProposal, names, map(read_proposal, paths), strict=True))
    newest: dict[str, ReceivedProposal] = {}
    for entry in received:
        author = entry.proposal.author
        newest[author] = max(newest.get(author, entry), entry, key=_get_recency_key)
    superseded = [
        SupersededProposal(entry.name, newest[entry.proposal.author].name)
        for entry in received
        if entry is not newest[entry.proposal.author]
    ]
    return list(newest.values()), superseded


def _get_recency_key(entry: ReceivedProposal) -> tuple[float, str]:
    """Order by creation time, then by content, so that the order of the files is irrelevant."""
    return entry.proposal.created.timestamp(), repr(entry.proposal)


def check_destination(path: str) -> None:
    """Raise UserError if `path` is a non-empty file other than a proposal, like `package.json`."""
    is_empty_file = os.path.isfile(path) and os.path.getsize(path) == 0
    if is_empty_file or not os.path.exists(path):
        return
    try:
        read_proposal(path)
    except UserError:
        raise UserError(f"{path} exists and is not a proposal. Choose another name.") from None


def encode_proposal(proposal: Proposal) -> dict[str, object]:
    """Return the content of the file, in the oldest version that can hold `proposal`."""
    content = msgspec.to_builtins(proposal)
    if proposal.has_grants:
        return {"version": VERSION, **content}
    return {"version": RULES_ONLY_VERSION} | {
        key: value for key, value in content.items() if key not in GRANT_KEYS
    }


def build_proposal_change(path: str, proposal: Proposal) -> FileChange:
    """Return the change that writes `proposal` to `path`, and clears the grants of an older one."""
    cleared: dict[str, object] = {
        key: [] for key in jsonfile.load_object(path) if key in GRANT_KEYS
    }
    patches = [Set((key,), value) for key, value in (cleared | encode_proposal(proposal)).items()]
    return FileChange(os.path.abspath(path), tuple(patches))
