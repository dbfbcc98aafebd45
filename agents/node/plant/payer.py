"""A host's payments in a plant. They follow every link, and every wait for a node or a person.

Each award names its job's *cause*: the job that it waited for last. Under BLAME a job pays only that one.
Under LONGEST_PATH it pays that one and its inputs, and under SUM only its inputs.

Links may run against the order of time, but never against that of the turns. So the jobs pay from the last
turn to the first. That order is the same on all hosts, and so are the sums.
"""

from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bidder import BidderState, network_of, won_jobs
from bidspan.agents.node.payer import paid_in_first_world
from bidspan.agents.node.plant.floors import HostFloors
from bidspan.protocols.market.messages import PAYMENT, Configure, Payments
from bidspan.protocols.market.network import arrives
from bidspan.protocols.market.payments import BLAME, LONGEST_PATH, SUM, Ledger, bounded, open_ledger
from bidspan.protocols.market.plant.links import is_dependency
from bidspan.protocols.market.plant.rows import RESERVATION
from bidspan.scenarios.support.arrays import Flags, Indices, grouped, signed
from bidspan.scenarios.support.compiled import inlined, kernel, specialised
from bidspan.scenarios.timing.delays import delay
from bidspan.scenarios.timing.placing import NO_JOB

_NO_PAYMENTS = np.frombuffer(b"", PAYMENT)


class _Mail(NamedTuple):
    """The payments that are to go out now, and the host to which each goes."""

    host_of: Indices
    paid_worlds: Flags
    rows: Any
    payee_host: Indices


class PlantPayer:
    """It is used as a `Payer` is."""

    def __init__(self, config: Configure, floors: HostFloors, bidder: BidderState, ledger: Ledger) -> None:
        worlds = config.terms.worlds
        has_peers = bool((config.host_of[config.host_of >= 0] != config.host).any())
        most = worlds * (len(floors.graph.predecessors.job) + config.jobs) if has_peers else 0
        self._bidder = bidder
        self._ledger = ledger
        self._mail = _Mail(
            host_of=config.host_of,
            paid_worlds=np.zeros(worlds, np.bool_),
            rows=np.empty(most, PAYMENT),
            payee_host=np.empty(most, np.int32),
        )
        self._pay = specialised(_pay, floors, bidder, ledger, self._mail, later=(_NO_PAYMENTS, True))

    def open(self, epoch: int, paid_worlds: Flags) -> None:
        self._mail.paid_worlds[:] = paid_worlds
        self.epoch = epoch
        self.messages_sent = 0
        self.bytes_sent = 0
        self._is_first_call = True

    def pay(self, received: bytes, outbox: list[tuple[int, Payments]]) -> bool:
        unpaid, count = self._pay(np.frombuffer(received, PAYMENT), self._is_first_call)
        self._is_first_call = False
        if count:
            first, by_host = grouped(self._mail.payee_host[:count], 0)
            for host in np.flatnonzero(np.diff(first)).tolist():
                letter = self._mail.rows[by_host[first[host] : first[host + 1]]].tobytes()
                outbox.append((host, Payments(self.epoch, letter)))
                self.messages_sent += 1
                self.bytes_sent += len(letter)
        return bool(unpaid == 0)

    def paid_in_first_world(self) -> bytes:
        return paid_in_first_world(self._bidder, self._ledger) if self._mail.paid_worlds[0] else b""


@kernel
def _pay(
    floors: HostFloors, bidder: BidderState, ledger: Ledger, mail: _Mail, received: Any, is_first_call: bool
) -> tuple[int, int]:
    """Returns how many jobs still wait for payments, and how many payments to send now.

    A payment that is still out is NaN, and so makes NaN of what its payee receives and pays.
    """
    for world in range(len(mail.paid_worlds)):
        if is_first_call and mail.paid_worlds[world]:
            open_ledger(ledger, world, bidder.runs[world], won_jobs(bidder, world))
    for row in received:
        ledger.paid[row.world, row.job] = row.amount
    unpaid = 0
    count = signed(0)
    for world in range(len(mail.paid_worlds)):
        if not mail.paid_worlds[world]:
            continue
        for job in won_jobs(bidder, world):
            ledger.received[world, job] = 0.0
        for turn in range(floors.turns[world, 0] - 1, -1, -1):
            heard = floors.heard[world, turn]
            if heard.kind == RESERVATION:
                continue
            job = signed(heard.job)
            is_due = floors.hosted[floors.runs[world, job].node] and np.isnan(ledger.paid[world, job])
            if is_due:
                amount = ledger.share[world, job] + ledger.received[world, job]
                ledger.paid[world, job] = bounded(amount)
                is_due = not np.isnan(amount)
                unpaid += not is_due
            count = _pass_on(floors, bidder, ledger, mail, world, job, is_due, count)
    return unpaid, count


@inlined
def _pass_on(
    floors: HostFloors,
    bidder: BidderState,
    ledger: Ledger,
    mail: _Mail,
    world: int,
    job: int,
    is_due: bool,
    count: int,
) -> int:
    """Credit a job's payment to its payees on this host. If it `is_due`, list it once for each other host."""
    runs = bidder.runs[world]
    inputs = floors.graph.predecessors
    end = inputs.start[job + 1]
    first_of_job = count
    # The payees are the job's inputs, and then its cause, for which the edge `end` stands.
    first_edge = end if ledger.rule == BLAME else inputs.start[job]
    pays_cause = ledger.rule != SUM
    for edge in range(first_edge, end + int(pays_cause)):
        payee = signed(inputs.job[edge]) if edge < end else floors.runs[world, job].cause
        if payee == NO_JOB:
            continue
        node = runs[payee].node
        if floors.hosted[node]:
            amount = ledger.paid[world, job]
            # A lost payment is multiplied by 0, and not skipped, so that it is NaN until it is known.
            share_arriving = 1.0 if arrives(network_of(bidder, world), runs, job, payee) else 0.0
            if ledger.rule == LONGEST_PATH:
                gap = min(0, runs[job].start - runs[payee].finish)  # Linked jobs may overlap.
                if edge < end and is_dependency(inputs.load[edge]):
                    gap = delay(floors.graph.pace, inputs.load[edge], node, runs[job].node)
                amount = (amount + gap * ledger.tick) * share_arriving
                ledger.received[world, payee] = np.maximum(ledger.received[world, payee], amount)
            else:
                total = ledger.received[world, payee] + amount * share_arriving
                ledger.received[world, payee] = bounded(total)
        elif is_due:
            host = mail.host_of[node]
            is_listed = False
            for listed in mail.payee_host[first_of_job:count]:
                is_listed |= listed == host
            if not is_listed:
                mail.payee_host[count] = host
                mail.rows[count].world = world
                mail.rows[count].job = job
                mail.rows[count].amount = ledger.paid[world, job]
                count += 1
    return count
