"""report.html, one file that needs no network, and the display of results in notebooks."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes

from bidspan.protocols.result_data import ResultData
from bidspan.reports import charts, style, words
from bidspan.reports.gantt import gantt_png
from bidspan.reports.views import Outage, View, all_nodes, all_views, bars, critical_places
from bidspan.scenarios.schedule import Placement

MOST_FAULTS = 100


def report_html(result: ResultData) -> str:
    nodes = all_nodes(result)
    data = {"nodes": nodes, "views": [_view_data(result, nodes, view) for view in all_views(result)]}
    # With no "<" left, no name can end the script element or open a comment in it.
    embedded = msgspec.json.encode(data).decode().replace("<", r"\u003c")
    return (
        _templates()
        .get_template("report.html")
        .render(
            result=result,
            facts=words.facts(result),
            faults=result.faults[:MOST_FAULTS],
            charts=list(_charts(result)),
            data=Markup(embedded),
        )
    )


def notebook_html(result: ResultData) -> str:
    facts = words.facts(result)
    table = table_html([name for name, _ in facts], [[value for _, value in facts]])
    picture = Markup('<img src="{}" alt="Gantt chart: {}" style="max-width: min(100%, 60em)">')
    return table + picture.format(_data_url("png", gantt_png(result)), words.verdict(result))


def table_html(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str = "") -> Markup:
    """A bare table for a notebook. Its classes keep MathJax away from names with dollar signs."""
    lines = [[Markup("<th>{}</th>").format(cell) for cell in header]]
    lines += [[Markup("<td>{}</td>").format(cell) for cell in row] for row in rows]
    body = Markup().join(Markup("<tr>{}</tr>").format(Markup().join(line)) for line in lines)
    return Markup('<table class="tex2jax_ignore mathjax_ignore"><caption>{}</caption>{}</table>').format(
        caption, body
    )


def _view_data(result: ResultData, nodes: list[str], view: View) -> dict[str, Any]:
    return {
        "title": view.title,
        "origin": result.origin,
        "end": view.end,
        "jobs": {"name": [row.job for row in view.schedule], **_columns(nodes, view.schedule)},
        "lost": {"name": [row.job for row in view.lost], **_columns(nodes, view.lost)},
        "outages": _columns(nodes, view.outages),
        "path": critical_places(result) if view.best else [],
        "edges": result.dependencies if view.best else None,
        "bound": result.lower_bound if view.best and not result.optimal else None,
    }


def _columns(nodes: list[str], rows: Sequence[Placement | Outage]) -> dict[str, list[float]]:
    return {name: column.tolist() for name, column in bars(nodes, rows)._asdict().items()}


def _charts(result: ResultData) -> Iterator[tuple[str, str]]:
    """Each chart that the result has data for, as a description and an image address."""
    learning = result.learning
    plots: list[tuple[object, str, Callable[[ResultData, Axes], Axes]]] = [
        (result.curve, "The makespan over the run", charts.plot_curve),
        (result.schedule, "The utilisation of each node", charts.plot_utilisation),
        (learning and learning.estimates, "How the estimates moved", charts.plot_estimates),
        (learning and learning.payments, "Who paid whom", charts.plot_payments),
    ]
    for wanted, description, plot in plots:
        if wanted:
            with style.figure(6.2, 3.3) as figure:
                plot(result, figure.subplots())
                picture = style.render(figure, "svg")
            yield description, _data_url("svg+xml", picture)


def _data_url(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bidspan.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(number=words.number, counted=words.counted)
    return environment
