"""Secrets in variables, options, headers, query parameters and fields with a credential's name."""

import re
from collections.abc import Iterator
from functools import lru_cache

from allowminer.cache import CACHE_SIZE
from allowminer.redaction.values import QUOTE, SPACE, STRING_END, Span, collect_secret

HINTS = "pass pw psw secret token key auth cred jwt bearer sig sess salt _pat".split()

_CREDENTIAL = (
    r"pass(?:word|wd|phrase|code|in|out)|secret|token|credentials?|(?:store|key|ssh|db|require)pass"
    r"|(?:admin|root|user)(?:pass|pwd?)"
    r"|(?<![a-z])(?:pass|pwd|pw|psw|pswd|passwort|pat|jwt|bearer|authorization|creds)"
    r"|(?:api|access|secret|private|encryption|signing|master|license|auth|account|subscription)_?key"
)
_QUALIFIER = (
    r"base|base64|b64|value|hash|confirm|confirmation|prod|production|staging|dev|test|local"
    r"|admin|\d+"
)
# Any literal after a strong name is a secret. After a weak one, it must look like a key.
_STRONG_NAME = rf"(?:{_CREDENTIAL})\d*(?:_(?:{_QUALIFIER}))*$"
_WEAK_NAME = rf"{_CREDENTIAL}|(?:key|auth|sig|signature|session|session_?id|salt)$"
_KEY_VARIABLE = (
    r"(?![A-Z_]*(?:PUBLIC|CACHE|SORT|PRIMARY|PARTITION|ISSUE|PROJECT|OBJECT|SSH|S3))"
    r"[A-Z\d_]+_(?:KEY|AUTH)$"
)
_SECRET_VARIABLE = r"(?:[A-Z\d]++_)*(?:SECRET|PASSWORD)_[A-Z\d_]++$|(?i:x-auth)$"
_NON_SECRET_NAME = (
    r"^(?:show|with|no|ask|print|use|skip|prompt|generate|max|min|num)_"
    r"|(?:page|next|starting|continuation)_token$"
    r"|_(?:file|path|dir|url|uri|name|id|arn|type|stdin|env|var|endpoint"
    r"|header|length|ttl|limit|rounds|policy|mode|backend)$"
)
_NAME_BEFORE_VALUE = (
    rf"(?<![\w.-])(?P<name>[\w.-]{{2,100}}+)"
    rf"(?:(?P<closed>{QUOTE}\]?|\]|%5D)?(?P<sign>[ \t]*+(?::[=-]|=>|=(?!=)|:(?!:)))"
    r"(?P<space>[ \t]*+)"
    rf"|(?P<quoted>{QUOTE})?{SPACE}|{QUOTE}, ?(?={QUOTE}(?!-)))"
)
_CONTINUATION_LENGTH = 80  # of the indentation after a backslash and a line break
_SCHEME = r"(?i:bearer|basic|token|digest|bot|apikey|api-key|key|negotiate) ++|pass:"
_ANY_SCHEME = r"[A-Za-z][A-Za-z-]{1,20}+ ++"


def find_secrets(text: str, hints: set[str]) -> list[Span]:
    if hints.isdisjoint(HINTS):
        return []
    spans: list[Span] = []
    has_hint = re.compile("|".join(HINTS)).search
    for match in _find_names(text, hints):
        name = match["name"]
        if not has_hint(name.lower()):
            continue
        snake_name = _to_snake_case(name)
        if re.search(_NON_SECRET_NAME, snake_name) or not re.search(_WEAK_NAME, snake_name):
            continue
        if not _has_value(match):
            continue
        is_certain = _is_strong_name(name, snake_name) and not _can_be_prose(match)
        scheme = _SCHEME
        if snake_name.endswith("authorization"):
            scheme = _ANY_SCHEME
        quote = _find_enclosing_quote(match)
        collect_secret(
            spans, text, match.end(), f"(?:{scheme})?", quote, require_key_shape=not is_certain
        )
    return spans


@lru_cache(CACHE_SIZE)
def is_credential_name(name: str) -> bool:
    """Return whether the variable or field `name` is certainly that of a credential."""
    snake_name = _to_snake_case(name)
    return _is_strong_name(name, snake_name) and not re.search(_NON_SECRET_NAME, snake_name)


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower().strip("_")


def _find_names(text: str, hints: set[str]) -> Iterator[re.Match[str]]:
    """Yield the matches of `_NAME_BEFORE_VALUE` that start in a line with one of `hints`."""
    name_hints = hints.intersection(HINTS)
    end = 0
    for line in text.splitlines(keepends=True):
        start, end = end, end + len(line)
        if any(map(line.lower().__contains__, name_hints)):
            for match in re.compile(_NAME_BEFORE_VALUE).finditer(
                text, start, end + _CONTINUATION_LENGTH
            ):
                if match.start() < end:
                    yield match


def _is_strong_name(name: str, snake_name: str) -> bool:
    if re.search(_STRONG_NAME, snake_name):
        return True
    return re.match(f"{_KEY_VARIABLE}|{_SECRET_VARIABLE}", name) is not None


def _has_value(match: re.Match[str]) -> bool:
    if match["sign"] == "=" and match["space"]:  # `TOKEN= make` sets nothing
        return re.compile(QUOTE).match(match.string, match.end()) is not None
    if match["sign"]:
        return True
    if match.string.startswith("-", match.end()):
        return False
    if match["name"].startswith("-") and not match["quoted"]:  # unlike `grep "--token" src`
        return True
    setter = r"\b(?:set|setx|setenv|git config(?: --(?:global|local))?) \S*$"
    return re.search(setter, _get_preceding_text(match)) is not None


def _can_be_prose(match: re.Match[str]) -> bool:
    """Return whether the colon in `match` may be as in `fix token: x` or `npm run token:x`."""
    if match["sign"] != ":" or match["closed"]:
        return False
    preceding = _get_preceding_text(match)
    if preceding.endswith("//"):
        return True
    is_header = re.search(rf"(?:-H|--header)[ =]?(?:{QUOTE})?$", preceding)
    if is_header or re.match("(?i)x-|authorization", match["name"]):
        return False
    if re.compile(rf"{QUOTE}(?!{STRING_END})").match(match.string, match.end()):
        return False
    opens_field = re.search(r"""(?:^|[\n"'{,]|\\n)\s*$""", preceding)
    return not (opens_field and match["space"]) or match["name"].lower() == "pass"


def _find_enclosing_quote(match: re.Match[str]) -> str:
    """Return the quote that encloses both name and value, as in `-e "PASSWORD=a b"`, or ''."""
    option = re.search(
        rf" (?:-[edF]|--env|--data[\w-]*|--form|--from-literal)[ =]({QUOTE})$",
        _get_preceding_text(match),
    )
    if option and match["sign"] == "=":
        return option[1]
    return ""


def _get_preceding_text(match: re.Match[str]) -> str:
    return match.string[max(match.start() - 80, 0) : match.start()]
