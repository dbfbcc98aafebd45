"""A run on the real clock. It passes the dispatcher's messages to the nodes, and records their news."""

import math
import pickle
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from bidspan.agents.executor.agent import Executor
from bidspan.agents.executor.hosting.attempt import Allotment
from bidspan.agents.executor.hosting.envelopes import (
    EMPTY_REPORT,
    Batch,
    Begin,
    JobContext,
    LargeResult,
    LeaseOver,
    News,
    Pickled,
    StopJobs,
    Task,
    TaskReport,
)
from bidspan.coordinator.dispatch.context import probe_files
from bidspan.coordinator.dispatch.dispatcher import Dispatcher
from bidspan.coordinator.dispatch.gpus import GpuAllocator
from bidspan.coordinator.dispatch.job_progress import EndedJob, RunCallbacks, RunningJob, RunProgress
from bidspan.coordinator.dispatch.layout import lay_out
from bidspan.coordinator.dispatch.ledger import RunLedger
from bidspan.coordinator.dispatch.nodes import POLL_SECONDS, NodeEvent, NodeSupervisor
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.dispatch.state import JournalEntry
from bidspan.coordinator.dispatch.work import stem_of
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.runtime.job_transport import JobTransport
from bidspan.protocols.running.messages import TICKS_PER_SECOND, Assignment, Ended
from bidspan.protocols.running.pipeline import Pipeline
from bidspan.scenarios.errors import InputError, RunError

LEAD = TICKS_PER_SECOND // 40
"""The work that a node is given ahead: 25 ms. With less, short jobs cost more in Ray calls than in work."""
PROGRESS_TICKS = TICKS_PER_SECOND // 10
STOP_SECONDS = 5.0
_allotment = cache(Allotment)
"""Equal ones are then one object, which a batch carries once."""


