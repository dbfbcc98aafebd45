"""Going on from a schedule: what has started stays, and the rest is a scenario of its own."""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Flags, Floats, Indices, offsets, rows
from bidspan.scenarios.checker import TOLERANCE, violations
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario, Times
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.ticks import Ticks


class Past(NamedTuple):
    """A valid schedule by job number, in the scenario's units."""

    node: Indices
    start: Floats
    finish: Floats


def past_of(scenario: Scenario, schedule: Sequence[Placement]) -> Past:
    """Raises InputError unless the schedule is valid for the scenario."""
    if found := violations(scenario, schedule):
        more = f" (and {len(found) - 1} more; `bidspan check` lists them)" if len(found) > 1 else ""
        raise InputError(f"the start is not a valid schedule of {scenario.name}: {found[0]}{more}")
    by_job = {placement.job: placement for placement in schedule}
    number = {name: node for node, name in enumerate(scenario.nodes)}
    placements = [by_job[job] for job in scenario.jobs]
    return Past(
        np.array([number[placement.node] for placement in placements], np.int32),
        np.array([placement.start for placement in placements], np.float64),
        np.array([placement.finish for placement in placements], np.float64),
    )


def remainder(scenario: Scenario, past: Past, at: float, without: Sequence[str]) -> tuple[Scenario, Flags]:
    """The scenario as it stands at time `at`, and which of its jobs are frozen.

    A job that started before `at` is frozen, unless it is still running on a lost node: it has that node
    alone, and its start as its release. The other jobs are released at `at`, and cannot use the lost nodes.
    """
    if not 0 <= at < math.inf:
        raise InputError(f"the time to replan at must be a number from 0 up, not {at}")
    if unknown := [name for name in without if name not in scenario.nodes]:
        raise InputError(
            f"there is no node {unknown[0]!r} to do without; the nodes are {_some(scenario.nodes)}"
        )
    lost = np.array([name in without for name in scenario.nodes], np.bool_)
    cut_short = lost[past.node] & (past.finish > at * (1 + TOLERANCE))
    frozen = (past.start < at * (1 - TOLERANCE)) & ~cut_short

    start, node, time = scenario.all_times()
    owner = rows(start)
    kept = np.where(frozen[owner], node == past.node[owner], ~lost[node])
    counts = np.bincount(owner[kept], minlength=len(frozen))
    if not counts.all():
        job = scenario.jobs[int(counts.argmin())]
        raise InputError(
            f"job {job!r} is not done by {at:g}, and no node can run it without {_some(without)}"
        )
    rest = dataclasses.replace(
        scenario,
        work=np.full(len(frozen), np.nan),
        times=Times(offsets(counts), node[kept], time[kept]),
        release=np.where(frozen, np.maximum(past.start, 0), np.maximum(scenario.release, at)),
    )
    return rest, frozen


def plan_of(ticks: Ticks, past: Past, fallback: Plan) -> Plan:
    """The past's nodes and order, yet to be timed. A job that has lost its node takes the fallback's."""
    options, (source, target, _) = ticks.problem.options, ticks.scenario.dependencies
    owner = rows(options.start)
    node = fallback.node.copy()
    able = owner[options.node == past.node[owner]]
    node[able] = past.node[able]
    start, finish = np.unique([past.start, past.finish], return_inverse=True)[1].reshape(2, -1)
    for moment in (start, finish):  # The checker forgives residue that puts a job before its predecessor.
        while np.any(moment[target] < moment[source]):
            np.maximum.at(moment, target, moment[source])
    return Plan(node, start, finish)


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
