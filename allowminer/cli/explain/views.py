"""Report blocks and JSON for an explanation."""

import os

from allowminer.cli.render.json_output import Json
from allowminer.cli.render.report import Blocks, CodeSpan, Heading, Line, Table, Variants
from allowminer.cli.render.terminal import shorten_path, truncate_text
from allowminer.commands.explain import ExplainedPart, Explanation
from allowminer.redaction import mask_secrets
from allowminer.replay.modes import Check
from allowminer.workspace import Workspace

_HEADLINES: dict[Check, str] = {
    "none": "Runs without a prompt.",
    "prompt": "Prompts.",
    "classifier": "Goes to auto mode's classifier, which decides in your place.",
    "denied": "Is denied.",
}
_COLOURS = {"allow": "green", "ask": "yellow", "deny": "red"}


def serialize_explanation(explanation: Explanation, subject: str) -> Json:
    def mask_text(text: str) -> str:
        return mask_secrets(text, subject)

    parts = []
    for part, team_reason, guard, grants in explanation.parts:
        parts.append(
            {
                "text": mask_text(part.text),
                "verdict": part.verdict,
                "cause": part.cause,
                "reason": mask_text(part.reason),
                "rule": part.rule and part.rule.text,
                "file": part.rule and part.rule.source.path,
                "team_reason": team_reason,
                "guards": guard and {"rule": guard.allow.text, "why": guard.reason},
                "grants": [mask_text(grant.text) for grant in grants],
            }
        )
    return {
        "verdict": explanation.verdict,
        "check": explanation.check,
        "parts": parts,
        "fix": list(map(mask_text, explanation.fix)),
        "advice": list(map(mask_text, explanation.advice)),
        "near_misses": list(map(mask_text, explanation.near_misses)),
        "grants": [mask_text(grant.text) for grant in explanation.grants],
        "safeguards": [{"kind": kind, "why": phrase} for kind, phrase in explanation.hazards],
    }


def build_explanation_blocks(
    explanation: Explanation, subject: str, workspace: Workspace
) -> Blocks:
    headline = f"{explanation.verdict}: {_HEADLINES[explanation.check]}"
    rows = []
    for explained in explanation.parts:
        text = mask_secrets(explained.part.text, subject) or "the whole command"
        rows.append(
            (
                explained.part.verdict,
                text,
                mask_secrets(_format_reason(explained, workspace), subject),
            )
        )
    notes = [
        mask_secrets(line, subject) for line in (*explanation.near_misses, *explanation.advice)
    ]
    notes += _list_session_notes(explanation, workspace)

    lines = [Line()]
    for verdict, text, reason in rows:
        lines += [Line(f"  {verdict:5}  {truncate_text(text)}"), Line(f"         {reason}")]
    if notes:
        lines += [Line(), *map(Line, notes)]
    cells = [[verdict, CodeSpan(text), reason] for verdict, text, reason in rows]
    yield Heading(headline, _COLOURS[explanation.verdict])
    yield Variants(lines, [Table(["Verdict", "Part", "Why"], cells), *notes])


def _format_reason(explained: ExplainedPart, workspace: Workspace) -> str:
    reason = explained.part.reason
    if explained.part.rule:
        reason += f" in {shorten_path(explained.part.rule.source.path, workspace.root)}"
    if explained.team_reason:
        reason += f". The team's reason: {explained.team_reason}"
    if explained.guard:
        reason += (
            f". That rule guards {explained.guard.allow.text} against a use that "
            f"{explained.guard.reason}"
        )
    return reason


def _list_session_notes(explanation: Explanation, workspace: Workspace) -> list[str]:
    notes = []
    is_mode_assumed = not workspace.overrides.mode and workspace.permissions.mode == "default"
    if explanation.check == "prompt" and is_mode_assumed and not explanation.hazards:
        notes.append("This is for manual mode. If you work in auto mode, add --mode auto.")
    team_file = os.path.join(workspace.root, ".claude", "settings.json")
    if workspace.session_directory != workspace.root and os.path.exists(team_file):
        notes.append(
            "This is for a session that starts in "
            f"{shorten_path(workspace.session_directory, workspace.root)}/, "
            "which does not load the .claude/settings.json at the top of the repository. "
            "--project names another start folder."
        )
    return notes
