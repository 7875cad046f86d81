"""Serializes the plans of `suggest` to JSON. docs/reference.md lists the keys."""

from collections.abc import Sequence

from allowminer.cli.render.json_output import Json, format_timestamp
from allowminer.cli.render.terminal import truncate_text
from allowminer.cli.rule_views import serialize_suggested_grant, serialize_suggested_rule
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.commands.suggest.unattended import estimate_bypass_cost, find_classifier_refusals
from allowminer.mining.grants import SuggestedGrant
from allowminer.redaction import mask_secrets

MAX_ROWS = 100


def serialize_plans(plans: Sequence[SuggestPlan], *, all_projects: bool) -> Json:
    if not all_projects:
        current, *others = [
            {"suggestions": _serialize_rules(plan), **_serialize_summary(plan)} for plan in plans
        ]
        return current | {"other_projects": others} if others else current
    rules = []
    for plan in plans:
        rules += [rule | {"project": plan.workspace.root} for rule in _serialize_rules(plan)]
    return {"suggestions": rules, "projects": [_serialize_summary(plan) for plan in plans]}


def _serialize_rules(plan: SuggestPlan) -> list[Json]:
    return [
        serialize_suggested_rule(rule) | {"passed_over": plan.was_offered_before(rule)}
        for rule in plan.rules
    ]


def _serialize_summary(plan: SuggestPlan) -> Json:
    effect = plan.get_effect()
    remaining = effect.remaining_prompts[:MAX_ROWS]
    return {
        "project": plan.workspace.root,
        "prompts": effect.total.uncovered,
        "prompts_removed": effect.total.by_rules,
        "mode": plan.supervision,
        "modes": _serialize_modes(plan),
        "hook": _serialize_hook(plan),
        "safeguards": [
            {
                "grant": offer.grant.text,
                "scope": _get_scope_name(offer),
                "selected": offer.selected,
                "recommended": plan.is_recommended(offer),
            }
            for offer in plan.safeguards
        ],
        "still_prompting": [
            {
                "what": truncate_text(group.category),
                "why": group.reason,
                "prompts": group.prompt_count,
            }
            for group in remaining
        ],
        "file_edits": {
            "prompts": plan.file_edits.prompt_count,
            "rules": [rule.text for rule in plan.file_edits.rules],
        },
        "blocked_hosts": [{"host": host.host, "calls": host.calls} for host in plan.blocked_hosts],
        "classifier_refusals": _serialize_refusals(plan),
        "leaving_bypass": _serialize_bypass_cost(plan),
        "last_suggest": _serialize_last_run(plan),
    }


def _serialize_modes(plan: SuggestPlan) -> Json:
    calls = plan.uncovered.count_by_supervision()
    checks = plan.uncovered.count_checks()
    modes = {}
    for name, counts in plan.get_effect().by_supervision.items():
        modes[str(name)] = {
            "calls": calls[name],
            "prompts": checks[name, "prompt"],
            "classifier_checks": checks[name, "classifier"],
            "not_allowed": counts.uncovered,
            "allowed_by_rules": counts.by_rules,
            "allowed_by_hook": counts.by_hook,
        }
    return modes


def _serialize_hook(plan: SuggestPlan) -> Json:
    total = plan.get_effect().total
    return {
        "selected": plan.hook_scope is not None,
        "prompts_tried": total.hook_evaluated,
        "prompts_removed": total.by_hook,
        "grants": [
            serialize_suggested_grant(offer) | {"scope": _get_scope_name(offer)}
            for offer in plan.grants
        ],
        "in_force": [
            {"grant": grant.text, "scope": scope} for grant, scope in plan.grants_in_force
        ],
        "previous_paths": [entry.path for entry in plan.previous_entries],
        "moved_rules": [rule.text for rule in (*plan.moved_rules, *plan.moved_guards)],
    }


def _get_scope_name(offer: SuggestedGrant) -> str:
    return "user" if offer.for_every_project else "project"


def _serialize_refusals(plan: SuggestPlan) -> list[Json]:
    return [
        {
            "tool": refusal.call.tool,
            "call": truncate_text(refusal.call.subject),
            "times": refusal.call_count,
            "reason": truncate_text(mask_secrets(refusal.call.refusal, refusal.call.subject), 300),
            "rules": refusal.rules,
            "grants": [grant.text for grant in refusal.grants],
            "danger": refusal.danger,
        }
        for refusal in find_classifier_refusals(plan.uncovered)[:MAX_ROWS]
    ]


def _serialize_bypass_cost(plan: SuggestPlan) -> Json | None:
    if not (cost := estimate_bypass_cost(plan.uncovered, plan.offered_policy)):
        return None
    dangers = cost.dangers[:MAX_ROWS]
    return {
        "prompts_a_day": round(cost.with_current_settings, 1),
        "prompts_a_day_with_grants": round(cost.with_offered_grants, 1),
        "dangerous": [
            {"action": truncate_text(danger.action), "why": danger.reason, "calls": danger.calls}
            for danger in dangers
        ],
    }


def _serialize_last_run(plan: SuggestPlan) -> Json | None:
    if not (last_run := plan.since_last_run):
        return None
    return {
        "time": format_timestamp(last_run.time),
        "calls": last_run.calls,
        "saved": last_run.saved,
    }
