"""Compiles kernels in a second process, since Numba compiles one kernel at a time in each.

The process does some small piece of work, which leaves its kernels in the cache. Nothing depends on it: if
it fails, or the cache cannot be written, they are compiled where they are needed.
"""

import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bidspan.coordinator.runtime.resources import cores
from bidspan.scenarios.support.compiled import on_compiling

_LONGEST_WAIT_SECONDS = 120.0
_PROGRAM = """
import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
pickle.load(sys.stdin.buffer)()
"""


@contextmanager
def compiling_beside(work: Callable[[], object]) -> Iterator[None]:
    """If the block has to compile, a second process does the `work` meanwhile. The block's end awaits it."""
    compiler = SideCompiler(work)
    try:
        with on_compiling(compiler.start):
            yield
        compiler.wait()
    finally:
        compiler.stop()


class SideCompiler:
    """`work` must be something that can be pickled."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Start the process, unless it was started before or would have no core of its own."""
        if self._process is not None or cores() == 1:
            return
        with suppress(OSError), tempfile.TemporaryFile() as arguments:
            pickle.dump(sys.path, arguments)
            pickle.dump(self._work, arguments)
            arguments.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _PROGRAM],
                stdin=arguments,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )

    def wait(self) -> None:
        """Wait until the process has ended, if it was started."""
        if self._process is not None:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_LONGEST_WAIT_SECONDS)
            self.stop()

    def stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.wait()
