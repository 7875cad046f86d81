"""Narrower forms of a wildcard rule, from the commands that it is for."""

from collections.abc import Sequence

from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.redaction import has_secret
from allowminer.replay.missing_rules import MAX_EXACT_LENGTH, is_literal
from allowminer.shell.parser import parse_single_command


def list_narrower_forms(rule: Rule, examples: Sequence[str]) -> list[str]:
    """Return rule contents with one more word than `rule`, then the exact `examples`."""
    if rule.tool in ("Read", "Edit") and rule.content.endswith("/**"):
        return [f"/{path}" for path in examples if _is_valid_content(path)]
    pattern = parse_pattern(rule.content)
    if rule.tool != "Bash" or not pattern.is_prefix:
        return []
    length = len(_split_raw_words(pattern.head)) + 1
    forms = []
    for words in map(_split_raw_words, examples):
        prefix = " ".join(words[:length])
        if len(words) >= length and _is_valid_content(prefix):
            forms.append(f"{prefix} *")
    forms += filter(_is_valid_content, [pattern.head, *examples])
    return list(dict.fromkeys(forms))


def _split_raw_words(text: str) -> list[str]:
    if not (command := parse_single_command(text)):
        return []
    return [word.raw for word in (*command.assignments, *command.words)]


def _is_valid_content(text: str) -> bool:
    return is_literal(text) and len(text) <= MAX_EXACT_LENGTH and not has_secret(text)
