"""How a host learns from an episode: by a scheme's NumPy rules, or by the compiled rules of `critical`."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.stall import Stall
from bidspan.protocols.course import Courses
from bidspan.protocols.critical import Rules, explore, next_side, remember, take_stance
from bidspan.protocols.messages import Terms, Verdict
from bidspan.protocols.payments import LARGEST, Books, open_books, pay
from bidspan.protocols.ranking import SortingRoom
from bidspan.protocols.schemes import Runs, Scheme
from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.compiled import inlined, kernel
from bidspan.scenarios.errors import RunError


class Mind(NamedTuple):
    """A host's `notes` by field, world and job, valid where it is the holder; and its books."""

    notes: Floats
    books: Books
    room: SortingRoom


class RuleLearner:
    """Applies a `Scheme` to the jobs that the host ran."""

    def __init__(self, scheme: Scheme, stall: Stall, mind: Mind, terms: Terms) -> None:
        self.scheme, self.stall, self.mind, self.tick = scheme, stall, mind, terms.tick

    def begin(self, episode: int) -> None:
        self._episode = episode

    def price_shares(self, verdict: Verdict) -> None:
        stall, notes = self.stall, self.mind.notes
        _hold_winnings(stall)
        self._cells = cells = held_cells(stall)
        runs, jobs = stall.runs.reshape(-1), notes.shape[2]
        own = notes.reshape(len(notes), -1)[:, cells]
        makespan, previous = (np.repeat(ticks * self.tick, jobs)[cells] for ticks in verdict[:2])
        start, finish = runs["start"][cells] * self.tick, runs["finish"][cells] * self.tick
        self._runs = Runs(self._episode, own[0], start, finish, makespan, previous, own[1:])
        if self.scheme.payments:
            self.mind.books.own.reshape(-1)[cells] = self._finite("share", self.scheme.share, self._runs)

    def learn(self, _verdict: Verdict) -> None:
        notes = self.mind.notes.reshape(len(self.mind.notes), -1)
        received = self.mind.books.received.reshape(-1)[self._cells]
        notes[0, self._cells] = self._finite("update", self.scheme.update, self._runs, received)
        notes[1:, self._cells] = self._runs.notes

    def _finite(self, name: str, rule: Any, *arguments: Any) -> Floats:
        with np.errstate(over="ignore"):
            values: Floats = np.clip(rule(*arguments), -LARGEST, LARGEST)
        if np.isnan(values).any():
            raise RunError(f"{type(self.scheme).__name__}.{name} returned NaN")
        return values


class CriticalLearner:
    def __init__(self, rules: Rules, stall: Stall, mind: Mind) -> None:
        self.rules, self.stall, self.mind, self.tick = rules, stall, mind, 1.0

    def begin(self, episode: int) -> None:
        _take_stances(self.rules, self.stall.stance, episode)

    def price_shares(self, _verdict: Verdict) -> None:
        _own_times(self.stall, self.mind.books)

    def learn(self, verdict: Verdict) -> None:
        _learn_all(self.rules, self.stall, self.mind, verdict)


def held_cells(stall: Stall) -> Any:
    """An index into the flattened (world, job) table, for the jobs whose notes this host keeps."""
    held = stall.holder.reshape(-1) >= 0
    return slice(None) if held.all() else np.flatnonzero(held)


@inlined
def own_time(stall: Stall, books: Books, world: int) -> None:
    for job in stall.won[world, : stall.stance[world].wins]:
        books.own[world, job] = stall.runs[world, job].finish - stall.runs[world, job].start


@kernel
def learn_critical(rules: Rules, stall: Stall, mind: Mind, world: int, kept: bool, makespan: int) -> None:
    """Remember the episode if it is kept, and set the next estimates. `makespan` is the last kept one."""
    stance = stall.stance[world]
    if kept:
        jobs = stall.won[world, : stance.wins]
        remember(mind.notes, stall.holder, mind.books, world, stance.mirrored, stall.runs[world], jobs)
    explore(rules, mind.notes, stall.holder, world, next_side(rules, stance.mirrored), stance.key, makespan)


@kernel
def settle(
    stall: Stall, mind: Mind, courses: Courses, world: int, opening: bool, longest: bool, tick: float
) -> int:
    """Make the payments that are due in one world, and count the jobs that still await some."""
    runs, jobs = stall.runs[world], stall.won[world, : stall.stance[world].wins]
    if opening:
        open_books(mind.books, mind.room, world, runs, jobs, longest)
    return pay(mind.books, courses[stall.stance[world].mirrored], world, runs, jobs, longest, tick)


@kernel
def _hold_winnings(stall: Stall) -> None:
    for world in range(len(stall.stance)):
        for job in range(stall.holder.shape[1]):
            node = stall.runs[world, job].node
            stall.holder[world, job] = node if stall.hosted[node] else -1


@kernel
def _take_stances(rules: Rules, stance: Any, episode: int) -> None:
    for world in range(len(stance)):
        take_stance(rules, stance[world], episode, world)


@kernel
def _own_times(stall: Stall, books: Books) -> None:
    for world in range(len(stall.stance)):
        own_time(stall, books, world)


@kernel
def _learn_all(rules: Rules, stall: Stall, mind: Mind, verdict: Verdict) -> None:
    for world in range(len(stall.stance)):
        kept = verdict.kept[world]
        learn_critical(
            rules, stall, mind, world, kept, (verdict.makespan if kept else verdict.previous)[world]
        )
