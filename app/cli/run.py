"""`bidspan run`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import bidspan
from bidspan.cli import options
from bidspan.cli.display import check_out, deliver, run_live, write_result
from bidspan.cli.progress_bar import live_progress
from bidspan.scenarios.errors import InputError

if TYPE_CHECKING:
    from bidspan.coordinator.dispatch.dry_run import DryRun
    from bidspan.coordinator.dispatch.job_progress import EndedJob
    from bidspan.results.result import Result
    from bidspan.scenarios.scenario import Scenario


@options.with_reading
def run(
    source: options.Source,
    targets: Annotated[
        list[str] | None,
        Argument(
            metavar="[TARGET]...", help="Jobs or outputs to make, with what they need.  [default: all jobs]"
        ),
    ] = None,
    address: options.Address = None,
    runtime: Annotated[
        str | None,
        Option(
            metavar="ray|local", help="Run the nodes as Ray actors, or as plain processes.  [default: local]"
        ),
    ] = None,
    state: Annotated[
        Path | None, Option(help="Keep what the nodes learn, and the journal of the run, in this folder.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from an unfinished run, trusting every job that it had done.")
    ] = False,
    retries: Annotated[int, Option(min=0, help="How often a failed job is tried again.")] = 0,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Run nothing: say which jobs would run, why, and for how long.")
    ] = False,
    simulate: Annotated[
        bool,
        Option("--simulate", help="Run nothing: compare planning ahead with two other ways, under noise."),
    ] = False,
    noise: Annotated[
        float | None,
        Option(metavar="CV", help="The spread of simulated times.  [default: the scenario's, or 0.3]"),
    ] = None,
    repeats: Annotated[int | None, Option(min=1, help="The number of simulated runs.  [default: 50]")] = None,
    seed: Annotated[int | None, Option(min=0, help="The seed of the simulated times.  [default: 0]")] = None,
    reading: options.Reading = options.NO_READING,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Run the jobs' commands on nodes that learn how long they take."""
    settings = {"noise": noise, "repeats": repeats, "seed": seed}
    simulated = {name: value for name, value in settings.items() if value is not None}
    if simulated and not simulate:
        raise InputError(
            f"--{next(iter(simulated))} is for --simulate; add that, or leave it out to run the jobs"
        )
    if simulate and (address or runtime or state or resume or retries or targets or dry_run):
        raise InputError(
            "--simulate plays all jobs and runs none, so leave out targets, --address, --runtime, --state, "
            "--resume, --retries and --dry-run"
        )
    scenario = bidspan.read(source, **reading)
    if simulate:
        return _simulate(scenario, simulated, as_json, out, force)
    from bidspan.cli.job_table import RunningJobsTable
    from bidspan.running.api import dry_run_workload, run_and_export, run_workload, workload_of

    workload = workload_of(scenario, targets=targets or None)
    if dry_run:
        found = dry_run_workload(workload, address=address, runtime=runtime, state=state, resume=resume)
        return _print_dry_run(found, as_json)
    table = RunningJobsTable()
    files = check_out(out, force, [scenario.file])
    method = partial(run_and_export, out, force=force) if out else run_workload

    def run_jobs(progress: Any, watchers: Any) -> Result:
        return method(
            workload,
            address=address,
            runtime=runtime,
            state=state,
            resume=resume,
            retries=retries,
            progress=partial(table.note, progress) if progress else None,
            job_ended=None if progress else _print_ending,
            watchers=watchers,
        )

    result = run_live("Running", run_jobs, files, table)
    jobs = len(workload.wanted)
    if not as_json and result.stopped == "done" and not result.schedule:
        return _finish_idle_run(result, jobs, out, force)
    deliver(scenario, result, as_json, out, force, "\n".join(_remarks(result, jobs, state)))


def _finish_idle_run(result: Result, jobs: int, out: Path | None, force: bool) -> None:
    """No job had to run, so there is no schedule to sum up."""
    if out is not None:
        write_result(result, out, force)
    typer.echo("Nothing to do: all jobs are up to date." if jobs else "Nothing to do: there are no jobs.")


