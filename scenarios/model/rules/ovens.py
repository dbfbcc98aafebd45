"""Ovens: nodes that run several jobs together, as one load."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key, plain_numbers
from bidspan.scenarios.model.numbers import require_amounts


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if any(node.batch is not None for node in nodes):
        given = np.array([1.0 if node.batch is None else node.batch for node in nodes])
        require_amounts(given, lambda n: f"`batch` of node {str(nodes[n].id)!r}", positive=True)
        fields["batch"] = np.array([node.batch or 0.0 for node in nodes])
    size = np.array([1.0 if size is None else size for size in reader.job_values("size")])
    if (size != 1).any():
        fields["size"] = size
    return fields


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.batch is not None:
        add_key(writer.nodes, "batch", plain_numbers(scenario.batch), default=0)
    if scenario.size is not None:
        add_key(writer.jobs, "size", plain_numbers(scenario.size), default=1)


def validate(scenario: ScenarioData) -> None:
    if scenario.size is not None:
        require_amounts(scenario.size, lambda job: f"the size of job {scenario.jobs[job]!r}")
    if scenario.batch is None:
        return
    require_amounts(scenario.batch, lambda node: f"`batch` of node {scenario.nodes[node]!r}")
    if scenario.cores is not None:
        both = (scenario.cores > 1) & (scenario.batch > 0)
        if both.any():
            node = scenario.nodes[both.argmax()]
            raise InputError(f"node {node!r} has a `batch`, so it cannot have several cores")
