"""What has happened by the time of a replan: the actual times where known, and else the plan as it allows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.baselines.dispatching import PRIORITY, Rule, dispatch
from bidspan.results.storage import Claim
from bidspan.scenarios.arrays import Flags, Floats, Indices, Integers, offsets, rows
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import NEVER, Edges, Options, Plan, Problem
from bidspan.scenarios.schedule import Placement, in_full
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.fit import FREE, new_job_rules
from bidspan.scenarios.timing.plans import in_order, readings, work_spans


class Timetable(NamedTuple):
    """A schedule by job number, in the scenario's units. `turn` is a job's place in its list.

    A job that it lacks has node -1 and infinite times. So has `setup_start` where there is no set-up.
    """

    node: Indices
    start: Floats
    finish: Floats
    setup_start: Floats
    turn: Integers

    @staticmethod
    def of(scenario: Scenario, schedule: Sequence[Placement]) -> "Timetable":
        by_job = {placement.job: turn for turn, placement in enumerate(schedule)}
        number = {name: node for node, name in enumerate(scenario.nodes)}
        turn = np.array([by_job.get(job, len(schedule)) for job in scenario.jobs], np.int64)
        node = [number.get(row.node, -1 if scenario.has_nodes else 0) for row in schedule]
        times = np.array([*((row.start, row.finish, row.setup_start) for row in schedule), [None] * 3], float)
        times[np.isnan(times)] = np.inf
        return Timetable(np.array([*node, -1], np.int32)[turn], *times[turn].T, turn)  # type: ignore[call-arg]

    def placements(self, scenario: Scenario) -> list[Placement]:
        order = np.argsort(self.turn)
        columns = (column.tolist() for column in (order, *(column[order] for column in self[:3])))
        return [
            Placement(scenario.jobs[job], scenario.nodes[node], start, finish)
            for job, node, start, finish in zip(*columns, strict=True)
        ]


class Past(NamedTuple):
    """A whole schedule that agrees with what is known. The `actual` jobs have begun, and need keep no rule.

    Of them, the `running` have no known finish yet.
    """

    timetable: Timetable
    actual: Flags
    running: Flags
    notes: list[str]


def ticks_with(scenario: Scenario, *moments: Any) -> Ticks:
    """Ticks that can also express these moments, or arrays of them."""
    every = np.hstack(moments)
    every = np.maximum(every[np.isfinite(every)], 0)
    begun = np.min(np.maximum(moments[0], 0), initial=scenario.origin)
    return Ticks(scenario, origin=min(scenario.origin, float(begun)), moments=every)


def times_on(problem: Problem, node: Indices) -> Integers:
    """Each job's time on its `node`, or -1 where it cannot run there."""
    owner, time = rows(problem.options.start), np.full(problem.jobs, -1)
    chosen = problem.options.node == node[owner]
    time[owner[chosen]] = problem.options.time[chosen]
    return time


def narrowed(problem: Problem, only: Indices, usable: Flags, release: Integers) -> Problem:
    """A job runs `only` on that node, even one that is not meant for it, or with -1 on the `usable` nodes."""
    start, node, time = problem.options
    owner, node = rows(start), node.copy()
    strayed = (only >= 0) & (times_on(problem, only) < 0)
    node[start[:-1][strayed]] = only[strayed]
    kept = np.where(only[owner] < 0, usable[node], node == only[owner])
    options = Options(offsets(np.bincount(owner[kept], minlength=problem.jobs)), node[kept], time[kept])
    return problem._replace(graph=problem.graph._replace(release=release), options=options)


def with_past(ticks: Ticks, problem: Problem, fixed: Flags, plan: Plan, turn: Integers) -> Problem:
    """The problem under constraints in which the `fixed` jobs keep their times in the plan."""
    constraints = ticks.constraints()
    jobs = new_job_rules(constraints.jobs["pause"])
    jobs["fixed_start"], jobs["fixed_finish"] = np.where(fixed, [plan.start, plan.finish], FREE)
    jobs["turn"] = turn
    return problem._replace(constraints=constraints._replace(jobs=jobs))


