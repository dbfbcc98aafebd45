"""The Metropolis rule: a move that raises the energy is kept with the chance exp(-rise / temperature).

The searches draw the largest rise that they will accept before they evaluate a move, so that they can give it
up as soon as it exceeds that.
"""

import math

import numpy as np

from bidspan.scenarios.support.compiled import inlined

_QUANTILES = -np.log((np.arange(1024) + 0.5) / 1024)
"""Of the exponential distribution with mean 1."""


@inlined
def allowed_rise(temperature: float, draw: float) -> float:
    """`draw` is uniform between 0 and 1."""
    return -temperature * math.log(draw)


@inlined
def allowed_rise_from_bits(temperature: float, bits: int) -> float:
    """The same from the lowest ten of some random bits, for moves so cheap that a logarithm would show."""
    return temperature * _QUANTILES[bits & 1023]
