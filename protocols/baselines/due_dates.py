"""Dispatching by due dates. A job answers to the orders that wait for it, directly or through other jobs.

For the plain makespan there is nothing to go by, and both rules are HEFT.
"""

import numpy as np

from bidspan.protocols.baselines.dispatching import ATC, PRIORITY, DispatchRule, dispatch
from bidspan.protocols.baselines.ranked import heft
from bidspan.protocols.baselines.ranks import mean_times, upward_ranks
from bidspan.scenarios.support.arrays import Floats, rows
from bidspan.scenarios.support.compiled import kernel
from bidspan.scenarios.timing.graph import NEVER, Graph, Plan
from bidspan.scenarios.timing.objectives import costs_from
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import typical_setup

LOOK_AHEAD = 3.0
"""ATC's scale of slack, in mean times."""
WAITING = 2.0
"""ATC expects each later job of an order to take this many times its own length, waiting included."""


def edd(problem: Problem) -> Plan:
    """Earliest due date first, and among equal ones as HEFT. Jobs that nothing due waits for come last."""
    if problem.plain:
        return heft(problem)
    due, _ = due_and_weight(problem, np.zeros(problem.jobs))
    priority = np.empty(problem.jobs)
    priority[np.lexsort((-upward_ranks(problem), due))] = -np.arange(problem.jobs)
    return dispatch(problem, DispatchRule(PRIORITY, priority))


def atc(problem: Problem) -> Plan:
    """Apparent tardiness cost with set-ups. Jobs that nothing due waits for come last."""
    if problem.plain:
        return heft(problem)
    constraints = problem.constraints
    times = mean_times(problem)
    due, weight = due_and_weight(problem, WAITING * times)
    typical = max(1.0, times.sum() / max(1, problem.jobs))
    idle = min(typical, typical_setup(constraints.setups) or typical) / 2
    rule = DispatchRule(
        ATC, -due, log_weight=np.log(np.maximum(weight, 1e-300)), slack=LOOK_AHEAD * typical, idle=idle
    )
    return dispatch(problem, rule)


def latest_starts(problem: Problem) -> Floats:
    """When each job must start for its orders to be on time, if jobs take their mean times and never wait."""
    times = mean_times(problem)
    due, _ = due_and_weight(problem, times)
    return due - times


def due_and_weight(problem: Problem, lead: Floats, advance: Floats | None = None) -> tuple[Floats, Floats]:
    """Each job's earliest due date, less the `lead` of the jobs on the way to it, and its greatest weight.

    Under FLOW an order is due at its release. Each order may count as due sooner, by its `advance`.
    """
    orders = problem.constraints.orders
    due = np.full(problem.jobs, np.inf)
    weight = np.zeros(problem.jobs)
    terms = orders.terms[rows(orders.start)]
    dates = costs_from(orders)[rows(orders.start)]
    dated = dates < NEVER // 2
    dates = dates if advance is None else dates - advance[rows(orders.start)]
    np.minimum.at(due, orders.job[dated], dates[dated])
    np.maximum.at(weight, orders.job[dated], terms["weight"][dated])
    _pass_back(problem.graph, lead, due, weight)
    return np.minimum(due, due[np.isfinite(due)].max(initial=0) + 1), weight


@kernel
def _pass_back(graph: Graph, lead: Floats, due: Floats, weight: Floats) -> None:
    for job in graph.order[::-1]:
        for later in graph.successors.job[graph.successors.start[job] : graph.successors.start[job + 1]]:
            due[job] = min(due[job], due[later] - lead[later])
            weight[job] = max(weight[job], weight[later])
