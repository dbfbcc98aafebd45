"""Ties: the dependencies that say more than "start after that job has finished, and a lag has passed".

A tie links one moment of its source (the start or the finish) to one moment of its target.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.support.arrays import Floats, Integers, signed
from bidspan.scenarios.support.compiled import inlined
from bidspan.scenarios.timing.calendars import Calendars, start_for_finish, work_from, worked
from bidspan.scenarios.timing.delays import LOAD, delay

TIE = np.dtype(
    [
        ("source", np.int64),
        ("least", np.int64),  # The lag, which may be negative.
        ("most", np.int64),  # The longest wait, or NEVER.
        *LOAD.descr,  # Its transfer. The `lag` there only corrects the rounding.
        ("from_start", np.bool_),
        ("to_finish", np.bool_),
        ("working", np.bool_),
        ("next", np.bool_),
    ],
    align=True,
)


class IncomingTies(NamedTuple):
    """Job j is the target of `ties[first[j] : first[j + 1]]`. A working lag counts the `calendar`."""

    first: Integers
    ties: Any
    calendar: int


@inlined
def source_moment(tie: Any, source: Any) -> int:
    """The linked moment of the source, whose run is given."""
    return int(source.start if tie.from_start else source.finish)


@inlined
def tie_limits(
    incoming: IncomingTies, calendars: Calendars, pace: Floats, runs: Any, job: int, node: int
) -> tuple[int, int]:
    """The earliest start and the earliest finish that its ties allow a job on a node."""
    start = 0
    finish = 0
    for index in range(incoming.first[job], incoming.first[job + 1]):
        tie = incoming.ties[index]
        source = runs[tie.source]
        moment = source_moment(tie, source)
        if tie.working:
            moment = _after_working(calendars, incoming.calendar, moment, tie.least)
        else:
            moment += tie.least
        moment += delay(pace, tie, source.node, node)
        if tie.to_finish:
            finish = max(finish, moment)
        else:
            start = max(start, moment)
    return start, finish


@inlined
def _after_working(calendars: Calendars, calendar: int, moment: int, lag: int) -> int:
    """The first moment at which the calendar's working time is `lag` more than at this one."""
    if lag >= 0:
        may_pause = lag >= 0  # Always; a literal would compile the callee once more.
        _, end = work_from(calendars, calendar, moment, lag, may_pause)
        return end
    if worked(calendars, calendar, moment) + lag <= worked(calendars, calendar, signed(0)):
        return 0
    # That is where the last tick of work ends that lies more than the lead before the moment.
    return start_for_finish(calendars, calendar, moment + 1, 2 - lag) + 1
