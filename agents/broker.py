"""The broker: an agent that holds the whole table of times, and renegotiates whole schedules."""

import numpy as np

from bidspan.protocols.search.annealing import Climate, anneal, new_scratch
from bidspan.protocols.search.board import copy_out, lay_out, new_board
from bidspan.protocols.search.drafts import Draft, blank_like, blend
from bidspan.protocols.search.recipes import Annealing, Recipe, Tabu
from bidspan.protocols.search.tabu import new_memory, tabu_search
from bidspan.protocols.search.tasks import STEPS_PER_ITERATION, Brief, Outcome, Task
from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.formats import read
from bidspan.scenarios.problem import empty_plan
from bidspan.scenarios.ticks import Ticks

COLDEST = 0.15
"""In ticks. Below this heat, a path hardly ever gets longer."""


class Broker:
    """Its reply depends on the brief and the task alone, so any broker can stand in for another."""

    def __init__(self, brief: Brief) -> None:
        self._brief, self._options = brief, brief.problem.options
        self._board = new_board(brief.problem, brief.frozen)
        self._scratch, self._memory = new_scratch(self._board), new_memory(self._board)
        self._typical_time = _typical_time(brief)

    def handle(self, task: Task) -> Outcome:
        draft = task.draft if task.partner is None else blend(task.draft, task.partner, task.key)
        lay_out(self._board, self._options, draft)
        if isinstance(task.recipe, Tabu):
            return self._search(task, task.recipe)
        return self._anneal(task, task.recipe)

    def _anneal(self, task: Task, recipe: Annealing) -> Outcome:
        hot = max(COLDEST, recipe.hot * self._typical_time)
        fall = max(COLDEST, recipe.cold * self._typical_time) / hot
        (begin, end), sweeps = task.stretch, (task.iterations - 1) | 1  # Odd, and no more than was asked.
        best = blank_like(task.draft)
        cooled, cooling = fall**begin, fall ** ((end - begin) / sweeps)
        climate = Climate(hot * cooled, recipe.leeway * cooled, cooling, self._prices(recipe))
        sweeps = anneal(
            self._board, self._options, self._scratch, best, climate, sweeps, self._brief.goal, task.key
        )
        return Outcome(best, self._on_board(best) if end < 1 else best, sweeps, sweeps * len(best.order))

    def _search(self, task: Task, recipe: Tabu) -> Outcome:
        best = blank_like(task.draft)
        steps = tabu_search(
            self._board,
            self._options,
            self._memory,
            best,
            task.iterations * STEPS_PER_ITERATION,
            recipe.tenure,
            recipe.rest,
            self._prices(recipe),
            self._brief.goal,
            task.key,
        )
        return Outcome(
            best, self._on_board(best) if task.stretch[1] < 1 else best, steps // STEPS_PER_ITERATION, steps
        )

    def _prices(self, recipe: Recipe) -> Floats:
        return recipe.thrift * (self._brief.prices if recipe.priced else np.ones(len(self._brief.prices)))

    def _on_board(self, like: Draft) -> Draft:
        draft = blank_like(like)
        copy_out(self._board, draft)
        return draft


def ready_broker(brief: Brief) -> Broker:
    """A broker whose first task will not wait for the kernels."""
    load_kernels()
    return Broker(brief)


def load_kernels() -> None:
    """Compile the kernels, or fetch them from the cache, by working on a small scenario."""
    problem = Ticks(read("graph4")).problem
    broker = Broker(Brief(problem, np.zeros(problem.jobs, np.bool_), np.ones(problem.nodes), 0))
    draft = Draft(problem.graph.order, *empty_plan(problem.jobs))
    for recipe in (Annealing(1.0, 1.0), Tabu(1)):
        broker.handle(Task(draft, None, recipe, (0.0, 0.5)))


def _typical_time(brief: Brief) -> float:
    """The mean of the jobs' shortest times, in ticks."""
    options = brief.problem.options
    return float(np.minimum.reduceat(options.time, options.start[:-1]).mean()) if brief.problem.jobs else 0.0
