"""The findings of `suggest` about calls in auto or bypass mode."""

import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from statistics import fmean
from typing import NamedTuple

from allowminer.cli.render.report import Blocks, Cell, CodeSpan, Heading, Table
from allowminer.cli.render.terminal import join_with_and, pluralize_count, truncate_text
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.commands.suggest.unattended import (
    ClassifierRefusal,
    estimate_bypass_cost,
    find_classifier_refusals,
)

MAX_ROWS = 10
MAX_CALL_LENGTH = 70


class TopicEntry(NamedTuple):
    subject: str
    call_count: int
    remark: str


class Topic(NamedTuple):
    heading: str
    text: str = ""
    remark_header: str = ""  # the header of the last column
    entries: tuple[TopicEntry, ...] = ()


def build_topic_blocks(plans: Sequence[SuggestPlan]) -> Blocks:
    for topic in _list_topics(plans):
        yield Heading(topic.heading)
        if topic.text:
            yield topic.text
        rows: list[list[Cell]] = [
            [CodeSpan(entry.subject), entry.call_count, entry.remark] for entry in topic.entries
        ]
        yield Table(["What", "Calls", topic.remark_header], rows)


def format_topic_paragraphs(plans: Sequence[SuggestPlan]) -> list[str]:
    """Return the content of `build_topic_blocks` as paragraphs for `picker.display_page`."""
    lines = []
    for topic in _list_topics(plans):
        lines += ["", f"{topic.heading}. {topic.text}"]
        for entry in topic.entries:
            lines.append(f"  {entry.subject} ({pluralize_count(entry.call_count, 'call')})")
            lines.append(f"      {topic.remark_header}: {entry.remark}")
    return lines[1:]


def _list_topics(plans: Sequence[SuggestPlan]) -> list[Topic]:
    topics = []
    entries = [
        TopicEntry(
            _format_call(refusal),
            refusal.call_count,
            _describe_fix(refusal, with_hook=plan.hook_scope is not None),
        )
        for plan in plans
        for refusal in find_classifier_refusals(plan.uncovered)
    ]
    if entries:
        heading = f"Auto mode's classifier refused {pluralize_count(len(entries), 'command')}"
        entries.sort(key=lambda entry: -entry.call_count)
        topics.append(_build_topic(heading, "What would let it run", entries))
    estimates = [estimate_bypass_cost(plan.uncovered, plan.offered_policy) for plan in plans]
    if not (costs := list(filter(None, estimates))):
        return topics
    current_cost = fmean(cost.with_current_settings for cost in costs)
    offered_cost = fmean(cost.with_offered_grants for cost in costs)
    text = (
        f"With edits accepted, you would get about {current_cost:.0f} prompts in a day of work"
        f"{' on one project' if len(plans) > 1 else ''}. With the hook and every grant on offer, "
        f"it would be about {offered_cost:.0f}."
    )
    topics.append(Topic("What leaving bypass mode would cost", text))
    danger_counts: Counter[tuple[str, str]] = Counter()
    for cost in costs:
        danger_counts.update({(item.action, item.reason): item.calls for item in cost.dangers})
    if danger_counts:
        entries = [
            TopicEntry(truncate_text(action, 40), call_count, reason)
            for (action, reason), call_count in danger_counts.most_common()
        ]
        topics.append(_build_topic("These ran unchecked, and are rated dangerous", "Why", entries))
    return topics


def _build_topic(heading: str, remark_header: str, entries: list[TopicEntry]) -> Topic:
    text = ""
    if len(entries) > MAX_ROWS:
        text = f"These are the first {MAX_ROWS} of {len(entries)}. --format json lists more."
    return Topic(heading, text, remark_header, tuple(entries[:MAX_ROWS]))


def _format_call(refusal: ClassifierRefusal) -> str:
    return truncate_text(refusal.call.subject or refusal.call.tool, MAX_CALL_LENGTH)


def _describe_fix(refusal: ClassifierRefusal, *, with_hook: bool) -> str:
    """Return what would allow the call. If `with_hook`, grants take precedence over rules."""
    fixes = []
    if refusal.rules and not (with_hook and refusal.grants):
        fixes.append(_format_names("rule", refusal.rules))
    if refusal.grants:
        fixes.append(_format_names("grant", [grant.text for grant in refusal.grants]))
    if fixes:
        return ", or ".join(fixes)
    if refusal.danger:
        return f"nothing is offered: {refusal.danger}"
    if refusal.call.tool == "Bash" and _format_call(refusal) == refusal.call.subject:
        return f"try `allowminer allow {shlex.quote(refusal.call.subject)}`"
    return "no narrow rule or grant fits"


def _format_names(noun: str, names: Collection[str]) -> str:
    """Return a phrase such as "the rules `A` and `B`", where `noun` is singular."""
    if len(names) > 1:
        noun += "s"
    return f"the {noun} " + join_with_and(f"`{name}`" for name in names)
