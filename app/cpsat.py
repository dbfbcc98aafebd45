"""OR-Tools' CP-SAT: as a baseline, and to prove a schedule optimal. It needs the `cpsat` extra."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from bidspan.baselines import LIST_BASELINES
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.runtime.resources import cores
from bidspan.protocols.records import Seconds, Stop
from bidspan.protocols.search.graph import retimed
from bidspan.results.assembly import assemble
from bidspan.results.result import Result
from bidspan.scenarios.arrays import Flags, rows
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.features import require_honoured
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import Plan, Problem
from bidspan.scenarios.ticks import Ticks

MOST_TERMS = 3_000_000
"""The largest model that is built, in options and in pairs of options at the two ends of a transfer."""
_ROOM = 2**60
"""CP-SAT's sums must fit 64 bits. Ticks that would not are rounded down, which keeps its bound sound."""


def cpsat(scenario: Scenario, time_limit: float = 10.0, workers: int | None = None, seed: int = 0) -> Result:
    """CP-SAT's best schedule within the limit, with HEFT's as its hint. Building the model is start-up."""
    if not 0 <= time_limit < math.inf or (workers is not None and workers < 1):
        raise InputError("CP-SAT needs a time limit from 0 up, and at least one worker")
    require_honoured(scenario, "cpsat")
    began = time.perf_counter()
    ticks = Ticks(scenario)
    plan, bound = LIST_BASELINES["heft"](ticks.problem), lower_bound(ticks.problem)
    model = Model(ticks.problem, np.zeros(ticks.problem.jobs, np.bool_), plan.makespan)
    ready = time.perf_counter()
    with interruptible() as interrupted:
        plan, bound = model.improve(plan, bound, time_limit, workers or cores(), seed, interrupted)
    seconds = Seconds(ready - began, time.perf_counter() - ready)
    stopped: Stop = "bound" if plan.makespan <= bound else model.ending
    return assemble(ticks, plan, bound, method="cpsat", seed=seed, stopped=stopped, seconds=seconds)


