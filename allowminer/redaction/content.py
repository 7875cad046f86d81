"""Detection of secrets in file content, with the precision that lock files and source code need.

Unlike in a command, a random-looking word is not enough. It needs a vendor's format, a position in
a URL, a credential's name or a file of its own, and must not be a placeholder.
"""

import re
from collections.abc import Iterator, Sequence

from allowminer.redaction import names, shapes
from allowminer.redaction.randomness import is_random_looking
from allowminer.redaction.values import is_literal

MAX_LINE_LENGTH = 2000  # in a longer line, such as minified code, only a vendor's format counts

_PLACEHOLDER = (
    r"(?i)example|sample|dummy|fake|placeholder|change[-_]?(?:me|this)|your[-_]|redacted|insecure"
    r"|x{5}|0{8}|\*{3}|\.{3}|1234567|abcdefg"
)
_DEFAULT_PASSWORD = r"(?i)passw|secret|token|test|^(?:pass|pwd?|admin|root|user|postgres|guest)\d*$"
_PRIVATE_KEY = r"PRIVATE KEY(?: BLOCK)?-----[^-]{0,20}?(?:[\w-]+: .*\s+)*[A-Za-z\d+/]{40}[^-]*+"
_JSON_WEB_TOKEN = r"eyJ[\w-]{10,}+\.eyJ[\w-]{10,}+\.[\w-]{20,}+"
_URL_PASSWORD = r"""://([^\s/:@"']*+):([^\s/@"']{4,200}+)@([\w.-]++)"""
_LOCAL_HOST = r"[^.]*|127\..*|0\.0\.0\.0|.*\.(?:localhost|test|invalid)|host\.docker\.internal"
# Between a name and `=`, as in `NAME: &str`, `name string` or `name[]`.
_DECLARED_TYPE = r"(?:: ?[\w&'\[\]<>|?. ]{1,30}| string |\[\w*\] ?)"
# A name and a value in separate fields, as in a container's `env` or an XML setting.
_NAME_AND_VALUE_FIELDS = (
    r"""(?:name|Name|key|Key)["']?(?:: ?|=|>)["']?([\w.-]{2,100}+)(?:["']|</key>)?,?\s{0,80}+"""
    r"""(?:["']?[Vv]alue["']?(?:: ?|=)|<string>|>)([^\n]{8,300})"""
)
# A row of the cookie jar that curl and wget write.
_COOKIE_JAR_ROW = r"\t(?:TRUE|FALSE)\t\d++\t([\w.-]{2,100}+)\t([^\n]{8,300})"
# By the substrings of which a match holds one. Compiling a pattern takes longer than that test.
_FIELD_PATTERNS = {
    ("name", "Name", "key", "Key"): _NAME_AND_VALUE_FIELDS,
    ("\tTRUE\t", "\tFALSE\t"): _COOKIE_JAR_ROW,
}
# A value that does not directly follow its name's `=`. It is the field `value` or `default` of a
# table, or it follows a line break, a bracket, a triple quote or a fallback operator.
_DETACHED_VALUE = (
    r"""(?<![\w.-])([\w.-]{2,100}+)["']?[\])]?[ \t]*+(?:"""
    r"""[:=]?[ \t]*+[{\r\n](?:\s*+["']?\w++["']? *+[:=] *+(?:"[^"\n]*+"|[^\s{},]++),?){0,4}?"""
    r"""\s*+["']?(?:value|default)["']? *+[:=] *+"""
    r"""|[:=>][ \t]*+(?:[>|]-?|[\\(\[])?\r?\n\s*+|[:=] *+(?:\[|"{2}|'{2})(?=["'])"""
    r"""|(?:\|\||\?\?|or)\s++(?=["'`]))(["'`]?[^\s:]{8,300}+(?!:))"""
)
# The line of the name matches this, which is much faster to test.
_DETACHED_VALUE_HINT = r"""[:=>|\\(\[\]{-]\s*$|\|\||\?\?| or |[:=] *+(?:[\[{]|"{3}|'{3})"""
_DETACHED_VALUE_LINE_COUNT = 6
_SESSION_COOKIE = r"(?i)sess|(?:^|[._-])sid$"
_SQL_PASSWORD_CLAUSE = r"(?i)identified (?:with \w+ )?by"
_NAMED_VALUE = (
    r"""(?<![\w.-])(?P<name>[\w.-]{2,100}+)\\?["']?\]?"""
    rf"""(?P<sign>{_DECLARED_TYPE}= ?(?=["'`])|[ \t]*+(?::=|=>|\?=|[=:>])[ \t]*+"""
    r"""|(?:, ?|\(|[ \t]++)(?=["'])|[ \t]++(?:is )?)"""
    r"""(?=(?P<quote>\\?["'`])?(?:(?i:bearer|basic|token) )?"""
    r"""(?P<value>[\w+/=.~!@#$%^&*-]{8,300}+)(?![(\[{]))"""
)
_GENERATED_TEXT = r"\d|(?:[A-Z][a-z]{1,2}){3}"  # the value of a named credential contains this
_CHOSEN_PASSWORD = r"(?!(?i:sha|base|aes|utf|rfc|pbkdf))(?=.*[A-Za-z]{3})(?=.*\d\d|.*\d.*[!@#%*]).*"
_SHORT_GENERATED_PASSWORD = r"(?=.*[a-z])(?=.*[A-Z])(?:.*?\d[A-Za-z]){2}.*"
_BARE_SECRET = r"(?!sha\d+-)(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=~!@#$%^&*-]{16,200}"
# Bundler stores a registry's credential under the name of its host.
_HOST_SETTING = r"BUNDLE_(?!(?:BUILD|LOCAL|MIRROR|GEM)__)\w+__\w+"
_USER_OPTION = r"(?<!\S)(?:-u|--user)[ =](?=\S+:)"
# The `user:` of a value like `user:password`.
_USER_PREFIX = r"""([=:] ?["']?)[\w.@-]{1,64}+:(?=[^\s/:]{8})"""
_UPPERCASE_OF_ASCII = "\u0130\u212a"  # the only other characters that lower to ASCII letters
_NAME_HINTS = "bundle_|curl |pass|pw|secret|token|key|auth|cred|bearer|_pat|://|identified"


