"""What keeps a Ray on this machine private, and leaves nothing of it behind. Does not import Ray."""

import fcntl
import os
import secrets
import shutil
import site
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

_LONGEST_FOLDER = 40  # Ray puts sockets below it, and a socket's path has at most 107 bytes.
_PREFIX = "bidspan-ray-"
NO_UPLOAD = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
"""Else, under `uv run`, Ray uploads the working folder and builds an environment for its workers."""


def private_environment(folder: Path) -> dict[str, str]:
    """The variables under which a Ray head on this machine uses loopback only, and reports to nobody.

    A head asks cloud metadata addresses which cloud it is on, unless its home holds a cluster configuration.
    The user's packages and Numba's cache stay where the real home has them.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return NO_UPLOAD | {
        "HOME": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "SPT_NOENV": "1",  # Else a process's title overwrites the HOME by which `end_processes` knows it.
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy program starves the actors.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


@contextmanager
def private_folder() -> Iterator[Path]:
    """A folder for Ray's sockets and logs, locked while in use. Those of killed runs are swept away."""
    parent = Path(tempfile.gettempdir())
    if len(os.fsencode(parent)) + len(_PREFIX) + 9 > _LONGEST_FOLDER:
        parent = Path("/tmp")
    for lock_path in parent.glob(f"{_PREFIX}*/lock"):
        with suppress(OSError), lock_path.open() as old_lock:
            fcntl.flock(old_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if old_lock.read() and lock_path.stat().st_uid == os.getuid():
                shutil.rmtree(lock_path.parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder,
        (Path(folder) / "lock").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(os.getpid(), file=lock, flush=True)  # An empty lock is one that is about to be taken.
        yield Path(folder)


def end_processes(folder: Path) -> None:
    """End what outlived `ray.shutdown`, such as a stopped actor. Only this Ray's processes have its home."""
    ended: set[psutil.Process] = set()
    while stragglers := set(_processes_of(folder)) - ended:  # One may start another just before its end.
        for process in stragglers:
            with suppress(psutil.Error):
                process.kill()
        ended |= stragglers
    deadline = time.monotonic() + 2
    for process in ended:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.005)


def _processes_of(folder: Path) -> Iterator[psutil.Process]:
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == str(folder):
                yield process
