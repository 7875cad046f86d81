"""Prints what `allow` is about to write."""

from allowminer.claude_code.rules import Scope
from allowminer.cli.render.terminal import print_paragraph, shorten_path
from allowminer.commands.allow.plan import AllowPlan
from allowminer.mining.suggested_rule import SuggestedRule
from allowminer.workspace import Workspace
lazy from allowminer.team.entries import get_entry_type


def print_plan(plan: AllowPlan, root: str) -> None:
    for suggestion in plan.rules:
        print_paragraph(f"Allow rule {suggestion.rule.text}", bold=True)
        print_paragraph(f"At worst ({suggestion.rating.risk}): {_describe_worst_case(suggestion)}")
        if suggestion.guards:
            guards = ", ".join(guard.text for guard in suggestion.guards)
            print_paragraph(f"These ask rules keep its risky uses prompting: {guards}")
    for grant in plan.grants:
        print_paragraph(f"{get_entry_type(grant).capitalize()} `{grant.text}`", bold=True)
        print_paragraph(grant.description)
        print_paragraph(f"At worst ({grant.risk}): {grant.worst_case}")
    for limit in plan.removed_limits:
        print_paragraph(f"The line `{limit.text}` is taken out of the hook's policy.")
    for rule in plan.removed_rules:
        print_paragraph(f"Remove the ask rule {rule.text}", bold=True)
        print_paragraph(
            f"allowminer wrote it to {shorten_path(rule.source.path, root)}, and it overrides "
            "every rule and grant. Other uses then prompt unless a rule or a grant allows them."
        )
    for note in plan.notes:
        print_paragraph(note)


def _describe_worst_case(suggestion: SuggestedRule) -> str:
    reason, example = suggestion.rating.reason, suggestion.rating.example
    if suggestion.is_exact:
        return f"it allows this very command and no other ({reason})."
    if example:
        return f"it allows `{example}`, which {reason}."
    return f"it {reason}."


def print_grant_scope(workspace: Workspace, scope: Scope) -> None:
    if scope == "project":
        print_paragraph("A grant is yours alone. `allowminer grants add --scope team` shares one.")
    elif workspace.hook_state.is_in_every_project:
        print_paragraph("This holds in every project.")
    else:
        print_paragraph(
            "This holds in every project that has the hook. "
            "`allowminer hook install --scope user` installs it for all."
        )
