"""Serializes the result of `stats` to JSON. docs/reference.md lists the keys."""

from allowminer.cli.render.json_output import Json, format_timestamp
from allowminer.cli.render.terminal import truncate_text
from allowminer.cli.safeguard_views import serialize_stops
from allowminer.commands.stats.counts import UncoveredCounts
from allowminer.commands.stats.hits import FileCounts, RuleHits
from allowminer.commands.stats.last_suggest import SuggestEffect
from allowminer.commands.stats.recommendations import Recommendation
from allowminer.commands.stats.run import Stats, Totals
from allowminer.commands.stats.waits import WaitEstimate
from allowminer.commands.stats.weeks import WeekCounts


def serialize_stats(stats: Stats, since: float | None) -> Json:
    return {
        "since": format_timestamp(since),
        "mode": stats.supervision,
        **_serialize_totals(stats.totals),
        "unfixable": stats.potential.by_no_rule.prompts,
        "safe_rules_could_cover": _serialize_counts(stats.potential.by_safe_rules),
        "latest": _serialize_counts(stats.potential.latest),
        "hook_would_cover": _serialize_counts(stats.potential.latest_by_hook),
        "weeks": [_serialize_week(week) for week in stats.weeks],
        "causes": [{"cause": name, **_serialize_counts(count)} for name, count in stats.causes],
        "programs": [
            {"program": name, **_serialize_counts(count)} for name, count in stats.programs
        ],
        "projects": [
            {"project": root, **_serialize_totals(totals)}
            for root, totals in stats.projects.items()
        ],
        "deciders": [
            {"decider": counts.decider, "allowed": counts.allowed, "refused": counts.refused}
            for counts in stats.deciders
        ],
        "rules": [_serialize_rule_hits(hits) for hits in stats.rules],
        "files": [_serialize_file(counts) for counts in stats.files],
        "last_suggest": [_serialize_effect(effect) for effect in stats.last_suggest],
        "safeguard_stops": serialize_stops(stats.safeguard_stops, is_certain=True),
        "possible_safeguard_stops": serialize_stops(stats.safeguard_stops, is_certain=False),
        "hook_approved": _serialize_counts(stats.hook_approvals),
        "seconds_saved": _round_seconds(stats.waits.estimate_seconds(stats.hook_approvals)),
        "waits": _serialize_waits(stats.waits),
        "remedies": [_serialize_recommendation(advice) for advice in stats.recommendations],
    }


def _serialize_counts(counts: UncoveredCounts, key_suffix: str = "") -> dict[str, int]:
    return {
        f"prompts{key_suffix}": counts.prompts,
        f"classifier_checks{key_suffix}": counts.classifier_checks,
        f"unchecked{key_suffix}": counts.unchecked,
    }


def _serialize_counts_by_mode(counts: UncoveredCounts) -> dict[str, int]:
    return {
        "would_prompt": counts.prompts,
        "classifier_checks": counts.classifier_checks,
        "unchecked": counts.unchecked,
    }


def _serialize_totals(totals: Totals) -> dict[str, int]:
    return {
        "calls": totals.call_count,
        "sessions": totals.session_count,
        **_serialize_counts_by_mode(totals.uncovered),
        "unattended": totals.uncovered.classifier_checks + totals.uncovered.unchecked,
        "recorded": totals.recorded_count,
        "did_prompt": totals.prompted_count,
    }


def _round_seconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds, 2)


def _serialize_waits(waits: WaitEstimate) -> Json:
    return {
        "seconds_per_prompt": _round_seconds(waits.prompt_seconds),
        "seconds_per_classifier_check": _round_seconds(waits.classifier_seconds),
        **{
            name: {"calls": size, "median_seconds": _round_seconds(median if size else None)}
            for name, (size, median) in waits._asdict().items()
        },
    }


def _serialize_week(week: WeekCounts) -> Json:
    return {
        "start": week.start.isoformat(),
        "calls": week.call_count,
        "did_prompt": week.prompted_count,
        **_serialize_counts_by_mode(week.uncovered),
    }


def _serialize_rule_hits(rule_hits: RuleHits) -> Json:
    return {
        "rule": rule_hits.rule.text,
        "kind": rule_hits.rule.kind,
        "scope": rule_hits.rule.source.scope,
        "file": rule_hits.rule.source.path,
        "hits": rule_hits.hits,
        "last_used": format_timestamp(rule_hits.last_used),
    }


def _serialize_file(counts: FileCounts) -> Json:
    return {
        "path": counts.path,
        "scope": counts.scope,
        "allow": counts.allow,
        "ask": counts.ask,
        "deny": counts.deny,
        "no_hits": counts.unused_count,
        "skipped_for": counts.invalid_key,
    }


def _serialize_effect(effect: SuggestEffect) -> Json:
    return {
        "project": effect.project,
        "time": format_timestamp(effect.time),
        "rules_added": effect.rules_added,
        "rules_removed": effect.rules_removed,
        "hook_changed": effect.has_hook_changed,
        "on_later_calls": effect.uses_later_calls,
        "calls": effect.call_count,
        **_serialize_counts(effect.before, "_before"),
        **_serialize_counts(effect.after, "_after"),
    }


def _serialize_recommendation(recommendation: Recommendation) -> Json:
    script = recommendation.script
    return {
        "project": recommendation.project,
        "kind": recommendation.kind,
        "what": recommendation.title,
        **_serialize_counts(recommendation.uncovered),
        "advice": recommendation.advice,
        "example": truncate_text(recommendation.example),
        "command": recommendation.command,
        "script": script and {"path": script.path, "text": script.text, "rule": script.rule},
    }
