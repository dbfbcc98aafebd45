"""`solve`: the best schedule that the brokers find within a budget."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bidspan.agents.broker import load_kernels, ready_broker
from bidspan.assembly import assemble
from bidspan.baselines import LIST_BASELINES
from bidspan.coordinator.brokerage import MemeticSearch
from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.legs import Finished, TimeSlices
from bidspan.coordinator.pacing import SearchClock
from bidspan.coordinator.runtime.resources import cores
from bidspan.coordinator.runtime.supervisor import open_supervisor, runtime_for
from bidspan.cpsat import Model
from bidspan.progress import Progress
from bidspan.protocols.search.graph import retimed
from bidspan.protocols.search.solutions import Solution, solution_of
from bidspan.protocols.search.tasks import Brief
from bidspan.result import Result, Seconds, Stop
from bidspan.scenarios.arrays import Flags
from bidspan.scenarios.bounds import lower_bound, node_prices
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import Plan, Problem
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.ticks import Ticks
from bidspan.solving.replanning import Past, plan_of, pose
from bidspan.solving.watching import Watch

TIME_LIMIT = 10.0
MOST_WORKERS = 1024


def solve(
    scenario: Scenario,
    time_limit: float | None = None,
    iterations: int | None = None,
    workers: int | None = None,
    runtime: str | None = None,
    address: str | None = None,
    start: Result | Sequence[Placement] | str | Path | None = None,
    at: float | None = None,
    without: Sequence[str] = (),
    prove: bool = False,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
    back: Sequence[str] = (),
) -> Result:
    """The shortest schedule found in `time_limit` seconds (default 10), or in `iterations` by each broker.

    It is never longer than a list baseline's or than `start`. With `iterations`, the same seed and number of
    `workers` give the same schedule. With `at`, what `start` has begun by then stays, and the rest is planned
    anew, `without` the named nodes. Its lost and slowed nodes stay so until they are `back`.
    `prove` leaves CP-SAT half of the time to close the gap.

    >>> from bidspan import read
    >>> solve(read("topcuoglu"), iterations=2000, workers=1).makespan
    73.0
    """
    began = time.perf_counter()
    runtime, workers = runtime_for(runtime, address, "local"), cores() if workers is None else workers
    _check_budget(time_limit, iterations, workers, seed)
    size = Footprint.of(scenario)
    size.require(size.solve(0 if address else workers), "solve", "workers, jobs or nodes")
    ticks, frozen, past, platform = pose(scenario, start, at, without, back)
    problem, bound = ticks.problem, lower_bound(ticks.problem)
    brief = Brief(problem, frozen, node_prices(problem), ticks.goal(bound))
    checkpoints = _checkpoints(checkpoint, ticks.scenario, frozen)
    first = _best_start(ticks, brief, past, checkpoints.load())
    model = Model(problem, frozen, first.makespan) if prove and first.makespan > brief.goal else None
    seconds = TIME_LIMIT if time_limit is None else time_limit
    load_kernels()  # Here, so that the actors find them compiled.

    builders = [partial(ready_broker, brief)] * workers
    with interruptible() as interrupted, open_supervisor(builders, runtime, address) as supervisor:
        supervisor.names = [f"broker {number + 1}" for number in range(workers)]
        ready = time.perf_counter()
        pace = SearchClock(problem, seconds / 2 if prove else seconds, iterations)
        watch = Watch(ticks, bound, brief.goal, checkpoints, interrupted, progress)
        legs = TimeSlices(supervisor, pace, first, np.random.default_rng(seed), watch.after_leg)
        stopped, error = _search(problem, legs, watch)
        best = legs.best
        if model is not None and stopped in ("time", "done", "stalled"):
            watch.report(0.5, best.makespan, "CP-SAT")
            left = seconds - pace.now() if pace.timed else seconds
            plan, bound = model.improve(best.plan, bound, left, workers, seed, interrupted)
            best, stopped = solution_of(problem, plan, frozen), model.ending
        spent, agents = Seconds(ready - began, time.perf_counter() - ready), supervisor.agents()
    watch.save(best, final=True)

    facts: dict[str, Any] = {
        "method": "solve",
        "seed": seed,
        "stopped": stopped,
        "error": error,
        "seconds": spent,
    }
    facts |= {"curve": watch.curve, "agents": agents, "faults": supervisor.faults}
    facts |= {"traffic": supervisor.traffic if runtime == "ray" else None}
    facts |= {"counts": {"workers": workers, "iterations": legs.iterations, "moves": legs.moves}}
    return _concluded(assemble(ticks, best.plan, bound, **facts, **platform))


def _search(problem: Problem, legs: TimeSlices, watch: Watch) -> tuple[Stop, str | None]:
    """Search, and say why it ended."""
    try:
        watch.after_leg(legs, legs.best.makespan)
        MemeticSearch(problem, legs).search()
    except Finished as finished:
        return "done" if finished.reason == "time" and not legs.pace.timed else finished.reason, None
    except RunError as error:
        return "failed", str(error)


def _concluded(result: Result) -> Result:
    if result.error:
        failure = RunError(result.error)
        failure.result = result
        raise failure
    if result.optimal and result.stopped != "interrupted":
        result.stopped = "bound"
    return result


def _check_budget(time_limit: float | None, iterations: int | None, workers: int, seed: int) -> None:
    if time_limit is not None and iterations is not None:
        raise InputError("give a time limit or a number of iterations, not both")
    if time_limit is not None and not 0 <= time_limit < math.inf:
        raise InputError(f"the time limit must be a number of seconds from 0 up, not {time_limit}")
    if iterations is not None and not 0 <= iterations < 2**62:
        raise InputError(f"the number of iterations must be 0 or more, not {iterations}")
    if not 1 <= workers <= MOST_WORKERS:
        raise InputError(f"the number of workers must be from 1 to {MOST_WORKERS:,}, not {workers}")
    if seed < 0:
        raise InputError(f"the seed must be 0 or more, not {seed}")


def _checkpoints(folder: str | Path | None, scenario: Scenario, frozen: Flags) -> Checkpoints:
    identity = (
        {"command": "solve", "scenario": scenario.fingerprint, "past": frozen.tobytes()}
        if folder is not None
        else {}
    )
    return Checkpoints(folder, identity)


def _best_start(ticks: Ticks, brief: Brief, past: Past | None, saved: dict[str, Any] | None) -> Solution:
    """The best of the checkpoint, the user's start and the list baselines; on a tie, the first of them."""
    problem, frozen, plans = brief.problem, brief.frozen, list[Plan]()
    for baseline in LIST_BASELINES.values():
        plans.append(baseline(problem))
        if plans[-1].makespan <= brief.goal:
            break
    listed = min(plans, key=lambda plan: plan.makespan)
    starts = [retimed(problem, frozen, listed) if frozen.any() else solution_of(problem, listed, frozen)]
    if past is not None:
        starts.insert(0, retimed(problem, frozen, plan_of(ticks, past, listed)))
    if saved is not None:
        # Timed again, since an earlier release may have counted its ticks differently.
        starts.insert(0, retimed(problem, frozen, Solution(**saved["best"]).plan))
    return min(starts, key=lambda solution: solution.makespan)
