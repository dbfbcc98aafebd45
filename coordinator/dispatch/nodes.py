"""Keeping the nodes of a run of real jobs alive, on either runtime, without ever waiting for a lost one."""

import math
import threading
import time
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import partial

from msgspec.structs import replace

from bidspan.agents.executor.hosting.envelopes import Heard, JobContext, LeaseOver, News
from bidspan.agents.executor.hosting.host import HEARTBEAT_SECONDS, Host
from bidspan.agents.executor.hosting.processes import GRACE_SECONDS
from bidspan.coordinator.runtime.job_transport import JobTransport, KilledForMemory
from bidspan.coordinator.runtime.supervisor import MOST_LOSSES
from bidspan.coordinator.runtime.transport import Failure, Lost, Process
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.result.records import FaultRecord

POLL_SECONDS = 0.25
START_SECONDS = 60.0
"""The deadline for a node to come up, besides two seconds for each node of the run."""
OWN_PAUSE_SECONDS = 2.0
"""A longer gap between two looks means that the coordinator stood still, which is not the nodes' fault."""
LEASE_MARGIN_SECONDS = GRACE_SECONDS + 1.0
"""How long after the end of its lease a guard is taken to have ended its job."""


class NodeEvent(Enum):
    LOST = auto()
    """It has crashed or fallen silent. Its jobs may still be running."""
    LOST_FOR_MEMORY = auto()
    """The same, where Ray has killed it because its machine was nearly full."""
    JOBS_ENDED = auto()
    """The lease of a lost node is over."""
    REPLACED = auto()
    """A lost node is back with an empty host, and its old jobs have ended."""
    GONE = auto()
    """A lost node will not return, and its old jobs have ended."""


