"""Simulated annealing over the ovens' loads, for a sum objective where nothing but set-ups complicates them.

This is a fast path beside the list of blocks. A move changes a few loads, and only what follows from them is
timed again.
"""

import math
from typing import Any

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.annealing import Energy
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.plant.loads import (
    NOTHING,
    SLOTS_PER_LOAD,
    LoadGraph,
    LoadRules,
    close_load,
    keep_changes,
    lay_out,
    open_load,
    put_job,
    set_family,
    take_job,
    time_again,
    undo_changes,
    write_schedule,
)
from bidspan.scenarios.support.arrays import Integers, signed, unsigned
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.lookup import option_on

WHOLE_LOAD_SHARE = 0.3
JOIN_SHARE = 0.5
"""The shares of moves that take a whole load, and that put a job into another load. The rest open a load."""
EXCHANGE_SHARE = 0.3
SWAP_SHARE = 0.2
"""Of those two kinds, the shares in which a load, or a job, comes back the other way."""
REACH = 30
"""A move goes up to so many times the load's length in time, but mostly far less."""
_FEWEST_BETWEEN_LAYOUTS = 8
"""After so many accepted moves and a quarter of the jobs, the slots are put in order of start again."""
# For `_window`. Numba would compile it once more for each of the literals False and True.
_ALONE: Any = np.False_
_WITH_REST: Any = np.True_


@kernel
def anneal_loads(
    rules: LoadRules, state: LoadGraph, weights: Energy, moves: int, key: int, best: Integers, last: Integers
) -> int:
    """Try so many moves from the schedule `last`, and return their number.

    `best` and `last` have rows of options, starts and finishes. They must be equal, and are overwritten.
    """
    temperature = weights.temperature
    excess = 0.0  # Of the present cost over the best.
    accepted = 0
    for move in range(moves):
        if not move or accepted >= _FEWEST_BETWEEN_LAYOUTS + len(state.jobs) // 4:
            if move:
                write_schedule(state, last)
            lay_out(rules, state, last)
            keep_changes(state)
            accepted = 0
        own = derive(key, move)
        temperature *= weights.cooling
        if not _change(rules, state, own):
            if state.counters[0].saved_loads:
                undo_changes(state)
            continue
        allowed = allowed_rise(temperature, uniform(own, -1))
        rise, cost = time_again(rules, state, weights, allowed)
        if rise > allowed:
            undo_changes(state)
            continue
        keep_changes(state)
        accepted += 1
        excess += cost
        if excess < 0:
            excess = 0.0
            write_schedule(state, best)
    if moves:
        write_schedule(state, last)
    return moves


@inlined
def _change(rules: LoadRules, state: LoadGraph, key: int) -> bool:
    """Move a job, or all of its load, to a place on one of its nodes. Returns whether that could be done."""
    options = rules.options
    loads = state.loads
    number = below(key, 0, len(state.jobs))
    job = state.jobs[unsigned(number)]
    origin = signed(job.slot)
    option = options.start[number] + below(key, 1, options.start[number + 1] - options.start[number])
    node = signed(options.node[option])
    kind = uniform(key, 2)
    is_whole = kind < WHOLE_LOAD_SHARE
    low, high = _window(rules, state, signed(loads[origin].first_job) if is_whole else number, is_whole)
    low = max(low, len(rules.room) - 1)

    span = loads[origin].finish - loads[origin].start
    spread = uniform(key, 3) ** 2 * REACH * span
    moment = loads[origin].start + (spread if below(key, 4, 2) else -spread)
    if not is_whole and kind < WHOLE_LOAD_SHARE + JOIN_SHARE:
        target = _like_load(rules, state, number, node, low, high, moment)
        if target != NOTHING:
            return _join(rules, state, number, option, target, derive(key, 5))
    before = node
    while True:
        after = signed(loads[unsigned(before)].after)
        if after >= high or (after > low and loads[unsigned(after)].start > moment):
            break
        before = after
    if is_whole and uniform(key, 6) < EXCHANGE_SHARE and before != origin and before > low:
        return _exchange_loads(rules, state, origin, before)
    is_alone = loads[origin].first_job == number and job.next_job == NOTHING
    if (is_whole or is_alone) and origin in (before, after):
        return False
    near_origin = max(low, min(origin, after, high) - SLOTS_PER_LOAD)
    slot = open_load(state, before, signed(loads[origin].family), near_origin, high)
    if slot == NOTHING:
        return False
    if not is_whole:
        take_job(state, number)
        put_job(state, number, option, slot)
    elif not _move_jobs(rules, state, origin, slot):
        return False
    close_load(state, origin)
    return True


