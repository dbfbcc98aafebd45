"""Independent classifier systems, one per world, led through their episodes in legs.

The coordinator holds every world's state between legs. So neither the length of the legs, nor the number of
actors, nor the loss of one has any bearing on the result.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bidspan.agents.xcs import Lesson, Report
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.protocols.faults import Fault
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.problem import NEVER, Plan

LEG_SECONDS = 0.25
MOST_POINTS = 10_000
"""A longer curve has an entry for every 2, 4, 8... episodes."""

Strikes: TypeAlias = list[tuple[int, Fault]]
"""Faults, each with the agent that it failures."""


class Budget(NamedTuple):
    episodes: int | None
    seconds: float


class Course:
    """The worlds' states and best plans after `done` episodes, and the curve so far.

    A row of `curve` covers `stride` episodes of all worlds: their best makespan, their number, and the sum
    of their exploit trials' makespans.
    """

    def __init__(self, states: list[bytes]) -> None:
        self.states = states
        self.plans: list[Plan | None] = [None] * len(states)
        self.done, self.schedules, self.stride = 0, 0, 1
        self.curve = np.zeros((0, 3))

    def saved(self) -> dict[str, Any]:
        return vars(self)

    def resume(self, saved: Mapping[str, Any]) -> None:
        vars(self).update(saved, plans=[plan and Plan(*plan) for plan in saved["plans"]])

    @property
    def best(self) -> Plan | None:
        return min(filter(None, self.plans), key=lambda plan: plan.makespan, default=None)

    def advance(self, supervisor: Supervisor, episodes: int) -> None:
        records = [NEVER if plan is None else plan.makespan for plan in self.plans]
        lessons = [Lesson(w, self.states[w], records[w], self.done, episodes) for w in range(len(records))]
        reports = _teach(supervisor, lessons)
        self.states = [report.state for report in reports]
        self.plans = [report.plan or plan for report, plan in zip(reports, self.plans, strict=True)]
        self._extend_curve(np.stack([report.episodes for report in reports]))

    def examine(self, supervisor: Supervisor) -> Report:
        """Give every world a frozen trial, and return the report of the best."""
        lessons = [Lesson(w, state, NEVER, self.done, 1, frozen=True) for w, state in enumerate(self.states)]
        return min(
            _teach(supervisor, lessons), key=lambda report: report.episodes[["policy", "steps"]].tolist()
        )

    def _extend_curve(self, episodes: Any) -> None:
        worlds, count = episodes.shape
        total = episodes["policy"].sum(axis=0, dtype=np.float64)
        rows = np.column_stack([episodes["best"].min(axis=0), np.full(count, worlds), total])
        firsts = np.concatenate([np.arange(len(self.curve)) * self.stride, self.done + np.arange(count)])
        self.done, self.schedules = self.done + count, self.schedules + int(episodes["schedules"].sum())
        while self.done > MOST_POINTS * self.stride:
            self.stride *= 2
        rows, starts = np.concatenate([self.curve, rows]), np.flatnonzero(firsts % self.stride == 0)
        self.curve = np.add.reduceat(rows, starts)
        self.curve[:, 0] = np.minimum.reduceat(rows[:, 0], starts)


def _teach(supervisor: Supervisor, lessons: list[Lesson]) -> list[Report]:
    """Deal the lessons out among the agents, and put their reports back in order."""
    agents = len(supervisor.names)
    replies = supervisor.ask([lessons[agent::agents] for agent in range(agents)])
    return [replies[world % agents][world // agents] for world in range(len(lessons))]


def aim(faults: Sequence[Fault], nodes: Sequence[str], agents: int, budget: Budget) -> Strikes:
    """The agent that each fault failures. Agent k goes by its number, or by the name of the k-th node."""
    names = {name: agent for agent, name in enumerate(nodes[:agents])}
    names |= {f"{word}{agent + 1}": agent for agent in range(agents) for word in ("", "agent", "agent ")}
    for fault in faults:
        if fault.changes_platform:
            raise InputError(f"XCS agents are not nodes: they can crash or hang, but not {fault.kind}")
        if fault.time is not None or fault.payments:
            raise InputError("an XCS agent can be injected only between episodes; leave out the part from +")
        if fault.node not in names:
            raise InputError(f"there is no XCS agent {fault.node!r}; give a number from 1 to {agents}")
        if budget.episodes is not None and fault.episode > budget.episodes:
            raise InputError(
                f"a fault in episode {fault.episode} would never happen in {budget.episodes} episodes"
            )
    return [(names[fault.node], fault) for fault in faults]


def legs(course: Course, supervisor: Supervisor, budget: Budget, failures: Strikes) -> Iterator[float]:
    """Advance the course until the budget is spent, and yield the share that is after every leg."""
    length, last = 1, NEVER if budget.episodes is None else budget.episodes
    started = time.perf_counter()
    while course.done < last and (began := time.perf_counter() - started) < budget.seconds:
        supervisor.episode = course.done + 1
        for agent, fault in failures:
            if fault.episode == supervisor.episode:
                (supervisor.kill if fault.kind == "crash" else supervisor.pause)(agent)
        before_faults = [fault.episode - 1 for _, fault in failures if fault.episode > supervisor.episode]
        count = min(course.done + length, last, *before_faults) - course.done
        course.advance(supervisor, count)
        spent = time.perf_counter() - started
        fitting = count * min(LEG_SECONDS, (budget.seconds - spent) / 2) / max(spent - began, 1e-6)
        length = max(1, int(min(4 * length, fitting)))
        yield min(1.0, max(course.done / last, spent / budget.seconds))
