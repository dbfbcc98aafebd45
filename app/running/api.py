"""`run`: real jobs, on nodes that learn how long they take."""

import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast, overload

import cloudpickle

from bidspan.coordinator.dispatch.job_progress import EndedJob, RunCallbacks
from bidspan.coordinator.dispatch.setup import RunSetup
from bidspan.coordinator.dispatch.state import StateFolder
from bidspan.coordinator.dispatch.targets import jobs_for, require_one_spelling
from bidspan.coordinator.dispatch.work import Calls, Workload, predecessors_of, work_of
from bidspan.coordinator.progress import Progress
from bidspan.coordinator.runtime.runtimes import runtime_for
from bidspan.coordinator.runtime.watcher import Watcher
from bidspan.reports.outputs import check_outputs
from bidspan.run_folder import run_into_folder
from bidspan.running.result import RunResult, empty_result
from bidspan.scenarios.errors import InputError, RunError
from bidspan.scenarios.formats.native import read_dict
from bidspan.scenarios.formats.node_choice import NodeChoice, split_cores
from bidspan.scenarios.model.features import require_honoured
from bidspan.scenarios.result.provenance import Provenance
from bidspan.scenarios.result.records import Seconds
from bidspan.scenarios.scenario import Scenario, require_scenario
from bidspan.scenarios.support.files import Output
from bidspan.scenarios.support.memory import collector_paused
from bidspan.scenarios.support.names import Names
from bidspan.scenarios.writing import write

if TYPE_CHECKING:
    from bidspan.coordinator.dispatch.dry_run import DryRun

_RAY_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
"""Set under `ray job submit`."""


@overload
def run(
    scenario: Scenario | Mapping[str, Any],
    calls: Calls | None = None,
    *,
    dry_run: Literal[False] = False,
    **options: Any,
) -> RunResult: ...


@overload
def run(
    scenario: Scenario | Mapping[str, Any],
    calls: Calls | None = None,
    *,
    dry_run: Literal[True],
    **options: Any,
) -> "DryRun": ...


def run(  # type: ignore[misc]
    scenario: Scenario | Mapping[str, Any],
    calls: Calls | None = None,
    *,
    targets: Iterable[str] | None = None,
    dry_run: bool = False,
    nodes: NodeChoice | None = None,
    address: str | None = None,
    runtime: str | None = None,
    state: str | Path | None = None,
    resume: bool = False,
    retries: int = 0,
    logs: str | Path | None = None,
    keep: Iterable[str] | None = None,
    progress: Callable[[Progress], None] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    watchers: Sequence[Watcher] = (),
) -> "RunResult | DryRun":
    """Run each job's function from `calls`, or else its command, and return the schedule as it was measured.

    A function receives its predecessors' results, in the order of the scenario's jobs. The result's `values`
    has those of the jobs to `keep`: by default, the jobs without successors. In a scenario that is given in
    the JSON form, jobs with a function need no time, and `nodes` works as in `read`.

    `targets` are jobs or their outputs; then only those, and the jobs before them, run. A `dry_run` runs
    nothing, and returns which jobs would run, why, and how long they should take.

    The `runtime` is "ray" if there is an `address` or Ray is running already, and else "local".
    `state` is a folder for what the nodes learn, for the journal, and for the record by which a job with
    `inputs` or `outputs` is skipped while it is up to date. With `resume`, the jobs that its unfinished run
    had done are not run again. Each run makes a folder in `logs`, which by default is in `out`, or else in
    `state`.

    If a job fails more than `retries` times, this raises RunError once the rest is done, with the `result`.
    """
    if isinstance(scenario, Mapping):
        scenario = pipeline_from_form(scenario, calls or {}, nodes)
    elif nodes is not None:
        raise InputError("a Scenario has its nodes already; give `nodes` to `read`, or pass the JSON form")
    workload = workload_of(require_scenario(scenario), calls, keep, targets)
    if dry_run:
        return dry_run_workload(workload, address=address, runtime=runtime, state=state, resume=resume)
    return run_workload(
        workload,
        address=address,
        runtime=runtime,
        state=state,
        resume=resume,
        retries=retries,
        logs=logs,
        progress=progress,
        out=out,
        force=force,
        watchers=watchers,
    )


def pipeline_from_form(form: Mapping[str, Any], calls: Calls, nodes: NodeChoice | None) -> Scenario:
    """A job with a function gets a command that is never run. So it needs no time, and the form no nodes."""

    def with_command(job: Any) -> Any:
        return {"command": "false", **job} if isinstance(job, Mapping) and job.get("id") in calls else job

    if isinstance(form, Mapping) and isinstance(form.get("jobs"), list | tuple):
        form = {**form, "jobs": [with_command(job) for job in form["jobs"]]}
    parsed = read_dict(form)
    nodes, parsed.cores = split_cores(nodes)
    return parsed.build(Scenario, "pipeline", nodes)


