"""Annealing by sweeps, in which every job is re-auctioned at a cost that does not grow with the graph.

A sweep passes the jobs in order of time. Behind it the heads are fresh, and ahead of it the tails of the sweep
before still hold, so the longest path through a job is known exactly for any place near the front. The job
goes where that path is shortest, give or take the heat. The next sweep runs through the mirror image, and the
heads just found are its tails. Jobs off the critical path gain slack by the same rule.
"""

from typing import NamedTuple

import numpy as np

from bidspan.protocols.draws import derive
from bidspan.protocols.search.board import (
    Board,
    Records,
    after,
    before,
    copy_out,
    link,
    put,
    ready_on,
    time_on,
    unlink,
)
from bidspan.protocols.search.drafts import Draft
from bidspan.scenarios.arrays import Floats, Indices
from bidspan.scenarios.compiled import inlined, kernel
from bidspan.scenarios.problem import NEVER, Options

DEPTH = 4
"""How many of a node's passed jobs a job may overtake."""

_TOLERANCE = -np.log((np.arange(1024) + 0.5) / 1024)  # Quantiles of Exp(1), for the Metropolis rule.


class Scratch(NamedTuple):
    """`trail` lists the slots as a sweep times them, some more than once; the last entry counts."""

    trail: Indices
    buckets: Indices


class _Bid(NamedTuple):
    """What a node offers a job: its time there, and its head and tail as far as the graph decides them."""

    node: int
    time: int
    ready: int
    tail: int


def new_scratch(board: Board) -> Scratch:
    jobs = len(board.order) // 2
    return Scratch(np.zeros((DEPTH + 1) * jobs, np.int32), np.zeros(jobs + 2, np.int32))


@kernel
def anneal(
    board: Board,
    options: Options,
    scratch: Scratch,
    best: Draft,
    sweeps: int,
    heat: float,
    cooling: float,
    prices: Floats,
    leeway: float,
    goal: int,
    key: int,
) -> int:
    """Sweep to and fro, keeping the best schedule in `best`, and return the number of sweeps made.

    `sweeps` is odd, so that the last one runs forwards. `heat` is in ticks, and is multiplied by `cooling`
    after each sweep. `thrift` is what a tick of a job's own time costs, over and above the path.
    """
    shortest, makespan = NEVER, 0
    for sweep in range(sweeps):
        mirror = sweep & 1
        length = _sweep(
            board, options, scratch.trail, mirror, heat, prices, leeway, makespan, derive(key, sweep)
        )
        makespan = _turn(board, scratch, length, mirror)
        if not mirror and makespan < shortest:
            shortest = makespan
            copy_out(board, best)
            if makespan <= goal:
                return sweep + 1
        heat, leeway = heat * cooling, leeway * cooling
    return sweeps


@inlined
def _sweep(
    board: Board,
    options: Options,
    trail: Indices,
    mirror: int,
    heat: float,
    prices: Floats,
    leeway: float,
    makespan: int,
    key: int,
) -> int:
    """Offer each job to one of its nodes. The cursors mark the front. Returns the length of the trail."""
    slots, jobs, length = board.slots, len(board.order) >> 1, 0
    for node in range(len(board.cursor)):
        board.cursor[node] = board.rings + 2 * node + mirror
    for place in range(mirror * jobs, (mirror + 1) * jobs):
        job, draw = np.int64(board.order[place]), derive(key, place)
        home = np.int64(slots[job].node)
        slots[job].ready = ready_on(board, job, home)
        _seal_predecessors(board, job)

        first, end = options.start[job >> 1], options.start[(job >> 1) + 1]
        option = first + ((draw >> 32) * (end - first) >> 31)
        bid = _bid(board, job, np.int64(options.node[option]), options.time[option])
        front = np.int64(board.cursor[bid.node])
        path = max(slots[slots[job].before].finish, slots[job].ready) + slots[job ^ 1].finish
        anchor, change = _best_place(slots, job, front, bid)
        change -= path
        allowed = heat * _TOLERANCE[draw & 1023] + leeway * max(0, makespan - path)
        allowed -= _surcharge(slots, job, bid, prices)

        if bid.node != home and not slots[front].sealed:
            time = time_on(options, front >> 1, home)
            if time >= 0:
                counter = _bid(board, front, home, time)
                trade = _trade(slots, job, bid, front, counter, path) + _surcharge(
                    slots, front, counter, prices
                )
                if trade < min(change, allowed):
                    anchor, change = before(slots, front), -NEVER
                    _award(slots, front, before(slots, job), counter)
                    length = _advance(board, front, front, trail, length)
                    front = anchor
        last = job
        if change < allowed:
            _award(slots, job, anchor, bid)
            last = job if anchor == front else front
        length = _advance(board, job, last, trail, length)
    return length


