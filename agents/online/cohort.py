"""A cohort: worlds that play one stream side by side, and whose decisions travel in one letter."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.online.node import Behaviour
from bidspan.agents.online.player import ShopPlayer
from bidspan.agents.online.relay import HOST_TURN, OPEN_AUCTION, Relay, begin_worlds, take_turn
from bidspan.protocols.online.messages import DECISION, Seat
from bidspan.protocols.online.state import ShopState
from bidspan.protocols.online.worlds import WorldMemory, state_of
from bidspan.scenarios.support.arrays import Flags
from bidspan.scenarios.support.compiled import specialised

_ROWS_PER_WORLD = 64
"""So many decisions a host can make in one turn, on average. It seldom makes more than a few."""


class Stage(NamedTuple):
    """What a cohort plays, and where. `is_own` says which of the player's nodes the host holds."""

    player: ShopPlayer
    arrivals: Any
    seat: Seat
    is_own: Flags
    memory: WorldMemory


class Cohort:
    """There is a world for each of the `behaviours`, which differ only in their weights."""

    def __init__(
        self, stage: Stage, behaviours: Sequence[Behaviour], *, chooses: bool = True, bids: bool = True
    ) -> None:
        """With `chooses` or `bids` false, a user's scheme makes those decisions, and worlds stop for them."""
        shop = stage.player.shop
        self.worlds = len(behaviours)
        self._states = stage.memory.states_like(stage.player.state, self.worlds)
        self.relay = Relay(
            np.zeros(1, HOST_TURN),
            np.zeros(self.worlds, OPEN_AUCTION),
            stage.is_own,
            np.zeros(0 if bids else len(shop.stated.jobs)),
        )
        self.relay.turn["place"] = stage.seat.place
        self.relay.turn["next_place"] = stage.seat.next_place
        self.relay.turn["chooses"] = chooses
        self.relay.turn["bids"] = bids
        self._ended = self.relay.turn["ended"]
        self._spare = _ROWS_PER_WORLD * self.worlds + len(stage.is_own)
        self._make_room(0)
        stacked = behaviours[0]._replace(weights=np.stack([each.weights for each in behaviours]))
        begin_worlds(shop, self._states, stage.arrivals, stacked.learns_pace)
        self._take_turn = specialised(
            take_turn,
            shop,
            self._states,
            stage.arrivals,
            stacked,
            self.relay,
            later=(np.frombuffer(b"", DECISION), self._told),
        )

    def take_turn(self, heard: bytes) -> bytes:
        """Follow these decisions and make the host's own. Returns those that the next host must hear."""
        rows = np.frombuffer(heard, DECISION)
        if len(rows) + self._spare > len(self._told):
            self._make_room(len(rows))
        return bytes(self._told_bytes[: self._take_turn(rows, self._told) * DECISION.itemsize])

    def has_ended(self) -> bool:
        return bool(self._ended[0] == self.worlds)

    def state(self, world: int) -> ShopState:
        return state_of(self._states, world)

    def _make_room(self, heard: int) -> None:
        self._told_bytes = memoryview(bytearray((2 * heard + self._spare) * DECISION.itemsize))
        self._told = np.frombuffer(self._told_bytes, DECISION)
