"""What a node asks for a job. The lowest price wins, and the lowest node number among equal prices."""

import math
from enum import IntEnum
from typing import Any

from bidspan.protocols.draws import BID_PARAMETERS, derive, uniform
from bidspan.protocols.market.critical.memory import AFTER, SHUNNED, CriticalMemory, commitments
from bidspan.protocols.market.critical.scheme import CriticalParameters
from bidspan.scenarios.compiled import inlined
from bidspan.scenarios.problem import NEVER


class Choice(IntEnum):
    """How a job finds its node. All but EARLIEST follow Weiss: only nodes that are idle now may bid."""

    FASTER = 0
    """With probability proportional to 1 / T: equation 1 as the paper's text means it."""
    PRINTED = 1
    """With probability proportional to T: equation 1 as printed."""
    GREEDY = 2
    UNIFORM = 3
    EARLIEST = 4
    """With look-ahead: every capable node bids its earliest finish, idle gaps included."""


FASTER, PRINTED, GREEDY, UNIFORM, EARLIEST = map(int, Choice)
_INSTANT = 1e-9  # Stands in for a time of 0, so that such bids too are decided by their draws.
_THRIFT, _LOYALTY, _CAUTION = 2.0, 0.3, 50.0
_RELUCTANCE = 1e6  # In typical job times: more than any other part of a price.


@inlined
def idle_price(choice: int, time: int, draw: float) -> float:
    """The price of an idle node, from its own time and a uniform draw.

    The least of independent exponential variables is the i-th with probability proportional to its rate.
    So the auction realises equation 1 although nobody knows the sum in its denominator.
    """
    if choice == FASTER:
        return -math.log(draw) * (time + _INSTANT)
    if choice == PRINTED:
        return -math.log(draw) / (time + _INSTANT)
    return time + draw / 2 if choice == GREEDY else draw


@inlined
def draw_parameters(parameters: Any, rules: CriticalParameters, world: int, episode: int, kept: int) -> None:
    """Draw how a world's nodes price look-ahead bids in this episode. Two worlds open as HEFT does.

    `kept` is the makespan to beat. After a change of platform there is none, and every delay counts.
    """
    key = derive(parameters.key, BID_PARAMETERS)
    parameters.thrift = 0.0 if episode == 1 and world < 2 else _THRIFT * uniform(key, 0)
    parameters.loyalty = _LOYALTY * rules.span * math.exp(4 * uniform(key, 1) - 2)
    parameters.remembers, parameters.reluctance = episode > 1, _RELUCTANCE * rules.span
    parameters.deadline = (kept - 1 if kept < NEVER else 0) if rules.foresight else NEVER


@inlined
def owner_markup(parameters: Any, memory: CriticalMemory, world: int, job: int) -> float:
    """The node that held a job asks less for it, unless it explores what happens if it does not get it."""
    return parameters.reluctance if memory.notes[SHUNNED, world, job] else -parameters.loyalty


@inlined
def overrun_price(
    parameters: Any, memory: CriticalMemory, world: int, job: int, node: int, finish: int, tag: Any
) -> float:
    """What a node adds if the job, or its own later jobs behind it, would keep the world from a new best.

    While some node adds nothing, jobs drift to quicker nodes at no risk; where none can, the least harm wins.
    `tag` is the offer's estimate and onward path.
    """
    side, (estimate, onward) = parameters.mirrored, tag
    if memory.owner[world, job] == node:
        onward = memory.notes[AFTER + side, world, job]
    rest = max(onward, commitments(memory, world, side, node, job, estimate))
    return _CAUTION * max(0.0, finish + rest - parameters.deadline)
