"""`bidspan learn`."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bidspan
from bidspan.cli import options
from bidspan.cli.display import check_out, deliver, run_live

if TYPE_CHECKING:
    from bidspan.results.result import Result


@options.with_reading
def learn(
    source: options.Source,
    scheme: Annotated[
        str, Option(metavar="critical|a1|a2|none|random|xcs|FILE.py:Class", help="How the nodes learn.")
    ] = "critical",
    objective: options.Objective = None,
    episodes: Annotated[int | None, Option(min=1, help="Episodes to run.")] = None,
    time_limit: options.TimeLimit = None,
    worlds: Annotated[
        int | None, Option(min=1, help="Learning runs in lock step; 1 is Weiss's paper.")
    ] = None,
    runtime: options.Runtime = None,
    address: options.Address = None,
    actors: Annotated[int | None, Option(min=1, help="Pack the nodes onto this many actors.")] = None,
    faults: Annotated[
        list[str] | None,
        Option(
            "--fault",
            metavar="KIND:NODE@EPISODE[+TIME]",
            help="crash, hang, leave, join, forget, slow:N2@5x3; or over episodes, drop:N2@3..8x0.2, "
            "partition:N2,N3@3..8, lie:N2@3..x0.5, delay:N2@3..8x0.05. Repeatable.",
        ),
    ] = None,
    fault_file: Annotated[Path | None, Option(help="A file of faults, one a line.")] = None,
    failure_rate: Annotated[
        float, Option(min=0, help="Seeded random crashes per episode, on average.")
    ] = 0.0,
    patience: options.Patience = 10.0,
    ports: options.Ports = None,
    checkpoint: options.Checkpoint = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="NAME=VALUE", help="A scheme's setting, such as alpha=0.5 or choice=printed."
        ),
    ] = None,
    states: Annotated[
        Path | None,
        Option(metavar="RESULT", help="Start the nodes from the states in this result or folder."),
    ] = None,
    frozen: Annotated[
        bool, Option("--frozen", help="Test the nodes' states, and let them learn no more.")
    ] = False,
    trace: Annotated[
        Path | None, Option(help="Write the first world's messages here, as JSON Lines.")
    ] = None,
    rules: Annotated[Path | None, Option(help="For xcs: start from these saved rules.")] = None,
    save_rules: Annotated[Path | None, Option(help="For xcs: save the learned rules here.")] = None,
    seed: options.Seed = 0,
    reading: options.Reading = options.NO_READING,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Let the nodes learn a schedule, each as a Ray actor."""
    keywords = options.passed_on(locals(), "source", "reading", "out")
    keywords |= {"faults": faults or (), "settings": options.read_settings(settings)}
    scenario = bidspan.read(source, **reading)
    states_file = states / "result.json" if states and states.is_dir() else states
    files = check_out(out, force, [scenario.file, fault_file, rules, states_file], [trace, save_rules])
    result = run_live("Learning", partial(bidspan.learn, scenario, **keywords), files)
    on_ray = runtime != "local" and scheme != "xcs"
    has_frozen_rules = scheme == "xcs" and not result.counts.get("episodes")
    hints = _hints(
        result,
        chose_actors=on_ray and actors is None,
        chose_time=episodes is None and time_limit is None and not has_frozen_rules,
    )
    deliver(scenario, result, as_json, out, force, "\n".join(hints))


def _hints(result: Result, *, chose_actors: bool, chose_time: bool) -> list[str]:
    hints = []
    if chose_actors and any(len(agent.nodes) > 1 for agent in result.agents):
        hints.append(
            f"The nodes were packed onto {len(result.agents)} actors to fit; --actors sets the number."
        )
    if chose_time and not result.optimal and result.stopped in ("done", "time", "stalled"):
        hints.append("For a better schedule: --time-limit, or `bidspan solve`.")
    return hints
