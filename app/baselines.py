"""The classic list schedulers, to judge other schedules by."""

import time
from collections.abc import Callable

from bidspan.protocols.baselines.due_dates import atc, edd
from bidspan.protocols.baselines.minmin import minmin
from bidspan.protocols.baselines.ranked import cpop, heft, peft
from bidspan.results.assembly import assemble
from bidspan.results.result import Result
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.reading import read
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.result.records import Seconds
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.problem import Problem

LIST_BASELINES: dict[str, Callable[[Problem], Plan]] = {
    "heft": heft,
    "cpop": cpop,
    "peft": peft,
    "minmin": minmin,
    "edd": edd,
    "atc": atc,
}


def baseline(scenario: Scenario, method: str = "heft", objective: str | None = None) -> Result:
    """The schedule of "heft", "cpop", "peft" or "minmin", or by due dates that of "edd" or "atc"."""
    if method not in LIST_BASELINES:
        raise InputError(f"unknown baseline {method!r}; choose from {', '.join(LIST_BASELINES)}")
    scenario = require_scenario(scenario).with_objective(objective)
    require_honoured(scenario, method)
    require_no_evident_conflict(scenario)
    size = Footprint.of(scenario)
    size.require(size.baseline(method), method)
    began = time.perf_counter()
    ticks = Ticks(scenario)
    problem = ticks.problem
    if not problem.plant:  # Load the kernels before the clock starts.
        LIST_BASELINES[method](Ticks(read("graph4")).problem._replace(plain=problem.plain))
    ready = time.perf_counter()
    plan = LIST_BASELINES[method](problem)
    seconds = Seconds(ready - began, time.perf_counter() - ready)
    provenance = Provenance.of("baseline", scenario, method=method)
    return assemble(
        ticks, plan, lower_bound(problem), method=method, seed=0, seconds=seconds, provenance=provenance
    )
