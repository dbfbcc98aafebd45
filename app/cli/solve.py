"""`bidspan solve`."""

import gc
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

import bidspan
from bidspan.cli import options
from bidspan.cli.display import check_out, deliver, run_live


@options.with_reading
def solve(
    source: options.Source,
    objective: options.Objective = None,
    time_limit: Annotated[
        float | None, Option(min=0, help="Seconds to search, start-up not counted.  [default: 10]")
    ] = None,
    iterations: Annotated[
        int | None, Option(min=0, help="Work for each broker, instead of a time limit. Repeats exactly.")
    ] = None,
    workers: Annotated[
        int | None, Option(min=1, help="The number of brokers.  [default: one per core]")
    ] = None,
    runtime: options.Runtime = None,
    address: options.Address = None,
    start: Annotated[
        Path | None, Option(metavar="RESULT", help="Go on from this result, schedule.csv or schedule.xlsx.")
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="Replan at this time or date: what has started stays.")
    ] = None,
    without: Annotated[
        list[str] | None, Option(metavar="NODE", help="Replan without this node. May be repeated.")
    ] = None,
    back: Annotated[
        list[str] | None,
        Option(metavar="NODE", help="This lost or slowed node is as it was. May be repeated."),
    ] = None,
    freeze: Annotated[
        str | None,
        Option(metavar="TIME", help="Jobs planned to start this soon after --at stay as they are, as in 2d."),
    ] = None,
    move_cost: Annotated[
        float | None,
        Option(
            min=0,
            help="What moving a job must gain, in the objective's units. 0 is a free replan.  "
            "[default: from the jobs' times]",
        ),
    ] = None,
    pin: Annotated[
        list[str] | None,
        Option(metavar="JOB[=NODE][@TIME]", help="Pin a job there, or else where it is. May be repeated."),
    ] = None,
    unpin: Annotated[
        list[str] | None, Option(metavar="JOB", help="Remove the start's pin from a job. May be repeated.")
    ] = None,
    prove: Annotated[bool, Option("--prove", help="Leave CP-SAT half of the time to close the gap.")] = False,
    checkpoint: options.Checkpoint = None,
    reading: options.Reading = options.NO_READING,
    seed: options.Seed = 0,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Find the best schedule within a time limit."""
    keywords = options.passed_on(locals(), "source", "reading", "out", "force")
    keywords |= {"without": without or (), "back": back or (), "unpin": unpin or ()}
    from bidspan.scenarios.support.memory import collector_paused

    # Python would spend much of a small run on searching Numba's objects for garbage.
    with collector_paused():
        scenario = bidspan.read(source, **reading)
        search = partial(bidspan.solve, scenario)  # Naming `solve` imports it, and Numba with it.
        from bidspan.solving.start import require_start_safe

        gc.freeze()

    keywords["pin"] = dict(_read_pin(text, {*scenario.jobs}, {*scenario.nodes}) for text in pin or ())
    require_start_safe(start, out)
    files = check_out(out, force, [scenario.file])
    result = run_live("Solving", partial(search, **keywords), files)
    hint = ""
    if checkpoint is not None and result.stopped in ("time", "done"):
        hint = "To search on from this checkpoint, raise the limit: it counts from the first run."
    deliver(scenario, result, as_json, out, force, hint)


def _read_pin(text: str, jobs: set[str], nodes: set[str]) -> tuple[str, dict[str, str]]:
    """From "cut=saw 2@2027-01-05 08:00". A name may itself hold either sign."""
    keys = {}
    if text not in jobs and "@" in text and text.rpartition("=")[2] not in nodes:
        text, _, keys["start"] = text.rpartition("@")
        if text not in jobs:
            text = text.removesuffix("=")
    if text not in jobs and "=" in text:
        text, _, keys["node"] = text.rpartition("=")
    return text, keys
