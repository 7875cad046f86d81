"""Reviews keys other than rules and hooks: helpers, the sandbox, plugins, servers and `env`."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from allowminer.claude_code.rules import DIRECTORY_KEY, RULE_KINDS
from allowminer.commands.review_diff import environment, known_keys
from allowminer.commands.review_diff.findings import (
    DiffEdit,
    DiffFinding,
    SettingsKey,
    compute_digest,
    format_value,
)
from allowminer.redaction import has_secret

_ABSENT: Any = object()

_SEPARATELY_REVIEWED_KEYS = {
    ("hooks",),
    *(("permissions", name) for name in (*RULE_KINDS, DIRECTORY_KEY, "defaultMode")),
}


def review_key_changes(
    old: Mapping[str, Any], new: Mapping[str, Any], parent: SettingsKey = ()
) -> Iterator[DiffFinding]:
    for name in dict.fromkeys([*new, *old]):
        key = (*parent, name)
        before = old.get(name, _ABSENT)
        after = new.get(name, _ABSENT)
        if key not in _SEPARATELY_REVIEWED_KEYS and not _is_json_equal(before, after):
            yield from _review_key(key, before, after)


def _review_key(key: SettingsKey, before: Any, after: Any) -> Iterator[DiffFinding]:
    name = _format_dotted_key(key)
    has_members = (
        name in known_keys.GROUP_KEYS or name in known_keys.WEAKENING_OBJECTS or name == "env"
    )
    has_items = name in known_keys.WEAKENING_LISTS or name in known_keys.PROTECTIVE_LISTS
    if has_members and _is_absent_or_instance(dict, after):
        yield from review_key_changes(
            _coerce_to_type(dict, before), _coerce_to_type(dict, after), key
        )
    elif has_items and _is_absent_or_instance(list, after):
        yield from _review_list_items(key, before, after)
    elif secret := _find_new_secret(key, before, after):
        yield secret
    elif len(key) == 2 and key[0] == "env":
        yield _review_variable(key, after)
    elif len(key) == 2 and key[0] in known_keys.WEAKENING_OBJECTS:
        yield _review_weakening_key(key, after, known_keys.WEAKENING_OBJECTS[key[0]])
    else:
        yield _review_value(key, before, after)


def _review_value(key: SettingsKey, before: Any, after: Any) -> DiffFinding:
    name = _format_dotted_key(key)
    edit = _build_edit(key, after)
    if name in known_keys.SAFE_KEYS:
        return DiffFinding(edit, "changed", "runs nothing and allows nothing")
    if name in known_keys.PROTECTIVE_KEYS:
        return _review_protective_key(key, before, after)
    if name in known_keys.WEAKENING_KEYS:
        return _review_weakening_key(key, after, known_keys.WEAKENING_KEYS[name])
    return DiffFinding(edit, "changed", "is not known to be harmless", "a reason")


def _review_protective_key(key: SettingsKey, before: Any, after: Any) -> DiffFinding:
    name = _format_dotted_key(key)
    protective_value, effect = known_keys.PROTECTIVE_KEYS[name]
    edit = _build_edit(key, after)
    if _is_json_equal(after, protective_value):
        return DiffFinding(edit, "tightened", effect)
    if _is_json_equal(before, protective_value):
        return DiffFinding(edit, "weakened", f"no longer {effect}", "a reason")
    if after is _ABSENT:
        return DiffFinding(edit, "changed", "is left to each person")
    overruling = f"overrules a teammate's own setting that {effect}"
    return DiffFinding(
        edit, "weakened", known_keys.WEAKENING_KEYS.get(name, overruling), "a reason"
    )


def _review_weakening_key(key: SettingsKey, after: Any, effect: str) -> DiffFinding:
    edit = _build_edit(key, after)
    if after is _ABSENT:
        return DiffFinding(edit, "changed", "is no longer set")
    if after is False:
        return DiffFinding(edit, "changed", "is turned off")
    return DiffFinding(edit, "weakened", effect, "a reason")


def _review_variable(key: SettingsKey, after: Any) -> DiffFinding:
    """Return the finding for an `env` variable, without its value: that may be a secret."""
    edit = replace(_build_edit(key, after), value="")
    if after is _ABSENT:
        risk_effect = environment.describe_removal_risk(key[1])
        safe_effect = "is no longer set"
    else:
        risk_effect = environment.describe_assignment_risk(key[1], after)
        safe_effect = "runs nothing and allows nothing"
    if risk_effect:
        return DiffFinding(edit, "weakened", risk_effect, "a reason")
    return DiffFinding(edit, "changed", safe_effect)


def _review_list_items(key: SettingsKey, before: Any, after: Any) -> Iterator[DiffFinding]:
    name = _format_dotted_key(key)
    if name in known_keys.LIMITING_LISTS and after is _ABSENT:
        yield DiffFinding(
            _build_edit(key, after), "weakened", "no longer sets any limit", "a reason"
        )
        return
    is_weakening = name in known_keys.WEAKENING_LISTS
    effect = known_keys.WEAKENING_LISTS.get(name) or known_keys.PROTECTIVE_LISTS[name]
    old_items = _index_items(before)
    new_items = _index_items(after)
    for item, index in new_items.items():
        if item in old_items:
            continue
        edit = _build_item_edit(f"add {name}", item, key, index)
        if has_secret(item):
            yield DiffFinding(edit, "secret", "holds a secret", "a reason")
        elif is_weakening:
            yield DiffFinding(edit, "weakened", effect, "a reason")
        else:
            yield DiffFinding(edit, "tightened", effect)
    for item in old_items:
        if item in new_items:
            continue
        edit = _build_item_edit(f"remove {name}", item, key, None)
        if is_weakening:
            yield DiffFinding(edit, "tightened", f"no longer {effect}")
        else:
            yield DiffFinding(edit, "weakened", f"no longer {effect}", "a reason")


def _index_items(items: Any) -> dict[str, int]:
    return {format_value(item): index for index, item in enumerate(_coerce_to_type(list, items))}


def _build_item_edit(action: str, item: str, key: SettingsKey, index: int | None) -> DiffEdit:
    return DiffEdit(
        action, item, key, index, label=compute_digest(item) if has_secret(item) else ""
    )


def _find_new_secret(key: SettingsKey, before: Any, after: Any) -> DiffFinding | None:
    old_texts = set(_iter_assignments(key[-1], before))
    if not any(
        has_secret(text) for text in _iter_assignments(key[-1], after) if text not in old_texts
    ):
        return None
    edit = replace(_build_edit(key, after), value="")
    effect = "holds a secret, which everyone with a clone can read"
    return DiffFinding(edit, "secret", effect, "a reason")


def _iter_assignments(name: str, value: Any) -> Iterator[str]:
    """Yield each string in `value`, alone and assigned to `name`, which can identify a secret."""
    if isinstance(value, dict):
        for inner_name, member in value.items():
            yield from _iter_assignments(inner_name, member)
    elif isinstance(value, list):
        yield " ".join(map(format_value, value))
    elif isinstance(value, str):
        yield value
        yield f"{name}={value}"
        yield f"{name}: {value}"


def _build_edit(key: SettingsKey, after: Any) -> DiffEdit:
    entry = ".".join(key)
    if after is _ABSENT:
        return DiffEdit("remove", entry, key)
    if isinstance(after, bool):
        return DiffEdit("change", entry, key, value=format_value(after))
    return DiffEdit(
        "change",
        entry,
        key,
        value=_summarize_value(after),
        label=f"{entry} {compute_digest(after)}",
    )


def _summarize_value(value: Any) -> str:
    """Return the command or URL of `value`, or else its JSON without `env` and `headers`."""
    if not isinstance(value, dict):
        return format_value(value)
    if "command" in value:
        words = [value["command"], *_coerce_to_type(list, value.get("args"))]
        return " ".join(map(format_value, words))
    public_members = {
        name: member for name, member in value.items() if name not in ("env", "headers")
    }
    return format_value(value.get("url") or public_members)


def _format_dotted_key(key: SettingsKey) -> str:
    """Join `key` with dots, escaping those in its names so that none matches a nested key."""
    return ".".join(name.replace(".", "\\.") for name in key)


def _is_json_equal(first: Any, second: Any) -> bool:
    """Return whether the values are equal as JSON. In Python, `True == 1`."""
    if first is _ABSENT or second is _ABSENT:
        return first is second
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def _is_absent_or_instance(value_type: type, value: Any) -> bool:
    return value is _ABSENT or isinstance(value, value_type)


def _coerce_to_type(value_type: type, value: Any) -> Any:
    if isinstance(value, value_type):
        return value
    return value_type()
