"""Iterated greedy search for the makespan, where only links and longest waits tie the jobs together.

This is a fast path beside the list of blocks. The list can only fit a block around those before it, whereas
here a block that goes back into the nodes' queues may push all others. Each step takes a few blocks out, puts
them back one by one, and keeps the result by the Metropolis rule.
"""

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.annealing import Energy
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.plant.block_insertion import put_back
from bidspan.protocols.search.plant.linked_queues import (
    MOST_BLOCKS,
    NO_NEIGHBOUR,
    LinkedQueues,
    accept_queues,
    enter_schedule,
    restore_queues,
    settle_heads,
    time_all,
    unlink_job,
    write_accepted,
)
from bidspan.scenarios.support.arrays import Integers
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.blocks import Blocks
from bidspan.scenarios.timing.graph import NEVER, Options

FEWEST_BLOCKS = 2
"""A step takes out from so many blocks to MOST_BLOCKS."""
REACH = 300
"""They are drawn from among so many jobs that start one after another."""


@kernel
def reinsert_blocks(
    queues: LinkedQueues,
    options: Options,
    blocks: Blocks,
    weights: Energy,
    steps: int,
    key: int,
    best: Integers,
    last: Integers,
) -> int:
    """Make so many steps from the schedule `last`, or fewer if the goal is met. Returns their number.

    `best` and `last` have a row of options and one of starts. Both are overwritten.
    """
    forwards, backwards = queues.sides
    enter_schedule(queues, options, last)
    temperature = weights.temperature
    current = NEVER
    shortest = NEVER
    step = -1  # This one only times the schedule.
    while step < steps and shortest > weights.goal_makespan:
        own = derive(key, step)
        allowed = min(current + int(allowed_rise(temperature, uniform(own, 0))), NEVER)
        count = _take_out(queues, options, blocks, derive(own, 1)) if step >= 0 else 0
        step += 1
        temperature *= weights.cooling
        makespan = time_all(queues, forwards)
        side = below(own, 2, 2)
        if count:
            time_all(queues, backwards)
        for turn in range(count):
            members = blocks.member[queues.taken[turn, 0] : queues.taken[turn, 1]]
            length = put_back(queues, options, side, members, allowed, derive(own, 3 + turn))
            makespan = max(makespan, length)
            if length > allowed:
                break
            settle_heads(queues, forwards, backwards, members)
            if turn < count - 1:
                settle_heads(queues, backwards, forwards, members)
        if makespan > allowed:
            restore_queues(queues)
            continue
        current = makespan
        accept_queues(queues)
        if current < shortest:
            shortest = current
            write_accepted(queues, best)
    write_accepted(queues, last)
    return step


@inlined
def _take_out(queues: LinkedQueues, options: Options, blocks: Blocks, key: int) -> int:
    """Take some blocks out of the queues, and list the ranges of their members. Returns their number."""
    forwards, backwards = queues.sides
    wanted = FEWEST_BLOCKS + below(key, 0, MOST_BLOCKS - FEWEST_BLOCKS + 1)
    places = min(REACH, len(forwards.order))
    first_place = below(key, 1, len(forwards.order) + places) - places
    first_place = min(max(0, first_place + places // 2), len(forwards.order) - places)
    count = 0
    for attempt in range(4 * wanted):
        job = forwards.order[first_place + below(key, 2 + attempt, places)]
        if forwards.jobs[job].before == NO_NEIGHBOUR:
            continue
        block = blocks.of_job[job]
        first = blocks.first[block]
        end = blocks.first[block + 1]
        queues.taken[count, 0] = first
        queues.taken[count, 1] = end
        for member in blocks.member[first:end]:
            unlink_job(forwards, backwards, options, member)
        count += 1
        if count == wanted:
            break
    return count
