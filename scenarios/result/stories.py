"""An order's story: what it was doing, or waiting for, at each moment from its release to its finish.

The story follows the chain of jobs that decided the order's finish: its last job, the input of that which
arrived last, and so on back. It is read off the finished schedule, so it holds for every method.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from bidspan.scenarios.checker.table import residue
from bidspan.scenarios.model.data import UNLIMITED
from bidspan.scenarios.model.dates import merged
from bidspan.scenarios.result.records import Cause, StoryPart, WaitRule
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import Placement, makespan
from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.timing.delays import delays_between, loads_of

_NO_INTERVALS = np.zeros((0, 2))


class Phase(NamedTuple):
    """A part of a story that lasts until `end`. The other fields are those of a `StoryPart`."""

    end: float
    cause: Cause
    by: str | None = None
    rule: WaitRule | None = None


class Reason(NamedTuple):
    """A cause that holds from each of `begins` to its end. The intervals are in order, and apart."""

    cause: Cause
    by: str | None
    begins: list[float]
    ends: list[float]
    rule: WaitRule | None = None

    @staticmethod
    def of(cause: Cause, by: str, intervals: Floats) -> "Reason":
        begins, ends = merged(intervals).T.tolist()
        return Reason(cause, by, begins, ends)

    @staticmethod
    def until(end: float, cause: Cause, by: str | None, rule: WaitRule) -> "Reason":
        return Reason(cause, by, [-np.inf], [end], rule)

    def time_outside(self, begin: float, end: float) -> float:
        """How much of a span lies outside the intervals."""
        inside = np.clip(self.ends, begin, end) - np.clip(self.begins, begin, end)
        return float(end - begin - inside.sum())

    def moment_after(self, moment: float, time: float) -> float:
        """The nearest moment that is so much time outside the intervals later or, if negative, earlier."""
        sign = 1 if time >= 0 else -1
        intervals = (
            zip(self.begins, self.ends, strict=True)
            if sign > 0
            else zip(self.ends[::-1], self.begins[::-1], strict=True)
        )
        for near, far in intervals:
            if sign * (moment + time - near) <= 0:
                break
            if sign * (far - moment) > 0:
                time -= sign * max(0.0, sign * (near - moment))
                moment = far
        return moment + time


class Stories:
    """Tells the stories of one schedule, which has each of the scenario's jobs once."""

    def __init__(self, scenario: Scenario, schedule: Sequence[Placement]) -> None:
        self._scenario = scenario
        by_name = {row.job: row for row in schedule}
        self._rows = [by_name[job] for job in scenario.jobs]
        self._number = {job: number for number, job in enumerate(scenario.jobs)}
        node_number = {name: number for number, name in enumerate(scenario.nodes)}
        self._node = np.array([node_number.get(row.node, 0) for row in self._rows], np.int32)
        self._start = np.array([row.start for row in self._rows])
        self._finish = np.array([row.finish for row in self._rows])
        self._end = makespan(schedule)
        self._residue = float(residue(scenario, self._end))
        self._needs: dict[int, list[tuple[int, int]]] = {}
        if resources := scenario.resources:
            columns = (resources.job.tolist(), resources.resource.tolist(), resources.amount.tolist())
            for job, resource, amount in zip(*columns, strict=True):
                self._needs.setdefault(job, []).append((resource, amount))
        self._node_closed = cache(self._find_node_closed)
        self._node_full = cache(self._find_node_full)
        self._resource_closed = cache(self._find_resource_closed)
        self._resource_short = cache(self._find_resource_short)
        self._person_away = cache(self._find_person_away)
        self._last_of_load = cache(self._find_last_of_load)
        self._by_finish_link = set[int]()
        """The jobs whose last input holds back their finish, and so their start."""
        self._ready, self._last_input = self._last_inputs()

    def story(self, jobs: Sequence[str], release: float) -> list[StoryPart]:
        """For the order with these jobs and this release."""
        chain = [max((self._number[job] for job in jobs), key=lambda job: self._rows[job].finish)]
        while (source := self._last_input[chain[-1]]) >= 0 and self._ready[chain[-1]] > release:
            chain.append(source)
        chain.reverse()

        parts = list[StoryPart]()
        told = release
        finish = self._rows[chain[-1]].finish
        for place, job in enumerate(chain):
            # A linked job, or one of the past, may overlap its input. The story then turns to it.
            until = finish if job == chain[-1] else min(finish, self._ready_at(chain[place + 1]))
            for phase in self._phases(job, told):
                end = min(phase.end, until)
                if end > told + self._residue:
                    parts.append(StoryPart(told, end, self._rows[job].job, phase.cause, phase.by, phase.rule))
                    told = end
        if parts and told != finish:  # What is left is rounding.
            parts[-1] = replace(parts[-1], end=finish)
        return parts

    def _ready_at(self, job: int) -> float:
        return min(self._ready[job], self._rows[job].start)

    def _phases(self, job: int, since: float) -> Iterator[Phase]:
        """What held the job up from `since` on, and then its work: each with the moment at which it ends."""
        row = self._rows[job]
        source = self._last_input[job]
        ready = self._ready_at(job)
        if source >= 0:
            yield Phase(
                ready, "lag", self._rows[source].job, "finish link" if job in self._by_finish_link else None
            )
        else:
            yield Phase(ready, "release")

        node = int(self._node[job])
        needs = self._needs.get(job, [])
        closed = [self._node_closed(node), *(self._resource_closed(resource) for resource, _ in needs)]
        reasons = [*self._holding_back(job), closed[0]]
        if row.setup_start is not None:  # A set-up needs only the node.
            reasons.append(Reason("setup", row.node, [row.setup_start], [row.start]))
        cores = 1 if self._scenario.job_cores is None else int(self._scenario.job_cores[job])
        reasons += [*closed[1:], self._node_full(node, cores)]
        reasons += [self._resource_short(resource, amount) for resource, amount in needs]
        first_crew = [stint.person for stint in row.crew if stint.begin <= row.start]
        reasons += map(self._person_away, dict.fromkeys(first_crew))
        reasons += self._waiting_for_load(job)
        waits = list(_explained(max(since, ready), row.start, reasons, "plan", None))
        if self._scenario.pause is not None and not self._scenario.pause[job]:
            waits = _with_waits_for_a_whole_shift(waits, max(since, ready), row.finish - row.start)
        yield from waits
        yield from _explained(max(since, row.start), row.finish, closed + _unstaffed(row), "work", row.node)

    def _last_inputs(self) -> tuple[list[float], list[int]]:
        """When each job was ready; and the input that arrived last, or -1 if it waited for its release."""
        scenario = self._scenario
        source = scenario.dependencies.source
        target = scenario.dependencies.target
        delay = delays_between(scenario.pace, loads_of(scenario), self._node[source], self._node[target])
        arrival = self._finish[source] + delay
        to_finish = np.zeros(len(source), np.bool_)
        if ties := scenario.ties:
            source = np.append(source, ties.source)
            target = np.append(target, ties.target)
            arrival = np.append(arrival, [self._start_by_tie(tie) for tie in range(len(ties.source))])
            to_finish = np.append(to_finish, ties.to_finish)
        ready = scenario.release.copy()
        np.maximum.at(ready, target, arrival)
        last_input = np.full(len(ready), -1)
        is_last = arrival == ready[target]
        last_input[target[is_last]] = source[is_last]
        self._by_finish_link = set(target[is_last & to_finish & (last_input[target] == source)].tolist())
        return ready.tolist(), last_input.tolist()

    def _start_by_tie(self, tie: int) -> float:
        """The earliest start that a tie allows its target."""
        scenario = self._scenario
        ties = scenario.ties
        assert ties
        source = int(ties.source[tie])
        target = int(ties.target[tie])
        moment = float(self._start[source] if ties.from_start[tie] else self._finish[source])
        if ties.working[tie]:
            moment = self._plant_closed.moment_after(moment, float(ties.lag[tie]))
        else:
            moment += ties.lag[tie]
        sender, receiver = self._node[[source, target]]
        if sender != receiver:
            moment += (
                ties.data[tie] * scenario.pace[(0, 0) if len(scenario.pace) == 1 else (sender, receiver)]
            )
        return self._start_to_finish_at(target, moment) if ties.to_finish[tie] else moment

    def _start_to_finish_at(self, job: int, finish: float) -> float:
        """When the job would have to start for this finish, which is no later than its own."""
        row = self._rows[job]
        closed = self._node_closed(int(self._node[job]))
        return closed.moment_after(row.start, -closed.time_outside(min(finish, row.finish), row.finish))

    def _holding_back(self, job: int) -> Iterator[Reason]:
        """The rules by which the job could not have started sooner, even with all that it needs free."""
        scenario = self._scenario
        if scenario.pins and not np.isnan(scenario.pins.start[job]):
            yield Reason.until(float(scenario.pins.start[job]), "release", "pin", "pin")
        ties = scenario.ties
        if not ties:
            return
        for tie in np.flatnonzero((ties.source == job) & np.isfinite(ties.max_lag)).tolist():
            follower = self._rows[ties.target[tie]]
            soonest = float((follower.finish if ties.to_finish[tie] else follower.start) - ties.max_lag[tie])
            start = soonest if ties.from_start[tie] else self._start_to_finish_at(job, soonest)
            yield Reason.until(start, "lag", follower.job, "longest wait")

    def _waiting_for_load(self, job: int) -> Iterator[Reason]:
        """In an oven, a job waits until the last of its load may start."""
        node = int(self._node[job])
        if self._scenario.batch is not None and self._scenario.batch[node]:
            yield self._last_of_load(node, self._rows[job].start)

    def _find_last_of_load(self, node: int, start: float) -> Reason:
        def may_start(job: int) -> float:
            return max([self._ready[job], *(reason.ends[0] for reason in self._holding_back(job))])

        last = max(np.flatnonzero((self._node == node) & (self._start == start)).tolist(), key=may_start)
        return Reason.until(may_start(last), "lag", self._rows[last].job, "load")

    @cached_property
    def _plant_closed(self) -> Reason:
        hours = self._scenario.plant_hours
        breaks = self._breaks(hours.shifts, hours.down, _NO_INTERVALS) if hours else _NO_INTERVALS
        return Reason.of("closed", "the plant", breaks)

    def _find_node_closed(self, node: int) -> Reason:
        scenario = self._scenario
        shifts = scenario.shifts[node] if scenario.shifts else None
        calendar = scenario.calendars[node]
        return Reason.of(
            "closed", scenario.nodes[node], self._breaks(shifts, calendar.down, calendar.overtime)
        )

    def _find_resource_closed(self, resource: int) -> Reason:
        resources = self._scenario.resources
        assert resources
        shifts = resources.shifts[resource] if resources.shifts else None
        down = resources.down[resource] if resources.down else _NO_INTERVALS
        return Reason.of("closed", resources.names[resource], self._breaks(shifts, down, _NO_INTERVALS))

    def _find_person_away(self, name: str) -> Reason:
        """When the person is off, or on a job."""
        people = self._scenario.people
        assert people
        person = people.names.index(name)
        calendar = self._scenario.calendars[self._scenario.first_person_calendar + person]
        off = self._breaks(people.shifts[person] if people.shifts else None, calendar.down, calendar.overtime)
        busy = [(stint.begin, stint.end) for row in self._rows for stint in row.crew if stint.person == name]
        return Reason.of("people", name, np.concatenate([off, np.array(busy).reshape(-1, 2)]))

    def _breaks(self, shifts: Sequence[str] | None, down: Floats, overtime: Floats) -> Floats:
        clock = self._scenario.clock
        if not (shifts and clock):
            return down
        off_shift = clock.breaks(shifts, 0, self._end)
        begins, ends = np.concatenate([off_shift, overtime]).T
        signs = np.repeat([1, -1], [len(off_shift), len(overtime)])
        return np.concatenate([down, _above(begins, ends, signs, 0)])

    def _find_node_full(self, node: int, cores: int) -> Reason:
        """When the node, counting its set-ups, has fewer cores free than this."""
        scenario = self._scenario
        capacity = 1 if scenario.cores is None else int(scenario.cores[node])
        jobs = np.flatnonzero((self._node == node) & (capacity != UNLIMITED))
        setup_starts = np.array([self._rows[job].setup_start for job in jobs.tolist()], np.float64)
        begins = np.fmin(setup_starts, self._start[jobs])
        held = np.ones(len(jobs), np.int64) if scenario.job_cores is None else scenario.job_cores[jobs]
        return Reason.of(
            "node", scenario.nodes[node], _above(begins, self._finish[jobs], held, capacity - cores)
        )

    def _find_resource_short(self, resource: int, amount: int) -> Reason:
        resources = self._scenario.resources
        assert resources
        needs = resources.resource == resource
        jobs = resources.job[needs]
        spare = int(resources.capacity[resource]) - amount
        short = _above(self._start[jobs], self._finish[jobs], resources.amount[needs], spare)
        return Reason.of("resource", resources.names[resource], short)


