"""`dispatch`: play a scenario once, with nodes that see no order before its release."""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from bidspan.agents.online.dispatch_agent import Deciders, SchemeNodes, dispatch_cohort
from bidspan.agents.online.node import Behaviour, by_rule, by_weights
from bidspan.agents.online.player import ShopPlayer
from bidspan.agents.online.ring import play_alone
from bidspan.agents.online.rollouts import Rollouts
from bidspan.coordinator.driver import RuntimeOptions
from bidspan.coordinator.runtime.runtimes import runtime_for
from bidspan.coordinator.runtime.supervisor import PATIENCE
from bidspan.keywords import MOST_SEED, optional_whole_number, require_range, whole_number
from bidspan.learning.choices import read_ports
from bidspan.online.dispatch_hosts import open_hosts
from bidspan.online.own_schemes import SchemeSpec, scheme_for, states_for
from bidspan.online.policy_files import load_policy, require_policy
from bidspan.online.preferences import preferences
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.online.luck import turned_out
from bidspan.protocols.online.messages import ring_of
from bidspan.protocols.online.policies import SCHEME, weights_in
from bidspan.protocols.online.rules import NEED_DUE_DATES, RULES
from bidspan.protocols.online.shop import require_playable
from bidspan.protocols.online.state import history_of, plan_of
from bidspan.results.assembly import assemble
from bidspan.results.result import Result
from bidspan.run_folder import keep, open_folder
from bidspan.scenarios.bounds import lower_bound
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.policy import Policy
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.result.records import Seconds
from bidspan.scenarios.scenario import Scenario, require_scenario


def dispatch(
    scenario: Scenario,
    policy: Policy | str | Path | None = None,
    *,
    rule: str | None = None,
    scheme: SchemeSpec | None = None,
    rollouts: bool = False,
    objective: str | None = None,
    seed: int = 0,
    runtime: str | None = None,
    address: str | None = None,
    actors: int | None = None,
    ports: str | range | None = None,
    patience: float = PATIENCE,
    out: str | Path | None = None,
    force: bool = False,
) -> Result:
    """Play the scenario with a policy that `train` has made, or with a published rule.

    The seed decides how the scenario's uncertainty turns out, alike for every policy and rule. The result has
    the times as they turned out. With `rollouts`, nodes try their best few choices out on the open work.
    A policy of your own `scheme` needs that scheme again; without a policy, nodes have their initial states.
    It runs in-process, unless `runtime`, `address` or `actors` put the nodes on actors, to the same result.
    Raises InputError for a scenario that the simulator cannot honour.

    >>> import bidspan
    >>> bidspan.dispatch(bidspan.generate("stream", orders=20), rule="spt").method
    'spt'
    """
    began = time.perf_counter()
    require_scenario(scenario)
    if scheme == SCHEME:  # The default of `train`, whose policies need no code.
        scheme = None
    if (policy is None and scheme is None) == (rule is None):
        raise InputError(f"give either --policy, from `bidspan train`, or --rule: {', '.join(RULES)}")
    if policy is not None and not isinstance(policy, str | Path):
        require_policy(policy)
    seed = whole_number("the seed", seed, 0, MOST_SEED)
    actors = optional_whole_number("actors", actors, 1)
    require_range("the patience", patience, 0.25)
    runtime = runtime_for(runtime, address, "local" if actors is None else "ray")
    options = RuntimeOptions(runtime, address, actors, patience, read_ports(ports))
    on_hosts = bool(scenario.jobs) and (runtime == "ray" or actors not in (None, 1))
    if rollouts and on_hosts:
        raise InputError("roll-outs need every node's weights, so they run in-process; leave out the actors")
    scenario = scenario.with_objective(objective)
    require_playable(scenario, "dispatch")
    if rollouts and (policy is None or scheme is not None):
        raise InputError(f"roll-outs are only for a policy of the scheme {SCHEME}")
    if rollouts and (scenario.cores is not None or scenario.resources or scenario.people or scenario.ties):
        raise InputError("roll-outs cannot honour cores, resources, people or ties; leave out --rollouts")
    if out is not None:
        open_folder(out, force, [scenario.file, None if isinstance(policy, Policy) else policy])
    if isinstance(policy, str | Path):
        policy = load_policy(policy)
    if rule is not None:
        rule = known_rule(rule, scenario)
    own = scheme_for(scheme, policy)

    player = ShopPlayer(scenario, seed)
    fields: dict[str, Any] = {}
    if on_hosts:
        deciders_for = partial(deciders_of, scenario, policy, own, rule)
        with open_hosts(player, deciders_for, own, options) as hosts:
            ready = time.perf_counter()
            player = played(player, hosts.play)
            fields = hosts.result_fields(player, Seconds(ready - began, time.perf_counter() - ready))
    else:
        ready = time.perf_counter()
        player = played(player, partial(play_once, policy=policy, rule=rule, scheme=own, rollouts=rollouts))
        fields["seconds"] = Seconds(ready - began, time.perf_counter() - ready)
    result = result_of(
        player,
        policy,
        method=own.name if own else rule or "policy",
        counts={"decisions": int(player.clock["decisions"])},
        provenance=Provenance.of(
            "dispatch", scenario, rule=rule, own_scheme=own and own.name, rollouts=rollouts, seed=seed
        ),
        **fields,
    )
    if out is not None:
        keep(result, Path(out), force)
    return result


