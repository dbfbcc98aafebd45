"""How holders vary the next episode of the `critical` scheme.

All hosts draw the same moment, and whoever holds a zero-slack job that runs then explores on it. So every
critical path is touched once, although no node knows the paths or how many jobs are on them.
"""

import math

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.market.critical.memory import (
    AWAY,
    ESTIMATE,
    NEXT,
    ONWARD,
    SHUNNED,
    TAIL,
    TIME,
    CriticalMemory,
)
from bidspan.scenarios.arrays import Flags, Floats
from bidspan.scenarios.compiled import inlined

_REST, _DELAY, _TWICE = 0.1, 0.1, 0.2  # The shares of episodes with no change, a long delay, and two moments.
_SHUN = 0.4  # How often a job that could yield its place on the node is given up instead.
_FIRST_YIELDS = 0.3
_JITTER = 4.0  # In typical job times.


@inlined
def set_estimates(memory: CriticalMemory, world: int, side: int) -> None:
    """Without exploration, these give the kept episode again or a better one."""
    notes = memory.notes
    for job in range(notes.shape[2]):
        notes[ESTIMATE, world, job] = notes[TAIL + side, world, job]
    for job in range(notes.shape[2]):
        notes[ONWARD, world, job], notes[SHUNNED, world, job] = notes[AWAY + side, world, job], 0.0


@inlined
def explore(
    memory: CriticalMemory,
    contested: Flags,
    span: float,
    focus: bool,
    world: int,
    side: int,
    key: int,
    makespan: int,
) -> None:
    """`span` is a typical job's time. Without `focus`, any job is as likely to be tried as a critical one."""
    notes, mood, jobs = memory.notes, uniform(key, 0), len(contested)
    if mood < _REST or not jobs:
        return
    if mood < _REST + _DELAY:
        notes[ESTIMATE, world, below(key, 1, jobs)] -= span * math.pow(1 + makespan / span, uniform(key, 2))
        return
    tail, finish, time = notes[TAIL + side, world], notes[TAIL + 1 - side, world], notes[TIME, world]
    for turn in range(2 if mood > 1 - _TWICE else 1):
        draws = derive(key, 3 + turn)
        moment, anyone = uniform(draws, 0) * makespan, below(draws, 1, jobs)
        for job in range(jobs):
            start = finish[job] - time[job]
            critical = (start <= moment) & (moment < finish[job]) & (start + tail[job] == makespan)
            if (critical if focus else job == anyone) and memory.owner[world, job] >= 0:
                _loosen(notes, contested[job], span, world, side, job, draws, makespan)


@inlined
def _loosen(
    notes: Floats, contested: bool, span: float, world: int, side: int, job: int, key: int, makespan: int
) -> None:
    """Bid high for the job, or let one job of its block, the node's run of zero-slack jobs, yield to others.

    Only delays are needed: a delay in the mirror is an advance.
    """
    first, _ = _block_end(notes, world, 1 - side, job, makespan)
    last, behind = _block_end(notes, world, side, job, makespan)
    if contested and (first == last or uniform(key, 2) < _SHUN):
        notes[SHUNNED, world, job] = 1.0
        notes[ESTIMATE, world, job] += span * _JITTER * (uniform(key, 3) - 0.5)
    elif first != last:
        if job == first:
            last = job
            for _ in range(1 + below(key, 4, behind)):
                last = int(notes[NEXT + side, world, last])
        elif job == last or uniform(key, 5) < _FIRST_YIELDS:
            job, last = first, job
        notes[ESTIMATE, world, job] = notes[TAIL + side, world, last] - 0.5


@inlined
def _block_end(notes: Floats, world: int, side: int, job: int, makespan: int) -> tuple[int, int]:
    steps = 0
    while notes[NEXT + side, world, job] >= 0:
        follower = int(notes[NEXT + side, world, job])
        if notes[TAIL + 1 - side, world, job] + notes[TAIL + side, world, follower] < makespan:
            break
        job, steps = follower, steps + 1
    return job, steps
