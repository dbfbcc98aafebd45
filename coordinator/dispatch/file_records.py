"""Which jobs are up to date: those whose command, inputs and outputs are as after their last success."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bidspan.agents.executor.hosting.fingerprints import Fingerprint, fingerprint, stamp_of
from bidspan.agents.executor.hosting.job_files import TaskFiles
from bidspan.coordinator.dispatch.state import FileRecord, StateFolder
from bidspan.coordinator.dispatch.stored_memory import LEAST_RETIRED
from bidspan.coordinator.dispatch.work import Workload
from bidspan.scenarios.model.data import JobFiles

PASSES_VALUES = ""
"""In the place of the digest of a function that takes or returns a value. Files cannot stand in for that."""


class FileRecords:
    """`digests` are those of the jobs' results. Nothing is written before `begin`."""

    def __init__(self, state: StateFolder, workload: Workload, digests: Sequence[str]) -> None:
        scenario = workload.scenario
        no_paths = ((),) * len(scenario.jobs)
        self._files = scenario.files or JobFiles(no_paths, no_paths)
        self._state = state
        self._names = scenario.jobs
        self._digests = digests
        self._records = state.read_file_records() if scenario.files else {}
        self._skippable: dict[int, FileRecord] = {}
        """The records that a node may skip a job by."""
        self._known: dict[str, Fingerprint] = {}
        self._seen: dict[str, Fingerprint | None] = {}
        """The files that were looked at before the run."""
        self._unwritten: list[FileRecord] = []
        self._is_open = False

        self.up_to_date = set[int]()
        self.reasons: dict[int, str] = {}
        """Why each other wanted job runs, in an order in which they could."""
        predecessors = workload.predecessors
        for job in scenario.order.tolist():
            if job not in workload.wanted:
                continue
            reason = self._own_change(job)
            if reason is None:
                self._skippable[job] = self._records[self._names[job]]
                running = [source for source in predecessors[job] if source not in self.up_to_date]
                if running:
                    reason = f"it follows {self._names[running[0]]!r}, and runs if its inputs then differ"
                else:
                    reason = self._changed_file(job, "input", self._files.inputs[job])
            if reason is None:
                self.up_to_date.add(job)
            else:
                self.reasons[job] = reason

    def declares_files(self, job: int) -> bool:
        return bool(self._files.inputs[job] or self._files.outputs[job])

    def are_as_recorded(self, job: int) -> bool:
        """Whether the job's files, if any, are now as after its last success."""
        paths = self._files.inputs[job] + self._files.outputs[job]
        if not paths:
            return True
        record = self._records.get(self._names[job])
        if record is None or record.files.keys() != set(paths):
            return False
        return self._changed_file(job, "file", paths) is None

    def begin(self) -> None:
        if self._state.folder and any(map(self.declares_files, range(len(self._names)))):
            self._state.open_file_records(self._to_keep())
            self._is_open = True

    def start(self, job: int, attempt: int, *, takes_values: bool) -> TaskFiles | None:
        """What the node needs. From now until the job succeeds, its outputs are not to be trusted."""
        if not self.declares_files(job):
            return None
        name = self._names[job]
        inputs = self._files.inputs[job]
        outputs = self._files.outputs[job]
        self._hide_half_made(self._records.get(name), outputs)
        self._note(FileRecord(name, stamps_at_start={path: stamp_of(path) for path in outputs}))
        if self._state.folder is None:
            return TaskFiles(inputs, outputs, known=None, recorded=None)
        known = {path: self._known[path] for path in inputs + outputs if path in self._known}
        recorded = None
        if job in self._skippable and attempt == 1 and not takes_values:
            recorded = {path: file.digest for path, file in self._skippable[job].files.items()}
        return TaskFiles(inputs, outputs, known, recorded)

    def succeed(self, job: int, fingerprints: dict[str, Fingerprint], *, passes_values: bool) -> None:
        if not self.declares_files(job):
            return
        self._known |= fingerprints
        self._note(
            FileRecord(self._names[job], PASSES_VALUES if passes_values else self._digests[job], fingerprints)
        )
        for path in self._files.outputs[job]:
            with suppress(OSError, ValueError):
                _hidden(path).unlink()

    def flush(self) -> None:
        """Call it before jobs are sent, and after they have ended."""
        if self._is_open and self._unwritten:
            self._state.append_file_records(self._unwritten)
        self._unwritten.clear()

    def close(self) -> None:
        """Stamp the files that were too new for that, so that the next run need not read them."""
        if self._state.folder is None:
            return
        has_changed = self._is_open
        for record in self._records.values():
            for path, recorded in record.files.items():
                latest = self._known.get(path, recorded)
                if latest.stamp is None:
                    with suppress(OSError):
                        latest = self._known[path] = fingerprint(path, None) or latest
                if latest.digest == recorded.digest and latest.stamp != recorded.stamp:
                    record.files[path] = latest
                    has_changed = True
        if has_changed:
            self._state.replace_file_records(self._to_keep())

    def _own_change(self, job: int) -> str | None:
        """A reason to run the job, whatever its inputs hold."""
        if not self.declares_files(job):
            return "it declares no files"
        if self._state.folder is None:
            return "there is no record of an earlier run"
        record = self._records.get(self._names[job])
        if record is None:
            return "it has not run yet"
        if record.stamps_at_start is not None:
            return "its last attempt failed or was cut off"
        if record.digest == PASSES_VALUES:
            return "it takes or returns a value"
        if record.digest != self._digests[job]:
            return "its command or function has changed"
        if record.files.keys() != {*self._files.inputs[job], *self._files.outputs[job]}:
            return "it declares other files than before"
        for path, recorded in record.files.items():
            self._known.setdefault(path, recorded)
        return self._changed_file(job, "output", self._files.outputs[job])

    def _changed_file(self, job: int, role: str, paths: Sequence[str]) -> str | None:
        recorded = self._records[self._names[job]].files
        for path in paths:
            if path not in self._seen:
                try:
                    self._seen[path] = fingerprint(path, recorded[path])
                except OSError:
                    return f"its {role} {path!r} cannot be read"
            found = self._seen[path]
            if found is None:
                return f"its {role} {path!r} is missing"
            self._known[path] = found
            if found.digest != recorded[path].digest:
                return f"its {role} {path!r} has changed"
        return None

    def _hide_half_made(self, record: FileRecord | None, outputs: Sequence[str]) -> None:
        """Move away the files that a failed attempt wrote to, or the next could take them for finished."""
        if record is None or record.stamps_at_start is None:
            return
        for path, stamp in record.stamps_at_start.items():
            with suppress(OSError):
                is_plain_file = Path(path).is_file() and not Path(path).is_symlink()
                if path in outputs and is_plain_file and stamp_of(path) != stamp:
                    Path(path).replace(_hidden(path))

    def _note(self, record: FileRecord) -> None:
        self._records.pop(record.job, None)  # The latest come last.
        self._records[record.job] = record
        self._unwritten.append(record)

    def _to_keep(self) -> list[FileRecord]:
        """Those of the pipeline's jobs, and the latest of jobs that have left it."""
        names = set(self._names)
        retired = [record for name, record in self._records.items() if name not in names]
        present = [record for name, record in self._records.items() if name in names]
        return retired[-max(LEAST_RETIRED, len(names)) :] + present


def _hidden(path: str) -> Path:
    return Path(path).with_name(f".{Path(path).name}.incomplete")
