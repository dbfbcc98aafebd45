"""`learn` with the XCS scheme: classifier systems learn to schedule one scenario."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import msgspec

from bidspan.agents.xcs import Report, XcsAgent
from bidspan.assembly import assemble
from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.runtime.supervisor import PATIENCE, Supervisor, open_supervisor
from bidspan.coordinator.xcs import Budget, Course, Strikes, aim, legs
from bidspan.progress import Progress
from bidspan.protocols.faults import Fault
from bidspan.protocols.xcs.rules import BLANK, Rules, rules_in, snapshot_of
from bidspan.protocols.xcs.settings import Choices, Settings, resolve
from bidspan.result import CurvePoint, Result, Seconds, Stop
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.footprint import Footprint, affordable_worlds
from bidspan.scenarios.formats import read
from bidspan.scenarios.limits import check_worlds, require_at_most
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import Problem
from bidspan.scenarios.ticks import Ticks
from bidspan.xcs.rules import load_rules, rules_output, write_rules

WORLDS, MOST_WORLDS, ACTORS = 2, 1024, 8
EPISODES = 10_000
EFFORT = 1.2e9
"""With no budget given, larger scenarios get fewer episodes: as many as this much effort buys.

A unit of effort is a few nanoseconds.
"""


def learn_xcs(
    scenario: Scenario,
    *,
    episodes: int | None = None,
    time_limit: float | None = None,
    worlds: int | None = None,
    runtime: str = "local",
    address: str | None = None,
    actors: int | None = None,
    faults: Sequence[Fault] = (),
    patience: float = PATIENCE,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
    settings: Choices | None = None,
    rules: str | Path | Rules | None = None,
    save_rules: str | Path | None = None,
    force: bool = False,
) -> Result:
    """The best schedule of any trial. The curve's `mean` is that of the exploit trials: the policy itself.

    Each of the `worlds` is an independent population, which starts empty or from `rules`. The one whose
    frozen rules do best in the end is written to `save_rules`. Raises InputError for unfit settings.
    """
    began = time.perf_counter()
    start = load_rules(rules) if isinstance(rules, str | Path) else rules
    chosen = _settings(scenario, settings or {}, start)
    if chosen.frozen and (start is None or episodes or faults):
        raise InputError("frozen rules make one pass: give the rules, and neither episodes nor faults")
    if save_rules is not None:
        rules_output(save_rules).check(force, [scenario.file])
    size = Footprint.of(scenario)
    worlds = 1 if chosen.frozen else worlds or affordable_worlds(WORLDS, size.xcs)
    size.require(size.xcs(1 if address else min(worlds, actors or ACTORS)), "xcs", "worlds, jobs or nodes")
    study = _Study(scenario, chosen, seed, worlds, start, checkpoint)
    if chosen.frozen or (episodes is None and time_limit is None):
        episodes = 0 if chosen.frozen else _default_episodes(study.ticks.problem, chosen, worlds)
    actors = min(worlds, actors or ACTORS)
    budget = Budget(episodes, math.inf if time_limit is None else time_limit)
    strikes = aim(faults, scenario.nodes, actors, budget)
    XcsAgent(Ticks(read("graph4")).problem, 0, chosen, seed)  # Compiles once, before the actors start.

    builder = partial(XcsAgent, study.ticks.problem, study.bound, chosen, seed)
    with (
        interruptible() as interrupt,
        open_supervisor([builder] * actors, runtime, address, patience) as supervisor,
    ):
        ready = time.perf_counter()
        try:
            stopped = study.conduct(supervisor, budget, strikes, interrupt, progress)
            champion = study.course.examine(supervisor)
        except RunError as error:
            if study.course.best is not None:
                seconds = Seconds(ready - began, time.perf_counter() - ready)
                error.result = study.result(supervisor, None, seconds, stopped="failed", error=str(error))
            raise
        seconds = Seconds(ready - began, time.perf_counter() - ready)
        result = study.result(supervisor, champion, seconds, stopped=stopped)
    if save_rules is not None:
        write_rules(_rules(scenario, chosen, champion.state), save_rules, force=force)
    return result


class _Study:
    """A course on one scenario, with its checkpoints."""

    def __init__(
        self,
        scenario: Scenario,
        settings: Settings,
        seed: int,
        worlds: int,
        start: Rules | None,
        folder: str | Path | None,
    ) -> None:
        require_at_most(worlds, MOST_WORLDS, "XCS worlds")
        self.ticks, self.seed = Ticks(scenario), seed
        check_worlds(len(self.ticks.problem.options.node), len(scenario.jobs), worlds)
        self.bound = lower_bound(self.ticks.problem)
        state = BLANK if start is None else snapshot_of(start.rules)
        self.course = Course([state] * worlds)
        identity = {
            "scenario": scenario.fingerprint if folder else "",
            "scheme": "xcs",
            "seed": seed,
            "number of worlds": worlds,
            "set of rules to start from": state,
        }
        self._checkpoints = Checkpoints(folder, identity | msgspec.structs.asdict(settings))
        if saved := self._checkpoints.load():
            self.ticks = self.ticks.as_in(saved)
            self.bound = lower_bound(self.ticks.problem)
            self.course.resume(saved)

    def _saved(self) -> dict[str, Any]:
        return self.course.saved() | {"ticks": self.ticks.version}

    def conduct(
        self,
        supervisor: Supervisor,
        budget: Budget,
        strikes: Strikes,
        interrupt: Event,
        progress: Callable[[Progress], None] | None,
    ) -> Stop:
        course, ticks = self.course, self.ticks
        try:
            for share in legs(course, supervisor, budget, strikes):
                self._checkpoints.save(self._saved)
                if progress and course.best:
                    best = ticks.to_units(course.best.makespan)
                    progress(
                        Progress(
                            share, best, ticks.bound(self.bound), f"episode {course.done:,}", ticks.origin
                        )
                    )
                if interrupt.is_set():
                    return "interrupted"
        finally:
            self._checkpoints.save(self._saved, final=True)
        return "done" if budget.episodes is not None and course.done >= budget.episodes else "time"

    def result(
        self, supervisor: Supervisor, champion: Report | None, seconds: Seconds, **ending: Any
    ) -> Result:
        course, worlds = self.course, len(self.course.states)
        counts = {"episodes": course.done, "worlds": worlds, "schedules": course.schedules}
        if champion is not None:
            counts["schedules"] += worlds
            counts["rules"], counts["steps_to_goal"] = champion.episodes[["size", "steps"]][0].tolist()
        plans = filter(None, [course.best, champion and champion.plan])
        return assemble(
            self.ticks,
            min(plans, key=lambda plan: plan.makespan),
            self.bound,
            method="xcs",
            seed=self.seed,
            curve=_curve(course, self.ticks),
            agents=supervisor.agents(),
            faults=supervisor.faults,
            traffic=supervisor.traffic,
            counts=counts,
            seconds=seconds,
            **ending,
        )


def _settings(scenario: Scenario, choices: Choices, start: Rules | None) -> Settings:
    jobs, nodes = len(scenario.jobs), len(scenario.nodes)
    if start is None:
        return resolve(choices, jobs, nodes)
    if start.perception != "general" and (start.jobs, start.nodes) != ([*scenario.jobs], [*scenario.nodes]):
        raise InputError(
            f"the rules are for the {start.perception} perception of a scenario with other jobs or nodes; "
            "only rules for the general perception carry over"
        )
    return resolve(choices, jobs, nodes, start.perception)


def _default_episodes(problem: Problem, settings: Settings, worlds: int) -> int:
    bits, actions = settings.shape(problem.jobs, problem.nodes)
    if settings.perception == "general":
        inputs = len(problem.graph.predecessors.job) * (problem.nodes if len(problem.graph.pace) > 1 else 1)
        effort = 100 * problem.jobs + 20 * len(problem.options.node) + 10 * inputs
    else:
        effort = (settings.step_limit + problem.jobs) * bits * actions
    return max(1, min(EPISODES, int(EFFORT / max(worlds * effort, 1))))


def _rules(scenario: Scenario, settings: Settings, state: bytes) -> Rules:
    rules = rules_in(state, settings.shape(len(scenario.jobs), len(scenario.nodes))[0])
    if settings.perception == "general":
        return Rules(perception="general", rules=rules)
    return Rules(perception=settings.perception, jobs=[*scenario.jobs], nodes=[*scenario.nodes], rules=rules)


def _curve(course: Course, ticks: Ticks) -> list[CurvePoint]:
    return [
        CurvePoint(min(row * course.stride, course.done), ticks.to_units(best), ticks.to_units(total / count))
        for row, (best, count, total) in enumerate(course.curve.tolist(), 1)
    ]
