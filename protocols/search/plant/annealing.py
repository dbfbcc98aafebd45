"""Simulated annealing over a plant's list and choices. A move is placed from its first change on.

A list may break pins and ties. That adds much to its energy, so the search first finds one that keeps them.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.annealing import Energy, orders_cost
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.move_costs import OldQueues, cost_of_moves, list_moves, tries_return
from bidspan.protocols.search.plant.moves import BlockEditor, PlantShares, propose_change, sort_blocks
from bidspan.protocols.search.plant.returning import return_block
from bidspan.scenarios.support.arrays import Integers, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.blocks import Blocks, Listing, place_list
from bidspan.scenarios.timing.engine import Constraints
from bidspan.scenarios.timing.graph import NEVER, Graph
from bidspan.scenarios.timing.placing import NO_JOB, Floor, ModeCosts
from bidspan.scenarios.timing.plant import Plant

BROKEN_WEIGHT = 20.0
"""What a tick by which a rule is broken adds to the energy, beside a tick of the objective."""
FINISH_WEIGHT = 0.3
"""What the jobs' mean finish adds. It tells apart the many lists that have one value."""
SORT_EVERY = 64
"""One move in so many sorts the list by start."""


class KeptList(NamedTuple):
    """A copy of a list and its choices."""

    order: Integers
    choices: Any


class KeptLists(NamedTuple):
    """The `accepted` and the `best` list. Moves start from the `roots`; `found` is room for those."""

    accepted: KeptList
    best: KeptList
    roots: Integers
    found: Integers


def new_kept(listing: Listing, orders: int) -> KeptLists:
    accepted = KeptList(listing.order.copy(), listing.choices.copy())
    best = KeptList(listing.order.copy(), listing.choices.copy())
    room = orders + len(listing.choices) + 1
    return KeptLists(accepted, best, np.zeros(room, np.int64), np.zeros(room, np.int64))


@kernel
def anneal_plant(
    plant: Plant,
    constraints: Constraints,
    graph: Graph,
    blocks: Blocks,
    listing: Listing,
    floor: Floor,
    costs: ModeCosts,
    editor: BlockEditor,
    kept: KeptLists,
    shares: PlantShares,
    old: OldQueues,
    weights: Energy,
    moves: int,
    key: int,
) -> int:
    """Place the list, and try so many moves, or fewer if the goal is met. Returns their number."""
    runs = floor.runs
    count = len(listing.order)
    for position in range(count):
        editor.position[listing.order[position]] = position
    goal = (weights.goal_cost, weights.goal_makespan)
    temperature = weights.temperature
    energy = math.inf
    best = (NEVER, math.inf, NEVER)
    roots = 0
    last = 0
    move = -1  # The first pass places the list as it is.
    stale = signed(0)  # From this position on, the floor holds a rejected list.
    while move < moves:
        changed = signed(0)
        allowed = math.inf
        if move >= 0:
            best_broken, best_cost, best_makespan = best
            if blocks.head == count or (not best_broken and (best_cost, best_makespan) <= goal):
                break
            own = derive(key, move)
            temperature *= weights.cooling
            allowed = energy + allowed_rise(temperature, uniform(own, -1))
            if move % SORT_EVERY == SORT_EVERY - 1:
                changed = sort_blocks(blocks, listing, editor)
            elif tries_return(old, own):
                changed = return_block(plant, blocks, listing, editor, old, own)
            else:
                # Each costly order is chosen eight times as often as the job that ends last.
                pick = below(own, -2, 8 * roots + 1)
                root = kept.roots[pick >> 3] if pick < 8 * roots else last
                changed = propose_change(plant, blocks, listing, editor, shares, root, own)
        move += 1
        if changed == count:
            continue
        limit = int(min(allowed, NEVER)) if weights.makespan_weight == 1 else NEVER
        is_placed = place_list(
            plant, constraints, graph, blocks, listing, floor, costs, min(changed, stale), limit
        )
        if is_placed:
            broken, makespan, busy, finishes = _totals(plant, runs)
            cost, smooth, costly = orders_cost(constraints.orders, runs, weights.near, kept.found)
            trial = weights.cost_weight * smooth + weights.makespan_weight * makespan
            trial += weights.time_weight * busy + FINISH_WEIGHT * finishes / len(runs)
            if broken:
                trial += BROKEN_WEIGHT * (broken + weights.near)
            if old.price:
                moves_cost = cost_of_moves(old, runs)
                cost += weights.makespan_weight * makespan + moves_cost
                trial += weights.cost_weight * moves_cost
            is_record = (broken, cost, makespan) < best
            if is_record or trial <= allowed:
                if old.price:
                    list_moves(old)
                energy = trial
                stale = count
                roots = _list_roots(runs, kept, costly, broken)
                last = _accept(plant, graph, listing, editor, runs)
                _copy(listing.order, listing.choices, kept.accepted.order, kept.accepted.choices)
                if is_record:
                    best = (broken, cost, makespan)
                    _copy(listing.order, listing.choices, kept.best.order, kept.best.choices)
                continue
        stale = changed
        _copy(kept.accepted.order, kept.accepted.choices, listing.order, listing.choices)
        for position in range(changed, count):
            editor.position[listing.order[position]] = position
    return move


@inlined
def _totals(plant: Plant, runs: Any) -> tuple[int, int, int, float]:
    """By how much rules are broken; the makespan; all work with its set-ups; and the sum of all finishes."""
    broken = 0
    makespan = 0
    busy = 0
    finishes = 0.0
    for run in runs:
        broken += run.broken
        makespan = max(makespan, run.finish)
        busy += plant.modes[run.mode].time + run.setup
        finishes += run.finish
    return broken, makespan, busy, finishes


@inlined
def _list_roots(runs: Any, kept: KeptLists, costly: int, broken: int) -> int:
    """The jobs to start moves from are those that break a rule, or else those that end costly orders."""
    count = 0
    if broken:
        for job in range(len(runs)):
            if runs[job].broken:
                kept.roots[count] = job
                count += 1
        return count
    for index in range(costly):
        kept.roots[index] = kept.found[index]
    return costly


@inlined
def _accept(plant: Plant, graph: Graph, listing: Listing, editor: BlockEditor, runs: Any) -> int:
    """Note the modes that were taken, and what each job waited for. Returns a job that ends last."""
    last = 0
    for job in range(len(runs)):
        run = runs[job]
        listing.choices[job].mode = run.mode
        timed = editor.timed[job]
        timed.start = run.start
        timed.finish = run.finish
        timed.obstacle = run.cause
        timed.leader = run.leader
        timed.input = NO_JOB
        latest = -1
        for edge in range(graph.predecessors.start[job], graph.predecessors.start[job + 1]):
            if runs[graph.predecessors.job[edge]].finish > latest:
                timed.input = graph.predecessors.job[edge]
                latest = runs[timed.input].finish
        for tie in plant.incoming.ties[plant.incoming.first[job] : plant.incoming.first[job + 1]]:
            if runs[tie.source].finish > latest:
                timed.input = tie.source
                latest = runs[tie.source].finish
        if run.finish > runs[last].finish:
            last = job
    return last


@inlined
def _copy(order: Integers, choices: Any, to_order: Integers, to_choices: Any) -> None:
    for position in range(len(order)):
        to_order[position] = order[position]
    for job in range(len(choices)):
        to_choices[job] = choices[job]
