"""Payments flow backwards: a job pays its own share plus what it has received.

Under Weiss's A2 it receives the sum of its successors' payments (equations 3 and 4). Along longest paths it
receives the largest, transfer added, and the next job on its node pays too. A lost payment counts as nothing.

A payment is stored under the payer and summed in the order of the graph's edges, so neither the order of
arrival, nor a repeat, nor the packing of nodes onto hosts can change a result.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.market.network import Network, arrives
from bidspan.protocols.market.sorting import SortBuffers, sort_buffers, sort_highest_first
from bidspan.protocols.market.views import GraphView
from bidspan.scenarios.support.arrays import Floats, Indices, Integers, signed
from bidspan.scenarios.support.compiled import inlined
from bidspan.scenarios.timing.calendars import moment_of, worked
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.engine import Constraints, calendar_for
from bidspan.scenarios.timing.timeline import APART

LARGEST = 1e300
"""Sums multiply along paths. Amounts and estimates stop here, which changes nothing until they get there."""

# The rules for what a job receives.
SUM = 0
LONGEST_PATH = 1
BLAME = 2
"""With people, links, ovens or pins: a job pays the one that it waited for last. See agents/node/plant."""
LATEST_START = 3
"""As LONGEST_PATH, but counted back from deadlines, and on each node's calendar."""


class Ledger(NamedTuple):
    """A host's accounts for one episode. The tables are by world and job."""

    rule: int
    tick: float
    """What a tick of delay is worth in a payment."""
    share: Floats
    received: Floats
    paid: Floats
    """What the job paid to each of its inputs; NaN until that is known."""
    deadline: Integers
    """Under LATEST_START, the latest finish that its own node knows of. Its share is its working time."""
    makespan: Integers
    """Under LATEST_START, that of each world."""
    follower: Indices
    """The next job on the same node, or -1. It is not filled in under SUM."""
    last_seen: Indices
    """Working space, with a job for each world and node."""
    sorting: SortBuffers


def new_ledger(rule: int, tick: float, worlds: int, jobs: int, nodes: int) -> Ledger:
    return Ledger(
        rule=rule,
        tick=tick,
        share=np.zeros((worlds, jobs)),
        received=np.zeros((worlds, jobs)),
        paid=np.zeros((worlds, jobs)),
        deadline=np.zeros((worlds if rule == LATEST_START else 0, jobs), np.int64),
        makespan=np.zeros(worlds, np.int64),
        follower=np.full((worlds, jobs), -1, np.int32),
        last_seen=np.empty((worlds, nodes + APART), np.int32),
        sorting=sort_buffers(worlds, jobs),
    )


@inlined
def open_ledger(ledger: Ledger, world: int, runs: Any, jobs: Any) -> None:
    """Mark all jobs as unpaid, and reorder a host's `jobs` so that each comes after all that pay it.

    They must be in the order of their awards.
    """
    for front in range(len(jobs) // 2):
        back = len(jobs) - 1 - front
        jobs[front], jobs[back] = jobs[back], jobs[front]
    if ledger.rule != SUM:
        _find_followers(ledger, world, runs, jobs)
    for job in range(len(runs)):
        ledger.paid[world, job] = np.nan


@inlined
def _find_followers(ledger: Ledger, world: int, runs: Any, jobs: Any) -> None:
    """Sort the jobs from the last to the first in time, and note which follows which on each node."""
    # Start plus finish also orders a job of length 0 and one that starts or ends at the same moment.
    sort_key = ledger.received[world]  # Free until the payments begin.
    for job in jobs:
        sort_key[job] = runs[job].start + runs[job].finish
        ledger.last_seen[world, runs[job].node] = -1
    sort_highest_first(jobs, sort_key, ledger.sorting.spare[world], ledger.sorting.buckets[world])
    for job in jobs:
        ledger.follower[world, job] = ledger.last_seen[world, runs[job].node]
        ledger.last_seen[world, runs[job].node] = job


@inlined
def pay(ledger: Ledger, view: GraphView, network: Network, world: int, runs: Any, jobs: Any) -> int:
    """Settle every one of `jobs` that has received all its payments, and count those that have not.

    A payment that is still out is NaN, and so makes NaN of what its payee receives and pays.
    """
    paid = ledger.paid[world]
    unsettled = 0
    for job in jobs:
        if not np.isnan(paid[job]):
            continue
        follower = ledger.follower[world, job]
        if ledger.rule == LONGEST_PATH:
            received = _longest_path(view, network, runs, paid, job, follower, ledger.tick)
        else:
            received = _sum(view, network, runs, paid, job)
        ledger.received[world, job] = received
        paid[job] = bounded(ledger.share[world, job] + received)
        unsettled += np.isnan(received)
    return unsettled


@inlined
def pay_latest_starts(
    ledger: Ledger,
    view: GraphView,
    network: Network,
    constraints: Constraints,
    world: int,
    runs: Any,
    jobs: Any,
) -> int:
    """As `pay`, under LATEST_START: a job pays the time from its latest start to the end of the episode."""
    paid = ledger.paid[world]
    makespan = ledger.makespan[world]
    unsettled = 0
    for job in jobs:
        if not np.isnan(paid[job]):
            continue
        run = runs[job]
        follower = ledger.follower[world, job] if constraints.capacities.cores[run.node] == 1 else -1
        received = _longest_path(view, network, runs, paid, job, follower, ledger.tick)
        if np.isnan(received):
            unsettled += 1
            continue
        latest = max(run.finish, min(makespan - int(received), ledger.deadline[world, job]))
        time = int(ledger.share[world, job])
        if time > 0:
            calendar = calendar_for(constraints, signed(job), run.node)
            reading = worked(constraints.calendars, calendar, latest) - time
            latest = max(run.start, moment_of(constraints.calendars, calendar, max(reading, 0)))
        paid[job] = makespan - latest
    return unsettled


@inlined
def _sum(view: GraphView, network: Network, runs: Any, paid: Floats, job: int) -> float:
    total = 0.0
    for edge in range(view.outputs.start[job], view.outputs.start[job + 1]):
        payer = view.outputs.job[edge]
        # A lost payment is multiplied by 0, and not skipped, so that it is NaN until it is known.
        total += paid[payer] * arrives(network, runs, payer, job)
    return bounded(total)


@inlined
def _longest_path(
    view: GraphView, network: Network, runs: Any, paid: Floats, job: int, follower: int, tick: float
) -> float:
    outputs = view.outputs
    from_follower = paid[follower] if follower >= 0 else 0.0
    longest = max(view.delivery[job] * tick, from_follower)
    total = from_follower  # Only to learn whether any payment is NaN, which `max` would hide.
    for edge in range(outputs.start[job], outputs.start[job + 1]):
        payer = outputs.job[edge]
        transfer = delay(view.pace, outputs.load[edge], runs[job].node, runs[payer].node)
        if arrives(network, runs, payer, job):
            longest = max(longest, paid[payer] + transfer * tick)
        total += paid[payer]
    return np.nan if np.isnan(total) else longest


@inlined
def bounded(amount: float) -> float:
    """The amount, within plus or minus LARGEST. NaN stays NaN."""
    if amount > LARGEST:
        return LARGEST
    if amount < -LARGEST:
        return -LARGEST
    return amount
