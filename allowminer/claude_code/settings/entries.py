"""The strings in a settings file's lists, each represented as a `Rule`."""

from allowminer.claude_code.dead_rules import is_comment
from allowminer.claude_code.rules import (
    DIRECTORY_KEY,
    RULE_KINDS,
    Rule,
    SettingsSource,
    Verdict,
    parse_rule,
)
from allowminer.claude_code.settings.files import SettingsFile


def list_file_entries(file: SettingsFile) -> list[Rule]:
    """Return the string entries of `file` in order, with duplicates.

    An entry that is not a valid rule has an empty `tool`.
    """
    entries = []
    for kind in reversed(RULE_KINDS):
        for text in file.get_entries(kind):
            if isinstance(text, str):
                entries.append(_parse_entry(text, kind, file.source))
    for directory in file.get_entries(DIRECTORY_KEY):
        if isinstance(directory, str) and directory:
            entries.append(Rule(directory, DIRECTORY_KEY, directory, "allow", file.source))
    return entries


def _parse_entry(text: str, kind: Verdict, source: SettingsSource) -> Rule:
    rule = parse_rule(text, kind, source)
    if rule and rule.tool != DIRECTORY_KEY and not is_comment(text):
        return rule
    return Rule(text, "", "", kind, source)
