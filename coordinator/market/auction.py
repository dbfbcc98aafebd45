"""One episode by messages: the coordinator offers jobs, awards the lowest bids, and marks the end.

When an actor is lost, every host is given its memory and the episode's awards again, and the episode goes on
from where it stood. All draws are keyed by what they decide, so the result is that of an undisturbed run.
"""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bidspan.coordinator.market.hooks import EpisodeHooks
from bidspan.coordinator.market.membership import own_options
from bidspan.coordinator.market.rounds import make_awards, make_offers, post_all, uphold
from bidspan.coordinator.market.state import LearnerState, judge
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.protocols.market.critical.memory import ESTIMATE, ONWARD
from bidspan.protocols.market.queue import new_queue
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.market.views import unsigned, views_of
from bidspan.protocols.messages import (
    AWARD,
    BID,
    OFFER,
    BidRequest,
    Collect,
    Configure,
    Open,
    Receipt,
    Settle,
    Terms,
    Verdict,
)
from bidspan.scenarios.arrays import Indices, Integers
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.problem import Problem

WIDEST_ROUND = 8
_POST_SECONDS = 30.0  # How long payments may be under way between living actors before they count as lost.
_EPOCHS = itertools.count()


class _ActorLost(Exception):
    """An actor was lost and replaced."""


