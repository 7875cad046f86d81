"""`allowminer grants remove`: revokes lines, and finds what still allows the same."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from allowminer.commands.grants.lines import StoredLine, describe_nearest_line, list_stored_lines
from allowminer.errors import UserError
from allowminer.grants.adoption import DECLINED, AdoptionRecord
from allowminer.grants.grant import Grant
from allowminer.grants.team_grants import is_restriction
from allowminer.mining.dismissals import Dismissal, plan_list_additions
from allowminer.storage.editor import FileChange
from allowminer.team.entries import REASON_NOTE
from allowminer.team.grant_changes import GRANT_SCOPES, GrantScope, build_line_removal
from allowminer.workspace import Workspace


class RemovalPlan(NamedTuple):
    lines: Sequence[StoredLine]
    changes: list[FileChange]
    notes: list[str]  # on what stays in force


def find_named_line(root: str, text: str, scope: GrantScope | None) -> StoredLine:
    """Return the line `text` in `scope`. Raise UserError if it is not there.

    Without `scope` it is the project's line, or else a grant of the user scope.
    """
    stored_lines = list_stored_lines(root, ("project", "user", "team"))
    matches = [line for line in stored_lines if line.matches(text)]
    for line in matches:
        is_user_grant = line.scope == "user" and line.grant and not is_restriction(line.grant)
        if line.scope == (scope or "project") or (scope is None and is_user_grant):
            return line
    if matches:
        raise UserError(
            f"`{text}` is not in the {scope or 'project'} scope. To remove it from the "
            f"{matches[0].scope} scope, give --scope {matches[0].scope}."
        )
    advice = describe_nearest_line(text, [line.text for line in stored_lines])
    raise UserError(f"No scope has the line `{text}`. {advice}")


def plan_removal(workspace: Workspace, lines: Sequence[StoredLine]) -> RemovalPlan:
    """Return the plan that removes `lines`. A line that the team lists then counts as left out."""
    root = workspace.root
    changes = [
        build_line_removal(root, scope, texts)
        for scope in GRANT_SCOPES
        if (texts := [line.text for line in lines if line.scope == scope])
    ]
    workspace_after = workspace.assume_changes(changes)
    revoked = [
        grant
        for line in lines
        if line.scope != "team"
        and (grant := line.grant)
        and grant not in workspace_after.personal_policy.grants
    ]
    team_entries = workspace.team_grants.entries
    declined = [grant for grant in revoked if grant in team_entries]
    others = [grant for grant in revoked if grant not in team_entries]
    changes.insert(0, AdoptionRecord(root).build_change({DECLINED: declined, None: others}))
    unchecked = [  # so that `suggest` neither preselects them nor gives them to every project
        Dismissal("unchecked", grant.text, for_every_project=line.scope == "user")
        for line in lines
        if (grant := line.grant)
        and not grant.is_limit
        and (line.scope == "user" or (line.scope == "project" and grant in revoked))
    ]
    changes += plan_list_additions(root, unchecked)

    return RemovalPlan(lines, changes, _list_notes(workspace_after, lines))


def _list_notes(workspace_after: Workspace, lines: Sequence[StoredLine]) -> list[str]:
    """Return sentences on what stays in force, and what is left to do, once `lines` are removed."""
    remaining_lines = [
        stored
        for stored in list_stored_lines(workspace_after.root, GRANT_SCOPES)
        if not any(line.scope == stored.scope and line.matches(stored.text) for line in lines)
    ]
    notes = [
        note
        for grant in dict.fromkeys(line.grant for line in lines)
        if grant
        for note in _describe_remaining_sources(workspace_after, grant, remaining_lines)
    ]
    if any(line.scope == "team" for line in lines):
        notes.append(
            "Commit the file to complete this. Whoever has adopted a line keeps it until their "
            "next `allowminer grants adopt`."
        )
    if any(line.scope == "team" and line.grant and is_restriction(line.grant) for line in lines):
        notes.append("A limit or safeguard holds until the default branch lacks it too.")
        notes.append(REASON_NOTE)
    return notes


def _describe_remaining_sources(
    workspace: Workspace, grant: Grant, remaining_lines: Sequence[StoredLine]
) -> Iterator[str]:
    """Yield a sentence for each line or rule that still does what the removed `grant` did."""
    covering_grants = _find_covering_grants(workspace, grant)
    for line in remaining_lines:
        if line.grant == grant and (line.scope != "team" or is_restriction(grant)):
            yield (
                f"`{grant.text}` stays in force, because the {line.scope} scope has it too. "
                f"To remove it there, give --scope {line.scope}."
            )
        elif line.scope != "team" and line.grant in covering_grants:
            yield f"`{line.text}` in the {line.scope} scope still covers `{grant.text}`."
    if grant.example and not is_restriction(grant):
        decision = workspace.client.evaluate_call("Bash", grant.example)
        for part in decision.parts if decision.verdict == "allow" else ():
            if part.rule:
                yield f"The allow rule {part.rule.text} still allows `{grant.example}`."


def _find_covering_grants(workspace: Workspace, grant: Grant) -> set[Grant]:
    """Return the grants that would approve what `grant` does: its whole kind, or its example."""
    if is_restriction(grant):
        return set()
    if grant.spec.categories:
        return {Grant(grant.kind)}
    if default_subject := grant.spec.default_subject:
        spellings = {Grant(grant.kind), Grant(grant.kind, default_subject)}
        return spellings if grant in spellings else set()
    policy = workspace.personal_policy
    if grant.subject and (subject_matcher := grant.spec.subject_matcher):
        return {
            other
            for other in policy.grants
            if other.kind == grant.kind and subject_matcher(other.subject or "", grant.subject)
        }
    if not grant.example:
        return set()
    approver = workspace.approver.drop_allow_rules()
    requirements = approver.compute_requirements(grant.example, workspace.root)
    return policy.find_approving_grants(requirements) or set()
