"""Step 3 for single columns: their cells as numbers, shares and switches, with each mistake noted."""

import re
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from bidspan.scenarios.formats.tables.amounts import (
    BETWEEN,
    BLANKS,
    TWO_READINGS,
    checked,
    proven_marks,
    read_amounts,
)
from bidspan.scenarios.formats.tables.columns import SEPARATORS, YES_NO, Column, kind_of
from bidspan.scenarios.formats.tables.dates import read_date
from bidspan.scenarios.formats.tables.durations import read_lengths
from bidspan.scenarios.formats.tables.mapped import TableMapping
from bidspan.scenarios.formats.tables.questions import Notes
from bidspan.scenarios.formats.tables.roles import Kind, Role
from bidspan.scenarios.formats.tables.sheets import BROKEN, UNCALCULATED
from bidspan.scenarios.formats.tables.timescale import Timescale
from bidspan.scenarios.formats.tables.titles import has_word, says_not_begun
from bidspan.scenarios.formats.tables.wording import listed
from bidspan.scenarios.support.arrays import Floats

NO_LINK = {*BLANKS, "na", "none", "nil", "0"}
DONE_WORDS = {"done", "complete", "completed", "finished", "closed", "shipped", "delivered"}
DONE_WORDS |= {"cancelled", "canceled"}
_SAYS_DONE = DONE_WORDS | {word for word, is_yes in YES_NO.items() if is_yes} | set("✓✔")
_RANK_WORDS = dict.fromkeys(["rush", "urgent", "critical", "highest"], "1") | {"high": "2", "medium": "3"}
_RANK_WORDS |= {"normal": "3", "low": "4", "lowest": "5"}
_SWITCHES = YES_NO | {"1": True, "0": False}


def given(values: Floats) -> list[Any]:
    """The values as a list, with None for NaN."""
    return [None if isnan(value) else value for value in values.tolist()]


def _is_date_in(column: Column, cell: str) -> bool:
    """Among words, a date needs its year: there 1/2 may be a half."""
    if kind_of(cell) is not Kind.DATES:
        return False
    date = read_date(cell)
    return column.kind is Kind.DATES or bool(date.day_first or date.month_first)


