"""What a learning scheme is. Weiss's schemes and users' own are written against this class."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from bidspan.protocols.market.learner import Learner, RuleLearner, Runs
from bidspan.protocols.market.messages import Backup, Configure
from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.problem import Problem

ChoiceName = Literal["faster", "printed", "greedy", "uniform", "earliest"]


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

    private: ClassVar[bool] = False
    """Whether nodes keep what they learn. If not, it goes with the job, and ties rank at random."""

    fixed_choice: ClassVar[bool] = False
    pays_in_ticks: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def share(self, runs: Runs) -> Floats:
        """What each job adds to the amount that it received, before it pays its predecessors."""
        return np.zeros_like(runs.estimate)

    def update(self, runs: Runs, received: Floats) -> Floats:  # noqa: ARG002
        """The jobs' estimates for the next episode."""
        return runs.estimate

    def default_worlds(self, _jobs: int) -> int:
        return 256

    def stops_at_bound(self) -> bool:
        return False

    def stall_episodes(self, _jobs: int) -> int | None:
        """With no limit given, a run ends after this many episodes without a better schedule."""
        return None

    def learner(self, setup: Configure) -> Learner:
        """What learns on one host."""
        return RuleLearner(setup)

    def first_backup(self, problem: Problem, worlds: int) -> Backup:  # noqa: ARG002
        """The nodes' private memory before the first episode."""
        return Backup()
