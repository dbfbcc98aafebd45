"""Running the jobs that are not up to date. Importing this loads Numba, which `api.py` puts off."""

import logging
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bidspan.agents.executor.hosting.envelopes import JobContext
from bidspan.coordinator.dispatch.context import callers_context, new_log_folder
from bidspan.coordinator.dispatch.job_progress import RunCallbacks
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.dispatch.state import await_jobs
from bidspan.coordinator.driver import Driver, RuntimeOptions
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.running.method import RunMethod
from bidspan.running.result import RunResult
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.result.provenance import Provenance

RAY_PAUSES = (1.0, 5.0)
"""The seconds before each further try to start or join Ray."""


def launch(
    setup: RunSetup,
    runtime: str,
    address: str | None,
    *,
    logs: str | Path | None,
    callbacks: RunCallbacks,
    watchers: Sequence[Watcher],
    provenance: Provenance,
) -> RunResult:
    state = setup.state
    if not logs and state.folder:
        logs = state.folder / "logs"
    context = callers_context(state, new_log_folder(logs))
    result = None
    try:
        result = _drive(setup, context, RuntimeOptions(runtime, address), callbacks, watchers, provenance)
    finally:
        with suppress(FileNotFoundError):  # A job that cleans up may have deleted the lock's folder.
            await_jobs(Path(context.lock))
            if state.folder is None:
                Path(context.lock).unlink()
        logs_are_unwanted = not logs and result is not None and result.stopped == "done"
        if logs_are_unwanted or not any(Path(context.logs).glob("*")):
            shutil.rmtree(context.logs, ignore_errors=True)
            if result is not None and result.run is not None:
                result.run.logs = None
    return result


def _drive(
    setup: RunSetup,
    context: JobContext,
    options: RuntimeOptions,
    callbacks: RunCallbacks,
    watchers: Sequence[Watcher],
    provenance: Provenance,
) -> RunResult:
    """Nobody watches a nightly run, so a Ray that does not start is tried again."""
    pauses = list(RAY_PAUSES)
    while True:
        with Driver(options, watchers=watchers) as driver:
            method = RunMethod(driver, setup, context, callbacks)
            try:
                return driver.run(method, provenance=provenance)
            except RunError as error:
                if method.has_transport or driver.interrupt.is_set() or not pauses:
                    raise
                logging.getLogger("bidspan").warning("%s; trying again in %g s", error, pauses[0])
        time.sleep(pauses.pop(0))
