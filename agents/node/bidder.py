"""A host's nodes as bidders: their times, bookings and memory, and the kernels that bid from them.

Every array has a world axis, and the kernels loop over the host's nodes. So the same code serves an actor
with one node and the in-process host with all of them.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bookings import (
    HostBookings,
    book_award,
    clear_world,
    fit,
    new_host_bookings,
    soonest_finish,
)
from bidspan.agents.node.markups import owner_markup, path_after, price_of_ending
from bidspan.agents.node.memory import CriticalMemory
from bidspan.protocols.draws import derive, episode_key, uniform
from bidspan.protocols.market.bids import Choice, idle_price
from bidspan.protocols.market.messages import Configure
from bidspan.protocols.market.network import CONDITION, NO_BID, Network, attempt_and_lie
from bidspan.protocols.market.notes import NOBODY, OWNER
from bidspan.protocols.market.views import FORWARDS, GraphView, GraphViews
from bidspan.scenarios.support.arrays import Flags, Integers, rows, signed
from bidspan.scenarios.support.compiled import inlined, kernel, spliced
from bidspan.scenarios.timing.graph import NEVER, Options
from bidspan.scenarios.timing.timeline import RUN, inputs_ready, usual_ready

WORLD_TERMS = np.dtype(
    [
        ("key", np.int64),  # That of the draws in this world and episode.
        ("direction", np.int64),
        ("wins", np.int64),  # How many jobs this host has won so far.
        ("faulty", np.int64),  # 1 while messages are lost or nodes lie.
        # The rest stays 0 except under `critical`: see `markups`.
        ("remembers", np.int64),  # 1 once there is an earlier episode to go by.
        ("group", np.int64),
        ("deadline", np.int64),  # The makespan to reach; NEVER without foresight.
        ("time_weight", np.float64),
        ("discount", np.float64),
        ("surcharge", np.float64),
        ("overrun_weight", np.float64),
        ("overrun_margin", np.float64),
        ("overrun_curvature", np.float64),
        ("slack_share", np.float64),  # See `critical.changes`.
        ("temperature", np.float64),  # See `critical.groups`.
        ("padding", "S72"),  # Keeps different worlds, and so threads, off one cache line.
    ]
)
"""What holds in one world for the present episode."""

_RECENT_BIDS = 8
_RECENT_BID = np.dtype(
    [
        ("job", np.int64),
        ("opens", np.int64),  # That of the offer; -1 in a row that holds no bid.
        ("attempt", np.int64),
        ("price", np.float64),
        ("node", np.int64),
        ("start", np.int64),
        ("finish", np.int64),
    ]
)


class Bid(NamedTuple):
    """The lowest `attempt` wins, then the lowest `price`. The attempt is NO_BID if no node bids."""

    attempt: int
    price: float
    node: int
    start: int
    finish: int


class BidderState(NamedTuple):
    options: Options
    """Those of this host's nodes alone."""
    quickest_option: Integers
    """With look-ahead: for each job that this host can run, the option with the shortest time."""
    contested: Flags
    """For each job, whether several nodes can run it, here or elsewhere."""
    bookings: HostBookings
    terms: Any
    """The WORLD_TERMS of each world."""
    runs: Any
    """By world and job, the awards heard so far."""
    won: Any
    """By world, this host's jobs in the order of their awards."""
    recent_bids: Any
    """By world and place in a round, the latest bids of idle nodes. It has no places with look-ahead."""
    memory: CriticalMemory
    choice: int
    conditions: Any
    """As in `Network`."""


def new_bidder(config: Configure, memory: CriticalMemory) -> BidderState:
    worlds = config.terms.worlds
    choice = Choice[config.scheme.choice.upper()]
    looks_ahead = choice == Choice.EARLIEST
    return BidderState(
        options=config.options,
        quickest_option=_quickest_options(config.options) if looks_ahead else np.zeros(0, np.int64),
        contested=config.contested,
        bookings=new_host_bookings(config),
        terms=np.zeros(worlds, WORLD_TERMS),
        runs=np.zeros((worlds, config.jobs), RUN),
        won=np.empty((worlds, config.jobs), np.uint32),
        recent_bids=np.zeros((worlds, 0 if looks_ahead else _RECENT_BIDS), _RECENT_BID),
        memory=memory,
        choice=choice.value,
        conditions=np.zeros(config.nodes, CONDITION) if config.terms.unreliable else None,
    )


def _quickest_options(options: Options) -> Integers:
    jobs = rows(options.start.astype(np.int64))
    shortest = np.full(len(options.start) - 1, NEVER)
    np.minimum.at(shortest, jobs, options.time)
    is_quickest = np.flatnonzero(options.time == shortest[jobs])
    quickest = np.zeros(len(shortest), np.int64)
    quickest[jobs[is_quickest]] = is_quickest
    return quickest


