"""The agents that run XCS: one that learns on a single problem, and one that learns across many."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bidspan.protocols.draws import seed_key
from bidspan.protocols.xcs.cycle import EXPLOIT, EXPLORE, FROZEN
from bidspan.protocols.xcs.general_perception import ACTIONS, BITS, new_general_environment
from bidspan.protocols.xcs.general_trials import new_prediction_cache, run_general_episodes
from bidspan.protocols.xcs.paper_trials import new_environment, run_paper_episodes
from bidspan.protocols.xcs.partial_schedule import EPISODE, new_schedule
from bidspan.protocols.xcs.population import empty_xcs
from bidspan.protocols.xcs.settings import Settings
from bidspan.protocols.xcs.snapshots import restore, snapshot
from bidspan.protocols.xcs.training import TrainReport, TrainRequest
from bidspan.scenarios.timing.problem import Problem
from bidspan.scenarios.timing.timeline import as_plan


class XcsAgent:
    """Runs the classifier system of any world on one problem, whose makespan is at least `bound`.

    It keeps nothing between messages, so an agent that replaces it gives the same answers.
    """

    def __init__(self, problem: Problem, bound: int, settings: Settings, seed: int) -> None:
        self._settings = settings
        self._seed = seed
        self._schedule = new_schedule(problem)
        bits = settings.bits(problem.jobs)
        actions = settings.actions(problem.jobs, problem.nodes)
        self._xcs = empty_xcs(settings, bits, actions, key=0)

        self._run_episodes: Callable[[int, Any], None]
        if settings.perception == "general":
            general = new_general_environment(problem, settings.flow)
            cache = new_prediction_cache()
            self._run_episodes = partial(run_general_episodes, self._xcs, self._schedule, general, cache)
        else:
            paper = new_environment(problem, bound, settings.urgency, settings.step_limit)
            self._run_episodes = partial(run_paper_episodes, self._xcs, self._schedule, paper)
        self._run_episodes(FROZEN, np.zeros(0, EPISODE))  # Loads the kernel before any clock starts.

    def handle(self, requests: list[TrainRequest]) -> list[TrainReport]:
        return [self._train(request) for request in requests]

    def _train(self, request: TrainRequest) -> TrainReport:
        restore(self._xcs, request.state)
        self._xcs["key"] = _world_key(self._seed, request.world)
        self._schedule.best_makespan[0] = request.makespan_to_beat

        episodes = np.zeros(request.episodes, EPISODE)
        if request.frozen:
            self._run_episodes(FROZEN, episodes)
        else:
            exploring = max(0, self._settings.explore_for - request.done)
            self._run_episodes(EXPLORE, episodes[:exploring])
            self._run_episodes(EXPLOIT, episodes[exploring:])

        improved = self._schedule.best_makespan[0] < request.makespan_to_beat
        plan = as_plan(self._schedule.best_runs) if improved else None
        return TrainReport(snapshot(self._xcs), episodes, plan)


def _world_key(seed: int, world: int) -> int:
    """The shift keeps world 1 of seed 2 apart from world 2 of seed 1."""
    return seed_key(seed) ^ (seed_key(world) >> 1)


class RuleTrainer:
    """One population under the general perception, which learns from many problems in turn."""

    def __init__(self, problems: list[Problem], settings: Settings, seed: int, state: bytes) -> None:
        self._schedules = [new_schedule(problem) for problem in problems]
        self._environments = [new_general_environment(problem, settings.flow) for problem in problems]
        self._cache = new_prediction_cache()
        self._next_problem = 0
        self._xcs = empty_xcs(settings, len(BITS), len(ACTIONS), key=seed_key(seed))
        restore(self._xcs, state)

    def train(self, episodes: int) -> None:
        """Run this many episodes on the next problem. After the last problem, the first comes again."""
        schedule = self._schedules[self._next_problem]
        environment = self._environments[self._next_problem]
        figures = np.zeros(episodes, EPISODE)
        run_general_episodes(self._xcs, schedule, environment, self._cache, EXPLORE, figures)
        self._next_problem = (self._next_problem + 1) % len(self._schedules)

    @property
    def state(self) -> bytes:
        return snapshot(self._xcs)
