"""`bidspan report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def report(
    result: Annotated[Path, Argument(help="A result.json, or the folder that holds one.")],
    out: Annotated[Path | None, Option(help="The folder to write into; by default the result's own.")] = None,
) -> None:
    """Write a result's report.html, gantt.png and schedule.csv again."""
    from bidspan.reports import write_report
    from bidspan.storage import load_result

    folder = out or (result if result.is_dir() else result.parent)
    write_report(load_result(result), folder)
    print(folder / "report.html")