class LiveRun:
    """Call `start`, then `step` until it returns False, and then `stop_jobs` and `save_state`."""

    def __init__(
        self,
        driver: Driver,
        transport: JobTransport,
        setup: RunSetup,
        context: JobContext,
        callbacks: RunCallbacks,
    ) -> None:
        workload = setup.workload
        layout = lay_out(workload.scenario, transport)
        spans_machines = len(layout.machines) > 1
        if spans_machines and workload.needs_one_machine:
            raise InputError(workload.needs_one_machine)
        self.scenario = layout.scenario
        self._driver = driver
        self._transport = transport
        self._setup = setup
        self._context = context
        self._callbacks = callbacks
        self._pipeline = Pipeline(self.scenario)
        self._job_cores = self._pipeline.job_cores.tolist()
        self._gpus = GpuAllocator(self.scenario, layout.machine_of, context.environment)

        self.ledger = RunLedger(setup, self._pipeline)
        self.dispatcher = Dispatcher(
            self._pipeline,
            self.ledger.experience,
            retries=setup.retries,
            lead=LEAD,
            key=self.ledger.run_number - 1,
            fixed_order=workload.fixed_order,
            limits=layout.limits(self.ledger.memory.peak_megabytes()),
        )
        self._latest = self.ledger.mark_settled_jobs(self.dispatcher)
        self.nodes = NodeSupervisor(
            transport,
            self.scenario.nodes,
            slots=[min(cores, self.dispatcher.left) for cores in self._pipeline.cores.tolist()],
            context=context,
            patience=driver.options.patience,
            has_leases=spans_machines,
            watcher=driver.broadcast,
            run_number=self.ledger.run_number,
        )
        self.values: dict[str, Any] = {}
        """The results of the jobs to keep, once they are fetched."""
        self.unreadable: dict[str, Exception] = {}
        """For each job to keep whose result cannot be unpickled here, the error."""
        self._began = 0.0
        self._shown_at = 0
        self._without_executor = set(range(self._pipeline.nodes))
        self._exceptions: dict[int, Pickled] = {}
        self._large_inputs: dict[int, list[Pickled]] = {}
        """For each job under way that takes a large result, the inputs that it was sent."""
        self._stopping = set[int]()

    def start(self) -> None:
        self.ledger.begin()
        if self._setup.workload.calls:
            self._transport.open_stores(files_kept=self._context.results is not None)
        if self.dispatcher.left:
            with probe_files(self._folders_to_share()) as probes:
                self.nodes.start(self._driver.interrupt, probes)
        self._began = time.monotonic() - self._latest / TICKS_PER_SECOND
        self.dispatcher.survey()

    def step(self) -> bool:
        """Send what is due, improve the plan meanwhile, and wait for news. False if all is done."""
        dispatcher = self.dispatcher
        if not dispatcher.left:
            for job in self.fetch_values():
                self._redo(job)
            return dispatcher.left > 0
        dispatcher.decide(self._now())
        self._send()
        dispatcher.decide(self._now(), thorough=True)
        self._send()
        self._show_progress()
        self._receive((dispatcher.wake - self._now()) / TICKS_PER_SECOND)
        return True

    def stop_jobs(self) -> None:
        """End the jobs that still run, and hear of those that were done by then."""
        self._stopping = {node for node, jobs in self.dispatcher.assigned.items() if jobs}
        for node in self._stopping:
            self._transport.send(node, Batch(self._now(), [StopJobs()], {}))
        deadline = time.monotonic() + STOP_SECONDS
        while self._stopping and time.monotonic() < deadline:
            self._receive(POLL_SECONDS)

    def save_state(self) -> None:
        with self._driver.writing("the nodes' memory", self._setup.state.folder):
            self.ledger.close(self.dispatcher.timings)

    def fetch_values(self) -> list[int]:
        """Fill `values` as far as the jobs to keep are done. Returns those whose results are lost."""
        held = self.ledger.done.values
        lost = []
        for job in sorted(self._setup.workload.keep & held.keys()):
            name = self.scenario.jobs[job]
            if name in self.values or name in self.unreadable:
                continue
            value = held[job]
            pickled = value.fetch(self._transport.store(0)) if isinstance(value, LargeResult) else value
            if pickled is not None:
                try:
                    self.values[name] = pickle.loads(pickled)
                except Exception as error:  # Unpickling runs the user's code.
                    self.unreadable[name] = error
            elif value is None:
                self.values[name] = None
            else:
                lost.append(job)
        return lost

    def first_exception(self) -> BaseException | None:
        """That of the first job that failed, if it is a function and its exception can be unpickled."""
        pickled = self._exceptions.get(next(iter(self.dispatcher.failed)))
        if isinstance(pickled, bytes):
            with suppress(Exception):
                return pickle.loads(pickled)
        return None

    def _folders_to_share(self) -> list[str | Path]:
        """Functions without files pass their results through Ray, and need no common working folder."""
        workload = self._setup.workload
        state = self._setup.state.folder
        folders: list[str | Path] = []
        if self._driver.options.runtime == "ray":
            if len(workload.calls) < len(workload.work) or self.scenario.files:
                folders.append(self._context.folder)
            if workload.calls and state:
                folders.append(state)
        return folders

    def _now(self) -> int:
        """Ticks since the run began, and never less than a node has reported."""
        self._latest = max(self._latest, int((time.monotonic() - self._began) * TICKS_PER_SECOND))
        return self._latest

    def _send(self) -> None:
        dispatcher = self.dispatcher
        if not dispatcher.outbox:
            return
        batches: dict[int, Batch] = {}
        for node, message in dispatcher.outbox:
            batch = batches.setdefault(node, Batch(0, [], {}))
            if node in self._without_executor:
                self._without_executor.remove(node)
                batch.messages.append(Begin(self._executor(node), self._transport.store(node)))
            batch.messages.append(message)
            if isinstance(message, Assignment):
                batch.tasks.update((job, self._task(job, node)) for job in message.jobs)
        dispatcher.outbox.clear()
        if self.scenario.files:
            with self._driver.writing("the record of files", self._setup.state.folder):
                self._setup.files.flush()
        for node, batch in batches.items():
            self._transport.send(node, batch._replace(now=self._now()))

    def _executor(self, node: int) -> Executor:
        """With all that the node has learned so far, so that a replacement loses nothing."""
        estimates = self.ledger.experience.estimates(node, self.dispatcher.timings[node])
        return Executor(estimates, int(self._pipeline.cores[node]), self._job_cores, TICKS_PER_SECOND)

    def _task(self, job: int, node: int) -> Task:
        done = self.ledger.done
        name = self.scenario.jobs[job]
        attempt = self.dispatcher.attempts[job]
        timeouts = self.scenario.timeout
        inputs = [done.values[source] for source in done.arguments[job]]
        if any(isinstance(each, LargeResult) for each in inputs):
            self._large_inputs[job] = inputs
        return Task(
            name,
            stem_of(name),
            attempt,
            self._setup.workload.work[job],
            inputs,
            timeout=math.inf if timeouts is None else float(timeouts[job]),
            allotment=_allotment(
                self._job_cores[job], self._gpus.take(job, node, self.dispatcher.may_be_running)
            ),
            files=self._setup.files.start(job, attempt, takes_values=any(inputs)),
        )

    def _receive(self, seconds: float) -> None:
        dispatcher = self.dispatcher
        for node, event in self.nodes.receive(seconds):
            match event:
                case News():
                    self._read(node, event)
                case NodeEvent.LOST | NodeEvent.LOST_FOR_MEMORY:
                    self._stopping.discard(node)
                    if dispatcher.assigned[node]:
                        self._require_repeatable(f"node {self.scenario.nodes[node]!r} was lost")
                    dispatcher.lose(node, for_memory=event is NodeEvent.LOST_FOR_MEMORY)
                case NodeEvent.JOBS_ENDED:
                    dispatcher.reopen(node)
                case NodeEvent.REPLACED:
                    self._without_executor.add(node)
                    dispatcher.rejoin(node)
                case NodeEvent.GONE:
                    dispatcher.remove(node)

    def _require_repeatable(self, cause: str) -> None:
        if reason := self._setup.workload.forbids_repeats:
            raise RunError(f"{cause}, and {reason}")

    def _read(self, node: int, news: News) -> None:
        """Jobs enter the journal before the next assignments, so none follows an unrecorded predecessor."""
        for log, output in news.outputs:
            with self._driver.writing("a log", log), Path(log).open("ab") as file:
                file.write(output)
        entries = []
        errors = []
        for message in news.messages:
            if isinstance(message, Exception):
                errors.append(message)
            elif isinstance(message, StopJobs):
                self._stopping.discard(node)
            elif isinstance(message, Ended):
                if entry := self._note_ending(node, message, news.reports.get(message.job, EMPTY_REPORT)):
                    entries.append(entry)
            elif not isinstance(message, LeaseOver):
                self.dispatcher.handle(node, message)
        if entries:
            self.nodes.progressed()
            with self._driver.writing("the journal", self._setup.state.folder):
                self.ledger.record(entries)
        if errors:
            raise errors[0]

    def _note_ending(self, node: int, ended: Ended, report: TaskReport) -> JournalEntry | None:
        """Returns the job's entry, if it is done."""
        job = ended.job
        done = self.ledger.done
        self._latest = max(self._latest, ended.finish)
        self.dispatcher.handle(node, ended)
        inputs = self._large_inputs.pop(job, [])
        for place in report.lost_inputs:
            source = done.arguments[job][place]
            if done.values.get(source) is inputs[place]:  # Else it is being made again, or has been.
                self._redo(source)
        if ended.out_of_memory or (ended.error is None and ended.has_run):
            self.ledger.memory.note_peak(job, report.peak_megabytes)
        if tell := self._callbacks.job_ended:
            seconds = (ended.finish - ended.start) / TICKS_PER_SECOND
            name = self.scenario.jobs[job]
            tell(
                EndedJob(
                    name, self.scenario.nodes[node], seconds, ended.error, ended.has_run, self.dispatcher.left
                )
            )
        if ended.error is None:
            return self._note_done(node, ended, report)
        if ended.out_of_memory:
            self._require_repeatable(f"job {self.scenario.jobs[job]!r} was killed for lack of memory")
        self._exceptions[job] = report.value
        return None

    def _note_done(self, node: int, ended: Ended, report: TaskReport) -> JournalEntry:
        job = ended.job
        done = self.ledger.done
        if report.fingerprints is not None:
            takes_values = any(done.values.get(source) for source in done.arguments[job])
            self._setup.files.succeed(
                job, report.fingerprints, passes_values=takes_values or bool(report.value)
            )
        entry = self.ledger.entry(node, ended, report, self.dispatcher)
        for spent in done.add(job, entry, report.value):
            if store := self._transport.store(int(self.dispatcher.outlook.runs["node"][spent])):
                store.drop(spent)
        return entry

    def _redo(self, job: int) -> None:
        self._require_repeatable(f"the result of job {self.scenario.jobs[job]!r} was lost")
        self.dispatcher.redo(self.ledger.done.lose_result(job))

    def _show_progress(self) -> None:
        now = self._now()
        if self._callbacks.progress is None or now < self._shown_at + PROGRESS_TICKS:
            return
        self._shown_at = now
        dispatcher = self.dispatcher
        wanted = len(self._setup.workload.wanted)
        note = f"{len(self.ledger.done.entries):,} of {wanted:,} done"
        if dispatcher.failed:
            note += f", {len(dispatcher.failed):,} failed"
        progress = RunProgress(1 - dispatcher.left / wanted, note=note)
        progress.running = [
            RunningJob(
                job=self.scenario.jobs[job],
                node=self.scenario.nodes[node],
                attempt=dispatcher.attempts[job],
                seconds=(now - start) / TICKS_PER_SECOND,
                expected=float(dispatcher.expected[job]),
            )
            for job, node, start in dispatcher.running(now)
        ]
        self._callbacks.progress(progress)
