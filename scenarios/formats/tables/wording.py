"""Lists of titles, as messages show them and as options take them."""

import csv
import io
import shlex
from collections.abc import Sequence

_SHOWN = 30


def listed(names: Sequence[str], most: int = _SHOWN) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(repr(name) for name in names[:most]) + more


def with_noun(noun: str, names: Sequence[str]) -> str:
    return f"{noun}{'s' * (len(names) != 1)} {listed(names)}"


def flag(option: str, names: Sequence[str]) -> str:
    """The option as it can be typed into a shell."""
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(names[:_SHOWN])
    value = line.getvalue()
    # Double quotes work in Windows' shells too.
    quoted = shlex.quote(value) if set(value) & set('"$`\\!') else f'"{value}"'
    return f"--{option} {value if shlex.quote(value) == value else quoted}{',...' * (len(names) > _SHOWN)}"


def option_items(given: str | Sequence[str]) -> list[str]:
    """The inverse of `flag`."""
    if isinstance(given, str):
        given = [item for row in csv.reader(io.StringIO(given), skipinitialspace=True) for item in row]
    return [item.strip() for item in given if item.strip()]
