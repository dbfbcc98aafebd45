"""The node agent: it hosts one node or several, bids for jobs, runs them, pays, and learns."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np

from bidspan.agents.learners import CriticalLearner, PaymentState, RuleLearner, held_cells, settle
from bidspan.protocols.market.bidder import BidderState, answer, begin_all, new_bidder
from bidspan.protocols.market.payments import new_ledger
from bidspan.protocols.market.sorting import sort_buffers
from bidspan.protocols.market.views import GraphViews
from bidspan.protocols.messages import (
    AWARD,
    BID,
    OFFER,
    PAYMENT,
    BidRequest,
    Collect,
    Configure,
    JobState,
    Open,
    Payments,
    Receipt,
    Settle,
)
from bidspan.scenarios.arrays import Flags, Indices
from bidspan.scenarios.compiled import kernel


class NodeAgent:
    """Its state follows from `Configure`, its memory at `Open` and the awards since, so it can be rebuilt."""

    def __init__(self) -> None:
        self.inbox: deque[Payments] = deque()
        self.outbox: list[tuple[int, Payments]] = []

    def handle(self, message: Configure | Open | BidRequest | Settle | Collect) -> bytes | Receipt | None:
        match message:
            case BidRequest():
                return self._bid(message)
            case Collect():
                return self._pay(opening=False)
            case Settle():
                return self._settle(message)
            case Open():
                self._open(message)
            case Configure():
                self._equip(message)
        return None

    def _equip(self, message: Configure) -> None:
        self.equipment = message
        scheme, terms, jobs = message.scheme, message.terms, len(message.contested)
        self.bidder = new_bidder(message)
        self.payments = PaymentState(
            new_ledger(terms.worlds, jobs, len(message.host_of)), sort_buffers(terms.worlds, jobs)
        )
        self.learner: CriticalLearner | RuleLearner
        if rules := scheme.kernel_parameters(terms.span, terms.worlds):
            self.learner = CriticalLearner(rules, self.bidder, self.payments, message.views)
        else:
            self.learner = RuleLearner(scheme, self.bidder, self.payments, terms)
        self._sent = np.zeros((terms.worlds, jobs), np.bool_)
        self._post = np.empty(terms.worlds * len(message.views[0].inputs.job), PAYMENT)
        self._payees = np.empty(len(self._post), np.int32)

    def _open(self, message: Open) -> None:
        self._epoch = message.epoch
        if message.memory is not None:
            self.bidder.memory.owner.fill(-1)
            self._take(message.memory)
        elif message.model is not None:
            adopt(self.bidder.memory.notes, self.bidder.memory.owner, message.model)
        begin_all(self.bidder, self.equipment.terms.key, message.episode, message.mirrored)
        self.learner.begin(message)

    def _take(self, notes: JobState) -> None:
        self.bidder.memory.owner.reshape(-1)[notes.cells] = notes.owner
        self.bidder.memory.notes.reshape(len(notes.values), -1)[:, notes.cells] = notes.values

    def _bid(self, call: BidRequest) -> bytes:
        awards, offers = np.frombuffer(call.awards, AWARD), np.frombuffer(call.offers, OFFER)
        bids = np.empty(len(offers), BID)
        count = answer(self.bidder, self.equipment.views, awards, offers, np.frombuffer(call.tags), bids)
        return bids[:count].tobytes()

    def _settle(self, message: Settle) -> Receipt:
        if message.awards:
            self._bid(BidRequest(message.awards, b"", b""))
        if message.notes is not None:
            self._take(message.notes)
        self._verdict, self._letters = message.verdict, 0
        self._sent.fill(False)
        self.learner.price_shares(message.verdict)
        if self.equipment.scheme.payments is None:
            return Receipt([], 0, 0, self._learn(), [])
        return self._pay(opening=True)

    def _pay(self, *, opening: bool) -> Receipt:
        """Take in what has arrived, pay what is due, and learn once every job of this host is settled."""
        equipment, longest = self.equipment, self.equipment.scheme.payments == "longest"
        if not opening:
            self._read_inbox()
        unsettled = _settle_all(
            self.bidder,
            self.payments,
            equipment.views,
            self._verdict.kept,
            opening,
            longest,
            self.learner.tick,
        )
        trace = self._traced() if equipment.tracing else []
        letters = (
            self._letters_due() if (equipment.host_of[equipment.host_of >= 0] != equipment.host).any() else []
        )
        self.outbox += letters
        size = sum(len(letter.rows) for _, letter in letters)
        return Receipt(
            [host for host, _ in letters], size, self._letters, None if unsettled else self._learn(), trace
        )

    def _read_inbox(self) -> None:
        while self.inbox:
            letter = self.inbox.popleft()
            if letter.epoch == self._epoch:
                rows = np.frombuffer(letter.rows, PAYMENT)
                self.payments.ledger.paid[rows["world"], rows["job"]] = rows["amount"]
                self._letters += 1

    def _letters_due(self) -> list[tuple[int, Payments]]:
        """One letter for each other host that has something coming."""
        equipment, kept = self.equipment, self._verdict.kept
        count = _address(
            self.bidder,
            self.payments,
            equipment.views,
            kept,
            equipment.host_of,
            self._sent,
            self._post,
            self._payees,
        )
        payees, post = self._payees[:count], self._post[:count]
        hosts = np.flatnonzero(np.bincount(payees)).tolist()
        return [(host, Payments(self._epoch, post[payees == host].tobytes())) for host in hosts]

    def _traced(self) -> list[tuple[int, float]]:
        """What this host's jobs in the first world have paid so far."""
        jobs = self.bidder.won[0, : self.bidder.parameters[0]["wins"] if self._verdict.kept[0] else 0]
        amounts = self.payments.ledger.paid[0, jobs]
        return list(zip(jobs[~np.isnan(amounts)].tolist(), amounts[~np.isnan(amounts)].tolist(), strict=True))

    def _learn(self) -> JobState:
        self.learner.learn(self._verdict)
        return self._memory()

    def _memory(self) -> JobState:
        cells, notes = held_cells(self.bidder), self.bidder.memory.notes
        return JobState(
            cells, self.bidder.memory.owner.reshape(-1)[cells], notes.reshape(len(notes), -1)[:, cells]
        )


