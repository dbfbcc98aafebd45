"""A host's bid in a plant: the best way in which one of its nodes could do the job, with the crew for it.

The engine finds each fit, and judges it against the job's pin and ties. The scheme only sets the prices.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bidder import BidderState, network_of
from bidspan.agents.node.markups import owner_markup
from bidspan.agents.node.plant.floors import HostFloors, floor_of
from bidspan.protocols.draws import derive, uniform
from bidspan.protocols.market.bids import Choice, idle_price
from bidspan.protocols.market.network import DECLINED, attempt_and_lie
from bidspan.protocols.market.notes import NOBODY, OWNER
from bidspan.protocols.market.plant.links import is_dependency
from bidspan.protocols.market.plant.rows import CONFIRMATION, LAST_RESORT, RESERVATION, UNSTAFFED
from bidspan.scenarios.support.arrays import Floats, Integers, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.blocks import judge
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.placing import (
    NO_JOB,
    Floor,
    book_fit,
    fit_mode,
    give_up,
    node_shared_with,
    ready_in_mode,
    take_back,
)
from bidspan.scenarios.timing.ties import source_moment

ANY_OPTION = -1
_NO_MODE = -1


class BidTables(NamedTuple):
    """Room for a round's answer. Each bid has the award that it asks for at the same place."""

    bids: Any
    awards: Any
    stints: Any
    own_prices: Floats
    """By world and option, what a scheme's own `bid` has asked in this round. Empty for any other scheme."""


@kernel
def bid_for_offers(
    floors: HostFloors, bidder: BidderState, tables: BidTables, offers: Any, options: Integers
) -> tuple[int, int]:
    """Fill in the bids for the offers that concern this host, and count them and their stints.

    With `options`, one for each offer, each gets a mere quote: that node's start, finish and attempt.
    """
    count = 0
    stint_count = 0
    for number in range(len(offers)):
        offer = offers[number]
        floor = floor_of(floors, signed(offer.world))
        option = options[number] if len(options) else signed(ANY_OPTION)
        asked = tables.awards[count]
        stints = tables.stints[stint_count:]
        if bid_for(
            floors, bidder, floor, tables.own_prices, offer, option, tables.bids[count], asked, stints
        ):
            count += 1
            stint_count += asked.stints
    return count, stint_count


@inlined
def bid_for(
    floors: HostFloors,
    bidder: BidderState,
    floor: Floor,
    own_prices: Floats,
    offer: Any,
    option: int,
    bid: Any,
    asked: Any,
    stints: Any,
) -> bool:
    """Fill in a bid, the award that it has `asked` for, and its stints. False if this host has no part."""
    plant = floors.plant
    job = signed(offer.job)
    run = floor.runs[job]
    ready = NEVER
    bid.attempt = 0
    bid.price = 0.0
    if offer.kind == CONFIRMATION:
        if not floors.hosted[run.node]:
            return False
    elif plant.jobs[job].first_mode == plant.jobs[job].end_mode:
        return False
    else:
        ready = _fit_cheapest(floors, bidder, floor, own_prices, offer, option, bid)
    bid.world = offer.world
    bid.pushed = NO_JOB
    asked.start = run.start
    asked.finish = run.finish
    asked.stints = 0
    if option != ANY_OPTION:
        return True

    asked.world = offer.world
    asked.job = job
    asked.turn = offer.turn
    asked.kind = offer.kind
    asked.node = run.node
    asked.person = plant.modes[run.mode].person
    asked.leader = run.leader
    asked.restaffed = NO_JOB
    asked.broken = run.unstaffed
    asked.waited = run.cause != NO_JOB and floor.runs[run.cause].finish + run.setup > ready
    asked.cause = run.cause if asked.waited else NO_JOB
    if offer.kind != CONFIRMATION:
        _copy_stints(floor, job, asked, stints)
    if offer.kind != RESERVATION:
        if not asked.waited:
            asked.cause = _last_input(floors, floor, job)
        _judge_bid(floors, floor, offer, bid, asked)
    return True


@inlined
def _fit_cheapest(
    floors: HostFloors,
    bidder: BidderState,
    floor: Floor,
    own_prices: Floats,
    offer: Any,
    option: int,
    bid: Any,
) -> int:
    """Write the cheapest fit into the job's run, and its price into the bid. Returns when it was ready."""
    plant = floors.plant
    world = signed(offer.world)
    job = signed(offer.job)
    run = floor.runs[job]
    run.not_before = offer.opens
    run.finish_not_before = offer.finish_not_before
    run.unstaffed = 0
    pin = plant.jobs[job].pin
    shared_node = node_shared_with(plant, floor.runs, job)
    terms = bidder.terms[world]
    owner = signed(bidder.memory.notes[terms.group, job, OWNER]) if terms.remembers else signed(NOBODY)
    preference = floors.preferences[world, job]

    # The preferred mode usually wins. Asking it first spares most others their fit.
    first = plant.jobs[job].first_mode
    end = plant.jobs[job].end_mode
    preferred = _NO_MODE
    for number in range(first, end):
        if plant.modes[number].node == owner and plant.modes[number].person == preference.person:
            preferred = number

    # The loop takes the preferred mode, then all others, and then the best once more unless it was fitted
    # last, since its drafts must stand. It is a single loop so that `fit_mode` is compiled into it only once.
    best = _NO_MODE
    drafted = _NO_MODE
    lowest = (signed(UNSTAFFED), 0.0, signed(0), signed(0), signed(0))  # Attempt, price, node, finish, mode.
    best_ready = NEVER
    for index in range(first - 1, end + 1):
        is_repeat = index == end
        if index < first:
            number = preferred
        elif is_repeat:
            number = _NO_MODE if best == drafted else best
        else:
            number = _NO_MODE if index == preferred else index
        if number == _NO_MODE:
            continue
        mode = plant.modes[number]
        if shared_node not in (-1, mode.node) or option not in (ANY_OPTION, mode.option):
            continue
        is_owner = mode.node == owner
        wait = preference.delay if is_owner else 0
        ready = ready_in_mode(plant, floors.constraints, floors.graph, floor.runs, job, mode, wait)
        markup = owner_markup(terms, bidder.memory, world, job) if number == preferred else 0.0
        attempt, price = _price(floors, bidder, own_prices, offer, mode, ready + mode.time, signed(0), markup)
        if (attempt, price) > (lowest[0], lowest[1]) and not is_repeat:
            continue  # It would lose even if it could start at once.
        fit_mode(plant, floors.constraints, floor, job, mode, preference.rotation if is_owner else 0, ready)
        drafted = number
        if run.start == NEVER:
            continue
        attempt, price = _price(floors, bidder, own_prices, offer, mode, run.finish, run.setup, markup)
        if pin != FREE and run.start > pin:
            attempt = LAST_RESORT
            price = float(run.finish)
        rank = (attempt, price, mode.node, run.finish, number)
        if rank < lowest:
            lowest = rank
            best = number
            best_ready = ready
    if best == _NO_MODE:
        best = first
        give_up(floor, job, plant.modes[best].time)
    run.mode = best
    run.node = plant.modes[best].node
    bid.attempt = lowest[0]
    bid.price = lowest[1]
    return best_ready


