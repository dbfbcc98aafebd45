"""The search of `reinsertion`, where no job may wait, so that each block is rigid and has only its start.

Two blocks then fit together only while the distance between their starts lies in one of a few *ranges*. A
schedule chooses a range for each pair of blocks. A block's best place among the others is found exactly, in
one pass over its ranges.
"""

from typing import NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.annealing import Energy
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.scenarios.support.arrays import Integers, grouped, offsets, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.problem import Problem

FEWEST_BLOCKS = 2
MOST_BLOCKS = 5
"""A step takes out from FEWEST_BLOCKS to MOST_BLOCKS blocks."""
_FAR = NEVER >> 3
"""The end of a range that has none. A few of them can be added."""


class RigidBlocks(NamedTuple):
    """Range r lets block b start from `low[r]` to `high[r]` after block a.

    The ranges of that pair are `first[a * blocks + b] : first[a * blocks + b + 1]`, in rising order.
    """

    release: Integers
    length: Integers
    first: Integers
    low: Integers
    high: Integers


class Spacing(NamedTuple):
    """Block b starts at least `least[a, b]` after block a, and at least `path[a, b]` by way of others.

    A block's `head` is its earliest start, and its `tail` the least time from there to the end.
    """

    accepted: Integers
    least: Integers
    path: Integers
    head: Integers
    tail: Integers
    order: Integers
    """The blocks that are in the schedule come first."""
    trying: Integers
    """While a block is put back: by placed block, the range to it that is being tried."""
    chosen: Integers
    """The same for the best ranges so far."""
    stack: Integers


def new_rigid_blocks(problem: Problem, block: Integers, offset: Integers) -> RigidBlocks:
    """Each job has one node, and starts its `offset` after its `block` does."""
    count = int(block.max()) + 1
    finish = offset + problem.options.time
    release = np.zeros(count, np.int64)
    length = np.zeros(count, np.int64)
    np.maximum.at(release, block, problem.graph.release - offset)
    np.maximum.at(length, block, finish)

    clashes: list[list[tuple[int, int]]] = [[] for _ in range(count * count)]
    first_on_node, by_node = grouped(problem.options.node, problem.nodes)
    for jobs in np.split(by_node, first_on_node[1:-1]):
        runs = list(zip(block[jobs].tolist(), offset[jobs].tolist(), finish[jobs].tolist(), strict=True))
        for one, start, end in runs:
            for other, other_start, other_end in runs:
                clashes[one * count + other].append((start - other_end, end - other_start))
    ranges = [_between(sorted(each)) for each in clashes]
    low, high = np.array([each for own in ranges for each in own], np.int64).T.copy()
    return RigidBlocks(release, length, offsets(np.array([len(own) for own in ranges])), low, high)


