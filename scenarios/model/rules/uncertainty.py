"""The key `uncertainty`: noise, hidden speeds and breakdowns. `model.uncertainty` says what they mean."""

import math
from collections.abc import Sequence
from typing import Any

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.data import ScenarioData
from bidspan.scenarios.model.form import Node
from bidspan.scenarios.model.form_reader import FormReader
from bidspan.scenarios.model.form_writer import FormWriter
from bidspan.scenarios.model.uncertainty import Breakdowns, Uncertainty
from bidspan.scenarios.support.names import Names

MOST_NOISE = 10


def read(reader: FormReader, nodes: Sequence[Node]) -> dict[str, Any]:
    entry = reader.form.uncertainty
    if entry is None:
        return {}
    speeds = entry.speeds or {}
    known = Names([str(node.id) for node in nodes], "node")
    known.numbers(list(speeds), lambda _: "`speeds` of the uncertainty")
    breakdowns = entry.breakdowns
    uncertainty = Uncertainty(
        entry.noise or 0.0,
        {node: speed for node, speed in speeds.items() if speed != 1},
        Breakdowns(breakdowns.mean_up, breakdowns.mean_down) if breakdowns else None,
    )
    return {"uncertainty": uncertainty} if any(uncertainty) else {}


def write(scenario: ScenarioData, writer: FormWriter) -> None:
    uncertainty = scenario.uncertainty
    if not uncertainty:
        return
    entry = {
        "noise": uncertainty.noise,
        "speeds": dict(uncertainty.speeds),
        "breakdowns": uncertainty.breakdowns and uncertainty.breakdowns._asdict(),
    }
    writer.top["uncertainty"] = {key: value for key, value in entry.items() if value}


def validate(scenario: ScenarioData) -> None:
    uncertainty = scenario.uncertainty
    if not uncertainty:
        return
    if not 0 <= uncertainty.noise <= MOST_NOISE:
        raise InputError(
            f"the noise is {uncertainty.noise:g}; it must be from 0 to {MOST_NOISE}, as in 0.3 for 30%"
        )
    amounts = {f"the hidden speed of node {node!r}": speed for node, speed in uncertainty.speeds.items()}
    if uncertainty.breakdowns:
        amounts["`mean_up` of the breakdowns"] = uncertainty.breakdowns.mean_up
        amounts["`mean_down` of the breakdowns"] = uncertainty.breakdowns.mean_down
    for what, amount in amounts.items():
        if not 0 < amount < math.inf:
            raise InputError(f"{what} is {amount:g}; it must be a finite number, above 0")
