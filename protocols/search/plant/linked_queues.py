"""The nodes' queues and the links between jobs as one graph, with the longest paths in it.

Every rule is an arc between two jobs, and a longest wait is one that leads backwards. A job that is out of
the queues keeps its arcs. All is kept for two *sides*. On side 0 a job's *head* is its earliest start. On
side 1 time is reversed, and a job's head is the least time from its finish to the end.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.search.plant.marks import NO_MARK, clear_marks, mark, new_marks, pop_lowest
from bidspan.protocols.search.plant.schedule_rows import MODE, START
from bidspan.protocols.search.plant.sorting import sort_nearly_sorted
from bidspan.scenarios.support.arrays import Integers, grouped, rows, signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined
from bidspan.scenarios.timing.graph import NEVER, Options
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.problem import Problem

NO_NEIGHBOUR = -1
MOST_BLOCKS = 4
"""How many blocks can be out of the queues at once."""
_TRAIL_PER_JOB = 64
_ARC = np.dtype([("lag", "i8"), ("job", "u4"), ("from_finish", "?"), ("to_finish", "?")], align=True)
_JOB = np.dtype(
    [
        ("head", "i8"),
        ("time", "i8"),  # While it is out, its shortest time; `longest` is then its longest.
        ("longest", "i8"),
        ("before", "i4"),
        ("after", "i4"),
        ("rank", "i4"),
        ("option", "i4"),
    ]
)
_LEVEL = np.dtype(
    [(name, "i8") for name in ("job", "length", "trail", "former_tail", "first", "end", "option", "before")]
)
_GAP = np.dtype([("key", "f8"), ("length", "i8"), ("option", "i4"), ("before", "i4")])


class LinkedSide(NamedTuple):
    """Job j has the arcs `arcs[first[j] : first[j + 1]]`. `order` is the inverse of the jobs' ranks.

    Behind the jobs comes a record for each node, which closes its queue into a ring.
    """

    first: Integers
    arcs: Any
    release: Integers
    jobs: Any
    order: Integers


class LinkedQueues(NamedTuple):
    """`accepted` is a copy of side 0's jobs. The `trail` has `trail_size[0]` rows of (job, former head).

    `levels` and `gaps` are room for inserting a block, and `taken` for the ranges of the blocks that are out.
    """

    sides: tuple[LinkedSide, LinkedSide]
    accepted: Any
    marks: Integers
    trail: Integers
    trail_size: Integers
    levels: Any
    gaps: Any
    taken: Integers


def new_linked_queues(problem: Problem, plant: Plant) -> LinkedQueues:
    source, arcs = _arcs(problem, plant)
    mirrored = arcs.copy()
    mirrored["job"] = source
    mirrored["from_finish"] = ~arcs["to_finish"]
    mirrored["to_finish"] = ~arcs["from_finish"]
    jobs = problem.jobs
    sides = []
    for owner, own, release in ((source, arcs, problem.graph.release), (arcs["job"], mirrored, 0)):
        first, by_owner = grouped(owner.astype(np.int64), jobs)
        records = np.zeros(jobs + problem.nodes, _JOB)
        sides.append(
            LinkedSide(first, own[by_owner], release + np.zeros(jobs, np.int64), records, np.arange(jobs))
        )
    return LinkedQueues(
        sides=(sides[0], sides[1]),
        accepted=np.zeros(jobs + problem.nodes, _JOB),
        marks=new_marks(jobs),
        trail=np.zeros((_TRAIL_PER_JOB * jobs, 2), np.int64),
        trail_size=np.zeros(1, np.int64),
        levels=np.zeros(jobs + 1, _LEVEL),
        gaps=np.zeros(64 * (jobs + problem.nodes), _GAP),
        taken=np.zeros((MOST_BLOCKS, 2), np.int64),
    )


def _arcs(problem: Problem, plant: Plant) -> tuple[Integers, Any]:
    """The sources of all arcs, and the arcs."""
    successors = problem.graph.successors
    plain = np.zeros(len(successors.job), _ARC)
    plain["lag"] = successors.load["lag"] + 0.5
    plain["job"] = successors.job
    plain["from_finish"] = True

    ties = plant.incoming.ties
    target = rows(plant.incoming.first)
    forwards = np.zeros(len(ties), _ARC)
    forwards["lag"] = ties["least"]
    forwards["job"] = target
    forwards["from_finish"] = ~ties["from_start"]
    forwards["to_finish"] = ties["to_finish"]

    backwards = np.zeros(len(ties), _ARC)
    backwards["lag"] = -ties["most"]
    backwards["job"] = ties["source"]
    backwards["from_finish"] = ties["to_finish"]
    backwards["to_finish"] = ~ties["from_start"]
    is_limited = ties["most"] < NEVER
    source = np.concatenate((rows(successors.start), ties["source"], target[is_limited]))
    arcs = np.concatenate((plain, forwards, backwards[is_limited]))
    # A finish-to-start tie is a dependency as well.
    columns = np.column_stack((source, *(arcs[name] for name in arcs.dtype.names or ())))
    _, distinct = np.unique(columns, axis=0, return_index=True)
    return source[distinct].astype(np.int64), arcs[distinct]


@inlined
def enter_schedule(queues: LinkedQueues, options: Options, schedule: Integers) -> None:
    forwards, backwards = queues.sides
    count = len(forwards.order)
    for side in queues.sides:
        for ring in range(count, len(side.jobs)):
            side.jobs[ring].before = ring
            side.jobs[ring].after = ring
    for job in range(count):
        forwards.jobs[job].head = schedule[START, job]
    _rank(forwards, backwards)
    for job in forwards.order:
        option = schedule[MODE, job]
        last_on_node = signed(forwards.jobs[count + options.node[option]].before)
        link_job(forwards, backwards, options, job, option, last_on_node)


@inlined
def _rank(forwards: LinkedSide, backwards: LinkedSide) -> None:
    """Rank the jobs by start."""
    order = forwards.order
    sort_nearly_sorted(order, forwards.jobs["head"])
    for place in range(len(order)):
        job = unsigned(order[place])
        forwards.jobs[job].rank = place
        backwards.jobs[job].rank = len(order) - 1 - place
        backwards.order[len(order) - 1 - place] = job


@inlined
def accept_queues(queues: LinkedQueues) -> None:
    forwards, backwards = queues.sides
    _rank(forwards, backwards)
    for job in range(len(queues.accepted)):
        queues.accepted[job] = forwards.jobs[job]


@inlined
def restore_queues(queues: LinkedQueues) -> None:
    forwards, backwards = queues.sides
    for job in range(len(queues.accepted)):
        kept = queues.accepted[job]
        forwards.jobs[job] = kept
        mirror = backwards.jobs[job]
        mirror.time = kept.time
        mirror.longest = kept.time
        mirror.before = kept.after
        mirror.after = kept.before


@inlined
def write_accepted(queues: LinkedQueues, schedule: Integers) -> None:
    for job in range(schedule.shape[1]):
        schedule[MODE, job] = queues.accepted[job].option
        schedule[START, job] = queues.accepted[job].head


@called
def link_job(
    side: LinkedSide, other: LinkedSide, options: Options, job: int, option: int, before: int
) -> None:
    """Put the job behind another in a queue, as `side` sees it."""
    after = side.jobs[before].after
    side.jobs[before].after = job
    side.jobs[after].before = job
    other.jobs[before].before = job
    other.jobs[after].after = job
    side.jobs[job].before = before
    side.jobs[job].after = after
    other.jobs[job].before = after
    other.jobs[job].after = before
    for record in (side.jobs[job], other.jobs[job]):
        record.option = option
        record.time = options.time[option]
        record.longest = options.time[option]


@called
def unlink_job(side: LinkedSide, other: LinkedSide, options: Options, job: int) -> None:
    shortest = NEVER
    longest = 0
    for time in options.time[options.start[job] : options.start[job + 1]]:
        shortest = min(shortest, time)
        longest = max(longest, time)
    for jobs in (side.jobs, other.jobs):
        record = jobs[job]
        jobs[record.before].after = record.after
        jobs[record.after].before = record.before
        record.before = NO_NEIGHBOUR
        record.after = NO_NEIGHBOUR
        record.time = shortest
        record.longest = longest


@called
def time_all(queues: LinkedQueues, side: LinkedSide) -> int:
    """Work out all heads of one side anew, and return the makespan."""
    jobs = side.jobs
    count = len(side.order)
    for job in range(count):
        jobs[job].head = side.release[job]
        mark(queues.marks, job)
    _spread(queues, side, side, signed(0), signed(NO_NEIGHBOUR), signed(NEVER))
    makespan = 0
    for job in range(count):
        makespan = max(makespan, jobs[job].head + jobs[job].time)
    return makespan


@inlined
def settle_heads(queues: LinkedQueues, side: LinkedSide, other: LinkedSide, members: Integers) -> None:
    """Raise the heads for good after these jobs have been linked."""
    for job in members:
        side.jobs[job].head = least_head(side, other, job)
        mark(queues.marks, signed(side.jobs[job].rank))
    _spread(queues, side, side, signed(0), signed(NO_NEIGHBOUR), signed(NEVER))


@called
def raise_from(queues: LinkedQueues, side: LinkedSide, other: LinkedSide, job: int, bound: int) -> int:
    """Raise the heads after a job has been linked. Returns as `_spread` does."""
    record = side.jobs[job]
    used = queues.trail_size[0]
    if used == len(queues.trail):
        return NEVER
    queues.trail[used, 0] = job
    queues.trail[used, 1] = record.head
    queues.trail_size[0] = used + 1
    record.head = least_head(side, other, job)
    mark(queues.marks, signed(record.rank))
    return _spread(queues, side, other, signed(record.rank), job, bound)


@inlined
def undo_raises(queues: LinkedQueues, side: LinkedSide, keep: int) -> None:
    for row in range(queues.trail_size[0] - 1, keep - 1, -1):
        side.jobs[unsigned(queues.trail[unsigned(row), 0])].head = queues.trail[unsigned(row), 1]
    queues.trail_size[0] = keep


@inlined
def least_head(side: LinkedSide, other: LinkedSide, job: int) -> int:
    """The job's head on one side, given the heads of its neighbours. The other side lists its inputs."""
    record = side.jobs[job]
    head = record.head
    for arc in other.arcs[other.first[job] : other.first[job + 1]]:
        source = side.jobs[arc.job]
        moment = source.head + arc.lag + (0 if arc.to_finish else source.time)
        head = max(head, moment - (0 if arc.from_finish else record.longest))
    if record.before != NO_NEIGHBOUR:
        head = max(head, side.jobs[record.before].head + side.jobs[record.before].time)
    return int(head)