def _print_ending(ended: EndedJob) -> None:
    """Without a terminal there are no live tables, so the log of a nightly run gets a line for each job."""
    from bidspan.reports.words import printable

    if ended.has_run:
        outcome = "done" if ended.error is None else f"failed ({ended.error.partition('; its log is')[0]})"
        outcome += f" on {ended.node} after {ended.seconds:,.2f} s"
    else:
        outcome = ended.error or "up to date"
    line = f"{time.strftime('%H:%M:%S')} {ended.job}: {outcome}; {ended.jobs_left:,} left"
    print(printable(line), file=sys.stderr, flush=True)


def _print_dry_run(found: DryRun, as_json: bool) -> None:
    import msgspec

    from bidspan.reports.words import counted, printable

    if as_json:
        return typer.echo(msgspec.json.encode(found))
    for job in found.jobs:
        typer.echo(printable(f"{job.job} ({job.seconds:,.2f} s on {job.node}): {job.reason}"))
    counts = ["No job would run"]
    if found.jobs:
        counts = [f"{counted(len(found.jobs), 'job')} would run, in about {found.seconds:,.1f} s"]
    if found.up_to_date:
        counts.append(f"{len(found.up_to_date):,} up to date")
    if found.resumed:
        counts.append(f"{len(found.resumed):,} done in the unfinished run")
    typer.echo(f"{'; '.join(counts)}.")
    if guessed := sum(job.guessed for job in found.jobs):
        typer.echo(f"No node has timed {guessed:,} of them, so that is a guess.")


def _remarks(result: Result, jobs: int, state: Path | None) -> Iterator[str]:
    from bidspan.reports.words import printable, shortened

    assert result.run is not None
    if resumed := result.counts["resumed"]:
        yield f"This went on from an unfinished run, which had done {resumed:,} of the jobs."
    up_to_date = len(result.run.up_to_date)
    if up_to_date:
        yield f"{up_to_date:,} of {jobs:,} jobs were up to date."
    done = len(result.schedule) + up_to_date
    if done < jobs:
        yield f"Only {done:,} of {jobs:,} jobs are done."
    for what, names in ("Failed", result.run.failed), ("Skipped", result.run.skipped):
        if names:
            yield f"{what} ({len(names):,}): {shortened(printable(', '.join(names)), 200)}"
    if result.run.logs:
        yield f"Logs are in {result.run.logs}"
    if state is None:
        yield "With --state DIR the nodes keep what they learn, and a run can be resumed after a break."
    elif result.stopped != "done":
        yield "With --resume the same command goes on from here; without, it starts afresh."


def _simulate(
    scenario: Scenario, settings: dict[str, Any], as_json: bool, out: Path | None, force: bool
) -> None:
    import msgspec

    from bidspan.reports.outputs import check_outputs
    from bidspan.scenarios.support.files import Output

    output = Output(out / "simulation.json", "a simulation") if out else None
    if output:
        check_outputs([output], force, [scenario.file])
    with live_progress("Simulating") as progress:
        found = bidspan.simulate(scenario, **settings, progress=progress)
    if output:
        output.write(msgspec.json.encode(found) + b"\n")
    if as_json:
        return typer.echo(msgspec.json.encode(found))
    typer.echo(f"{found.scenario}: {found.repeats:,} simulated runs at {found.noise:.0%} noise")
    typer.echo(f"  {'makespan':<26}{'mean':>12}{'95th percentile':>18}")
    ways = {
        "planning ahead": found.bidding,
        "a fixed plan": found.fixed_plan,
        "first come, first served": found.first_come,
    }
    for name, way in ways.items():
        typer.echo(f"  {name:<26}{way.mean:>12,.2f}{way.p95:>18,.2f}")
    typer.echo(f"Without noise, the plan takes {found.planned:,.2f}.")
