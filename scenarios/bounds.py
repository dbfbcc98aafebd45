"""A makespan that no schedule can beat, in near-linear time.

A job's head is a time before which it cannot start, and its tail a time that must pass after it ends.
"""

import math
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Floats, Indices, Integers
from bidspan.scenarios.compiled import kernel
from bidspan.scenarios.lookup import option_on
from bidspan.scenarios.problem import NEVER, Edges, Options, Problem
from bidspan.scenarios.timing.delays import delay_at, has_delays

PATH_WORK = 2_000_000
"""Up to this many pairs of an option and an edge of its job, heads and tails are found per node."""
PRICING_WORK = 2_000_000
"""How many options the search for the nodes' prices may look at, beyond its first three passes."""


class _Jobs(NamedTuple):
    """`pinned` is a job's only node, or -1 if it has a choice."""

    shortest: Integers
    pinned: Indices


def lower_bound(problem: Problem) -> int:
    """The largest of the critical path, the load of each node, and the load of all nodes, in ticks."""
    if problem.jobs == 0:
        return 0
    options, first = problem.options, problem.options.start[:-1]
    jobs = _Jobs(
        np.minimum.reduceat(options.time, first),
        np.where(np.diff(options.start) == 1, options.node[first], np.int32(-1)),
    )
    head, tail, bound = _paths(problem, jobs)
    bound = max(bound, _pinned_load(jobs, head, tail, problem.nodes))
    bound = max(bound, _pinned_load(jobs, tail, head, problem.nodes))
    full = len(options.node) == problem.jobs * problem.nodes
    usable = problem.nodes if full else int(np.count_nonzero(np.bincount(options.node)))
    bound = max(bound, _load_and_idling(jobs.shortest, head, tail, usable, bound))
    alike = full and np.array_equal(np.maximum.reduceat(options.time, first), jobs.shortest)
    if alike or len(options.node) == problem.jobs:
        return bound  # Prices would add nothing.
    least_head, least_tail = np.full(problem.nodes, bound), np.full(problem.nodes, bound)
    _least_per_node(options, head, least_head)
    _least_per_node(options, tail, least_tail)
    return max(bound, _priced_load(problem, np.minimum(least_head + least_tail, bound))[0])


def _paths(problem: Problem, jobs: _Jobs) -> tuple[Integers, Integers, int]:
    """Each job's head and tail, and the longest path. Where it pays and is cheap, they are found per node."""
    graph, options, _ = problem
    degree = np.diff(graph.predecessors.start) + np.diff(graph.successors.start)
    if not has_delays(graph.successors.load) or (degree + 1) @ np.diff(options.start) > PATH_WORK:
        options = Options(np.arange(problem.jobs + 1), jobs.pinned, jobs.shortest)
    head = graph.release.repeat(np.diff(options.start))
    tail, pace, first = np.zeros_like(head), _least_pace(graph.pace), options.start[:-1]
    _propagate(graph.order, graph.predecessors, pace, options, head, np.full(problem.jobs, NEVER))
    _propagate(graph.order[::-1].copy(), graph.successors, pace, options, tail, np.full(problem.jobs, NEVER))
    longest = int(np.minimum.reduceat(head + options.time + tail, first).max())
    return np.minimum.reduceat(head, first), np.minimum.reduceat(tail, first), longest


def _least_pace(pace: Floats) -> float:
    if len(pace) == 1:
        return float(pace[0, 0])
    return float(pace.min(where=~np.eye(len(pace), dtype=bool), initial=np.inf))


@kernel
def _propagate(
    order: Indices, inputs: Edges, pace: float, options: Options, head: Integers, soonest: Integers
) -> None:
    """Raise each option's head past the job's inputs, and find each job's `soonest` finish.

    An input is either made on the same node or sent. Of the two that would arrive last if sent, either one
    is sent, or both are made there in turn. An option on node -1 may be on any node.
    """
    for job in order:
        for option in range(options.start[job], options.start[job + 1]):
            node = np.int64(options.node[option])
            last = rival = last_arrival = rival_arrival = -1
            for edge in range(inputs.start[job], inputs.start[job + 1]):
                other = np.int64(inputs.job[edge])
                local = options.start[other]
                if node >= 0 and options.node[local] >= 0:
                    local = option_on(options, int(other), int(node))
                arrival = soonest[other] + int(delay_at(inputs.load[edge], pace) + 0.5)
                made = head[local] + options.time[local] if local >= 0 else NEVER
                head[option] = max(head[option], min(arrival, made))
                if arrival > last_arrival:
                    rival, rival_arrival, last, last_arrival = last, last_arrival, local, arrival
                elif arrival > rival_arrival:
                    rival, rival_arrival = local, arrival
            in_turn = NEVER
            if last >= 0 and rival >= 0:
                in_turn = min(head[last], head[rival]) + options.time[last] + options.time[rival]
            head[option] = max(head[option], min(rival_arrival, in_turn))
            soonest[job] = min(soonest[job], head[option] + options.time[option])


