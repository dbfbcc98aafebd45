"""Scenarios from NetworkX graphs and NumPy matrices."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from support import random_scenario, sketch

from bidspan import InputError, Scenario


def graph(**times):
    result = nx.DiGraph()
    result.add_nodes_from((job, {"time": time}) for job, time in times.items())
    result.add_edge("A", "B")
    return result


EXPECTED = sketch({"A": [4, None], "B": [3, 1.5]}, "A>B").fingerprint


def test_a_graph_round_trip_loses_nothing():
    for original in map(random_scenario, range(20)):
        assert Scenario.from_networkx(original.to_networkx()).fingerprint == original.fingerprint


def test_times_by_node_imply_the_nodes():
    by_name = graph(A={"N1": np.int64(4)}, B={"N1": 3, "N2": np.float64(1.5)})
    in_turn = graph(A=[4, None], B=np.array([3, 1.5]))
    assert {Scenario.from_networkx(g).fingerprint for g in (by_name, in_turn)} == {EXPECTED}


def test_weights_stand_in_and_a_graph_is_a_platform():
    jobs = nx.DiGraph()
    jobs.add_nodes_from([0, 1], weight=6)
    jobs.add_edge(0, 1, weight=2)
    platform = nx.path_graph(3)
    platform.nodes[2]["speed"], platform.edges[0, 1]["speed"] = 3, 2
    scenario = Scenario.from_networkx(jobs, platform)
    assert scenario.all_times().time.tolist() == [6, 6, 2] * 2
    assert (scenario.dependencies.data.tolist(), scenario.pace[0, 2]) == ([2], 1.5)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (graph(A=1, B=1).to_undirected(), "directed graph"),
        (graph(A=1), "job 'B' has no attribute 'time'"),
        (graph(A=1, B=1), "pass nodes=4"),
        (graph(A=[1, 2], B=[1]), "job 'B' has 1 times for 2 nodes"),
        (graph(A=[1, 2], B=float("nan")), "job 'B' is not a number"),
    ],
)
def test_bad_graphs(given, message):
    with pytest.raises(InputError, match=message):
        Scenario.from_networkx(given)


TIMES = np.array([[4, np.nan], [3, 1.5]])
EDGE = np.array([[False, True], [False, False]])


@pytest.mark.parametrize(
    "dependencies", [[(0, 1)], [("A", "B", 0)], np.array([[0, 1]]), EDGE, csr_array(EDGE)]
)
@pytest.mark.parametrize("times", [TIMES, [[4, np.inf], [3, 1.5]], np.ma.masked_equal([[4, 0], [3, 1.5]], 0)])
def test_matrices(times, dependencies):
    assert Scenario.from_matrix(times, dependencies, jobs=["A", "B"]).fingerprint == EXPECTED


def test_a_data_frame_brings_its_names():
    frame = pd.DataFrame(TIMES, ["A", "B"], ["N1", "N2"])
    assert Scenario.from_matrix(frame, [("A", "B")]).fingerprint == EXPECTED


def test_work_data_and_bandwidth_as_arrays():
    work, speeds = np.array([2.0, 4]), [[np.inf, 2, 0], [2, 0, 1], [0, 1, 0]]
    scenario = Scenario.from_matrix(work, EDGE * 6, nodes=[1, 1, 2], bandwidth=speeds, release=[0, 1])
    work[0] = 99
    assert scenario.all_times().time.tolist() == [2, 2, 1, 4, 4, 2]
    assert (scenario.dependencies.data[0], scenario.pace[0, 2], scenario.release[1]) == (6, 1.5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"times": [[1, 2], [3]]}, "rows of one length"),
        ({"times": [[np.nan, np.inf]]}, "no node can run job 'J1'"),
        ({"times": [1, np.nan], "nodes": 2}, "job 'J2'"),
        ({"dependencies": [(0, 2)]}, "names row 2"),
        ({"dependencies": [0, 1]}, "tuples"),
        ({"jobs": ["A"]}, "2 names"),
        ({"release": [1]}, "shape"),
        ({"bandwidth": [[0, 1], [2, 0]]}, "twice, with 1 and 2"),
        ({"bandwidth": np.zeros((2, 2))}, "no route"),
    ],
)
def test_bad_matrices(options, message):
    with pytest.raises(InputError, match=message):
        Scenario.from_matrix(**{"times": TIMES} | options)


@pytest.mark.parametrize(
    "dependencies", [None, [(None, 1)], [(np.nan, 1)], np.array([["a", "b"], ["c", "d"]])]
)
def test_dependencies_of_the_wrong_type_are_refused(dependencies):
    with pytest.raises(InputError, match="dependenc"):
        Scenario.from_matrix([[1], [2]], dependencies)
