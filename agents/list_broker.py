"""The broker for the wider model, which improves lists of jobs through the decoder."""

import numpy as np

from bidspan.protocols.search.configs import Annealing, Dispatching, Justification
from bidspan.protocols.search.lists.annealing import anneal, new_accepted
from bidspan.protocols.search.lists.decoder import enter, new_adjacency, new_decoded_list
from bidspan.protocols.search.lists.energy import EnergyScale
from bidspan.protocols.search.lists.justification import justify
from bidspan.protocols.search.lists.moves import MoveShares, new_editor
from bidspan.protocols.search.lists.queues import NodeQueues, anneal_queues, fill, new_queues, write_queues
from bidspan.protocols.search.lists.redispatching import redispatch
from bidspan.protocols.search.move_costs import new_old_queues
from bidspan.protocols.search.pricing import Pricing
from bidspan.protocols.search.solutions import Solution, blank_like, blend, splice
from bidspan.protocols.search.tasks import (
    MOVES_PER_ITERATION,
    PASSES_PER_ITERATION,
    SearchProblem,
    SearchTask,
    TaskResult,
)
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.timing.engine import FREE, past_jobs
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.plans import in_order, ranks_after_inputs

QUEUE_MOVES = 8
"""A move in a list takes about as long as this many between queues."""
SPLICES = 208
"""Of 256 children of two solutions, so many are made by `splice`, and the others by `blend`."""


class ListBroker:
    """Its reply depends on the problem and the task alone, so any broker can stand in for another."""

    def __init__(self, shared: SearchProblem) -> None:
        problem = shared.problem
        constraints = problem.constraints
        options = problem.options
        orders = constraints.orders
        jobs = max(1, problem.jobs)
        self._shared = shared
        self._constraints = constraints
        self._old = new_old_queues(shared.move_costs, problem.nodes)
        self._queues = None if shared.move_costs else new_queues(problem, constraints)
        self._adjacency = new_adjacency(problem)
        self._decoded = new_decoded_list(problem, constraints, in_turn=shared.move_costs is not None)
        self._editor = new_editor(problem, self._decoded, self._adjacency)
        self._accepted = new_accepted(self._decoded, orders)
        self._scale = EnergyScale(shared)
        self._priced = Pricing(shared)

        with_choice = np.count_nonzero(np.diff(options.start) > 1) / jobs
        linked = len(problem.graph.successors.job) > 0
        chains = 160 if Objective(problem).kind.is_sum else 8
        self._shares = MoveShares(
            anywhere=64,
            reassign=int(150 * with_choice**0.5),
            exchange=100 if with_choice else 30,
            chain=chains if linked else 0,
            reach=3 if linked else 6,
        )

    def handle(self, task: SearchTask) -> TaskResult:
        if isinstance(task.config, Dispatching):
            found = self._priced(redispatch(self._shared.problem, task.config, task.iterations, task.key))
            return TaskResult(found, found, task.iterations, task.iterations)
        assert isinstance(task.config, Annealing | Justification)
        cross = splice if task.key % 256 < SPLICES else blend
        solution = task.solution if task.partner is None else cross(task.solution, task.partner, task.key)
        if self._queues is None:
            outcome = self._improve_list(task, task.config, solution)
        else:
            outcome = self._improve_queues(task, task.config, solution, self._queues)
        return outcome._replace(last=outcome.best) if task.is_last else outcome

    def _improve_list(
        self, task: SearchTask, config: Annealing | Justification, solution: Solution
    ) -> TaskResult:
        per_iteration = MOVES_PER_ITERATION if isinstance(config, Annealing) else PASSES_PER_ITERATION
        decoded = self._decoded
        options = self._shared.problem.options
        asked = per_iteration * task.iterations
        best = blank_like(solution)
        weights = self._scale.energy(config, task.stretch, asked, self._shared.problem.nodes)
        enter(decoded, options, self._constraints.jobs, solution)
        adjacency = self._adjacency
        constraints = self._constraints
        if isinstance(config, Justification):
            made = justify(
                decoded, adjacency, constraints, self._accepted, weights, config.shifts, asked, task.key, best
            )
            value = 0.0
        else:
            made, value = anneal(
                decoded,
                adjacency,
                constraints,
                self._accepted,
                options,
                self._editor,
                self._shares,
                self._old,
                weights,
                asked,
                task.key,
                best,
            )
        last = best._replace(
            order=decoded.order.astype(np.int32), node=decoded.runs["node"][:-1].astype(np.int32)
        )
        return TaskResult(self._priced(best._replace(value=value)), last, made // per_iteration, made)

    def _improve_queues(
        self, task: SearchTask, config: Annealing | Justification, solution: Solution, queues: NodeQueues
    ) -> TaskResult:
        per_iteration = MOVES_PER_ITERATION * QUEUE_MOVES
        setups = self._constraints.setups
        best = blank_like(solution)
        last = blank_like(solution)
        asked = per_iteration * task.iterations
        fill(queues, setups, solution)
        weights = self._scale.energy(config, task.stretch, asked, nodes=1)
        made, value = anneal_queues(queues, setups, weights, asked, task.key, best)
        write_queues(queues, last)
        by_start = best.order[np.argsort(best.start[best.order], kind="stable")]
        return TaskResult(best._replace(order=by_start, value=value), last, made // per_iteration, made)

    def retimed(self, plan: Plan) -> Solution:
        """The plan's nodes and order of starts, with the fixed jobs first and the rest as early as can be."""
        graph = self._shared.problem.graph
        rank = ranks_after_inputs(graph, in_order(graph, plan))  # Jobs of length 0 may tie with their inputs.
        jobs = graph.order[self._constraints.jobs["fixed_start"][graph.order] == FREE]
        order = np.append(past_jobs(self._constraints, graph), jobs[np.argsort(rank[jobs], kind="stable")])
        listed = Solution(order, plan.node, plan.start, plan.finish)
        return self.handle(SearchTask(listed, None, Annealing(1.0, 1.0), iterations=0)).best
