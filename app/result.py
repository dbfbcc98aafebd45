"""What `learn` and `solve` return, and what result.json holds."""

from __future__ import annotations

from typing import Literal

import msgspec

from bidspan.protocols.records import AgentRecord, FaultRecord, Traffic
from bidspan.scenarios.schedule import Placement

FORMAT = 1

Stop = Literal["done", "bound", "time", "stalled", "interrupted", "failed"]


class CurvePoint(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """The best and the mean makespan over one episode's worlds, or over the agents in one leg of a search."""

    episode: int
    best: float
    mean: float
    seconds: float | None = None


class Seconds(msgspec.Struct, frozen=True):
    """Wall time. The time limit counts `run` alone; starting Ray and compiling are `startup`."""

    startup: float
    run: float


class Period(msgspec.Struct, frozen=True):
    """The best schedule of a stretch of episodes with the same nodes at the same speeds."""

    first_episode: int
    last_episode: int
    nodes: list[str]
    slowdown: dict[str, float]
    makespan: float
    schedule: list[Placement]


class Disruption(msgspec.Struct, frozen=True):
    """One world's episode in which a node left midway: what ran in the end, and the work that was lost."""

    episode: int
    schedule: list[Placement]
    lost: list[Placement]


class Learning(msgspec.Struct, frozen=True):
    """A look into the first world.

    `estimates[i][k]` is the estimate of `jobs[k]` after `episodes[i]`. Each of `payments` is the paying node,
    the paid node and the number of payments between them.
    """

    jobs: list[str]
    episodes: list[int]
    estimates: list[list[float]]
    payments: list[tuple[str, str, int]]


class Result(msgspec.Struct, kw_only=True):
    """A checked schedule, and how it was found. Times are in the scenario's units.

    `optimal` is true only when proven. `slowdown` holds the factors on nodes' times at the end of the run,
    for which the schedule is valid. `stopped` is "failed" when the run ended early with `error`.
    `counts` holds the method's own measures of effort, such as episodes, worlds or moves.
    """

    format: int = FORMAT
    scenario: str
    method: str
    makespan: float
    lower_bound: float
    optimal: bool
    seed: int
    stopped: Stop = "done"
    error: str | None = None
    nodes: list[str]
    slowdown: dict[str, float] = {}
    schedule: list[Placement]
    curve: list[CurvePoint] = []
    agents: list[AgentRecord] = []
    faults: list[FaultRecord] = []
    periods: list[Period] = []
    disruptions: list[Disruption] = []
    learning: Learning | None = None
    traffic: Traffic | None = None
    counts: dict[str, int] = {}
    seconds: Seconds

    @property
    def gap(self) -> float:
        """How far the makespan lies above the lower bound, as a share of the bound."""
        return self.makespan / self.lower_bound - 1 if self.lower_bound else 0.0

    def __repr__(self) -> str:
        return (
            f"<Result of {self.method} on {self.scenario}: "
            f"makespan {self.makespan:.10g}, lower bound {self.lower_bound:.10g}>"
        )
