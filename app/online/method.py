"""`train` as a method of the run driver: a step is one episode."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from bidspan.agents.online.dispatch_agent import load_ring_kernels
from bidspan.agents.online.player import ShopPlayer
from bidspan.agents.online.scheme_learner import LearnedState
from bidspan.agents.online.streams import node_names
from bidspan.agents.online.trainer import TrainingAgent, TrainingPlan
from bidspan.agents.online.weight_learner import LearnedWeights
from bidspan.coordinator.agent_faults import fault_targets
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.market.hooks import record_of
from bidspan.coordinator.market.time_account import TimeAccount
from bidspan.coordinator.online.training import EpisodeLayout, TrainingCoordinator, TrainingLog
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.resources import cores
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.coordinator.runtime.transport import Transport
from bidspan.coordinator.stopping import Status, StopRule
from bidspan.learning.identity import constants_digests, methods_digest, settings_to_store
from bidspan.online.dispatching import play_once, played, result_of
from bidspan.online.hosts import CLOCKS, channels, host_records, ring_names, usable_processors
from bidspan.online.own_schemes import plain_settings
from bidspan.online.policy_files import write_policy
from bidspan.protocols.faults import Fault
from bidspan.protocols.online.evolution import TrainingSettings
from bidspan.protocols.online.messages import TRIAL_STREAMS, EpisodeRequest, Seat, ring_of
from bidspan.protocols.online.policies import policy_of
from bidspan.protocols.online.rules import NEED_DUE_DATES, RULES
from bidspan.results.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.generators import generate
from bidspan.scenarios.result.data import CurvePoint
from bidspan.scenarios.result.policy import Policy, TrialPoint
from bidspan.scenarios.result.records import AgentRecord, Stop
from bidspan.scenarios.support.memory import require_memory
from bidspan.scenarios.support.names import suggestion

BACKUP_EPISODES = 16
"""A user's scheme is backed up in every episode, since its announcements are too large to pile up."""
_BYTES_PER_JOB = 500
_BYTES_PER_OPTION = 150
_SHARE_OF_STATE = 0.15
"""The part of those bytes that each further world takes."""


