"""Finding the header among a sheet's first rows. Captions may stand above it."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from bidspan.scenarios.formats.tables.amounts import plain_amount
from bidspan.scenarios.formats.tables.dates import is_date
from bidspan.scenarios.formats.tables.roles import Role
from bidspan.scenarios.formats.tables.titles import meaning_of

SEARCHED_ROWS = 100
NO_HEADER = "no header row was found: a table begins with one such as job,after,N1,N2"


class HeaderRank(IntEnum):
    """What a row's titles name. The lower, the surer it is that the row heads a table of jobs."""

    JOB_AND_AFTER = 0
    AFTER = 1
    JOB = 2
    TIME_OR_ORDER = 3
    UNKNOWN_TITLES = 4


class Header(NamedTuple):
    rank: HeaderRank
    row: int


def find_header(rows: Sequence[Sequence[str]]) -> Header | None:
    """The row of the best rank, and of those the widest. With unknown titles, the first that is wide.

    A row is wide if it has over 60% as many filled cells as the fullest. Numbers and dates are hardly titles,
    except in a grid whose columns are numbered 1, 2, 3.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    wide = 0.6 * max(map(len, filled), default=0)
    found = []
    widest_header = 0
    for number, cells in enumerate(filled):
        outer = cells if len(cells) < 200 else cells[:100] + cells[-100:]  # Those between are nodes.
        values = [
            cell for cell in outer if plain_amount(cell) is not None or (cell[0].isdigit() and is_date(cell))
        ]
        row_begins = bool(rows[number]) and bool(rows[number][0].strip())  # A grid's corner is empty.
        if not cells or (values and len(cells) <= widest_header) or (cells[0] in values and row_begins):
            continue  # A job below a header, whatever words its cells hold.
        rank = _rank([meaning_of(cell).sure_role for cell in outer])
        numbered = len(values) > 1 and values == [str(count + 1) for count in range(len(values))]
        if rank < HeaderRank.UNKNOWN_TITLES:
            found.append((rank, -len(cells), number))
        elif len(cells) > wide and (numbered or not values):
            found.append((rank, 0, number))
        else:
            continue
        widest_header = max(widest_header, len(cells))
    if not found:
        return None
    rank, _, number = min(found)
    return Header(rank, number)


def _rank(roles: list[Role | None]) -> HeaderRank:
    if len(roles) < 2:
        return HeaderRank.UNKNOWN_TITLES
    if Role.JOB in roles:
        return HeaderRank.JOB_AND_AFTER if Role.AFTER in roles else HeaderRank.JOB
    if Role.AFTER in roles[1:]:
        return HeaderRank.AFTER
    if Role.TIME in roles[1:] or roles[0] in (Role.ORDER, Role.PRODUCT):
        return HeaderRank.TIME_OR_ORDER
    return HeaderRank.UNKNOWN_TITLES
