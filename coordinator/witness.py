"""What happens between the market's messages besides the protocol: injected faults, the trace, a stop."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from bidspan.coordinator.crew import Crew
from bidspan.coordinator.trace import Trace
from bidspan.protocols.faults import Fault
from bidspan.protocols.messages import Receipt
from bidspan.protocols.records import FaultRecord


class Abandoned(Exception):
    """The run is to stop, and the episode under way is given up."""


class Witness:
    def __init__(self, crew: Crew, to_units: Callable[[int], float], trace: Trace | None = None) -> None:
        self._crew, self._units, self.trace = crew, to_units, trace
        self._strikes: list[tuple[int, Fault]] = []
        self._over: Callable[[], object] = bool

    @property
    def tracing(self) -> bool:
        return self.trace is not None

    def expect(self, episode: int, strikes: Sequence[tuple[int, Fault]], over: Callable[[], object]) -> None:
        """Begin an episode with these crashes and hangs, each with its host. It is abandoned once `over`."""
        self._crew.episode, self._strikes, self._over = episode, list(strikes), over
        if self.trace:
            self.trace.episode = episode
        self._strike(lambda fault: not (fault.payments or fault.time))

    def awarded(self, offers: Any, bids: Any, awards: Any, *, last: bool) -> None:
        """A fault strikes when the first world's awards reach its time, or else with the last award."""
        if self.trace:
            self.trace.round(offers, bids, awards)
        if self._strikes:
            now = np.inf if last else self._units(awards["start"][awards["world"] == 0].max(initial=0))
            self._strike(lambda fault: not fault.payments and (fault.time or 0) <= now)
        if self._over():
            raise Abandoned

    def paying(self) -> None:
        self._strike(lambda _: True)
        if not self._crew.struck and self._over():
            raise Abandoned

    def settled(self, runs: Any, receipts: Iterable[Receipt]) -> None:
        if self.trace:
            self.trace.payments(runs, sorted(entry for receipt in receipts for entry in receipt.trace))

    def _strike(self, due: Callable[[Fault], bool]) -> None:
        """A host that has been struck takes its next fault after it has been replaced."""
        for host, fault in list(self._strikes):
            if due(fault) and host not in self._crew.struck:
                self._strikes.remove((host, fault))
                if host in self._crew.processes:
                    self._crew.strike(
                        host, FaultRecord(fault.kind, fault.node, fault.episode, True, 0.0, fault.time)
                    )
