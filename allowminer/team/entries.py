"""What a team shares: allow rules, and the hook's grants, limits and safeguards.

`propose` and `review` call each of these an entry, and an entry with its rating an offer.
"""

from dataclasses import dataclass, field

from allowminer.catalog.risk import Rating
from allowminer.claude_code.rules import Rule
from allowminer.grants.grant import ANY_OPTION, Grant
from allowminer.grants.team_grants import is_restriction
from allowminer.mining.evidence_text import describe_evidence_to_team
from allowminer.mining.suggested_rule import SuggestedRule, SuggestionOrigin
from allowminer.replay.usage import UsageEvidence
from allowminer.rules.team_decisions import get_grant_key

REASON_NOTE = (
    "The team's review in CI fails until this has a reason. To record one, run "
    "`allowminer review --base HEAD --reason TEXT` before you commit."
)

type TeamEntry = Rule | Grant


@dataclass(frozen=True)
class GrantOffer:
    """A line for the team's grants file, with the attributes of a `SuggestedRule`."""

    entry: Grant
    evidence: UsageEvidence = field(default_factory=UsageEvidence)
    prompts_removed: int = 0  # beyond those that the grants before it remove
    selected: bool = False
    origin: SuggestionOrigin = "history"
    caution: str | None = None  # why it is not preselected, although it is safe
    guards: tuple[Rule, ...] = ()  # always empty: the hook checks each call instead

    @property
    def rating(self) -> Rating:
        return rate_grant(self.entry)

    @property
    def notes(self) -> list[str]:
        return [f"Not preselected: {self.caution}."] if self.caution else []


type TeamOffer = SuggestedRule | GrantOffer


def rate_grant(grant: Grant) -> Rating:
    """Return the rating of `grant` for a team.

    No optional grant counts as safe there, and neither does one that skips the team's git hooks.
    """
    risk = grant.risk
    skips_git_hooks = grant.kind == "run" and "--no-verify" in (grant.subject or "").split()
    if skips_git_hooks or (grant.is_optional and risk == "read"):
        risk = "external"
    verb = "makes the hook" if is_restriction(grant) else "lets Claude"
    return Rating(risk, f"{verb} {format_as_clause(grant.description)}")


def format_as_clause(sentence: str) -> str:
    """Return `sentence` without its initial capital and its final period."""
    initial = sentence[0] if sentence.startswith("Claude") else sentence[0].lower()
    return initial + sentence[1:].removesuffix(".")


def get_entry_type(entry: TeamEntry) -> str:
    """Return `rule`, `grant`, `limit` or `safeguard`."""
    if isinstance(entry, Rule):
        return "rule"
    return entry.spec.role if is_restriction(entry) else "grant"


def describe_evidence(offer: TeamOffer) -> str:
    return describe_evidence_to_team(offer.evidence, is_saved=offer.origin == "saved rules")


def is_covering_line(wider: Grant, grant: Grant) -> bool:
    """Return whether `wider` is certain to apply to all that `grant` does. It may be `grant`."""
    if wider.kind != grant.kind:
        return False
    if wider.subject is None and wider.spec.categories:
        return True
    if wider.kind == "never-push":
        return _split_branches(grant) <= _split_branches(wider)
    has_options = set(grant.options) <= set(wider.options) or (
        wider.kind == "run" and wider.options == (ANY_OPTION,)
    )
    return has_options and get_grant_key(wider)[:2] == get_grant_key(grant)[:2]


def _split_branches(limit: Grant) -> set[str]:
    return set(map(str.strip, (limit.subject or "").split(",")))
