"""The parts of a scenario in which a conflict is likely to lie."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats

MOST_JOBS = 12


def suspect_parts(scenario: Scenario, start: Floats, finish: Floats) -> Iterator[Scenario]:
    """The jobs of a pin or a longest wait that this schedule breaks, and then those with their neighbours.

    Other jobs are left out, and with them all rules that they could help to keep. So if a part has no
    schedule, the whole has none. No part is empty, or the whole.
    """
    suspects = _suspects(scenario, start, finish)
    wider = _with_neighbours(scenario, suspects)
    for jobs in [suspects, wider] if len(wider) > len(suspects) else [suspects]:
        if 0 < len(jobs) < len(scenario.jobs):
            yield _part(scenario, jobs)


def _part(scenario: Scenario, jobs: list[int]) -> Scenario:
    names = {scenario.jobs[job] for job in jobs}
    form = scenario.to_dict()
    form["objective"] = "makespan"
    form["jobs"] = [job for job in form["jobs"] if job["id"] in names]
    links = [link for link in form["dependencies"] if names >= {link["from"], link["to"]}]
    form["dependencies"] = _without_need_of_longer_loads(scenario, jobs, links)
    for entry in [form, *form.get("nodes", ())]:  # A job in between can shorten a set-up.
        entry.pop("setups", None)
    return Scenario.from_dict(form, scenario.name)


def _suspects(scenario: Scenario, start: Floats, finish: Floats) -> list[int]:
    """The jobs of one broken rule, and then the pinned jobs that are nearest in time."""
    pinned = np.full(len(start), np.nan) if scenario.pins is None else scenario.pins.start
    has_pin = ~np.isnan(pinned)
    source, target, _ = scenario.dependencies
    is_too_soon = np.zeros(len(start), np.bool_)  # As far as that shows without transfers and breaks.
    lag = 0 if scenario.lag is None else scenario.lag
    is_too_soon[target[_exceeds(finish[source] + lag, start[target])]] = True
    suspects: list[int] = []
    if ties := scenario.ties:
        first = np.where(ties.from_start, start[ties.source], finish[ties.source])
        second = np.where(ties.to_finish, finish[ties.target], start[ties.target])
        is_too_soon[ties.target[_exceeds(first + ties.lag, second) & ~ties.working]] = True
        too_late = np.flatnonzero(_exceeds(second - first, ties.max_lag))[:1]
        suspects += [*ties.target[too_late].tolist(), *ties.source[too_late].tolist()]
    suspects += np.flatnonzero(has_pin & (is_too_soon | ~np.isclose(start, pinned)))[:1].tolist()
    moment = start[suspects[0]] if suspects else 0.0
    by_distance = np.argsort(np.abs(pinned - moment), kind="stable")
    return list(dict.fromkeys(suspects + by_distance[: min(MOST_JOBS // 3, int(has_pin.sum()))].tolist()))


def _exceeds(one: Floats, other: Floats) -> Any:
    return (one > other) & ~np.isclose(one, other)


def _with_neighbours(scenario: Scenario, suspects: list[int]) -> list[int]:
    """Those that the first suspect is linked to come first, by a breadth-first search from it."""
    source, target = scenario.linked_jobs()
    jobs = list(suspects)
    for suspect in suspects:
        reached = [suspect]
        for job in reached:  # The list grows on the way.
            neighbours = [*source[target == job].tolist(), *target[source == job].tolist()]
            new = [each for each in dict.fromkeys(neighbours) if each not in jobs][: MOST_JOBS - len(jobs)]
            jobs += new
            reached += new
    return jobs


def _without_need_of_longer_loads(
    scenario: Scenario, jobs: list[int], links: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """A longer job that is left out could put off a load's finish. So drop what asks for a late finish."""
    if scenario.batch is None:
        return links
    times = scenario.usable_times()
    in_ovens = {
        scenario.jobs[job]
        for job in jobs
        if scenario.batch[times.node[times.start[job] : times.start[job + 1]]].any()
    }
    for link in links:
        if link["from"] in in_ovens and link.get("type", "FS").startswith("F"):
            link.pop("max_lag", None)
    return [link for link in links if not (link["to"] in in_ovens and link.get("type", "FS").endswith("F"))]
