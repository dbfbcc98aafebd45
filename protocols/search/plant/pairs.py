"""Annealing by sweeps where each job takes a pair of one machine and one person, and nothing else matters.

This is a fast path beside the list of blocks, on the idea of `search.annealing`. A sweep passes the jobs in
order of time. Behind it the finishes are fresh, and ahead of it the last sweep's tails still hold, so the
longest path through a job is known at once for any mode. The next sweep runs with time reversed.

Machines and people are both *holders*, numbered in one series. A holder's *front* is the last job that the
sweep has passed on it. A job may overtake a front for which nothing waits yet.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import derive
from bidspan.protocols.search.lists.annealing import Energy
from bidspan.protocols.search.metropolis import allowed_rise_from_bits
from bidspan.protocols.search.plant.schedule_rows import MODE, START
from bidspan.scenarios.support.arrays import Integers, offsets, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import NEVER, Edges, Graph
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.problem import Problem

_PEOPLE_TRIED = 3
_PAIR = np.dtype([("machine", "u4"), ("person", "u4"), ("time", "i8"), ("mode", "i8")])
_JOB = np.dtype(
    [
        ("finish", "i8"),
        ("tail", "i8"),  # The longest path from its start on: its finish in the last sweep.
        ("rest", "i8"),  # The longest of its successors' tails.
        ("time", "i8"),
        ("pair", "u4"),
        ("machine", "u4"),
        ("person", "u4"),
        ("awaited", "u4"),  # Whether a job that the sweep has passed waits for it.
        ("before_on_machine", "u4"),
        ("before_with_person", "u4"),
    ]
)
_HOLDER = np.dtype([("front", "u4"), ("upcoming", "u4")])


class Pairs(NamedTuple):
    """Option o has `pairs[first_pair[o] : first_pair[o + 1]]`, the quickest first.

    `jobs` ends with a spare record of length 0, which stands for no job. `order` is that of the next sweep.
    """

    first_option: Integers
    first_pair: Integers
    pairs: Any
    pair_of_mode: Integers
    jobs: Any
    holders: Any
    order: Integers


def new_pairs(problem: Problem, plant: Plant) -> Pairs:
    modes = plant.modes
    by_time = np.lexsort((modes["time"], modes["option"]))
    pairs = np.zeros(len(modes), _PAIR)
    pairs["machine"] = modes["node"][by_time]
    pairs["person"] = problem.nodes + modes["person"][by_time]
    pairs["time"] = modes["time"][by_time]
    pairs["mode"] = by_time
    return Pairs(
        first_option=problem.options.start,
        first_pair=offsets(np.bincount(modes["option"], minlength=len(problem.options.node))),
        pairs=pairs,
        pair_of_mode=np.argsort(by_time),
        jobs=np.zeros(problem.jobs + 1, _JOB),
        holders=np.zeros(problem.nodes + plant.staff.people, _HOLDER),
        order=np.zeros(problem.jobs, np.int64),
    )


@kernel
def anneal_pairs(
    state: Pairs, graph: Graph, weights: Energy, sweeps: int, key: int, best: Integers, last: Integers
) -> int:
    """Sweep to and fro from the schedule `last`, and return the number of sweeps, which is even.

    `best` and `last` have a row of modes and one of starts. Both are overwritten. At first, `state.order`
    must have the jobs by falling start.
    """
    jobs = state.jobs
    for job in range(len(state.order)):
        _assign(jobs[job], state.pairs, state.pair_of_mode[last[MODE, job]])
        jobs[job].finish = -last[START, job]  # So the first sweep takes the jobs by start.
    shortest = NEVER
    temperature = weights.temperature
    sweep = -1  # This one only times the schedule.
    while True:
        forwards = sweep & 1 == 1
        _sort_latest_first(state)
        makespan = _sweep(
            state, graph, forwards, sweep >= 0, temperature, weights.time_weight, derive(key, sweep)
        )
        sweep += 1
        temperature *= weights.cooling
        if forwards:
            if makespan < shortest:
                shortest = makespan
                _write(state, best)
            if sweep >= sweeps or shortest <= weights.goal_makespan:
                _write(state, last)
                return sweep


@inlined
def _sweep(
    state: Pairs, graph: Graph, forwards: bool, moving: bool, temperature: float, time_weight: float, key: int
) -> int:
    """Try a move for each job, if `moving`, and time it. Returns the latest finish."""
    jobs = state.jobs
    holders = state.holders
    nobody = len(jobs) - 1
    inputs: Edges = graph.predecessors if forwards else graph.successors
    outputs: Edges = graph.successors if forwards else graph.predecessors
    for holder in holders:
        holder.upcoming = holder.front if moving else nobody
        holder.front = nobody
    for record in jobs:
        record.tail = record.finish
    for number in state.order:
        number = unsigned(number)
        job = jobs[number]
        # Those that came before it in the last sweep now come after it.
        if moving:
            holders[job.machine].upcoming = job.before_on_machine
            holders[job.person].upcoming = job.before_with_person
        ready = graph.release[number] if forwards else 0
        rest = 0 if forwards else graph.release[number]
        for edge in range(unsigned(inputs.start[number]), unsigned(inputs.start[number + unsigned(1)])):
            source = jobs[unsigned(inputs.job[edge])]
            ready = max(ready, source.finish)
            source.awaited = True
        for edge in range(unsigned(outputs.start[number]), unsigned(outputs.start[number + unsigned(1)])):
            rest = max(rest, jobs[unsigned(outputs.job[edge])].tail)
        job.rest = rest
        job.awaited = False
        overtakes = False
        if moving:
            overtakes = _try_move(
                state, signed(number), ready, temperature, time_weight, derive(key, signed(number))
            )
        _append(state, signed(number), ready, overtakes)
    makespan = 0
    for holder in holders:
        makespan = max(makespan, jobs[holder.front].finish)
    return makespan


@inlined
def _try_move(
    state: Pairs, number: int, ready: int, temperature: float, time_weight: float, draw: int
) -> bool:
    """Try a few people on a random machine, and take the best if the Metropolis rule accepts it.

    Returns whether the job is to overtake the fronts.
    """
    job = state.jobs[unsigned(number)]
    staying, _ = _paths(state, job, state.pairs[job.pair], ready)
    lowest = staying + time_weight * job.time + allowed_rise_from_bits(temperature, draw)
    first_option = state.first_option[number]
    option = first_option + ((((draw >> 10) & 1023) * (state.first_option[number + 1] - first_option)) >> 10)
    first = state.first_pair[unsigned(option)]
    people = state.first_pair[unsigned(option + 1)] - first
    chosen = signed(job.pair)
    overtakes = False
    for attempt in range(_PEOPLE_TRIED + 1):
        bits = draw >> (20 + 14 * attempt)
        skewed = (bits & 127) * ((bits >> 7) & 127)  # A product of two draws favours the quick people.
        candidate = first + ((skewed * people) >> 14) if attempt < _PEOPLE_TRIED else signed(job.pair)
        pair = state.pairs[unsigned(candidate)]
        behind, ahead = _paths(state, job, pair, ready)
        if candidate == job.pair:
            behind = NEVER
        cost = min(behind, ahead) + time_weight * pair.time
        if cost < lowest:
            lowest = cost
            chosen = candidate
            overtakes = ahead < behind
    _assign(job, state.pairs, chosen)
    return overtakes


@inlined
def _paths(state: Pairs, job: Any, pair: Any, ready: int) -> tuple[int, int]:
    """The longest path through the job behind the pair's fronts, and ahead of those that it may overtake."""
    jobs = state.jobs
    machine = state.holders[pair.machine]
    person = state.holders[pair.person]
    on_machine = jobs[machine.front]
    with_person = jobs[person.front]
    rest = max(job.rest, jobs[machine.upcoming].tail, jobs[person.upcoming].tail)
    start = max(ready, on_machine.finish, with_person.finish)
    behind = start + pair.time + rest
    machine_free = on_machine.finish
    person_free = with_person.finish
    if _may_overtake(on_machine, ready):
        machine_free = jobs[on_machine.before_on_machine].finish
        rest = max(rest, _tail_now(state, on_machine))
    if _may_overtake(with_person, ready):
        person_free = jobs[with_person.before_with_person].finish
        rest = max(rest, _tail_now(state, with_person))
    sooner = max(ready, machine_free, person_free)
    return behind, sooner + pair.time + rest if sooner < start else NEVER


