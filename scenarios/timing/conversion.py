"""A scenario as a problem in ticks."""

from typing import Any

import numpy as np

from bidspan.scenarios.model.data import NONE, ScenarioData
from bidspan.scenarios.model.features import is_constrained
from bidspan.scenarios.support.arrays import Floats, Indices, Integers, Loads, grouped, rows
from bidspan.scenarios.timing.calendars import Calendars, new_calendars
from bidspan.scenarios.timing.capacities import Capacities, new_capacities
from bidspan.scenarios.timing.delays import loads_of
from bidspan.scenarios.timing.engine import Constraints, new_job_rules
from bidspan.scenarios.timing.graph import Edges, Graph, Options
from bidspan.scenarios.timing.objectives import Orders, new_orders
from bidspan.scenarios.timing.plant_conversion import pinned_ticks, plant_of, shorten_to_shifts, week_in_ticks
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.rounding import Rounding
from bidspan.scenarios.timing.setups import Setups, new_setups


def problem_of(scenario: ScenarioData, origin: float, release: Floats, rounding: Rounding) -> Problem:
    """The problem whose tick 0 is the `origin`, from which `release` is counted already.

    Calendars and a first set-up count from time 0, so with those the origin must be 0.
    """
    graph = _graph(scenario, release, rounding)
    pause = np.ones(len(scenario.jobs), np.bool_) if scenario.pause is None else scenario.pause
    constraints = Constraints(
        calendars=_calendars(scenario, rounding),
        setups=_setups(scenario, rounding),
        capacities=_capacities(scenario),
        orders=_orders(scenario, graph, origin, rounding),
        jobs=new_job_rules(pause, scenario.resource_groups.of_job * len(scenario.nodes)),
    )
    options = _options(scenario, constraints, rounding)
    plant = plant_of(scenario, constraints, options, rounding) if scenario.jobs else None
    return Problem(graph, options, len(scenario.nodes), constraints, not is_constrained(scenario), plant)


def _graph(scenario: ScenarioData, release: Floats, rounding: Rounding) -> Graph:
    source, target, data = scenario.dependencies
    loads = loads_of(scenario, rounding.per_unit)
    if rounding.lenient and scenario.lag is not None:
        loads["lag"] = rounding.down(scenario.lag)
    loads["lag"] += rounding.transfer_correction(data)
    jobs = len(scenario.jobs)
    return Graph(
        predecessors=_edges(target, source, loads, jobs),
        successors=_edges(source, target, loads, jobs),
        release=np.maximum(rounding.down(release), pinned_ticks(scenario, rounding)),
        order=scenario.order,
        pace=scenario.pace,
    )


def _edges(owner: Indices, other: Indices, loads: Loads, jobs: int) -> Edges:
    start, order = grouped(owner, jobs)
    return Edges(start, other[order], loads[order])


def _options(scenario: ScenarioData, constraints: Constraints, rounding: Rounding) -> Options:
    start, node, time = scenario.usable_times()
    ticks = rounding.down(time)
    ticks[(ticks == 0) & (time > 0)] = 1
    if scenario.pause is not None:
        shorten_to_shifts(scenario, constraints, rows(start), node, ticks)
    return Options(start, node, ticks)


def _calendars(scenario: ScenarioData, rounding: Rounding) -> Calendars:
    nearest = Rounding(rounding.per_unit)  # Shifts are whole ticks on every scale.
    week = week_in_ticks(scenario, rounding)
    weekly = [None if each.weekly is None else nearest.down(each.weekly) for each in scenario.calendars]
    down = [_down_in_ticks(each.down, rounding) for each in scenario.calendars]
    overtime = [
        np.column_stack((rounding.down(each.overtime[:, 0]), rounding.up(each.overtime[:, 1])))
        for each in scenario.calendars
        if scenario.has_shifts
    ]
    return new_calendars(week, weekly, down, _rounding_error(scenario, rounding), overtime)


def _down_in_ticks(down: Floats, rounding: Rounding) -> Integers:
    if not len(down):
        return np.zeros((0, 2), np.int64)
    return np.column_stack((rounding.up(down[:, 0]), rounding.down(down[:, 1])))


def _rounding_error(scenario: ScenarioData, rounding: Rounding) -> int:
    """How many ticks too early a job may be ready. It is never taken to be more than a sliver of a job."""
    if not rounding.lenient:
        return 0
    # Each job on the way may have lost a tick to its time, its set-up, a lag and a transfer.
    return int(min(4 * (len(scenario.jobs) + 1), 1e-3 * scenario.shortest_time * rounding.per_unit))


def _setups(scenario: ScenarioData, rounding: Rounding) -> Setups:
    families = scenario.families
    setups = scenario.setups
    if not (families and setups):
        of_node = np.full(len(scenario.nodes), NONE, np.int32)
        of_job = np.full(len(scenario.jobs), NONE, np.int32)
        return new_setups(of_node, of_node, of_job, [])
    tables: list[Any] = [
        np.column_stack((table.before, table.after, rounding.down(table.time))) for table in setups.tables
    ]
    return new_setups(setups.of_node, families.of_node, families.of_job, tables)


def _capacities(scenario: ScenarioData) -> Capacities:
    cores = np.ones(len(scenario.nodes), np.int64) if scenario.cores is None else scenario.cores
    job_cores = np.ones(len(scenario.jobs), np.int64) if scenario.job_cores is None else scenario.job_cores
    resources = scenario.resources
    if not resources:
        return new_capacities(cores, job_cores, np.zeros(0, np.int64), np.zeros((0, 3), np.int64))
    needs = np.column_stack((resources.job, resources.resource, resources.amount)).astype(np.int64)
    return new_capacities(cores, job_cores, resources.capacity, needs)


def _orders(scenario: ScenarioData, graph: Graph, origin: float, rounding: Rounding) -> Orders:
    orders = scenario.all_orders
    release = rounding.up(orders.release - origin)
    due = rounding.up(orders.due - origin)
    return new_orders(scenario.objective, graph, release, due, orders.weight, orders.members)
