"""`learn` in-process: the critical scheme, membership, checkpoints, the trace and bad settings."""

import json
import statistics

import numpy as np
import pytest
from support import random_scenario, sketch

import bidspan
from bidspan.coordinator.market import placement
from bidspan.protocols.faults import Fault, parse_fault

SHOP = bidspan.generate("shop", jobs=100, nodes=8, seed=3)
ENDLESS = {"stop_at_bound": False}


def learn(problem, scheme="critical", **options):
    return bidspan.learn(problem, scheme, runtime="local", **options)


def outcome(result):
    return result.schedule, result.curve, result.learning, result.periods, result.disruptions


@pytest.mark.parametrize("seed", range(40))
def test_the_first_episode_in_one_world_is_heft(seed):
    problem = random_scenario(seed, jobs=30, nodes=1 + seed % 5)
    assert (
        learn(problem, episodes=1, worlds=1, seed=seed).schedule == bidspan.baseline(problem, "heft").schedule
    )


def test_without_updates_the_same_episodes_are_clearly_worse():
    learned, frozen = (learn(SHOP, episodes=400, settings=ENDLESS | {"updates": on}) for on in (True, False))
    late = [statistics.mean(point.best for point in result.curve[-50:]) for result in (learned, frozen)]
    assert late[0] < 0.98 * late[1] and learned.makespan < 0.98 * frozen.makespan


def test_neither_threads_nor_packing_change_the_result(monkeypatch):
    expected = outcome(learn(SHOP, episodes=45, settings=ENDLESS))
    for threads in (1, 3):
        monkeypatch.setattr(placement, "cores", lambda threads=threads: threads)
        assert outcome(learn(SHOP, episodes=45, settings=ENDLESS)) == expected
    assert outcome(learn(SHOP, episodes=45, settings=ENDLESS, actors=3)) == expected


@pytest.mark.parametrize("scheme", ["critical", "a2"])
def test_several_jobs_are_awarded_per_round(monkeypatch, scheme):
    problem = SHOP if scheme == "critical" else bidspan.generate("layered", 100, 24, seed=1)
    wide = learn(problem, scheme, episodes=2, actors=8)
    monkeypatch.setattr("bidspan.coordinator.market.auction.WIDEST_ROUND", 1)
    narrow = learn(problem, scheme, episodes=2, actors=8)
    assert outcome(wide) == outcome(narrow) and wide.traffic.rounds < 0.75 * narrow.traffic.rounds


@pytest.mark.parametrize("seed", range(24))
def test_wide_rounds_award_what_single_offers_would(seed):
    """The compiled loop offers one job at a time. Random scenarios have many ties, and jobs of no length."""
    nodes = 3 + seed % 10
    problem = random_scenario(seed, 40, nodes)
    if seed % 2:
        problem = bidspan.generate("layered", 60, nodes, seed=seed)
    scheme = ["a1", "a2", "critical"][seed % 3]
    by_rounds, in_one_loop = (learn(problem, scheme, episodes=4, worlds=8, actors=n) for n in (3, 1))
    assert outcome(by_rounds) == outcome(in_one_loop)
    assert sum(agent.bids for agent in by_rounds.agents) == in_one_loop.agents[0].bids


def test_the_run_stops_in_the_episode_that_meets_the_bound():
    problem = sketch(
        {f"J{j}": time for j, time in enumerate([31, 29, 23, 18, 17, 13, 10, 7, 45, 47])}, nodes=3
    )
    for seed in range(5):
        result = learn(problem, episodes=5000, worlds=2, seed=seed)
        assert result.stopped == "bound" and result.optimal
        assert [point.best for point in result.curve].index(80) == len(result.curve) - 1
        assert outcome(result) == outcome(learn(problem, episodes=5000, worlds=2, seed=seed, actors=2))


@pytest.mark.parametrize("scheme", ["critical", "a2"])
def test_a_leaving_nodes_running_job_is_auctioned_again_and_finished_work_stands(scheme):
    problem = sketch({"A": [2, 50], "B": [4, 60], "C": [1, 1]}, "A>B B>C")
    settings = {"choice": "greedy"} if scheme == "a2" else {}
    result = learn(problem, scheme, episodes=3, worlds=1, faults=["leave:N1@2+3"], settings=settings)
    (disruption,), placed = result.disruptions, bidspan.Placement
    assert disruption.schedule == [
        placed("A", "N1", 0, 2),
        placed("B", "N2", 3, 63),
        placed("C", "N2", 63, 64),
    ]
    assert disruption.lost == [placed("B", "N1", 2, 3)] and result.faults[0].lost == "B"
    assert [(period.nodes, period.makespan) for period in result.periods] == [
        (["N1", "N2"], 7),
        (["N2"], 111),
    ]
    assert (result.makespan, result.nodes) == (111, ["N2"])


