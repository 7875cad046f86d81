"""Report blocks and descriptions shared by `propose` and both forms of `review`."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence

from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import (
    Block,
    Blocks,
    Cell,
    CodeSpan,
    Heading,
    Line,
    Table,
    Variants,
)
from allowminer.cli.render.terminal import join_with_and, pluralize_count
from allowminer.cli.rule_views import describe_risk
from allowminer.grants.grant import Grant
from allowminer.mining.hook_bypass import HookBypass
from allowminer.rules.saved_guards import Guard
from allowminer.team.entries import (
    GrantOffer,
    TeamEntry,
    TeamOffer,
    format_as_clause,
    get_entry_type,
)

ADOPTION_NOTE = (
    "Limits and safeguards apply to everyone who uses the hook. "
    "Grants apply once a teammate runs `allowminer grants adopt`."
)
BYPASS_TITLE = "Team rules that bypass the hook's checks"
REPLACEMENT_NOTE = "Without the rule, teammates who do not use the hook get a prompt."


def format_entry_counts(entries: Iterable[TeamEntry]) -> str:
    """Return a phrase such as `2 rules, 3 grants and 1 limit`."""
    counts = Counter(map(get_entry_type, entries))
    nouns = [noun for noun in ("rule", "grant", "limit", "safeguard") if counts[noun]] or ["rule"]
    return join_with_and(pluralize_count(counts[noun], noun) for noun in nouns)


def has_grant(entries: Iterable[TeamEntry]) -> bool:
    return any(isinstance(entry, Grant) for entry in entries)


def get_entry_header(entries: Iterable[TeamEntry]) -> str:
    return "Rule or grant" if has_grant(entries) else "Rule"


def get_risk_label(offer: TeamOffer) -> str:
    """Return the risk of `offer`, or `limit` or `safeguard` for a line that allows nothing."""
    entry_type = get_entry_type(offer.entry)
    return offer.rating.risk if entry_type in ("rule", "grant") else entry_type


def describe_entry(offer: TeamOffer) -> str:
    """Return what `offer` allows or restricts, and its worst case."""
    if not isinstance(offer, GrantOffer):
        return describe_risk(offer)
    if offer.entry.is_limit:
        return offer.entry.description
    return f"{offer.entry.description} At worst: {offer.entry.worst_case}"


def explain_risk(offer: TeamOffer) -> str:
    """Return why `offer` is not safe, as a clause."""
    if isinstance(offer, GrantOffer):
        return format_as_clause(offer.entry.worst_case.partition(". ")[0])
    return offer.rating.reason


def build_guard_blocks(guards: Iterable[Guard], verb: str = "added") -> Blocks:
    """Yield each guard with its allow rule and reason, to explain every line of the diff."""
    by_purpose: dict[tuple[str, str], list[str]] = {}
    for guard in guards:
        by_purpose.setdefault((guard.allow.text, guard.reason), []).append(guard.ask.text)
    if not by_purpose:
        return
    count = len({ask for asks in by_purpose.values() for ask in asks})
    yield Heading(
        f"{pluralize_count(count, 'ask rule')} {verb} with the allow rules, for risky options"
    )
    lines: list[Block] = []  # a terminal is too narrow for two columns of rules
    rows: list[list[Cell]] = []
    for (allow, reason), asks in by_purpose.items():
        lines += [f"For {allow}, where a call {reason}:", *(Line(f"  {ask}") for ask in asks)]
        rows += [[CodeSpan(allow), CodeSpan(ask), reason] for ask in asks]
    yield Variants(lines, [Table(["Allow rule", "Ask rule", "Prompts for a call that"], rows)])


def build_bypass_blocks(bypasses: Sequence[HookBypass]) -> Blocks:
    """Yield each of the team's rules that bypasses the hook, and how to replace it."""
    if not bypasses:
        return
    yield Heading(BYPASS_TITLE)
    for bypass in bypasses:
        yield f"`{bypass.rule.text}` {bypass.reason}."
    command = f"allowminer review --replace {shlex.quote(bypasses[0].rule.text)} --reason TEXT"
    yield f"To exchange a rule for its grants, run `{command}`. {REPLACEMENT_NOTE}"


def serialize_bypass(bypass: HookBypass) -> Json:
    return {
        "rule": bypass.rule.text,
        "risk": bypass.rating.risk,
        "why": bypass.reason,
        "grants": [grant.text for grant in bypass.grants],
    }


def serialize_guard(guard: Guard) -> dict[str, str]:
    return {"rule": guard.ask.text, "why": guard.reason}


def describe_guards(guards: Iterable[Guard]) -> list[str]:
    asks_by_reason: dict[str, list[str]] = {}
    for guard in guards:
        asks_by_reason.setdefault(guard.reason, []).append(guard.ask.text)
    return [
        f"Still asks where a call {reason}: {', '.join(texts)}."
        for reason, texts in asks_by_reason.items()
    ]
