"""Estimated times for the jobs of which the floor gave only a tick or a count of pieces.

The replay of the past takes them as it takes typed times. The result stores only what was said.
"""

import numpy as np
from msgspec.structs import replace

from bidspan.protocols.replan.open_time import OpenTime
from bidspan.protocols.replan.staffing import WorkLeft, time_of
from bidspan.protocols.replan.timetable import Timetable, flags_of, names_of, note_on
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.given import GivenSchedule
from bidspan.scenarios.result.records import ActualTimes, Reported
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Flags, grouped


def with_estimates(
    scenario: Scenario, given: GivenSchedule, known: Timetable, at: float
) -> tuple[GivenSchedule, dict[int, WorkLeft]]:
    """The schedule with `typed` times for its `reported` jobs, and what the counted ones have left to do.

    `known` is what the past is without the reports. The schedule has only the notes on those.
    """
    return _Estimates(scenario, given, known, at).estimate()


def standing_reports(
    scenario: Scenario, given: GivenSchedule, begun: Flags, at: float
) -> dict[str, Reported]:
    """What the result keeps. A job that is planned again starts with a clean row."""
    return {
        job: said if said.at is not None else replace(said, at=at)
        for job in names_of(scenario, begun)
        if (said := given.reported.get(job))
    }


class _Estimates:
    """A job keeps the times that it has without the reports, as far as those allow.

    One that is done, or has begun, sooner than that is moved back, and so are the jobs that it waits for.
    """

    def __init__(self, scenario: Scenario, given: GivenSchedule, known: Timetable, at: float) -> None:
        self._scenario = scenario
        self._given = given
        self._known = known
        self._at = at
        self._start = known.start.copy()
        self._finish = known.finish.copy()
        self._typed = [given.typed.get(job, ActualTimes()) for job in scenario.jobs]
        self._said = [given.reported.get(job, Reported()) for job in scenario.jobs]
        self._is_new = np.array([said.at is None for said in self._said], np.bool_)
        planned = {row.job: row for row in given.schedule}
        for job, said in enumerate(self._said):
            if said.at is not None and self._start[job] >= said.at:
                # The replay has put off a job that an earlier replan knew to have begun.
                self._start[job] = planned[scenario.jobs[job]].start
                self._finish[job] = planned[scenario.jobs[job]].finish
        self._share = np.array([self._share_made(job) for job in range(len(scenario.jobs))])
        """Of each job's pieces; NaN without a count."""
        self._not_started = flags_of(scenario, given.not_started)
        has_start = np.array([times.start is not None for times in self._typed], np.bool_)
        is_open = np.array([times.finish is None for times in self._typed], np.bool_)
        finished = np.array([said.finished for said in self._said], np.float64)
        started = np.array([said.started for said in self._said], np.bool_)
        self._done = is_open & ((finished == 1) | ((self._share >= 1) & (finished != 0)))
        has_begun = started | (self._share > 0) | (has_start & (self._share == 0))
        self._require_no_contradiction(self._not_started & (self._done | has_begun))
        self._not_started |= is_open & (self._share == 0) & ~has_begun & ~self._done
        unfinished = (finished == 0) & (known.start < at) & ~self._not_started
        self._running = is_open & ~self._done & (has_begun | unfinished)
        self._untold = is_open & ~has_start & ~self._done & ~self._running & ~self._not_started
        self._implied = np.zeros_like(self._done)
        """The jobs that must be done only because a later one has begun."""
        self._is_alone = np.ones(len(scenario.nodes), np.bool_)
        """Whether each node runs one job at a time."""
        if scenario.cores is not None:
            self._is_alone &= scenario.cores == 1
        if scenario.batch is not None:
            self._is_alone &= scenario.batch == 0

    def estimate(self) -> tuple[GivenSchedule, dict[int, WorkLeft]]:
        scenario = self._scenario
        self._move_back()
        self._put_running_jobs_last()
        typed = dict(self._given.typed)
        for job in np.flatnonzero(self._done | self._implied).tolist():
            typed[scenario.jobs[job]] = ActualTimes(float(self._start[job]), float(self._finish[job]))
        counted = {}
        for job in np.flatnonzero(self._running).tolist():
            finish = None
            if left := self._work_left(job):
                counted[job] = left
                finish = self._expected_finish(job, left)
            typed[scenario.jobs[job]] = ActualTimes(float(self._start[job]), finish)

        is_sooner = (self._start < self._known.start) | (self._finish < self._known.finish)
        notes = [
            *note_on(
                names_of(scenario, self._is_new & is_sooner & ~self._implied),
                "sooner than planned, at guessed times",
            ),
            *note_on(names_of(scenario, self._implied), "taken to be done, as later work has begun"),
        ]
        not_started = names_of(scenario, self._not_started)
        return replace(self._given, typed=typed, not_started=not_started, notes=notes), counted

    def _share_made(self, job: int) -> float:
        pieces = self._said[job].pieces
        if pieces is None:
            return np.nan
        quantity = self._scenario.labels[job].quantity if self._scenario.labels else None
        if not quantity:
            name = self._scenario.jobs[job]
            raise InputError(f"job {name!r} has a count of pieces, but the scenario gives it no quantity")
        return pieces / quantity

    def _require_no_contradiction(self, jobs: Flags) -> None:
        if jobs.any():
            name = self._scenario.jobs[jobs.argmax()]
            raise InputError(f"job {name!r} is marked as not started, but is ticked off or has pieces done")

    def _move_back(self) -> None:
        """From the last job to the first, so that each knows by when it must have ended."""
        scenario = self._scenario
        node = self._known.node
        first, by_target = grouped(scenario.dependencies.target, len(scenario.jobs))
        needed_by = np.full(len(node), np.inf)
        node_needed_by = np.full(len(scenario.nodes), np.inf)
        for job in np.flatnonzero(self._running & (self._start < self._at)).tolist():
            if self._is_new[job]:  # It is on its node now, so whatever is done there came before it.
                node_needed_by[node[job]] = self._start[job]
        place = np.argsort(scenario.order)
        for job in np.lexsort((place, self._finish, self._start))[::-1].tolist():
            self._implied[job] = self._untold[job] and needed_by[job] <= self._start[job]
            if not (self._done[job] or self._running[job] or self._implied[job]):
                continue
            sources = scenario.dependencies.source[by_target[first[job] : first[job + 1]]]
            limit = min(self._told_at(job), needed_by[job])
            if self._is_alone[node[job]] and self._start[job] >= self._at:
                limit = min(limit, node_needed_by[node[job]])
            self._fit_before(job, limit, sources.tolist())
            needed_by[sources] = np.minimum(needed_by[sources], self._start[job])
            if self._start[job] < self._known.start[job]:
                node_needed_by[node[job]] = min(node_needed_by[node[job]], self._start[job])

    def _put_running_jobs_last(self) -> None:
        """A job that is now said to be under way has taken its node after those that are done there."""
        is_current = self._running & self._is_new
        for job in np.flatnonzero(is_current).tolist():
            later = self._later_on_node(job) & ~is_current
            if later.any() and self._typed[job].start is None:
                self._start[job] = min(self._finish[later].max(), self._at)

    def _later_on_node(self, job: int) -> Flags:
        """The jobs that are known to have begun after this one, if its node runs one job at a time."""
        node = self._known.node
        has_begun = ~self._not_started & (~self._untold | self._implied)
        later = (
            has_begun & (node == node[job]) & (self._start >= self._start[job]) & self._is_alone[node[job]]
        )
        later[job] = False
        return later

    def _told_at(self, job: int) -> float:
        told = self._said[job].at
        return self._at if told is None else min(told, self._at)

    def _fit_before(self, job: int, limit: float, sources: list[int]) -> None:
        """Let the job begin before the limit and, unless it is running, end by then."""
        hours = OpenTime.of_job(self._scenario, job, self._known.node[job])
        if self._typed[job].start is not None:  # The replay let it run until now, for want of a finish.
            if self._finish[job] >= self._at:
                self._finish[job] = hours.after(self._start[job], self._time(job))
            limit = max(limit, self._start[job])
        elif self._start[job] > limit or (self._start[job] == limit and self._is_new[job]):
            known_ends = [self._given.replanned_at, *(self._typed[source].finish for source in sources)]
            earliest = max((end for end in known_ends if end is not None and 0 <= end < limit), default=0.0)
            room = hours.between(earliest, limit)
            work = self._time(job) * (np.nan_to_num(self._share[job]) if self._running[job] else 1)
            # Half of the room is left to the jobs before it.
            self._start[job] = hours.after(earliest, room - min(work, room / 2)) if room and work else limit
        if self._running[job]:
            self._finish[job] = self._known.finish[job]
        else:
            self._finish[job] = max(min(self._finish[job], limit), self._start[job])

    def _work_left(self, job: int) -> WorkLeft | None:
        """By the job's count of pieces, if it has one and no later job has taken its node since."""
        is_outdated = not self._is_new[job] and self._later_on_node(job).any()
        if np.isnan(self._share[job]) or is_outdated:
            return None
        return WorkLeft(self._told_at(job), max(1 - self._share[job], 0) * self._time(job))

    def _expected_finish(self, job: int, left: WorkLeft) -> float | None:
        """When the pieces that were left at the count will be made. None leaves it to the replay."""
        finish = OpenTime.of_job(self._scenario, job, self._known.node[job]).after(left.since, left.work)
        return finish if finish > self._at else None

    def _time(self, job: int) -> float:
        return time_of(self._scenario, self._known, job)