@called
def _window(rules: LoadRules, state: LoadGraph, number: int, with_rest: bool) -> tuple[int, int]:
    """The slots between which the job must stay: the last of its inputs, and the first of its successors.

    `with_rest`, the jobs that come after it in its load count too.
    """
    inputs = rules.graph.predecessors
    outputs = rules.graph.successors
    low = 0
    high = len(state.loads) - 1
    while number != NOTHING:
        for edge in range(inputs.start[number], inputs.start[number + 1]):
            low = max(low, signed(state.jobs[unsigned(inputs.job[edge])].slot))
        for edge in range(outputs.start[number], outputs.start[number + 1]):
            high = min(high, signed(state.jobs[unsigned(outputs.job[edge])].slot))
        number = signed(state.jobs[number].next_job) if with_rest else NOTHING
    return low, high


@inlined
def _like_load(
    rules: LoadRules, state: LoadGraph, number: int, node: int, low: int, high: int, moment: float
) -> int:
    """The node's other load of the job's kind that starts nearest to the moment; or NOTHING."""
    nearest = NOTHING
    least = math.inf
    slot = signed(state.loads[node].after)
    while slot < high:
        load = state.loads[unsigned(slot)]
        is_like = rules.traits[unsigned(load.first_job)].kind == rules.traits[number].kind
        if is_like and slot > low and slot != state.jobs[number].slot:
            if abs(load.start - moment) > least:
                break
            least = abs(load.start - moment)
            nearest = slot
        slot = signed(load.after)
    return nearest


@inlined
def _join(rules: LoadRules, state: LoadGraph, number: int, option: int, target: int, key: int) -> bool:
    """Put the job into a load. Often, and always if that is full, one of the load's jobs takes its place."""
    origin = signed(state.jobs[number].slot)
    filled, count = _filled(rules, state, target)
    size = rules.traits[number].size
    room = rules.room[state.loads[target].node]
    if filled + size <= room and uniform(key, 0) >= SWAP_SHARE:
        take_job(state, number)
        put_job(state, number, option, target)
        close_load(state, origin)
        return True
    other = signed(state.loads[target].first_job)
    for _ in range(below(key, 1, count)):
        other = signed(state.jobs[other].next_job)
    node = signed(state.loads[origin].node)
    other_option = option_on(rules.options, other, node)
    low, high = _window(rules, state, other, _ALONE)
    if other_option < 0 or not low < origin < high:
        return False
    take_job(state, number)
    take_job(state, other)
    put_job(state, number, option, target)
    put_job(state, other, other_option, origin)
    return _fits(rules, state, origin) and _fits(rules, state, target)


@called
def _filled(rules: LoadRules, state: LoadGraph, slot: int) -> tuple[float, int]:
    """The size of a load, and the number of its jobs."""
    size = 0.0
    count = 0
    number = signed(state.loads[slot].first_job)
    while number != NOTHING:
        size += rules.traits[unsigned(number)].size
        count += 1
        number = signed(state.jobs[unsigned(number)].next_job)
    return size, count


@inlined
def _fits(rules: LoadRules, state: LoadGraph, slot: int) -> bool:
    size, count = _filled(rules, state, slot)
    return bool(count == 1 or size <= rules.room[state.loads[slot].node])


@called
def _move_jobs(rules: LoadRules, state: LoadGraph, origin: int, target: int) -> bool:
    """Move all jobs of one load to another. Returns whether they can run there."""
    while state.loads[origin].first_job != NOTHING:
        number = signed(state.loads[origin].first_job)
        option = option_on(rules.options, number, signed(state.loads[target].node))
        if option < 0:
            return False
        take_job(state, number)
        put_job(state, number, option, target)
    return _fits(rules, state, target)


@inlined
def _exchange_loads(rules: LoadRules, state: LoadGraph, one: int, other: int) -> bool:
    """Let two loads take each other's places. The first must be free to go where the other is."""
    loads = state.loads
    low, high = _window(rules, state, signed(loads[other].first_job), _WITH_REST)
    if not low < one < high:
        return False
    spare = open_load(state, one, signed(loads[other].family), one, high)
    if spare == NOTHING or not _move_jobs(rules, state, other, spare):
        return False
    family = loads[one].family
    if not _move_jobs(rules, state, one, other):
        return False
    set_family(state, other, signed(family))
    close_load(state, one)
    return True
