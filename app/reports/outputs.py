"""The files that `--out` writes."""

from pathlib import Path

import msgspec

from bidspan.coordinator.files import write_whole
from bidspan.reports.views import all_nodes
from bidspan.result import Result
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import csv_bytes


def write_outputs(result: Result, folder: str | Path) -> None:
    """Write result.json, schedule.csv, gantt.png and report.html, each whole or not at all.

    The result goes first, so that nothing is lost if a picture fails.
    """
    write_whole(Path(folder, "result.json"), msgspec.json.encode(result) + b"\n")
    write_report(result, folder)


def write_report(result: Result, folder: str | Path) -> None:
    """Write the three files that can be made again from result.json."""
    _check_references(result)
    rows = [("job", "node", "start", "finish"), *map(msgspec.structs.astuple, result.schedule)]
    write_whole(Path(folder, "schedule.csv"), csv_bytes(rows))

    from bidspan.reports.gantt import gantt_png
    from bidspan.reports.page import report_html

    write_whole(Path(folder, "gantt.png"), gantt_png(result))
    write_whole(Path(folder, "report.html"), report_html(result).encode())


def _check_references(result: Result) -> None:
    """A result.json may have been edited; the charts rely on its parts agreeing."""
    earlier = {row.node for period in result.periods for row in period.schedule}
    earlier |= {row.node for cut in result.disruptions for row in cut.schedule + cut.lost}
    final = {row.node for row in result.schedule}
    if unknown := (final - set(result.nodes)) | (earlier - set(all_nodes(result))):
        raise InputError(
            f"the result is damaged: it uses node {min(unknown)!r}, which is not among its nodes"
        )
    places = result.dependencies.source + result.dependencies.target if result.dependencies else []
    if max(places, default=-1) >= len(result.schedule):
        raise InputError("the result is damaged: its dependencies refer to jobs that its schedule lacks")
