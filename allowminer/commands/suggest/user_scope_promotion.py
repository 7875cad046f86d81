"""Promotes the rules and grants that suit every project to the user scope.

The user scope has no exceptions, so nothing is promoted that one project has rejected or declined.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from allowminer.commands.suggest.plan import SuggestPlan
from allowminer.git import worktrees
from allowminer.grants.adoption import AdoptionRecord
from allowminer.grants.grant import Grant
from allowminer.mining import dismissals
from allowminer.mining.grants import SuggestedGrant, find_refused_grants

MIN_PROJECTS = 2

# Their subject means the same in every project. Any other names a project's own program, script,
# setting, port, directory, label or target.
_PORTABLE_SUBJECT_KINDS = frozenset(["read-with", "fetch-from", "push-branches"])


def promote_common_rules(plans: Sequence[SuggestPlan]) -> None:
    """Set the scope of the read-only rules that several `plans` select to `user`.

    One with guards is excluded, since they would prompt in every other project. A rule that
    `--scope user` has put there returns to `local` if another project has declined it.
    """
    project_counts: Counter[str] = Counter()
    excluded: set[str] = set()
    for plan in plans:
        for offer in plan.rules:
            if offer.evidence.rejected or offer.guards or offer.caution:
                excluded.add(offer.rule.text)
            elif offer.selected and offer.rating.risk == "read":
                project_counts[offer.rule.text] += 1

    common = {rule for rule, count in project_counts.items() if count >= MIN_PROJECTS} - excluded
    user_offers = [offer for plan in plans for offer in plan.rules if offer.scope == "user"]
    common |= {offer.rule.text for offer in user_offers if offer.selected}
    candidates = common | {offer.rule.text for offer in user_offers}
    declining_projects = _find_declining_projects(plans, candidates)
    for plan in plans:
        for index, offer in enumerate(plan.rules):
            if project := declining_projects.get(offer.rule.text):
                plan.declined_elsewhere[offer.rule.text] = project
                plan.rules[index] = replace(offer, scope="local")
            elif offer.rule.text in common:
                plan.rules[index] = replace(offer, scope="user")


def _find_declining_projects(
    plans: Sequence[SuggestPlan], rules: Collection[str]
) -> dict[str, str]:
    """Map those of `rules` that a project has rejected, dismissed or unchecked to that project."""
    projects = {text: project for project, text in dismissals.list_declined() if text in rules}
    for plan in plans:
        for text, evidence in plan.uncovered.collect_evidence(rules).items():
            if evidence.is_refused:
                projects[text] = plan.workspace.root
    return projects


def promote_common_grants(plans: Sequence[SuggestPlan], *, is_requested: bool) -> None:
    """Move the hook, and the grants and safeguards that suit every project, to the user scope.

    A grant needs `MIN_PROJECTS` projects. If the scope `is_requested`, one is enough for a grant
    that names nothing.
    """
    project_counts = Counter(
        offer.grant
        for plan in plans
        for offer in (*plan.grants, *plan.safeguards)
        if _is_portable(offer.grant)
    )
    common = {
        grant
        for grant, count in project_counts.items()
        if count >= MIN_PROJECTS or (is_requested and _is_generic(grant))
    }
    declining_projects = _find_refusing_projects(plans)
    for plan in plans:
        plan.hook_scope = "user"
        for offers in (plan.grants, plan.safeguards):
            for index, offer in enumerate(offers):
                if offer.grant not in common or offer.previous_path:
                    continue
                if project := declining_projects.get(offer.grant.text):
                    plan.declined_elsewhere[offer.grant.text] = project
                else:
                    offers[index] = replace(offer, for_every_project=True)
            stored_grants = plan.workspace.personal_policy.grants
            offers[:] = [
                offer
                for offer in offers
                if offer.for_every_project or offer.grant not in stored_grants
            ]


def offer_project_grants(
    plan: SuggestPlan, *, select_optional: bool, select_safeguards: bool
) -> None:
    """Add to `plan` the portable lines that only its project has, as candidates for promotion."""
    unchecked = dismissals.load_unchecked(plan.workspace.root)
    user_grants = {grant for grant, scope in plan.grants_in_force if scope == "user"}
    for grant, scope in plan.grants_in_force:
        is_candidate = scope == "project" and _is_portable(grant) and grant not in user_grants
        if not is_candidate or grant.text in plan.excluded:
            continue
        if grant.is_safeguard:
            plan.safeguards.append(SuggestedGrant(grant, selected=select_safeguards))
        else:
            selected = select_optional or not (grant.is_optional or grant.text in unchecked)
            plan.grants.append(SuggestedGrant(grant, selected=selected))


def _is_portable(grant: Grant) -> bool:
    """Return whether `grant` means the same in every project."""
    return _is_generic(grant) or grant.kind in _PORTABLE_SUBJECT_KINDS


def _is_generic(grant: Grant) -> bool:
    return grant.subject in (None, grant.spec.default_subject) or grant.is_safeguard


def _find_refusing_projects(plans: Sequence[SuggestPlan]) -> dict[str, str]:
    """Map each policy line that a project has rejected or declined to that project.

    That includes a team's line that was not adopted, but no line that the project has since got.
    """
    stored_lines = {
        (worktrees.get_project_key(plan.workspace.root), grant.text)
        for plan in plans
        for grant in plan.workspace.personal_policy.grants
    }
    refusals = [entry for entry in dismissals.list_declined() if entry not in stored_lines]
    for plan in plans:
        workspace = plan.workspace
        team = AdoptionRecord(workspace.root).compare(
            workspace.team_grants, workspace.personal_policy
        )
        grants = [*find_refused_grants(plan.uncovered), *team.declined]
        refusals += [(workspace.root, grant.text) for grant in grants]
    projects = {line: project for project, line in refusals}
    for plan in plans:  # `push-branches` stands for `push-branches: origin`, and the reverse
        for grant in (offer.grant for offer in plan.grants if offer.grant.spec.default_subject):
            other_subject = None if grant.subject else grant.spec.default_subject
            other_line = grant._replace(subject=other_subject).text
            if other_line in projects:
                projects[grant.text] = projects[other_line]
    return projects
