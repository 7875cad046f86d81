"""Parsing of the value at an offset, and distinction of literals from variables and placeholders.

One text may be quoted several times (a JSON body, in a command, in a rule, in a file), so a quote
may be doubled or follow backslashes.
"""

import re

type Span = tuple[int, int]

QUOTE = r"""(?:\\{0,7}+["']){1,2}+"""
SPACE = r"(?:[ \t]|\\{1,2}(?:\r?\n|\\n))++"
STRING_END = r"""\s|$|[),;|}\]]++(?:[\s"'\\]|$)|:\*"""

_REFERENCE = (
    r"\\*+(?:\$(?:[{(]|\\++\(|[A-Za-z_]|\d(?!\w))|`)|%\w++%|%s\b|\{\{|\{\w*+\}|<[\w -]++>"
    r"|(?:os\.environ|os\.getenv|process\.env)\b|(?:env|file|op):|id="
)
_NOT_SECRET = (
    r"(?i:true|false|null|none|nil|yes|no|on|off|unset|empty|undefined|string|str|stdin|bearer|basic"
    r"|include|redacted)"
    r"|\d{1,2}|\d{2,5}:\d{2,5}|[\W_]*+|x{3,}|\\*+[.\[(][^*+]{0,12}[*+].*"
    r"|@?(?:~|\.\.?|/(?:[a-z]{2,9}|Users))/.*|[A-Z]:[\\/].*"
    r"|[\w./@-]+\.(?:json|pem|key|txt|env|ya?ml|p12)"
)
_RULE_END = r""":\*(?:\)|"|$)"""
# Punctuation that a password may hold ends a value only where no more of the value follows.
_UNQUOTED_VALUE = (
    rf"""(?:(?!{_RULE_END})[^\s"'\\`;&|<>(),}}\]]|(?!\\n)\\++[^\s"'\\)]|\\ """
    r"""|(?:\\*+["')]|[,}\]])(?=[\w!@#%^+]))*+"""
)
_OPENING_QUOTE = r"""\$?((\\{0,7}+["'])\2?+)"""
_CODE = r"[{\[]|[a-z_.]++\\*+\("


def collect_secret(
    spans: list[Span],
    text: str,
    offset: int,
    skip_pattern: str = "",
    enclosing_quote: str = "",
    *,
    require_key_shape: bool = False,
) -> None:
    """Append the span of the value at `offset` to `spans` if the value is a secret.

    A value is classified by its prefix and only a secret is scanned to its end, so no long
    substring is scanned twice.
    """
    if spans and offset < spans[-1][1]:
        return
    start, end = _find_value_span(text, offset, offset + 300, skip_pattern, enclosing_quote)
    value = text[start:end]
    # Single quotes make `$ecret` a literal, but `'$TOKEN'` is surely meant as a variable.
    quoted_dollar = text.startswith("'$", offset) and re.match(r"\$(?=\w*[a-z])", value)
    if not is_literal(value) and not quoted_dollar:
        return
    if require_key_shape and not _has_key_shape(value):
        return
    spans.append(_find_value_span(text, offset, len(text), skip_pattern, enclosing_quote))


def _find_value_span(
    text: str, start: int, limit: int, skip_pattern: str, enclosing_quote: str
) -> Span:
    """Return the span of the value at `start`, inside its quotes and after `skip_pattern`.

    The span is empty if there is no value.
    """
    empty_span = (start, start)
    quote = ""
    if opening := re.compile(_OPENING_QUOTE).match(text, start):
        quote, start = opening[1], opening.end()
        # The quote may be an empty string, or the end of one, as in `grep "token=" log`.
        if re.compile(rf"{STRING_END}|{QUOTE}\$").match(text, start, limit):
            return empty_span
    if not (skipped := re.compile(skip_pattern).match(text, start, limit)):
        return empty_span
    if (
        not quote
        and start < skipped.end()
        and re.compile(_OPENING_QUOTE).match(text, skipped.end())
    ):
        return _find_value_span(
            text, skipped.end(), limit, "", enclosing_quote
        )  # as in NAME='value'
    start = skipped.end()
    if quote or enclosing_quote:
        return start, _find_closing_quote(text, start, limit, quote, enclosing_quote)
    unquoted = re.compile(_UNQUOTED_VALUE).match(text, start, limit)
    if unquoted is None or re.compile(_CODE).match(text, start, limit):
        return empty_span
    return start, unquoted.end()


def _find_closing_quote(text: str, start: int, limit: int, quote: str, enclosing_quote: str) -> int:
    closing = (
        rf"""(?<!\\){re.escape(quote or enclosing_quote)}(?!\w|\\++')|(?::\*| \*)?\)(?:",?)?$"""
    )
    if not quote:
        closing += r"|&[\w\[\]]++="  # the next field of a form
    if closing_match := re.compile(closing).search(text, start, limit):
        return closing_match.start()
    return limit


def is_literal(value: str) -> bool:
    if not value or re.match(_REFERENCE, value):
        return False
    return not re.fullmatch(_NOT_SECRET, value[:300])


def _has_key_shape(value: str) -> bool:
    """Return whether `value` has at least 16 characters, including a letter and two digits."""
    return bool(re.fullmatch(r"(?=\D*+\d\D*+\d)(?=.*[A-Za-z])[\w+/=%:-]{16,}+", value))
