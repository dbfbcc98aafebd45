import numpy as np
import pytest
from exhaustive import optimum, tiny_scenario
from support import scenario, sketch

from bidspan.scenarios.bounds import lower_bound, paths
from bidspan.scenarios.ticks import Ticks


def bound_of(problem):
    ticks = Ticks(problem)
    return ticks.bound(lower_bound(ticks.problem))


@pytest.mark.parametrize("path_work", [paths.PATH_WORK, 0])
def test_no_schedule_beats_the_bound_and_most_optima_meet_it(path_work, monkeypatch):
    monkeypatch.setattr(paths, "PATH_WORK", path_work)
    pairs = np.array([(bound_of(tiny), optimum(tiny)) for tiny in map(tiny_scenario, range(400))])
    assert np.all(pairs[:, 0] <= pairs[:, 1])
    assert np.mean(pairs[:, 0] == pairs[:, 1]) > 0.6


@pytest.mark.parametrize(
    ("jobs", "edges", "bound"),
    [
        pytest.param({}, "", 0, id="nothing"),
        pytest.param({"A": [3, 5], "B": [9, 4]}, "A>B", 7, id="critical path"),
        pytest.param({"A": 3, "B": 3, "C": 2, "D": 2, "E": 1}, "", 6, id="load, rounded up"),
        pytest.param(
            {"H": [None, 2], "A": [5, None], "B": [5, None], "T": [None, 3]},
            "H>A H>B A>T B>T",
            15,
            id="one node",
        ),
        pytest.param({"H": 4, "A": 1, "B": 1, "C": 1, "D": 1}, "H>A H>B H>C H>D", 6, id="forced idling"),
    ],
)
def test_each_kind_of_bound(jobs, edges, bound):
    assert bound_of(sketch(jobs, edges)) == bound


def test_the_load_allows_for_unequal_speeds():
    nodes = [{"id": "slow"}, {"id": "fast", "speed": 3}]
    assert bound_of(scenario({"nodes": nodes, "jobs": [{"id": f"J{j}", "time": 3} for j in range(8)]})) == 6


def test_a_path_pays_for_a_slow_node_or_for_the_transfer():
    def chain(data):
        jobs = [{"id": "A", "time": {"N1": 1, "N2": 9}}, {"id": "B", "time": {"N1": 9, "N2": 1}}]
        edges = [{"from": "A", "to": "B", "data": data}]
        return scenario({"nodes": [{"id": "N1"}, {"id": "N2"}], "jobs": jobs, "dependencies": edges})

    assert [bound_of(chain(data)) for data in (0, 3, 100)] == [2, 5, 10]


def test_a_join_pays_a_transfer_or_runs_its_inputs_in_turn():
    def join(data):
        edges = [{"from": source, "to": "C", "data": data} for source in "AB"]
        jobs = [{"id": job, "time": 4} for job in "ABC"]
        return scenario({"nodes": [{"id": "N1"}, {"id": "N2"}], "jobs": jobs, "dependencies": edges})

    assert [bound_of(join(data)) for data in (0, 1, 100)] == [8, 9, 12]
