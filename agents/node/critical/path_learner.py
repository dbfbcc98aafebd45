"""How a host learns under `critical` on a plain problem: its payments measure longest paths.

A group's episode has three steps: `_vary_group`, then after the auction `accept_best` and `_set_shares`,
and after the payments `_remember`. A host takes them between messages, and `_play_groups` in one loop.
"""

from functools import partial

import numpy as np

from bidspan.agents.node.bidder import BidderState, network_of, won_jobs
from bidspan.agents.node.critical.exploration import explore, perturb_estimates
from bidspan.agents.node.critical.groups import Groups, accept_best, begin_variation, new_groups
from bidspan.agents.node.critical.learner import CriticalLearner
from bidspan.agents.node.critical.swaps import swap_neighbours, swap_temperature
from bidspan.agents.node.fused import EpisodeBatch, ShareOut, auction_world, new_batch, record_episode
from bidspan.agents.node.markups import MarkupScales
from bidspan.agents.node.memory import find_first_jobs, note_paths_after, note_paths_before, remember_jobs
from bidspan.protocols.draws import EXPLORATION, derive
from bidspan.protocols.market.counts import count_world
from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.messages import Configure, Settle
from bidspan.protocols.market.payments import LONGEST_PATH, Ledger, open_ledger, pay
from bidspan.protocols.market.queue import ReadyQueue
from bidspan.protocols.market.views import FORWARDS, GraphViews
from bidspan.scenarios.support.arrays import Flags, Integers
from bidspan.scenarios.support.compiled import called, inlined, kernel
from bidspan.scenarios.timing.graph import NEVER

_MARKUPS = MarkupScales(time_weight=4.0, discount=0.5, overrun_weight=25.0, overrun_margin=1.2)
_FIRST_HEAT = 8.0
"""Without that heat, the swaps would take a group to a poor local optimum in some tens of episodes."""
_SWAPS = -1  # A label that `explore` does not draw with.


class PathLearner(CriticalLearner):
    def __init__(self, config: Configure, scheme: Critical) -> None:
        super().__init__(config, scheme, new_groups(config, scheme, _MARKUPS, _FIRST_HEAT), LONGEST_PATH)

    def set_shares(self, message: Settle) -> Flags:
        accepted = self._accept(np.frombuffer(message.makespans, np.int64))
        _set_shares_in_worlds(self.bidder, self.ledger, self._accepted_worlds)
        return accepted

    def learn(self) -> None:
        _remember_worlds(self._groups, self.bidder, self.ledger, self.views, self._accepted_worlds)
        self._go_on_after(self.episode)

    def play_batch(self, queue: ReadyQueue, most: int, to_beat: int, share_out: ShareOut) -> EpisodeBatch:
        """Up to `most` whole episodes without messages, on a host with all the nodes.

        Groups meet only when a generation ends, so up to there each can run on its own.
        """
        left_in_generation = self._generation_length - (self.episode - 1) % self._generation_length
        episodes = min(most, left_in_generation)
        batch = new_batch(queue, episodes, self._active_worlds, self._group_count, to_beat)
        work = partial(
            _play_groups, self._groups, self.bidder, self.ledger, self.views, queue, self.episode, batch
        )
        share_out(work, self._group_count, placements=episodes * self.terms.worlds * self._jobs)
        self._go_on_after(self.episode + episodes - 1)
        return batch

    def _vary(self, *, disrupted: bool) -> None:
        mirror = self._groups.mirror and not disrupted
        _vary_all_groups(self._groups, self.bidder, self._active_worlds, self.episode, mirror)


