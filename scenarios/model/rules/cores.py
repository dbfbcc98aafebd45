"""Nodes that run jobs side by side on several cores."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key
from bidspan.scenarios.model.numbers import whole_numbers


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    of_job = whole_numbers(reader.job_values("cores"), 1, reader.of_job("the number of cores"))
    if of_job.max(initial=1) > 1:
        fields["job_cores"] = of_job
    of_node = whole_numbers(
        [node.cores for node in nodes], 1, lambda n: f"the number of cores of node {str(nodes[n].id)!r}"
    )
    if of_node.max(initial=1) > 1:
        fields["cores"] = of_node
    return fields


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.cores is not None:
        add_key(writer.nodes, "cores", scenario.cores.tolist(), default=1)
    if scenario.job_cores is not None:
        add_key(writer.jobs, "cores", scenario.job_cores.tolist(), default=1)


def validate(scenario: ScenarioData) -> None:
    if scenario.job_cores is None or not scenario.has_nodes or not scenario.jobs:
        return
    start, node, _ = scenario.all_times()
    cores = np.ones(len(scenario.nodes), np.int64) if scenario.cores is None else scenario.cores
    most = np.maximum.reduceat(cores[node], start[:-1])
    too_many = scenario.job_cores > most
    if too_many.any():
        job = too_many.argmax()
        raise InputError(
            f"job {scenario.jobs[job]!r} needs {scenario.job_cores[job]} cores, "
            f"but its nodes have {most[job]} at most"
        )
