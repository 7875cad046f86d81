"""Recognizes a Perl one-liner that only substitutes text, as `sed` does."""

import re
from collections.abc import Sequence

# A group reference, or a `$` that is an anchor. Any other variable could be a secret or run code.
_DOLLAR = r"\$(?:[1-9]\d?+(?![\[{]|-[>])|\{[1-9]\}(?![\[{]|-[>])|&(?![\[{]|-[>]))"
_SWITCHES = r"-(?=.)((?:0(?:777|0)?|[pl])*)(?:(e)|i((?:\.\w+)?))?"
# `-p` opens its files in a way that runs `name|` and truncates `>name`.
_PLAIN_FILE = r"(?![-+\s])[^<>|]*[^<>|\s]"
_DELIMITERS = "/|#,!~"


def _build_substitution_regex(delimiter: str) -> str:
    """Return a regex for an `s` operator without interpolation, embedded code or the flag `e`."""
    end = re.escape(delimiter)
    text = rf"\\[^cNpP]|[^\\$@{end}]"
    pattern = rf"(?:(?!\((?:\?\??|\*)[{{\\])(?:{text})|\$(?=[)|{end}]))*+"
    return rf"s{end}{pattern}{end}(?:{text}|{_DOLLAR})*+{end}[gimsx]*+"


def parse_substitution_call(words: Sequence[str]) -> tuple[Sequence[str], str | None] | None:
    """Return the files of arguments like `-pi -e s/a/b/ FILE`, and the backup suffix of `-i`.

    The suffix is None without `-i`. Return None for any other arguments.
    """
    flags, backup_suffix = "", None
    for index, word in enumerate(words[:-1]):
        match = re.fullmatch(_SWITCHES, word)
        if not match:
            break
        flags += match[1]
        backup_suffix = backup_suffix if match[3] is None else match[3]
        if match[2]:
            script, *files = words[index + 1 :]
            has_plain_files = all(re.fullmatch(_PLAIN_FILE, file) for file in files)
            is_supported = "p" in flags and has_plain_files and _is_substitution_only(script)
            return (files, backup_suffix) if is_supported else None
    return None


def _is_substitution_only(script: str) -> bool:
    substitution = "|".join(map(_build_substitution_regex, _DELIMITERS))
    is_match = re.fullmatch(rf"(?:\s*+(?:{substitution})\s*+(?:;\s*+|\Z))++", script, re.DOTALL)
    return bool(is_match) and not re.search(r"[\x01\x02]", script)
