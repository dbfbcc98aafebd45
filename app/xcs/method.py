"""XCS as a method of the run driver: a step has every world run some episodes."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from bidspan.agents.xcs import XcsAgent
from bidspan.coordinator.agent_faults import fault_targets
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.stopping import Status, StopRule
from bidspan.protocols.faults import Fault, require_reached
from bidspan.protocols.xcs.rules import Rules
from bidspan.protocols.xcs.settings import Choices, Settings, default_episodes, resolve
from bidspan.protocols.xcs.snapshots import EMPTY_SNAPSHOT, rules_in, snapshot_of
from bidspan.protocols.xcs.training import Training, TrainReport, TrainRequest, best_policy
from bidspan.reports.outputs import check_outputs
from bidspan.results.assembly import assemble
from bidspan.results.result import Result
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.footprint import Footprint
from bidspan.scenarios.model.limits import check_worlds, require_at_most
from bidspan.scenarios.reading import read
from bidspan.scenarios.result.data import CurvePoint
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.ticks import Ticks
from bidspan.xcs.rules import load_rules, rules_output, write_rules

STEP_SECONDS = 0.25
"""How long a step should take. Between steps, the driver checks the limits and reports progress."""
WORLDS = 2
MOST_WORLDS = 1024
ACTORS = 8
_FIRST_RULES = "set of rules to start from"
"""The key under which a checkpoint holds the snapshot of those rules."""


class XcsMethod:
    """Each of the `worlds` is an independent population, which starts empty or from `rules`.

    The result is the best schedule of any trial. At the end, each population makes one more schedule with its
    rules frozen, and the one that does best is written to `save_rules`. Raises InputError for bad settings.
    """

    def __init__(
        self,
        driver: Driver,
        scenario: Scenario,
        limits: StopRule,
        worlds: int | None,
        seed: int,
        settings: Choices,
        faults: Sequence[Fault],
        rules: str | Path | Rules | None,
        save_rules: str | Path | None,
        force: bool,
    ) -> None:
        first_rules = load_rules(rules) if isinstance(rules, str | Path) else rules
        saved = driver.checkpoints.identify(scenario, scheme="xcs")
        self._driver = driver
        self._seed = seed
        self._save_rules = save_rules
        self._force = force
        self._settings = _choose_settings(scenario, settings, first_rules, saved)
        frozen = self._settings.frozen
        if frozen and (first_rules is None or limits.work or faults):
            raise InputError("frozen rules make one pass: give the rules, and neither episodes nor faults")
        if saved:
            first_rules = _first_rules_of_saved_run(scenario, self._settings, first_rules, saved)
        if save_rules is not None:
            check_outputs([rules_output(save_rules)], force, [scenario.file])

        size = Footprint.of(scenario)
        if frozen:
            worlds = 1
        elif not worlds:
            worlds = saved.get("number of worlds") or WORLDS
        self._agents = min(worlds, driver.options.actors or ACTORS)
        agents_here = 1 if driver.options.address else self._agents
        size.require(size.xcs(agents_here), "xcs", "worlds, jobs or nodes")
        require_at_most(worlds, MOST_WORLDS, "XCS worlds")

        self._ticks = driver.checkpoints.ticks(Ticks(scenario))
        problem = self._ticks.problem
        check_worlds(len(problem.options.node), problem.jobs, worlds)
        self._training = self._resume_or_begin(worlds, first_rules)

        if frozen:
            limits = StopRule(0)
        elif limits == StopRule():
            limits = StopRule(default_episodes(problem, self._settings, worlds))
        self.rule = limits
        self.threads = self._agents if self._agents > 1 else 0
        self._faults = fault_targets(faults, scenario.nodes, self._agents, "XCS")
        require_reached(faults, None if driver.checkpoints.path else limits.work)
        self._bound = lower_bound(problem)
        self._episodes_per_step = 1
        self._policy: TrainReport | None = None
        in_effect = self._settings.in_effect()
        self.keywords = {"scheme": "xcs", "settings": in_effect, "worlds": worlds, "rules": first_rules}
        """What the result's provenance records besides the keywords of every scheme."""

    def _resume_or_begin(self, worlds: int, first_rules: Rules | None) -> Training:
        state = EMPTY_SNAPSHOT if first_rules is None else snapshot_of(first_rules.rules)
        identity = {"seed": self._seed, "number of worlds": worlds, _FIRST_RULES: state}
        identity |= msgspec.structs.asdict(self._settings)
        resumed = self._driver.checkpoints.resume(identity, Training)
        return resumed or Training(states=[state] * worlds, plans=[None] * worlds)

    def warm_up(self) -> None:
        """Compile the kernels, by making an agent for a tiny problem."""
        XcsAgent(Ticks(read("graph4")).problem, bound=0, settings=self._settings, seed=self._seed)

    def start(self) -> None:
        builder = partial(XcsAgent, self._ticks.problem, self._bound, self._settings, self._seed)
        names = [f"agent {number + 1}" for number in range(self._agents)]
        self._driver.start_agents(builder, names, self._training.faults)

    def status(self) -> Status:
        done = self._training.done
        best = self._training.best
        makespan = None if best is None else best.makespan
        return Status(
            self._ticks,
            work=done,
            best=makespan,
            bound=self._bound,
            goal=self._bound,
            note=f"episode {done:,}",
        )

    def curve(self, _after: int) -> list[CurvePoint]:
        return _curve(self._training, self._ticks)

    def step(self) -> None:
        """Run as many episodes as fit into a step and into the limits, but stop before the next fault."""
        training = self._training
        began = self._driver.seconds()
        first_episode = training.done + 1
        self._driver.supervisor.episode = first_episode
        self._inject_faults(first_episode)

        last_episode = min(training.done + self._episodes_per_step, self.rule.most_work(self.status()))
        for _, fault in self._faults:
            if fault.episode > first_episode:
                last_episode = min(last_episode, fault.episode - 1)
        episodes = int(last_episode) - training.done
        training.advance(self._ask(training.requests(episodes)))
        if self._driver.options.runtime == "ray":
            training.episodes_on_actors += episodes
        self._size_next_step(episodes, began)

    def _inject_faults(self, episode: int) -> None:
        for agent, fault in self._faults:
            if fault.episode != episode:
                continue
            if fault.kind == "crash":
                self._driver.supervisor.kill(agent)
            else:
                self._driver.supervisor.pause(agent)

    def _size_next_step(self, episodes: int, began: float) -> None:
        """Aim at STEP_SECONDS, or at half the time that is left. Steps grow at most fourfold."""
        now = self._driver.seconds()
        seconds = STEP_SECONDS
        if self.rule.seconds is not None:
            seconds = min(seconds, (self.rule.seconds - now) / 2)
        episodes_that_fit = episodes * seconds / max(now - began, 1e-6)
        self._episodes_per_step = max(1, int(min(4 * self._episodes_per_step, episodes_that_fit)))

    def state(self) -> Training:
        return self._training

    def finish(self) -> None:
        self._policy = best_policy(self._ask(self._training.frozen_requests()))
        if self._save_rules is not None:
            with self._driver.writing("the rules", self._save_rules):
                rules = _as_rules(self._ticks.scenario, self._settings, self._policy.state)
                write_rules(rules, self._save_rules, force=self._force)

    def result(self, **ending: Any) -> Result | None:
        training = self._training
        policy = self._policy
        supervisor = self._driver.supervisor
        counts = {
            "episodes": training.done,
            "episodes_on_actors": training.episodes_on_actors,
            "worlds": len(training.states),
            "schedules": training.schedules,
        }
        plans = [] if training.best is None else [training.best]
        if policy is not None:
            counts["schedules"] += len(training.states)  # The frozen trial of each world.
            counts["rules"] = int(policy.episodes[0]["size"])
            counts["steps_to_goal"] = int(policy.episodes[0]["steps"])
            if policy.plan is not None:
                plans.append(policy.plan)
        if not plans:
            return None
        return assemble(
            self._ticks,
            min(plans, key=lambda plan: plan.makespan),
            self._bound,
            method="xcs",
            seed=self._seed,
            curve=_curve(training, self._ticks),
            agents=supervisor.agents(),
            faults=training.faults,
            traffic=supervisor.traffic,
            counts=counts,
            **ending,
        )

    def _ask(self, requests: list[TrainRequest]) -> list[TrainReport]:
        """Deal the worlds out to the agents in turn, and put the reports back in the order of the worlds."""
        agents = self._agents
        replies = self._driver.supervisor.ask([requests[agent::agents] for agent in range(agents)])
        return [replies[world % agents][world // agents] for world in range(len(requests))]


def _choose_settings(
    scenario: Scenario, choices: Choices, first_rules: Rules | None, saved: Choices
) -> Settings:
    perception = None
    if first_rules is not None:
        perception = first_rules.perception
        same_names = first_rules.jobs == list(scenario.jobs) and first_rules.nodes == list(scenario.nodes)
        if perception != "general" and not same_names:
            raise InputError(
                f"the rules are for the {perception} perception of a scenario with other jobs or nodes; "
                "only rules for the general perception carry over"
            )
    return resolve(choices, len(scenario.jobs), len(scenario.nodes), perception, saved)


def _first_rules_of_saved_run(
    scenario: Scenario, settings: Settings, given: Rules | None, saved: dict[str, Any]
) -> Rules | None:
    """Rules that the command leaves out come from the checkpoint, since their file may have changed."""
    state = saved.get(_FIRST_RULES, EMPTY_SNAPSHOT)
    if state == EMPTY_SNAPSHOT or settings.perception != saved.get("perception"):
        return given
    if given is None:
        return _as_rules(scenario, settings, state)
    if snapshot_of(given.rules) != state:
        raise InputError(
            "the checkpoint is of a run that started from other rules; "
            "leave out --rules to resume it, or choose another folder"
        )
    return given


def _as_rules(scenario: Scenario, settings: Settings, state: bytes) -> Rules:
    rules = rules_in(state, settings.bits(len(scenario.jobs)))
    if settings.perception == "general":
        return Rules(perception="general", rules=rules)
    return Rules(
        perception=settings.perception, jobs=list(scenario.jobs), nodes=list(scenario.nodes), rules=rules
    )


def _curve(training: Training, ticks: Ticks) -> list[CurvePoint]:
    """The `mean` is over the exploit trials alone, so that it shows what the rules have learned."""
    return [
        CurvePoint(row.last_episode, best=ticks.to_units(row.best), mean=ticks.to_units(row.policy_mean))
        for row in training.curve_rows()
    ]
