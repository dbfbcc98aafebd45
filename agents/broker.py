"""The broker: an agent that holds the whole table of times, and improves whole schedules."""

from __future__ import annotations

from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from bidspan.agents.list_broker import ListBroker
from bidspan.protocols.search.annealing import AnnealingParameters, anneal, new_buffers
from bidspan.protocols.search.configs import Annealing, Tabu, configs_for, cooling_of
from bidspan.protocols.search.fast_paths import FastPath, fast_path_of
from bidspan.protocols.search.graph import copy_out, lay_out, new_graph, retimed
from bidspan.protocols.search.pricing import priced_configs
from bidspan.protocols.search.solutions import Solution, blank_like, blend
from bidspan.protocols.search.tabu import new_memory, tabu_search
from bidspan.protocols.search.tasks import STEPS_PER_ITERATION, SearchProblem, SearchTask, TaskResult
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.reading import read
from bidspan.scenarios.support.arrays import Floats
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan, empty_plan

if TYPE_CHECKING:
    from bidspan.agents.plant_broker import PlantBroker


class Broker:
    """Its reply depends on the problem and the task alone, so any broker can stand in for another."""

    def __init__(self, shared: SearchProblem) -> None:
        self._shared = shared
        self._options = shared.problem.options
        self._graph = new_graph(shared.problem, shared.frozen)
        self._buffers = new_buffers(self._graph)
        self._memory = new_memory(self._graph)
        self._typical_time = _typical_time(shared)

    def handle(self, task: SearchTask) -> TaskResult:
        solution = task.solution if task.partner is None else blend(task.solution, task.partner, task.key)
        lay_out(self._graph, self._options, solution)
        if isinstance(task.config, Tabu):
            return self._search(task, task.config)
        assert isinstance(task.config, Annealing)
        return self._anneal(task, task.config)

    def _anneal(self, task: SearchTask, config: Annealing) -> TaskResult:
        sweeps = (task.iterations - 1) | 1  # Odd, and no more than was asked.
        best = blank_like(task.solution)
        cooling = cooling_of(config, self._typical_time, task.stretch, sweeps)
        parameters = AnnealingParameters(
            cooling.temperature, config.slack_share * cooling.share, cooling.factor, self._prices(config)
        )
        sweeps = anneal(
            self._graph, self._options, self._buffers, best, parameters, sweeps, self._shared.goal, task.key
        )
        last = best if task.is_last else self._current(best)
        return TaskResult(best, last, iterations=sweeps, moves=sweeps * len(best.order))

    def _search(self, task: SearchTask, config: Tabu) -> TaskResult:
        best = blank_like(task.solution)
        steps = tabu_search(
            self._graph,
            self._options,
            self._memory,
            best,
            task.iterations * STEPS_PER_ITERATION,
            config.tenure,
            config.node_tenure,
            self._prices(config),
            self._shared.goal,
            task.key,
        )
        last = best if task.is_last else self._current(best)
        return TaskResult(best, last, iterations=steps // STEPS_PER_ITERATION, moves=steps)

    def _prices(self, config: Annealing | Tabu) -> Floats:
        prices = self._shared.prices
        return config.time_weight * (prices if config.priced else np.ones(len(prices)))

    def _current(self, like: Solution) -> Solution:
        solution = blank_like(like)
        copy_out(self._graph, solution)
        return solution


def new_broker(shared: SearchProblem) -> Broker | ListBroker | PlantBroker:
    return Broker(shared) if shared.problem.plain else _constrained_broker(shared)


def _constrained_broker(shared: SearchProblem) -> ListBroker | PlantBroker:
    if not shared.problem.plant:
        return ListBroker(shared)
    from bidspan.agents.plant_broker import PlantBroker  # Its many modules would slow every small solve.

    return PlantBroker(shared, shared.problem.plant)


def ready_broker(shared: SearchProblem) -> Broker | ListBroker | PlantBroker:
    """A broker whose first task will not wait for the kernels."""
    load_kernels(shared)
    return new_broker(shared)


def earliest(shared: SearchProblem, plan: Plan) -> Solution:
    """The plan's nodes and order of starts, with the frozen jobs first and all others as early as can be."""
    problem = shared.problem
    if problem.plain or not problem.jobs:
        return retimed(problem, shared.frozen, plan)
    return _constrained_broker(shared).retimed(plan)


def load_kernels(shared: SearchProblem) -> None:
    """Compile the kernels that a problem needs, or fetch them from the cache, by doing next to no work."""
    if shared.problem.plain:  # All plain problems use the same kernels, so a tiny one will do.
        problem = Ticks(read("graph4")).problem
        shared = SearchProblem(problem, np.zeros(problem.jobs, np.bool_), np.ones(problem.nodes), 0)
    problem = shared.problem
    configs = priced_configs(shared) or configs_for(problem)
    one_per_method = {type(config): config for config in configs}
    plan = empty_plan(problem.jobs)._replace(broken=1)  # It is no schedule until it is timed.
    plan.node[:] = problem.options.node[problem.options.start[:-1]]
    broker = new_broker(shared)
    solution = earliest(shared, plan)
    starts = [solution]
    if fast_path_of(problem) is FastPath.LOADS and Objective(problem).kind.needs_due_dates:
        starts.append(solution._replace(value=shared.least))  # Then the list of blocks takes over.
    iterations = 1 if problem.plain else 0
    for config, start in product(one_per_method.values(), starts):
        broker.handle(SearchTask(start, None, config, stretch=(0.0, 0.5), iterations=iterations))


def _typical_time(shared: SearchProblem) -> float:
    """The mean of the jobs' shortest times, in ticks."""
    options = shared.problem.options
    return float(np.minimum.reduceat(options.time, options.start[:-1]).mean()) if shared.problem.jobs else 0.0
