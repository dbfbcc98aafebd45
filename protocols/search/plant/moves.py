"""Changes to a plant's list and choices, most of them at a job that holds up a costly order."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.baselines.block_lists import PREDECESSORS, BlockGraph
from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.moves import distance
from bidspan.scenarios.support.arrays import Integers, signed
from bidspan.scenarios.support.compiled import called, inlined
from bidspan.scenarios.timing.blocks import Blocks, Listing
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.placing import BEST_MODE, NO_JOB
from bidspan.scenarios.timing.plant import Plant

TIMED = np.dtype([(name, np.int64) for name in ("start", "finish", "obstacle", "input", "leader")])
"""A job in the accepted schedule. It waited for the `obstacle`, if any, after its last `input` had come."""
_LONGEST_PATH = 400
_LONGEST_CHAIN = 32
_NO_WAIT_FOUND = -1


class PlantShares(NamedTuple):
    """Of 256 moves: how many start from any job; and how many change a mode, a crew's rotation or a delay,
    put a job into another load, or move a whole chain of jobs.

    The rest move blocks in the list, up to 2**`reach` positions.
    """

    anywhere: int
    mode: int
    rotation: int
    delay: int
    load: int
    chain: int
    reach: int


class BlockEditor(NamedTuple):
    """`position` is the inverse of the list's order. A block is marked if its mark equals the last one."""

    graph: BlockGraph
    position: Integers
    marks: Integers
    spare: Integers
    timed: Any


def new_block_editor(blocks: Blocks, graph: BlockGraph) -> BlockEditor:
    count = len(blocks.first) - 1
    return BlockEditor(
        graph=graph,
        position=np.zeros(count, np.int64),
        marks=np.append(np.zeros(count, np.int64), 1),
        spare=np.zeros(max(count, _LONGEST_PATH), np.int64),
        timed=np.zeros(len(blocks.of_job), TIMED),
    )


@inlined
def propose_change(
    plant: Plant,
    blocks: Blocks,
    listing: Listing,
    editor: BlockEditor,
    shares: PlantShares,
    root: int,
    key: int,
) -> int:
    """Change the list or a choice, and return the first position concerned; the list's length if none is."""
    count = len(listing.order)
    job = NO_JOB
    if below(key, 0, 256) >= shares.anywhere:
        job = _on_path(blocks, editor, root, derive(key, 1))
    if job == NO_JOB:
        job = _some_member(blocks, listing.order[blocks.head + below(key, 2, count - blocks.head)], key)
    record = plant.jobs[job]
    choice = listing.choices[job]
    position = editor.position[blocks.of_job[job]]
    changed = position if record.pin == FREE else 0
    modes = record.end_mode - record.first_mode
    kind = below(key, 3, 256)
    if kind < shares.mode and modes > 1:
        one = record.first_mode + below(key, 4, modes)
        two = record.first_mode + below(key, 5, modes)
        if one == choice.mode or (two != choice.mode and plant.modes[two].time < plant.modes[one].time):
            one = two
        if plant.batch[plant.modes[one].node] and not below(key, 10, 3):
            changed = min(changed, _move_load_to(plant, blocks, listing, editor, job, plant.modes[one].node))
        choice.mode = one if below(key, 6, 2) else BEST_MODE
        if choice.mode != BEST_MODE and below(key, 7, 2):
            return int(changed)
        return min(changed, _move_block(blocks, listing, editor, shares, job, derive(key, 8)))
    kind -= shares.mode
    if 0 <= kind < shares.rotation and plant.staff.first_place[job + 1] > plant.staff.first_place[job]:
        choice.rotation = below(key, 4, plant.staff.people)
        return int(changed)
    kind -= shares.rotation
    if 0 <= kind < shares.delay and record.pin == FREE:
        return int(changed) if _change_delay(blocks, listing, editor, job, derive(key, 4)) else count
    kind -= shares.delay
    if 0 <= kind < shares.load and record.pin == FREE:
        return _join_load(plant, blocks, listing, editor, job, derive(key, 4))
    kind -= shares.load
    if 0 <= kind < shares.chain:
        return _move_chain(blocks, listing, editor, shares, blocks.of_job[job], derive(key, 4))
    if below(key, 4, 4):
        choice.delay = 0
    return min(changed, _move_block(blocks, listing, editor, shares, job, derive(key, 8)))


@inlined
def _some_member(blocks: Blocks, block: int, key: int) -> int:
    return signed(
        blocks.member[blocks.first[block] + below(key, 9, blocks.first[block + 1] - blocks.first[block])]
    )


