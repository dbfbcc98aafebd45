"""schedule.xlsx: the plan, the orders, the work lists, and a hidden sheet for replans."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from bidspan.reports.layout import Layout
from bidspan.reports.plain_words import PlainTimes
from bidspan.reports.views import best_view
from bidspan.reports.words import day_ending_at, has_nodes, printable, terms
from bidspan.reports.work_lists import ListColumn, WorkLists, label_columns
from bidspan.reports.xlsx import fitted
from bidspan.scenarios.formats.xlsx import TEXT, OutputColumn, OutputSheet, workbook_bytes
from bidspan.scenarios.model.dates import DAY, UNITS
from bidspan.scenarios.result import embedding
from bidspan.scenarios.result.crew_text import crew_text
from bidspan.scenarios.result.data import Changes, ResultData

MOST_SHEETS = 100
"""With more nodes or people than this, their work lists share one sheet."""
_DAY_ZERO = datetime(1899, 12, 30)
_FIRST_DAY = 61
_LAST_DAY = 2_958_465
"""Excel counts days, and shows them correctly from March 1900 to the year 9999."""
Times = Sequence[float | None]


def schedule_xlsx(result: ResultData) -> bytes:
    layout = Layout(result, best_view(result))
    lists = WorkLists(layout)
    footer = printable(lists.caption)
    visible = [sheet._replace(footer=footer) for sheet in _visible_sheets(layout, lists)]
    data = OutputColumn(embedding.HEADING, embedding.embedded(result), TEXT)
    hidden = OutputSheet(embedding.SHEET_NAME, [data], hidden=True)
    return workbook_bytes(fitted([*visible, hidden]))


class _TimeColumns:
    """Makes columns in the result's unit, and of dates if it has a start that Excel can show."""

    def __init__(self, result: ResultData) -> None:
        self._unit = f" ({result.unit})" if result.unit else ""
        self._plain = PlainTimes(result.clock, result.unit) if result.workshop and result.unit else None
        self._shows_seconds = UNITS[result.unit or "minutes"] <= 1 and not result.workshop
        self._clock = result.clock
        self._changes = self._clock.changes if self._clock else None
        self._units_per_day = 1.0
        self._start_day = 0.0
        self.has_dates = False
        if clock := result.clock:
            self._units_per_day = DAY / UNITS[clock.unit]
            self._start_day = (clock.start - _DAY_ZERO) / timedelta(days=1)
            self.has_dates = self._start_day >= _FIRST_DAY and self._days([result.makespan])[0] < _LAST_DAY

    def lengths(self, title: str, times: Times) -> OutputColumn:
        return OutputColumn(title + self._unit, times)

    def delays(self, title: str, times: Times) -> list[OutputColumn]:
        """For a workshop in days and hours, before the numbers."""
        if self._plain is None:
            return [self.lengths(title, times)]
        in_words = [self._plain.length(time) if time else None for time in times]
        return [_names(title, in_words), self.lengths(title, times)]

    def moments(self, title: str, times: Times) -> OutputColumn:
        if not self.has_dates:
            return OutputColumn(title, times)
        looks = "ddd yyyy-mm-dd hh:mm:ss" if self._shows_seconds else "ddd yyyy-mm-dd hh:mm"
        return OutputColumn(title, self._days(times), looks, width=24)

    def deadlines(self, title: str, times: Times) -> OutputColumn:
        """A day stands for its end, as it does in the user's own workbook."""
        column = self.moments(title, times)
        if not self.has_dates:
            return column
        day_of = {time: day_ending_at(self._clock, time) for time in set(times) if time is not None}
        days = [None if time is None else day_of[time] for time in times]
        return column._replace(
            values=[day.date() if day else value for day, value in zip(days, column.values, strict=True)]
        )

    def of_list(self, column: ListColumn) -> OutputColumn:
        match column.kind:
            case "moment":
                return self.moments(column.title, column.values)
            case "deadline":
                return self.deadlines(column.title, column.values)
            case "length" if self._plain:
                return _names(column.title, column.texts(self._plain))
            case "length":
                return self.lengths(column.title, column.values)
            case "number":
                return OutputColumn(column.title, column.values)
        return _names(column.title, column.values)

    def _days(self, times: Times) -> list[Any]:
        """As Excel counts dates. None stays None."""
        moments = np.array(times, np.float64)
        on_wall = self._changes.on_wall(moments) if self._changes else moments
        days = (self._start_day + on_wall / self._units_per_day).astype(object)
        days[np.isnan(moments)] = None
        return days.tolist()


def _names(title: str, names: Sequence[str | None]) -> OutputColumn:
    longest = max((len(name) for name in set(names) if name), default=0)
    return OutputColumn(title, names, TEXT, width=min(longest + 2, 50))


