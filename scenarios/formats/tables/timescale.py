"""Step 3 for time: the file's unit, start and working hours, and its durations and dates in that unit."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import cached_property

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.amounts import BETWEEN, BLANKS, checked, plain_amount, read_amounts
from bidspan.scenarios.formats.tables.columns import Column
from bidspan.scenarios.formats.tables.dates import WEEKDAYS, Date, is_date, proven_order, read_date
from bidspan.scenarios.formats.tables.durations import UNIT_WORDS, has_units, parse_duration, read_durations
from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Kind, Role, SheetRole
from bidspan.scenarios.formats.tables.titles import START, has_word, is_rate, meaning_of
from bidspan.scenarios.model.dates import UNITS as SECONDS
from bidspan.scenarios.model.dates import Clock
from bidspan.scenarios.support.arrays import Flags, Floats

_EXCELS_DAY_ZERO = datetime(1899, 12, 30)


class Timescale:
    """A task list counts working time, by default 8 hours a day and 5 days a week.

    With a start it gets those hours as its shifts, unless it has shifts already. Elsewhere, how long a day's
    work is must be stated.
    """

    def __init__(self, mapping: TableMapping, times: list[Column], decimal_mark: str, notes: Notes) -> None:
        self._notes = notes
        self._decimal_mark = decimal_mark
        with_hours = (SheetRole.MACHINES, SheetRole.RESOURCES, SheetRole.PEOPLE, SheetRole.SHIFTS)
        own_shifts = any(
            table.filled(Role.SHIFTS, Role.WEEKDAY, Role.FROM) for table in mapping.sheets(*with_hours)
        )
        self.has_shifts = "shifts" in notes.assumed or own_shifts
        self.is_project = mapping.is_task_list
        self.plain_unit = self._stated_unit(mapping, times)
        """What a number without a unit means."""
        self.unit = self.plain_unit
        """The scenario's."""
        self.is_spelled = any(_units_in_cells(column) for column in times)
        """Whether any cell names its unit."""
        moments = _columns_of_moments(mapping)
        self._recorded = [column for column in mapping.jobs.all(Role.SKIP) if column.kind is Kind.DATES]
        """Dates that are left out. They still hint at the start, and at the order of day and month."""
        cells = [cell for column in moments for cell in column.values]
        self._dates = _dates_in([notes.assumed.get("start", ""), *cells])
        self._day_order = ""
        self.start = self._find_start(mapping, moments)
        if self.start and self.unit is None:
            self._ask_unit("there are dates or shifts")
        self.standard_shifts = ""
        self._day_end = timedelta(days=1)
        """When a day is over, for a due date that has no time of day."""
        if self.start and self.is_project and not self.has_shifts and self._counts_days(times):
            self.standard_shifts = self._standard_shifts()
        stated = "unit" in notes.assumed and not self.is_project
        if (self.has_shifts or self.standard_shifts) and SECONDS[self.unit or "hours"] > 3600 and not stated:
            self.unit = "hours"  # A day's work is less than the clock's day.

    def _stated_unit(self, mapping: TableMapping, times: list[Column]) -> str | None:
        if unit := self._notes.assumed.get("unit"):
            if unit.casefold() not in UNIT_WORDS:
                raise InputError(f"unknown unit {unit!r}; choose from {', '.join(SECONDS)}")
            return UNIT_WORDS[unit.casefold()]
        titled = {column.unit for column in times if column.unit}
        used = titled or {unit for column in times for unit in _units_in_cells(column)}
        for column in times:
            if column.unit or not used or len(titled) == 1:  # One title's unit holds for the others too.
                continue
            bare = [row for row, cell in enumerate(column.cells) if plain_amount(cell)]
            if bare:
                text = (
                    f"{column.place(bare[0])}: {column.cells[bare[0]]!r} has no unit, but other times have."
                )
                return self._notes.value("unit", text, sorted(used, key=SECONDS.__getitem__), column)
        if used:
            return min(used, key=SECONDS.__getitem__)
        from_ganttproject = any(column.title.casefold() == "begin date" for column in mapping.jobs.columns)
        if (from_ganttproject and "start" in self._notes.assumed) or mapping.jobs.get(Role.FINISH):
            return "days"
        return next((column.unit for column in mapping.jobs.filled(Role.RELEASE) if column.unit), None)

    def _ask_unit(self, cause: str) -> None:
        is_long = self.is_project or self._recorded
        likely = ["days", "hours", "weeks"] if is_long else ["minutes", "hours", "days"]
        text = f"{cause}, but what is the unit of the jobs' times?"
        self.unit = self.plain_unit = self._notes.value("unit", text, likely)

    def _find_start(self, mapping: TableMapping, moments: list[Column]) -> datetime | None:
        """If every job has a release date, the first is the start."""
        releases = [cell for column in mapping.jobs.filled(Role.RELEASE)[:1] for cell in column.cells]
        if start := self._notes.assumed.get("start"):
            if start not in self._dates or not (moment := self._date(start, None)):
                raise InputError(f"the start {start!r} is no date; write it as 2027-01-04 06:00")
            return moment
        if releases and self._dates.keys() >= set(releases):
            self._notes.say("time 0 is the first release")
            return min(filter(None, (self._date(cell, moments[0]) for cell in set(releases))), default=None)
        dated = [column for column in moments if not self._dates.keys().isdisjoint(column.values)]
        if dated:
            return self._ask_start(f"{dated[0].place()} has dates")
        return self._ask_start("there are shifts") if self.has_shifts else None

    def _ask_start(self, cause: str) -> datetime:
        """The likeliest is the first start that the file records, or else today, or its first date."""
        starts = _dates_in(cell for c in self._recorded if meaning_of(c.title) is START for cell in c.values)
        dates = starts or self._dates
        month_first = _likelier_order(dates.values()) == "month-first"
        readings = [each.month_first if month_first else each.day_first for each in dates.values()]
        days = [reading.date() for reading in readings if reading]
        first = min(days if starts and days else [*days, date.today()])
        text = f"{cause}, so the plan needs a start. Give yours, as a day or as 2027-01-04T06:00."
        return datetime.fromisoformat(self._notes.value("start", text, [first.isoformat()]))

    def _counts_days(self, times: list[Column]) -> bool:
        """A list that is all in minutes is more likely a day in a kitchen or a laboratory."""
        units = {self.plain_unit, *(unit for column in times for unit in _units_in_cells(column))}
        return not units.isdisjoint(("hours", "days", "weeks"))

    def _standard_shifts(self) -> str:
        """MS Project's standard calendar, or as many hours as are stated, from 08:00 if they fit."""
        minutes = round(60 * self._working("day", "hours", 8, 24))
        begin = min(8 * 60, 24 * 60 - minutes)
        self._day_end = timedelta(minutes=17 * 60 if minutes == 480 else begin + minutes)
        hours = "{:02}:{:02}-{:02}:{:02}".format(*divmod(begin, 60), *divmod(begin + minutes, 60))
        days = WEEKDAYS[round(self._working("week", "days", 5, 7)) - 1].title()
        shifts = f"Mon-{days} {'08:00-12:00, 13:00-17:00' if minutes == 480 else hours}"
        self._notes.say(f"work is done {shifts}")
        return shifts

    @cached_property
    def clock(self) -> Clock:
        assert self.start
        return Clock.of(self.start.isoformat(), self.unit, self._notes.assumed.get("zone"))

    @property
    def has_calendar(self) -> bool:
        """Whether working time and elapsed time differ."""
        return self.has_shifts or bool(self.standard_shifts)

    def are_elapsed(self, column: Column) -> Flags:
        """Which cells say that they are elapsed time, as `2 edays` does."""
        marked = {cell for cell in column.values if (duration := parse_duration(cell)) and duration.elapsed}
        return np.array([cell in marked for cell in column.cells], bool)

    def durations(self, column: Column, elapsed: bool = False, signed: bool = False) -> Floats:
        """Working time or, if `elapsed`, time on the clock. NaN for blanks."""

        def length_of(unit: str | None, marked_elapsed: bool) -> float:
            self.is_spelled |= unit is not None
            unit = unit or column.unit or self.plain_unit
            if unit is None:
                return 1.0
            if self.unit is None and self.is_project and unit == "days":
                self.unit = self.plain_unit = unit
            elif self.unit is None:
                self._ask_unit(f"{column.place()} is in {unit}")
            if marked_elapsed and self.is_project and self.start is None:
                self._ask_start(f"{column.place()} counts elapsed time")
            # A project without a calendar has no nights, so all its time is working time.
            has_nights = self.has_calendar or not self.is_project
            return self._factor(unit, marked_elapsed or (elapsed and has_nights))

        if is_rate(column.title):
            rates = checked(read_amounts(column.exact, self._decimal_mark), self._notes.reporter(column))
            lengths = length_of(None, False) / np.where(rates > 0, rates, np.nan)
        else:
            lengths = read_durations(self._with_seconds(column), self._decimal_mark, length_of)
        return checked(lengths, self._notes.reporter(column), signed)[: len(column.rows)]

    def _with_seconds(self, column: Column) -> str:
        """The cells, with 2:30 as 0:02:30 where that is minutes and seconds."""
        if column.unit not in ("minutes", "seconds") or ":" not in column.exact:
            return column.exact
        cells = column.exact_cells()
        stated = "m:ss" in column.title.casefold()
        if stated and all(cell.count(":") == 2 and cell.endswith(":00") for cell in column.values):
            cells = [cell.removesuffix(":00") for cell in cells]  # Excel took 02:30 for half past two.
        short = [row for row, cell in enumerate(cells) if cell.count(":") == 1]
        if short and not stated:
            text = f"{column.place(short[0])}: {cells[short[0]]!r} may be h:mm or m:ss."
            choice = self._notes.choose(text, {"minutes-seconds": "", "hours-minutes": ""}, column)
            stated = choice == "minutes-seconds"
        if not stated:
            return column.exact
        for row in short:
            minutes, _, seconds = cells[row].partition(":")
            cells[row] = f"{minutes} min {seconds} s"
        return BETWEEN.join(cells)

    def moments(self, column: Column, end_of_day: bool = False) -> Floats:
        """Numbers, or dates counted from the start. One without a time may stand for the end of its day."""
        counted = {
            cell: self._moment(cell, column, end_of_day) for cell in column.values if cell in self._dates
        }
        cells = column.exact_cells()
        if counted:  # Among dates, a word such as ASAP is not meant as a number.
            others = [cell for cell in column.values if cell not in counted and cell[0].isalpha()]
            counted |= {cell: self._no_date(cell, column) for cell in others if not parse_duration(cell)}
        plain = column.with_cells(["" if cell in counted else cell for cell in cells])
        values = self.durations(plain, elapsed=not self.standard_shifts, signed=True)
        self._report_unformatted_dates(column, values, end_of_day or has_word(column.title, "date"))
        if self.standard_shifts and np.nan_to_num(values).any():
            values = self._after_working(values)
        return np.where(np.isnan(values), [counted.get(cell, np.nan) for cell in cells], values)

    def _moment(self, cell: str, column: Column, end_of_day: bool) -> float:
        moment = self._date(cell, column)
        if moment is None or not (self.start and self.unit):
            return self._no_date(cell, column)
        if end_of_day and not self._dates[cell].timed:
            last_minute = datetime.max.replace(second=0, microsecond=0)  # Some systems write 9999-12-31.
            moment += min(self._day_end, last_minute - moment)
            self._notes.say(f"a day under {column.title!r} counts to its end")
        return self.clock.moment(moment)

    def _no_date(self, cell: str, column: Column) -> float:
        report = self._notes.reporter(column)
        report(column.cells.index(cell), "is no date; write it as 2027-01-04 06:00, in local time")
        return np.nan

    def _after_working(self, amounts: Floats) -> Floats:
        """The moments at which these amounts of working time have passed."""
        horizon = min(200 * float(np.nanmax(amounts)), 1e7)
        breaks = self.clock.breaks([self.standard_shifts], 0, max(horizon, 0)).clip(0)
        idle = np.append(0, np.diff(breaks).cumsum())
        return amounts + idle[np.searchsorted(breaks[:, 0] - idle[:-1], amounts)]

    def _report_unformatted_dates(self, column: Column, values: Floats, expected: bool) -> None:
        """A bare time of day, 20270104, or Excel's number for a date is hardly a time from the start.

        Without a start, only a column in which dates are `expected` is judged, and only if all look so.
        """
        if "plain-numbers" in self._notes.assumed or not (self.start or expected):
            return
        if self.start:  # Excel's numbers for the days from about a year before it to four years after.
            first = (self.start - _EXCELS_DAY_ZERO).days - 400
            last = first + 2000
        else:  # Those for 2009 to 2050.
            first = 40_000
            last = 55_000
        numbers = {row: plain_amount(column.cells[row]) or 0 for row in np.flatnonzero(values > 0).tolist()}
        lost = [
            row for row, number in numbers.items() if first < number < last or 20000101 < number < 21000101
        ]
        if self.start:
            lost += [row for row in numbers if ":" in column.cells[row]]
        if lost and (self.start or len(lost) == len(numbers)):
            advice = "if it is meant as a time from the start, add --assume plain-numbers"
            cause = f"is no whole date: format the cell as one, or write 2027-01-04 06:00; {advice}"
            self._notes.reporter(column)(lost[0], cause)

    def _date(self, cell: str, column: Column | None) -> datetime | None:
        day_first, month_first, _ = self._dates[cell]
        if day_first != month_first and not self._day_order:
            self._day_order = self._find_day_order(cell, column)
            self._notes.say(f"dates are {self._day_order}")
        return month_first if self._day_order == "month-first" else day_first

    def _find_day_order(self, cell: str, column: Column | None) -> str:
        """Whether the day or the month comes first: as stated, as the file's other dates prove, or asked."""
        recorded = _dates_in(cell for column in self._recorded for cell in column.values)
        stated = self._notes.assumed.keys() & {"day-first", "month-first"}
        proven = stated or proven_order(self._dates.values())
        if len(proven) > 1:
            by_day = next(
                text for text, each in self._dates.items() if each.day_first and not each.month_first
            )
            by_month = next(
                text for text, each in self._dates.items() if each.month_first and not each.day_first
            )
            raise InputError(
                f"{by_day!r} has the day first and {by_month!r} the month: write all dates alike"
            )
        if len(proven := proven or proven_order(recorded.values())) == 1:
            return proven.pop()
        day_first, month_first, _ = self._dates[cell]
        meanings = {"day-first": f"{day_first:%d %B}", "month-first": f"{month_first:%d %B}"}
        likelier = _likelier_order([*self._dates.values(), *recorded.values()])
        place = column.place(column.cells.index(cell)) if column and cell in column.cells else "the start"
        text = f"{place}: is {cell!r} {' or '.join(meanings.values())}?"
        return self._notes.choose(text, {likelier: meanings.pop(likelier)} | meanings, column)

    def _factor(self, unit: str, elapsed: bool) -> float:
        """How many of the scenario's unit make one `unit`."""
        small, large = sorted((unit, self.unit or unit), key=SECONDS.__getitem__)
        factor = SECONDS[large] / SECONDS[small]
        if not elapsed and large == "weeks" and small != "weeks":
            factor *= self._working("week", "days", 5, 7) / 7
        if not elapsed and SECONDS[small] < SECONDS["days"] <= SECONDS[large]:
            factor *= self._working("day", "hours", 8, 24) / 24
        return factor if unit == large else 1 / factor

    def _working(self, period: str, unit: str, usual: int, most: int) -> float:
        """The working hours of a day, or working days of a week. Only a task list gets `usual` unasked."""
        stated = self._notes.assumed.get(period)
        if stated is None and self.is_project and not self.has_shifts:
            stated = str(usual)
        stated = stated or self._notes.value(
            period, f"how many {unit} of work are a {period}?", [str(usual), str(most)]
        )
        length = plain_amount(stated.rstrip("hoursday "))
        if length is None or not 0 < length <= most:
            raise InputError(f"cannot assume {period}={stated}: give the {unit} of work, up to {most}")
        self._notes.say(f"a {period}'s work is {length:g} {unit}")
        return length


