"""Schemes that set their own prices."""

import importlib
import json
import re
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from support import random_scenario, sketch

import bidspan
from bidspan.learning.choices import choose_scheme

FILE = """from __future__ import annotations
import bidspan

def nudge(bids):
    return bids.won * (bids.makespan - bids.previous)

class Fastest(bidspan.Scheme):
    choice = "earliest"
    rate: float = 0.1
    weight = 1

    def bid(self, offers):
        return self.weight * offers.time + offers.value + offers.random

    def learn(self, bids):
        return bids.value + self.rate * nudge(bids)
"""


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "my_bids.py").write_text(FILE)
    return f"{tmp_path / 'my_bids.py'}:Fastest"


def local(problem, scheme, **options):
    return bidspan.learn(problem, scheme, **{"runtime": "local", "episodes": 3, "worlds": 4} | options)


def outcome(result):
    return (
        result.schedule,
        result.curve,
        [sum(a.bids for a in result.agents), sum(a.wins for a in result.agents)],
    )


def scheme_of(**parts):
    return type("Mine", (bidspan.Scheme,), {"choice": "earliest"} | parts)


@pytest.mark.parametrize("seed", range(12))
def test_the_built_in_prices_written_in_numpy_give_the_built_in_result(seed):
    problem, faults = random_scenario(seed, 12, 4), ["drop:N1,N2@2..x0.5"]
    for choice, bid in ("earliest", lambda _, o: o.finish.round(6)), ("uniform", lambda _, o: o.random):
        built_in = local(problem, bidspan.Scheme(choice), faults=faults)
        assert outcome(local(problem, scheme_of(choice=choice, bid=bid), faults=faults)) == outcome(built_in)


def test_learn_sees_every_bid_and_how_it_went():
    seen = []

    def learn(_, bids):
        seen.append({name: np.array(column).tolist() for name, column in bids._asdict().items()})
        return bids.value + 10 * bids.won

    scheme = scheme_of(
        bid=lambda _, o: o.time + o.value, learn=learn, payments="sum", share=lambda _, r: r.finish
    )
    local(sketch({"A": [1, 2], "B": [4, 3]}, "A>B"), scheme, worlds=1, episodes=2)
    first, second = seen
    assert (first["job"], first["node"], first["price"]) == ([0, 0, 1, 1], [0, 1, 0, 1], [1, 2, 4, 3])
    assert (first["start"], first["finish"]) == ([0, 0, 1, 1], [1, 2, 5, 4])
    assert (first["won"], first["received"]) == ([True, False, False, True], [4, 0, 0, 0])
    assert (second["value"], second["won"]) == ([10, 0, 0, 10], [False, True, True, False])
    assert (second["makespan"], second["previous"], second["episode"]) == ([6] * 4, [4] * 4, 2)


@pytest.mark.parametrize("actors", [1, 3])
def test_a_job_that_all_decline_goes_to_the_earliest_finish(actors):
    scheme = scheme_of(bid=lambda _, o: np.where((o.job == 1) & (o.node == 0), 1e9, np.inf))
    result = local(sketch({"A": [5, 2, 3], "B": [9, 1, 1]}, "A>B", 3), scheme, actors=actors)
    assert [row.node for row in result.schedule] == ["N2", "N1"]


def test_a_node_that_returns_still_has_its_values():
    seen = {}

    def learn(_, bids):
        seen.update(
            {(bids.episode, int(node)): value for node, value in zip(bids.node, bids.value, strict=True)}
        )
        return bids.value + 1

    scheme = scheme_of(bid=lambda _, o: o.time, learn=learn)
    local(sketch({"A": 1}), scheme, episodes=6, actors=2, faults=["leave:N2@3", "crash:N1@4", "join:N2@6"])
    assert (seen[6, 0], seen[6, 1]) == (5, 2)


def test_a_resumed_run_keeps_values_settings_and_counts(spec, tmp_path):
    problem, settings = random_scenario(3, 12, 4), {"rate": "0.5", "weight": "0.25"}
    local(problem, spec, episodes=4, settings=settings, checkpoint=tmp_path / "run")
    resumed = local(problem, spec, episodes=9, actors=3, checkpoint=tmp_path / "run")
    assert outcome(resumed) == outcome(local(problem, spec, episodes=9, settings=settings))
    assert outcome(resumed) != outcome(local(problem, spec, episodes=9))