def set_conditions(bidder: BidderState, network: bytes) -> None:
    bidder.terms["faulty"] = bool(network)
    if network:
        bidder.conditions[:] = np.frombuffer(network, CONDITION)


@inlined
def network_of(bidder: BidderState, world: int) -> Network:
    return Network(bidder.terms[world].faulty != 0, bidder.conditions, bidder.terms[world].key)


@spliced
def won_jobs(bidder: BidderState, world: int) -> Any:
    return bidder.won[world, : bidder.terms[world].wins]


@inlined
def begin_world(bidder: BidderState, world: int, key: int, direction: int) -> None:
    clear_world(bidder.bookings, world)
    terms = bidder.terms[world]
    terms.key = key
    terms.direction = direction
    terms.wins = 0
    for recent in bidder.recent_bids[world]:
        recent.opens = -1


@kernel
def begin_forwards(bidder: BidderState, key: int, episode: int) -> None:
    """Begin an episode that runs forwards in every world."""
    for world in range(len(bidder.terms)):
        begin_world(bidder, world, episode_key(key, episode, world), signed(FORWARDS))


@inlined
def note_award(bidder: BidderState, world: int, job: int, node: int, start: int, finish: int) -> None:
    """Note an award, and run the job if it went to a node of this host."""
    run = bidder.runs[world, job]
    run.node = node
    run.start = start
    run.finish = finish
    book_award(bidder.bookings, world, job, node, start, finish)
    if bidder.bookings.hosted[node]:
        bidder.won[world, bidder.terms[world].wins] = job
        bidder.terms[world].wins += 1


@inlined
def note_awards(bidder: BidderState, awards: Any) -> None:
    for row in awards:
        note_award(bidder, signed(row.world), signed(row.job), signed(row.node), row.start, row.finish)


@inlined
def lowest_bid(
    bidder: BidderState, view: GraphView, world: int, job: int, opens: int, estimate: float, onward: float
) -> Bid:
    """The lowest bid of this host's nodes. The last three arguments are those of the job's offer."""
    if bidder.choice == Choice.EARLIEST.value:
        return _bid_with_look_ahead(bidder, view, world, job, max(opens, view.release[job]), estimate, onward)
    return _bid_if_idle(bidder, view, world, job, opens)


@inlined
def _bid_if_idle(bidder: BidderState, view: GraphView, world: int, job: int, now: int) -> Bid:
    """Weiss's rule: each idle node asks a random price that depends on its time for the job."""
    options = bidder.options
    key = derive(bidder.terms[world].key, job)
    network = network_of(bidder, world)
    runs = bidder.runs[world]
    # This comes before the draws, so that the processor fetches the inputs from memory while it makes them.
    ready, last_sender = usual_ready(view.inputs, view.pace, runs, job, now)
    best_attempt = NO_BID
    best_price = np.inf
    best_node = 0
    best_time = 0
    for option in range(options.start[job], options.start[job + 1]):
        node = signed(options.node[option])
        if bidder.bookings.idle_from[world, node] > now:
            continue
        time = options.time[option]
        attempt, lie = attempt_and_lie(network, job, node)
        price = idle_price(bidder.choice, time, uniform(key, node)) * lie
        if attempt < best_attempt or (attempt == best_attempt and price < best_price):
            best_attempt = attempt
            best_price = price
            best_node = node
            best_time = time
    if best_attempt == NO_BID:
        return Bid(best_attempt, best_price, best_node, now, now)
    if best_node == last_sender or len(view.pace) > 1:
        ready = inputs_ready(view.inputs, view.pace, runs, job, best_node, now)
    start, finish, _ = fit(bidder.bookings, world, job, best_node, ready, best_time)
    return Bid(best_attempt, best_price, best_node, start, finish)


