"""What jobs share while they run: resources, and the cores of a node.

A pool is one 64-bit word with a field for each of its resources, and a guard bit above each field. Taking a
job's amounts is one subtraction, and they fit if every guard is still set. A node's cores are a pool of their
own. A profile is a pool's word over time, as a list of steps or, over a short horizon, tick by tick.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.support.arrays import Flags, Indices, Integers, offsets, signed, unsigned
from bidspan.scenarios.support.compiled import inlined
from bidspan.scenarios.timing.graph import NEVER, Options

_POOL = np.dtype([("unused", np.int64), ("guards", np.int64)])
_NEED = np.dtype([("pool", np.int64), ("amount", np.int64)])
_STEP = np.dtype([("begin", np.int64), ("free", np.int64)])
_BITS = 63
"""How many bits of a word its fields may take."""
_PADDING = 16
"""Spare columns that keep the rows of different worlds off one cache line."""
_MOST_TICKS = 1 << 20
"""The most words that profiles may take if kept tick by tick."""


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
    """In world w, pool p has `steps[w, first[p]]` up to `steps[w, last[w, p]]`, which begins at NEVER.

    Or else, where `ticks` is not empty, `ticks[w, p]` has its word for each tick, unused from `last` on.
    """

    steps: Any
    first: Integers
    last: Integers
    ticks: Integers


def new_capacities(cores: Integers, job_cores: Integers, capacity: Integers, needs: Integers) -> Capacities:
    """`needs` has rows of (job, resource, amount). No amount exceeds its `capacity`, which is below 2**62."""
    job, resource, amount = needs[needs[:, 2] > 0].T
    several = np.flatnonzero(cores > 1)
    sizes = np.append(capacity, cores[several]).astype(np.int64)
    # Resources that few jobs need get a pool each, or each would have to pass the steps of the others.
    common = np.bincount(resource, minlength=len(sizes)) * 4 > len(job_cores)
    pools, pool, shift = _packed(sizes, common)
    count = len(pools)
    keys, merged = np.unique(job * count + pool[resource], return_inverse=True)
    packed = np.zeros(len(keys), _NEED)
    owner, packed["pool"] = np.divmod(keys, max(count, 1))
    np.add.at(packed["amount"], merged, amount << shift[resource])
    core_pool = np.full(len(cores), -1, np.int32)
    core_pool[several] = pool[len(capacity) :]
    start = offsets(np.bincount(owner, minlength=len(job_cores)))
    return Capacities(cores.astype(np.int64), core_pool, job_cores.astype(np.int64), start, packed, pools)


def _packed(sizes: Integers, common: Flags) -> tuple[Any, Integers, Integers]:
    """The pools for capacities of these sizes; and for each capacity, its pool and its field's lowest bit."""
    pools = np.zeros(len(sizes), _POOL)
    pool = np.zeros(len(sizes), np.int64)
    shift = np.zeros(len(sizes), np.int64)
    latest = -1
    bits_used = _BITS
    for index in np.argsort(~common, kind="stable").tolist():
        width = int(sizes[index]).bit_length() + 1
        if not common[index] or bits_used + width > _BITS:
            latest += 1
            bits_used = 0
        pool[index] = latest
        shift[index] = bits_used
        bits_used += width
        guard = 1 << (bits_used - 1)
        pools["guards"][latest] |= guard
        pools["unused"][latest] |= guard | (sizes[index] << shift[index])
    return pools[: latest + 1], pool, shift


def new_profiles(capacities: Capacities, options: Options, worlds: int = 1, horizon: int = 0) -> Profiles:
    """Room for every job that may draw on each pool. Call `clear_profiles` before use.

    With a `horizon`, no job may end after it.
    """
    users = np.append(capacities.needs["pool"], capacities.core_pool[options.node])
    pools = capacities.pools
    first = offsets(2 * np.bincount(users[users >= 0], minlength=len(pools)) + 2)
    ticks = np.empty((worlds, len(pools), horizon if horizon * len(pools) <= _MOST_TICKS else 0), np.int64)
    ticks[:] = pools["unused"][:, None]
    return Profiles(
        np.empty((worlds, first[-1]), _STEP),
        first,
        np.zeros((worlds, len(first) + _PADDING), np.int64),
        ticks,
    )


@inlined
def clear_profiles(capacities: Capacities, profiles: Profiles, world: int) -> None:
    for pool in range(len(capacities.pools)):
        first = profiles.first[pool]
        unused = capacities.pools[pool].unused
        if profiles.ticks.shape[2]:
            for tick in range(unsigned(profiles.last[world, pool])):
                profiles.ticks[world, pool, tick] = unused
            profiles.last[world, pool] = 0
            continue
        profiles.last[world, pool] = first + 1
        for step in range(2):
            profiles.steps[world, first + step].begin = step * NEVER
            profiles.steps[world, first + step].free = unused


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
    """The first moment from `start` on when the job finds all it needs, for its `time` and until `finish`.

    On a node with breaks it may need them for longer, so a moment after `start` is then only a lower bound.
    """
    job = unsigned(job)
    node = unsigned(node)
    world = unsigned(world)
    first, end = _needs_of(capacities, job, node)
    # Go round the needs until all in a row have room at the same start.
    index = first
    unchecked = end - first
    while unchecked:
        pool, amount = _need(capacities, job, node, index)
        guards = capacities.pools[pool].guards
        begin = start
        # Whether there is room is hard to predict, so both loops use masks in the place of branches:
        # `x & -flag` is x if the flag is 1, and 0 if it is 0.
        if profiles.ticks.shape[2]:
            ticks = profiles.ticks[world, pool]
            tick = start
            free_in_a_row = 0
            while free_in_a_row < time:
                fits = signed((ticks[unsigned(tick)] - amount) & guards == guards)
                free_in_a_row = (free_in_a_row + 1) & -fits
                tick += 1
            begin = tick - time
        else:
            steps = profiles.steps[world]
            step = _step_at(steps, profiles.first[pool], profiles.last[world, pool], start)
            while steps[unsigned(step)].begin < max(finish, begin + time):
                lacking = signed((steps[unsigned(step)].free - amount) & guards != guards)
                step += 1
                begin = max(begin, steps[unsigned(step)].begin & -lacking)
        if begin > start:
            unchecked = end - first
        unchecked -= 1
        start = begin
        index = index + 1 if index + 1 < end else first
    return start


