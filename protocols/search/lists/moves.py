"""Changes to a list, most of them where a job on a critical path waited for a node or a resource.

A place is a position in the list, and a step is -1 for up the list (earlier) and 1 for down.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive
from bidspan.protocols.search.lists.decoder import CAPACITY, INPUT, NODE, Adjacency, DecodedList
from bidspan.scenarios.support.arrays import Integers, signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined, trailing_zeros
from bidspan.scenarios.timing.graph import Options
from bidspan.scenarios.timing.lookup import option_on
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import NONE, Setups, setup_time

_LONGEST_CHAIN = 32
_LOOK_BACK = 64
"""How far up the list to look for the job that freed a resource."""

# The entries of an editor's `bounds` and `changed`.
FIRST = 0
END = 1
LAST = 1


class Editor(NamedTuple):
    """A list. Moves may change its places from `bounds[FIRST]` up to, but without, `bounds[END]`.

    `changed` has the first place that a move has touched, and the last. `marks` has a number for each job
    and each node. A job or node is marked if its number equals the last entry, so no move need clear them.
    """

    order: Any
    runs: Any
    states: Any
    of: Any
    source: Any
    bounds: Integers
    changed: Integers
    marks: Integers
    spare: Any
    chain: Integers


class MoveShares(NamedTuple):
    """Of 256 moves: how many start from any job, change a node, exchange two jobs, or move a whole chain.

    `reach` is the number of doublings that the length of a move may have.
    """

    anywhere: int
    reassign: int
    exchange: int
    chain: int
    reach: int


def new_editor(problem: Problem, decoded: DecodedList, adjacency: Adjacency) -> Editor:
    bounds = np.array([decoded.past, problem.jobs])
    marks = np.zeros(problem.jobs + problem.nodes + 1, np.int64)
    spare = np.zeros(problem.jobs + 1, np.uint32)
    return Editor(
        decoded.order,
        decoded.runs,
        decoded.states,
        adjacency.of,
        adjacency.source,
        bounds,
        np.zeros(2, np.int64),
        marks,
        spare,
        np.zeros((_LONGEST_CHAIN, 2), np.int64),
    )


@called
def shift(editor: Editor, job: int, target: int) -> None:
    """Move a job past the one at the target, along with whatever has to stay on that side of it.

    That is its predecessors (or successors), and with each of those its own node's queue.
    """
    order = editor.order
    runs = editor.runs
    marks = editor.marks
    spare = editor.spare
    origin = signed(runs[job].place)
    side = signed(target > origin)
    step = 2 * side - 1
    jobs = len(order)
    of = editor.of[side]
    source = editor.source[side]
    editor.changed[FIRST] = min(editor.changed[FIRST], origin, target)
    editor.changed[LAST] = max(editor.changed[LAST], origin, target)
    mark = marks[len(marks) - 1] + 1
    marks[len(marks) - 1] = mark
    marks[job] = mark
    hole = origin
    taken = 0
    place = origin
    while place != target + step:
        other = order[unsigned(place)]
        node = runs[other].node
        if marks[other] == mark or marks[unsigned(jobs + node)] == mark:
            for edge in range(unsigned(of[other].first), unsigned(of[other].end)):
                marks[source[edge]] = mark
            if taken and editor.states[node].single:
                marks[unsigned(jobs + node)] = mark
            spare[unsigned(taken)] = other
            taken = taken + 1
        else:
            order[unsigned(hole)] = other
            runs[other].place = hole
            hole = hole + step
        place += step
    for index in range(taken):
        order[unsigned(hole)] = spare[index]
        runs[spare[index]].place = hole
        hole = hole + step


@inlined
def propose(
    editor: Editor, options: Options, setups: Setups, shares: MoveShares, root: int, key: int
) -> None:
    """Change the list, most often on the critical path to `root`. It may also change nothing."""
    runs = editor.runs
    first = editor.bounds[FIRST]
    end = editor.bounds[END]
    editor.changed[FIRST] = end
    editor.changed[LAST] = first
    bits = derive(key, 0)  # One draw makes several choices, each from bits of its own.
    reassign = bits & 255 < shares.reassign
    job = -1
    if (bits >> 8) & 255 >= shares.anywhere:
        job = _on_path(editor, root, reassign, derive(key, 1))
    critical = job >= 0
    if not critical:
        job = signed(editor.order[first + below(key, 1, end - first)])
    exchange = (bits >> 16) & 255 < shares.exchange
    length = 1
    if len(setups.entries) > 0 and (bits >> 24) & 1:  # Moving a run of jobs keeps the set-ups within it.
        length += distance(derive(key, 2), shares.reach)
    if reassign and options.start[job + 1] - options.start[job] > 1:
        _reassign(editor, options, setups, job, length, exchange, derive(key, 3))
        return
    step = ((bits >> 25) & 1) * 2 - 1
    hops = distance(derive(key, 3), shares.reach)
    if (bits >> 26) & 255 < shares.chain:
        hops <<= below(key, 9, 3)  # A whole order often has to pass many others to gain.
        span = hops * (runs[job].time + runs[editor.order[first + below(key, 7, end - first)]].time)
        _shift_chain(editor, job, step * (span * (1 + below(key, 8, 8)) >> 3), derive(key, 4))
        return
    target = signed(runs[job].place)
    if critical and runs[job].wait == CAPACITY:
        other = _releaser(editor, job, derive(key, 4))
        if step < 0:
            target = signed(runs[other].place)
        else:
            job = other
        target = min(max(target + step * (hops - 1), first), end - 1)
    else:
        obstacle = signed(runs[job].cause) if critical and runs[job].wait == NODE else -1
        if step > 0 and obstacle >= 0 and runs[obstacle].place >= first:
            job = obstacle
        target = _along(editor, signed(runs[job].place), signed(runs[job].node), step, hops)
    _pass(editor, job, signed(editor.order[target]), step, length, exchange)


@inlined
def distance(bits: int, reach: int) -> int:
    """A number from 1 to 2**reach. Each doubling is half as likely as the one before."""
    doublings = min(signed(trailing_zeros(bits | 1 << 20)), reach)  # type: ignore[call-arg]
    return 1 + ((1 << doublings) >> 1) + ((bits >> 24) & (((1 << doublings) - 1) >> 1))


@inlined
def _on_path(editor: Editor, job: int, any_job: bool, key: int) -> int:
    """One of the jobs on the path that held `job` up, which waited for more than an input; or else -1."""
    runs = editor.runs
    spare = editor.spare
    count = 0
    while 0 <= job < len(editor.order) and runs[unsigned(job)].place >= editor.bounds[FIRST]:
        run = runs[unsigned(job)]
        spare[unsigned(count)] = job
        count += any_job | (run.wait != INPUT)
        if count == len(editor.order):  # Jobs that start together, in turn, may each name the other as cause.
            break
        if run.wait == CAPACITY:
            other = _releaser(editor, job, derive(key, count))
            job = other if other != job else -1
        else:
            job = signed(run.cause)
    return signed(spare[below(key, -2, count)]) if count else -1


@called
def _releaser(editor: Editor, job: int, key: int) -> int:
    """Of the jobs above this one, one that ended last before it started; or else the job itself."""
    runs = editor.runs
    found = job
    latest = -1
    place = signed(runs[job].place)
    start = runs[job].start
    for above in range(max(editor.bounds[FIRST], place - _LOOK_BACK), place):
        other = editor.order[unsigned(above)]
        rank = runs[other].finish * 8 + ((key >> (above & 31)) & 7)
        if runs[other].finish <= start and rank > latest:
            found = signed(other)
            latest = rank
    return found


@called
def _along(editor: Editor, place: int, node: int, step: int, hops: int) -> int:
    """The place of the node's job that is so many hops on, or of the furthest one; else the place itself."""
    found = place
    stop = editor.bounds[END] if step > 0 else editor.bounds[FIRST] - 1
    place += step
    while hops and place != stop:
        if editor.runs[editor.order[unsigned(place)]].node == node:
            found = place
            hops = hops - 1
        place += step
    return found


