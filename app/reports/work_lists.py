"""The lists for the shop floor: what each machine, each person or each day has to do from now on."""

from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from bidspan.reports import words
from bidspan.reports.layout import Layout
from bidspan.reports.plain_words import PlainTimes, in_words
from bidspan.reports.views import best_view
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.result.data import ResultData
from bidspan.scenarios.schedule import in_full
from bidspan.scenarios.support.arrays import Flags, Integers

MOST_DAYS = 100
MOST_DAY_ROWS = 20_000
"""Lists by day reach so many days ahead, or up to the day on which they pass so many rows."""

ListKind = Literal["machine", "person", "day"]


class WorkList(msgspec.Struct, frozen=True):
    """One list, as texts to print. `jobs` names the job of each of the `rows`."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    jobs: list[str]


def work_lists(result: ResultData, by: ListKind = "machine") -> list[WorkList]:
    """A list for each "machine", "person" or "day" that has work. After a replan, they begin at its moment.

    >>> import bidspan
    >>> first = bidspan.work_lists(bidspan.baseline(bidspan.read("topcuoglu")))[0]
    >>> first.header, first.rows[0]
    (['job', 'start', 'finish', 'work', 'next node'], ['J2', '27', '40', '13', 'P1 and P2'])
    """
    lists = WorkLists(Layout(result, best_view(result)))
    table = lists.table(by)
    times = PlainTimes(result.clock, result.unit, with_seconds=not result.workshop)
    texts = [column.texts(times) for column in table.columns_by_row()]
    return [
        WorkList(
            name=name,
            title=f"Work list: {name}",
            caption=lists.caption,
            header=[column.title for column in table.columns],
            rows=[[cells[row] for cells in texts] for row in rows],
            jobs=[result.schedule[table.jobs[row]].job for row in rows],
        )
        for name, rows in table.rows_by_name.items()
    ]


class ListColumn(NamedTuple):
    """The `kind` says what the values are, and so how a page or a workbook shows them. None is a blank."""

    title: str
    values: list
    kind: Literal["text", "number", "moment", "deadline", "length"] = "text"
    by_job: bool = True
    """Whether the values go by the jobs' places in the schedule, and not by the rows of one table."""

    def texts(self, times: PlainTimes) -> list[str]:
        shown: dict[str, Callable] = {
            "text": str,
            "number": in_full,
            "moment": times.moment,
            "deadline": times.deadline,
            "length": times.working_length,
        }
        text_of = {value: "" if value is None else shown[self.kind](value) for value in set(self.values)}
        return [text_of[value] for value in self.values]


class ListTable(NamedTuple):
    """All the lists of one kind. `jobs` has each row's place in the schedule."""

    columns: list[ListColumn]
    jobs: list[int]
    rows_by_name: dict[str, range]

    def columns_by_row(self) -> list[ListColumn]:
        return [
            column._replace(values=[column.values[job] for job in self.jobs], by_job=False)
            if column.by_job
            else column
            for column in self.columns
        ]


class _Duty(NamedTuple):
    """A row of a person's list."""

    person: str
    begin: float
    end: float
    job: int
    task: str