def known_rule(name: str, scenario: Scenario) -> str:
    rule = name.lower().replace(" ", "")
    if rule not in RULES:
        raise InputError(f"unknown rule {name!r}; choose from {', '.join(RULES)}")
    if rule in NEED_DUE_DATES and not scenario.has_due_dates:
        raise InputError(f"the rule {rule} needs due dates, and no order or job has one")
    return rule


def behaviour_of(policy: Policy, scenario: Scenario) -> Behaviour:
    return by_weights(weights_in(policy, scenario.nodes), waiting=policy.waiting, pace=policy.pace)


def deciders_of(
    scenario: Scenario, policy: Policy | None, scheme: Scheme | None, rule: str | None, nodes: range
) -> Deciders:
    """What a host needs in order to decide for these nodes, and nothing that another node has learned."""
    if scheme is not None:
        return SchemeNodes(scheme, states_for(scheme, policy, scenario, nodes))
    if policy is None:
        return partial(by_rule, RULES.index(str(rule)))
    weights = weights_in(policy, scenario.nodes)
    weights.own[: nodes.start] = 0
    weights.own[nodes.stop :] = 0
    return partial(by_weights, weights, waiting=policy.waiting, pace=policy.pace)


def play_once(
    player: ShopPlayer,
    policy: Policy | None,
    scheme: Scheme | None,
    rule: str | None = None,
    rollouts: bool = False,
) -> None:
    """In this process, which holds all nodes."""
    (seat,) = ring_of(1, len(player.scenario.nodes))
    deciders = deciders_of(player.scenario, policy, scheme, rule, seat.nodes)
    if isinstance(deciders, SchemeNodes):
        cohort = dispatch_cohort(player, seat, deciders)
        play_alone(cohort)
        player.adopt(history_of(cohort.state(0)))
    elif rollouts:
        Rollouts(player, deciders()).play()
    else:
        player.play(deciders())


def played(player: ShopPlayer, play: Callable[[ShopPlayer], None]) -> ShopPlayer:
    """The player after a play. One that outlasts the breakdowns that were drawn is repeated with more."""
    play(player)
    while (end := player.ticks.to_units(player.state.finish.max(initial=0))) > player.until:
        player = ShopPlayer(player.scenario, player.seed, 2 * end - player.scenario.origin)
        play(player)
    return player


def result_of(player: ShopPlayer, policy: Policy | None, **fields: Any) -> Result:
    """The result of a play that is over, checked against the scenario as it turned out."""
    player.require_all_started(player.state, player.all_arrivals)
    plan = plan_of(player.shop, player.state)
    ticks = player.ticks
    if math.isfinite(player.until):  # The result lists only the breakdowns that began before its end.
        ticks = ticks.on(
            turned_out(player.scenario, player.seed, min(player.until, ticks.to_units(plan.makespan)))
        )
    preferred = {}
    if policy and policy.scheme == SCHEME:
        preferred = preferences(player, behaviour_of(policy, player.scenario))
    return assemble(
        ticks,
        plan,
        lower_bound(ticks.problem),
        waiting=True,
        seed=player.seed,
        luck=player.seed if player.scenario.uncertainty else None,
        policy=policy,
        preferences=preferred,
        **fields,
    )
