"""What limits the jobs that run side by side, apart from cores: memory, and resources.

The timing engine knows resources that a job needs wherever it runs. Here a need also depends on the node, so
the engine is told of one job for each pair of a job and a node, numbered `job * nodes + node`.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.support.arrays import Flags, Integers
from bidspan.scenarios.timing.capacities import Capacities, Profiles, new_capacities, new_profiles
from bidspan.scenarios.timing.graph import Options

MEGABYTES_PER_GB = 1000
NEGLIGIBLE_MEGABYTES = 64
"""A learned peak below this reserves nothing, so that small jobs can still travel in batches."""


class LimitBookings(NamedTuple):
    capacities: Capacities
    profiles: Profiles
    has_needs: Flags
    """By job."""


class SharedLimit(NamedTuple):
    """So much of something, for the jobs on these `nodes` together, and what each job needs of it."""

    capacity: int
    nodes: list[int]
    need: Integers


class JobLimits:
    """A job reserves the memory that it states or its learned peak, whichever is more.

    `machine_of` numbers each node's machine. The nodes that state no memory share their machine's.
    """

    def __init__(
        self,
        scenario: ScenarioData,
        machine_of: Sequence[int],
        machine_megabytes: Sequence[int],
        peak_megabytes: Integers,
    ) -> None:
        self._scenario = scenario
        self._machine_megabytes = machine_megabytes
        self._nodes_on = [
            [node for node, own in enumerate(machine_of) if own == machine]
            for machine in range(len(machine_megabytes))
        ]
        self._megabytes = np.where(peak_megabytes < NEGLIGIBLE_MEGABYTES, 0, peak_megabytes)
        if scenario.job_memory is not None:
            self._megabytes = np.maximum(self._megabytes, _in_megabytes(scenario.job_memory))

    def bookings(self, options: Options, alone: Collection[int] = ()) -> LimitBookings:
        """Empty ones. A job that is to run `alone` shares its machine with no other."""
        jobs = len(self._scenario.jobs)
        nodes = len(self._scenario.nodes)
        capacities: list[int] = []
        needs = [np.zeros((0, 3), np.int64)]
        has_needs = np.zeros(jobs, np.bool_)
        for limit in [*self._memory(), *self._resources(), *self._whole_machines(alone)]:
            needy = np.flatnonzero(limit.need)
            if not len(needy) or not limit.capacity:
                continue
            has_needs[needy] = True
            # A job that wants more memory than there is takes all of it.
            amount = np.minimum(limit.need[needy], limit.capacity)
            resource = np.full(len(needy), len(capacities))
            needs += [np.column_stack((needy * nodes + node, resource, amount)) for node in limit.nodes]
            capacities.append(limit.capacity)
        one_core_each = np.ones(nodes, np.int64)  # The engine then leaves cores out.
        packed = new_capacities(
            one_core_each, np.ones(jobs * nodes, np.int64), np.array(capacities, np.int64), np.vstack(needs)
        )
        return LimitBookings(packed, new_profiles(packed, options), has_needs)

    def has_neighbours(self, node: int) -> bool:
        """Whether another job can run on the node's machine at the same time."""
        cores = self._scenario.cores
        shares_machine = any(node in nodes and len(nodes) > 1 for nodes in self._nodes_on)
        return shares_machine or (cores is not None and cores[node] > 1)

    def _memory(self) -> Iterator[SharedLimit]:
        stated = self._scenario.memory
        if stated is None:
            stated = np.full(len(self._scenario.nodes), np.inf)
        for node in np.flatnonzero(stated < np.inf).tolist():
            yield SharedLimit(int(_in_megabytes(stated[node])), [node], self._megabytes)
        for megabytes, nodes in zip(self._machine_megabytes, self._nodes_on, strict=True):
            if sharing := [node for node in nodes if stated[node] == np.inf]:
                yield SharedLimit(megabytes, sharing, self._megabytes)

    def _resources(self) -> Iterator[SharedLimit]:
        scenario = self._scenario
        if own := scenario.node_resources:
            for (node, kind), capacity in np.ndenumerate(own.capacity):
                yield SharedLimit(int(capacity), [node], own.needs[:, kind])
        if shared := scenario.resources:
            for kind, capacity in enumerate(shared.capacity.tolist()):
                need = np.zeros(len(scenario.jobs), np.int64)
                need[shared.job[shared.resource == kind]] = shared.amount[shared.resource == kind]
                yield SharedLimit(capacity, list(range(len(scenario.nodes))), need)

    def _whole_machines(self, alone: Collection[int]) -> Iterator[SharedLimit]:
        """A machine has as many units as there are jobs. A job takes one, or all if it is to run alone."""
        if alone:
            jobs = len(self._scenario.jobs)
            need = np.ones(jobs, np.int64)
            need[list(alone)] = jobs
            for nodes in self._nodes_on:
                yield SharedLimit(jobs, nodes, need)


def stated_limits(scenario: ScenarioData) -> JobLimits:
    """Only those that the scenario states, with each node as a machine of its own."""
    nodes = len(scenario.nodes)
    return JobLimits(scenario, range(nodes), [0] * nodes, np.zeros(len(scenario.jobs), np.int64))


def _in_megabytes(gigabytes: np.ndarray) -> Integers:
    return np.rint(gigabytes * MEGABYTES_PER_GB).astype(np.int64)
