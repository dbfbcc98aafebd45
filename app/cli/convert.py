"""`bidspan convert`: a scenario in another form."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bidspan.cli.options import Bandwidth, Encoding, Force, Format, Nodes, Skip, Source

if TYPE_CHECKING:
    from bidspan.scenarios.model import Scenario

Lossy = Annotated[bool, typer.Option("--lossy", help="Write a table even though it cannot hold transfers.")]


def convert(
    source: Source,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="The file to write: .json, .csv or .dot.")],
    format: Format = None,
    nodes: Nodes = None,
    bandwidth: Bandwidth = None,
    encoding: Encoding = None,
    skip: Skip = None,
    lossy: Lossy = False,
    force: Force = False,
) -> None:
    """Write a scenario as JSON, CSV or DOT, chosen by the suffix of OUT."""
    from bidspan.scenarios.reading import read

    save(read(source, format, nodes, bandwidth, encoding, skip), out, lossy, force)


def save(scenario: Scenario, out: Path, lossy: bool, force: bool) -> None:
    from bidspan.scenarios.writing import write

    if losses := write(scenario, out, lossy=lossy, force=force):
        typer.echo(f"Left out, since a table cannot hold them: {' and '.join(losses)}", err=True)
    typer.echo(f"Wrote {out}: {scenario.sizes}")
    if scenario.how_read:
        typer.echo(f"table: {scenario.how_read}")
