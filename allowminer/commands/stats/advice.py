"""The advice text of each recommendation."""

from typing import NamedTuple

from allowminer.catalog.risk import is_safe_risk
from allowminer.claude_code.permissions.decision import Construct
from allowminer.claude_code.rules import Rule
from allowminer.commands.stats.scripts import ProjectScript
from allowminer.grants.grant import Grant
from allowminer.replay.missing_rules import MissingRule

ACCEPT_EDITS = (
    "Let Claude edit the project without asking. `allowminer suggest` offers acceptEdits mode, or"
    " rules for the folders in use. Shift+Tab turns the mode on for one session. It also lets"
    " `rm`, `cp` and `sed` change the project's files."
)
ACCEPT_EDITS_WITH_HOOK = (
    "The hook approves only shell commands. Shift+Tab turns on acceptEdits mode for one session."
    " It also lets `rm`, `cp` and `sed` change the project's files."
)
ENABLE_HOOK = "The hook can approve these. Turn it on with `allowminer suggest --hook`."
ADD_GRANTS = "`allowminer suggest --hook` preselects the grants that these need."
PROTECTED_PATH = "No rule opens .git, .claude and the like."
CONTAINS_SECRET = "The command is risky, and it holds a secret."


class RecurringPattern(NamedTuple):
    name: str
    instruction: str  # for Claude, to avoid it

    @property
    def advice(self) -> str:
        return f'No rule can match this syntax. Add to CLAUDE.md: "{self.instruction}"'


_EXPANSION_PATTERN = RecurringPattern(
    "variables and substitutions", "Spell out values in commands: no $VAR or $(...)."
)
RECURRING_PATTERNS: dict[Construct, RecurringPattern] = {
    "cd": RecurringPattern(
        "cd before git or a write", "Run commands from the project root, without cd."
    ),
    "here-document": RecurringPattern(
        "here-documents", "Create files with the Write tool, not with here-documents."
    ),
    "variable": _EXPANSION_PATTERN,
    "substitution": _EXPANSION_PATTERN,
    "background": RecurringPattern("background jobs", "Use run_in_background, not a trailing &."),
    "other": RecurringPattern(
        "other shell syntax",
        "Run one plain command per call: no loops, subshells or brace expansions.",
    ),
}


def format_script_advice(script: ProjectScript) -> str:
    return (
        f"Save this as {script.path}, make it executable, allow `{script.rule}`, and name it in"
        " CLAUDE.md. Claude can edit the script, as it can your tests."
    )


def format_grant_advice(grant: Grant, *, has_command: bool) -> str:
    if has_command:
        return f"An optional grant covers these. At worst: {grant.worst_case}"
    return (
        f"`allowminer suggest --hook` offers this as the optional grant `{grant.text}`."
        f" At worst: {grant.worst_case}"
    )


def format_allow_advice(missing: MissingRule, *, has_command: bool, has_hook: bool) -> str:
    if is_safe_risk(missing.risk):
        text = "The hook approves only shell commands. To allow these,"
    else:
        text = f"Its risk is {missing.risk} ({missing.reason}). If you trust it,"
    if has_command:
        return f"{text} run this, which asks before it writes:"
    if has_hook:
        return f"{text} pick it in `allowminer allow` after its next prompt."
    return f"{text} check it in `allowminer suggest`."


def format_keep_advice(missing: MissingRule) -> str:
    return f"{missing.risk.capitalize()}: {missing.reason}."


def format_ask_rule_advice(rule: Rule) -> str:
    return (
        "No rejection is on record for this ask rule. It overrules every allow rule and the hook,"
        " and prompts in auto and bypass mode too. If you no longer want that, narrow or remove it"
        f" in the {rule.source.scope} settings."
    )
