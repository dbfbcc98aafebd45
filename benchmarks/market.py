"""The market's speed on both runtimes, beside bare Ray; and what faults and size cost.

Usage: python benchmarks/market.py DATA [SUITE ...]

throughput  A2 on mk01 and mk10: worlds, the cost over bare Ray calls, placements per second in-process
startup     3 nodes, beside a bare Ray with 3 actors that import Numba; each in a fresh process
kills       100 SIGKILLs from outside in one run; the cost of a recovery; the cost of checkpoints
size        64 nodes as 64 actors; 4,096 nodes and 10,000 jobs on 4 actors
"""

import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
from suites import new_parser, run_suites

import bidspan
from bidspan.coordinator.runtime.ray_baseline import bare_round_seconds

BARE_START = """
import time; began = time.perf_counter()
import ray, bidspan
with bidspan.ray_session():
    @ray.remote(num_cpus=0)
    class Actor:
        def load(self):
            import numba
    actors = [Actor.remote() for _ in range(3)]
    ray.get([actor.load.remote() for actor in actors], timeout=120)
    print(time.perf_counter() - began)
"""
OUR_START = """
import time; began = time.perf_counter()
import bidspan
scenario, learn = bidspan.read("weiss-i1"), bidspan.learn
print(time.perf_counter() - began + learn(scenario, "a2", episodes=1).seconds.startup)
"""


def brandimarte(data: Path, name: str) -> bidspan.Scenario:
    return bidspan.read(data / "shop" / "brandimarte" / f"{name}.fjs")


def rate(result: bidspan.Result) -> float:
    return result.counts["episodes"] * result.counts["worlds"] / result.seconds.run


def throughput(settings: Namespace) -> Iterator[list[str]]:
    yield ["A2 on", "episodes/s, 1 world", "1,024 worlds", "ratio", "over bare calls", "placements/s/core"]
    for name, episodes in (("mk01", 20), ("mk10", 4)):
        scenario = brandimarte(settings.data, name)
        with bidspan.ray_session():
            runs = [bidspan.learn(scenario, "a2", episodes=episodes, worlds=worlds) for worlds in (1, 1024)]
            costs = " and ".join(f"{over_bare_calls(run):.2f}x" for run in runs)
        process = psutil.Process()
        allowed = process.cpu_affinity()
        process.cpu_affinity(allowed[:1])
        local = bidspan.learn(scenario, "a2", time_limit=2, runtime="local")
        process.cpu_affinity(allowed)
        one, many = map(rate, runs)
        placements = rate(local) * len(scenario.jobs)
        yield [name, f"{one:.1f}", f"{many:,.0f}", f"{many / one:.0f}x", costs, f"{placements:,.0f}"]


def over_bare_calls(run: bidspan.Result) -> float:
    """The run's time over that of as many empty calls, in as many rounds, to as many actors."""
    assert run.traffic is not None
    calls, rounds = run.traffic.messages + run.traffic.payment_messages, run.traffic.rounds
    return run.seconds.run / (rounds * bare_round_seconds(len(run.agents), width=calls / rounds))


def startup(_settings: Namespace) -> Iterator[list[str]]:
    def seconds(code: str) -> float:
        return float(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)

    bare, ours = map(
        statistics.median, zip(*((seconds(BARE_START), seconds(OUR_START)) for _ in range(3)), strict=True)
    )
    yield ["median of three", "bare Ray", "ratio"]
    yield [f"{ours:.2f} s", f"{bare:.2f} s", f"{ours / bare:.2f}x"]


def kills(settings: Namespace) -> Iterator[list[str]]:
    scenario = brandimarte(settings.data, "mk01")
    options = {"scheme": "a2", "worlds": 64, "actors": 3}
    with bidspan.ray_session():
        calm = bidspan.learn(scenario, episodes=10, **options)
        crashes = [f"crash:{scenario.nodes[0]}@{episode}+20" for episode in range(1, 11, 2)]
        faulty = bidspan.learn(scenario, episodes=10, faults=crashes, **options)
        start = bidspan.learn(scenario, episodes=1, **options | {"actors": 1}).seconds.startup
        cost, episode = (faulty.seconds.run - calm.seconds.run) / len(crashes), calm.seconds.run / 10
        yield ["measure", "value"]
        yield ["a recovery; starting an actor; an episode", f"{cost:.2f} s; {start:.2f} s; {episode:.2f} s"]
        hunted = hunt(scenario, 100, options)
    local = bidspan.learn(scenario, episodes=len(hunted.curve), runtime="local", **options | {"actors": 1})
    same = (hunted.schedule, hunted.curve, hunted.learning) == (local.schedule, local.curve, local.learning)
    yield [f"result unchanged by {len(hunted.faults)} lost actors in {len(hunted.curve)} episodes", str(same)]

    large = brandimarte(settings.data, "mk10")
    with tempfile.TemporaryDirectory() as folder:
        plain, saving = (
            bidspan.learn(large, "a2", time_limit=5, runtime="local", checkpoint=c) for c in (None, folder)
        )
    yield ["cost of checkpoints (mk10, A2, in-process)", f"{1 - rate(saving) / rate(plain):.1%}"]


def hunt(scenario: bidspan.Scenario, count: int, options: dict) -> bidspan.Result:
    """A run in which a thread kills actors at random moments, and interrupts it after the last kill."""
    chance, me = random.Random(0), psutil.Process()

    def hunter() -> None:
        killed: set[int] = set()
        while len(killed) < count:
            time.sleep(chance.uniform(0, 2.5))
            with suppress(psutil.Error, IndexError):
                victim = chance.choice(
                    [p for p in me.children(recursive=True) if p.name().startswith("ray::Bidspan")]
                )
                victim.kill()
                killed.add(victim.pid)
        time.sleep(5)
        me.terminate()

    threading.Thread(target=hunter, daemon=True).start()
    return bidspan.learn(scenario, time_limit=3600, **options)


def size(_settings: Namespace) -> Iterator[list[str]]:
    yield ["nodes", "jobs", "actors", "start-up s", "s per episode", "peak GB in all", "equals in-process"]
    for nodes, jobs, actors in ((64, 200, 64), (4096, 10_000, 4)):
        scenario = bidspan.generate("layered", jobs, nodes, heterogeneity=0, seed=1)
        peak, done = [0], threading.Event()
        watcher = threading.Thread(target=watch_memory, args=(peak, done))
        watcher.start()
        result = bidspan.learn(scenario, "a2", episodes=1, actors=actors)
        done.set()
        watcher.join()
        same = result.schedule == bidspan.learn(scenario, "a2", episodes=1, runtime="local").schedule
        seconds = f"{result.seconds.startup:.1f}", f"{result.seconds.run:.1f}"
        yield [
            f"{nodes:,}",
            f"{jobs:,}",
            f"{len(result.agents)}",
            *seconds,
            f"{peak[0] / 1e9:.2f}",
            f"{same}",
        ]


def watch_memory(peak: list[int], done: threading.Event) -> None:
    """Proportional set sizes, which count shared pages once."""
    while not done.wait(1):
        with suppress(psutil.Error):
            family = [psutil.Process(), *psutil.Process().children(recursive=True)]
            peak[0] = max(peak[0], sum(process.memory_full_info().pss for process in family))


if __name__ == "__main__":
    run_suites(new_parser(__doc__), [throughput, startup, kills, size])
