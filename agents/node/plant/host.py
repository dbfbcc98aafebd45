"""A host's answers to a plant's rounds, by messages or in one compiled loop."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from bidspan.agents.node.bidder import BidderState
from bidspan.agents.node.bidding_learner import BiddingLearner
from bidspan.agents.node.fused import ShareOut
from bidspan.agents.node.learner import Learner
from bidspan.agents.node.plant.bids import ANY_OPTION, BidTables, bid_for, bid_for_offers
from bidspan.agents.node.plant.floors import (
    HostFloors,
    clear_floor,
    close_floor,
    floor_of,
    go_back_to,
    hear_award,
    hear_round,
)
from bidspan.protocols.market.messages import Configure, PlantReply, PlantRequest, RowBuffer
from bidspan.protocols.market.plant.rows import (
    CONFIRMATION,
    CREW_STINT,
    LAST_RESORT,
    PLANT_AWARD,
    PLANT_BID,
    PLANT_OFFER,
)
from bidspan.protocols.market.plant.turns import Turns, next_offer, take_bid
from bidspan.protocols.market.queue import ReadyQueue
from bidspan.scenarios.support.arrays import offsets, rows, signed
from bidspan.scenarios.support.compiled import kernel, specialised
from bidspan.scenarios.timing.placing import NO_JOB

_NO_AWARDS = np.frombuffer(b"", PLANT_AWARD)
_NO_STINTS = np.frombuffer(b"", CREW_STINT)
_NO_OFFERS = np.frombuffer(b"", PLANT_OFFER)
_NO_OPTIONS = np.zeros(0, np.int64)


class PlantHost:
    """It bids at the prices of the `learner`'s scheme, and hands the learner each finished episode."""

    def __init__(self, config: Configure, floors: HostFloors, learner: Learner) -> None:
        worlds = config.terms.worlds
        self._floors = floors
        self._bidder = learner.bidder
        self._pricer = learner if isinstance(learner, BiddingLearner) else None
        self._option_start = config.options.start.astype(np.int64)
        most_bids = worlds * max(1, int(np.diff(self._option_start).max(initial=0)) if self._pricer else 1)
        self._bids = RowBuffer(most_bids + 1, PLANT_BID)
        self._awards = RowBuffer(most_bids + 1, PLANT_AWARD)
        self._stints = RowBuffer(worlds * floors.plant.most_stints, CREW_STINT)
        own_prices = np.zeros((worlds if self._pricer else 0, len(config.options.node)))
        self._tables = BidTables(self._bids.array, self._awards.array, self._stints.array, own_prices)

    def answer(self, request: PlantRequest) -> PlantReply:
        awards = np.frombuffer(request.awards, PLANT_AWARD)
        stints = np.frombuffer(request.stints, CREW_STINT)
        offers = np.frombuffer(request.offers, PLANT_OFFER)
        self._hear(request.is_first, awards, stints, offers, request.is_last)
        if self._pricer:
            self._set_own_prices(self._pricer, offers[offers["kind"] != CONFIRMATION])
        count, stint_count = self._bid(offers, _NO_OPTIONS)
        return PlantReply(self._bids.first(count), self._awards.first(count), self._stints.first(stint_count))

    def auction(self, turns: Turns, queue: ReadyQueue, worlds: int, share_out: ShareOut) -> None:
        """All rounds of the first `worlds` without messages, on a host with all the nodes."""
        stints = self._stints.array.reshape(len(turns.cursors), -1)
        work = partial(_auction_worlds, self._floors, self._bidder, self._tables, stints, turns, queue)
        share_out(partial(_with_own_offer, work), worlds, placements=8 * worlds * queue.ranked.shape[1])

    def _set_own_prices(self, pricer: BiddingLearner, offers: Any) -> None:
        """Have the scheme price a quote of each node that can take an offer."""
        first = self._option_start[offers["job"]]
        ends = offsets(self._option_start[offers["job"] + 1] - first)
        offer = rows(ends)
        option = first[offer] + np.arange(len(offer)) - ends[offer]
        count, _ = self._bid(np.frombuffer(offers[offer].tobytes(), PLANT_OFFER), option)
        can_take = self._bids.array["attempt"][:count] < LAST_RESORT
        fits = self._awards.array[:count][can_take]
        quoted = offers[offer[can_take]]
        option = option[can_take]
        load = self._floors.load[quoted["world"], self._bidder.options.node[option]]
        pricer.withdraw_quotes(offers["world"], offers["job"])
        self._tables.own_prices[quoted["world"], option] = pricer.price_fits(quoted, option, fits, load)

    # These two are compiled on first use, since the compiled loop needs neither.

    @cached_property
    def _hear(self) -> Callable[[bool, Any, Any, Any, bool], None]:
        later = (True, _NO_AWARDS, _NO_STINTS, _NO_OFFERS, True)
        return specialised(hear_round, self._floors, self._bidder, later=later)

    @cached_property
    def _bid(self) -> Callable[[Any, Any], tuple[int, int]]:
        later = (_NO_OFFERS, _NO_OPTIONS)
        return specialised(bid_for_offers, self._floors, self._bidder, self._tables, later=later)


def _with_own_offer(work: Callable[..., None], first: int, end: int) -> None:
    """Each thread gets rows of its own to write to. The spare ones keep threads off one cache line."""
    work(np.zeros(4, PLANT_OFFER), np.zeros(4, PLANT_BID), np.zeros(4, PLANT_AWARD), first, end)


@kernel
def _auction_worlds(
    floors: HostFloors,
    bidder: BidderState,
    tables: BidTables,
    stints: Any,
    turns: Turns,
    queue: ReadyQueue,
    offers: Any,
    bids: Any,
    awards: Any,
    first: int,
    end: int,
) -> None:
    """The steps of a round and of the answer to it; only the messages between them are left out."""
    offer = offers[0]
    bid = bids[0]
    asked = awards[0]
    for world in range(first, end):
        floor = floor_of(floors, world)
        clear_floor(floors, world)
        while queue.progress[world].awarded < queue.ranked.shape[1]:
            next_offer(turns, queue, world, offer)
            go_back_to(floors, floor, world, signed(offer.turn))
            bid_for(
                floors, bidder, floor, tables.own_prices, offer, signed(ANY_OPTION), bid, asked, stints[world]
            )
            take_bid(turns, queue, world, bid, asked, stints[world])
            if bid.pushed == NO_JOB:
                hear_award(floors, floor, world, turns.awards[world, offer.turn], stints[world])
        close_floor(floors, bidder, world)
