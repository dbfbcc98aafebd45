import json

import networkx as nx
import numpy as np
import pytest
from support import run_cli

from bidspan import InputError, baseline, generate
from bidspan.scenarios.generators import PLATFORMS, SHAPES


@pytest.mark.parametrize("shape", SHAPES)
def test_a_seed_repeats_and_another_differs(shape):
    first, again, other = (generate(shape, 60, seed=seed).fingerprint for seed in (0, 0, 1))
    assert first == again != other


@pytest.mark.parametrize("shape", ["layered", "fork-join", "out-tree", "in-tree", "shop"])
def test_free_shapes_have_the_jobs_asked_for(shape):
    assert all(len(generate(shape, jobs, seed=jobs).jobs) == jobs for jobs in range(1, 40))


@pytest.mark.parametrize(
    ("shape", "asked", "jobs", "edges", "longest", "sources", "sinks"),
    [
        ("gauss", 19, 14, 19, 8, 1, 1),  # The HEFT paper's figure, for a matrix of size 5.
        ("fft", 15, 15, 22, 5, 1, 4),  # Its figure for four points.
        ("cholesky", 20, 20, 30, 10, 1, 1),
        ("out-tree", 15, 15, 14, 4, 1, 8),
        ("in-tree", 15, 15, 14, 4, 8, 1),
        ("fork-join", 21, 21, 36, 5, 1, 1),
        ("shop", 25, 25, 22, 10, 3, 3),
    ],
)
def test_shapes_have_their_known_structure(shape, asked, jobs, edges, longest, sources, sinks):
    graph = generate(shape, asked).to_networkx()
    ends = [sum(not degree for _, degree in side) for side in (graph.in_degree, graph.out_degree)]
    assert (len(graph), graph.size(), len(nx.dag_longest_path(graph))) == (jobs, edges, longest)
    assert ends == [sources, sinks]


@pytest.mark.parametrize("ccr", [0, 0.01, 1, 10])
def test_the_communication_ratio_is_met(ccr):
    scenario = generate("layered", 500, ccr=ccr)
    assert scenario.dependencies.data.mean() / scenario.times.time.mean() == pytest.approx(ccr, rel=0.02)


def test_heterogeneity_spreads_a_jobs_times():
    def spread(heterogeneity):
        times = generate("layered", 200, 8, heterogeneity=heterogeneity).all_times().time.reshape(200, 8)
        return np.median(times.max(axis=1) / times.min(axis=1))

    assert spread(0) == 1 < spread(0.2) < spread(1) < 3


def test_flexibility_is_the_number_of_capable_nodes():
    scenario = generate("shop", 500, 7, flexibility=4)
    assert set(np.diff(scenario.times.start)) == {4}
    assert np.bincount(scenario.times.node).min() > 240


@pytest.mark.parametrize(
    ("platform", "links", "diameter"),
    [("ring", 16, 8), ("mesh", 24, 6), ("star", 15, 2), ("hypercube", 32, 4)],
)
def test_platforms(platform, links, diameter):
    scenario = generate("layered", 5, 16, platform=platform)
    assert (len(scenario.links.speed), scenario.pace.max()) == (links, diameter)
    assert all(np.isfinite(generate("layered", 5, n, platform=platform).pace).all() for n in range(1, 12))


@pytest.mark.parametrize(
    "bad",
    [
        {"shape": "blob"},
        {"platform": "bus"},
        {"jobs": 0},
        {"ccr": -1},
        {"heterogeneity": 3},
        {"flexibility": 0},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        generate(**{"shape": "layered"} | bad)


def test_the_command_prints_the_same_scenario_and_its_help_is_complete():
    printed = run_cli("generate", "fft", "--jobs", 40, "--nodes", "1,2,4", "--ccr", 2, "--seed", 3).stdout
    assert json.loads(printed) == generate("fft", 40, [1, 2, 4], ccr=2, seed=3).to_dict()
    usage = "".join(run_cli("generate", "--help").stdout.split())
    assert all(name in usage for name in (*SHAPES, *PLATFORMS))


def test_by_default_a_dispatching_rule_leaves_some_orders_late():
    for seed in range(3):
        orders = baseline(generate("shop", features="all", seed=seed), "atc").orders
        assert 0 < sum(order.tardiness > 0 for order in orders) < len(orders)
