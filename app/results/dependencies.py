"""What a result keeps of its scenario's graph, so that a report needs no other file."""

import numpy as np

from bidspan.protocols.result_data import KeptDependencies
from bidspan.scenarios.arrays import Indices, Integers, grouped, rows
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import Graph, Plan
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.timing.delays import delays_between, loads_of

MOST_KEPT = 100_000


def kept_dependencies(scenario: Scenario, plan: Plan, schedule: list[Placement]) -> KeptDependencies | None:
    """The dependencies with their transfer times; None for a graph too large to be worth storing."""
    source, target, _ = scenario.dependencies
    if max(len(source), len(schedule)) > MOST_KEPT:
        return None
    place_of = {row.job: place for place, row in enumerate(schedule)}
    place = np.array([place_of[job] for job in scenario.jobs], np.int64)
    transfer = delays_between(scenario.pace, loads_of(scenario), plan.node[source], plan.node[target])
    return KeptDependencies(place[source].tolist(), place[target].tolist(), transfer.tolist())


def critical_path(graph: Graph, plan: Plan) -> list[int]:
    """Jobs up to the makespan, each starting just as the one before frees its node or delivers its data.

    The chain begins with a job that starts at its release. In a plan with needless waiting there may be no
    such chain; then it is the one that reaches back furthest.
    """
    if not len(plan.node):
        return []
    first, blocker = (array.tolist() for array in _blockers(graph, plan))
    released = (plan.start <= graph.release).tolist()
    stack = np.flatnonzero(plan.finish == plan.makespan).tolist()
    follower = dict.fromkeys(stack, -1)
    while stack:
        job = stack.pop()
        if released[job]:
            break
        for earlier in blocker[first[job] : first[job + 1]]:
            if earlier not in follower:
                follower[earlier] = job
                stack.append(earlier)
    else:
        reached = np.fromiter(follower, np.int64)
        job = int(reached[plan.start[reached].argmin()])
    path = []
    while job >= 0:
        path.append(job)
        job = follower[job]
    return path


def _blockers(graph: Graph, plan: Plan) -> tuple[Integers, Indices]:
    """Per job, as offsets and entries: the jobs whose node or data it gets just as it starts."""
    source, target = graph.predecessors.job, rows(graph.predecessors.start)
    wait = delays_between(graph.pace, graph.predecessors.load, plan.node[source], plan.node[target])
    by_data = plan.finish[source] + (wait + 0.5).astype(np.int64) >= plan.start[target]
    # The sort is stable, so jobs of no length at one moment stay in topological order.
    queue = graph.order[np.lexsort([column[graph.order] for column in (plan.finish, plan.start, plan.node)])]
    ahead, behind = queue[:-1], queue[1:]
    by_node = (plan.node[ahead] == plan.node[behind]) & (plan.finish[ahead] == plan.start[behind])
    first, order = grouped(np.concatenate([behind[by_node], target[by_data]]), len(plan.node))
    return first, np.concatenate([ahead[by_node], source[by_data]])[order]
