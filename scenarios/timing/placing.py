"""Placing one job under all rules of a plant, and taking it back.

This extends the engine's `earliest_fit` and `book` by crews, ovens and `next`. A job goes into the first idle
gap of its node in which it can be set up, staffed and done, and which leaves the same possible for the set-up
of the job behind. On an oven it may join a load instead.

`place` takes all steps. Bidders take them one by one: `ready_in_mode`, `fit_mode` and `book_fit`.

Numba compiles a helper again for each literal that it is given. So the one world's number, 0, is worked out
from the bookings, and a flag that never changes is written as a comparison.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.support.arrays import Floats, Integers, signed
from bidspan.scenarios.support.compiled import called, inlined
from bidspan.scenarios.timing.calendars import Calendars, start_for_finish, work_from
from bidspan.scenarios.timing.capacities import give_back, hold, room_from
from bidspan.scenarios.timing.engine import (
    FREE,
    Bookings,
    Constraints,
    book,
    calendar_for,
    first_after,
    fit_from,
    set_up_by,
    unbook,
)
from bidspan.scenarios.timing.graph import NEVER, Graph
from bidspan.scenarios.timing.people import (
    CrewRequest,
    Roster,
    Staff,
    book_stints,
    draft,
    draft_stints,
    is_hopeless,
    needs_crew,
    restore_stints,
    suspend_stints,
    unbook_stints,
)
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.setups import setup_time
from bidspan.scenarios.timing.ties import tie_limits
from bidspan.scenarios.timing.timeline import inputs_ready

NO_JOB = -1
BEST_MODE = -1
CHOICE = np.dtype(
    [
        ("mode", np.int64),  # One of the job's modes, or BEST_MODE for the one that then ends first.
        ("rotation", np.int64),  # See `CrewRequest`.
        ("delay", np.int64),  # How long it waits although it is ready.
    ]
)
"""What a search decides for each job, besides its place in the list."""
PLACED = np.dtype(
    [
        (name, np.int64)
        for name in (
            "mode",
            "node",
            "start",
            "finish",
            "is_placed",
            "not_before",  # Its earliest start and finish, once a longest wait has pushed it.
            "finish_not_before",
            "broken",  # By how many ticks it breaks a pin or a tie.
            "unstaffed",  # More than 0 if it was placed without a crew, since none could be found.
            "cause",  # The job that it last waited for, or NO_JOB.
            "setup",  # The set-up time that it has added to its node.
            "leader",  # The first job of its load; else itself.
            "first_stint",  # The stints that placing it has booked begin here.
            "setup_first",  # The stints of its set-up.
            "setup_end",
            "restaffed",  # The job behind it, if it has given that one's set-up new stints; else NO_JOB.
            "former_first",  # Those that the set-up had before.
            "former_end",
            "former_settled",  # The roster's `settled` before it was placed.
            "former_queued",  # Likewise its node's entry in `last_queued`.
        )
    ]
    + [("filled", np.float64)]  # For a leader, the size of its load.
)


class Floor(NamedTuple):
    """All that is booked: the nodes and resources, the people, and a PLACED record for each job.

    `last_queued` has for each node the last job that was placed there and has it as its `queue`, or NO_JOB.
    """

    bookings: Bookings
    roster: Roster
    runs: Any
    last_queued: Integers


class ModeCosts(NamedTuple):
    """A mode costs its finish, plus `time_weight` times its time and set-up, plus any `penalty`."""

    time_weight: float
    penalty: Floats
    """For each option; or empty."""


@inlined
def place(
    plant: Plant,
    constraints: Constraints,
    graph: Graph,
    floor: Floor,
    costs: ModeCosts,
    job: int,
    choice: Any,
) -> None:
    """Book the job as early as it fits. A pinned one fits from its pin on, whatever its inputs."""
    run = floor.runs[job]
    shared_node = node_shared_with(plant, floor.runs, job)
    first = plant.jobs[job].first_mode
    end = plant.jobs[job].end_mode
    chosen = choice.mode
    if chosen != BEST_MODE and shared_node in (-1, plant.modes[chosen].node):
        first = chosen
        end = chosen + 1
    # After all modes, the best is fitted once more unless it was the last, since its drafts must stand.
    best = BEST_MODE
    drafted = BEST_MODE
    lowest = math.inf
    for index in range(first, end + 1):
        is_repeat = index == end
        if is_repeat and best == drafted:
            break
        number = best if is_repeat else index
        mode = plant.modes[number]
        if number == BEST_MODE or shared_node not in (-1, mode.node):
            continue
        ready = ready_in_mode(plant, constraints, graph, floor.runs, job, mode, choice.delay)
        ahead = floor.last_queued[mode.node] if plant.jobs[job].queue == mode.node else NO_JOB
        is_held_up = ahead != NO_JOB and floor.runs[ahead].start > ready
        if is_held_up:
            ready = floor.runs[ahead].start
        extra = costs.time_weight * mode.time
        if len(costs.penalty):
            extra += min(costs.penalty[mode.option], NEVER)
        if ready + mode.time + extra >= lowest and not is_repeat:
            continue
        fit_mode(plant, constraints, floor, job, mode, choice.rotation, ready)
        if is_held_up and run.cause == NO_JOB:
            run.cause = ahead
        drafted = number
        cost = run.finish + extra + costs.time_weight * run.setup
        if run.start != NEVER and cost < lowest:
            lowest = cost
            best = number
    run.broken = 0
    run.unstaffed = 0
    if best == BEST_MODE:
        best = plant.jobs[job].first_mode
        give_up(floor, job, plant.modes[best].time)
    run.mode = best
    run.node = plant.modes[best].node
    book_fit(plant, constraints, floor, job)


@inlined
def place_past(plant: Plant, constraints: Constraints, floor: Floor, job: int) -> None:
    """Book a fixed job of a replan as it was, with its crew. These come first, in order of start."""
    run = floor.runs[job]
    run.mode = plant.jobs[job].first_mode
    run.node = plant.modes[run.mode].node
    begin_fit(floor, job)
    run.broken = 0
    run.unstaffed = 0
    run.start = constraints.jobs[job].fixed_start
    run.finish = constraints.jobs[job].fixed_finish
    crew: Integers = plant.past_crew
    for row in range(len(crew)):
        if crew[row, 0] == job:
            is_setup = crew[row, 3] <= run.start
            draft(floor.roster, job, crew[row, 1], crew[row, 2], crew[row, 3], is_setup)
            run.setup_end += is_setup
    book_fit(plant, constraints, floor, job)


@inlined
def take_back(plant: Plant, constraints: Constraints, floor: Floor, job: int) -> None:
    """Undo the placing of the job, which must be the last one placed."""
    run = floor.runs[job]
    run.is_placed = False
    world = len(floor.bookings.last) - 1
    floor.roster.counters[0].settled = run.former_settled
    floor.last_queued[run.node] = run.former_queued
    unbook_stints(floor.roster, run.first_stint)
    if run.restaffed != NO_JOB:
        restore_stints(floor.roster, run.former_first, run.former_end)
        floor.runs[run.restaffed].setup_first = run.former_first
        floor.runs[run.restaffed].setup_end = run.former_end
    if run.leader == job:
        unbook(constraints, floor.bookings, world, job, run.node, run.start, run.finish)
    else:
        floor.runs[run.leader].filled -= plant.jobs[job].size
        give_back(
            constraints.capacities, floor.bookings.profiles, world, job, run.node, run.start, run.finish
        )


@inlined
def job_before(floor: Floor, job: int) -> int:
    """The job before this one on its node, which has one core; or NO_JOB."""
    node = floor.runs[job].node
    slots = floor.bookings.slots[0]
    slot = floor.bookings.last[0, node] - 1
    while slots[slot].job != job:
        slot -= 1
    return NO_JOB if slot - 1 == floor.bookings.first[node] else int(slots[slot - 1].job)


@inlined
def earliest_times(
    plant: Plant, constraints: Constraints, graph: Graph, runs: Any, job: int, node: int
) -> tuple[int, int]:
    """The earliest start and the earliest finish that the job's release, dependencies and ties allow."""
    ready = inputs_ready(graph.predecessors, graph.pace, runs, job, node, graph.release[job])
    start, finish = tie_limits(plant.incoming, constraints.calendars, graph.pace, runs, job, node)
    return max(ready, start), finish


