"""Runs the compiled loop of `sprint` on threads, in place of messages to the one local host."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bidspan.agents.node import NodeAgent
from bidspan.coordinator.local import LocalCarrier
from bidspan.coordinator.market import Market
from bidspan.coordinator.sprint import Laps, auction_worlds, sprint_worlds
from bidspan.coordinator.standings import Standings
from bidspan.protocols.timeline import RUN

_WORTH_A_THREAD = 4000  # Placements; with fewer, waking a thread costs more than it saves.


class Sprinter:
    def __init__(self, carrier: LocalCarrier, pool: ThreadPoolExecutor, threads: int) -> None:
        self._carrier, self._pool, self._threads = carrier, pool, threads

    @property
    def _host(self) -> NodeAgent:
        host: NodeAgent = self._carrier.agents[0]
        return host

    def auction(self, market: Market, episode: int, standings: Standings) -> None:
        """One episode's rounds. The market settles it as usual."""
        market.post(episode, standings)
        market.open()
        self._share_out(auction_worlds, 1, market.board, self._host.stall, market.courses, standings.notes)

    def episodes(self, market: Market, episode: int, count: int, standings: Standings, to_beat: int) -> Laps:
        """Several whole episodes of `critical`, within one generation."""
        market.prepare()
        stall, office, worlds = self._host.stall, self._host.office, market.terms.worlds
        laps = Laps(
            np.empty((worlds, count), np.int64),
            np.full(worlds, to_beat),
            np.empty(stall.runs.shape, RUN),
            np.zeros(worlds, np.int64),
        )
        stall.memory.notes[:], stall.memory.holder[:] = standings.notes, standings.keeper
        arguments = market.board, stall, office, market.courses, market.rules, standings, market.terms.key
        self._share_out(sprint_worlds, count, *arguments, episode, laps)
        standings.notes[:], standings.keeper[:], market.restore = (
            stall.memory.notes,
            stall.memory.holder,
            True,
        )
        return laps

    def _share_out(self, loop: Callable[..., None], episodes: int, *arguments: Any) -> None:
        worlds, placements = len(self._host.stall.runs), self._host.stall.runs.size * episodes
        shares = max(1, min(self._threads, worlds, placements // _WORTH_A_THREAD))
        bounds = [worlds * share // shares for share in range(shares + 1)]
        others = [self._pool.submit(loop, *bounds[i : i + 2], *arguments) for i in range(1, shares)]
        loop(*bounds[:2], *arguments)
        for other in others:
            other.result()
