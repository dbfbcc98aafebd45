"""The actual times that the user has typed, in ticks, and what follows from them alone."""

import numpy as np

from bidspan.protocols.replan.crews import moments_of
from bidspan.protocols.replan.remaining import tick_at, ticks_with, times_on
from bidspan.protocols.replan.timetable import Timetable, flags_of, names_of, note_on, when
from bidspan.scenarios.checker import before
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.result.records import ActualTimes
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, Integers
from bidspan.scenarios.support.names import suggestion
from bidspan.scenarios.timing.engine import calendars_for
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.plans import readings, work_spans


class Facts:
    """Each job's `start` and `finish` in ticks: what was typed, and otherwise what was `planned`.

    Raises InputError for times that cannot have happened.
    """

    def __init__(
        self, scenario: Scenario, given: GivenSchedule, old: Timetable, at: float, changed_work: Flags | None
    ) -> None:
        self.scenario = scenario
        self.old = old
        self.at = at
        self.notes = list[str]()
        times = [given.typed.get(job, ActualTimes()) for job in scenario.jobs]
        self.typed_start = np.array([each.start for each in times], np.float64)
        self.typed_finish = np.array([each.finish for each in times], np.float64)
        """Both are in units, and NaN where nothing was typed."""
        self.typed = ~np.isnan(self.typed_start) | ~np.isnan(self.typed_finish)
        self.not_started = flags_of(scenario, given.not_started)
        self.running = self.typed & (np.isnan(self.typed_finish) | before(scenario, at, self.typed_finish))
        self._require_possible(given)

        starts = np.fmin(self.typed_start, old.start)
        self.ticks = ticks_with(
            scenario,
            starts,
            at,
            self.typed_start,
            self.typed_finish,
            old.start,
            old.finish,
            moments_of(old.crew),
        )
        self.now = tick_at(self.ticks, at)
        self.slack = self.ticks.slack
        """By how many ticks two moments may differ and still be one. The old plan had ticks of its own."""
        if not self.ticks.exact:
            self.slack += int(scenario.rounding / self.ticks.tick)
        self.planned = old.plan(self.ticks)
        self.time = times_on(self.ticks.problem, old.node)
        constraints = self.ticks.problem.constraints
        self._calendars = constraints.calendars
        self._calendar = calendars_for(constraints, np.arange(len(old.node)), np.maximum(old.node, 0))
        self.alone = constraints.capacities.cores[old.node] == 1
        """Whether the job's node runs one job at a time."""
        self.in_oven = np.zeros_like(self.alone) if scenario.batch is None else scenario.batch[old.node] > 0
        self.alone &= ~self.in_oven
        if self.ticks.problem.plant:
            self._take_planned_lengths(changed_work)
        self.start = self.planned.start.copy()
        self.finish = self.planned.finish.copy()
        self._take_typed(given, changed_work)

    def expected_finish(self, start: Integers) -> Integers:
        """When each job would finish from this start, in the scenario's time. Of use for begun jobs only."""
        options = self.ticks.problem.options
        begun = (start <= self.now) & (self.old.node >= 0)
        shortest = np.minimum.reduceat(options.time, options.start[:-1])
        time = np.where(self.time < 0, shortest, self.time)  # It ran on a node that is not meant for it.
        _, finish = self.spans(start, np.where(begun, time, 0), may_pause=True)
        return finish

    def spans(self, ready: Integers, time: Integers, may_pause: Flags | bool) -> tuple[Integers, Integers]:
        """When each job would start and finish on its planned node, if that had nothing else to do."""
        return work_spans(self._calendars, self._calendar, ready, time, may_pause)

    def work_between(self, start: Integers, finish: Integers) -> Integers:
        """The working time that each job has between two moments, on its planned node."""
        return readings(self._calendars, self._calendar, finish) - readings(
            self._calendars, self._calendar, start
        )

    def first_news(self) -> int:
        """The first moment at which what was typed departs from the plan."""
        planned = self.planned
        other_start = self.not_started | (self.typed & (self.start != planned.start))
        other_finish = self.typed & (self.finish != planned.finish)
        starts = np.minimum(self.start, planned.start)[other_start]
        finishes = np.minimum(self.finish, planned.finish)[other_finish]
        return int(np.append(starts, finishes).min(initial=NEVER))

    def note(self, jobs: Flags, text: str) -> None:
        self.notes += note_on(names_of(self.scenario, jobs), text)

    def refuse(self, jobs: Flags, cause: str) -> None:
        if jobs.any():
            raise InputError(f"job {self.scenario.jobs[jobs.argmax()]!r} {cause}")

    def _take_planned_lengths(self, changed_work: Flags | None) -> None:
        """A job may take longer than its time: by its person, its oven's load, or waiting for its crew."""
        as_planned = self.time >= 0 if changed_work is None else (self.time >= 0) & ~changed_work
        length = self.work_between(
            np.where(as_planned, self.planned.start, 0), np.where(as_planned, self.planned.finish, 0)
        )
        self.time = np.where(as_planned, np.maximum(self.time, length), self.time)

    def _require_possible(self, given: GivenSchedule) -> None:
        scenario = self.scenario
        start = self.typed_start
        finish = self.typed_finish
        if (astray := self.typed & (self.old.node < 0)).any():
            row = given.schedule[self.old.turn[astray.argmax()]]
            hint = suggestion(row.node, scenario.nodes)
            raise InputError(f"job {row.job!r} has begun on the unknown node {row.node!r}{hint}")
        at = when(scenario, self.at)
        self.refuse(self.not_started & self.typed, "has an actual finish, but is marked as not started")
        self.refuse(
            before(scenario, self.at, start), f"has an actual start after the time of the replan, {at}"
        )
        self.refuse(finish < start, "has its actual finish before its actual start")
        self.refuse(
            np.isnan(start) & (self.old.start < 0),
            "is planned before time 0: keep the scenario's `start` as it was, or drop the job if done",
        )
        self.refuse(
            self.typed & np.isnan(start) & (self.old.start > np.fmin(finish, self.at)),
            "has an actual finish, and needs an actual start too",
        )

    def _take_typed(self, given: GivenSchedule, changed_work: Flags | None) -> None:
        has_start = ~np.isnan(self.typed_start)
        has_finish = ~np.isnan(self.typed_finish)
        is_new = flags_of(self.scenario, given.newly_typed)
        self.note(is_new & (self.typed_start < 0), "started before time 0, and counted from then")
        self.start[has_start] = self.ticks.nearest(self.typed_start[has_start])
        self.finish[has_finish] = self.ticks.nearest(self.typed_finish[has_finish])

        # Where the start is the planned one, an earlier replan may have known more about the finish.
        open_ended = self.typed & ~has_finish
        as_planned = open_ended & (self.start == self.planned.start)
        expected = self.expected_finish(self.start)
        if changed_work is None:
            expected[as_planned] = np.maximum(expected, self.planned.finish)[as_planned]
        else:
            expected[as_planned & ~changed_work] = self.planned.finish[as_planned & ~changed_work]
        finished = [job for job, state in given.actual.items() if state == "finished"]
        known_over = as_planned & flags_of(self.scenario, finished) & (self.planned.finish <= self.now)
        self.running[known_over] = False
        self.finish[open_ended & ~known_over] = expected[open_ended & ~known_over]
        self._end_superseded(open_ended & ~known_over)

    def _end_superseded(self, open_ended: Flags) -> None:
        """A job without an actual finish is over once its node has begun another.

        So it is when a successor has begun, unless the job should still be running: then the two may overlap.
        """
        start = self.start
        over_by = np.full(len(start), NEVER)
        source = self.scenario.dependencies.source
        target = self.scenario.dependencies.target
        proves_end = self.typed[target] & (self.finish[source] <= self.now)
        np.minimum.at(over_by, source[proves_end], np.maximum(start[target], start[source])[proves_end])

        node = self.old.node
        jobs = np.flatnonzero(self.typed & self.alone)
        jobs = jobs[np.lexsort((self.finish[jobs], self.running[jobs], start[jobs], node[jobs]))]
        same_node = node[jobs[:-1]] == node[jobs[1:]]
        ahead = jobs[:-1][same_node]
        np.minimum.at(over_by, ahead, start[jobs[1:][same_node]])
        followed = np.zeros(len(start), np.bool_)
        followed[ahead] = True

        over = open_ended & (over_by < NEVER)
        self.note(over, "taken to be finished, as later work has begun")
        self.finish[over] = np.minimum(self.finish, over_by)[over]
        self.running[over] = False
        self.refuse(self.running & followed, "is still running, but another job has since begun on its node")
        self.finish[self.running] = np.maximum(self.finish[self.running], self.now)