@inlined
def node_shared_with(plant: Plant, runs: Any, job: int) -> int:
    """The node of a placed job with which this one must share its node, or -1."""
    other = plant.jobs[job].same_node
    while other != job:
        if runs[other].is_placed:
            return int(runs[other].node)
        other = plant.jobs[other].same_node
    return -1


@inlined
def ready_in_mode(
    plant: Plant, constraints: Constraints, graph: Graph, runs: Any, job: int, mode: Any, delay: int
) -> int:
    """The moment from which to fit the job: its pin, or what its inputs, pushes and the `delay` allow."""
    if plant.jobs[job].pin != FREE:
        return int(plant.jobs[job].pin)
    start, finish = earliest_times(plant, constraints, graph, runs, job, mode.node)
    finish = max(finish, runs[job].finish_not_before)
    if finish:
        calendar = calendar_for(constraints, job, mode.node)
        start = max(start, start_for_finish(constraints.calendars, calendar, finish, mode.time))
    return int(max(start + delay, runs[job].not_before))


@inlined
def begin_fit(floor: Floor, job: int) -> None:
    """Drop the drafts of any earlier fit."""
    counters = floor.roster.counters[0]
    counters.drafted = counters.booked
    run = floor.runs[job]
    run.leader = job
    run.cause = NO_JOB
    run.setup = 0
    run.restaffed = NO_JOB
    run.first_stint = counters.booked
    run.setup_first = counters.booked
    run.setup_end = counters.booked