class WorkLists:
    """The columns of the lists. Those that say nothing about any job are left out."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._result = layout.result
        self._terms = words.terms(layout.result)
        self._now = self._result.replanned_at or 0.0

    @property
    def caption(self) -> str:
        """Says which plan a sheet of paper belongs to."""
        result = self._result
        if date := words.date(result, self._now):
            return f"{result.scenario}: plan of {date}"
        return f"{result.scenario}: replan at {in_full(self._now)}" if self._now else result.scenario

    def table(self, by: str) -> ListTable:
        if by in ("machine", "node"):
            return self._by_node()
        if by == "person":
            return self._by_person()
        if by == "day":
            return self._by_day()
        raise InputError(f"work lists go by 'machine', 'person' or 'day', not by {by!r}")

    def _by_node(self) -> ListTable:
        by_node = self._layout.jobs_by_node() if words.has_nodes(self._result) else {}
        groups = {name: jobs[self._is_left[jobs]].tolist() for name, jobs in by_node.items()}
        return _table(groups, [*self._what, *self._when, *self._with_what, *self._then])

    def _by_day(self) -> ListTable:
        """A job is listed on each day on which it is set up or worked on."""
        layout = self._layout
        groups = {}
        rows = 0
        for name, begin, end in self._days():
            if rows > MOST_DAY_ROWS:
                break
            jobs = np.flatnonzero(self._is_left & (layout.setup_start < end) & (layout.finish >= begin))
            jobs = jobs[self._are_at_work(jobs, begin, end)]
            rows += len(jobs)
            groups[name] = jobs[np.argsort(layout.node[jobs], kind="stable")].tolist()
        return _table(groups, [*self._where, *self._what, *self._when, *self._with_what, *self._then])

    def _are_at_work(self, jobs: Integers, begin: float, end: float) -> Flags:
        """Of jobs that reach into a day, those that do not only stand still in it."""
        layout = self._layout
        first = layout.setup_start[jobs]
        last = layout.finish[jobs]
        at_work = (begin <= first) | ((begin < last) & (last <= end))
        if (throughout := ~at_work & (begin < last)).any():  # Only these can have a day off.
            nodes = layout.node[jobs[throughout]]
            worked = layout.hours.worked(nodes, np.full(len(nodes), begin), np.full(len(nodes), end))
            at_work[throughout] = worked > 0
        return at_work

    def _days(self) -> Iterator[tuple[str, float, float]]:
        """Each day's name, and its part from now on."""
        clock = self._result.clock
        begin = max(self._now, float(self._layout.setup_start.min(initial=np.inf)))
        for _ in range(MOST_DAYS):
            if begin > self._layout.view.end or not clock or not (day := clock.wall(begin)):
                return
            end = clock.deadline(day.date().isoformat())
            yield f"{day:%a} {day.day} {day:%b %Y}", begin, end
            begin = end

    def _by_person(self) -> ListTable:
        duties = sorted(duty for duty in self._duties() if duty.end > self._now)
        groups: dict[str, list[int]] = {}
        for duty in duties:
            groups.setdefault(duty.person, []).append(duty.job)
        table = _table(groups, [*self._what, *self._where, *self._then])
        when = [
            ListColumn("from", [duty.begin for duty in duties], "moment", by_job=False),
            ListColumn("to", [duty.end for duty in duties], "moment", by_job=False),
        ]
        task = ListColumn("task", [duty.task for duty in duties], by_job=False)
        return table._replace(columns=[*when, *table.columns, task])

    def _duties(self) -> Iterator[_Duty]:
        for job, row in enumerate(self._layout.view.schedule):
            for stint in row.crew:
                if stint.begin < row.start:
                    yield _Duty(stint.person, stint.begin, min(stint.end, row.start), job, "set-up")
                if stint.end > row.start:
                    yield _Duty(stint.person, max(stint.begin, row.start), stint.end, job, "work")

    @cached_property
    def _is_left(self) -> Flags:
        """Whether each job is still to be finished. One that is overdue is planned to end now."""
        layout = self._layout
        states = np.array([self._result.actual.get(row.job, "") for row in layout.view.schedule], str)
        is_ahead = (layout.finish > self._now) | (layout.start >= self._now)
        return (is_ahead & (states != "finished")) | (states == "running")

    @cached_property
    def _what(self) -> list[ListColumn]:
        jobs = ListColumn(self._terms.job, [row.job for row in self._layout.view.schedule])
        orders = ListColumn("order", self._orders_unless_evident())
        return [jobs, *_if_filled(orders), *label_columns(self._layout)]

    def _orders_unless_evident(self) -> list[str | None]:
        """A step's name, such as A17.20, tells its order, and paper has no room to spare."""
        orders = self._layout.order_names
        for row, order in zip(self._layout.view.schedule, orders, strict=True):
            if order is not None and order != row.job and not row.job.startswith(f"{order}."):
                return orders
        return []

    @property
    def _where(self) -> list[ListColumn]:
        nodes = ListColumn(self._terms.node, [row.node for row in self._layout.view.schedule])
        return [nodes] if words.has_nodes(self._result) else []

    @cached_property
    def _when(self) -> list[ListColumn]:
        layout = self._layout
        setups = [row.setup_start if row.setup_time else None for row in layout.view.schedule]
        return [
            *_if_filled(ListColumn("family", layout.families), ListColumn("set-up from", setups, "moment")),
            ListColumn("start", layout.start.tolist(), "moment"),
            ListColumn("finish", layout.finish.tolist(), "moment"),
            ListColumn("work", layout.work.round(9).tolist(), "length"),
        ]

    @cached_property
    def _with_what(self) -> list[ListColumn]:
        layout = self._layout
        people = [dict.fromkeys(stint.person for stint in row.crew) for row in layout.view.schedule]
        return _if_filled(
            ListColumn("cores", layout.job_cores.tolist() if self._result.job_cores else [], "number"),
            ListColumn("needs", [needs or None for needs in layout.needs]),
            ListColumn("person", [", ".join(own) or None for own in people]),
        )

    @cached_property
    def _then(self) -> list[ListColumn]:
        return _if_filled(
            ListColumn("due", self._dues(), "deadline"),
            ListColumn(f"next {self._terms.node}", self._next_nodes()),
        )

    def _dues(self) -> list[float | None]:
        """The earlier of a job's own due date and its order's."""
        due = np.full(len(self._layout.node), np.inf)
        for order in self._layout.orders:
            if order.due is not None:
                due[order.jobs] = np.minimum(due[order.jobs], order.due)
        return [None if moment == np.inf else moment for moment in due.tolist()]

    def _next_nodes(self) -> list[str | None]:
        """Where each job's pieces go: the nodes of the jobs that follow it."""
        layout = self._layout
        following: dict[int, set[int]] = {}
        if (links := self._result.dependencies) and words.has_nodes(self._result):
            sources = layout.place[links.source + links.other_source].tolist()
            targets = layout.place[links.target + links.other_target]
            for source, node in zip(sources, layout.node[targets].tolist(), strict=True):
                following.setdefault(source, set()).add(node)
        text_of = cache(lambda nodes: in_words([layout.nodes[node] for node in sorted(nodes)]) or None)
        return [text_of(frozenset(following.get(job, ()))) for job in range(len(layout.node))]


def label_columns(layout: Layout) -> list[ListColumn]:
    labels = layout.labels
    return _if_filled(
        ListColumn("product", [label.product for label in labels]),
        ListColumn("quantity", [label.quantity for label in labels], "number"),
        ListColumn("operation", [label.operation for label in labels]),
    )


def _if_filled(*columns: ListColumn) -> list[ListColumn]:
    return [column for column in columns if any(value is not None for value in column.values)]


def _table(groups: dict[str, list[int]], columns: list[ListColumn]) -> ListTable:
    """The rows of these jobs, group after group."""
    jobs: list[int] = []
    rows_by_name = {}
    for name, own in groups.items():
        if own:
            rows_by_name[name] = range(len(jobs), len(jobs) + len(own))
            jobs += own
    return ListTable(columns, jobs, rows_by_name)