@inlined
def _price(
    floors: HostFloors,
    bidder: BidderState,
    own_prices: Floats,
    offer: Any,
    mode: Any,
    finish: int,
    setup: int,
    markup: float,
) -> tuple[int, float]:
    """The attempt and the price of a mode. Neither falls with a later finish or a longer set-up."""
    world = signed(offer.world)
    job = signed(offer.job)
    terms = bidder.terms[world]
    looks_ahead = bidder.choice == Choice.EARLIEST.value
    if not looks_ahead and floors.idle_from[world, mode.node] > offer.opens:
        return signed(LAST_RESORT), float(finish)
    if len(own_prices):
        price = own_prices[world, mode.option]
    elif looks_ahead:
        price = finish + terms.time_weight * (mode.time + max(0, setup)) + markup
    else:
        draw = uniform(derive(terms.key, job), mode.node)
        price = idle_price(bidder.choice, bidder.options.time[mode.option], draw)
    if price == np.inf:
        return signed(DECLINED), float(finish)
    attempt, lie = attempt_and_lie(network_of(bidder, world), job, mode.node)
    return attempt, price * lie


@inlined
def _copy_stints(floor: Floor, job: int, asked: Any, stints: Any) -> None:
    counters = floor.roster.counters[0]
    asked.restaffed = floor.runs[job].restaffed
    asked.stints = counters.drafted - counters.booked
    for index in range(asked.stints):
        drafted = floor.roster.stints[counters.booked + index]
        stint = stints[index]
        stint.begin = drafted.begin
        stint.end = drafted.end
        stint.job = drafted.job
        stint.person = drafted.person
        stint.is_setup = drafted.is_setup


@inlined
def _last_input(floors: HostFloors, floor: Floor, job: int) -> int:
    """The source of the link that lets the job start last; NO_JOB if its release comes later still.

    Breaks within a working lag are left out, since this only says where blame goes.
    """
    run = floor.runs[job]
    inputs = floors.graph.predecessors
    incoming = floors.plant.incoming
    last = NO_JOB
    latest = -1 if floors.plant.jobs[job].pin != FREE else floors.graph.release[job] - 1
    for edge in range(inputs.start[job], inputs.start[job + 1]):
        source = floor.runs[inputs.job[edge]]
        if is_dependency(inputs.load[edge]):
            arrival = source.finish + delay(floors.graph.pace, inputs.load[edge], source.node, run.node)
            if arrival > latest:
                last = inputs.job[edge]
                latest = arrival
    for tie in incoming.ties[incoming.first[job] : incoming.first[job + 1]]:
        arrival = source_moment(tie, floor.runs[tie.source]) + tie.least
        if tie.to_finish:
            arrival -= run.finish - run.start
        if arrival > latest:
            last = tie.source
            latest = arrival
    return int(last)


@inlined
def _judge_bid(floors: HostFloors, floor: Floor, offer: Any, bid: Any, asked: Any) -> None:
    """Say by how much the fit breaks the job's pin and ties, or else which job would have to be put off."""
    plant = floors.plant
    job = signed(offer.job)
    ties = plant.incoming.ties[plant.incoming.first[job] : plant.incoming.first[job + 1]]
    is_booked = offer.kind == CONFIRMATION
    if not (is_booked or len(ties)):
        return
    needs_booking = False  # To see which job comes before it.
    for tie in ties:
        floor.runs[tie.source].not_before = 0
        floor.runs[tie.source].finish_not_before = 0
        needs_booking |= tie.next and not is_booked
    if needs_booking:
        book_fit(plant, floors.constraints, floor, job)
    bid.pushed = judge(plant, floors.constraints, floors.graph, floor, job, offer.may_push)
    asked.broken = max(floor.runs[job].broken, floor.runs[job].unstaffed)
    if needs_booking:
        take_back(plant, floors.constraints, floor, job)
    if bid.pushed != NO_JOB:
        bid.pushed_start = floor.runs[bid.pushed].not_before
        bid.pushed_finish = floor.runs[bid.pushed].finish_not_before
