"""How a host learns from an episode: by a scheme's NumPy rules, or by the compiled rules of `critical`."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import EXPLORATION, derive
from bidspan.protocols.market.bidder import BidderState
from bidspan.protocols.market.bids import draw_parameters
from bidspan.protocols.market.critical.exploration import explore, set_estimates
from bidspan.protocols.market.critical.memory import remember, rewind
from bidspan.protocols.market.critical.scheme import CriticalParameters, next_side
from bidspan.protocols.market.payments import LARGEST, Ledger, open_ledger, pay
from bidspan.protocols.market.scheme import Runs, Scheme
from bidspan.protocols.market.sorting import SortBuffers
from bidspan.protocols.market.views import GraphViews
from bidspan.protocols.messages import Open, Terms, Verdict
from bidspan.scenarios.arrays import Floats, Integers
from bidspan.scenarios.compiled import inlined, kernel
from bidspan.scenarios.errors import RunError


class PaymentState(NamedTuple):
    """Where a host settles an episode."""

    ledger: Ledger
    room: SortBuffers


class RuleLearner:
    """Applies a `Scheme` to the jobs that the host ran."""

    def __init__(self, scheme: Scheme, bidder: BidderState, payments: PaymentState, terms: Terms) -> None:
        self.scheme, self.bidder, self.payments, self.tick = scheme, bidder, payments, terms.tick

    def begin(self, message: Open) -> None:
        self._episode = message.episode

    def price_shares(self, verdict: Verdict) -> None:
        bidder, notes = self.bidder, self.bidder.memory.notes
        _hold_winnings(bidder)
        self._cells = cells = held_cells(bidder)
        runs, jobs = bidder.runs.reshape(-1), notes.shape[2]
        own = notes.reshape(len(notes), -1)[:, cells]
        makespan, previous = (np.repeat(ticks * self.tick, jobs)[cells] for ticks in verdict[:2])
        start, finish = runs["start"][cells] * self.tick, runs["finish"][cells] * self.tick
        self._runs = Runs(self._episode, own[0], start, finish, makespan, previous, own[1:])
        if self.scheme.payments:
            self.payments.ledger.own.reshape(-1)[cells] = self._finite("share", self.scheme.share, self._runs)

    def learn(self, _verdict: Verdict) -> None:
        notes = self.bidder.memory.notes.reshape(len(self.bidder.memory.notes), -1)
        received = self.payments.ledger.received.reshape(-1)[self._cells]
        notes[0, self._cells] = self._finite("update", self.scheme.update, self._runs, received)
        notes[1:, self._cells] = self._runs.notes

    def _finite(self, name: str, rule: Any, *arguments: Any) -> Floats:
        with np.errstate(over="ignore"):
            values: Floats = np.clip(rule(*arguments), -LARGEST, LARGEST)
        if np.isnan(values).any():
            raise RunError(f"{type(self.scheme).__name__}.{name} returned NaN")
        return values


class CriticalLearner:
    def __init__(
        self, rules: CriticalParameters, bidder: BidderState, payments: PaymentState, views: GraphViews
    ) -> None:
        self.rules, self.bidder, self.payments, self.views, self.tick = rules, bidder, payments, views, 1.0

    def begin(self, message: Open) -> None:
        _prepare_all(self.rules, self.bidder, message.episode, message.kept)

    def price_shares(self, _verdict: Verdict) -> None:
        _own_times(self.bidder, self.payments.ledger)

    def learn(self, verdict: Verdict) -> None:
        _learn_all(self.rules, self.bidder, self.payments.ledger, self.views, verdict)


def held_cells(bidder: BidderState) -> Any:
    """An index into the flattened (world, job) table, for the jobs whose notes this host keeps."""
    held = bidder.memory.owner.reshape(-1) >= 0
    return slice(None) if held.all() else np.flatnonzero(held)


@inlined
def own_time(bidder: BidderState, ledger: Ledger, world: int) -> None:
    for job in bidder.won[world, : bidder.parameters[world].wins]:
        ledger.own[world, job] = bidder.runs[world, job].finish - bidder.runs[world, job].start


@inlined
def prepare(rules: CriticalParameters, bidder: BidderState, world: int, episode: int, kept: int) -> None:
    parameters = bidder.parameters[world]
    draw_parameters(parameters, rules, world, episode, kept)
    rewind(bidder.memory, world, parameters.mirrored)


@inlined
def learn(
    rules: CriticalParameters,
    bidder: BidderState,
    ledger: Ledger,
    views: GraphViews,
    world: int,
    kept: bool,
    makespan: int,
) -> None:
    """Remember the episode if it is kept, and set the next estimates. `makespan` is the last kept one."""
    parameters, memory = bidder.parameters[world], bidder.memory
    if kept:
        side, jobs = parameters.mirrored, bidder.won[world, : parameters.wins]
        remember(memory, ledger, views[side], world, side, bidder.runs[world], jobs)
    side, key = next_side(rules, parameters.mirrored), derive(parameters.key, EXPLORATION)
    set_estimates(memory, world, side)
    explore(memory, bidder.contested, rules.span, rules.focus, world, side, key, makespan)


@inlined
def settle(
    bidder: BidderState,
    payments: PaymentState,
    views: GraphViews,
    world: int,
    opening: bool,
    longest: bool,
    tick: float,
) -> int:
    """Make the payments that are due in one world, and count the jobs that still await some."""
    runs, jobs = bidder.runs[world], bidder.won[world, : bidder.parameters[world].wins]
    if opening:
        open_ledger(payments.ledger, payments.room, world, runs, jobs, longest)
    return pay(payments.ledger, views[bidder.parameters[world].mirrored], world, runs, jobs, longest, tick)


@kernel
def _hold_winnings(bidder: BidderState) -> None:
    for world in range(len(bidder.parameters)):
        for job in range(bidder.memory.owner.shape[1]):
            node = bidder.runs[world, job].node
            bidder.memory.owner[world, job] = node if bidder.hosted[node] else -1


@kernel
def _prepare_all(rules: CriticalParameters, bidder: BidderState, episode: int, kept: Integers) -> None:
    for world in range(len(kept)):
        prepare(rules, bidder, world, episode, kept[world])


@kernel
def _own_times(bidder: BidderState, ledger: Ledger) -> None:
    for world in range(len(bidder.parameters)):
        own_time(bidder, ledger, world)


@kernel
def _learn_all(
    rules: CriticalParameters, bidder: BidderState, ledger: Ledger, views: GraphViews, verdict: Verdict
) -> None:
    for world in range(len(bidder.parameters)):
        kept = verdict.kept[world]
        makespan = verdict.makespan[world] if kept else verdict.previous[world]
        learn(rules, bidder, ledger, views, world, kept, makespan)
