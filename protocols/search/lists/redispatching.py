"""For large problems, where a move changes little: whole schedules from a dispatching rule.

After each schedule the late orders are treated as due sooner, and early ones as due later (the squeaky wheel
of Joslin and Clements 1999). Without late orders, the jobs' priorities are varied at random instead.
"""

import numpy as np

from bidspan.protocols.baselines.dispatching import ATC, PRIORITY, DispatchRule, dispatch
from bidspan.protocols.baselines.due_dates import due_and_weight
from bidspan.protocols.baselines.ranks import downward_ranks, mean_times, upward_ranks
from bidspan.protocols.search.configs import Dispatching
from bidspan.protocols.search.solutions import Solution, score, solution_with
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.support.arrays import Floats, Integers, rows
from bidspan.scenarios.timing.objectives import Orders
from bidspan.scenarios.timing.problem import Problem

PLANT_SLACK = 20
"""In a plant, an order of e times the weight per work counts as due this many `slack`s sooner."""
MEMORY = 0.97
"""The share of its advance that an order keeps from one schedule to the next."""


def redispatch(problem: Problem, config: Dispatching, count: int, key: int) -> Solution:
    """The best of so many schedules, at least one."""
    orders = problem.constraints.orders
    objective = Objective(problem)
    times = mean_times(problem)
    typical = max(1.0, times.mean())
    rng = np.random.default_rng(key)
    advance = np.zeros(len(orders.terms))
    if not objective.kind.is_sum:  # A job is due the sooner, the more work follows it.
        remaining = config.lead * (upward_ranks(problem) - times) + times
        due = remaining.max() - remaining
        weight = times
    if problem.plant:  # It is placed by priority alone, so that must favour short and heavy orders.
        work = np.maximum(upward_ranks(problem) + downward_ranks(problem) - times, 1)
    best: Solution | None = None
    for _ in range(max(1, count)):
        if objective.kind.is_sum:
            due, weight = due_and_weight(problem, config.lead * times, advance)
        priority = config.push * typical * rng.random(len(due)) - due
        if problem.plant and config.by_index:
            priority += PLANT_SLACK * config.slack * typical * np.log(np.maximum(weight, 1e-300) / work)
        rule = DispatchRule(
            ATC if config.by_index else PRIORITY,
            priority,
            log_weight=np.log(np.maximum(weight, 1e-300)),
            slack=config.slack * typical,
            idle=config.idle * typical,
            time_weight=config.time_weight,
        )
        plan = dispatch(problem, rule)
        latest = solution_with(plan, objective.cost(plan.finish))
        if best is None or score(latest) < score(best):
            best = latest
        if objective.kind.needs_due_dates:
            advance = MEMORY * advance + config.push * typical * _urgency(orders, plan.finish, typical)
    assert best is not None
    if problem.plant:  # There a list by start may give another schedule.
        return best
    by_start = np.lexsort((best.finish[best.order], best.start[best.order]))
    return best._replace(order=best.order[by_start])


def _urgency(orders: Orders, finish: Integers, typical: float) -> Floats:
    """For a late order, twice its weight over the mean weight. For an early one, from 0 down to -1."""
    ends = np.zeros(len(orders.terms), np.int64)
    np.maximum.at(ends, rows(orders.start), finish[orders.job])
    lateness = (ends - orders.terms["due"]) / typical
    weight = orders.terms["weight"]
    return np.where(lateness > 0, 2 * weight / (weight.mean() or 1), np.maximum(lateness / 5, -1))
