import contextlib
import itertools
import os
import signal
import subprocess
import time

import msgspec
import psutil
import pytest
from exhaustive import optimum, tiny_scenario
from support import BIDSPAN, random_scenario, run_cli, scenario, sketch

import bidspan
from bidspan import InputError, RunError, generate, read, solve
from bidspan.agents.broker import Broker
from bidspan.baselines import LIST_BASELINES
from bidspan.coordinator.driver import Driver
from bidspan.coordinator.runtime.local import LocalTransport
from bidspan.coordinator.runtime.transport import Lost
from bidspan.scenarios.checker import violations


@pytest.fixture(scope="module")
def shop():
    """Hard enough that no search here reaches its bound."""
    return generate("shop", jobs=200, nodes=12, flexibility=1, seed=1)


@pytest.mark.parametrize(("name", "best"), [("weiss-i1", 100), ("weiss-i3", 70), ("topcuoglu", 73)])
def test_the_papers_instances_are_solved(name, best):
    assert solve(read(name), iterations=20_000, workers=2).makespan == best


def test_tiny_problems_reach_the_optimum_of_exhaustive_search():
    for seed in range(150):
        tiny = tiny_scenario(seed)
        result = solve(tiny, iterations=20_000, workers=1)
        assert result.makespan == optimum(tiny), seed


@pytest.mark.parametrize("seed", range(40))
def test_any_model_gives_a_valid_schedule_no_worse_than_the_baselines(seed):
    problem = random_scenario(seed, jobs=40, nodes=4)
    result = solve(problem, iterations=3000, workers=1, seed=seed)
    assert not violations(problem, result.schedule)
    assert result.lower_bound <= result.makespan
    assert result.makespan <= min(bidspan.baseline(problem, name).makespan for name in LIST_BASELINES) + 1e-9


@pytest.mark.parametrize(
    ("jobs", "edges", "nodes", "best"),
    [
        ({"A": [None, 4], "B": [4, None], "C": [3, None]}, "A>B", 2, 8),
        ({"A": 3, "B": 3, "C": 2, "D": 2, "E": 2}, "", 2, 6),
        ({"A": 2, "Z": 0, "B": 3}, "A>Z Z>B", 1, 5),
        ({"A": 0, "Z": 0, "B": 0}, "A>Z Z>B", 1, 0),
        ({"L": [10, None], "A": [None, 4], "Z": [0, None], "B": [None, 6]}, "A>Z Z>B", 2, 14),
        ({"B": 1, "E": 2, "D": 3, "A": 3, "C": 1}, "A>B C>D", 3, 4),
        ({}, "", 2, 0),
        ({"X": [None, 0.3], "Y": [1, None], "A": [0.1, None], "B": [0.2, None]}, "X>Y A>B", 2, 1.3),
        ({"A": 0.4, "B": 0.4, "C": 0.4}, "", 1, 1.2),
    ],
)
def test_cases_that_schedulers_get_wrong(jobs, edges, nodes, best):
    result = solve(sketch(jobs, edges, nodes))
    assert (result.makespan, len(result.schedule)) == (best, len(jobs))
    assert result.stopped in ("bound", "stalled")


def test_link_speed_counts():
    form = {
        "nodes": [{"id": "N1"}, {"id": "N2"}],
        "jobs": [{"id": "A", "time": {"N1": 1}}, {"id": "B", "time": {"N2": 1}}],
        "dependencies": [{"from": "A", "to": "B", "data": 6}],
        "links": [{"between": ["N1", "N2"], "speed": 2}],
    }
    result = solve(scenario(form))
    assert (result.makespan, result.optimal, result.stopped) == (5, True, "bound")


def test_a_long_chain_stops_at_its_bound_without_a_move():
    names = [f"J{job}" for job in range(5000)]
    result = solve(sketch(dict.fromkeys(names, 1), " ".join(map(">".join, itertools.pairwise(names)))))
    assert (result.makespan, result.stopped, result.counts["moves"]) == (5000, "bound", 0)


def test_a_start_that_is_not_optimal_is_not_called_so():
    result = solve(sketch({"A": 3, "B": 3, "C": 2, "D": 2, "E": 2}), time_limit=0)
    assert (result.makespan, result.lower_bound, result.optimal) == (7, 6, False)


def test_a_small_problem_ends_early_and_proven():
    result = solve(read("topcuoglu"), time_limit=100)
    assert (result.stopped, result.optimal) == ("bound", True)