@inlined
def give_up(floor: Floor, job: int, time: int) -> None:
    """A job that nobody can staff goes behind all others, and counts as broken."""
    begin_fit(floor, job)
    run = floor.runs[job]
    run.start = floor.roster.counters[0].settled
    run.finish = run.start + time
    run.unstaffed = 1 + time


@inlined
def fit_mode(
    plant: Plant, constraints: Constraints, floor: Floor, job: int, mode: Any, rotation: int, ready: int
) -> None:
    """Write the earliest fit into the job's run, and draft its stints. Without one, its start is NEVER."""
    setups = constraints.setups
    bookings = floor.bookings
    slots = bookings.slots[0]
    run = floor.runs[job]
    node = mode.node
    time = mode.time
    family = signed(setups.family[job])
    is_oven = plant.batch[node] > 0 and time > 0
    crewed = needs_crew(plant.staff, job, mode.person)
    world = len(bookings.last) - 1
    closing = bookings.last[world, node]
    slot = first_after(slots, bookings.first[node], closing, ready - 1 if is_oven else ready + time - 1)
    crew_free = ready  # A gap that ends before this need not be tried.
    while True:
        before = slots[slot - 1]
        after = slots[slot]
        is_first = slot - 1 == bookings.first[node]
        is_last = slot == closing
        slot += 1
        is_sealed = not (is_first or is_last) and plant.jobs[after.job].follows == before.job
        if after.start - max(crew_free, before.finish) >= time and not is_sealed:
            begin_fit(floor, job)
            setup = setup_time(setups, node, before.family, family)
            if crewed:
                fit_with_crew(plant, constraints, floor, job, mode, rotation, before.finish, setup, ready)
                if run.start != NEVER and not setup:
                    crew_free = run.start
                elif run.start != NEVER:
                    crew_free = max(crew_free, floor.roster.stints[run.setup_first].begin)
            else:
                setup_release = constraints.jobs[job].setup_release
                free = max(ready, set_up_by(constraints.calendars, node, before.finish, setup_release, setup))
                run.start, run.finish, _ = fit_from(
                    constraints, bookings.profiles, world, job, node, free, time
                )
            if run.cause == NO_JOB and run.start > ready and not is_first:
                run.cause = before.job
            run.setup = setup
            if is_last:
                return
            if run.finish <= after.start and run.start < after.finish:
                former = setup_time(setups, node, before.family, after.family)
                onward = setup_time(setups, node, family, after.family)
                if _leaves_setup(plant, constraints, floor, job, node, after, former, onward):
                    run.setup += onward - former
                    return
        if is_oven and not is_last and _can_join(plant, constraints, floor, job, mode, after.job):
            begin_fit(floor, job)
            run.leader = after.job
            run.start = after.start
            run.finish = after.finish
            if after.start > ready:
                run.cause = after.job
            return


@inlined
def fit_with_crew(
    plant: Plant,
    constraints: Constraints,
    floor: Floor,
    job: int,
    mode: Any,
    rotation: int,
    free: int,
    setup: int,
    ready: int,
) -> None:
    """The set-up and then the work, on a node that is idle from `free` on."""
    calendars = constraints.calendars
    roster = floor.roster
    counters = roster.counters[0]
    run = floor.runs[job]
    counters.blocker = NO_JOB
    if setup:
        is_setup = setup > 0  # Always.
        request = CrewRequest(job, mode.person, rotation, mode.node, is_setup, signed(NO_JOB))
        soonest = max(free, constraints.jobs[job].setup_release)
        begin = max(soonest, start_for_finish(calendars, mode.node, ready, setup))
        # Right before the job is best. But if the crew is busy then, it may be free earlier.
        while True:
            counters.drafted = counters.booked
            _, _, set_up = _draft(calendars, plant.staff, roster, request, begin, setup)
            if set_up <= ready or begin == soonest or counters.blocker == NO_JOB:
                break
            begin = soonest
        run.setup_end = counters.drafted
        free = set_up
    ready = max(ready, free)
    run.start = ready
    run.finish = ready
    if mode.time and ready != NEVER:
        run.start, run.finish = _work_with_crew(plant, constraints, floor, job, mode, rotation, ready)
    run.cause = counters.blocker


