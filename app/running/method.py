"""A run of real jobs as a method of the run driver."""

from contextlib import closing
from typing import Any, Literal, cast

from bidspan.agents.executor.hosting.envelopes import JobContext
from bidspan.coordinator.broadcast import Sources
from bidspan.coordinator.dispatch.dispatcher import load_kernels
from bidspan.coordinator.dispatch.job_progress import RunCallbacks
from bidspan.coordinator.dispatch.live_run import LiveRun
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.runtime.job_transport import JobTransport
from bidspan.coordinator.runtime.local_jobs import LocalJobTransport
from bidspan.coordinator.side_compiler import compiling_beside
from bidspan.coordinator.stopping import Status, StopRule
from bidspan.protocols.running.list_scheduling import DROPPED
from bidspan.running.outcome import load_bound_kernels, measured_result
from bidspan.running.result import RunResult
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.result.data import CurvePoint
from bidspan.scenarios.result.records import AgentRecord, RunRecord

FAILURES_SHOWN = 5


class RunMethod:
    rule = StopRule()
    threads = 0

    def __init__(self, driver: Driver, setup: RunSetup, context: JobContext, callbacks: RunCallbacks) -> None:
        self._driver = driver
        self._context = context
        self._callbacks = callbacks
        self._setup = setup
        self._transport: JobTransport | None = None
        self._has_started = False

    def transport(self, patience: float) -> JobTransport:
        """The driver asks for it on Ray alone."""
        from bidspan.coordinator.runtime.ray_jobs import RayJobTransport  # Importing Ray takes half a second.

        self._transport = RayJobTransport(patience)
        return self._transport

    @property
    def has_transport(self) -> bool:
        """False if Ray did not start."""
        return self._transport is not None

    def warm_up(self) -> None:
        driver = self._driver
        if driver.options.runtime == "local":
            self._transport = local = LocalJobTransport(driver.options.patience)
            driver.resources.enter_context(closing(local))
            local.start_early(len(self._setup.workload.scenario.nodes))
        with compiling_beside(load_bound_kernels):
            load_kernels()

    def start(self) -> None:
        driver = self._driver
        if driver.interrupt.is_set():
            raise KeyboardInterrupt
        assert self._transport is not None
        self._run = LiveRun(driver, self._transport, self._setup, self._context, self._callbacks)
        driver.broadcast.follow(Sources(names=self._node_names, agents=self._agents))
        self._run.start()
        self._has_started = True

    def status(self) -> Status:
        """There is no best schedule to report, and so no need for ticks."""
        return Status(ticks=cast(Any, None), work=0, best=None, bound=0, goal=0)

    def curve(self, _after: int, /) -> list[CurvePoint]:
        return []

    def step(self) -> Literal["done"] | None:
        return None if self._run.step() else "done"

    def state(self) -> None:
        """The journal stands in for a checkpoint."""

    def finish(self) -> None:
        run = self._run
        run.stop_jobs()
        run.fetch_values()
        run.save_state()
        if run.dispatcher.failed and not run.dispatcher.left:
            raise RunError(self._failures()) from run.first_exception()
        if run.unreadable:
            job, error = next(iter(run.unreadable.items()))
            raise RunError(
                f"the result of job {job!r} cannot be unpickled: {type(error).__name__}: {error}"
            ) from error

    def result(self, **ending: Any) -> RunResult | None:
        if not self._has_started or self._transport is None:
            return None
        self._transport.close()  # After an error jobs may still run, and making the result takes a while.
        run = self._run
        dispatcher = run.dispatcher
        ledger = run.ledger
        jobs = run.scenario.jobs
        dropped = [
            job for job in sorted(self._setup.workload.wanted) if dispatcher.outlook.state[job] == DROPPED
        ]
        record = RunRecord(
            failed={jobs[job]: error for job, error in dispatcher.failed.items()},
            skipped=[jobs[job] for job in dropped if job not in dispatcher.failed],
            logs=self._context.logs,
        )
        done = sum(entry.has_run for entry in ledger.done.entries.values())
        counts = {"run": ledger.run_number, "done": done, "resumed": ledger.resumed}
        if run.scenario.files:
            counts["up_to_date"] = len(ledger.done.entries) - done
        if record.failed:
            counts |= {"failed": len(record.failed), "skipped": len(record.skipped)}
        result = measured_result(
            run.scenario,
            ledger.done.entries,
            ledger.cores,
            dispatcher.forecasts,
            record,
            agents=self._agents(),
            faults=run.nodes.faults,
            counts=counts,
            **ending,
        )
        result.values = run.values
        return result

    def _node_names(self) -> list[str]:
        return [self._run.scenario.nodes[node] for node in sorted(self._run.nodes.processes)]

    def _agents(self) -> list[AgentRecord]:
        """A node's `wins` are the jobs that it was assigned."""
        run = self._run
        return [
            AgentRecord(
                [run.scenario.nodes[node]], **process._asdict(), wins=run.dispatcher.assignments[node]
            )
            for node, process in sorted(run.nodes.processes.items())
        ]

    def _failures(self) -> str:
        jobs = self._run.scenario.jobs
        failed = list(self._run.dispatcher.failed.items())
        lines = [f"job {jobs[job]!r} failed: {error}" for job, error in failed[:FAILURES_SHOWN]]
        if len(failed) > FAILURES_SHOWN:
            lines.append(f"and {len(failed) - FAILURES_SHOWN:,} more jobs failed")
        return "\n".join(lines)
