"""From a list of jobs and a node for each to the earliest timetable, under every rule of the model.

Jobs are timed in the order of the list, which respects the dependencies. A node of one core runs its jobs in
that order, except that without set-ups and calendars a job takes the node's latest gap if it fits there.
Cores and resources are taken at the first moment that has room, which may lie before jobs higher up in the
list. Listing an optimal schedule by its starts gives it back, or one as good.

The rules themselves are the engine's: the decoder only keeps each node's queue, and asks when a job fits.

A change to the list leaves all that is above it as it was, so decoding restarts from the first change.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Floats, Integers, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.capacities import (
    Capacities,
    Profiles,
    clear_profiles,
    hold,
    new_profiles,
    room_from,
)
from bidspan.scenarios.timing.delays import delay, delays_at, has_delays
from bidspan.scenarios.timing.engine import FREE, Constraints, fit_from, set_up_by
from bidspan.scenarios.timing.graph import Graph, Options
from bidspan.scenarios.timing.lookup import option_on
from bidspan.scenarios.timing.plans import has_calendars
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import Setups, setup_time

_SHORT_JOB = 24
"""Up to this many ticks for each job, profiles are kept tick by tick."""

# The sides of an Adjacency: as time runs, and with time reversed.
FORWARD = 0
BACKWARD = 1

# What a job last waited for. Its release counts as an input.
INPUT = 0
NODE = 1
CAPACITY = 2

RUN = np.dtype(
    [
        ("finish", "i8"),
        ("start", "i8"),
        ("time", "i8"),
        ("work", "i8"),  # Its time and its set-up.
        ("span", "i8"),  # The makespan of the list down to this job.
        ("busy", "i8"),  # The work of the list down to this job.
        ("node", "u4"),
        ("place", "u4"),  # In the list.
        ("cause", "i4"),  # The job that it waited for, under INPUT and NODE.
        ("wait", "i4"),
    ]
)
_NODE_STATE = np.dtype(
    [
        ("free", "i8"),  # When its last job ends.
        ("family", "i8"),
        ("gap", "i8"),  # Its latest idle gap.
        ("gap_end", "i8"),
        ("last", "i4"),  # Its last job, or -1.
        ("before_gap", "i4"),  # The job before that gap.
        ("single", "i4"),  # Whether it has one core.
        ("in_turn", "i4"),  # Whether it has several, and yet starts its jobs in the order of the list.
    ]
)
_LINK = np.dtype(
    [("release", "i8"), ("tail", "i8"), ("first", "u4"), ("end", "u4"), ("one", "u4"), ("more", "u4")]
)


class Adjacency(NamedTuple):
    """The graph as time runs and, in row BACKWARD, with time reversed.

    The inputs of job j come from `source[side, of[side, j].first : of[side, j].end]`. At least its `tail`
    passes between its finish and the end. Most jobs have one input without a delay, which is `one`; a job
    without any has a spare run that ends at 0. Only if there is `more` are its edges read.
    """

    of: Any
    source: Any
    load: Any
    pace: Floats
    delays: bool


class DecodedList(NamedTuple):
    """The list is `order`, and its first `past` jobs are fixed. `states` has one for each node.

    It is `plain` if there are only dependencies and nodes of one core.
    """

    order: Any
    runs: Any
    states: Any
    profiles: Profiles
    past: int
    plain: bool


def new_adjacency(problem: Problem) -> Adjacency:
    graph = problem.graph
    options = problem.options
    sides = graph.predecessors, graph.successors
    of = np.zeros((2, problem.jobs), _LINK)
    of["first"] = [side.start[:-1] for side in sides]
    of["end"] = [side.start[1:] for side in sides]
    of["release"][FORWARD] = of["tail"][BACKWARD] = graph.release
    _add_tails(graph, np.minimum.reduceat(options.time, options.start[:-1]), of)
    source = np.array([side.job for side in sides], np.uint32)
    load = np.stack([side.load for side in sides])
    delays = has_delays(load[0])
    count = of["end"] - of["first"]
    of["one"] = problem.jobs
    of["more"] = count > (0 if delays else 1)
    of["one"][count > 0] = source[np.nonzero(count)[0], of["first"][count > 0]]
    return Adjacency(of, source, load, np.stack((graph.pace, graph.pace.T)), delays)


def new_decoded_list(problem: Problem, constraints: Constraints, *, in_turn: bool = False) -> DecodedList:
    """With `in_turn`, no job overtakes another on a node, unless that has no limit to its cores."""
    states = np.zeros(problem.nodes, _NODE_STATE)
    capacities = constraints.capacities
    states["single"] = capacities.cores == 1
    states["in_turn"] = in_turn & (capacities.cores > 1)
    past = int(np.count_nonzero(constraints.jobs["fixed_start"] != FREE))
    local = has_calendars(constraints.calendars) or len(constraints.setups.entries) > 0
    plain = not (in_turn or local or len(capacities.pools)) and bool(states["single"].all())
    order = np.zeros(problem.jobs, np.uint32)
    runs = np.zeros(problem.jobs + 1, RUN)
    profiles = new_profiles(capacities, problem.options, horizon=0 if local else _short_horizon(problem))
    return DecodedList(order, runs, states, profiles, past, plain)


def _short_horizon(problem: Problem) -> int:
    """A tick that no timetable reaches, if jobs are so short that profiles are quicker tick by tick; or 0."""
    graph = problem.graph
    options = problem.options
    longest = np.maximum.reduceat(options.time, options.start[:-1]).sum(dtype=np.float64)
    begun_until = problem.constraints.jobs["fixed_finish"].max(initial=0)  # They may have taken any time.
    waits = (
        graph.release.max(initial=begun_until)
        + np.ceil(delays_at(graph.successors.load, graph.pace.max())).sum()
    )
    return int(longest + waits) + 1 if longest + waits <= _SHORT_JOB * problem.jobs else 0


@kernel
def _add_tails(graph: Graph, shortest: Integers, of: Any) -> None:
    """On each side, the longest path after each job, if all jobs take their `shortest` times."""
    for side in range(2):
        edges = graph.predecessors if side else graph.successors
        for index in range(len(shortest)):
            job = graph.order[index if side else len(shortest) - 1 - index]
            for other in edges.job[edges.start[job] : edges.start[job + 1]]:
                of[side, job].tail = max(of[side, job].tail, of[side, other].tail + shortest[other])


@kernel
def enter(decoded: DecodedList, options: Options, rules: Any, solution: Solution) -> None:
    """Take over a solution's list and nodes, yet to be timed."""
    for place in range(len(solution.order)):
        job = signed(solution.order[place])
        run = decoded.runs[job]
        node = signed(solution.node[job])
        decoded.order[place] = job
        run.place = place
        run.node = node
        run.time = options.time[option_on(options, job, node)]
        if place < decoded.past:
            run.start = rules[job].fixed_start
            run.finish = rules[job].fixed_finish
            run.wait = INPUT
            run.span = max(run.finish, decoded.runs[decoded.order[place - 1]].span if place else 0)


