"""A schedule as arrays, by the scenario's job numbers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from bidspan.protocols.replan.crews import Crew, crew_rows, crews_of
from bidspan.scenarios.checker import before, violations
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.formats.tables.wording import listed
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.schedule import Placement, in_full
from bidspan.scenarios.support.arrays import Flags, Floats, Indices, Integers, rows
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.graph import Plan

MOST_NAMED = 8


class Timetable(NamedTuple):
    """A schedule by job number, in the scenario's units. `turn` is a job's place in the schedule's list.

    A job that the schedule lacks has node -1 and infinite times. Without a set-up, `setup_start` is infinite.
    """

    node: Indices
    start: Floats
    finish: Floats
    setup_start: Floats
    turn: Integers
    crew: list[Crew]
    """Without the people whom the scenario no longer has."""

    @staticmethod
    def of(scenario: Scenario, schedule: Sequence[Placement]) -> "Timetable":
        place_of = {row.job: place for place, row in enumerate(schedule)}
        turn = np.array([place_of.get(job, len(schedule)) for job in scenario.jobs], np.int64)
        node_number = {name: number for number, name in enumerate(scenario.nodes)}
        unknown_node = -1 if scenario.has_nodes else 0  # Without nodes, any name will do.
        node = [node_number.get(row.node, unknown_node) for row in schedule]
        setup_start = [np.inf if row.setup_start is None else row.setup_start for row in schedule]
        people = set(scenario.people.names if scenario.people else ())
        crews = [tuple(stint for stint in row.crew if stint.person in people) for row in schedule]
        crews.append(())
        # Each list gets one more entry, which the missing jobs point to.
        return Timetable(
            node=np.array([*node, -1], np.int32)[turn],
            start=np.array([*(row.start for row in schedule), np.inf])[turn],
            finish=np.array([*(row.finish for row in schedule), np.inf])[turn],
            setup_start=np.array([*setup_start, np.inf])[turn],
            turn=turn,
            crew=[crews[place] for place in turn.tolist()],
        )

    def plan(self, ticks: Ticks) -> Plan:
        return Plan(self.node, ticks.nearest(self.start), ticks.nearest(self.finish))

    def valid_plan(self, ticks: Ticks) -> Plan | None:
        """The plan with its crews, if it is a schedule of the problem just as it stands."""
        problem = ticks.problem
        if np.isinf(self.start).any() or (self.node < 0).any():
            return None
        crew = crew_rows(ticks, self.crew, np.ones(problem.jobs, np.bool_))
        plan = self.plan(ticks)._replace(sequence=self.order().astype(np.int32), crew=crew)
        rules = problem.constraints.jobs
        is_fixed = rules["fixed_start"] != FREE
        as_fixed = (plan.start == rules["fixed_start"]) & (plan.finish == rules["fixed_finish"])
        is_option = problem.options.node == self.node[rows(problem.options.start)]
        in_time = np.where(is_fixed, as_fixed, plan.start >= problem.graph.release)
        if not in_time.all() or np.count_nonzero(is_option) < problem.jobs:
            return None
        try:
            ticks.schedule(plan)
        except RunError:
            return None
        return plan

    def with_jobs_of(self, other: "Timetable", jobs: Flags) -> "Timetable":
        """With these jobs as the other has them. All turns stay as they are."""
        return Timetable(
            node=np.where(jobs, other.node, self.node).astype(np.int32),
            start=np.where(jobs, other.start, self.start),
            finish=np.where(jobs, other.finish, self.finish),
            setup_start=np.where(jobs, other.setup_start, self.setup_start),
            turn=self.turn,
            crew=[(other if is_taken else self).crew[job] for job, is_taken in enumerate(jobs.tolist())],
        )

    def with_plan(self, ticks: Ticks, plan: Plan, jobs: Flags) -> "Timetable":
        """With these jobs as the plan has them. One that keeps its node keeps a set-up that is under way."""
        placed = Timetable(
            node=plan.node,
            start=ticks.to_units(plan.start),
            finish=ticks.to_units(plan.finish),
            setup_start=np.where(plan.node == self.node, self.setup_start, np.inf),
            turn=self.turn,
            crew=crews_of(ticks, plan.crew),
        )
        return self.with_jobs_of(placed, jobs)

    def order(self) -> Integers:
        """The jobs by start, then by finish, then by turn."""
        return np.lexsort((self.turn, self.finish, self.start))

    def placements(self, scenario: Scenario, jobs: Flags) -> list[Placement]:
        """The rows of these jobs, without set-ups."""
        order = np.argsort(self.turn)
        order = order[jobs[order]]
        columns = (order, self.node[order], self.start[order], self.finish[order])
        return [
            Placement(scenario.jobs[job], scenario.nodes[node], start, finish, crew=self.crew[job])
            for job, node, start, finish in zip(*(column.tolist() for column in columns), strict=True)
        ]


def differs(scenario: Scenario, one: Floats, other: Floats) -> Flags:
    """Whether moments differ by more than rounding."""
    return before(scenario, one, other) | before(scenario, other, one)


def flags_of(scenario: Scenario, names: Collection[str]) -> Flags:
    """For each of the scenario's jobs, whether it is named."""
    named = set(names)
    return np.array([job in named for job in scenario.jobs], np.bool_)


def names_of(scenario: Scenario, jobs: Flags) -> list[str]:
    return [scenario.jobs[job] for job in np.flatnonzero(jobs).tolist()]


def with_sources(scenario: Scenario, jobs: Flags, but: Flags | None = None) -> Flags:
    """The jobs and all that they wait for, directly or not, except for those in `but`."""
    source, target = scenario.linked_jobs()
    followed = np.ones(len(source), np.bool_) if but is None else ~but[source]
    jobs = jobs.copy()
    while (missing := followed & jobs[target] & ~jobs[source]).any():
        jobs[source[missing]] = True
    return jobs


def with_tied_followers(scenario: Scenario, jobs: Flags) -> Flags:
    """The jobs and all that must follow them within a longest wait, or directly."""
    jobs = jobs.copy()
    if ties := scenario.ties:
        binds = np.isfinite(ties.max_lag) | ties.next
        while (missing := binds & jobs[ties.source] & ~jobs[ties.target]).any():
            jobs[ties.target[missing]] = True
    return jobs


def when(scenario: Scenario, moment: float) -> str:
    """As in "Tue 5 Jan 09:56", or else a number."""
    wall = scenario.clock.wall(moment) if scenario.clock else None
    return f"{wall:%a} {wall.day} {wall:%b %H:%M}" if wall else in_full(moment)


def note_on(names: Sequence[str], text: str) -> list[str]:
    """A note that names the first few jobs, or no note if there are none."""
    return [f"{text}: {listed(names, MOST_NAMED)}"] if names else []


def broken_rules(scenario: Scenario, known: Timetable, jobs: Flags, exempt: Flags) -> list[str]:
    """The checker's findings on these jobs alone, without its complaints that the others are missing."""
    schedule = known.placements(scenario, jobs)
    inevitable = set(violations(scenario, schedule, set(scenario.jobs)))
    found = violations(scenario, schedule, set(names_of(scenario, exempt)))
    return [finding for finding in found if finding not in inevitable]
