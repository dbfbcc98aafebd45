"""How the brokers spend their time: recipes audition, then a pool of elite drafts is founded and bred.

The budget decides the shape. A small problem gets a large pool and many generations, in several epochs. A
large one gets one long run per broker, and a little breeding at the end.
"""

import math
from typing import NoReturn

from bidspan.coordinator.legs import Finished, Legs, Parents
from bidspan.protocols.search.drafts import T, Draft, distances, survivors
from bidspan.protocols.search.recipes import POLISH, Annealing, Recipe, Tabu, Tally, recipes_for
from bidspan.scenarios.problem import Problem

EPOCH = 5
"""An epoch lasts at most this many iterations per job cubed, which only small problems reach."""
SHORTEST_EPOCH = 0.03
PATIENCE = 3
"""This many epochs in a row without a better draft end the search."""
AUDITION = 0.01
"""The share of an epoch that each recipe gets to show what it can do."""
LARGEST_POOL = 32


class Brokerage:
    def __init__(self, problem: Problem, legs: Legs) -> None:
        self._legs, self._pace, self._rng = legs, legs.pace, legs.rng
        self._jobs = len(legs.best.order)
        self._recipes = T.get("R") or recipes_for(problem)
        self._tally = Tally(self._recipes)

    def search(self) -> NoReturn:
        """Run until `Finished` is raised."""
        self._warm_up()
        fruitless = 0
        while fruitless < PATIENCE:
            record = self._legs.best.makespan
            longest = max(SHORTEST_EPOCH, EPOCH * self._jobs**3 * self._pace.cost(Annealing))
            self._epoch(self._pace.left() if self._pace.left() < 1.5 * longest else longest)
            fruitless = fruitless + 1 if self._legs.best.makespan == record else 0
        raise Finished("stalled")

    def _warm_up(self) -> None:
        """A few very short legs measure the pace, and are all that an easy problem needs."""
        firsts = {type(recipe): recipe for recipe in reversed(self._recipes)}
        for share in (0.0002, 0.0004, 0.0008):
            for recipe in firsts.values():
                self._legs.improve(self._from_best(1), recipe, min(self._pace.limit, 10) * share)

    def _epoch(self, seconds: float) -> None:
        end, workers = self._pace.now() + seconds, self._legs.workers
        self._audition(min(seconds * AUDITION, 200 * self._jobs * self._pace.cost(Annealing)))
        child = min(40 * self._jobs, 4000 + 3 * self._jobs) * self._pace.cost(Annealing) * T.get("C", 0.6)
        children = max(1.0, workers * seconds / child)
        turns = max(1, round(min(LARGEST_POOL, math.sqrt(children / T.get("G", 3))) / workers))
        if workers * turns < 2:
            turns = 2 if children > 8 else 1
        pool = self._found(turns, (end - self._pace.now()) * min(0.9, max(T.get("F", 0.15), 20 / children)))
        self._breed(pool, turns, end, max(child, seconds / turns / (3 * LARGEST_POOL)))

    def _audition(self, seconds: float) -> None:
        if seconds > 8 * self._pace.cost(Annealing):
            parents = self._from_best(1)
            self._compare({recipe: self._legs.improve(parents, recipe, seconds) for recipe in self._recipes})

    def _found(self, turns: int, seconds: float) -> list[Draft]:
        """The best recipe makes half of the pool. The best hot one, which forgets its start, makes the rest."""
        ranked = self._tally.ranked()
        hot = next((r for r in ranked if isinstance(r, Annealing) and r.hot > 0.2), ranked[0])
        parents = self._from_best(1)
        founders = [
            ranked[0] if turn % 2 == 0 and (turns < 3 or T.get("half", 1)) else hot for turn in range(turns)
        ]
        return [
            draft for recipe in founders for draft in self._legs.improve(parents, recipe, seconds / turns)
        ]

    def _breed(self, pool: list[Draft], turns: int, end: float, seconds: float) -> None:
        """Survivors must lie some way apart, and less so as time runs out."""
        size, began = turns * self._legs.workers, self._pace.now()
        spacing = distances(pool).mean() * T.get("D", 0.5)
        seconds = min(seconds, (end - began) / turns / 4)
        while (left := end - self._pace.now()) > 0:
            broods: dict[Recipe, list[Draft]] = {}
            for share in (turns - turns // 2, turns // 2):
                recipe = self._tally.draw(self._rng)
                couples = self._couples(pool, share * self._legs.workers)
                broods.setdefault(recipe, []).extend(self._legs.improve(couples, recipe, seconds))
            self._compare({recipe: brood for recipe, brood in broods.items() if brood})
            drafts = [*(child for brood in broods.values() for child in brood), *pool, self._legs.best]
            if T.get("fresh", 1) and left > 0.3 * (end - began):
                drafts.pop()
            pool = [
                drafts[kept]
                for kept in survivors(
                    drafts, size, spacing * max(0, (end - self._pace.now()) / (end - began) * 1.1 - 0.1)
                )
            ]
        T["last"] = self._tally.ranked()[:2]

    def _compare(self, broods: dict[Recipe, list[Draft]]) -> None:
        self._tally.compare({recipe: [draft.makespan for draft in brood] for recipe, brood in broods.items()})

    def _from_best(self, turns: int) -> list[Parents]:
        return [(self._legs.best, None)] * (turns * self._legs.workers)

    def _couples(self, pool: list[Draft], count: int) -> list[Parents]:
        first = self._rng.permutation(max(count, len(pool)))[:count] % len(pool)
        second = (first + 1 + self._rng.integers(max(1, len(pool) - 1), size=count)) % len(pool)
        return [(pool[a], pool[b]) for a, b in zip(first, second, strict=True)]
