"""A scenario that can be played, all at once or decision by decision."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bidspan.agents.online.node import Behaviour, by_rule
from bidspan.agents.online.play import ALL, NODES_DECIDE, describe, play
from bidspan.protocols.online.features import BID_FEATURES, CHOICE_FEATURES
from bidspan.protocols.online.luck import generous_end, turned_out
from bidspan.protocols.online.rules import FIFO
from bidspan.protocols.online.shop import Shop, arrivals_of, new_shop
from bidspan.protocols.online.simulator import begin
from bidspan.protocols.online.state import CHOICE, ShopState, history_of, new_state
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.support.compiled import specialised
from bidspan.scenarios.ticks import Ticks


class Alternatives(NamedTuple):
    """The answers that the pending decision allows, each with its features and the nodes' score or price."""

    answers: Integers
    features: NDArray[np.float32]
    scores: Floats


class AlternativesReader:
    """Lists the alternatives of a play's pending decision. Each list overwrites the one before."""

    def __init__(self, shop: Shop, state: ShopState, example: Behaviour) -> None:
        room = max(int(np.diff(shop.queue_start).max(initial=0)), len(state.nodes))
        features = np.zeros((room, len(CHOICE_FEATURES)), np.float32)
        self._room = Alternatives(np.zeros(room, np.int64), features, np.zeros(room))
        self._pending = state.clock["pending"]
        self._describe = specialised(describe, shop, state, *self._room, later=(example,))

    def read(self, behaviour: Behaviour) -> Alternatives:
        count = self._describe(behaviour)
        width = len(CHOICE_FEATURES if self._pending[0] == CHOICE else BID_FEATURES)
        answers, features, scores = self._room
        return Alternatives(answers[:count], features[:count, :width], scores[:count])


class ShopPlayer:
    """The scenario as it turns out for a seed, with breakdowns up to `until`. It can be played many times."""

    def __init__(self, scenario: Scenario, seed: int, until: float | None = None) -> None:
        self.scenario = scenario
        self.seed = seed
        self.until = generous_end(scenario) if until is None else until
        self.ticks = Ticks(turned_out(scenario, seed, self.until))
        self.shop = new_shop(scenario, self.ticks)
        self.state = new_state(self.shop)
        self.clock = self.state.clock[0]
        self.arrivals = arrivals_of(self.shop)
        self.behaviour = by_rule(FIFO)
        self.all_arrivals = self.arrivals
        self._begin = specialised(begin, self.shop, self.state, later=(self.arrivals, True))
        self._play = specialised(play, self.shop, self.state, later=(self.arrivals, self.behaviour, 0, 0))

    def begin(self, behaviour: Behaviour, arrivals: Any = None) -> None:
        """Empty the shop, for these arrivals or else for the scenario's own."""
        self.behaviour = behaviour
        self.arrivals = self.all_arrivals if arrivals is None else arrivals
        self._begin(self.arrivals, behaviour.learns_pace)

    def step(self, answer: int = NODES_DECIDE, further: int = 0) -> int:
        """As `play`. The first step of a play has nothing to answer, and goes to the first decision."""
        return int(self._play(self.arrivals, self.behaviour, answer, further))

    def play(self, behaviour: Behaviour, arrivals: Any = None) -> None:
        self.begin(behaviour, arrivals)
        self.step(further=ALL)

    def require_all_started(self, state: ShopState, arrivals: Any) -> None:
        """Raise RunError if a play of these arrivals has ended with jobs left. Only people can cause that."""
        if state.clock["started"][0] == len(arrivals):
            return
        order = self.shop.graph.order
        left = order[np.isin(order, arrivals["job"]) & (state.jobs["turn"][order] < 0)]
        raise RunError(
            f"job {self.scenario.jobs[left[0]]!r} could never be staffed: once it was ready, its crew and "
            "its node did not work together for long enough; compare their shifts"
        )

    def adopt(self, history: Iterable[Any]) -> None:
        """Take over the `history_of` a play that was made elsewhere, as arrays or as their bytes."""
        for array, content in zip(history_of(self.state), history, strict=True):
            array[:] = np.frombuffer(content, array.dtype)

    def alternatives(self) -> Alternatives:
        return self._reader.read(self.behaviour)

    @cached_property
    def _reader(self) -> AlternativesReader:
        return AlternativesReader(self.shop, self.state, self.behaviour)
