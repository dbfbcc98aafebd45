"""From the jobs that are done to a scenario of measured times, and a result that is checked against it."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from bidspan.coordinator.dispatch.done_jobs import to_ticks
from bidspan.coordinator.dispatch.state import JournalEntry
from bidspan.protocols.running.messages import TICKS_PER_SECOND
from bidspan.results.assembly import assemble
from bidspan.running.result import RunResult
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.formats.parsed import times_from_matrix
from bidspan.scenarios.model.data import NONE, Dependencies
from bidspan.scenarios.result.records import RunRecord
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan

_DECIMALS = 6


def measured_result(
    scenario: Scenario,
    done: Mapping[int, JournalEntry],
    cores: Mapping[str, int],
    forecasts: Floats,
    record: RunRecord,
    **fields: Any,
) -> RunResult:
    """`cores` has the scenario's nodes, and then those that only a resumed run had."""
    jobs = np.array(sorted(job for job, entry in done.items() if entry.has_run), np.int64)
    entries = [done[job] for job in jobs.tolist()]
    node_number = {node: number for number, node in enumerate(cores)}
    plan = Plan(
        node=np.array([node_number[entry.node] for entry in entries], np.int32),
        start=_ticks(entry.start for entry in entries),
        finish=_ticks(entry.finish for entry in entries),
    )
    times = np.full((len(jobs), len(cores)), np.nan)
    expected = forecasts.T[jobs]
    times[:, : len(forecasts)] = np.where(expected < np.inf, expected.round(_DECIMALS), np.nan)
    times[np.arange(len(jobs)), plan.node] = (plan.finish - plan.start) / TICKS_PER_SECOND
    measured = _measured(scenario, jobs, cores, times)

    ticks = Ticks(measured, origin=0.0, per_unit=TICKS_PER_SECOND)
    plain = assemble(ticks, plan, lower_bound(ticks.problem), method="run", seed=0, origin=0.0, **fields)
    by_name = {entry.job: entry for entry in entries}
    record.expected = [round(by_name[row.job].expected, _DECIMALS) for row in plain.schedule]
    record.attempts = [by_name[row.job].attempts for row in plain.schedule]
    record.peak_memory = [by_name[row.job].peak_megabytes / 1000 for row in plain.schedule]
    record.up_to_date = [done[job].job for job in sorted(done) if not done[job].has_run]
    result = RunResult(**{name: getattr(plain, name) for name in plain.__struct_fields__})
    result.run = record
    result.optimal = plain.optimal and plain.stopped == "done"
    result.measured = measured
    return result


def load_bound_kernels() -> None:
    """Compile what the result's lower bound needs, by finding that of one job."""
    one_job = {"nodes": [{"id": "node", "cores": 2}], "jobs": [{"id": "job", "time": 1}]}
    lower_bound(Ticks(Scenario.from_dict(one_job)).problem)


def _ticks(seconds: Iterable[float]) -> Integers:
    return np.fromiter(map(to_ticks, seconds), np.int64)


def _measured(scenario: Scenario, jobs: Integers, cores: Mapping[str, int], times: Floats) -> Scenario:
    """The part of the scenario that has these jobs, with these times."""
    place = np.full(len(scenario.jobs), NONE, np.int32)
    place[jobs] = np.arange(len(jobs))
    edges = scenario.dependencies
    kept = (place[edges.source] != NONE) & (place[edges.target] != NONE)
    families = scenario.families
    if families:
        families = families._replace(
            of_job=families.of_job[jobs], of_node=np.full(len(cores), NONE, np.int32)
        )
    node_cores = np.array(list(cores.values()))
    return Scenario(
        name=scenario.name,
        jobs=tuple(scenario.jobs[job] for job in jobs.tolist()),
        nodes=tuple(cores),
        speed=np.ones(len(cores)),
        work=np.full(len(jobs), np.nan),
        times=times_from_matrix(times),
        release=_ticks(scenario.release[jobs].tolist()) / TICKS_PER_SECOND,
        dependencies=Dependencies(place[edges.source[kept]], place[edges.target[kept]], edges.data[kept]),
        lag=None if scenario.lag is None else _ticks(scenario.lag[kept].tolist()) / TICKS_PER_SECOND,
        families=families,
        cores=node_cores if node_cores.max() > 1 else None,
        job_cores=None if scenario.job_cores is None else scenario.job_cores[jobs],
    )
