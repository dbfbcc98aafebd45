"""Cuts the brokers' work into short time slices, between which a run can report, save itself and stop."""

import math
from collections.abc import Generator, Sequence
from typing import TypeAlias

import numpy as np

from bidspan.protocols.search.clock import SearchClock
from bidspan.protocols.search.configs import SearchConfig
from bidspan.protocols.search.solutions import Solution, score
from bidspan.protocols.search.tasks import Reply, SearchTask

Parents: TypeAlias = tuple[Solution, Solution | None]
Improving: TypeAlias = Generator[list[SearchTask], Reply, list[Solution]]

SHORTEST_SLICE = 0.12
LONGEST_SLICE = 1.0
"""In seconds. Between the two, a slice is long enough for the cost of handing it out not to matter."""
_ITERATIONS_PER_SLICE = 60


class OutOfTime(Exception):
    """Not one more iteration fits into the limit."""


class TimeSlices:
    """Keeps the `best` solution that any broker has reported."""

    def __init__(self, best: Solution, workers: int, clock: SearchClock, rng: np.random.Generator) -> None:
        self.best = best
        self._workers = workers
        self._clock = clock
        self._rng = rng

    def improve(self, parents: Sequence[Parents], config: SearchConfig, seconds: float) -> Improving:
        """The best solution that a broker makes of each entry in `seconds`. Raises OutOfTime."""
        seconds = max(seconds, self._clock.cost(type(config)))
        size = self._workers * max(1, int(SHORTEST_SLICE / seconds))
        found: list[Solution] = []
        for first in range(0, len(parents), size):
            found += yield from self._batch(parents[first : first + size], config, seconds)
        return found

    def _batch(self, parents: Sequence[Parents], config: SearchConfig, seconds: float) -> Improving:
        """Several short tasks for each broker in one slice, or one long task each in several."""
        turns = math.ceil(len(parents) / self._workers)
        began = self._clock.now()
        span = min(turns * seconds, self._clock.left())
        done = 0.0
        found: list[Solution] = []
        while done < 1:
            until, iterations = self._next_slice(type(config), began, span, turns)
            keys = self._rng.integers(1 << 62, size=len(parents)).tolist()
            outcomes, took = yield [
                SearchTask(solution, partner, config, (done, until), iterations, key)
                for (solution, partner), key in zip(parents, keys, strict=True)
            ]
            made = sum(outcome.iterations for outcome in outcomes) / len(outcomes)
            self._clock.record(type(config), took, turns, iterations, made)
            latest = [outcome.best for outcome in outcomes]
            self.best = min([self.best, *latest], key=score)
            found = [min(pair, key=score) for pair in zip(latest, found or latest, strict=True)]
            parents = [(outcome.last, None) for outcome in outcomes]
            done = until
        return found

    def _next_slice(self, method: type, began: float, span: float, turns: int) -> tuple[float, int]:
        """The share of a batch that is done after its next slice, and each task's iterations in it."""
        cost = self._clock.cost(method)
        left = self._clock.left()
        spent = self._clock.now() - began
        if left < (0.99 + self._clock.overhead) * cost * turns:
            raise OutOfTime
        length = min(max(SHORTEST_SLICE, _ITERATIONS_PER_SLICE * cost), LONGEST_SLICE)
        length = min(length, max(SHORTEST_SLICE, 4 * cost, left / 3))  # The cost is known only roughly.
        last = turns > 1 or span - spent < 1.5 * length
        iterations = int((span - spent if last else length) / turns / cost + 0.01) - self._clock.overhead
        until = 1.0 if last else (spent + length) / span
        return until, max(1, iterations)
