"""Detects text that must not be shared: secrets, personal paths and hidden characters.

Each function returns the predicate of a sentence that describes the problem, or None.
"""

import os

from allowminer import config_paths
from allowminer.claude_code.settings.portability import find_personal_path
from allowminer.redaction import has_secret

MAX_RULE_LENGTH = 300


def find_sharing_problem(rule_text: str, root: str) -> str | None:
    if len(rule_text) > MAX_RULE_LENGTH:
        return f"is longer than {MAX_RULE_LENGTH} characters"
    if not rule_text.isprintable():
        return "holds a line break or a hidden character"
    return find_privacy_problem(rule_text, root)


def find_privacy_problem(text: str, root: str) -> str | None:
    if has_secret(text):
        return "holds a secret"
    home = config_paths.get_home_dir()
    if find_personal_path(text, home):
        return "holds a personal path"
    for path in (root, home):
        # The client names directories under /tmp after the cwd, as in `-home-sam-shop`.
        spellings = (path, config_paths.encode_project_path(path))
        if path.count(os.sep) > 1 and any(spelling in text for spelling in spellings):
            return "holds a personal path"
    return None
