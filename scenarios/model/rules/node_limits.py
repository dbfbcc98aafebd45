"""What a node has besides its cores: memory, and resources of its own, such as GPUs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import NodeResources, ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key, finite_numbers, plain_numbers
from bidspan.scenarios.model.numbers import require_amounts, whole_numbers
from bidspan.scenarios.support.arrays import Integers, rows
from bidspan.scenarios.support.names import Place

MOST_MEMORY = 1e6
"""In GB. More than that was meant in another unit."""


def own_resource_names(nodes: Sequence[Node]) -> list[str]:
    return sorted({name for node in nodes for name in node.resources or ()})


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if any(node.memory is not None for node in nodes):
        fields["memory"] = np.array([np.inf if node.memory is None else node.memory for node in nodes])
    if of_job := reader.job_values("memory"):
        fields["job_memory"] = np.array([0.0 if memory is None else memory for memory in of_job])
    if names := own_resource_names(nodes):
        capacity = _table([node.resources for node in nodes], names, lambda n: f"node {str(nodes[n].id)!r}")
        needs = _table([job.needs for job in reader.form.jobs], names, reader.of_job("the needs"))
        fields["node_resources"] = NodeResources(tuple(names), capacity, needs)
    return fields


def _table(entries: list[dict[str, float] | None], names: list[str], describe: Place) -> Integers:
    """A row for each entry, and a column for each name."""
    amounts = [(entry or {}).get(name) for entry in entries for name in names]
    table = whole_numbers(amounts, 0, lambda i: f"{names[i % len(names)]!r} in {describe(i // len(names))}")
    return table.reshape(len(entries), len(names))


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.memory is not None:
        add_key(writer.nodes, "memory", finite_numbers(scenario.memory))
    if scenario.job_memory is not None:
        add_key(writer.jobs, "memory", plain_numbers(scenario.job_memory), default=0)
    if own := scenario.node_resources:
        add_key(
            writer.nodes,
            "resources",
            (dict(zip(own.names, row, strict=True)) for row in own.capacity.tolist()),
        )
        for job, resource in np.argwhere(own.needs).tolist():
            writer.jobs[job].setdefault("needs", {})[own.names[resource]] = int(own.needs[job, resource])


def validate(scenario: ScenarioData) -> None:
    if scenario.memory is not None:
        stated = np.where(scenario.memory == np.inf, 1, scenario.memory)
        _require_gigabytes(stated, lambda n: f"the memory of node {scenario.nodes[n]!r}", positive=True)
    if scenario.job_memory is not None:
        _require_gigabytes(scenario.job_memory, lambda j: f"the memory of job {scenario.jobs[j]!r}")
    own = scenario.node_resources
    if own and scenario.resources and (both := set(own.names) & set(scenario.resources.names)):
        raise InputError(f"{min(both)!r} is both a shared resource and a node's own; rename one of them")
    if scenario.jobs and (own or scenario.memory is not None):
        _require_a_node_for_each_job(scenario)


def _require_gigabytes(values: np.ndarray, describe: Place, *, positive: bool = False) -> None:
    require_amounts(values, describe, positive=positive)
    if values.max(initial=0) > MOST_MEMORY:
        raise InputError(f"{describe(int(values.argmax()))} is {values.max():g}; give it in GB")


def _require_a_node_for_each_job(scenario: ScenarioData) -> None:
    times = scenario.all_times()
    job = rows(times.start)
    fits = scenario.fits_limits(job, times.node) & scenario.has_cores_for(job, times.node)
    has_node = np.bincount(job[fits], minlength=len(scenario.jobs)) > 0
    if has_node.all():
        return
    first = int(has_node.argmin())
    wants = []
    if scenario.job_cores is not None and scenario.job_cores[first] > 1:
        wants.append(f"{scenario.job_cores[first]} cores")
    if scenario.job_memory is not None and scenario.job_memory[first]:
        wants.append(f"{scenario.job_memory[first]:g} GB of memory")
    if own := scenario.node_resources:
        wants += [
            f"{need} of {name!r}" for name, need in zip(own.names, own.needs[first], strict=True) if need
        ]
    raise InputError(
        f"job {scenario.jobs[first]!r} needs {' and '.join(wants)}, and none of its nodes has that"
    )
