"""The XCS agent. It keeps nothing between messages, so a replacement gives the same answer."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bidspan.protocols.draws import seed_key
from bidspan.protocols.xcs.board import EPISODE, new_board
from bidspan.protocols.xcs.cycle import EXPLOIT, EXPLORE, FROZEN
from bidspan.protocols.xcs.dispatch import dispatch, new_habits
from bidspan.protocols.xcs.migration import migrate, new_terrain
from bidspan.protocols.xcs.population import empty_xcs
from bidspan.protocols.xcs.rules import restore, snapshot
from bidspan.protocols.xcs.settings import Settings
from bidspan.protocols.xcs.survey import new_desk
from bidspan.protocols.xcs.training import TrainReport, TrainRequest
from bidspan.scenarios.problem import Problem
from bidspan.scenarios.timing.timeline import as_plan


class XcsAgent:
    """Runs any world's classifier system on one problem, whose makespan is at least `bound`."""

    def __init__(self, problem: Problem, bound: int, settings: Settings, seed: int) -> None:
        self._settings, self._seed, self._board = settings, seed, new_board(problem)
        self._xcs = empty_xcs(settings, *settings.shape(problem.jobs, problem.nodes), key=0)
        self._run: Callable[[int, Any], None]
        if settings.perception == "general":
            habits = new_habits(settings.flow)
            self._run = partial(dispatch, self._xcs, self._board, new_desk(problem), habits)
        else:
            terrain = new_terrain(problem, bound, settings.urgency, settings.step_limit)
            self._run = partial(migrate, self._xcs, self._board, terrain)
        self._run(FROZEN, np.zeros(0, EPISODE))  # Loads the kernel before any clock starts.

    def handle(self, requests: list[TrainRequest]) -> list[TrainReport]:
        return [self._learn(request) for request in requests]

    def _learn(self, request: TrainRequest) -> TrainReport:
        restore(self._xcs, request.state)
        self._xcs["key"] = world_key(self._seed, request.world)
        self._board.record[0] = request.record
        episodes = np.zeros(request.episodes, EPISODE)
        exploring = 0 if request.frozen else max(0, self._settings.explore_for - request.done)
        self._run(EXPLORE, episodes[:exploring])
        self._run(FROZEN if request.frozen else EXPLOIT, episodes[exploring:])
        improved = self._board.record[0] < request.record
        return TrainReport(snapshot(self._xcs), episodes, as_plan(self._board.kept) if improved else None)


def world_key(seed: int, world: int) -> int:
    return seed_key(seed) ^ seed_key(world) >> 1


class Trainee:
    """One population under the general perception, which learns from many problems in turn."""

    def __init__(self, problems: list[Problem], settings: Settings, seed: int, state: bytes) -> None:
        self._stations = [(new_board(problem), new_desk(problem)) for problem in problems]
        self._xcs = empty_xcs(settings, *settings.shape(0, 0), key=seed_key(seed))
        self._habits, self._turn = new_habits(settings.flow), 0
        restore(self._xcs, state)

    def practise(self, episodes: int) -> None:
        """Run this many episodes on the next problem."""
        board, desk = self._stations[self._turn % len(self._stations)]
        dispatch(self._xcs, board, desk, self._habits, EXPLORE, np.zeros(episodes, EPISODE))
        self._turn += 1

    @property
    def state(self) -> bytes:
        return snapshot(self._xcs)
