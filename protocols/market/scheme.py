"""What a learning scheme is. Weiss's schemes and users' own are written against this class."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Flags, Floats, Integers
from bidspan.scenarios.problem import Problem

ChoiceName = Literal["faster", "printed", "greedy", "uniform", "earliest"]


class Runs(NamedTuple):
    """The jobs that one host ran in an episode, over all worlds: an entry each, times in the user's units.

    `makespan` is the episode's in the job's world, and `previous` that of the episode before (0 at first).
    `notes` has a row for each of the scheme's `notes`. Change it in place to remember something: like the
    estimate, it starts at 0 and goes with the job to its next executor.
    """

    episode: int
    estimate: Floats
    start: Floats
    finish: Floats
    makespan: Floats
    previous: Floats
    notes: Floats


@dataclass(frozen=True)
class Scheme:
    """Jobs are offered by descending estimate. After each episode, their executors revise the estimates.

    Subclass this as a frozen dataclass, whose fields become the scheme's settings. Both methods run on the
    nodes. They must treat each entry on its own and keep no state, or the result depends on the runtime.
    """

    choice: ChoiceName = "faster"
    """How a job finds its node: see `bidspan.protocols.market.bids.Choice`."""

    name: ClassVar[str] = "none"
    notes: ClassVar[int] = 0
    """How many numbers the scheme remembers per job, besides the estimate."""
    payments: ClassVar[Literal["sum", "longest"] | None] = None
    """What a job receives: the sum of its successors' payments, or the longest path after it."""

    default_worlds: ClassVar[int] = 256
    fixed_choice: ClassVar[bool] = False
    pays_in_ticks: ClassVar[bool] = False
    sampled_field: ClassVar[int] = 0
    """The row of a job's state that a result shows as its estimate."""

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def share(self, runs: Runs) -> Floats:
        """What each job adds to the amount that it received, before it pays its predecessors."""
        return np.zeros_like(runs.estimate)

    def update(self, runs: Runs, received: Floats) -> Floats:  # noqa: ARG002
        """The jobs' estimates for the next episode."""
        return runs.estimate

    def stops_at_bound(self) -> bool:
        return False

    def stall_episodes(self, _jobs: int) -> int | None:
        """With no limit given, a run ends after this many episodes without a better schedule."""
        return None

    def kernel_parameters(self, _span: float, _worlds: int) -> Any:
        """The settings of a scheme that learns in compiled rules, in place of `share` and `update`."""
        return None

    def first_state(self, problem: Problem, worlds: int, _seed: int) -> tuple[Floats, Integers, Flags]:
        """The jobs' states by field and world, each world's makespan to beat, and whether it is mirrored."""
        return (
            np.zeros((1 + self.notes, worlds, problem.jobs)),
            np.zeros(worlds, np.int64),
            np.zeros(worlds, np.bool_),
        )

    def on_new_platform(self, notes: Floats, kept: Integers, mirrored: Flags) -> None:
        """Revise those three in place, once a node has left, joined or slowed."""

    def worlds_to_adopt(self, _kept: Integers, _episode: int) -> Integers | None:
        """For each world, the one whose memory it goes on with; None if all keep their own."""
        return None
