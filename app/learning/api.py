"""`learn`: run the node agents on a scenario."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from bidspan.coordinator.checkpoint import as_checkpointed
from bidspan.coordinator.driver import Driver, RuntimeOptions
from bidspan.coordinator.market.learning import RunConfig
from bidspan.coordinator.market.membership import Membership
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.runtimes import runtime_for
from bidspan.coordinator.runtime.supervisor import PATIENCE
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.coordinator.stopping import StopRule
from bidspan.keywords import MOST_SEED, optional_whole_number, require_range, whole_number
from bidspan.learning import choices, defaults
from bidspan.learning.given_states import GivenStates, read_states, states_file
from bidspan.learning.identity import settings_to_restore
from bidspan.learning.method import MarketMethod
from bidspan.learning.own_schemes import require_all_parts_used
from bidspan.protocols.faults import Fault, require_reached
from bidspan.protocols.market.scheme import Scheme
from bidspan.reports.outputs import check_outputs
from bidspan.results.result import Result
from bidspan.run_folder import run_into_folder
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.support.files import LOG, Output
from bidspan.scenarios.ticks import Ticks


def learn(
    scenario: Scenario,
    scheme: str | Scheme | type[Scheme] = "critical",
    *,
    objective: str | None = None,
    episodes: int | None = None,
    time_limit: float | None = None,
    worlds: int | None = None,
    runtime: str | None = None,
    address: str | None = None,
    actors: int | None = None,
    faults: Iterable[str | Fault] = (),
    fault_file: str | Path | None = None,
    failure_rate: float = 0.0,
    patience: float = PATIENCE,
    ports: str | range | None = None,
    checkpoint: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    states: GivenStates | None = None,
    frozen: bool = False,
    trace: str | Path | None = None,
    rules: Any = None,
    save_rules: str | Path | None = None,
    out: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
    watchers: Sequence[Watcher] = (),
) -> Result:
    """Let the nodes learn to schedule the scenario, and return the best schedule of all episodes and worlds.

    The keywords match the flags of `bidspan learn`. For a seed and a number of episodes the result is the
    same on both runtimes, with any number of actors, and through any crash or hang. Ctrl-C returns the best
    so far. Raises InputError for bad settings, and RunError, with the best so far as its `result`, if the run
    cannot go on.

    Under a scheme with `initial_state`, the nodes may start from the `states` of an earlier result, and are
    kept from learning more if `frozen`.

    >>> import bidspan
    >>> bidspan.learn(bidspan.read("weiss-i1"), "a2", runtime="local").makespan
    100.0
    """
    require_scenario(scenario)
    if out is not None:
        return run_into_folder(
            learn,
            locals(),
            [
                scenario.file,
                fault_file,
                states_file(states),
                rules if isinstance(rules, str | Path) else None,
            ],
            [trace, save_rules],
        )
    scenario = as_checkpointed(scenario.with_objective(objective), checkpoint)
    seed = whole_number("the seed", seed, 0, MOST_SEED)
    episodes = optional_whole_number("episodes", episodes, 1)
    worlds = optional_whole_number("worlds", worlds, 1)
    actors = optional_whole_number("actors", actors, 1)
    options = RuntimeOptions(
        runtime_for(runtime, address, "ray"), address, actors, patience, choices.read_ports(ports)
    )
    announced = choices.read_faults(faults, fault_file)
    require_range("the time limit", time_limit, 0)
    require_range("the failure rate", failure_rate, 0, choices.MOST_FAILURES)
    require_range("the patience", patience, 0.25)
    if checkpoint is None:  # Otherwise a later run may go on to the fault.
        require_reached(announced, episodes)
    limits = StopRule(episodes, time_limit)
    settings = settings or {}
    require_honoured(scenario, "xcs" if scheme == "xcs" else "learn")
    require_no_evident_conflict(scenario)
    keywords: dict[str, Any] = {
        "episodes": episodes,
        "time_limit": time_limit,
        "runtime": options.runtime,
        "actors": actors,
        "faults": announced,
        "failure_rate": failure_rate,
        "patience": patience,
        "seed": seed,
    }
    if scheme == "xcs":
        from bidspan.xcs.method import XcsMethod

        if trace or failure_rate:
            raise InputError("a trace and a failure rate are for the bidding schemes, not for xcs")
        if states is not None or frozen:
            raise InputError(
                "xcs has rules in place of states: give --rules, and --set frozen=true to test them"
            )
        with Driver(options, checkpoint, progress, watchers) as driver:
            xcs = XcsMethod(
                driver, scenario, limits, worlds, seed, settings, announced, rules, save_rules, force
            )
            return driver.run(xcs, provenance=Provenance.of("learn", scenario, **xcs.keywords, **keywords))
    if rules is not None or save_rules is not None:
        raise InputError("only the xcs scheme has rules to load or save")

    chosen = choices.choose_scheme(scheme, settings)
    require_all_parts_used(chosen)
    membership = Membership(scenario.nodes, announced)
    hosts = defaults.hosts_here(actors, len(scenario.nodes), options.runtime, address, trace is not None)
    if trace is not None:
        check_outputs([Output(Path(trace), LOG)], force, [scenario.file, fault_file, states_file(states)])
    with Driver(options, checkpoint, progress, watchers) as driver:
        saved = driver.checkpoints.identify(scenario, scheme=chosen.name)
        if saved and not isinstance(scheme, Scheme):  # An object brings all its settings.
            chosen = choices.choose_scheme(
                chosen, {**settings_to_restore(chosen, saved["setting"]), **settings}
            )
        worlds = defaults.choose_worlds(worlds or saved.get("number of worlds"), chosen, scenario, hosts)
        ticks = driver.checkpoints.ticks(Ticks(scenario, membership.slowdowns()))
        given_states = read_states(states, frozen, chosen, scenario.nodes)
        config = RunConfig(
            ticks, chosen, worlds, seed, membership, announced, failure_rate, given_states, frozen
        )
        if given_states or frozen:
            keywords["states"] = {scenario.nodes[node]: state for node, state in given_states.items()}
            keywords["frozen"] = frozen
        rule = defaults.choose_stop_rule(limits, chosen, len(scenario.jobs), announced)
        provenance = Provenance.of(
            "learn", scenario, **choices.scheme_keywords(chosen), worlds=worlds, **keywords
        )
        return driver.run(MarketMethod(driver, config, rule, trace, saved), provenance=provenance)
