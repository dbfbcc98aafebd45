"""How a worker calls one of Dask's tasks. It stands alone, so that the worker need import nothing more."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any


def call_task(task: Callable[[dict[Hashable, Any]], Any], keys: Sequence[Hashable], *inputs: Any) -> Any:
    return task(dict(zip(keys, inputs, strict=True)))
