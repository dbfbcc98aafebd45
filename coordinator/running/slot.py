"""A node's end of one worker process, which is started anew after a timeout or a crash."""

import math
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NamedTuple

from bidspan.scenarios.errors import RunError

_LONGEST_WAIT = 86_400.0  # The system's limit is 24 days.


class Surroundings(NamedTuple):
    """What jobs inherit from the caller, the file that their guards `lock`, and the folders to write to."""

    folder: str
    environment: dict[str, str]
    path: list[str]
    lock: str
    logs: str
    results: str | None


class Slot:
    def __init__(self, node: str, surroundings: Surroundings) -> None:
        self._node, self._surroundings = node, surroundings
        self._tasks: Connection | None = None

    def open(self) -> None:
        """Start the worker, unless it is there."""
        if self._tasks is not None:
            return
        folder, environment, path, lock, *_ = self._surroundings
        (tasks, far_tasks), (self._lifeline, far_lifeline) = socket.socketpair(), socket.socketpair()
        with far_tasks, far_lifeline:
            far = far_tasks.fileno(), far_lifeline.fileno()
            code = subprocess.call(
                [sys.executable, "-P", Path(__file__).with_name("worker.py"), *map(str, far), lock],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                pass_fds=far,
                cwd=folder,
                env=environment | {"BIDSPAN_NODE": self._node},
                start_new_session=True,
            )
        if code:
            raise RunError(f"node {self._node!r} could not start a worker process (exit code {code})")
        self._tasks = Connection(tasks.detach())
        self._tasks.send(path)
        self._tasks.recv()

    def run(self, task: tuple[Any, ...], timeout: float) -> tuple[str | None, bytes | None]:
        """The error, if any, and the value. After a timeout or a crash, no process of the job is left."""
        assert self._tasks is not None
        with suppress(OSError, EOFError):
            self._tasks.send(task)
            deadline = time.monotonic() + timeout
            while timeout < math.inf and not wait([self._tasks], min(timeout, _LONGEST_WAIT)):
                if (timeout := deadline - time.monotonic()) <= 0:
                    self.close()
                    return "timeout", None
            return self._tasks.recv()
        return self.close(), None

    def interrupt(self) -> None:
        """Make the guard end everything. Any thread may call this."""
        with suppress(OSError, AttributeError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def close(self) -> str:
        """Wait until all its processes are gone, and say how the worker ended."""
        if self._tasks is None:
            return ""
        self.interrupt()
        with self._lifeline, self._tasks:
            self._tasks = None
            return self._lifeline.recv(200).decode() or "its guard was killed"
