"""Rounds under Weiss's rule, where a job comes up at the first moment at which an idle node can start it.

A round offers the ready jobs that would come up next, each for its own moment, and awards them in that order.
An award can upset the later offers in two ways, and the world's round then ends:

- It makes a job ready that comes up before them.
- It takes the node of a later offer's lowest bid, and another node is idle for that offer.

The job that comes up first is the one with the earliest moment, and among those the one with the top rank.
So jobs are compared by the pair (moment, rank).
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import episode_key
from bidspan.protocols.market.queue import (
    ReadyQueue,
    executable_from,
    first_idle,
    open_queue,
    ready_words,
    runs_anywhere,
    top_job,
)
from bidspan.protocols.market.rounds.tables import Round, accept_bid, complete_offers, find_lowest_bids
from bidspan.protocols.market.views import FORWARDS, GraphView, GraphViews
from bidspan.scenarios.support.arrays import Flags, Integers, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import NEVER


class LeadTimes(NamedTuple):
    """They only decide how many offers are worth making, and so change no result."""

    by_job: Integers
    """The time from a job's offer to its finish when it was last awarded, in any world."""


def new_state(queue: ReadyQueue, window: int) -> LeadTimes:  # noqa: ARG001
    return LeadTimes(np.zeros(queue.ranked.shape[1], np.int64))


@kernel
def open_queues(
    queue: ReadyQueue,
    views: GraphViews,
    lead_times: LeadTimes,  # noqa: ARG001
    round_: Round,
    mirrored: Flags,  # noqa: ARG001
    key: int,
    episode: int,
) -> None:
    """Start an episode in the cohort's worlds. Under this rule none is mirrored, and none rests."""
    for world in round_.worlds:
        world_key = episode_key(key, episode, world)
        open_queue(queue, views[FORWARDS], world, signed(FORWARDS), round_.estimates[world], world_key)


@kernel
def make_offers(queue: ReadyQueue, views: GraphViews, lead_times: LeadTimes, round_: Round) -> int:
    """Fill in the offers of the cohort's unfinished worlds, and count them."""
    count = signed(0)
    for world in round_.worlds:
        if queue.progress[world].awarded < queue.ranked.shape[1]:
            offers = round_.offers[count:]
            found = _find_next_jobs(queue, world, min(round_.window, round_.most_auctions), offers)
            wanted = _count_promising(queue, views[FORWARDS], lead_times, world, offers[:found])
            for offer in offers[:wanted]:
                offer.world = world
                offer.final = False
            count += wanted
    complete_offers(queue, round_, count)
    return count


@inlined
def _find_next_jobs(queue: ReadyQueue, world: int, most: int, offers: Any) -> int:
    """Fill in the jobs that come up next and their moments, and count them: at most one per idle node."""
    soonest = max(first_idle(queue, world), queue.progress[world].clock)
    idle_from = queue.idle_from[world]
    idle_nodes = 0
    for node in range(len(queue.has_options)):
        idle_nodes += idle_from[node] <= soonest
    most = min(most, idle_nodes)

    found = 0
    too_late = NEVER  # Once `most` are found, a job must come up before the last of them.
    for word in ready_words(queue, world):
        bits = queue.ready_bits[world, word]
        while bits and too_late > soonest:
            job = top_job(queue, world, word, bits)
            bits &= bits - np.uint64(1)  # Clears the lowest bit.
            opens = max(queue.not_before[world, job], soonest)
            if opens < too_late and not runs_anywhere(queue, job):
                opens = executable_from(queue, world, job, soonest)
            if opens >= too_late:
                continue
            found = min(found + 1, most)
            place = found - 1
            while place > 0 and offers[place - 1].opens > opens:
                offers[place].job = offers[place - 1].job
                offers[place].opens = offers[place - 1].opens
                place -= 1
            offers[place].job = job
            offers[place].opens = opens
            if found == most:
                too_late = offers[found - 1].opens
        if too_late == soonest:
            break
    return found


@inlined
def _count_promising(
    queue: ReadyQueue, view: GraphView, lead_times: LeadTimes, world: int, offers: Any
) -> int:
    """How many of the offers are expected to come up before any job that they make ready."""
    upset_at = NEVER
    for place in range(len(offers)):
        offer = offers[place]
        if offer.opens > upset_at:
            return place
        finish = offer.opens + lead_times.by_job[offer.job]
        for successor in view.outputs.job[view.outputs.start[offer.job] : view.outputs.start[offer.job + 1]]:
            if queue.inputs_left[world, successor] == 1:
                upset_at = min(upset_at, max(finish, queue.not_before[world, successor]))
    return len(offers)


@kernel
def make_awards(
    queue: ReadyQueue,
    views: GraphViews,
    lead_times: LeadTimes,
    round_: Round,
    log: Any,
    logged: int,
    offered: int,
    bids: Any,
) -> int:
    """Log the awards that these bids for the first `offered` offers win, and return the log's new length."""
    find_lowest_bids(round_, offered, bids)
    view = views[FORWARDS]
    world = signed(-1)
    # The (moment, rank) of the world's first job that this round cannot award. All later ones wait too.
    cutoff = (signed(NEVER), signed(0))
    for number in range(offered):
        offer = round_.offers[number]
        job = signed(offer.job)
        if offer.world != world:
            world = signed(offer.world)
            cutoff = (signed(NEVER), signed(0))
        if (offer.opens, signed(queue.rank[world, job])) > cutoff:
            continue
        bid = bids[round_.lowest_bid[number]]
        if queue.idle_from[world, bid.node] > offer.opens:
            opens = executable_from(queue, world, job, offer.opens)
            cutoff = _earlier(cutoff, (opens, signed(queue.rank[world, job])))
            continue
        queue.progress[world].clock = offer.opens
        accept_bid(queue, view, log[logged], offer, bid)
        logged += 1
        lead_times.by_job[job] = bid.finish - offer.opens
        for successor in view.outputs.job[view.outputs.start[job] : view.outputs.start[job + 1]]:
            if queue.inputs_left[world, successor] == 0:
                comes_up = (queue.not_before[world, successor], signed(queue.rank[world, successor]))
                cutoff = _earlier(cutoff, comes_up)
    return logged


@inlined
def _earlier(one: tuple[int, int], other: tuple[int, int]) -> tuple[int, int]:
    return other if other < one else one
