"""The broker for the wider model, which improves lists of jobs through the decoder."""

import numpy as np

from bidspan.protocols.search.configs import Annealing, Justification
from bidspan.protocols.search.lists.annealing import Cooling, Kept, anneal
from bidspan.protocols.search.lists.decoder import enter, new_links, new_timetable
from bidspan.protocols.search.lists.justification import justify
from bidspan.protocols.search.lists.moves import Shares, new_editor
from bidspan.protocols.search.lists.queues import anneal_queues, fill, new_queues, write_queues
from bidspan.protocols.search.solutions import Solution, blank_like, blend
from bidspan.protocols.search.tasks import (
    MOVES_PER_ITERATION,
    PASSES_PER_ITERATION,
    Outcome,
    SearchProblem,
    Task,
)
from bidspan.scenarios.arrays import rows
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.timing.fit import FREE, constraints_of, past_jobs
from bidspan.scenarios.timing.objectives import LATE, MAKESPAN
from bidspan.scenarios.timing.plans import in_order
from bidspan.scenarios.timing.setups import typical_setup

COLDEST = 0.15
"""In ticks."""
QUEUE_MOVES = 8
"""A move in a list takes about as long as this many between queues."""
HASTE = 0.02
"""What the makespan counts for beside a sum objective."""


class ListBroker:
    """Its reply depends on the problem and the task alone, so any broker can stand in for another."""

    def __init__(self, shared: SearchProblem) -> None:
        problem = shared.problem
        self._shared, self._options, self._constraints = shared, problem.options, constraints_of(problem)
        self._links, self._table = new_links(problem), new_timetable(problem, self._constraints)
        self._editor = new_editor(problem, self._table, self._links)
        orders, options = self._constraints.orders, problem.options
        roots = np.zeros((2, len(orders.terms) + 1), np.int64)
        self._kept = Kept(
            self._table.order.copy(),
            self._table.runs.copy(),
            roots[0],
            roots[1],
            np.zeros(8 * problem.jobs + 1, np.int64),
        )
        self._queues = new_queues(problem, self._constraints)
        shortest = np.minimum.reduceat(options.time, options.start[:-1])
        self._typical_time = max(
            1.0, shortest.sum() / max(1, problem.jobs) + typical_setup(self._constraints.setups) / 2
        )
        weights = orders.terms["weight"][orders.terms["weight"] > 0]
        self._scale = (2 * self._typical_time if orders.objective == LATE else 1.0) / (
            weights.mean() if len(weights) else 1.0
        )
        choices = np.count_nonzero(np.diff(options.start) > 1) / max(1, problem.jobs)
        chains = len(problem.graph.successors.job) > 0
        self._shares = Shares(40, int(128 * choices**0.5), 50, 8 * chains, 3 if chains else 6)

    def handle(self, task: Task) -> Outcome:
        solution = task.solution if task.partner is None else blend(task.solution, task.partner, task.key)
        best, config = blank_like(solution), task.config
        table, constraints, queues = self._table, self._constraints, self._queues
        assert isinstance(config, Annealing | Justification)
        each = MOVES_PER_ITERATION * (1 if queues is None else QUEUE_MOVES)
        each = each if isinstance(config, Annealing) else PASSES_PER_ITERATION
        asked, going_on = each * task.iterations, task.stretch[1] < 1
        cooling = self._cooling(config, task.stretch, asked)
        if queues is not None and isinstance(config, Annealing):
            fill(queues, constraints.setups, solution)
            made, value = anneal_queues(queues, constraints.setups, cooling, asked, task.key, best)
            write_queues(queues, last := blank_like(solution))
            best = best._replace(order=best.order[np.argsort(best.start[best.order], kind="stable")])
        else:
            enter(table, self._options, constraints.jobs, solution)
            state = table, self._links, constraints, self._kept
            if isinstance(config, Justification):
                made, value = justify(*state, cooling, config.shifts, asked, task.key, best), 0.0
            else:
                made, value = anneal(
                    *state, self._options, self._editor, self._shares, cooling, asked, task.key, best
                )
            last = best._replace(
                order=table.order.astype(np.int32), node=table.runs["node"][:-1].astype(np.int32)
            )
        best = best._replace(value=value)
        return Outcome(best, last if going_on else best, made // each, made)

    def retimed(self, plan: Plan) -> Solution:
        """The plan's nodes and order of starts, with the fixed jobs first and the rest as early as can be."""
        graph = self._shared.problem.graph
        rank, source = np.argsort(in_order(graph, plan)), rows(graph.successors.start)
        while np.any(
            rank[graph.successors.job] < rank[source]
        ):  # Jobs of length 0 may tie with their inputs.
            np.maximum.at(rank, graph.successors.job, rank[source])
        jobs = graph.order[self._constraints.jobs["fixed_start"][graph.order] == FREE]
        order = np.append(past_jobs(self._constraints, graph), jobs[np.argsort(rank[jobs], kind="stable")])
        return self.handle(Task(Solution(order, *plan[:3]), None, Annealing(1.0, 1.0), iterations=0)).best

    def _cooling(
        self, config: Annealing | Justification, stretch: tuple[float, float], steps: int
    ) -> Cooling:
        hot, shared = max(COLDEST, config.hot * self._typical_time), self._shared
        fall, (begin, end) = max(COLDEST, config.cold * self._typical_time) / hot, stretch
        thrift = config.thrift if isinstance(config, Annealing) else 0.0
        return Cooling(
            hot * fall**begin,
            fall ** ((end - begin) / max(1, steps)),
            self._scale,
            1.0 if self._constraints.orders.objective == MAKESPAN else HASTE,
            thrift / (shared.problem.nodes if self._queues is None else 1),
            4 * self._typical_time,
            (float(shared.least), shared.goal),
        )
