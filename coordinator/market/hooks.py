"""What happens between the market's messages besides the protocol: injected faults, the trace, a stop."""

import logging
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from bidspan.coordinator.market.plant_auction import RoundBids
from bidspan.coordinator.market.trace import Trace
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.protocols.faults import Fault
from bidspan.protocols.market.messages import PAYMENT, Report
from bidspan.protocols.market.plant.rows import RESERVATION
from bidspan.protocols.market.plant.standing import awards_of
from bidspan.protocols.market.plant.turns import Turns
from bidspan.scenarios.result.records import FaultRecord

_POLL_SECONDS = 0.05  # Between two looks at whether the run must stop.


class Abandoned(Exception):
    """The run is to stop, and the episode under way is given up."""


class HostFault(NamedTuple):
    """A crash or a hang, and the host of the node that it names."""

    host: int
    fault: Fault


def never_stop() -> bool:
    return False


class EpisodeHooks:
    def __init__(
        self, supervisor: Supervisor, to_units: Callable[[int], float], trace: Trace | None = None
    ) -> None:
        self._supervisor = supervisor
        self._to_units = to_units
        self._trace = trace
        self.tracing = trace is not None
        self.needs_messages = False
        """Whether the episode has a fault that only shows in messages, so that the fused loop will not do."""
        self.has_delays = False
        self._pending: list[HostFault] = []
        self._delays: Mapping[int, float] = {}
        self._must_stop: Callable[[], bool] = never_stop
        self._may_abandon = False
        self._has_warned = False

    def before_episode(
        self,
        episode: int,
        failures: Sequence[HostFault],
        delays: Mapping[int, float],
        must_stop: Callable[[], bool],
        may_abandon: bool,
    ) -> None:
        """Prepare for an episode with these crashes and hangs, in which each host's replies have `delays`.

        Once the run `must_stop`, no delay is waited for, and the episode is abandoned if it may be.
        """
        self._supervisor.episode = episode
        if self._trace:
            self._trace.episode = episode
        self._pending = list(failures)
        self._delays = delays
        self.has_delays = bool(delays)
        self._must_stop = must_stop
        self._may_abandon = may_abandon
        self.needs_messages = bool(failures or delays)
        self._inject(lambda fault: not fault.payments and not fault.time)

    def before_rounds(self, *, mirrored: bool) -> None:
        if self._trace:
            self._trace.mirrored = mirrored

    def now(self) -> float:
        return time.monotonic()

    def delay_of(self, hosts: Iterable[int]) -> float:
        """The seconds for which the slowest of these hosts holds up a reply."""
        return max((self._delays.get(host, 0.0) for host in hosts), default=0.0)

    def wait_until(self, due: float) -> None:
        """Wait until that moment, unless the run must stop."""
        while (left := due - self.now()) > 0 and not self._must_stop():
            time.sleep(min(left, _POLL_SECONDS))

    def after_round(self, offers: Any, bids: Any, awards: Any, first: int, end: int) -> None:
        """A round has filled in the episode's `awards` from `first` to `end`.

        A fault is injected when the first world's awards reach its time, or else with the last award.
        """
        if self._trace:
            self._trace.round(offers, bids, awards[first:end])
        self._after_awards(awards[first:end], is_last_round=end == len(awards))

    def after_plant_round(self, offers: Any, bids: RoundBids, turns: Turns, *, is_last: bool) -> None:
        if self._trace:
            self._trace.plant_round(offers, bids, awards_of(turns, 0))
        # A reservation comes before its time, and so must not set off a fault.
        has_award = bids.lowest >= 0 and bids.awards["kind"][bids.lowest] != RESERVATION
        new = bids.awards[bids.lowest : bids.lowest + 1] if has_award else bids.awards[:0]
        self._after_awards(new, is_last_round=is_last)

    def _after_awards(self, new: Any, *, is_last_round: bool) -> None:
        if self._pending:
            latest_start = new["start"][new["world"] == 0].max(initial=0)
            now = np.inf if is_last_round else self._to_units(latest_start)
            self._inject(lambda fault: not fault.payments and (fault.time or 0) <= now)
        if not is_last_round and self._may_abandon and self._must_stop():
            raise Abandoned

    def during_payments(self) -> None:
        self._inject(lambda _: True)

    def after_payments(self, runs: Any, reports: Iterable[Report], network: bytes, key: int) -> None:
        """`runs` are those of the first world."""
        if self._trace:
            rows = np.frombuffer(b"".join(report.trace for report in reports), PAYMENT)
            self._trace.payments(runs, sorted(rows[["job", "amount"]].tolist()), network, key)

    def warn_of_unsaved_state(self, scheme: str, reports: Iterable[Report]) -> None:
        names = {name for report in reports for name in report.unsaved}
        if names and not self._has_warned:
            self._has_warned = True
            logging.getLogger("bidspan").warning(
                f"scheme {scheme} changes {', '.join(sorted(names))} as it runs, which no backup holds. "
                "If its results depend on that, they will differ after a crash or a resume, and with the "
                "number of actors: keep such state in initial_state"
            )

    def _inject(self, is_due: Callable[[Fault], bool]) -> None:
        """A host with an injected fault takes its next fault after it has been replaced."""
        for pending in list(self._pending):
            host, fault = pending
            if not is_due(fault) or host in self._supervisor.injected:
                continue
            self._pending.remove(pending)
            if host in self._supervisor.processes:
                self._supervisor.inject_fault(host, record_of(fault))


def record_of(fault: Fault) -> FaultRecord:
    """An announced fault as the result lists it."""
    return FaultRecord(
        kind=fault.kind,
        node=fault.node,
        episode=fault.episode,
        injected=True,
        recovery_seconds=0.0,
        time=fault.time,
        factor=fault.factor,
        last=fault.last,
    )
