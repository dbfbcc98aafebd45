"""What the coordinator and a broker say to each other."""

from typing import NamedTuple, TypeAlias

from bidspan.protocols.search.drafts import Draft
from bidspan.scenarios.arrays import Flags, Floats
from bidspan.scenarios.problem import Problem

STEPS_PER_ITERATION = 6
"""An iteration is one sweep, or this many tabu steps, which take about as long."""


class Brief(NamedTuple):
    """What every broker knows from the start. A makespan of `goal` ticks ends the search."""

    problem: Problem
    frozen: Flags
    prices: Floats
    goal: int


class Annealing(NamedTuple):
    """Heat falls from `hot` to `cold`, in typical job times.

    `thrift` is what a job's own time costs at the nodes' prices, over and above its path. `leeway` is the
    share of its slack that a job may give up while it is hot.
    """

    hot: float
    cold: float
    thrift: float = 0.0
    leeway: float = 0.0


class Tabu(NamedTuple):
    """Bans last from `tenure` steps to twice that. `thrift` is as in annealing."""

    tenure: int
    thrift: float = 0.0
    rest: int = 2


Recipe: TypeAlias = Annealing | Tabu


class Task(NamedTuple):
    """Improve a draft, or its blend with a partner. `stretch` is the part of the recipe to do, within 0..1."""

    draft: Draft
    partner: Draft | None
    recipe: Recipe
    stretch: tuple[float, float] = (0.0, 1.0)
    iterations: int = 1
    key: int = 0


class Outcome(NamedTuple):
    """The best draft of a task, and the one to go on from. A move is a job offered or a tabu step."""

    best: Draft
    last: Draft
    iterations: int
    moves: int
