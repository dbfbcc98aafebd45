"""What jobs share while they run: a node's cores, memory and own resources, and the shared resources."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.checker.table import JobTable, by_node, residue
from bidspan.scenarios.checker.wording import moment
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats, Integers, grouped

_KILOBYTES_PER_GB = 1_000_000
"""Memory is added up in whole kilobytes, since in floats 0.1 + 0.2 is above 0.3."""


class _NodeLimit(NamedTuple):
    """`wanted` is by job, and `present` by node. Both count in parts, of which `parts` make one `what`."""

    what: str
    wanted: Integers | Floats
    present: Integers | Floats
    parts: int = 1

    def in_words(self, amount: float) -> str:
        return f"{amount / self.parts:.16g}"


def capacities(scenario: Scenario, table: JobTable) -> Iterator[str]:
    if scenario.cores is not None and scenario.has_nodes:
        wanted = np.ones(len(table.node), np.int64) if scenario.job_cores is None else scenario.job_cores
        cores = _NodeLimit("cores", wanted, scenario.cores)
        for node, jobs in by_node(table):
            yield from _too_large(scenario, table, cores, node, jobs)
            if scenario.cores[node] > 1:  # With one core, jobs side by side are an overlap, or a load.
                yield from _too_many(scenario, table, cores, node, jobs)
    for limit in _other_limits(scenario):
        for node, jobs in by_node(table):
            yield from _too_large(scenario, table, limit, node, jobs)
            yield from _too_many(scenario, table, limit, node, jobs)
    yield from _shared_resources(scenario, table)


def _other_limits(scenario: Scenario) -> Iterator[_NodeLimit]:
    if scenario.memory is not None and scenario.job_memory is not None:
        # Rounded down, so that six jobs of 1/6 GB fit into 1 GB.
        wanted = np.floor((scenario.job_memory * _KILOBYTES_PER_GB).round(3))
        present = np.rint(scenario.memory * _KILOBYTES_PER_GB)
        yield _NodeLimit("GB of memory", wanted, present, _KILOBYTES_PER_GB)
    if own := scenario.node_resources:
        for number, name in enumerate(own.names):
            yield _NodeLimit(f"of resource {name!r}", own.needs[:, number], own.capacity[:, number])


def _too_large(
    scenario: Scenario, table: JobTable, limit: _NodeLimit, node: int, jobs: Integers
) -> Iterator[str]:
    """The node's jobs that would not fit even alone."""
    for job in jobs[(limit.wanted[jobs] > limit.present[node]) & table.ruled[jobs]]:
        yield (
            f"job {scenario.jobs[job]!r} needs {limit.in_words(limit.wanted[job])} {limit.what}, "
            f"and node {scenario.nodes[node]!r} has {limit.in_words(limit.present[node])}"
        )


def _too_many(
    scenario: Scenario, table: JobTable, limit: _NodeLimit, node: int, jobs: Integers
) -> Iterator[str]:
    """The starts of the node's other jobs at which they do not fit side by side."""
    present = limit.present[node]
    jobs = jobs[limit.wanted[jobs] <= present]
    for when, held in _excesses(scenario, table, jobs, limit.wanted[jobs], present):
        yield (
            f"{when}, jobs hold {limit.in_words(held)} {limit.what} of node {scenario.nodes[node]!r}, "
            f"and there are only {limit.in_words(present)}"
        )


def _shared_resources(scenario: Scenario, table: JobTable) -> Iterator[str]:
    resources = scenario.resources
    if not resources:
        return
    placed = np.flatnonzero(table.node[resources.job] >= 0)
    start, order = grouped(resources.resource[placed], len(resources.names))
    for resource, needs in enumerate(np.split(placed[order], start[1:-1])):
        jobs = resources.job[needs].astype(np.int64)
        name = resources.names[resource]
        capacity = resources.capacity[resource]
        for when, held in _excesses(scenario, table, jobs, resources.amount[needs], capacity):
            yield f"{when}, jobs hold {held} of resource {name!r}, and there are only {capacity}"


def _excesses(
    scenario: Scenario, table: JobTable, jobs: Integers, amount: Integers | Floats, capacity: float
) -> Iterator[tuple[str, float]]:
    """Each start, in words, at which the running jobs hold more than the capacity; and what they hold."""
    start = table.start[jobs]
    end = table.finish[jobs] - residue(scenario, table.finish[jobs])
    amount = np.where(start < end, amount, 0)  # A job of length 0 holds nothing.
    # The events are all ends and then all starts. At one moment, facts come before the starts to judge.
    change = np.append(-amount, amount)
    ruled = np.append(np.zeros(len(jobs), np.bool_), table.ruled[jobs])
    order = np.lexsort((ruled, np.append(end, start)))
    held = change[order].cumsum()
    for event in np.flatnonzero((held > capacity) & (change[order] > 0) & ruled[order]):
        job = jobs[order[event] - len(jobs)]
        yield f"when job {scenario.jobs[job]!r} starts at {moment(scenario, table.start[job])}", held[event]
