"""What a job makes, in words for the work lists. Labels change no plan."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import JobLabel, Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter, add_key
from bidspan.scenarios.model.numbers import require_amounts


def read(reader: FormReader, _nodes: Sequence[Node]) -> dict[str, Any]:
    labels = tuple(label or JobLabel() for label in reader.job_values("label"))
    return {"labels": labels} if set(labels) - {JobLabel()} else {}


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    if scenario.labels:
        add_key(writer.jobs, "label", msgspec.to_builtins(scenario.labels), default={})


def validate(scenario: ScenarioData) -> None:
    labels = scenario.labels
    if not labels:
        return
    if len(labels) != len(scenario.jobs):
        raise InputError(f"there are {len(labels)} labels for {len(scenario.jobs)} jobs")
    quantity = np.array([label.quantity or 0 for label in labels], np.float64)
    require_amounts(quantity, lambda job: f"the quantity of job {scenario.jobs[job]!r}")
