"""One round for all worlds at once: the offers that go out, and the awards made from the bids that return.

With look-ahead, a round offers several ready jobs per world, and awards them in order for as long as that
gives what one round per job would have given. Bids only rise as timelines fill, so a lowest bid stands
unless its own node has won since it was made.
"""

from typing import Any

import numpy as np

from bidspan.coordinator.board import Board, award, first_job, next_job, post
from bidspan.protocols.course import Courses
from bidspan.protocols.draws import episode_key
from bidspan.scenarios.arrays import Flags, Floats, Indices, signed
from bidspan.scenarios.compiled import inlined, kernel


@kernel
def post_all(
    board: Board, courses: Courses, estimates: Floats, key: int, episode: int, mirrored: Flags, shuffled: bool
) -> None:
    for world in range(len(mirrored)):
        side = board.progress[world].mirrored = signed(mirrored[world])
        post(board, courses[side], world, estimates[world], episode_key(key, episode, world), shuffled)


@kernel
def make_offers(board: Board, width: int, offers: Any, host_of: Indices, asked: Flags) -> int:
    """Fill in up to `width` offers per unfinished world, count them, and mark the hosts that can bid."""
    count, jobs = 0, board.ranked.shape[1]
    for world in range(len(board.progress)):
        if board.progress[world].awarded < jobs:
            first, offers[count].job = count, next_job(board, world)
            count += 1 if board.idle_only else _top_ready(board, world, offers[count : count + width])
            for offer in offers[first:count]:
                offer.world, offer.opens = world, board.progress[world].clock
                for option in range(board.capable.start[offer.job], board.capable.start[offer.job + 1]):
                    node = board.capable.node[option]
                    if not board.idle_only or board.free[world, node] <= offer.opens:
                        asked[host_of[node]] = True
    return count


@inlined
def _top_ready(board: Board, world: int, offers: Any) -> int:
    count = 0
    for word in range(board.progress[world].first_word, board.ranked.shape[1] // 64 + 1):
        bits = board.ready[world, word]
        while bits and count < len(offers):
            offers[count].job = first_job(board, world, word, bits)
            bits &= bits - np.uint64(1)
            count += 1
        if count == len(offers):
            break
    return count


@kernel
def make_awards(board: Board, courses: Courses, offers: Any, bids: Any, lowest: Any, awards: Any) -> int:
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
            standing = next_job(board, world) == job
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
            award(board, courses[board.progress[world].mirrored], world, job, row.node, row.start, row.finish)
            count += 1
    return count


@kernel
def uphold(board: Board, courses: Courses, awards: Any) -> None:
    """Enter awards that stand from before. Each must come after those of its predecessors."""
    for row in awards:
        award(board, courses[0], signed(row.world), signed(row.job), row.node, row.start, row.finish)
