"""A schedule, in the user's names and units."""

from collections.abc import Iterable

import msgspec


class Placement(msgspec.Struct, frozen=True, gc=False):
    """Where and when one job runs."""

    job: str
    node: str
    start: float
    finish: float


def makespan(schedule: Iterable[Placement]) -> float:
    """The time at which the last job finishes; 0 if there is none."""
    return max((placement.finish for placement in schedule), default=0.0)
