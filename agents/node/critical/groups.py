"""Groups of worlds, which work like the chains of parallel tempering.

Each group keeps one episode, and each of its worlds tries a variation of it. The group then accepts the best
variation by the Metropolis rule, at its own temperature. Now and then a group adopts the memory of its hotter
neighbour. All of this follows from the announced costs and from keyed draws, so all hosts decide alike.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bidspan.agents.node.bidder import BidderState, begin_world
from bidspan.agents.node.markups import MarkupScales, draw_markups
from bidspan.agents.node.memory import remembered_jobs
from bidspan.protocols.draws import ACCEPTANCE, episode_key, uniform
from bidspan.protocols.market.critical import Critical, group_count
from bidspan.protocols.market.messages import Configure
from bidspan.protocols.market.notes import ONWARD_IF_MOVED, TAIL
from bidspan.protocols.market.views import FORWARDS
from bidspan.scenarios.support.arrays import Flags, Floats, Integers
from bidspan.scenarios.support.compiled import inlined, kernel, spliced
from bidspan.scenarios.timing.graph import NEVER

# The temperatures, in typical job times.
_COLDEST = 0.05
_HOTTEST = 0.55
_COOLING_EPISODES = 40


class Groups(NamedTuple):
    """World w is in the group w modulo the number of groups."""

    kept_cost: Any
    """For each group, the cost of the episode that it keeps; NEVER if it has none on this platform."""
    temperature: Floats
    """For each group, how much worse an episode may be, on average, and still be accepted."""
    first_heat: float
    """At first the temperatures are so many times as high. They fall by `cooling`."""
    markups: MarkupScales
    estimates: Floats
    onward_paths: Floats
    """What goes out with the offers, by world and job."""
    mean_pace: Floats
    """Each node's mean pace to the others."""
    has_transfers: bool
    key: int
    typical_time: float
    # The scheme's settings.
    updates: bool
    foresight: bool
    mirror: bool
    focus: bool
    heat: bool


class Variation(NamedTuple):
    """One world's copy of its group's kept episode. Changing the two arrays changes the next episode."""

    estimate: Floats
    given_up: Flags
    group: int
    direction: int
    kept_cost: int
    typical_time: float
    has_transfers: bool


def new_groups(config: Configure, scheme: Critical, markups: MarkupScales, first_heat: float = 1.0) -> Groups:
    terms = config.terms
    count = group_count(scheme, terms.worlds)
    if not scheme.heat:
        temperature = np.zeros(count)
    elif count == 1:
        temperature = np.sqrt([_COLDEST * _HOTTEST])
    else:
        temperature = np.geomspace(_COLDEST, _HOTTEST, count)
    pace = config.views[FORWARDS].pace
    all_links_alike = len(pace) == 1
    return Groups(
        kept_cost=np.full(count, NEVER),
        temperature=temperature * terms.typical_time,
        first_heat=first_heat,
        markups=markups,
        estimates=np.zeros((terms.worlds, config.jobs)),
        onward_paths=np.zeros((terms.worlds, config.jobs)),
        mean_pace=np.full(config.nodes, pace[0, 0]) if all_links_alike else pace.sum(0) / (config.nodes - 1),
        has_transfers=bool(pace.any() and config.views[FORWARDS].inputs.load["data"].any()),
        key=terms.key,
        typical_time=terms.typical_time,
        updates=scheme.updates,
        foresight=scheme.foresight,
        mirror=scheme.mirror,
        focus=scheme.focus,
        heat=scheme.heat,
    )


def judging_by_cost(groups: Groups, cost_of_tick: float) -> Groups:
    """The same groups for an objective that is no number of ticks. A tick's delay has about this cost."""
    return groups._replace(
        kept_cost=groups.kept_cost.astype(np.float64), temperature=groups.temperature * cost_of_tick
    )


@inlined
def cooling(episode: int) -> float:
    """It falls from 1 towards 0, whatever the run's limits, so that a longer run continues a shorter one."""
    return 1 / (1 + episode / _COOLING_EPISODES)


@spliced
def begin_variation(
    groups: Groups, bidder: BidderState, world: int, episode: int, direction: int, deadline: int
) -> Variation:
    """Begin a world's episode with estimates that give its group's kept episode again, or a better one.

    The first episode of the first two worlds is HEFT's, once in each direction.
    """
    memory = bidder.memory
    terms = bidder.terms[world]
    group = world % len(groups.kept_cost)
    begin_world(bidder, world, episode_key(groups.key, episode, world), direction)
    like_heft = episode == 1 and world < 2
    draw_markups(terms, groups.markups, groups.typical_time, like_heft, deadline)
    terms.group = group
    terms.remembers = episode > 1
    terms.temperature = groups.temperature[group] * max(1.0, groups.first_heat * cooling(episode))
    estimate = groups.estimates[world]
    onward = groups.onward_paths[world]
    given_up = memory.given_up[world]
    for job in remembered_jobs(memory, group):
        note = memory.notes[group, job]
        estimate[job] = note[TAIL + direction]
        onward[job] = note[ONWARD_IF_MOVED + direction]
        given_up[job] = False
    for node in range(len(bidder.bookings.hosted)):
        memory.bookmark[world, node] = memory.first_job[group, node]
    return Variation(
        estimate,
        given_up,
        group,
        direction,
        groups.kept_cost[group],
        groups.typical_time,
        groups.has_transfers,
    )


@inlined
def accept_best(groups: Groups, bidder: BidderState, group: int, costs: Any) -> int:
    """Let the group keep the episode of one of its worlds, and return that world; -1 if it keeps none.

    Each world's cost is lowered by an exponential draw whose mean is the temperature. The lowest is accepted
    if it is then no worse than the kept cost. With a single world, that is the Metropolis rule.
    """
    kept_cost = groups.kept_cost[group]
    if kept_cost != NEVER and not groups.updates:
        return -1
    accepted = -1
    lowest = float(kept_cost)
    for world in range(group, len(costs), len(groups.kept_cost)):
        draw = uniform(bidder.terms[world].key, ACCEPTANCE)
        lowered = costs[world] + bidder.terms[world].temperature * math.log(draw)
        if lowered <= lowest:
            accepted = world
            lowest = lowered
    if accepted >= 0:
        groups.kept_cost[group] = costs[accepted]
    return accepted


@kernel
def accept_in_all_groups(groups: Groups, bidder: BidderState, costs: Any, accepted: Flags) -> None:
    """Flag the world whose episode each group keeps."""
    for group in range(len(groups.kept_cost)):
        world = accept_best(groups, bidder, group, costs)
        if world >= 0:
            accepted[world] = True


def adopting_groups(kept_cost: Any, generation: int) -> Integers:
    """The groups that go on with the memory of the next hotter group, because that one is ahead.

    Even and odd pairs take turns. Hot groups explore, and colder ones refine what they find.
    """
    colder = np.arange(generation % 2, len(kept_cost) - 1, 2)
    return colder[kept_cost[colder + 1] < kept_cost[colder]]
