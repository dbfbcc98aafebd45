"""Numbers as people type them into tables: 1.5 or 1,5; 1,234.5 or 1.234,5."""

import re
from decimal import Decimal
from math import inf, isnan, nan

import msgspec
import numpy as np

from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.parsed import Place

BLANKS = ("", "-", "\N{EN DASH}", "\N{EM DASH}")

BETWEEN = "\0"
"""Cells are joined into one text, so that each step on them is one pass of a library's compiled code."""

_TWO_READINGS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,eE])")
_OTHER_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


class TypedNumber(str):
    """A fraction that a workbook stores as a number, so that its point is beyond doubt."""


def without_mark(cell: str) -> str:
    """A typed 2.125 as 2125e-3, which is neither taken for thousands nor evidence about the cells of text."""
    if not isinstance(cell, TypedNumber) or not cell[0].isdigit():
        return cell
    _, digits, exponent = Decimal(cell).as_tuple()
    return f"{''.join(map(str, digits))}e{exponent}"


def plain_amount(cell: str) -> float | None:
    """The number in a single cell, with either decimal mark, or None."""
    number = _amount(cell.replace(",", "."))
    return number if abs(number) < inf else None


def read_amounts(text: str, usual_mark: str, place: Place, advice: Place) -> Floats:
    """The numbers in joined cells, NaN for blanks. Raises InputError for any other, or negative, cell.

    A cell such as 1,234 has two readings. The other cells decide; failing that, it is taken as a decimal only
    if its mark is the `usual_mark` for this kind of file.
    """
    plain = _with_decimal_points(text, usual_mark, place)
    amounts = _all_at_once(plain)
    if amounts is None:
        amounts = np.array([_amount(cell.strip()) for cell in plain.split(BETWEEN)])
    if (unusable := np.isinf(amounts) | (amounts < 0)).any():
        first = int(unusable.argmax())
        cause = "negative" if -inf < amounts[first] < 0 else "not a number"
        cell = text.split(BETWEEN)[first].strip()[:40]
        hint = "" if cell.startswith(("#", "-")) else advice(first)  # Errors and signs belong to numbers.
        raise InputError(f"{place(first)} is {cell!r}, which is {cause}{hint}")
    return amounts


def _all_at_once(text: str) -> Floats | None:
    """The usual cells make a JSON list, which parses several times faster than cells one by one."""
    if "null" in text or text.isspace():
        return None
    listed = f",{text.replace(BETWEEN, ',')},"
    for blank in (",,", ",-,") * 2:  # Twice, since neighbours share a comma.
        listed = listed.replace(blank, ",null,")
    try:
        return np.array(msgspec.json.decode(f"[{listed[1:-1]}]", type=list[float | None]), np.float64)
    except msgspec.DecodeError:
        return None


def _amount(cell: str) -> float:
    """Infinite for what is not a number, Python's own spellings nan and 1_000 included."""
    if cell in BLANKS:
        return nan
    try:
        return inf if "_" in cell or isnan(number := float(cell)) else number
    except ValueError:
        return inf


def _with_decimal_points(text: str, usual_mark: str, place: Place) -> str:
    for mark in _OTHER_GROUPING:
        text = _without_grouping(text, mark)
    present = [mark for mark in ".," if mark in text]
    if not present or present == [usual_mark] == ["."]:
        return text
    proven = [mark for mark in present if _is_decimal(text, mark)]
    if len(proven) == 1:
        text = _without_grouping(text, "," if proven == ["."] else ".")
    elif present != [usual_mark] and (match := _TWO_READINGS.search(text)):
        whole = re.sub("[.,]", "", match[0])
        raise InputError(
            f"{place(text.count(BETWEEN, 0, match.start()))} is {match[0]!r}, which may be a decimal or "
            f"thousands: write {match[0]}0 or {whole}"
        )
    return text.replace(",", ".")


def _is_decimal(text: str, mark: str) -> bool:
    """Whether some number uses this mark where it cannot separate thousands."""
    m, other = re.escape(mark), "," if mark == "." else r"\."
    signs = (
        r"(?:\d{1,2}|\d{4,})(?![\d.,])",  # 1,5 and 1,2345
        rf"(?<=\d{{4}}{m})",  # 1234,567
        rf"(?<=0{m})(?<![\d.,]0{m})",  # 0,125
        rf"(?<={other}\d{{3}}{m})",  # 1.234,567
    )
    return re.search(f"{m}(?:{'|'.join(signs)})", text) is not None


def _without_grouping(text: str, mark: str) -> str:
    m = re.escape(mark)
    return re.sub(rf"{m}(?<=\d{m})(?=\d{{3}}(?!\d))", "", text) if mark in text else text