def _columns_of_moments(mapping: TableMapping) -> list[Column]:
    columns = []
    for table in mapping.tables:
        columns += table.filled(Role.RELEASE, Role.DUE, Role.FINISH, Role.FIXED_START)
    for table in mapping.sheets(SheetRole.HOLIDAYS, SheetRole.OVERTIME):
        columns += table.filled(Role.FROM, Role.TO)
    return columns


def _units_in_cells(column: Column) -> set[str]:
    """Of a cell such as "1h 30m", the smallest."""
    durations = filter(None, map(parse_duration, column.values)) if has_units(column.text) else []
    return {duration.parts[-1][1] for duration in durations}


def _dates_in(cells: Iterable[str]) -> dict[str, Date]:
    return {cell: read_date(cell) for cell in dict.fromkeys(cells) if cell not in BLANKS and is_date(cell)}


def _likelier_order(dates: Iterable[Date]) -> str:
    """The order that the dates prove, or else the one under which they lie closer together."""
    dates = list(dates)
    if len(proven := proven_order(dates)) == 1:
        return proven.pop()
    by_day = [each.day_first for each in dates if each.day_first]
    by_month = [each.month_first for each in dates if each.month_first]
    closer = by_day and by_month and max(by_month) - min(by_month) < max(by_day) - min(by_day)
    return "month-first" if closer else "day-first"
