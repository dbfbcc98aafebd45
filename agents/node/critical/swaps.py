"""Swaps of neighbouring jobs, which every node tries all along its queue, in every world of a plain problem.

A single change on a critical path seldom shortens a schedule, because other paths are nearly as long. So the
nodes also shorten those, at many places in one episode. From the kept episode's payments and finishes, a node
knows the length of every path that enters or leaves two of its jobs. It can therefore work out what a swap
would do to those paths, as tabu search does for its moves, and decides as in simulated annealing.
"""

import math

from bidspan.agents.node.critical.groups import Variation, cooling
from bidspan.agents.node.memory import CriticalMemory
from bidspan.protocols.draws import uniform
from bidspan.protocols.market.notes import NEXT, ONWARD, TAIL, TIME
from bidspan.scenarios.support.arrays import Floats, signed
from bidspan.scenarios.support.compiled import inlined

_SWAP_CHANCE = 0.6
"""The chance of a swap that is clearly good. Each counts on the other nodes' orders, so not all are made."""
# These three are in typical job times.
_SOFTNESS = 0.35
"""A path that is so much shorter than another counts 1/e times as much."""
_FIRST_TEMPERATURE = 0.2
_LAST_TEMPERATURE = 0.01
_OTHER_PATHS = 0.05
"""What the paths elsewhere count for. Swaps among jobs with much slack change nothing beside it."""
_HOPELESS = 8.0
"""A swap that is worse by so many times the temperature is not worked out."""


@inlined
def swap_temperature(episode: int, heat: bool) -> float:
    if not heat:
        return _LAST_TEMPERATURE
    return max(_LAST_TEMPERATURE, _FIRST_TEMPERATURE * cooling(episode))


@inlined
def swap_neighbours(memory: CriticalMemory, variation: Variation, temperature: float, key: int) -> None:
    """Go along each node's queue, and let a job fall behind the next one, and perhaps the next again."""
    notes = memory.notes[variation.group]
    estimate = variation.estimate
    direction = variation.direction
    ready = ONWARD + 1 - direction
    for first_job in memory.first_job[variation.group]:
        if first_job < 0:
            continue
        job = signed(first_job)
        follower = int(notes[job, NEXT + direction])
        node_free = 0.0
        while follower >= 0:
            finish = max(node_free, notes[job, ready]) + notes[job, TIME]
            followers_tail = notes[follower, TAIL + direction]
            waits = notes[follower, ready] < finish
            is_as_kept = estimate[job] > estimate[follower] and estimate[follower] == followers_tail
            draw = uniform(key, follower) / _SWAP_CHANCE if waits and is_as_kept else 1.0
            if draw < 1 and draw < _merit(notes, variation, job, follower, node_free, temperature):
                estimate[job] = followers_tail - 0.5  # Tails are whole ticks.
                node_free = max(node_free, notes[follower, ready]) + notes[follower, TIME]
            else:
                node_free = finish
                job = follower
            follower = int(notes[follower, NEXT + direction])


@inlined
def _merit(
    notes: Floats, variation: Variation, job: int, follower: int, node_free: float, temperature: float
) -> float:
    """From 0 to 1, how good a swap is: a logistic function of what the soft longest path gains."""
    direction = variation.direction
    job_behind = int(notes[follower, NEXT + direction])
    tail_behind = notes[job_behind, TAIL + direction] if job_behind >= 0 else 0.0
    as_kept = _paths(notes, direction, job, follower, node_free, tail_behind)
    swapped = _paths(notes, direction, follower, job, node_free, tail_behind)

    # The soft longest path is at least the longest, and at most `softness * log(4)` more.
    softness = _SOFTNESS * variation.typical_time
    elsewhere = variation.kept_cost + softness * math.log(_OTHER_PATHS)
    longest = max(*as_kept, elsewhere)
    if max(*swapped) - longest > softness * math.log(4) + _HOPELESS * temperature * variation.typical_time:
        return 0.0
    ratio = _weight(swapped, elsewhere, longest, softness) / _weight(as_kept, elsewhere, longest, softness)
    return 1 / (1 + math.pow(ratio, _SOFTNESS / temperature))


@inlined
def _paths(
    notes: Floats, direction: int, first: int, second: int, node_free: float, tail_behind: float
) -> tuple[float, float, float]:
    """If two jobs run in this order, the longest paths on to their successors, and to the job behind them."""
    ready = ONWARD + 1 - direction
    onward = ONWARD + direction
    first_finish = max(node_free, notes[first, ready]) + notes[first, TIME]
    finish = max(first_finish, notes[second, ready]) + notes[second, TIME]
    return first_finish + notes[first, onward], finish + notes[second, onward], finish + tail_behind


@inlined
def _weight(paths: tuple[float, float, float], elsewhere: float, longest: float, softness: float) -> float:
    """What the paths count for together, if one of the length `longest` counts 1."""
    weight = math.exp((elsewhere - longest) / softness)
    for path in paths:
        weight += math.exp((path - longest) / softness)
    return weight
