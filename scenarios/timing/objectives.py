"""Orders, and what a schedule costs. Among schedules of equal cost, the shorter makespan wins."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.model.objectives import OBJECTIVES
from bidspan.scenarios.support.arrays import Floats, Indices, Integers, grouped, rows
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import Graph

MAKESPAN, TARDINESS, LATE, FLOW = range(4)
_TERMS = np.dtype([("release", np.int64), ("due", np.int64), ("weight", np.float64)])


class Orders(NamedTuple):
    """Order o has `terms[o]`, and ends with the last of `job[start[o]:start[o + 1]]`.

    Jobs that another job of their order waits for are left out.
    """

    objective: int
    terms: Any
    start: Integers
    job: Indices


def new_orders(
    objective: str, graph: Graph, release: Integers, due: Integers, weight: Floats, members: Integers
) -> Orders:
    """`members` has rows of (order, job); a job may be in several. `due` is NEVER where there is none."""
    terms = np.zeros(len(due), _TERMS)
    terms["release"] = release
    terms["due"] = due
    terms["weight"] = weight
    order, job = members.T
    first_order = np.full(len(graph.release), -1)
    first_order[job[::-1]] = order[::-1]  # Reversed, so that a job in several orders gets the first.
    source = rows(graph.successors.start)
    awaited = np.zeros(len(first_order), np.bool_)
    awaited[source[first_order[source] == first_order[graph.successors.job]]] = True
    may_end_order = ~(awaited[job] & (first_order[job] == order))
    start, by_order = grouped(order[may_end_order], len(due))
    return Orders(
        list(OBJECTIVES).index(objective), terms, start, job[may_end_order][by_order].astype(np.int32)
    )


def costs_from(orders: Orders) -> Any:
    """For each order, the moment after which it costs something: its due date, or under FLOW its release."""
    return orders.terms["release" if orders.objective == FLOW else "due"]


@inlined
def order_cost(objective: int, terms: Any, finish: int) -> float:
    """What an order adds to a sum objective: weight times ticks, or for LATE its weight alone."""
    if objective == LATE:
        return float(terms.weight if finish > terms.due else 0.0)
    return float(terms.weight * max(0, finish - (terms.release if objective == FLOW else terms.due)))


@inlined
def last_job(orders: Orders, finish: Integers, order: int) -> int:
    """The job with which an order ends, or -1 if it has none."""
    last = -1
    for index in range(orders.start[order], orders.start[order + 1]):
        if last < 0 or finish[orders.job[index]] > finish[last]:
            last = orders.job[index]
    return last


@kernel
def objective_value(orders: Orders, finish: Integers) -> float:
    """The objective of a schedule in which the jobs end at `finish`."""
    value = 0.0
    if orders.objective == MAKESPAN:
        for moment in finish:
            value = max(value, float(moment))
        return value
    for order in range(len(orders.terms)):
        last = last_job(orders, finish, order)
        if last >= 0:
            value += order_cost(orders.objective, orders.terms[order], finish[last])
    return value


@kernel
def objective_values(orders: Orders, finishes: Integers, values: Floats) -> None:
    """Fill in the objective for so many rows of `finishes`."""
    for row in range(len(values)):
        values[row] = objective_value(orders, finishes[row])
