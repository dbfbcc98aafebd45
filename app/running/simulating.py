"""`simulate`: how planning ahead, a fixed plan and first-come-first-served fare when times are uncertain."""

import math
from collections.abc import Callable

import msgspec
import numpy as np

from bidspan.coordinator.dispatch.comparing import play_three_ways
from bidspan.coordinator.progress import Progress
from bidspan.keywords import whole_number
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.solving.api import solve

NOISE = 0.3
REPEATS = 50
MOST_NOISE = 10
PLAN_ITERATIONS = 20_000


class Makespans(msgspec.Struct, frozen=True):
    mean: float
    p95: float
    makespans: list[float]


class Simulation(msgspec.Struct, frozen=True):
    """`planned` is the makespan of the fixed plan at the scenario's own times. `bidding` is `run`'s way."""

    scenario: str
    noise: float
    repeats: int
    seed: int
    planned: float
    bidding: Makespans
    fixed_plan: Makespans
    first_come: Makespans


def simulate(
    scenario: Scenario,
    noise: float | None = None,
    repeats: int = REPEATS,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
) -> Simulation:
    """Play `repeats` runs in three ways, on a simulated clock. No command is executed.

    In each run a job's times are the scenario's, times a log-normal factor with mean 1 and standard deviation
    `noise`: by default that of the scenario's `uncertainty`, or else 0.3. Hidden speeds and breakdowns count
    too. In each run the nodes start from the scenario's times, as the fixed plan does.
    """
    require_scenario(scenario)
    if noise is None:
        noise = scenario.uncertainty.noise if scenario.uncertainty else NOISE
    if not 0 <= noise <= MOST_NOISE:
        raise InputError(f"the noise must be from 0 to {MOST_NOISE}, as in 0.3 for 30%; not {noise}")
    repeats = whole_number("the number of repeats", repeats, 1)
    seed = whole_number("the seed", seed, 0, math.inf)
    require_honoured(scenario, "run --simulate")
    planned = solve(scenario, iterations=PLAN_ITERATIONS, workers=1, seed=seed)
    if planned.stopped == "interrupted":
        raise KeyboardInterrupt
    runs = []
    for run in play_three_ways(scenario, planned.schedule, noise, repeats, seed):
        runs.append(run)
        if progress:
            progress(Progress(len(runs) / repeats, note=f"run {len(runs):,} of {repeats:,}"))
    return Simulation(
        scenario.name,
        noise,
        repeats,
        seed,
        planned.makespan,
        bidding=_summary([run.planning_ahead for run in runs]),
        fixed_plan=_summary([run.fixed_plan for run in runs]),
        first_come=_summary([run.first_come for run in runs]),
    )


def _summary(makespans: list[float]) -> Makespans:
    return Makespans(float(np.mean(makespans)), float(np.percentile(makespans, 95)), makespans)
