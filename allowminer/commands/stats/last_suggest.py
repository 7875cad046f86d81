"""Measures the last `suggest` by replaying the same calls with and without its changes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from allowminer.commands.stats.counts import UncoveredCounts, tabulate_checks
from allowminer.replay.last_suggest import find_last_suggest
from allowminer.replay.prompts import UncoveredCalls
from allowminer.replay.sessions import ReplayedCall, replay_calls
from allowminer.storage.backups import Backup
from allowminer.workspace import Workspace


class SuggestEffect(NamedTuple):
    project: str
    time: float
    rules_added: int
    rules_removed: int
    has_hook_changed: bool  # it was installed, or its policy changed
    uses_later_calls: bool  # or else, as none was made since, on those of the whole period
    call_count: int
    before: UncoveredCounts
    after: UncoveredCounts


def measure_last_suggest(
    uncovered: UncoveredCalls, backups: Iterable[Backup]
) -> SuggestEffect | None:
    """Return the effect of the last `suggest` in `backups` (newest first), or None."""
    current = uncovered.workspace
    last_write = find_last_suggest(current, backups)
    if last_write is None:
        return None
    later_calls = last_write.select_later_calls(uncovered.replayed)
    measured = later_calls or [item for item in uncovered.replayed if item.call.outcome == "ran"]
    affected, unaffected = _partition_affected(measured, last_write.baseline, current)
    replayed_before = replay_calls(last_write.baseline, [item.call for item in affected], "verdict")
    unchanged = _count_uncovered(unaffected)
    old, new = _collect_entries(last_write.baseline), _collect_entries(current)
    return SuggestEffect(
        project=current.session_directory,
        time=last_write.time,
        rules_added=len(new - old),
        rules_removed=len(old - new),
        has_hook_changed=_collect_grants(last_write.baseline) != _collect_grants(current),
        uses_later_calls=bool(later_calls),
        call_count=len(measured),
        before=unchanged + _count_uncovered(replayed_before),
        after=unchanged + _count_uncovered(affected),
    )


def _partition_affected(
    replayed: Sequence[ReplayedCall], previous: Workspace, current: Workspace
) -> tuple[list[ReplayedCall], list[ReplayedCall]]:
    """Return the calls that the write may have decided, and those that need no second replay."""
    old_rules = set(previous.permissions.rules)
    new_rules = set(current.permissions.rules)
    with_new_rules = previous.permissions._replace(rules=current.permissions.rules)
    if old_rules - new_rules or with_new_rules != current.permissions:
        return list(replayed), []
    added = {rule.text for rule in new_rules - old_rules}
    is_hook_new = _collect_grants(previous) != _collect_grants(current)
    affected = []
    unaffected = []
    for item in replayed:
        result = item.result
        depends_on_hook = is_hook_new and (result.by_hook or result.hook_requirements is not None)
        if depends_on_hook or any(rule.text in added for rule in result.rules):
            affected.append(item)
        else:
            unaffected.append(item)
    return affected, unaffected


def _count_uncovered(replayed: Iterable[ReplayedCall]) -> UncoveredCounts:
    checks = [result.check for _, result in replayed if result.verdict == "ask"]
    return tabulate_checks(Counter(checks))


def _collect_entries(workspace: Workspace) -> set[object]:
    return {*workspace.permissions.rules, *workspace.permissions.directories}


def _collect_grants(workspace: Workspace) -> set[object] | None:
    if workspace.policy is None:
        return None
    return set(workspace.policy.grants)