@inlined
def _may_overtake(front: Any, ready: int) -> bool:
    return bool(not front.awaited and front.finish > ready)


@inlined
def _tail_now(state: Pairs, front: Any) -> int:
    on_machine = state.jobs[state.holders[front.machine].upcoming].tail
    with_person = state.jobs[state.holders[front.person].upcoming].tail
    return int(front.time + max(front.rest, on_machine, with_person))


@inlined
def _append(state: Pairs, number: int, ready: int, overtakes: bool) -> None:
    """Queue and time the job, behind the fronts or else ahead of those that it may overtake."""
    jobs = state.jobs
    job = jobs[unsigned(number)]
    machine = state.holders[job.machine]
    person = state.holders[job.person]
    on_machine = jobs[machine.front]
    with_person = jobs[person.front]
    passes_on_machine = overtakes and _may_overtake(on_machine, ready)
    passes_with_person = overtakes and _may_overtake(with_person, ready)
    if passes_on_machine:
        job.before_on_machine = on_machine.before_on_machine
        on_machine.before_on_machine = number
    else:
        job.before_on_machine = machine.front
        machine.front = number
        on_machine.awaited = True
    if passes_with_person:
        job.before_with_person = with_person.before_with_person
        with_person.before_with_person = number
    else:
        job.before_with_person = person.front
        person.front = number
        with_person.awaited = True
    job.finish = (
        max(ready, jobs[job.before_on_machine].finish, jobs[job.before_with_person].finish) + job.time
    )
    job.awaited = overtakes
    if passes_on_machine:
        on_machine.finish = max(on_machine.finish, job.finish + on_machine.time)
    if passes_with_person:
        with_person.finish = max(with_person.finish, job.finish + with_person.time)


@inlined
def _assign(job: Any, pairs: Any, number: int) -> None:
    pair = pairs[unsigned(number)]
    job.pair = number
    job.machine = pair.machine
    job.person = pair.person
    job.time = pair.time


@inlined
def _sort_latest_first(state: Pairs) -> None:
    """Reverse the order, which leaves little for an insertion sort to do."""
    order = state.order
    for place in range(len(order) >> 1):
        order[place], order[len(order) - 1 - place] = order[len(order) - 1 - place], order[place]
    for place in range(1, len(order)):
        job = order[place]
        finish = state.jobs[unsigned(job)].finish
        hole = place
        while hole and state.jobs[unsigned(order[unsigned(hole - 1)])].finish < finish:
            order[unsigned(hole)] = order[unsigned(hole - 1)]
            hole -= 1
        order[unsigned(hole)] = job


@inlined
def _write(state: Pairs, schedule: Integers) -> None:
    for number in range(len(state.order)):
        job = state.jobs[number]
        schedule[MODE, number] = state.pairs[job.pair].mode
        schedule[START, number] = job.finish - job.time
