"""What keeps the deep call graph of XCS quick to compile.

LLVM optimises a function again within each compiled function that leads to it. So the large ones are never
copied, and those that only call others are no level of their own.
"""

from typing import Any, cast

import numba
import numpy as np

from bidspan.scenarios.compiled import Function

_njit: Any = numba.njit
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def constant(value: int) -> int:
    """An integer to pass between kernels. Numba would compile the callee once more for each of Python's."""
    return cast(int, np.int64(value))


def called(function: Function) -> Function:
    """Compile a helper that kernels share one copy of."""
    return cast(Function, _njit(**_OPTIONS)(function))


def spliced(function: Function) -> Function:
    """Put a helper's source in the place of each call."""
    return cast(Function, _njit(inline="always", **_OPTIONS)(function))
