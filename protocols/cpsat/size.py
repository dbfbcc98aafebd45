"""Whether a problem is small enough for CP-SAT, and how coarse its times must be to fit its integers.

The size of a model is counted in *terms*: the options, the pairs of options at the two ends of a transfer,
the pairs of jobs on a node with set-ups, and for each option the stretches of its calendar.
"""

from typing import NamedTuple

import numpy as np

from bidspan.protocols.cpsat.hours import Stretches, stretches_of
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.support.arrays import Flags, rows
from bidspan.scenarios.timing.engine import calendars_for
from bidspan.scenarios.timing.objectives import LATE, MAKESPAN
from bidspan.scenarios.timing.plans import has_calendars
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.setups import NONE

_LARGEST_SUM = 2**60
"""CP-SAT refuses a model in which a sum of variables could overflow 64 bits."""
_LARGEST_COST = 2**52
"""It reports its bound as a float, which is exact up to here."""


class TooLarge(InputError):
    """The model was not built."""


def too_many_terms(most_terms: int) -> TooLarge:
    return TooLarge(f"too large for CP-SAT: the model would have over {most_terms:,} terms")


class ModelSize(NamedTuple):
    terms: int
    hours: dict[int, Stretches]
    """By calendar, for those that are in use and have a break before the horizon."""


def measure(problem: Problem, frozen: Flags, horizon: int, most_terms: int) -> ModelSize:
    """Raises TooLarge as soon as the terms exceed `most_terms`."""
    constraints = problem.constraints
    option_job = rows(problem.options.start)
    is_open = ~frozen[option_job]
    job = option_job[is_open]
    node = problem.options.node[is_open]
    jobs_per_node = np.bincount(node, minlength=problem.nodes)
    setup_pairs = int((jobs_per_node[constraints.setups.table != NONE] ** 2).sum())
    terms = len(option_job) + _dependency_terms(problem) + setup_pairs
    if terms > most_terms:
        raise too_many_terms(most_terms)
    if not has_calendars(constraints.calendars):
        return ModelSize(terms, {})

    users = np.bincount(calendars_for(constraints, job, node), minlength=len(constraints.calendars.clocks))
    # A node's own calendar is needed for its set-ups, even if all its jobs follow other ones.
    users[: problem.nodes] = jobs_per_node
    hours = {}
    for calendar in np.flatnonzero(users).tolist():
        most_stretches = (most_terms - terms) // users[calendar] + 1
        stretches = stretches_of(constraints.calendars, calendar, horizon + 1, most_stretches)
        if stretches is None:
            raise too_many_terms(most_terms)
        terms += int(users[calendar]) * len(stretches.begin)
        if terms > most_terms:
            raise too_many_terms(most_terms)
        has_break = stretches.reading(horizon + 1) <= horizon
        if has_break:
            hours[calendar] = stretches
    return ModelSize(terms, hours)


def _dependency_terms(problem: Problem) -> int:
    edges = problem.graph.successors
    options_per_job = np.diff(problem.options.start)
    has_data = edges.load["data"] > 0
    terms = options_per_job[rows(edges.start)[has_data]]
    if len(problem.graph.pace) > 1:  # Where links differ, the delay depends on both nodes.
        terms = terms * options_per_job[edges.job[has_data]]
    return len(edges.job) + int(terms.sum())


def choose_step(problem: Problem, size: ModelSize, horizon: int, total_weight: int) -> int:
    """How many ticks the model counts as one, so that its numbers fit. That is nearly always 1.

    Raises TooLarge if a break would then begin or end within a step.
    """
    orders = problem.constraints.orders
    step = horizon * (size.terms + 3 * problem.jobs) // _LARGEST_SUM + 1
    if orders.objective not in (MAKESPAN, LATE):
        longest_delay = horizon - int(orders.terms["due"].min(initial=0))
        step = max(step, longest_delay * total_weight // _LARGEST_COST + 1)
    if not size.hours:
        return step

    # Very fine ticks divide a calendar's unit by a power of two, so such a step can still meet its edges.
    step = 1 << (step - 1).bit_length()
    for stretches in size.hours.values():
        edges = np.append(stretches.begin, stretches.end)
        if np.any(edges[edges <= horizon] % step):
            raise TooLarge("the times have too many digits for CP-SAT; round them")
    return step
