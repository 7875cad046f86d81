"""Offers the safeguards, each with the past calls that it would have stopped."""

from collections.abc import Sequence
from dataclasses import replace

from allowminer.mining.grants import SuggestedGrant
from allowminer.replay.safeguard_stops import SafeguardStop
from allowminer.replay.usage import compute_usage


def add_stop_evidence(offer: SuggestedGrant, stops: Sequence[SafeguardStop]) -> SuggestedGrant:
    """Return the safeguard `offer` with those of `stops` that it causes as its evidence."""
    kinds = (offer.grant.subject, "restriction")
    calls = [stop.call for stop in stops if any(hazard.kind in kinds for hazard in stop.hazards)]
    return replace(offer, evidence=compute_usage(calls[::-1], 0), past_calls=calls)
