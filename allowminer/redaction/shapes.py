"""Secrets with a recognizable format: vendor tokens, URL passwords, private keys and cookies."""

import re

from allowminer.redaction.values import QUOTE, Span, is_literal

VENDOR_TOKENS = {
    ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"): r"(?:gh[pousr]|github_pat)_\w{20,}+",
    ("glpat-", "glrt-", "gldt-"): r"gl(?:pat|rt|dt)-[\w.-]{20,}+",
    ("sk-",): r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}+|[A-Za-z\d]{20,}+)",
    ("k_live_", "k_test_", "whsec_"): r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z\d]{10,}+",
    ("xox", "xapp-"): r"(?:xox[abeprs]|xapp)-\d[\w-]{10,}+",
    ("akia", "asia"): r"A[KS]IA[A-Z\d]{16}\b",
    ("aiza", "ya29.", "gocspx-"): r"(?:AIza|ya29\.|GOCSPX-)[\w-]{24,}+",
    ("npm_", "hf_", "gsk_", "xai-", "pplx-", "r8_"): (
        r"(?:npm_|hf_|gsk_|xai-|pplx-|r8_)[A-Za-z\d]{30,}+"
    ),
    ("sbp_", "shpat_", "_v1_", "lin_api_", "ntn_"): (
        r"(?:sbp|shpat|do[opr]_v1|lin_api|ntn)_[A-Za-z\d]{30,}+"
    ),
    ("pypi-ag", "hvs.", "dckr_pat_", "sb_secret_"): (
        r"(?:pypi-Ag|hvs\.|dckr_pat_|sb_secret_)[\w-]{20,}+"
    ),
    ("sg.",): r"SG\.[\w-]{20,}+\.[\w-]{20,}+",
    ("age-secret-key-",): r"AGE-SECRET-KEY-1\w{20,}+",
    ("eyj",): r"eyJ[\w-]{5,}+\.[\w-]{4,}+(?:\.[\w-]*+)?",
}

# Patterns whose group is the secret.
_SECRET_PATTERNS = {
    **{
        hints: rf"(?:(?<![\w-])|(?<=\\n)|(?<= -[a-zA-Z]))({token})"
        for hints, token in VENDOR_TOKENS.items()
    },
    # A password may hold a slash, but `host:8080/a@b` has a port and a path.
    ("://",): (
        r"""://[^\s/:@"'\[]*+:(?!\d++[?#,])"""
        r"""([^\s/"']+|(?!\d*+/|[$%{])[^\s@"']{1,200}+)@"""
    ),
    # A URL that was normalized as a path has lost a slash.
    (":/",): r"""(?<=[a-z]{3}):/[\w.-]++:([^\s/@"']{1,200}+)@""",
    ("sql", "postgres", "mongodb", "redis", "amqp", "mariadb"): (
        r"\b(?:postgres|postgresql|mysql|mssql|mariadb|mongodb|rediss?|amqps?)(?:\+\w++)?"
        r"""://\w*+:(\d++/[^\s@?"']{1,200}+)@"""
    ),
    ("sqlplus",): r"""sqlplus(?: -\w++)*+ \w++/([^\s@"'\\)]++)@""",
    ("@tcp",): r""":([^\s:"']+)@tcp\\*+\(""",
    ("private key",): (
        r"PRIVATE KEY(?: BLOCK)?-----(?:\s|\\++[nr])*+"
        r"((?:(?:\s|\\++[nr])*+(?:[\w+/=:,]|-(?!-))++)++)"
    ),
}
_COOKIES = (
    rf"(?:(?i:cookie)(?:{QUOTE})?: *+|(?:--cookie| -b)[ =])(?:{QUOTE})?"
    r"""((?:[\w.-]++=[^\s;"'\\)]*+(?:; ?)?)++)"""
)
_COOKIE_HINTS = ("cookie", " -b ")

HINTS = frozenset(_COOKIE_HINTS).union(*_SECRET_PATTERNS)


def find_secrets(text: str, hints: set[str]) -> list[Span]:
    spans = []
    for pattern_hints, pattern in _SECRET_PATTERNS.items():
        if not hints.isdisjoint(pattern_hints):
            spans += [match.span(1) for match in re.finditer(pattern, text) if is_literal(match[1])]
    if not hints.isdisjoint(_COOKIE_HINTS):
        for header in re.finditer(_COOKIES, text):
            cookies = re.compile(r"=((?:(?!:\*)[^;])++)").finditer(text, *header.span(1))
            spans += [cookie.span(1) for cookie in cookies if is_literal(cookie[1])]
    return spans
