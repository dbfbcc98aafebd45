"""The memetic search: configs are compared, then a pool of elite solutions is built and recombined.

The limit decides the shape. A small problem gets a large pool and many generations, in several epochs. A
large one gets one long run per broker, then tabu search while that gains, and a little recombination.
"""

import math
from collections.abc import Generator, Sequence
from typing import TypeAlias

import numpy as np

from bidspan.protocols.search.clock import SearchClock
from bidspan.protocols.search.configs import (
    POLISH,
    Annealing,
    ConfigRatings,
    Dispatching,
    SearchConfig,
    configs_for,
    epoch_plan,
)
from bidspan.protocols.search.slices import Improving, OutOfTime, Parents, TimeSlices
from bidspan.protocols.search.solutions import Solution, distances, score, survivors
from bidspan.protocols.search.tasks import Reply, Search, SearchTask
from bidspan.scenarios.timing.problem import Problem

SHORTEST_EPOCH = 0.03
"""In seconds."""
FRUITLESS_EPOCHS = 3
"""This many epochs in a row without a better solution end the search."""
TRIAL = 0.007
"""The share of an epoch that each config gets when they are compared."""
FINALISTS = 3
"""So many of them then get a second trial, of twice the length."""
FEW_SWEEPS = 40
"""With fewer, a hot config does not win back what it gives up."""
RULE_TURNS = 60
"""About so many turns share the time for tuning a dispatching rule."""
LONG_RUN = 0.85
"""The largest share of an epoch that goes to making its first pool."""
FINISH_TURN = 0.02
"""The share of an epoch that a turn of the finishing config takes."""
GENERATIONS_PER_MEMBER = 3
"""A pool is made so small that the epoch has time for this many generations per member."""
SPACING = 0.5
"""How far apart survivors must lie at first, as a share of the mean distance in the first pool."""

_Stage: TypeAlias = Generator[list[SearchTask], Reply, None]


