"""Small cases that schedulers get wrong, put to the market and to HEFT."""

import json
import os

import pytest
from support import run_cli, scenario, sketch

import bidspan

SLOW_LINK = {
    "nodes": [{"id": "N1"}, {"id": "N2"}],
    "jobs": [{"id": "A", "time": {"N1": 1}}, {"id": "B", "time": {"N2": 1}}],
    "dependencies": [{"from": "A", "to": "B", "data": 6}],
    "links": [{"between": ["N1", "N2"], "speed": 2}],
}
TWO_HOPS = SLOW_LINK | {
    "nodes": [{"id": "N1"}, {"id": "hub"}, {"id": "N2"}],
    "links": [{"between": ["N1", "hub"], "speed": 2}, {"between": ["hub", "N2"], "speed": 3}],
}
CASES = {
    "idle gaps": (sketch({"A": [None, 4], "B": [4, None], "C": [3, None]}, "A>B"), 8),
    "link speed": (scenario(SLOW_LINK), 5),
    "routes": (scenario(TWO_HOPS), 7),
    "release": (scenario({"nodes": [{"id": "N"}], "jobs": [{"id": "A", "time": 1, "release": 2.5}]}), 3.5),
    "zero-length work": (sketch({"A": 2, "Z": 0, "B": 3}, "A>Z Z>B", nodes=1), 5),
    "all times zero": (sketch({"A": 0, "Z": 0, "B": 0}, "A>Z Z>B", nodes=1), 0),
    "zero inside another": (
        sketch({"L": [10, None], "A": [None, 4], "Z": [0, None], "B": [None, 6]}, "A>Z Z>B"),
        14,
    ),
    "sources and sinks": (sketch({"D": 3, "E": 2, "B": 1, "A": 3, "C": 1}, "A>B C>D", nodes=3), 4),
    "no jobs": (sketch({}), 0),
    "float residue": (
        sketch({"X": [None, 0.3], "Y": [1, None], "A": [0.1, None], "B": [0.2, None]}, "X>Y A>B"),
        1.3,
    ),
    "decimals": (sketch(dict.fromkeys("ABC", 0.4), nodes=1), 1.2),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("scheme", ["critical", "a1", "a2"])
@pytest.mark.parametrize("actors", [1, 2])
def test_the_market(case, scheme, actors):
    problem, optimum = CASES[case]
    result = bidspan.learn(problem, scheme, episodes=5, runtime="local", actors=actors)
    # Weiss's nodes never wait for a job, so L starts at once and Z can only follow it.
    expected = 16 if case == "zero inside another" and scheme != "critical" else optimum
    assert result.makespan == expected and len(result.schedule) == len(problem.jobs)


@pytest.mark.parametrize(
    "case", ["idle gaps", "link speed", "routes", "float residue", "no jobs", "all times zero"]
)
def test_heft(case):
    assert bidspan.baseline(CASES[case][0], "heft").makespan == CASES[case][1]


def test_a_seven_is_never_called_optimal():
    problem = sketch({"A": 3, "B": 3, "C": 2, "D": 2, "E": 2})
    heft, learned = bidspan.baseline(problem, "heft"), bidspan.learn(problem, runtime="local")
    assert (heft.makespan, heft.optimal, learned.makespan, learned.optimal) == (7, False, 6, True)


@pytest.mark.parametrize("scheme", ["critical", "a2"])
def test_a_chain_of_5000_jobs(scheme):
    chain = sketch(dict.fromkeys(map(str, range(5000)), 1), " ".join(f"{j}>{j + 1}" for j in range(4999)))
    assert bidspan.learn(chain, scheme, episodes=2, worlds=2, runtime="local").makespan == 5000


def test_a_time_limit_of_zero_gives_the_first_episode():
    problem = bidspan.generate("layered", jobs=2000, nodes=16, seed=1)
    result = bidspan.learn(problem, time_limit=0, runtime="local")
    assert len(result.curve) == 1 and result.stopped == "time" and bidspan.check(problem, result) == []


def test_a_seed_repeats_whatever_the_hash_seed(tmp_path):
    (path := tmp_path / "six.csv").write_text(
        "job,after,N1,N2\n" + "".join(f"{job},,1,1\n" for job in "abcdef")
    )
    arguments = "learn", path, "--scheme", "a2", "--runtime", "local", "--seed", 0, "--json"
    outputs = [run_cli(*arguments, env=os.environ | {"PYTHONHASHSEED": value}).stdout for value in "012"]
    assert len({json.dumps(json.loads(output)["schedule"]) for output in outputs}) == 1


def test_times_that_share_no_unit_are_reported_as_they_are():
    result = bidspan.learn(sketch({"A": 2**0.5, "B": 3**0.5, "C": 1e-7}, "A>B B>C", nodes=1), runtime="local")
    assert result.makespan == 2**0.5 + 3**0.5 + 1e-7 and result.optimal
