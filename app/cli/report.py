"""`bidspan report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from bidspan.cli.options import Force


def report(
    result: Annotated[Path, Argument(help="A result.json, or the folder that holds one.")],
    out: Annotated[
        Path | None, Option(help="The folder to write into; by default that of result.json.")
    ] = None,
    force: Force = False,
) -> None:
    """Write a result's report.html, gantt.png, schedule.csv and schedule.xlsx again."""
    from bidspan.reports import write_report
    from bidspan.results.storage import load_result

    # A result under another name may lie among the user's own files, so it gets a folder to itself.
    own = result.parent if result.name == "result.json" else result.parent / f"{result.stem}-report"
    folder = out or (result if result.is_dir() else own)
    write_report(load_result(result), folder, force=force)
    print(folder / "report.html")
