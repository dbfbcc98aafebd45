"""What `learn` and `solve` return, and what result.json holds."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec

from bidspan.protocols.records import AgentRecord, FaultRecord, Seconds, Stop, Traffic
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.schedule import Placement, gap, in_full

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT = 1

_TABLES = ("schedule", "curve", "faults", "agents")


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


class Dependencies(msgspec.Struct, frozen=True):
    """By column: the job at place `target` of the schedule waits for `source`, then for `transfer`."""

    source: list[int]
    target: list[int]
    transfer: list[float]


class Result(msgspec.Struct, kw_only=True):
    """A checked schedule, and how it was found. Times are in the scenario's units.

    `optimal` is true only when proven. `nodes`, and the factors on their times in `slowdown`, are those
    for which the schedule is valid. `stopped` is "failed" when the run ended early with `error`.
    `origin` is the first release. `lost` nodes take no new jobs, and `past_slowdown` has the factors of jobs
    that began before `replanned_at` at a speed that their node no longer has.
    `counts` holds the method's own measures of effort, such as episodes, worlds or moves.
    `dependencies` is None for more than 100,000 jobs or dependencies.

    The plotting methods draw on the Matplotlib axis `ax`, or on a new pyplot figure, and return the axis.
    """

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
    dependencies: Dependencies | None = None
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

    def rows(self, table: str = "schedule") -> list[dict[str, Any]]:
        """The "schedule", "curve", "faults" or "agents" as dicts, which `pandas.DataFrame` accepts."""
        if table not in _TABLES:
            raise InputError(f"a result has no table {table!r}; choose from {', '.join(_TABLES)}")
        return [msgspec.structs.asdict(row) for row in getattr(self, table)]

    def plot_gantt(self, ax: Axes | None = None, episode: int | None = None) -> Axes:
        """The schedule by node. With `episode`, the schedule that stood then, with outages and lost work."""
        from bidspan.reports.gantt import plot_gantt

        return plot_gantt(self, ax, episode)

    def plot_curve(self, ax: Axes | None = None) -> Axes:
        """The makespan over the run, with faults marked."""
        from bidspan.reports.charts import plot_curve

        return plot_curve(self, ax)

    def plot_utilisation(self, ax: Axes | None = None) -> Axes:
        """The share of the makespan for which each node is busy."""
        from bidspan.reports.charts import plot_utilisation

        return plot_utilisation(self, ax)

    def plot_estimates(self, ax: Axes | None = None) -> Axes:
        """How the jobs' estimates moved in the first world. Raises InputError unless `learning` is set."""
        from bidspan.reports.charts import plot_estimates

        return plot_estimates(self, ax)

    def plot_payments(self, ax: Axes | None = None) -> Axes:
        """How often each node paid each other. Raises InputError unless `learning` is set."""
        from bidspan.reports.charts import plot_payments

        return plot_payments(self, ax)

    def _repr_html_(self) -> str:
        from bidspan.reports.page import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return (
            f"<Result of {self.method} on {self.scenario}: "
            f"makespan {in_full(self.makespan)}, lower bound {in_full(self.lower_bound)}>"
        )
