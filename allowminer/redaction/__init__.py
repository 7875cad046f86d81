"""Detection and masking of secrets in shell commands, rules and lines of JSON.

A random-looking word is a secret in any position, unless it is known to be an id. A password that
does not look random is found by the name, option or command before it.

Patterns are possessive or bounded, which keeps the time linear. They are compiled on first use, and
tried only on text that contains one of their hints. A hint is a lower-case prefilter substring.
"""

import re
from functools import cache

from allowminer.redaction import commands, names, randomness, shapes
from allowminer.redaction.values import Span

MASK = "<secret>"

_MIN_FRAGMENT_LENGTH = 4


def has_secret(text: str) -> bool:
    return bool(_find_secrets(text))


def mask_secrets(text: str, full_command: str = "") -> str:
    """Return `text` with each secret value replaced by `<secret>`.

    If `text` is part of a command or refers to one, pass that command as `full_command`. Alone,
    `echo x` holds no secret. In `echo x | gh auth login --with-token` it does.
    """
    spans = _find_secrets(text)
    for secret in {full_command[start:end] for start, end in _find_secrets(full_command)}:
        spans += _find_occurrences(secret, text)
    parts = []
    offset = 0
    for start, end in sorted(spans):
        if start >= offset:
            parts += [text[offset:start], MASK]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]


@cache
def _get_hints() -> frozenset[str]:
    """Return the hints of all patterns. A constant would load their modules with the package."""
    return frozenset().union(names.HINTS, commands.HINTS, shapes.HINTS)


def _find_secrets(text: str) -> list[Span]:
    spans = randomness.find_secrets(text)
    lowercase_text = text.lower()
    if matched_hints := {hint for hint in _get_hints() if hint in lowercase_text}:
        spans += names.find_secrets(text, matched_hints)
        spans += commands.find_secrets(text, matched_hints)
        spans += shapes.find_secrets(text, matched_hints)
    return spans


def _find_occurrences(secret: str, text: str) -> list[Span]:
    """Return the spans of `secret` in `text`, and of its fragments after quote removal."""
    fragments = re.split(r"""[\s"'\\]+""", secret)
    variants = {
        secret,
        *(fragment for fragment in fragments if len(fragment) >= _MIN_FRAGMENT_LENGTH),
    }
    spans = []
    for variant in filter(text.__contains__, variants):
        pattern = re.escape(variant)
        if len(variant) < 2 * _MIN_FRAGMENT_LENGTH:  # it may be part of an ordinary word by chance
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        spans += [match.span() for match in re.finditer(pattern, text)]
    return spans
