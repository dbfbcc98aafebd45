"""The ovens' loads as a graph that can be changed, timed again where it has changed, and changed back.

A load lives in a *slot*, and the order of the slots is topological. Free slots lie between the loads, so a
new one finds room without moving others. The first slots hold an empty load for each node, which begins its
queue, and the last slot ends all queues. On a node that is no oven, each job is a load by itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.search.lists.annealing import Energy, smoothed_cost
from bidspan.protocols.search.plant.marks import NO_MARK, clear_marks, mark, new_marks, pop_lowest
from bidspan.protocols.search.plant.schedule_rows import FINISH, MODE, START
from bidspan.protocols.search.plant.sorting import sort_nearly_sorted
from bidspan.scenarios.support.arrays import Floats, Integers, rows, signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined
from bidspan.scenarios.timing.graph import NEVER, Graph, Options
from bidspan.scenarios.timing.objectives import Orders, order_cost
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import Setups, setup_time

NOTHING = -1
SLOTS_PER_LOAD = 4
_LOAD = np.dtype(
    [
        ("start", "i8"),
        ("finish", "i8"),
        ("busy", "i8"),  # Its time and its set-up.
        ("node", "i4"),
        ("family", "i4"),
        ("before", "i4"),
        ("after", "i4"),
        ("first_job", "i4"),  # NOTHING in a free slot.
        ("slot", "i4"),  # In a saved copy, where it belongs.
    ]
)
_JOB = np.dtype([("finish", "i8"), ("slot", "i4"), ("next_job", "i4"), ("option", "i4"), ("number", "i4")])
_TRAITS = np.dtype([("size", "f8"), ("kind", "i4"), ("ended_order", "i4")])
_COUNTERS = np.dtype(
    [(name, "i8") for name in ("saved_loads", "saved_jobs", "lowest", "last_sooner", "busy")]
)


class LoadRules(NamedTuple):
    """What stays as it is. A job's `traits` name the order that it ends, or NOTHING."""

    graph: Graph
    options: Options
    setups: Setups
    orders: Orders
    traits: Any
    room: Floats
    """For each node, the size of its loads; 0 unless it is an oven."""


class LoadGraph(NamedTuple):
    """Each record is saved before it changes. The marked slots are to be timed again.

    Of the `counters`, `lowest` is the first marked slot, and `last_sooner` the last that may end sooner.
    """

    loads: Any
    jobs: Any
    saved_loads: Any
    saved_jobs: Any
    marks: Integers
    counters: Any
    by_start: Integers


def new_load_rules(problem: Problem, plant: Plant) -> LoadRules:
    orders = problem.constraints.orders
    traits = np.zeros(problem.jobs, _TRAITS)
    traits["size"] = plant.jobs["size"]
    traits["kind"] = plant.jobs["load_kind"]
    traits["ended_order"] = NOTHING
    traits["ended_order"][orders.job] = rows(orders.start)
    room = plant.batch * (1 + 1e-12)
    return LoadRules(problem.graph, problem.options, problem.constraints.setups, orders, traits, room)


def new_load_graph(problem: Problem) -> LoadGraph:
    slots = problem.nodes + SLOTS_PER_LOAD * (problem.jobs + 1) + 1
    most_saved = 16 * problem.jobs + 64
    return LoadGraph(
        loads=np.zeros(slots, _LOAD),
        jobs=np.zeros(problem.jobs, _JOB),
        saved_loads=np.zeros(most_saved, _LOAD),
        saved_jobs=np.zeros(most_saved, _JOB),
        marks=new_marks(slots),
        counters=np.zeros(1, _COUNTERS),
        by_start=np.arange(problem.jobs),
    )