@inlined
def _bid_with_look_ahead(
    bidder: BidderState, view: GraphView, world: int, job: int, release: int, estimate: float, onward: float
) -> Bid:
    """Every capable node asks its earliest finish. Under `critical` it adds the `markups`."""
    options = bidder.options
    memory = bidder.memory
    terms = bidder.terms[world]
    runs = bidder.runs[world]
    network = network_of(bidder, world)
    ready_elsewhere, last_sender = usual_ready(view.inputs, view.pace, runs, job, release)
    remembers = terms.remembers and bidder.contested[job]
    foresees = remembers and terms.deadline < NEVER
    owner = int(memory.notes[terms.group, job, OWNER]) if remembers else NOBODY

    # A low bid from the first node spares most others the search of their timelines. The owner usually wins.
    first = signed(options.start[job])
    end = signed(options.start[job + 1])
    favourite = signed(bidder.quickest_option[job])
    if owner != NOBODY:
        favourite = first
        while favourite < end - 1 and options.node[favourite] < owner:
            favourite += 1

    best_attempt = NO_BID
    best_price = np.inf
    best_node = 0
    best_start = 0
    best_finish = 0
    for step in range(first, end):
        option = _option_at(step, first, favourite)
        node = signed(options.node[option])
        time = options.time[option]
        attempt, lie = attempt_and_lie(network, job, node)
        if attempt > best_attempt:
            continue
        if attempt < best_attempt:
            best_attempt = attempt
            best_price = np.inf

        ready = ready_elsewhere
        if node == last_sender or len(view.pace) > 1:
            ready = inputs_ready(view.inputs, view.pace, runs, job, node, release)
        markup = terms.time_weight * time
        if node == owner:
            markup += owner_markup(terms, memory, world, job)
        if (ready + time + markup) * lie > best_price:
            continue  # It would lose even if it could start at once.
        # Only the owner may know of a shorter path after the job than the offer's.
        least_path = onward if foresees and node != owner else -np.inf
        if step > first:
            soonest = soonest_finish(bidder.bookings.engine, world, node, ready, time)
            if (soonest + markup + price_of_ending(terms, soonest + least_path)) * lie > best_price:
                continue

        start, finish, setup = fit(bidder.bookings, world, job, node, ready, time)
        price = finish + markup
        if setup > 0:
            price += terms.time_weight * setup
        if (price + price_of_ending(terms, finish + least_path)) * lie > best_price:
            continue
        if foresees:
            path = path_after(bidder.bookings.engine, terms, memory, world, job, node, estimate, onward)
            price += price_of_ending(terms, finish + path)
        price *= lie
        if price < best_price or (price == best_price and node < best_node):
            best_price = price
            best_node = node
            best_start = start
            best_finish = finish
    return Bid(best_attempt, best_price, best_node, best_start, best_finish)


@inlined
def _option_at(step: int, first: int, favourite: int) -> int:
    """The options from `first` on, with one moved to the front: 5, 3, 4, 6 if 3 is first and 5 favourite."""
    if step == first:
        return favourite
    return step - 1 if step <= favourite else step


@inlined
def write_bid(row: Any, offer: Any, bid: Bid) -> None:
    """Fill in a record of `messages.BID`."""
    row.offer = offer.number
    row.attempt = bid.attempt
    row.price = bid.price
    row.node = bid.node
    row.start = bid.start
    row.finish = bid.finish


@inlined
def _bid_that_holds(bidder: BidderState, world: int, offer: Any) -> int:
    """The place of a recent bid for the same offer whose node is still idle, or -1.

    Nodes only get busier, so that bid is still the lowest. This spares the draws when an offer is repeated.
    """
    recent = bidder.recent_bids[world]
    found = -1
    for place in range(len(recent)):
        if (recent[place].job == offer.job) & (recent[place].opens == offer.opens):
            found = place
    if found >= 0 and bidder.bookings.idle_from[world, recent[found].node] > offer.opens:
        return -1
    return found


@inlined
def _remember_bid(row: Any, offer: Any, bid: Bid) -> None:
    row.job = offer.job
    row.opens = offer.opens
    row.attempt = bid.attempt
    row.price = bid.price
    row.node = bid.node
    row.start = bid.start
    row.finish = bid.finish


@kernel
def answer(bidder: BidderState, views: GraphViews, bids: Any, awards: Any, offers: Any) -> int:
    """Hear the awards, fill in a bid for each offer that a node of this host bids on, and count them."""
    note_awards(bidder, awards)
    count = 0
    world = signed(-1)
    place = 0  # How many bids the world has had in this round.
    for offer in offers:
        if offer.world != world:
            world = signed(offer.world)
            place = 0
        job = signed(offer.job)
        recent = bidder.recent_bids[world]
        earlier = _bid_that_holds(bidder, world, offer)
        if earlier >= 0:
            row = recent[earlier]
            bid = Bid(row.attempt, row.price, row.node, row.start, row.finish)
        else:
            view = views[bidder.terms[world].direction]
            bid = lowest_bid(bidder, view, world, job, offer.opens, offer.estimate, offer.onward)
        if bid.attempt != NO_BID:
            write_bid(bids[count], offer, bid)
            count += 1
            if place < len(recent):
                _remember_bid(recent[place], offer, bid)
                place += 1
        if offer.final:
            note_award(bidder, world, job, bid.node, bid.start, bid.finish)
    return count
