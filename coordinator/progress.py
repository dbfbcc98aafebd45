"""What a running method tells its `progress` callback."""

from typing import NamedTuple


class Progress(NamedTuple):
    """The `share` of the limits that is spent, from 0 to 1; the best value of the objective; its bound.

    `origin` is the first release, from which a gap is measured.
    """

    share: float
    best: float | None = None
    bound: float | None = None
    note: str = ""
    origin: float = 0.0
    objective: str = "makespan"
