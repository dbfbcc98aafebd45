"""What counts as a move on the shop floor, and what a schedule's moves cost.

A job has moved if it is on another node, or at another place in its node's queue. One that is only pushed
later has not. So the jobs that stay form an ascending subsequence of each old queue, by their new starts, and
the moves are the cheapest set of jobs that leaves one.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below
from bidspan.scenarios.support.arrays import Flags, Indices, Integers, grouped, signed
from bidspan.scenarios.support.compiled import called, inlined, kernel

NO_JOB = -1
FULL_WEIGHT = 1024
LEAST_WEIGHT = FULL_WEIGHT // 4
"""Weights are whole numbers, so that no moves cost exactly nothing."""
RETURN_SHARE = 24
"""Of 256 changes that a search tries, how many take a move back."""
_QUEUED = np.dtype([(name, np.int64) for name in ("node", "start", "place", "ahead")])
_CHAIN = np.dtype([(name, np.int64) for name in ("start", "weight", "job")])


class MoveCosts(NamedTuple):
    """The plan in force, and the `price` of a move in the units of a `Solution`'s value; 0 if moves are free.

    `node` is -1 for a job that cannot move, since it is new or has begun. A job that starts `now`, before or
    after its move, costs the whole price. One that starts `reach` ticks later costs half, and none less than
    a quarter.
    """

    node: Indices
    start: Integers
    price: float = 0.0
    now: int = 0
    reach: float = np.inf


class OldQueues(NamedTuple):
    """Node n had the jobs `queue[first[n] : first[n + 1]]`. `jobs` has each one's old node, start and place.

    The rest is room to work in. After `list_moves`, the moved jobs are `moved[: moved_count[0]]`.
    """

    first: Integers
    queue: Integers
    jobs: Any
    price: float
    """Of one unit of weight."""
    now: int
    reach: float
    chains: Any
    last: Integers
    stays: Flags
    moved: Integers
    moved_count: Integers


def new_old_queues(costs: MoveCosts | None, nodes: int) -> OldQueues:
    costs = costs or MoveCosts(np.zeros(0, np.int32), np.zeros(0, np.int64))
    count = len(costs.node)
    by_start = np.argsort(costs.start, kind="stable")
    by_start = by_start[costs.node[by_start] >= 0]
    first, by_node = grouped(costs.node[by_start], nodes)
    queue = by_start[by_node].astype(np.int64)
    jobs = np.zeros(count, _QUEUED)
    jobs["node"] = costs.node
    jobs["start"] = costs.start
    return OldQueues(
        first=first,
        queue=queue,
        jobs=jobs,
        price=float(costs.price) / FULL_WEIGHT,
        now=int(costs.now),
        reach=float(costs.reach),
        chains=np.zeros(count + 1, _CHAIN),
        last=np.zeros(nodes, np.int64),
        stays=np.zeros(count, np.bool_),
        moved=np.zeros(count, np.int64),
        moved_count=np.zeros(1, np.int64),
    )


def moves_in(old: OldQueues, node: Any, start: Any) -> tuple[float, Integers]:
    """What the moves of a schedule cost, and the moved jobs."""
    runs = np.zeros(len(node), _QUEUED)
    runs["node"] = node
    runs["start"] = start
    cost = _moves_in(old, runs)
    return cost, old.moved[: old.moved_count[0]].copy()


def moved_jobs(old_node: Any, old_start: Any, node: Any, start: Any) -> Flags:
    """The fewest jobs that must be taken out of the old queues and put back to get the new ones.

    The arguments are arrays by job.

    >>> moved_jobs(np.zeros(3), np.array([0, 5, 9]), np.zeros(3), np.array([4, 9, 0])).tolist()
    [False, False, True]
    """
    old_node = np.asarray(old_node, np.int32)
    old_turn = np.argsort(np.lexsort((start, old_start)))
    old = new_old_queues(MoveCosts(old_node, old_turn), int(old_node.max(initial=0)) + 1)
    _, jobs = moves_in(old, node, np.unique(start, return_inverse=True)[1])
    return np.isin(np.arange(len(node)), jobs)


@kernel
def _moves_in(old: OldQueues, runs: Any) -> float:
    cost = cost_of_moves(old, runs)
    list_moves(old)
    return cost


@inlined
def tries_return(old: OldQueues, key: int) -> bool:
    """Whether the change with this key is to take a move back."""
    return bool(old.moved_count[0] > 0 and below(key, -9, 256) < RETURN_SHARE)


@called
def cost_of_moves(old: OldQueues, runs: Any) -> float:
    """`runs` has a record with the `node` and the `start` of each job."""
    weight = 0
    for node in range(len(old.last)):
        _sort_ties(old, runs, node)
        weight += _moved_weight(old, runs, node)
    return old.price * weight


@called
def list_moves(old: OldQueues) -> None:
    """Fill in `stays` and `moved` for the schedule that `cost_of_moves` saw last."""
    count = 0
    for node in range(len(old.last)):
        staying = old.last[node]
        for place in range(old.first[node + 1] - 1, old.first[node] - 1, -1):
            job = old.queue[place]
            old.jobs[job].place = place
            old.stays[job] = job == staying
            if job == staying:
                staying = old.jobs[job].ahead
            else:
                old.moved[count] = job
                count += 1
    old.moved_count[0] = count


@inlined
def old_neighbour(old: OldQueues, job: int, step: int) -> int:
    """The nearest job ahead (-1) or behind (1) in the job's old queue that has stayed; or NO_JOB."""
    node = old.jobs[job].node
    place = old.jobs[job].place + step
    while old.first[node] <= place < old.first[node + 1]:
        if old.stays[old.queue[place]]:
            return signed(old.queue[place])
        place += step
    return NO_JOB


