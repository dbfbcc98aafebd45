"""The event simulator. It decides nothing: it runs up to the next decision, and stops.

Once a job's inputs have finished, it goes to a node: by auction, if several can run it. It is ready there
when the inputs have arrived. An idle node that is open then chooses among its ready jobs, or waits. All that
happens at one moment happens before anyone chooses. Every rule of timing is the timing engine's.
"""

import math
from typing import Any

from bidspan.protocols.online.crews import NO_MODE, book_crew, clear_roster, find_crew
from bidspan.protocols.online.events import DELIVERY, FINISH, OFFER, REMINDER, START, TURN, pop, push
from bidspan.protocols.online.plant import ShopPlant
from bidspan.protocols.online.queues import expect, receive, remove
from bidspan.protocols.online.shop import Shop
from bidspan.protocols.online.state import AUCTION, CHOICE, NOT_BEGUN, OVER, SIZES, ShopState
from bidspan.protocols.online.ties import (
    NO_OPTION,
    clear_ties,
    note_node,
    option_on,
    shared_option,
    start_allowed,
)
from bidspan.scenarios.support.arrays import signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.calendars import has_breaks, work_from
from bidspan.scenarios.timing.capacities import clear_profiles, hold
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.engine import calendar_for, fit_from, set_up_by
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.setups import setup_time


@kernel
def begin(shop: Shop, state: ShopState, arrivals: Any, learns_pace: bool) -> None:
    """Empty the shop for a play of these arrivals. Nodes that do not learn their pace trust stated times."""
    clock = state.clock[0]
    clock.pending = NOT_BEGUN
    clock.now = clock.arrived = clock.events = clock.started = clock.decisions = 0
    clock.time = clock.seen_work = clock.queued = clock.backlog = 0.0
    clock.waits_until = math.inf
    clock.learns_pace = learns_pace
    clear_profiles(shop.constraints.capacities, state.profiles, 0)
    clear_roster(shop.plant, state.plant)
    for number in range(len(state.nodes)):
        node = state.nodes[number]
        node.ready = node.running = node.length = node.reminder = 0
        node.free_at = node.queued = node.coming = node.backlog = 0.0
        node.log_pace = node.stated_done = node.true_done = 0.0
        node.broken = node.unstaffed = node.has_turn = False
        node.pace = 1.0
        node.waits_until = math.inf
        node.family = shop.constraints.setups.initial[number]
        for size in range(SIZES):
            state.by_size[number, size] = 0.0
    first = shop.graph.predecessors.start
    for arrival in arrivals:
        job = state.jobs[arrival.job]
        job.unfinished = first[arrival.job + 1] - first[arrival.job] + 1
        job.unfinished += clear_ties(shop.plant, state.plant, arrival.job)
        job.unstarted = job.unfinished
        job.slot = -1
        job.expected = 0.0
        job.turn = -1


@inlined
def next_decision(shop: Shop, state: ShopState, arrivals: Any) -> int:
    """Let events happen until there is a CHOICE or an AUCTION, or the play is OVER."""
    clock = state.clock[0]
    while True:
        arrival = arrivals[clock.arrived].moment if clock.arrived < len(arrivals) else NEVER
        moment = min(arrival, state.events[0].moment if clock.events else NEVER)
        if moment == NEVER:
            if clock.waits_until == math.inf:
                return OVER
            _end_waiting(shop, state, clock.waits_until)  # Nothing is left to wait for.
            continue
        if moment > clock.now:
            set_clock(shop, state, moment)
            if clock.time >= clock.waits_until:
                _end_waiting(shop, state, clock.time)
        if arrival == moment:
            _see(shop, state, arrivals[clock.arrived])
            continue
        kind, subject = pop(state.events, clock)
        if kind == FINISH:
            finish(shop, state, subject)
        elif kind == DELIVERY:
            _deliver(shop, state, subject)
        elif kind == REMINDER:
            _give_turn(shop, state, subject)
        elif kind == TURN:
            if _can_choose(shop, state, subject):
                clock.node = subject
                return CHOICE
        elif kind == START:
            _free_targets(shop.plant, shop, state, subject, kind)
        elif not _joins_shared_node(shop.plant, shop, state, subject):
            for option in range(shop.options.start[subject], shop.options.start[subject + 1]):
                _opening(shop, state, signed(shop.options.node[option]))
                _review_staffing(shop.plant, shop, state, subject, signed(shop.options.node[option]))
            clock.job = subject
            return AUCTION


