"""What result.json holds, and reports draw."""

import msgspec

from bidspan.protocols.records import AgentRecord, FaultRecord, Seconds, Stop, Traffic
from bidspan.scenarios.schedule import Placement, gap

FORMAT = 1


class CurvePoint(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    """The best and the mean makespan over one episode's worlds, or over the brokers in one time slice."""

    episode: int
    best: float
    mean: float
    seconds: float | None = None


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


class KeptDependencies(msgspec.Struct, frozen=True):
    """By column: the job at place `target` of the schedule waits for `source`, then for `transfer`."""

    source: list[int]
    target: list[int]
    transfer: list[float]


class ResultData(msgspec.Struct, kw_only=True):
    """The fields of a `Result`, which describes them."""

    format: int = FORMAT
    scenario: str
    method: str
    makespan: float
    lower_bound: float
    optimal: bool
    origin: float = 0.0
    seed: int
    stopped: Stop = "done"
    error: str | None = None
    nodes: list[str]
    slowdown: dict[str, float] = {}
    lost: list[str] = []
    replanned_at: float | None = None
    past_slowdown: dict[str, float] = {}
    schedule: list[Placement]
    critical_path: list[str] = []
    dependencies: KeptDependencies | None = None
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
        """How far the makespan lies above the lower bound, as a share of the bound since `origin`."""
        return gap(self.makespan, self.lower_bound, self.origin)