def _between(clashes: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """The closed ranges that sorted open intervals leave free."""
    ranges = []
    free_from = -_FAR
    for begin, end in clashes:
        if begin >= free_from:
            ranges.append((free_from, begin))
        free_from = max(free_from, end)
    return [*ranges, (free_from, _FAR)]


def new_spacing(blocks: RigidBlocks) -> Spacing:
    count = len(blocks.length)
    return Spacing(
        accepted=np.zeros((count, count), np.int64),
        least=np.zeros((count, count), np.int64),
        path=np.zeros((count, count), np.int64),
        head=np.zeros(count, np.int64),
        tail=np.zeros(count, np.int64),
        order=np.zeros(count, np.int64),
        trying=np.zeros(count, np.int64),
        chosen=np.zeros(count, np.int64),
        stack=np.zeros(len(blocks.low), np.int64),
    )


@kernel
def reinsert_rigid_blocks(
    blocks: RigidBlocks, state: Spacing, weights: Energy, steps: int, key: int, best: Integers, last: Integers
) -> int:
    """Make so many steps from the blocks' starts in `last`, or fewer if the goal is met.

    Returns their number. `best` and `last` are overwritten.
    """
    count = len(blocks.length)
    _enter(blocks, state, last)
    temperature = weights.temperature
    current = NEVER
    shortest = NEVER
    step = -1  # This one only times the schedule.
    while step < steps and shortest > weights.goal_makespan:
        own = derive(key, step)
        allowed = min(current + int(allowed_rise(temperature, uniform(own, 0))), NEVER)
        taken = FEWEST_BLOCKS + below(own, 1, MOST_BLOCKS - FEWEST_BLOCKS + 1) if step >= 0 else 0
        placed = max(0, count - taken)
        step += 1
        temperature *= weights.cooling
        for place in range(count - 1, placed - 1, -1):
            other = below(own, 2 + place, place + 1)
            state.order[place], state.order[other] = state.order[other], state.order[place]
        _find_paths(state, placed)
        makespan = _time(blocks, state, placed)
        while placed < count and makespan <= allowed:
            makespan = _choose_ranges(blocks, state, placed, allowed, derive(own, -1 - placed))
            if makespan <= allowed:
                _insert(blocks, state, placed)
                placed += 1
                makespan = _time(blocks, state, placed)
        if makespan > allowed:
            continue
        current = makespan
        for place in range(count):
            last[state.order[place]] = state.head[place]
            for other in range(count):
                state.accepted[state.order[place], state.order[other]] = state.least[place, other]
        if current < shortest:
            shortest = current
            for block in range(count):
                best[block] = last[block]
    return step


@inlined
def _enter(blocks: RigidBlocks, state: Spacing, start: Integers) -> None:
    count = len(start)
    for one in range(count):
        state.order[one] = one
        for other in range(count):
            index = blocks.first[one * count + other]
            while blocks.high[index] < start[other] - start[one]:
                index += 1
            state.accepted[one, other] = blocks.low[index] if one != other else 0


@inlined
def _find_paths(state: Spacing, placed: int) -> None:
    """The longest paths among the first blocks of the order (Floyd and Warshall).

    Except in `accepted`, blocks go by their place in the order.
    """
    path = state.path
    places = unsigned(placed)
    for one in range(places):
        for other in range(places):
            least = state.accepted[unsigned(state.order[one]), unsigned(state.order[other])]
            state.least[one, other] = least
            path[one, other] = least
    for via in range(places):
        _add_paths_via(path, via, places)


@inlined
def _add_paths_via(path: Integers, via: int, places: int) -> None:
    for one in range(places):
        first_leg = path[one, via]
        if one != via and first_leg > -_FAR // 2:
            for other in range(places):
                path[one, other] = max(path[one, other], first_leg + path[via, other])


@inlined
def _time(blocks: RigidBlocks, state: Spacing, placed: int) -> int:
    """Work out the heads and tails, and return the makespan."""
    places = unsigned(placed)
    for one in range(places):
        state.head[one] = 0
        state.tail[one] = blocks.length[unsigned(state.order[one])]
    makespan = 0
    for one in range(places):
        release = blocks.release[unsigned(state.order[one])]
        tail = 0
        for other in range(places):
            state.head[other] = max(state.head[other], release + state.path[one, other])
            tail = max(tail, state.path[one, other] + state.tail[other])
        state.tail[one] = tail
        makespan = max(makespan, release + tail)
    return makespan


@inlined
def _choose_ranges(blocks: RigidBlocks, state: Spacing, placed: int, allowed: int, key: int) -> int:
    """Choose the next block's range to each placed one. Returns the path through it; NEVER above `allowed`.

    It begins ahead of all. Its tail can only get shorter if the block on that path takes an earlier range,
    and with it those that must come before that one. So each range is passed once.
    """
    block = state.order[placed]
    trying = state.trying
    for other in range(placed):
        trying[other] = blocks.first[block * len(blocks.length) + state.order[other] + 1] - 1
    head = blocks.release[block]
    shortest = NEVER
    ties = 0
    while head + blocks.length[block] <= min(allowed, shortest):
        tail = blocks.length[block]
        critical = -1
        for other in range(unsigned(placed)):
            through = blocks.low[unsigned(trying[other])] + state.tail[other]
            if through > tail:
                tail = through
                critical = signed(other)
        if head + tail <= min(allowed, shortest):
            ties = ties + 1 if head + tail == shortest else 1
            shortest = head + tail
            if not below(key, ties, ties):
                for other in range(placed):
                    state.chosen[other] = trying[other]
        if critical < 0:
            break
        trying[critical] -= 1
        head = max(head, _pull_earlier(blocks, state, placed, critical))
    return shortest


@inlined
def _pull_earlier(blocks: RigidBlocks, state: Spacing, placed: int, moved: int) -> int:
    """Give earlier ranges to all that the moved block leaves no room for. Returns the head they force."""
    trying = state.trying
    state.stack[0] = moved
    size = 1
    head = 0
    while size:
        size -= 1
        later = unsigned(state.stack[unsigned(size)])
        latest = blocks.high[unsigned(trying[later])]
        head = max(head, state.head[later] - latest)
        for other in range(unsigned(placed)):
            while blocks.low[unsigned(trying[other])] + state.path[other, later] > latest:
                trying[other] -= 1
                state.stack[unsigned(size)] = other
                size += 1
    return head


@inlined
def _insert(blocks: RigidBlocks, state: Spacing, placed: int) -> None:
    """Add the next block of the order, with its chosen ranges."""
    least = state.least
    path = state.path
    new = unsigned(placed)
    least[new, new] = 0
    path[new, new] = 0
    for other in range(new):
        least[new, other] = blocks.low[unsigned(state.chosen[other])]
        least[other, new] = -blocks.high[unsigned(state.chosen[other])]
        path[new, other] = -_FAR
    for one in range(new):
        to_new = -_FAR
        for other in range(new):
            path[new, other] = max(path[new, other], least[new, one] + path[one, other])
            to_new = max(to_new, path[one, other] + least[other, new])
        path[one, new] = to_new
    _add_paths_via(path, new, new)
