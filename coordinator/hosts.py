"""The node agents of a run: how many there are, where they live, and which of them are in service."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from bidspan.agents.node import rehearsed_agent
from bidspan.coordinator.carrier import Carrier
from bidspan.coordinator.crew import Crew
from bidspan.coordinator.local import LocalCarrier
from bidspan.coordinator.membership import pack
from bidspan.coordinator.resources import cores
from bidspan.coordinator.sprinter import Sprinter
from bidspan.coordinator.trace import Trace
from bidspan.coordinator.witness import Witness
from bidspan.protocols.records import AgentRecord, FaultRecord
from bidspan.scenarios.arrays import Flags, Indices
from bidspan.scenarios.ticks import Ticks


class Hosts:
    """`count` hosts on a carrier. Each new one first plays through `rehearsal`, which loads its kernels.

    With a `pool` of threads, which is for a single host in this process, they get a `sprinter`.
    """

    def __init__(
        self,
        carrier: Carrier,
        ticks: Ticks,
        count: int,
        *,
        rehearsal: Sequence[Any] = (),
        trace: Trace | None = None,
        pool: ThreadPoolExecutor | None = None,
    ) -> None:
        self._nodes = np.array(ticks.scenario.nodes, dtype=object)
        self._home = self._host_of = pack(len(self._nodes), count)
        shares = [self._nodes[self._home == host] for host in range(count)]
        names = [share[0] if len(share) == 1 else f"{share[0]} to {share[-1]}" for share in shares]
        self.crew = Crew(carrier, [partial(rehearsed_agent, rehearsal)] * count, names)
        self.witness = Witness(self.crew, ticks.to_units, trace)
        self.sprinter = None
        if pool and isinstance(carrier, LocalCarrier):
            self.sprinter = Sprinter(carrier, pool, cores())

    def staff(self, present: Flags) -> Indices:
        """Start the hosts of present nodes, end those that have none, and return each node's host or -1."""
        needed = set(self._home[present].tolist())
        for host in self.crew.processes.keys() - needed:
            self.crew.dismiss(host)
        self.crew.start(sorted(needed - self.crew.processes.keys()))
        self._host_of = np.where(present, self._home, -1).astype(np.int32)
        return self._host_of

    def take_faults(self) -> list[FaultRecord]:
        faults, self.crew.faults = self.crew.faults, []
        return faults

    def records(self) -> list[AgentRecord]:
        processes = sorted(self.crew.processes.items())
        return [AgentRecord(self._nodes[self._host_of == host].tolist(), *place) for host, place in processes]
