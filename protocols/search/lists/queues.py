"""Annealing where jobs are independent and no node ever waits, so that a move concerns two queues at most.

A move exchanges two stretches of jobs, of which one may be empty. A queue's new length follows from the
set-ups at the cuts, and only a sum objective makes it necessary to go through the jobs behind them.
This is a fast path beside the decoder; docs/benchmarks.md has what it buys.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.fast_paths import orders_end_with_one_job_each
from bidspan.protocols.search.lists.annealing import Energy, smoothed_cost
from bidspan.protocols.search.lists.moves import distance
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.support.arrays import Indices, Integers, offsets, rows, signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.engine import FREE, Constraints
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.objectives import LATE, MAKESPAN, order_cost
from bidspan.scenarios.timing.plans import has_calendars
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import NONE, Setups, setup_time

_LONG = 12
_SAMPLES = 6
"""In a queue of over _LONG jobs, most cuts are the best of _SAMPLES random ones."""
MOST_PAIRS = 1 << 22
"""The most pairs of a job and a node for which the table of times is built."""
_ENTRY = np.dtype(
    [("job", "i4"), ("family", "i4"), ("finish", "i8"), ("cost", "f8"), ("smooth", "f8"), ("slope", "f8")]
)


class NodeQueues(NamedTuple):
    """Node n runs `entries[n, 1 : size[n] + 1]`. Entry 0 is its state at time 0. Two spare rows hold a trial.

    An entry's costs are sums from the node's first job on. So is its `slope`, the least that a tick of delay
    adds to them.

    `time[job, node]` is NEVER where it cannot run, and `ranked[job, :choices[job]]` has its nodes by time.
    """

    entries: Any
    size: Integers
    node: Integers
    place: Integers
    time: Integers
    ranked: Indices
    choices: Integers
    terms: Any
    objective: int


def new_queues(problem: Problem, constraints: Constraints) -> NodeQueues | None:
    """None unless the problem has this structure, and each order is one job."""
    graph = problem.graph
    options = problem.options
    orders = constraints.orders
    jobs = problem.jobs
    capacities = constraints.capacities
    if len(graph.successors.job) or has_calendars(constraints.calendars):
        return None
    if len(capacities.pools) or np.any(capacities.cores != 1):
        return None
    if graph.release.any() or constraints.jobs["setup_release"].any():
        return None
    if np.any(constraints.jobs["fixed_start"] != FREE) or not 0 < jobs * problem.nodes <= MOST_PAIRS:
        return None
    if Objective(problem).kind.is_sum and not orders_end_with_one_job_each(problem):
        return None
    time = np.full((jobs, problem.nodes), NEVER)
    time[rows(options.start), options.node] = options.time
    terms = np.zeros(jobs, orders.terms.dtype)
    terms[orders.job] = orders.terms[rows(orders.start)]
    entries = np.zeros((problem.nodes + 2, np.bincount(options.node).max() + 2), _ENTRY)
    entries["family"][:-2, 0] = constraints.setups.initial
    size = np.zeros(problem.nodes, np.int64)
    node, place = np.zeros((2, jobs), np.int64)
    ranked = np.argsort(time, kind="stable").astype(np.int32)
    return NodeQueues(
        entries, size, node, place, time, ranked, np.diff(options.start), terms, orders.objective
    )


def fill(queues: NodeQueues, setups: Setups, solution: Solution) -> None:
    """Queue the jobs as in a solution, yet to be timed."""
    jobs = solution.order[np.argsort(solution.node[solution.order], kind="stable")]
    node = solution.node[jobs]
    queues.size[:] = np.bincount(node, minlength=len(queues.size))
    place = np.arange(len(jobs)) - offsets(queues.size)[node] + 1
    queues.entries["job"][node, place] = jobs
    queues.entries["family"][node, place] = setups.family[jobs]


@kernel
def anneal_queues(
    queues: NodeQueues, setups: Setups, weights: Energy, moves: int, key: int, best: Solution
) -> tuple[int, float]:
    """As `anneal`, but `best` lists the jobs node by node.

    Each tick by which a node reaches or exceeds the best makespan adds to the energy.
    """
    entries = queues.entries
    size = queues.size
    nodes = len(queues.size)
    for node in range(nodes):
        _time_row(queues, setups, weights.near, node, node, signed(1), size[node])
    least, shortest = _score(queues)
    _write(queues, best)
    goal = (weights.goal_cost, weights.goal_makespan)
    temperature = weights.temperature
    move = 0
    while move < moves and (least, shortest) > goal:
        own = derive(key, move)
        move += 1
        temperature *= weights.cooling
        # `taken` jobs go from place `at` of node `home` to place `to` of node `away`, and `given` come back.
        bits = derive(own, 0)  # One draw makes several choices, each from bits of its own.
        job = below(own, 1, len(queues.node))
        home = queues.node[job]
        at = queues.place[job]
        skewed = (bits & 1023) * ((bits >> 10) & 1023)  # A product of two draws favours the quick nodes.
        away = signed(queues.ranked[job, (skewed * queues.choices[job]) >> 20])
        if (bits >> 20) & 7 == 0:
            away = home
        to = 1 + below(own, 2, size[away] + 1)
        if home == away and (bits >> 23) & 1:
            direction = ((bits >> 24) & 2) - 1
            to = min(max(at + direction * (distance(bits >> 26, 6) + 1), 1), size[away] + 1)
        taken = min(distance(derive(own, 3), 5), size[home] + 1 - at)
        is_exchange = (bits >> 24) & 1
        given = min(is_exchange * distance(derive(own, 4), 5), size[away] + 1 - to)
        if size[away] > _LONG and (bits >> 60) & 3 and setups.table[away] >= 0:
            to, taken, given = _cuts_with_little_setup(queues, setups, home, at, away, derive(own, 6))
        if home == away and to < at:
            at, to = to, at
            taken, given = given, taken
        if home == away and at + taken > to:
            continue
        # Each new queue is its old start and up to four stretches, given as (node, first, end).
        outgoing = (home, at, at + taken)
        incoming = (away, to, to + given)
        nothing = (home, at, at)
        rest = away, to + given, size[away] + 1
        away_parts = outgoing, nothing, nothing, rest
        if home == away:
            home_parts = incoming, (home, at + taken, to), outgoing, rest
        else:
            home_parts = incoming, nothing, nothing, (home, at + taken, size[home] + 1)
        makespan_weight = 1.0 if least <= weights.goal_cost else weights.makespan_weight
        change, least_added = _lengthening(
            queues, setups, weights, makespan_weight, shortest, home, at, home_parts
        )
        if home != away and change < NEVER:
            away_change, away_least = _lengthening(
                queues, setups, weights, makespan_weight, shortest, away, to, away_parts
            )
            change = change + away_change
            least_added = least_added + away_least
        if change + least_added > 12 * temperature:  # Accepted less than once in 100,000 times.
            continue
        margin = allowed_rise(temperature, uniform(own, 5)) - change
        if margin < least_added:
            continue
        home_size = _join(entries, nodes, at, home_parts)
        away_size = 0
        margin -= weights.cost_weight * _time_row(queues, setups, weights.near, home, nodes, at, home_size)
        if home != away:
            away_size = _join(entries, nodes + 1, to, away_parts)
            margin -= weights.cost_weight * _time_row(
                queues, setups, weights.near, away, nodes + 1, to, away_size
            )
        if margin >= 0:
            _accept(queues, home, nodes, at, home_size)
            if home != away:
                _accept(queues, away, nodes + 1, to, away_size)
            value, makespan = _score(queues)
            if (value, makespan) < (least, shortest):
                least = value
                shortest = makespan
                _write(queues, best)
    return move, least


@inlined
def _lengthening(
    queues: NodeQueues,
    setups: Setups,
    weights: Energy,
    makespan_weight: float,
    shortest: int,
    node: int,
    first: int,
    parts: Any,
) -> tuple[float, float]:
    """The energy that a node's new length adds, or NEVER if it cannot run a job; and the least cost.

    The last stretch is the old queue's end, which is only delayed. At best, the others cost nothing.
    """
    entries = queues.entries
    finish = entries[node, first - 1].finish
    family = signed(entries[node, first - 1].family)
    for source, begin, end in parts:
        for place in range(begin, end if source != node else min(end, begin + 1)):
            entry = entries[unsigned(source), unsigned(place)]
            time = queues.time[unsigned(entry.job), unsigned(node)]
            if time == NEVER:
                return float(NEVER), 0.0
            finish = finish + setup_time(setups, node, family, signed(entry.family)) + time
            family = signed(entry.family)
        if source == node and begin < end:
            finish += entries[node, end - 1].finish - entries[node, begin].finish
            family = signed(entries[node, end - 1].family)
    old = entries[node, queues.size[node]].finish
    over = max(0, finish + 1 - shortest) - max(0, old + 1 - shortest)
    before = entries[node, first - 1]
    _, rest_begin, rest_end = parts[3]
    cut = entries[node, rest_begin - 1]
    last = entries[node, rest_end - 1]
    spared = last if queues.objective == LATE and finish < old else cut
    least_added = (finish - old) * (last.slope - cut.slope) - (spared.smooth - before.smooth)
    return float(makespan_weight * over + weights.time_weight * (finish - old)), float(
        weights.cost_weight * least_added
    )


@inlined
def _cuts_with_little_setup(
    queues: NodeQueues, setups: Setups, home: int, at: int, away: int, key: int
) -> tuple[int, int, int]:
    """A target and a length with little set-up for a stretch that begins at a place, and 0 jobs back."""
    here = queues.entries[home]
    there = queues.entries[away]
    family = signed(here[at].family)
    to = at
    taken = 1
    least = NEVER
    for sample in range(_SAMPLES):
        place = 1 + below(key, sample, queues.size[away] + 1)
        added = setup_time(setups, away, signed(there[place - 1].family), family)
        if added < least and (home != away or place != at):
            to = place
            least = added
    onward = signed(there[to].family) if to <= queues.size[away] else signed(NONE)
    end = to if home == away and to > at else queues.size[home] + 1
    least = NEVER
    for sample in range(_SAMPLES):
        place = at + 1 + below(key, _SAMPLES + sample, min(end - at, 2 << sample))
        behind = signed(here[place].family) if place <= queues.size[home] else signed(NONE)
        added = setup_time(setups, away, signed(here[place - 1].family), onward)
        added += setup_time(setups, home, signed(here[at - 1].family), behind)
        if added < least:
            taken = place - at
            least = added
    return to, taken, 0


@inlined
def _join(entries: Any, row: int, place: int, parts: Any) -> int:
    """Copy the stretches into a spare row from a place on. Returns the last place."""
    for source, begin, end in parts:
        for index in range(begin, end):
            entries[unsigned(row), unsigned(place)] = entries[unsigned(source), unsigned(index)]
            place += 1
    return place - 1


@inlined
def _time_row(
    queues: NodeQueues, setups: Setups, near: float, node: int, row: int, first: int, last: int
) -> float:
    """Time a row as the node's queue from `first` on. Returns what that adds to the smooth cost."""
    before = queues.entries[node, first - 1]
    old = queues.entries[node, queues.size[node]].smooth
    finish = before.finish
    family = signed(before.family)
    cost = before.cost
    smooth = before.smooth
    slope = before.slope
    for place in range(unsigned(first), unsigned(last + 1)):
        entry = queues.entries[unsigned(row), place]
        job = unsigned(entry.job)
        finish += setup_time(setups, node, family, signed(entry.family)) + queues.time[job, unsigned(node)]
        if queues.objective != MAKESPAN:
            own = order_cost(queues.objective, queues.terms[job], finish)
            cost = cost + own
            smooth = smooth + smoothed_cost(queues.objective, queues.terms[job], finish, own, near)
            if own > 0 and queues.objective != LATE:
                slope += queues.terms[job].weight
        entry.slope = slope
        entry.finish = finish
        entry.cost = cost
        entry.smooth = smooth
        family = signed(entry.family)
    if row == node:
        _accept(queues, node, row, first, last)
    return float(smooth - old)


@inlined
def _accept(queues: NodeQueues, node: int, row: int, first: int, last: int) -> None:
    queues.size[node] = last
    for place in range(first, last + 1):
        entry = queues.entries[node, place] = queues.entries[row, place]
        queues.node[entry.job] = node
        queues.place[entry.job] = place


@inlined
def _score(queues: NodeQueues) -> tuple[float, int]:
    value = 0.0
    makespan = 0
    for node in range(len(queues.size)):
        last = queues.entries[node, queues.size[node]]
        value = value + last.cost
        makespan = max(makespan, last.finish)
    return value, makespan


@kernel
def write_queues(queues: NodeQueues, solution: Solution) -> None:
    _write(queues, solution)


@called
def _write(queues: NodeQueues, solution: Solution) -> None:
    index = 0
    for node in range(len(queues.size)):
        for entry in queues.entries[node, 1 : queues.size[node] + 1]:
            job = solution.order[index] = entry.job
            solution.node[job] = node
            solution.finish[job] = entry.finish
            solution.start[job] = entry.finish - queues.time[job, node]
            index = index + 1
