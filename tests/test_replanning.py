import random

import msgspec
import pytest
from support import random_scenario, run_cli, scenario, sketch

from bidspan import InputError, Placement, generate, read, solve
from bidspan.scenarios.checker import violations


def assert_replanned(problem, old, new, at, without):
    assert not violations(problem, new.schedule)
    now = {placement.job: placement for placement in new.schedule}
    for was in old.schedule:
        placed = now[was.job]
        if was.start < at - 1e-9 and not (was.node in without and was.finish > at + 1e-9):
            assert (placed.node, placed.start) == (was.node, pytest.approx(was.start, rel=1e-10))
        else:
            assert placed.start >= at
            assert placed.node not in without


@pytest.mark.parametrize("seed", range(60))
def test_the_past_stays_and_nothing_new_starts_in_it(seed):
    rng = random.Random(seed)
    problem = (
        random_scenario(seed, jobs=25)
        if seed % 3
        else generate("layered", 25, "1,3,7.1", heterogeneity=0, seed=seed)
    )
    old = solve(problem, time_limit=0)
    at = rng.choice([rng.uniform(0, 1.1 * old.makespan), rng.choice(old.schedule).start])
    without = [rng.choice(problem.nodes)] if seed % 3 == 0 else []
    new = solve(problem, iterations=1000, workers=1, start=old, at=at, without=without, prove=seed % 20 == 0)
    assert_replanned(problem, old, new, at, without)
    assert without or new.makespan <= old.makespan * (1 + 1e-10)


def test_a_running_job_is_not_delayed_even_where_that_would_pay():
    problem = sketch({"long": [10, None], "A": [1, None], "B": [None, 10]}, "A>B")
    start = [Placement("long", "N1", 0, 10), Placement("A", "N1", 10, 11), Placement("B", "N2", 11, 21)]
    assert solve(problem, start=start).makespan == 11
    assert solve(problem, start=start, at=1).makespan == 21
    proven = solve(problem, start=start, at=1, prove=True)
    assert (proven.makespan, proven.optimal) == (21, True)


def test_a_lost_node_keeps_its_finished_jobs_and_sends_their_data():
    problem = scenario(
        {
            "nodes": [{"id": "N1"}, {"id": "N2"}],
            "jobs": [{"id": "A", "time": 2}, {"id": "B", "time": 4}],
            "dependencies": [{"from": "A", "to": "B", "data": 5}],
        }
    )
    start = [Placement("A", "N1", 0, 2), Placement("B", "N1", 2, 6)]
    assert solve(problem, start=start, at=3, without="N1").schedule == [start[0], Placement("B", "N2", 7, 11)]
    assert solve(problem, start=start, at=6, without="N1").schedule == start


def test_a_start_with_float_residue_is_taken():
    problem = sketch({"A": 1, "Z": 0, "B": 1}, "A>Z Z>B", nodes=1)
    start = [
        Placement("A", "N1", 0, 1),
        Placement("Z", "N1", 1 + 1e-13, 1 + 1e-13),
        Placement("B", "N1", 1, 2),
    ]
    assert solve(problem, start=start).makespan == 2


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"at": 1, "without": ["N3"]}, "no node 'N3'"),
        ({"at": 1, "without": ["N1"]}, "job 'A' is not done by 1, and no node can run it without 'N1'"),
        ({"at": -1}, "from 0 up"),
    ],
)
def test_impossible_replanning_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        solve(sketch({"A": [2, None]}), start=[Placement("A", "N1", 0, 2)], **settings)


def test_the_command_replans(tmp_path):
    problem = read("topcuoglu")
    old, lost = solve(problem, time_limit=0), problem.nodes[1]
    (tmp_path / "result.json").write_bytes(msgspec.json.encode(old))
    run = run_cli("solve", "topcuoglu", "--start", tmp_path, "--at", 30, "--without", lost, "--json")
    assert_replanned(problem, old, msgspec.json.decode(run.stdout, type=type(old)), 30, [lost])
