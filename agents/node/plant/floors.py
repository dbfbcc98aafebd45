"""What a host knows of a plant in each world: its own nodes' bookings, and everybody's stints.

The timing engine does the booking. This module hands it one world's tables, and the awards as they are heard.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bidder import BidderState
from bidspan.protocols.market.messages import Configure
from bidspan.protocols.market.plant.rows import CONFIRMATION, RESERVATION
from bidspan.scenarios.support.arrays import Flags, Integers, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.capacities import Profiles
from bidspan.scenarios.timing.engine import Bookings, Constraints, clear_bookings, new_bookings
from bidspan.scenarios.timing.graph import Graph
from bidspan.scenarios.timing.people import Roster, draft, new_roster
from bidspan.scenarios.timing.placing import NO_JOB, PLACED, Floor, begin_fit, book_fit, take_back
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.timeline import APART

_HEARD = np.dtype(
    [
        ("job", np.int32),
        ("kind", np.int8),
        ("waited", np.bool_),
        ("former_idle_from", np.int64),  # That of its node before the award.
    ],
    align=True,
)
PREFERENCE = np.dtype([("person", np.int64), ("rotation", np.int64), ("delay", np.int64)])
"""How a job's owner would like to do it under `critical`: by which person's time, with which `rotation`
of the people (see `CrewRequest`), and how long it waits although it is ready."""


class HostFloors(NamedTuple):
    """All tables from `bookings` on have a row for each world."""

    plant: Plant
    """With the modes of this host's nodes alone."""
    constraints: Constraints
    graph: Graph
    """With an edge for every tie."""
    hosted: Flags
    empty_roster: Roster
    bookings: Bookings
    rosters: Roster
    runs: Any
    """One more than there are jobs. The last is the leader of all jobs on other hosts: see `hear_award`."""
    last_queued: Integers
    heard: Any
    """The awards that stand, by turn. `turns[world, 0]` counts them, and further columns are padding."""
    turns: Integers
    idle_from: Integers
    """By node: its last finish or, if it can run several jobs at once, its last start."""
    load: Integers
    """By node: the time from start to finish of all its jobs."""
    preferences: Any


def new_floors(config: Configure) -> HostFloors:
    assert config.plant is not None and config.constraints is not None
    plant = config.plant.rules
    worlds = config.terms.worlds
    empty = new_roster(plant.staff, 0, plant.settled)
    rosters = Roster(
        stints=np.zeros((worlds, len(empty.stints) + plant.most_stints), empty.stints.dtype),
        people=np.zeros((worlds, len(empty.people) + 2), empty.people.dtype),
        places=np.zeros((worlds, len(empty.places) + 4), empty.places.dtype),
        counters=np.zeros((worlds, 3), empty.counters.dtype),
    )  # The spare records keep different worlds, and so threads, off one cache line.
    return HostFloors(
        plant=plant,
        constraints=config.constraints,
        graph=config.plant.graph,
        hosted=config.host_of == config.host,
        empty_roster=empty,
        bookings=new_bookings(config.constraints, config.options, worlds),
        rosters=rosters,
        runs=np.zeros((worlds, config.jobs + 1), PLACED),
        last_queued=np.full((worlds, config.nodes + APART), NO_JOB),
        heard=np.zeros((worlds, 2 * config.jobs), _HEARD),
        turns=np.zeros((worlds, APART), np.int64),
        idle_from=np.zeros((worlds, config.nodes + APART), np.int64),
        load=np.zeros((worlds, config.nodes + APART), np.int64),
        preferences=np.zeros((worlds, config.jobs), PREFERENCE),
    )


@inlined
def floor_of(floors: HostFloors, world: int) -> Floor:
    """One world's tables, as the engine takes them."""
    bookings = floors.bookings
    profiles = bookings.profiles
    rosters = floors.rosters
    end = world + 1
    own_profiles = Profiles(
        profiles.steps[world:end], profiles.first, profiles.last[world:end], profiles.ticks[world:end]
    )
    return Floor(
        Bookings(bookings.slots[world:end], bookings.first, bookings.last[world:end], own_profiles),
        Roster(rosters.stints[world], rosters.people[world], rosters.places[world], rosters.counters[world]),
        floors.runs[world],
        floors.last_queued[world],
    )


@inlined
def clear_floor(floors: HostFloors, world: int) -> None:
    clear_bookings(floors.constraints, floors.bookings, world)
    empty = floors.empty_roster
    rosters = floors.rosters
    for index in range(len(empty.stints)):
        rosters.stints[world, index] = empty.stints[index]
    for person in range(len(empty.people)):
        rosters.people[world, person] = empty.people[person]
    rosters.counters[world, 0] = empty.counters[0]
    for run in floors.runs[world]:
        run.is_placed = False
    for node in range(len(floors.hosted)):
        floors.idle_from[world, node] = 0
        floors.load[world, node] = 0
    floors.turns[world, 0] = 0


