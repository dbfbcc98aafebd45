"""`learn`: run the node agents on a scenario."""

import dataclasses
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from bidspan.coordinator.budget import Budget
from bidspan.coordinator.carrier import own_peak_memory
from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.crew import PATIENCE, cores, open_carrier, runtime_for
from bidspan.coordinator.hosts import Hosts
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.membership import Membership
from bidspan.coordinator.rehearsal import rehearse
from bidspan.coordinator.run import Run, Setup
from bidspan.coordinator.trace import Trace
from bidspan.learning import choices
from bidspan.learning.outcome import result_of
from bidspan.progress import Progress
from bidspan.protocols.faults import Fault
from bidspan.protocols.schemes import Scheme
from bidspan.result import Result, Seconds
from bidspan.scenarios.errors import InputError, RunError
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
        from bidspan.xcs_learning import learn_xcs

        if trace or failure_rate:
            raise InputError("a trace and a failure rate are for the bidding schemes, not for xcs")
        budget = {"episodes": episodes, "time_limit": time_limit, "worlds": worlds, "checkpoint": checkpoint}
        place = {"runtime": runtime, "address": address, "actors": actors, "faults": announced}
        own = {"settings": settings, "rules": rules, "save_rules": save_rules}
        return learn_xcs(scenario, seed=seed, progress=progress, **budget | place | own)
    if rules is not None or save_rules is not None:
        raise InputError("only the xcs scheme has rules to load or save")
    if (
        episodes
        and checkpoint is None
        and (late := [fault for fault in announced if fault.episode > episodes])
    ):
        raise InputError(f"a fault in episode {late[0].episode} would never happen in {episodes} episodes")

    chosen, membership = choices.choose_scheme(scheme, settings or {}), Membership(scenario.nodes, announced)
    ticks = Ticks(scenario, membership.slowdowns())
    worlds = choices.choose_worlds(worlds, chosen, ticks.problem)
    setup = Setup(ticks, chosen, worlds, seed, membership, announced, failure_rate)
    limits = choices.choose_budget(episodes, time_limit, chosen, len(scenario.jobs), announced, runtime)
    return _Session(setup, limits, checkpoint, progress, began).conduct(
        runtime, address, actors, patience, trace
    )


class _Session:
    """A run, with its processes, checkpoints and progress reports around it."""

    def __init__(
        self,
        setup: Setup,
        budget: Budget,
        checkpoint: str | Path | None,
        progress: Callable[[Progress], None] | None,
        began: float,
    ) -> None:
        self.setup, self.budget, self.progress, self.began = setup, budget, progress, began
        self.checkpoints = Checkpoints(checkpoint, _identity(setup) if checkpoint else {})
        self.run = Run(setup, self.checkpoints.load())

    def conduct(
        self, runtime: str, address: str | None, actors: int | None, patience: float, trace: str | Path | None
    ) -> Result:
        setup, run, error = self.setup, self.run, None
        with interruptible() as interrupt, ExitStack() as stack:
            tracer = (
                None
                if trace is None
                else Trace(stack.enter_context(Path(trace).open("wb")), setup.ticks, setup.scheme)
            )
            sprinting = runtime == "local" and (actors or 1) == 1 and trace is None
            script = rehearse(
                setup.scheme,
                sprint=sprinting,
                messages=not sprinting or bool(setup.faults or setup.failure_rate),
            )
            carrier = stack.enter_context(open_carrier(runtime, address, threads=0, patience=patience))
            count = choices.choose_actors(actors, len(setup.ticks.scenario.nodes), runtime, trace is not None)
            pool = stack.enter_context(ThreadPoolExecutor(cores(), "bidspan"))
            hosts = Hosts(
                carrier,
                setup.ticks,
                count,
                rehearsal=script if runtime == "ray" else (),
                trace=tracer,
                pool=pool,
            )
            run.open_market(hosts)
            startup = time.perf_counter() - self.began
            try:
                ending: str = run.play(self.budget, interrupt.is_set, self._between_episodes)
                self.checkpoints.save(run.state, final=True)
                run.ensure_a_plan()
            except RunError as failure:
                ending, error = "failed", failure
            counts = {
                "episodes": run.history.episodes,
                "worlds": setup.worlds,
                "actors": len(hosts.crew.processes),
            }
            result = result_of(
                run,
                stopped=ending,
                error=error and str(error),
                agents=hosts.records(),
                traffic=carrier.traffic,
                counts=counts | {"peak_memory": own_peak_memory() + carrier.peak_memory()},
                seconds=Seconds(startup, run.history.seconds),
            )
        if error:
            error.result = result
            raise error
        assert result is not None
        return result

    def _between_episodes(self) -> None:
        run, history = self.run, self.run.history
        self.checkpoints.save(run.state)
        if self.progress and history.present.plan is not None:
            best, bound = run.ticks.to_units(history.present.makespan), run.ticks.bound(run.bound)
            share = self.budget.share(history.episodes, history.seconds)
            self.progress(Progress(share, best, bound, f"episode {history.episodes:,}"))


def _identity(setup: Setup) -> dict[str, Any]:
    return {
        "scenario": setup.ticks.scenario.fingerprint,
        "scheme": setup.scheme.name,
        "setting": dataclasses.asdict(setup.scheme),
        "number of worlds": setup.worlds,
        "seed": setup.seed,
        "plan of leaves, joins and slowdowns": setup.membership.changes,
    }
