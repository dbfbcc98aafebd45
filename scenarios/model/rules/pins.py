"""Pins: the node, the start or both that a job must have."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node, PinEntry
from bidspan.scenarios.model.form_reader import FormReader, optional_numbers
from bidspan.scenarios.model.form_writer import Entry, FormWriter, add_key, optional_names
from bidspan.scenarios.model.numbers import require_moments
from bidspan.scenarios.model.parts import Pins
from bidspan.scenarios.support.names import Names


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    entries = [entry or PinEntry() for entry in reader.job_values("fixed")]
    if all(entry.node is None and entry.start is None for entry in entries):
        return {}
    names = Names([str(node.id) for node in nodes], "node")
    node = optional_numbers(names, [entry.node for entry in entries], reader.of_job("`fixed`"))
    start = reader.moments([entry.start for entry in entries], np.nan, reader.of_job("the fixed start"))
    return {"pins": Pins(node, start)}


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    pins = scenario.pins
    if not pins:
        return
    entries: list[Entry] = [{} for _ in scenario.jobs]
    add_key(entries, "node", optional_names(scenario.nodes, pins.node))
    add_key(entries, "start", writer.moments(pins.start, ~np.isnan(pins.start)))
    add_key(writer.jobs, "fixed", entries, default={})


def validate(scenario: ScenarioData) -> None:
    pins = scenario.pins
    if not pins:
        return
    start = np.where(np.isnan(pins.start), 0, pins.start)
    require_moments(start, lambda job: f"the fixed start of job {scenario.jobs[job]!r}")
    if (start < 0).any():
        job = scenario.jobs[(start < 0).argmax()]
        raise InputError(f"job {job!r} is fixed to start before the scenario does")
