"""Resources that jobs share, and hold from their start to their finish.

A job makes progress only while its node and all its resources are open.
"""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import Resources, ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key
from bidspan.scenarios.model.numbers import whole_numbers
from bidspan.scenarios.model.rules.calendars import (
    read_intervals,
    read_shifts,
    validate_calendars,
    written_intervals,
)
from bidspan.scenarios.model.rules.node_limits import own_resource_names
from bidspan.scenarios.support.arrays import rows
from bidspan.scenarios.support.names import Names


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    entries = reader.form.resources or []
    names = Names([str(entry.id) for entry in entries], "resource")
    needs = [own or {} for own in reader.job_values("needs")]
    if of_nodes := own_resource_names(nodes):
        needs = [{name: amount for name, amount in own.items() if name not in of_nodes} for own in needs]
    job = np.repeat(np.arange(len(needs), dtype=np.int32), list(map(len, needs)))
    needs_of = reader.of_job("the needs")
    resource = names.numbers(list(chain.from_iterable(needs)), lambda need: needs_of(job[need]))
    if not entries:
        return {}
    amount = whole_numbers(
        list(chain.from_iterable(map(dict.values, needs))),
        0,
        lambda need: f"{names.names[resource[need]]!r} in {needs_of(job[need])}",
    )
    capacity = whole_numbers(
        [entry.capacity for entry in entries], 0, lambda r: f"the capacity of resource {names.names[r]!r}"
    )
    kept = np.lexsort((resource, job))
    kept = kept[amount[kept] > 0]
    shifts = tuple(read_shifts(entry.shifts) for entry in entries)
    down = tuple(
        read_intervals(reader, entry.down, f"`down` of resource {str(entry.id)!r}") for entry in entries
    )
    resources = Resources(
        names.names,
        capacity,
        job[kept],
        resource[kept],
        amount[kept],
        shifts=shifts if any(own is not None for own in shifts) else None,
        down=down if any(map(len, down)) else None,
    )
    return {"resources": resources}


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    resources = scenario.resources
    if not resources:
        if not (scenario.has_nodes or scenario.commands or scenario.people):
            writer.lists["resources"] = []  # This is how a file says that it needs no nodes.
        return
    entries: list[dict[str, Any]] = [{"id": name} for name in resources.names]
    add_key(entries, "capacity", resources.capacity.tolist())
    if resources.shifts:
        add_key(entries, "shifts", [None if own is None else list(own) for own in resources.shifts])
    if resources.down:
        add_key(entries, "down", [written_intervals(writer, own) for own in resources.down])
    writer.lists["resources"] = entries
    needs = zip(resources.job.tolist(), resources.resource.tolist(), resources.amount.tolist(), strict=True)
    for job, resource, amount in needs:
        writer.jobs[job].setdefault("needs", {})[resources.names[resource]] = amount


def validate(scenario: ScenarioData) -> None:
    resources = scenario.resources
    if not resources:
        return
    too_much = resources.amount > resources.capacity[resources.resource]
    if too_much.any():
        need = too_much.argmax()
        job = scenario.jobs[resources.job[need]]
        resource = resources.resource[need]
        raise InputError(
            f"job {job!r} needs {resources.amount[need]} of resource {resources.names[resource]!r}, "
            f"whose capacity is {resources.capacity[resource]}"
        )
    validate_calendars(scenario, "resource", resources.names, resources.shifts, resources.down)
    if resources.shifts and scenario.jobs:
        _validate_common_hours(scenario, resources)


def _validate_common_hours(scenario: ScenarioData, resources: Resources) -> None:
    start, node, time = scenario.all_times()
    can_work = (scenario.longest_stretch[scenario.calendar_of(rows(start), node)] > 0) | (time == 0)
    possible = np.logical_or.reduceat(can_work, start[:-1])
    if not possible.all():
        job = possible.argmin()
        groups = scenario.resource_groups
        names = " and ".join(repr(resources.names[each]) for each in groups.resources[groups.of_job[job]])
        raise InputError(f"job {scenario.jobs[job]!r} can never run: its nodes share no shift with {names}")
