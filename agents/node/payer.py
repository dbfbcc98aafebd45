"""A host's part in an episode's payments: it pays for each job as soon as all payments to that job are in."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bidder import BidderState, network_of, won_jobs
from bidspan.agents.node.bookings import EngineTables
from bidspan.protocols.market.messages import PAYMENT, Configure, Payments, RowBuffer
from bidspan.protocols.market.payments import LATEST_START, SUM, Ledger, open_ledger, pay, pay_latest_starts
from bidspan.protocols.market.views import FORWARDS, GraphView, GraphViews
from bidspan.scenarios.support.arrays import Flags, Floats, Indices, Integers, signed, unsigned
from bidspan.scenarios.support.compiled import inlined, kernel, specialised, spliced

_NO_PAYMENTS = np.frombuffer(b"", PAYMENT)
_PROGRESS = np.dtype(
    [
        ("listed", np.int64),  # How many payments wait to go out.
        # Under SUM, the next jobs to pay for are those of this height in this world.
        ("height", np.float64),
        ("world", np.int64),
        ("next_height", np.float64),  # The lowest of any job that the worlds before it have left unpaid.
    ]
)


class _Outgoing(NamedTuple):
    """The payments to other hosts."""

    has_peers: bool
    """False for a host with all the nodes, which sends nothing."""
    host_of: Indices
    height: Floats
    paid_worlds: Flags
    own_jobs: Any
    """The jobs that this host can run, by rising height."""
    host: int
    host_of_job: Indices
    """By world and job, the host that ran it, as far as this host has heard. It is smaller than the runs."""
    listed: Flags
    """By world and job, whether its payments have been listed. It is not used under SUM."""
    unsent: Any
    payee_host: Indices
    """The payments that are listed to go out, and the host to which each goes."""
    by_host: Any
    host_end: Integers
    """The same payments sorted by host, and where each host's part ends."""
    settled: Integers
    """Under SUM: for each world, how many of this host's jobs are paid for."""
    progress: Any
    """One record of _PROGRESS."""


class Payer:
    def __init__(self, config: Configure, bidder: BidderState, ledger: Ledger) -> None:
        worlds = config.terms.worlds
        hosts = config.host_of[config.host_of >= 0]
        has_peers = bool((hosts != config.host).any())
        edges = len(config.views[FORWARDS].inputs.job)
        most_payments = worlds * edges if has_peers else 0
        own_jobs = np.flatnonzero(np.diff(config.options.start))
        self._bidder = bidder
        self._ledger = ledger
        self._views = config.views
        self._by_host = RowBuffer(most_payments, PAYMENT)
        self._outgoing = _Outgoing(
            has_peers=has_peers,
            host_of=config.host_of,
            height=config.height,
            paid_worlds=np.zeros(worlds, np.bool_),
            own_jobs=own_jobs[config.height[own_jobs].argsort(kind="stable")].astype(np.uint32),
            host=config.host,
            host_of_job=np.empty((worlds, config.jobs if has_peers else 0), np.int32),
            listed=np.zeros((worlds, config.jobs), np.bool_),
            unsent=np.empty(most_payments, PAYMENT),
            payee_host=np.empty(most_payments, np.int32),
            by_host=self._by_host.array,
            host_end=np.zeros(hosts.max(initial=0) + 1, np.int64),
            settled=np.zeros(worlds, np.int64),
            progress=np.zeros(1, _PROGRESS),
        )
        self._pay: Callable[..., Any] | None = None
        # A host with all the nodes may play whole episodes in one kernel, and then never needs this one.
        # Other hosts compile it now, while a second process compiles their bids.
        if has_peers:
            self._kernel()

    def _kernel(self) -> Callable[..., Any]:
        if self._pay is None:
            arguments = (self._bidder, self._ledger, self._views, self._outgoing)
            self._pay = specialised(_pay, *arguments, later=(_NO_PAYMENTS, True))
        return self._pay

    def open(self, epoch: int, paid_worlds: Flags) -> None:
        """Begin an episode's payments in these worlds."""
        self._outgoing.paid_worlds[:] = paid_worlds
        self.epoch = epoch
        self.messages_sent = 0
        self.bytes_sent = 0
        self._is_first_call = True

    def pay(self, received: bytes, outbox: list[tuple[int, Payments]]) -> bool:
        """Take in these payments, put those that fall due into the outbox, and say whether all are made."""
        all_paid, to_send = self._kernel()(np.frombuffer(received, PAYMENT), self._is_first_call)
        self._is_first_call = False
        if to_send:
            self._send(self._by_host.first(to_send), outbox)
        return bool(all_paid)

    def paid_in_first_world(self) -> bytes:
        """For the trace: what this host's jobs have paid in the first world."""
        return paid_in_first_world(self._bidder, self._ledger) if self._outgoing.paid_worlds[0] else b""

    def _send(self, rows: bytes, outbox: list[tuple[int, Payments]]) -> None:
        row_size = PAYMENT.itemsize
        begin = 0
        for host, end in enumerate(self._outgoing.host_end.tolist()):
            if end > begin:
                outbox.append((host, Payments(self.epoch, rows[begin * row_size : end * row_size])))
                self.messages_sent += 1
                begin = end
        self.bytes_sent += len(rows)