class Values:
    """Reads columns under the file's one decimal mark, and on its one scale of time."""

    def __init__(self, mapping: TableMapping, times: list[Column], usual_mark: str, notes: Notes) -> None:
        self.notes = notes
        roles = {column: role for table in mapping.tables for column, role in table.roles.items()}
        for column, role in roles.items():
            if role not in (Role.SKIP, Role.COMMAND):
                self._report_broken(column, role)
        numeric = {
            c: role for c, role in roles.items() if Kind.PROSE not in role.holds and c.kind is not Kind.DATES
        }
        self.decimal_mark = self._decimal_mark(numeric, usual_mark)
        self.time = Timescale(mapping, times, self.decimal_mark, notes)

    def read(self, column: Column, role: Role) -> list[Any]:
        """Each cell as the JSON form holds a value of that role, or None."""
        match role:
            case Role.DUE | Role.RELEASE | Role.FIXED_START:
                return given(self.time.moments(column, end_of_day=role is Role.DUE))
            case Role.WEIGHT | Role.QUANTITY | Role.SIZE | Role.BATCH:
                return given(self.amounts(column))
            case Role.RANK:
                return given(self.weights_of_ranks(column))
            case Role.SPEED | Role.CAPACITY:
                return given(self.shares(column))
            case Role.DONE:
                return given(self.progress(column))
            case Role.CORES:
                return self.counts(column)
            case Role.ATTENDED:
                return given(self.time.durations(column))
            case Role.SKILLS:
                return [SEPARATORS.split(cell) if cell else None for cell in column.names()]
            case Role.PAUSE | Role.LOCKED | Role.UNATTENDED:
                return self.switches(column)
            case Role.TIMEOUT:
                report = self.notes.reporter(column)
                return given(
                    read_lengths(column.exact_cells(), "seconds", self.decimal_mark, report, column.unit)
                )
        return column.names()

    def _report_broken(self, column: Column, role: Role) -> None:
        if "#" in column.text or "Err:" in column.text or UNCALCULATED in column.text:
            for row in [row for row, cell in enumerate(column.cells) if BROKEN.fullmatch(cell)][:3]:
                cell = column.cells[row]
                cause = f"gives {cell!r}"
                if cell == UNCALCULATED:
                    cause = "was never calculated: open the workbook and save it"
                self.notes.wrong(column, row, f"the formula {cause}")
                if role not in (Role.JOB, Role.ORDER, Role.STEP, Role.MACHINE, Role.AFTER):
                    self.notes.broken[column] = None

    def _decimal_mark(self, columns: dict[Column, Role], usual: str) -> str:
        """The file's other numbers decide what 1,234 is. Failing that, the usual mark is a decimal one."""
        for word, mark in ("decimal-point", "."), ("decimal-comma", ","):
            if word in self.notes.assumed:
                return mark
        proven = set[str]().union(*(proven_marks(column.exact) for column in columns))
        if len(proven) == 1:
            return proven.pop()
        for column, role in columns.items():
            # Quantities are seldom fractions, so there even the usual mark is in doubt.
            all_in_doubt = proven or role is Role.QUANTITY
            suspect = [mark for mark in ".," if mark in column.exact and (all_in_doubt or mark != usual)]
            numbers = TWO_READINGS.finditer(column.exact) if suspect else iter(())
            if number := next((each for each in numbers if each[1] in suspect), None):
                return self._ask_decimal_mark(column, number)
        return usual

    def _ask_decimal_mark(self, column: Column, number: re.Match[str]) -> str:
        as_decimal = "decimal-comma" if number[1] == "," else "decimal-point"
        as_thousands = "decimal-point" if number[1] == "," else "decimal-comma"
        place = column.place(column.exact.count(BETWEEN, 0, number.start()))
        text = f"{place}: {number[0]!r} may be a decimal or thousands."
        meanings = {as_thousands: f"it is {number[0].replace(number[1], '')}", as_decimal: "it is a decimal"}
        return "." if self.notes.choose(text, meanings, column) == "decimal-point" else ","

    def amounts(self, column: Column) -> Floats:
        """NaN for blanks."""
        amounts = read_amounts(column.exact, self.decimal_mark)
        return checked(amounts, self.notes.reporter(column))[: len(column.rows)]

    def counts(self, column: Column) -> list[int | None]:
        values = self.amounts(column)
        for row in np.flatnonzero(values % 1 > 0).tolist():
            self.notes.reporter(column)(row, "is not a whole number")
        return [None if value is None else int(value) for value in given(values)]

    def shares(self, column: Column) -> Floats:
        """80% is 0.8."""
        values = self._without_percent_signs(column)
        in_percent = "%" in column.title or has_word(column.title, "percent efficiency")
        if in_percent and "%" not in column.text and np.nan_to_num(values).max() > 2:
            return values / 100
        return values / [100 if cell.endswith("%") else 1 for cell in column.cells]

    def _without_percent_signs(self, column: Column) -> Floats:
        return self.amounts(replace(column, exact=column.exact.replace("%", "")))

    def switches(self, column: Column) -> list[bool | None]:
        for row, cell in enumerate(column.cells):
            if cell not in BLANKS and cell.casefold() not in _SWITCHES:
                self.notes.reporter(column)(row, "is neither yes nor no")
        return [_SWITCHES.get(cell.casefold()) for cell in column.cells]

    def progress(self, column: Column) -> Floats:
        """From 0 to 1: from percentages, from words such as `done`, or from the dates on which jobs ended.

        Numbers without a percent sign are percentages too if any of them is above 1.
        """
        if column.kind in Kind.SHARES:
            amounts = np.nan_to_num(self._without_percent_signs(column))
            in_percent = np.array([cell.endswith("%") for cell in column.cells], bool)
            in_percent |= (amounts[~in_percent] > 1).any()
            return np.minimum(np.where(in_percent, amounts / 100, amounts), 1)
        done = {cell for cell in column.values if cell.casefold() in _SAYS_DONE or _is_date_in(column, cell)}
        if unclear := [cell for cell in column.values if cell not in done and not says_not_begun(cell)]:
            self.notes.say(f"with {listed(unclear, 5)} under {column.title!r}, all the work is still to do")
        return np.array([cell in done for cell in column.cells], float)

    def weights_of_ranks(self, column: Column) -> Floats:
        """The last rank weighs 1, the one before it 2, and so on. An empty cell is the last."""
        numbers = [_RANK_WORDS.get(cell.casefold(), cell) for cell in column.cells]
        ranks = self.amounts(column.with_cells(numbers))
        distinct = np.unique(ranks[~np.isnan(ranks)])
        last = len(distinct) + bool(np.isnan(ranks).any())
        return np.where(np.isnan(ranks), np.nan, last - np.searchsorted(distinct, ranks))
