"""`allowminer grants adopt`: copies the team's lines to the user's policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from allowminer.commands.grants.lines import StoredLine, describe_nearest_line, diagnose_line
from allowminer.errors import UserError
from allowminer.grants.adoption import DECLINED, AdoptionRecord
from allowminer.grants.grant import Grant, parse_grant
from allowminer.grants.team_grants import is_restriction, read_committed_team_grants
from allowminer.hook.installation import build_install_change, plan_installation
from allowminer.storage.editor import FileChange
from allowminer.team.grant_changes import GrantScope, build_grant_change
from allowminer.workspace import Workspace

PERSONAL_SCOPES: tuple[GrantScope, ...] = ("project", "user")


class AdoptOptions(NamedTuple):
    scope: GrantScope = "project"
    lines: Sequence[str] = ()  # if given, only these are decided
    skipped_lines: Sequence[str] = ()
    accept_risk: bool = False


@dataclass
class AdoptionOffer:
    """A line to adopt, or a withdrawn one to drop."""

    grant: Grant
    state: Literal["new", "left out", "withdrawn"]
    problem: str | None = None  # why it cannot be adopted, as a predicate
    is_accepted: bool | None = None  # None leaves it undecided, so that it is reported again

    @property
    def is_dangerous(self) -> bool:
        """Whether accepting it adds a dangerous grant."""
        return self.state != "withdrawn" and self.grant.risk == "dangerous"


class Adoption:
    """The differences between the team's file and the user's policy, and the choice on each."""

    def __init__(self, workspace: Workspace, options: AdoptOptions) -> None:
        self.workspace = workspace
        self.scope = options.scope
        self.team = workspace.team_grants
        if self.team.error:
            raise UserError(f"{self.team.error} Nothing can be adopted until that is corrected.")
        self._record = AdoptionRecord(workspace.root)
        difference = self._record.compare(self.team, workspace.personal_policy)
        self.offers = [
            *(AdoptionOffer(grant, "new", self._diagnose(grant)) for grant in difference.new),
            *(
                AdoptionOffer(grant, "left out", self._diagnose(grant))
                for grant in difference.declined
            ),
            *(AdoptionOffer(grant, "withdrawn") for grant in difference.withdrawn),
        ]
        self._preselect(options)

    @property
    def is_committed(self) -> bool:
        """Whether the last commit has the same lines, so that the team may have reviewed them."""
        committed = read_committed_team_grants(self.workspace.root)
        return set(committed.entries) == set(self.team.entries)

    def _list_grants(self, *, is_withdrawn: bool, is_accepted: bool) -> list[Grant]:
        """Return the grants of the offers with that state and choice."""
        return [
            offer.grant
            for offer in self.offers
            if (offer.state == "withdrawn", offer.is_accepted) == (is_withdrawn, is_accepted)
        ]

    def plan_changes(self) -> list[FileChange]:
        """Return the changes for the current choices. A withdrawn line that stays is the user's."""
        root = self.workspace.root
        adopted = self._list_grants(is_withdrawn=False, is_accepted=True)
        dropped = self._list_grants(is_withdrawn=True, is_accepted=True)
        changes = self.plan_hook_installation()
        for scope in PERSONAL_SCOPES:
            removed = set(dropped).intersection(self._record.list_adopted(scope))
            added = adopted if scope == self.scope else []
            if added or removed:
                changes.append(build_grant_change(root, scope, added, removed))
        grants_by_list = {
            self.scope: adopted,
            DECLINED: self._list_grants(is_withdrawn=False, is_accepted=False),
            None: [*dropped, *self._list_grants(is_withdrawn=True, is_accepted=False)],
        }
        # The policy comes last, so that its diff is on the screen at the confirmation.
        return [self._record.build_change(grants_by_list), *changes]

    def plan_hook_installation(self) -> list[FileChange]:
        """Return the changes that make the hook work, if a line of the team's will need it."""
        workspace = self.workspace
        has_adopted_lines = not set(self.team.entries).isdisjoint(workspace.personal_policy.grants)
        is_needed = has_adopted_lines or self._list_grants(is_withdrawn=False, is_accepted=True)
        if not is_needed or workspace.hook_state.is_forbidden:
            return []
        if self.scope == "project":
            return plan_installation(workspace.settings)
        user_file = workspace.settings.get_file("user")
        workspace.settings.check_valid([user_file.source.path])
        return [change for change in [build_install_change(user_file)] if change.patches]

    def _diagnose(self, grant: Grant) -> str | None:
        return diagnose_line(self.workspace, StoredLine("team", grant.text))

    def _preselect(self, options: AdoptOptions) -> None:
        """Set the choices that `--yes` writes. It takes no risk and drops no restriction."""
        for offer in self._find_offers(options.lines):
            if offer.problem:
                raise UserError(f"`{offer.grant.text}` {offer.problem}.")
            if offer.is_dangerous and not options.accept_risk:
                raise UserError(f"`{offer.grant.text}` is dangerous. Add --accept-risk.")
            offer.is_accepted = True
        if not options.lines:
            for offer in self.offers:
                offer.is_accepted = self._get_default_choice(offer, options)
        for offer in self._find_offers(options.skipped_lines):
            offer.is_accepted = False

    def _get_default_choice(self, offer: AdoptionOffer, options: AdoptOptions) -> bool | None:
        if offer.problem:
            return False
        if offer.state == "withdrawn":
            is_routine = self.team.exists and not is_restriction(offer.grant)
        else:
            is_routine = offer.state == "new" and (options.accept_risk or not offer.is_dangerous)
        return True if is_routine else None

    def _find_offers(self, texts: Sequence[str]) -> list[AdoptionOffer]:
        """Return the offers that `texts` name. Raise UserError for an unknown line."""
        known_grants = [*self.team.entries, *(offer.grant for offer in self.offers)]
        for text in texts:
            if parse_grant(text) not in known_grants:
                advice = describe_nearest_line(text, [grant.text for grant in known_grants])
                raise UserError(f"The team's file has no line `{text}`. {advice}")
        grants = set(map(parse_grant, texts))
        return [offer for offer in self.offers if offer.grant in grants]
