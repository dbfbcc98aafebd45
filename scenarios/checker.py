"""The independent judge of schedules. It reads the scenario alone, and shares nothing with the schedulers."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import compress
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Flags, Floats, Integers, rows
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.schedule import Placement, in_full


class _Table(NamedTuple):
    """A schedule by job number. A job that is absent, or on an unknown node, has node -1."""

    node: Integers
    start: Floats
    finish: Floats


def violations(scenario: Scenario, schedule: Sequence[Placement]) -> list[str]:
    """Every way in which the schedule breaks the scenario, in words. Empty if it is valid."""
    table, found = _tabulate(scenario, schedule)
    for rule in (_durations, _releases, _dependencies, _overlaps):
        found.extend(rule(scenario, table))
    return found


def require_valid(scenario: Scenario, schedule: Sequence[Placement]) -> None:
    """Raise RunError if a schedule of Bidspan's own making is not valid."""
    if found := violations(scenario, schedule):
        raise RunError(f"a schedule failed the checker, which is a bug in Bidspan: {found[0]}")


def _tabulate(scenario: Scenario, schedule: Sequence[Placement]) -> tuple[_Table, list[str]]:
    job_number = {name: number for number, name in enumerate(scenario.jobs)}
    node_number = {name: number for number, name in enumerate(scenario.nodes)}
    job = np.array([job_number.get(row.job, -1) for row in schedule], np.int64)
    node = np.array([node_number.get(row.node, -1) for row in schedule], np.int64)
    start = np.array([row.start for row in schedule], np.float64)
    finish = np.array([row.finish for row in schedule], np.float64)
    timed = np.isfinite(start) & np.isfinite(finish)
    runs = np.bincount(job[job >= 0], minlength=len(scenario.jobs))

    found = [f"unknown job {row.job!r}" for row in compress(schedule, job < 0)]
    found += [f"job {row.job!r} is on unknown node {row.node!r}" for row in compress(schedule, node < 0)]
    found += [f"job {row.job!r} has no finite start and finish" for row in compress(schedule, ~timed)]
    found += [f"job {scenario.jobs[j]!r} is missing" for j in np.flatnonzero(runs == 0)]
    found += [f"job {scenario.jobs[j]!r} runs {runs[j]} times" for j in np.flatnonzero(runs > 1)]

    table = _Table(np.full(len(runs), -1), np.zeros(len(runs)), np.zeros(len(runs)))
    usable = (job >= 0) & timed
    for column, values in zip(table, (node, start, finish), strict=True):
        column[job[usable]] = values[usable]
    return table, found


def before(
    scenario: Scenario, early: Floats | float, late: Floats | float, length: Floats | float = 0
) -> Flags:
    """Whether a moment precedes another by more than float residue. `length` is a time that was added to one.

    Residue is the last places of the floats themselves, and what sums gather on the way from the first
    release. The latter never comes near the length of a job.
    """
    gathered = np.minimum(1e-11 * np.abs(late - scenario.origin), 1e-3 * scenario.shortest_time)
    return np.asarray(late - early > 3 * np.spacing(np.abs(late)) + gathered + 1e-14 * length)


def _durations(scenario: Scenario, table: _Table) -> Iterator[str]:
    placed = np.flatnonzero(table.node >= 0)
    needed = np.full(len(table.node), np.nan)
    needed[placed] = scenario.work[placed] / scenario.speed[table.node[placed]]
    owner = rows(scenario.times.start)
    chosen = scenario.times.node == table.node[owner]
    needed[owner[chosen]] = scenario.times.time[chosen]
    due = table.start + needed
    wrong = before(scenario, table.finish, due, needed) | before(scenario, due, table.finish, needed)
    for j in placed[(np.isnan(needed) | wrong)[placed]]:
        job, node = scenario.jobs[j], scenario.nodes[table.node[j]]
        if np.isnan(needed[j]):
            yield f"node {node!r} cannot run job {job!r}"
        else:
            given = float(Decimal(str(table.finish[j])) - Decimal(str(table.start[j])))
            yield f"job {job!r} takes {in_full(needed[j])} on {node!r}, not {in_full(given)}"


def _releases(scenario: Scenario, table: _Table) -> Iterator[str]:
    for j in np.flatnonzero((table.node >= 0) & before(scenario, table.start, scenario.release)):
        job, release = scenario.jobs[j], scenario.release[j]
        yield f"job {job!r} starts at {in_full(table.start[j])}, before its release at {in_full(release)}"


def _dependencies(scenario: Scenario, table: _Table) -> Iterator[str]:
    source, target, data = scenario.dependencies
    sender, receiver = table.node[source], table.node[target]
    pace = scenario.pace[0, 0] if len(scenario.pace) == 1 else scenario.pace[sender, receiver]
    delay = np.where(sender == receiver, 0, data * pace)
    arrival = table.finish[source] + delay
    early = before(scenario, table.start[target], arrival, delay)
    for e in np.flatnonzero((sender >= 0) & (receiver >= 0) & early):
        job, needs = scenario.jobs[target[e]], scenario.jobs[source[e]]
        event = (
            f"{needs!r} finishes"
            if arrival[e] == table.finish[source[e]]
            else f"the data of {needs!r} arrives"
        )
        start = in_full(table.start[target[e]])
        yield f"job {job!r} starts at {start}, before {event} at {in_full(arrival[e])}"


def _overlaps(scenario: Scenario, table: _Table) -> Iterator[str]:
    """Two jobs clash if each starts before the other ends, which also keeps empty jobs out of longer ones."""
    order = np.lexsort((table.finish, table.start, table.node))
    order = order[table.node[order] >= 0]
    for jobs in np.split(order, np.flatnonzero(np.diff(table.node[order])) + 1):
        start, finish = table.start[jobs], table.finish[jobs]
        busy_until = np.maximum.accumulate(finish)
        for i in np.flatnonzero(before(scenario, start[1:], busy_until[:-1])) + 1:
            latest = int(np.searchsorted(busy_until, busy_until[i - 1]))
            if before(scenario, start[latest], finish[i]):
                first, second = scenario.jobs[jobs[latest]], scenario.jobs[jobs[i]]
                yield f"jobs {first!r} and {second!r} overlap on node {scenario.nodes[table.node[jobs[i]]]!r}"
