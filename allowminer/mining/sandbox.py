"""Suggestions for users who run commands in the client's sandbox."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace

from allowminer.claude_code.permissions.sandbox import (
    RETRY_GUARD,
    can_reach_host,
    is_retry_unguarded,
)
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.storage.editor import FileChange
from allowminer.storage.splice import Add
from allowminer.workspace import Workspace

_HOSTS_KEY = ("sandbox", "network", "allowedDomains")


@dataclass(frozen=True)
class BlockedHost:
    """A host that the sandbox blocked. Allowing one is never preselected."""

    host: str
    calls: int
    selected: bool = False


def add_retry_guard(workspace: Workspace, offer: SuggestedRule) -> SuggestedRule:
    if offer.rule.tool != "Bash" or not is_retry_unguarded(workspace.permissions):
        return offer
    uses = (*offer.guarded_uses, "leaves the sandbox")
    return replace(offer, guards=(*offer.guards, RETRY_GUARD), guarded_uses=uses)


def find_blocked_hosts(workspace: Workspace, calls: Iterable[ToolCall]) -> list[BlockedHost]:
    """Return the hosts blocked in `calls` that are still unreachable, most frequent first."""
    counts = Counter(host for call in calls for host in set(call.blocked_hosts))
    hosts = [host for host in counts if re.fullmatch(r"[\w.-]+", host)]
    blocked = [host for host in hosts if not can_reach_host(host, workspace.permissions)]
    blocked.sort(key=lambda host: (-counts[host], host))
    return [BlockedHost(host, counts[host]) for host in blocked]


def plan_allowed_hosts(workspace: Workspace, hosts: Iterable[BlockedHost]) -> list[FileChange]:
    path = workspace.settings.get_file("local").source.path
    return [FileChange(path, (Add(_HOSTS_KEY, blocked.host),)) for blocked in hosts]
