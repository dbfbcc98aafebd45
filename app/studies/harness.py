"""The one way in which studies make their runs: in turn or on Ray, each kept as soon as it ends."""

import hashlib
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np

from bidspan.coordinator.interrupts import interruptible
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.runtimes import open_supervisor
from bidspan.coordinator.stored import load
from bidspan.results.result import Result
from bidspan.scenarios.errors import BidspanError, InputError, RunError
from bidspan.scenarios.support.files import write_whole
from bidspan.studies.environment import environment
from bidspan.studies.statistics import Row

FORMAT = 1


class RunSpec(NamedTuple):
    """One run of a study."""

    labels: Row
    """The first columns of its row, which say what was run."""
    identity: list[Any]
    """All that decides its measures. A kept run with the same identity is not repeated."""
    work: Callable[[], Row]
    """Makes the run and returns its measures. It can be pickled."""
    note: str
    """What the progress bar says meanwhile."""
    needs_ray: bool


class Venue(NamedTuple):
    """Where runs happen: `parallel` at once as actors, by default one per machine at `address`.

    With neither, or with `here`, they take turns in this process.
    """

    address: str | None
    parallel: int | None
    here: bool = False

    @property
    def on_actors(self) -> bool:
        if self.here:
            return False
        return self.address is not None or (self.parallel or 1) > 1


class KeptRun(msgspec.Struct):
    """What is kept of a run, as a file in the folder `runs`."""

    format: int
    measures: Row
    machine: dict[str, Any]
    error: str | None = None


class RunBatch(NamedTuple):
    """A row for each task that has ended, in the order of the tasks; `reused` of them ran earlier."""

    rows: list[Row]
    machines: list[dict[str, Any]]
    planned: int
    reused: int
    interrupted: bool


def seed_list(seeds: int | Sequence[int]) -> list[int]:
    """The seeds, from a count or a list."""
    if isinstance(seeds, int | np.integer):
        seeds = range(seeds)
    listed = list(dict.fromkeys(map(int, seeds)))
    if not listed or min(listed) < 0:
        raise InputError("a study needs at least one seed, and seeds count from 0")
    return listed


def completed(result: Result) -> Result:
    """The result, unless its run was cut short: such a one must never count as a measurement."""
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    if result.stopped == "failed":
        raise RunError(result.error)
    return result


def run_tasks(
    tasks: Sequence[RunSpec],
    measures: Sequence[str],
    venue: Venue,
    folder: str | Path | None,
    progress: Callable[[Progress], None] | None,
) -> RunBatch:
    """Do the tasks that `folder` does not hold yet. A failure is recorded, and tried again next time.

    A row holds the task's labels, the `measures`, the host and the error.
    """
    if venue.parallel is not None and venue.parallel < 1:
        raise InputError("parallel must be at least 1")
    files = _files(tasks, folder)
    outcomes = _kept_runs(files)
    reused = len(outcomes)
    pending = {index: task for index, task in enumerate(tasks) if index not in outcomes}

    def announce() -> None:
        if progress and pending:
            next_task = next(iter(pending.values()))
            note = f"{len(outcomes)} of {len(tasks)} runs done; {next_task.note}"
            progress(Progress(len(outcomes) / len(tasks), note=note))

    with suppress(KeyboardInterrupt), ExitStack() as stack:
        announce()
        if any(venue.on_actors or task.needs_ray for task in pending.values()):
            from bidspan.coordinator.runtime.session import ray_session

            stack.enter_context(ray_session(venue.address))
        stop = stack.enter_context(interruptible())
        work = _on_actors(dict(pending), venue) if venue.on_actors and pending else _in_turn(dict(pending))
        for index, outcome in stack.enter_context(closing(work)):
            outcomes[index] = outcome
            del pending[index]
            if files and outcome.error is None:
                write_whole(files[index], msgspec.json.encode(outcome))
            if stop.is_set():
                break
            announce()
    rows = [_row(tasks[index], outcomes[index], measures) for index in sorted(outcomes)]
    machines = []
    for outcome in outcomes.values():
        if outcome.machine not in machines:
            machines.append(outcome.machine)
    return RunBatch(rows, machines, planned=len(tasks), reused=reused, interrupted=bool(pending))


class StudyWorker:
    """Does one task at a time, in this process or as an actor."""

    def handle(self, work: Callable[[], Row]) -> KeptRun:
        try:
            return KeptRun(FORMAT, work(), environment())
        except Exception as error:
            return _failure(error)


def _failure(error: Exception) -> KeptRun:
    message = str(error) if isinstance(error, BidspanError) else f"{type(error).__name__}: {error}"
    return KeptRun(FORMAT, {}, environment(), message)


def _in_turn(tasks: dict[int, RunSpec]) -> Generator[tuple[int, KeptRun], None, None]:
    for index, task in tasks.items():
        yield index, StudyWorker().handle(task.work)


def _on_actors(tasks: dict[int, RunSpec], venue: Venue) -> Generator[tuple[int, KeptRun], None, None]:
    """Do the tasks on actors, and take each out of `tasks` when it has ended.

    A task that keeps killing its actor stops them all. Those that may have been under way are then run one
    at a time, which finds the one to blame.
    """
    from bidspan.coordinator.runtime.placement import machines

    width = venue.parallel or max(len(machines()), 1)
    to_run_alone = 0
    while tasks:
        indices = list(tasks)
        if to_run_alone > 0:
            indices = indices[:1]
            to_run_alone -= 1
        with open_supervisor([StudyWorker] * min(width, len(indices)), "ray", venue.address) as supervisor:
            try:
                for position, outcome in supervisor.share([tasks[index].work for index in indices]):
                    del tasks[indices[position]]
                    yield indices[position], outcome
            except RunError as error:
                if len(indices) > 1:
                    to_run_alone = width
                else:
                    del tasks[indices[0]]
                    yield indices[0], _failure(error)


def _files(tasks: Sequence[RunSpec], folder: str | Path | None) -> dict[int, Path]:
    """Each task's file. Its name is a digest of the task's identity and the release."""
    if folder is None:
        return {}
    Path(folder, "runs").mkdir(parents=True, exist_ok=True)
    release = environment()["versions"].get("bidspan")
    files = {}
    for index, task in enumerate(tasks):
        key = msgspec.json.encode([release, task.identity], enc_hook=for_json, order="sorted")
        files[index] = Path(folder, "runs", f"{hashlib.sha256(key).hexdigest()[:24]}.json")
    return files


def for_json(value: Any) -> Any:
    """For JSON: a NumPy number as a plain one, and whatever else a setting may hold as text."""
    return value.item() if isinstance(value, np.generic) else str(value)


def _kept_runs(files: dict[int, Path]) -> dict[int, KeptRun]:
    """A run whose file is missing or damaged is left out, and so is made again."""
    kept = {}
    for index, file in files.items():
        with suppress(FileNotFoundError, InputError):
            kept[index] = load(file, KeptRun, "a run of a study", FORMAT)
    return kept


def _row(task: RunSpec, outcome: KeptRun, measures: Sequence[str]) -> Row:
    values = {name: outcome.measures.get(name) for name in measures}
    return task.labels | values | {"host": outcome.machine["host"], "error": outcome.error}
