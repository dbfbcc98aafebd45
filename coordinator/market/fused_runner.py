"""Runs the compiled loop of `fused` on threads, in place of messages to the one local host."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bidspan.agents.node import NodeAgent
from bidspan.coordinator.market.auction import Market
from bidspan.coordinator.market.fused import EpisodeBatch, auction_worlds, run_episodes
from bidspan.coordinator.market.state import LearnerState
from bidspan.coordinator.runtime.local import LocalTransport
from bidspan.scenarios.timing.timeline import RUN

_WORTH_A_THREAD = 4000  # Placements; with fewer, waking a thread costs more than it saves.


class FusedRunner:
    def __init__(self, transport: LocalTransport, pool: ThreadPoolExecutor, threads: int) -> None:
        self._transport, self._pool, self._threads = transport, pool, threads

    @property
    def _host(self) -> NodeAgent:
        host: NodeAgent = self._transport.agents[0]
        return host

    def auction(self, market: Market, episode: int, learned: LearnerState) -> None:
        """One episode's rounds. The market settles it as usual."""
        market.post(episode, learned)
        market.open()
        self._share_out(auction_worlds, 1, market.queue, self._host.bidder, market.views, learned.notes)

    def episodes(
        self, market: Market, episode: int, count: int, learned: LearnerState, to_beat: int
    ) -> EpisodeBatch:
        """Several whole episodes of `critical`, within one generation."""
        market.prepare()
        bidder, payments, worlds = self._host.bidder, self._host.payments, market.terms.worlds
        batch = EpisodeBatch(
            np.empty((worlds, count), np.int64),
            np.full(worlds, to_beat),
            np.empty(bidder.runs.shape, RUN),
            np.zeros(worlds, np.int64),
        )
        bidder.memory.notes[:], bidder.memory.owner[:] = learned.notes, learned.owner
        arguments = market.queue, bidder, payments, market.views, market.rules, learned, market.terms.key
        self._share_out(run_episodes, count, *arguments, episode, batch)
        learned.notes[:], learned.owner[:], market.restore = (
            bidder.memory.notes,
            bidder.memory.owner,
            True,
        )
        return batch

    def _share_out(self, loop: Callable[..., None], episodes: int, *arguments: Any) -> None:
        worlds, placements = len(self._host.bidder.runs), self._host.bidder.runs.size * episodes
        shares = max(1, min(self._threads, worlds, placements // _WORTH_A_THREAD))
        bounds = [worlds * share // shares for share in range(shares + 1)]
        others = [self._pool.submit(loop, *bounds[i : i + 2], *arguments) for i in range(1, shares)]
        loop(*bounds[:2], *arguments)
        for other in others:
            other.result()