@called
def _vary_group(
    groups: Groups, bidder: BidderState, group: int, worlds: int, episode: int, mirror: bool
) -> None:
    """Begin the episode in each of the group's worlds, from the group's memory and the world's own draws."""
    memory = bidder.memory
    kept_cost = groups.kept_cost[group]
    # Directions alternate from episode to episode, and from group to group.
    direction = (episode + group + 1) & 1 if mirror else FORWARDS
    if not groups.foresight:
        deadline = NEVER
    elif kept_cost == NEVER:  # With no makespan to beat, every delay has a price.
        deadline = 0
    else:
        deadline = kept_cost - 1

    temperature = swap_temperature(episode, groups.heat)
    find_first_jobs(memory, group, direction)
    for world in range(group, worlds, len(groups.kept_cost)):
        variation = begin_variation(groups, bidder, world, episode, direction, deadline)
        key = derive(bidder.terms[world].key, EXPLORATION)
        if kept_cost != NEVER:
            explore(memory, variation, bidder.contested, groups.focus, key)
            if groups.focus:
                swap_neighbours(memory, variation, temperature, derive(key, _SWAPS))
        elif world >= 2:  # The first two worlds try the estimates as they are.
            perturb_estimates(memory, variation, key)


@inlined
def _set_shares(bidder: BidderState, ledger: Ledger, world: int) -> None:
    """Each job adds its time to the path."""
    for job in won_jobs(bidder, world):
        run = bidder.runs[world, job]
        ledger.share[world, job] = run.finish - run.start


@inlined
def _remember(groups: Groups, bidder: BidderState, ledger: Ledger, views: GraphViews, world: int) -> None:
    """Replace a group's memory by a world's episode, once all its payments are in."""
    group = bidder.terms[world].group
    direction = bidder.terms[world].direction
    view = views[direction]
    runs = bidder.runs[world]
    paid = ledger.paid[world]
    jobs = won_jobs(bidder, world)
    network = network_of(bidder, world)
    remember_jobs(bidder.memory, group, ledger, world, direction, runs, jobs)
    for job in jobs:
        note = bidder.memory.notes[group, job]
        note_paths_after(note, view, network, groups.mean_pace, direction, runs, paid, job)
        note_paths_before(note, view, groups.mean_pace, direction, runs, job)


@kernel
def _vary_all_groups(groups: Groups, bidder: BidderState, worlds: int, episode: int, mirror: bool) -> None:
    for group in range(len(groups.kept_cost)):
        _vary_group(groups, bidder, group, worlds, episode, mirror)


@kernel
def _set_shares_in_worlds(bidder: BidderState, ledger: Ledger, worlds: Integers) -> None:
    for world in worlds:
        _set_shares(bidder, ledger, world)


@kernel
def _remember_worlds(
    groups: Groups, bidder: BidderState, ledger: Ledger, views: GraphViews, worlds: Integers
) -> None:
    for world in worlds:
        _remember(groups, bidder, ledger, views, world)


@kernel
def _play_groups(
    groups: Groups,
    bidder: BidderState,
    ledger: Ledger,
    views: GraphViews,
    queue: ReadyQueue,
    first_episode: int,
    batch: EpisodeBatch,
    first_group: int,
    end_group: int,
) -> None:
    """Play the batch's episodes in these groups. The first episode has been begun already."""
    episodes, worlds = batch.makespans.shape
    group_count = len(groups.kept_cost)
    for group in range(first_group, end_group):
        for offset in range(episodes):
            if offset > 0:
                _vary_group(groups, bidder, group, worlds, first_episode + offset, groups.mirror)
            for world in range(group, worlds, group_count):
                auction_world(queue, bidder, views, world, groups.estimates, groups.onward_paths)
                record_episode(batch, queue, world, offset)
            accepted = accept_best(groups, bidder, group, batch.makespans[offset])
            for world in range(group, worlds, group_count):
                count_world(batch.counts[group], queue, views, world, world == accepted)
            if accepted >= 0:
                view = views[bidder.terms[accepted].direction]
                runs = bidder.runs[accepted]
                jobs = won_jobs(bidder, accepted)
                _set_shares(bidder, ledger, accepted)
                open_ledger(ledger, accepted, runs, jobs)
                pay(ledger, view, network_of(bidder, accepted), accepted, runs, jobs)
                _remember(groups, bidder, ledger, views, accepted)