def test_actors_need_not_have_the_file(spec, tmp_path, monkeypatch, ray_session):
    problem = random_scenario(3, 12, 3)
    faults = ["crash:N1@2+3", "drop:N0@2..x0.3", "lie:N2@1..2x0.5", "delay:N1@3x0.001"]
    expected = outcome(local(problem, spec, faults=faults))
    assert outcome(local(problem, spec, faults=faults, runtime="ray")) == expected
    monkeypatch.syspath_prepend(tmp_path)
    imported = importlib.import_module("my_bids").Fastest
    monkeypatch.setitem(sys.modules, "my_bids", sys.modules.pop("my_bids"))
    (tmp_path / "my_bids.py").unlink()
    assert outcome(local(problem, imported, faults=faults[1:], runtime="ray", actors=1)) == expected


def test_a_checkpoint_knows_the_methods_of_its_scheme(tmp_path):
    def resumed(price, episodes):
        source = f"import bidspan\nclass Mine(bidspan.Scheme):\n    def bid(self, offers): return {price}\n"
        (file := tmp_path / "mine.py").write_text(source)
        return local(sketch({"A": 1}), f"{file}:Mine", episodes=episodes, checkpoint=tmp_path)

    resumed("offers.time", 2)
    assert len(resumed("(offers.time)  # A comment.", 3).curve) == 3
    with pytest.raises(bidspan.InputError, match="another version of the scheme's methods"):
        resumed("-offers.time", 3)


def test_the_trace_shows_own_prices_and_declines(tmp_path):
    scheme = scheme_of(bid=lambda _, o: np.where(o.node == 0, np.inf, 7.5))
    local(sketch({"A": 0.1}), scheme, episodes=1, trace=tmp_path / "trace")
    lines = map(json.loads, (tmp_path / "trace").read_text().splitlines())
    assert [line["price"] for line in lines if line["event"] == "bid"] == [None, 7.5]


def test_settings_may_have_any_ordinary_name():
    @dataclass(frozen=True)
    class Crowded(bidspan.Scheme):
        choice = "greedy"
        private: bool = True
        learner: str = "q"
        bid: float = 1.0
        learn: float = 0.1

    problem = random_scenario(1)
    assert outcome(local(problem, Crowded())) == outcome(local(problem, bidspan.Scheme("greedy")))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"bdi": lambda self, o: 0}, "'bdi', which nothing uses; did you mean 'bid'"),
        ({"price": lambda self, offers: 0}, "did you mean 'bid'"),
        ({"bid": lambda _, o: o.time, "lern": lambda self, b: 0}, "did you mean 'learn'"),
        ({"payment": "sum"}, "did you mean 'payments'"),
        ({"payments": "total"}, "has payments 'total'"),
        ({"learn": lambda _, b: b.value}, "no `bid`"),
        ({"share": lambda _, runs: runs.finish}, "has `share` but makes no payments"),
        ({"__post_init__": lambda self: 1 / 0}, "division by zero"),
        ({"__init__": lambda self: None}, "has an __init__"),
        ({"bid": lambda _, o: o.time[1:]}, "bid returned an array of shape (7,)"),
        ({"bid": lambda _, o: o.time.min()}, "bid returned a single number"),
        ({"bid": lambda _, o: None}, "bid returned None"),
        ({"bid": lambda _, o: np.where(o.node, np.nan, 1)}, "NaN for job number 0 on node number 1"),
        ({"bid": lambda _, o: o.cost}, "bid raised AttributeError"),
        ({"bid": lambda _, o: o.time, "learn": lambda _, b: b.value * np.nan}, "learn returned NaN"),
        ({"update": lambda _, runs, received: 1 / 0}, "ZeroDivisionError: division by zero (" + __file__),
    ],
)
def test_a_slip_is_one_line_that_names_the_scheme(parts, message):
    with pytest.raises(bidspan.BidspanError, match=re.escape(message)) as caught:
        local(sketch({"A": 1}), scheme_of(**parts))
    assert "Mine" in str(caught.value) and "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "name", "message"),
    [
        (FILE, ":Slowest", "name one: .*:Fastest"),
        (FILE, "", "name one: .*:Fastest"),
        ("class Fastest: pass", ":Fastest", "it has none"),
        ("x = 1\nimport nowhere", ":Fastest", "Fastest: ModuleNotFoundError.*line 2"),
        ("def (", ":Fastest", "Fastest: SyntaxError.*line 1"),
        (None, ":Fastest", "cannot read the scheme Fastest"),
    ],
)
def test_a_file_that_gives_no_scheme(tmp_path, text, name, message):
    if text:
        (tmp_path / "mine.py").write_text(text)
    with pytest.raises(bidspan.InputError, match=message):
        choose_scheme(f"{tmp_path / 'mine.py'}{name}", {})