class MemeticSearch:
    """Durations are in the seconds of the clock. A turn is one task for each broker.

    If `only` names any configs, it uses no others. Unless it `may_dispatch`, it tries no dispatching rule.
    """

    def __init__(
        self,
        problem: Problem,
        start: Solution,
        workers: int,
        clock: SearchClock,
        rng: np.random.Generator,
        only: Sequence[SearchConfig] = (),
        may_dispatch: bool = True,
    ) -> None:
        self._slices = TimeSlices(start, workers, clock, rng)
        self._workers = workers
        self._clock = clock
        self._rng = rng
        self._jobs = len(start.order)
        configs = only or configs_for(problem)
        self._ratings = ConfigRatings(configs)
        self._polish = POLISH if POLISH in configs else configs[0]
        self._plan = epoch_plan(problem, self._polish)
        if not may_dispatch:
            self._plan = self._plan._replace(dispatching=0.0)

    def run(self) -> Search:
        fruitless = 0
        try:
            yield from self._calibrate()
            yield from self._tune_rule(self._plan.dispatching * self._clock.left())
            while fruitless < FRUITLESS_EPOCHS:
                record = score(self._slices.best)
                left = self._clock.left()
                longest = max(SHORTEST_EPOCH, self._seconds(self._plan.epoch))
                yield from self._epoch(left if left < 1.5 * longest else longest)
                fruitless = fruitless + 1 if score(self._slices.best) == record else 0
        except OutOfTime:
            return "time"
        # Epochs that only used up the last of the limit show nothing about stalling.
        return "time" if left < 1.5 * longest else "stalled"

    def _calibrate(self) -> _Stage:
        """A few very short slices measure the brokers' speed, and are all that an easy problem needs."""
        one_per_method = {type(config): config for config in [*self._ratings.ranked(), self._polish]}
        for share in (0.0002, 0.0004, 0.0008):
            seconds = min(self._clock.limit, 10) * share
            for config in one_per_method.values():
                yield from self._slices.improve(self._from_best(), config, seconds)
            if seconds < self._seconds(0.25):
                return

    def _tune_rule(self, seconds: float) -> _Stage:
        """Two dispatching rules are varied at random, the better one more often, and gains are kept."""
        end = self._clock.now() + seconds
        turn = seconds / RULE_TURNS
        tried = 0
        rules = {Dispatching(by_index): (math.inf, 0) for by_index in (False, True)}  # Each with its score.
        while self._clock.now() < end:
            if tried < 2:  # Each rule as it is. The one that was tried goes to the end.
                old = new = next(iter(rules))
            else:
                better, worse = sorted(rules, key=rules.__getitem__)
                old = worse if tried % 4 == 0 else better
                new = old.varied(self._rng)
            share_spent = (self._clock.now() - end + seconds) / seconds
            longer = (0.5 + share_spent) ** 2  # Later turns compare better rules, and so get more time.
            found = yield from self._slices.improve(self._from_best(), new, min(turn * longer, 1.0))
            best = min(map(score, found))
            if best < rules[old]:
                del rules[old]
                rules[new] = best
            tried += 1

    def _epoch(self, seconds: float) -> _Stage:
        end = self._clock.now() + seconds
        workers = self._workers
        yield from self._try_configs(min(seconds * TRIAL, self._seconds(200 * self._jobs)))
        child = self._seconds(self._plan.child)
        children = max(1.0, workers * seconds / child)  # How many the epoch has time for.
        if children < 8 and seconds < self._seconds(1000):  # No time for a pool.
            config = self._polish if seconds < self._seconds(FEW_SWEEPS) else self._ratings.ranked()[0]
            yield from self._slices.improve(self._from_best(), config, end - self._clock.now())
            return
        pool_size = min(self._plan.pool, math.sqrt(children / GENERATIONS_PER_MEMBER))
        turns = max(1, round(pool_size / workers))
        first_pool_share = min(LONG_RUN, max(0.15, 25 / children))
        pool = yield from self._first_pool(turns, first_pool_share * (end - self._clock.now()))
        if self._plan.finish and first_pool_share > 0.5:
            pool.insert(0, (yield from self._finish(self._plan.finish, seconds * FINISH_TURN)))
        most_generations = GENERATIONS_PER_MEMBER * self._plan.pool
        yield from self._recombine(pool, turns, end, max(child, seconds / turns / most_generations))

    def _try_configs(self, seconds: float) -> _Stage:
        """All configs start from the same solution. The best few do so again, for longer."""
        if seconds < self._seconds(8):
            return
        parents = self._from_best()
        for count, turn in ((None, seconds), (FINALISTS, 2 * seconds)):
            configs = self._ratings.ranked()[:count]
            found = {}
            for config in configs:
                found[config] = yield from self._slices.improve(parents, config, turn)
            self._compare(found)

    def _first_pool(self, turns: int, seconds: float) -> Improving:
        """The best config makes half of the pool; the best hot one, which forgets its start, the rest."""
        ranked = self._ratings.ranked()
        parents = self._from_best()
        hot_ones = [config for config in ranked if isinstance(config, Annealing) and config.hot > 0.2]
        hot = (hot_ones or ranked)[0]
        pool: list[Solution] = []
        for turn in range(turns):
            pool += yield from self._slices.improve(parents, hot if turn % 2 else ranked[0], seconds / turns)
        return pool

    def _finish(self, config: SearchConfig, turn: float) -> Generator[list[SearchTask], Reply, Solution]:
        """Go on from the best solution until two turns in a row gain nothing, and return it."""
        fruitless = 0
        while fruitless < 2:
            record = score(self._slices.best)
            yield from self._slices.improve(self._from_best(), config, turn)
            fruitless = fruitless + 1 if score(self._slices.best) == record else 0
        return self._slices.best

    def _recombine(self, pool: list[Solution], turns: int, end: float, child: float) -> _Stage:
        """Survivors must lie some way apart, and less so as time runs out.

        The best solution of all joins late, so that an epoch does not just find the last one's again.
        """
        self._ratings.favour_tabu()
        size = min(self._plan.pool, turns * self._workers)
        seconds = end - self._clock.now()
        spacing = distances(pool[:size], self._plan.by_start).mean() * SPACING
        while self._clock.now() < end:
            children = yield from self._generation(pool, turns, min(child, seconds / turns / 4))
            left = (end - self._clock.now()) / seconds
            solutions = children + pool + ([self._slices.best] if left < 0.3 else [])
            pool = survivors(solutions, size, spacing * max(0.0, left - 0.1), self._plan.by_start)

    def _generation(self, pool: list[Solution], turns: int, child: float) -> Improving:
        """Two configs, drawn by their ratings, make half of the children each and are rated by them."""
        results: dict[SearchConfig, list[Solution]] = {}
        for share in (turns - turns // 2, turns // 2):
            if not share:
                continue
            config = self._ratings.draw(self._rng)
            parents = self._pairs(pool, share * self._workers)
            children = yield from self._slices.improve(parents, config, child)
            results.setdefault(config, []).extend(children)
        self._compare(results)
        return [solution for solutions in results.values() for solution in solutions]

    def _pairs(self, pool: list[Solution], count: int) -> list[Parents]:
        first = self._rng.permutation(max(count, len(pool)))[:count] % len(pool)
        second = (first + 1 + self._rng.integers(max(1, len(pool) - 1), size=count)) % len(pool)
        return [(pool[a], pool[b]) for a, b in zip(first, second, strict=True)]

    def _compare(self, results: dict[SearchConfig, list[Solution]]) -> None:
        self._ratings.compare(
            {config: [score(solution) for solution in solutions] for config, solutions in results.items()}
        )

    def _from_best(self) -> list[Parents]:
        return [(self._slices.best, None)] * self._workers

    def _seconds(self, iterations: float) -> float:
        return iterations * self._clock.cost(type(self._polish))
