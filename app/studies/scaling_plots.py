"""The figures of a scaling study."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from bidspan.reports import style
from bidspan.scenarios.errors import InputError
from bidspan.studies.cost_model import Size
from bidspan.studies.statistics import Row, groups
from bidspan.studies.study import Study

_TITLES = {
    "episodes_per_second": "episodes per second",
    "round_seconds": "seconds per round",
    "rounds_per_episode": "rounds per episode",
    "messages_per_episode": "messages per episode",
    "bytes_per_episode": "bytes per episode",
    "startup_seconds": "start-up seconds",
    "peak_memory": "peak memory, bytes",
}
_FROM_ZERO = ("rounds_per_episode", "startup_seconds", "peak_memory")


def figures(study: Study) -> Iterator[tuple[str, bytes]]:
    measures = list(_TITLES)
    if study.rows("points"):
        yield "speed", _grid(study, measures[:2])
        yield "costs", _grid(study, measures[2:])
    if study.rows("model"):
        yield "model", style.png(lambda ax: plot_model(study, ax), 6.4, 4.6)


def _grid(study: Study, measures: list[str]) -> bytes:
    """A row per measure on one scale, and a column per sweep."""
    by_sweep = groups(study.rows("points"), "sweep")
    sweeps = [sweep for (sweep,), points in by_sweep.items() if len(points) > 1] or ["nodes"]
    with style.figure(max(6.5, 1 + 2.7 * len(sweeps)), 0.8 + 2.2 * len(measures)) as figure:
        grid = figure.subplots(len(measures), len(sweeps), sharey="row", squeeze=False)
        for row, measure in enumerate(measures):
            for column, sweep in enumerate(sweeps):
                _draw(study, grid[row, column], sweep, measure)
                grid[row, column].set_ylabel("" if column else _TITLES[measure])
        style.shared_legend(figure)
        return style.render(figure)


def plot_sweep(study: Study, ax: Axes | None, sweep: str, measure: str) -> Axes:
    if sweep not in Size._fields or measure not in _TITLES:
        raise InputError(
            f"choose a sweep from {', '.join(Size._fields)} and a measure from {', '.join(_TITLES)}"
        )
    ax = style.axis_or_new(ax)
    _draw(study, ax, sweep, measure)
    style.legend(ax)
    return ax


def _draw(study: Study, ax: Axes, sweep: str, measure: str) -> None:
    points = [point for point in study.rows("points") if point["sweep"] == sweep]
    style.titles(ax, "", sweep, _TITLES[measure])

    def line(rows: list[Row], column: str, form: str, colour: str, text: str) -> None:
        if known := [row for row in rows if row[column]]:
            x, y = [row[sweep] for row in known], [row[column] for row in known]
            ax.plot(x, y, form, color=colour, label=text, ms=4.5, mfc="white" if ":" in form else colour)

    line(points, measure, "o-", style.BLUE, "measured")
    if measure == "round_seconds":
        line(points, "bare_round_seconds", "s-", style.MUTED, "bare Ray calls")
    if measure == "episodes_per_second":
        line(points, "model_episodes_per_second", "--", style.colour(1), "cost model")
        for point in filter(lambda point: point[f"{measure}_ci"], points):
            ax.errorbar(point[sweep], point[measure], point[f"{measure}_ci"], color=style.BLUE, lw=1)
        if sweep == "actors":
            projections = study.rows("projections")
            line(projections, f"projected_{measure}", "o:", style.colour(4), "projection, not measured")
            points += projections
    ax.set(xscale="log", yscale="linear" if measure in _FROM_ZERO else "log")
    ax.set_xticks([point[sweep] for point in points], [str(point[sweep]) for point in points])
    _plain_ticks(ax)


def _plain_ticks(ax: Axes) -> None:
    ax.xaxis.set_minor_locator(NullLocator())
    if ax.get_yscale() == "log":
        ax.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    else:
        ax.update_datalim([(1, 0)], updatex=False)
        ax.autoscale_view()
    ax.yaxis.set_major_formatter(lambda y, _: EngFormatter(sep=" ")(y) if y >= 1000 else f"{y:g}")


def plot_model(study: Study, ax: Axes | None) -> Axes:
    if not study.rows("model"):
        raise InputError("the study has too few sizes for a cost model")
    ax, points, checks = style.axis_or_new(ax), study.rows("points"), study.rows("checks")
    style.titles(ax, "The cost model against the measurements", "measured episodes per second", "predicted")
    measured = [point["episodes_per_second"] for point in points]
    ends = [0.8 * min(measured), 1.25 * max(measured)]
    ax.plot(ends, ends, color=style.MUTED, lw=0.8, label="exact")
    ax.plot(
        measured, [p["model_episodes_per_second"] for p in points], "o", color=style.BLUE, label="in the fit"
    )
    for place, check in enumerate(checks, 1):
        text = f"left out: {check[check['sweep']]} {check['sweep']}, {check['error']:+.0%}"
        ax.plot(check["measured"], check["predicted"], "D", color=style.colour(place), label=text)
    ax.set(xscale="log", yscale="log")
    _plain_ticks(ax)
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    style.legend(ax)
    return ax
