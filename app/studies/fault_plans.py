"""Which faults occur when. A plan depends on the seed alone, so all schemes meet the same faults."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import rows
from bidspan.scenarios.model import Scenario

KILLS = ("crash", "hang")
SLOWDOWN = 3


class PlannedFault(NamedTuple):
    kind: str
    node: str
    episode: int

    @property
    def spec(self) -> str:
        return f"{self.kind}:{self.node}@{self.episode}{f'x{SLOWDOWN}' if self.kind == 'slow' else ''}"


def fault_window(episodes: int) -> range:
    """The second quarter of a run: something has been learned, and half is left to recover in."""
    return range(episodes // 4 + 1, episodes // 2 + 1)


def plan_faults(scenario: Scenario, kind: str, rate: float, episodes: int, seed: int) -> list[PlannedFault]:
    """`rate` x `episodes` faults, at least one, in order of episode.

    A node leaves, joins or slows only once, and only if every job keeps a node; so there may be fewer.
    """
    draw = random.Random(f"{kind} {seed}")
    count = max(1, round(rate * episodes))
    nodes = draw.sample(range(len(scenario.nodes)), len(scenario.nodes))
    if kind in KILLS:
        nodes = [nodes[turn % len(nodes)] for turn in range(count)]
    elif kind != "slow":
        nodes = _dispensable(scenario, nodes)
    window = fault_window(episodes)
    moments = draw.sample(window, len(window))
    plan = [
        PlannedFault(kind, scenario.nodes[n], moments[i % len(moments)]) for i, n in enumerate(nodes[:count])
    ]
    return sorted(dict.fromkeys(plan), key=lambda fault: fault.episode)


def control_plan(planned: Sequence[PlannedFault]) -> list[PlannedFault]:
    """The faults of a run that has, from its first episode on, the nodes that this one ends with."""
    lasting = [fault._replace(episode=1) for fault in planned if fault.kind in ("leave", "slow")]
    return sorted(lasting)


def _dispensable(scenario: Scenario, candidates: list[int]) -> list[int]:
    """Those of the candidates, taken in turn, that can all be away at once."""
    owner = rows(scenario.times.start)
    left = np.diff(scenario.times.start)
    chosen = []
    for node in candidates:
        jobs = owner[scenario.times.node == node]
        if np.all(left[jobs] > 1):
            left[jobs] -= 1
            chosen.append(node)
    return chosen[: len(candidates) - 1]