def test_a_node_joins_and_another_slows_down():
    problem = sketch(dict.fromkeys("ABCD", 2))
    result = learn(problem, episodes=6, faults=["join:N2@3", "slow:N1@5x3"])
    assert [period.makespan for period in result.periods] == [8, 4, 6]
    assert result.slowdown == {"N1": 3} and bidspan.check(problem, result) == []
    assert bidspan.check(problem, result.schedule) != []


def test_a_change_in_the_last_episode_still_gives_a_schedule_for_the_final_nodes():
    result = learn(sketch(dict.fromkeys("ABCD", 2)), episodes=2, faults=["leave:N1@2+1"])
    assert {row.node for row in result.schedule} == {"N2"}


@pytest.mark.parametrize(
    ("faults", "job"),
    [(["leave:N1@3"], "B"), (["leave:N2@2", "leave:N1@3+1"], "A")],
    ids=["one job", "every node"],
)
def test_a_job_with_no_node_left_ends_the_run_with_the_best_so_far(faults, job):
    with pytest.raises(bidspan.RunError, match=f"no node can run job '{job}'") as raised:
        learn(sketch({"A": 1, "B": [2, None]}), episodes=9, faults=faults)
    assert raised.value.result.stopped == "failed" and len(raised.value.result.schedule) == 2


def test_random_failures_are_seeded_and_change_nothing():
    first, second = (learn(SHOP, "a2", episodes=6, worlds=2, actors=3, failure_rate=2) for _ in range(2))
    assert [fault.node for fault in first.faults] == [fault.node for fault in second.faults] and len(
        first.faults
    ) > 4
    assert outcome(first) == outcome(learn(SHOP, "a2", episodes=6, worlds=2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_faults_from_a_file(encoding, tmp_path):
    (path := tmp_path / "faults.txt").write_text(
        "# the night shift\r\n\r\nCRASH:N1@2+pay\r\n slow:N2@3+1.5x2\t# worn\r\n", encoding
    )
    result = learn(bidspan.read("weiss-i1"), "a2", episodes=4, fault_file=path)
    assert [(fault.kind, fault.episode) for fault in result.faults] == [("crash", 2), ("slow", 3)]
    assert parse_fault("hang:a:b@c@7") == Fault("hang", "a:b@c", 7)


@pytest.mark.parametrize(("scheme", "first"), [("a1", 10), ("a2", 10), ("critical", 10), ("critical", 20)])
def test_a_saved_learner_goes_on_as_if_it_had_not_stopped(scheme, first, tmp_path):
    options = {"worlds": 8, "faults": ["slow:N1@4+5x2", "slow:N2@25x2"]}
    learn(SHOP, scheme, episodes=first, checkpoint=tmp_path, **options)
    resumed = learn(SHOP, scheme, episodes=30, checkpoint=tmp_path, actors=2, **options)
    assert outcome(resumed) == outcome(learn(SHOP, scheme, episodes=30, **options))
    assert [fault.episode for fault in resumed.faults] == [4, 25]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "another seed"),
        ({"worlds": 3}, "another number of worlds"),
        ({"settings": {"alpha": 2}}, "another setting"),
        ({"problem": sketch({"A": 1})}, "another scenario"),
        ({}, "damaged"),
    ],
)
def test_a_foreign_or_damaged_checkpoint_is_refused_and_left_alone(change, cause, tmp_path):
    options = {"problem": SHOP, "scheme": "a2", "episodes": 2, "worlds": 2, "checkpoint": tmp_path}
    learn(**options)
    file = tmp_path / "checkpoint.msgpack"
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= not change
    file.write_bytes(content)
    with pytest.raises(bidspan.InputError, match=cause):
        learn(**options | change)
    assert file.read_bytes() == content


def test_a_scenario_without_nodes_is_refused_unless_it_has_no_jobs_either():
    assert learn(sketch({}, nodes=0)).schedule == []
    with pytest.raises(bidspan.InputError, match="no node can run"):
        learn(sketch({"A": 1}, nodes=0))


