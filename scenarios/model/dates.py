"""Dates and weekly working hours, as numbers on a scenario's clock."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeVar
from zoneinfo import ZoneInfo

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.model.limits import MAX_LISTED_WEEKS, require_at_most
from bidspan.scenarios.model.zones import FOLLOWED_DAYS, ClockChanges, clock_changes, zone_named
from bidspan.scenarios.support.arrays import Floats, Integers

Intervals = TypeVar("Intervals", Floats, Integers)

DAY = 86_400
WEEK = 604_800
UNITS = {"milliseconds": 0.001, "seconds": 1, "minutes": 60, "hours": 3600, "days": DAY, "weeks": WEEK}
"""The seconds in each."""
_SHORT_UNITS = {
    "ms": "milliseconds",
    "s": "seconds",
    "sec": "seconds",
    "min": "minutes",
    "h": "hours",
    "d": "days",
}
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = re.compile(r"(\d\d?)(?::([0-5]\d))?\s*-\s*(\d\d?)(?::([0-5]\d))?")


class Clock(NamedTuple):
    """Time 0 is `start`, and time counts in `unit`s.

    Numbers count the time that really passes. Dates and shifts are on the wall clock, which in a `zone` may
    be put forward or back.

    >>> clock = Clock.of("2027-01-04T06:00", "minutes")
    >>> clock.moment("2027-01-05 06:30"), clock.date(90)
    (1470.0, '2027-01-04T07:30')
    >>> Clock.of("2027-03-27T06:00", "hours", "Europe/Berlin").moment("2027-03-28 06:00")
    23.0
    """

    start: datetime
    unit: str
    zone: ZoneInfo | None = None

    @staticmethod
    def of(start: str, unit: str | None, zone: str | None = None) -> "Clock":
        if unit is None:
            raise InputError('`start` needs a `unit` that says what a number means, such as "minutes"')
        clock = Clock(parse_date(start), unit_named(unit), None if zone is None else zone_named(zone))
        if zone and not 1900 < clock.start.year < 9990:
            raise InputError("with a `zone`, `start` must lie in the years 1901 to 9989")
        if zone and clock.wall(0) != clock.start:
            raise InputError(f"the start {start} does not exist in {zone}: the clocks are put forward then")
        return clock

    @property
    def week(self) -> float:
        return WEEK / UNITS[self.unit]

    @property
    def changes(self) -> ClockChanges | None:
        """Those of the wall clock, in the unit. None if it never changes."""
        if self.zone is None:
            return None
        moment, ahead = clock_changes(self.zone, self.start)
        return ClockChanges(moment / UNITS[self.unit], ahead / UNITS[self.unit]) if len(moment) > 1 else None

    @property
    def changes_end(self) -> float:
        """The moment up to which shifts follow the `changes`. After it, weeks are like the first."""
        return FOLLOWED_DAYS * DAY / UNITS[self.unit]

    def moment(self, date: str | datetime) -> float:
        """The number for a date. A day without a time means its beginning.

        A time that the wall clock shows twice means the first. One that it skips is read on the old clock.
        """
        wall = parse_date(date) if isinstance(date, str) else date
        elapsed = wall - self.start
        if self.zone:
            elapsed -= self.zone.utcoffset(wall) - self.zone.utcoffset(self.start)  # type: ignore[operator]
        return elapsed / timedelta(seconds=UNITS[self.unit])

    def deadline(self, text: str) -> float:
        """As `moment`, but a day without a time means its end."""
        if re.search(r"\d[T ]\d", text, re.I):
            return self.moment(text)
        day = parse_date(text)
        if self.zone and day.date() < datetime.max.date():
            return self.moment(day + timedelta(days=1))
        return self.moment(day) + DAY / UNITS[self.unit]

    def time_of_day(self, seconds: float, near: float, days_later: int = 0) -> float:
        """The moment at which the wall clock shows so many seconds past midnight, on the day of `near`."""
        midnight = datetime.combine(self.wall(near) or self.start, datetime.min.time())
        return self.moment(midnight + timedelta(days=days_later, seconds=seconds))

    def wall(self, moment: float) -> datetime | None:
        """A moment on the wall clock, to the millisecond; None if it lies outside the years 1 to 9999."""
        try:
            elapsed = timedelta(milliseconds=round(moment * UNITS[self.unit] * 1000))
            if self.zone is None:
                return self.start + elapsed
            in_utc = self.start.replace(tzinfo=self.zone).astimezone(UTC) + elapsed
            return in_utc.astimezone(self.zone).replace(tzinfo=None)
        except OverflowError:
            return None

    def date(self, moment: float) -> str:
        """The `wall` clock in ISO form, or empty."""
        date = self.wall(moment)
        if date is None:
            return ""
        if date.microsecond:
            return date.isoformat("T", "milliseconds")
        return date.isoformat("T", "seconds" if date.second else "minutes")

    def hours(self, shifts: Sequence[str]) -> Floats:
        """Rows of (begin, end): the unbroken stretches of work that open in the week from time 0.

        Shifts that leave no break at all give one row that lasts a week.
        """
        monday = datetime.combine(self.start.date(), datetime.min.time()) - timedelta(self.start.weekday())
        phase = (self.start - monday).total_seconds()
        opening, length = np.array([turn for text in shifts for turn in _shift(text)]).T
        opening = (opening - phase) % WEEK
        once = np.column_stack((opening, opening + length))
        # With the weeks before and after, stretches that touch across the end of the week are joined.
        stretches = merged(np.concatenate([once - WEEK, once, once + WEEK]))
        if np.diff(stretches).max() >= WEEK:
            return np.array([[0, self.week]])
        return stretches[(stretches[:, 0] >= 0) & (stretches[:, 0] < WEEK)] / UNITS[self.unit]

    def weekly(self, shifts: Sequence[str]) -> Floats | None:
        """The `hours`, or None if the shifts leave no break."""
        hours = self.hours(shifts)
        return None if np.diff(hours).max() == self.week else hours

    def stretches(self, shifts: Sequence[str], begin: float, end: float) -> Floats:
        """Rows of (begin, end) for the shifts as they fall, in every week that the given span touches."""
        require_at_most(int((end - begin) // self.week), MAX_LISTED_WEEKS, "weeks of shifts in the plan")
        weeks = np.arange(begin // self.week - 1, end // self.week + 2) * self.week
        on_wall = (weeks[:, None, None] + self.hours(shifts)).reshape(-1, 2)
        changes = self.changes
        if changes is None or self.weekly(shifts) is None:
            return on_wall
        real = np.where(on_wall < self.changes_end, changes.reaching(on_wall), on_wall)
        return merged(self.in_whole_milliseconds(real))

    def breaks(self, shifts: Sequence[str], begin: float, end: float) -> Floats:
        """Rows of (begin, end) for the time between the `stretches`."""
        return self.stretches(shifts, begin, end).ravel()[1:-1].reshape(-1, 2)

    def in_whole_milliseconds(self, moments: Floats) -> Floats:
        """So that sums which mean the same moment are the same float."""
        per_unit = UNITS[self.unit] * 1000
        return np.rint(moments * per_unit) / per_unit


def merged(intervals: Intervals) -> Intervals:
    """Rows of (begin, end) in order, with those that touch or overlap joined, and empty ones dropped."""
    begin, end = np.sort(intervals[intervals[:, 0] < intervals[:, 1]], axis=0).T
    apart = np.flatnonzero(begin[1:] > end[:-1])
    return np.column_stack((np.append(begin[:1], begin[apart + 1]), np.append(end[apart], end[-1:])))


def unit_named(text: str) -> str:
    word = text.strip().lower()
    unit = _SHORT_UNITS.get(word, word.removesuffix("s") + "s")
    if unit not in UNITS:
        raise InputError(f"unknown unit {text[:40]!r}; choose from {', '.join(UNITS)}")
    return unit


def parse_date(text: str) -> datetime:
    try:
        date = datetime.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"{text[:40]!r} is not a date such as 2027-01-04T06:00") from None
    if date.tzinfo is not None:
        raise InputError(f"{text!r} has a time zone; give dates on the wall clock, and name the `zone`")
    return date


def _shift(text: str) -> list[tuple[int, int]]:
    """Each turn of a shift as its second of the week and its length. Without days it is daily."""
    plain = re.sub("[\u2010-\u2015]", "-", text.lower())
    spans = _HOURS.findall(plain)
    days = re.sub(r"\s*-\s*", "-", _HOURS.sub(" ", plain))
    unreadable = InputError(f'the shift {text[:60]!r} is not of the form "Mon-Fri 06:00-14:00"')
    if not spans or re.search(r"\d.*[a-z]", plain):
        raise unreadable
    chosen: list[int] = []
    for run in days.replace(",", " ").replace("daily", " ").split() or ["mon-sun"]:
        ends = [_day_number(word) for word in run.split("-")]
        first = ends[0]
        last = ends[-1]
        if first is None or last is None or len(ends) > 2:
            raise unreadable
        chosen += range(first, first + (last - first) % 7 + 1)
    turns = []
    for begin_hour, begin_minute, end_hour, end_minute in spans:
        begin = int(begin_hour) * 3600 + int(begin_minute or 0) * 60
        end = int(end_hour) * 3600 + int(end_minute or 0) * 60
        if begin >= DAY or end > DAY:
            raise unreadable
        if begin == end:
            raise InputError(
                f"the shift {text!r} never opens, as it ends when it begins; all day is 00:00-24:00"
            )
        turns += [(day * DAY + begin, (end - begin) % DAY or DAY) for day in chosen]
    return turns


def _day_number(word: str) -> int | None:
    """0 for Monday, from two or more of a day's first letters."""
    for number, day in enumerate(_DAYS):
        if len(word) >= 2 and day.startswith(word):
            return number
    return None