class Replay:
    """Works out the `Past` at time `at`, for a schedule that the scenario or the actual times contradict.

    Jobs without actual times keep their nodes and order, and start as planned or as soon after as they can.
    """

    def __init__(self, scenario: Scenario, claim: Claim, old: Timetable, at: float) -> None:
        self._scenario, self._old, self._at, self._notes = scenario, old, at, list[str]()
        actual = claim.actual_times()
        typed = np.array([actual.get(job, (None, None)) for job in scenario.jobs], float).reshape(-1, 2).T
        self._ticks = ticks = ticks_with(scenario, np.fmin(typed[0], old.start), at, *typed, *old[1:3])
        self._now, self._time = ticks.to_ticks(at), times_on(ticks.problem, old.node)
        self._planned, self._waiting = ticks.nearest(old.start), typed[0] == np.inf
        self._start, self._finish = self._planned.copy(), ticks.nearest(old.finish)
        self._fixed = ~np.isnan(typed).all(axis=0) & ~self._waiting
        self._running = self._fixed & ~(typed[1] <= at)
        self._take_typed(*typed)
        self._take_rows(as_typed=claim.as_typed)
        self._end_superseded(np.isnan(typed[1]))

    def past(self) -> Past:
        ticks, old = self._ticks, self._old
        while self._fix_inputs(plan := self._replayed()):
            pass
        overdue = self._running & (plan.finish == self._now)
        self._note(overdue, "overdue without an actual finish, and taken to end now")
        late = ~self._fixed & (plan.start < self._now) & (plan.start > self._planned + ticks.slack)
        self._note(late, "taken to have started later than planned, as soon as was possible")
        start, finish = (
            np.where(ticks.nearest(before) == now, before, ticks.to_units(now))
            for before, now in ((old.start, plan.start), (old.finish, plan.finish))
        )
        setup_start = np.where(self._waiting | (plan.start > self._planned), np.inf, old.setup_start)
        turn = np.argsort(in_order(ticks.problem.graph, plan))
        return Past(
            Timetable(plan.node, start, finish, setup_start, turn), self._fixed, self._running, self._notes
        )

    def _take_typed(self, start: Floats, finish: Floats) -> None:
        ticks, at, started, ended = self._ticks, in_full(self._at), np.isfinite(start), np.isfinite(finish)
        self._refuse(self._waiting & ended, "has an actual finish, but is marked as not started")
        self._refuse(started & (start > self._at), f"has an actual start after the time of the replan, {at}")
        self._refuse(finish < start, "has its actual finish before its actual start")
        self._refuse(self._fixed & (self._old.node < 0), "has begun on a node that the scenario lacks")
        self._refuse(
            ended & ~started & (self._old.start > np.fmin(finish, self._at)),
            "has an actual finish, and needs an actual start too",
        )
        self._note(started & (start < 0), "started before time 0, and counted from then")
        self._start[started] = ticks.nearest(start[started])
        known = np.where(self._start == self._planned, self._finish, 0)  # An earlier replan's expectation.
        expected = np.maximum(self._expected(), known)
        self._finish[self._fixed] = np.where(ended, ticks.nearest(finish), expected)[self._fixed]

    def _take_rows(self, *, as_typed: bool) -> None:
        """A finished job stays as it ran even if its time has changed, unless it would still be running.

        Where the rows are `as_typed`, a finish that differs from the scenario's is the user's word.
        """
        node, slack, calendars = self._old.node, self._ticks.slack, self._ticks.constraints().calendars
        begun = ~self._fixed & ~self._waiting & (node >= 0) & (self._start < self._now)
        start, finish = (
            readings(calendars, node * begun, each * begun) for each in (self._start, self._finish)
        )
        excess, done = finish - start - self._time, self._finish <= self._now
        self._refuse(begun & (self._finish < self._start), "finishes before it starts")
        ran = done & (np.abs(excess) > slack) & (as_typed | (self._expected() <= self._now))
        kept = begun & (ran | (as_typed & (excess > slack) & (self._time >= 0)))
        self._note(kept, "kept as in the schedule, though the scenario gives another time")
        self._fixed |= kept
        self._running |= kept & ~done

    def _end_superseded(self, open_ended: Flags) -> None:
        """Without an actual finish, a job is over once its node went on or, if it was due, a successor."""
        node, (source, target, _), start = self._old.node, self._scenario.dependencies, self._start
        open_ended, limit = open_ended & self._running, np.full(len(node), NEVER)
        due = self._fixed[target] & (self._finish[source] <= self._now)
        np.minimum.at(limit, source[due], np.maximum(start[target], start[source])[due])
        jobs = np.flatnonzero(self._fixed & (self._ticks.constraints().capacities.cores[node] == 1))
        jobs = jobs[np.lexsort((self._finish[jobs], self._running[jobs], start[jobs], node[jobs]))]
        follows, followed = node[jobs[:-1]] == node[jobs[1:]], np.zeros(len(node), np.bool_)
        np.minimum.at(limit, jobs[:-1][follows], start[jobs[1:][follows]])
        followed[jobs[:-1][follows]] = True
        over = open_ended & (limit < NEVER)
        self._note(over, "taken to be finished, as later work has begun")
        self._finish[over], self._running[over] = np.minimum(self._finish, limit)[over], False
        self._refuse(
            self._running & followed, "is still running, but another job has since begun on its node"
        )
        self._finish[self._running] = np.maximum(self._finish[self._running], self._now)

    def _expected(self) -> Integers:
        """When each job that has begun would finish in the scenario's time."""
        problem, begun = self._ticks.problem, (self._start <= self._now) & (self._old.node >= 0)
        shortest = np.minimum.reduceat(problem.options.time, problem.options.start[:-1])
        time = np.where(self._time < 0, shortest, self._time) * begun
        return work_spans(self._ticks.constraints().calendars, self._old.node * begun, self._start, time)[1]

    def _replayed(self) -> Plan:
        problem, old, fixed = self._ticks.problem, self._old, self._fixed
        stays = (self._time >= 0) & ~self._waiting
        release = np.maximum(problem.graph.release, np.where(stays, self._planned, self._now))
        only = np.where(fixed | (self._time >= 0), old.node, -1)
        problem = narrowed(problem, only, np.ones(problem.nodes, np.bool_), release)
        inputs, outputs = problem.graph[:2]
        graph = problem.graph._replace(
            predecessors=_only(inputs, ~fixed[rows(inputs.start)]),
            successors=_only(outputs, ~fixed[outputs.job]),
        )
        known = Plan(old.node, self._start, self._finish)
        problem = with_past(self._ticks, problem._replace(graph=graph), fixed, known, old.turn)
        rank = np.argsort(np.lexsort((old.turn, old.finish, np.where(stays, old.start, np.inf))))
        return dispatch(problem, Rule(PRIORITY, -rank.astype(np.float64)))

    def _fix_inputs(self, plan: Plan) -> bool:
        """The inputs of a job that has begun were done by then. Returns whether the plan had any later."""
        inputs, jobs, found = self._ticks.problem.graph.predecessors, self._scenario.jobs, False
        stack = np.flatnonzero(self._fixed).tolist()
        while stack:
            job = stack.pop()
            for other in inputs.job[inputs.start[job] : inputs.start[job + 1]].tolist():
                begins = self._start[job]
                if self._fixed[other] or (plan.finish[other] <= begins and plan.start[other] < self._now):
                    continue
                if self._waiting[other] or self._old.node[other] < 0 or self._start[other] > begins:
                    raise InputError(
                        f"job {jobs[job]!r} has begun, but it waits for {jobs[other]!r}, which "
                        "had not: give that job's actual times, or drop the dependency"
                    )
                self._fixed[other], self._finish[other], found = True, min(self._finish[other], begins), True
                stack.append(other)
        return found

    def _refuse(self, jobs: Flags, cause: str) -> None:
        if jobs.any():
            raise InputError(f"job {self._scenario.jobs[jobs.argmax()]!r} {cause}")

    def _note(self, jobs: Flags, text: str) -> None:
        if jobs.any():
            self._notes.append(f"{text}: {some([self._scenario.jobs[job] for job in np.flatnonzero(jobs)])}")


def _only(edges: Edges, kept: Flags) -> Edges:
    counts = np.bincount(rows(edges.start)[kept], minlength=len(edges.start) - 1)
    return Edges(offsets(counts), edges.job[kept], edges.load[kept])


def some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
