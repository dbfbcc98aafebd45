"""Numbers as people type them into tables: 1.5 or 1,5; 1,234.5 or 1.234,5."""

import re
from math import nan

import numpy as np

from bidspan.scenarios.arrays import Floats
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.formats.draft import Place

BLANKS = ("", "-", "\N{EN DASH}", "\N{EM DASH}")

# Cells are joined into one text, so that each question about them is one pass of a regular expression.
_BETWEEN = "\0"
_TWO_READINGS = re.compile(r"(?<![\d.,])[1-9]\d{0,2}[.,]\d{3}(?![\d.,eE])")
_OTHER_GROUPING = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"


def read_amounts(cells: list[str], usual_mark: str, place: Place) -> Floats:
    """The numbers in stripped cells, NaN for blanks. Raises InputError for any other, or negative, cell.

    A cell such as 1,234 has two readings. The other cells decide; failing that, it is taken as a decimal only
    if its mark is the `usual_mark` for this kind of file.
    """
    text = _BETWEEN.join(cells)
    plain = _with_decimal_points(text, usual_mark, place)
    words = cells if plain == text else plain.split(_BETWEEN)
    blank = dict.fromkeys(BLANKS, "nan")
    try:
        amounts = np.fromiter(map(float, map(blank.get, words, words)), np.float64, len(cells))
    except ValueError:
        amounts = np.array([nan if word in blank else _or_infinite(word) for word in words])
    unusable = np.isinf(amounts) | (amounts < 0)
    if any(letter in text for letter in "nN_"):  # Python's own spellings, such as nan and 1_000.
        unusable |= [re.search("[nN_]", cell) is not None for cell in cells]
    if unusable.any():
        first = int(unusable.argmax())
        cause = "negative" if -np.inf < amounts[first] < 0 else "not a number"
        raise InputError(f"{place(first)} is {cells[first][:40]!r}, which is {cause}")
    return amounts


def _or_infinite(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return np.inf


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
            f"{place(text.count(_BETWEEN, 0, match.start()))} is {match[0]!r}, which may be a decimal or "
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
