"""Checks of the numbers that the API's functions take as keywords."""

from typing import Any

import numpy as np

from bidspan.scenarios.errors import InputError

MOST_SEED = 2**63 - 1
"""For the methods whose kernels take the seed as it is."""


def require_range(name: str, value: float | None, least: float, most: float = 1e15) -> None:
    if value is not None and not least <= value <= most:
        wanted = f"at least {least}" if value < least else f"a number up to {most:g}"
        raise InputError(f"{name} must be {wanted}, not {value}")


def whole_number(name: str, value: Any, least: int, most: float = 1e15) -> int:
    """The value as Python's own int. A result cannot be saved with one of NumPy's in it."""
    value = without_numpy(value)
    if not isinstance(value, int | float) or value % 1 != 0:
        raise InputError(f"{name} must be a whole number, not {value!r}")
    require_range(name, value, least, most)
    return int(value)


def optional_whole_number(name: str, value: Any, least: int, most: float = 1e15) -> int | None:
    return None if value is None else whole_number(name, value, least, most)


def without_numpy(value: Any) -> Any:
    """A NumPy number as Python's own; anything else as it is."""
    return value.item() if isinstance(value, np.generic) else value
