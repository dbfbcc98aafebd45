"""The `critical` scheme: look-ahead bids, and estimates that are the longest paths of the episode last kept."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from bidspan.protocols.draws import below, derive, uniform
from bidspan.protocols.levels import downward_ranks, upward_ranks
from bidspan.protocols.payments import Books
from bidspan.protocols.schemes import ChoiceName, Scheme
from bidspan.scenarios.arrays import Flags, Floats, Indices, Integers
from bidspan.scenarios.compiled import inlined
from bidspan.scenarios.problem import Problem

# The fields of a job's notes. TAIL and NEXT are two each: forwards, then in the mirror.
ESTIMATE, FAVOUR, TIME, TAIL, NEXT, FIELDS = 0, 1, 2, 3, 5, 7
GENERATION = 20
"""The episodes between two selections among the worlds."""
_STANCE, _VERDICT, _EXPLORE = -3, -4, -5
_SHUNNED = -1e9


@dataclass(frozen=True)
class Critical(Scheme):
    choice: ChoiceName = "earliest"
    updates: bool = True
    mirror: bool = True
    focus: bool = True
    cooling: bool = True
    selection: bool = True
    stop_at_bound: bool = True
    x: tuple[float, ...] = (0.05, 1.0, 0.5, 0.3, 2.0, 2.0, 0.5, 0.125, 0.5, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0)

    name: ClassVar = "critical"
    notes: ClassVar = FIELDS - 1
    payments: ClassVar = "longest"

    def rules(self, span: float, contested: Flags) -> "Rules":
        return Rules(
            self.updates, self.mirror, self.focus, self.cooling, span, contested, np.array(self.x, float)
        )


class Rules(NamedTuple):
    """The settings as the kernels take them. A job is `contested` if several nodes can run it."""

    updates: bool
    mirror: bool
    focus: bool
    cooling: bool
    span: float
    contested: Flags
    x: Floats


def opening_notes(problem: Problem, worlds: int, seed: int) -> tuple[Floats, Flags]:
    """The first estimates, and which worlds start in the mirror. World 0 starts as HEFT does."""
    notes, mirrored = np.zeros((FIELDS, worlds, problem.jobs)), np.arange(worlds) % 2 == 1
    notes[TAIL], notes[TAIL + 1] = upward_ranks(problem), downward_ranks(problem)
    notes[ESTIMATE] = np.where(mirrored[:, None], notes[TAIL + 1], notes[TAIL])
    notes[ESTIMATE, 2:] *= np.random.default_rng(seed).uniform(0.95, 1.05, notes[ESTIMATE, 2:].shape)
    return notes, mirrored


def models(scheme: Critical, kept: Integers) -> Integers:
    """For each world, the one whose memory it goes on with: the worst eighth copy the best eighth."""
    model, by_merit = np.arange(len(kept)), np.argsort(kept, kind="stable")
    count = int(len(kept) * scheme.x[7])
    model[by_merit[len(kept) - count :]] = by_merit[:count]
    return model


@inlined
def take_stance(rules: Rules, stance: Any, episode: int, world: int) -> None:
    key, x = derive(stance.key, _STANCE), rules.x
    stance.thrift = 0.0 if episode == 1 and world < 2 else x[1] * (x[10] + uniform(key, 0))
    stance.loyalty = rules.span * x[2] * math.exp(x[4] * (2 * uniform(key, 1) - 1))


@inlined
def keeps(rules: Rules, key: int, episode: int, makespan: int, previous: int) -> bool:
    if episode > 1 and not rules.updates:
        return False
    x = rules.x
    heat = x[0] * rules.span if rules.cooling else 0.0
    if x[9] > 0:
        heat *= (1 + episode / x[9]) ** -x[11]
    return makespan - previous <= -heat * math.log(uniform(derive(key, _VERDICT), 0))


@inlined
def next_side(rules: Rules, mirrored: int) -> int:
    return 1 - mirrored if rules.mirror else 0


@inlined
def remember(
    notes: Floats, holder: Indices, books: Books, world: int, side: int, runs: Any, jobs: Any
) -> None:
    for job in range(len(runs)):
        holder[world, job] = notes[NEXT + 1 - side, world, job] = -1
    for job in jobs:
        holder[world, job] = runs[job].node
        notes[TIME, world, job] = runs[job].finish - runs[job].start
        notes[TAIL + side, world, job] = books.paid[world, job]
        notes[TAIL + 1 - side, world, job] = runs[job].finish
        follower = notes[NEXT + side, world, job] = books.follower[world, job]
        if follower >= 0:
            notes[NEXT + 1 - side, world, follower] = job


@inlined
def explore(
    rules: Rules, notes: Floats, holder: Indices, world: int, side: int, key: int, makespan: int
) -> None:
    key, x, jobs = derive(key, _EXPLORE), rules.x, notes.shape[2]
    tail, finish, time = notes[TAIL + side, world], notes[TAIL + 1 - side, world], notes[TIME, world]
    for job in range(jobs):
        notes[ESTIMATE, world, job], notes[FAVOUR, world, job] = tail[job], 1.0
    if uniform(key, 3) < x[12]:
        for job in range(jobs):
            notes[ESTIMATE, world, job] += rules.span * x[13] * uniform(key, 1000 + job)
    for turn in range(1 + int(uniform(key, 0) * x[5]) if rules.focus else 0):
        draw = derive(key, 10 + turn)
        moment = uniform(draw, 0) * makespan
        for job in range(jobs):
            covers = (finish[job] - time[job] <= moment) & (moment < finish[job])
            if covers & (tail[job] + finish[job] - time[job] == makespan) & (holder[world, job] >= 0):
                _loosen(rules, notes, world, side, job, draw, makespan)
    for turn in range(int(x[6] + uniform(key, 1)) if rules.focus else 3):
        draw = derive(key, 100 + turn)
        job = below(draw, 0, jobs)
        if rules.contested[job] and uniform(draw, 1) < 0.5:
            notes[FAVOUR, world, job] = _SHUNNED
        else:
            notes[ESTIMATE, world, job] += rules.span * 4 * (uniform(draw, 2) - 0.5)


@inlined
def _loosen(rules: Rules, notes: Floats, world: int, side: int, job: int, key: int, makespan: int) -> None:
    x = rules.x
    first, before = _block_end(notes, world, 1 - side, job, makespan)
    last, after = _block_end(notes, world, side, job, makespan)
    if rules.contested[job] and (first == last or uniform(key, 1) < x[8]):
        notes[FAVOUR, world, job] = _SHUNNED
        if uniform(key, 3) < x[14]:
            notes[ESTIMATE, world, job] += rules.span * x[15] * (uniform(key, 4) - 0.5)
        return
    if first == last:
        return
    if job == last or (job != first and uniform(key, 2) < x[3]):
        job, last = first, job
    elif job == first:
        last = job
        for _ in range(1 + below(key, 5, after)):
            last = int(notes[NEXT + side, world, last])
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
