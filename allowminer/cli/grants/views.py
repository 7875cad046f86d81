"""The reports of `allowminer grants`."""

from collections.abc import Sequence

from allowminer.cli.finding_views import build_explained_rows
from allowminer.cli.render.json_output import Json, format_timestamp
from allowminer.cli.render.report import Blocks, Cell, CodeSpan, Heading, Table
from allowminer.cli.render.terminal import pluralize_count, shorten_path, truncate_text
from allowminer.cli.rule_views import format_month_day, serialize_grant
from allowminer.commands.allow.plan import AllowPlan
from allowminer.commands.grants.adopt import Adoption, AdoptionOffer
from allowminer.commands.grants.lines import StoredLine
from allowminer.commands.grants.listing import GrantListing, ListedLine
from allowminer.commands.grants.removal import RemovalPlan
from allowminer.commands.grants.usage import MAX_RECENT_CALLS, GrantUsage
from allowminer.grants.grant import Grant
from allowminer.grants.policy import TEAM_FILE
from allowminer.grants.team_grants import MAX_LINE_LENGTH, is_restriction
from allowminer.hook.status import find_team_problems
from allowminer.team.entries import get_entry_type
from allowminer.workspace import Workspace

SCOPE_TITLES = {
    "project": "your policy for this project",
    "user": "your policy for every project",
    "team": f"the team's file, {TEAM_FILE}",
}
_HEADERS = ("Line", "What it does")


def describe_grant(grant: Grant | None) -> str:
    """Return what `grant` does and, unless it only restricts, its worst case."""
    if grant is None:
        return "This line is invalid."
    if is_restriction(grant):
        return grant.description
    return f"{grant.description} At worst ({grant.risk}): {grant.worst_case}"


def build_addition_blocks(plan: AllowPlan, scope: str) -> Blocks:
    rows = [(grant.text, describe_grant(grant)) for grant in plan.grants]
    yield from _build_section(f"Add to {SCOPE_TITLES[scope]}", rows)
    for rule in plan.removed_rules:
        yield (
            f"This also removes the ask rule {rule.text}, which allowminer wrote and which "
            "overrides every grant. Other uses then prompt unless a rule or a grant allows them."
        )


def _build_section(title: str, rows: Sequence[tuple[str, str]]) -> Blocks:
    if rows:
        yield Heading(title)
        yield from build_explained_rows(_HEADERS, rows)


def build_listing_blocks(
    workspace: Workspace, listing: GrantListing, usage: GrantUsage, since: float | None
) -> Blocks:
    if not listing.lines:
        yield "There are no lines here. `allowminer suggest --hook` offers some from your history."
    if active_lines := [line for line in listing.lines if line.is_in_force]:
        rows = [_build_usage_row(line, usage) for line in active_lines]
        yield Table(["Line", "Scope", "Approved"], rows)
        yield _describe_usage(usage, since)
    if team_lines := [line for line in listing.lines if line.state in ("not adopted", "left out")]:
        yield Heading("The team's grants that are not in force")
        yield Table(["Line", "State"], [[_format_line(line), line.state] for line in team_lines])
    if invalid_lines := [line for line in listing.lines if line.problem]:
        yield Heading("Lines that have no effect")
        for line in invalid_lines:
            yield f"`{_format_line(line)}` ({', '.join(line.scopes)}) {line.problem}."
    for team in workspace.team_files:
        if team.error:
            yield f"{team.error} The hook approves nothing until that is corrected."
    if summary := listing.difference.summary:
        yield summary
    if active_lines and not workspace.hook_state.is_working:
        yield f"No line takes effect here. {workspace.hook_state.description}"


def _format_line(line: ListedLine) -> CodeSpan:
    return CodeSpan(truncate_text(line.text, MAX_LINE_LENGTH))


def _build_usage_row(line: ListedLine, usage: GrantUsage) -> list[Cell]:
    scopes = ", ".join(line.scopes)
    if line.state == "withdrawn":
        scopes += " (the team withdrew it)"
    call_count = _get_call_count(line, usage)
    return [_format_line(line), scopes, "-" if call_count is None else call_count]


def _get_call_count(line: ListedLine, usage: GrantUsage) -> int | None:
    if not line.is_in_force or not line.grant or is_restriction(line.grant):
        return None
    return usage.call_counts[line.grant]


