"""The schedules that brokers work on: how two are blended, and which are worth keeping."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.support.arrays import Flags, Indices, Integers
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.problem import Problem

_BROKEN = 1e200


class Solution(NamedTuple):
    """A plan, and its movable jobs in an order that respects the dependencies and the nodes' queues.

    Under constraints, the order begins with the fixed jobs. `value` is a sum objective's, and otherwise 0.
    """

    order: Indices
    node: Indices
    start: Integers
    finish: Integers
    value: float = 0.0
    crew: Any = None
    broken: int = 0
    """`crew` and `broken` are as in a `Plan`."""
    choices: Any = None
    """In a plant, a row for each job with the fields of a CHOICE, if they are known."""
    priced: float = 0.0
    """In a replan whose moves have a price: the objective, whichever it is, plus the cost of the moves."""

    @property
    def plan(self) -> Plan:
        lists_every_job = len(self.order) == len(self.node)
        return Plan(
            self.node,
            self.start,
            self.finish,
            self.order if lists_every_job else None,
            self.crew,
            self.broken,
        )

    @property
    def makespan(self) -> int:
        return self.plan.makespan


def score(solution: Solution) -> tuple[float, int]:
    """The lower, the better. A solution that breaks a rule is worse than any that does not."""
    if solution.broken:
        return _BROKEN * solution.broken, solution.makespan
    return solution.priced or solution.value, solution.makespan


def solution_with(plan: Plan, value: float) -> Solution:
    """A plan with constraints as it is, listed by its sequence or else by start."""
    order = np.lexsort((plan.finish, plan.start)).astype(np.int32) if plan.sequence is None else plan.sequence
    return Solution(order, plan.node, plan.start, plan.finish, value, plan.crew, plan.broken)


def solution_of(problem: Problem, plan: Plan, frozen: Flags) -> Solution:
    """A plan of a plain problem as it is, with the jobs that are not frozen listed by start."""
    jobs = problem.graph.order[~frozen[problem.graph.order]]
    order = jobs[np.lexsort((plan.finish[jobs], plan.start[jobs]))]
    return Solution(order, plan.node, plan.start, plan.finish)


def blank_like(solution: Solution) -> Solution:
    """Room for a kernel to write a solution into."""
    return Solution(
        order=np.empty_like(solution.order),
        node=np.empty_like(solution.node),
        start=np.empty_like(solution.start),
        finish=np.empty_like(solution.finish),
    )


def blend(first: Solution, second: Solution, key: int) -> Solution:
    """A solution between two others, yet to be timed. Whatever precedes a job in both still does.

    It either begins as the first and ends as the second, or lies up to half of the way from the first to the
    second: jobs go by a weighted mean of their starts, and take their nodes from either.
    """
    rng = np.random.default_rng(key)
    if rng.random() < 1 / 3:
        from_first = first.start < rng.uniform(0.2, 0.8) * first.makespan
        moment = np.where(from_first, first.start - first.makespan, second.start).astype(np.float64)
    else:
        weight = rng.uniform(0.5, 0.9)
        from_first = rng.random(len(first.node)) < weight
        moment = weight * first.start + (1 - weight) * second.start
    node = np.where(from_first, first.node, second.node)
    return first._replace(order=first.order[np.argsort(moment[first.order], kind="stable")], node=node)


def splice(first: Solution, second: Solution, key: int) -> Solution:
    """The first solution, with its jobs inside or outside a span of time as the second has them."""
    rng = np.random.default_rng([key, 1])
    part = np.searchsorted(np.sort(rng.random(2)) * first.makespan, first.start)
    from_first = (part == 1) == (rng.random() < 0.5)
    moment = np.where(from_first, first.start, second.start)
    order = first.order[np.lexsort((moment[first.order], part[first.order]))]
    return first._replace(order=order, node=np.where(from_first, first.node, second.node))


def distances(solutions: Sequence[Solution], by_start: bool = False) -> Any:
    """For each pair, how many jobs follow another job on their node. Nodes' names do not count.

    Where jobs run side by side that says little, and `by_start` sums the differences of their starts instead.
    """
    if by_start:
        starts = np.array([solution.start for solution in solutions], np.float32)
        return np.array([np.abs(starts - row).sum(axis=1) for row in starts], np.float64)
    previous = np.full((len(solutions), len(solutions[0].node)), -1, np.int32)
    for row, solution in zip(previous, solutions, strict=True):
        queues = solution.order[np.argsort(solution.node[solution.order], kind="stable")]
        row[queues[1:]] = np.where(np.diff(solution.node[queues]) == 0, queues[:-1], -1)
    return np.array([np.count_nonzero(previous != row, axis=1) for row in previous])


def survivors(
    solutions: Sequence[Solution], size: int, spacing: float, by_start: bool = False
) -> list[Solution]:
    """The `size` best solutions that lie more than `spacing` apart, the best first.

    Ties go to the earlier. If too few lie that far apart, the remotest fill up (Constantino and Segura 2022).
    """
    ranked = sorted(solutions, key=score)[: 3 * size]
    apart = distances(ranked, by_start)
    kept = [0]
    nearest = apart[0]
    while len(kept) < size and nearest.any():
        far_enough = nearest > spacing
        kept.append(int(far_enough.argmax() if far_enough.any() else nearest.argmax()))
        nearest = np.minimum(nearest, apart[kept[-1]])
    return [ranked[place] for place in kept]
