"""Mines the hook's policy: the grants that would remove a history's prompts.

A default grant with a subject is preselected once the history has needed it twice. A Compose file
suffices for `read-with: docker`, and a `.gitignore` that names a SQLite database for `run:
sqlite3`. One use, a `go.mod` or a `Cargo.toml` suffices for `read-dependencies`.

An optional grant is offered once the history has needed it twice. Once is enough for a line with no
subject, a target, another checkout, and a subcommand of a frequently run program. Ten test runs
suffice for `run-project-code`, and ten requests to localhost for `dev-servers`. A command gets a
`never-run` line if more than one in four of its calls were rejected.
"""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from allowminer.analysis import filesystem
from allowminer.claude_code.rules import Rule, parse_pattern
from allowminer.claude_code.transcripts.calls import ToolCall
from allowminer.grants.grant import ANY_OPTION, SPECS, Grant, expand_directory
from allowminer.grants.policy import Policy
from allowminer.grants.requirements import Refusal, Requirement
from allowminer.mining.program_shapes import merge_shapes
from allowminer.redaction import has_secret
from allowminer.replay import rejections
from allowminer.replay.prompts import CallGroup, UncoveredCalls, get_most_common
from allowminer.replay.usage import UsageEvidence, compute_usage
from allowminer.workspace import Workspace

MIN_CALLS = 2
MIN_DAILY_USE_CALLS = 10

_JOB_SCRATCH_PATH = re.compile(r"/jobs/[\da-f]{8}/tmp/")  # the client deletes it with its session
_IGNORED_DATABASE = r"(?m)^[^#\n]*(?:\.sqlite3?|(?<![Tt]humbs)\.db)\*?\r?$"
_GRANT_BY_MANIFEST = {
    "*compose.y*ml": Grant("read-with", "docker"),
    **dict.fromkeys(("go.mod", "Cargo.toml"), Grant("read-dependencies")),
}

# The grants for the safe uses of a rule that allows every use of a program.
_SAFE_GRANTS_BY_COMMAND: dict[str, tuple[str, ...]] = {
    "git": ("read-project", "everyday-git"),
    "git checkout": ("everyday-git",),
    "git push": ("push-branches",),
    "gh": ("read-project", "pull-requests"),
    "gh pr": ("read-project", "pull-requests"),
    "gh issue": ("read-project", "pull-requests"),
    "curl": ("localhost-requests",),
    **dict.fromkeys(("gh api", "awk", "sed", "find", "xargs"), ("read-project",)),
    **dict.fromkeys(("rm", "cp", "mv", "tee"), ("temporary-files", "shell-edits")),
    **dict.fromkeys(("mkdir", "mkdir -p", "touch"), ("shell-edits",)),
    **dict.fromkeys(("python", "python3"), ("read-with-python", "run-checks")),
    **dict.fromkeys(("python -c", "python3 -c"), ("read-with-python",)),
}


@dataclass(frozen=True)
class SuggestedGrant:
    grant: Grant
    evidence: UsageEvidence = field(default_factory=UsageEvidence)
    prompts_removed: int = 0  # beyond those that the grants before it remove
    selected: bool = False
    examples: tuple[str, ...] = ()  # its most common commands
    previous_path: str | None = None  # of the project, if the grant was stored under that
    past_calls: Sequence[ToolCall] = field(default=(), compare=False, repr=False)  # that ran
    for_every_project: bool = False  # it is stored in the user scope


@dataclass
class _GrantUsage:
    """The past calls that count for or against one grant."""

    ran: list[ToolCall] = field(default_factory=list)
    rejected: int = 0
    commands: Counter[str] = field(default_factory=Counter)


def mine_grants(
    uncovered: UncoveredCalls,
    workspace: Workspace,
    *,
    select_optional: bool = False,
    dismissed: Collection[str] = (),
) -> list[SuggestedGrant]:
    """Return the grants that the stored policy lacks, the selected ones first.

    `select_optional` also selects optional grants. `dismissed` has the texts of grants never to
    offer.
    """
    policy = workspace.stored_policy
    unmet = _merge_program_requirements(_find_unmet_requirements(uncovered, policy))
    usage = _collect_usage(unmet)
    expected = _list_initial_grants(workspace.root) | _find_daily_program_grants(unmet)
    expected |= _find_related_grants(uncovered)

    offers = []
    for grant in {*expected, *usage}:
        if grant in policy.grants or grant.text in dismissed or has_secret(grant.text):
            continue
        if _JOB_SCRATCH_PATH.search(grant.subject or ""):
            continue
        if grant.spec.default_subject and grant.kind in dismissed:
            continue
        if offer := _build_offer(
            grant, usage[grant], is_expected=grant in expected, select_optional=select_optional
        ):
            offers.append(offer)
    offers = _drop_redundant_offers(offers, unmet)
    offers.sort(key=_get_sort_key)
    return _assign_savings(offers, unmet, policy)


