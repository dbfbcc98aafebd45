"""A copy of a play as the nodes believe it to be: no more orders, no breakdowns, and expected times."""

from typing import Any

from bidspan.protocols.online.events import FINISH, SUBJECT_BITS, TURN, push
from bidspan.protocols.online.features import busy_for
from bidspan.protocols.online.shop import Shop
from bidspan.protocols.online.state import SIZES, ShopState
from bidspan.scenarios.support.compiled import inlined, kernel


def believed_shop(shop: Shop) -> Shop:
    """The shop with the stated calendars, and with times for `imagine` to fill in."""
    return shop._replace(
        options=shop.options._replace(time=shop.options.time * 0),
        constraints=shop.constraints._replace(calendars=shop.stated_calendars),
    )


@kernel
def imagine(believed: Shop, state: ShopState, copy: ShopState, arrivals: Any, first: int) -> int:
    """Make the `copy` stand at the same decision as the `state`. Nodes have one core, and jobs no resources.

    The arrivals before `first` have finished, and have been copied so. Returns `first` for the next call.
    """
    now = state.clock[0].now
    copy.clock[0] = state.clock[0]
    copy.clock[0].learns_pace = False
    for number in range(len(state.nodes)):
        copy.nodes[number] = state.nodes[number]
        for size in range(SIZES):
            copy.by_size[number, size] = state.by_size[number, size]
        for slot in range(
            believed.queue_start[number], believed.queue_start[number] + state.nodes[number].length
        ):
            copy.queues[slot] = state.queues[slot]

    after = believed.graph.successors
    for place in range(first, state.clock[0].arrived):
        job = arrivals[place].job
        copy.jobs[job] = state.jobs[job]
        if state.jobs[job].turn >= 0 and state.finish[job] <= now:
            copy.finish[job] = state.finish[job]
            if place == first:
                first += 1
            continue
        copy.finish[job] = 0
        for edge in range(after.start[job], after.start[job + 1]):  # Even an unseen one counts its inputs.
            copy.jobs[after.job[edge]] = state.jobs[after.job[edge]]
        for option in range(believed.options.start[job], believed.options.start[job + 1]):
            given = believed.stated.options[option]
            believed.options.time[option] = _nearest_tick(believed, given.time * state.nodes[given.node].pace)

    copy.clock[0].events = 0
    for event in state.events[: state.clock[0].events]:
        moment = event.moment
        kind = event.code >> SUBJECT_BITS
        subject = event.code - (kind << SUBJECT_BITS)
        if kind in (FINISH, TURN):  # Their true moments are secret.
            number = believed.stated.options[state.jobs[subject].option].node if kind == FINISH else subject
            moment = now + _nearest_tick(believed, busy_for(state.nodes[number], state.clock[0].time))
            if kind == FINISH:
                copy.finish[subject] = moment
        push(copy.events, copy.clock[0], moment, kind, subject)
    return first


@inlined
def _nearest_tick(shop: Shop, units: float) -> int:
    return int(units * shop.ticks / shop.units + 0.5)
