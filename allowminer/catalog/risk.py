"""Risk levels, and ratings that pair a level with its reason."""

from typing import Literal

from allowminer.named_tuple import NamedTuple

type Risk = Literal["read", "project", "unknown", "external", "dangerous"]
# `unresolved` is for code that could not be analyzed, as opposed to a known risk. `partial check`
# is for a build tool's task that is named like a check and has nothing unsafe in its analyzed part.
# `not understood` follows a limit, an unreadable manifest or an unknown manifest key. Neither a
# task's name nor repeated use lowers it.
# `server` is for a development server. It ranks last, so a task has it only if all else is safe.
type Confidence = Literal["server", "partial check", "unresolved", "known", "not understood"]

RISKS: tuple[Risk, ...] = ("read", "project", "unknown", "external", "dangerous")
RISK_RANK: dict[Risk, int] = {risk: rank for rank, risk in enumerate(RISKS)}
_SAFE_RISKS = ("read", "project")


class Rating(NamedTuple):
    risk: Risk
    reason: str
    example: str = ""  # a call that is admitted and has this risk
    confidence: Confidence = "known"

    @property
    def is_safe(self) -> bool:
        return self.risk in _SAFE_RISKS

    @property
    def is_partial_check(self) -> bool:
        return self.confidence == "partial check"

    @property
    def is_unresolved(self) -> bool:
        return self.confidence in ("unresolved", "partial check", "server")

    def assume_repeated_use(self) -> Rating:
        """Return the rating for a command that has run repeatedly with identical arguments."""
        if self.is_partial_check:
            return Rating("project", self.reason, self.example)
        return self


def make_unresolved_rating(reason: str) -> Rating:
    """Return the `unknown` rating of code that could not be analyzed for `reason`."""
    return Rating("unknown", reason, confidence="unresolved")


def make_not_understood_rating(reason: str) -> Rating:
    return Rating("unknown", reason, confidence="not understood")


READ_ONLY = Rating("read", "only reads")
ANY_CODE = Rating("dangerous", "runs any code")
NO_SPEC = make_unresolved_rating("has no knowledge entry")

_CONFIDENCE_RANK: dict[Confidence, int] = {
    "server": -1,
    "partial check": 0,
    "unresolved": 1,
    "known": 2,
    "not understood": 3,
}


def is_safe_risk(risk: Risk) -> bool:
    return risk in _SAFE_RISKS


def is_reportable(rating: Rating) -> bool:
    """Return whether `rating` counts in a search of code that ignores unknown programs."""
    return rating.confidence == "not understood" or RISK_RANK[rating.risk] > RISK_RANK["unknown"]


def get_highest_risk(first: Rating, *others: Rating | None) -> Rating:
    """Return the first of the ratings with the highest risk, ignoring None."""
    for other in others:
        if other is None or other is READ_ONLY or other is first:
            continue
        if other.risk != first.risk:
            if RISK_RANK[other.risk] > RISK_RANK[first.risk]:
                first = other
        elif _CONFIDENCE_RANK[other.confidence] > _CONFIDENCE_RANK[first.confidence]:
            first = other  # at equal risk, a known risk outranks an unresolved one
    return first
