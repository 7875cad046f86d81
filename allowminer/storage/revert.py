"""Three-way reversal of one write to a JSON text, preserving later changes."""

from collections import Counter
from collections.abc import Sequence

from allowminer.storage.jsontree import JsonContainer, JsonDocument, JsonEntry


def revert_change(before: str, after: str, current: str) -> str:
    """Return `current` without the change from `before` to `after`. Each must be valid or blank."""
    document = JsonDocument(current)
    old = JsonDocument(before).root
    # Later entries of allowminer's own files depend on the format version, so it stays.
    _revert_object(old, JsonDocument(after).root, document.root, preserved_keys=["version"])
    return document.render()


def _revert_object(
    before: JsonContainer | None,
    after: JsonContainer,
    current: JsonContainer,
    preserved_keys: Sequence[str] = (),
) -> None:
    old_entries = {entry.name: entry for entry in _list_entries(before)}
    for name in dict.fromkeys([*old_entries, *(entry.name for entry in after.entries)]):
        old = old_entries.get(name)
        new = after.get_member(name)
        if name in preserved_keys or _serialize_entry(old) == _serialize_entry(new):
            continue
        old_child = _parse_child(before, old)
        new_child = _parse_child(after, new)
        if new_child and (old is None or (old_child and old_child.is_list == new_child.is_list)):
            _revert_child(old_child, new_child, current, name)
        elif _serialize_entry(current.get_member(name)) == _serialize_entry(new):
            _restore_member(old, current, name)


def _revert_child(
    before: JsonContainer | None, after: JsonContainer, parent: JsonContainer, name: str
) -> None:
    member = parent.get_member(name)
    current = parent.parse_child(member or parent.append_empty(name, is_list=after.is_list))
    if current is None or current.is_list != after.is_list:
        return
    if current.is_list:
        _revert_list(before, after, current)
    else:
        _revert_object(before, after, current)
    if (before is None or member is None) and current.is_empty():
        _restore_member(None, parent, name)


def _revert_list(
    before: JsonContainer | None, after: JsonContainer, current: JsonContainer
) -> None:
    old, new, present = (
        _index_occurrences(before),
        _index_occurrences(after),
        _index_occurrences(current),
    )
    for added in new.keys() - old.keys():
        if added in present:
            present[added].is_removed = True
    runs: dict[JsonEntry | None, list[JsonEntry]] = {}
    predecessor = None
    for key, entry in old.items():
        first_occurrence = (key[0], 1)
        if key in present:
            predecessor = present[key]
        # A pruned duplicate must not bring back a rule that someone has deleted since.
        elif key not in new and (first_occurrence in present or first_occurrence not in new):
            runs.setdefault(predecessor, []).append(entry)
    current.insert_runs(runs)


def _restore_member(old: JsonEntry | None, parent: JsonContainer, name: str) -> None:
    if old is None:
        for entry in parent.find_entries(name):
            entry.is_removed = True
    else:
        entry = parent.get_member(name) or parent.append(None, name)
        entry.text, entry.child = old.text, None


def _index_occurrences(container: JsonContainer | None) -> dict[tuple[str, int], JsonEntry]:
    """Return the entries of `container`, keyed by canonical form and occurrence number."""
    counts: Counter[str] = Counter()
    index = {}
    for entry in _list_entries(container):
        value = entry.serialize_canonical()
        counts[value] += 1
        index[value, counts[value]] = entry
    return index


def _serialize_entry(entry: JsonEntry | None) -> str | None:
    if entry is None:
        return None
    return entry.serialize_canonical()


def _list_entries(container: JsonContainer | None) -> list[JsonEntry]:
    if container is None:
        return []
    return container.entries


def _parse_child(container: JsonContainer | None, entry: JsonEntry | None) -> JsonContainer | None:
    if container is None or entry is None:
        return None
    return container.parse_child(entry)
