"""Estimates of the memory that a method will need for a scenario, so that it can be refused beforehand.

All estimates are in bytes. tests/scenarios/test_memory.py compares them with the peaks that tracemalloc sees.
"""

from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.memory import available_memory, require_memory


class Footprint(NamedTuple):
    """A scenario's size. `options` counts the pairs of a job and a node that can run it."""

    jobs: int
    nodes: int
    dependencies: int
    options: int

    @staticmethod
    def of(scenario: Scenario) -> "Footprint":
        nodes = len(scenario.nodes)
        jobs_for_any_node = int(np.count_nonzero(~np.isnan(scenario.work)))
        options = len(scenario.times.node) + jobs_for_any_node * nodes
        return Footprint(len(scenario.jobs), nodes, len(scenario.dependencies.source), options)

    def baseline(self, method: str = "heft") -> int:
        """The problem in ticks, its lower bound, a list schedule and the result: what every method needs."""
        per_option = 48 if method == "minmin" else 36
        return per_option * self.options + 290 * self.jobs + 120 * self.dependencies + 200 * self.nodes

    def solve(self, brokers: int) -> int:
        """With this many brokers on this machine."""
        return self.baseline("minmin") + brokers * (170 * self.jobs + 48 * self.dependencies)

    def bidding(self, worlds: int, hosts: int, backups: bool = False, gaps: bool = True) -> int:
        """With this many hosts on this machine. With `gaps`, nodes keep lists of their idle times."""
        queue = 160 * self.jobs + 8 * self.nodes + 700
        timelines = 16 * (self.options + self.nodes) if hosts and gaps else 0
        host = 200 * self.jobs + 20 * self.dependencies + 20 * self.nodes + 800
        need = worlds * (queue + timelines + hosts * host) + 400 * self.nodes
        if backups:
            need += min(worlds, 16) * self.jobs * (350 + 80 * hosts)
        return self._peak_with(need)

    def quotes(self, worlds: int, hosts: int) -> int:
        """What a scheme's own prices add to `bidding`: an episode's bids, the values and their backups."""
        return worlds * (self.options * (208 if hosts else 30) + 56 * self.jobs)

    def plant(self, worlds: int, hosts: int, own_prices: bool) -> int:
        """What people, links, ovens or pins add to `bidding`, at about three stints for each job.

        Under a scheme's own prices, the coordinator also keeps an episode's messages to every host.
        """
        return worlds * self.jobs * (400 + hosts * (600 if own_prices else 400))

    def xcs(self, agents: int) -> int:
        """With this many agents on this machine, each with a population of the default size."""
        return self._peak_with(agents * (16 * self.options + 5_000_000))

    def _peak_with(self, run: int) -> int:
        """The peak if the run itself needs `run` bytes. It reuses what making the problem has freed."""
        freed = 16 * self.options
        return self.baseline() + max(0, run - freed)

    def require(self, need: int, work: str, fewer: str = "jobs or nodes") -> None:
        """Raise InputError unless `need` bytes are available for the `work`."""
        what = f"{work} on {self.jobs:,} jobs and {self.nodes:,} nodes"
        require_memory(need, what, f"use fewer {fewer}, or a machine with more")


def affordable_worlds(wanted: int, need: Callable[[int], int]) -> int:
    """The most worlds, up to `wanted`, whose `need` leaves a fifth of the memory to spare; 0 if none do."""
    room = int(0.8 * available_memory())
    return bisect_right(range(1, wanted + 1), room, key=need)