def _pinned_load(jobs: _Jobs, head: Integers, tail: Integers, nodes: int) -> int:
    """The largest head + load + least tail, over each node's own jobs from any head on."""
    pinned = np.flatnonzero(jobs.pinned >= 0)
    latest_first = pinned[np.argsort(-head[pinned])]
    return _sweep_nodes(latest_first, jobs, head, tail, np.zeros(nodes, np.int64), np.full(nodes, NEVER))


@kernel
def _sweep_nodes(
    latest_first: Integers, jobs: _Jobs, head: Integers, tail: Integers, load: Integers, least_tail: Integers
) -> int:
    bound = 0
    for job in latest_first:
        node = jobs.pinned[job]
        load[node] += jobs.shortest[job]
        least_tail[node] = min(least_tail[node], tail[job])
        bound = max(bound, head[job] + load[node] + least_tail[node])
    return bound


def _load_and_idling(shortest: Integers, head: Integers, tail: Integers, nodes: int, known: int) -> int:
    """The work, plus the idling that heads force early on and tails late, shared among all nodes."""
    work = int(shortest.sum())
    known = max(known, -(-work // nodes))
    if nodes * known >= NEVER:
        return known
    (early, idle_early), (late, idle_late) = _idling(head, shortest, nodes), _idling(tail, shortest, nodes)
    # The two stretches must not overlap, which is sure if together they fit into the known bound.
    longest_late = np.searchsorted(late, known - early, side="right") - 1
    idle = int((idle_early + idle_late[longest_late]).max())
    return -(-(work + idle) // nodes)


def _idling(head: Integers, shortest: Integers, nodes: int) -> tuple[Integers, Integers]:
    """Moments from 0 on, and how long the nodes must have idled by each, in all."""
    events = np.sort(np.concatenate(([1, 0], 2 * head + 1, 2 * (head + shortest))))
    moments, running = events >> 1, np.cumsum(2 * (events & 1) - 1)
    idle = np.cumsum(np.diff(moments) * (nodes - running[:-1]))
    return moments[1:], np.maximum.accumulate(idle)


@kernel
def _least_per_node(options: Options, value: Integers, least: Integers) -> None:
    for job in range(len(value)):
        for option in range(options.start[job], options.start[job + 1]):
            least[options.node[option]] = min(least[options.node[option]], value[job])


def node_prices(problem: Problem) -> Floats:
    """What a tick of each node is worth, 1 on average: more where the node is fast or in demand."""
    if problem.jobs == 0:
        return np.ones(problem.nodes)
    return _priced_load(problem, np.zeros(problem.nodes, np.int64))[1]


def _priced_load(problem: Problem, idle: Integers) -> tuple[int, Floats]:
    """At any price per tick of each node, the makespan must pay for every job and each node's `idle` ticks.

    Equal prices come first, then prices by speed; then nodes in demand get dearer, step by step. Returns the
    best bound and its prices.
    """
    options, nodes = problem.options, problem.nodes
    best_price, load = np.ones(nodes), np.zeros(nodes)
    best = (_cheapest_bill(options, best_price, load) + idle.sum(dtype=float)) / nodes
    price = _speeds(options, nodes)
    for step in range(2 + min(150, PRICING_WORK // len(options.time))):
        bound = (_cheapest_bill(options, price, load) + idle @ price) / price.sum()
        if bound > best:
            best, best_price = bound, price / price.mean()
        price *= np.exp(np.clip((load + idle) / (best or 1) - 1, -1, 1) * 0.2 * 0.96**step)
    return math.ceil(best * (1 - 1e-12 - 2e-16 * problem.jobs)), best_price


def _speeds(options: Options, nodes: int) -> Floats:
    """Each node's speed, judged by the longest of the jobs with the most options; exact for plain work."""
    counts = np.diff(options.start)
    widest = np.flatnonzero(counts == counts.max())
    job = widest[options.time[options.start[widest]].argmax()]
    row = slice(options.start[job], options.start[job + 1])
    time = np.full(nodes, options.time[row].mean())
    time[options.node[row]] = options.time[row]
    return 1 / np.maximum(time, 1)


@kernel
def _cheapest_bill(options: Options, price: Floats, load: Floats) -> float:
    """What all jobs cost, each on its cheapest node. `load` receives what that puts on each node."""
    for node in range(len(load)):
        load[node] = 0
    bill = 0.0
    for job in range(len(options.start) - 1):
        cheapest, cost = 0, np.inf
        for option in range(options.start[job], options.start[job + 1]):
            if price[options.node[option]] * options.time[option] < cost:
                cheapest, cost = option, price[options.node[option]] * options.time[option]
        load[options.node[cheapest]] += options.time[cheapest]
        bill += cost
    return bill
