"""The coordinator's messages with the hosts through an episode, and the recovery from a lost actor.

When an actor is lost, every host is given its backup and the episode's awards again, and the episode goes on
from where it stood. All draws are keyed by what they decide, so the result is that of an undisturbed run.
A scheme that sets its own prices learns from the bids that lost too, so its hosts hear the past offers again.
"""

import itertools
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from bidspan.coordinator.market.auction import Auctioneer, AuctionSetup, CohortKernels, EpisodeOutcome
from bidspan.coordinator.market.exchanges import ActorLost, Exchanges
from bidspan.coordinator.market.fused import FusedRunner
from bidspan.coordinator.market.job_facts import job_facts
from bidspan.coordinator.market.membership import split_at
from bidspan.coordinator.market.placement import NodePlacement
from bidspan.coordinator.market.privacy import own_constraints, own_options
from bidspan.coordinator.market.state import LearnerState
from bidspan.protocols.baselines.ranks import heights
from bidspan.protocols.market.messages import (
    BID,
    BidRequest,
    Configure,
    JobState,
    Report,
    Restore,
    Settle,
    Terms,
)
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.market.traits import traits_of
from bidspan.protocols.market.views import unsigned_options
from bidspan.scenarios.objective import Objective
from bidspan.scenarios.ticks import Ticks

PhaseResult = TypeVar("PhaseResult")

_EPOCHS = itertools.count()


class _EpisodeStart(NamedTuple):
    """What a host must have been told before it can bid in an episode."""

    episode: int
    disrupted: bool
    network: bytes


class _PastRound(NamedTuple):
    awards_before: int
    offers: Any


