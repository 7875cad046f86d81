"""Patches that change a JSON text and preserve every other byte."""

from collections.abc import Iterable
from dataclasses import dataclass

from allowminer.errors import UserError
from allowminer.storage import jsonfile
from allowminer.storage.jsontree import JsonContainer, JsonDocument, serialize_canonical

KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class Add:
    """Append `value` to the list at `key` unless it is there. A missing list is created."""

    key: KeyPath
    value: object


@dataclass(frozen=True)
class Remove:
    """Remove every entry equal to `value` from the list at `key`, or all but the first.

    `drop_empty` also removes a list that this empties, and each object that held only that list.
    """

    key: KeyPath
    value: object
    keep_first: bool = False
    drop_empty: bool = False


@dataclass(frozen=True)
class Replace:
    """Replace `old` with `new`. No copy of `old` remains, and `new` is not added twice."""

    key: KeyPath
    old: object
    new: object


@dataclass(frozen=True)
class Set:
    """Assign `value` to `key`, creating any missing parent objects."""

    key: KeyPath
    value: object


JsonPatch = Add | Remove | Replace | Set


def apply_patches(text: str, patches: Iterable[JsonPatch], source_name: str = "settings") -> str:
    """Return `text` after applying `patches` in order. `source_name` appears in errors."""
    jsonfile.parse_text(text, source_name)  # Document requires valid JSON
    document = JsonDocument(text)
    for patch in patches:
        if isinstance(patch, Set):
            _set_value(document, patch, source_name)
            continue
        entries = _resolve_container(
            document, patch.key, source_name, is_list=True, create=isinstance(patch, Add)
        )
        if entries is None:
            continue
        was_empty = entries.is_empty()
        _edit_list(entries, patch)
        if isinstance(patch, Remove) and patch.drop_empty and not was_empty:
            _drop_if_empty(document.root, patch.key)
    return document.render()


def _resolve_container(
    document: JsonDocument, key: KeyPath, source_name: str, *, is_list: bool, create: bool
) -> JsonContainer | None:
    container = document.root
    for depth, part in enumerate(key, 1):
        expects_list = is_list and depth == len(key)
        entry = container.get_member(part)
        if entry is None:
            if not create:
                return None
            entry = container.append_empty(part, is_list=expects_list)
        child = container.parse_child(entry)
        if child is None or child.is_list != expects_list:
            kind = "a list" if expects_list else "an object"
            raise UserError(f'{source_name}: "{".".join(key[:depth])}" must be {kind}.')
        container = child
    return container


def _set_value(document: JsonDocument, patch: Set, source_name: str) -> None:
    parent = _resolve_container(document, patch.key[:-1], source_name, is_list=False, create=True)
    assert parent
    entry = parent.get_member(patch.key[-1])
    if entry is None:
        parent.append(patch.value, patch.key[-1])
    elif entry.serialize_canonical() != serialize_canonical(patch.value):
        parent.assign_value(entry, patch.value)


def _edit_list(entries: JsonContainer, patch: Add | Remove | Replace) -> None:
    match patch:
        case Add(_, value) if not entries.has_entry(serialize_canonical(value)):
            entries.append(value)
        case Remove(_, value, keep_first):
            copies = entries.find_entries(serialize_canonical(value))
            if keep_first:
                copies = copies[1:]
            for entry in copies:
                entry.is_removed = True
        case Replace(_, old, new) if serialize_canonical(old) != serialize_canonical(new):
            for entry in entries.find_entries(serialize_canonical(old)):
                if entries.has_entry(serialize_canonical(new)):
                    entry.is_removed = True
                else:
                    entries.assign_value(entry, new)


def _drop_if_empty(parent: JsonContainer, key: KeyPath) -> None:
    """Remove the list at `key` if it is empty, and then each object around it that is empty."""
    entry = parent.get_member(key[0])
    assert entry
    child = parent.parse_child(entry)
    assert child
    if len(key) > 1:
        _drop_if_empty(child, key[1:])
    # Of duplicate keys the last one counts, so removing it would bring an earlier one into force.
    if child.is_empty() and len(parent.find_entries(key[0])) == 1:
        entry.is_removed = True
