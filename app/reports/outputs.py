"""The files that `--out` writes."""

from pathlib import Path

import msgspec

from bidspan.coordinator.files import write_whole
from bidspan.result import Result
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.scenarios.model import Scenario


def write_outputs(_scenario: Scenario, result: Result, folder: str | Path) -> None:
    """Write result.json, schedule.csv, gantt.png and report.html, each whole or not at all.

    The result goes first, so that nothing is lost if a picture fails.
    """
    write_whole(Path(folder, "result.json"), msgspec.json.encode(result) + b"\n")
    write_report(result, folder)


def write_report(result: Result, folder: str | Path) -> None:
    """Write the three files that can be made again from result.json."""
    rows = [("job", "node", "start", "finish"), *map(msgspec.structs.astuple, result.schedule)]
    write_whole(Path(folder, "schedule.csv"), csv_bytes(rows))

    from bidspan.reports.gantt import gantt_png
    from bidspan.reports.page import report_html

    write_whole(Path(folder, "gantt.png"), gantt_png(result))
    write_whole(Path(folder, "report.html"), report_html(result).encode())
