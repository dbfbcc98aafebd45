"""What jobs share while they run: resources, and the cores of a node.

A pool is one 64-bit word with a field for each of its resources, and a guard bit above each field. Taking a
job's amounts is one subtraction, and they fit if every guard is still set. A node's cores are a pool of their
own. A profile is a pool's word over time, as a list of steps.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Indices, Integers, offsets, signed
from bidspan.scenarios.compiled import inlined
from bidspan.scenarios.problem import NEVER, Options

UNLIMITED = 0
"""The cores of the one node that stands in where a project has none."""
_POOL = np.dtype([("unused", np.int64), ("guards", np.int64)])
_NEED = np.dtype([("pool", np.int64), ("amount", np.int64)])
_STEP = np.dtype([("begin", np.int64), ("free", np.int64)])
_BITS, _APART = 63, 16


class Capacities(NamedTuple):
    """Job j takes `needs[start[j]:start[j + 1]]`, and `job_cores[j]` from the `core_pool` of its node.

    A node has such a pool (else -1) if it has several `cores`. With one, it runs its jobs in turn.
    """

    cores: Integers
    core_pool: Indices
    job_cores: Integers
    start: Integers
    needs: Any
    pools: Any


class Profiles(NamedTuple):
    """In world w, pool p has `steps[w, first[p]]` up to `steps[w, last[w, p]]`, which begins at NEVER."""

    steps: Any
    first: Integers
    last: Integers


def new_capacities(cores: Integers, job_cores: Integers, capacity: Integers, needs: Integers) -> Capacities:
    """`needs` has rows of (job, resource, amount). No amount exceeds its `capacity`, which is below 2**62."""
    job, resource, amount = needs[needs[:, 2] > 0].T
    several = np.flatnonzero(cores > 1)
    sizes = np.append(capacity, cores[several]).astype(np.int64)
    # Resources that few jobs need stay apart, or each would have to pass the steps of the others.
    common = np.bincount(resource, minlength=len(sizes)) * 4 > len(job_cores)
    pool, shift = np.zeros((2, len(sizes)), np.int64)
    pools, used = np.zeros(len(sizes), _POOL), _BITS
    count = 0
    for index in np.argsort(~common, kind="stable").tolist():
        width = int(sizes[index]).bit_length() + 1
        if not common[index] or used + width > _BITS:
            count, used = count + 1, 0
        pool[index], shift[index], used = count - 1, used, used + width
        pools["guards"][count - 1] |= 1 << used - 1
        pools["unused"][count - 1] |= 1 << used - 1 | sizes[index] << shift[index]
    keys, merged = np.unique(job * count + pool[resource], return_inverse=True)
    packed = np.zeros(len(keys), _NEED)
    owner, packed["pool"] = np.divmod(keys, max(count, 1))
    np.add.at(packed["amount"], merged, amount << shift[resource])
    core_pool = np.full(len(cores), -1, np.int32)
    core_pool[several] = pool[len(capacity) :]
    start = offsets(np.bincount(owner, minlength=len(job_cores)))
    return Capacities(
        cores.astype(np.int64), core_pool, job_cores.astype(np.int64), start, packed, pools[:count]
    )


def new_profiles(capacities: Capacities, options: Options, worlds: int = 1) -> Profiles:
    """Room for every job that may draw on each pool. Call `clear_profiles` before use."""
    users = np.append(capacities.needs["pool"], capacities.core_pool[options.node])
    first = offsets(2 * np.bincount(users[users >= 0], minlength=len(capacities.pools)) + 2)
    return Profiles(
        np.empty((worlds, first[-1]), _STEP), first, np.zeros((worlds, len(first) + _APART), np.int64)
    )


@inlined
def clear_profiles(capacities: Capacities, profiles: Profiles, world: int) -> None:
    for pool in range(len(capacities.pools)):
        first = profiles.first[pool]
        profiles.last[world, pool] = first + 1
        for step in range(2):
            profiles.steps[world, first + step].begin = step * NEVER
            profiles.steps[world, first + step].free = capacities.pools[pool].unused


@inlined
def room_from(
    capacities: Capacities,
    profiles: Profiles,
    world: int,
    job: int,
    node: int,
    start: int,
    time: int,
    finish: int,
) -> int:
    """`start` if the job finds all that it needs until `finish`; else a later moment before which it cannot.

    Started later, it would end no sooner than `finish`, and last at least its `time`.
    """
    for index in range(capacities.start[job] - (capacities.core_pool[node] >= 0), capacities.start[job + 1]):
        pool, amount = _need(capacities, job, node, index)
        steps, guards = profiles.steps[world], capacities.pools[pool].guards
        step, begin = _step_at(steps, profiles.first[pool], profiles.last[world, pool], start), start
        while steps[step].begin < max(finish, begin + time):
            step += 1
            if (steps[step - 1].free - amount) & guards != guards:
                begin = steps[step].begin
        if begin > start:
            return begin
    return start


@inlined
def hold(
    capacities: Capacities, profiles: Profiles, world: int, job: int, node: int, start: int, finish: int
) -> None:
    """Take the job's resources and cores from its start to its finish."""
    if start == finish:
        return
    for index in range(capacities.start[job] - (capacities.core_pool[node] >= 0), capacities.start[job + 1]):
        pool, amount = _need(capacities, job, node, index)
        steps, last = profiles.steps[world], profiles.last[world, pool]
        low = _step_at(steps, profiles.first[pool], last, start)
        high = low
        while steps[high].begin < finish:
            high += 1
        opens, closes = signed(steps[low].begin < start), signed(steps[high].begin > finish)
        if opens + closes:
            for step in range(last, high - 1, -1):
                steps[step + opens + closes] = steps[step]
            profiles.last[world, pool] = last + opens + closes
        if closes:
            steps[high + opens].begin, steps[high + opens].free = finish, steps[high - 1].free
        for step in range(high - 1, low - 1, -1):
            steps[step + opens].begin = max(start, steps[step].begin)
            steps[step + opens].free = steps[step].free - amount


@inlined
def _need(capacities: Capacities, job: int, node: int, index: int) -> tuple[int, int]:
    """The pool and amount of one of a job's needs. The index before its first stands for its cores."""
    if index < capacities.start[job]:
        return signed(capacities.core_pool[node]), capacities.job_cores[job]
    return capacities.needs[index].pool, capacities.needs[index].amount


@inlined
def _step_at(steps: Any, low: int, high: int, moment: int) -> int:
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if steps[middle].begin <= moment else (low, middle)
    return low
