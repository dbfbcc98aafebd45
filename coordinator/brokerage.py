"""How the brokers spend their time: recipes audition, then a pool of elite schedules is founded and bred."""

from typing import NoReturn

from bidspan.coordinator.legs import Finished, Legs, Parents
from bidspan.protocols.search.drafts import Draft, T, distances, survivors
from bidspan.protocols.search.tasks import Annealing, Tabu
from bidspan.scenarios.problem import Problem

PATIENCE = 30
"""An epoch takes at most this many iterations per job cubed. One that finds nothing ends the search."""


class Brokerage:
    def __init__(self, problem: Problem, legs: Legs) -> None:
        self.pool: list[Draft] = []
        self._problem, self._legs, self._rng = problem, legs, legs.rng
        self._jobs = len(legs.best.order)

    def search(self) -> NoReturn:
        """Run until `Finished` is raised."""
        legs = self._legs
        for _ in range(3):
            for recipe in (Annealing(0.03, 0.003), Tabu(6)):
                legs.improve([(legs.best, None)] * legs.workers, recipe, 0.003)
        while True:
            record = legs.best.makespan
            self._epoch(min(legs.pace.left(), PATIENCE * self._jobs**3 * legs.pace.cost(Annealing) / 6))
            if legs.best.makespan == record:
                raise Finished("stalled")

    def _epoch(self, seconds: float) -> None:
        legs = self._legs
        end = legs.pace.now() + seconds
        size = T.get("P", 8)
        turns = size // legs.workers
        self.pool = legs.improve(
            [(legs.best, None)] * size,
            T.get("found", Annealing(0.3, 0.02)),
            seconds * T.get("F", 0.15) / turns,
        )
        spacing, began = distances(self.pool).mean() * T.get("D", 0.5), legs.pace.now()
        each = (end - began) / turns / T.get("G", 30)
        while legs.pace.now() < end:
            recipes = T.get("R", [Tabu(6, 0.5)])
            recipe = recipes[self._rng.integers(len(recipes))]
            children = legs.improve(self._couples(size), recipe, each)
            drafts = children + self.pool
            left = max(0, (end - legs.pace.now()) / (end - began))
            self.pool = [drafts[i] for i in survivors(drafts, size, spacing * left)]

    def _couples(self, count: int) -> list[Parents]:
        pool = self.pool
        first = self._rng.permutation(max(count, len(pool)))[:count] % len(pool)
        second = (first + 1 + self._rng.integers(max(1, len(pool) - 1), size=count)) % len(pool)
        return [(pool[a], pool[b]) for a, b in zip(first, second, strict=True)]
