"""The kernels that plan the jobs which have not started: list scheduling, improved by local search.

Jobs are placed one after another, each on the node where its finish plus a penalty on its time is least. The
timing engine says where a job fits. Nothing binds until a job is due to start, so many variations are tried
and the cheapest plan stands: the last plan as it was, plans by upward rank as in HEFT, and plans in which one
job is moved forward and a few jobs choose their nodes again.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.running.limits import LimitBookings
from bidspan.scenarios.support.arrays import Flags, Floats, Integers, signed
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.capacities import clear_profiles, hold, room_from
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.engine import Bookings, Constraints, book, clear_bookings, earliest_fit
from bidspan.scenarios.timing.graph import NEVER, Graph
from bidspan.scenarios.timing.timeline import inputs_ready

# A job's states, in an order that comparisons rely on.
OPEN = 0
IN_DOUBT = 1
"""It may still be running on a node that was lost."""
ASSIGNED = 2
DONE = 3
DROPPED = 4
"""It has failed, follows a job that has, or is not wanted."""

NO_NODE = -1
LOOK_AHEAD = 256
"""How many jobs a plan covers, apart from ready ones that keep the nodes busy."""
SPARE_READY_JOBS = 16
TIME_PENALTIES = (0.5, 0.0, 2.0, 6.0)
"""Those of the plans by rank. A high one sends each job to the node that is quickest at it."""
MEAN_FINISH_WEIGHT = 0.2
WORK_WEIGHT = 0.3
"""A plan's cost is its makespan plus these times its mean finish and its work per core.

Of two plans with one makespan, that prefers the one which leaves more room for delays.
"""
MOVE_CHANCE = 0.6
"""The share of the random variations that move a job forward."""


class Outlook(NamedTuple):
    """What has happened and what is planned, by job and in ticks."""

    state: Integers
    runs: Any
    """Node, start and finish: measured once DONE, else expected. An assigned job that waits starts NEVER."""
    time: Integers
    """Jobs x nodes: the time to plan with, or NEVER where the job must not go."""
    tail: Floats
    """The longest path that follows the job."""
    last_node: Integers
    """Its node in the best plan so far, or NO_NODE."""
    last_start: Integers
    """Its start in the last plan that covered it, or NEVER."""


class PlanVariation(NamedTuple):
    """The jobs from place `first` to before `end` choose their nodes again; the others keep theirs.

    A `key` other than 0 adds noise to those choices, and an even one drives the first job off its node.
    """

    first: int
    end: int
    time_penalty: float
    key: int


@kernel
def find_tails(graph: Graph, time: Floats, now: int, tail: Floats) -> None:
    """Fill `tail`, given as zeros, with the longest path that follows each job through released jobs."""
    inputs = graph.predecessors
    for job in graph.order[::-1]:
        if graph.release[job] <= now:
            for edge in range(inputs.start[job], inputs.start[job + 1]):
                source = inputs.job[edge]
                lag = delay(graph.pace, inputs.load[edge], 0, 0)
                tail[source] = max(tail[source], lag + time[job] + tail[job])


@kernel
def select_jobs(
    graph: Graph,
    outlook: Outlook,
    selected: Integers,
    is_selected: Flags,
    ready_jobs: Integers,
    cores: int,
    by_rank: Integers,
    now: int,
) -> int:
    """Fill `selected` with the jobs to plan, by rank, and return their number.

    They are the first LOOK_AHEAD open jobs, and enough ready ones that no node need be idle. `is_selected`,
    by job, and `ready_jobs`, by node, are scratch space.
    """
    inputs = graph.predecessors
    nodes = len(ready_jobs)
    for node in range(nodes):
        ready_jobs[node] = 0
    enough = cores + SPARE_READY_JOBS
    nodes_short_of_work = nodes
    count = 0
    for job in by_rank:
        if count >= LOOK_AHEAD and not nodes_short_of_work:
            break
        if outlook.state[job] != OPEN or graph.release[job] > now:
            continue
        ready = True
        wanted = count < LOOK_AHEAD and _has_node(outlook, job)
        for edge in range(inputs.start[job], inputs.start[job + 1]):
            source = inputs.job[edge]
            ready &= outlook.state[source] == DONE
            if outlook.state[source] < ASSIGNED:
                wanted &= is_selected[source]
                # So that sorting by the last starts keeps every job behind its predecessors.
                outlook.last_start[job] = max(outlook.last_start[job], outlook.last_start[source])
        if ready:
            for node in range(nodes):
                if outlook.time[job, node] < NEVER and ready_jobs[node] < enough:
                    wanted = True
                    ready_jobs[node] += 1
                    if ready_jobs[node] == enough:
                        nodes_short_of_work -= 1
        if wanted:
            is_selected[job] = True
            selected[count] = job
            count += 1
    for place in range(count):
        is_selected[selected[place]] = False
    return count


@inlined
def _has_node(outlook: Outlook, job: int) -> bool:
    for node in range(outlook.time.shape[1]):  # noqa: SIM110 (kernels cannot call `any`)
        if outlook.time[job, node] < NEVER:
            return True
    return False


@kernel
def plan_ahead(
    graph: Graph,
    constraints: Constraints,
    bookings: Bookings,
    limits: LimitBookings,
    outlook: Outlook,
    order: Integers,
    may_reorder: bool,
    assigned: Integers,
    in_doubt: Integers,
    by_rank: Integers,
    best_order: Integers,
    now: int,
    tries: int,
    key: int,
) -> None:
    """Plan the jobs `by_rank` around the `assigned` ones, and leave the best of so many tries in `outlook`.

    `best_order` has the same jobs in the order of the last plan, and is updated. `order` is scratch space.
    """
    count = len(by_rank)
    order = order[:count]
    least_cost = np.inf
    for attempt in range(tries + 1):
        # The extra last attempt repeats the best plan, which brings its times back into the outlook.
        is_last = attempt == tries
        is_by_rank = not is_last and (tries == 1 or 0 < attempt <= len(TIME_PENALTIES))
        for place in range(count):
            order[place] = by_rank[place] if is_by_rank else best_order[place]
        if is_by_rank:
            variation = PlanVariation(0, count, TIME_PENALTIES[max(attempt - 1, 0)], 0)
        elif attempt == 0 or is_last:
            variation = PlanVariation(0, 0, TIME_PENALTIES[0], 0)
        else:
            variation = _vary_at_random(graph, order, may_reorder, derive(derive(key, -1), attempt))
        _book_assigned(constraints, bookings, outlook, assigned, now)
        clear_profiles(limits.capacities, limits.profiles, 0)
        for holders in (assigned, in_doubt):
            _hold_from_now(limits, outlook, holders, now)
        cost = _place_all(graph, constraints, bookings, limits, outlook, order, variation, now)
        if cost <= least_cost:
            least_cost = cost
            for place, job in enumerate(order):
                best_order[place] = job
                outlook.last_node[job] = outlook.runs[job].node


@called
def start_on(constraints: Constraints, bookings: Bookings, job: int, node: int, ready: int, time: int) -> int:
    """The engine's earliest start, compiled once for all callers. Nodes of a run have no breaks."""
    return earliest_fit(constraints, bookings, 0, job, node, ready, time)[0]


