"""Going on from a schedule: what has started stays, and the rest is planned anew."""

import dataclasses
import math
from collections.abc import Sequence
from datetime import datetime
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bidspan.results.result import Result
from bidspan.results.storage import Claim, edited_tables, load_claim
from bidspan.results.tables import read_moments
from bidspan.scenarios.arrays import Flags, offsets, rows
from bidspan.scenarios.checker import before, violations
from bidspan.scenarios.data import Times
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import Marks
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.platform import slowed
from bidspan.scenarios.problem import Plan
from bidspan.scenarios.schedule import Placement, in_full
from bidspan.scenarios.ticks import Kept, Ticks
from bidspan.scenarios.validation import require_distinct
from bidspan.solving.past import Past, Replay, Timetable, narrowed, some, ticks_with, with_past

Start = Result | Sequence[Placement] | str | Path
Moment = float | str | datetime


class Replan(NamedTuple):
    """`rows` is the schedule that has been running, and `old` the same by job. `fields` are the result's."""

    ticks: Ticks
    frozen: Flags
    rows: list[Placement]
    old: Timetable
    notes: list[str]
    fields: dict[str, Any]

    def remainder(self) -> Scenario:
        """What is left of the scenario, by which a checkpoint recognises its replan."""
        scenario, frozen, lost = self.ticks.scenario, self.frozen, self.fields["lost"]
        start, node, time = scenario.all_times()
        owner, free = rows(start), ~np.isin(scenario.nodes, lost)[node]
        stays = frozen[owner] & (node == self.old.node[owner])
        kept = np.where(np.bincount(owner, stays)[owner] > 0, stays, free | frozen[owner])
        release = np.where(frozen & (self.old.node >= 0), self.old.start, self.fields["replanned_at"])
        return dataclasses.replace(
            scenario,
            work=np.full(len(frozen), np.nan),
            times=Times(offsets(np.bincount(owner[kept], minlength=len(frozen))), node[kept], time[kept]),
            release=np.maximum(scenario.release, release),
        )


def pose(
    scenario: Scenario, start: Start | None, at: Moment | None, without: Sequence[str], back: Sequence[str]
) -> tuple[Timetable | None, Replan | None]:
    """The schedule to go on from, if any, and the replan, if that is one.

    The start's lost and slowed nodes stay so, unless they are `back`.
    """
    without, back = ([names] if isinstance(names, str) else list(names) for names in (without, back))
    asked = at is not None or bool(without or back)
    if start is None:
        if asked:
            raise InputError("replanning needs the schedule that has been running: give it as the start")
        return None, None
    claim = _claim(start, scenario)
    if claim.typed and at is None:
        raise InputError("the start has actual times: say with --at up to when they are known")
    lost, so_far = (
        _lost(scenario, claim, without, back),
        slowed(scenario, claim.slowdown, claim.past_slowdown),
    )
    found, old = violations(so_far, claim.schedule), Timetable.of(scenario, claim.schedule)
    if found and at is None and claim.replanned_at is None:
        more = f" (and {len(found) - 1} more; `bidspan check` lists them)" if len(found) > 1 else ""
        raise InputError(
            f"the start is not a valid schedule of {scenario.name}: {found[0]}{more}. "
            "If things have changed since, replan with --at"
        )
    if not (asked or lost or claim.slowdown or claim.past_slowdown or claim.actual or found):
        return old, None

    now = _moment(scenario, claim.replanned_at or 0 if at is None else at)
    require_distinct([row.job for row in claim.schedule], "in the start, job")
    if scenario.jobs and np.isinf(old.start).all():
        raise InputError(f"the start is not a schedule of {scenario.name}: they have no job in common")
    none = np.zeros(len(scenario.jobs), np.bool_)
    past = (
        Replay(so_far, claim, old, now).past() if found or claim.actual_times() else Past(old, none, none, [])
    )
    known, gone = past.timetable, np.isin(scenario.nodes, lost)
    unfinished = before(scenario, now, known.finish) | past.running
    frozen = (before(scenario, known.start, now) | past.actual) & ~(gone[known.node] & unfinished)
    slowdown = {node: factor for node, factor in claim.slowdown.items() if node not in back}
    past_slowdown = {}
    for job, node in zip(compress(scenario.jobs, frozen), known.node[frozen].tolist(), strict=True):
        factor = claim.past_slowdown.get(job, claim.slowdown.get(scenario.nodes[node], 1.0))
        if factor != slowdown.get(scenario.nodes[node], 1.0):
            past_slowdown[job] = factor
    actual = {
        scenario.jobs[job]: "running" if past.running[job] else "finished"
        for job in np.flatnonzero(past.actual & frozen).tolist()
    }
    irregular = bool(past.actual.any()) and _is_irregular(so_far, past)
    ticks = _rest(slowed(scenario, slowdown, past_slowdown), known, old, now, frozen, gone, irregular)
    ticks.kept = Kept(frozen, known.start, known.finish, frozenset(actual))
    notes = [*claim.notes, *past.notes]
    if claim.typed and (assumed := int(np.count_nonzero(frozen & ~past.actual))):
        notes.append(f"without actual times, and taken to have begun by the plan: {assumed:,} of the jobs")
    fields = {"lost": lost, "slowdown": slowdown, "past_slowdown": past_slowdown, "actual": actual}
    return known, Replan(ticks, frozen, claim.schedule, old, notes, fields | {"replanned_at": now})


