"""What the commands show: live progress on a terminal, and the summary of a result."""

from __future__ import annotations

import shutil
import sys
from collections import Counter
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

MOST_LATE = 5
_ENDINGS = {
    "bound": "at the lower bound",
    "time": "at the time limit",
    "stalled": "after a long stretch without a better schedule",
    "interrupted": "on an interrupt",
    "failed": "on an error",
}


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
            typer.echo("\n\n".join(filter(None, ["\n".join(_summary(scenario, result)), chart, hint])))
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


def _outcome(result: Result) -> Iterator[tuple[str, str]]:
    """The objective, the late orders and the makespan, each with its label."""
    from bidspan.reports import words

    goal, (late, dated) = result.objective, words.late_orders(result)
    least = goal.lower_bound if goal.name == "makespan" else float(f"{goal.lower_bound:.12g}")
    bound = "" if result.optimal else f"lower bound {in_full(least)}, so "
    quality = f" ({bound}{words.quality(result, '')}); the schedule passed the checker"
    end = f", ending {date}" if (date := words.date(result, result.makespan)) else ""
    length = words.amount(result, result.makespan, "") + end
    if goal.name == "makespan":
        yield goal.name, length + quality
    else:
        value = words.objective_amount(result, goal.value, "")
        yield goal.name, (f"weight {value}" if goal.name == "late" else value) + quality
    if dated:
        yield "orders", f"{len(late):,} of {dated:,} late" if late else f"none of {dated:,} late"
    for order in late[:MOST_LATE]:
        due, ends = (words.date(result, time) or in_full(time) for time in (order.due or 0, order.finish))
        name, by = words.shortened(words.printable(order.id), 40), float(f"{order.tardiness:.12g}")
        yield "", f"{name} by {words.amount(result, by, '')}: due {due}, ends {ends}"
    if len(late) > MOST_LATE:
        yield "", f"and {len(late) - MOST_LATE:,} more, which --out and --json list"
    if goal.name != "makespan":
        yield "makespan", length


def _changes(result: Result) -> Iterator[tuple[str, str]]:
    """What a replan has changed, each line with its label."""
    from bidspan.reports import words

    if (changes := result.changes) is None:
        return

    def when(time: float) -> str:
        return words.date(result, time) or in_full(time)

    def name(text: str) -> str:
        return words.shortened(words.printable(text), 40)

    moved = changes.moved
    yield "replan", f"at {when(result.replanned_at or 0)}: {words.counted(len(moved), 'job')} moved"
    for move in moved[:MOST_LATE]:
        elsewhere = f" on {name(move.node)}, not {name(move.old_node)}," * (move.node != move.old_node)
        shifted = f", not {when(move.old_start)}" * (when(move.start) != when(move.old_start))
        yield "", f"{name(move.job)}{elsewhere} at {when(move.start)}{shifted}"
    if len(moved) > MOST_LATE:
        yield "", f"and {len(moved) - MOST_LATE:,} more, which --out and --json list"
    for label, names in (
        ("new", changes.added),
        ("cancelled", changes.cancelled),
        ("now late", changes.became_late),
    ):
        if names:
            more = f" and {len(names) - MOST_LATE:,} more" * (len(names) > MOST_LATE)
            yield label, ", ".join(map(name, names[:MOST_LATE])) + more
    yield from (("note", note) for note in changes.notes)


def _summary(scenario: Scenario, result: Result) -> Iterator[str]:
    from bidspan.reports.words import sizes

    yield f"{result.scenario}: {sizes(result, len(result.nodes))}, by {result.method}"
    yield from (f"  {label:9} {text}" for label, text in _outcome(result))
    if scenario.how_read:
        yield f"  table     {scenario.how_read}"
    changed = [f"{node!r} is lost" for node in result.lost]
    changed += [f"{node!r} takes {in_full(n)} times as long" for node, n in result.slowdown.items()]
    if changed:
        yield f"  nodes     {', '.join(changed)}"
    yield from (f"  {label:9} {text}" for label, text in _changes(result))
    effort = {
        name: n for name, n in result.counts.items() if name not in ("peak_memory", "episodes_on_actors")
    }
    if effort:
        yield "  effort    " + ", ".join(f"{name.replace('_', ' ')} {n:,}" for name, n in effort.items())
    episodes = effort.get("episodes", 0)
    if here := episodes - result.counts.get("episodes_on_actors", episodes):
        yield f"  played    {here:,} of {episodes:,} episodes in-process, not on actors"
    if result.faults:
        kinds = Counter(fault.kind for fault in result.faults)
        yield f"  faults    {', '.join(f'{kind} {count}' for kind, count in kinds.items())}"
    ending = f", stopped {_ENDINGS[result.stopped]}" if result.stopped in _ENDINGS else ""
    yield f"  time      {result.seconds.run:.2f} s{ending} (start-up {result.seconds.startup:.2f} s)"