@inlined
def _pass(editor: Editor, job: int, other: int, step: int, length: int, exchange: bool) -> None:
    """Move a job past another, with those that trail it on its node. The other may take their place."""
    runs = editor.runs
    node = signed(editor.runs[job].node)
    if job == other:
        return
    for _ in range(length):
        origin = signed(runs[job].place)
        trailing = signed(editor.order[_along(editor, origin, node, -step, signed(length > 1))])
        if (signed(runs[other].place) - origin) * step <= 0:
            return
        shift(editor, job, signed(runs[other].place))
        if trailing == job:
            break
        job = trailing
    if exchange:
        shift(editor, other, origin)


@inlined
def _reassign(
    editor: Editor, options: Options, setups: Setups, job: int, length: int, exchange: bool, key: int
) -> None:
    """Give a job, and those behind it, to another node: the quicker of two, at a place with little set-up."""
    order = editor.order
    runs = editor.runs
    home = signed(editor.runs[job].node)
    own = option_on(options, job, home)
    low = options.start[job]
    count = options.start[job + 1] - options.start[job]
    one = low + below(key, 0, count - 1)
    two = low + below(key, 1, count - 1)
    one = one + (one >= own)  # Skip the option that it has.
    two = two + (two >= own)
    node = signed(options.node[one if options.time[one] <= options.time[two] else two])
    origin = signed(runs[job].place)
    bits = derive(key, 2)
    step = (bits & 1) * 2 - 1
    hops = distance(bits >> 2, 4)
    if not exchange:  # It may also keep its place in the list.
        hops -= (bits >> 1) & 1
    if setups.table[node] != NONE and not exchange:
        hops = _least_setup(editor, setups, job, node, step, 2 * hops + 1)
    target = _along(editor, origin, node, step, hops)
    other = signed(order[target])
    for _ in range(length):
        behind = signed(order[_along(editor, signed(runs[job].place), home, -step, signed(length > 1))])
        if not give(editor, options, job, node):
            break
        if (signed(runs[other].place) - signed(runs[job].place)) * step > 0:
            shift(editor, job, signed(runs[other].place))
        if behind == job:
            break
        job = behind
    if exchange and target != origin and give(editor, options, other, home):
        shift(editor, other, origin)