def require_start_safe(start: Start | None, out: str | Path | None) -> None:
    """Not even `force` replaces the schedule into which the user has typed what happened."""
    if isinstance(start, str | Path) and out is not None and Path(start).is_file():
        for table in edited_tables(Path(out)):
            if table.samefile(start):
                raise InputError(f"{start} holds your edits, and is never replaced; give --out a new folder")


def _claim(start: Start, scenario: Scenario) -> Claim:
    if isinstance(start, Result):
        return msgspec.convert(start, Claim, from_attributes=True)
    if not isinstance(start, str | Path):
        return Claim([*start], as_typed=True)
    for table in edited_tables(Path(start)) if Path(start).is_dir() else ():
        raise InputError(
            f"{table} was edited: give that file as the start, or {Path(start, 'result.json')} to ignore it"
        )
    return load_claim(start, scenario)


def _moment(scenario: Scenario, at: Moment) -> float:
    def refuse(_: int, cause: str) -> None:
        raise InputError(f"the time to replan at, {str(at)[:40]!r}, {cause}")

    moment = (
        read_moments([str(at).strip()], scenario, Marks("."), refuse)[0]
        if isinstance(at, str | datetime)
        else at
    )
    if not 0 <= moment < math.inf:
        dated = f" or a date from {scenario.start} on" if scenario.start else ""
        raise InputError(f"the time to replan at must be a number from 0 up{dated}, not {at}")
    return float(moment)


def _lost(scenario: Scenario, claim: Claim, without: list[str], back: list[str]) -> list[str]:
    """Results of release 0.1.0 tell of their lost nodes only through their faults."""
    for names, purpose in ((without, "do without"), (back, "take back")):
        if unknown := [name for name in names if name not in scenario.nodes]:
            raise InputError(
                f"there is no node {unknown[0]!r} to {purpose}; the nodes are {some(scenario.nodes)}"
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


def _is_irregular(scenario: Scenario, past: Past) -> bool:
    """Whether the actual jobs have broken a rule. No other job may."""
    schedule = past.timetable.placements(scenario)
    for found in violations(scenario, schedule, frozenset(compress(scenario.jobs, past.actual)))[:1]:
        raise InputError(
            f"the actual times leave no room for the plan's other jobs; give theirs too: {found}"
        )
    return bool(violations(scenario, schedule))


def _rest(
    scenario: Scenario,
    known: Timetable,
    old: Timetable,
    at: float,
    frozen: Flags,
    lost: Flags,
    irregular: bool,
) -> Ticks:
    """The problem at time `at`. A frozen job has its node alone, and its start as its release.

    The other jobs are released at `at`. One whose set-up has begun keeps its node, and what was done of it.
    """
    ticks = ticks_with(scenario, known.start, at, known.finish, old.start, known.setup_start)
    now, plan = ticks.to_ticks(at), Plan(known.node, ticks.nearest(known.start), ticks.nearest(known.finish))
    prepared = ~frozen & ~lost[known.node] & before(scenario, np.minimum(known.setup_start, at), at)
    release = np.where(frozen, plan.start, np.maximum(ticks.problem.graph.release, now))
    problem = narrowed(ticks.problem, np.where(frozen | prepared, known.node, -1), ~lost, release)
    for job in np.flatnonzero(np.diff(problem.options.start) == 0)[:1]:
        raise InputError(
            f"job {scenario.jobs[job]!r} is not done by {in_full(at)}, "
            f"and no node can run it without {some([*compress(scenario.nodes, lost)])}; "
            "for a node that will be repaired, give the scenario a down time instead"
        )
    source, target, _ = scenario.dependencies
    for edge in np.flatnonzero(frozen[target] & ~frozen[source] & before(scenario, at, known.finish[source]))[
        :1
    ]:
        first, second = scenario.jobs[source[edge]], scenario.jobs[target[edge]]
        raise InputError(f"job {first!r} must be done again, but {second!r}, which waits for it, has begun")
    if problem.constraints is not None or irregular:
        problem = with_past(ticks, problem, frozen, plan, known.turn)
        busy = np.zeros(problem.nodes, np.int64)
        np.maximum.at(busy, known.node[frozen], plan.finish[frozen])
        begun = np.maximum(ticks.nearest(known.setup_start), busy[known.node])
        problem.constraints.jobs["setup_release"] = np.where(prepared, begun, now) * ~frozen
    ticks.problem = problem
    return ticks
