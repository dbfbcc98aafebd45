"""The XCS agent. It keeps nothing between messages, so a replacement gives the same answer."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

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
from bidspan.scenarios.problem import Plan, Problem
from bidspan.scenarios.timing.timeline import as_plan


class Lesson(NamedTuple):
    """World `world` is in this `state` after `done` episodes, and is to run so many more `episodes`.

    A `frozen` lesson changes no rule. `record` is the makespan that a schedule must beat to be reported.
    """

    world: int
    state: bytes
    record: int
    done: int
    episodes: int
    frozen: bool = False


class Report(NamedTuple):
    """The state after a lesson, its episodes (of the type EPISODE), and its best plan if that is a record."""

    state: bytes
    episodes: Any
    plan: Plan | None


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

    def handle(self, lessons: list[Lesson]) -> list[Report]:
        return [self._learn(lesson) for lesson in lessons]

    def _learn(self, lesson: Lesson) -> Report:
        restore(self._xcs, lesson.state)
        self._xcs["key"] = world_key(self._seed, lesson.world)
        self._board.record[0] = lesson.record
        episodes = np.zeros(lesson.episodes, EPISODE)
        exploring = 0 if lesson.frozen else max(0, self._settings.explore_for - lesson.done)
        self._run(EXPLORE, episodes[:exploring])
        self._run(FROZEN if lesson.frozen else EXPLOIT, episodes[exploring:])
        improved = self._board.record[0] < lesson.record
        return Report(snapshot(self._xcs), episodes, as_plan(self._board.kept) if improved else None)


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
