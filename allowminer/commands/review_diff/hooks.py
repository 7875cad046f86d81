"""Reviews changes to hooks, which run on every teammate's machine and can decide calls."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from allowminer.claude_code.settings.validation import PERMISSION_EVENTS
from allowminer.commands.review_diff.findings import DiffEdit, DiffFinding, compute_digest
from allowminer.storage.jsonfile import as_list

_COSMETIC_KEYS = ("statusMessage",)


class _Hook(NamedTuple):
    event: str
    definition: str  # its matcher and its other fields, as JSON


def review_hook_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[DiffFinding]:
    before = _index_hooks(old)
    after = _index_hooks(new)
    for hook, target in after.items():
        if hook in before:
            continue
        effect = "runs on every teammate's machine"
        if hook.event in PERMISSION_EVENTS:
            effect += ", and may approve calls"
        yield DiffFinding(
            _build_edit("add", hook, target), "allowed", effect, "a reason", risk="unknown"
        )
    for hook, target in before.items():
        if hook in after:
            continue
        edit = _build_edit("remove", hook, target)
        if hook.event in PERMISSION_EVENTS:
            yield DiffFinding(edit, "weakened", "can no longer block calls", "a reason")
        else:
            yield DiffFinding(edit, "changed", "no longer runs")


def _build_edit(verb: str, hook: _Hook, target: str) -> DiffEdit:
    return DiffEdit(
        f"{verb} hook", f"{hook.event}: {target}", ("hooks", hook.event), label=compute_digest(hook)
    )


def _index_hooks(settings: Mapping[str, Any]) -> dict[_Hook, str]:
    """Return the target of each hook in `settings`. A malformed value counts as a hook too."""
    events = settings.get("hooks") or {}
    if not isinstance(events, dict):
        events = {"hooks": events}
    targets = {}
    for event, groups in events.items():
        for group in as_list(groups):
            if not isinstance(group, dict) or "hooks" not in group:
                group = {"hooks": group}
            matcher = _normalize_matcher(group.get("matcher"))
            for hook in as_list(group["hooks"]):
                definition = json.dumps([matcher, _strip_cosmetic_keys(hook)], sort_keys=True)
                targets[_Hook(event, definition)] = _format_target(hook)
    return targets


def _strip_cosmetic_keys(hook: Any) -> Any:
    if not isinstance(hook, dict):
        return hook
    return {key: value for key, value in hook.items() if key not in _COSMETIC_KEYS}


def _normalize_matcher(matcher: Any) -> Any:
    if matcher in (None, "", "*"):
        return "*"
    if isinstance(matcher, str) and re.fullmatch(r"[\w|,-]+", matcher):
        return sorted(set(re.split("[|,]", matcher)))
    return matcher


def _format_target(hook: Any) -> str:
    if not isinstance(hook, dict):
        return json.dumps(hook)
    target = hook.get("command") or hook.get("url") or hook.get("prompt")
    if not target:
        return json.dumps(hook)
    words = [target, *as_list(hook.get("args", []))]
    return " ".join(map(str, words))