def test_the_trace_shows_every_bid_and_payment(tmp_path):
    problem = bidspan.read("topcuoglu")
    result = learn(problem, episodes=1, worlds=1, trace=tmp_path / "trace.jsonl")
    events = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    assert [event["event"] for event in events[:50]] == ["offer", "bid", "bid", "bid", "award"] * 10
    awards = {(e["job"], e["node"], e["start"], e["finish"]) for e in events if e["event"] == "award"}
    assert awards == {(row.job, row.node, row.start, row.finish) for row in result.schedule}
    assert {e["to_job"]: e["amount"] for e in events[50:] if e["job"] == "J10"} == {"J7": 7, "J8": 7, "J9": 7}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scheme": "a3"}, "unknown scheme 'a3'"),
        ({"settings": {"gamma": 1}}, "no setting 'gamma'"),
        ({"scheme": "a1", "settings": {"alpha": "much"}}, "alpha needs a value like 1.0"),
        ({"scheme": "a1", "settings": {"choice": "best"}}, "unknown choice"),
        ({"episodes": 0}, "episodes must be at least 1"),
        ({"seed": 1.5}, "the seed must be a whole number"),
        ({"time_limit": float("nan")}, "time limit"),
        ({"worlds": 10**9}, "too many worlds"),
        ({"faults": ["crash N1"]}, "is not KIND:NODE@EPISODE"),
        ({"faults": ["crash:N7@1"]}, "the scenario's nodes are N1, N2, N3"),
        ({"faults": ["slow:N1@2"]}, "needs a factor"),
        ({"faults": ["leave:N1@2", "leave:N1@3"]}, "gone already"),
        ({"faults": ["crash:N1@9"], "episodes": 3}, "would never happen"),
        ({"address": "127.0.0.1:1"}, "leave out the local runtime"),
    ],
)
def test_bad_settings_get_one_clear_error(options, message):
    with pytest.raises(bidspan.InputError, match=message):
        learn(bidspan.read("weiss-i1"), **options)


def test_a_node_that_can_run_no_job_gets_no_host():
    problem = sketch({"A": [1, None, 2], "B": [None, None, 1]}, "A>B", nodes=3)
    result = learn(problem, episodes=3, actors=3, faults=["crash:N2@2"], settings=ENDLESS)
    assert [agent.nodes for agent in result.agents] == [["N1"], ["N3"]] and result.makespan == 2


def test_worlds_rest_in_a_long_run_alike_with_and_without_messages(monkeypatch):
    monkeypatch.setattr("bidspan.agents.node.critical.learner.BROAD_EPISODES", 5)
    options = {"episodes": 75, "worlds": 70, "settings": ENDLESS, "faults": ["slow:N1@50x2"]}
    assert outcome(learn(SHOP, **options)) == outcome(learn(SHOP, actors=3, **options))


def test_the_link_between_the_first_two_nodes_is_one_like_any_other():
    """They can run nothing, and no route needs their link."""
    form = bidspan.generate("layered", jobs=40, nodes=3, ccr=2, seed=1).to_dict()
    names = ["X", "Y", "Z", *(node["id"] for node in form["nodes"])]

    def curve(slow):
        pairs = [[a, b] for i, a in enumerate(names) for b in names[:i]]
        links = [{"between": pair, "speed": 0.01 if set(pair) == slow else 1} for pair in pairs]
        changed = {key: form[key] for key in ("jobs", "dependencies")}
        changed |= {"nodes": [{"id": name} for name in names], "links": links}
        return learn(bidspan.Scenario.from_dict(changed), episodes=30, worlds=4, settings=ENDLESS).curve

    assert curve({"X", "Y"}) == curve({"Y", "Z"})


def test_the_estimates_end_with_the_last_episode(tmp_path):
    class Counting(bidspan.Scheme):
        def update(self, runs, received):
            return runs.estimate + 1

    learning = learn(sketch({"A": 1}), Counting, episodes=57, checkpoint=tmp_path).learning
    assert (learning.episodes[-2:], learning.estimates[-2:]) == ([40, 57], [[40], [57]])
    assert learn(sketch({"A": 1}), Counting, episodes=57, checkpoint=tmp_path).learning == learning
    resumed = learn(sketch({"A": 1}), Counting, episodes=63, checkpoint=tmp_path).learning
    assert resumed.episodes[-3:] == [40, 60, 63]


def test_the_last_estimates_are_those_of_the_episode_that_met_the_bound():
    """The compiled loop plays several episodes at once, and may meet the bound in the first of them."""
    times = [131, 229, 123, 118, 97, 113, 110, 87, 145, 147, 61, 53]
    problem, lengths = sketch({f"J{j}": time for j, time in enumerate(times)}), []
    for seed in range(3):
        result = learn(problem, episodes=5000, worlds=1, seed=seed)
        assert result.learning.episodes[-1] == len(result.curve)
        assert outcome(result) == outcome(learn(problem, episodes=5000, worlds=1, seed=seed, actors=2))
        lengths += [len(result.curve)] if result.stopped == "bound" else []
    assert any(length > 40 and length % 4 for length in lengths)


def test_a_run_with_numpys_numbers_can_be_saved(tmp_path):
    two = np.int64(2)
    learn(SHOP, "a2", episodes=two, worlds=two, seed=two, checkpoint=tmp_path / "run", out=tmp_path / "out")
    saved = bidspan.load_result(tmp_path / "out")
    assert (saved.seed, saved.counts["worlds"], len(saved.curve)) == (2, 2, 2)
