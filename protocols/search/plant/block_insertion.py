"""Putting a block back into the queues where the longest path through it is shortest: branch and bound."""

from typing import Any

from bidspan.protocols.draws import derive, uniform
from bidspan.protocols.search.plant.linked_queues import (
    LinkedQueues,
    LinkedSide,
    least_head,
    link_job,
    raise_from,
    undo_raises,
    unlink_job,
)
from bidspan.scenarios.support.arrays import Integers, signed, unsigned
from bidspan.scenarios.support.compiled import inlined
from bidspan.scenarios.timing.graph import NEVER, Options

TRIES_PER_JOB = 12
"""The search gives up after it has tried so many gaps for each job of the block."""


@inlined
def put_back(
    queues: LinkedQueues, options: Options, direction: int, members: Integers, allowed: int, key: int
) -> int:
    """Link the jobs where the longest path through them is shortest, and return that; NEVER above `allowed`.

    The search goes depth first on one side, with a level for each job. It leaves all heads as they were.
    """
    side = queues.sides[direction]
    other = queues.sides[1 - direction]
    levels = queues.levels
    count = len(members)
    for depth in range(count):
        levels[depth].job = members[count - 1 - depth if direction else depth]
    bound = allowed
    found = NEVER
    tries_left = TRIES_PER_JOB * count
    queues.trail_size[0] = 0
    levels[0].length = 0
    levels[0].first = 0
    depth = 0
    is_new = True
    while depth >= 0:
        level = levels[depth]
        job = level.job
        if is_new:
            level.trail = queues.trail_size[0]
            _list_gaps(queues, options, side, other, level, bound, derive(key, tries_left))
        else:
            undo_raises(queues, side, level.trail)
            other.jobs[job].head = level.former_tail
            unlink_job(side, other, options, job)
        is_new = False
        gap = _next_gap(queues.gaps, level, bound)
        if gap < 0 or tries_left <= 0 or level.length > bound:
            depth -= 1
            continue
        tries_left -= 1
        link_job(side, other, options, job, signed(queues.gaps[gap].option), signed(queues.gaps[gap].before))
        level.former_tail = other.jobs[job].head
        other.jobs[job].head = least_head(other, side, job)
        length = max(level.length, raise_from(queues, side, other, job, bound))
        if length > bound:
            continue
        if depth + 1 < count:
            depth += 1
            levels[depth].length = length
            levels[depth].first = level.end + 1
            is_new = True
            continue
        found = length
        bound = length - 1
        for each in levels[:count]:
            each.option = side.jobs[each.job].option
        for each in levels[:count][::-1]:
            each.before = _before_among(side, levels, count, each.job)
    if found == NEVER:
        return NEVER
    for level in levels[:count]:
        link_job(side, other, options, level.job, level.option, level.before)
    return found


@inlined
def _list_gaps(
    queues: LinkedQueues,
    options: Options,
    side: LinkedSide,
    other: LinkedSide,
    level: Any,
    bound: int,
    key: int,
) -> None:
    """List the places in the queues where the path through the level's job might stay within the bound."""
    job = level.job
    head = side.jobs[job].head
    tail = least_head(other, side, job)
    end = level.first
    for option in range(options.start[job], options.start[job + 1]):
        time = options.time[option]
        ring = len(side.order) + options.node[option]
        before = ring
        while end < len(queues.gaps):
            previous = side.jobs[unsigned(before)]
            following = other.jobs[unsigned(previous.after)]
            finish = max(head, previous.head + previous.time) + time
            if finish + tail > bound:
                break
            length = finish + max(tail, following.head + following.time)
            if length <= bound:
                gap = queues.gaps[unsigned(end)]
                gap.key = length + uniform(key, end)  # Ties are broken at random.
                gap.length = length
                gap.option = option
                gap.before = before
                end += 1
            before = signed(previous.after)
            if before == ring:
                break
    level.end = end


@inlined
def _next_gap(gaps: Any, level: Any, bound: int) -> int:
    """Take the most promising gap that is left at a level. Returns its index, or -1."""
    chosen = -1
    for index in range(level.first, level.end):
        if gaps[index].length <= bound and (chosen < 0 or gaps[index].key < gaps[chosen].key):
            chosen = index
    if chosen >= 0:
        gaps[chosen].length = NEVER + 1
    return chosen


@inlined
def _before_among(side: LinkedSide, levels: Any, count: int, job: int) -> int:
    """The job before this one in its queue, when the jobs of deeper levels are left out."""
    before = signed(side.jobs[job].before)
    depth = count - 1
    while levels[depth].job != job:
        if levels[depth].job == before:
            before = signed(side.jobs[before].before)
            depth = count
        depth -= 1
    return before
