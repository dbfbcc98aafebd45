"""What an episode costs on Ray: so many rounds, messages, bytes and bids, each at a fitted price.

The counts are fitted to the sizes apart from the prices, because counts carry no timing noise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bidspan.studies.statistics import Row

GROWTH = {
    "rounds": ("1", "jobs"),
    "messages": ("actors", "jobs x actors", "pairs of actors"),
    "bytes": ("jobs x actors", "jobs x worlds", "jobs x worlds x actors"),
    "bids": ("jobs x worlds x nodes / busy cores",),
}
"""Each count per episode, and the quantities of which it is taken to be a weighted sum."""


class Size(NamedTuple):
    nodes: int
    actors: int
    worlds: int
    jobs: int

    @classmethod
    def of(cls, row: Row) -> "Size":
        return cls(*(row[name] for name in cls._fields))


class CostModel(NamedTuple):
    """By count: the `weights` of its quantities, and the `prices` of one of it in seconds."""

    weights: dict[str, list[float]]
    prices: dict[str, float]

    def seconds_per_episode(self, size: Size, cores: int) -> float:
        return sum(
            price * float(np.dot(self.weights[count], _quantities(count, size, cores)))
            for count, price in self.prices.items()
        )

    def formula(self, count: str) -> str:
        """How many of this count an episode has, in words."""
        terms = [
            (weight, name) for weight, name in zip(self.weights[count], GROWTH[count], strict=True) if weight
        ]
        return " + ".join(
            name if weight == 1 else f"{weight:.3g} {name}".removesuffix(" 1") for weight, name in terms
        )


def fit(points: Sequence[Row], cores: int) -> CostModel | None:
    """The model with the least squared relative errors; None with no more sizes than prices."""
    measured = {Size.of(point): point for point in points}
    if len(measured) <= len(GROWTH):
        return None
    weights, counts = {}, []
    for count in GROWTH:
        quantities = np.array([_quantities(count, size, cores) for size in measured])
        if count == "bids":  # Nobody counts them, and every node bids for every job.
            weights[count], values = [1.0], quantities[:, 0]
        else:
            values = np.array([point[f"{count}_per_episode"] for point in measured.values()])
            weights[count] = _non_negative_fit(quantities, values)
        counts.append(values)
    seconds = np.array([1 / point["episodes_per_second"] for point in measured.values()])
    return CostModel(weights, dict(zip(GROWTH, _non_negative_fit(np.array(counts).T, seconds), strict=True)))


def _non_negative_fit(columns: np.ndarray, values: np.ndarray) -> list[float]:
    from scipy.optimize import nnls

    shares = columns / values[:, None]
    scale = np.where(shares.any(axis=0), shares.max(axis=0), 1)
    return (nnls(shares / scale, np.ones(len(values)))[0] / scale).tolist()


def _quantities(count: str, size: Size, cores: int) -> list[float]:
    nodes, actors, worlds, jobs = size
    amounts = {
        "1": 1,
        "jobs": jobs,
        "actors": actors,
        "jobs x actors": jobs * actors,
        # Actors pay each other directly, but no more of them have to than there are awards.
        "pairs of actors": min(actors * (actors - 1) / 2, jobs * worlds),
        "jobs x worlds": jobs * worlds,
        "jobs x worlds x actors": jobs * worlds * actors,
        "jobs x worlds x nodes / busy cores": jobs * worlds * nodes / min(actors, cores),
    }
    return [amounts[name] for name in GROWTH[count]]
