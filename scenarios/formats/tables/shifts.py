"""Step 3 for working hours: from the ways in which tables give them to the model's shifts."""

import re
from datetime import datetime

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.tables.mapped import MappedTable
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Role
from bidspan.scenarios.model.dates import Clock
from bidspan.scenarios.model.form_writer import Entry

_OF_ONE_SHIFT = (Role.SHIFTS, Role.DAYS, Role.FROM, Role.TO)
OF_CALENDARS = (*_OF_ONE_SHIFT, Role.WEEKDAY)
_DAY_OFF = ("closed", "off", "no", "0")
_TWELVE_HOUR_TIME = re.compile(r"(\d\d?)(?::(\d\d))?\s*([ap])\.?m\b\.?", re.I)


def read_shifts(text: str, place: str, notes: Notes) -> list[str]:
    """The shifts in a cell, in the model's spelling. `place` is for the message about a wrong one."""
    plain = re.sub(r"(?<=\d:\d\d):00", "", text.replace("1 day, 0:", "24:"))  # From Excel's time cells.
    plain = re.sub(r"(?i)\s+(to|until|through)\s+", "-", plain)
    plain = re.sub(r"(?i)\bweekdays\b", "Mon-Fri", plain).replace("24/7", "00:00-24:00")
    if re.search(r"(?i)(?<![\d:])\d\d?(:\d\d)?\s*-\s*[\d:]+\s*[ap]\.?m", plain) is None:  # 1-5pm is in doubt.
        plain = _TWELVE_HOUR_TIME.sub(_in_24_hours, plain)
    shifts = [shift.strip() for shift in re.split("[;\n]", plain) if shift.strip()]
    try:
        Clock(datetime(2001, 1, 1), "minutes").hours(shifts or [""])
    except InputError as error:
        notes.add(f"{place}: {error}")
    return shifts


def _in_24_hours(time: re.Match[str]) -> str:
    """From 3:30 pm to 15:30."""
    hour = int(time[1]) % 12 + (12 if time[3] in "pP" else 0)
    return f"{hour:02}:{time[2] or '00'}"


def add_shifts(table: MappedTable, owners: list[list[Entry]], notes: Notes) -> None:
    """`owners` has, for each row, the entries that get its shifts."""
    cells = zip(*(_cells(table, role) for role in _OF_ONE_SHIFT), strict=True)
    for row, (hours, days, begin, end) in enumerate(cells):
        if text := f"{days} {f'{begin}-{end}' if begin or end else hours}".strip():
            _give(owners[row], read_shifts(text, table.filled(*_OF_ONE_SHIFT)[-1].place(row), notes))
    for column in table.filled(Role.WEEKDAY):
        day = column.title.rstrip(".")
        for row, cell in enumerate(column.names()):
            if cell and cell.casefold() in _DAY_OFF:
                # An owner with only days off gets an empty list, which is refused. No list would mean always.
                _give(owners[row], [])
            elif cell:
                text = "; ".join(f"{day} {hours.strip()}" for hours in re.split("[;\n]", cell))
                _give(owners[row], read_shifts(text, column.place(row), notes))


def _give(owners: list[Entry], shifts: list[str]) -> None:
    for owner in owners:
        owner.setdefault("shifts", []).extend(shifts)


def _cells(table: MappedTable, role: Role) -> list[str]:
    column = table.get(role)
    return [name or "" for name in column.names()] if column else [""] * len(table.rows)


def ask_about_extra_days(usual: list[str], owners: list[Entry], notes: Notes) -> None:
    """Someone whose only row is for Saturday most likely works the usual week too."""
    usual_days = _weekdays(usual)
    for owner in owners:
        if "shifts" not in owner or _weekdays(owner["shifts"]) & usual_days:
            continue
        choices = {"extra-shifts": "they add to the usual week", "only-shifts": "they replace the usual week"}
        text = f"{owner['id']!r} has shifts only on days on which the plant has none."
        if notes.choose(text, choices) == "extra-shifts":
            owner["shifts"] = usual + owner["shifts"]


def _weekdays(shifts: list[str]) -> set[int]:
    """The days on which the shifts open, from 0 for Monday."""
    from_monday = Clock(datetime(2001, 1, 1), "days")
    days: set[int] = set()
    for shift in shifts:
        for begin, end in from_monday.hours([shift]).tolist():
            days.add(int(begin))
            days.update(day % 7 for day in range(int(begin), int(end)))  # Whole days form one stretch.
    return days
