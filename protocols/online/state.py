"""Everything that changes while a shop is played. It is all in arrays, so a play can stop and go on."""

from typing import Any, NamedTuple

import numpy as np

from bidspan.protocols.online.plant import crew_of, new_plant_state
from bidspan.protocols.online.shop import Shop
from bidspan.scenarios.support.arrays import Floats, Integers
from bidspan.scenarios.timing.capacities import Profiles, new_profiles
from bidspan.scenarios.timing.graph import Plan

# Where a play stands.
NOT_BEGUN = 0
CHOICE = 1  # A node must choose among its jobs.
AUCTION = 2  # The nodes must bid for a job.
OVER = 3

SIZES = 8
"""Queued work is announced by size of job, in so many classes."""

_CLOCK = np.dtype(
    [
        ("now", np.int64),
        ("time", np.float64),  # `now` in the user's units.
        ("pending", np.int64),
        ("node", np.int64),  # The node of a pending CHOICE.
        ("job", np.int64),  # The job of a pending AUCTION.
        ("arrived", np.int64),  # How many of the arrivals have happened.
        ("events", np.int64),
        ("started", np.int64),
        ("decisions", np.int64),
        ("waits_until", np.float64),  # The least of the nodes'.
        ("seen_work", np.float64),
        ("typical", np.float64),  # The mean stated time of the jobs seen so far.
        ("log_typical", np.float64),
        ("queued", np.float64),  # The sum over the nodes, as is `backlog`.
        ("backlog", np.float64),
        ("learns_pace", np.bool_),
    ],
    align=True,
)
_NODE = np.dtype(
    [
        # What the node announces. Work is in expected time.
        ("free_at", np.float64),  # When it expects to end what it has started.
        ("queued", np.float64),  # The work of the jobs that are ready for it.
        ("coming", np.float64),  # The work of the jobs on their way to it.
        ("backlog", np.float64),  # Its even share of the stated work that is seen and not started.
        ("pace", np.float64),  # True over stated time, of the jobs that it has finished.
        ("ready", np.int64),
        ("running", np.int64),
        ("broken", np.bool_),  # As of its last turn or bid.
        ("unstaffed", np.bool_),  # It could never have a crew for the job of its last auction.
        # What it keeps to itself.
        ("has_turn", np.bool_),  # A turn to choose is among the events.
        ("length", np.int64),  # The entries of its queue, ready or coming.
        ("reminder", np.int64),  # The tick of the last REMINDER that it has set.
        ("family", np.int64),
        ("waits_until", np.float64),  # It has chosen to wait, and chooses again after this time.
        ("log_pace", np.float64),
        ("stated_done", np.float64),
        ("true_done", np.float64),
    ],
    align=True,
)
_ENTRY = np.dtype(
    [
        ("job", np.int64),
        ("option", np.int64),
        ("time", np.float64),  # As the node expects it.
        ("log_time", np.float64),
        ("work", np.float64),  # `time`, by the share of the node's cores that the job takes.
        ("arrival", np.float64),  # When it became ready here, or is expected to.
        ("lead", np.float64),  # The time until it could start, for a set-up or a shift that it fits.
        ("size", np.int32),
        ("here", np.bool_),
        ("blocked", np.bool_),  # Its cores, resources or people are taken or off shift, or a break is near.
    ],
    align=True,
)
_JOB = np.dtype(
    [
        ("unfinished", np.int32),  # Its inputs that have not finished, and one more until it is seen.
        ("unstarted", np.int32),  # The same for inputs that have not started.
        ("slot", np.int64),  # Its place in the queues, or -1.
        ("option", np.int64),
        ("seen", np.float64),
        ("due", np.float64),
        ("expected", np.float64),  # When the inputs that have started are expected.
        ("shift", np.int64),
        ("start", np.int64),
        ("turn", np.int64),  # How many jobs had started before it; -1 until it has.
    ]
)
_EVENT = np.dtype([("moment", np.int64), ("code", np.int64)])


class ShopState(NamedTuple):
    """`clock` has one record. `by_size[n, k]` is node n's queued work in the size classes up to k.

    `finish` and `events` hold true moments before they come, so only the simulator reads them.
    """

    clock: Any
    nodes: Any
    by_size: Floats
    queues: Any
    jobs: Any
    finish: Integers
    events: Any
    profiles: Profiles
    plant: Any
    """A PlantState, if the shop has a `plant`; or else None."""


def new_state(shop: Shop) -> ShopState:
    """Room for plays of the shop. A job or a node has at most one event, one reminder and one START."""
    jobs = len(shop.stated.jobs)
    nodes = len(shop.queue_start) - 1
    return ShopState(
        np.zeros(1, _CLOCK),
        np.zeros(nodes, _NODE),
        np.zeros((nodes, SIZES)),
        np.zeros(shop.queue_start[-1], _ENTRY),
        np.zeros(jobs, _JOB),
        np.zeros(jobs, np.int64),
        np.zeros((3 if shop.plant else 2) * (jobs + nodes), _EVENT),
        new_profiles(shop.constraints.capacities, shop.options),
        new_plant_state(shop.plant),
    )


def plan_of(shop: Shop, state: ShopState) -> Plan:
    """The schedule of a play of all jobs that is OVER."""
    return Plan(
        shop.options.node[state.jobs["option"]],
        state.jobs["start"].copy(),
        state.finish.copy(),
        np.argsort(state.jobs["turn"]).astype(np.int32),
        crew_of(state.plant),
    )


def history_of(state: ShopState) -> list[Any]:
    """The arrays that tell what has happened in a play. `plan_of` reads no others."""
    roster = [state.plant.roster.stints, state.plant.roster.counters] if state.plant else []
    return [state.clock, state.jobs, state.finish, *roster]