class TrainingMethod:
    """The result is the policy's play of the first scenario. The policy is written to `save`."""

    def __init__(
        self,
        driver: Driver,
        plan: TrainingPlan,
        rule: StopRule,
        split: str,
        faults: Sequence[Fault],
        save: str | Path | None,
        force: bool,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self.rule = rule
        self._driver = driver
        self._plan = plan
        self._split = split
        self._failures = [fault for fault in faults if fault.stops_actor]
        self._forgettings = [fault for fault in faults if not fault.stops_actor]
        self._save = save
        self._force = force
        self._progress = progress
        identity: dict[str, Any] = {
            "set of scenarios": [scenario.fingerprint for scenario in plan.scenarios],
            "seed": plan.seed,
            "number of worlds": plan.worlds,
            "setting": msgspec.structs.asdict(plan.settings),
        }
        if plan.scheme is not None and driver.checkpoints.path:
            identity["setting of the scheme"] = settings_to_store(plan.scheme)
            identity["version of the scheme's methods"] = methods_digest(plan.scheme)
            identity["value of an attribute of the scheme"] = constants_digests(plan.scheme)
        if plan.scheme is not None and driver.options.runtime == "ray":
            from bidspan.coordinator.runtime.shipping import by_value  # It imports Ray.

            driver.resources.enter_context(by_value(plan.scheme, f"scheme {plan.scheme.name}"))
        self._log = driver.checkpoints.resume(identity, TrainingLog) or TrainingLog()
        self._last_trial: TrialPoint | None = None
        self._nodes = node_names(plan.scenarios)
        _require_forgetting(self._forgettings, self._nodes)
        self._seats: list[Seat] = []
        hosts = self._hosts(cores())
        # A user's code is called in turn. Threads would gain nothing from a ring, whose turns are so short.
        self.threads = hosts if hosts > 1 and plan.scheme is None and split == "worlds" else 0
        self._times = TimeAccount(hosts_take_turns=driver.options.runtime != "ray" and not self.threads)
        self._times.phases = self._log.phase_seconds
        if driver.options.address is None:
            self._fault_targets(hosts)  # Refuses a mistake before Ray is started.
            require_memory(hosts * self._bytes_per_host(hosts), "training", "use fewer scenarios or actors")

    def transport(self, patience: float) -> Transport:
        return channels(self._driver.options, patience)

    def warm_up(self) -> None:
        self._player = ShopPlayer(self._plan.scenarios[0], self._plan.seed)
        if self._split == "nodes" or self._plan.scheme is not None:
            load_ring_kernels(self._player)
        _load_training_kernels()

    def start(self) -> None:
        driver = self._driver
        plan = self._plan
        processors = usable_processors(driver.options)
        hosts = self._hosts(processors)
        self._targets = self._fault_targets(hosts)
        if self._split == "nodes":
            self._seats = ring_of(hosts, len(self._nodes))
            names = ring_names(self._seats, self._nodes)
        else:
            self._seats = ring_of(1, len(self._nodes)) * hosts
            names = [f"agent {number + 1}" for number in range(hosts)]
        builders = [partial(TrainingAgent, plan, seat, CLOCKS) for seat in self._seats]
        supervisor = Supervisor(driver.transport, builders, names)
        supervisor.faults = self._log.faults
        driver.watch(supervisor, self._records, self._log.faults)
        supervisor.start(range(hosts))

        dated = all(scenario.has_due_dates for scenario in plan.scenarios)
        rules = [rule for rule in RULES if dated or rule not in NEED_DUE_DATES]
        # More cohorts than hosts that work at once would only make more letters.
        cohorts = min(hosts, processors) if driver.options.runtime == "ray" else 1
        layout = EpisodeLayout(self._seats, plan.worlds, cohorts)
        backup_every = BACKUP_EPISODES if plan.scheme is None else 1
        self._coordinator = TrainingCoordinator(
            supervisor, layout, self._log, self._times, rules, backup_every
        )

    def status(self) -> Status:
        """Training has no best schedule and no bound, so `step` counts the episodes and reports progress."""
        return Status(self._player.ticks, work=self._log.episodes, best=None, bound=0, goal=0)

    def curve(self, _after: int) -> list[CurvePoint]:
        return [CurvePoint(point.episode, point.cost, point.cost) for point in self._trials()]

    def step(self) -> Stop | None:
        if self.rule.work is not None and self._log.episodes >= self.rule.work:
            return "done"
        supervisor = self._driver.supervisor
        supervisor.episode = self._log.episodes + 1
        for agent, fault in self._targets:
            if fault.episode == supervisor.episode:
                (supervisor.kill if fault.kind == "crash" else supervisor.pause)(agent)
        forgettings = [fault for fault in self._forgettings if fault.episode == supervisor.episode]
        self._coordinator.run_episode([self._nodes.index(fault.node) for fault in forgettings])
        self._log.faults += map(record_of, forgettings)
        if self._driver.options.runtime == "ray":
            self._log.episodes_on_actors += 1
        if self._progress:
            self._progress(
                Progress(self.rule.share(self._log.episodes, self._driver.seconds()), note=self._note())
            )
        return None

    def state(self) -> TrainingLog:
        return self._log

    def finish(self) -> None:
        self._last_trial = self._coordinator.conclude()
        untrained = self._driver.stopped == "interrupted" and not self._log.episodes
        if self._save is not None and not untrained and (policy := self._policy()):
            with self._driver.writing("the policy", self._save):
                write_policy(policy, self._save, force=self._force)

    def result(self, **ending: Any) -> Result | None:
        policy = self._policy()
        if policy is None or (ending["error"] and self._plan.scheme):  # Its code might only fail again.
            return None
        supervisor = self._driver.supervisor
        log = self._log
        seconds = self._times.in_detail(ending.pop("seconds"), supervisor.names)
        if self._driver.options.runtime != "ray":  # Threads share one processor clock.
            seconds = msgspec.structs.replace(seconds, actors=[])
        return result_of(
            played(self._player, partial(play_once, policy=policy, scheme=self._plan.scheme)),
            policy,
            method="train",
            curve=self.curve(0),
            agents=self._records(),
            faults=log.faults,
            traffic=supervisor.traffic,
            seconds=seconds,
            counts={
                "episodes": log.episodes,
                "episodes_on_actors": log.episodes_on_actors,
                "worlds": self._plan.worlds,
                "actors": len(self._seats),
            },
            **ending,
        )

    def _hosts(self, processors: int) -> int:
        most = len(self._nodes) if self._split == "nodes" else self._plan.worlds
        return min(most, self._driver.options.actors or processors)

    def _bytes_per_host(self, hosts: int) -> int:
        """A host in a ring has all worlds and trials under way at once."""
        sizes = [
            _BYTES_PER_JOB * len(each.jobs) + _BYTES_PER_OPTION * len(each.all_times().node)
            for each in self._plan.scenarios
        ]
        under_way = self._plan.worlds + TRIAL_STREAMS if self._split == "nodes" and hosts > 1 else 0
        return sum(sizes) + int(under_way * _SHARE_OF_STATE * max(sizes))

    def _fault_targets(self, hosts: int) -> list[tuple[int, Fault]]:
        """A node's name stands for the host that holds it or, of several, for one of them."""
        host_of = {
            self._nodes[node]: str(seat.place + 1)
            for seat in ring_of(hosts, len(self._nodes))
            for node in seat.nodes
        }
        for fault in self._failures:
            if fault.node not in host_of and not fault.node.removeprefix("agent").strip().isdecimal():
                raise InputError(
                    f"there is no node {fault.node!r} to {fault.kind}{suggestion(fault.node, self._nodes)}"
                )
        numbered = [fault._replace(node=host_of.get(fault.node, fault.node)) for fault in self._failures]
        return fault_targets(numbered, (), hosts, "training")

    def _records(self) -> list[AgentRecord]:
        return host_records(self._driver.supervisor, self._seats, self._nodes)

    def _note(self) -> str:
        log = self._log
        note = f"episode {log.episodes:,}"
        if best := min(log.rules.values()):
            note += f", {log.curve[-1].cost / best:.3f} of the best rule's cost"
        return note

    def _trials(self) -> list[TrialPoint]:
        return self._log.curve + ([self._last_trial] if self._last_trial else [])

    def _policy(self) -> Policy | None:
        """As of the last backup, which after a failure may be a few episodes old."""
        if not self._log.backups:
            return None
        plan = self._plan
        nodes = self._nodes
        backups = [self._log.backups[node] for node in range(len(nodes))]
        fields: dict[str, Any] = {
            "objective": plan.scenarios[0].objective,
            "curve": self._trials(),
            "rules": dict(self._log.rules),
        }
        if plan.scheme is not None:
            states = [LearnedState.decode(backup) for backup in backups]
            return Policy(
                scheme=plan.scheme.name,
                episodes=states[0].episodes,
                settings=plain_settings(plan.scheme),
                node_states={node: own.state for node, own in zip(nodes, states, strict=True)},
                **fields,
            )
        learned = LearnedWeights.decode(backups)
        fields |= {"episodes": learned.episodes, "waiting": plan.settings.waiting, "pace": plan.settings.pace}
        return policy_of(learned.average, nodes, **fields)


def _load_training_kernels() -> None:
    """By playing one world of a tiny shop."""
    shop = generate("stream", orders=2, nodes=1, noise=0.1)
    (seat,) = ring_of(hosts=1, nodes=1)
    agent = TrainingAgent(TrainingPlan([shop], TrainingSettings(), worlds=2, seed=0), seat, CLOCKS)
    agent.handle(
        EpisodeRequest(
            attempt=1, backups={}, announcements=[], worlds=[0], cohorts=1, trials=[], wants_backups=False
        )
    )


def _require_forgetting(faults: Sequence[Fault], nodes: Sequence[str]) -> None:
    """Raise InputError unless each fault makes one of the nodes forget before an episode."""
    for fault in faults:
        if fault.kind != "forget":
            raise InputError(f"under train a node can crash, hang or forget, but not {fault.kind}")
        if fault.time is not None:
            raise InputError("under train a node can forget only between episodes; leave out the part from +")
        if fault.node not in nodes:
            raise InputError(f"there is no node {fault.node!r} to forget{suggestion(fault.node, nodes)}")
