"""The list baselines against their papers, and the timeline that they share with the agents."""

import numpy as np
import pytest
from support import random_scenario, scenario, sketch

import bidspan
from bidspan.baselines import LIST_BASELINES
from bidspan.protocols.baselines.ranks import upward_ranks
from bidspan.scenarios.ticks import Ticks


def test_the_example_of_the_heft_paper():
    problem = bidspan.read("topcuoglu")
    published_ranks = [108, 77, 80, 80, 69, 63.333, 42.667, 35.667, 44.333, 14.667]
    assert upward_ranks(Ticks(problem).problem).tolist() == pytest.approx(published_ranks, abs=1e-3)
    assert [bidspan.baseline(problem, method).makespan for method in ("heft", "cpop")] == [80, 86]


def test_peft_looks_past_the_job_at_hand():
    # A is quicker on N1, but B can run only on N2, and the data is heavy.
    trap = scenario(
        {
            "nodes": [{"id": "N1"}, {"id": "N2"}],
            "jobs": [{"id": "A", "time": {"N1": 1, "N2": 2}}, {"id": "B", "time": {"N2": 1}}],
            "dependencies": [{"from": "A", "to": "B", "data": 10}],
        }
    )
    assert [bidspan.baseline(trap, method).makespan for method in ("heft", "peft")] == [12, 3]


def test_minmin_starts_with_whatever_finishes_first():
    result = bidspan.baseline(sketch({"long": [5, 6], "short": [1, 9], "middle": [3, 3.5]}), "minmin")
    assert {row.job: (row.node, row.start) for row in result.schedule} == {
        "short": ("N1", 0),
        "middle": ("N2", 0),
        "long": ("N1", 1),
    }


def earliest_start(problem, plan, placed, job, node, time):
    """The plain way: try the moment when the data is in, and then each end of a job on the node."""
    before, pace = problem.graph.predecessors, problem.graph.pace
    ready = problem.graph.release[job]
    for edge in range(before.start[job], before.start[job + 1]):
        sender = plan.node[before.job[edge]]
        delay = (
            0
            if sender == node
            else round(before.load[edge]["data"] * (pace[0, 0] if len(pace) == 1 else pace[sender, node]))
        )
        ready = max(ready, plan.finish[before.job[edge]] + delay)
    busy = [(plan.start[other], plan.finish[other]) for other in placed if plan.node[other] == node]
    moments = sorted({ready} | {finish for _, finish in busy if finish > ready})
    return next(t for t in moments if not any(t < finish and start < t + time for start, finish in busy))


@pytest.mark.parametrize("seed", range(30))
def test_heft_agrees_with_a_plain_reference(seed):
    problem = Ticks(random_scenario(seed, jobs=60, nodes=1 + seed % 4)).problem
    plan, rank, before, placed = (
        LIST_BASELINES["heft"](problem),
        upward_ranks(problem),
        problem.graph.predecessors,
        [],
    )
    while len(placed) < problem.jobs:
        ready = [
            j
            for j in range(problem.jobs)
            if set(before.job[before.start[j] : before.start[j + 1]]) <= set(placed)
        ]
        job = min(set(ready) - set(placed), key=lambda j: (-rank[j], j))
        options = slice(*problem.options.start[job : job + 2])
        offers = zip(problem.options.node[options], problem.options.time[options], strict=True)
        best = min(
            (earliest_start(problem, plan, placed, job, node, time) + time, node) for node, time in offers
        )
        assert (plan.finish[job], plan.node[job]) == best
        placed.append(job)


@pytest.mark.parametrize("method", LIST_BASELINES)
def test_every_baseline_is_valid_on_random_scenarios(method):
    for seed in range(60):
        problem = random_scenario(seed, jobs=seed % 25, nodes=1 + seed % 5)
        result = bidspan.baseline(problem, method)
        assert bidspan.check(problem, result) == [] and result.makespan >= result.lower_bound


def test_hundreds_of_jobs_fill_four_cores_as_they_do_four_nodes():
    """They are enough for the steps of the cores' profile to be merged several times."""
    times = np.random.default_rng(0).permutation(900) + 1
    jobs = [{"id": f"J{time}", "time": time} for time in times]
    on_cores, on_nodes = (
        bidspan.baseline(bidspan.Scenario.from_dict({"nodes": nodes, "jobs": jobs}), "heft").schedule
        for nodes in ([{"id": "N", "cores": 4}], [{"id": name} for name in "ABCD"])
    )
    assert {row.job: row.start for row in on_cores} == {row.job: row.start for row in on_nodes}