@called
def give(editor: Editor, options: Options, job: int, node: int) -> bool:
    """Put the job on the node, if it can run there. Returns whether it can."""
    option = option_on(options, job, node)
    run = editor.runs[job]
    if option >= 0:
        run.node = node
        run.time = options.time[option]
        editor.changed[FIRST] = min(editor.changed[FIRST], run.place)
        editor.changed[LAST] = max(editor.changed[LAST], run.place)
    return option >= 0


@inlined
def _least_setup(editor: Editor, setups: Setups, job: int, node: int, step: int, most: int) -> int:
    """How many of the node's jobs to pass, up to `most`, so as to add the least set-up time."""
    place = signed(editor.runs[job].place)
    family = signed(setups.family[job])
    behind = _along(editor, place, node, -step, signed(1))
    near = signed(setups.family[editor.order[behind]]) if behind != place else signed(NONE)
    best = 0
    least = 0
    for hops in range(most + 1):
        ahead = _along(editor, place, node, step, signed(1))
        far = signed(setups.family[editor.order[ahead]]) if ahead != place else signed(NONE)
        before, after = (near, far) if step > 0 else (far, near)
        added = setup_time(setups, node, before, family) + setup_time(setups, node, family, after)
        added -= setup_time(setups, node, before, after)
        if not hops or added < least:
            best = hops
            least = added
        if ahead == place:
            break
        place = ahead
        near = far
    return best


@inlined
def _shift_chain(editor: Editor, job: int, change: int, key: int) -> None:
    """List a job where it would start `change` ticks later, and a path through it where that would follow.

    The jobs behind it follow at once, or keep their distance, or wait as they did where they can.
    """
    runs = editor.runs
    chain = editor.chain
    count = 0
    moment = runs[job].start + change
    manner = below(key, -2, 3)  # The three ways to follow, in the order given above.
    while True:
        other = _linked(editor, job, signed(0), key)
        if other < 0 or runs[other].finish <= moment:
            break
        job = other
        moment = moment - runs[other].time
    while job >= 0 and count < len(chain):
        chain[count, 0] = job
        chain[count, 1] = 2 * moment + runs[job].time
        count = count + 1
        moment = moment + runs[job].time
        job = _linked(editor, job, signed(1), key)
        if job >= 0 and manner:
            moment = max(moment, runs[job].start + (change if manner == 1 else 0))
    for turn in range(2 * count):  # Those that go up, from the first on; then the others, from the last on.
        step, index = (-1, turn) if turn < count else (1, 2 * count - 1 - turn)
        job = chain[index, 0]
        middle = chain[index, 1]
        place = target = signed(runs[job].place)
        while editor.bounds[FIRST] <= target + step < editor.bounds[END]:
            run = runs[editor.order[unsigned(target + step)]]
            if (middle - run.start - run.finish) * step <= 0:
                break
            target += step
        if target != place:
            shift(editor, job, target)


@inlined
def _linked(editor: Editor, job: int, side: int, key: int) -> int:
    """One of the job's predecessors, or on side 1 successors; -1 if there is none, or if it is fixed."""
    link = editor.of[side, job]
    if link.first == link.end:
        return -1
    other = signed(editor.source[side, link.first + below(key, job, signed(link.end) - signed(link.first))])
    return other if editor.runs[other].place >= editor.bounds[FIRST] else -1