class Market:
    """The market on one platform. `host_of` gives each node's host, or -1 if it is absent."""

    def __init__(
        self,
        supervisor: Supervisor,
        problem: Problem,
        host_of: Indices,
        scheme: Scheme,
        terms: Terms,
        hooks: EpisodeHooks,
    ) -> None:
        self.supervisor, self.host_of, self.scheme, self.terms, self.hooks = (
            supervisor,
            host_of,
            scheme,
            terms,
            hooks,
        )
        self.hosts: list[int] = np.unique(host_of[host_of >= 0]).tolist()
        self.views, self._options = views_of(problem.graph), unsigned(problem.options)
        self.queue = new_queue(self._options, problem.nodes, terms.worlds, scheme.choice != "earliest")
        self.rules = scheme.kernel_parameters(terms.span, terms.worlds)
        one_by_one = self.queue.idle_only or hooks.tracing
        self._width = 1 if one_by_one else min(WIDEST_ROUND, int((host_of >= 0).sum()))
        self._offers, self._lowest = (np.zeros(terms.worlds * self._width, row) for row in (OFFER, BID))
        self._log = np.empty(terms.worlds * problem.jobs, AWARD)
        self._blank = set(self.hosts)
        self.restore = True
        """Whether the hosts' memory must be replaced from the learner state at the next opening."""
        self.model: Integers | None = None
        """Set between episodes, if worlds are to adopt the memory of others."""

    def prepare(self) -> None:
        """Tell the hosts their times, one host at a time so that only one copy is ever under way."""
        while self._blank:
            host = min(self._blank)
            if self.supervisor.exchange({host: self._equipment(host)}):
                self._blank.remove(host)

    def _equipment(self, host: int) -> Configure:
        """The only use of the table of times: a new actor is handed its nodes' columns."""
        own, contested = own_options(self._options, self.host_of == host), np.diff(self._options.start) > 1
        tracing = self.hooks.tracing
        return Configure(host, self.host_of, own, contested, self.views, self.scheme, self.terms, tracing)

    def auction(self, episode: int, learned: LearnerState, standing: Any = None, opens: int = 0) -> Any:
        """Award every job, and return the awards. Those `standing` hold; the rest start from `opens`."""
        self.post(episode, learned)
        estimates, key, shuffled = learned.notes[0], self.terms.key, self.rules is None
        post_all(self.queue, self.views, estimates, key, episode, learned.mirrored, shuffled)
        if standing is not None:
            self._log[: len(standing)], self._logged = standing, len(standing)
            uphold(self.queue, self.views, standing)
            self.queue.progress["clock"] = opens
        self._persevere(self._rounds)
        return self._log

    def post(self, episode: int, learned: LearnerState) -> None:
        self._episode, self._learned, self._mirrored = episode, learned, learned.mirrored.copy()
        self._logged, self._opened = 0, False
        if self.hooks.trace:
            self.hooks.trace.mirrored = bool(self._mirrored[0])

    def settle(self) -> Verdict:
        """Have the hosts pay each other and learn, and file the estimates that they return."""
        learned, makespans = self._learned, self.queue.progress["makespan"].copy()
        verdict = Verdict(makespans, learned.kept.copy(), np.ones(len(makespans), np.bool_))
        mirrored = self._mirrored.copy()
        if self.rules is not None:
            judge(self.rules, self.terms.key, self._episode, verdict, mirrored)
        for receipt in self._persevere(lambda: self._payments(verdict)):
            learned.file(receipt.notes)
        learned.kept[verdict.kept], learned.mirrored[:] = makespans[verdict.kept], mirrored
        self.supervisor.progressed()
        return verdict

    def finish_faults(self) -> None:
        """Inject the faults that were waiting for payments, in an episode that has none."""
        self._persevere(self._inject_and_notice)

    def _inject_and_notice(self) -> None:
        self.hooks.paying()
        if self.supervisor.injected:
            self._exchange(dict.fromkeys(self.supervisor.injected, Collect()))

    def open(self) -> None:
        self.prepare()
        self._heard = dict.fromkeys(self.hosts, 0)
        plain = Open(next(_EPOCHS), self._episode, self._mirrored, self._learned.kept, self.model, None)
        restore = self.restore and self.rules is not None
        self._exchange(
            {
                host: plain._replace(memory=self._notes(host, self._learned.owner)) if restore else plain
                for host in self.hosts
            }
        )
        self._opened, self.restore, self.model = True, False, None

    def _persevere(self, phase: Callable[[], Any]) -> Any:
        while True:
            try:
                if not self._opened:
                    self.open()
                return phase()
            except _ActorLost:
                self._opened, self.restore = False, True

    def _exchange(self, messages: Mapping[int, Any]) -> dict[int, Any]:
        replies = self.supervisor.exchange(messages)
        if len(replies) < len(messages):
            self._blank |= messages.keys() - replies.keys()
            raise _ActorLost
        return replies

    def _rounds(self) -> None:
        asked = np.zeros(self.hosts[-1] + 1, np.bool_)
        while self._logged < len(self._log):
            asked.fill(False)
            offers = self._offers[: make_offers(self.queue, self._width, self._offers, self.host_of, asked)]
            call = partial(BidRequest, offers=offers.tobytes(), tags=self._tags(offers))
            calls = self._with_news(np.flatnonzero(asked).tolist(), call)
            bids = np.frombuffer(b"".join(self._exchange(calls).values()), BID)
            awards = self._log[self._logged :]
            count = make_awards(self.queue, self.views, offers, bids, self._lowest[: len(offers)], awards)
            self._logged += count
            self.hooks.awarded(offers, bids, awards[:count], last=self._logged == len(self._log))
            self.supervisor.progressed()

    def _tags(self, offers: Any) -> bytes:
        if self.rules is None:
            return b""
        return self._learned.notes[[[ESTIMATE], [ONWARD]], offers["world"], offers["job"]].T.tobytes()

    def _with_news(self, hosts: Iterable[int], message: Callable[[bytes], Any]) -> dict[int, Any]:
        """A message for each host with the awards that it has not heard. Hosts equally informed share one."""
        since = {host: self._heard[host] for host in hosts}
        messages = {
            first: message(self._log[first : self._logged].tobytes()) for first in set(since.values())
        }
        self._heard |= dict.fromkeys(since, self._logged)
        return {host: messages[first] for host, first in since.items()}

    def _notes(self, host: int, owner: Indices) -> Any:
        return self._learned.notes_of(owner, self.host_of == host)

    def _payments(self, verdict: Verdict) -> list[Receipt]:
        """Prompt the hosts to which letters are under way, until each has settled all its jobs."""
        messages = self._with_news(self.hosts, partial(Settle, verdict=verdict, notes=None))
        if self.rules is None:
            executor = self.queue.runs["node"].astype(np.int32)
            messages = {
                host: message._replace(notes=self._notes(host, executor))
                for host, message in messages.items()
            }
        receipts: dict[int, Receipt] = {}
        letters: Counter[int] = Counter()
        deadline = time.monotonic() + _POST_SECONDS
        while messages:
            for host, receipt in self._exchange(messages).items():
                if host not in receipts or receipt.letters > receipts[host].letters:
                    deadline = time.monotonic() + _POST_SECONDS
                receipts[host] = receipt
                letters.update(receipt.paid)
                self.supervisor.traffic.payment_messages += len(receipt.paid)
                self.supervisor.traffic.payment_bytes += receipt.size
            unsettled = [host for host in self.hosts if receipts[host].notes is None]
            messages = {host: Collect() for host in unsettled if letters[host] > receipts[host].letters}
            messages = messages or dict.fromkeys(unsettled, Collect())
            self._inject_and_notice()
            if messages and time.monotonic() > deadline:
                raise RunError(f"payments between the actors did not arrive within {_POST_SECONDS:g} s")
        self.hooks.settled(self.queue.runs[0], receipts.values())
        return list(receipts.values())
