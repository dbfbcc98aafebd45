"""What the market must know about a scheme to run it.

These are no attributes of `Scheme`, so that every ordinary name is free for a user's settings.
"""

from typing import NamedTuple

from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.scheme import Scheme


class SchemeTraits(NamedTuple):
    has_own_bid: bool
    """Its prices come from its `bid` method, and not from its `choice`."""
    looks_ahead: bool
    """Every capable node is asked for a job, and not only those that are idle."""
    shuffles_ties: bool
    """Jobs with equal estimates are offered in random order, and not by number."""
    notes_follow_jobs: bool
    """A job's estimate and notes go to the node that runs it next. Otherwise each node keeps its own."""
    offers_onward_path: bool
    """An offer carries the longest path after the job, besides its estimate."""
    counts_in_ticks: bool
    """Its estimates and payments are in ticks, and not in the scenario's units."""
    learns_pins: bool
    """It learns which jobs a pinned one waits for. Otherwise the coordinator offers those first."""


def traits_of(scheme: Scheme) -> SchemeTraits:
    is_critical = isinstance(scheme, Critical)
    return SchemeTraits(
        has_own_bid=callable(scheme.bid) and type(scheme).bid is not Scheme.bid,
        looks_ahead=scheme.choice == "earliest",
        shuffles_ties=not is_critical,
        notes_follow_jobs=not is_critical,
        offers_onward_path=is_critical,
        counts_in_ticks=is_critical,
        learns_pins=is_critical,
    )
