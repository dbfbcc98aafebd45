"""`learn` with the XCS scheme: classifier systems learn to schedule one scenario."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import msgspec

from bidspan.agents.xcs import XcsAgent
from bidspan.assembly import assemble
from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.crew import open_crew
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.xcs import Course, aim, legs
from bidspan.progress import Progress
from bidspan.protocols.faults import Fault
from bidspan.protocols.xcs.rules import BLANK, Rules, rules_in, snapshot_of
from bidspan.protocols.xcs.settings import Choices, Settings, resolve
from bidspan.result import CurvePoint, Result, Seconds, Stop
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats import read
from bidspan.scenarios.limits import check_worlds, require_at_most
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.problem import Problem
from bidspan.scenarios.ticks import Ticks
from bidspan.xcs_rules import check_writable, load_rules, write_rules

WORLDS, MOST_WORLDS, ACTORS = 2, 1024, 8
EPISODES = 10_000
EFFORT = 2e9
"""With no budget given, larger scenarios get fewer episodes: as many as this much effort buys."""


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
    checkpoint: str | Path | None = None,
    seed: int = 0,
    progress: Callable[[Progress], None] | None = None,
    settings: Choices | None = None,
    rules: str | Path | Rules | None = None,
    save_rules: str | Path | None = None,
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
        check_writable(save_rules)
    ticks = Ticks(scenario)
    problem, bound = ticks.problem, lower_bound(ticks.problem)
    worlds = 1 if chosen.frozen else worlds or WORLDS
    require_at_most(worlds, MOST_WORLDS, "XCS worlds")
    check_worlds(len(problem.options.node), problem.jobs, worlds)
    actors = min(worlds, actors or ACTORS)
    strikes = aim(faults, scenario.nodes, actors)
    if chosen.frozen or (episodes is None and time_limit is None):
        episodes = 0 if chosen.frozen else _default_episodes(problem, chosen)
    course = Course([BLANK if start is None else snapshot_of(start.rules)] * worlds)
    identity = {"scenario": scenario.fingerprint, "scheme": "xcs", "seed": seed, "number of worlds": worlds}
    saves = Checkpoints(checkpoint, identity | msgspec.structs.asdict(chosen) | {"start": course.states[0]})
    if saved := saves.load():
        course.resume(saved)
    XcsAgent(Ticks(read("graph4")).problem, 0, chosen, seed)  # Compiles once, before the actors start.

    builders = [partial(XcsAgent, problem, bound, chosen, seed)] * actors
    with interruptible() as interrupt, open_crew(builders, runtime, address) as crew:
        ready, seconds = time.perf_counter(), math.inf if time_limit is None else time_limit
        for _ in legs(course, crew, episodes, ready + seconds, strikes):
            saves.save(course.saved)
            if progress and course.best:
                share = max(course.done / (episodes or math.inf), (time.perf_counter() - ready) / seconds)
                best, note = ticks.to_units(course.best.makespan), f"episode {course.done:,}"
                progress(Progress(min(share, 1.0), best, ticks.bound(bound), note))
            if interrupt.is_set():
                break
        saves.save(course.saved, final=True)
        champion, trial = course.examine(crew)
        ended, agents = time.perf_counter(), crew.agents()

    if save_rules is not None:
        write_rules(_rules(scenario, chosen, course.states[champion]), save_rules)
    complete = episodes is not None and course.done >= episodes
    stopped: Stop = "interrupted" if interrupt.is_set() else "done" if complete else "time"
    counts = {"episodes": course.done, "worlds": worlds, "schedules": course.schedules + worlds}
    return assemble(
        ticks,
        min(filter(None, [course.best, trial.plan]), key=lambda plan: plan.makespan),
        bound,
        method="xcs",
        seed=seed,
        stopped=stopped,
        curve=_curve(course, ticks),
        agents=agents,
        faults=crew.faults,
        traffic=crew.traffic,
        counts=counts
        | {"rules": int(trial.episodes["size"][0]), "steps_to_goal": int(trial.episodes["steps"][0])},
        seconds=Seconds(ready - began, ended - ready),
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


def _default_episodes(problem: Problem, settings: Settings) -> int:
    bits, actions = settings.shape(problem.jobs, problem.nodes)
    if settings.perception == "general":
        inputs = len(problem.graph.predecessors.job) * (problem.nodes if len(problem.graph.pace) > 1 else 1)
        effort = 100 * problem.jobs + 20 * len(problem.options.node) + 10 * inputs
    else:
        effort = (settings.patience + problem.jobs) * bits * actions
    return max(1, min(EPISODES, int(EFFORT / max(effort, 1))))


def _rules(scenario: Scenario, settings: Settings, state: bytes) -> Rules:
    rules = rules_in(state, settings.shape(len(scenario.jobs), len(scenario.nodes))[0])
    if settings.perception == "general":
        return Rules(perception="general", rules=rules)
    return Rules(perception=settings.perception, jobs=[*scenario.jobs], nodes=[*scenario.nodes], rules=rules)


def _curve(course: Course, ticks: Ticks) -> list[CurvePoint]:
    return [
        CurvePoint(min(row * course.stride, course.done), ticks.to_units(best), ticks.to_units(total / count))
        for row, (best, count, total) in enumerate(course.curve[:, :3].tolist(), 1)
    ]