@inlined
def award(shop: Shop, state: ShopState, job: int, option: int) -> None:
    """Send a job whose inputs have finished to the node of this option."""
    clock = state.clock[0]
    node = signed(shop.options.node[unsigned(option)])
    note_node(shop.plant, state.plant, job, node)
    moment = arrival_at(shop, state, job, node)
    if state.jobs[unsigned(job)].slot < 0:
        expect(shop.stated, shop.queue_start, state, job, option)
    if moment == clock.now:
        _deliver(shop, state, job)
    else:
        state.queues[state.jobs[job].slot].arrival = in_units(shop, moment)
        push(state.events, clock, moment, DELIVERY, job)


@inlined
def start(shop: Shop, state: ShopState, number: int, slot: int) -> None:
    """The node sets up for the ready job in this slot of its queue, and runs it."""
    clock = state.clock[0]
    constraints = shop.constraints
    node = state.nodes[unsigned(number)]
    entry = state.queues[unsigned(slot)]
    job = entry.job
    calendar = number
    if shop.restricted:
        calendar = calendar_for(constraints, job, number)
        begins, ends = _fit(shop, state, number, entry)
        if begins == NEVER:  # No crew can finish it, so the play ends without it.
            remove(shop.queue_start, state, number, slot)
            _give_turn(shop, state, number)
            return
        hold(constraints.capacities, state.profiles, 0, job, number, begins, ends)
        node.family = constraints.setups.family[job]
    else:
        time = shop.options.time[unsigned(entry.option)]
        begins, ends = work_from(constraints.calendars, number, clock.now, time, True)
    state.jobs[unsigned(job)].start = begins
    state.jobs[unsigned(job)].turn = clock.started
    state.finish[unsigned(job)] = ends
    clock.started += 1
    push(state.events, clock, ends, FINISH, job)

    expected = (
        clock.time + entry.lead + entry.time + breaks_within(shop, state, calendar, entry.lead, entry.time)
    )
    if constraints.capacities.cores[unsigned(number)] == 1:
        node.free_at = expected
    else:
        node.free_at = max(node.free_at, clock.time) + entry.work
    node.running += 1
    node.waits_until = math.inf
    remove(shop.queue_start, state, number, slot)
    _add_backlog(shop, state, job, -1.0)
    _announce_start(shop, state, job, number, expected)
    _start_in_plant(shop.plant, shop, state, job, expected)
    _give_turn(shop, state, number)


@inlined
def finish(shop: Shop, state: ShopState, job: int) -> None:
    """The job ends. Its node notes how long it took, and whatever has waited for it goes on."""
    clock = state.clock[0]
    option = unsigned(state.jobs[unsigned(job)].option)
    number = shop.stated.options[option].node
    node = state.nodes[unsigned(number)]
    node.running -= 1
    if not node.running:
        node.free_at = clock.time
    if clock.learns_pace:
        node.stated_done += shop.stated.options[option].time
        node.true_done += in_units(shop, shop.options.time[option])
        if node.true_done != node.stated_done or node.pace != 1:
            # Half a typical job that took its stated time keeps the first few from weighing too much.
            node.pace = (node.true_done + clock.typical / 2) / (node.stated_done + clock.typical / 2)
            node.log_pace = math.log(node.pace)
    after = shop.graph.successors
    for edge in range(unsigned(after.start[unsigned(job)]), unsigned(after.start[unsigned(job + 1)])):
        _input_finished(shop, state, signed(after.job[edge]))
    _free_targets(shop.plant, shop, state, job, signed(FINISH))
    _give_turn(shop, state, number)
    if (
        shop.restricted
        and shop.constraints.capacities.start[job] < shop.constraints.capacities.start[job + 1]
    ):
        for other in range(len(state.nodes)):  # Any of them may be waiting for the job's resources.
            _give_turn(shop, state, other)


@inlined
def wait(state: ShopState, number: int, until: float) -> None:
    """The node chooses again when a job reaches it, or else at the first later event from `until` on."""
    state.nodes[number].waits_until = until
    state.clock[0].waits_until = min(state.clock[0].waits_until, until)


