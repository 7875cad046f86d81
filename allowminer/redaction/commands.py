"""Passwords that a program takes after a short option, or after some fixed words.

A generated key needs no entry here, because `randomness` finds it in any position.
"""

import re

from allowminer.redaction.values import QUOTE, SPACE, Span, collect_secret

_USER = r"""[^\s:"']*+:(?!\*(?:\)|$))"""
_KEY = r"[\w.-]++="
_SPACED_P = (rf"-p(?:{SPACE}|=)?", "")

# Programs whose arguments hold a secret. Each maps to an option pattern, and a pattern to skip at
# the start of the value.
_OPTIONS = {
    r"mysql\w{0,9}|mariadb(?:-\w{1,9})?|7za?|unrar": ("-p", ""),
    r"(?:docker|podman|buildah|skopeo|oras|registry|az|acr|oc|cf) login": _SPACED_P,
    r"mongo(?:sh|dump|restore|import|export)?|twine upload|cypher-shell": _SPACED_P,
    r"security (?:unlock|create)-keychain": _SPACED_P,
    r"openssl enc": (rf"-k{SPACE}", ""),
    r"(?:redis|valkey)-cli": (rf"(?:-a|AUTH){SPACE}", ""),
    r"sqlcmd|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool": (rf"-P(?:{SPACE})?", ""),
    r"ldap(?:search|add|modify|delete|whoami)|security add-\w{1,9}-password": (rf"-w{SPACE}", ""),
    r"ssh-keygen": (rf"-[NP]{SPACE}", ""),
    r"secrets? (?:set|create)|put-parameter": (rf"(?:-b|--body|--value)(?:{SPACE}|=)", ""),
    r"secrets?[ :]set|vault kv (?:put|patch)|vault write": (rf"(?=(?:{QUOTE})?\w)", _KEY),
    r"create secret": (rf"--from-literal(?:{SPACE}|=)", _KEY),
    r"secretsmanager": (rf"--secret-(?:string|binary)(?:{SPACE}|=)", ""),
    r"curl": (rf"(?:--(?:proxy-)?user|-[sSfLkiv]*+[uU])(?:{SPACE}|=)?", _USER),
    r"https?(?= )|xh": (rf"(?:-a|--auth)(?:{SPACE}|=)", _USER),
    r"smbclient": (rf"-U{SPACE}", r"""[^\s%"']*+%"""),
}
_OPTION_HINTS = (
    *"""mysql mariadb 7z unrar mongo -cli sqlcmd bcp zip mosquitto ipmitool ldap -password keygen
    secret curl smbclient twine cypher -keychain openssl vault put-parameter""".split(),
    *(" login", "http ", "https ", "xh "),
)

# Commands that read a secret from their input.
_READER = (
    r"--password-stdin|sudo -S|--with-token|secrets? (?:set|put|create|versions add)"
    r"|vercel env add|chpasswd|passwd --stdin|--with-api-key|--passphrase-fd"
    r"|(?:npm|yarn|vault|docker|podman|registry|auth|oc|op) (?:login|signin)\b"
)
_READER_HINTS = (
    *("-stdin", "sudo -s", "--with-", "secret", "env add", "chpasswd"),
    *("--passphrase-fd", " login", " signin"),
)
_PRINTER = rf"\b(?:echo(?: -[ne]++)?|printf(?: (?:{QUOTE})?%s(?:\\++n)?(?:{QUOTE})?)?) ++"
_PIPED_TO_READER = rf"{_PRINTER}(?=[^|\n]{{1,300}}+\|[^;&\n]{{0,200}}(?:{_READER}))"
_WRITTEN_TO_SECRET_FILE = (
    rf"{_PRINTER}(?=[^\s>|;&]{{1,300}}+ ?>>? ?[\w~./-]{{0,100}}"
    r"(?:token|secret|passw(?:or)?d|api_?key)(?:\.txt)?(?![\w./-]))"
)
_GIVEN_TO_READER = (
    rf"(?:{_READER})[^|;&<\n]{{0,200}}+"
    rf"<<(?:< *+|-? ?(?:{QUOTE})?\w++(?:{QUOTE})?(?:\n|\\++n)\s*+)"
)

