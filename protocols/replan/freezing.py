"""Freezing the near future: the old plan holds up to some moment, as far as the facts and the pins allow."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bidspan.protocols.replan.broken_links import awaited_jobs, running_waits
from bidspan.protocols.replan.crews import crews_of
from bidspan.protocols.replan.keeping import OldPlaces
from bidspan.protocols.replan.pinning import off_their_pins
from bidspan.protocols.replan.remaining import tick_at, times_on
from bidspan.protocols.replan.timetable import (
    Timetable,
    broken_rules,
    differs,
    names_of,
    note_on,
    when,
    with_sources,
    with_tied_followers,
)
from bidspan.scenarios.checker import before
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, Floats, Integers
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.plans import in_order


class _Turn(IntEnum):
    """The order in which the kinds of job are booked."""

    HELD = 0
    DISPLACED = 1
    NEW = 2
    LATER = 3


class _Attempt(NamedTuple):
    """The `kept` jobs run exactly as `known` has them. The `hurried` ones start as soon as they can."""

    known: Timetable
    kept: Flags
    hurried: Flags


class Frozen(NamedTuple):
    """A whole `timetable`, in which these `jobs` are final. No other starts before `until`."""

    timetable: Timetable
    jobs: Flags
    until: float


class Freeze:
    """Settles the jobs that start soon. `ticks` has the problem that is left at the replan.

    The jobs that were planned to start by then keep their node, and their start or the first possible one
    after it. Jobs that have lost their node, and then new ones, fill the gaps that are left.
    `first_gap` is when the first cancelled job was to begin.
    """

    def __init__(
        self, ticks: Ticks, old: Timetable, known: Timetable, begun: Flags, exempt: Flags, first_gap: float
    ) -> None:
        self._ticks = ticks
        self._scenario = scenario = ticks.scenario
        self._old = old
        self._known = known
        self._begun = begun
        self._exempt = exempt
        self._first_gap = first_gap
        self._can_stay = times_on(ticks.problem, old.node) >= 0
        self._repinned = ~begun & off_their_pins(scenario, old.node, old.start)

    def longest(self, at: float, until: float) -> Frozen | None:
        """Up to `until` or, if that breaks a rule, up to an earlier job's start. None if all do."""
        if frozen := self._settled(until):
            return frozen
        starts = self._old.start
        ends = np.unique(starts[(at < starts) & (starts < until)]).tolist()
        while ends:  # A bisection.
            middle = len(ends) // 2
            if shorter := self._settled(ends[middle]):
                frozen = shorter
                ends = ends[middle + 1 :]
            else:
                ends = ends[:middle]
        return frozen

    def _settled(self, until: float) -> Frozen | None:
        scenario = self._scenario
        old = self._old
        known = self._known
        in_window = before(scenario, np.minimum(old.start, until), until)
        kinds = [in_window & self._can_stay, in_window, np.isinf(old.start)]
        kind = np.select(kinds, [_Turn.HELD, _Turn.DISPLACED, _Turn.NEW], _Turn.LATER)
        for_the_search = None
        for attempt in self._attempts(kind):
            plan = self._placed(attempt, kind, until)
            timetable = self._timetable(plan, kind).with_jobs_of(known, self._begun)
            frozen = Frozen(timetable, self._final(timetable, until), until)
            if not self._ticks.problem.plant:
                return frozen
            # What is tied to a final job cannot be mended by the search either.
            bound = with_sources(scenario, with_tied_followers(scenario, frozen.jobs))
            if broken_rules(scenario, timetable, bound, self._exempt):
                continue
            if not plan.broken:
                return frozen
            for_the_search = for_the_search or frozen  # Only later jobs break a rule, and those may yet move.
        return for_the_search

    def _attempts(self, kind: Integers) -> Iterator[_Attempt]:
        """From the one that disturbs least. Only a plant may need more than one."""
        scenario = self._scenario
        none = np.zeros_like(self._begun)
        if self._ticks.problem.plant and (undisturbed := self._undisturbed(kind)).any():
            yield _Attempt(self._known.with_jobs_of(self._old, undisturbed), kept=undisturbed, hurried=none)
        yield _Attempt(self._known, kept=none, hurried=none)
        before_pins = with_sources(scenario, self._repinned)
        yield _Attempt(self._known, kept=none, hurried=before_pins)
        if scenario.ties and (waits := running_waits(scenario.ties, self._begun)).any():
            awaited = awaited_jobs(scenario, waits, self._begun)
            yield _Attempt(self._known, kept=awaited, hurried=before_pins)

    def _undisturbed(self, kind: Integers) -> Flags:
        """The held jobs up to the first that cannot run just as it was planned, with the same people.

        In a plant these are not placed again, which might staff them differently and so delay them.
        """
        old = self._old
        scenario = self._scenario
        waiting = ~self._begun & np.isfinite(old.start)
        too_early = old.plan(self._ticks).start < self._ticks.problem.graph.release
        first_news = old.start[waiting & (too_early | self._repinned | ~self._can_stay)].min(
            initial=self._first_gap
        )
        if scenario.pins:
            newly_pinned = np.nan_to_num(scenario.pins.start[self._repinned], nan=np.inf)
            in_the_way = waiting & (old.finish > newly_pinned.min(initial=np.inf))
            first_news = old.start[in_the_way].min(initial=first_news)
        held = waiting & (kind == _Turn.HELD) & (old.start < first_news)
        starts = np.unique(old.start[held])

        good = 0  # A bisection for the number of starts that can stay, which first tries them all.
        bad = len(starts) + 1
        count = len(starts)
        kept = np.zeros_like(held)
        while count > good:
            jobs = with_sources(scenario, held & (old.start <= starts[count - 1]), but=self._begun)
            as_planned = self._known.with_jobs_of(old, jobs)
            is_unharmed = (waiting & (old.start < first_news))[jobs].all()
            if is_unharmed and not broken_rules(scenario, as_planned, self._begun | jobs, self._exempt):
                good = count
                kept = jobs
            else:
                bad = count
            count = (good + bad) // 2
        return kept

    def _placed(self, attempt: _Attempt, kind: Integers, until: float) -> Plan:
        places = OldPlaces(self._ticks, self._old, attempt.known, self._begun | attempt.kept)
        # Later jobs are only a first guess. They keep their places too, unless a pinned job waits for them.
        is_later = kind == _Turn.LATER
        may_come_sooner = is_later & with_sources(self._scenario, self._repinned)
        not_before = np.where(places.can_stay & ~may_come_sooner, places.old_start, 0)
        not_before = np.maximum(not_before, np.where(is_later, tick_at(self._ticks, until), 0))
        not_before[attempt.hurried] = 0
        order = places.order_by(places.old_start, self._old.node)
        due = _due_dates(self._scenario, kind == _Turn.NEW)
        turn = np.argsort(np.lexsort((np.argsort(order), due, kind)))
        return places.dispatched(turn.astype(np.float64), not_before=not_before)

    def _timetable(self, plan: Plan, kind: Integers) -> Timetable:
        ticks = self._ticks
        old = self._old
        known = self._known

        def in_units(moments: Integers, was: Floats) -> Floats:
            """A moment that has not changed keeps all its digits."""
            return np.where(np.abs(ticks.nearest(was) - moments) <= ticks.slack, was, ticks.to_units(moments))

        # A later job keeps a set-up that is under way when the freeze ends.
        keeps_setup = (kind == _Turn.LATER) & (plan.node == old.node) & (known.node == old.node)
        return Timetable(
            node=plan.node,
            start=in_units(plan.start, old.start),
            finish=in_units(plan.finish, old.finish),
            setup_start=np.where(keeps_setup, known.setup_start, np.inf),
            turn=np.argsort(in_order(ticks.problem.graph, plan)),
            crew=crews_of(ticks, plan.crew),
        )

    def _final(self, timetable: Timetable, until: float) -> Flags:
        """A job may start before the source of its link does. That is then final too, with all its load."""
        scenario = self._scenario
        jobs = before(scenario, timetable.start, until) & ~self._begun
        while True:
            more = with_sources(scenario, jobs, but=self._begun)
            if scenario.batch is not None:
                for job in np.flatnonzero(more & ~jobs & (scenario.batch[timetable.node] > 0)).tolist():
                    more |= (timetable.node == timetable.node[job]) & (
                        timetable.start == timetable.start[job]
                    )
            if np.array_equal(more, jobs):
                return jobs | self._begun
            jobs = more


def freeze_notes(
    scenario: Scenario, old: Timetable, frozen: Frozen | None, begun: Flags, asked: float
) -> list[str]:
    """Where the freeze, which was `asked` for up to that moment, could not hold the old plan."""
    if frozen is None:
        return ["nothing is frozen, since the old plan can no longer keep its pins and links"]
    known = frozen.timetable
    until = frozen.until
    old_start = np.minimum(old.start, until)
    held = ~begun & before(scenario, old_start, until) & ~off_their_pins(scenario, old.node, old.start)
    changed = differs(scenario, old_start, known.start) | (known.node != old.node)
    notes = note_on(names_of(scenario, held & changed), "frozen, but could not keep its node and start")
    if until < asked:
        notes.append(f"frozen only until {when(scenario, until)}, since more would break a pin or a link")
    return notes


def _due_dates(scenario: Scenario, jobs: Flags) -> Floats:
    """The earliest due date of each of these jobs, and 0 for the others."""
    orders = scenario.all_orders
    order, job = orders.members.T
    due = np.full(len(jobs), np.inf)
    np.minimum.at(due, job, orders.due[order])
    return np.where(jobs, due, 0)
