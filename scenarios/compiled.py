"""The decorators through which every kernel is compiled."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])
_njit: Any = numba.njit  # Its published signature lacks the options used here.


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, and returns no array.

    Reference counting is off: with tuples of arrays as arguments it costs more than the work.
    """
    compiled = _njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    with suppress(
        RuntimeError
    ):  # Neither the install nor the user's cache is writable: compile in every run.
        compiled._cache = _Cache(function)
    return cast(Function, compiled)


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it. Python cannot call it, so it compiles faster."""
    return _helper(function, forceinline=True)


def called(function: Function) -> Function:
    """Compile a helper that kernels share one copy of: LLVM optimises a large one again wherever it lands."""
    return _helper(function)


def spliced(function: Function) -> Function:
    """Put a helper's source in the place of each call, so that one which only calls others costs no level."""
    return _helper(function, inline="always")


def _helper(function: Function, **options: object) -> Function:
    bare = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, _njit(error_model="numpy", **bare, **options)(function))


class _Cache(FunctionCache):
    """Numba's cache of machine code, with two changes."""

    def __init__(self, function: Callable[..., Any]) -> None:
        """Numba watches only a kernel's own file, and would keep stale copies of callees from other files."""
        super().__init__(function)
        stamps: dict[str, tuple[int, int]] = {}
        _stamp_sources(sys.modules[function.__module__], stamps)
        self._cache_file._source_stamp = sorted(stamps.items())

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Numba would first set its whole compiler up, which is a third of an actor's start."""
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def _stamp_sources(module: ModuleType, stamps: dict[str, tuple[int, int]]) -> None:
    """Record the age and size of a module's file and of the Bidspan modules that it draws on."""
    status = Path(str(module.__file__)).stat()
    stamps[module.__name__] = (status.st_mtime_ns, status.st_size)
    for value in list(vars(module).values()):
        origin = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        if str(origin).startswith("bidspan.") and origin not in stamps:
            _stamp_sources(sys.modules[str(origin)], stamps)


def on_compiling(notify: Callable[[], object]) -> AbstractContextManager[object]:
    """Within the block, call `notify` whenever a kernel is not in the cache and has to be compiled."""

    class Listener(event.Listener):
        def on_start(self, _event: event.Event) -> None:
            notify()

        def on_end(self, _event: event.Event) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
