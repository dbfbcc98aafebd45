"""Which plants have so few kinds of rule that a search of their own is faster than the list of blocks."""

from enum import Enum, auto

import numpy as np

from bidspan.scenarios.objective import Objective
from bidspan.scenarios.support.arrays import rows
from bidspan.scenarios.timing.delays import has_delays
from bidspan.scenarios.timing.engine import FREE
from bidspan.scenarios.timing.graph import NEVER
from bidspan.scenarios.timing.people import NOBODY
from bidspan.scenarios.timing.plans import has_calendars
from bidspan.scenarios.timing.plant import Plant
from bidspan.scenarios.timing.problem import Problem

MOST_RIGID_BLOCKS = 100
"""A step of `no_wait` takes time with the cube of their number."""


class FastPath(Enum):
    PAIRS = auto()
    """Each job takes one machine and one person: see `pairs`."""
    WAITS = auto()
    """Links and longest waits: see `reinsertion`."""
    NO_WAIT = auto()
    """The same where no job may wait or choose its node: see `no_wait`."""
    LOADS = auto()
    """Ovens and set-ups, under a sum objective: see `load_annealing`."""


def fast_path_of(problem: Problem) -> FastPath | None:
    plant = problem.plant
    if plant is None or _needs_list_of_blocks(problem, plant):
        return None
    by_person = plant.modes["person"] != NOBODY
    ties = plant.incoming.ties
    has_lags = has_delays(problem.graph.successors.load)
    if Objective(problem).kind.is_sum:
        is_simple = not (by_person.any() or len(ties) or has_lags)
        return FastPath.LOADS if is_simple and orders_end_with_one_job_each(problem) else None
    if plant.batch.any() or len(problem.constraints.setups.entries):
        return None
    if by_person.any():
        return FastPath.PAIRS if by_person.all() and not (len(ties) or has_lags) else None
    has_transfers = problem.graph.successors.load["data"].any() or ties["data"].any()
    shares_nodes = np.any(plant.jobs["same_node"] != np.arange(problem.jobs))
    if has_transfers or shares_nodes or ties["working"].any():
        return None
    if _has_few_rigid_blocks(problem, plant):
        return FastPath.NO_WAIT
    return FastPath.WAITS if np.any(ties["most"] < NEVER) else None


def _needs_list_of_blocks(problem: Problem, plant: Plant) -> bool:
    """No fast path knows calendars, capacities, crews, fixed jobs, or jobs that take no time."""
    constraints = problem.constraints
    return bool(
        has_calendars(constraints.calendars)
        or len(constraints.capacities.pools)
        or np.any(constraints.capacities.cores != 1)
        or len(plant.staff.skill)
        or np.any(plant.jobs["pin"] != FREE)
        or np.any(constraints.jobs["fixed_start"] != FREE)
        or constraints.jobs["setup_release"].any()
        or not plant.modes["time"].all()
    )


def _has_few_rigid_blocks(problem: Problem, plant: Plant) -> bool:
    ties = plant.incoming.ties
    has_no_choice = len(problem.options.node) == problem.jobs
    inputs = problem.graph.predecessors
    dependent_pairs = rows(inputs.start).astype(np.int64) * problem.jobs + inputs.job
    tied_pairs = rows(plant.incoming.first).astype(np.int64) * problem.jobs + ties["source"]
    is_rigid = bool(np.all(ties["least"] == ties["most"]) and np.isin(dependent_pairs, tied_pairs).all())
    first_jobs = np.count_nonzero(np.diff(plant.incoming.first) == 0)  # Each block has at least one.
    return has_no_choice and is_rigid and bool(first_jobs <= MOST_RIGID_BLOCKS)


def orders_end_with_one_job_each(problem: Problem) -> bool:
    orders = problem.constraints.orders
    return bool(np.all(np.diff(orders.start) <= 1)) and len(np.unique(orders.job)) == len(orders.job)