@inlined
def set_clock(shop: Shop, state: ShopState, moment: int) -> None:
    state.clock[0].now = moment
    state.clock[0].time = in_units(shop, moment)


@inlined
def arrival_at(shop: Shop, state: ShopState, job: int, node: int) -> int:
    """The tick at which a job whose inputs have finished can be ready on the node."""
    inputs = shop.graph.predecessors
    moment = max(state.clock[0].now, shop.graph.release[unsigned(job)] + state.jobs[unsigned(job)].shift)
    for edge in range(unsigned(inputs.start[unsigned(job)]), unsigned(inputs.start[unsigned(job + 1)])):
        source = unsigned(inputs.job[edge])
        sender = signed(shop.options.node[unsigned(state.jobs[source].option)])
        moment = max(moment, state.finish[source] + delay(shop.graph.pace, inputs.load[edge], sender, node))
    return max(moment, start_allowed(shop.plant, shop, state.plant, job, node))


@inlined
def breaks_within(shop: Shop, state: ShopState, calendar: int, after: float, work: float) -> float:
    """For how long stated breaks interrupt so much work that begins `after` now."""
    if not has_breaks(shop.stated_calendars, calendar):
        return 0.0
    begins = state.clock[0].now + in_ticks(shop, after)
    ticks = in_ticks(shop, work)
    return in_units(shop, work_from(shop.stated_calendars, calendar, begins, ticks, True)[1] - begins - ticks)


@inlined
def in_units(shop: Shop, ticks: int) -> float:
    """A single rounding, so that the size of the tick, which depends on later jobs too, leaves no trace."""
    return ticks * shop.units / shop.ticks


@inlined
def in_ticks(shop: Shop, units: float) -> int:
    """Rounded up, short of float residue."""
    return math.ceil(units * shop.ticks / shop.units * (1 - 1e-13))


@inlined
def _see(shop: Shop, state: ShopState, arrival: Any) -> None:
    clock = state.clock[0]
    number = arrival.job
    given = shop.stated.jobs[number]
    job = state.jobs[number]
    job.shift = arrival.shift
    job.seen = clock.time
    job.due = given.due + in_units(shop, arrival.shift)
    job.expected = max(job.expected, in_units(shop, shop.graph.release[number] + arrival.shift))
    clock.arrived += 1
    clock.seen_work += given.time
    clock.typical = clock.seen_work / clock.arrived if clock.seen_work else 1.0
    clock.log_typical = math.log(clock.typical)
    _add_backlog(shop, state, number, 1.0)
    _input_started(shop, state, number)
    _input_finished(shop, state, number)


@inlined
def _announce_start(shop: Shop, state: ShopState, job: int, node: int, expected: float) -> None:
    after = shop.graph.successors
    for edge in range(unsigned(after.start[unsigned(job)]), unsigned(after.start[unsigned(job + 1)])):
        successor = signed(after.job[edge])
        transfer = delay(shop.graph.pace, after.load[edge], node, shop.stated.jobs[unsigned(successor)].node)
        waiting = state.jobs[unsigned(successor)]
        waiting.expected = max(waiting.expected, expected + (in_units(shop, transfer) if transfer else 0.0))
        _input_started(shop, state, successor)


@inlined
def _start_in_plant(plant: ShopPlant | None, shop: Shop, state: ShopState, job: int, expected: float) -> None:
    """The job has been chosen, and is `expected` to end then. The targets of its ties are on their way."""
    if plant is None:
        return
    clock = state.clock[0]
    run = state.plant.runs[job]
    run.start = state.jobs[job].start
    run.finish = state.finish[job]
    counters = state.plant.roster.counters[0]
    counters.settled = max(counters.settled, run.finish)
    outgoing = plant.outgoing[plant.first_outgoing[job] : plant.first_outgoing[job + 1]]
    for each in outgoing:
        tie = plant.rules.incoming.ties[each.tie]
        moment = (clock.time if tie.from_start else expected) + in_units(shop, max(0, tie.least))
        state.jobs[each.target].expected = max(state.jobs[each.target].expected, moment)
        _input_started(shop, state, each.target)
    if len(outgoing):
        push(state.events, clock, clock.now if plant.certain else run.start, START, job)


