"""Every use of a name that Ray does not publish. Check each before raising the cap on Ray's version."""

import pkgutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray

from bidspan.scenarios.errors import RunError

TESTED_VERSION = "2.61"
JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"
"""Set for a command that runs under `ray job submit`."""


def _find(name: str) -> Any:
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        raise RunError(
            f"Ray {ray.__version__} lacks {name.replace(':', '.')}, which Bidspan needs; "
            f"install the tested version with: pip install 'ray=={TESTED_VERSION}.*'"
        ) from None


@contextmanager
def _replaced(name: str, value: object) -> Iterator[None]:
    _find(name)
    with patch(name.replace(":", "."), value):
        yield


def reread_settings() -> None:
    """Ray reads its token and its `RAY_` variables once, perhaps before they were set."""
    _find("ray._raylet:Config.initialize")("")
    _find("ray._raylet:AuthenticationTokenLoader.instance")().reset_cache()


@contextmanager
def loopback_only() -> Iterator[None]:
    """Stop Ray from replacing 127.0.0.1 by this machine's outside address."""
    with _replaced("ray._private.ray_constants:ENABLE_RAY_CLUSTER", False):
        yield


@contextmanager
def quiet_driver() -> Iterator[None]:
    """Keep Ray from uploading the working folder, printing each lost actor, and taking over SIGTERM."""
    with ExitStack() as stack:
        for name, value in (
            ("ray_constants:RAY_ENABLE_UV_RUN_RUNTIME_ENV", False),
            ("ray_constants:RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
            ("worker:_worker_logs_enabled", False),
            ("utils:set_sigterm_handler", lambda _: None),
        ):
            stack.enter_context(_replaced(f"ray._private.{name}", value))
        yield


@contextmanager
def ending_by_sigkill() -> Iterator[None]:
    """Make `ray.shutdown` kill the processes that Ray started, without first waiting on SIGTERM."""
    name = "ray._private.node:Node.kill_all_processes"
    kill = _find(name)
    with _replaced(name, lambda node, **_: kill(node, check_alive=False, allow_graceful=False)):
        yield


def head_options(folder: str, memory: int) -> dict[str, object]:
    """The keywords of `ray.init` for the folder of sockets and logs, and for the memory on offer."""
    return {"_temp_dir": folder, "_memory": memory}


def head_processes() -> dict[str, subprocess.Popen[bytes]]:
    """The processes without which the Ray that this process started cannot work."""
    started = _find("ray._private.worker:_global_node.all_processes")
    return {"GCS": started["gcs_server"][0].process, "raylet": started["raylet"][0].process}


def raylet_errors() -> list[Path]:
    """The files into which this machine's raylets, and any process that dies before it is a worker, write."""
    return sorted(Path(_find("ray._private.worker:_global_node.get_logs_dir_path")()).glob("raylet*.err"))


def machine_addresses(address: str, seconds: float) -> list[str]:
    """Ask a head where its machines listen, without joining it."""
    setup = "ray._private.authentication.authentication_token_setup"
    _find(f"{setup}:ensure_token_if_auth_enabled")(create_token_if_missing=False)
    if address == "auto":
        address = _find("ray._private.services:canonicalize_bootstrap_address")(address)
    machines = _find("ray._raylet:GcsClient")(address=address).get_all_node_info(timeout=seconds)
    return [machine.node_manager_address for machine in machines.values()]