def _visible_sheets(layout: Layout, lists: WorkLists) -> Iterator[OutputSheet]:
    result = layout.result
    times = _TimeColumns(result)
    yield _plan(layout, times)
    if result.orders:
        yield _orders(result, times)
    if result.changes and (result.changes.moved or result.changes.shifted):
        yield _moves(result, result.changes, times)
    yield from _list_sheets(lists, "machine", times, terms(result).node, "Work lists")
    yield from _list_sheets(lists, "person", times, "person", "People")
    yield from _list_sheets(lists, "day", times, "day", "Days")


def _plan(layout: Layout, times: _TimeColumns) -> OutputSheet:
    """The sheet that a replan reads, with the columns to type in."""
    result = layout.result
    schedule = result.schedule
    columns = [_names("job", [row.job for row in schedule])]
    if has_nodes(result):
        columns.append(_names("node", [row.node for row in schedule]))
    if result.orders:
        columns.append(_names("order", layout.order_names))
    columns += map(times.of_list, label_columns(layout))
    if result.families:
        columns.append(_names("family", result.families))
    if layout.setup.any():
        columns.append(times.moments("set-up start", [row.setup_start for row in schedule]))
        columns.append(times.lengths("set-up", [row.setup_time or None for row in schedule]))
    columns.append(times.moments("start", layout.start.tolist()))
    columns.append(times.moments("finish", layout.finish.tolist()))
    columns += _columns_to_type_in(result, times)
    if result.job_cores:
        columns.append(OutputColumn("cores", result.job_cores))
    if result.resources:
        columns.append(_names("needs", layout.needs))
    if any(row.crew for row in schedule):
        clock = result.clock
        columns.append(_names("crew", [crew_text(row.crew, clock) for row in schedule]))
    if times.has_dates:
        columns.append(times.lengths("start", layout.start.tolist()))
        columns.append(times.lengths("finish", layout.finish.tolist()))
    return OutputSheet("Plan", columns)


def _columns_to_type_in(result: ResultData, times: _TimeColumns) -> Iterator[OutputColumn]:
    actual_starts, actual_finishes = result.actual_times()
    starts = times.moments("actual start", actual_starts)
    yield starts._replace(values=result.with_started_ticks(starts.values))
    yield times.moments("actual finish", actual_finishes)
    done, pieces = result.progress()
    yield _names("done", done)
    if any(label.quantity for label in result.labels):
        yield OutputColumn("pieces done", pieces)
    fixed_nodes, fixed_starts = result.pinned()
    if has_nodes(result):
        yield _names(f"fixed {terms(result).node}", fixed_nodes)
    yield times.moments("fixed start", fixed_starts)


def _list_sheets(
    work_lists: WorkLists, kind: str, times: _TimeColumns, owner: str, shared_name: str
) -> Iterator[OutputSheet]:
    """A sheet for each list. Days, and too many others, share one with a column for the `owner`."""
    table = work_lists.table(kind)
    if not table.jobs:
        return
    columns = [times.of_list(column) for column in table.columns_by_row()]
    columns.append(OutputColumn("done", [None] * len(table.jobs), width=0))
    lists = table.rows_by_name
    if kind != "day" and len(lists) <= MOST_SHEETS:
        for name, rows in lists.items():
            own = [column._replace(values=column.values[rows.start : rows.stop]) for column in columns]
            yield OutputSheet(name, own, f"Work list: {name}", subtitle=work_lists.caption)
        return
    owners = _names(owner, [name for name, rows in lists.items() for _ in rows])
    page_starts = [rows.start for rows in lists.values()][1:]
    yield OutputSheet(
        shared_name, [owners, *columns], f"Work lists by {owner}", page_starts, subtitle=work_lists.caption
    )


def _moves(result: ResultData, changes: Changes, times: _TimeColumns) -> OutputSheet:
    moves = [*changes.moved, *changes.shifted]
    columns = [_names("job", [move.job for move in moves])]
    if has_nodes(result):
        columns.append(_names("old node", [move.old_node for move in moves]))
        columns.append(_names("node", [move.node for move in moves]))
    columns.append(times.moments("old start", [move.old_start for move in moves]))
    columns.append(times.moments("start", [move.start for move in moves]))
    if changes.shifted:
        columns.append(
            _names("change", ["moved"] * len(changes.moved) + ["time only"] * len(changes.shifted))
        )
    return OutputSheet("Changes", columns)


def _orders(result: ResultData, times: _TimeColumns) -> OutputSheet:
    orders = sorted(result.orders, key=lambda order: -order.tardiness)
    columns = [
        _names("order", [order.id for order in orders]),
        times.moments("finish", [order.finish for order in orders]),
        times.deadlines("due", [order.due for order in orders]),
        *times.delays("late by", [None if order.due is None else order.tardiness for order in orders]),
        OutputColumn("weight", [order.weight for order in orders]),
    ]
    return OutputSheet("Orders", columns)
