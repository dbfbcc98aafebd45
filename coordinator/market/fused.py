"""The market's loop, compiled, for a single host in this process.

The steps are those of `rounds` and of the node agent, in the same order; only the messages between them are
left out. Worlds do not interact between selections, so each runs on its own, and threads share them out.
"""

from typing import Any, NamedTuple

from bidspan.agents.learners import PaymentState, learn, own_time, prepare, settle
from bidspan.coordinator.market.state import LearnerState
from bidspan.protocols.draws import episode_key
from bidspan.protocols.market.bidder import BidderState, begin, bid, hear
from bidspan.protocols.market.critical.memory import ESTIMATE, ONWARD
from bidspan.protocols.market.critical.scheme import CriticalParameters, keeps, next_side
from bidspan.protocols.market.queue import ReadyQueue, award, next_job, post
from bidspan.protocols.market.views import GraphView, GraphViews
from bidspan.scenarios.arrays import Floats, Integers, signed
from bidspan.scenarios.compiled import inlined, kernel


class EpisodeBatch(NamedTuple):
    """The `makespans` by world and episode of one batch; and per world, its first best episode's `runs` and
    `side`, kept only if its makespan is below `to_beat`.
    """

    makespans: Integers
    to_beat: Integers
    runs: Any
    side: Integers


@kernel
def auction(
    queue: ReadyQueue, bidder: BidderState, view: GraphView, world: int, notes: Floats, shuffled: bool
) -> None:
    estimate, onward = notes[ESTIMATE, world], notes[min(ONWARD, len(notes) - 1), world]
    post(queue, view, world, estimate, bidder.parameters[world].key, shuffled)
    for _ in range(len(estimate)):
        job = next_job(queue, world)
        tag = estimate[job], onward[job]
        _, node, start, finish = bid(bidder, view, world, job, queue.progress[world].clock, tag)
        award(queue, view, world, job, node, start, finish)
        hear(bidder, world, job, node, start, finish)


@kernel
def auction_worlds(
    first: int, end: int, queue: ReadyQueue, bidder: BidderState, views: GraphViews, notes: Floats
) -> None:
    for world in range(first, end):
        auction(queue, bidder, views[0], world, notes, True)


@kernel
def run_episodes(
    first: int,
    end: int,
    queue: ReadyQueue,
    bidder: BidderState,
    payments: PaymentState,
    views: GraphViews,
    rules: CriticalParameters,
    learned: LearnerState,
    key: int,
    episode: int,
    batch: EpisodeBatch,
) -> None:
    """Whole episodes of `critical`, from `episode` on."""
    for world in range(first, end):
        for offset in range(batch.makespans.shape[1]):
            draws, side = episode_key(key, episode + offset, world), signed(learned.mirrored[world])
            begin(bidder, world, draws, side)
            prepare(rules, bidder, world, episode + offset, learned.kept[world])
            auction(queue, bidder, views[side], world, bidder.memory.notes, False)
            makespan = batch.makespans[world, offset] = queue.progress[world].makespan
            _keep_if_best(batch, world, side, makespan, queue.runs[world])
            kept = keeps(rules, draws, world, makespan, learned.kept[world])
            if kept:
                learned.kept[world] = makespan
                own_time(bidder, payments.ledger, world)
                settle(bidder, payments, views, world, True, True, 1.0)
            learn(rules, bidder, payments.ledger, views, world, kept, learned.kept[world])
            learned.mirrored[world] = next_side(rules, side)


@inlined
def _keep_if_best(batch: EpisodeBatch, world: int, side: int, makespan: int, runs: Any) -> None:
    if makespan < batch.to_beat[world]:
        batch.to_beat[world], batch.side[world] = makespan, side
        for job in range(len(runs)):
            batch.runs[world, job] = runs[job]
