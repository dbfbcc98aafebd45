"""Independent classifier systems, one per world, led through their episodes in legs.

The coordinator holds every world's state between legs. So neither the length of the legs, nor the number of
actors, nor the loss of one has any bearing on the result.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bidspan.agents.xcs import Lesson, Report
from bidspan.coordinator.crew import Crew
from bidspan.protocols.faults import Fault
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.problem import NEVER, Plan

LEG_SECONDS = 0.25
MOST_POINTS = 10_000
"""A longer curve has an entry for every 2, 4, 8... episodes."""

_SUMMED = ("policy", "steps", "size", "error")


class Course:
    """The worlds' states and best plans after `done` episodes, and the curve so far.

    A row of `curve` covers `stride` episodes of all worlds: their best makespan, their number, and the sums
    of the exploit trials' makespans, steps, population sizes and errors.
    """

    def __init__(self, states: list[bytes]) -> None:
        self.states = states
        self.plans: list[Plan | None] = [None] * len(states)
        self.done, self.schedules, self.stride = 0, 0, 1
        self.curve = np.zeros((0, 2 + len(_SUMMED)))

    def saved(self) -> dict[str, Any]:
        return vars(self)

    def resume(self, saved: Mapping[str, Any]) -> None:
        vars(self).update(saved, plans=[plan and Plan(*plan) for plan in saved["plans"]])

    @property
    def best(self) -> Plan | None:
        return min(filter(None, self.plans), key=lambda plan: plan.makespan, default=None)

    def advance(self, crew: Crew, episodes: int) -> None:
        records = [NEVER if plan is None else plan.makespan for plan in self.plans]
        lessons = [Lesson(w, self.states[w], records[w], self.done, episodes) for w in range(len(records))]
        reports = _teach(crew, lessons)
        self.states = [report.state for report in reports]
        self.plans = [report.plan or plan for report, plan in zip(reports, self.plans, strict=True)]
        self._extend_curve(np.stack([report.episodes for report in reports]))

    def examine(self, crew: Crew) -> tuple[int, Report]:
        """The world whose frozen rules make the shortest schedule, and the report of that trial."""
        lessons = [Lesson(w, state, NEVER, self.done, 1, frozen=True) for w, state in enumerate(self.states)]
        reports = _teach(crew, lessons)
        return min(enumerate(reports), key=lambda entry: entry[1].episodes[["policy", "steps"]].tolist())

    def _extend_curve(self, episodes: Any) -> None:
        worlds, count = episodes.shape
        sums = [episodes[name].sum(axis=0, dtype=np.float64) for name in _SUMMED]
        rows = np.column_stack([episodes["best"].min(axis=0), np.full(count, worlds), *sums])
        firsts = np.concatenate([np.arange(len(self.curve)) * self.stride, self.done + np.arange(count)])
        self.done, self.schedules = self.done + count, self.schedules + int(episodes["schedules"].sum())
        while self.done > MOST_POINTS * self.stride:
            self.stride *= 2
        rows, starts = np.concatenate([self.curve, rows]), np.flatnonzero(firsts % self.stride == 0)
        self.curve = np.add.reduceat(rows, starts)
        self.curve[:, 0] = np.minimum.reduceat(rows[:, 0], starts)


def _teach(crew: Crew, lessons: list[Lesson]) -> list[Report]:
    """Deal the lessons out among the agents, and put their reports back in order."""
    agents = len(crew.names)
    replies = crew.ask([lessons[agent::agents] for agent in range(agents)])
    return [replies[world % agents][world // agents] for world in range(len(lessons))]


def aim(faults: Sequence[Fault], nodes: Sequence[str], agents: int) -> list[tuple[int, Fault]]:
    """The agent that each fault strikes. Agent k goes by its number, or by the name of the k-th node."""
    names = {name: agent for agent, name in enumerate(nodes[:agents])}
    names |= {f"{word}{agent + 1}": agent for agent in range(agents) for word in ("", "agent", "agent ")}
    for fault in faults:
        if fault.changes_platform:
            raise InputError(f"XCS agents are not nodes: they can crash or hang, but not {fault.kind}")
        if fault.time is not None or fault.payments:
            raise InputError("an XCS agent can be struck only between episodes; leave out the part from +")
        if fault.node not in names:
            raise InputError(f"there is no XCS agent {fault.node!r}; give a number from 1 to {agents}")
    return [(names[fault.node], fault) for fault in faults]


def legs(
    course: Course, crew: Crew, episodes: int | None, deadline: float, strikes: list[tuple[int, Fault]]
) -> Iterator[None]:
    """Advance the course up to `episodes` or the deadline, and yield after every leg."""
    length = 1
    while (episodes is None or course.done < episodes) and (began := time.perf_counter()) < deadline:
        crew.episode = course.done + 1
        for agent, fault in strikes:
            if fault.episode == crew.episode:
                (crew.kill if fault.kind == "crash" else crew.pause)(agent)
        ends = [course.done + length, episodes or NEVER]
        ends += [fault.episode - 1 for _, fault in strikes if fault.episode > crew.episode]
        count = min(ends) - course.done
        course.advance(crew, count)
        ended = time.perf_counter()
        fitting = count * min(LEG_SECONDS, (deadline - ended) / 2) / max(ended - began, 1e-6)
        length = max(1, int(min(4 * length, fitting)))
        yield
