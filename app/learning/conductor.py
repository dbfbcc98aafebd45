"""A learning run with its processes, signals, checkpoints and progress reports around it."""

import dataclasses
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from bidspan.coordinator.budget import Budget
from bidspan.coordinator.checkpoint import Checkpoints
from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.market.learning import Run, Setup
from bidspan.coordinator.market.placement import NodePlacement
from bidspan.coordinator.market.trace import Trace
from bidspan.coordinator.market.warmup import warm_up
from bidspan.coordinator.runtime.resources import cores
from bidspan.coordinator.runtime.supervisor import open_transport
from bidspan.coordinator.runtime.transport import own_peak_memory
from bidspan.learning import choices
from bidspan.learning.outcome import result_of
from bidspan.progress import Progress
from bidspan.result import Result, Seconds
from bidspan.scenarios.errors import RunError


class RuntimeOptions(NamedTuple):
    """Where a run takes place. None of this changes its result."""

    runtime: str
    address: str | None
    actors: int | None
    patience: float
    trace: str | Path | None


class Conductor:
    def __init__(
        self,
        setup: Setup,
        budget: Budget,
        checkpoint: str | Path | None,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self.setup, self.budget, self.progress = setup, budget, progress
        self.checkpoints = Checkpoints(checkpoint, _identity(setup) if checkpoint else {})
        state = self.checkpoints.load()
        self.setup = setup._replace(ticks=setup.ticks.as_in(state))
        self.run = Run(self.setup, state)

    def conduct(self, options: RuntimeOptions, began: float) -> Result:
        run, error = self.run, None
        with interruptible() as interrupt, ExitStack() as stack:
            hosts = self._hosts(options, stack)
            run.open_market(hosts)
            startup = time.perf_counter() - began
            try:
                ending: str = run.play(self.budget, interrupt.is_set, self._between_episodes)
                self.checkpoints.save(run.state, final=True)
                run.ensure_a_plan()
            except RunError as failure:
                ending, error = "failed", failure
            agents, peak = hosts.records(), own_peak_memory() + hosts.supervisor.transport.peak_memory()
            counts = {"episodes": run.history.episodes, "worlds": self.setup.worlds, "actors": len(agents)}
            result = result_of(
                run,
                stopped=ending,
                error=error and str(error),
                agents=agents,
                traffic=hosts.supervisor.traffic,
                counts=counts | {"peak_memory": peak},
                seconds=Seconds(startup, run.history.seconds),
            )
        if error:
            error.result = result
            raise error
        assert result is not None
        return result

    def _hosts(self, options: RuntimeOptions, stack: ExitStack) -> NodePlacement:
        """Compile what this run needs while Ray starts, and before any actor does."""
        setup, trace = self.setup, None
        if options.trace is not None:
            file = stack.enter_context(Path(options.trace).open("wb"))  # noqa: SIM115
            trace = Trace(file, setup.ticks, setup.scheme)
        fused = options.runtime == "local" and (options.actors or 1) == 1 and trace is None
        messages = not fused or bool(setup.faults or setup.failure_rate)
        pool = stack.enter_context(ThreadPoolExecutor(cores(), "bidspan"))
        if options.runtime == "ray":  # Compiling swaps the warning filters that importing Ray relies on.
            import bidspan.coordinator.runtime.session  # noqa: F401
        warmup = pool.submit(warm_up, setup.scheme, fused=fused, messages=messages)
        transport = stack.enter_context(
            open_transport(options.runtime, options.address, threads=0, patience=options.patience)
        )
        count = choices.choose_actors(
            options.actors, setup.ticks.problem.nodes, options.runtime, trace is not None
        )
        script = warmup.result()
        script = script if options.runtime == "ray" else []
        return NodePlacement(
            transport, setup.ticks, count, warmup=script, trace=trace, pool=pool if fused else None
        )

    def _between_episodes(self) -> None:
        run, history = self.run, self.run.history
        self.checkpoints.save(run.state)
        if self.progress and history.present.plan is not None:
            best, bound = run.ticks.to_units(history.present.makespan), run.ticks.bound(run.bound)
            share = self.budget.share(history.episodes, history.seconds)
            self.progress(Progress(share, best, bound, f"episode {history.episodes:,}", run.ticks.origin))


def _identity(setup: Setup) -> dict[str, Any]:
    return {
        "scenario": setup.ticks.scenario.fingerprint,
        "scheme": setup.scheme.name,
        "setting": dataclasses.asdict(setup.scheme),
        "number of worlds": setup.worlds,
        "seed": setup.seed,
        "plan of leaves, joins and slowdowns": setup.membership.changes,
    }
