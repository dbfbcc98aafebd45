"""The state folder: what the nodes have learned, the journal of an unfinished run, and the jobs' files."""

import fcntl
import os
import shutil
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Self

import filelock
import msgspec

from bidspan.agents.executor.hosting.fingerprints import Fingerprint
from bidspan.coordinator.dispatch import stored_memory
from bidspan.coordinator.dispatch.stored_memory import StoredMemory, empty_memory
from bidspan.coordinator.stored import load
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.support.files import write_whole

JOURNAL_FORMAT = 1
FILES_FORMAT = 1
SYNC_SECONDS = 1.0
LEFTOVER_SECONDS = 60.0
"""How long the processes of a run's jobs are given to end."""


class JournalEntry(msgspec.Struct, omit_defaults=True, gc=False):
    """A job that is done. Times are in seconds since the run began."""

    job: str
    digest: str
    """Of all that its result depends on."""
    node: str
    start: float
    finish: float
    expected: float
    attempts: int = 1
    value: bytes | None = None
    """A function's pickled result, unless that is `large` and in a file."""
    large: bool = False
    time_digest: str | None = None
    """Of what its time depends on, if known."""
    peak_megabytes: int = 0
    has_run: bool = True
    """False if its files were up to date."""


class JournalHead(msgspec.Struct):
    """The first line of the journal."""

    format: int = JOURNAL_FORMAT
    cores: dict[str, int] = {}
    """Of each node."""
    folder: str | None = None
    """Where the jobs ran, if known."""
    learned: int = 0
    """The timings of so many entries, from the first, are in the nodes' memory already."""
    superseded: bool = False
    """A later run has started afresh, so this one must not be resumed."""


class Journal(msgspec.Struct):
    head: JournalHead
    entries: list[JournalEntry]


class FileRecord(msgspec.Struct, array_like=True, gc=False):
    """A job's declared files after its last success, with the `digest` that its command had then."""

    job: str
    digest: str = ""
    files: dict[str, Fingerprint] = {}
    stamps_at_start: dict[str, str | None] | None = None
    """From the start of an attempt until one succeeds, the record holds only this: each output's stamp."""


