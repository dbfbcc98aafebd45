"""A search as a method of the run driver: a step has the brokers do one time slice's tasks."""

import math
import time
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec
import numpy as np

from bidspan.agents.broker import earliest, load_kernels, new_broker, ready_broker
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.stopping import Status, StopRule
from bidspan.cpsat.feasibility import feasible_plan
from bidspan.cpsat.solver import Budget, Prover
from bidspan.protocols.cpsat.model import MOST_TERMS, SMALL_TERMS, TooLarge
from bidspan.protocols.replan.replanning import Replan
from bidspan.protocols.search.clock import SearchClock
from bidspan.protocols.search.fast_paths import fast_path_of
from bidspan.protocols.search.memetic import MemeticSearch
from bidspan.protocols.search.pricing import Pricing, is_given_up, priced_configs
from bidspan.protocols.search.solutions import Solution, score, solution_with
from bidspan.protocols.search.tasks import Search, SearchProblem
from bidspan.results.assembly import assemble
from bidspan.results.result import Result
from bidspan.scenarios.model.features import FEATURES
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.result.data import CurvePoint, Forgone
from bidspan.scenarios.result.records import FaultRecord, Stop
from bidspan.scenarios.ticks import Ticks
from bidspan.solving.finishing import complete_replan, with_fewest_moves

TIME_LIMIT = 10.0
UNASKED_PROOF_SECONDS = 2.0
FEWER_MOVES_SECONDS = 2.0
FEWER_MOVES_SHARE = 0.1
"""For moving fewer jobs, a replan keeps this share of its limit, up to those seconds."""
FEWER_MOVES_WORK = 0.25
"""The work that it gives CP-SAT for each goal, in CP-SAT's deterministic seconds."""
WAITS_JOBS = 500
WAITS_TERMS = 30_000
"""Up to this size, a problem with longest waits and no fast path gives half of its time to CP-SAT."""
REPAIR_AFTER = 0.25
REPAIR_SHARE = 0.5
"""If no solution keeps the rules after this share of the limit, CP-SAT gets that share of the rest."""
FEW_JOBS = 20
FRUITLESS_SHARE = 0.25
FRUITLESS_SECONDS = 0.3
"""A timed search of so few jobs has stalled once it has gained nothing for both this share and this long.

Its own rule counts epochs, and on a busy machine, where iterations seem dear, one may take the whole limit.
"""
FULL_CURVE = 500
"""Past this many points, the curve keeps only the improvements and the latest slice."""


class SearchState(msgspec.Struct):
    """`work` is the iterations asked of each broker, `iterations` those made."""

    best: Solution
    work: int = 0
    iterations: int = 0
    moves: int = 0
    curve: list[CurvePoint] = []
    faults: list[FaultRecord] = []


