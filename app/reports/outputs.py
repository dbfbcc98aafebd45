"""The files that `--out` writes."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec

from bidspan.coordinator.old_outputs import adopt_old_output
from bidspan.reports.views import all_nodes
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.cells import csv_bytes
from bidspan.scenarios.result.data import ResultData
from bidspan.scenarios.support.files import Inputs, Output
from bidspan.scenarios.support.memory import collector_paused


class ResultFiles(NamedTuple):
    """result.json, and the four files that are made from it."""

    result: Output
    table: Output
    chart: Output
    page: Output
    workbook: Output


def outputs_in(folder: str | Path) -> ResultFiles:
    return ResultFiles(
        result=Output(Path(folder, "result.json"), "a result"),
        table=Output(Path(folder, "schedule.csv"), "a schedule"),
        chart=Output(Path(folder, "gantt.png"), "a picture"),
        page=Output(Path(folder, "report.html"), "a report"),
        workbook=Output(Path(folder, "schedule.xlsx"), "a workbook"),
    )


def check_outputs(outputs: Iterable[Output], force: bool, inputs: Inputs = ()) -> None:
    """`Output.check` for each, after entering in the manifest those that an earlier release wrote."""
    inputs = list(inputs)
    for output in outputs:
        adopt_old_output(output)
        output.check(force, inputs)


def write_outputs(result: ResultData, folder: str | Path, *, force: bool = False) -> None:
    """Write result.json, schedule.csv, gantt.png, report.html and schedule.xlsx, each whole or not at all.

    Unless `force`, this raises InputError rather than replace a file that Bidspan did not write.
    The result goes first, so that nothing is lost if a picture fails.
    """
    files = outputs_in(folder)
    check_outputs(files, force)
    with collector_paused():
        files.result.write(msgspec.json.encode(result) + b"\n")
    _write_report(result, files)


def write_report(result: ResultData, folder: str | Path, *, force: bool = False) -> None:
    """Write the four files that can be made again from result.json."""
    files = outputs_in(folder)
    check_outputs([files.table, files.chart, files.page, files.workbook], force)
    _write_report(result, files)


@collector_paused()
def _write_report(result: ResultData, files: ResultFiles) -> None:
    _check_references(result)
    files.table.write(csv_bytes(result.table_with_finished()))

    from bidspan.reports.gantt import gantt_png
    from bidspan.reports.page import report_html
    from bidspan.reports.workbook import schedule_xlsx

    files.chart.write(gantt_png(result))
    files.page.write(report_html(result).encode())
    files.workbook.write(schedule_xlsx(result))  # Last, as Windows cannot replace it while Excel has it open.


def _check_references(result: ResultData) -> None:
    """A result.json may have been edited, and the charts rely on its parts agreeing."""
    earlier_nodes = {row.node for period in result.periods for row in period.schedule}
    earlier_nodes |= {row.node for episode in result.disruptions for row in episode.schedule + episode.lost}
    final_nodes = {row.node for row in result.schedule}
    if unknown := (final_nodes - set(result.nodes)) | (earlier_nodes - set(all_nodes(result))):
        raise InputError(
            f"the result is damaged: it uses node {min(unknown)!r}, which is not among its nodes"
        )
    if not _parts_fit_schedule(result):
        raise InputError("the result is damaged: it refers to jobs that its schedule lacks")


def _parts_fit_schedule(result: ResultData) -> bool:
    count = len(result.schedule)
    if any(len(column) not in (0, count) for column in (result.job_cores, result.families, result.labels)):
        return False
    jobs = {row.job for row in result.schedule}
    other_schedules = [period.schedule for period in result.periods]
    other_schedules += [episode.schedule for episode in result.disruptions]
    if any({row.job for row in schedule} != jobs for schedule in other_schedules):
        return False
    if not all(order.jobs for order in result.orders):
        return False
    places = [place for order in result.orders for place in order.jobs]
    places += [place for resource in result.resources for place in resource.jobs]
    if result.dependencies:
        places += result.dependencies.source + result.dependencies.target
        places += result.dependencies.other_source + result.dependencies.other_target
    return not places or (min(places) >= 0 and max(places) < count)
