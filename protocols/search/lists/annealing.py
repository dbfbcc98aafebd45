"""Simulated annealing over lists, for every objective. A move is decoded from its first change on.

The energy is the objective, plus a little for the makespan and for the time that nodes are busy: these tell
equal schedules apart, and favour those that leave room for later gains.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.decoder import (
    Adjacency,
    DecodedList,
    decode,
    rewind,
    sort_by_start,
    write_out,
)
from bidspan.protocols.search.lists.moves import FIRST, LAST, Editor, MoveShares, propose
from bidspan.protocols.search.lists.returning import return_job
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.move_costs import OldQueues, cost_of_moves, list_moves, tries_return
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Integers, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.engine import Constraints
from bidspan.scenarios.timing.graph import NEVER, Options
from bidspan.scenarios.timing.objectives import LATE, MAKESPAN, Orders, last_job, order_cost


class Energy(NamedTuple):
    """What annealing minimises, in ticks, and how it cools.

    The energy is a weighted sum of the orders' cost, the makespan, and the time for which nodes are busy.
    """

    temperature: float
    cooling: float
    """The factor on the temperature after each move."""
    cost_weight: float
    makespan_weight: float
    time_weight: float
    near: float
    """Under LATE, an order that is late by so many ticks counts for three quarters."""
    goal_cost: float
    """Once the cost is down to this, the makespan counts in full."""
    goal_makespan: int
    """The search ends when this is met as well."""


class Accepted(NamedTuple):
    """The accepted list and its runs. Moves start from its `roots`, the last jobs of its costly orders.

    `found` is room for the roots of a trial, and `buckets` for sorting.
    """

    order: Any
    runs: Any
    roots: Integers
    found: Integers
    buckets: Integers


def new_accepted(decoded: DecodedList, orders: Orders) -> Accepted:
    roots, found = np.zeros((2, len(orders.terms) + 1), np.int64)
    return Accepted(
        decoded.order.copy(), decoded.runs.copy(), roots, found, np.zeros(8 * len(decoded.runs), np.int64)
    )


@kernel
def anneal(
    decoded: DecodedList,
    adjacency: Adjacency,
    constraints: Constraints,
    accepted: Accepted,
    options: Options,
    editor: Editor,
    shares: MoveShares,
    old: OldQueues,
    weights: Energy,
    moves: int,
    key: int,
    best: Solution,
) -> tuple[int, float]:
    """Time the list, and try so many moves, or fewer if the goal is met.

    Returns their number and the value of `best`, which it overwrites. The last accepted list stays.
    If moving a job from the `old` queues has a price, that is the priced value.
    """
    order = decoded.order
    runs = decoded.runs
    jobs = len(decoded.order)
    orders = constraints.orders
    goal = (weights.goal_cost, weights.goal_makespan)
    temperature = weights.temperature
    makespan_weight = weights.makespan_weight
    cost_weight = weights.cost_weight
    energy = math.inf
    least = math.inf
    shortest = NEVER
    roots = 0
    last = 0
    accepted_since_sort = 0
    # Numba would compile `decode` once more for each literal, so these constants are computed.
    forward = signed(0)
    false = forward != 0
    true = not false
    fresh = True  # A fresh list is timed from its top, and accepted.
    move = 0
    while fresh or (move < moves and decoded.past < jobs and (least, shortest) > goal):
        first = decoded.past
        allowed = math.inf
        limit = NEVER
        if not fresh:
            own = derive(key, move)
            move += 1
            temperature *= weights.cooling
            # Each costly order is chosen eight times as often as the job that ends last.
            pick = below(own, 5, 8 * roots + 1)
            root = accepted.roots[pick >> 3] if pick < 8 * roots else last
            if tries_return(old, own):
                return_job(editor, options, old, own)
            else:
                propose(editor, options, constraints.setups, shares, root, own)
            first = editor.changed[FIRST]
            allowed = energy + allowed_rise(temperature, uniform(own, 6))
            if first == jobs:
                continue
            if makespan_weight == 1:
                # A move hardly saves over a tenth of all work, so a longer makespan would be rejected.
                busy = accepted.runs[accepted.order[jobs - 1]].busy
                limit = int(min(allowed - weights.time_weight * busy * 0.9, NEVER))
        rewind(decoded, constraints.setups, constraints.capacities, first)
        if decoded.plain:  # Two copies, so that this one is compiled without all that it does not need.
            reached, filled = decode(
                decoded, adjacency, constraints, forward, first, jobs, limit, false, false
            )
        else:
            reached, filled = decode(decoded, adjacency, constraints, forward, first, jobs, limit, true, true)
        if reached == jobs:
            span = runs[order[jobs - 1]].span
            busy = runs[order[jobs - 1]].busy
            value, smooth, count = orders_cost(orders, runs, weights.near, accepted.found)
            trial = cost_weight * smooth + makespan_weight * span + weights.time_weight * busy
            if old.price:
                value += span * makespan_weight
                if trial <= allowed or value <= least:  # Otherwise it is rejected whatever it moves.
                    moves_cost = cost_of_moves(old, runs)
                    value += moves_cost
                    trial += cost_weight * moves_cost
            record = (value, span) < (least, shortest)
            if record or trial <= allowed:
                accepted_since_sort = (accepted_since_sort + 1) & 31
                sorts_whole_list = accepted_since_sort == 0  # After every 32 accepted moves.
                if sorts_whole_list:
                    first = decoded.past
                if (filled or sorts_whole_list) and first < jobs:
                    sort_by_start(order, runs, first, jobs)
                if old.price:
                    list_moves(old)
                energy = trial
                roots = count
                last = _ending(order, runs)
                for index in range(count):
                    accepted.roots[index] = accepted.found[index]
                _copy(order, runs, accepted.order, accepted.runs, 0 if fresh else first, jobs)
                fresh = False
                if record:
                    least = value
                    shortest = span
                    write_out(order, runs, best)
                    if least <= weights.goal_cost and 0 < makespan_weight < 1:
                        makespan_weight = 1.0
                        cost_weight = 2 * cost_weight
                        fresh = True
                continue
        touched = min(jobs, max(reached, editor.changed[LAST]) + 1)
        _copy(accepted.order, accepted.runs, order, runs, first, touched)
    return move, least


@inlined
def orders_cost(orders: Orders, runs: Any, near: float, roots: Integers) -> tuple[float, float, int]:
    """The orders' cost, their smoothed cost, and how many last jobs of costly orders it has listed."""
    value = 0.0
    smooth = 0.0
    count = 0
    finish = runs["finish"]
    if orders.objective == MAKESPAN:
        return value, smooth, count
    for order in range(len(orders.terms)):
        last = last_job(orders, finish, order)
        terms = orders.terms[order]
        if last >= 0:
            cost = order_cost(orders.objective, terms, finish[unsigned(last)])
            value = value + cost
            roots[unsigned(count)] = last
            count = count + (cost > 0)
            smooth += smoothed_cost(orders.objective, terms, finish[unsigned(last)], cost, near)
    return value, smooth, count


@inlined
def smoothed_cost(objective: int, terms: Any, finish: int, cost: float, near: float) -> float:
    """An order's cost; under LATE, down to half as much the nearer it comes to being on time."""
    if objective == LATE and cost > 0:
        return float(cost - cost * near / (2 * (near + finish - terms.due)))
    return cost


@inlined
def _ending(order: Any, runs: Any) -> int:
    """The first job of the list that ends at the makespan."""
    place = len(order) - 1
    while place and runs[order[place - 1]].span == runs[order[place]].span:
        place -= 1
    return signed(order[place])


@inlined
def _copy(order: Any, runs: Any, to_order: Any, to_runs: Any, first: int, end: int) -> None:
    for place in range(unsigned(first), unsigned(end)):
        job = to_order[place] = order[place]
        to_runs[job] = runs[job]