@called
def book_on(constraints: Constraints, bookings: Bookings, job: int, node: int, start: int, end: int) -> None:
    book(constraints, bookings, 0, job, node, start, end)


@inlined
def _book_assigned(
    constraints: Constraints, bookings: Bookings, outlook: Outlook, assigned: Integers, now: int
) -> None:
    """Empty the bookings, and book each assigned job up to its expected finish, which is set here.

    One that has overrun is expected to overrun as much again.
    """
    clear_bookings(constraints, bookings, 0)
    for job in assigned:
        run = outlook.runs[job]
        time = outlook.time[job, run.node]
        start = now
        if run.start == NEVER:
            start = start_on(constraints, bookings, job, run.node, now, time)
            run.finish = start + time
        elif run.start + time > now:
            run.finish = run.start + time
        else:
            overrun = now - run.start - time
            run.finish = now + max(overrun, time // 20, 1)
        book_on(constraints, bookings, job, run.node, start, run.finish)


@called
def _hold_from_now(limits: LimitBookings, outlook: Outlook, jobs: Integers, now: int) -> None:
    """A node starts a job without asking, so even one that waits for a core holds what it needs."""
    for job in jobs:
        if limits.has_needs[job]:
            run = outlook.runs[job]
            _hold(limits, job * outlook.time.shape[1] + run.node, now, max(run.finish, now + 1))


@called
def _hold(limits: LimitBookings, pair: int, start: int, finish: int) -> None:
    hold(limits.capacities, limits.profiles, 0, pair, signed(0), start, finish)


@called
def _room_from(limits: LimitBookings, pair: int, start: int, time: int) -> int:
    return room_from(limits.capacities, limits.profiles, 0, pair, signed(0), start, time, start + time)


@inlined
def _vary_at_random(graph: Graph, order: Integers, may_reorder: bool, key: int) -> PlanVariation:
    """Pick a job, perhaps move it forward, and free a stretch of jobs from there. Most steps are small."""
    count = len(order)
    first = below(key, -2, count)
    if may_reorder and uniform(key, -3) < MOVE_CHANCE:
        first = _move_forward(graph, order, first, 1 + int(count * uniform(key, -4) ** 2))
    end = first + int(count ** uniform(key, -5))
    return PlanVariation(signed(first), signed(end), 4 * uniform(key, -6) ** 2, signed(key))


@inlined
def _move_forward(graph: Graph, order: Integers, place: int, places: int) -> int:
    """Move a job forward by so many places, or up to a predecessor, and return its new place."""
    inputs = graph.predecessors
    job = order[place]
    for _ in range(min(place, places)):
        for edge in range(inputs.start[job], inputs.start[job + 1]):
            if inputs.job[edge] == order[place - 1]:
                return place
        order[place] = order[place - 1]
        order[place - 1] = job
        place -= 1
    return place


@inlined
def _place_all(
    graph: Graph,
    constraints: Constraints,
    bookings: Bookings,
    limits: LimitBookings,
    outlook: Outlook,
    order: Integers,
    variation: PlanVariation,
    now: int,
) -> float:
    """Place the jobs in this order, and return the plan's cost."""
    nodes = outlook.time.shape[1]
    makespan = 0.0
    finishes = 0.0
    work = 0.0
    for place, job in enumerate(order):
        run = outlook.runs[job]
        last_node = outlook.last_node[job]
        may_stay = last_node != NO_NODE and outlook.time[job, last_node] < NEVER
        stays = may_stay and not variation.first <= place < variation.end
        least_score = np.inf
        for node in range(last_node if stays else 0, last_node + 1 if stays else nodes):
            time = outlook.time[job, node]
            if time == NEVER:
                continue
            penalised_time = time * (1 + variation.time_penalty)
            if variation.key and not stays:
                penalised_time += 0.5 * time * uniform(variation.key, job * nodes + node)
                if variation.key % 2 == 0 and place == variation.first and node == last_node:
                    penalised_time += 100.0 * time
            ready = inputs_ready(graph.predecessors, graph.pace, outlook.runs, job, node, now)
            if ready + penalised_time >= least_score:
                continue
            while True:  # Until the node and the job's needs are free at one moment.
                start = start_on(constraints, bookings, job, node, ready, time)
                if not limits.has_needs[job]:
                    break
                ready = _room_from(limits, job * nodes + node, start, time)
                if ready == start:
                    break
            if start + penalised_time < least_score:
                least_score = start + penalised_time
                run.node = node
                run.start = start
                run.finish = start + time
        book_on(constraints, bookings, job, run.node, run.start, run.finish)
        if limits.has_needs[job]:
            _hold(limits, job * nodes + run.node, run.start, run.finish)
        makespan = max(makespan, run.finish + outlook.tail[job])
        finishes += run.finish
        work += constraints.capacities.job_cores[job] * float(run.finish - run.start)
    cores = constraints.capacities.cores.sum()
    return makespan + MEAN_FINISH_WEIGHT * finishes / len(order) + WORK_WEIGHT * work / cores


@kernel
def take_due(
    graph: Graph,
    outlook: Outlook,
    has_needs: Flags,
    is_waiting: Flags,
    lead: int,
    by_start: Integers,
    now: int,
) -> tuple[int, int]:
    """Move the jobs that are due to the front of `by_start`. Return their number, and when the next is due.

    A job is due if its inputs are there and it is planned to start within the `lead`. But none is queued
    ahead of one that is planned before it on its node: `is_waiting` notes the nodes that have such a job.
    A job that `has_needs` gets no lead, since only the dispatcher knows when they are free.
    """
    inputs = graph.predecessors
    for node in range(len(is_waiting)):
        is_waiting[node] = False
    count = 0
    next_due = NEVER
    for job in by_start:
        run = outlook.runs[job]
        ready = inputs_ready(inputs, graph.pace, outlook.runs, job, run.node, now)
        for edge in range(inputs.start[job], inputs.start[job + 1]):
            if outlook.state[inputs.job[edge]] != DONE:
                ready = NEVER
        gets_lead = lead > 0 and not is_waiting[run.node] and not has_needs[job]
        latest_start = now + lead if gets_lead else now
        if ready <= now and run.start <= latest_start:
            by_start[count] = job
            count += 1
            continue
        if ready > now:
            next_due = min(next_due, ready)
        elif gets_lead:
            next_due = min(next_due, run.start - lead // 2)
        is_waiting[run.node] = True
    return count, next_due
