"""Finds policy lines that can have no effect, typically after a manual edit."""

import difflib
import os
import re

from allowminer import config_paths, path_utils
from allowminer.git import worktrees
from allowminer.grants.approver import Approver
from allowminer.grants.commands import SERVICE_CATEGORIES
from allowminer.grants.grant import (
    ANY_OPTION,
    EVERY_PROJECT,
    SPECS,
    Grant,
    expand_directory,
    parse_grant,
)
from allowminer.grants.limit_syntax import (
    InvalidLimit,
    find_invalid_limit,
    find_limit_under_unknown_key,
)
from allowminer.grants.outside_directories import get_forbidden_reason
from allowminer.grants.policy import TOP_LEVEL_KEYS, Policy, load_policy_content
from allowminer.grants.requirements import Refusal
from allowminer.grants.vouched_tasks import diagnose_vouched_line
from allowminer.named_tuple import NamedTuple


class PolicyProblem(NamedTuple):
    line: str
    reason: str  # a predicate, printed after `line`


def find_policy_problems(root: str, approver: Approver) -> list[PolicyProblem]:
    """Return the problems of the whole file, and of the lines for the project at `root`."""
    content = load_policy_content()
    problems = []
    for key, value in content.items():
        if key not in TOP_LEVEL_KEYS:
            effect = _describe_effect(find_limit_under_unknown_key(key, value))
            message = f'is not a key of the policy: lines go in "projects"{effect}'
            problems.append(PolicyProblem(key, message))
    projects = content["projects"]
    current_key = worktrees.get_project_key(root)
    for key in projects:
        if reason := _diagnose_project_key(key, current_key):
            problems.append(PolicyProblem(key, reason))
    approver = approver.drop_allow_rules().drop_limits()
    for line in [*projects.get(current_key, ()), *projects.get(EVERY_PROJECT, ())]:
        if reason := find_line_problem(line, root, approver):
            problems.append(PolicyProblem(line, reason))
    return problems


def find_line_problem(line: str, root: str, approver: Approver) -> str | None:
    """Return why `line` has no effect, or None. `approver` must ignore rules and limits."""
    if invalid_limit := find_invalid_limit(line):
        return _diagnose_syntax(line) + _describe_effect(invalid_limit)
    return _diagnose_grant(line, root, approver)


def _describe_effect(invalid_limit: InvalidLimit | None) -> str:
    """Return the sentence, without its period, that says what `invalid_limit` blocks."""
    if invalid_limit is None:
        return ""
    blocked = "no push" if invalid_limit.is_push_only else "nothing"
    return f". It may be meant as a limit, so the hook approves {blocked} until it is corrected"


def _diagnose_project_key(key: str, current_key: str) -> str | None:
    if key in (EVERY_PROJECT, current_key):
        return None
    if not os.path.isabs(key):
        return f'names no project: give its whole path, or "{EVERY_PROJECT}" for every project'
    if os.path.isdir(key) and worktrees.get_project_key(key) == current_key:
        return f"names no project: this one goes by {current_key}"
    return None


def _diagnose_grant(line: str, root: str, approver: Approver) -> str | None:
    grant = parse_grant(line)
    if grant is None:
        return _diagnose_syntax(line)
    subject, spec = grant.subject, grant.spec
    if subject is None or grant.is_limit:
        return None
    if not re.match(spec.subject_pattern, subject):
        return grant.texts.usage
    if spec.categories and subject not in spec.categories:
        return f"takes nothing after a colon, or one of {', '.join(spec.categories)}"
    if grant.kind == "read-folder":
        if not os.path.isabs(os.path.expanduser(subject)):
            return grant.texts.usage
        reason = get_forbidden_reason(
            expand_directory(subject), path_utils.to_posix_path(config_paths.get_home_dir())
        )
        return reason and f"names a folder that {reason}"
    if grant.kind == "run-program" and ANY_OPTION in grant.options:
        return "takes no wildcard: list each optional option, as in `[--limit NUMBER]`"
    if grant.kind == "vouch-for":
        return diagnose_vouched_line(subject, root, approver.analyzer)
    if grant.kind == "read-with":
        command_spec = approver.analyzer.catalog.find_spec(subject)
        if not command_spec or " " in subject or command_spec.category not in SERVICE_CATEGORIES:
            return grant.texts.usage
    return _diagnose_example(grant, subject, root, approver) if grant.texts.example else None


def _diagnose_syntax(line: str) -> str:
    if grant := parse_grant(line):
        return (
            grant.texts.usage if grant.is_limit else "holds a limit, which needs a line of its own"
        )
    name = line.partition(":")[0].strip()
    if spec := SPECS.get(name):
        return f"{'needs something' if spec.requires_subject else 'takes nothing'} after a colon"
    if closest_kinds := difflib.get_close_matches(name, SPECS, n=1):
        return f"is not a grant: the nearest is `{closest_kinds[0]}`"
    return "is not a grant"


def _is_always_risky(command: str, approver: Approver) -> bool:
    invocation = approver.analyzer.resolve_words(command.split())
    spec = invocation.spec
    is_rated_by_arguments = spec and any(
        (spec.runs, spec.inspect, spec.manifest, spec.bare, spec.effect)
    )
    return not is_rated_by_arguments and invocation.rating.risk in ("external", "dangerous")


def _diagnose_example(grant: Grant, subject: str, root: str, approver: Approver) -> str | None:
    """Return why `grant` does not approve its example command, or None.

    The command may need operands or another directory, so only certain failures are reported.
    """
    if " in " in subject or subject.endswith(" BRANCH"):
        return None
    requirements = approver.compute_requirements(grant.example, root)
    if isinstance(requirements, Refusal):
        is_out_of_bounds = requirements.cause == "out of bounds" and grant.kind != "run"
        if is_out_of_bounds or _is_always_risky(subject, approver):
            return f"approves nothing: {requirements.reason}"
        return None
    single_grant_policy = Policy((grant,))
    if not requirements or any(map(single_grant_policy.find_grant, requirements)):
        return None
    actual = min(requirements, key=lambda requirement: requirement.grant.text)
    is_other_shape = grant.kind == actual.kind == "run-program" and actual.subject != subject
    is_script = actual.kind in ("run-checks", "run-script", "run-program")
    if is_script and actual.command == subject and grant.kind != "run" and not is_other_shape:
        return None  # the script may differ in another directory, or change later
    return f"approves nothing: this command needs `{actual.grant.text}`"
