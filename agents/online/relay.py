"""One host's turn at a cohort of worlds: follow what the other nodes decided, and let its own nodes decide.

Every host simulates every world. The simulator repeats exactly, so a host that hears all decisions knows all
that the nodes announce. It needs no weights but those of its own nodes. A world stops at the first decision
that the host has neither heard nor can make, and goes on when the cohort's letter comes round again.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.online.node import SEVERAL, Behaviour, bid, choose, only_candidate
from bidspan.agents.online.play import give_answer
from bidspan.protocols.online.shop import Shop
from bidspan.protocols.online.simulator import begin, next_decision
from bidspan.protocols.online.state import AUCTION, CHOICE, OVER, ShopState
from bidspan.protocols.online.worlds import state_in
from bidspan.scenarios.support.arrays import Flags, Floats, signed
from bidspan.scenarios.support.compiled import inlined, kernel

_UNKNOWN = -9
"""In the place of an answer."""
OPEN_AUCTION = np.dtype(
    [
        ("bids", np.int64),  # How many the host has heard or made. The next three fields are the best one's.
        ("answer", np.int64),
        ("price", np.float64),
        ("tie_break", np.float64),
        ("has_bid", np.bool_),  # The host's own nodes have bid.
    ],
    align=True,
)
HOST_TURN = np.dtype(
    [
        ("place", np.int64),  # The host's, in the ring.
        ("next_place", np.int64),
        ("chooses", np.bool_),  # If not, a user's scheme does, and its choices arrive like those of others.
        ("bids", np.bool_),
        ("read", np.int64),  # The rows of `heard` that are used up.
        ("written", np.int64),  # The rows of `told` that are filled.
        ("ended", np.int64),  # The worlds that are OVER.
    ],
    align=True,
)


class Relay(NamedTuple):
    """`turn` has one record, and `auctions` one for each world. `is_own` is by node.

    `winning_prices` is by job, for a cohort of one world that wants them; or else empty.
    """

    turn: Any
    auctions: Any
    is_own: Flags
    winning_prices: Floats


@kernel
def begin_worlds(shop: Shop, states: ShopState, arrivals: Any, learns_pace: bool) -> None:
    for world in range(len(states.clock)):
        begin(shop, state_in(states, world), arrivals, learns_pace)


@kernel
def take_turn(
    shop: Shop, states: ShopState, arrivals: Any, behaviours: Behaviour, relay: Relay, heard: Any, told: Any
) -> int:
    """Take each world as far as it can go. The weights of `behaviours` have a row for each world.

    Fills `told` with the decisions that the next host has not heard, and returns their number. It must have
    room for those `heard` and for one auction's bids. Once it is full, nodes leave the rest to the next turn.
    """
    turn = relay.turn[0]
    turn.read = 0
    turn.written = 0
    for world in range(len(states.clock)):
        state = state_in(states, world)
        clock = state.clock[0]
        behaviour = Behaviour(
            behaviours.rule,
            behaviours.weights[world],
            behaviours.longest_wait,
            behaviours.learns_pace,
            behaviours.features,
        )
        while clock.pending != OVER:
            answer = 0
            if clock.pending == CHOICE:
                answer = _choice(shop, state, behaviour, relay, world, heard, told)
            elif clock.pending == AUCTION:
                answer = _winner(shop, state, behaviour, relay, world, heard, told)
            if answer == _UNKNOWN:
                break
            give_answer(shop, state, answer)
            clock.pending = next_decision(shop, state, arrivals)
            if clock.pending == OVER:
                turn.ended += 1
            else:
                clock.decisions += 1
    return int(turn.written)


@inlined
def _choice(
    shop: Shop, state: ShopState, behaviour: Behaviour, relay: Relay, world: int, heard: Any, told: Any
) -> int:
    """A node with a single candidate has nothing to decide, and sends nothing. A scheme might still wait."""
    turn = relay.turn[0]
    node = state.clock[0].node
    if turn.chooses:
        only = only_candidate(shop, state, behaviour, node)
        if only != SEVERAL:
            return only
    if _has_news(turn, heard, world):
        return signed(_pass_on(turn, heard, told).answer)
    if not (turn.chooses and relay.is_own[node] and _room(turn, heard, told) > 0):
        return _UNKNOWN
    answer = choose(shop, state, behaviour, node)
    _tell(turn, told, world, answer, 0.0)
    return answer


@inlined
def _winner(
    shop: Shop, state: ShopState, behaviour: Behaviour, relay: Relay, world: int, heard: Any, told: Any
) -> int:
    """The bids gather as the letter goes round. Each host that has them all finds the same winner."""
    turn = relay.turn[0]
    auction = relay.auctions[world]
    job = state.clock[0].job
    given = shop.stated.jobs[job]
    while auction.bids < given.options and _has_news(turn, heard, world):
        _count_bid(turn, auction, _pass_on(turn, heard, told))
    if turn.bids and not auction.has_bid and _room(turn, heard, told) >= given.options:
        for place in range(given.options):
            option = given.first_option + place
            if relay.is_own[shop.stated.options[option].node]:
                price = bid(shop, state, behaviour, job, option)
                _count_bid(turn, auction, _tell(turn, told, world, place, price))
    if auction.bids < given.options:
        return _UNKNOWN
    if len(relay.winning_prices):
        relay.winning_prices[job] = auction.price
    auction.bids = 0
    auction.has_bid = False
    return int(auction.answer)


@inlined
def _count_bid(turn: Any, auction: Any, row: Any) -> None:
    offered = (row.price, row.tie_break, signed(row.answer))
    if not auction.bids or offered < (auction.price, auction.tie_break, auction.answer):
        auction.price, auction.tie_break, auction.answer = offered
    auction.bids += 1
    auction.has_bid |= row.host == turn.place


@inlined
def _has_news(turn: Any, heard: Any, world: int) -> bool:
    return bool(turn.read < len(heard) and heard[turn.read].world == world)


@inlined
def _room(turn: Any, heard: Any, told: Any) -> int:
    return int(len(told) - turn.written - (len(heard) - turn.read))


@inlined
def _pass_on(turn: Any, heard: Any, told: Any) -> Any:
    """The next decision that was heard. It travels on, unless the next host has made it."""
    row = heard[turn.read]
    turn.read += 1
    if row.host != turn.next_place:
        told[turn.written] = row
        turn.written += 1
    return row


@inlined
def _tell(turn: Any, told: Any, world: int, answer: int, price: float) -> Any:
    """Write a decision of the host's own. In a ring of one nobody must hear it, so the row is used again."""
    row = told[turn.written]
    if turn.next_place != turn.place:
        turn.written += 1
    row.world = world
    row.host = turn.place
    row.answer = answer
    row.price = price
    row.tie_break = 0.0
    return row
