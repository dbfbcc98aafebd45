"""Min-min (Ibarra and Kim 1977): of all ready jobs and all nodes, take the pair that finishes first.

Finishes never decrease, so no idle gap can be used, and two heaps per node find the pair without a scan:
options whose data is still under way, by their finish, and options that wait for the node, by their time.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.baselines.dispatching import MINMIN, DispatchRule, dispatch
from bidspan.protocols.baselines.heaps import Heaps, new_heaps, pop, push, top
from bidspan.protocols.baselines.ranks import mean_times
from bidspan.scenarios.support.arrays import Indices, Integers, rows, signed
from bidspan.scenarios.support.compiled import inlined, kernel
from bidspan.scenarios.timing.graph import Graph, Options, Plan
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.timeline import RUN, as_plan, inputs_ready, usual_ready


class _Candidates(NamedTuple):
    """`waiting` counts each job's unplaced predecessors, and is -1 once the job itself is placed."""

    under_way: Heaps
    arrived: Heaps
    free: Integers
    job_of: Indices
    waiting: Integers


def minmin(problem: Problem) -> Plan:
    if not problem.plain:
        return dispatch(problem, DispatchRule(MINMIN, -(problem.graph.release + mean_times(problem))))
    graph = problem.graph
    options = problem.options
    nodes = problem.nodes
    room = np.bincount(options.node, minlength=nodes)
    waiting = np.diff(graph.predecessors.start)
    candidates = _Candidates(
        new_heaps(room), new_heaps(room), np.zeros(nodes, np.int64), rows(options.start), waiting
    )
    runs = np.zeros(problem.jobs, RUN)
    _place_all(graph, options, candidates, runs)
    return as_plan(runs)


@kernel
def _place_all(graph: Graph, options: Options, candidates: _Candidates, runs: Any) -> None:
    for job in range(len(runs)):
        if not candidates.waiting[job]:
            _enqueue(graph, options, candidates, runs, job)
    for _ in range(len(runs)):
        finish = np.inf
        option = 0
        for node in range(len(candidates.free)):
            node_finish, node_option = _first_to_finish(options, candidates, node)
            if node_finish < finish or (node_finish == finish and node_option < option):
                finish = node_finish
                option = node_option
        job = candidates.job_of[option]
        node = options.node[option]
        runs[job].node = node
        runs[job].start = finish - options.time[option]
        runs[job].finish = finish
        candidates.free[node] = finish
        candidates.waiting[job] = -1
        for edge in range(graph.successors.start[job], graph.successors.start[job + 1]):
            successor = signed(graph.successors.job[edge])
            candidates.waiting[successor] -= 1
            if not candidates.waiting[successor]:
                _enqueue(graph, options, candidates, runs, successor)


@inlined
def _enqueue(graph: Graph, options: Options, candidates: _Candidates, runs: Any, job: int) -> None:
    inputs = graph.predecessors
    pace = graph.pace
    release = graph.release[job]
    usual, spared = usual_ready(inputs, pace, runs, job, release)
    for option in range(options.start[job], options.start[job + 1]):
        node = signed(options.node[option])
        ready = usual
        if node == spared or len(pace) > 1:
            ready = inputs_ready(inputs, pace, runs, job, node, release)
        push(candidates.under_way, node, float(ready + options.time[option]), option)


@inlined
def _first_to_finish(options: Options, candidates: _Candidates, node: int) -> tuple[float, int]:
    under_way, arrived, free, job_of, waiting = candidates
    finish = np.inf
    option = 0
    while under_way.size[node]:
        head_finish = top(under_way, node).key
        head = top(under_way, node).value
        if waiting[job_of[head]] == 0 and head_finish - options.time[head] > free[node]:
            finish = head_finish
            option = head
            break
        pop(under_way, node)
        if waiting[job_of[head]] == 0:
            push(arrived, node, float(options.time[head]), head)
    while arrived.size[node] and waiting[job_of[top(arrived, node).value]] < 0:
        pop(arrived, node)
    if arrived.size[node] and free[node] + top(arrived, node).key <= finish:
        return free[node] + top(arrived, node).key, top(arrived, node).value
    return finish, option
