"""How the brokers spend their time: recipes audition, then a pool of elite drafts is founded and bred.

The budget decides the shape. A small problem gets a large pool and many generations, in several epochs. A
large one gets one long run per broker, and a little breeding at the end.
"""

import math
from typing import NoReturn

from bidspan.coordinator.legs import Finished, Legs, Parents
from bidspan.protocols.search.drafts import Draft, distances, survivors
from bidspan.protocols.search.recipes import POLISH, Annealing, Recipe, Tally, recipes_for
from bidspan.scenarios.problem import Problem

LONGEST_EPOCH = 5
"""In iterations per job cubed, which only small problems reach."""
SHORTEST_EPOCH = 0.03
"""In seconds."""
PATIENCE = 3
"""This many epochs in a row without a better draft end the search."""
AUDITION = 0.007
"""The share of an epoch that each recipe gets to show what it can do."""
FINALISTS = 3
FEW_SWEEPS = 40
"""With fewer, a hot recipe does not win back what it gives up."""
LARGEST_POOL = 32
GENERATIONS_PER_MEMBER = 3
SPACING = 0.5
"""How far apart survivors must lie at first, as a share of the mean distance between founders."""


class Brokerage:
    """Durations are in the seconds of the pace. A turn is one task for each broker."""

    def __init__(self, problem: Problem, legs: Legs) -> None:
        self._legs, self._pace, self._rng = legs, legs.pace, legs.rng
        self._jobs = len(legs.best.order)
        self._tally = Tally(recipes_for(problem))

    def search(self) -> NoReturn:
        """Run until `Finished` is raised."""
        self._warm_up()
        fruitless = 0
        while fruitless < PATIENCE:
            record, left = self._legs.best.makespan, self._pace.left()
            longest = max(SHORTEST_EPOCH, self._seconds(LONGEST_EPOCH * self._jobs**3))
            self._epoch(left if left < 1.5 * longest else longest)
            fruitless = fruitless + 1 if self._legs.best.makespan == record else 0
        # Epochs that only used up the last of the budget show nothing about stalling.
        raise Finished("time" if left < 1.5 * longest else "stalled")

    def _warm_up(self) -> None:
        """A few very short legs measure the pace, and are all that an easy problem needs."""
        one_per_method = {type(recipe): recipe for recipe in self._tally.ranked()} | {Annealing: POLISH}
        for share in (0.0002, 0.0004, 0.0008):
            seconds = min(self._pace.limit, 10) * share
            for recipe in one_per_method.values():
                self._legs.improve(self._from_best(), recipe, seconds)
            if seconds < self._seconds(0.25):
                return

    def _epoch(self, seconds: float) -> None:
        end, workers = self._pace.now() + seconds, self._legs.workers
        self._audition(min(seconds * AUDITION, self._seconds(200 * self._jobs)))
        child = self._seconds(min(15 * self._jobs, 1200 + 2 * self._jobs))
        children = max(1.0, workers * seconds / child)  # How many the epoch has time for.
        if children < 8 and seconds < self._seconds(1000):  # No time for a pool.
            recipe = POLISH if seconds < self._seconds(FEW_SWEEPS) else self._tally.ranked()[0]
            self._legs.improve(self._from_best(), recipe, end - self._pace.now())
            return
        turns = max(1, round(min(LARGEST_POOL, math.sqrt(children / GENERATIONS_PER_MEMBER)) / workers))
        founding = min(0.9, max(0.15, 25 / children))
        pool = self._found(turns, founding * (end - self._pace.now()))
        self._breed(pool, turns, end, max(child, seconds / turns / (GENERATIONS_PER_MEMBER * LARGEST_POOL)))

    def _audition(self, seconds: float) -> None:
        """All recipes start from the same draft. The best few do so again, for longer."""
        if seconds < self._seconds(8):
            return
        parents = self._from_best()
        for count, turn in ((None, seconds), (FINALISTS, 2 * seconds)):
            recipes = self._tally.ranked()[:count]
            self._compare({recipe: self._legs.improve(parents, recipe, turn) for recipe in recipes})

    def _found(self, turns: int, seconds: float) -> list[Draft]:
        """The best recipe makes half of the pool; the best hot one, which forgets its start, the rest."""
        ranked, parents = self._tally.ranked(), self._from_best()
        hot = next(
            (recipe for recipe in ranked if isinstance(recipe, Annealing) and recipe.hot > 0.2), ranked[0]
        )
        return [
            draft
            for turn in range(turns)
            for draft in self._legs.improve(parents, hot if turn % 2 else ranked[0], seconds / turns)
        ]

    def _breed(self, pool: list[Draft], turns: int, end: float, child: float) -> None:
        """Survivors must lie some way apart, and less so as time runs out.

        The best draft of all joins late, so that an epoch does not just find the last one's again.
        """
        size, seconds = min(LARGEST_POOL, turns * self._legs.workers), end - self._pace.now()
        spacing = distances(pool[:size]).mean() * SPACING
        while self._pace.now() < end:
            children = self._generation(pool, turns, min(child, seconds / turns / 4))
            left = (end - self._pace.now()) / seconds
            drafts = children + pool + ([self._legs.best] if left < 0.3 else [])
            pool = survivors(drafts, size, spacing * max(0.0, left - 0.1))

    def _generation(self, pool: list[Draft], turns: int, child: float) -> list[Draft]:
        """Two recipes, drawn by their ratings, make half of the children each and are rated by them."""
        broods: dict[Recipe, list[Draft]] = {}
        for share in filter(None, (turns - turns // 2, turns // 2)):
            recipe, couples = self._tally.draw(self._rng), self._couples(pool, share * self._legs.workers)
            broods.setdefault(recipe, []).extend(self._legs.improve(couples, recipe, child))
        self._compare(broods)
        return [draft for brood in broods.values() for draft in brood]

    def _couples(self, pool: list[Draft], count: int) -> list[Parents]:
        first = self._rng.permutation(max(count, len(pool)))[:count] % len(pool)
        second = (first + 1 + self._rng.integers(max(1, len(pool) - 1), size=count)) % len(pool)
        return [(pool[a], pool[b]) for a, b in zip(first, second, strict=True)]

    def _compare(self, broods: dict[Recipe, list[Draft]]) -> None:
        self._tally.compare({recipe: [draft.makespan for draft in brood] for recipe, brood in broods.items()})

    def _from_best(self) -> list[Parents]:
        return [(self._legs.best, None)] * self._legs.workers

    def _seconds(self, iterations: float) -> float:
        return iterations * self._pace.cost(Annealing)