def find_refused_grants(uncovered: UncoveredCalls) -> set[Grant]:
    """Return the grants whose calls the user rejected too often, offered or not."""
    evidence = collect_grant_evidence(uncovered, uncovered.workspace.stored_policy)
    return {grant for grant in evidence if evidence[grant].is_refused}


def collect_grant_evidence(uncovered: UncoveredCalls, policy: Policy) -> dict[Grant, UsageEvidence]:
    """Return the evidence for each grant that a past call requires and `policy` lacks."""
    usage = _collect_usage(_find_unmet_requirements(uncovered, policy))
    return {grant: compute_usage(item.ran, item.rejected) for grant, item in usage.items()}


def find_replacement_grants(rule: Rule, workspace: Workspace) -> list[Grant]:
    """Return the grants that replace the safe uses of the allow rule `rule`, if there are any."""
    if rule.tool != "Bash" or rule.kind != "allow" or not rule.content:
        return []
    pattern = parse_pattern(rule.content)
    command = pattern.head.strip()
    if not pattern.is_exact and command in _SAFE_GRANTS_BY_COMMAND:
        return [Grant(kind) for kind in _SAFE_GRANTS_BY_COMMAND[command]]
    if len(pattern.chunks) > 2 or (not pattern.is_exact and pattern.chunks[-1]):
        return []
    requirements = workspace.approver.drop_allow_rules().compute_requirements(
        command, workspace.session_directory
    )
    if isinstance(requirements, Refusal):
        return []
    grants = Policy().find_missing_grants(requirements) or [Grant("read-project")]
    if any(has_secret(grant.text) or grant.has_risky_name for grant in grants):
        return []
    return grants


def _find_unmet_requirements(
    uncovered: UncoveredCalls, policy: Policy
) -> dict[CallGroup, list[Requirement]]:
    """Return what `policy` lacks for each group of calls that some policy would approve."""
    return {
        group: policy.find_unmet_requirements(group.result.hook_requirements)
        for group in uncovered.groups
        if group.result.hook_requirements is not None
    }


def _list_initial_grants(root: str) -> set[Grant]:
    """Return the default grants that need no subject, and those for the manifests in `root`."""
    grants = {
        Grant(kind)
        for kind, spec in SPECS.items()
        if spec.role == "default" and spec.is_initial and not spec.requires_subject
    }
    for pattern, grant in _GRANT_BY_MANIFEST.items():
        if glob.glob(pattern, root_dir=root):
            grants.add(grant)
    if re.search(_IGNORED_DATABASE, filesystem.read_text(".gitignore", root) or ""):
        grants.add(Grant("run", "sqlite3", (ANY_OPTION,)))
    return grants


def _find_related_grants(uncovered: UncoveredCalls) -> set[Grant]:
    """Return the optional grants for the kind of work that the history holds in another form."""
    page_count = test_count = 0
    for group in uncovered.groups:
        requirements = group.result.hook_requirements or ()
        if any(item.kind.startswith("localhost-") for item in requirements):
            page_count += len(group.ran)
        if any(
            item.kind == "run-checks" and "test" in (item.command or "") for item in requirements
        ):
            test_count += len(group.ran)
    counts = {"dev-servers": page_count, "run-project-code": test_count}
    return {Grant(kind) for kind, count in counts.items() if count >= MIN_DAILY_USE_CALLS}


def _merge_program_requirements(
    unmet: dict[CallGroup, list[Requirement]],
) -> dict[CallGroup, list[Requirement]]:
    """Return `unmet` with the merged `run-program` grants. Only calls that ran add an option."""
    grants = merge_shapes(
        {item.shape for group, items in unmet.items() if group.ran for item in items if item.shape}
    )

    def merge_requirement(requirement: Requirement) -> Requirement:
        if not (shape := requirement.shape):
            return requirement
        grant = grants.get(shape) or next(filter(shape.is_covered_by, grants.values()), None)
        if not grant:
            return requirement
        if requirement.wider_grant:
            return requirement._replace(wider_grant=grant)
        return requirement._replace(offered_subject=grant.subject, offered_options=grant.options)

    return {group: list(map(merge_requirement, items)) for group, items in unmet.items()}


def _find_daily_program_grants(unmet: dict[CallGroup, list[Requirement]]) -> set[Grant]:
    """Return the subcommand grants of programs in daily use. One use of each is enough."""
    calls: Counter[str | None] = Counter()
    subcommands: dict[str | None, set[Grant]] = defaultdict(set)
    for group, requirements in unmet.items():
        for requirement in requirements:
            if requirement.kind == "run-program" and group.ran:
                calls[requirement.command] += len(group.ran)
                subcommands[requirement.command].add(requirement.grant)
    daily = [program for program, count in calls.items() if count >= MIN_DAILY_USE_CALLS]
    return {grant for program in daily for grant in subcommands[program]}