class StateFolder(ExitStack):
    """Locked while entered. With no folder, it holds nothing and keeps nothing."""

    def __init__(self, folder: str | Path | None) -> None:
        super().__init__()
        self.folder = None if folder is None else Path(folder).absolute()
        self.results = None if self.folder is None else self.folder / "journal-results"
        self.jobs_lock = None if self.folder is None else self.folder / "bidspan-jobs.lock"
        self.journal = Journal(JournalHead(), [])
        self._file: BinaryIO | None = None

    def __enter__(self) -> Self:
        folder = self.folder
        if folder is None or self.jobs_lock is None:
            return self
        if folder.is_file():
            raise InputError(f"the state must be a folder, but {folder} is a file")
        folder.mkdir(parents=True, exist_ok=True)
        self._memory_path = folder / "memory.json"
        self._records_path = folder / "files.jsonl"
        self._journal_path = folder / "journal.jsonl"
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(folder / "bidspan-run.lock", timeout=0))
            except filelock.Timeout:
                raise InputError(f"another run is using the state folder {folder}") from None
            if not await_jobs(self.jobs_lock):
                raise InputError(f"jobs of an earlier run on the state folder {folder} are still running")
            if self._journal_path.exists():
                kind = "the journal of a run"
                self.journal = load(self._journal_path, Journal, kind, JOURNAL_FORMAT, _parse_journal)
            self.push(stack.pop_all())
        return self

    def read_memory(self) -> StoredMemory:
        if self.folder is None or not self._memory_path.exists():
            return empty_memory()
        return load(self._memory_path, StoredMemory, "the memory of a run", stored_memory.FORMAT)

    def read_file_records(self) -> dict[str, FileRecord]:
        """Each job's latest."""
        if self.folder is None or not self._records_path.exists():
            return {}
        records = load(
            self._records_path, list[FileRecord], "a record of jobs' files", FILES_FORMAT, _parse_records
        )
        return {record.job: record for record in records}

    def replace_file_records(self, records: list[FileRecord]) -> None:
        write_whole(self._records_path, _lines([{"format": FILES_FORMAT}, *records]))

    def open_file_records(self, records: list[FileRecord]) -> None:
        self.replace_file_records(records)
        self._records_file = self._open_for_appending(self._records_path)

    def append_file_records(self, records: list[FileRecord]) -> None:
        _append(self._records_file, records)

    def supersede(self) -> None:
        """Give up the unfinished run, but keep its timings.

        Call it at once: if the new run failed to start, resuming would otherwise take up the older one.
        """
        if self.journal.entries and self.results:
            self._change_head(superseded=True)
            shutil.rmtree(self.results, ignore_errors=True)

    def begin(self, head: JournalHead, entries: list[JournalEntry]) -> None:
        """Replace the journal by what still holds of it, and open it for more."""
        self.journal = Journal(head, entries)
        if self.folder is None:
            return
        write_whole(self._journal_path, _lines([head, *entries]))
        self._file = self._open_for_appending(self._journal_path)

    def record(self, entries: list[JournalEntry]) -> None:
        """On return these outlast any process; within SYNC_SECONDS, the machine too."""
        if self._file is not None:
            _append(self._file, entries)

    def keep_memory(self, memory: StoredMemory) -> None:
        if self.folder is not None:
            write_whole(self._memory_path, msgspec.json.encode(memory))

    def leave_unfinished(self, learned: int) -> None:
        """Keep the journal for resuming. The memory has the timings of so many of its entries."""
        if self.folder is not None:
            self._change_head(learned=learned)

    def finish(self) -> None:
        if self.results is not None:
            self._journal_path.unlink()
            shutil.rmtree(self.results, ignore_errors=True)

    def _open_for_appending(self, path: Path) -> BinaryIO:
        file = self.enter_context(path.open("ab", buffering=0))
        closing = threading.Event()
        syncer = threading.Thread(target=_sync_until, args=(file, closing), daemon=True)
        syncer.start()
        self.callback(syncer.join)
        self.callback(closing.set)
        return file

    def _change_head(self, **changes: Any) -> None:
        self.journal.head = msgspec.structs.replace(self.journal.head, **changes)
        _, _, entries = self._journal_path.read_bytes().partition(b"\n")
        write_whole(self._journal_path, _lines([self.journal.head]) + entries)


def await_jobs(lock: Path) -> bool:
    """Wait until no guard of any job holds the file, which is made if need be. False after too long."""
    deadline = time.monotonic() + LEFTOVER_SECONDS
    with lock.open("ab") as file:
        while time.monotonic() < deadline:
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return True
            time.sleep(0.002)
    return False


def _sync_until(file: BinaryIO, closing: threading.Event) -> None:
    """On a thread of its own, so that no job waits for the disk."""
    is_last = False
    while not is_last:
        is_last = closing.wait(SYNC_SECONDS)
        with suppress(OSError):
            os.fsync(file.fileno())


def _append(file: BinaryIO, records: list[Any]) -> None:
    content = _lines(records)
    while content:
        written = file.write(content)
        content = content[written:]


def _lines(records: list[Any]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


def _parse_lines(content: bytes) -> tuple[int, Any, list[Any]]:
    """The format, the first line and the others. A last line without its end was cut off."""
    first, _, rest = content.partition(b"\n")
    head = msgspec.json.decode(first, type=dict[str, Any])
    whole_lines = rest[: rest.rfind(b"\n") + 1]
    return msgspec.convert(head.get("format"), int), head, msgspec.json.Decoder().decode_lines(whole_lines)


def _parse_journal(content: bytes) -> tuple[int, Any]:
    version, head, entries = _parse_lines(content)
    return version, {"head": head, "entries": entries}


def _parse_records(content: bytes) -> tuple[int, Any]:
    version, _, records = _parse_lines(content)
    return version, records
