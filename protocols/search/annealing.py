"""Annealing by sweeps, which try a move for every job at a cost that does not grow with the graph.

A sweep passes the jobs in order of time. Behind it the heads are fresh, and ahead of it the last sweep's
tails still hold, so the longest path through a job is known exactly for any place near the front. The job
goes where that path is shortest, give or take a random margin. The next sweep runs through the mirror
image, and the heads just found are its tails. Jobs off the critical path gain slack by the same rule.
"""

from typing import NamedTuple

import numpy as np

from bidspan.protocols.draws import derive
from bidspan.protocols.search.graph import (
    Records,
    ScheduleGraph,
    Slots,
    after,
    before,
    copy_out,
    link,
    put,
    ready_on,
    rest_after,
    time_on,
    unlink,
)
from bidspan.protocols.search.metropolis import allowed_rise_from_bits
from bidspan.protocols.search.moves import (
    BEHIND,
    JobOnNode,
    added_time_cost,
    assignment_to,
    draw_option,
    place_ahead,
    place_behind,
    swap_change,
)
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Floats, Indices, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import NEVER, Options


class SweepBuffers(NamedTuple):
    """`trail` lists the slots as a sweep times them, some more than once; the last entry counts."""

    trail: Slots
    buckets: Indices


class AnnealingParameters(NamedTuple):
    """A job's path may grow by `temperature` ticks on average, and by the `slack_share` of its slack.

    Both are multiplied by `cooling` after each sweep. A tick of the job's own time costs its node's
    entry in `prices`.
    """

    temperature: float
    slack_share: float
    cooling: float
    prices: Floats


def new_buffers(graph: ScheduleGraph) -> SweepBuffers:
    jobs = len(graph.order) // 2
    return SweepBuffers(np.zeros((BEHIND + 1) * jobs, np.uint32), np.zeros(jobs + 2, np.int32))


@kernel
def anneal(
    graph: ScheduleGraph,
    options: Options,
    buffers: SweepBuffers,
    best: Solution,
    parameters: AnnealingParameters,
    sweeps: int,
    goal: int,
    key: int,
) -> int:
    """Sweep to and fro, keeping the best schedule in `best`, and return the number of sweeps made.

    `sweeps` is odd, so that the last one runs forwards and leaves the heads fresh.
    """
    temperature, slack_share, cooling, prices = parameters
    shortest = NEVER
    makespan = signed(0)
    for sweep in range(sweeps):
        mirror = sweep & 1
        parameters = AnnealingParameters(temperature, slack_share, cooling, prices)
        length = _sweep(graph, options, buffers.trail, mirror, parameters, makespan, derive(key, sweep))
        makespan = _sort_by_finish(graph, buffers, length, mirror)
        if not mirror and makespan < shortest:
            shortest = makespan
            copy_out(graph, best)
            if makespan <= goal:
                return sweep + 1
        temperature = temperature * cooling
        slack_share = slack_share * cooling
    return sweeps


@inlined
def _sweep(
    graph: ScheduleGraph,
    options: Options,
    trail: Slots,
    mirror: int,
    parameters: AnnealingParameters,
    makespan: int,
    key: int,
) -> int:
    """Try to move each job, and time it. The cursors mark the front. Returns the length of the trail."""
    slots = graph.slots
    jobs = len(graph.order) >> 1
    length = signed(0)
    for node in range(len(graph.cursor)):
        graph.cursor[node] = graph.rings + 2 * node + mirror
    for place in range(mirror * jobs, (mirror + 1) * jobs):
        job = last = signed(graph.order[place])
        slots[job].ready = ready_on(graph, job, signed(slots[job].node))
        _seal_predecessors(graph, job)
        while graph.transfers and slots[after(slots, last)].deferred:
            last = after(slots, last)
            slots[last].deferred = False
        if last == job:  # One that others wait for stays where it is.
            last, swapped = _try_move(graph, options, job, parameters, makespan, derive(key, place))
            if swapped >= 0:
                length = _advance(graph, swapped, swapped, trail, length)
        if last >= 0:
            length = _advance(graph, job, last, trail, length)
    return length