@pytest.mark.parametrize("limit", [0, 1])
def test_the_time_limit_is_kept(limit, monkeypatch):
    work, handle = [], Broker.handle

    def counted(broker, task):
        work.append(task.iterations + 1)
        return handle(broker, task)

    monkeypatch.setattr(Broker, "handle", counted)
    monkeypatch.setattr(Driver, "seconds", lambda _: sum(work) / 10_000)  # Only work moves this clock.
    problem = generate("layered", jobs=2000, nodes=16)
    result = solve(problem, time_limit=limit, workers=1)
    best_start = min(bidspan.baseline(problem, name).makespan for name in LIST_BASELINES)
    assert result.stopped == "time"
    assert result.makespan < best_start if limit else result.makespan == best_start
    assert sum(work) / 10_000 == pytest.approx(limit, abs=0.05)


def test_iterations_repeat_exactly_in_both_runtimes_and_after_a_kill(shop, ray_session):
    killed = []

    def kill_a_broker(progress):
        if progress.share > 0.3 and not killed:
            killed.append(_broker_processes()[-1])
            os.kill(killed[0], signal.SIGKILL)

    before = set(_broker_processes())
    local = solve(shop, iterations=20_000, workers=2, seed=3)
    remote = solve(shop, iterations=20_000, workers=2, seed=3, runtime="ray", progress=kill_a_broker)
    assert (remote.schedule, remote.curve, remote.counts) == (local.schedule, local.curve, local.counts)
    assert [(fault.kind, fault.injected) for fault in remote.faults] == [("crash", False)]
    assert len({agent.pid for agent in remote.agents} - before - {os.getpid(), *killed}) == 2
    assert solve(shop, iterations=20_000, workers=2, seed=4).schedule != local.schedule


def test_a_broker_that_is_lost_again_and_again_ends_the_run_with_the_best_so_far(shop, monkeypatch):
    def lose_all(progress):
        if progress.share > 0.5:
            monkeypatch.setattr(LocalTransport, "call", lambda *_: Lost("crash"))

    with pytest.raises(RunError, match="broker 1 was lost") as raised:
        solve(shop, iterations=2000, workers=1, progress=lose_all)
    result = raised.value.result
    assert (result.stopped, result.makespan) == ("failed", result.curve[-1].best)
    assert result.makespan < result.curve[0].best


def _broker_processes():
    """The living actors that descend from this process, the youngest last."""
    found = []
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if "BidspanAgent" in " ".join(child.cmdline()):
                found.append((child.create_time(), child.pid))
    return [pid for _, pid in sorted(found)]


def test_the_hash_seed_does_not_matter(tmp_path):
    bidspan.write(random_scenario(5, jobs=20), tmp_path / "s.json")
    arguments = ("solve", tmp_path / "s.json", "--iterations", 500, "--workers", 2, "--json")
    runs = [run_cli(*arguments, env=os.environ | {"PYTHONHASHSEED": value}) for value in "012"]
    first, *others = (msgspec.json.decode(run.stdout)["schedule"] for run in runs)
    assert others == [first, first]


def test_progress_and_the_curve_only_ever_improve(shop):
    seen = []
    result = solve(shop, iterations=5000, workers=1, progress=seen.append)
    bests = [progress.best for progress in seen]
    assert bests == sorted(bests, reverse=True) == [point.best for point in result.curve]
    assert bests[0] > bests[-1] == result.makespan
    assert (seen[-1].bound, result.stopped) == (result.lower_bound, "done")
    assert 4500 < result.counts["iterations"] < 5100


def test_a_start_or_a_checkpoint_is_never_lost(shop, tmp_path):
    first = solve(shop, iterations=5000, workers=1, checkpoint=tmp_path)
    assert solve(shop, time_limit=0).makespan > first.makespan
    assert solve(shop, time_limit=0, start=first).makespan == first.makespan
    assert solve(shop, time_limit=0, checkpoint=tmp_path).schedule == first.schedule
    with pytest.raises(InputError, match="another scenario"):
        solve(read("graph4"), checkpoint=tmp_path)


def test_ctrl_c_writes_the_best_so_far(shop, tmp_path):
    bidspan.write(shop, tmp_path / "shop.json")
    arguments = ["solve", "shop.json", "--time-limit", "600", "--json", "--checkpoint", "saved"]
    with subprocess.Popen([*BIDSPAN, *arguments], cwd=tmp_path, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (tmp_path / "saved" / "checkpoint.msgpack").exists():
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        result = msgspec.json.decode(process.communicate(timeout=60)[0], type=bidspan.Result)
    assert (process.returncode, result.stopped) == (130, "interrupted")
    assert not violations(shop, result.schedule)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"time_limit": 1, "iterations": 5}, "not both"),
        ({"time_limit": float("nan")}, "time limit"),
        ({"iterations": -1}, "iterations"),
        ({"workers": 0}, "workers"),
        ({"seed": -1}, "seed"),
        ({"runtime": "mpi"}, "unknown runtime"),
        ({"at": 3}, "give it as the start"),
        ({"start": []}, "not a valid schedule.*is missing"),
        ({"start": "nowhere.json"}, "no result at"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        solve(read("graph4"), **settings)