@inlined
def _work_with_crew(
    plant: Plant, constraints: Constraints, floor: Floor, job: int, mode: Any, rotation: int, ready: int
) -> tuple[int, int]:
    calendars = constraints.calendars
    roster = floor.roster
    time = mode.time
    calendar = calendar_for(constraints, job, mode.node)
    may_pause = constraints.jobs[job].pause != 0
    attended = min(time, plant.jobs[job].attended)
    is_setup = time < 0  # Never.
    request = CrewRequest(job, mode.person, rotation, calendar, is_setup, signed(NO_JOB))
    world = len(floor.bookings.last) - 1
    earliest = ready
    while not is_hopeless(plant.staff, roster, earliest, ready):
        roster.counters[0].drafted = floor.runs[job].setup_end
        start, finish = work_from(calendars, calendar, ready, time, may_pause)
        if attended:
            unbroken_from = start
            start, resumed, attended_until = _draft(calendars, plant.staff, roster, request, start, attended)
            if start == NEVER:
                break
            if not may_pause and resumed != unbroken_from:
                ready = resumed
                continue
            rest_may_pause = time > 0  # Always. For a job that may not, the whole was fitted above.
            _, finish = work_from(calendars, calendar, attended_until, time - attended, rest_may_pause)
        profiles = floor.bookings.profiles
        ready = room_from(constraints.capacities, profiles, world, job, mode.node, start, time, finish)
        if ready == start:
            return start, finish
    return NEVER, NEVER


@called
def _draft(
    calendars: Calendars, staff: Staff, roster: Roster, request: CrewRequest, ready: int, time: int
) -> tuple[int, int, int]:
    """One copy of `draft_stints` for all its uses here."""
    return draft_stints(calendars, staff, roster, request, ready, time)


@inlined
def _leaves_setup(
    plant: Plant,
    constraints: Constraints,
    floor: Floor,
    job: int,
    node: int,
    after: Any,
    former: int,
    onward: int,
) -> bool:
    """Whether the job behind can still be set up in time, now for `onward` ticks in the place of `former`.

    If that takes other stints than it has, they are drafted.
    """
    run = floor.runs[job]
    follower = floor.runs[after.job]
    person = plant.modes[follower.mode].person
    if not needs_crew(plant.staff, after.job, person) or not (former or onward):
        return bool(
            set_up_by(constraints.calendars, node, run.finish, after.setup_release, onward) <= after.start
        )
    roster = floor.roster
    if onward == former and roster.stints[follower.setup_first].begin >= run.finish:
        return True
    run.restaffed = after.job
    run.former_first = roster.counters[0].drafted  # Until it is booked, where the new stints begin.
    if not onward:
        return True
    is_setup = onward > 0  # Always.
    request = CrewRequest(after.job, person, signed(0), node, is_setup, after.job)
    begin = max(run.finish, after.setup_release)
    _, _, set_up = _draft(constraints.calendars, plant.staff, roster, request, begin, onward)
    return bool(set_up <= after.start)


@inlined
def _can_join(plant: Plant, constraints: Constraints, floor: Floor, job: int, mode: Any, leader: int) -> bool:
    """Whether the job can join a load without changing its times."""
    load = floor.runs[leader]
    leading = plant.modes[load.mode]
    if plant.jobs[job].load_kind != plant.jobs[leader].load_kind or mode.person != leading.person:
        return False
    if mode.time > leading.time or load.filled + plant.jobs[job].size > plant.batch[mode.node] * (1 + 1e-12):
        return False
    if not constraints.jobs[job].pause and load.finish - load.start > leading.time:
        return False
    if constraints.jobs[leader].fixed_start != FREE:
        return False
    world = len(floor.bookings.last) - 1
    profiles = floor.bookings.profiles
    room = room_from(
        constraints.capacities, profiles, world, job, mode.node, load.start, leading.time, load.finish
    )
    return bool(room == load.start)


@inlined
def book_fit(plant: Plant, constraints: Constraints, floor: Floor, job: int) -> None:
    """Book the job's run, with its `mode` and `node`, and all stints that are drafted."""
    run = floor.runs[job]
    roster = floor.roster
    counters = roster.counters[0]
    world = len(floor.bookings.last) - 1
    run.is_placed = True
    run.former_settled = counters.settled
    counters.settled = max(counters.settled, run.finish)
    run.former_queued = floor.last_queued[run.node]
    if plant.jobs[job].queue == run.node:
        floor.last_queued[run.node] = job
    if run.restaffed != NO_JOB:
        follower = floor.runs[run.restaffed]
        new_first = run.former_first
        run.former_first = follower.setup_first
        run.former_end = follower.setup_end
        suspend_stints(roster, follower.setup_first, follower.setup_end)
        follower.setup_first = new_first
        follower.setup_end = counters.drafted
    book_stints(roster)
    if run.leader == job:
        run.filled = plant.jobs[job].size
        book(constraints, floor.bookings, world, job, run.node, run.start, run.finish)
    else:
        floor.runs[run.leader].filled += plant.jobs[job].size
        hold(constraints.capacities, floor.bookings.profiles, world, job, run.node, run.start, run.finish)
