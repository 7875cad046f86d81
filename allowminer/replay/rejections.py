"""The interpretation of a user's rejection of a call, shared by rules, grants and proposals."""

from collections.abc import Callable, Iterable

from allowminer.catalog.risk import Risk, is_safe_risk
lazy from allowminer.replay.replayer import ReplayResult

# Transcripts record an interruption as a rejection, so a rare one is no evidence.
USES_PER_REJECTION = 3


def was_prompted(result: ReplayResult) -> bool:
    """Return whether a rejected call had a prompt. If not, the user only interrupted it."""
    return result.check == "prompt"


def select_blamed[Item](required: Iterable[Item], get_risk: Callable[[Item], Risk]) -> list[Item]:
    """Return those of the `required` rules or grants that a rejection counts against.

    A rejection of `git commit && git push` counts only against the push.
    """
    required = list(required)
    risky = [item for item in required if not is_safe_risk(get_risk(item))]
    return risky or required


def is_refused(use_count: int, rejection_count: int) -> bool:
    """Return whether a command was rejected too often to be preselected."""
    return use_count < USES_PER_REJECTION * rejection_count
