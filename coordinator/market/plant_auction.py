"""The coordinator's part in a plant's auctions. Like any `Auctioneer`, it sends nothing itself."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bidspan.coordinator.market.auction import Auctioneer, AuctionSetup, EpisodeOutcome
from bidspan.protocols.market.messages import PlantReply, PlantRequest, RowBuffer
from bidspan.protocols.market.plant import turns
from bidspan.protocols.market.plant.links import linked_graph
from bidspan.protocols.market.plant.priorities import BlockPriorities
from bidspan.protocols.market.plant.rows import CREW_STINT, PLANT_AWARD, PLANT_BID, PLANT_OFFER
from bidspan.protocols.market.plant.standing import WorldAwards, awards_of
from bidspan.scenarios.support.compiled import specialised
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.timeline import as_plan

_BROKEN_TICK = 20
"""A tick by which a rule is broken counts like so many by which every order is late."""


class RoundBids(NamedTuple):
    """A round's bids, the award that each asks for, and the place of the first world's lowest; or -1."""

    bids: Any
    awards: Any
    lowest: int


class PlantAuctioneer(Auctioneer):
    """Its `graph` and `views` have an edge for every tie."""

    def __init__(self, problem: Problem, setup: AuctionSetup) -> None:
        plant = problem.plant
        assert plant is not None
        self.graph = linked_graph(problem, plant)
        super().__init__(problem._replace(graph=self.graph), setup)
        self.queue.several_cores[plant.batch > 0] = True  # Once a load has started, the next may gather.
        hosts = setup.host_of.max() + 1
        worlds = setup.terms.worlds
        self.turns = turns.new_turns(problem, plant, worlds, hosts)
        self._priorities = BlockPriorities(
            problem, plant, self.turns.blocks, pins_first=not setup.traits.learns_pins
        )
        self._all_weight = max(1.0, float(problem.constraints.orders.terms["weight"].sum()))
        self._asked = np.zeros(hosts, np.bool_)
        self._has_begun = np.zeros(hosts, np.bool_)
        self._lowest = np.zeros((worlds, 2), np.int64)
        self._plant_offers = np.zeros(worlds, PLANT_OFFER)
        self._news = RowBuffer(self.turns.awards.size, PLANT_AWARD)
        self._new_stints = RowBuffer(self.turns.stints.size, CREW_STINT)

    @property
    def is_finished(self) -> bool:
        return bool(self.queue.progress["awarded"].min() == self.queue.ranked.shape[1])

    def open_turns(self, episode: int, standing: Sequence[WorldAwards] = (), opens: int = 0) -> None:
        """Rank the blocks. The awards `standing` in each world hold, and the rest start from `opens`."""
        priorities = self._priorities.of(self.estimates[: len(self.mirrored)])
        turns.open_turns(self.turns, self.queue, priorities, self._terms.key, episode)
        for world, (awards, stints) in enumerate(standing):
            turns.enter_standing(self.turns, self.queue, world, awards, stints, opens)
        self.forget_what_was_heard()

    def forget_what_was_heard(self) -> None:
        self.turns.heard[:] = 0
        self._has_begun[:] = False

    def next_round(self) -> tuple[Any, dict[int, PlantRequest]]:
        """The offers, and a request for each host that can bid for any."""
        offers = self._plant_offers[: self._make_offers()]
        content = offers.tobytes()
        return offers, {host: self._request(host, content) for host in np.flatnonzero(self._asked).tolist()}

    def last_round(self, hosts: Iterable[int]) -> dict[int, PlantRequest]:
        """The awards that each host has yet to hear of."""
        return {host: self._request(host, b"", is_last=True) for host in hosts}

    def take_replies(self, replies: Sequence[PlantReply]) -> RoundBids:
        bids = np.frombuffer(b"".join([reply.bids for reply in replies]), PLANT_BID)
        awards = np.frombuffer(b"".join([reply.awards for reply in replies]), PLANT_AWARD)
        stints = np.frombuffer(b"".join([reply.stints for reply in replies]), CREW_STINT)
        self._take_lowest_bids(bids, awards, stints, self._lowest)
        return RoundBids(bids, awards, int(self._lowest[0, 0]))

    def outcome(self) -> EpisodeOutcome:
        """An episode that breaks a rule costs more than if all its orders were late by its whole length."""
        makespans, costs, _ = super().outcome()
        broken = self.turns.cursors["broken"][: len(costs)].astype(np.float64)
        if self._objective.kind.is_time:
            penalty = makespans + self._terms.typical_time + _BROKEN_TICK * broken
        else:
            penalty = 1 + broken / self._terms.typical_time
        if self._objective.kind.is_sum:
            penalty *= self._all_weight
        return EpisodeOutcome(makespans, np.where(broken > 0, costs + penalty, costs), broken > 0)

    def plan(self, world: int) -> Plan:
        made = awards_of(self.turns, world)
        return as_plan(self.queue.runs[world])._replace(
            sequence=made.bookings["job"].copy(),
            crew=made.crew(),
            broken=int(self.turns.cursors["broken"][world]),
        )

    def _request(self, host: int, offers: bytes, *, is_last: bool = False) -> PlantRequest:
        awards, stints = self._news_for_host(host, self._news.array, self._new_stints.array)
        is_first = not self._has_begun[host]
        self._has_begun[host] = True
        return PlantRequest(
            is_first, self._news.first(awards), self._new_stints.first(stints), offers, is_last
        )

    # These are compiled on first use, since the compiled loop needs none of them.

    @cached_property
    def _make_offers(self) -> Callable[[], int]:
        return specialised(
            turns.make_offers,
            self.turns,
            self.queue,
            self.estimates,
            self._plant_offers,
            self._host_of,
            self._asked,
        )

    @cached_property
    def _news_for_host(self) -> Callable[[int, Any, Any], tuple[int, int]]:
        return specialised(
            turns.news_for_host, self.turns, later=(0, self._news.array, self._new_stints.array)
        )

    @cached_property
    def _take_lowest_bids(self) -> Callable[[Any, Any, Any, Any], None]:
        tables = [np.frombuffer(b"", row) for row in (PLANT_BID, PLANT_AWARD, CREW_STINT)]
        return specialised(turns.take_lowest_bids, self.turns, self.queue, later=(*tables, self._lowest))
