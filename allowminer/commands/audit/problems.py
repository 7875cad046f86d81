"""Finds the problems of a settings file, apart from the risk of its rules."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal, NamedTuple

from allowminer.catalog.risk import Risk
from allowminer.claude_code.coverage import CoverageIndex
from allowminer.claude_code.dead_rules import (
    SPANS_COMMANDS_REASON,
    explain_dead_entry,
    has_multiple_commands,
    is_comment,
)
from allowminer.claude_code.rules import DIRECTORY_KEY, RULE_KINDS, Rule, SettingsSource
from allowminer.claude_code.settings.entries import list_file_entries
from allowminer.claude_code.settings.files import SettingsFile
from allowminer.claude_code.settings.portability import find_personal_path
from allowminer.claude_code.settings.trust import find_untrusted_files
from allowminer.cleanup.repairs import find_repair, is_missing_second_slash
from allowminer.cleanup.session_directories import LoadedFile, activate_allow_rules
from allowminer.cleanup.wildcards import describe_wildcard_problem
from allowminer.redaction import has_secret
from allowminer.rules.accepted_risks import AcceptedRisks
from allowminer.rules.restricted_options import RestrictedOption, parse_restricted_option
from allowminer.storage.gitignore import is_tracked
from allowminer.workspace import Workspace

ProblemKind = Literal[
    "skipped file",
    "secret",
    "not in force",
    "too narrow",
    "not loaded",
    "waits for trust",
    "mode",
    "tracked",
    "personal path",
    "wildcard",
    "bypasses hook",
    "hook",
    "policy",
]

# These start like a comment: `//etc/passwd`, `/**/.env`, `--force`.
_PATH_OR_OPTION = re.compile(r"(?://[\w.~-]+/|/\*+[/.]|--[a-z])\S+")
# These parse as the name of a tool: `sudo`, `.env`, `*.pem`.
_COMMAND_OR_FILE_NAME = re.compile(r"(?!mcp_)(?:[a-z][\w-]*|[\w*-]*\.[\w*.-]+)")


class AuditProblem(NamedTuple):
    kind: ProblemKind
    source: SettingsSource
    reason: str
    risk: Risk | None = None  # for --fail-on. None if it is only informational
    rule: Rule | None = None  # None if it applies to the whole file
    repair: tuple[Rule, ...] = ()  # ask or deny rules with the intended effect


def find_file_problems(loaded: LoadedFile) -> list[AuditProblem]:
    file = loaded.file
    workspace = activate_allow_rules(loaded.workspace)
    problems = [*_find_file_level_problems(workspace, file)]
    if file in find_untrusted_files(loaded.workspace.settings):
        reason = (
            "has allow rules that wait until you accept Claude Code's trust dialog here. "
            "They are rated as they will be then"
        )
        problems.append(AuditProblem("waits for trust", file.source, reason))
    is_shared = file.source.scope == "project"
    if file.source.scope == "local" and file.data and is_tracked(file.source.path):
        is_shared = True
        reason = (
            "is tracked by git, even if ignored, so everyone gets its rules. "
            "Untrack it with `git rm --cached`"
        )
        problems.append(AuditProblem("tracked", file.source, reason, "external"))
    restrictions = {rule for rule in workspace.permissions.rules if rule.kind != "allow"}
    for rule in dict.fromkeys(list_file_entries(file)):
        problems += _find_private_data(rule, is_shared=is_shared, home=workspace.permissions.home)
        problem = _check_restriction(workspace, rule, restrictions)
        problem = problem or _check_allowed_path(workspace, rule)
        wildcard_reason = describe_wildcard_problem(rule)
        if problem:
            problems.append(problem)
        elif wildcard_reason and not explain_dead_entry(rule.text, rule.kind):
            problems.append(AuditProblem("wildcard", file.source, wildcard_reason, rule=rule))
    return problems


def _find_private_data(rule: Rule, *, is_shared: bool, home: str) -> Iterator[AuditProblem]:
    if has_secret(rule.text):
        reason = "holds a secret. Remove the rule and rotate the secret"
        if is_shared:
            reason += ", since git keeps it"
        yield AuditProblem("secret", rule.source, reason, "dangerous", rule)
    if not is_shared:
        return
    path = find_personal_path(rule.content, home)
    # `~/` expands to each user's home directory, as a team's deny rule intends.
    if path and (rule.kind == "allow" or not path.startswith("~")):
        reason = f"names {path}, which is not the same for others"
        yield AuditProblem("personal path", rule.source, reason, "external", rule)


def _check_restriction(
    workspace: Workspace, rule: Rule, restrictions: set[Rule]
) -> AuditProblem | None:
    """Return the problem of an ask or deny `rule` that misses its intended calls, or None."""
    if rule.kind == "allow" or (is_comment(rule.text) and not _PATH_OR_OPTION.fullmatch(rule.text)):
        return None
    repair = find_repair(rule)
    if repair:
        intended = repair.intended
        if any(
            (other.kind, other.text) == (intended.kind, intended.text) for other in restrictions
        ):
            return None
        reason = f"is not in force: it {repair.defect}. Write `{intended.text}`"
        return AuditProblem("not in force", rule.source, reason, "dangerous", rule, (intended,))
    fault = explain_dead_entry(rule.text, rule.kind)
    if rule.tool == "Bash" and has_multiple_commands(rule.content):
        fault = SPANS_COMMANDS_REASON
    elif is_comment(rule.text) or _COMMAND_OR_FILE_NAME.fullmatch(rule.text):
        fault = "names no tool, as `Bash(…)` and `Read(…)` do"
    if fault:
        reason = f"is not in force: it {fault}"
        return AuditProblem("not in force", rule.source, reason, "dangerous", rule)
    return _check_restricted_option(workspace, rule, restrictions)


def _check_restricted_option(
    workspace: Workspace, rule: Rule, restrictions: set[Rule]
) -> AuditProblem | None:
    """Return the problem of a `rule` that matches only some uses of an option, or None.

    For example, an exact deny of `git commit --no-verify` matches no commit with a message.
    """
    option = parse_restricted_option(rule, workspace.analyzer)
    if option is None:
        return None
    coverage = CoverageIndex(restrictions, workspace.session_directory, workspace.permissions.home)
    repair = [
        candidate
        for candidate in build_option_repair(workspace, option)
        if candidate not in restrictions
        and not any(
            other.kind in ("deny", candidate.kind) for other in coverage.find_covering(candidate)
        )
    ]
    if not repair:
        return None
    advice = " and ".join(
        ", ".join(f"`{added.text}`" for added in rules) + f' to "{kind}"'
        for kind, rules in groupby(repair, key=lambda added: added.kind)
    )
    flag = option.spellings[0]
    if option.is_exact:
        reason = f"is too narrow to work: it misses {flag} beside any other argument. Add {advice}"
        return AuditProblem("too narrow", rule.source, reason, "dangerous", rule, tuple(repair))
    reason = f"stops {flag} only as the first argument. Add {advice}"
    return AuditProblem("too narrow", rule.source, reason, None, rule, tuple(repair))


def build_option_repair(workspace: Workspace, option: RestrictedOption) -> list[Rule]:
    """Return the repair of `option` that respects the ask and allow rules which name the option.

    A dangerous allow rule that is not accepted counts as an ask rule. Personal rules are ignored
    for a repair in the team file.

    A denied call cannot be approved, so the repair denies only what is certainly the option. Where
    it could be a word of a message, as `-n` after `git commit -m`, the repair asks instead.
    """
    source = option.restriction.source
    program = option.command.partition(" ")[0]
    accepted = AcceptedRisks(workspace.root)
    ask_rules: list[Rule] = []
    allow_rules: list[Rule] = []
    for rule in workspace.permissions.rules:
        if rule.kind == "deny" or program not in rule.content or " -" not in rule.content:
            continue
        if source.scope == "project" and rule.source != source:
            continue
        is_allowed = rule.kind == "allow" and (
            workspace.rater.rate_saved_rule(rule).risk != "dangerous"
            or accepted.get_reason(rule)
            or workspace.decisions.get_reason(rule, "dangerous")
        )
        (allow_rules if is_allowed else ask_rules).append(rule)
    return option.build_repair(ask_rules, allow_rules)


def _find_non_string_restrictions(file: SettingsFile) -> Iterator[AuditProblem]:
    """Yield a problem for each object, list, number or null in the deny and ask lists."""
    for kind in ("deny", "ask"):
        for entry in file.get_entries(kind):
            if not isinstance(entry, str):
                rule = Rule(json.dumps(entry, ensure_ascii=False), "", "", kind, file.source)
                reason = (
                    f"is not in force: it {explain_dead_entry(entry, kind)}. "
                    'Write each rule as one string, such as "Bash(rm *)"'
                )
                yield AuditProblem("not in force", file.source, reason, "dangerous", rule)


def _check_allowed_path(workspace: Workspace, rule: Rule) -> AuditProblem | None:
    """Return the problem of an allow rule whose absolute path lacks its second slash."""
    repair = find_repair(rule) if rule.kind == "allow" and is_missing_second_slash(rule) else None
    if repair is None:
        return None
    advice = f"Write `{repair.intended.text}`"
    rating = workspace.rater.rate_saved_rule(repair.intended)
    if rating.risk == "dangerous":
        advice = f"`{repair.intended.text}` would be dangerous: it {rating.reason}"
    reason = f"is not in force: it {repair.defect}. {advice}"
    return AuditProblem("not in force", rule.source, reason, rule=rule)


def _find_file_level_problems(workspace: Workspace, file: SettingsFile) -> Iterator[AuditProblem]:
    source = file.source
    if file.skip_reason:
        yield AuditProblem("skipped file", source, file.skip_reason, "dangerous")
    else:  # in managed settings, an invalid value does not void the whole file
        for value in file.problems:
            reason = f'has a bad value: "{value.key}" {value.message}'
            yield AuditProblem("not in force", source, reason)
    yield from _find_misplaced_keys(file)
    yield from _find_non_string_restrictions(file)
    if workspace.settings.is_managed_only and source.scope != "managed" and file.rules:
        reason = "has rules, but managed settings discard all except their own"
        problem = AuditProblem("not in force", source, reason)
        if file.get_entries("deny") or file.get_entries("ask"):
            problem = problem._replace(risk="dangerous")
        yield problem
    if file.permissions.get("defaultMode") != "bypassPermissions" or file.invalid_key:
        return
    if source.scope in ("local", "project"):
        reason = "asks for bypassPermissions, which a project cannot select"
        yield AuditProblem("not in force", source, reason)
    else:
        yield AuditProblem(
            "mode", source, "selects bypassPermissions, so all runs unasked", "dangerous"
        )


def _find_misplaced_keys(file: SettingsFile) -> Iterator[AuditProblem]:
    for key in (*RULE_KINDS, DIRECTORY_KEY, "defaultMode"):
        risk: Risk | None = "dangerous" if key in ("ask", "deny") else None
        if file.data.get(key):
            reason = f'has "{key}" outside "permissions", where it is ignored'
            yield AuditProblem("not in force", file.source, reason, risk)
