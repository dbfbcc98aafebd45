"""Forward-backward justification (Valls, Ballestín and Quintanilla 2005), for the makespan under capacities.

Listing a timetable by its finishes, last first, and decoding it with time reversed never lengthens it, and
often closes gaps. Here each such pass also moves a few jobs in the list, and is kept as in annealing.
Calendars and set-ups do not read the same backwards, so there must be none.
"""

from typing import Any

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.search.lists.annealing import Accepted, Energy
from bidspan.protocols.search.lists.decoder import Adjacency, DecodedList, decode, rewind, write_out
from bidspan.protocols.search.metropolis import allowed_rise
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Integers, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.engine import Constraints
from bidspan.scenarios.timing.graph import NEVER


@kernel
def justify(
    decoded: DecodedList,
    adjacency: Adjacency,
    constraints: Constraints,
    accepted: Accepted,
    weights: Energy,
    shifts: int,
    passes: int,
    key: int,
    best: Solution,
) -> int:
    """Make so many passes, or fewer if the goal is met, and return their number.

    Overwrites `best`, and leaves the last accepted timetable in `decoded`. `accepted.order` is the list
    for the next pass, which runs in the direction `side`.
    """
    order = decoded.order
    runs = decoded.runs
    past = decoded.past
    jobs = len(decoded.order)
    side = signed(0)
    length = NEVER
    shortest = NEVER
    made = 0
    unshifted = True
    temperature = weights.temperature
    false = side != 0  # Numba would compile `decode` once more for a literal.
    while True:
        own = derive(key, made)
        limit = NEVER
        made = made + 1
        temperature = temperature * weights.cooling
        closing = made >= passes or shortest <= weights.goal_makespan
        if not (unshifted or closing):
            limit = length + int(allowed_rise(temperature, uniform(own, -2)))
            for index in range(1 + below(own, -3, shifts)):
                _displace(order, runs, adjacency.of, adjacency.source, side, past, derive(own, index))
        rewind(decoded, constraints.setups, constraints.capacities, 0 if side else past)
        reached, _ = decode(decoded, adjacency, constraints, side, past, jobs, limit, not false, false)
        if reached == jobs:
            length = _length(order, runs, adjacency.of[side], past)
            unshifted = side == 1 and length < shortest  # Only a forward timetable can be written out.
            if side == 0 and length <= shortest:
                shortest = length
                write_out(order, runs, best)
            if side == 0 and closing:
                return made
            _reverse(order, runs, accepted.order, accepted.buckets, past, length)
            side ^= 1
        for place in range(past, jobs):
            order[place] = accepted.order[place]
            runs[accepted.order[place]].place = place


@inlined
def _length(order: Any, runs: Any, of: Any, past: int) -> int:
    length = 0
    for place in range(past, len(order)):
        length = max(length, runs[order[place]].finish + of[order[place]].tail)
    return length


@inlined
def _reverse(order: Any, runs: Any, result: Any, buckets: Integers, past: int, length: int) -> None:
    """List the jobs by falling finish, roughly by buckets and then exactly. Ties are turned round too."""
    coarse = 0
    while length >> coarse >= len(buckets):
        coarse += 1
    for bucket in range((length >> coarse) + 1):
        buckets[bucket] = 0
    for job in order[past:]:
        buckets[unsigned(runs[job].finish >> coarse)] += 1
    end = len(order)
    for bucket in range((length >> coarse) + 1):
        buckets[bucket], end = end, end - buckets[bucket]
    for job in order[past:]:
        own = unsigned(runs[job].finish >> coarse)
        buckets[own] -= 1
        result[unsigned(buckets[own])] = job
    if not coarse:  # Each bucket is a single tick.
        return
    for place in range(past, len(order)):
        job = result[place]
        hole = place
        while hole > past and runs[result[unsigned(hole - 1)]].finish < runs[job].finish:
            result[unsigned(hole)] = result[unsigned(hole - 1)]
            hole = hole - 1
        result[unsigned(hole)] = job


@inlined
def _displace(order: Any, runs: Any, of: Any, source: Any, side: int, past: int, key: int) -> None:
    """Move some job to any place between its last input and the first job that needs it."""
    place = past + below(key, 0, len(order) - past)
    job = order[place]
    low = past
    high = len(order) - 1
    for edge in range(of[side, job].first, of[side, job].end):
        low = max(low, runs[source[side, edge]].place + 1)
    for edge in range(of[1 - side, job].first, of[1 - side, job].end):
        other = signed(runs[source[1 - side, edge]].place)
        high = min(high, other - 1) if other >= past else high
    target = low + below(key, 1, high - low + 1)
    step = 1 if target > place else -1
    while place != target:
        order[place] = order[place + step]
        runs[order[place]].place = place
        place += step
    order[place] = job
    runs[job].place = place
