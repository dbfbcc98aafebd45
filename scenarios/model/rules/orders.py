"""Orders, releases, due dates and weights, and the choice of an objective."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import NONE, ListedOrders, ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader, optional_numbers
from bidspan.scenarios.model.form_writer import (
    FormWriter,
    add_key,
    finite_numbers,
    optional_names,
    plain_numbers,
)
from bidspan.scenarios.model.numbers import require_amounts, require_moments
from bidspan.scenarios.model.objectives import OBJECTIVES
from bidspan.scenarios.support.arrays import Floats
from bidspan.scenarios.support.names import Names


def read(reader: FormReader, _nodes: Sequence[Node]) -> dict[str, Any]:
    orders = _read_orders(reader)
    fields: dict[str, Any] = {
        "orders": orders,
        "release": _read_releases(reader, orders),
        "chosen_objective": reader.form.objective,
    }
    if due := reader.job_values("due"):
        fields["due"] = reader.moments(due, np.inf, reader.of_job("the due date"), due=True)
    if weights := reader.job_values("weight"):
        fields["weight"] = np.array(weights, np.float64)
    return fields


def _read_orders(reader: FormReader) -> ListedOrders | None:
    entries = reader.form.orders or []
    names = Names([str(entry.id) for entry in entries], "order")
    of_job = np.full(len(reader.form.jobs), NONE, np.int32)
    if wanted := reader.job_values("order"):
        of_job = optional_numbers(names, wanted, reader.of_job("the order"))
    if not entries:
        return None
    release = reader.moments(
        [entry.release for entry in entries], 0.0, lambda o: f"the release of order {names.names[o]!r}"
    )
    due = reader.moments(
        [entry.due for entry in entries],
        np.inf,
        lambda o: f"the due date of order {names.names[o]!r}",
        due=True,
    )
    weight = np.array([1.0 if entry.weight is None else entry.weight for entry in entries])
    return ListedOrders(names.names, release, due, weight, of_job)


def _read_releases(reader: FormReader, orders: ListedOrders | None) -> Floats:
    """No job is released before its order. A date before `start` means from the start."""
    release = np.zeros(len(reader.form.jobs))
    if given := reader.job_values("release"):
        release = reader.moments(given, 0.0, reader.of_job("the release"))
        is_date = np.array([isinstance(moment, str) for moment in given])
        release[is_date & (release < 0)] = 0
    if orders:  # A negative number stays, so that validation can name it.
        release = np.where(release < 0, release, np.maximum(release, _inherited_releases(orders)))
    return release


def _inherited_releases(orders: ListedOrders) -> Floats:
    """For each job its order's release, or 0 if it has no order."""
    return np.where(orders.of_job == NONE, 0, orders.release[orders.of_job])


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.chosen_objective:
        writer.top["objective"] = scenario.chosen_objective
    inherited = np.zeros(len(scenario.jobs))
    if orders := scenario.orders:
        entries: list[dict[str, Any]] = [{"id": name} for name in orders.names]
        add_key(entries, "release", writer.moments(orders.release, orders.release != 0))
        add_key(entries, "due", writer.moments(orders.due, orders.due < np.inf))
        add_key(entries, "weight", plain_numbers(orders.weight), default=1)
        writer.lists["orders"] = entries
        add_key(writer.jobs, "order", optional_names(orders.names, orders.of_job))
        inherited = np.maximum(_inherited_releases(orders), 0)
    add_key(writer.jobs, "release", writer.moments(scenario.release, scenario.release != inherited))
    if scenario.due is not None:
        add_key(writer.jobs, "due", writer.moments(scenario.due, scenario.due < np.inf))
    if scenario.weight is not None:
        add_key(writer.jobs, "weight", finite_numbers(scenario.weight))


def validate(scenario: ScenarioData) -> None:
    jobs = scenario.jobs
    if scenario.due is not None:
        require_moments(scenario.due, lambda j: f"the due date of job {jobs[j]!r}", never=True)
    if scenario.weight is not None:
        given = np.nan_to_num(scenario.weight, posinf=np.inf)
        require_amounts(given, lambda j: f"the weight of job {jobs[j]!r}")
    if orders := scenario.orders:
        require_amounts(orders.weight, lambda o: f"the weight of order {orders.names[o]!r}")
        require_moments(orders.release, lambda o: f"the release of order {orders.names[o]!r}")
        require_moments(orders.due, lambda o: f"the due date of order {orders.names[o]!r}", never=True)
        early = scenario.release < _inherited_releases(orders)
        if early.any():
            raise InputError(f"job {jobs[early.argmax()]!r} is released before its order")
    if scenario.objective not in OBJECTIVES:
        raise InputError(f"unknown objective {scenario.objective!r}; choose from {', '.join(OBJECTIVES)}")
    if OBJECTIVES[scenario.objective].needs_due_dates and not scenario.has_due_dates:
        raise InputError(f"the objective {scenario.objective!r} needs due dates, and no order or job has one")
