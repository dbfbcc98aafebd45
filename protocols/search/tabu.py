"""Tabu search on the critical path.

A step evaluates, each in constant time from heads and tails, the moves within the path's blocks (N7: Zhang et
al. 2007) and to the best place on each other node (Mastrolilli and Gambardella 2000), and makes the cheapest
that is not banned. The order of two jobs, or the node of a job, is banned for a while once it is given up.
"""

from typing import NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.graph import (
    Records,
    ScheduleGraph,
    after,
    before,
    copy_out,
    link,
    put,
    ready_on,
    rest_after,
    retime,
    unlink,
)
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Floats, Indices, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.graph import NEVER, Options

_BANS = 1 << 14
_LAST_RESORT = NEVER >> 9
"""A cost above any path's, which leaves room for the random byte."""
_STEP = np.dtype(
    [(field, "i8") for field in ("step", "key", "shortest", "cost", "job", "anchor", "time")], align=True
)


class TabuMemory(NamedTuple):
    """`bans` holds, by a hash of two slots, the step until which the first must not precede the second.

    `current[0]` is the present step, the best makespan so far, and the step's cheapest move: `job` goes after
    `anchor` and takes `time` there. The low byte of its `cost` is random, to break ties.
    """

    bans: Indices
    current: Records
    path: Indices