def find_secret_lines(text: str, *, is_fixture: bool = False) -> list[str]:
    """Return the lines of `text` that hold a secret.

    With `is_fixture`, only a vendor's token counts, since tests make up passwords and keys.
    """
    spans = [match.span() for match in iter_vendor_tokens(text) if _is_issued_token(match)]
    if not is_fixture:
        for hint, pattern in (("PRIVATE KEY", _PRIVATE_KEY), ("eyJ", _JSON_WEB_TOKEN)):
            if hint in text:
                spans += [match.span() for match in re.finditer(pattern, text)]
    lines = []
    covered_end = -1
    for start, end in sorted(spans):
        if end > covered_end:
            covered_end = line_end if (line_end := text.find("\n", end)) >= 0 else len(text)
            lines += text[text.rfind("\n", 0, start) + 1 : covered_end].split("\n")
    if not is_fixture:
        lines += _iter_credential_lines(text)
        lines += [
            match[0].rpartition("\n")[2]
            for hints, pattern in _FIELD_PATTERNS.items()
            if any(hint in text for hint in hints)
            for match in re.finditer(pattern, text)
            if _is_credential_pair(match[1], match[2])
        ]
    return list(dict.fromkeys(lines))


def iter_vendor_tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield each part of `text` that has the format of a vendor's token, also inside a word."""
    lowercase_text = to_lowercase(text)
    for hints, pattern in shapes.VENDOR_TOKENS.items():
        if "eyj" not in hints and any(hint in lowercase_text for hint in hints):
            yield from re.finditer(pattern, text)