@inlined
def _sort_ties(old: OldQueues, runs: Any, node: int) -> None:
    """Jobs that were to start together, as in an oven, have no order. They get the one they have now."""
    queue = old.queue
    for place in range(old.first[node] + 1, old.first[node + 1]):
        job = queue[place]
        hole = place
        while hole > old.first[node] and old.jobs[queue[hole - 1]].start == old.jobs[job].start:
            other = queue[hole - 1]
            if (runs[other].start, other) < (runs[job].start, job):
                break
            queue[hole] = other
            queue[hole - 1] = job
            hole -= 1


@inlined
def _moved_weight(old: OldQueues, runs: Any, node: int) -> int:
    """The weight of a node's old queue, less that of its heaviest subsequence that is still in order.

    This is patience sorting with weights. `chains` has the subsequences that are worth going on with, which
    end ever later and weigh ever more, after an empty one. Most jobs just lengthen the last.
    """
    chains = old.chains
    chains[0].start = -1
    chains[0].weight = 0
    chains[0].job = NO_JOB
    size = 1
    total = 0
    for job in old.queue[old.first[node] : old.first[node + 1]]:
        start = runs[job].start
        wait = max(0, min(start, old.jobs[job].start) - old.now)
        weight = max(LEAST_WEIGHT, int(FULL_WEIGHT / (1 + wait / old.reach)))
        total += weight
        if runs[job].node != node:
            continue
        slot = size
        while chains[slot - 1].start > start:
            slot -= 1
        weight += chains[slot - 1].weight
        old.jobs[job].ahead = chains[slot - 1].job
        heavier = slot  # The chains from `slot` to here end later than the new one, and weigh no more.
        while heavier < size and chains[heavier].weight <= weight:
            heavier += 1
        if heavier == slot:
            for index in range(size, slot, -1):
                chains[index] = chains[index - 1]
        else:
            for index in range(heavier, size):
                chains[slot + 1 + index - heavier] = chains[index]
        size += slot + 1 - heavier
        chains[slot].start = start
        chains[slot].weight = weight
        chains[slot].job = job
    old.last[node] = chains[size - 1].job
    return int(total - chains[size - 1].weight)
