"""report.html, one file that needs no network, and the display of results in notebooks."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from functools import cache

import msgspec
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.axes import Axes

from bidspan.reports import charts, policy_charts, style, words
from bidspan.reports.gantt import gantt_png
from bidspan.reports.page_data import page_data, page_json
from bidspan.reports.summary import changes, clock_note
from bidspan.reports.time_spent import phase_shares
from bidspan.scenarios.result.data import ResultData

MOST_FAULTS = 100
MOST_NAMES = 200
"""The page lists this many names of jobs that are new, cancelled, skipped and the like."""
FEW_TRANSFERS = 60
"""Up to this many transfers, the chart shows them from the start."""


def report_html(result: ResultData) -> str:
    if result.run is not None and result.unit is None:
        result = msgspec.structs.replace(result, unit="seconds")
    transfers = np.count_nonzero(result.dependencies.transfer) if result.dependencies else None
    template = _templates().get_template("report.html")
    return template.render(
        result=result,
        terms=words.terms(result),
        sizes=words.sizes(result, len(result.nodes)),
        headline=list(_headline(result)),
        meaning=words.meaning(result),
        facts=words.facts(result),
        changes=[*changes(result, MOST_NAMES, with_moves=False), *clock_note(result)],
        has_crews=any(row.crew for row in result.schedule),
        most_names=MOST_NAMES,
        few_transfers=transfers is not None and transfers <= FEW_TRANSFERS,
        faults=result.faults[:MOST_FAULTS],
        phases=phase_shares(result.seconds),
        charts=list(_charts(result)),
        data=_embedded_data(result),
    )


def _embedded_data(result: ResultData) -> Markup:
    """JSON for a script element. With no "<" left in it, no name can end the element or open a comment."""
    text = page_json(page_data(result, with_lists=True)).decode()
    return Markup(text.replace("<", r"\u003c"))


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
    table = Markup('<table class="tex2jax_ignore mathjax_ignore"><caption>{}</caption>{}</table>')
    return table.format(caption, body)


def _headline(result: ResultData) -> Iterator[tuple[str, str, str]]:
    """The leading figures, each as its element's id, its label and its text. The objective comes first."""
    objective = result.objective
    kind = words.objective_kind(result)
    if result.run is not None and words.is_unfinished_run(result):
        yield "done", "Jobs done", f"{len(result.schedule):,}"
        yield "failed", "Failed", f"{len(result.run.failed):,}"
        yield "skipped", "Skipped", f"{len(result.run.skipped):,}"
        yield "makespan", "Last job done after", words.amount(result, result.makespan)
        return
    called = words.terms(result)
    makespan = "makespan", called.makespan.capitalize(), words.amount(result, result.makespan)
    if kind.is_sum:
        name = words.objective_name(result).capitalize()
        yield "objective", name, words.objective_amount(result, objective.value)
    else:
        yield makespan
    late, dated = words.late_orders(result)
    if dated:
        yield "late", "Late orders", f"{len(late):,} of {dated:,}"
    yield "bound", "Lower bound", words.objective_amount(result, objective.lower_bound)
    yield "gap", "Gap", "optimal" if result.optimal else words.gap_text(result)
    if kind.is_sum:
        yield makespan
    if end := words.date(result, result.makespan):
        yield "end", f"Last {called.job} ends", end


def _charts(result: ResultData) -> Iterator[tuple[str, str]]:
    """Each chart that the result has data for, as a description and an image address."""
    if result.policy and result.policy.curve:
        yield "The training curve", _chart_url(result, policy_charts.plot_training)
    elif result.curve:
        yield "The objective over the run", _chart_url(result, charts.plot_curve)
    if result.preferences:
        yield "What each node prefers", _chart_url(result, policy_charts.plot_preferences)
    if result.schedule and words.has_nodes(result):
        yield "The utilisation of each node", _chart_url(result, charts.plot_utilisation)
    if result.schedule and result.run:
        yield "Expected against actual times", _chart_url(result, charts.plot_expected)
    if result.learning and result.learning.estimates:
        yield "How the estimates moved", _chart_url(result, charts.plot_estimates)
    if result.learning and result.learning.payments:
        yield "Who paid whom", _chart_url(result, charts.plot_payments)


def _chart_url(result: ResultData, plot: Callable[[ResultData, Axes], Axes]) -> str:
    with style.figure(6.2, 3.3) as figure:
        plot(result, figure.subplots())
        return _data_url("svg+xml", style.render(figure, "svg"))


def _data_url(kind: str, picture: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(picture).decode()}"


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("bidspan.reports", "web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters.update(number=words.number)
    return environment