@inlined
def _on_path(blocks: Blocks, editor: BlockEditor, job: int, key: int) -> int:
    """Some job on the chain of those that held this one up; or NO_JOB."""
    count = 0
    while job != NO_JOB and blocks.of_job[job] >= 0 and count < _LONGEST_PATH:
        editor.spare[count] = job
        count += 1
        timed = editor.timed[job]
        job = signed(timed.input if timed.obstacle == NO_JOB else timed.obstacle)
        if job != NO_JOB and editor.timed[job].start > timed.start:
            break
    return signed(editor.spare[below(key, 0, count)]) if count else NO_JOB


@inlined
def _change_delay(blocks: Blocks, listing: Listing, editor: BlockEditor, job: int, key: int) -> bool:
    """Drop the job's delay, or let it wait for the end of a job that is near it in the list."""
    choice = listing.choices[job]
    if choice.delay and below(key, 0, 2):
        choice.delay = int(uniform(key, 1) * choice.delay) if below(key, 2, 2) else 0
        return True
    timed = editor.timed[job]
    wait = _NO_WAIT_FOUND
    for attempt in range(4):
        offset = distance(derive(key, 3 + attempt), 5) - 1
        position = editor.position[blocks.of_job[job]] + (offset if below(key, 7 + attempt, 4) else -offset)
        if blocks.head <= position < len(listing.order):
            other = _some_member(blocks, listing.order[position], derive(key, 11 + attempt))
            until_finish = editor.timed[other].finish - timed.start
            if other != job and until_finish > 0 and (wait == _NO_WAIT_FOUND or until_finish < wait):
                wait = until_finish
    if wait == _NO_WAIT_FOUND or not below(key, 15, 8):
        wait = 1 + int(uniform(key, 16) * (1 + timed.finish - timed.start))  # Too many ticks for `below`.
    choice.delay += wait
    return True


@inlined
def _move_block(
    blocks: Blocks, listing: Listing, editor: BlockEditor, shares: PlantShares, job: int, key: int
) -> int:
    """Move the job's block past its obstacle's, or some way. Returns the first position that has changed."""
    order = listing.order
    origin = editor.position[blocks.of_job[job]]
    obstacle = editor.timed[job].obstacle
    target = origin
    if obstacle != NO_JOB and blocks.of_job[obstacle] >= 0 and below(key, 0, 4):
        target = editor.position[blocks.of_job[obstacle]]
        if below(key, 1, 2):
            origin, target = target, origin
    if target == origin or not below(key, 2, 3):
        upwards = target < origin if target != origin else below(key, 3, 2) == 1
        steps = 1 + below(key, 4, 1 << below(key, 5, shares.reach + 1))
        target = max(blocks.head, target - steps) if upwards else min(len(order) - 1, target + steps)
    if target == origin:
        return len(order)
    other = order[target]
    moved = blocks.member[blocks.first[order[origin]]]
    if shares.load and below(key, 7, 2):
        origin = _mark_load(blocks, editor, moved, origin, target)
    shift_block(editor, order, origin, target)
    if not below(key, 6, 5):  # The two change places.
        shift_block(editor, order, editor.position[other], origin)
    return int(min(origin, target))


@inlined
def _mark_load(blocks: Blocks, editor: BlockEditor, job: int, origin: int, target: int) -> int:
    """Mark the blocks of a job's load for `shift_block`. Returns the position furthest from the target."""
    for other in range(len(editor.timed)):
        block = blocks.of_job[other]
        if editor.timed[other].leader == editor.timed[job].leader and block >= 0:
            editor.marks[block] = editor.marks[len(editor.marks) - 1]
            position = editor.position[block]
            origin = max(origin, position) if target < origin else min(origin, position)
    return origin


@inlined
def _move_load_to(
    plant: Plant, blocks: Blocks, listing: Listing, editor: BlockEditor, job: int, node: int
) -> int:
    """Give the node to all jobs of this one's load that can run there. Returns their first position."""
    changed = len(listing.order)
    for other in range(len(editor.timed)):
        in_load = editor.timed[other].leader == editor.timed[job].leader
        is_free = plant.jobs[other].pin == FREE and blocks.of_job[other] >= 0
        if in_load and is_free and choose_node(plant, listing, other, node):
            changed = min(changed, editor.position[blocks.of_job[other]])
    return changed


@inlined
def choose_node(plant: Plant, listing: Listing, job: int, node: int) -> bool:
    """Give the job its first mode on the node. Returns whether it has one."""
    for mode in range(plant.jobs[job].first_mode, plant.jobs[job].end_mode):
        if plant.modes[mode].node == node:
            listing.choices[job].mode = mode
            return True
    return False


