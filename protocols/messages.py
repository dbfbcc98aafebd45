"""The market's messages. Tables travel as the bytes of the record types below, one row per world and job.

coordinator -> nodes    Configure, per platform;  Open, BidRequest ..., Settle, Collect ..., per episode
nodes -> coordinator    bids, in answer to a BidRequest;  a Receipt, in answer to Settle and Collect
nodes -> nodes          Payments
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Flags, Floats, Indices, Integers

if TYPE_CHECKING:
    from bidspan.protocols.market.scheme import Scheme
    from bidspan.protocols.market.views import GraphViews
    from bidspan.scenarios.problem import Options

OFFER = np.dtype([("world", np.uint32), ("job", np.uint32), ("opens", np.int64)])
BID = np.dtype(
    [
        ("offer", np.uint32),
        ("node", np.uint32),
        ("start", np.int64),
        ("finish", np.int64),
        ("price", np.float64),
    ]
)
AWARD = np.dtype(
    [("world", np.uint32), ("job", np.uint32), ("node", np.int64), ("start", np.int64), ("finish", np.int64)]
)
PAYMENT = np.dtype([("world", np.uint32), ("job", np.uint32), ("amount", np.float64)])
"""The executor of `job` pays `amount` for each of the job's predecessors."""


class Terms(NamedTuple):
    """What holds for a whole run. `tick` is the length of a tick, and `span` a typical job's in ticks."""

    key: int
    worlds: int
    tick: float
    span: float


class JobState(NamedTuple):
    """Jobs' estimates and what else a scheme remembers about them, and the node that keeps each.

    `cells` indexes the flattened (world, job) table, and `values` has a row per field, the estimate first.
    """

    cells: Any
    owner: Indices
    values: Floats


class Configure(NamedTuple):
    """Tells a host its nodes' own times, who hosts each node (-1: absent), and which jobs several can run."""

    host: int
    host_of: Indices
    options: Options
    contested: Flags
    views: GraphViews
    scheme: Scheme
    terms: Terms
    tracing: bool


class Open(NamedTuple):
    """Begins an episode, or begins it again with blank timelines. Each `Open` has a new `epoch`.

    `kept` is each world's makespan to beat.
    World w first adopts the memory of world `model[w]`; `memory`, if given, replaces the host's.
    """

    epoch: int
    episode: int
    mirrored: Flags
    kept: Integers
    model: Integers | None
    memory: JobState | None


class BidRequest(NamedTuple):
    """The awards that this host has not heard yet, and the jobs now on offer.

    Under `critical`, `tags` holds two floats per offer: the job's estimate and its onward path.
    """

    awards: bytes
    offers: bytes
    tags: bytes


class Verdict(NamedTuple):
    """Per world: this episode's makespan, that of the last one kept, and whether this one is kept."""

    makespan: Integers
    previous: Integers
    kept: Flags


class Settle(NamedTuple):
    """Ends the auction and starts the payments. `notes` are those that pass to the jobs' new executors."""

    awards: bytes
    verdict: Verdict
    notes: JobState | None


class Collect(NamedTuple):
    """Asks a host to take in the payments that have reached it, and to make those that have become due."""


class Payments(NamedTuple):
    """From one host to another. Any that bear an old `epoch` are dropped."""

    epoch: int
    rows: bytes


class Receipt(NamedTuple):
    """Whom a host has just paid, but not how much; and its notes, once all its jobs are settled.

    `letters` counts the letters taken in during this epoch. `trace` is filled only on request.
    """

    paid: list[int]
    size: int
    letters: int
    notes: JobState | None
    trace: list[tuple[int, float]]
