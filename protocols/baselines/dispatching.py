"""List schedulers for the wider model. Each job goes to the node on which its earliest fit ends first.

With fixed priorities the next job is the ready one that ranks highest: that is HEFT, CPOP, PEFT and EDD.
Min-min and ATC look at the node on which a ready job could end soonest, judging by its queue and set-ups.
Min-min takes that job. ATC (Vepsalainen and Morton 1987; with set-ups, Lee, Bhaskaran and Pinedo 1997) takes,
of the jobs that could start before then, the one with the most weight per time, less for slack and set-up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.baselines.heaps import Heaps, new_heaps, pop, push
from bidspan.scenarios.support.arrays import Floats, Indices, Integers, rows, signed
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.capacities import merge_steps
from bidspan.scenarios.timing.engine import (
    FREE,
    Bookings,
    Constraints,
    book,
    clear_bookings,
    earliest_fit,
    new_bookings,
    past_jobs,
)
from bidspan.scenarios.timing.graph import NEVER, Graph, Options, Plan
from bidspan.scenarios.timing.placing import ModeCosts
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import Setups, setup_time
from bidspan.scenarios.timing.timeline import RUN, as_plan, inputs_ready

PRIORITY = 0
MINMIN = 1
ATC = 2
SHORTLIST = 128
"""A node chooses among this many of its ready jobs, which are admitted by priority."""
_MERGE_EVERY = 256
_CANDIDATE = np.dtype([(name, np.int64) for name in ("job", "ready", "time")])
_NODE = np.dtype([(name, np.int64) for name in ("free", "family", "count", "soonest")])


class DispatchRule(NamedTuple):
    """An option costs its finish, plus its `penalty` if any, plus `time_weight` times its time and set-up.

    For ATC, a job's `priority` is minus its latest finish, and its index falls by a factor of e for each
    `slack` ticks until it must start and each `idle` ticks that the node sets up or waits for it.
    """

    kind: int
    priority: Floats
    penalty: Floats = np.zeros(0)
    log_weight: Floats = np.zeros(0)
    slack: float = 1.0
    idle: float = 1.0
    time_weight: float = 0.0


class _DispatchState(NamedTuple):
    """`waiting` counts a job's unplaced predecessors, and is -1 once it is placed.

    `ready` has one heap of jobs under fixed priorities, and otherwise a heap of options for each node.
    Min-min and ATC move those to the node's row of `shortlists`. A node's `soonest` is the first finish
    there, or -1 if that must be worked out again.
    """

    waiting: Integers
    ready: Heaps
    job_of: Indices
    nodes: Any
    shortlists: Any


def dispatch(problem: Problem, rule: DispatchRule) -> Plan:
    """Ties go to the job, or the node, that is listed first."""
    if problem.plant:  # In a plant every rule is a fixed priority.
        from bidspan.protocols.baselines.block_lists import place_by_priority  # Only plants need its kernels.

        costs = ModeCosts(float(rule.time_weight), rule.penalty)
        return place_by_priority(problem, problem.plant, rule.priority, costs)
    graph = problem.graph
    options = problem.options
    constraints = problem.constraints
    if rule.kind == PRIORITY:
        room = np.array([problem.jobs])
    else:
        room = np.bincount(options.node, minlength=problem.nodes)
    nodes = np.zeros(problem.nodes, _NODE)
    nodes["family"] = constraints.setups.initial
    nodes["soonest"] = NEVER
    shortlists = np.zeros((len(room), SHORTLIST), _CANDIDATE)
    queues = _DispatchState(
        np.diff(graph.predecessors.start), new_heaps(room), rows(options.start), nodes, shortlists
    )
    runs = np.zeros(problem.jobs, RUN)
    sequence = np.zeros(problem.jobs, np.int32)
    past = past_jobs(constraints, graph)
    sequence[: len(past)] = past
    _place_all(
        graph,
        options,
        constraints,
        rule,
        queues,
        new_bookings(constraints, options),
        runs,
        sequence,
        len(past),
    )
    return as_plan(runs)._replace(sequence=sequence)


@kernel
def _place_all(
    graph: Graph,
    options: Options,
    constraints: Constraints,
    rule: DispatchRule,
    queues: _DispatchState,
    bookings: Bookings,
    runs: Any,
    sequence: Indices,
    past: int,
) -> None:
    zero = len(bookings.last) - 1  # World 0 and heap 0; a literal would compile each helper once more.
    clear_bookings(constraints, bookings, zero)
    for job in range(len(runs)):
        if not queues.waiting[job] and constraints.jobs[job].fixed_start == FREE:
            _enqueue(options, rule, queues, job)
    for turn in range(len(runs)):
        if turn < past:
            job = signed(sequence[turn])
            run = runs[job]
            fixed = constraints.jobs[job]
            run.node = options.node[options.start[job]]
            run.start = fixed.fixed_start
            run.finish = fixed.fixed_finish
        else:
            if rule.kind == PRIORITY:
                job = pop(queues.ready, zero)
            else:
                job = _next_job(graph, options, constraints.setups, rule, queues, runs)
            run = runs[job]
            lowest = math.inf
            for option in range(options.start[job], options.start[job + 1]):
                node = signed(options.node[option])
                time = options.time[option]
                ready = inputs_ready(graph.predecessors, graph.pace, runs, job, node, graph.release[job])
                extra = rule.time_weight * time + (rule.penalty[option] if len(rule.penalty) else 0.0)
                if ready + time + extra < lowest:
                    start, finish, setup = earliest_fit(constraints, bookings, zero, job, node, ready, time)
                    extra += rule.time_weight * setup
                    if finish + extra < lowest:
                        lowest = finish + extra
                        run.node = node
                        run.start = start
                        run.finish = finish
        book(constraints, bookings, zero, job, run.node, run.start, run.finish)
        if (turn + 1) % _MERGE_EVERY == 0:
            merge_steps(constraints.capacities, bookings.profiles, zero)
        sequence[turn] = job
        queues.waiting[job] = -1
        state = queues.nodes[run.node]
        free = run.finish if constraints.capacities.cores[run.node] == 1 else run.start
        if free >= state.free:
            state.free = free
            state.family = constraints.setups.family[job]
            state.soonest = -1
        for edge in range(graph.successors.start[job], graph.successors.start[job + 1]):
            successor = signed(graph.successors.job[edge])
            queues.waiting[successor] -= 1
            if not queues.waiting[successor] and constraints.jobs[successor].fixed_start == FREE:
                _enqueue(options, rule, queues, successor)


@called
def _enqueue(options: Options, rule: DispatchRule, queues: _DispatchState, job: int) -> None:
    if rule.kind == PRIORITY:
        push(queues.ready, len(queues.ready.size) - 1, -rule.priority[job], job)
        return
    for option in range(options.start[job], options.start[job + 1]):
        node = signed(options.node[option])
        push(queues.ready, node, -rule.priority[job], option)
        if queues.nodes[node].count < SHORTLIST or queues.nodes[node].soonest == NEVER:
            queues.nodes[node].soonest = -1


@inlined
def _next_job(
    graph: Graph, options: Options, setups: Setups, rule: DispatchRule, queues: _DispatchState, runs: Any
) -> int:
    """A stale `soonest` errs on the early side, so only the least needs to be brought up to date."""
    while True:
        node = 0
        for other in range(len(queues.nodes)):
            node = other if queues.nodes[other].soonest < queues.nodes[node].soonest else node
        state = queues.nodes[node]
        listed = queues.shortlists[node]
        count = 0
        for index in range(state.count):  # Drop the jobs that have been placed.
            listed[count] = listed[index]
            count += queues.waiting[listed[index].job] == 0
        while count < SHORTLIST and queues.ready.size[node]:
            option = pop(queues.ready, node)
            job = signed(queues.job_of[option])
            if queues.waiting[job] == 0:
                entry = listed[count]
                count = count + 1
                entry.job = job
                entry.time = options.time[option]
                entry.ready = inputs_ready(
                    graph.predecessors, graph.pace, runs, job, node, graph.release[job]
                )
        believed = state.soonest
        state.count = count
        state.soonest = NEVER
        chosen = 0
        for entry in listed[:count]:
            finish = _start(setups, node, state, entry) + entry.time
            if (finish, entry.job) < (state.soonest, chosen):
                state.soonest = finish
                chosen = entry.job
        if state.soonest <= believed:
            if rule.kind == MINMIN:
                return chosen
            return _most_urgent(setups, rule, node, state, listed[:count], chosen)


@inlined
def _most_urgent(setups: Setups, rule: DispatchRule, node: int, state: Any, listed: Any, chosen: int) -> int:
    highest = -math.inf
    for entry in listed:
        start = _start(setups, node, state, entry)
        if start < state.soonest:
            slack = max(0.0, -rule.priority[entry.job] - entry.time - start)
            index = rule.log_weight[entry.job] - slack / rule.slack - (start - state.free) / rule.idle
            if index <= highest:  # The logarithm, which is slow, could only lower it.
                continue
            index -= math.log(max(entry.time, 1))
            if index > highest:
                highest = index
                chosen = entry.job
    return chosen


@inlined
def _start(setups: Setups, node: int, state: Any, entry: Any) -> int:
    setup = setup_time(setups, node, state.family, signed(setups.family[entry.job]))
    return int(max(entry.ready, state.free + setup))