@inlined
def _join_load(
    plant: Plant, blocks: Blocks, listing: Listing, editor: BlockEditor, job: int, key: int
) -> int:
    """Give the job the oven of a like job that is near in the list, and the position next to that one."""
    order = listing.order
    origin = editor.position[blocks.of_job[job]]
    step = 1 if below(key, 0, 3) == 0 else -1
    passes = distance(derive(key, 1), 3)
    position = origin + step
    while blocks.head <= position < len(order):
        for other in blocks.member[blocks.first[order[position]] : blocks.first[order[position] + 1]]:
            if plant.jobs[other].load_kind != plant.jobs[job].load_kind:
                continue
            node = plant.modes[listing.choices[other].mode].node
            if not plant.batch[node] or editor.timed[other].leader == editor.timed[job].leader:
                continue
            passes -= 1
            if passes <= 0 and choose_node(plant, listing, job, node):
                listing.choices[job].delay = 0
                if below(key, 2, 2):  # The other comes to this one.
                    origin, position = position, origin
                # Ahead of the other it leads the load, which waits for it. Behind it, it may join.
                target = position if below(key, 3, 2) else position + (1 if origin > position else -1)
                if target != origin:
                    shift_block(editor, order, origin, target)
                return int(min(origin, position))
        position += step
    return len(order)


@inlined
def _move_chain(
    blocks: Blocks, listing: Listing, editor: BlockEditor, shares: PlantShares, block: int, key: int
) -> int:
    """Move a path of blocks through this one, each by the same number of positions."""
    order = listing.order
    graph = editor.graph
    side = below(key, 0, 2)  # Upwards the path's first block goes first, and downwards its last.
    steps = 1 + below(key, 1, 2 << below(key, 2, shares.reach + 1))
    while graph.first[side, block + 1] > graph.first[side, block] and below(key, block + 3, 8):
        block = _some_neighbour(graph, side, block, key)
    changed = len(order)
    for _ in range(_LONGEST_CHAIN):
        origin = editor.position[block]
        target = min(len(order) - 1, origin + steps) if side else max(blocks.head, origin - steps)
        if target != origin:
            shift_block(editor, order, origin, target)
            changed = min(changed, origin, target)
        if graph.first[1 - side, block + 1] == graph.first[1 - side, block]:
            break
        block = _some_neighbour(graph, 1 - side, block, key)
    return changed


@inlined
def _some_neighbour(graph: BlockGraph, side: int, block: int, key: int) -> int:
    first = graph.first[side, block]
    return signed(graph.block[side, first + below(key, -block, graph.first[side, block + 1] - first)])


@called
def shift_block(editor: BlockEditor, order: Integers, origin: int, target: int) -> None:
    """Move a block past the target, with the marked ones and their predecessors (or successors) between."""
    side = signed(target > origin)
    step = 2 * side - 1
    marks = editor.marks
    mark = marks[len(marks) - 1]
    marks[len(marks) - 1] += 1
    marks[order[origin]] = mark
    hole = origin
    taken = 0
    for position in range(origin, target + step, step):
        block = order[position]
        if marks[block] == mark:
            for edge in range(editor.graph.first[side, block], editor.graph.first[side, block + 1]):
                marks[editor.graph.block[side, edge]] = mark
            editor.spare[taken] = block
            taken += 1
        else:
            order[hole] = block
            editor.position[block] = hole
            hole += step
    for block in editor.spare[:taken]:
        order[hole] = block
        editor.position[block] = hole
        hole += step


@inlined
def sort_blocks(blocks: Blocks, listing: Listing, editor: BlockEditor) -> int:
    """Sort the list by start as far as the dependencies allow. Returns the first changed position."""
    order = listing.order
    marks = editor.marks
    changed = len(order)
    for position in range(blocks.head + 1, len(order)):
        block = order[position]
        start = editor.timed[blocks.member[blocks.first[block]]].start
        mark = marks[len(marks) - 1]
        marks[len(marks) - 1] += 1
        for edge in range(
            editor.graph.first[PREDECESSORS, block], editor.graph.first[PREDECESSORS, block + 1]
        ):
            marks[editor.graph.block[PREDECESSORS, edge]] = mark
        hole = position
        while hole > blocks.head:
            above = order[hole - 1]
            if marks[above] == mark or editor.timed[blocks.member[blocks.first[above]]].start <= start:
                break
            order[hole] = above
            editor.position[above] = hole
            hole -= 1
        order[hole] = block
        editor.position[block] = hole
        if hole < position:
            changed = min(changed, hole)
    return changed
