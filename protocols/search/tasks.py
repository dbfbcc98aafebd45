"""What the coordinator and a broker say to each other."""

from collections.abc import Generator
from typing import Literal, NamedTuple, TypeAlias

from bidspan.protocols.search.configs import SearchConfig
from bidspan.protocols.search.move_costs import MoveCosts
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Flags, Floats
from bidspan.scenarios.timing.problem import Problem

STEPS_PER_ITERATION = 6
"""An iteration is one sweep, or this many tabu steps, which take about as long."""
MOVES_PER_ITERATION = 32
PASSES_PER_ITERATION = 12
"""Under constraints, it is this many moves in a list, or this many passes of justification."""
PLANT_MOVES_PER_ITERATION = 4
"""In a plant, it is this many moves in the list of blocks."""


class SearchProblem(NamedTuple):
    """What every broker knows from the start.

    A makespan of `goal` ticks ends the search, if a sum objective is down to `least` as well. `prices`
    has each node's shadow price, and `frozen` the jobs that lie in the past.
    """

    problem: Problem
    frozen: Flags
    prices: Floats
    goal: int
    least: float = 0.0
    move_costs: MoveCosts | None = None


class SearchTask(NamedTuple):
    """Improve a solution, or its blend with a partner. `stretch` is the part of the config to do, of 0..1."""

    solution: Solution
    partner: Solution | None
    config: SearchConfig
    stretch: tuple[float, float] = (0.0, 1.0)
    iterations: int = 1
    key: int = 0

    @property
    def is_last(self) -> bool:
        """Whether no task will go on from where this one ends."""
        return self.stretch[1] >= 1


class TaskResult(NamedTuple):
    """The best solution of a task, and the one to go on from. A move is a job tried or a tabu step."""

    best: Solution
    last: Solution
    iterations: int
    moves: int


Reply: TypeAlias = tuple[list[TaskResult], float]
"""The outcomes of a time slice's tasks, in their order, and the seconds that the slice took."""
Search: TypeAlias = Generator[list[SearchTask], Reply, Literal["time", "stalled"]]
"""A search yields each slice's tasks, is sent the reply, and returns why it ended. It does no I/O."""