class Market:
    """The market on one platform, which has held since the episode `platform_since`.

    What the hosts report goes into `learned`, and every settled episode into the `placement`'s counts.
    """

    auctioneer_class = Auctioneer

    def __init__(
        self,
        placement: NodePlacement,
        ticks: Ticks,
        scheme: Scheme,
        terms: Terms,
        learned: LearnerState,
        platform_since: int,
    ) -> None:
        problem = ticks.problem
        self._placement = placement
        self._supervisor = placement.supervisor
        self._hooks = placement.hooks
        self._times = placement.times
        self._exchanges = Exchanges(placement.supervisor, placement.hooks, placement.times)
        self._fused_runner = placement.fused_runner
        self._host_of = placement.host_of
        self._hosts: list[int] = np.unique(self._host_of[self._host_of >= 0]).tolist()
        self._problem = problem
        self._options = unsigned_options(problem.options)
        self._height = heights(problem)
        self._scheme = scheme
        self._traits = traits_of(scheme)
        self._job_facts = job_facts(ticks) if self._traits.has_own_bid else None
        self._terms = terms
        self._learned = learned
        self._platform_since = platform_since
        setup = AuctionSetup(
            host_of=self._host_of,
            traits=self._traits,
            terms=terms,
            job_state=learned.job_state,
            tracing=self._hooks.tracing,
            overlaps=placement.overlaps,
        )
        self.auctioneer = self.auctioneer_class(problem, setup)
        self.network = b""
        """The nodes' conditions from the next episode on, as in `Restore`."""
        self._count = self.auctioneer.counter(placement.counts)
        self._past_rounds: list[_PastRound] = []
        self._hosts_at: _EpisodeStart | None = None  # None if they must be restored first.
        self._is_settled = True
        self._supervisor.blank.update(self._hosts)
        self._configure_blank_hosts()

    def begin(self, episode: int, *, disrupted: bool = False) -> None:
        """Have all hosts ready for the episode, as they are once they have settled the one before."""
        if not self._is_settled:  # They are in the middle of an episode that was given up.
            self._exchanges.drop_all()
            self._hosts_at = None
        self._is_settled = False
        self._start = _EpisodeStart(episode, disrupted, self.network)
        self._past_rounds.clear()
        self._with_recovery(lambda: None)  # This alone brings the hosts up to date.
        self.auctioneer.begin(episode, np.frombuffer(self._learned.mirrored, np.bool_))

    def auction(self) -> EpisodeOutcome:
        """Award every job: in the fused loop if there is one and no fault needs messages, else in rounds."""
        if self._fused_runner is None or self._needs_messages():
            self.auction_by_messages()
        else:
            began = time.perf_counter()
            self._auction_in_one_loop(self._fused_runner)
            self._times.add("compiled_loop", time.perf_counter() - began)
        return self.auctioneer.outcome()

    def auction_by_messages(self, standing: Any = None, opens: int = 0) -> None:
        """Award every job. The awards `standing` hold; the rest start from `opens`."""
        began = time.perf_counter()
        exchanging_before = self._times.exchanging
        self._open_rounds(standing, opens)
        self._hooks.before_rounds(mirrored=bool(self.auctioneer.mirrored[0]))
        self._with_recovery(self._play_rounds)
        exchanging = self._times.exchanging - exchanging_before
        self._times.add("offering", time.perf_counter() - began - exchanging)

    def split_at(self, moment: int, leaver: int | None) -> tuple[Any, Any]:
        """The awards that stand at this moment, and those of the first world that are cut short."""
        standing, cut_short = split_at(self.auctioneer.awards, moment, leaver)
        return standing, cut_short[cut_short["world"] == 0]

    def settle(self, outcome: EpisodeOutcome) -> None:
        """Announce the outcome, and store what the hosts report once they have paid and learned."""
        reports = self._with_recovery(lambda: self._announce(outcome))
        self._count(np.frombuffer(reports[0].paid, np.bool_, len(outcome.makespans)))
        self.store(reports, self._start.episode + 1)
        usages = {
            host: report.usage for host, report in zip(self._hosts, reports, strict=True) if report.usage
        }
        self._times.add_episode(usages)
        traffic = self._supervisor.traffic
        traffic.payment_messages += sum(report.payment_messages for report in reports)
        traffic.payment_bytes += sum(report.payment_bytes for report in reports)
        self._hooks.warn_of_unsaved_state(self._scheme.name, reports)
        self._hooks.after_payments(self.auctioneer.queue.runs[0], reports, self.network, self._terms.key)

    def store(self, reports: list[Report], next_episode: int) -> None:
        """Keep the reports of hosts that have learned from all episodes before `next_episode`."""
        began = time.perf_counter()
        self._learned.store(reports)
        self._times.add("backing_up", time.perf_counter() - began)
        self._learned.samples = [report.sample for report in reports]
        self._hosts_at = _EpisodeStart(next_episode, False, self.network)
        self._is_settled = True
        self._supervisor.progressed()

    def skip_payments(self) -> None:
        """End an episode that nobody learns from. Faults that were waiting for its payments happen now."""
        self._with_recovery(lambda: self._exchange_during_payments({}))

    def _needs_messages(self) -> bool:
        return self._hooks.needs_messages

    def _auction_in_one_loop(self, runner: FusedRunner) -> None:
        runner.auction(self.auctioneer)

    def _open_rounds(self, standing: Any, opens: int) -> None:
        self.auctioneer.open_queues()
        if standing is not None:
            self.auctioneer.enter_standing(standing, opens)

    def _play_rounds(self) -> None:
        """Each cohort has a round under way. So the hosts bid for one while another's awards are made."""
        auctioneer = self.auctioneer
        under_way: deque[tuple[CohortKernels, int]] = deque()
        for cohort in auctioneer.cohorts:
            self._offer(cohort, under_way)
        while under_way:
            cohort, offered = under_way.popleft()
            offers = cohort.round_.offers
            replies = self._exchanges.collect()
            bids = np.frombuffer(b"".join([reply.rows for reply in replies.values()]), BID)
            awards_before = auctioneer.logged
            auctioneer.make_awards(cohort, offered, bids)
            if self._traits.has_own_bid:
                self._past_rounds.append(_PastRound(awards_before, offers[:offered].copy()))
            self._hooks.after_round(offers, bids, auctioneer.awards, awards_before, auctioneer.logged)
            self._supervisor.progressed()
            self._offer(cohort, under_way)

    def _offer(self, cohort: CohortKernels, under_way: deque[tuple[CohortKernels, int]]) -> None:
        """Send the cohort's next offers, if it has jobs left, and note how many they are."""
        auctioneer = self.auctioneer
        offered, hosts = auctioneer.make_offers(cohort)
        if offered:
            self._exchanges.post(auctioneer.requests(cohort, hosts, auctioneer.logged, offered))
            under_way.append((cohort, offered))

    def _announce(self, outcome: EpisodeOutcome) -> list[Report]:
        if self._traits.notes_follow_jobs:
            winners = self.auctioneer.queue.runs["node"]
            job_states = self._learned.job_states(winners, self._host_of, self._hosts)
        else:
            job_states = dict.fromkeys(self._hosts, JobState())
        epoch = next(_EPOCHS)
        makespans = outcome.makespans.tobytes()
        costs = outcome.costs.tobytes()
        messages = {}
        for host, awards in self.auctioneer.last_awards(self._hosts).items():
            prices = self.auctioneer.winning_prices_for(host) if self._traits.has_own_bid else b""
            messages[host] = Settle(epoch, awards, makespans, costs, job_states[host], prices)
        reports = self._exchange_during_payments(messages)
        return [reports[host] for host in self._hosts]

    def _with_recovery(self, phase: Callable[[], PhaseResult]) -> PhaseResult:
        """Run a phase of the episode. After each loss, bring the hosts up to date and let it go on."""
        while True:
            try:
                self._configure_blank_hosts()
                if self._hosts_at != self._start:
                    self._restore_hosts()
                return phase()
            except ActorLost:
                pass

    def _configure_blank_hosts(self) -> None:
        """Tell new hosts their times, one at a time so that only one copy is ever under way."""
        while self._supervisor.blank:
            host = min(self._supervisor.blank)
            self._supervisor.blank.remove(host)
            self._hosts_at = None
            self._supervisor.exchange({host: self._configuration(host)})

    def _configuration(self, host: int) -> Configure:
        problem = self._problem
        hosted = self._host_of == host
        return Configure(
            host=host,
            host_of=self._host_of,
            options=own_options(self._options, hosted),
            constraints=None if problem.plain else own_constraints(problem.constraints, hosted),
            objective=Objective(problem).kind,
            contested=np.diff(self._options.start) > 1,
            height=self._height,
            job_facts=self._job_facts,
            views=self.auctioneer.views,
            scheme=self._placement.scheme_for(host, self._scheme),
            terms=self._terms,
            most_offers=self.auctioneer.most_offers,
            tracing=self._hooks.tracing,
        )

    def _restore_hosts(self) -> None:
        """Set all hosts back to the episode's start. They hear its awards again with their next request."""
        messages = {
            host: Restore(
                episode=self._start.episode,
                platform_since=self._platform_since,
                disrupted=self._start.disrupted,
                network=self._start.network,
                makespans=self._learned.makespans,
                backup=self._learned.backup_for(host, self._host_of, fallback=self._hosts[0]),
                node_states=self._learned.states_for(host, self._host_of),
            )
            for host in self._hosts
        }
        self._hosts_at = None
        self._learned.store(list(self._exchanges.exchange(messages).values()))
        self.auctioneer.tell_all_again()
        for past in self._past_rounds:
            self._repeat_round(past)
        self._hosts_at = self._start

    def _repeat_round(self, past: _PastRound) -> None:
        offered = len(past.offers)
        (cohort,) = self.auctioneer.cohorts
        cohort.round_.offers[:offered] = past.offers
        self._exchanges.exchange(self.auctioneer.requests(cohort, self._hosts, past.awards_before, offered))

    def _exchange_during_payments(self, messages: Mapping[int, Any]) -> dict[int, Any]:
        """A host that got its fault after it had replied is asked again, so that its loss shows now."""
        replies = self._exchanges.exchange(messages, meanwhile=self._hooks.during_payments)
        if self._supervisor.injected:
            self._exchanges.exchange(dict.fromkeys(self._supervisor.injected, BidRequest()))
        return replies