@inlined
def _spread(
    queues: LinkedQueues, side: LinkedSide, other: LinkedSide, least: int, origin: int, bound: int
) -> int:
    """Raise the heads that follow from those of the marked jobs, whose lowest rank is `least`.

    With an `origin`, the former heads go on the trail, and it returns the longest path through a raised job.
    That is NEVER if it would exceed the `bound`, or if the origin itself is raised, which shows a circle.
    """
    jobs = side.jobs
    count = unsigned(len(side.order))
    length = 0
    used = queues.trail_size[0]
    while True:
        least = pop_lowest(queues.marks, least)
        if least == NO_MARK:
            break
        number = unsigned(side.order[unsigned(least)])
        job = jobs[number]
        finish = job.head + job.time
        if origin != NO_NEIGHBOUR:
            length = max(length, finish + other.jobs[number].head)
            is_full = used + side.first[number + unsigned(1)] - side.first[number] >= len(queues.trail)
            if length > bound or is_full:
                length = NEVER
                break
        end = side.first[number + unsigned(1)]
        for index in range(side.first[number], end + 1):
            if index < end:
                arc = side.arcs[unsigned(index)]
                target = unsigned(arc.job)
                head = (finish if arc.from_finish else job.head) + arc.lag
                if arc.to_finish:
                    head -= jobs[target].longest
            else:
                target = unsigned(signed(job.after))
                head = finish
                if target >= count:
                    break
            raised = jobs[target]
            if head > raised.head:
                if origin != NO_NEIGHBOUR:
                    queues.trail[unsigned(used), 0] = target
                    queues.trail[unsigned(used), 1] = raised.head
                    used += 1
                    if signed(target) == origin:
                        length = NEVER
                raised.head = head
                mark(queues.marks, signed(raised.rank))
                least = min(least, signed(raised.rank))
    if length == NEVER:
        clear_marks(queues.marks)
    queues.trail_size[0] = used
    return length