def _iter_credential_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text` that hold the value of a named credential, or a URL's password."""
    indexes = _find_line_indexes(text, _NAME_HINTS.split("|"))
    lines = text.split("\n") if indexes else []
    indexes = [index for index in indexes if len(lines[index]) <= MAX_LINE_LENGTH]
    yield from filter(_has_credential, dict.fromkeys(lines[index] for index in indexes))
    for index in indexes:
        if re.search(_DETACHED_VALUE_HINT, lines[index]):
            following_lines = lines[index : index + _DETACHED_VALUE_LINE_COUNT]
            passage = "\n".join(line[:MAX_LINE_LENGTH] for line in following_lines)
            for match in re.finditer(f"(?={_DETACHED_VALUE})", passage):
                if _is_credential_pair(match[1], match[2]):
                    yield following_lines[passage.count("\n", 0, match.start(2))]


def _is_credential_pair(name: str, value: str) -> bool:
    """Return whether separate fields hold a credential. A session cookie logs its holder in."""
    if re.search(_SESSION_COOKIE, name):
        name = "token"
    return names.is_credential_name(name) and _has_credential(f"{name}={value}")


def is_bare_secret(text: str) -> bool:
    """Return whether `text` is one generated word. A hexadecimal one is taken to be a hash."""
    return bool(re.fullmatch(_BARE_SECRET, text)) and _can_be_real(text) and is_random_looking(text)


def _is_issued_token(match: re.Match[str]) -> bool:
    token, preceding = match[0], match.string[max(match.start() - 2, 0) : match.start()]
    if re.search(r"[A-Za-z\d+-]\Z", preceding) and preceding != "\\n":  # inside a word or base64
        return False
    if "_test_" in token or re.search(_PLACEHOLDER, token):
        return False
    return token.startswith(("AKIA", "ASIA")) or is_random_looking(token)


def to_lowercase(text: str, literals: Sequence[str] = ()) -> str:
    """Return a text in which `literals`, and any ASCII word, occur as they do in `text.lower()`.

    One character outside ASCII makes `str.lower` several times slower, so such characters are
    replaced unless they can matter.
    """
    if text.isascii() or any(character in text for character in _UPPERCASE_OF_ASCII):
        return text.lower()
    if any(not literal.isascii() or "?" in literal for literal in literals):
        return text.lower()
    return text.encode("ascii", errors="replace").lower().decode()


def select_lines(text: str, literals: Sequence[str]) -> list[str]:
    """Return the lines of `text` whose lower-case form contains one of the one-line `literals`."""
    indexes = _find_line_indexes(text, literals)
    lines = text.split("\n") if indexes else []
    return [lines[index] for index in indexes]


def _find_line_indexes(text: str, literals: Sequence[str]) -> list[int]:
    lowercase_text = to_lowercase(text, literals)  # only its line numbers are those of `text`
    indexes = set()
    for literal in literals:
        index = offset = 0
        while (start := lowercase_text.find(literal, offset)) >= 0:
            index += lowercase_text.count("\n", offset, start)
            indexes.add(index)
            if not (offset := lowercase_text.find("\n", start) + 1):
                break
            index += 1
    return sorted(indexes)


def _has_credential(line: str) -> bool:
    for user, password, host in re.findall(_URL_PASSWORD, line):
        is_remote = password != user and not re.fullmatch(_LOCAL_HOST, host)
        if _can_be_real(password) and (is_remote or is_random_looking(password)):
            return True
    if not re.search(_GENERATED_TEXT, line):
        return False
    line = re.sub(_SQL_PASSWORD_CLAUSE, "password", line)
    line = re.sub(_USER_OPTION, "password=", re.sub(_HOST_SETTING, "password", line))
    return any(
        _is_credential_value(match)
        for variant in {line, re.sub(_USER_PREFIX, r"\1", line)}
        for match in re.finditer(_NAMED_VALUE, variant)
    )


def _is_credential_value(match: re.Match[str]) -> bool:
    name, value = match["name"], match["value"].rstrip(".")
    if (
        not re.search(_GENERATED_TEXT, value)
        or not names.is_credential_name(name)
        or not _can_be_real(value)
    ):
        return False
    if re.match(r"pk_|[sr]k_test_|sha\d+-|0x[\da-fA-F]{40}$", value) or "hash" in name.lower():
        return False
    is_code = not match["quote"] and re.fullmatch(r"[A-Za-z_]\w*(?:[.][A-Za-z_]\w*)+", value)
    if is_code or is_random_looking(value):
        return not is_code
    password_pattern = f"{_CHOSEN_PASSWORD}|{_SHORT_GENERATED_PASSWORD}"
    return bool(re.search("(?i)pass|pw", name) and re.fullmatch(password_pattern, value))


def _can_be_real(value: str) -> bool:
    if not is_literal(value) or re.search(r"[{<\[]", value):
        return False
    return not re.search(_PLACEHOLDER, value) and not re.search(_DEFAULT_PASSWORD, value)
