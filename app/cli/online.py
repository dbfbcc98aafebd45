"""`bidspan train` and `bidspan dispatch`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bidspan
from bidspan.cli import options
from bidspan.cli.display import check_out, deliver, run_live

Actors = Annotated[
    int | None, Option(min=1, help="The number of actors, up to one for each node.  [default: one per core]")
]


@options.with_reading
def train(
    sources: Annotated[list[str], Argument(metavar="SCENARIO...", help="The scenarios to learn from.")],
    save: Annotated[Path, Option(help="Write the policy to this file.")],
    scheme: Annotated[
        str, Option(metavar="evolution|FILE.py:Class", help="How the nodes learn.")
    ] = "evolution",
    objective: options.Objective = None,
    episodes: Annotated[int | None, Option(min=1, help="Episodes to run. Repeats exactly.")] = None,
    time_limit: Annotated[
        float | None, Option(min=0, help="Seconds to train, start-up not counted.  [default: 60]")
    ] = None,
    worlds: Annotated[int | None, Option(help="Plays of each episode's stream.  [default: 32]")] = None,
    runtime: options.Runtime = None,
    address: options.Address = None,
    actors: Actors = None,
    split: Annotated[
        str | None,
        Option(
            metavar="nodes|worlds",
            help="What the actors share out. With worlds, each has a copy of all nodes, which is faster.  "
            "[default: nodes; in-process, worlds]",
        ),
    ] = None,
    ports: options.Ports = None,
    faults: Annotated[
        list[str] | None,
        Option(
            "--fault",
            metavar="KIND:NODE@EPISODE",
            help="crash, hang or forget, as in crash:M2@10. Repeatable.",
        ),
    ] = None,
    patience: options.Patience = 10.0,
    checkpoint: options.Checkpoint = None,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A setting, such as waiting=false.")
    ] = None,
    seed: options.Seed = 0,
    reading: options.Reading = options.NO_READING,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Let the nodes learn a policy for orders that keep arriving."""
    keywords = options.passed_on(locals(), "sources", "reading", "out")
    keywords |= {"faults": faults or (), "settings": options.read_settings(settings)}
    scenarios = [bidspan.read(source, **reading) for source in sources]
    files = check_out(out, force, [scenario.file for scenario in scenarios], [save])
    result = run_live("Training", partial(bidspan.train, scenarios, **keywords), files)
    saved = not result.error and (result.counts["episodes"] or result.stopped != "interrupted")
    hint = f"The policy is in {save}. Try it on new work: bidspan dispatch SCENARIO --policy {save}"
    if scheme != "evolution":
        hint += f" --scheme {scheme}"
    deliver(scenarios[0], result, as_json, out, force, hint if saved else "")


@options.with_reading
def dispatch(
    source: options.Source,
    policy: Annotated[Path | None, Option(help="A file that `bidspan train` has saved.")] = None,
    rule: Annotated[
        str | None, Option(help="A published rule: fifo, spt, edd, 2pt+winq+npt, evolved, r1 or r2.")
    ] = None,
    scheme: Annotated[
        str | None, Option(metavar="FILE.py:Class", help="Your own scheme, with its policy or untrained.")
    ] = None,
    rollouts: Annotated[
        bool, Option("--rollouts", help="Let nodes try their close choices out on the open work. Slower.")
    ] = False,
    objective: options.Objective = None,
    seed: Annotated[int, Option(min=0, help="Decides how the scenario's uncertainty turns out.")] = 0,
    runtime: options.Runtime = None,
    address: options.Address = None,
    actors: Actors = None,
    ports: options.Ports = None,
    patience: options.Patience = 10.0,
    reading: options.Reading = options.NO_READING,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Play a scenario once, with nodes that see no order before its release."""
    keywords = options.passed_on(locals(), "source", "reading", "out")
    scenario = bidspan.read(source, **reading)
    check_out(out, force, [scenario.file, policy])
    deliver(scenario, bidspan.dispatch(scenario, **keywords), as_json, out, force)