@inlined
def write_out(order: Any, runs: Any, solution: Solution) -> None:
    for place in range(len(order)):
        job = order[place]
        solution.order[place] = job
        solution.node[job] = runs[job].node
        solution.start[job] = runs[job].start
        solution.finish[job] = runs[job].finish


@inlined
def rewind(decoded: DecodedList, setups: Setups, capacities: Capacities, first: int) -> None:
    """Put nodes and resources into the state in which the first jobs of the list leave them."""
    order = decoded.order
    runs = decoded.runs
    states = decoded.states
    for node in range(len(states)):
        states[node].last = -1
        states[node].gap = 0
        states[node].gap_end = 0
    for place in range(first):
        states[runs[order[place]].node].last = order[place]
    for node in range(len(states)):
        state = states[node]
        if state.last >= 0 and state.single:
            state.free = runs[state.last].finish
            state.family = setups.family[state.last]
        else:
            state.free = runs[state.last].start if state.last >= 0 and state.in_turn else 0
            state.family = setups.initial[node]
    if len(capacities.pools):
        world = len(decoded.profiles.last) - 1
        clear_profiles(capacities, decoded.profiles, world)
        for place in range(first):
            job = signed(order[place])
            run = runs[job]
            hold(capacities, decoded.profiles, world, job, signed(run.node), run.start, run.finish)


