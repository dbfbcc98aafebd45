"""The steps of a command that makes a result: check `--out`, run with a live display, and deliver."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bidspan.cli.progress_bar import live_progress
from bidspan.cli.streams import hang_up_ignored
from bidspan.scenarios.errors import RunError

if TYPE_CHECKING:
    from bidspan.cli.live import LiveTable
    from bidspan.coordinator.runtime.watcher import Watcher
    from bidspan.results.result import Result
    from bidspan.scenarios.scenario import Scenario

_EXIT_CODES = {"interrupted": 130, "failed": 1}
"""By the way in which a run stopped. Any other ending gives 0."""


def run_live(
    title: str,
    method: Callable[..., Result],
    watchers: Sequence[Watcher] = (),
    table: LiveTable | None = None,
) -> Result:
    """Call a method with the live display. If it fails after finding a schedule, return that result."""
    from bidspan.cli.live import FaultLines, LiveTable

    table = table or LiveTable()
    try:
        with live_progress(title, table.lines) as progress:
            all_watchers = [*watchers, FaultLines()]
            if progress is not None:  # There is a terminal to draw the table on.
                all_watchers.append(table)
            return method(progress=progress, watchers=all_watchers)
    except RunError as error:
        if error.result is None:
            raise
        return error.result


def check_out(
    out: Path | None, force: bool, inputs: Sequence[Path | None], others: Sequence[Path | None] = ()
) -> list[Watcher]:
    """Refuse at once an `out` that could not be written. Return the watchers that write during the run."""
    from bidspan.run_folder import open_folder

    if out is None:
        return []
    return [open_folder(out, force, inputs, others)]


def deliver(
    scenario: Scenario, result: Result, as_json: bool, out: Path | None, force: bool, hint: str = ""
) -> None:
    """Write the result into `out`, print it, and exit with the code that its ending calls for."""
    folder = None
    try:
        if out is not None:
            folder = write_result(result, out, force)
    finally:  # If the files cannot be written, the screen is the only place that the result reaches.
        if as_json:
            _print_json(scenario, result)
        else:
            _print_summary(scenario, result, hint)
    if folder and not as_json:
        typer.echo(f"\nWritten to {folder}: result.json, schedule.csv, schedule.xlsx, gantt.png, report.html")
    if result.error:
        typer.echo(f"error: {result.error}", err=True)
    raise typer.Exit(_EXIT_CODES.get(result.stopped, 0))


def _print_json(scenario: Scenario, result: Result) -> None:
    import msgspec

    if scenario.how_read:
        typer.echo(scenario.how_read, err=True)
    typer.echo(msgspec.json.encode(result))


def _print_summary(scenario: Scenario, result: Result, hint: str) -> None:
    from bidspan.reports import text_gantt
    from bidspan.reports.summary import summary

    paragraphs = [
        "\n".join(summary(result, scenario.how_read)),
        text_gantt(result, shutil.get_terminal_size().columns),
        hint,
    ]
    typer.echo("\n\n".join(paragraph for paragraph in paragraphs if paragraph))


def write_result(result: Result, out: Path, force: bool) -> Path:
    """Write the result's files, even if the terminal closes meanwhile, and return their folder."""
    from bidspan.run_folder import keep

    with hang_up_ignored():
        folder = keep(result, out, force)
        if folder != out:
            typer.echo(f"Files in {out} were edited during the run, so the result is in {folder}", err=True)
    return folder
