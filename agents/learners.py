"""How a host learns from an episode: by a scheme's NumPy rules, or by the compiled rules of `critical`."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.stall import Stall
from bidspan.protocols.bids import take_stance
from bidspan.protocols.course import Courses
from bidspan.protocols.critical import Rules, next_side
from bidspan.protocols.draws import EXPLORATION, derive
from bidspan.protocols.exploration import explore, set_estimates
from bidspan.protocols.memory import remember, rewind
from bidspan.protocols.messages import Open, Terms, Verdict
from bidspan.protocols.payments import LARGEST, Books, open_books, pay
from bidspan.protocols.ranking import SortingRoom
from bidspan.protocols.schemes import Runs, Scheme
from bidspan.scenarios.arrays import Floats, Integers
from bidspan.scenarios.compiled import inlined, kernel
from bidspan.scenarios.errors import RunError


class Office(NamedTuple):
    """Where a host settles an episode."""

    books: Books
    room: SortingRoom


class RuleLearner:
    """Applies a `Scheme` to the jobs that the host ran."""

    def __init__(self, scheme: Scheme, stall: Stall, office: Office, terms: Terms) -> None:
        self.scheme, self.stall, self.office, self.tick = scheme, stall, office, terms.tick

    def begin(self, message: Open) -> None:
        self._episode = message.episode

    def price_shares(self, verdict: Verdict) -> None:
        stall, notes = self.stall, self.stall.memory.notes
        _hold_winnings(stall)
        self._cells = cells = held_cells(stall)
        runs, jobs = stall.runs.reshape(-1), notes.shape[2]
        own = notes.reshape(len(notes), -1)[:, cells]
        makespan, previous = (np.repeat(ticks * self.tick, jobs)[cells] for ticks in verdict[:2])
        start, finish = runs["start"][cells] * self.tick, runs["finish"][cells] * self.tick
        self._runs = Runs(self._episode, own[0], start, finish, makespan, previous, own[1:])
        if self.scheme.payments:
            self.office.books.own.reshape(-1)[cells] = self._finite("share", self.scheme.share, self._runs)

    def learn(self, _verdict: Verdict) -> None:
        notes = self.stall.memory.notes.reshape(len(self.stall.memory.notes), -1)
        received = self.office.books.received.reshape(-1)[self._cells]
        notes[0, self._cells] = self._finite("update", self.scheme.update, self._runs, received)
        notes[1:, self._cells] = self._runs.notes

    def _finite(self, name: str, rule: Any, *arguments: Any) -> Floats:
        with np.errstate(over="ignore"):
            values: Floats = np.clip(rule(*arguments), -LARGEST, LARGEST)
        if np.isnan(values).any():
            raise RunError(f"{type(self.scheme).__name__}.{name} returned NaN")
        return values


class CriticalLearner:
    def __init__(self, rules: Rules, stall: Stall, office: Office, courses: Courses) -> None:
        self.rules, self.stall, self.office, self.courses, self.tick = rules, stall, office, courses, 1.0

    def begin(self, message: Open) -> None:
        _prepare_all(self.rules, self.stall, message.episode, message.kept)

    def price_shares(self, _verdict: Verdict) -> None:
        _own_times(self.stall, self.office.books)

    def learn(self, verdict: Verdict) -> None:
        _learn_all(self.rules, self.stall, self.office.books, self.courses, verdict)


def held_cells(stall: Stall) -> Any:
    """An index into the flattened (world, job) table, for the jobs whose notes this host keeps."""
    held = stall.memory.holder.reshape(-1) >= 0
    return slice(None) if held.all() else np.flatnonzero(held)


@inlined
def own_time(stall: Stall, books: Books, world: int) -> None:
    for job in stall.won[world, : stall.stance[world].wins]:
        books.own[world, job] = stall.runs[world, job].finish - stall.runs[world, job].start


@inlined
def prepare(rules: Rules, stall: Stall, world: int, episode: int, kept: int) -> None:
    stance = stall.stance[world]
    take_stance(stance, rules, world, episode, kept)
    rewind(stall.memory, world, stance.mirrored)


@inlined
def learn(
    rules: Rules, stall: Stall, books: Books, courses: Courses, world: int, kept: bool, makespan: int
) -> None:
    """Remember the episode if it is kept, and set the next estimates. `makespan` is the last kept one."""
    stance, memory = stall.stance[world], stall.memory
    if kept:
        side, jobs = stance.mirrored, stall.won[world, : stance.wins]
        remember(memory, books, courses[side], world, side, stall.runs[world], jobs)
    side, key = next_side(rules, stance.mirrored), derive(stance.key, EXPLORATION)
    set_estimates(memory, world, side)
    explore(memory, stall.contested, rules.span, rules.focus, world, side, key, makespan)


@inlined
def settle(
    stall: Stall, office: Office, courses: Courses, world: int, opening: bool, longest: bool, tick: float
) -> int:
    """Make the payments that are due in one world, and count the jobs that still await some."""
    runs, jobs = stall.runs[world], stall.won[world, : stall.stance[world].wins]
    if opening:
        open_books(office.books, office.room, world, runs, jobs, longest)
    return pay(office.books, courses[stall.stance[world].mirrored], world, runs, jobs, longest, tick)


@kernel
def _hold_winnings(stall: Stall) -> None:
    for world in range(len(stall.stance)):
        for job in range(stall.memory.holder.shape[1]):
            node = stall.runs[world, job].node
            stall.memory.holder[world, job] = node if stall.hosted[node] else -1


@kernel
def _prepare_all(rules: Rules, stall: Stall, episode: int, kept: Integers) -> None:
    for world in range(len(kept)):
        prepare(rules, stall, world, episode, kept[world])


@kernel
def _own_times(stall: Stall, books: Books) -> None:
    for world in range(len(stall.stance)):
        own_time(stall, books, world)


@kernel
def _learn_all(rules: Rules, stall: Stall, books: Books, courses: Courses, verdict: Verdict) -> None:
    for world in range(len(stall.stance)):
        kept = verdict.kept[world]
        makespan = verdict.makespan[world] if kept else verdict.previous[world]
        learn(rules, stall, books, courses, world, kept, makespan)
