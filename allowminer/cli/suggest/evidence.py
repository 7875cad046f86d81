"""The page that shows the evidence for a row of the checklist."""

from collections.abc import Sequence

from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.cli.render.terminal import (
    get_terminal_width,
    pluralize_count,
    sanitize_for_terminal,
    shorten_path,
    truncate_text,
)
from allowminer.cli.rule_views import format_month_day
from allowminer.commands.suggest.merged_offers import MergedOffer
from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.mining.grants import SuggestedGrant
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.redaction import mask_secrets

MAX_COMMANDS = 15
MAX_COMMAND_LINES = 8
MAX_WRAPPED_LINES = 5  # of the screen, for one line of a command


def format_evidence(
    merged: MergedOffer[SuggestedRule | SuggestedGrant],
    past_calls: Sequence[tuple[SuggestPlan, ToolCall]],
    *,
    with_projects: bool,
) -> list[str]:
    """Return the paragraphs on what `merged` writes, and on the `past_calls` that needed it."""
    offer = merged.total
    lines = []
    if isinstance(offer, SuggestedGrant):
        lines += ["", f"Its line in the hook's policy is `{offer.grant.text}`."]
    else:
        if offer.guards:
            lines += ["", "Ask rules that are written with it:"]
            lines += [f"  {guard.text}" for guard in offer.guards]
        members = [member for _, member in merged.members if isinstance(member, SuggestedRule)]
        if replaced := dict.fromkeys(rule.text for member in members for rule in member.replaces):
            lines += ["", "Saved rules that it replaces:", *(f"  {text}" for text in replaced)]
    if past_calls:
        lines += ["", "In your history:", *_format_calls(past_calls, with_projects=with_projects)]
    elif isinstance(offer, SuggestedRule) and offer.examples and not offer.replaces:
        lines += ["", "For example:", *(f"  {truncate_text(text)}" for text in offer.examples)]
    return lines


def _format_calls(
    past_calls: Sequence[tuple[SuggestPlan, ToolCall]], *, with_projects: bool
) -> list[str]:
    """Return the most frequent commands of `past_calls`, and of equally frequent the latest."""
    calls_by_text: dict[str, list[tuple[SuggestPlan, ToolCall]]] = {}
    for plan, call in sorted(past_calls, key=lambda pair: -pair[1].time):
        calls_by_text.setdefault(call.subject or call.tool, []).append((plan, call))
    lines = []
    for text in sorted(calls_by_text, key=lambda text: -len(calls_by_text[text]))[:MAX_COMMANDS]:
        calls = calls_by_text[text]
        plan, latest_call = calls[0]
        heading = format_month_day(latest_call.time)
        if len(calls) > 1:
            heading = f"{len(calls):,} times, last on {heading}"
        if with_projects:
            heading += f" in {shorten_path(plan.workspace.root)}"
        lines += [f"{heading}:", *_fit_command(text)]
    if omitted_count := max(0, len(calls_by_text) - MAX_COMMANDS):
        lines.append(f"And {pluralize_count(omitted_count, 'other command')}.")
    return lines


def _fit_command(command: str) -> list[str]:
    """Return the indented lines of `command`. A long one loses its middle, after it is masked."""
    lines = mask_secrets(command).strip().expandtabs(2).replace("\r\n", "\n").split("\n")
    if len(lines) > MAX_COMMAND_LINES:
        kept_count = MAX_COMMAND_LINES // 2
        omitted = f"… {pluralize_count(len(lines) - 2 * kept_count, 'more line')} …"
        lines[kept_count:-kept_count] = [omitted]
    half_length = MAX_WRAPPED_LINES * (get_terminal_width() - 10) // 2
    fitted_lines = []
    for line in map(sanitize_for_terminal, lines):
        if len(line) > 2 * half_length:
            line = f"{line[:half_length]} … {line[-half_length:]}"
        indent = min(len(line) - len(line.lstrip()), 16)
        fitted_lines.append(" " * (4 + indent) + line.lstrip())
    return fitted_lines