def paid_in_first_world(bidder: BidderState, ledger: Ledger) -> bytes:
    jobs = bidder.won[0, : bidder.terms[0]["wins"]]
    rows = np.zeros(len(jobs), PAYMENT)
    rows["job"] = jobs
    rows["amount"] = ledger.paid[0, jobs]
    return rows.tobytes()


@kernel
def _pay(
    bidder: BidderState,
    ledger: Ledger,
    views: GraphViews,
    outgoing: _Outgoing,
    received: Any,
    is_first_call: bool,
) -> tuple[bool, int]:
    """Returns whether all of this host's jobs are paid for, and how many payments to send now."""
    progress = outgoing.progress[0]
    by_levels = ledger.rule == SUM and outgoing.has_peers
    if is_first_call:
        _open_ledgers(bidder, ledger, outgoing, by_levels)
    for row in received:
        ledger.paid[row.world, row.job] = row.amount

    height_before = progress.height
    if by_levels:
        all_paid = _pay_by_levels(bidder, ledger, views, outgoing)
        if progress.height == height_before:
            return all_paid, 0
    else:
        all_paid = _pay_what_is_due(bidder, ledger, views, outgoing)
    count = progress.listed
    progress.listed = 0
    _sort_by_host(outgoing, count)
    return all_paid, count


@inlined
def _open_ledgers(bidder: BidderState, ledger: Ledger, outgoing: _Outgoing, by_levels: bool) -> None:
    progress = outgoing.progress[0]
    progress.listed = 0
    progress.height = 0
    progress.world = 0
    progress.next_height = np.inf
    for world in range(len(outgoing.paid_worlds)):
        if not outgoing.paid_worlds[world]:
            continue
        jobs = won_jobs(bidder, world)
        open_ledger(ledger, world, bidder.runs[world], jobs)
        outgoing.settled[world] = 0
        for job in range(outgoing.host_of_job.shape[1]):
            outgoing.host_of_job[world, job] = outgoing.host_of[unsigned(bidder.runs[world, job].node)]
        if by_levels:
            _order_by_height(bidder, outgoing, world)
        else:
            for job in jobs:
                outgoing.listed[world, job] = False


@inlined
def _order_by_height(bidder: BidderState, outgoing: _Outgoing, world: int) -> None:
    """List the jobs that this host has won anew. It hears the award of every job that it can run."""
    count = 0
    for job in outgoing.own_jobs:
        bidder.won[world, count] = job
        count += outgoing.host_of_job[world, job] == outgoing.host


