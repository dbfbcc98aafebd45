"""A connection to Ray: an embedded one that is private and silent, or a running cluster."""

import logging
import os
import secrets
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
from ray._private import ray_constants, worker
from ray._raylet import AuthenticationTokenLoader

from bidspan.coordinator.interrupts import handlers_kept
from bidspan.scenarios.errors import InputError, RunError

JOIN_SECONDS = 20.0
_LONGEST_FOLDER = 40  # Ray puts sockets below it, and a socket's path has at most 107 bytes.
_PREFIX = "bidspan-ray-"
_QUIET = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
_state = threading.Condition()
_guests = 0


@contextmanager
def ray_session(address: str | None = None) -> Iterator[None]:
    """Keep Ray available: the cluster at `address`, or else a private one on this machine.

    Runs inside the block share it, and save its start-up. A Ray that is already initialised is used as it is,
    and is not shut down.
    """
    global _guests
    with ExitStack() as stack:
        with _state:
            if ray.is_initialized():
                _guests += 1
                stack.callback(_leave)
            else:
                stack.enter_context(_embedded() if address is None else _joined(address))
                stack.callback(_await_guests)
        yield


def _leave() -> None:
    global _guests
    with _state:
        _guests -= 1
        _state.notify_all()


def _await_guests() -> None:
    """Runs on other threads may still use the Ray that this one started."""
    with _state:
        _state.wait_for(lambda: not _guests)


def private_environment(folder: Path) -> dict[str, str]:
    """The variables under which a Ray head on this machine uses loopback only, and reports to nobody.

    A head asks cloud metadata addresses which cloud it is on, unless its home holds a cluster configuration.
    The user's packages and Numba's cache stay where the real home has them.
    """
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    return _QUIET | {
        "HOME": str(folder),
        "PYTHONUSERBASE": site.getuserbase(),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"),
        "RAY_TMPDIR": str(folder),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_worker_niceness": "0",  # At Ray's 15, any other busy program starves the actors.
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


@contextmanager
def _embedded() -> Iterator[None]:
    with ExitStack() as stack:
        folder = stack.enter_context(_private_folder())
        stack.callback(_end_processes, folder)
        variables = private_environment(folder)
        home = variables.pop("HOME")
        stack.enter_context(_environment(variables))
        stack.enter_context(patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False))
        with _environment({"HOME": home}):
            stack.enter_context(_connected(address="local", include_dashboard=False, _temp_dir=str(folder)))
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    _knock(address)
    with _environment(_QUIET), _connected(address=address):
        yield


@contextmanager
def _connected(**where: object) -> Iterator[None]:
    # Ray reads these once, at its import, which may have come before the variables were set.
    AuthenticationTokenLoader.instance().reset_cache()
    try:
        with handlers_kept(), patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            try:
                ray.init(logging_level=logging.CRITICAL, log_to_driver=False, **where)  # type: ignore[arg-type]
            except Exception as error:
                raise RunError(f"could not start on Ray: {str(error).strip().splitlines()[0]}") from error
        with patch.object(worker, "_worker_logs_enabled", False):  # Else Ray announces each lost actor.
            yield
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Find a wrong address or token at once: `ray.init` would retry for minutes, or end the process."""
    host, _, port = address.rpartition(":")
    if address != "auto":
        if not (host and port.isdecimal() and int(port) < 65536) or "//" in host:
            raise InputError(f"address {address!r} is not HOST:PORT of a Ray head, such as 127.0.0.1:6379")
        try:
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        except OSError as error:
            raise RunError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error
    command = [sys.executable, "-m", "bidspan.coordinator.knock", address]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=JOIN_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise RunError(f"{address} did not answer as a Ray head within {JOIN_SECONDS:g} s") from None
    if answer.returncode:
        raise RunError(
            f"cannot join the Ray cluster at {address}: {answer.stdout.strip() or 'it is no Ray head'}"
        )


@contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})


@contextmanager
def _private_folder() -> Iterator[Path]:
    """A folder for Ray's sockets and logs, locked while in use. Those of killed runs are swept away."""
    import fcntl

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


def _end_processes(folder: Path) -> None:
    """End what outlived `ray.shutdown`, such as a stopped actor. Only this Ray's processes have its home."""
    stragglers = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.environ().get("HOME") == str(folder):
                process.kill()
                stragglers.append(process)
    psutil.wait_procs(stragglers, timeout=0.5)
