"""How long a scenario can take, and the largest tick that divides all its times, from its fields."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from bidspan.scenarios.arrays import Floats, rows
from bidspan.scenarios.data import DEFINING, ScenarioData

LONGEST = 2**50
"""No schedule without needless waiting takes more ticks, so ticks are exact as floats too."""


class Span(NamedTuple):
    """The times in a field: any of `amounts` over any of `speeds`. They delay the end by `total` at most."""

    amounts: Floats
    total: float
    speeds: Floats = np.ones(1)


def _work(scenario: ScenarioData) -> Span:
    work = scenario.work[~np.isnan(scenario.work)]
    return Span(work, work.sum() / scenario.speed.min(initial=np.inf), scenario.speed)


def _times(scenario: ScenarioData) -> Span:
    longest = np.zeros(len(scenario.jobs))
    np.maximum.at(longest, rows(scenario.times.start), scenario.times.time)
    return Span(scenario.times.time, longest.sum())


def _transfers(scenario: ScenarioData) -> Span:
    data, links = scenario.dependencies.data, scenario.links
    speeds = np.array([scenario.bandwidth]) if links is None else links.speed
    return Span(data, data.sum() * scenario.pace.max(), speeds)


_SPANS: dict[str, Callable[[ScenarioData], Span] | None] = {
    "work": _work,
    "times": _times,
    "dependencies": _transfers,
    **dict.fromkeys(("jobs", "nodes", "speed", "links", "bandwidth"), None),
    "release": None,  # Moments are given apart, counted from the origin.
}
"""Every defining field must stand here, with None if it holds no time of its own."""


def _spans(scenario: ScenarioData) -> Iterator[Span]:
    for name in DEFINING:
        if (span := _SPANS[name]) and getattr(scenario, name) is not None:
            yield span(scenario)


def horizon(scenario: ScenarioData, release: Floats) -> float:
    """How long everything takes one after another, at its slowest."""
    return float(release.max(initial=0) + sum(span.total for span in _spans(scenario)))


def exact_scale(scenario: ScenarioData, release: Floats, residue: Floats | float) -> Fraction | None:
    """The fewest ticks per unit that make every time whole, or None if that takes too many digits.

    A release may lie up to `residue` from a whole tick.
    """
    groups = [(_decimal_step(span.amounts), span.speeds) for span in _spans(scenario)]
    unit = Fraction(0)
    for step, speeds in [*groups, (_decimal_step(release, residue), np.ones(1))]:
        if step is None:
            return None
        for speed in np.unique(speeds).tolist() if step else ():
            unit = _common_step(unit, step / Fraction(str(speed)))
            if unit.denominator > LONGEST:
                return None
    return 1 / (unit or Fraction(1))


def _decimal_step(amounts: Floats, residue: Floats | float = np.inf) -> Fraction | None:
    """The largest step, of up to nine decimals, of which all amounts are whole multiples."""
    for decimals in range(10):
        scaled = amounts * 10.0**decimals
        whole = np.rint(scaled)
        if whole.max(initial=0) > LONGEST:
            break
        if np.all(np.abs(scaled - whole) <= np.minimum(4e-15 * whole, residue * 10.0**decimals)):
            return Fraction(int(np.gcd.reduce(whole.astype(np.int64))), 10**decimals)
    return None


def _common_step(a: Fraction, b: Fraction) -> Fraction:
    return Fraction(math.gcd(a.numerator, b.numerator), math.lcm(a.denominator, b.denominator))