def _unstaffed(row: Placement) -> list[Reason]:
    """The times between a job's stints, each with the person who then comes to it."""
    reasons = []
    staffed_until = row.start
    for stint in sorted(row.crew, key=lambda stint: stint.begin):
        if stint.begin > staffed_until:
            reasons.append(Reason("people", stint.person, [staffed_until], [stint.begin]))
        staffed_until = max(staffed_until, stint.end)
    return reasons


def _above(begins: Floats, ends: Floats, amounts: Integers, level: int) -> Floats:
    """Rows of (begin, end) for the times at which the amounts that are held add up to more than the level."""
    moments = np.append(begins, ends)
    order = np.argsort(moments, kind="stable")
    held = np.append(amounts, -amounts)[order].cumsum()
    moments = moments[order]
    return np.column_stack((moments[:-1], moments[1:]))[held[:-1] > level]


def _explained(
    begin: float, end: float, reasons: list[Reason], cause: Cause, by: str | None
) -> Iterator[Phase]:
    """Each moment goes to the first reason that holds at it, or else to this `cause`."""
    while begin < end:
        phase = Phase(end, cause, by)
        for reason in reasons:
            place = bisect_right(reason.ends, begin)
            if place == len(reason.ends):
                continue
            if reason.begins[place] <= begin:
                phase = Phase(min(phase.end, reason.ends[place]), reason.cause, reason.by, reason.rule)
                break
            if reason.begins[place] < phase.end:  # From then on it comes before the remaining reasons.
                phase = Phase(reason.begins[place], cause, by)
        yield phase
        begin = phase.end


def _with_waits_for_a_whole_shift(waits: list[Phase], begin: float, length: float) -> list[Phase]:
    """A job that may not pause also waits for a break that would come before it is done."""
    corrected = list(waits)
    for place, (wait, following) in enumerate(pairwise(waits)):
        if wait.cause == "plan" and following.cause == "closed" and wait.end - begin < length:
            corrected[place] = Phase(wait.end, "closed", following.by)
        begin = wait.end
    return corrected
