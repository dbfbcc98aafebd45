"""Numbering the names in a file, and saying which one is unknown or repeated."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import islice, repeat
from typing import TypeAlias

import numpy as np

from bidspan.scenarios.errors import InputError
from bidspan.scenarios.support.arrays import Indices

Place: TypeAlias = Callable[[int], str]
"""Says where in the input an entry stands. It is called only to word an error."""


class Names:
    """Names of one `kind`, such as "job" or "node", numbered in order."""

    def __init__(self, names: Iterable[str], kind: str) -> None:
        self.names = tuple(names)
        self.kind = kind
        self.number = dict(zip(self.names, range(len(self.names)), strict=True))
        if len(self.number) < len(self.names):
            require_distinct(self.names, kind)

    def __len__(self) -> int:
        return len(self.names)

    def numbers(self, wanted: Sequence[str], place: Place, role: str = "") -> Indices:
        """The number of each name. Raises InputError for the first unknown one."""
        found = np.fromiter(map(self.number.get, wanted, repeat(-1)), np.int32, len(wanted))
        if found.min(initial=0) < 0:
            first = int(found.argmin())
            name = wanted[first]
            hint = suggestion(name, self.names)
            raise InputError(f"{place(first)}: unknown {role or self.kind} {name[:200]!r}{hint}")
        return found


def suggestion(name: str, known: Iterable[str]) -> str:
    """A clause that offers the nearest known name, or nothing if none is near."""
    folded = name.casefold()[:100]
    letters = set(name.casefold())
    by_folded = {other.casefold(): other for other in known}
    if folded in by_folded:
        return f"; did you mean {by_folded[folded]!r}?"
    # Close matching is slow, so among very many names it sees only those with the most similar letters.
    likely = sorted(by_folded, key=lambda other: len(letters.symmetric_difference(other)))
    nearest = get_close_matches(folded, list(islice(likely, 20_000)), n=1, cutoff=0.5)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


class Spellings:
    """Finds a listed name that was typed in another letter case, unless two listed names differ only so."""

    def __init__(self, listed: Iterable[str]) -> None:
        self._alike: dict[str, set[str]] = {}
        for name in listed:
            self._alike.setdefault(name.casefold(), set()).add(name)

    def as_listed(self, name: str) -> str:
        alike = self._alike.get(name.casefold(), set())
        return next(iter(alike)) if len(alike) == 1 else name


def free_name(*taken: Sequence[str]) -> str:
    """A name with which none of these begins, so that names made from it are free too."""
    name = "new"
    while any(other.casefold().startswith(name) for names in taken for other in names):
        name += "+"
    return name


def require_distinct(names: Sequence[str], kind: str) -> None:
    if len(set(names)) < len(names):
        name, _ = Counter(names).most_common(1)[0]
        raise InputError(f"{kind} {name!r} is listed more than once")