class NodeSupervisor:
    """A node that is silent for `patience` seconds is lost, and so are its jobs if the run `has_leases`.

    Leases are needed where nodes are on several machines. On one, a replacement sees the old jobs end.
    """

    def __init__(
        self,
        transport: JobTransport,
        names: Sequence[str],
        slots: Sequence[int],
        context: JobContext,
        *,
        patience: float,
        has_leases: bool,
        watcher: Watcher,
        run_number: int,
    ) -> None:
        self.processes: dict[int, Process] = {}
        """The latest process of each node that is not gone."""
        self.faults: list[FaultRecord] = []
        self._transport = transport
        self._names = names
        self._slots = slots
        self._context = context
        self._patience = patience
        self._lease_seconds = patience if has_leases else math.inf
        self._watcher = watcher
        self._run_number = run_number

        self._heard_at: dict[int, float] = {}
        """For each node that is up."""
        self._renewed_at: dict[int, float] = {}
        self._launched_at: dict[int, float] = {}
        """For each node that is starting."""
        self._lease_ends: dict[int, float] = {}
        """For each lost node whose jobs may still be running."""
        self._leaving = set[int]()
        """The nodes that will be gone once their lease has ended."""
        self._open_faults: dict[int, tuple[int, float]] = {}
        """For each lost node, its fault's place in `faults` and when that was noticed."""
        self._restarts = Counter[int]()
        self._losses_in_a_row = Counter[int]()
        self._looked_at = time.monotonic()
        self._has_started = False
        self._probes: Sequence[str] = ()

    def start(self, interrupt: threading.Event, probes: Sequence[str]) -> None:
        """Start all nodes, and wait until they are up. Each checks that it sees the files `probes`."""
        self._probes = probes
        for node in range(len(self._names)):
            self._launch(node)
        while self._launched_at:
            if interrupt.is_set():
                raise KeyboardInterrupt
            self.receive(POLL_SECONDS)
        self._has_started = True
        self._probes = ()

    def receive(self, seconds: float) -> list[tuple[int, News | NodeEvent]]:
        """The nodes' news and what has become of them, after waiting so long at most."""
        arrived = self._transport.receive(max(0.0, min(seconds, POLL_SECONDS)))
        now = time.monotonic()
        if now - self._looked_at > OWN_PAUSE_SECONDS:
            self._heard_at = dict.fromkeys(self._heard_at, now)
        self._looked_at = now

        events: list[tuple[int, News | NodeEvent]] = []
        for node, answer in arrived:
            if isinstance(answer, Process):
                self._welcome(node, answer, now)
                events.append((node, NodeEvent.REPLACED))
            elif isinstance(answer, Lost | KilledForMemory) and node in self._launched_at:
                self._replace(node)
            elif isinstance(answer, KilledForMemory):
                self._lose(node, "crash", now)
                events.append((node, NodeEvent.LOST_FOR_MEMORY))
            elif isinstance(answer, Lost):
                events.append(self._lose(node, answer.kind, now))
            else:
                events.append((node, answer))
                if any(isinstance(message, LeaseOver) for message in answer.messages):
                    events.append(self._lose(node, "hang", now))
                else:
                    self._hear(node, answer, now)
        return events + self._check_deadlines(now)

    def progressed(self) -> None:
        """Say that the run has moved on, which forgives the losses so far."""
        self._losses_in_a_row.clear()

    def _launch(self, node: int) -> None:
        builder = partial(
            Host,
            self._names[node],
            self._slots[node],
            self._context,
            lease_seconds=self._lease_seconds,
            is_replacement=self._restarts[node] > 0,
            probes=self._probes,
        )
        if self._transport.launch(node, builder):
            self._launched_at[node] = time.monotonic()
        elif self._has_started:
            self._leaving.add(node)
        else:
            raise RunError(f"the machine of node {self._names[node]!r} left before the run began")

    def _welcome(self, node: int, process: Process, now: float) -> None:
        del self._launched_at[node]
        self._lease_ends.pop(node, None)
        self._heard_at[node] = now
        self._renewed_at[node] = now
        self.processes[node] = process._replace(restarts=self._restarts[node])
        if node in self._open_faults:
            self._watcher.recovery(self._close_fault(node, now), process.pid)

    def _hear(self, node: int, news: News, now: float) -> None:
        self._heard_at[node] = now
        if self._lease_seconds < math.inf and now > self._renewed_at[node] + HEARTBEAT_SECONDS / 2:
            self._renewed_at[node] = now
            self._transport.send(node, Heard(news.clock))

    def _lose(self, node: int, kind: Failure, now: float) -> tuple[int, NodeEvent]:
        del self._heard_at[node]
        if self._lease_seconds < math.inf:
            self._lease_ends[node] = self._renewed_at[node] + self._lease_seconds + LEASE_MARGIN_SECONDS
        self._open_faults[node] = len(self.faults), now
        self.faults.append(
            FaultRecord(kind, self._names[node], self._run_number, injected=False, recovery_seconds=0.0)
        )
        self._watcher.fault(self.faults[-1])
        self._restarts[node] += 1
        self._replace(node)
        return node, NodeEvent.LOST

    def _replace(self, node: int) -> None:
        self._losses_in_a_row[node] += 1
        if self._losses_in_a_row[node] >= MOST_LOSSES:
            cause = self._transport.why_not_started(node)
            raise RunError(f"node {self._names[node]!r} was lost {MOST_LOSSES} times in a row: {cause}")
        self._launched_at.pop(node, None)
        self._transport.dismiss(node)
        self._launch(node)

    def _check_deadlines(self, now: float) -> list[tuple[int, NodeEvent]]:
        events = []
        for node, heard_at in list(self._heard_at.items()):
            if now > heard_at + self._patience:
                events.append(self._lose(node, "hang", now))
        start_seconds = START_SECONDS + 2 * len(self._names)
        for node, launched_at in list(self._launched_at.items()):
            if now > launched_at + start_seconds:
                self._give_up_start(node, start_seconds)
        for node, lease_end in list(self._lease_ends.items()):
            if now > lease_end:
                del self._lease_ends[node]
                events.append((node, NodeEvent.JOBS_ENDED))
        for node in self._leaving - self._lease_ends.keys():
            self._leaving.remove(node)
            del self.processes[node]
            self._close_fault(node, now)
            events.append((node, NodeEvent.GONE))
        return events

    def _give_up_start(self, node: int, seconds: float) -> None:
        """Without leases nobody knows that a lost node's jobs have ended, so the run cannot go on."""
        if not self._has_started or self._lease_seconds == math.inf:
            cause = self._transport.why_not_started(node)
            raise RunError(f"node {self._names[node]!r} did not start within {seconds:g} s: {cause}")
        del self._launched_at[node]
        self._transport.dismiss(node)
        self._leaving.add(node)

    def _close_fault(self, node: int, now: float) -> FaultRecord:
        place, noticed_at = self._open_faults.pop(node)
        self.faults[place] = replace(self.faults[place], recovery_seconds=now - noticed_at)
        return self.faults[place]