@called
def _free_targets(plant: ShopPlant | None, shop: Shop, state: ShopState, job: int, event: int) -> None:
    """At the job's START or FINISH, let go of the targets of those ties whose moment is now known."""
    if plant is None:
        return
    for each in plant.outgoing[plant.first_outgoing[job] : plant.first_outgoing[job + 1]]:
        is_known_at_start = plant.certain or plant.rules.incoming.ties[each.tie].from_start
        if is_known_at_start == (event == START):
            _input_finished(shop, state, each.target)


@called
def _joins_shared_node(plant: ShopPlant | None, shop: Shop, state: ShopState, job: int) -> bool:
    """If the job must share the node of one that has a node, send it there without an auction."""
    if plant is None:
        return False
    option = shared_option(plant, shop, state.plant, job)
    if option != NO_OPTION:
        award(shop, state, job, option)
    return option != NO_OPTION


@inlined
def _input_started(shop: Shop, state: ShopState, job: int) -> None:
    """Once all its inputs have started, a job that only one node can run is on its way there."""
    given = shop.stated.jobs[unsigned(job)]
    state.jobs[unsigned(job)].unstarted -= 1
    if not state.jobs[unsigned(job)].unstarted and given.options == 1:
        expect(shop.stated, shop.queue_start, state, job, given.first_option)


@inlined
def _input_finished(shop: Shop, state: ShopState, job: int) -> None:
    given = shop.stated.jobs[unsigned(job)]
    state.jobs[unsigned(job)].unfinished -= 1
    if state.jobs[unsigned(job)].unfinished:
        return
    if given.options == 1:
        award(shop, state, job, given.first_option)
    else:
        release = shop.graph.release[job] + state.jobs[job].shift
        push(state.events, state.clock[0], max(state.clock[0].now, release), OFFER, job)


@inlined
def _deliver(shop: Shop, state: ShopState, job: int) -> None:
    entry = state.queues[unsigned(state.jobs[unsigned(job)].slot)]
    number = shop.stated.options[unsigned(entry.option)].node
    receive(state, number, entry)
    _give_turn(shop, state, number)


@inlined
def _add_backlog(shop: Shop, state: ShopState, job: int, sign: float) -> None:
    given = shop.stated.jobs[unsigned(job)]
    for option in range(unsigned(given.first_option), unsigned(given.first_option + given.options)):
        each = shop.stated.options[option]
        work = sign * each.time * each.share / given.options
        state.nodes[unsigned(each.node)].backlog += work
        state.clock[0].backlog += work


@inlined
def _give_turn(shop: Shop, state: ShopState, number: int) -> None:
    """Give the node a turn at this moment, if it has a ready job and may have room."""
    node = state.nodes[unsigned(number)]
    if (
        node.ready
        and not node.has_turn
        and (not node.running or shop.constraints.capacities.cores[number] != 1)
    ):
        node.has_turn = True
        push(state.events, state.clock[0], state.clock[0].now, TURN, number)


@inlined
def _end_waiting(shop: Shop, state: ShopState, time: float) -> None:
    clock = state.clock[0]
    clock.waits_until = math.inf
    for number in range(len(state.nodes)):
        node = state.nodes[number]
        if node.waits_until <= time:
            node.waits_until = math.inf
            _give_turn(shop, state, number)
        clock.waits_until = min(clock.waits_until, node.waits_until)


@inlined
def _can_choose(shop: Shop, state: ShopState, number: int) -> bool:
    """Whether the node, whose turn it is, can start a job. If it is closed, its turn comes when it opens."""
    clock = state.clock[0]
    opening = _opening(shop, state, number)
    if opening > clock.now:
        push(state.events, clock, opening, TURN, number)
        return False
    state.nodes[unsigned(number)].has_turn = False
    return not shop.restricted or _review_queue(shop, state, number)


@inlined
def _opening(shop: Shop, state: ShopState, number: int) -> int:
    """The first tick from now on at which the node works. The node notes only whether that is now."""
    now = state.clock[0].now
    if not has_breaks(shop.constraints.calendars, number):
        return now
    node = state.nodes[number]
    opening = work_from(shop.constraints.calendars, number, now, 1, True)[0]
    as_stated = work_from(shop.stated_calendars, number, now, 1, True)[0]
    if opening > now and not node.running and not (node.broken and as_stated == now):
        node.free_at = in_units(shop, as_stated)
    node.broken = opening > now and as_stated == now
    return opening


