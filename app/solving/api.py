"""`solve`: the best schedule that the brokers find within a limit."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np

from bidspan.agents.broker import Broker, earliest, load_kernels, new_broker
from bidspan.baselines import LIST_BASELINES
from bidspan.coordinator.checkpoint import as_checkpointed
from bidspan.coordinator.driver import Driver, RuntimeOptions
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.resources import cores
from bidspan.coordinator.runtime.runtimes import runtime_for
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.coordinator.side_compiler import compiling_beside
from bidspan.coordinator.stopping import StopRule
from bidspan.keywords import optional_whole_number, whole_number
from bidspan.protocols.replan.keeping import in_turn
from bidspan.protocols.replan.move_prices import with_move_costs
from bidspan.protocols.replan.remaining import times_on
from bidspan.protocols.replan.repairs import repairs
from bidspan.protocols.replan.replanning import Replan
from bidspan.protocols.replan.timetable import Timetable
from bidspan.protocols.search.solutions import Solution, score, solution_of
from bidspan.protocols.search.tasks import SearchProblem
from bidspan.results.result import Result
from bidspan.run_folder import run_into_folder
from bidspan.scenarios.bounds import node_prices
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.schedule import Placement
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan
from bidspan.scenarios.timing.problem import Problem
from bidspan.solving.method import TIME_LIMIT, SearchMethod
from bidspan.solving.start import (
    Duration,
    Moment,
    Pinning,
    Start,
    StartingPoint,
    require_start_safe,
    starting_point,
)

MOST_WORKERS = 1024
MOST_ITERATIONS = 2**62 - 1
MOST_OPTIONS_COPIED = 1_000_000
"""A larger problem is not handed to a second process for compiling, which would double its memory."""


def solve(
    scenario: Scenario,
    time_limit: float | None = None,
    iterations: int | None = None,
    workers: int | None = None,
    runtime: str | None = None,
    address: str | None = None,
    start: Start | None = None,
    at: Moment | None = None,
    without: Sequence[str] = (),
    prove: bool = False,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
    back: Sequence[str] = (),
    out: str | Path | None = None,
    force: bool = False,
    watchers: Sequence[Watcher] = (),
    objective: str | None = None,
    freeze: Duration | None = None,
    move_cost: float | None = None,
    pin: Mapping[str, Pinning] | None = None,
    unpin: Sequence[str] = (),
) -> Result:
    """The best schedule found in `time_limit` seconds (default 10), or in `iterations` by each broker.

    It is never worse than a list baseline's or than `start`. With `iterations`, the same seed and number of
    `workers` give the same schedule. With `at`, a number or a date, what `start` has begun by then stays,
    and the rest is planned anew, `without` the named nodes. The scenario may have changed since. The start's
    lost and slowed nodes stay so until they are `back`.

    A replan moves a job only if that gains its `move_cost`; 0 is a free replan. By default the cost follows
    from the jobs' times, and nothing moves if nothing has changed. Jobs planned to start within `freeze` of
    `at`, such as "2d", keep their places if they can. `pin` gives jobs a "node", a "start" or both, which
    hold in all later replans until the job is in `unpin`.

    `prove` leaves CP-SAT half of the time to close the gap. The `objective` is "makespan", "tardiness",
    "late" or "flow"; by default "tardiness" if anything is due.

    >>> from bidspan import read
    >>> solve(read("topcuoglu"), iterations=2000, workers=1).makespan
    73.0
    """
    require_scenario(scenario)
    if out is not None:
        require_start_safe(start, out)
        return run_into_folder(solve, locals(), [scenario.file])
    runtime = runtime_for(runtime, address, "local")
    workers = whole_number("the number of workers", cores() if workers is None else workers, 1, MOST_WORKERS)
    iterations = optional_whole_number("the number of iterations", iterations, 0, MOST_ITERATIONS)
    seed = whole_number("the seed", seed, 0, math.inf)
    _check_limits(time_limit, iterations)
    scenario = as_checkpointed(scenario.with_objective(objective), checkpoint)
    require_honoured(scenario, "solve")
    size = Footprint.of(scenario)
    size.require(size.solve(0 if address else workers), "solve", "workers, jobs or nodes")
    seconds = TIME_LIMIT if time_limit is None and iterations is None else time_limit
    with Driver(RuntimeOptions(runtime, address, workers), checkpoint, progress, watchers) as driver:
        point = starting_point(scenario, start, at, without, back, freeze, move_cost, pin, unpin)
        scenario = point.scenario
        replan = point.replan
        driver.checkpoints.identify(
            replan.remainder() if replan and checkpoint else scenario, command="solve"
        )
        limits = StopRule(iterations, seconds, at_bound=True)
        method = _search(driver, scenario, point, limits, seed, prove=prove)
        provenance = Provenance.of(
            "solve",
            scenario,
            time_limit=seconds,
            iterations=iterations,
            workers=workers,
            runtime=runtime,
            prove=prove,
            seed=seed,
            **point.keywords,
        )
        return driver.run(method, provenance=provenance, pins=point.pins)


def improve(replan: Replan, schedule: list[Placement], iterations: int, move_cost: float) -> Result:
    """Search on from a schedule of the replan's problem, in this process.

    It is for quick answers, and so goes without CP-SAT, which takes seconds and seldom saves a move.
    """
    replan = replan._replace(move_cost=move_cost, exact_moves=False)
    point = StartingPoint(replan.scenario, Timetable.of(replan.scenario, schedule), replan)
    with Driver(RuntimeOptions("local", None, 1)) as driver:
        limits = StopRule(iterations, at_bound=True)
        return driver.run(_search(driver, replan.scenario, point, limits, seed=0, prove=False))


def _search(
    driver: Driver, scenario: Scenario, point: StartingPoint, limits: StopRule, seed: int, *, prove: bool
) -> SearchMethod:
    replan = point.replan
    if not replan:  # A replan has looked for them among the jobs that are left.
        require_no_evident_conflict(scenario)
    ticks = replan.ticks if replan else Ticks(scenario)
    frozen = replan.frozen if replan else np.zeros(len(scenario.jobs), np.bool_)
    objective = Objective(ticks.problem)
    bound = objective.makespan_bound
    prices = node_prices(ticks.problem)
    shared = SearchProblem(ticks.problem, frozen, prices, ticks.goal(bound), objective.cost_bound)
    with _search_compiling_beside(shared):
        listed = _best_baseline(shared, objective, threads=min(driver.options.actors or 1, cores()))
    starts = [_best_start(shared, listed, point.timetable)]
    for given in (point.timetable, replan.old if replan else None):
        if ticks.problem.plant and given and (plan := given.valid_plan(ticks)):
            starts.insert(0, earliest(shared, plan))  # Its order alone need not give it back.
    if replan and _moves_have_a_price(replan):
        shared = with_move_costs(shared, replan)
        broker = new_broker(shared)
        assert not isinstance(broker, Broker)
        starts = list(map(broker.retimed, [*repairs(replan), *(start.plan for start in starts)]))
    first = min(starts, key=score)
    return SearchMethod(driver, ticks, shared, first, bound, limits, seed, replan, prove=prove)


def _search_compiling_beside(shared: SearchProblem) -> AbstractContextManager[None]:
    """A plant's search begins with the baselines' own kernel, so a second process would gain nothing."""
    if shared.problem.plant or len(shared.problem.options.node) > MOST_OPTIONS_COPIED:
        return nullcontext()
    return compiling_beside(partial(load_kernels, shared))


def _moves_have_a_price(replan: Replan) -> bool:
    """An unchanged plan stays anyway, and is searched only to tell what a free replan would gain."""
    if replan.frozen.all():
        return False
    return not replan.unchanged if replan.move_cost is None else replan.move_cost > 0


def _check_limits(time_limit: float | None, iterations: int | None) -> None:
    if time_limit is not None and iterations is not None:
        raise InputError("give a time limit or a number of iterations, not both")
    if time_limit is not None and not 0 <= time_limit < math.inf:
        raise InputError(f"the time limit must be a number of seconds from 0 up, not {time_limit}")


def _best_start(shared: SearchProblem, listed: Plan, given: Timetable | None) -> Solution:
    """The better of the user's start and a list baseline's plan; on a tie, the user's."""
    problem = shared.problem
    if problem.plain and not shared.frozen.any():
        from_baseline = solution_of(problem, listed, shared.frozen)
    else:
        from_baseline = earliest(shared, listed)
    if given is None:
        return from_baseline
    node = np.where(times_on(problem, given.node) < 0, listed.node, given.node)
    from_given = earliest(shared, in_turn(problem.graph, node, given.order()))
    return min(from_given, from_baseline, key=score)


def _best_baseline(shared: SearchProblem, objective: Objective, threads: int) -> Plan:
    scored_plans = []
    for plan in _baseline_plans(shared.problem, threads):
        scored_plans.append(((plan.broken, objective.score(plan.finish)), plan))
        if not plan.broken and objective.score(plan.finish) <= (shared.least, shared.goal):
            break
    _, best = min(scored_plans, key=lambda scored: scored[0])
    return best


def _baseline_plans(problem: Problem, threads: int) -> Iterable[Plan]:
    """Each is made when it is asked for, except in a plant. There they are slow, and are made together."""
    if problem.plant:
        baselines = [each for name, each in LIST_BASELINES.items() if name not in ("minmin", "atc")]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(lambda baseline: baseline(problem), baselines))
    needless = ("edd", "atc") if problem.plain else ()  # Nothing is due.
    return (baseline(problem) for name, baseline in LIST_BASELINES.items() if name not in needless)
