"""The job board: which job is offered next in each world, and which bid wins. It holds no node's times."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.course import Course
from bidspan.protocols.draws import SHUFFLE, below, derive
from bidspan.protocols.ranking import SortingRoom, sort_highest_first, sorting_room
from bidspan.protocols.timeline import APART, RUN
from bidspan.scenarios.arrays import Flags, Floats, Integers, signed
from bidspan.scenarios.compiled import inlined, trailing_zeros
from bidspan.scenarios.problem import NEVER, Options

PROGRESS = np.dtype(
    {
        "names": ["mirrored", "awarded", "makespan", "clock", "first_word"],
        "formats": [np.int64] * 5,
        "itemsize": 4 * APART,
    }
)


class Capable(NamedTuple):
    """The nodes that can run each job, laid out like `Options`, and whether each node can run any."""

    start: Any
    node: Any
    useful: Flags


class Board(NamedTuple):
    """Per world, `ranked` lists the jobs by descending estimate, and `rank` is its inverse.

    `ready` has a bit per rank for the jobs whose predecessors are all awarded. With `idle_only`, a job is
    offered at a moment when it is `due` and a capable node is `free`; else at once.
    """

    progress: Any
    ranked: Any
    rank: Any
    ready: Any
    waiting: Any
    runs: Any
    room: SortingRoom
    capable: Capable
    due: Integers
    free: Integers
    idle_only: bool


def new_board(options: Options, nodes: int, worlds: int, idle_only: bool) -> Board:
    jobs = len(options.start) - 1
    ranked, rank, waiting = np.zeros((3, worlds, jobs), np.uint32)
    return Board(
        np.zeros(worlds, PROGRESS),
        ranked,
        rank,
        np.zeros((worlds, jobs // 64 + APART // 2), np.uint64),
        waiting,
        np.zeros((worlds, jobs), RUN),
        sorting_room(worlds, jobs),
        Capable(options.start, options.node, np.bincount(options.node, minlength=nodes) > 0),
        np.zeros((worlds, jobs), np.int64),
        np.zeros((worlds, nodes + APART), np.int64),
        idle_only,
    )


@inlined
def post(board: Board, course: Course, world: int, estimate: Floats, key: int, shuffled: bool) -> None:
    """Start an episode. Equal estimates rank at random if `shuffled`, else by job number."""
    ranked, progress = board.ranked[world], board.progress[world]
    progress.awarded = progress.makespan = progress.clock = progress.first_word = 0
    shuffle = derive(key, SHUFFLE)
    for job in range(len(ranked)):
        place = below(shuffle, job, job + 1) if shuffled else job
        ranked[job], ranked[place] = ranked[place], job
    sort_highest_first(ranked, estimate, board.room.spare[world], board.room.buckets[world])
    for word in range(len(ranked) // 64 + 1):
        board.ready[world, word] = 0
    for place in range(len(ranked)):
        job = ranked[place]
        board.rank[world, job] = place
        board.waiting[world, job] = course.inputs.start[job + 1] - course.inputs.start[job]
        if not board.waiting[world, job]:
            _toggle(board, world, place)
    if board.idle_only:
        for job in range(len(ranked)):
            board.due[world, job] = course.release[job]
        for node in range(len(board.capable.useful)):
            board.free[world, node] = 0 if board.capable.useful[node] else NEVER


@inlined
def next_job(board: Board, world: int) -> int:
    """The job to offer now, at `progress.clock`. There must be one left."""
    progress = board.progress[world]
    while not board.ready[world, progress.first_word]:
        progress.first_word += 1
    if board.idle_only:
        return _next_executable(board, world)
    word = progress.first_word
    return first_job(board, world, word, board.ready[world, word])


@inlined
def first_job(board: Board, world: int, word: int, bits: Any) -> int:
    """The top-ranked job among these bits of a word of `ready`."""
    return signed(board.ranked[world, 64 * word + signed(trailing_zeros(bits))])  # type: ignore[call-arg]


@inlined
def _next_executable(board: Board, world: int) -> int:
    """Move the clock to the first moment at which an idle node can start a job; the top-ranked such job."""
    progress, free, capable = board.progress[world], board.free[world], board.capable
    soonest = NEVER
    for node in range(len(capable.useful)):
        soonest = min(soonest, free[node])
    soonest = max(soonest, progress.clock)
    chosen, moment = 0, NEVER
    for word in range(progress.first_word, board.ranked.shape[1] // 64 + 1):
        bits = board.ready[world, word]
        while bits and moment > soonest:
            job = first_job(board, world, word, bits)
            bits &= bits - np.uint64(1)
            if board.due[world, job] < moment:
                idle = NEVER
                for option in range(capable.start[job], capable.start[job + 1]):
                    idle = min(idle, free[capable.node[option]])
                # Nodes only get busier, so this spares later rounds the look at the job's nodes.
                possible = board.due[world, job] = max(idle, board.due[world, job], soonest)
                if possible < moment:
                    chosen, moment = job, possible
        if moment == soonest:
            break
    progress.clock = moment
    return chosen


@inlined
def award(board: Board, course: Course, world: int, job: int, node: int, start: int, finish: int) -> None:
    progress, run = board.progress[world], board.runs[world, job]
    run.node, run.start, run.finish = node, start, finish
    progress.awarded += 1
    progress.makespan = max(progress.makespan, finish + course.delivery[job])
    board.free[world, node] = max(board.free[world, node], finish)
    _toggle(board, world, signed(board.rank[world, job]))
    for edge in range(course.outputs.start[job], course.outputs.start[job + 1]):
        successor = course.outputs.job[edge]
        if board.idle_only:
            board.due[world, successor] = max(board.due[world, successor], finish)
        board.waiting[world, successor] -= 1
        if not board.waiting[world, successor]:
            _toggle(board, world, signed(board.rank[world, successor]))


@inlined
def _toggle(board: Board, world: int, rank: int) -> None:
    board.ready[world, rank >> 6] ^= np.uint64(1) << np.uint64(rank & 63)
    board.progress[world].first_word = min(board.progress[world].first_word, rank >> 6)