@called
def lay_out(rules: LoadRules, state: LoadGraph, schedule: Integers) -> None:
    """Build the graph from a schedule's rows of options, starts and finishes. Slots go by start."""
    loads = state.loads
    nodes = len(rules.room)
    end = len(loads) - 1
    sort_nearly_sorted(state.by_start, schedule[START])
    for load in loads:
        load.first_job = NOTHING
    for node in range(nodes):
        loads[node].node = node
        loads[node].family = rules.setups.initial[node]
        loads[node].start = -1
        loads[node].after = end
        loads[node].before = node  # Here, the last load of the node so far.
    loads[end].start = NEVER
    slot = nodes - 1
    for number in state.by_start:
        node = rules.options.node[schedule[MODE, number]]
        latest = signed(loads[node].before)
        if loads[latest].start != schedule[START, number]:
            slot += SLOTS_PER_LOAD
            load = loads[slot]
            load.node = node
            load.family = rules.setups.family[number]
            load.start = schedule[START, number]
            load.finish = schedule[FINISH, number]
            load.busy = load.finish - load.start
            load.busy += setup_time(
                rules.setups, signed(node), signed(loads[latest].family), signed(load.family)
            )
            load.before = latest
            load.after = end
            loads[latest].after = slot
            loads[node].before = slot
            latest = slot
        job = state.jobs[number]
        job.option = schedule[MODE, number]
        job.finish = schedule[FINISH, number]
        job.slot = latest
        job.next_job = loads[latest].first_job
        loads[latest].first_job = number


@inlined
def write_schedule(state: LoadGraph, schedule: Integers) -> None:
    for number in range(len(state.jobs)):
        job = state.jobs[number]
        schedule[MODE, number] = job.option
        schedule[START, number] = state.loads[unsigned(job.slot)].start
        schedule[FINISH, number] = job.finish


@inlined
def keep_changes(state: LoadGraph) -> None:
    counters = state.counters[0]
    counters.saved_loads = 0
    counters.saved_jobs = 0
    counters.lowest = len(state.loads)
    counters.last_sooner = 0
    counters.busy = 0


@inlined
def undo_changes(state: LoadGraph) -> None:
    counters = state.counters[0]
    for index in range(counters.saved_loads - 1, -1, -1):
        saved = state.saved_loads[unsigned(index)]
        state.loads[unsigned(saved.slot)] = saved
    for index in range(counters.saved_jobs - 1, -1, -1):
        saved = state.saved_jobs[unsigned(index)]
        state.jobs[unsigned(saved.number)] = saved
    clear_marks(state.marks)
    keep_changes(state)


@inlined
def _changing_load(state: LoadGraph, slot: int) -> Any:
    counters = state.counters[0]
    load = state.loads[unsigned(slot)]
    state.saved_loads[unsigned(counters.saved_loads)] = load
    state.saved_loads[unsigned(counters.saved_loads)].slot = slot
    counters.saved_loads += 1
    return load


@inlined
def _changing_job(state: LoadGraph, number: int) -> Any:
    counters = state.counters[0]
    job = state.jobs[unsigned(number)]
    state.saved_jobs[unsigned(counters.saved_jobs)] = job
    state.saved_jobs[unsigned(counters.saved_jobs)].number = number
    counters.saved_jobs += 1
    return job


@inlined
def _mark_changed(state: LoadGraph, slot: int) -> None:
    if slot < len(state.loads) - 1:
        counters = state.counters[0]
        mark(state.marks, slot)
        counters.lowest = min(counters.lowest, slot)
        counters.last_sooner = max(counters.last_sooner, slot)


@called
def take_job(state: LoadGraph, number: int) -> None:
    """Take a job out of its load. A load that is left empty stays in its queue until `close_load`."""
    job = state.jobs[number]
    slot = signed(job.slot)
    _mark_changed(state, slot)
    other = signed(state.loads[slot].first_job)
    if other == number:
        _changing_load(state, slot).first_job = job.next_job
        return
    while state.jobs[other].next_job != number:
        other = signed(state.jobs[other].next_job)
    _changing_job(state, other).next_job = job.next_job


@called
def put_job(state: LoadGraph, number: int, option: int, slot: int) -> None:
    load = _changing_load(state, slot)
    job = _changing_job(state, number)
    job.option = option
    job.slot = slot
    job.next_job = load.first_job
    load.first_job = number
    _mark_changed(state, slot)


@inlined
def set_family(state: LoadGraph, slot: int, family: int) -> None:
    _changing_load(state, slot).family = family
    _mark_changed(state, signed(state.loads[slot].after))


@called
def close_load(state: LoadGraph, slot: int) -> None:
    """Take the load out of its queue if it is empty."""
    load = state.loads[slot]
    if load.first_job == NOTHING:
        state.counters[0].busy -= load.busy
        _changing_load(state, signed(load.before)).after = load.after
        _changing_load(state, signed(load.after)).before = load.before
        _mark_changed(state, signed(load.after))


