"""Putting a scenario's jobs in an order that respects its dependencies."""

from collections.abc import Callable

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.support.arrays import Indices, grouped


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


def topological_order(scenario: ScenarioData) -> Indices:
    """The jobs, each after its predecessors. Raises InputError listing a cycle if there is one."""
    source, target = scenario.linked_jobs()
    count = len(scenario.jobs)
    if np.all(source < target):
        return np.arange(count, dtype=np.int32)
    starts, by_source = grouped(source, count)
    start = starts.tolist()
    successors = target[by_source].tolist()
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