@inlined
def _seal_predecessors(board: Board, job: int) -> None:
    """Once a successor is passed, a job's tail is out of date, and it must stay as it is for this sweep."""
    board.slots[job].sealed = False
    while True:
        board.slots[board.edges[job].source].sealed = True
        job = np.int64(board.edges[job].next)
        if job == 0:
            return


@inlined
def _bid(board: Board, job: int, node: int, time: int) -> _Bid:
    if board.transfers and node != board.slots[job].node:
        return _Bid(node, time, ready_on(board, job, node), ready_on(board, job ^ 1, node))
    return _Bid(node, time, board.slots[job].ready, board.slots[job ^ 1].ready)


@inlined
def _surcharge(slots: Records, job: int, bid: _Bid, prices: Floats) -> float:
    return prices[bid.node] * bid.time - prices[slots[job].node] * slots[job].time


@inlined
def _path(bid: _Bid, free: int, rest: int) -> int:
    """The longest path through a job on a node that is free from `free`, and has `rest` to do afterwards."""
    return max(free, bid.ready) + bid.time + max(rest, bid.tail)


@inlined
def _best_place(slots: Records, job: int, front: int, bid: _Bid) -> tuple[int, int]:
    """The slot near the front after which the job's path is shortest, and that path. Not where it is now."""
    at_home = bid.node == slots[job].node
    rest = slots[slots[(job if at_home else front) ^ 1].before].finish
    best, shortest = front, NEVER if at_home else _path(bid, slots[front].finish, rest)
    for _ in range(DEPTH):
        if slots[front].sealed:
            break
        rest = slots[front].time + max(slots[front ^ 1].ready, rest)
        front = before(slots, front)
        path = _path(bid, slots[front].finish, rest)
        if path < shortest:
            best, shortest = front, path
    return best, shortest


@inlined
def _trade(slots: Records, job: int, bid: _Bid, other: int, counter: _Bid, path: int) -> int:
    """How the longer of two jobs' paths changes if they take each other's places."""
    free, rest = slots[slots[other].before].finish, slots[slots[other ^ 1].before].finish
    old = max(path, slots[other].finish + max(slots[other ^ 1].ready, rest))
    new = _path(counter, slots[slots[job].before].finish, slots[slots[job ^ 1].before].finish)
    return max(new, _path(bid, free, rest)) - old


@inlined
def _award(slots: Records, job: int, anchor: int, bid: _Bid) -> None:
    unlink(slots, job)
    link(slots, job, anchor, bid.time)
    slots[job].ready, slots[job ^ 1].ready = bid.ready, bid.tail


@inlined
def _advance(board: Board, job: int, last: int, trail: Indices, length: int) -> int:
    """Time a node's queue from `job` to `last`, which becomes its front."""
    board.cursor[board.slots[job].node] = last
    while True:
        slot = board.slots[job]
        slot.finish = max(board.slots[slot.before].finish, slot.ready) + slot.time
        slot.place, trail[length] = length, job
        length += 1
        if job == last:
            return length
        job = after(board.slots, job)


@inlined
def _turn(board: Board, scratch: Scratch, length: int, mirror: int) -> int:
    """Order the jobs by finish, and return the latest. A counting sort is stable, so it stays topological."""
    slots, (trail, buckets), jobs, makespan = board.slots, scratch, 0, 0
    for last in board.cursor:
        makespan = max(makespan, slots[last].finish)
    scale = (len(buckets) - 2) / (makespan + 1)
    for bucket in range(len(buckets)):
        buckets[bucket] = 0
    for entry in range(length):
        job = np.uint32(trail[entry])
        counts = slots[job].place == entry
        trail[jobs] = job
        buckets[np.uint32(slots[job].finish * scale) + 1] += counts
        jobs += counts
    for bucket in range(1, len(buckets)):
        buckets[bucket] += buckets[bucket - 1]
    for entry in range(jobs):
        job = np.uint32(trail[entry])
        bucket = np.uint32(slots[job].finish * scale)
        put(board, np.int64(job), mirror * jobs + buckets[bucket])
        buckets[bucket] += 1
    return makespan
