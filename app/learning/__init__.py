"""`learn`: run the node agents on a scenario."""

import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from bidspan.coordinator.market.learning import Setup
from bidspan.coordinator.market.membership import Membership
from bidspan.coordinator.runtime.supervisor import PATIENCE, runtime_for
from bidspan.learning import choices
from bidspan.learning.conductor import Conductor, RuntimeOptions
from bidspan.progress import Progress
from bidspan.protocols.faults import Fault
from bidspan.protocols.market.scheme import Scheme
from bidspan.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.ticks import Ticks


def learn(
    scenario: Scenario,
    scheme: str | Scheme = "critical",
    *,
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
    checkpoint: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    trace: str | Path | None = None,
    rules: Any = None,
    save_rules: str | Path | None = None,
    force: bool = False,
    progress: Callable[[Progress], None] | None = None,
) -> Result:
    """Let the nodes learn to schedule the scenario, and return the best schedule of all episodes and worlds.

    The keywords match the flags of `bidspan learn`. For a seed and a number of episodes the result is the
    same on both runtimes, with any number of actors, and through any crash or hang. Ctrl-C returns the best
    so far. Raises InputError for bad settings, and RunError, with the best so far as its `result`, if the run
    cannot go on.

    >>> import bidspan
    >>> bidspan.learn(bidspan.read("weiss-i1"), "a2", runtime="local").makespan
    100.0
    """
    began, runtime = time.perf_counter(), runtime_for(runtime, address, "ray")
    announced = choices.read_faults(faults, fault_file)
    for name, value in {"episodes": episodes, "worlds": worlds, "actors": actors}.items():
        choices.require_range(name, value, 1)
    choices.require_range("the seed", seed, 0, 2**63 - 1)
    choices.require_range("the time limit", time_limit, 0)
    choices.require_range("the failure rate", failure_rate, 0, choices.MOST_FAILURES)
    choices.require_range("the patience", patience, 0.25)
    if scheme == "xcs":
        from bidspan.xcs.learning import learn_xcs

        if trace or failure_rate:
            raise InputError("a trace and a failure rate are for the bidding schemes, not for xcs")
        return learn_xcs(
            scenario,
            episodes=episodes,
            time_limit=time_limit,
            worlds=worlds,
            runtime=runtime,
            address=address,
            actors=actors,
            faults=announced,
            patience=patience,
            checkpoint=checkpoint,
            seed=seed,
            progress=progress,
            settings=settings,
            rules=rules,
            save_rules=save_rules,
            force=force,
        )
    if rules is not None or save_rules is not None:
        raise InputError("only the xcs scheme has rules to load or save")
    if (
        episodes
        and checkpoint is None
        and (late := [fault for fault in announced if fault.episode > episodes])
    ):
        raise InputError(f"a fault in episode {late[0].episode} would never happen in {episodes} episodes")

    chosen, membership = choices.choose_scheme(scheme, settings or {}), Membership(scenario.nodes, announced)
    hosts = choices.hosts_here(actors, len(scenario.nodes), runtime, address, trace is not None)
    worlds = choices.choose_worlds(worlds, chosen, scenario, hosts)
    ticks = Ticks(scenario, membership.slowdowns())
    setup = Setup(ticks, chosen, worlds, seed, membership, announced, failure_rate)
    limits = choices.choose_budget(episodes, time_limit, chosen, len(scenario.jobs), announced)
    if trace is not None:
        choices.trace_output(trace).check(force, [scenario.file, fault_file])
    options = RuntimeOptions(runtime, address, actors, patience, trace)
    return Conductor(setup, limits, checkpoint, progress).conduct(options, began)
