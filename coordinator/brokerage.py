"""How the brokers spend their time: configs audition, then a pool of elite solutions is founded and bred.

The budget decides the shape. A small problem gets a large pool and many generations, in several epochs. A
large one gets one long run per broker, and a little breeding at the end.
"""

import math
from typing import NoReturn

from bidspan.coordinator.legs import Finished, Parents, TimeSlices
from bidspan.protocols.search.configs import POLISH, Annealing, ConfigRatings, SearchConfig, configs_for
from bidspan.protocols.search.solutions import Solution, distances, survivors
from bidspan.scenarios.problem import Problem

LONGEST_EPOCH = 5
"""In iterations per job cubed, which only small problems reach."""
SHORTEST_EPOCH = 0.03
"""In seconds."""
PATIENCE = 3
"""This many epochs in a row without a better solution end the search."""
AUDITION = 0.007
"""The share of an epoch that each config gets to show what it can do."""
FINALISTS = 3
FEW_SWEEPS = 40
"""With fewer, a hot config does not win back what it gives up."""
LARGEST_POOL = 32
GENERATIONS_PER_MEMBER = 3
SPACING = 0.5
"""How far apart survivors must lie at first, as a share of the mean distance between founders."""


class MemeticSearch:
    """Durations are in the seconds of the pace. A turn is one task for each broker."""

    def __init__(self, problem: Problem, legs: TimeSlices) -> None:
        self._legs, self._pace, self._rng = legs, legs.pace, legs.rng
        self._jobs = len(legs.best.order)
        self._tally = ConfigRatings(configs_for(problem))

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
        one_per_method = {type(config): config for config in self._tally.ranked()} | {Annealing: POLISH}
        for share in (0.0002, 0.0004, 0.0008):
            seconds = min(self._pace.limit, 10) * share
            for config in one_per_method.values():
                self._legs.improve(self._from_best(), config, seconds)
            if seconds < self._seconds(0.25):
                return

    def _epoch(self, seconds: float) -> None:
        end, workers = self._pace.now() + seconds, self._legs.workers
        self._audition(min(seconds * AUDITION, self._seconds(200 * self._jobs)))
        child = self._seconds(min(15 * self._jobs, 1200 + 2 * self._jobs))
        children = max(1.0, workers * seconds / child)  # How many the epoch has time for.
        if children < 8 and seconds < self._seconds(1000):  # No time for a pool.
            config = POLISH if seconds < self._seconds(FEW_SWEEPS) else self._tally.ranked()[0]
            self._legs.improve(self._from_best(), config, end - self._pace.now())
            return
        turns = max(1, round(min(LARGEST_POOL, math.sqrt(children / GENERATIONS_PER_MEMBER)) / workers))
        founding = min(0.9, max(0.15, 25 / children))
        pool = self._found(turns, founding * (end - self._pace.now()))
        self._breed(pool, turns, end, max(child, seconds / turns / (GENERATIONS_PER_MEMBER * LARGEST_POOL)))

    def _audition(self, seconds: float) -> None:
        """All configs start from the same solution. The best few do so again, for longer."""
        if seconds < self._seconds(8):
            return
        parents = self._from_best()
        for count, turn in ((None, seconds), (FINALISTS, 2 * seconds)):
            configs = self._tally.ranked()[:count]
            self._compare({config: self._legs.improve(parents, config, turn) for config in configs})

    def _found(self, turns: int, seconds: float) -> list[Solution]:
        """The best config makes half of the pool; the best hot one, which forgets its start, the rest."""
        ranked, parents = self._tally.ranked(), self._from_best()
        hot = next(
            (config for config in ranked if isinstance(config, Annealing) and config.hot > 0.2), ranked[0]
        )
        return [
            solution
            for turn in range(turns)
            for solution in self._legs.improve(parents, hot if turn % 2 else ranked[0], seconds / turns)
        ]

    def _breed(self, pool: list[Solution], turns: int, end: float, child: float) -> None:
        """Survivors must lie some way apart, and less so as time runs out.

        The best solution of all joins late, so that an epoch does not just find the last one's again.
        """
        size, seconds = min(LARGEST_POOL, turns * self._legs.workers), end - self._pace.now()
        spacing = distances(pool[:size]).mean() * SPACING
        while self._pace.now() < end:
            children = self._generation(pool, turns, min(child, seconds / turns / 4))
            left = (end - self._pace.now()) / seconds
            solutions = children + pool + ([self._legs.best] if left < 0.3 else [])
            pool = survivors(solutions, size, spacing * max(0.0, left - 0.1))

    def _generation(self, pool: list[Solution], turns: int, child: float) -> list[Solution]:
        """Two configs, drawn by their ratings, make half of the children each and are rated by them."""
        broods: dict[SearchConfig, list[Solution]] = {}
        for share in filter(None, (turns - turns // 2, turns // 2)):
            config, couples = self._tally.draw(self._rng), self._couples(pool, share * self._legs.workers)
            broods.setdefault(config, []).extend(self._legs.improve(couples, config, child))
        self._compare(broods)
        return [solution for brood in broods.values() for solution in brood]

    def _couples(self, pool: list[Solution], count: int) -> list[Parents]:
        first = self._rng.permutation(max(count, len(pool)))[:count] % len(pool)
        second = (first + 1 + self._rng.integers(max(1, len(pool) - 1), size=count)) % len(pool)
        return [(pool[a], pool[b]) for a, b in zip(first, second, strict=True)]

    def _compare(self, broods: dict[SearchConfig, list[Solution]]) -> None:
        self._tally.compare(
            {config: [solution.makespan for solution in brood] for config, brood in broods.items()}
        )

    def _from_best(self) -> list[Parents]:
        return [(self._legs.best, None)] * self._legs.workers

    def _seconds(self, iterations: float) -> float:
        return iterations * self._pace.cost(Annealing)
