"""Serializes an audit to JSON. docs/reference.md lists the keys."""

from collections.abc import Sequence

from allowminer.claude_code.rules import Rule, SettingsSource
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cleanup.findings import get_list_name
from allowminer.cli import finding_views
from allowminer.cli.audit.fix_views import count_distinct_calls
from allowminer.cli.render.json_output import Json
from allowminer.cli.render.terminal import truncate_text
from allowminer.commands.audit.fixes import FixPlanner
from allowminer.commands.audit.hook import HookReport
from allowminer.commands.audit.problems import AuditProblem
from allowminer.commands.audit.ratings import RatedRule
from allowminer.commands.audit.run import AuditResult, HookOffer
from allowminer.grants.grant import Grant
from allowminer.rules.saved_guards import Guard


def serialize_audits(audits: Sequence[AuditResult], *, all_projects: bool) -> Json:
    if all_projects:
        return {"projects": [_serialize_audit(audit) for audit in audits]}
    return _serialize_audit(audits[0])


def _serialize_audit(audit: AuditResult) -> Json:
    document: Json = {
        "project": audit.workspace.session_directory,
        "rules": [_serialize_rated_rule(rated_rule) for rated_rule in audit.allows],
        "restrictions": [_serialize_rule(rule) for rule in audit.restrictions],
        "guards": [_serialize_guard(guard) for guard in audit.guards],
        "idle": [_serialize_rule(rule) for rule in audit.inactive],
        "problems": [_serialize_problem(problem) for problem in audit.problems],
        "hook": _serialize_hook(audit.hook),
    }
    if audit.fixes:
        document |= _serialize_fixes(audit.fixes, audit.workspace.session_directory)
        document["hook_offer"] = audit.hook_offer and _serialize_hook_offer(audit.hook_offer)
    return document


def _serialize_hook_offer(offer: HookOffer) -> Json:
    return {
        "rules": [rule.text for rule in offer.replaced_rules],
        "grants": [_serialize_grant(grant) for grant in offer.grants],
        "guards_avoided": offer.avoided_guard_count,
    }


def _serialize_source(source: SettingsSource) -> Json:
    return {"scope": source.scope, "file": source.path}


def _serialize_rule(rule: Rule) -> Json:
    return {"rule": rule.text, "list": get_list_name(rule), **_serialize_source(rule.source)}


def _serialize_rated_rule(rated: RatedRule) -> Json:
    return {
        **_serialize_rule(rated.rule),
        "risk": rated.rating.risk,
        "why": rated.rating.reason,
        "example": rated.rating.example,
        "suspended_in_auto_mode": rated.is_dropped_in_auto_mode,
        "team_reason": rated.team_reason or "",
        "accepted_reason": rated.personal_reason or "",
    }


def _serialize_guard(guard: Guard) -> Json:
    return {**_serialize_rule(guard.ask), "guards": guard.allow.text, "why": guard.reason}


def _serialize_problem(problem: AuditProblem) -> Json:
    return {
        "kind": problem.kind,
        "rule": problem.rule and problem.rule.text,
        **_serialize_source(problem.source),
        "risk": problem.risk,
        "why": problem.reason,
        "repair": [_serialize_rule(rule) for rule in problem.repair],
    }


def _serialize_hook(hook: HookReport) -> Json:
    return {
        "files": [file.source.path for file in hook.state.files],
        "active": hook.state.is_working,
        "status": hook.state.status,
        "grants": [_serialize_grant(grant) for grant in hook.grants],
    }


def _serialize_grant(grant: Grant) -> Json:
    return {
        "grant": grant.text,
        "sentence": grant.description,
        "risk": grant.risk,
        "worst": grant.worst_case,
    }


def _serialize_fixes(fixes: FixPlanner, root: str) -> Json:
    plan = fixes.plan_changes(fixes.preselected)
    findings = [*fixes.findings, *plan.also_removed]
    return {
        "fixes": [finding_views.serialize_finding(finding, root) for finding in findings],
        "skipped": [rule.text for rule in fixes.skipped_rules],
        "prompting_again": _serialize_calls(plan.new_prompts),
        "classified_again": _serialize_calls(plan.new_classifier_checks),
    }


def _serialize_calls(calls: Sequence[ToolCall]) -> list[Json]:
    return [
        {"call": truncate_text(text), "calls": count} for text, count in count_distinct_calls(calls)
    ]