@inlined
def decode(
    decoded: DecodedList,
    adjacency: Adjacency,
    constraints: Constraints,
    side: int,
    first: int,
    end: int,
    limit: int,
    pooled: bool,
    local: bool,
) -> tuple[int, bool]:
    """Time the places from `first` to `end`, after `rewind`.

    Returns the place that it has reached, and whether a job went into a gap, out of the list's order.
    It stops short at a job that takes the makespan beyond `limit`, and has then overwritten that job's times.
    Unless `pooled`, there are no capacities; unless `local`, nodes have no calendars and no set-ups.
    """
    order = decoded.order
    runs = decoded.runs
    of = adjacency.of[side]
    states = decoded.states
    source = adjacency.source[side]
    load = adjacency.load[side]
    pace = adjacency.pace[side]
    span = 0
    busy = 0
    filled = False
    world = len(decoded.profiles.last) - 1
    if first > (decoded.past if side else 0):
        span = runs[order[first - 1]].span
        busy = runs[order[first - 1]].busy
    for place in range(unsigned(first), unsigned(end)):
        job = order[place]
        run = runs[job]
        link = of[job]
        state = states[run.node]
        node = signed(run.node)
        time = run.time
        ready = max(link.release, runs[link.one].finish)
        cause = signed(link.one)
        if link.more:
            for edge in range(unsigned(link.first), unsigned(link.end)):
                sender = runs[source[edge]]
                arrival = sender.finish
                if adjacency.delays:
                    arrival += delay(pace, load[edge], signed(sender.node), node)
                cause = signed(source[edge]) if arrival > ready else cause
                ready = max(ready, arrival)
        free = state.free
        last = signed(state.last)
        setup = 0
        filling = False
        if local:
            family = signed(constraints.setups.family[job])
            setup = setup_time(constraints.setups, node, state.family, family)
            free = set_up_by(constraints.calendars, node, free, constraints.jobs[job].setup_release, setup)
            state.family = family
        elif max(ready, state.gap) + max(time, 1) <= state.gap_end:
            free = state.gap
            last = signed(state.before_gap)
            filling = True
        while True:
            start = max(ready, free)
            crowded = False
            finish = start + time
            if local:
                start, finish, crowded = fit_from(
                    constraints, decoded.profiles, world, signed(job), node, start, time
                )
            elif pooled and time:
                later = room_from(
                    constraints.capacities, decoded.profiles, world, signed(job), node, start, time, finish
                )
                crowded = later > start
                start = later
                finish = later + time
            if not (pooled and filling and finish > state.gap_end):
                break
            free = state.free
            last = signed(state.last)
            filling = False
        # Here and below, arithmetic on flags stands in for branches that would be hard to predict.
        queued = signed(free > ready)
        run.cause = cause + (last - cause) * queued  # The node's last job if it queued, else the input.
        run.wait = max(queued, CAPACITY * crowded)
        if pooled:
            hold(constraints.capacities, decoded.profiles, world, signed(job), node, start, finish)
        if filling:
            state.gap = finish
            state.before_gap = job
        elif not pooled or state.single:
            opens = -signed(start > free)  # All ones if the job leaves a gap, which becomes the latest.
            state.gap += (free - state.gap) & opens
            state.gap_end += (start - state.gap_end) & opens
            state.before_gap += (last - state.before_gap) & opens
            state.free = finish
            state.last = job
        elif state.in_turn:
            state.free = start
            state.last = job
        filled |= filling
        span = max(span, finish)
        busy = busy + time + setup
        run.start = start
        run.finish = finish
        run.span = span
        run.busy = busy
        run.work = time + setup
        if finish + link.tail > limit:
            return signed(place), filled
    return end, filled


@inlined
def _rank(run: Any) -> int:
    """By start, and jobs of length 0 first."""
    return int(2 * run.start + (run.time > 0))


@inlined
def sort_by_start(order: Any, runs: Any, first: int, end: int) -> None:
    """Put a timed part of the list into the order of its starts, and of finishes. Ties stay as they are."""
    for place in range(first + 1, end):
        job = order[unsigned(place)]
        hole = place
        rank = _rank(runs[job])
        while hole > first and _rank(runs[order[unsigned(hole - 1)]]) > rank:
            order[unsigned(hole)] = order[unsigned(hole - 1)]
            hole = hole - 1
        order[unsigned(hole)] = job
    span = 0
    busy = 0
    if first:
        span = runs[order[first - 1]].span
        busy = runs[order[first - 1]].busy
    for place in range(unsigned(first), unsigned(end)):
        run = runs[order[place]]
        span = max(span, run.finish)
        busy = busy + run.work
        run.place = place
        run.span = span
        run.busy = busy
