"""A JSON syntax tree that preserves whitespace, so that unedited text stays byte-identical.

Objects and lists are parsed lazily. The text must be valid JSON.
"""

import json
import re
from dataclasses import dataclass, replace

from allowminer.storage.jsonfile import BOM, WHITESPACE

_SPACE = re.compile(r"[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = json.JSONDecoder(parse_int=float).raw_decode
_encode_canonical = json.JSONEncoder(sort_keys=True).encode


def serialize_canonical(value: object) -> str:
    """Return a string that equal JSON values share. Python's `==` would equate `true` and 1."""
    if not isinstance(value, str):
        value = _decode(json.dumps(value))[0]
    return _encode_canonical(value)


@dataclass(frozen=True)
class JsonLayout:
    """The formatting of new text at one position in a file."""

    newline: str
    indent_unit: str
    indent: str = ""
    is_inline: bool = False

    def increase_indent(self) -> JsonLayout:
        return replace(self, indent=self.indent + self.indent_unit)

    def format_line_break(self) -> str:
        if self.is_inline:
            return ""
        return self.newline + self.indent

    def format_value(self, value: object, *, in_list: bool = False) -> str:
        if self.is_inline or not value or not isinstance(value, dict | list | tuple):
            return _format_inline(value)
        if in_list and _is_flat(value):
            return _format_inline(value)
        inner = self.increase_indent()
        if isinstance(value, dict):
            opening, closing = "{", "}"
            parts = [
                f"{_format_inline(name)}: {inner.format_value(item)}"
                for name, item in value.items()
            ]
        else:
            opening, closing = "[", "]"
            parts = [inner.format_value(item, in_list=True) for item in value]
        body = ",".join(inner.format_line_break() + part for part in parts)
        return opening + body + self.format_line_break() + closing


@dataclass(eq=False, slots=True)
class JsonEntry:
    """A list element or object member: `before_comma` `,` `prefix` `label` `text`, in order."""

    text: str
    prefix: str = ""
    before_comma: str = ""
    label: str = ""
    name: str = ""
    is_removed: bool = False
    child: JsonContainer | None = None

    def render(self) -> str:
        if self.child:
            return self.child.render()
        return self.text

    def serialize_canonical(self) -> str:
        return _encode_canonical(_decode(self.render())[0])


class JsonContainer:
    """An object or a list. A removed entry is only marked, so that removal takes constant time."""

    def __init__(self, text: str, layout: JsonLayout) -> None:
        self.is_list = text[0] == "["
        self.layout = layout
        self.entries, self.closing = _split_entries(text)
        self._index: dict[str, list[JsonEntry]] = {}
        for entry in self.entries:
            self._register_entry(entry)

    def find_entries(self, key: str) -> list[JsonEntry]:
        """Return the entries whose name (in an object) or canonical form (in a list) is `key`."""
        matches = self._index[key] = [
            entry for entry in self._index.get(key, ()) if not entry.is_removed
        ]
        return matches.copy()

    def has_entry(self, key: str) -> bool:
        matches = self._index.get(key, [])
        while matches and matches[-1].is_removed:
            matches.pop()
        return bool(matches)

    def get_member(self, name: str) -> JsonEntry | None:
        """Return the member `name`. Of duplicate keys the last one applies, as in the client."""
        if not self.has_entry(name):
            return None
        return self._index[name][-1]

    def is_empty(self) -> bool:
        return all(entry.is_removed for entry in self.entries)

    def parse_child(self, entry: JsonEntry) -> JsonContainer | None:
        """Return the object or list in `entry`, or None if it holds a scalar."""
        if entry.child is None and entry.text[0] in "[{":
            entry.child = JsonContainer(entry.text, self._infer_layout(entry))
        return entry.child

    def append(self, value: object, name: str = "") -> JsonEntry:
        entry = self._create_entry()
        entry.text = self._infer_layout(entry).format_value(value, in_list=self.is_list)
        if not self.is_list:
            entry.name, entry.label = name, f"{_format_inline(name)}: "
        self.entries.append(entry)
        self._register_entry(entry)
        return entry

    def append_empty(self, name: str, *, is_list: bool) -> JsonEntry:
        return self.append([] if is_list else {}, name)

    def assign_value(self, entry: JsonEntry, value: object) -> None:
        if self.is_list:
            self._index[entry.serialize_canonical()].remove(entry)
        entry.text = self._infer_layout(entry).format_value(value, in_list=self.is_list)
        entry.child = None
        if self.is_list:
            self._register_entry(entry)

    def insert_runs(self, runs: dict[JsonEntry | None, list[JsonEntry]]) -> None:
        """Insert copies of `runs`, which hold entries of another version of this list.

        Each run follows the entry that is its key, or comes first if the key is None.
        """
        if not runs:
            return
        if not self.entries:
            self.append(None).is_removed = True  # gives the copies their indentation
        template = self._create_entry()
        entries: list[JsonEntry] = []
        for previous, following in zip([None, *self.entries], [*self.entries, None], strict=True):
            for original in runs.get(previous, ()):
                copy = replace(template, text=original.text)
                # An entry that opened the list, or a group after a blank line, does so again.
                if following and (
                    not entries
                    or (
                        _extract_blank_lines(original.prefix)
                        and _extract_blank_lines(following.prefix)
                    )
                ):
                    copy.prefix, following.prefix, following.before_comma = (
                        following.prefix,
                        template.prefix,
                        template.before_comma,
                    )
                entries.append(copy)
                self._register_entry(copy)
            if following:
                entries.append(following)
        self.entries = entries

    def render(self) -> str:
        parts: list[str] = []
        prefixes: list[str] = []
        for entry in self.entries:
            prefixes.append(entry.prefix)
            if entry.is_removed:
                continue
            if parts:
                parts.append(f"{entry.before_comma},")
            parts += [_merge_prefixes(prefixes), entry.label, entry.render()]
            prefixes = []
        if parts or not self.entries:
            closing = self.closing
            if "\n" in closing:
                closing = _merge_prefixes([*prefixes, closing])
            parts.append(closing)
        body = "".join(parts)
        if self.is_list:
            return "[" + body + "]"
        return "{" + body + "}"

    def _register_entry(self, entry: JsonEntry) -> None:
        key = entry.name
        if self.is_list:
            key = entry.serialize_canonical()
        self._index.setdefault(key, []).append(entry)

    def _create_entry(self) -> JsonEntry:
        """Return an empty entry with the whitespace of the last one."""
        if not self.entries:
            if "\n" not in self.closing:
                self.closing = self.layout.format_line_break()
            return JsonEntry("", self.layout.increase_indent().format_line_break())
        last = self.entries[-1]
        if "\n" in last.prefix:
            return JsonEntry("", self._infer_layout(last).format_line_break(), last.before_comma)
        if len(self.entries) == 1:
            return JsonEntry("", " ", last.before_comma)
        return JsonEntry("", last.prefix, last.before_comma)

    def _infer_layout(self, entry: JsonEntry) -> JsonLayout:
        _, newline, indent = entry.prefix.rpartition("\n")
        return JsonLayout(
            self.layout.newline, self.layout.indent_unit, indent, is_inline=not newline
        )


class JsonDocument:
    """The tree of a whole file. A blank file represents an empty object."""

    def __init__(self, text: str) -> None:
        self._text = text
        newline = "\r\n" if "\r\n" in text else "\n"
        if not text.strip(BOM + WHITESPACE):
            text = (BOM if text.startswith(BOM) else "") + "{}" + newline
        start, end = text.index("{"), text.rindex("}") + 1
        self.prefix, self._body, self._suffix = text[:start], text[start:end], text[end:]
        indent_match = re.search(r'\n([ \t]+)"', text)
        self.root = JsonContainer(
            self._body, JsonLayout(newline, indent_match[1] if indent_match else "  ")
        )

    def render(self) -> str:
        body = self.root.render()
        if body == self._body:
            return self._text
        return self.prefix + body + self._suffix


def _split_entries(text: str) -> tuple[list[JsonEntry], str]:
    """Return the entries of the container `text`, and the whitespace before its closing bracket."""
    entries: list[JsonEntry] = []
    position, before_comma = 1, ""
    while position < len(text):
        start = value_start = _skip_pattern(_SPACE, text, position)
        if start == len(text) - 1:
            return entries, text[position:start]
        name = ""
        if text[0] == "{":
            name, name_end = _decode(text, start)
            value_start = _skip_pattern(_COLON, text, name_end)
        end = _decode(text, value_start)[1]
        entries.append(
            JsonEntry(
                text[value_start:end],
                text[position:start],
                before_comma,
                text[start:value_start],
                name,
            )
        )
        position = _skip_pattern(_SPACE, text, end) + 1
        before_comma = text[end : position - 1]
    return entries, before_comma


def _skip_pattern(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    if match is None:
        return position
    return match.end()


def _merge_prefixes(prefixes: list[str]) -> str:
    """Return the `prefixes` of removed entries and the next entry, without the removed lines."""
    multiline = [prefix for prefix in prefixes if "\n" in prefix]
    if not multiline:
        return prefixes[0]
    return "".join(map(_extract_blank_lines, multiline[:-1])) + multiline[-1]


def _extract_blank_lines(prefix: str) -> str:
    if prefix.count("\n") < 2:
        return ""
    return prefix.rpartition("\n")[0].removesuffix("\r")


def _is_flat(value: object) -> bool:
    """Return whether `value` is an object that holds only scalars and lists of scalars."""
    if not isinstance(value, dict):
        return False
    leaves: list[object] = []
    for item in value.values():
        if isinstance(item, list | tuple):
            leaves += item
        else:
            leaves.append(item)
    return not any(isinstance(leaf, dict | list | tuple) for leaf in leaves)


def _format_inline(value: object) -> str:
    # Half a surrogate pair can come from a transcript, and has no UTF-8 form.
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return _SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
