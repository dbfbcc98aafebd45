"""What an episode costs on Ray, as a sum of a few terms with fitted prices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bidspan.studies.statistics import Row

TERMS = {
    "round": "jobs",
    "call": "jobs * actors",
    "award": "jobs * worlds",
    "bid": "jobs * worlds * nodes / min(actors, cores)",
    "payment message": "jobs * (actors - 1) * min(actors, worlds)",
}
"""Each term, and how many of it an episode is taken to have."""


class Size(NamedTuple):
    nodes: int
    actors: int
    worlds: int
    jobs: int

    @classmethod
    def of(cls, row: Row) -> "Size":
        return cls(*(row[name] for name in cls._fields))


class CostModel(NamedTuple):
    """The seconds that one of each of `TERMS` costs."""

    prices: dict[str, float]

    def seconds_per_episode(self, size: Size, cores: int) -> float:
        return float(np.dot(list(self.prices.values()), _amounts(size, cores)))


def fit(points: Sequence[Row], cores: int) -> CostModel | None:
    """The non-negative prices with the least squared relative error; None with no more sizes than terms."""
    from scipy.optimize import nnls

    measured = {Size.of(point): 1 / point["episodes_per_second"] for point in points}
    if len(measured) <= len(TERMS):
        return None
    shares = np.array([_amounts(size, cores) for size in measured]) / np.array([*measured.values()])[:, None]
    scale = np.maximum(shares.max(axis=0), 1)
    prices = nnls(shares / scale, np.ones(len(shares)))[0] / scale
    return CostModel(dict(zip(TERMS, prices.tolist(), strict=True)))


def _amounts(size: Size, cores: int) -> list[float]:
    nodes, actors, worlds, jobs = size
    bids = jobs * worlds * nodes / min(actors, cores)
    return [jobs, jobs * actors, jobs * worlds, bids, jobs * (actors - 1) * min(actors, worlds)]
