"""The ledger of a run: what it takes over from the state folder, and what it leaves there."""

from pathlib import Path

from bidspan.agents.executor.hosting.envelopes import LargeResult, TaskReport
from bidspan.coordinator.dispatch.digests import TimeDigests, time_digests
from bidspan.coordinator.dispatch.dispatcher import Dispatcher
from bidspan.coordinator.dispatch.done_jobs import DoneJobs, to_ticks
from bidspan.coordinator.dispatch.experience import JobTiming
from bidspan.coordinator.dispatch.memory_map import MemoryMap
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.dispatch.state import JournalEntry, JournalHead
from bidspan.protocols.running.messages import TICKS_PER_SECOND, Ended
from bidspan.protocols.running.pipeline import Pipeline


class RunLedger:
    """Nothing is written before `begin`."""

    def __init__(self, setup: RunSetup, pipeline: Pipeline) -> None:
        scenario = pipeline.scenario
        state = setup.state
        self._setup = setup
        self._state = state
        self._scenario = scenario
        self._folder = str(Path.cwd())
        self._time_digests = [TimeDigests("", "")] * pipeline.jobs
        if state.folder:
            self._time_digests = time_digests(setup.workload)
        stored = state.read_memory()
        self.memory = MemoryMap(stored, scenario, self._time_digests)
        self.experience = self.memory.experience
        self.run_number = stored.runs + 1
        self._has_learned_from_journal = self._learn_from_journal()

        self.done = DoneJobs(setup.workload, pipeline)
        resumable = self._resumable()
        self._resumed = []
        for job in scenario.order.tolist():
            if job in resumable and self.done.resume(job, resumable[job], state.results):
                self._resumed.append(resumable[job])
            elif job in setup.files.up_to_date:
                entry = JournalEntry(
                    scenario.jobs[job],
                    setup.digests[job],
                    node="",
                    start=0.0,
                    finish=0.0,
                    expected=0.0,
                    has_run=False,
                )
                self.done.add(job, entry, None)
        self.resumed = sum(entry.has_run for entry in self._resumed)

        self.cores = dict(zip(scenario.nodes, pipeline.cores.tolist(), strict=True))
        """Of this run's nodes, and then of those on which only resumed jobs ran."""
        for entry in self._resumed:
            earlier = state.journal.head.cores.get(entry.node, 1)
            self.cores[entry.node] = max(self.cores.get(entry.node, 1), earlier)
        self._journalled = len(self._resumed)

    def mark_settled_jobs(self, dispatcher: Dispatcher) -> int:
        """Tell the dispatcher which jobs are done or not wanted. Returns the tick of the last finish."""
        numbers = {name: node for node, name in enumerate(self._scenario.nodes)}
        for job, entry in self.done.entries.items():
            dispatcher.count_done(job, numbers.get(entry.node), to_ticks(entry.start), to_ticks(entry.finish))
        wanted = self._setup.workload.wanted
        dispatcher.leave_out([job for job in range(len(self._scenario.jobs)) if job not in wanted])
        return max((to_ticks(entry.finish) for entry in self._resumed), default=0)

    def begin(self) -> None:
        if self._has_learned_from_journal:
            self._state.keep_memory(self.memory.stored(self.experience, self.run_number - 1))
        head = JournalHead(cores=self.cores, folder=self._folder, learned=len(self._resumed))
        self._state.begin(head, self._resumed)
        self._setup.files.begin()

    def entry(self, node: int, ended: Ended, report: TaskReport, dispatcher: Dispatcher) -> JournalEntry:
        job = ended.job
        return JournalEntry(
            job=self._scenario.jobs[job],
            digest=self._setup.digests[job],
            node=self._scenario.nodes[node],
            start=ended.start / TICKS_PER_SECOND,
            finish=ended.finish / TICKS_PER_SECOND,
            expected=float(dispatcher.expected[job]),
            attempts=dispatcher.attempts[job],
            value=None if isinstance(report.value, LargeResult) else report.value,
            large=isinstance(report.value, LargeResult),
            time_digest=self._time_digests[job].without_dates,
            peak_megabytes=report.peak_megabytes,
            has_run=ended.has_run,
        )

    def record(self, entries: list[JournalEntry]) -> None:
        self._setup.files.flush()
        self._state.record(entries)
        self._journalled += len(entries)
        for entry in entries:
            entry.value = None  # `done.values` has it for as long as it is needed.

    def close(self, timings: list[list[JobTiming]]) -> None:
        """Store what the nodes have learned. The journal stays if any wanted job is not done."""
        state = self._state
        if state.folder is None:
            return
        self._setup.files.close()
        experience = self.experience.after(timings) if any(timings) else self.experience
        state.keep_memory(self.memory.stored(experience, self.run_number))
        if len(self.done.entries) == len(self._setup.workload.wanted):
            state.finish()
        else:
            state.leave_unfinished(learned=self._journalled)

    def _resumable(self) -> dict[int, JournalEntry]:
        """The unfinished run's entries for the wanted jobs that are unchanged, and whose files are too."""
        setup = self._setup
        journal = self._state.journal
        if not setup.resume or journal.head.superseded or journal.head.folder not in (None, self._folder):
            return {}
        recorded = {entry.job: entry for entry in journal.entries}
        resumable = {}
        for job in sorted(setup.workload.wanted):
            entry = recorded.get(self._scenario.jobs[job])
            if entry is not None and entry.digest == setup.digests[job] and setup.files.are_as_recorded(job):
                resumable[job] = entry
        return resumable

    def _learn_from_journal(self) -> bool:
        """A run that was killed has left its timings in the journal alone. Returns whether there were any."""
        journal = self._state.journal
        jobs = {name: job for job, name in enumerate(self._scenario.jobs)}
        timings: dict[str, list[JobTiming]] = {node: [] for node in self._scenario.nodes}
        for entry in journal.entries[journal.head.learned :]:
            job = jobs.get(entry.job)
            if job is None or entry.node not in timings or not entry.has_run:
                continue
            if entry.time_digest in (None, *self._time_digests[job]):
                timings[entry.node].append(JobTiming(job, entry.finish - entry.start))
                self.memory.note_peak(job, entry.peak_megabytes)
        if not any(timings.values()):
            return False
        self.experience = self.experience.after(list(timings.values()))
        self.run_number += 1
        return True
