"""Going on from a schedule: what has started stays, and the rest is a scenario of its own."""

import dataclasses
import math
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bidspan.results.result import Result
from bidspan.results.storage import Claim, load_claim
from bidspan.scenarios.arrays import Flags, Floats, Indices, Integers, offsets, rows
from bidspan.scenarios.checker import before, violations
from bidspan.scenarios.data import Times
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.platform import slowed
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.schedule import Placement, in_full
from bidspan.scenarios.ticks import Ticks

Start = Result | Sequence[Placement] | str | Path


class Past(NamedTuple):
    """A valid schedule by job number, in the scenario's units. `turn` is a job's place in its list."""

    node: Indices
    start: Floats
    finish: Floats
    setup_start: Floats
    turn: Integers


def past_of(scenario: Scenario, schedule: Sequence[Placement]) -> Past:
    """Raises InputError unless the schedule is valid for the scenario."""
    if found := violations(scenario, schedule):
        more = f" (and {len(found) - 1} more; `bidspan check` lists them)" if len(found) > 1 else ""
        raise InputError(f"the start is not a valid schedule of {scenario.name}: {found[0]}{more}")
    by_job = {placement.job: turn for turn, placement in enumerate(schedule)}
    number = {name: node for node, name in enumerate(scenario.nodes)}
    placements = [schedule[by_job[job]] for job in scenario.jobs]
    return Past(
        np.array([number[placement.node] for placement in placements], np.int32),
        np.array([placement.start for placement in placements], np.float64),
        np.array([placement.finish for placement in placements], np.float64),
        np.array(
            [np.inf if each.setup_start is None else each.setup_start for each in placements], np.float64
        ),
        np.array([by_job[job] for job in scenario.jobs], np.int64),
    )


def pose(
    scenario: Scenario, start: Start | None, at: float | None, without: Sequence[str], back: Sequence[str]
) -> tuple[Ticks, Flags, Past | None, dict[str, Any]]:
    """The problem to solve, its frozen jobs, the schedule to go on from, and the result's fields on nodes.

    A job that started before `at` is frozen, unless it is still running on a lost node. The start's lost
    and slowed nodes stay so, unless they are `back`.
    """
    without, back = ([names] if isinstance(names, str) else list(names) for names in (without, back))
    frozen, asked = np.zeros(len(scenario.jobs), np.bool_), at is not None or bool(without or back)
    if start is None:
        if asked:
            raise InputError("replanning needs the schedule that has been running: give it as the start")
        return Ticks(scenario), frozen, None, {}
    claim = _claim(start)
    past = past_of(slowed(scenario, claim.slowdown, claim.past_slowdown), claim.schedule)
    lost = _lost(scenario, claim, without, back)
    if not (asked or lost or claim.slowdown or claim.past_slowdown):
        return Ticks(scenario), frozen, past, {}

    at = float(claim.replanned_at or 0 if at is None else at)
    if not 0 <= at < math.inf:
        raise InputError(f"the time to replan at must be a number from 0 up, not {at}")
    gone = np.array([name in lost for name in scenario.nodes], np.bool_)
    frozen = before(scenario, past.start, at) & ~(gone[past.node] & before(scenario, at, past.finish))
    slowdown = {node: factor for node, factor in claim.slowdown.items() if node not in back}
    past_slowdown = {}
    for job, node in zip(compress(scenario.jobs, frozen), past.node[frozen].tolist(), strict=True):
        factor = claim.past_slowdown.get(job, claim.slowdown.get(scenario.nodes[node], 1.0))
        if factor != slowdown.get(scenario.nodes[node], 1.0):
            past_slowdown[job] = factor
    rest = _remainder(slowed(scenario, slowdown, past_slowdown), past, at, frozen, gone)
    fields = {"lost": lost, "slowdown": slowdown, "past_slowdown": past_slowdown, "replanned_at": at}
    ticks = Ticks(rest, origin=scenario.origin)
    if ticks.problem.constraints is not None:
        _fix_past(ticks, past, at, frozen)
    return ticks, frozen, past, fields | {"origin": scenario.origin}


def _fix_past(ticks: Ticks, past: Past, at: float, frozen: Flags) -> None:
    """Frozen jobs keep their times. A set-up that has not begun by `at` cannot have been done before it."""
    if ticks.scenario.objective == "flow":
        raise InputError("the flow objective counts from the releases, which a replan moves; choose another")
    jobs, scale = ticks.problem.constraints.jobs, float(ticks.per_unit)
    jobs["setup_release"], jobs["turn"] = np.rint(np.minimum(past.setup_start, at) * scale), past.turn
    for field, moments in (("fixed_start", past.start), ("fixed_finish", past.finish)):
        jobs[field][frozen] = np.rint(moments[frozen] * scale)
    jobs["setup_release"][frozen] = 0


def _claim(start: Start) -> Claim:
    if isinstance(start, str | Path):
        return load_claim(start)
    return (
        msgspec.convert(start, Claim, from_attributes=True) if isinstance(start, Result) else Claim([*start])
    )


def _lost(scenario: Scenario, claim: Claim, without: list[str], back: list[str]) -> list[str]:
    """Results of release 0.1.0 tell of their lost nodes only through their faults."""
    for names, purpose in ((without, "do without"), (back, "take back")):
        if unknown := [name for name in names if name not in scenario.nodes]:
            raise InputError(
                f"there is no node {unknown[0]!r} to {purpose}; the nodes are {_some(scenario.nodes)}"
            )
    last_move = {fault.node: fault.kind for fault in claim.faults if fault.kind in ("leave", "join")}
    lost = {*claim.lost, *(node for node, move in last_move.items() if move == "leave")}
    for name in back:
        if name in without:
            raise InputError(f"node {name!r} cannot be both lost and back")
        if name not in lost and name not in claim.slowdown:
            raise InputError(f"node {name!r} cannot come back: the start has it neither lost nor slowed")
    lost = lost.difference(back).union(without)
    return [name for name in scenario.nodes if name in lost]


def _remainder(scenario: Scenario, past: Past, at: float, frozen: Flags, lost: Flags) -> Scenario:
    """The scenario as it stands at time `at`.

    A frozen job has its node alone, and its start as its release. The other jobs are released at `at`, and
    cannot use the lost nodes.
    """
    start, node, time = scenario.all_times()
    owner = rows(start)
    kept = np.where(frozen[owner], node == past.node[owner], ~lost[node])
    counts = np.bincount(owner[kept], minlength=len(frozen))
    if not counts.all():
        job, without = scenario.jobs[int(counts.argmin())], [*compress(scenario.nodes, lost)]
        raise InputError(
            f"job {job!r} is not done by {in_full(at)}, and no node can run it without {_some(without)}"
        )
    return dataclasses.replace(
        scenario,
        work=np.full(len(frozen), np.nan),
        times=Times(offsets(counts), node[kept], time[kept]),
        release=np.where(frozen, np.maximum(past.start, 0), np.maximum(scenario.release, at)),
    )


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
    return Plan(
        node, start, finish, np.argsort(past.turn).astype(np.int32) if ticks.scenario.setups else None
    )


def _some(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names[:8])) + (", ..." if len(names) > 8 else "")