@called
def _review_queue(shop: Shop, state: ShopState, number: int) -> bool:
    """Work out what stands between each job of the queue and its start, and say whether any can start."""
    constraints = shop.constraints
    clock = state.clock[0]
    node = state.nodes[number]
    possible = False
    soonest = NEVER
    for slot in range(shop.queue_start[number], shop.queue_start[number] + node.length):
        entry = state.queues[slot]
        calendar = calendar_for(constraints, entry.job, number)
        may_pause = constraints.jobs[entry.job].pause != 0
        first_tick = 1 if entry.time else 0
        # Where there are breaks, the true time of a job that may not pause is the stated one.
        unbroken = first_tick if may_pause else shop.options.time[entry.option]
        set_up = set_up_by(
            shop.stated_calendars, number, clock.now, 0, _setup(shop, state, number, entry.job)
        )
        begins = work_from(shop.stated_calendars, calendar, set_up, unbroken, may_pause)[0]
        entry.lead = in_units(shop, begins - clock.now)
        opening = work_from(shop.stated_calendars, calendar, clock.now, unbroken, may_pause)[0]
        if opening > clock.now:
            entry.blocked = True
            soonest = min(soonest, opening)
        else:
            entry.blocked = fit_from(
                constraints, state.profiles, 0, entry.job, number, clock.now, first_tick
            )[2]
        if not entry.blocked:
            staffed = _review_crew(shop, state, number, entry)
            entry.blocked = staffed > clock.now
            soonest = min(soonest, staffed if entry.blocked else NEVER)
        possible |= entry.here and not entry.blocked
    if soonest < (node.reminder if node.reminder > clock.now else NEVER):
        node.reminder = soonest
        push(state.events, clock, soonest, REMINDER, number)
    return possible


@inlined
def _review_crew(shop: Shop, state: ShopState, number: int, entry: Any) -> int:
    """When a crew could begin on the entry's job. Its time becomes that of the person who would do it."""
    setup = _setup(shop, state, number, entry.job)
    now = state.clock[0].now
    staffed, mode, slowness = find_crew(
        shop.plant, shop.constraints, state.plant, state.profiles, entry.job, entry.option, setup, now
    )
    if mode != NO_MODE:
        given = shop.stated.options[entry.option]
        entry.time = given.time * slowness * state.nodes[number].pace
        entry.log_time = given.log_time + math.log(slowness) + state.nodes[number].log_pace
    return staffed


@inlined
def _review_staffing(plant: ShopPlant | None, shop: Shop, state: ShopState, job: int, number: int) -> None:
    """Before an auction, the node notes whether it lacks a crew for the job in an empty, regular week.

    The same goes for the jobs that would have to follow the job there.
    """
    if plant is None:
        return
    node = state.nodes[number]
    node.unstaffed = False
    regular = max(state.clock[0].now, state.plant.roster.counters[0].settled)
    other = job
    while True:
        option = option_on(shop, other, number)
        staffed = find_crew(
            plant, shop.constraints, state.plant, state.profiles, other, option, signed(0), regular
        )
        node.unstaffed |= staffed[0] == NEVER
        other = plant.rules.jobs[other].same_node
        if other == job:
            return


@inlined
def _fit(shop: Shop, state: ShopState, number: int, entry: Any) -> tuple[int, int]:
    """The true start and finish of a job that is chosen now. Any crew that it needs is booked."""
    constraints = shop.constraints
    job = entry.job
    now = state.clock[0].now
    setup = _setup(shop, state, number, job)
    mode = find_crew(shop.plant, constraints, state.plant, state.profiles, job, entry.option, setup, now)[1]
    if mode != NO_MODE:
        return book_crew(shop.plant, constraints, state.plant, state.profiles, job, mode, setup, now)
    ready = set_up_by(constraints.calendars, number, now, 0, setup)
    time = shop.options.time[entry.option]
    begins, ends, _ = fit_from(constraints, state.profiles, 0, job, number, ready, time)
    return begins, ends


@inlined
def _setup(shop: Shop, state: ShopState, number: int, job: int) -> int:
    """How long the node would have to be set up for the job."""
    setups = shop.constraints.setups
    return setup_time(setups, number, state.nodes[number].family, signed(setups.family[job]))
