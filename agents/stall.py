"""A host's place at the market: its nodes' times, timelines and memory, and the kernels that bid from them.

Every array has a world axis, and the kernels loop over the host's nodes. So the same code serves an actor
with one node and the in-process host with all of them.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.bids import EARLIEST, idle_price
from bidspan.protocols.course import Course, Courses
from bidspan.protocols.draws import derive, episode_key, uniform
from bidspan.protocols.timeline import (
    APART,
    RUN,
    Timelines,
    clear,
    earliest_start,
    inputs_ready,
    new_timelines,
    occupy,
    usual_ready,
)
from bidspan.scenarios.arrays import Flags, Floats, Indices
from bidspan.scenarios.compiled import inlined, kernel
from bidspan.scenarios.problem import Options

STANCE = np.dtype(
    {
        "names": ["key", "mirrored", "thrift", "loyalty", "wins"],
        "formats": [np.int64, np.int64, np.float64, np.float64, np.int64],
        "itemsize": 4 * APART,
    }
)
"""A world's present episode. A look-ahead price is the finish, plus `thrift` times the job's own time, less
`loyalty` times the job's favour if the node held it before."""


class Stall(NamedTuple):
    """`runs` holds the awards heard so far, and `won` this host's jobs among them, in that order.

    `holder` is the node of this host that keeps a job's notes, or -1; `favour` is a row of those notes.
    """

    options: Options
    hosted: Flags
    lines: Timelines
    stance: Any
    runs: Any
    won: Any
    holder: Indices
    favour: Floats
    choice: int


def new_stall(options: Options, hosted: Flags, worlds: int, favour: Floats, choice: int) -> Stall:
    shape = worlds, len(options.start) - 1
    lines, stance = new_timelines(options, len(hosted), worlds), np.zeros(worlds, STANCE)
    runs, won, holder = np.zeros(shape, RUN), np.empty(shape, np.uint32), np.full(shape, -1, np.int32)
    return Stall(options, hosted, lines, stance, runs, won, holder, favour, choice)


@inlined
def begin(stall: Stall, world: int, key: int, mirrored: int) -> None:
    clear(stall.lines, world)
    stance = stall.stance[world]
    stance.key, stance.mirrored, stance.wins = key, mirrored, 0


@inlined
def hear(stall: Stall, world: int, job: int, node: int, start: int, finish: int) -> None:
    """Note an award, and run the job if it went to a node of this host."""
    run = stall.runs[world, job]
    run.node, run.start, run.finish = node, start, finish
    if stall.hosted[node]:
        occupy(stall.lines, world, node, start, finish)
        stall.won[world, stall.stance[world].wins] = job
        stall.stance[world].wins += 1


@inlined
def bid(stall: Stall, course: Course, world: int, job: int, opens: int) -> tuple[float, int, int, int]:
    """The lowest bid of this host's nodes as (price, node, start, finish); an infinite price if none bids."""
    if stall.choice == EARLIEST:
        return _look_ahead(stall, course, world, job, max(opens, course.release[job]))
    return _bid_if_idle(stall, course, world, job, opens)


@inlined
def _bid_if_idle(stall: Stall, course: Course, world: int, job: int, now: int) -> tuple[float, int, int, int]:
    options, lines, key = stall.options, stall.lines, derive(stall.stance[world].key, job)
    lowest, winner, length = np.inf, 0, 0
    for option in range(options.start[job], options.start[job + 1]):
        node, time = np.int64(options.node[option]), options.time[option]
        if lines.gaps[world, lines.last[world, node]].begin <= now:
            price = idle_price(stall.choice, time, uniform(key, int(node)))
            if price < lowest:
                lowest, winner, length = price, int(node), time
    start = inputs_ready(course.inputs, course.pace, stall.runs[world], job, winner, now)
    return lowest, winner, start, start + length


@inlined
def _look_ahead(
    stall: Stall, course: Course, world: int, job: int, release: int
) -> tuple[float, int, int, int]:
    options, stance, runs, holder = (
        stall.options,
        stall.stance[world],
        stall.runs[world],
        stall.holder[world, job],
    )
    usual, spared = usual_ready(course.inputs, course.pace, runs, job, release)
    first, end = np.int64(options.start[job]), np.int64(options.start[job + 1])
    # The holder usually wins. Asking it first spares most other nodes the search of their timelines.
    head = first
    while head < end - 1 and options.node[head] < holder:
        head += 1
    lowest, winner, begins, ends = np.inf, 0, 0, 0
    for turn in range(first, end):
        option = head if turn == first else turn - (turn <= head)
        node, time, ready = np.int64(options.node[option]), options.time[option], usual
        if node == spared or len(course.pace) > 1:
            ready = inputs_ready(course.inputs, course.pace, runs, job, int(node), release)
        markup = stance.thrift * time - (stance.loyalty * stall.favour[world, job] if node == holder else 0.0)
        if ready + time + markup <= lowest:
            start = earliest_start(stall.lines, world, int(node), ready, time)
            price = start + time + markup
            if price < lowest or (price == lowest and node < winner):
                lowest, winner, begins, ends = price, int(node), start, start + time
    return lowest, winner, begins, ends


@kernel
def begin_all(stall: Stall, key: int, episode: int, mirrored: Flags) -> None:
    for world in range(len(mirrored)):
        begin(stall, world, episode_key(key, episode, world), int(np.int64(mirrored[world])))


@kernel
def answer(stall: Stall, courses: Courses, awards: Any, offers: Any, bids: Any) -> int:
    """Hear the awards, fill in a bid for each offer that a node of this host bids on, and count them."""
    for award in awards:
        hear(stall, np.int64(award.world), np.int64(award.job), award.node, award.start, award.finish)
    count = 0
    for number in range(len(offers)):
        world, job = np.int64(offers[number].world), np.int64(offers[number].job)
        if stall.options.start[job] < stall.options.start[job + 1]:
            row, course = bids[count], courses[stall.stance[world].mirrored]
            row.price, row.node, row.start, row.finish = bid(stall, course, world, job, offers[number].opens)
            row.offer = number
            count += row.price < np.inf
    return count