class Model:
    """An optional interval per option, and no overlap on a node. Raises InputError if it cannot be built."""

    def __init__(self, problem: Problem, frozen: Flags, horizon: int) -> None:
        try:
            from ortools.sat.python import cp_model
        except ImportError:
            raise InputError("CP-SAT needs OR-Tools: pip install 'bidspan[cpsat]'") from None
        if (terms := _terms(problem)) > MOST_TERMS:
            raise InputError(
                f"too large for CP-SAT: the model would have {terms:,} terms, of {MOST_TERMS:,} at most"
            )
        self._problem, self._frozen = problem, frozen
        self._step = horizon * (terms + 3 * problem.jobs) // _ROOM + 1
        self.ending: Stop = "time"
        """Why `improve` returned."""
        self._model: Any = cp_model.CpModel()
        self._solver: Any = cp_model.CpSolver()
        self._horizon = horizon // self._step
        self._makespan = self._model.new_int_var(0, self._horizon, "")
        self._times: list[dict[int, int]] = []
        self._chosen: list[dict[int, Any]] = []
        self._intervals: list[Any] = []
        self._together: list[tuple[int, int, Any]] = []
        for job in range(problem.jobs):
            self._add_job(job)
        self._add_nodes()
        edges = problem.graph.successors
        for edge in zip(
            rows(edges.start).tolist(),
            edges.job.tolist(),
            edges.load["data"].tolist(),
            edges.load["lag"].tolist(),
            strict=True,
        ):
            if not frozen[edge[1]]:
                self._add_dependency(*edge)
        for job in np.flatnonzero((np.diff(edges.start) == 0) | frozen).tolist():
            self._model.add(self._makespan >= self._intervals[job].end_expr())
        self._model.minimize(self._makespan)

    def improve(
        self, plan: Plan, bound: int, seconds: float, workers: int, seed: int, interrupted: threading.Event
    ) -> tuple[Plan, int]:
        """A plan and a lower bound that are no worse than the given ones."""
        began = time.perf_counter()
        if plan.makespan <= bound or seconds <= 0:
            return plan, bound
        self._hint(plan)
        if self._step == 1:
            self._model.add_linear_constraint(self._makespan, bound, plan.makespan)
        solver, settings = self._solver, self._solver.parameters
        settings.max_time_in_seconds = max(0.0, seconds - (time.perf_counter() - began))
        settings.num_workers, settings.random_seed, settings.catch_sigint_signal = (
            workers,
            seed % 2**31,
            False,
        )
        # With large times, this part of presolve cuts off optimal schedules (OR-Tools issue 5293).
        settings.presolve_inclusion_work_limit = 0
        with ThreadPoolExecutor(1) as thread:
            solving = thread.submit(solver.solve, self._model)
            while not wait([solving], 0.05).done:
                if interrupted.is_set():
                    solver.stop_search()
        status = solver.status_name(solving.result())
        if status in ("INFEASIBLE", "MODEL_INVALID"):
            raise RunError(f"CP-SAT calls the model {status}, which is a bug in Bidspan")
        self.ending = "interrupted" if interrupted.is_set() else "done" if status == "OPTIMAL" else "time"
        if status != "UNKNOWN":
            plan = min(plan, self._solution(), key=lambda plan: plan.makespan)
        return plan, max(bound, math.floor(solver.best_objective_bound + 1e-6) * self._step)

    def _steps(self, ticks: Any) -> Any:
        """Whatever outlasts the horizon is ruled out just as well by one step more than it."""
        return np.minimum(np.asarray(ticks).astype(np.int64) // self._step, self._horizon + 1).tolist()

    def _add_job(self, job: int) -> None:
        model, options = self._model, self._problem.options
        row = slice(options.start[job], options.start[job + 1])
        times = dict(zip(options.node[row].tolist(), self._steps(options.time[row]), strict=True))
        release = int(self._problem.graph.release[job]) // self._step
        start = model.new_int_var(release, release if self._frozen[job] else self._horizon, "")
        chosen = {node: model.new_bool_var("") if len(times) > 1 else 1 for node in times}
        if len(times) > 1:
            model.add_exactly_one(chosen.values())
        shortest, longest = min(times.values()), max(times.values())
        if shortest == longest:
            interval = model.new_fixed_size_interval_var(start, shortest, "")
        else:
            size, end = model.new_int_var(shortest, longest, ""), model.new_int_var(0, self._horizon, "")
            interval = model.new_interval_var(start, size, end, "")
            model.add(size == sum(times[node] * chosen[node] for node in times))
        self._times.append(times)
        self._chosen.append(chosen)
        self._intervals.append(interval)

    def _add_nodes(self) -> None:
        """Each node's load, and the number of jobs at once, follow from the rest but tighten the bound.

        Rounding may make frozen jobs overlap, so a node's past is one interval.
        """
        model, nodes = self._model, self._problem.nodes
        queues: list[list[Any]] = [[] for _ in range(nodes)]
        loads: list[list[Any]] = [[] for _ in range(nodes)]
        busy_until: dict[int, int] = {}
        for job in np.flatnonzero(self._frozen).tolist():
            [(node, size)] = self._times[job].items()
            finish = self._steps(self._problem.graph.release[job]) + size
            busy_until[node] = max(busy_until.get(node, 0), finish)
        for node, finish in busy_until.items():
            queues[node].append(model.new_fixed_size_interval_var(0, finish, ""))
            loads[node].append(finish)
        movable = np.flatnonzero(~self._frozen).tolist()
        for job in movable:
            interval, times, chosen = self._intervals[job], self._times[job], self._chosen[job]
            for node, size in times.items():
                optional = model.new_optional_fixed_size_interval_var
                only = len(times) == 1
                queues[node].append(
                    interval if only else optional(interval.start_expr(), size, chosen[node], "")
                )
                loads[node].append(size * chosen[node])
        for queue, load in zip(queues, loads, strict=True):
            model.add_no_overlap(queue)
            model.add(self._makespan >= sum(load))
        if any(len(times) > 1 for times in self._times):
            model.add_cumulative([self._intervals[job] for job in movable], [1] * len(movable), nodes)

    def _add_dependency(self, source: int, target: int, data: float, lag: float) -> None:
        model, pace = self._model, self._problem.graph.pace
        end, start = self._intervals[source].end_expr(), self._intervals[target].start_expr()
        senders, receivers = self._chosen[source], self._chosen[target]
        model.add(start >= end + self._steps(lag + 0.5))
        if data and len(pace) == 1:
            together = model.new_bool_var("")
            self._together.append((source, target, together))
            model.add(start >= end + self._steps(lag + data * pace[0, 0] + 0.5)).only_enforce_if(~together)
            for node, sends in senders.items():
                model.add(together + sends - receivers.get(node, 0) <= 1)
        elif data:
            for node, sends in senders.items():
                delays = self._steps(lag + data * pace[node] + 0.5)
                delay = sum(
                    delays[other] * receives for other, receives in receivers.items() if other != node
                )
                model.add(start >= end + delay).only_enforce_if([sends] if len(senders) > 1 else [])

    def _hint(self, plan: Plan) -> None:
        """A value for every variable, so that CP-SAT takes the plan as its first solution."""
        model, nodes, starts = self._model, plan.node.tolist(), (plan.start // self._step).tolist()
        model.add_hint(self._makespan, plan.makespan // self._step)
        for job, (interval, times) in enumerate(zip(self._intervals, self._times, strict=True)):
            model.add_hint(interval.start_expr(), starts[job])
            if min(times.values()) < max(times.values()):
                model.add_hint(interval.size_expr(), times[nodes[job]])
                model.add_hint(interval.end_expr(), starts[job] + times[nodes[job]])
            for node in times if len(times) > 1 else ():
                model.add_hint(self._chosen[job][node], node == nodes[job])
        for source, target, together in self._together:
            model.add_hint(together, nodes[source] == nodes[target])

    def _solution(self) -> Plan:
        value = self._solver.value
        plan = Plan(
            np.array(
                [next(node for node in chosen if value(chosen[node])) for chosen in self._chosen], np.int32
            ),
            np.array([value(interval.start_expr()) for interval in self._intervals], np.int64),
            np.array([value(interval.end_expr()) for interval in self._intervals], np.int64),
        )
        return plan if self._step == 1 else retimed(self._problem, self._frozen, plan).plan


def _terms(problem: Problem) -> int:
    graph, counts = problem.graph, np.diff(problem.options.start)
    sends = graph.successors.load["data"] > 0
    pairs = counts[rows(graph.successors.start)[sends]]
    if len(graph.pace) > 1:
        pairs = pairs * counts[graph.successors.job[sends]]
    return int(counts.sum() + pairs.sum()) + len(sends)
