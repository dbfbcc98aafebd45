"""Whether a Ray cluster can be joined. On a wrong address or token, `ray.init` would retry for minutes, or
end the process. So a subprocess asks the head first, by running this module.
"""

import socket
import subprocess
import sys

from ray.exceptions import AuthenticationError

from bidspan.coordinator.runtime.ray_internals import machine_addresses
from bidspan.scenarios.errors import InputError, RunError

JOIN_SECONDS = 20.0
_CONNECT_SECONDS = 5.0


def check_cluster(address: str) -> bool:
    """Raise unless the cluster can be joined. Returns whether all its machines listen on loopback alone."""
    if address != "auto":
        _require_listener(address)
    # Without -P, a file such as queue.py in the working folder would take the place of Python's own.
    command = [sys.executable, "-P", "-m", __name__, address]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=JOIN_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise RunError(f"{address} did not answer as a Ray head within {JOIN_SECONDS:g} s") from None
    if answer.returncode != 0:
        cause = answer.stdout.strip() or "it is no Ray head"
        raise RunError(f"cannot join the Ray cluster at {address}: {cause}")
    return answer.stdout.strip() == "loopback"


def _require_listener(address: str) -> None:
    host, _, port = address.rpartition(":")
    if not host or "//" in host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"address {address!r} is not HOST:PORT of a Ray head, such as 127.0.0.1:6379")
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=_CONNECT_SECONDS).close()
    except OSError as error:
        raise RunError(f"no Ray cluster answers at {address}: {error.strerror or error}") from error


def _ask_head(address: str) -> int:
    """Print where the cluster listens, or why it cannot be joined. Returns the exit code."""
    try:
        hosts = set(machine_addresses(address, JOIN_SECONDS / 2))
    except AuthenticationError:
        print(
            "the token is missing or wrong; set RAY_AUTH_MODE=token and RAY_AUTH_TOKEN to the cluster's, "
            "or RAY_AUTH_MODE=disabled if it has none"
        )
        return 1
    except Exception as error:
        print(str(error).strip().splitlines()[0])
        return 1
    print("loopback" if hosts <= {"127.0.0.1", "::1"} else "network")
    return 0


if __name__ == "__main__":
    sys.exit(_ask_head(sys.argv[1]))
