"""The agent of `dispatch` on actors. It holds some of the nodes, and makes their decisions."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bidspan.agents.node.meter import HostClocks
from bidspan.agents.online.cohort import Cohort, Stage
from bidspan.agents.online.node import Behaviour, by_rule
from bidspan.agents.online.player import ShopPlayer
from bidspan.agents.online.ring import RingHost, play_alone
from bidspan.agents.online.scheme_play import SchemePlay
from bidspan.protocols.market.node_state import StoredState
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.online.messages import DispatchReport, DispatchRequest, Seat, ring_of
from bidspan.protocols.online.rules import FIFO
from bidspan.protocols.online.state import history_of
from bidspan.protocols.online.worlds import WorldMemory
from bidspan.scenarios.scenario import Scenario


class SchemeNodes(NamedTuple):
    """A user's scheme, and the states of some nodes by their numbers."""

    scheme: Scheme
    states: Mapping[int, StoredState]


Deciders = Callable[[], Behaviour] | SchemeNodes
"""How a host's own nodes decide. A behaviour cannot be pickled, so it is made where it is used."""


def dispatch_cohort(player: ShopPlayer, seat: Seat, deciders: Deciders) -> Cohort | SchemePlay:
    """The one world of a dispatch."""
    is_own = np.isin(np.arange(len(player.scenario.nodes)), seat.nodes)
    stage = Stage(player, player.all_arrivals, seat, is_own, WorldMemory())
    if isinstance(deciders, SchemeNodes):
        return SchemePlay(stage, deciders.scheme, deciders.states, player.seed)
    return Cohort(stage, [deciders()])


def load_ring_kernels(player: ShopPlayer) -> None:
    """Compile them for this kind of shop, so that actors find them in the cache."""
    (seat,) = ring_of(1, len(player.scenario.nodes))
    dispatch_cohort(player, seat, partial(by_rule, FIFO))


class DispatchAgent(RingHost):
    def __init__(
        self, scenario: Scenario, seed: int, seat: Seat, deciders: Deciders, clocks: HostClocks
    ) -> None:
        self._player = ShopPlayer(scenario, seed)
        self._deciders = deciders
        self._cohort = dispatch_cohort(self._player, seat, deciders)  # Loads the kernels before the play.
        super().__init__(seat, clocks)

    def handle(self, request: DispatchRequest) -> DispatchReport | None:
        self._meter.start()
        if request.until != self._player.until:
            self._player = ShopPlayer(self._player.scenario, self._player.seed, request.until)
        self._cohort = dispatch_cohort(self._player, self._seat, self._deciders)
        if self._seat.hosts == 1:
            play_alone(self._cohort)
        report: DispatchReport | None = self._set_going(request.attempt, [self._cohort])
        return report

    def _report(self) -> DispatchReport:
        arrays = [] if self._seat.place else history_of(self._cohort.state(0))
        return DispatchReport([array.tobytes() for array in arrays], self._meter.take_usage())
