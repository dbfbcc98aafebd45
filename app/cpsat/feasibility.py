"""When the search has found no schedule: CP-SAT finds one, or names rules that conflict."""

from contextlib import suppress
from typing import Any

import numpy as np

from bidspan.cpsat.solver import Budget, run_solver
from bidspan.protocols.cpsat.horizon import feasible_horizon
from bidspan.protocols.cpsat.plant import PlantModel
from bidspan.protocols.cpsat.size import TooLarge
from bidspan.scenarios.conflicts.parts import suspect_parts
from bidspan.scenarios.model import wording
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan

MOST_TERMS = 100_000
"""Building a larger model would take most of a usual time limit."""


def feasible_plan(ticks: Ticks, broken: Plan, budget: Budget) -> Plan | None:
    """A plan that keeps every rule, or None if none is found in time. Raises ConflictError if none can exist.

    `broken` is the nearest that the search came.
    """
    # A conflict is usually among a few jobs, and is much quicker to prove without the others.
    for part in suspect_parts(ticks.scenario, ticks.to_units(broken.start), ticks.to_units(broken.finish)):
        part_ticks = Ticks(part)
        if part_ticks.problem.plant:
            _find(part_ticks, 0, budget.share(0.4))  # Only its ConflictError matters.
    return _find(ticks, broken.makespan, budget)


def _find(ticks: Ticks, likely_end: int, budget: Budget) -> Plan | None:
    """Short horizons make small models, but only the last one can prove that there is no schedule."""
    last = feasible_horizon(ticks)
    week = ticks.problem.plant.staff.week if ticks.problem.plant else 0
    likely_end = max(likely_end, int(ticks.problem.graph.release.max(initial=0)))
    horizon = min(last, 2 * likely_end + week) if week else last
    nothing_frozen = np.zeros(ticks.problem.jobs, np.bool_)
    with suppress(TooLarge):
        while not budget.is_spent():
            model = PlantModel(ticks, nothing_frozen, horizon, MOST_TERMS, switches=True)
            no_overflows = [~overflow for overflow in model.overflows]
            solver, status = _solve_with(model, [*model.rules.values(), *no_overflows], budget)
            if status in ("OPTIMAL", "FEASIBLE"):
                return model.plan(solver.value)
            if status != "INFEASIBLE":
                return None
            if horizon == last:
                # A schedule might need more spells than the model has, so the proof must allow overflows.
                if not no_overflows or _rules_conflict(model, list(model.rules), budget):
                    raise wording.conflict(_fewest_rules(model, budget))
                return None
            horizon = last
    return None


def _solve_with(model: PlantModel, literals: list[Any], budget: Budget) -> tuple[Any, str]:
    cp = model.cp.clone()
    cp.add_bool_and(literals)
    return run_solver(cp, budget)


def _rules_conflict(model: PlantModel, rules: list[str], budget: Budget) -> bool:
    """Whether CP-SAT proves that these rules cannot all hold, with the others switched off."""
    literals = [literal if words in rules else ~literal for words, literal in model.rules.items()]
    return not budget.is_spent() and _solve_with(model, literals, budget)[1] == "INFEASIBLE"


def _fewest_rules(model: PlantModel, budget: Budget) -> list[str]:
    """Leave out rules, many at first and then one at a time, as long as the rest still conflict."""
    rules = list(model.rules)
    size = len(rules)
    while size > 1:
        size = (size + 1) // 2
        for left_out in [rules[first : first + size] for first in range(0, len(rules), size)]:
            rest = [rule for rule in rules if rule not in left_out]
            if _rules_conflict(model, rest, budget.share(0.25)):
                rules = rest
    return [*rules, "and the jobs' times, releases, dependencies, set-ups, calendars and capacities"]