def workload_of(
    scenario: Scenario,
    calls: Calls | None = None,
    keep: Iterable[str] | None = None,
    targets: Iterable[str] | None = None,
    dumps: Callable[[Any], bytes] = cloudpickle.dumps,
) -> Workload:
    """Raises InputError for a scenario that cannot be run."""
    calls = calls or {}
    work = work_of(scenario, calls, dumps)
    require_honoured(scenario, "run")
    if scenario.start or scenario.unit not in (None, "seconds"):
        raise InputError("run counts seconds from its own beginning, so leave out `start` and `unit`")
    if scenario.resources and scenario.resources.down:
        raise InputError("run cannot honour a resource's `down`")
    predecessors = predecessors_of(scenario)
    require_one_spelling(scenario, predecessors)
    wanted = set(range(len(work)))
    if targets is not None:
        wanted = jobs_for([targets] if isinstance(targets, str | Path) else targets, scenario, predecessors)
    if keep is None:
        kept = wanted - {source for job in wanted for source in predecessors[job]}
    else:
        names = [keep] if isinstance(keep, str) else list(keep)
        kept = wanted & set(Names(scenario.jobs, "job").numbers(names, lambda _: "`keep`").tolist())
    return Workload(scenario, calls, work, predecessors, wanted, kept)


def run_workload(
    workload: Workload,
    *,
    address: str | None = None,
    runtime: str | None = None,
    state: str | Path | None = None,
    resume: bool = False,
    retries: int = 0,
    logs: str | Path | None = None,
    progress: Callable[[Progress], None] | None = None,
    job_ended: Callable[[EndedJob], None] | None = None,
    out: str | Path | None = None,
    force: bool = False,
    watchers: Sequence[Watcher] = (),
) -> RunResult:
    """The keywords are those of `run`, and `job_ended` hears of each attempt."""
    if out is not None:
        keywords = dict(locals())
        inputs = [workload.scenario.file]
        return cast(RunResult, run_into_folder(partial(run_and_export, out), keywords, inputs))
    began = time.perf_counter()
    _check_options(workload, state, resume, retries)
    runtime = _runtime(runtime, address)
    provenance = _provenance(workload, retries)
    with StateFolder(state) as folder:
        if not resume:
            folder.supersede()
        with collector_paused():
            setup = RunSetup(workload, folder, resume=resume, retries=retries)
        if not setup.has_nothing_to_do:
            with collector_paused():
                from bidspan.running.launch import launch

            callbacks = RunCallbacks(progress, job_ended)
            return launch(
                setup,
                runtime,
                address,
                logs=logs,
                callbacks=callbacks,
                watchers=watchers,
                provenance=provenance,
            )
        folder.supersede()
        setup.files.close()
    for watcher in watchers:
        watcher.begin()
        watcher.end()
    return empty_result(workload, seconds=Seconds(time.perf_counter() - began, 0.0), provenance=provenance)


def dry_run_workload(
    workload: Workload, *, address: str | None, runtime: str | None, state: str | Path | None, resume: bool
) -> "DryRun":
    """`run` with `dry_run`."""
    from bidspan.running.dry_running import dry_run_on

    _check_options(workload, state, resume, retries=0)
    runtime = _runtime(runtime, address)
    with StateFolder(state if state is not None and Path(state).exists() else None) as folder:
        setup = RunSetup(workload, folder, resume=resume, retries=0)
        return dry_run_on(setup, "local" if setup.has_nothing_to_do else runtime, address)


def run_and_export(folder: str | Path, /, workload: Workload, force: bool, **keywords: Any) -> RunResult:
    """`run_workload`, with its logs in the folder and, once all jobs are done, the measured times."""
    output = Output(Path(folder, "measured.json"), "a scenario")
    check_outputs([output], force, [workload.scenario.file])
    output.discard()  # A run that fails must not leave the times of an earlier one.
    keywords["logs"] = keywords.get("logs") or Path(folder, "logs")
    result = run_workload(workload, **keywords)
    if result.stopped == "done":
        try:
            write(result.measured, output.path, force=force)
        except (InputError, OSError) as problem:
            error = RunError(f"could not write the measured times: {problem}")
            error.result = result
            result.stopped = "failed"
            result.error = str(error)
            raise error from None
    return result


def _check_options(workload: Workload, state: str | Path | None, resume: bool, retries: int) -> None:
    if retries < 0:
        raise InputError(f"the number of retries must be 0 or more, not {retries}")
    if resume and state is None:
        raise InputError("--resume goes on from the journal in a state folder; name that with --state")
    if workload.forbids_repeats and (retries or resume):
        raise InputError(workload.forbids_repeats)


def _runtime(runtime: str | None, address: str | None) -> str:
    """By default Ray if the caller has one already. If Ray is not even imported, this does not import it."""
    ray = sys.modules.get("ray")
    has_ray = _RAY_JOB_VARIABLE in os.environ or (ray is not None and ray.is_initialized())
    return runtime_for(runtime, address, "ray" if has_ray else "local")


def _provenance(workload: Workload, retries: int) -> Provenance:
    scenario = workload.scenario
    keywords: dict[str, Any] = {"keep": [scenario.jobs[job] for job in sorted(workload.keep)]}
    if len(workload.wanted) < len(scenario.jobs):
        keywords["targets"] = [scenario.jobs[job] for job in sorted(workload.wanted)]
    return Provenance.of("run", scenario, retries=retries, calls=list(workload.calls), **keywords)
