"""Descriptions of the recent prompts that bare `allow` lists and `allow --last` takes."""

import time

from allowminer.cli.render.terminal import (
    pluralize_count,
    print_paragraph,
    print_raw,
    sanitize_for_terminal,
    shorten_path,
    truncate_text,
)
from allowminer.commands.allow.checks import NO_FIX_PREFIX
from allowminer.commands.allow.plan import AllowOptions, RiskNotAcceptedError
from allowminer.commands.allow.recent_prompts import PromptStatus, RecentPrompt
from allowminer.commands.allow.tool_call import plan_call
from allowminer.commands.explain import Explainer, ExplainOptions
from allowminer.errors import UserError
from allowminer.redaction import mask_secrets

MAX_CALL_LINES = 12
_STATUS_TEXTS: dict[PromptStatus, str] = {
    "waiting": "Not answered yet",
    "approved": "You approved it",
    "rejected": "You REJECTED it",
    "refused": "Refused",
    "unrecorded": "It ran, probably after a prompt",
}
_REFUSERS = {
    "classifier": " by auto mode's classifier",
    "rule": " by a rule",
    "hook": " by a hook",
    "mode": " by the permission mode",
}


def describe_prompt(prompt: RecentPrompt, options: AllowOptions) -> list[str]:
    """Return four masked lines: the call, its status, its blocking part and the fix."""
    root_prefix = f" {prompt.workspace.root}/"  # paths in a sentence are shown relative to it
    lines = [
        _format_call(prompt),
        _format_status(prompt),
        f"Cause: {_format_blocker(prompt)}".replace(root_prefix, " "),
        _format_fix(prompt, options).replace(root_prefix, " "),
    ]
    return [sanitize_for_terminal(line, prompt.call.subject) for line in lines]


def print_prompt(prompt: RecentPrompt, root: str) -> None:
    """Print the call of `prompt`, so that the user sees which session's call is being allowed."""
    call = prompt.call
    print_paragraph(f"{call.tool} call in {shorten_path(call.cwd or root)}:", bold=True)
    lines = mask_secrets(call.subject).strip().split("\n") if call.subject else []
    for line in lines[:MAX_CALL_LINES]:
        print_raw(f"  {truncate_text(line, 1000)}")
    if len(lines) > MAX_CALL_LINES:
        print_paragraph(f"  … and {pluralize_count(len(lines) - MAX_CALL_LINES, 'more line')}")
    print_paragraph(f"{_format_status(prompt)}.", colour="red" if prompt.was_rejected else None)
    if call.refusal:
        print_paragraph(f"Its reason: {mask_secrets(call.refusal, call.subject)}")
    print_paragraph()


def _format_call(prompt: RecentPrompt) -> str:
    call = prompt.call
    if call.tool == "Bash":
        return call.subject.strip()
    return f"{call.tool} {shorten_path(call.subject, prompt.workspace.root)}".strip()


def _format_status(prompt: RecentPrompt) -> str:
    text = _STATUS_TEXTS[prompt.status]
    if prompt.status == "refused":
        text += _REFUSERS.get(prompt.call.decider, "")
    text += f", {_format_age(time.time() - prompt.call.time)}"
    if prompt.was_rejected and prompt.status != "rejected":
        text += ". You REJECTED the same call before"
    return text


def _format_age(seconds: float) -> str:
    for unit, unit_seconds in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= unit_seconds:
            return f"{pluralize_count(int(seconds // unit_seconds), unit)} ago"
    return "just now"


def _format_blocker(prompt: RecentPrompt) -> str:
    call = prompt.call
    workspace = prompt.workspace.assume_mode(prompt.mode)
    explanation = Explainer(workspace).explain(
        ExplainOptions(call.tool, call.subject, call.cwd, call.outside_sandbox, call.session)
    )
    parts = [explained.part for explained in explanation.parts if explained.part.verdict != "allow"]
    part = min(parts, key=lambda part: not part.rule, default=None)
    if explanation.hook_refusal and not (part and part.rule):
        return explanation.hook_refusal
    if part is None:
        return "the hook approves each part alone, but not the whole call"
    if part.text in ("", call.subject.strip(), call.tool):
        return part.reason
    text = truncate_text(mask_secrets(part.text, call.subject), 40)
    return f"`{text}`: {part.reason}"


def _format_fix(prompt: RecentPrompt, options: AllowOptions) -> str:
    try:
        plan = plan_call(prompt.workspace, prompt.apply_to(options))
    except RiskNotAcceptedError:
        return "Fix: it is risky, so only with --accept-risk --reason TEXT"
    except UserError as error:
        return f"No fix: {str(error).removeprefix(NO_FIX_PREFIX)}"
    steps = [f"grant `{grant.text}`" for grant in plan.grants]
    steps += [f"rule {offer.rule.text}" for offer in plan.rules]
    steps += [f"remove {entry.text}" for entry in plan.removed_limits]
    steps += [f"remove the ask rule {rule.text}" for rule in plan.removed_rules]
    return f"Fix: {', '.join(steps) or 'none is needed'}"
