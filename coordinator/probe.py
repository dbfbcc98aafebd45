"""The floor under Bidspan's costs on Ray: calls to actors that do nothing."""

import time

import ray

from bidspan.coordinator.session import ray_session

_DEADLINE = 300.0


@ray.remote(num_cpus=0, enable_task_events=False, scheduling_strategy="SPREAD")
class BareActor:
    def echo(self, message: bytes) -> bytes:
        return message


def bare_round_seconds(actors: int, address: str | None = None, rounds: int = 100) -> float:
    """The mean time of one small call to each of these many actors, awaited together."""
    with ray_session(address):
        handles = [BareActor.remote() for _ in range(actors)]  # type: ignore[attr-defined]
        try:
            for count in (10, rounds):  # The first pass warms the connections up.
                began = time.perf_counter()
                for _ in range(count):
                    ray.get([handle.echo.remote(b"bid") for handle in handles], timeout=_DEADLINE)
            return (time.perf_counter() - began) / rounds
        finally:
            for handle in handles:
                ray.kill(handle)
