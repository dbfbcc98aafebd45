"""Running CP-SAT on the model, for one goal after another."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from bidspan.agents.broker import earliest
from bidspan.protocols.cpsat.horizon import horizon_for
from bidspan.protocols.cpsat.model import MOST_TERMS, Model
from bidspan.protocols.cpsat.plant import PlantModel
from bidspan.protocols.search.solutions import Solution, score, solution_with
from bidspan.protocols.search.tasks import SearchProblem
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.result.records import Stop
from bidspan.scenarios.ticks import Ticks
from bidspan.scenarios.timing.graph import Plan


class Budget(NamedTuple):
    """What CP-SAT may use."""

    deadline: float
    """On the clock of `time.perf_counter`."""
    workers: int
    seed: int
    interrupted: threading.Event
    work: float = math.inf
    """For each goal, in CP-SAT's deterministic seconds, which do not depend on the machine."""

    def share(self, part: float) -> "Budget":
        """With only this part of the time that is left."""
        now = time.perf_counter()
        return self._replace(deadline=now + part * (self.deadline - now))

    def is_spent(self) -> bool:
        return time.perf_counter() >= self.deadline or self.interrupted.is_set()


class SolverAnswer(NamedTuple):
    """The best plan that CP-SAT found, if any, and its bound on the goal. If `proven`, the two meet."""

    plan: Plan | None
    bound: int
    proven: bool


class Proof(NamedTuple):
    """The best solution, what no solution can beat, and why the search ended."""

    best: Solution
    makespan_bound: int
    cost_bound: float
    stopped: Stop


class Prover:
    """Looks for solutions that are no worse than `first`. Raises TooLarge if the model cannot be built."""

    def __init__(
        self, ticks: Ticks, shared: SearchProblem, first: Solution, most_terms: int = MOST_TERMS
    ) -> None:
        self._shared = shared
        kind = PlantModel if shared.problem.plant else Model
        self._model = kind(ticks, shared.frozen, horizon_for(ticks, first), most_terms)

    def improve(self, best: Solution, makespan_bound: int, cost_bound: float, budget: Budget) -> Proof:
        """A solution and bounds that are no worse than the given ones.

        Under a sum objective, CP-SAT first lowers the cost. Once that is proven least, it lowers the makespan
        among the schedules of that cost.
        """
        model = self._model
        has_cost = model.cost is not None
        proven = True
        if has_cost and best.value > cost_bound:
            best, cost_bound, proven = self._lower_cost(best, cost_bound, budget)

        cost_is_settled = not has_cost or (model.exact and best.value <= cost_bound)
        if cost_is_settled and best.makespan > makespan_bound:
            if model.exact:
                model.require_as_good(best)
                model.cp.add(model.makespan >= makespan_bound)
            best, answer = self._lower(model.makespan, best, budget)
            proven = answer.proven
            if not has_cost:  # Otherwise the bound holds only for the schedules of least cost.
                makespan_bound = max(makespan_bound, answer.bound * model.step)

        optimal = (proven and best.value <= cost_bound) if has_cost else best.makespan <= makespan_bound
        return Proof(best, makespan_bound, cost_bound, _ending(optimal, proven, budget))

    def _lower_cost(self, best: Solution, cost_bound: float, budget: Budget) -> tuple[Solution, float, bool]:
        """The new best solution, the new bound, and whether CP-SAT finished its proof."""
        model = self._model
        if model.exact:
            lowest = math.floor(cost_bound / model.cost_unit)
            model.cp.add_linear_constraint(model.cost, lowest, model.cost_of(best.value))
        best, answer = self._lower(model.cost, best, budget)
        if model.exact and model.cost_of(best.value) <= answer.bound:
            return best, best.value, answer.proven  # Multiplying the bound out could miss it by a rounding.
        return best, max(cost_bound, answer.bound * model.cost_unit), answer.proven

    def _lower(self, goal: Any, best: Solution, budget: Budget) -> tuple[Solution, SolverAnswer]:
        answer = minimise(self._model, goal, best.plan, budget)
        if answer.plan is None:
            return best, answer
        found = [best, earliest(self._shared, answer.plan)]
        if self._shared.problem.plant:  # Timing it again may staff it differently, and make it worse.
            found.append(solution_with(answer.plan, Objective(self._shared.problem).cost(answer.plan.finish)))
        return min(found, key=score), answer


def _ending(optimal: bool, proven: bool, budget: Budget) -> Stop:
    """A model that is not exact can be solved to the end without proving a schedule optimal."""
    if optimal:
        return "bound"
    if budget.interrupted.is_set():
        return "interrupted"
    return "done" if proven else "time"


def minimise(model: Model, goal: Any, hint: Plan, budget: Budget) -> SolverAnswer:
    """Minimise an expression of the model, starting from a plan that is one of its solutions."""
    if budget.is_spent():
        return SolverAnswer(plan=None, bound=0, proven=False)
    model.cp.minimize(goal)
    if not model.hint(hint):
        _complete_hint(model, budget)
    solver, status = run_solver(model.cp, budget)
    if status in ("INFEASIBLE", "MODEL_INVALID"):
        raise RunError(f"CP-SAT calls the model {status}, which is a bug in Bidspan")
    plan = model.plan(solver.value) if status != "UNKNOWN" and model.is_schedule(solver.value) else None
    return SolverAnswer(
        plan, bound=math.floor(solver.best_objective_bound + 1e-6), proven=status == "OPTIMAL"
    )


def _complete_hint(model: Model, budget: Budget) -> None:
    """CP-SAT starts from a hint only if every variable has a value. A short run finds the missing ones."""
    solver, status = run_solver(model.cp, budget._replace(workers=1), completing=True)
    if status in ("OPTIMAL", "FEASIBLE"):
        model.cp.clear_hints()
        for index, value in enumerate(solver.response_proto.solution):
            model.cp.add_hint(model.cp.get_int_var_from_proto_index(index), value)


def run_solver(cp: Any, budget: Budget, *, completing: bool = False) -> tuple[Any, str]:
    """The solver after its run, and the name of its status. `completing` fixes all hinted variables.

    It solves in another thread, so that this one can pass an interrupt on.
    """
    from ortools.sat.python import cp_model

    solver: Any = cp_model.CpSolver()
    settings = solver.parameters
    settings.max_time_in_seconds = max(0.0, budget.deadline - time.perf_counter())
    settings.max_deterministic_time = budget.work
    settings.catch_sigint_signal = False
    settings.num_workers = budget.workers
    settings.random_seed = budget.seed % 2**31
    settings.fix_variables_to_their_hinted_value = completing
    settings.stop_after_first_solution = completing
    # With large times, this part of presolve cuts off optimal schedules.
    settings.presolve_inclusion_work_limit = 0
    with ThreadPoolExecutor(1) as thread:
        solving = thread.submit(_solve, solver, cp)
        while not wait([solving], 0.05).done:
            if budget.interrupted.is_set():
                solver.stop_search()
    return solver, solver.status_name(solving.result())


def _solve(solver: Any, cp: Any) -> Any:
    try:
        return solver.solve(cp)
    except IndexError:  # CP-SAT's use of symmetries may fail on a hinted model with many like jobs.
        solver.parameters.symmetry_level = 0
        return solver.solve(cp)