@inlined
def _pay_by_levels(bidder: BidderState, ledger: Ledger, views: GraphViews, outgoing: _Outgoing) -> bool:
    """Pay for the jobs of one height after another, until a payment is missing. Says whether none is.

    Sums go out only when a height is done in all worlds, so a host writes to each payee once per level of
    the graph. That cannot deadlock: a job is paid only by jobs of a lower height.
    """
    progress = outgoing.progress[0]
    while progress.height < np.inf:
        for world in range(progress.world, len(outgoing.paid_worlds)):
            if not outgoing.paid_worlds[world]:
                continue
            view = views[bidder.terms[world].direction]
            unpaid = won_jobs(bidder, world)[outgoing.settled[world] :]
            count = 0
            while count < len(unpaid) and outgoing.height[unpaid[count]] == progress.height:
                count += 1
            if _settle(bidder, ledger, view, world, unpaid[:count]) > 0:
                progress.world = world
                return False
            for job in unpaid[:count]:
                _list_payments(ledger, view, outgoing, world, signed(job))
            outgoing.settled[world] += count
            if count < len(unpaid):
                progress.next_height = min(progress.next_height, outgoing.height[unpaid[count]])
        progress.world = 0
        progress.height = progress.next_height
        progress.next_height = np.inf
    return True


@inlined
def _pay_what_is_due(bidder: BidderState, ledger: Ledger, views: GraphViews, outgoing: _Outgoing) -> bool:
    """Pay for every job whose payments are in, and say whether that is all of them.

    Payments that also pass along each node cross the levels of the graph, and so must go out at once.
    """
    unpaid = 0
    for world in range(len(outgoing.paid_worlds)):
        if not outgoing.paid_worlds[world]:
            continue
        view = views[bidder.terms[world].direction]
        jobs = won_jobs(bidder, world)
        unpaid += _settle_by_rule(bidder.bookings.engine, bidder, ledger, view, world, jobs)
        if not outgoing.has_peers:
            continue
        for job in jobs:
            if not outgoing.listed[world, job] and not np.isnan(ledger.paid[world, job]):
                outgoing.listed[world, job] = True
                _list_payments(ledger, view, outgoing, world, signed(job))
    return unpaid == 0


@inlined
def _settle_by_rule(
    engine: EngineTables | None, bidder: BidderState, ledger: Ledger, view: GraphView, world: int, jobs: Any
) -> int:
    if engine is not None and ledger.rule == LATEST_START:
        network = network_of(bidder, world)
        return pay_latest_starts(ledger, view, network, engine.constraints, world, bidder.runs[world], jobs)
    return _settle(bidder, ledger, view, world, jobs)


@spliced
def _settle(bidder: BidderState, ledger: Ledger, view: GraphView, world: int, jobs: Any) -> int:
    return pay(ledger, view, network_of(bidder, world), world, bidder.runs[world], jobs)


@inlined
def _list_payments(ledger: Ledger, view: GraphView, outgoing: _Outgoing, world: int, job: int) -> None:
    """List a job's payment once for every other host that ran one of its predecessors."""
    progress = outgoing.progress[0]
    first_of_job = progress.listed
    for edge in range(view.inputs.start[job], view.inputs.start[job + 1]):
        host = outgoing.host_of_job[world, view.inputs.job[edge]]
        host_knows = host == outgoing.host
        for listed in outgoing.payee_host[first_of_job : progress.listed]:
            host_knows |= listed == host
        # The row is written before it is known to be wanted, which spares a branch.
        outgoing.payee_host[progress.listed] = host
        row = outgoing.unsent[progress.listed]
        row.world = world
        row.job = job
        row.amount = ledger.paid[world, job]
        progress.listed += not host_knows


@inlined
def _sort_by_host(outgoing: _Outgoing, count: int) -> None:
    """A counting sort. `host_end` holds each host's count, then its beginning, and at last its end."""
    position = outgoing.host_end
    for host in range(len(position)):
        position[host] = 0
    for host in outgoing.payee_host[:count]:
        position[host] += 1
    filled = 0
    for host in range(len(position)):
        size = position[host]
        position[host] = filled
        filled += size
    for entry in range(count):
        host = outgoing.payee_host[entry]
        outgoing.by_host[position[host]] = outgoing.unsent[entry]
        position[host] += 1
