"""Lost messages, lies and delays; and the counts of bids, wins and payments."""

import json
from collections import Counter

import pytest
from support import random_scenario, sketch

import bidspan
from bidspan.coordinator.market import hooks
from bidspan.protocols.market.weiss import A2


def local(problem, scheme="a2", **options):
    return bidspan.learn(problem, scheme, **{"runtime": "local", "episodes": 4, "worlds": 4} | options)


def counts(result):
    return [(agent.bids, agent.wins, agent.payments) for agent in result.agents]


def test_a_lie_wins_the_job_and_it_takes_its_true_time():
    result = local(sketch({"A": [2, 3]}), bidspan.Scheme("earliest"), faults=["lie:N2@2..3x0.5"])
    assert [point.mean for point in result.curve] == [2, 3, 3, 2]
    assert [(f.kind, f.node, f.episode, f.last, f.factor) for f in result.faults] == [
        ("lie", "N2", 2, 3, 0.5)
    ]


@pytest.mark.parametrize(
    ("faults", "share"),
    [
        (["N1@1..x0.2"], 0.2),
        (["N1@1x1"], 1),
        (["N1,N2@1x1"], 0),
        (["N1,N2@1x0.5"], 1 / 3),
        (["N1@1x0.5"] * 2, 0.75),
    ],
)
def test_the_second_best_wins_when_its_bid_gets_through_sooner(faults, share):
    faults = [f"drop:{fault}" for fault in faults]
    result = local(sketch({"A": [1, 2]}), bidspan.Scheme("earliest"), faults=faults, worlds=4000, episodes=1)
    assert result.curve[0].mean - 1 == pytest.approx(share, abs=0.025)


@pytest.mark.parametrize("payments", ["sum", "longest"])
@pytest.mark.parametrize(
    ("fault", "received"),
    [
        ("partition:N1,N2", [2, 1, 0, 0]),
        ("partition:N1", [0, 2, 1, 0]),
        ("drop:N2", [0, 2, 1, 0]),
        ("drop:N1", [3, 2, 1, 0]),
    ],
)
def test_a_lost_payment_counts_as_nothing(payments, fault, received):
    parts = {"payments": payments, "share": lambda _, runs: 1, "update": lambda _, runs, received: received}
    jobs = {"A": [1, None, None], "B": [None, 1, None], "C": [None, 1, None], "D": [None, None, 1]}
    faults = [f"{fault}@1" + "x1" * fault.startswith("drop")]
    result = local(sketch(jobs, "A>B B>C C>D", 3), type("Depth", (bidspan.Scheme,), parts), faults=faults)
    assert result.learning.estimates[:2] == [received, [3, 2, 1, 0]]


@pytest.mark.parametrize("scheme", ["a2", "critical"])
def test_a_delay_holds_up_replies_and_changes_nothing(monkeypatch, scheme):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

        def sleep(self, seconds):
            self.now += seconds

    monkeypatch.setattr(hooks, "time", clock := Clock())
    problem = random_scenario(4, 10)
    delayed, plain = local(problem, scheme, faults=["delay:N1@1..x0.5"]), local(problem, scheme)
    assert (delayed.schedule, delayed.curve, counts(delayed)) == (plain.schedule, plain.curve, counts(plain))
    assert clock.now == pytest.approx(
        0.5 * (delayed.traffic.rounds - 1)
    )  # Configuring is no reply to a round.


def test_the_time_limit_cuts_a_delay_short():
    result = local(sketch({"A": 1, "B": 1}), faults=["delay:N1@1..x3600"], time_limit=0.1)
    assert result.stopped == "time" and len(result.schedule) == 2


def test_a_checkpoint_knows_the_faults_that_change_results(tmp_path):
    problem, faults = random_scenario(2, 12), ["drop:N1@2..6x0.5", "partition:N0@3.."]
    local(problem, faults=faults, checkpoint=tmp_path)
    with pytest.raises(bidspan.InputError, match="another plan of drops"):
        local(problem, faults=faults[1:], checkpoint=tmp_path)
    resumed = local(problem, faults=[*faults, "delay:N1@5x0"], episodes=8, checkpoint=tmp_path)
    straight = local(problem, faults=faults, episodes=8)
    assert (resumed.curve, counts(resumed)) == (straight.curve, counts(straight))
    assert [fault.kind for fault in resumed.faults] == ["drop", "partition", "delay"]


@pytest.mark.parametrize("choice", ["faster", "earliest"])
def test_the_counts_are_those_of_the_trace(tmp_path, choice):
    result = local(random_scenario(7, 12), A2(choice), worlds=1, trace=tmp_path / "trace")
    lines = map(json.loads, (tmp_path / "trace").read_text().splitlines())
    seen = Counter((line["event"], line.get("node")) for line in lines)
    assert counts(result) == [
        tuple(seen[event, agent.nodes[0]] for event in ("bid", "award", "payment")) for agent in result.agents
    ]


def test_the_trace_marks_the_payments_that_did_not_arrive(tmp_path):
    parts = {"payments": "sum", "share": lambda _, runs: 1, "update": lambda _, runs, received: received}
    problem, scheme = sketch({"A": [1, None], "B": [None, 1]}, "A>B"), type("Depth", (bidspan.Scheme,), parts)
    result = local(problem, scheme, faults=["drop:N2@2..x0.5"], episodes=20, trace=tmp_path / "trace")
    lines = map(json.loads, (tmp_path / "trace").read_text().splitlines())
    lost = [line.get("lost", 0) for line in lines if line["event"] == "payment"]
    assert lost == [1 - received for received, _ in result.learning.estimates] and 0 < sum(lost) < 19


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("drop:N1@1..2", "chance from 0 to 1"),
        ("drop:N1@1..2x20", "chance from 0 to 1"),
        ("lie:N1@1x0", "factor above 0"),
        ("lie:N1@3..2x2", "ends before"),
        ("delay:N1@1+4x1", "whole episodes"),
        ("partition:N1@1x2", "take a factor"),
        ("partition:N1,N9@1", "names node 'N9'"),
        ("crash:N1@1..2", "take a range"),
    ],
)
def test_a_bad_fault_is_refused(fault, message):
    with pytest.raises(bidspan.InputError, match=message):
        local(sketch({"A": 1}), faults=[fault])


def test_xcs_refuses_them_by_name():
    with pytest.raises(bidspan.InputError, match="but not partition"):
        bidspan.learn(sketch({"A": 1}), "xcs", runtime="local", faults=["partition:N1@1.."])