@inlined
def hold(
    capacities: Capacities, profiles: Profiles, world: int, job: int, node: int, start: int, finish: int
) -> None:
    """Take the job's resources and cores from its start to its finish."""
    _take(capacities, profiles, world, job, node, start, finish, signed(1))


@inlined
def give_back(
    capacities: Capacities, profiles: Profiles, world: int, job: int, node: int, start: int, finish: int
) -> None:
    """Undo a call of `hold`."""
    _take(capacities, profiles, world, job, node, start, finish, signed(-1))
    if start < finish and not profiles.ticks.shape[2]:
        # There is room only for the steps of jobs that are held.
        first, end = _needs_of(capacities, unsigned(job), unsigned(node))
        for index in range(first, end):
            pool, _ = _need(capacities, unsigned(job), unsigned(node), index)
            _merge_pool(profiles, unsigned(world), pool)


@inlined
def merge_steps(capacities: Capacities, profiles: Profiles, world: int) -> None:
    """Join neighbouring steps that are alike, so that a search for room passes a full stretch at once."""
    for pool in range(len(capacities.pools)):
        _merge_pool(profiles, unsigned(world), unsigned(pool))


@inlined
def _merge_pool(profiles: Profiles, world: int, pool: int) -> None:
    steps = profiles.steps[world]
    kept = profiles.first[pool]
    last = profiles.last[world, pool]
    for step in range(kept + 1, last + 1):
        if step == last or steps[step].free != steps[kept].free:
            kept += 1
            steps[kept] = steps[step]
    profiles.last[world, pool] = kept


@inlined
def _take(
    capacities: Capacities,
    profiles: Profiles,
    world: int,
    job: int,
    node: int,
    start: int,
    finish: int,
    sign: int,
) -> None:
    """Subtract each of the job's amounts from its pool or, with a `sign` of -1, add it."""
    if start == finish:
        return
    job = unsigned(job)
    node = unsigned(node)
    world = unsigned(world)
    first, end = _needs_of(capacities, job, node)
    for index in range(first, end):
        pool, needed = _need(capacities, job, node, index)
        amount = sign * needed
        last = profiles.last[world, pool]
        if profiles.ticks.shape[2]:
            for tick in range(unsigned(start), unsigned(finish)):
                profiles.ticks[world, pool, tick] -= amount
            profiles.last[world, pool] = max(last, finish)
        else:
            steps = profiles.steps[world]
            profiles.last[world, pool] = _subtract(steps, profiles.first[pool], last, start, finish, amount)


@inlined
def _subtract(steps: Any, first: int, last: int, start: int, finish: int, amount: int) -> int:
    """Lower what is free from `start` to `finish`, splitting the steps at both. Returns the new last step."""
    low = _step_at(steps, first, last, start)
    high = low
    while steps[unsigned(high)].begin < finish:
        high += 1
    split_at_start = signed(steps[low].begin < start)
    split_at_finish = signed(steps[high].begin > finish)
    added = split_at_start + split_at_finish
    if added:
        for step in range(last, high - 1, -1):
            steps[unsigned(step + added)] = steps[unsigned(step)]
    if split_at_finish:
        steps[high + split_at_start].begin = finish
        steps[high + split_at_start].free = steps[high - 1].free
    for step in range(high - 1, low - 1, -1):
        steps[unsigned(step + split_at_start)].begin = max(start, steps[unsigned(step)].begin)
        steps[unsigned(step + split_at_start)].free = steps[unsigned(step)].free - amount
    return last + added


@inlined
def _needs_of(capacities: Capacities, job: int, node: int) -> tuple[int, int]:
    """The first and the end of the indices for `_need`."""
    has_cores = capacities.core_pool[node] >= 0
    return capacities.start[job] - has_cores, capacities.start[job + unsigned(1)]


@inlined
def _need(capacities: Capacities, job: int, node: int, index: int) -> tuple[int, int]:
    """The pool and amount of one of a job's needs. The index before its first stands for its cores."""
    if index < capacities.start[job]:
        return unsigned(capacities.core_pool[node]), capacities.job_cores[job]
    return unsigned(capacities.needs[unsigned(index)].pool), capacities.needs[unsigned(index)].amount


@inlined
def _step_at(steps: Any, low: int, high: int, moment: int) -> int:
    """The step that holds the moment. It is most often among the last few, so the search begins there."""
    width = 8
    while high - width > low and steps[unsigned(high - width)].begin > moment:
        high = high - width
        width = 2 * width
    low = max(low, high - width)
    count = high - low
    while count > 1:
        half = count >> 1
        low += half & -signed(steps[unsigned(low + half)].begin <= moment)
        count -= half
    return low
