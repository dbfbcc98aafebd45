"""The `critical` scheme: its settings, its first estimates, and which episodes and worlds go on.

Its bids are in `bids`, its payments in `payments`, and what nodes keep and try in `memory` and `exploration`.
"""

import math
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from bidspan.protocols.baselines.ranks import downward_ranks, upward_ranks
from bidspan.protocols.draws import VERDICT, uniform
from bidspan.protocols.market.critical.memory import AWAY, ESTIMATE, FIELDS, ONWARD, SHUNNED, TAIL
from bidspan.protocols.market.scheme import ChoiceName, Scheme
from bidspan.scenarios.arrays import Flags, Floats, Integers
from bidspan.scenarios.compiled import inlined
from bidspan.scenarios.problem import NEVER, Problem

GENERATION = 20
"""The episodes between two selections among the worlds."""
_COLDEST, _HOTTEST = 0.035, 0.5  # The worsening that a world tolerates on average, in typical job times.


@dataclass(frozen=True)
class Critical(Scheme):
    """Each switch but the last turns off one ingredient, to show what it is worth."""

    choice: ChoiceName = "earliest"
    updates: bool = True
    foresight: bool = True
    mirror: bool = True
    focus: bool = True
    heat: bool = True
    selection: bool = True
    stop_at_bound: bool = True

    name: ClassVar = "critical"
    notes: ClassVar = FIELDS - 1
    payments: ClassVar = "longest"
    default_worlds: ClassVar = 8
    fixed_choice: ClassVar = True
    pays_in_ticks: ClassVar = True
    sampled_field: ClassVar = TAIL

    def stops_at_bound(self) -> bool:
        return self.stop_at_bound

    def stall_episodes(self, jobs: int) -> int:
        return max(5 * GENERATION, jobs * jobs)

    def first_state(self, problem: Problem, worlds: int, seed: int) -> tuple[Floats, Integers, Flags]:
        """Any first episode is good enough to keep."""
        mirrored = (np.arange(worlds) % 2 == 1) & self.mirror
        return opening_notes(problem, mirrored, seed), np.full(worlds, NEVER), mirrored

    def on_new_platform(self, notes: Floats, kept: Integers, mirrored: Flags) -> None:
        """Go on forwards from the estimates so far; old makespans no longer count."""
        notes[ESTIMATE], notes[ONWARD], notes[SHUNNED] = notes[TAIL], notes[AWAY], 0
        mirrored.fill(False)
        kept.fill(NEVER)

    def worlds_to_adopt(self, kept: Integers, episode: int) -> Integers | None:
        return models(kept, episode) if self.selection and episode % GENERATION == 0 else None

    def kernel_parameters(self, span: float, worlds: int) -> "CriticalParameters":
        ladder = np.geomspace(_COLDEST, _HOTTEST, worlds) if worlds > 1 else np.sqrt([_COLDEST * _HOTTEST])
        return CriticalParameters(
            self.updates, self.foresight, self.mirror, self.focus, span, ladder * span * self.heat
        )


class CriticalParameters(NamedTuple):
    """The settings as the kernels take them. `span` is a typical job's time and `heat` each world's
    tolerance, both in ticks.
    """

    updates: bool
    foresight: bool
    mirror: bool
    focus: bool
    span: float
    heat: Floats


def opening_notes(problem: Problem, mirrored: Flags, seed: int) -> Floats:
    """World 0 starts as HEFT does, and world 1 as its mirror image; the others stray from those ranks."""
    notes = np.zeros((FIELDS, len(mirrored), problem.jobs))
    notes[TAIL], notes[TAIL + 1] = upward_ranks(problem), downward_ranks(problem)
    notes[ESTIMATE] = np.where(mirrored[:, None], notes[TAIL + 1], notes[TAIL])
    notes[ESTIMATE, 2:] *= np.random.default_rng(seed).uniform(0.95, 1.05, notes[ESTIMATE, 2:].shape)
    return notes


def models(kept: Integers, episode: int) -> Integers:
    """For each world, the one whose memory it goes on with: its hotter neighbour, if that is ahead.

    Even and odd pairs take turns. Hot worlds roam, and their finds sink to the cold ones to be refined.
    """
    model = np.arange(len(kept))
    colder = model[episode // GENERATION % 2 : -1 : 2]
    model[colder] += kept[colder + 1] < kept[colder]
    return model


@inlined
def keeps(rules: CriticalParameters, key: int, world: int, makespan: int, previous: int) -> bool:
    """An episode that is no worse is kept, and a worse one with a chance that falls with the difference."""
    if not rules.updates:
        return previous == NEVER
    return makespan - previous <= -rules.heat[world] * math.log(uniform(key, VERDICT))


@inlined
def next_side(rules: CriticalParameters, side: int) -> int:
    return 1 - side if rules.mirror else 0