def warmed_up_agent(script: Sequence[Any]) -> NodeAgent:
    """A blank agent, in a process that has handled these messages once and so has loaded their kernels."""
    understudy = NodeAgent()
    for message in script:
        understudy.handle(message)
    return NodeAgent()


def adopt(notes: Any, owner: Indices, model: Any) -> None:
    """Give each world the memory of its model."""
    copies = np.flatnonzero(model != np.arange(len(model)))
    notes[:, copies], owner[copies] = notes[:, model[copies]], owner[model[copies]]


@kernel
def _settle_all(
    bidder: BidderState,
    payments: PaymentState,
    views: GraphViews,
    kept: Flags,
    opening: bool,
    longest: bool,
    tick: float,
) -> int:
    unsettled = 0
    for world in range(len(kept)):
        if kept[world]:
            unsettled += settle(bidder, payments, views, world, opening, longest, tick)
    return unsettled


@kernel
def _address(
    bidder: BidderState,
    payments: PaymentState,
    views: GraphViews,
    kept: Flags,
    host_of: Indices,
    sent: Flags,
    post: Any,
    payees: Indices,
) -> int:
    """Fill in each payment not yet sent, once for every other host that ran one of the job's predecessors."""
    count = 0
    for world in range(len(kept)):
        inputs = views[bidder.parameters[world].mirrored].inputs
        for job in bidder.won[world, : bidder.parameters[world].wins if kept[world] else 0]:
            if sent[world, job] or np.isnan(payments.ledger.paid[world, job]):
                continue
            sent[world, job], first = True, count
            for edge in range(inputs.start[job], inputs.start[job + 1]):
                node = bidder.runs[world, inputs.job[edge]].node
                known = bidder.hosted[node]
                for payee in payees[first:count]:
                    known |= payee == host_of[node]
                if not known:
                    payees[count], row = host_of[node], post[count]
                    row.world, row.job, row.amount = world, job, payments.ledger.paid[world, job]
                    count += 1
    return count
