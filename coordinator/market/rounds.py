"""One round for all worlds at once: the offers that go out, and the awards made from the bids that return.

With look-ahead, a round offers several ready jobs per world, and awards them in order for as long as that
gives what one round per job would have given. Bids only rise as timelines fill, so a lowest bid stands
unless its own node has won since it was made.
"""

from typing import Any

import numpy as np

from bidspan.protocols.draws import episode_key
from bidspan.protocols.market.queue import ReadyQueue, award, first_job, next_job, post
from bidspan.protocols.market.views import GraphViews
from bidspan.scenarios.arrays import Flags, Floats, Indices, signed
from bidspan.scenarios.compiled import inlined, kernel


@kernel
def post_all(
    queue: ReadyQueue,
    views: GraphViews,
    estimates: Floats,
    key: int,
    episode: int,
    mirrored: Flags,
    shuffled: bool,
) -> None:
    for world in range(len(mirrored)):
        side = queue.progress[world].mirrored = signed(mirrored[world])
        post(queue, views[side], world, estimates[world], episode_key(key, episode, world), shuffled)


@kernel
def make_offers(queue: ReadyQueue, width: int, offers: Any, host_of: Indices, asked: Flags) -> int:
    """Fill in up to `width` offers per unfinished world, count them, and mark the hosts that can bid."""
    count, jobs = 0, queue.ranked.shape[1]
    for world in range(len(queue.progress)):
        if queue.progress[world].awarded < jobs:
            first, offers[count].job = count, next_job(queue, world)
            count += 1 if queue.idle_only else _top_ready(queue, world, offers[count : count + width])
            for offer in offers[first:count]:
                offer.world, offer.opens = world, queue.progress[world].clock
                for option in range(queue.capable.start[offer.job], queue.capable.start[offer.job + 1]):
                    node = queue.capable.node[option]
                    if not queue.idle_only or queue.free[world, node] <= offer.opens:
                        asked[host_of[node]] = True
    return count


@inlined
def _top_ready(queue: ReadyQueue, world: int, offers: Any) -> int:
    count = 0
    for word in range(queue.progress[world].first_word, queue.ranked.shape[1] // 64 + 1):
        bits = queue.ready[world, word]
        while bits and count < len(offers):
            offers[count].job = first_job(queue, world, word, bits)
            bits &= bits - np.uint64(1)
            count += 1
        if count == len(offers):
            break
    return count


@kernel
def make_awards(
    queue: ReadyQueue, views: GraphViews, offers: Any, bids: Any, lowest: Any, awards: Any
) -> int:
    """Fill in the awards for these offers and bids, and count them. `lowest` is room for a bid per offer."""
    for best in lowest:
        best.price = np.inf
    for bid in bids:
        best = lowest[bid.offer]
        if bid.price < best.price or (bid.price == best.price and bid.node < best.node):
            lowest[bid.offer] = bid
    count = first_of_world = 0
    standing = True
    for number in range(len(offers)):
        world, job, best = signed(offers[number].world), signed(offers[number].job), lowest[number]
        if number == 0 or offers[number - 1].world != world:
            first_of_world, standing = count, True
        elif standing:
            standing = next_job(queue, world) == job
            for earlier in awards[first_of_world:count]:
                standing &= earlier.node != best.node
        if standing:
            row = awards[count]
            row.world, row.job, row.node, row.start, row.finish = (
                world,
                job,
                best.node,
                best.start,
                best.finish,
            )
            award(queue, views[queue.progress[world].mirrored], world, job, row.node, row.start, row.finish)
            count += 1
    return count


@kernel
def uphold(queue: ReadyQueue, views: GraphViews, awards: Any) -> None:
    """Enter awards that stand from before. Each must come after those of its predecessors."""
    for row in awards:
        award(queue, views[0], signed(row.world), signed(row.job), row.node, row.start, row.finish)
