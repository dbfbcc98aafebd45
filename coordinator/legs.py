"""Hands work to the brokers in short legs, between which the search can report, save itself and stop."""

import math
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from bidspan.coordinator.pacing import SearchClock
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.protocols.search.configs import SearchConfig
from bidspan.protocols.search.solutions import Solution
from bidspan.protocols.search.tasks import Outcome, Task

Parents = tuple[Solution, Solution | None]

SHORTEST_LEG, LONGEST_LEG = 0.12, 1.0
"""In seconds. Between the two, a leg is as long as it takes to dwarf the cost of handing it out."""
_ITERATIONS_PER_LEG = 60


class Finished(Exception):
    """The search is over."""

    def __init__(self, reason: Literal["bound", "time", "stalled", "interrupted"]) -> None:
        self.reason = reason


class TimeSlices:
    """Keeps the `best` solution that any broker has reported, and counts the effort.

    `after_leg` is told the mean makespan of each leg, and may raise `Finished`.
    """

    def __init__(
        self,
        supervisor: Supervisor,
        pace: SearchClock,
        best: Solution,
        rng: np.random.Generator,
        after_leg: Callable[["TimeSlices", float], None],
    ) -> None:
        self.pace, self.best, self.rng = pace, best, rng
        self.workers = len(supervisor.names)
        self.count = self.iterations = self.moves = 0
        self._supervisor, self._after_leg = supervisor, after_leg

    def improve(self, parents: Sequence[Parents], config: SearchConfig, seconds: float) -> list[Solution]:
        """The best solution that a broker makes of each entry in `seconds`. Raises Finished if time is up."""
        seconds = max(seconds, self.pace.cost(type(config)))
        wave = self.workers * max(1, int(SHORTEST_LEG / seconds))
        return [
            solution
            for first in range(0, len(parents), wave)
            for solution in self._wave(parents[first : first + wave], config, seconds)
        ]

    def _wave(self, parents: Sequence[Parents], config: SearchConfig, seconds: float) -> list[Solution]:
        """Several short tasks for each broker in one leg, or one long task each in several."""
        turns, began = math.ceil(len(parents) / self.workers), self.pace.now()
        span, done, found = min(turns * seconds, self.pace.left()), 0.0, list[Solution]()
        while done < 1:
            until, iterations = self._next_leg(type(config), began, span, turns)
            keys = self.rng.integers(1 << 62, size=len(parents)).tolist()
            tasks = [
                Task(*pair, config, (done, until), iterations, key)
                for pair, key in zip(parents, keys, strict=True)
            ]
            outcomes = self._leg(tasks, turns)
            latest = [outcome.best for outcome in outcomes]
            found = [min(pair, key=_makespan) for pair in zip(latest, found or latest, strict=True)]
            parents, done = [(outcome.last, None) for outcome in outcomes], until
        return found

    def _next_leg(self, method: type, began: float, span: float, turns: int) -> tuple[float, int]:
        """The share of a wave that is done after its next leg, and each task's iterations in that leg."""
        cost, left, spent = self.pace.cost(method), self.pace.left(), self.pace.now() - began
        if left < (0.99 + self.pace.overhead) * cost * turns:
            raise Finished("time")
        length = min(max(SHORTEST_LEG, _ITERATIONS_PER_LEG * cost), LONGEST_LEG)
        length = min(length, max(SHORTEST_LEG, 4 * cost, left / 3))  # The cost is known only roughly.
        last = turns > 1 or span - spent < 1.5 * length
        iterations = int((span - spent if last else length) / turns / cost + 0.01) - self.pace.overhead
        return 1.0 if last else (spent + length) / span, max(1, iterations)

    def _leg(self, tasks: Sequence[Task], turns: int) -> list[Outcome]:
        self.count = self._supervisor.episode = self.count + 1
        began = self.pace.now()
        replies = dict(self._supervisor.share(tasks))
        outcomes = [replies[position] for position in range(len(tasks))]
        made = sum(outcome.iterations for outcome in outcomes)
        self.pace.record(type(tasks[0].config), began, turns, tasks[0].iterations, made / len(tasks))
        self.iterations += made
        self.moves += sum(outcome.moves for outcome in outcomes)
        self.best = min([self.best, *(outcome.best for outcome in outcomes)], key=_makespan)
        self._after_leg(self, float(np.mean([outcome.best.makespan for outcome in outcomes])))
        return outcomes


def _makespan(solution: Solution) -> int:
    return solution.makespan