def new_memory(graph: ScheduleGraph) -> TabuMemory:
    return TabuMemory(
        np.zeros(_BANS, np.int32), np.zeros(1, _STEP), np.zeros(len(graph.order) // 2, np.int32)
    )


@kernel
def tabu_search(
    graph: ScheduleGraph,
    options: Options,
    memory: TabuMemory,
    best: Solution,
    steps: int,
    tenure: int,
    node_tenure: int,
    prices: Floats,
    goal: int,
    key: int,
) -> int:
    """Keep the best schedule in `best`, and return the number of steps made.

    The tenures are as in the `Tabu` config, and `prices` as in `AnnealingParameters`.
    """
    current = memory.current[0]
    current.shortest = NEVER
    for ban in range(_BANS):
        memory.bans[ban] = 0
    for step in range(steps):
        current.step = step
        current.key = derive(key, step)
        current.cost = NEVER
        last = _last_job(graph, current.key)
        if graph.slots[last].finish < current.shortest:
            current.shortest = graph.slots[last].finish
            copy_out(graph, best)
        if current.shortest <= goal:
            return step
        length = _trace_path(graph, last, memory.path, current.key)
        _evaluate_blocks(graph, memory, length)
        if len(options.node) > graph.rings >> 1:  # Some job has more than one node.
            _evaluate_nodes(graph, options, memory, length, prices)
        if current.cost == NEVER:
            return step
        _ban_return(graph, memory, tenure, node_tenure + length // 6)
        _move(graph, current.job, current.anchor, current.time, memory.path)
    return steps


@inlined
def _last_job(graph: ScheduleGraph, key: int) -> int:
    """One of the slots that finish last. Also puts each node's cursor at the start of its mirrored ring."""
    last = 0
    latest = -1
    for node in range(len(graph.cursor)):
        ring = graph.rings + 2 * node
        graph.cursor[node] = ring + 1
        tie_break = derive(key, ring) & 255
        finish = (graph.slots[graph.slots[ring].before].finish << 8) | tie_break
        if finish > latest:
            last = before(graph.slots, ring)
            latest = finish
    return last


@inlined
def _trace_path(graph: ScheduleGraph, job: int, path: Indices, key: int) -> int:
    """Write a random critical path, as mirror images from the end backwards, and return its length."""
    slots = graph.slots
    length = 0
    while not slots[job].fixed:
        path[length] = job ^ 1
        length += 1
        slot = slots[job]
        start = slot.finish - slot.time
        index = job
        job = before(slots, job)
        ties = signed(slots[job].finish == start)
        while slot.ready == start:
            edge = graph.edges[index]
            source = slots[edge.source]
            if source.finish + delay(graph.pace, edge, signed(source.node), signed(slot.node)) == start:
                ties += 1
                if ties == 1 or below(key, index, ties) == 0:
                    job = signed(edge.source)
            index = signed(edge.next)
            if index == 0:
                break
        if ties == 0:
            break
    return length


@inlined
def _evaluate_blocks(graph: ScheduleGraph, memory: TabuMemory, length: int) -> None:
    """A block is a stretch of the path within one node's queue. Only a change at its ends can shorten it."""
    path = memory.path
    first = 0
    for last in range(length):
        if last + 1 < length and graph.slots[path[last + 1]].before == path[last]:
            continue
        if last > first:
            head = signed(path[first])
            end = signed(path[last])
            directions = 2 if last > first + 1 else 1  # A block of two has only one move.
            for _ in range(directions):
                _evaluate_first_inwards(graph, memory, head, end)
                _evaluate_inner_to_end(graph, memory, head, end)
                head, end = end ^ 1, head ^ 1
        first = last + 1


@inlined
def _dependence_limit(graph: ScheduleGraph, job: int) -> int:
    """A job on the same node whose time and tail exceed this cannot depend on `job`."""
    limit = -1
    index = job ^ 1
    while True:
        successor = graph.slots[graph.edges[index].source]
        limit = max(limit, successor.finish - successor.time * (successor.node != graph.slots[job].node))
        index = signed(graph.edges[index].next)
        if index == 0:
            return limit


@inlined
def _path_after(slots: Records, job: int, free: int, anchor: int) -> int:
    """The longest path through a job put after `anchor`, on its own node, if that finishes at `free`."""
    rest = rest_after(slots, anchor)
    return max(free, slots[job].ready) + slots[job].time + max(rest, slots[job ^ 1].ready)


@inlined
def _evaluate_first_inwards(graph: ScheduleGraph, memory: TabuMemory, job: int, end: int) -> None:
    """Try the first job of a block behind each of the others."""
    slots = graph.slots
    limit = _dependence_limit(graph, job)
    anchor = job
    overtaken = 0
    free = slots[slots[job].before].finish
    banned = False
    while anchor != end:
        anchor = after(slots, anchor)
        if slots[anchor ^ 1].finish <= limit:
            return
        free = max(free, slots[anchor].ready) + slots[anchor].time
        overtaken = max(overtaken, free + slots[anchor ^ 1].ready)
        banned |= _is_banned(memory, anchor, job)
        path = max(overtaken, _path_after(slots, job, free, anchor))
        _consider(memory, job, anchor, slots[job].time, path, path, banned)


@inlined
def _evaluate_inner_to_end(graph: ScheduleGraph, memory: TabuMemory, head: int, end: int) -> None:
    """Try each inner job of a block behind its last one.

    The overtaken jobs are summed up as four longest paths. `node_graph`, for one, enters them from the node's
    previous job, and leaves them along a dependency.
    """
    slots = graph.slots
    passed = end
    node_node = node_graph = graph_node = graph_graph = 0
    job = before(slots, end)
    while job != head:
        node_node += slots[passed].time
        node_graph = slots[passed].time + max(node_graph, slots[passed ^ 1].ready)
        graph_node = max(graph_node, slots[passed].ready + node_node)
        graph_graph = max(graph_graph, slots[passed].ready + node_graph)
        free = slots[slots[job].before].finish
        path = _path_after(slots, job, max(free + node_node, graph_node), end)
        path = max(path, max(free + node_graph, graph_graph))
        if path <= memory.current[0].cost >> 8 and slots[end ^ 1].finish > _dependence_limit(graph, job):
            other = end
            while other != passed and not _is_banned(memory, other, job):
                other = before(slots, other)
            _consider(memory, job, end, slots[job].time, path, path, _is_banned(memory, other, job))
        passed = job
        job = before(slots, job)


@inlined
def _evaluate_nodes(
    graph: ScheduleGraph, options: Options, memory: TabuMemory, length: int, prices: Floats
) -> None:
    """Try each job of the path in the best place on each of its other nodes."""
    slots = graph.slots
    for entry in range(length):
        job = signed(memory.path[entry])
        slot = slots[job]
        ready = slots[job].ready
        tail = slots[job ^ 1].ready
        left_behind = slots[slot.before].finish + rest_after(slots, job)
        for option in range(options.start[job >> 1], options.start[(job >> 1) + 1]):
            node = signed(options.node[option])
            time = options.time[option]
            if node == slot.node:
                continue
            if graph.transfers:
                ready = ready_on(graph, job, node)
                tail = ready_on(graph, job ^ 1, node)
            extra = int(prices[node] * time - prices[slot.node] * slot.time)
            if ready + time + tail + extra > memory.current[0].cost >> 8:
                continue
            anchor = _seek(graph, node, min(ready, slot.finish - slot.time))
            if anchor < graph.rings and slots[anchor].finish >= slot.finish:
                continue  # Jobs of length 0, of which this one might depend on the other.
            anchor, path = _best_anchor(slots, anchor, ready, tail)
            path = max(path + time, left_behind)
            banned = _is_banned(memory, job, job) or _is_banned(memory, job, graph.rings + node)
            _consider(memory, job, anchor, time, path, path + extra, banned)


@inlined
def _seek(graph: ScheduleGraph, node: int, moment: int) -> int:
    """The last slot of a node's mirrored queue that is done by `moment`."""
    slots = graph.slots
    cursor = signed(graph.cursor[node])
    while cursor < graph.rings and slots[cursor].finish > moment:
        cursor = before(slots, cursor)
    while after(slots, cursor) < graph.rings and slots[after(slots, cursor)].finish <= moment:
        cursor = after(slots, cursor)
    graph.cursor[node] = cursor
    return cursor


@inlined
def _best_anchor(slots: Records, anchor: int, ready: int, tail: int) -> tuple[int, int]:
    """The anchor, from this one on, with the least head plus tail for a job. None of them closes a cycle."""
    best = anchor
    shortest = NEVER
    while True:
        rest = rest_after(slots, anchor)
        path = max(ready, slots[anchor].finish) + max(tail, rest)
        if path < shortest:
            best = anchor
            shortest = path
        if rest <= tail or slots[slots[anchor ^ 1].before].fixed:
            return best, shortest
        anchor = after(slots, anchor)


@inlined
def _ban(first: int, second: int) -> int:
    """Where `bans` has the entry for a pair of slots.

    A job paired with itself must keep its node. Paired with `rings + node`, it must stay off that node.
    """
    return (first * 2897 + second) & (_BANS - 1)


@inlined
def _is_banned(memory: TabuMemory, first: int, second: int) -> bool:
    return memory.bans[_ban(first, second)] > memory.current[0].step


@inlined
def _consider(
    memory: TabuMemory, job: int, anchor: int, time: int, path: int, cost: int, banned: bool
) -> None:
    """Keep the move if it is the cheapest so far. Ties fall at random.

    A banned move counts if it promises a new best makespan (aspiration), and otherwise only as a last resort.
    """
    current = memory.current[0]
    if cost <= current.cost >> 8:
        if banned and path >= current.shortest:
            cost = _LAST_RESORT
        cost = (cost << 8) | (derive(current.key, (job << 24) + anchor) & 255)
        if cost < current.cost:
            current.cost = cost
            current.job = job
            current.anchor = anchor
            current.time = time


@inlined
def _ban_return(graph: ScheduleGraph, memory: TabuMemory, tenure: int, node_tenure: int) -> None:
    """Ban the undoing of the step's move. A job that changes node may not change again for a while."""
    slots = graph.slots
    current = memory.current[0]
    job = current.job
    anchor = current.anchor
    share = 1 + uniform(current.key, current.step)
    until = current.step + int(share * (tenure + 0.5))
    if slots[job].node != slots[anchor].node:
        memory.bans[_ban(job, job)] = current.step + int(share * node_tenure)
        memory.bans[_ban(job, graph.rings + signed(slots[job].node))] = until + 2
        return
    while anchor != job:
        memory.bans[_ban(job, anchor)] = memory.bans[_ban(anchor ^ 1, job ^ 1)] = until
        anchor = before(slots, anchor)


@inlined
def _move(graph: ScheduleGraph, job: int, anchor: int, time: int, waiting: Indices) -> None:
    """Requeue a job, repair the order, and retime from the first place that changed, in both directions."""
    slots = graph.slots
    jobs = len(graph.order) >> 1
    unlink(slots, job)
    link(slots, job, anchor, time)
    if anchor >= graph.rings or slots[anchor].place < slots[job].place:
        job, anchor = job ^ 1, before(slots, job ^ 1)
    old_place = signed(slots[job].place)
    if anchor < graph.rings and slots[anchor].place > old_place:
        _push_past(graph, job, anchor, waiting)
    for first in (old_place, signed(slots[job ^ 1].place)):
        retime(graph, first, jobs if first < jobs else 2 * jobs)


@inlined
def _push_past(graph: ScheduleGraph, job: int, anchor: int, waiting: Indices) -> None:
    """Shift a job to just after `anchor` in the order, along with those in between that depend on it."""
    slots = graph.slots
    count = 0
    first = signed(slots[job].place)
    end = signed(slots[anchor].place) + 1
    for place in range(first, end):
        other = index = signed(graph.order[place])
        deferred = (other == job) | slots[slots[other].before].deferred
        while True:
            deferred |= slots[graph.edges[index].source].deferred
            index = signed(graph.edges[index].next)
            if index == 0:
                break
        slots[other].deferred = deferred
        waiting[count] = other
        put(graph, other, place - count)
        count += deferred
    for entry in range(count):
        slots[waiting[entry]].deferred = False
        put(graph, signed(waiting[entry]), end - count + entry)
