"""What makes a scenario valid, whatever it was read from."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from bidspan.scenarios.arrays import Floats, Indices, grouped, rows
from bidspan.scenarios.data import ScenarioData
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.limits import check_size


class CycleError(InputError):
    """The dependencies form a cycle. `cycle` holds its jobs' numbers, the first again at the end."""

    cycle: list[int]


def cycle_error(cycle: list[int], label: Callable[[int], str]) -> CycleError:
    labels = [text if text.isprintable() else repr(text) for text in map(label, cycle)]
    if len(labels) > 60:
        labels[40:-10] = [f"({len(labels) - 50} more)"]
    error = CycleError("the dependencies form a cycle: " + " -> ".join(labels))
    error.cycle = cycle
    return error


def validate(scenario: ScenarioData) -> None:
    """Raise InputError for the first duplicate, unusable number, or job that no node can run."""
    jobs, nodes, times = scenario.jobs, scenario.nodes, scenario.times
    source, target, data = scenario.dependencies
    options = len(times.node) + int(np.count_nonzero(~np.isnan(scenario.work))) * len(nodes)
    check_size(jobs=len(jobs), nodes=len(nodes), dependencies=len(source), options=options)
    require_distinct(jobs, "job")
    require_distinct(nodes, "node")
    stranded = np.where(np.isnan(scenario.work), np.diff(times.start), len(nodes)) == 0
    if stranded.any():
        raise InputError(f"no node can run job {jobs[stranded.argmax()]!r}")
    _require_amounts(np.nan_to_num(scenario.work, posinf=np.inf), lambda j: f"the time of job {jobs[j]!r}")
    _require_amounts(
        times.time, lambda i: f"the time of job {jobs[rows(times.start)[i]]!r} on {nodes[times.node[i]]!r}"
    )
    _require_amounts(scenario.release, lambda j: f"the release time of job {jobs[j]!r}")
    _require_amounts(data, lambda e: f"the data from {jobs[source[e]]!r} to {jobs[target[e]]!r}")
    _require_amounts(scenario.speed, lambda n: f"the speed of node {nodes[n]!r}", positive=True)
    _require_amounts(np.array([scenario.bandwidth]), lambda _: "the bandwidth", positive=True)
    if (links := scenario.links) is not None:
        _require_amounts(
            links.speed,
            lambda i: f"the speed of the link {nodes[links.first[i]]!r} - {nodes[links.second[i]]!r}",
            positive=True,
        )


def topological_order(scenario: ScenarioData) -> Indices:
    """The jobs, each after its predecessors. Raises InputError listing a cycle if there is one."""
    source, target, _ = scenario.dependencies
    count = len(scenario.jobs)
    if np.all(source < target):
        return np.arange(count, dtype=np.int32)
    starts, by_source = grouped(source, count)
    start, successors = starts.tolist(), target[by_source].tolist()
    waiting = np.bincount(target, minlength=count).tolist()
    order = [job for job in range(count) if not waiting[job]]
    for job in order:
        for successor in successors[start[job] : start[job + 1]]:
            waiting[successor] -= 1
            if not waiting[successor]:
                order.append(successor)
    if len(order) < count:
        stuck = np.array(waiting)[source] > 0
        cycle = _cycle(dict(zip(target[stuck].tolist(), source[stuck].tolist(), strict=True)))
        raise cycle_error(cycle, scenario.jobs.__getitem__)
    return np.array(order, dtype=np.int32)


def _cycle(stuck_behind: dict[int, int]) -> list[int]:
    """Every stuck job has a stuck predecessor, so walking backwards must come round."""
    seen: dict[int, int] = {}
    job = min(stuck_behind)
    while job not in seen:
        seen[job] = len(seen)
        job = stuck_behind[job]
    return [job, *reversed(list(seen)[seen[job] :])]


def require_distinct(names: Sequence[str], kind: str) -> None:
    if len(set(names)) < len(names):
        raise InputError(f"{kind} {Counter(names).most_common(1)[0][0]!r} is listed more than once")


def _require_amounts(values: Floats, describe: Callable[[int], str], *, positive: bool = False) -> None:
    unusable = ~(np.isfinite(values) & (values > 0 if positive else values >= 0))
    if unusable.any():
        first = int(unusable.argmax())
        wanted = "above 0" if positive else "0 or more, not negative"
        raise InputError(f"{describe(first)} is {values[first]:g}; it must be a finite number, {wanted}")