# Phrases that a secret follows, by their hints.
_PHRASES = {
    ("sshpass",): rf"sshpass{SPACE}-p(?:{SPACE})?",
    (" login",): r"vault login ++(?!-|\w++=)",
    ("securestring",): r"(?i:ConvertTo-SecureString(?: -String)?) ++(?!-)",
    ("auth=(", "auth=\\"): rf"""auth=\\*+\({QUOTE}[^"'\\]{{0,100}}+{QUOTE}, ?(?={QUOTE})""",
    ("htpasswd",): (
        r"htpasswd ++-(?=\w{0,5}b)(?:(?=\w{0,5}n)\w++|\w++ ++\S{1,200}+) ++\S{1,200}+ ++"
    ),
    ("identified",): rf"(?i:identified (?:with \w++ )?by) ++(?={QUOTE})",
    ("password",): (
        r"(?:\bPASSWORD|(?i:(?:with|login|encrypted) password)"
        rf"|(?i:(?:alter|create) (?:user|role) [^;\n]{{1,100}}?\bpassword)) ++(?={QUOTE})"
    ),
    ("secrets set", "--secret"): (
        r"(?:doppler secrets set|pulumi config set --secret) ++[\w:.]++ ++(?!-)"
    ),
    ("bearer",): r"(?i:\bbearer) ++(?=[\w.~+/-]{0,40}\d|[\w.~+/-]{20})",
    ("apikeyhelper",): rf"apiKeyHelper(?:{QUOTE})?(?:: ?|=| )(?:{QUOTE})?{_PRINTER}",
    ("token", "secret", "passw", "key"): _WRITTEN_TO_SECRET_FILE,
    _READER_HINTS: f"{_PIPED_TO_READER}|{_GIVEN_TO_READER}",
}

HINTS = frozenset(_OPTION_HINTS).union(*_PHRASES)


def find_secrets(text: str, hints: set[str]) -> list[Span]:
    spans = []
    if not hints.isdisjoint(_OPTION_HINTS):
        for program, (option, skip_pattern) in _OPTIONS.items():
            spans += _find_after_option(text, program, option, skip_pattern)
    for phrase_hints, phrase in _PHRASES.items():
        if not hints.isdisjoint(phrase_hints):
            spans += _find_after_phrase(text, phrase)
    return spans


def _find_after_option(text: str, program: str, option: str, skip_pattern: str) -> list[Span]:
    """Return the spans of the values of `option` between `program` and the end of its command."""
    if not re.search(program, text):  # far faster than the pattern with lookarounds
        return []
    token_regex = re.compile(
        rf"""(?<=\s)(?P<option>{option})|(?P<quote>"++|'++)|(?P<end>&&|[;|]|(?<!\\)\n)"""
    )
    program_regex = re.compile(rf"(?:(?<![\w.-])|(?<=\\n))(?:{program})(?![\w/-])")
    spans: list[Span] = []
    offset = 0
    while program_match := program_regex.search(text, offset):
        open_quote = ""
        offset = len(text)
        for token in token_regex.finditer(text, program_match.end()):
            if token["end"] and not open_quote:
                offset = token.end()
                break
            if token["quote"] and not open_quote:
                open_quote = token["quote"][0]
            elif token["quote"] and token["quote"][0] == open_quote:
                open_quote = ""
            elif token["option"] is not None and not text.startswith("-", token.end()):
                collect_secret(spans, text, token.end(), skip_pattern)
    return spans


def _find_after_phrase(text: str, phrase: str) -> list[Span]:
    spans: list[Span] = []
    for match in re.finditer(phrase, text):
        collect_secret(spans, text, match.end())
    return spans
