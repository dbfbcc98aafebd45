"""What the commands show: live progress on a terminal, and then the result."""

from __future__ import annotations

import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from bidspan.cli.streams import hang_up_ignored
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.schedule import gap, in_full

if TYPE_CHECKING:
    from bidspan.coordinator.progress import Progress
    from bidspan.coordinator.runtime.watcher import Watcher
    from bidspan.results.result import Result
    from bidspan.scenarios.model import Scenario


@contextmanager
def live_progress(
    title: str, below: Callable[[], list[str]] = list
) -> Iterator[Callable[[Progress], None] | None]:
    """A progress bar on stderr, with lines `below` it. It says when kernels compile. None off a terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.progress import Progress as Bar
    from rich.text import Text

    from bidspan.scenarios.compiled import on_compiling

    columns = SpinnerColumn(), TextColumn(title), BarColumn(20), TimeElapsedColumn()
    bar = Bar(*columns, TextColumn("{task.description}", markup=False), console=Console(stderr=True))
    task, latest = bar.add_task("starting", total=1), list["Progress"]()

    def note(progress: Progress) -> None:
        latest[:] = [progress]  # Only the drawing thread pays for words.

    def draw() -> Group:
        if latest:
            progress = latest.pop()
            bar.update(task, completed=min(progress.share, 0.999), description=_line(progress))
        return Group(bar, *(Text(line, no_wrap=True, overflow="crop") for line in below()))

    with (
        Live(console=bar.console, transient=True, get_renderable=draw),
        on_compiling(lambda: bar.update(task, description="compiling, first run only")),
    ):
        yield note


def run_live(title: str, method: Callable[..., Result], watchers: Sequence[Watcher] = ()) -> Result:
    """Call a method with the live display. A run that fails with something to show returns that."""
    from bidspan.cli.live import FaultLines, LiveTable

    table = LiveTable()
    try:
        with live_progress(title, table.lines) as progress:
            return method(
                progress=progress, watchers=[*watchers, FaultLines(), *([table] if progress else [])]
            )
    except RunError as error:
        if error.result is None:
            raise
        return error.result


def _line(progress: Progress) -> str:
    parts = [progress.note] if progress.note else []
    if progress.best is not None:
        parts.append(f"{progress.objective} {in_full(progress.best)}")
    if progress.best is not None and progress.bound:
        parts.append(
            f"bound {in_full(progress.bound)}, gap {gap(progress.best, progress.bound, progress.origin):.2%}"
        )
    return ", ".join(parts)


def check_out(
    out: Path | None, force: bool, inputs: Sequence[Path | None], others: Sequence[Path | None] = ()
) -> list[Watcher]:
    """Refuse now what could not be written later, and give the watchers that write during the run."""
    from bidspan.run_folder import open_folder

    return [] if out is None else [open_folder(out, force, inputs, others)]


def deliver(
    scenario: Scenario, result: Result, as_json: bool, out: Path | None, force: bool, hint: str = ""
) -> None:
    """Write the result into `out`, print it, and exit with the code that its ending calls for."""
    import msgspec

    from bidspan.reports import text_gantt
    from bidspan.reports.summary import summary

    try:
        with hang_up_ignored():
            folder = out and _keep(result, out, force)
    finally:  # If the files fail, the screen is all that is left.
        if as_json:
            if scenario.how_read:
                typer.echo(f"table: {scenario.how_read}", err=True)
            typer.echo(msgspec.json.encode(result))
        else:
            chart = text_gantt(result, shutil.get_terminal_size().columns)
            typer.echo(
                "\n\n".join(filter(None, ["\n".join(summary(result, scenario.how_read)), chart, hint]))
            )
    if folder and not as_json:
        typer.echo(f"\nWritten to {folder}: result.json, schedule.csv, schedule.xlsx, gantt.png, report.html")
    if result.error:
        typer.echo(f"error: {result.error}", err=True)
    raise typer.Exit({"interrupted": 130, "failed": 1}.get(result.stopped, 0))


def _keep(result: Result, out: Path, force: bool) -> Path:
    from bidspan.run_folder import keep

    if (folder := keep(result, out, force)) != out:
        typer.echo(f"Files in {out} were edited during the run, so the result is in {folder}", err=True)
    return folder
