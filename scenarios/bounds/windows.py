"""Heads and tails under calendars and set-ups, and with jobs that are fixed in the past."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.scenarios.bounds.paths import SEVERAL_NODES, JobFacts, heads_and_tails
from bidspan.scenarios.support.arrays import Integers, rows, signed
from bidspan.scenarios.support.compiled import kernel
from bidspan.scenarios.timing.calendars import Calendars, work_from
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.engine import FREE, set_up_by
from bidspan.scenarios.timing.graph import NEVER, Graph, Options
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import NONE

_MOMENT_ZERO = signed(0)


class Windows(NamedTuple):
    """The arrays go by job."""

    head: Integers
    soonest_finish: Integers
    tail: Integers
    longest_path: int


def windows_of(problem: Problem, jobs: JobFacts) -> Windows:
    constraints = problem.constraints
    is_fixed = constraints.jobs["fixed_start"] != FREE
    if is_fixed.any():  # The past need not have kept to the rules, so no path is followed through it.
        head = problem.graph.release.copy()
        tail = np.where(is_fixed, 0, heads_and_tails(problem, jobs, in_turn=False).tail)
        longest = 0
    else:
        single_cores = bool((constraints.capacities.cores == 1).all())
        head, tail, longest = heads_and_tails(problem, jobs, in_turn=single_cores)

    soonest_finish = np.zeros_like(head)
    setups = first_setups(problem)
    _raise_heads(
        problem.graph,
        problem.options,
        jobs,
        constraints.calendars,
        constraints.jobs,
        setups,
        head,
        soonest_finish,
    )
    return Windows(head, soonest_finish, tail, max(longest, int((soonest_finish + tail).max())))


@kernel
def _raise_heads(
    graph: Graph,
    options: Options,
    jobs: JobFacts,
    calendars: Calendars,
    rules: Any,
    setups: Integers,
    head: Integers,
    soonest_finish: Integers,
) -> None:
    """Time each job as if it had the nodes to itself, within their working hours."""
    inputs = graph.predecessors
    for job in graph.order:
        if rules[job].fixed_start != FREE:
            head[job] = rules[job].fixed_start
            soonest_finish[job] = rules[job].fixed_finish
            continue

        ready = head[job]
        for edge in range(inputs.start[job], inputs.start[job + 1]):
            source = inputs.job[edge]
            sender = signed(jobs.only_node[source])
            receiver = signed(jobs.only_node[job])
            if sender == SEVERAL_NODES or receiver == SEVERAL_NODES:
                receiver = sender  # They may share a node, so only the lag is sure.
            ready = max(
                ready, soonest_finish[source] + delay(graph.pace, inputs.load[edge], sender, receiver)
            )

        head[job] = NEVER
        soonest_finish[job] = NEVER
        may_pause = rules[job].pause != 0
        for option in range(options.start[job], options.start[job + 1]):
            node = signed(options.node[option])
            set_up = set_up_by(calendars, node, _MOMENT_ZERO, _MOMENT_ZERO, setups[option])
            start, finish = work_from(calendars, node, max(ready, set_up), options.time[option], may_pause)
            head[job] = min(head[job], start)
            soonest_finish[job] = min(soonest_finish[job], finish)


def first_setups(problem: Problem, *, even_without_initial_family: bool = False) -> Integers:
    """By option, the shortest set-up by which its node can come to the job's family for the first time.

    That is 0 on a node that can run a job without a family, since no set-up follows such a job. It is also 0
    on a node that begins without a family, unless the caller allows for that node's one free set-up itself.
    """
    setups = problem.constraints.setups
    node = problem.options.node
    has_past = (problem.constraints.jobs["fixed_start"] != FREE).any()
    if not setups.full.size or has_past:
        return np.zeros(len(node), np.int64)

    occurs = np.zeros(setups.families + 1, np.bool_)  # The spare last entry takes the index NONE.
    occurs[setups.family] = True
    occurs[setups.initial] = True
    can_precede = occurs[:-1, None] & ~np.eye(setups.families, dtype=np.bool_)
    shortest = setups.full.min(axis=1, where=can_precede, initial=NEVER)  # By table and family.
    shortest[shortest == NEVER] = 0

    family = setups.family[rows(problem.options.start)]
    node_needs_none = setups.table == NONE
    if not even_without_initial_family:
        node_needs_none |= setups.initial == NONE
    node_needs_none[node[family == NONE]] = True
    needs_none = node_needs_none[node] | (family == setups.initial[node])
    return np.where(needs_none, 0, shortest[setups.table[node], family])