@called
def open_load(state: LoadGraph, before: int, family: int, low: int, high: int) -> int:
    """Queue an empty load behind another, in a free slot between `low` and `high`. Returns it, or NOTHING."""
    after = signed(state.loads[before].after)
    low = max(low, before)
    high = min(high, after)
    for slot in range(low + 1, high):
        if state.loads[slot].first_job == NOTHING:
            load = _changing_load(state, slot)
            load.node = state.loads[before].node
            load.family = family
            load.before = before
            load.after = after
            load.start = -1
            load.finish = -1
            load.busy = 0
            _changing_load(state, before).after = slot
            _changing_load(state, after).before = slot
            _mark_changed(state, after)
            return slot
    return NOTHING


@inlined
def time_again(rules: LoadRules, state: LoadGraph, weights: Energy, allowed: float) -> tuple[float, float]:
    """Time the marked loads and all that follows from them. Returns the rise of the energy and of the cost.

    It gives up, with an infinite rise, once the energy is up by more than is `allowed` and cannot fall again.
    """
    counters = state.counters[0]
    rise = weights.time_weight * counters.busy
    cost = 0.0
    slot = counters.lowest
    while True:
        slot = pop_lowest(state.marks, slot)
        if slot == NO_MARK:
            return rise, cost
        if slot > counters.last_sooner and rise > allowed:
            return math.inf, cost
        load = state.loads[unsigned(slot)]
        if load.first_job == NOTHING:
            continue
        rise += weights.time_weight * _time_load(rules, state, slot)
        number = signed(load.first_job)
        while number != NOTHING:
            former = state.jobs[unsigned(number)].finish
            order = rules.traits[unsigned(number)].ended_order
            if load.finish != former:
                _end_job(rules, state, number, load.finish)
            if load.finish != former and order != NOTHING:
                objective = rules.orders.objective
                terms = rules.orders.terms[unsigned(order)]
                old = order_cost(objective, terms, former)
                new = order_cost(objective, terms, load.finish)
                cost += new - old
                rise += weights.cost_weight * smoothed_cost(objective, terms, load.finish, new, weights.near)
                rise -= weights.cost_weight * smoothed_cost(objective, terms, former, old, weights.near)
            number = signed(state.jobs[unsigned(number)].next_job)


@inlined
def _time_load(rules: LoadRules, state: LoadGraph, slot: int) -> int:
    """Start the load as early as it can. Returns by how much longer it now keeps its node busy."""
    jobs = state.jobs
    inputs = rules.graph.predecessors
    load = _changing_load(state, slot)
    before = state.loads[unsigned(load.before)]
    setup = setup_time(rules.setups, signed(load.node), signed(before.family), signed(load.family))
    start = before.finish + setup
    time = 0
    number = signed(load.first_job)
    while number != NOTHING:
        start = max(start, rules.graph.release[unsigned(number)])
        for edge in range(inputs.start[unsigned(number)], inputs.start[unsigned(number + 1)]):
            start = max(start, jobs[unsigned(inputs.job[unsigned(edge)])].finish)
        time = max(time, rules.options.time[unsigned(jobs[unsigned(number)].option)])
        number = signed(jobs[unsigned(number)].next_job)
    if start + time != load.finish and load.after < len(state.loads) - 1:
        _mark_follower(state, signed(load.after), start + time < load.finish)
    former_busy = load.busy
    load.start = start
    load.finish = start + time
    load.busy = time + setup
    return int(load.busy - former_busy)


@inlined
def _end_job(rules: LoadRules, state: LoadGraph, number: int, finish: int) -> None:
    """Give the job a new finish, and mark the loads whose start that can change."""
    outputs = rules.graph.successors
    job = _changing_job(state, number)
    for edge in range(outputs.start[unsigned(number)], outputs.start[unsigned(number + 1)]):
        waiting = signed(state.jobs[unsigned(outputs.job[unsigned(edge)])].slot)
        if max(finish, job.finish) >= state.loads[unsigned(waiting)].start:
            _mark_follower(state, waiting, finish < job.finish)
    job.finish = finish


@inlined
def _mark_follower(state: LoadGraph, slot: int, may_end_sooner: bool) -> None:
    mark(state.marks, slot)
    if may_end_sooner:
        state.counters[0].last_sooner = max(state.counters[0].last_sooner, slot)