def _collect_usage(unmet: dict[CallGroup, list[Requirement]]) -> dict[Grant, _GrantUsage]:
    """Return the usage by grant. A command in a wide grant also counts under its `never-run`."""
    usage: dict[Grant, _GrantUsage] = defaultdict(_GrantUsage)
    for group, requirements in unmet.items():
        for grant in {
            *map(_get_rejection_target, requirements),
            *(requirement.grant for requirement in requirements),
        }:
            usage[grant].ran += group.ran
        for grant in {
            requirement.wider_grant for requirement in requirements if requirement.wider_grant
        }:
            usage[grant].ran += group.ran
            usage[grant].rejected += len(group.rejected)
        for requirement in requirements:
            if requirement.command:
                usage[requirement.grant].commands[requirement.command] += len(group.ran)
        if group.rejected:
            for grant in set(map(_get_rejection_target, _select_blamed(requirements))):
                usage[grant].rejected += len(group.rejected)
    return usage


def _get_rejection_target(requirement: Requirement) -> Grant:
    """Return the policy line that a rejection affects. In a wide grant it excludes one command."""
    if SPECS[requirement.kind].has_many_commands and requirement.command:
        return Grant("never-run", requirement.command)
    return requirement.grant


def _select_blamed(requirements: Sequence[Requirement]) -> list[Requirement]:
    """Return the `requirements` that a rejection counts against, ignoring output filters."""
    blamed = rejections.select_blamed(requirements, lambda requirement: requirement.grant.risk)
    return [requirement for requirement in blamed if requirement.grant.risk != "read"] or blamed


def _build_offer(
    grant: Grant, usage: _GrantUsage, *, is_expected: bool, select_optional: bool
) -> SuggestedGrant | None:
    evidence = compute_usage(usage.ran, usage.rejected)
    if grant.is_limit:
        if not evidence.is_refused:
            return None
        return SuggestedGrant(grant, evidence, selected=True)
    is_in_use = is_expected or evidence.calls >= _get_min_calls(grant)
    if not is_in_use:
        return None
    is_suspect = evidence.is_refused or grant.has_risky_name
    selected = not is_suspect and (select_optional or not grant.is_optional)
    examples = get_most_common(usage.commands)
    return SuggestedGrant(grant, evidence, 0, selected, examples, past_calls=usage.ran)


def _get_min_calls(grant: Grant) -> int:
    """Return how many past calls must need `grant` before it is offered.

    A user has few targets and other checkouts, and returns to them, so one read of each is enough.
    """
    if not grant.spec.requires_subject or grant.kind == "read-target":
        return 1
    if grant.kind == "read-folder" and filesystem.exists(
        ".git", expand_directory(grant.subject or "")
    ):
        return 1
    return MIN_CALLS


def _drop_redundant_offers(
    offers: list[SuggestedGrant], unmet: dict[CallGroup, list[Requirement]]
) -> list[SuggestedGrant]:
    """Return `offers` with only one of each narrow and wider grant that have the same effect."""
    selected = {offer.grant for offer in offers if offer.selected}
    required = {item for unmet_list in unmet.values() for item in unmet_list}
    useful = {item.grant for item in required if item.wider_grant is None}
    useful |= {
        item.wider_grant for item in required if item.wider_grant and item.grant not in selected
    }
    useful.add(Grant("localhost-requests"))  # the next page is seldom one that the history holds
    useful_selected = useful & selected
    redundant = {item.wider_grant for item in required if item.wider_grant not in useful}
    redundant -= {item.grant for item in required}
    redundant |= {item.grant for item in required if item.wider_grant in useful_selected}
    redundant -= {item.grant for item in required if item.wider_grant is None}
    return [offer for offer in offers if offer.grant not in redundant]


def _get_sort_key(offer: SuggestedGrant) -> tuple[bool, int, int, str]:
    grant = offer.grant
    return not offer.selected, grant.kind_index, -offer.evidence.calls, grant.text


def _assign_savings(
    offers: list[SuggestedGrant], unmet: dict[CallGroup, list[Requirement]], policy: Policy
) -> list[SuggestedGrant]:
    """Return `offers` with `prompts_removed` set. A prompt counts for its last required grant."""
    offered = Policy(tuple(offer.grant for offer in offers)).add_grants(policy.grants)
    indexes = {offer.grant: index for index, offer in enumerate(offers)}
    savings: Counter[int] = Counter()
    for group, requirements in unmet.items():
        if requirements and not offered.find_unmet_requirements(requirements):
            used = [offered.find_grant(requirement) for requirement in requirements]
            savings[max(indexes.get(grant, 0) for grant in used if grant)] += len(group.ran)
    return [replace(offer, prompts_removed=savings[indexes[offer.grant]]) for offer in offers]