class SearchMethod:
    """With `prove`, the brokers get half of the time limit, and CP-SAT whatever is left.

    Without, CP-SAT gets a short turn on a small problem whose search has stalled within a time limit. If it
    proves nothing, the search goes on with the time that is left.
    """

    def __init__(
        self,
        driver: Driver,
        ticks: Ticks,
        shared: SearchProblem,
        first: Solution,
        bound: int,
        limits: StopRule,
        seed: int,
        replan: Replan | None,
        *,
        prove: bool,
    ) -> None:
        self._driver = driver
        self._ticks = ticks
        self._shared = shared
        self._seed = seed
        self._bound = bound
        self._replan = replan
        self._forgone: Forgone | None = None
        self._proven: Solution | None = None
        self._summed = Objective(ticks.problem).kind.is_sum
        past = replan.past_bytes() if replan else shared.frozen.tobytes()
        saved = driver.checkpoints.resume({"past": past}, SearchState)
        if saved:  # Timed again, so that only its order and nodes count, and not the ticks it was saved in.
            saved.best = earliest(shared, saved.best.plan)
        self._state = saved = saved or SearchState(first)
        if not saved.curve or score(first) < score(saved.best):
            saved.best = min(saved.best, first, key=score)
            self._extend_curve([saved.best], timed=limits.work is None)
        self._seconds = limits.seconds
        self._workers = driver.options.actors or 1
        self._reserve = min(FEWER_MOVES_SECONDS, FEWER_MOVES_SHARE * (limits.seconds or 0)) if replan else 0.0
        self.rule = limits
        # On small problems with longest waits, CP-SAT finds far better schedules than the list of blocks.
        self._cpsat_helps = not prove and bool(limits.seconds) and self._is_small_with_waits()
        self._may_repair = True
        if shared.move_costs:  # CP-SAT knows no price for moves.
            self._cpsat_helps = False
        if limits.seconds:
            share = 0.5 if prove or self._cpsat_helps else 1.0
            self.rule = limits._replace(seconds=share * (limits.seconds - self._reserve))
        self.threads = self._workers if self._workers > 1 else 0
        unproven = prove and saved.best.makespan > self.status().goal
        self._prover = self._new_prover(MOST_TERMS) if unproven else None
        self._may_prove_unasked = limits.seconds is not None and not (self._prover or self._cpsat_helps)
        self._may_stall = True
        self._rng = np.random.default_rng(seed)

    def _is_small_with_waits(self) -> bool:
        problem = self._shared.problem
        has_waits = FEATURES["longest waits"](self._ticks.scenario)
        if not has_waits or problem.jobs > WAITS_JOBS or fast_path_of(problem):
            return False
        try:
            Prover(self._ticks, self._shared, self._state.best, WAITS_TERMS)
        except TooLarge:
            return False
        return True

    def _new_prover(self, most_terms: int) -> Prover:
        unpriced = self._shared._replace(problem=self._ticks.problem, move_costs=None)
        return Prover(self._ticks, unpriced, self._state.best, most_terms)

    def warm_up(self) -> None:
        if self._shared.problem.jobs:  # All orders may have finished.
            load_kernels(self._shared)

    def start(self) -> None:
        driver = self._driver
        state = self._state
        problem = self._shared.problem
        names = [f"broker {number + 1}" for number in range(self._workers)]
        # In this process `warm_up` has loaded the kernels, which takes several passes over the problem.
        build = ready_broker if driver.options.runtime == "ray" else new_broker
        driver.start_agents(partial(build, self._shared), names, state.faults)
        rule = self.rule
        spent = driver.seconds()
        iterations = None if rule.work is None else rule.work - state.work
        self._clock = SearchClock(
            problem, (rule.seconds or 0) - spent, iterations, lambda: driver.seconds() - spent
        )
        self._begin_search()

    def _begin_search(self) -> None:
        shared = self._shared
        best = self._state.best
        only = priced_configs(shared)
        search = MemeticSearch(
            shared.problem, best, self._workers, self._clock, self._rng, only, is_given_up(shared, best)
        )
        self._search: Search = search.run()
        self._reply: Any = None
        self._gained_at = self._driver.seconds()

    def status(self) -> Status:
        best = self._state.best
        bound = self._bound
        if self._shared.frozen.all():
            goal = best.makespan
        elif self._shared.move_costs:
            least = self._shared.least if self._summed else self._shared.goal
            goal = best.makespan if best.priced <= least and not best.broken else -1
        elif best.value <= self._shared.least and not best.broken:
            goal = self._shared.goal
        else:
            goal = -1
        objective = (best.value, self._shared.least) if self._summed else None
        return Status(self._ticks, self._state.work, best.makespan, bound, goal, objective=objective)

    def curve(self, _after: int) -> list[CurvePoint]:
        return self._state.curve

    def step(self) -> Stop | None:
        state = self._state
        supervisor = self._driver.supervisor
        if self._seconds and self._driver.seconds() > REPAIR_AFTER * self._seconds:
            self._repair(REPAIR_SHARE * self._left())
        if self._few_jobs_stalled():
            return self._on_stall()
        try:
            tasks = self._search.send(self._reply)
        except StopIteration as end:
            if end.value == "stalled":
                return self._on_stall()
            return "time" if self._clock.timed else "done"
        supervisor.episode = state.curve[-1].episode
        began = self._driver.seconds()
        outcomes = [outcome for _, outcome in sorted(supervisor.share(tasks), key=lambda reply: reply[0])]
        self._reply = outcomes, self._driver.seconds() - began
        state.work += math.ceil(len(tasks) / self._workers) * tasks[0].iterations
        state.iterations += sum(outcome.iterations for outcome in outcomes)
        state.moves += sum(outcome.moves for outcome in outcomes)
        best = min((outcome.best for outcome in outcomes), key=score)
        if score(best) < score(state.best):
            state.best = best
            self._gained_at = self._driver.seconds()
        self._extend_curve([outcome.best for outcome in outcomes], timed=self._clock.timed)
        return None

    def _on_stall(self) -> Stop | None:
        """Let CP-SAT try once. If it runs out of its own time, a better schedule may well exist."""
        self._repair(self._left() if self._seconds else TIME_LIMIT)
        if self._may_prove_unasked and not self._state.best.broken:
            self._may_prove_unasked = False
            try:
                prover = self._new_prover(SMALL_TERMS)
            except TooLarge:
                return "stalled"
            ending = self._prove(prover, UNASKED_PROOF_SECONDS)
            if ending != "time":
                return "stalled" if ending == "done" else ending
            self._may_stall = False
        if self._may_stall:
            return "stalled"
        self._begin_search()
        return None

    def _repair(self, seconds: float) -> None:
        """If even the best solution breaks a rule, let CP-SAT look once for one that does not.

        Raises ConflictError if it proves that there is none.
        """
        driver = self._driver
        state = self._state
        if not (state.best.broken and self._may_repair):
            return
        self._may_repair = False
        if self._replan:  # CP-SAT's model of a plant has no past.
            return
        driver.report(0.5, self.status()._replace(note="CP-SAT"))
        budget = Budget(time.perf_counter() + seconds, self._workers, self._seed, driver.interrupt)
        plan = feasible_plan(self._ticks, state.best.plan, budget)
        if plan is not None:
            found = solution_with(plan, Objective(self._shared.problem).cost(plan.finish))
            state.best = min(earliest(self._shared, plan), found, key=score)
            self._begin_search()

    def _few_jobs_stalled(self) -> bool:
        if self._seconds is None or self._shared.problem.jobs > FEW_JOBS:
            return False
        fruitless = self._driver.seconds() - self._gained_at
        return fruitless > max(FRUITLESS_SHARE * self._seconds, FRUITLESS_SECONDS)

    def state(self) -> SearchState:
        return self._state

    def finish(self) -> None:
        driver = self._driver
        state = self._state
        timed = self._seconds is not None
        has_run_out = driver.stopped in ("time", "done", "stalled")
        if has_run_out:
            self._repair(self._left() if timed else TIME_LIMIT)
        if has_run_out and self._shared.problem.plant and (self._prover or self._cpsat_helps):
            # The first model's horizon came from a solution that may have broken a rule.
            self._prover = None
            if not state.best.broken:
                with suppress(TooLarge):
                    self._prover = self._new_prover(MOST_TERMS)
        if self._prover and has_run_out:
            driver.stopped = self._prove(self._prover, math.inf if timed else TIME_LIMIT)
        if replan := self._replan:
            left = min(FEWER_MOVES_SECONDS, self._left() + self._reserve) if timed else math.inf
            budget = Budget(time.perf_counter() + left, 1, self._seed, driver.interrupt, FEWER_MOVES_WORK)
            state.best, self._forgone = with_fewest_moves(
                replan, self._shared, state.best, budget, self._proven
            )
        if state.curve[-1].best != self._in_units(state.best):
            self._extend_curve([state.best], timed=timed)

    def _prove(self, prover: Prover, seconds: float) -> Stop:
        driver = self._driver
        state = self._state
        driver.report(0.5, self.status()._replace(note="CP-SAT"))
        deadline = time.perf_counter() + min(seconds, self._left())
        budget = Budget(deadline, self._workers, self._seed, driver.interrupt)
        found, self._bound, least, ending = prover.improve(
            state.best._replace(priced=0.0), self._bound, self._shared.least, budget
        )
        if self._shared.move_costs:  # CP-SAT's solution must pay for its moves like any other.
            self._proven = found
            found = min(state.best, Pricing(self._shared)(found), key=score)
            if ending == "bound" and (found.value, found.makespan) != score(self._proven):
                ending = "done"
        state.best = found
        self._shared = self._shared._replace(least=least)
        driver.save()
        return ending

    def _left(self) -> float:
        return math.inf if self._seconds is None else self._seconds - self._reserve - self._driver.seconds()

    def result(self, **ending: Any) -> Result:
        state = self._state
        supervisor = self._driver.supervisor
        result = assemble(
            self._ticks,
            state.best.plan,
            self._bound,
            self._shared.least,
            method="solve",
            seed=self._seed,
            curve=state.curve,
            agents=supervisor.agents(),
            faults=state.faults,
            traffic=supervisor.traffic if self._driver.options.runtime == "ray" else None,
            counts={"workers": self._workers, "iterations": state.iterations, "moves": state.moves},
            **ending,
        )
        if self._replan:
            complete_replan(self._replan, result, self._forgone)
        if result.optimal and not self._summed and result.stopped not in ("interrupted", "failed"):
            result.stopped = "bound"
        return result

    def _extend_curve(self, latest: list[Solution], *, timed: bool) -> None:
        curve = self._state.curve
        number = curve[-1].episode + 1 if curve else 1
        seconds = self._driver.seconds() if timed else None
        if len(curve) > FULL_CURVE and curve[-1].best == curve[-2].best:
            curve.pop()
        curve.append(CurvePoint(number, self._in_units(self._state.best), self._in_units(*latest), seconds))

    def _in_units(self, *solutions: Solution) -> float:
        """Their mean objective."""
        values = [each.value if self._summed else each.makespan for each in solutions]
        return self._ticks.objective_in_units(float(np.mean(values)))
