"""Follows a search of `solve`: its curve, its checkpoint, its progress, and the reasons to end it early."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.legs import Finished, TimeSlices
from bidspan.progress import Progress
from bidspan.protocols.search.solutions import Solution
from bidspan.result import CurvePoint
from bidspan.scenarios.ticks import Ticks

FULL_CURVE = 500
"""Past this many points, the curve keeps only the improvements and the latest leg."""


@dataclass
class Watch:
    """`bound` and `goal` are in ticks."""

    ticks: Ticks
    bound: int
    goal: int
    checkpoints: Checkpoints
    interrupted: threading.Event
    progress: Callable[[Progress], None] | None
    curve: list[CurvePoint] = field(default_factory=list)

    def after_leg(self, legs: TimeSlices, mean: float) -> None:
        units, best, pace = self.ticks.to_units, legs.best.makespan, legs.pace
        if len(self.curve) > FULL_CURVE and self.curve[-1].best == self.curve[-2].best:
            self.curve.pop()
        self.curve.append(
            CurvePoint(legs.count + 1, units(best), units(mean), pace.now() if pace.timed else None)
        )
        self.save(legs.best)
        self.report(pace.now() / pace.limit if pace.limit else 1.0, best)
        if best <= self.goal or not len(legs.best.order):
            raise Finished("bound")
        if self.interrupted.is_set():
            raise Finished("interrupted")

    def save(self, best: Solution, *, final: bool = False) -> None:
        self.checkpoints.save(lambda: {"best": best._asdict()}, final=final)

    def report(self, share: float, best: int, note: str = "") -> None:
        if self.progress is not None:
            self.progress(
                Progress(
                    min(share, 1.0),
                    self.ticks.to_units(best),
                    self.ticks.bound(self.bound),
                    note,
                    self.ticks.origin,
                )
            )
