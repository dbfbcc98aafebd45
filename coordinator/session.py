"""A connection to Ray: an embedded one that is private and silent, or a running cluster."""

import logging
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from unittest.mock import patch

import ray
from ray._private import ray_constants, worker
from ray._raylet import AuthenticationTokenLoader

from bidspan.coordinator.interrupts import handlers_kept
from bidspan.coordinator.privacy import NO_UPLOAD, end_processes, private_environment, private_folder
from bidspan.scenarios.errors import InputError, RunError

JOIN_SECONDS = 20.0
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


@contextmanager
def _embedded() -> Iterator[None]:
    with ExitStack() as stack:
        folder = stack.enter_context(private_folder())
        stack.callback(end_processes, folder)
        variables = private_environment(folder)
        home = variables.pop("HOME")
        stack.enter_context(_environment(variables))
        stack.enter_context(_loopback_only())
        with _environment({"HOME": home}):
            stack.enter_context(_connected(address="local", include_dashboard=False, _temp_dir=str(folder)))
        yield


@contextmanager
def _joined(address: str) -> Iterator[None]:
    with (
        _loopback_only() if _knock(address) else nullcontext(),
        _environment(NO_UPLOAD),
        _connected(address=address),
    ):
        yield


@contextmanager
def _loopback_only() -> Iterator[None]:
    """Stop Ray from replacing 127.0.0.1 by this machine's outside address."""
    with (
        _environment({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}),
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        yield


@contextmanager
def _connected(**where: object) -> Iterator[None]:
    # Ray reads its token and its switches once, perhaps before the variables were set.
    AuthenticationTokenLoader.instance().reset_cache()
    with ExitStack() as stack:
        stack.enter_context(patch.object(ray_constants, "RAY_ENABLE_UV_RUN_RUNTIME_ENV", False))
        stack.enter_context(
            patch.object(worker, "_worker_logs_enabled", False)
        )  # Else it tells of each loss.
        stack.callback(ray.shutdown)
        try:
            with handlers_kept():
                ray.init(logging_level=logging.CRITICAL, log_to_driver=False, **where)
        except Exception as error:
            raise RunError(f"could not start on Ray: {error!r}") from error
        yield


def _knock(address: str) -> bool:
    """Whether the cluster lives on loopback alone. Raises for a wrong address or token, on which `ray.init`
    would retry for minutes, or end the process.
    """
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
    return answer.stdout.strip() == "loopback"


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
