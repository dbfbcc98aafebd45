"""All that the market carries from one episode to the next: what checkpoints store and recovery needs."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.draws import episode_key
from bidspan.protocols.market.critical.scheme import (
    CriticalParameters,
    keeps,
    next_side,
)
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.messages import JobState, Verdict
from bidspan.scenarios.arrays import Flags, Floats, Indices, Integers, signed
from bidspan.scenarios.compiled import kernel
from bidspan.scenarios.problem import Problem


class LearnerState(NamedTuple):
    """The `notes` that the nodes returned, by field, world and job, and the node that is `owner` of each.

    The coordinator reads only the fields that go out with offers. Per world it also knows the makespan of
    the episode last `kept`, and whether the next one is `mirrored`.
    """

    notes: Floats
    owner: Indices
    kept: Integers
    mirrored: Flags

    def notes_of(self, owner: Indices, hosted: Flags) -> JobState:
        """The notes of the jobs whose `owner` is among the hosted nodes."""
        owner = owner.reshape(-1)
        mine = hosted[owner] & (owner >= 0)
        cells: Any = slice(None) if mine.all() else np.flatnonzero(mine)
        return JobState(cells, owner[cells], self.notes.reshape(len(self.notes), -1)[:, cells])

    def file(self, notes: JobState) -> None:
        self.owner.reshape(-1)[notes.cells] = notes.owner
        self.notes.reshape(len(self.notes), -1)[:, notes.cells] = notes.values


def initial_state(scheme: Scheme, problem: Problem, worlds: int, seed: int) -> LearnerState:
    notes, kept, mirrored = scheme.first_state(problem, worlds, seed)
    return LearnerState(notes, np.full((worlds, problem.jobs), -1, np.int32), kept, mirrored)


@kernel
def judge(rules: CriticalParameters, key: int, episode: int, verdict: Verdict, mirrored: Flags) -> None:
    """Fill in which worlds keep the episode, and turn `mirrored` to the side of the next one."""
    for world in range(len(mirrored)):
        draws = episode_key(key, episode, world)
        verdict.kept[world] = keeps(rules, draws, world, verdict.makespan[world], verdict.previous[world])
        mirrored[world] = next_side(rules, signed(mirrored[world]))
