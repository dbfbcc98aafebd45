"""What a learning run has found so far, in ticks."""

from array import array
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bidspan.coordinator.market.state import LearnerState
from bidspan.protocols.market.critical.scheme import GENERATION
from bidspan.protocols.market.views import unmirrored
from bidspan.protocols.records import FaultRecord
from bidspan.scenarios.arrays import Floats, Indices, Integers
from bidspan.scenarios.problem import NEVER, Plan

WATCHED_JOBS = 40


@dataclass
class Stretch:
    """The episodes on one platform, by its number in the membership, and the first best plan among them."""

    platform: int
    first: int
    last: int = 0
    found: int = 0
    makespan: int = NEVER
    plan: Plan | None = None


@dataclass
class History:
    """`best` and `mean` are the curve. `estimates` are those of `watched` jobs in the first world, at the
    `sampled` episodes; `keepers` are the nodes that held its jobs at the last of them.

    Each of `disruptions` is an episode, the first world's plan in it, and the awards that were lost.
    """

    stretches: list[Stretch] = field(default_factory=lambda: [Stretch(0, 1)])
    best: "array[int]" = field(default_factory=lambda: array("q"))
    mean: "array[float]" = field(default_factory=lambda: array("d"))
    sampled: list[int] = field(default_factory=list)
    estimates: list[Floats] = field(default_factory=list)
    keepers: Indices = field(default_factory=lambda: np.zeros(0, np.int32))
    disruptions: list[tuple[int, Plan, list[list[int]]]] = field(default_factory=list)
    faults: list[FaultRecord] = field(default_factory=list)
    seconds: float = 0.0

    @property
    def episodes(self) -> int:
        return len(self.best)

    @property
    def present(self) -> Stretch:
        return self.stretches[-1]

    def extend(self, makespans: Integers) -> None:
        """Add episodes, given their makespans by world and episode."""
        self.best.frombytes(makespans.min(axis=0).tobytes())
        self.mean.frombytes((makespans.sum(axis=0, dtype=np.float64) / len(makespans)).tobytes())
        self.present.last = self.episodes

    def improve(self, episode: int, makespan: int, plan: Plan, mirrored: bool) -> None:
        stretch = self.present
        stretch.found, stretch.makespan = episode, makespan
        stretch.plan = unmirrored(plan, makespan) if mirrored else plan

    def next_sample(self) -> int:
        """Every episode at first, then ever more rarely, so that memory hardly grows."""
        latest = self.sampled[-1] if self.sampled else 0
        return latest + 1 if latest < 2 * GENERATION else -(-latest * 11 // (10 * GENERATION)) * GENERATION

    def sample(self, learned: LearnerState, field: int) -> None:
        if self.episodes >= self.next_sample():
            self.sampled.append(self.episodes)
            self.estimates.append(learned.notes[field, 0, watched(learned.notes.shape[2])])
            self.keepers = learned.owner[0].copy()

    def state(self) -> dict[str, Any]:
        return vars(self) | {"best": self.best.tobytes(), "mean": self.mean.tobytes()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "History":
        history = cls(**state)
        history.best, history.mean = array("q", state["best"]), array("d", state["mean"])
        history.stretches = [
            Stretch(**s | {"plan": s["plan"] and Plan(*s["plan"])}) for s in state["stretches"]
        ]
        history.disruptions = [(episode, Plan(*plan), lost) for episode, plan, lost in state["disruptions"]]
        history.faults = [FaultRecord(**fault) for fault in state["faults"]]
        return history


def watched(jobs: int) -> Integers:
    """The jobs whose estimates are sampled."""
    return np.linspace(0, jobs - 1, min(jobs, WATCHED_JOBS)).astype(np.int64)
