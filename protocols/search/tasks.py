"""What the coordinator and a broker say to each other."""

from typing import NamedTuple

from bidspan.protocols.search.drafts import Draft
from bidspan.protocols.search.recipes import Recipe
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


class Task(NamedTuple):
    """Improve a draft, or its blend with a partner. `stretch` is the part of the recipe to do, of 0..1."""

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