def _describe_usage(usage: GrantUsage, since: float | None) -> str:
    start_time = usage.start_time or since
    period = f" since {format_month_day(start_time)}" if start_time else ""
    text = f"Approved counts this project's calls{period} that needed the line."
    if usage.start_time:
        text += f" Only the latest {MAX_RECENT_CALLS:,} are checked: add --full for all."
    if usage.is_estimate:
        text += " Older transcripts do not say who allowed a call, so their count is an estimate."
    return text


def serialize_listing(
    workspace: Workspace, listing: GrantListing, usage: GrantUsage, since: float | None
) -> Json:
    return {
        "hook": workspace.hook_state.status,
        "since": format_timestamp(usage.start_time or since),
        "lines": [
            {
                **(serialize_grant(line.grant) if line.grant else {"grant": line.text}),
                "scopes": line.scopes,
                "state": line.state,
                "approved": _get_call_count(line, usage),
                "problem": line.problem,
            }
            for line in listing.lines
        ],
        "team_error": workspace.team_grants.error,
    }


def build_removal_blocks(plan: RemovalPlan) -> Blocks:
    for scope, title in SCOPE_TITLES.items():
        rows = [(line.text, _describe_removal(line)) for line in plan.lines if line.scope == scope]
        yield from _build_section(f"Remove from {title}", rows)


def _describe_removal(line: StoredLine) -> str:
    """Return what the removal of `line` takes away."""
    grant = line.grant
    if grant is None:
        return describe_grant(grant)
    return f"Ends this {get_entry_type(grant)}: {grant.description}"


def build_adoption_blocks(adoption: Adoption) -> Blocks:
    """Yield the offers of `adoption`, grouped by what will happen to them."""
    rows_by_title: dict[str, list[tuple[str, str]]] = {}
    for offer in sorted(adoption.offers, key=lambda offer: not offer.is_accepted):
        text = f"It {offer.problem}." if offer.problem else describe_grant(offer.grant)
        rows_by_title.setdefault(_get_outcome(offer, adoption), []).append((offer.grant.text, text))
    for title, rows in rows_by_title.items():
        yield from _build_section(title, rows)
    if any(offer.is_accepted is None and offer.state != "left out" for offer in adoption.offers):
        yield (
            "To decide on a line, run `allowminer grants adopt` in a terminal, or give it 'LINE' "
            "or --skip 'LINE'."
        )


def _get_outcome(offer: AdoptionOffer, adoption: Adoption) -> str:
    if offer.state == "withdrawn":
        return {
            True: "Drop, because the team withdrew it",
            False: "Keep as your own, although the team withdrew it",
            None: "Keep for now, although the team withdrew it",
        }[offer.is_accepted]
    if offer.problem:
        return "Cannot be adopted"
    if offer.is_accepted:
        return f"Copy to {SCOPE_TITLES[adoption.scope]}"
    if offer.is_accepted is False or offer.state == "left out":
        return "Leave out"
    if offer.is_dangerous:
        return "Not adopted: a dangerous line needs --accept-risk"
    return "Not adopted yet"


def list_adoption_warnings(adoption: Adoption) -> list[str]:
    """Return what the user should know before choosing."""
    workspace = adoption.workspace
    warnings = [f"`{problem.line}` {problem.reason}." for problem in find_team_problems(workspace)]
    if adoption.offers and not adoption.team.exists:
        warnings.append(f"This checkout has no {TEAM_FILE}. It may be on an older branch.")
    elif adoption.offers and not adoption.is_committed:
        warnings.append(f"{TEAM_FILE} has uncommitted changes, which your team has not reviewed.")
    if workspace.hook_state.is_forbidden:
        warnings.append(workspace.hook_state.description)
    return warnings


def describe_hook_installation(adoption: Adoption) -> str | None:
    """Return the sentence on the hook's installation, or None if it needs no change."""
    if not (changes := adoption.plan_hook_installation()):
        return None
    path = shorten_path(changes[0].path, adoption.workspace.root)
    return f"These lines need allowminer's hook, so this also installs it in {path}."


def describe_no_offers(adoption: Adoption) -> str:
    if not adoption.team.entries:
        return (
            f"The team has no grants here: {TEAM_FILE} is missing or has no valid line. "
            "`allowminer grants add --scope team LINE` adds one."
        )
    return f"Your policy has the team's {pluralize_count(len(adoption.team.entries), 'line')}."


def serialize_adoption(adoption: Adoption) -> Json:
    return {
        "scope": adoption.scope,
        "lines": [
            {
                **serialize_grant(offer.grant),
                "state": offer.state,
                "selected": bool(offer.is_accepted),
                "problem": offer.problem,
            }
            for offer in adoption.offers
        ],
    }
