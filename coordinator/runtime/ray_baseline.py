"""The floor under Bidspan's costs on Ray: calls to actors that do nothing."""

import time

import ray

from bidspan.coordinator.runtime.session import ray_session

_DEADLINE = 300.0


@ray.remote(num_cpus=0, enable_task_events=False, scheduling_strategy="SPREAD")
class BareActor:
    def echo(self, message: bytes) -> bytes:
        return message


def bare_round_seconds(actors: int, address: str | None = None, width: float | None = None) -> float:
    """The mean time of a round of small calls, awaited together: to all actors, or `width` by turns."""
    width = width or actors
    with ray_session(address):
        handles = [BareActor.remote() for _ in range(actors)]  # type: ignore[attr-defined]
        try:
            for rounds in (actors + 10, max(100, int(1000 / width))):  # The first pass only warms up.
                began = time.perf_counter()
                for number in range(rounds):
                    turns = range(int(number * width), int((number + 1) * width))
                    ray.get([handles[turn % actors].echo.remote(b"bid") for turn in turns], timeout=_DEADLINE)
            return (time.perf_counter() - began) / rounds
        finally:
            for handle in handles:
                ray.kill(handle)
