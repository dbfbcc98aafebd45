"""`bidspan generate`: a seeded scenario."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import bidspan
from bidspan.cli.convert import Lossy, save
from bidspan.cli.options import Force, Seed, passed_on

SHAPES = "layered, fork-join, out-tree, in-tree, gauss, fft, cholesky or shop."
PLATFORMS = "How the nodes are linked: full, ring, mesh, star or hypercube."
FEATURES = "all, or any of lags,cores,setups,resources,shifts,down,releases,orders."


def generate(
    shape: Annotated[str, Argument(metavar="SHAPE", help=SHAPES)],
    jobs: Annotated[int, Option(help="How many jobs; at most that many for gauss, fft and cholesky.")] = 100,
    nodes: Annotated[str, Option(help="A count (4) or speeds (1,1,2.5); 4@8 gives each 8 cores.")] = "4",
    heterogeneity: Annotated[float, Option(help="How much a job's time differs by node, from 0 to 2.")] = 0.5,
    ccr: Annotated[
        float | None, Option(help="Mean transfer over mean job time. [default: 1; shop: 0]")
    ] = None,
    flexibility: Annotated[
        int | None, Option(help="Nodes that can run each job. [default: all; shop: 3]")
    ] = None,
    platform: Annotated[str, Option(help=PLATFORMS)] = "full",
    features: Annotated[str, Option(help=FEATURES, show_default=False)] = "",
    slack: Annotated[
        float, Option(help="How much room due dates leave; with less, more orders are late.")
    ] = 0.1,
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="A .json, .csv or .dot file. [default: JSON on stdout]")] = None,
    lossy: Lossy = False,
    force: Force = False,
) -> None:
    """Make a seeded scenario of a well-known shape."""
    scenario = bidspan.generate(**passed_on(locals(), "out", "lossy", "force"))
    if out is None:
        from bidspan.scenarios.formats.native import write_json

        typer.echo(write_json(scenario), nl=False)
    else:
        save(scenario, out, lossy, force)
