"""Keeping a plant's list near the plan in force: taking a move back, and keeping ovens' loads together."""

from typing import Any

import numpy as np

from bidspan.protocols.draws import below
from bidspan.protocols.search.move_costs import NO_JOB, OldQueues, old_neighbour
from bidspan.protocols.search.plant.moves import BlockEditor, choose_node, shift_block
from bidspan.protocols.search.solutions import Solution
from bidspan.scenarios.support.arrays import Integers, signed
from bidspan.scenarios.support.compiled import called, kernel
from bidspan.scenarios.timing.blocks import Blocks, Listing
from bidspan.scenarios.timing.engine import FREE, Constraints
from bidspan.scenarios.timing.graph import Graph
from bidspan.scenarios.timing.placing import PLACED, earliest_times
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.problem import Problem


@called
def return_block(
    plant: Plant, blocks: Blocks, listing: Listing, editor: BlockEditor, old: OldQueues, key: int
) -> int:
    """Put one of the moved jobs between its old neighbours. Returns the first position concerned."""
    job = signed(old.moved[below(key, 0, old.moved_count[0])])
    node = signed(old.jobs[job].node)
    is_home = plant.modes[listing.choices[job].mode].node == node
    if plant.jobs[job].pin != FREE or not (is_home or choose_node(plant, listing, job, node)):
        return len(listing.order)
    listing.choices[job].delay = 0
    changed = editor.position[blocks.of_job[job]]
    for step in range(-1, 2, 2):
        other = old_neighbour(old, job, step)
        if other != NO_JOB:
            origin = editor.position[blocks.of_job[job]]
            target = editor.position[blocks.of_job[other]]
            if (origin - target) * step > 0:
                shift_block(editor, listing.order, origin, target)
                changed = min(changed, target)
    return int(changed)


def without_queues(plant: Plant) -> Plant:
    """The plant in which each job takes the first gap, even one ahead of a job that was planned before it."""
    jobs = plant.jobs.copy()
    jobs["queue"] = FREE
    return plant._replace(jobs=jobs)


def load_delays(problem: Problem, plant: Plant, solution: Solution) -> Integers:
    """For the first job of each of the solution's loads, how long it waits for the others; else 0."""
    delays = np.zeros(problem.jobs, np.int64)
    jobs = solution.order[plant.batch[solution.node[solution.order]] > 0]
    if not len(jobs):
        return delays
    runs = np.zeros(problem.jobs, PLACED)
    for name in ("node", "start", "finish"):
        runs[name] = getattr(solution, name)
    ready = np.zeros(problem.jobs, np.int64)
    _fill_ready(plant, problem.constraints, problem.graph, runs, ready)
    loads = np.column_stack((solution.node[jobs], solution.start[jobs]))
    _, first, load = np.unique(loads, axis=0, return_index=True, return_inverse=True)
    all_ready = np.zeros(len(first), np.int64)
    np.maximum.at(all_ready, load.ravel(), ready[jobs])
    delays[jobs[first]] = all_ready - ready[jobs[first]]
    return delays


@kernel
def _fill_ready(plant: Plant, constraints: Constraints, graph: Graph, runs: Any, ready: Integers) -> None:
    for job in range(len(runs)):
        ready[job], _ = earliest_times(plant, constraints, graph, runs, job, runs[job].node)
