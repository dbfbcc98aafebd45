"""What nodes remember under the `critical` scheme: their part of the episode that their world kept last.

A job's tail is the longest path from its start to the end. Its tail in the mirror is therefore its finish, so
one episode's payments and finish times give the estimates for both directions.
"""

from typing import Any, NamedTuple

from bidspan.protocols.market.payments import Ledger
from bidspan.protocols.market.views import GraphView
from bidspan.scenarios.arrays import Floats, Indices
from bidspan.scenarios.compiled import inlined
from bidspan.scenarios.timing.delays import delay

# The fields of a job's notes. The first two go out with its offer; the others only its owner reads.
ESTIMATE = 0
ONWARD = 1  # AWAY, on the side of the next episode.
SHUNNED = 2  # 1 if the owner is to bid high.
TIME = 3
# Each of these is two fields: forwards, then in the mirror.
TAIL = 4
NEXT = 6  # The job after it on its node, or -1.
AFTER = 8  # The longest path from its finish, through its successors in the graph.
AWAY = 10  # The same if it ran on a node that has none of them.
FIELDS = 12


class CriticalMemory(NamedTuple):
    """`notes` by field, world and job, valid where `owner` is a node of this host and not -1.

    `bookmark` is, per world and node, one of the node's jobs: where the last search among them ended.
    """

    notes: Floats
    owner: Indices
    bookmark: Indices


@inlined
def remember(
    memory: CriticalMemory, ledger: Ledger, view: GraphView, world: int, side: int, runs: Any, jobs: Any
) -> None:
    """Replace a world's memory by the episode in which this host ran `jobs`."""
    notes, other = memory.notes, 1 - side
    for job in range(len(runs)):
        memory.owner[world, job] = notes[NEXT + other, world, job] = -1
    for job in jobs:
        run = runs[job]
        memory.owner[world, job], notes[TIME, world, job] = run.node, run.finish - run.start
        notes[TAIL + side, world, job], notes[TAIL + other, world, job] = ledger.paid[world, job], run.finish
        follower = notes[NEXT + side, world, job] = ledger.follower[world, job]
        if follower >= 0:
            notes[NEXT + other, world, follower] = job
        after = away = float(view.delivery[job])
        for edge in range(view.outputs.start[job], view.outputs.start[job + 1]):
            payer, load = view.outputs.job[edge], view.outputs.load[edge]
            after = max(after, ledger.paid[world, payer] + delay(view.pace, load, run.node, runs[payer].node))
            away = max(away, ledger.paid[world, payer] + delay(view.pace, load, 0, 1))
        notes[AFTER + side, world, job], notes[AWAY + side, world, job] = after, away
        after = away = float(view.release[job])
        for edge in range(view.inputs.start[job], view.inputs.start[job + 1]):
            source, load = runs[view.inputs.job[edge]], view.inputs.load[edge]
            after = max(after, source.finish + delay(view.pace, load, source.node, run.node))
            away = max(away, source.finish + delay(view.pace, load, 0, 1))
        notes[AFTER + other, world, job], notes[AWAY + other, world, job] = after, away


@inlined
def rewind(memory: CriticalMemory, world: int, side: int) -> None:
    """Put each node's bookmark on its first job."""
    for node in range(memory.bookmark.shape[1]):
        memory.bookmark[world, node] = -1
    for job in range(memory.owner.shape[1]):
        if memory.owner[world, job] >= 0 and memory.notes[NEXT + 1 - side, world, job] < 0:
            memory.bookmark[world, memory.owner[world, job]] = job


@inlined
def commitments(memory: CriticalMemory, world: int, side: int, node: int, job: int, estimate: float) -> float:
    """The tail of the first job that the node expects to be offered after this one; 0 if there is none."""
    notes, later, earlier = memory.notes, NEXT + side, NEXT + 1 - side
    tail, mark = notes[TAIL + side, world], job
    if memory.owner[world, job] != node or tail[job] != estimate:
        mark = memory.bookmark[world, node]
        if mark < 0:
            return 0.0
        while tail[mark] > estimate and notes[later, world, mark] >= 0:
            mark = int(notes[later, world, mark])
        while notes[earlier, world, mark] >= 0 and tail[int(notes[earlier, world, mark])] <= estimate:
            mark = int(notes[earlier, world, mark])
        memory.bookmark[world, node] = mark
    if mark == job:
        mark = int(notes[later, world, job])
    return tail[mark] if mark >= 0 and tail[mark] <= estimate else 0.0
