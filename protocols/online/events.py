"""The events to come, as a binary heap. Within a moment they happen by kind, and then by job or node."""

from typing import Any

from bidspan.scenarios.support.arrays import signed, unsigned
from bidspan.scenarios.support.compiled import inlined

START = 0  # It becomes known when a job starts, for which its ties have waited.
FINISH = 1  # A job ends.
DELIVERY = 2  # A job becomes ready on its node.
REMINDER = 3  # A shift begins or a crew is free, for which a job in the node's queue has waited.
OFFER = 4  # A job is auctioned.
TURN = 5  # A node may choose a job.
SUBJECT_BITS = 32


@inlined
def push(events: Any, clock: Any, moment: int, kind: int, subject: int) -> None:
    code = signed(kind) << SUBJECT_BITS | subject
    place = clock.events
    clock.events += 1
    while place:
        parent = events[unsigned(place - 1 >> 1)]
        if _before(parent.moment, parent.code, moment, code):
            break
        events[unsigned(place)] = parent
        place = place - 1 >> 1
    events[unsigned(place)].moment = moment
    events[unsigned(place)].code = code


@inlined
def pop(events: Any, clock: Any) -> tuple[int, int]:
    """Remove the first event, and return its kind and its job or node."""
    first = events[0].code
    clock.events -= 1
    last = events[unsigned(clock.events)]
    place = signed(0)
    while 2 * place + 1 < clock.events:
        child = 2 * place + 1
        left = events[unsigned(child)]
        right = events[unsigned(child + 1)]  # At worst `last` itself, which then stays where it is.
        child += signed(_before(right.moment, right.code, left.moment, left.code))
        earlier = events[unsigned(child)]
        if not _before(earlier.moment, earlier.code, last.moment, last.code):
            break
        events[unsigned(place)] = earlier
        place = child
    events[unsigned(place)] = last
    return first >> SUBJECT_BITS, first & (1 << SUBJECT_BITS) - 1


@inlined
def _before(moment: int, code: int, other_moment: int, other_code: int) -> bool:
    """`(moment, code) < (other_moment, other_code)`, without a branch."""
    return moment < other_moment + (code < other_code)
