"""`bidspan reproduce xcs`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bidspan.cli.display import live_progress
from bidspan.cli.options import Force, Seed


def xcs(
    seed: Seed = 0,
    out: Annotated[Path | None, Option(help="Write the table and the plots into this folder.")] = None,
    force: Force = False,
) -> None:
    """Wasielewska and Seredyński's experiments on graph4 and tree7, beside their claims."""
    from bidspan.xcs.reproduction import checked_outputs, reproduce_xcs, table, write_figures

    if out is not None:
        checked_outputs(out, force)
    with live_progress("Reproducing") as progress:
        outcomes = reproduce_xcs(seed, progress)
    files = [] if out is None else write_figures(outcomes, out, force=force)
    typer.echo(table(outcomes))
    if out is None:
        typer.echo("\nAdd --out FOLDER for the plots.")
    else:
        typer.echo(f"\nWritten to {out}: {', '.join(file.name for file in files)}")