@kernel
def hear_round(
    floors: HostFloors,
    bidder: BidderState,
    is_first: bool,
    awards: Any,
    stints: Any,
    offers: Any,
    is_last: bool,
) -> None:
    """Bring each world to the turn of its offer. The first round clears them, and the last closes them."""
    worlds = len(floors.turns)
    if is_first:
        for world in range(worlds):
            clear_floor(floors, world)
    used = 0
    for row in awards:
        world = signed(row.world)
        floor = floor_of(floors, world)
        go_back_to(floors, floor, world, signed(row.turn))
        hear_award(floors, floor, world, row, stints[used:])
        used += row.stints
    for offer in offers:
        world = signed(offer.world)
        go_back_to(floors, floor_of(floors, world), world, signed(offer.turn))
    if is_last:
        for world in range(worlds):
            close_floor(floors, bidder, world)


@inlined
def hear_award(floors: HostFloors, floor: Floor, world: int, row: Any, stints: Any) -> None:
    """Book an award. One to another host's node takes only its people and its share of the resources.

    The engine does just that for a job that joins a load, so such an award is booked as one.
    """
    job = signed(row.job)
    node = signed(row.node)
    run = floor.runs[job]
    if row.kind != CONFIRMATION:
        begin_fit(floor, job)
        run.node = node
        run.start = row.start
        run.finish = row.finish
        run.unstaffed = row.broken  # Only a reservation's is read, and that breaks nothing else.
        run.leader = len(floor.runs) - 1
        if floors.hosted[node]:
            run.leader = row.leader
            run.mode = _mode_of(floors.plant, job, node, signed(row.person))
        _draft_stints(floor, job, row, stints)
        book_fit(floors.plant, floors.constraints, floor, job)
        floors.load[world, node] += run.finish - run.start
    run.cause = row.cause
    run.broken = row.broken

    heard = floors.heard[world, floors.turns[world, 0]]
    floors.turns[world, 0] += 1
    heard.job = job
    heard.kind = row.kind
    heard.waited = row.waited
    heard.former_idle_from = floors.idle_from[world, node]
    if row.kind != RESERVATION:
        runs_several = floors.constraints.capacities.cores[node] != 1 or floors.plant.batch[node] > 0
        floors.idle_from[world, node] = max(heard.former_idle_from, run.start if runs_several else run.finish)


@inlined
def _mode_of(plant: Plant, job: int, node: int, person: int) -> int:
    number = signed(plant.jobs[job].first_mode)
    while plant.modes[number].node != node or plant.modes[number].person != person:
        number += 1
    return number


@inlined
def _draft_stints(floor: Floor, job: int, row: Any, stints: Any) -> None:
    """Leave the run and the roster as the fit did that made the bid."""
    run = floor.runs[job]
    counters = floor.roster.counters[0]
    run.restaffed = row.restaffed
    run.former_first = counters.drafted
    for stint in stints[: row.stints]:
        draft(floor.roster, signed(stint.job), signed(stint.person), stint.begin, stint.end, stint.is_setup)
        if stint.job == job:
            run.former_first = counters.drafted
            if stint.is_setup:
                run.setup_end = counters.drafted


@inlined
def go_back_to(floors: HostFloors, floor: Floor, world: int, turn: int) -> None:
    """Take back the award of this turn and all later ones, if there are any."""
    while floors.turns[world, 0] > turn:
        floors.turns[world, 0] -= 1
        heard = floors.heard[world, floors.turns[world, 0]]
        run = floor.runs[heard.job]
        floors.idle_from[world, run.node] = heard.former_idle_from
        if heard.kind != CONFIRMATION:
            floors.load[world, run.node] -= run.finish - run.start
            take_back(floors.plant, floors.constraints, floor, signed(heard.job))


@inlined
def close_floor(floors: HostFloors, bidder: BidderState, world: int) -> None:
    """Hand a finished episode to the learner. A job keeps its `cause` only if that was awarded before it.

    So all payments go to earlier turns, and cannot form a circle. Only a pinned job's cause can be lost.
    """
    runs = floors.runs[world]
    for run in runs:
        run.is_placed = False
    wins = 0
    for heard in floors.heard[world, : floors.turns[world, 0]]:
        if heard.kind == RESERVATION:
            continue
        run = runs[heard.job]
        if run.cause != NO_JOB and not runs[run.cause].is_placed:
            run.cause = NO_JOB
            heard.waited = False
        run.is_placed = True
        public = bidder.runs[world, heard.job]
        public.node = run.node
        public.start = run.start
        public.finish = run.finish
        if floors.hosted[run.node]:
            bidder.won[world, wins] = heard.job
            wins += 1
    bidder.terms[world].wins = wins