@inlined
def _try_move(
    graph: ScheduleGraph,
    options: Options,
    job: int,
    parameters: AnnealingParameters,
    makespan: int,
    draw: int,
) -> tuple[int, int]:
    """Try the job on a random node, and move it if the Metropolis rule accepts that.

    Returns the new front of its node (-1 if it is deferred), and the job that it has swapped with (or -1).
    """
    slots = graph.slots
    home = signed(graph.slots[job].node)
    node, time = draw_option(graph, options, job, draw)
    moved = assignment_to(graph, job, node, time)
    front = signed(graph.cursor[node])
    path = max(slots[slots[job].before].finish, slots[job].ready) + slots[job ^ 1].finish
    slack = max(0, makespan - path)
    allowed = allowed_rise_from_bits(parameters.temperature, draw) + parameters.slack_share * slack
    allowed -= added_time_cost(slots, job, moved, parameters.prices)

    anchor, shortest = place_behind(slots, job, front, moved)
    ahead = False
    if graph.transfers and node != home and moved.ready + time + moved.tail < min(shortest, path + allowed):
        later, later_path = place_ahead(graph, job, front, moved)
        if later_path < shortest:
            anchor = later
            shortest = later_path
            ahead = True
    time_at_home = -1 if node == home or slots[front].sealed else time_on(options, front >> 1, home)
    if time_at_home >= 0:
        other_moved = assignment_to(graph, front, home, time_at_home)
        change = swap_change(slots, job, moved, front, other_moved, path)
        change_with_cost = change + added_time_cost(slots, front, other_moved, parameters.prices)
        if change_with_cost < min(shortest - path, allowed):
            anchor = before(slots, front)
            _requeue(slots, front, before(slots, job), other_moved)
            _requeue(slots, job, anchor, moved)
            return job, front
    if shortest - path >= allowed:
        return job, -1
    _requeue(slots, job, anchor, moved)
    if ahead:
        _defer(slots, job, front)
        return -1, -1
    return (job if anchor == front else front), -1


@inlined
def _seal_predecessors(graph: ScheduleGraph, job: int) -> None:
    """Once a successor is passed, a job's tail is out of date, and it must stay as it is for this sweep."""
    graph.slots[job].sealed = False
    while True:
        graph.slots[graph.edges[job].source].sealed = True
        job = signed(graph.edges[job].next)
        if job == 0:
            return


@inlined
def _requeue(slots: Records, job: int, anchor: int, moved: JobOnNode) -> None:
    unlink(slots, job)
    link(slots, job, anchor, moved.time)
    slots[job].ready = moved.ready
    slots[job ^ 1].ready = moved.tail


@inlined
def _defer(slots: Records, job: int, front: int) -> None:
    """A job placed ahead of the front is timed along with the one before it. Update the tails up to there."""
    slots[job].deferred = True
    slots[job].place = slots[slots[job].before].place
    while job != front:
        slots[job ^ 1].finish = max(slots[job ^ 1].ready, rest_after(slots, job)) + slots[job].time
        job = before(slots, job)


@inlined
def _advance(graph: ScheduleGraph, job: int, last: int, trail: Slots, length: int) -> int:
    """Time a node's queue from `job` to `last`, which becomes its front."""
    graph.cursor[graph.slots[job].node] = last
    while True:
        slot = graph.slots[job]
        slot.finish = max(graph.slots[slot.before].finish, slot.ready) + slot.time
        slot.place = length
        trail[length] = job
        length += 1
        if job == last:
            return length
        job = after(graph.slots, job)


@inlined
def _sort_by_finish(graph: ScheduleGraph, buffers: SweepBuffers, length: int, mirror: int) -> int:
    """Order the jobs by finish, and return the latest. A counting sort is stable, so it stays topological."""
    slots = graph.slots
    trail, buckets = buffers
    jobs = 0
    makespan = 0
    for last in graph.cursor:
        makespan = max(makespan, slots[last].finish)
    scale = (len(buckets) - 2) / (makespan + 1)
    for bucket in range(len(buckets)):
        buckets[bucket] = 0
    for entry in range(length):
        job = signed(trail[entry])
        is_last_entry = slots[job].place == entry  # Added as 0 or 1, since a branch would be slower.
        trail[jobs] = job
        buckets[np.uint32(slots[job].finish * scale) + 1] += is_last_entry
        jobs += is_last_entry
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for entry in range(jobs):
        job = signed(trail[entry])
        own = np.uint32(slots[job].finish * scale)
        put(graph, job, mirror * jobs + buckets[own])
        buckets[own] += 1
    return makespan
