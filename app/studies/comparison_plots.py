"""The figures of a comparison."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullFormatter, PercentFormatter

from bidspan.reports import style
from bidspan.scenarios.errors import InputError
from bidspan.studies.charts import intervals, series_style
from bidspan.studies.comparison_tables import shown_gap, summarise
from bidspan.studies.statistics import Row, finished, groups
from bidspan.studies.study import Study
from bidspan.studies.summary import MOST_LISTED

MOST_PANELS = 24
_CAPTION = "Dots are means, lines their 95% intervals over {samples}, and ticks single runs."
_CURVES_CAPTION = "Lines are means over seeds, and bands their 95% intervals."
_CURVE_LABELS = {"best": "best {} so far", "mean": "mean {}"}


def figures(comparison: Study) -> Iterator[tuple[str, bytes]]:
    yield "gaps", _gaps_figure(comparison)
    yield "time", style.png(lambda ax: plot_time(comparison, ax))
    if comparison.rows("curves"):
        yield "curves", _curves_figure(comparison)


def _grid(panels: int) -> tuple[int, int]:
    """The rows and the columns of a figure with so many panels."""
    across = 2 if panels == 4 else min(panels, 3)
    return math.ceil(panels / across), across


def _gaps_figure(comparison: Study) -> bytes:
    runs = finished(comparison.rows())
    column = "scenario" if len(groups(runs, "scenario")) <= MOST_LISTED else "family"
    panels = [{column: name} for (name,) in groups(runs, column)]
    if len(panels) > MOST_PANELS:
        panels = [{}]  # One panel for all runs.
    down, across = _grid(len(panels))
    height = 0.25 + down * (1.15 + 0.27 * len(comparison.settings["methods"]))
    with style.figure(max(6.5, 1 + 3.6 * across), height) as figure:
        for place, panel in enumerate(panels):
            ax = plot_gaps(comparison, figure.add_subplot(down, across, place + 1), **panel)
            ax.tick_params(labelleft=place % across == 0)
        samples = "seeds" if column == "scenario" else "scenarios"
        figure.supxlabel(_CAPTION.format(samples=samples), color=style.MUTED, size=8)
        return style.render(figure)


def _curves_figure(comparison: Study) -> bytes:
    """A chart for each of the first scenarios, and another for `train`, whose curve has its own unit."""
    panels = list(groups(comparison.rows("curves"), "scenario", "measures").values())[:MOST_LISTED]
    down, across = _grid(len(panels))
    with style.figure(max(6.5, 1 + 3.6 * across), 1 + 2.6 * down) as figure:
        for place, rows in enumerate(panels):
            _draw_curves(comparison, figure.add_subplot(down, across, place + 1), rows, "best")
        style.shared_legend(figure)
        figure.supxlabel(_CURVES_CAPTION, color=style.MUTED, size=8)
        return style.render(figure)


def plot_curves(
    comparison: Study, ax: Axes | None, scenario: str | None, measure: str, methods: Sequence[str] | None
) -> Axes:
    if measure not in _CURVE_LABELS:
        raise InputError(f"choose a measure from {', '.join(_CURVE_LABELS)}")
    rows = comparison.rows("curves")
    if scenario is not None:
        rows = [row for row in rows if row["scenario"] == scenario]
    if methods is not None:
        rows = [row for row in rows if row["method"] in methods]
    if not rows:
        raise InputError("the comparison has no learning curve of that scenario and those methods")
    first_panel = next(iter(groups(rows, "scenario", "measures").values()))
    ax = style.axis_or_new(ax)
    _draw_curves(comparison, ax, first_panel, measure)
    style.legend(ax)
    return ax


def _draw_curves(comparison: Study, ax: Axes, rows: list[Row], measure: str) -> None:
    y_label = _CURVE_LABELS[measure].format(rows[0]["measures"])
    style.titles(ax, style.label(rows[0]["scenario"], 34), "episode", y_label)
    for place, method, points in _by_method(comparison, rows):
        if not points:
            continue
        episodes = [point["episode"] for point in points]
        values = np.array([point[measure] for point in points])
        half_widths = np.array(intervals(points, measure))
        looks = series_style(place, method)
        ax.plot(episodes, values, lw=1.5, ms=4, markevery=[-1], **looks)
        ax.fill_between(
            episodes, values - half_widths, values + half_widths, color=looks["color"], alpha=0.18, lw=0
        )
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def plot_gaps(
    comparison: Study, ax: Axes | None, scenario: str | None = None, family: str | None = None
) -> Axes:
    runs = comparison.rows()
    if scenario is not None:
        runs = [run for run in runs if run["scenario"] == scenario]
    if family is not None:
        runs = [run for run in runs if run["family"] == family]
    if not runs:
        raise InputError(f"the comparison has no runs of {scenario or family or 'any scenario'}")
    ax = style.axis_or_new(ax)
    gap, gap_title = shown_gap(comparison.rows())
    style.titles(ax, style.label(scenario or family or "All scenarios", 34), gap_title, grid="x")
    for place, _, rows in _by_method(comparison, runs):
        gaps = [row[gap] for row in finished(rows) if row[gap] is not None]
        if not gaps:
            continue
        colour = style.colour(place)
        summary = summarise(rows)
        ax.plot(gaps, [place] * len(gaps), "|", color=colour, ms=10, alpha=0.45)
        ax.errorbar(summary[gap], place, xerr=summary[f"{gap}_ci"], fmt="o", color=colour, ms=5.5, lw=1.8)
    ax.axvline(0, color=style.MUTED, lw=0.8)
    style.name_rows(ax, list(comparison.settings["methods"]))
    ax.set_xlim(right=max(ax.get_xlim()[1], 0.01))
    ax.xaxis.set(major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1))
    return ax


def plot_time(comparison: Study, ax: Axes | None) -> Axes:
    ax = style.axis_or_new(ax)
    gap, gap_title = shown_gap(comparison.rows())
    style.titles(ax, "Quality against time", "seconds per run, without start-up", gap_title)
    legend = {}
    for place, method, rows in _by_method(comparison, comparison.rows()):
        summary = summarise(rows)
        if summary[gap] is not None:
            seconds = max(summary["seconds"], 1e-6)  # The scale is logarithmic.
            looks = series_style(place, method)
            marks = ax.errorbar(seconds, summary[gap], yerr=summary[f"{gap}_ci"], linestyle="", **looks)
            legend[marks.lines[0]] = looks["label"]
    ax.set_xscale("log")
    low, high = np.log10(ax.get_xlim())
    ax.set_xlim(10 ** np.floor(low), 10 ** np.ceil(high))
    ax.xaxis.set(
        major_formatter=lambda x, _: f"{x:f}".rstrip("0").rstrip("."), minor_formatter=NullFormatter()
    )
    ax.axhline(0, color=style.MUTED, lw=0.8)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(ax, legend)
    return ax


def _by_method(comparison: Study, runs: list[Row]) -> Iterator[tuple[int, str, list[Row]]]:
    for place, method in enumerate(comparison.settings["methods"]):
        yield place, method, [run for run in runs if run["method"] == method]
