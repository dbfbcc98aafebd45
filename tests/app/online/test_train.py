"""`train`: that it learns, and that nothing but its settings decides what it learns."""

import json
import os
import random

import msgspec
import numpy as np
import pytest
from support import ROOT
from typer.testing import CliRunner

import bidspan
from bidspan.agents.online.player import ShopPlayer
from bidspan.cli.main import app
from bidspan.coordinator.runtime.local import LocalTransport
from bidspan.protocols.online.rules import RULES
from bidspan.protocols.online.windows import arrival_groups, draw_window, payment_shares


def streams():
    return [
        bidspan.generate("stream", orders=80, nodes=4, flexibility=2, noise=0.2, due_factor=2, seed=1),
        bidspan.generate("stream", orders=60, nodes=5, due_factor=2, seed=2),
    ]


def train(**keywords):
    return bidspan.train(streams(), **{"episodes": 20, "worlds": 6, "runtime": "local"} | keywords)


@pytest.fixture(scope="module")
def undisturbed():
    return train(actors=1)


def test_it_beats_every_rule_on_an_unseen_and_larger_shop():
    seen = bidspan.generate("stream", orders=1500, nodes=5, due_factor=3, seed=1)
    unseen = bidspan.generate("stream", orders=1500, nodes=6, due_factor=3, seed=2)
    policy = bidspan.train(seen, episodes=60, runtime="local", settings={"window": 2000}).policy
    assert policy.curve[-1].cost < 0.85 * policy.curve[0].cost
    best_rule = min(bidspan.dispatch(unseen, rule=rule).objective.value for rule in RULES[3:])
    result = bidspan.dispatch(unseen, policy)
    assert result.objective.value < 0.9 * best_rule
    assert bidspan.dispatch(unseen, policy, rollouts=True).objective.value < result.objective.value
    assert all(own["short"] > 0 and own["urgent"] > 0 for own in result.preferences.values())


def test_threads_and_crashes_change_nothing(undisturbed):
    result = train(actors=3, faults=["crash:1@1", "hang:2@9", "crash:1@17", "crash:3@18"])
    assert len(result.faults) == 4
    assert result.policy == undisturbed.policy
    assert result.schedule == undisturbed.schedule


@pytest.mark.parametrize("actors", [2, 3, 5])
def test_a_ring_of_hosts_learns_the_same_through_crashes(undisturbed, actors):
    result = train(split="nodes", actors=actors, faults=["crash:M1@1", "hang:M5@9", "crash:2@18"])
    assert len(result.faults) == 3
    assert result.policy == undisturbed.policy
    assert [node for agent in result.agents for node in agent.nodes] == ["M1", "M2", "M3", "M4", "M5"]
    assert len(result.agents) == actors


@pytest.mark.parametrize("seed", range(3))
def test_late_letters_and_losses_within_an_episode_change_nothing(undisturbed, monkeypatch, seed):
    luck = random.Random(seed)
    take_mail = LocalTransport.take_mail
    delayed = []

    def unreliably(transport):
        mail = take_mail(transport)
        if mail and luck.random() < 0.0005:
            delayed.append(mail)  # It arrives in a later attempt.
            transport.inject_fault(mail[0], "crash")
            return take_mail(transport)
        return delayed.pop() if delayed and not mail and luck.random() < 0.5 else mail

    monkeypatch.setattr(LocalTransport, "take_mail", unreliably)
    result = train(split="nodes", actors=3)
    assert result.faults
    assert result.policy == undisturbed.policy


def test_actors_learn_the_same_through_a_kill(undisturbed, ray_session):
    result = train(runtime="ray", actors=2, faults=["crash:M2@19"])
    assert result.policy == undisturbed.policy
    assert [(agent.nodes, agent.restarts) for agent in result.agents] == [
        (["M1", "M2"], 1),
        (["M3", "M4", "M5"], 0),
    ]
    assert result.traffic.rounds == 22  # One an episode, one to repeat, and one to end.
    assert sum(result.seconds.phases.values()) == pytest.approx(result.seconds.run)
    assert [actor.name for actor in result.seconds.actors if actor.cpu and actor.bytes] == [
        "M1 to M2",
        "M3 to M5",
    ]
    played = bidspan.dispatch(streams()[0], result.policy, actors=2)
    assert played.schedule == result.schedule
    assert len({agent.pid for agent in played.agents} - {os.getpid()}) == 2


def test_a_node_that_forgets_loses_its_own_weights_and_no_other_does():
    usual = train(episodes=8).policy
    result = train(episodes=8, faults=["forget:M2@8"])
    assert [(fault.kind, fault.node, fault.episode) for fault in result.faults] == [("forget", "M2", 8)]

    def kept(node):
        own = [np.array(list(policy.nodes[node].choice.values())) for policy in (result.policy, usual)]
        return np.linalg.norm(own[0]) / np.linalg.norm(own[1])

    assert kept("M2") < 0.5 and all(kept(node) > 0.8 for node in ("M1", "M3", "M4"))


def test_forgetting_is_the_same_on_actors_and_through_kills_and_a_resume(undisturbed, tmp_path, ray_session):
    forgets = ["forget:M2@8", "forget:M4@17"]
    policy = train(actors=1, faults=forgets).policy
    assert policy != undisturbed.policy
    assert train(actors=3, faults=[*forgets, "crash:1@8", "crash:2@12", "crash:1@18"]).policy == policy
    train(episodes=7, checkpoint=tmp_path, faults=forgets, split="nodes", actors=5)
    assert (
        train(checkpoint=tmp_path, faults=[*forgets, "crash:M2@12"], runtime="ray", actors=2).policy == policy
    )


def test_a_checkpoint_resumes_on_other_hosts(undisturbed, tmp_path):
    train(episodes=7, checkpoint=tmp_path, split="nodes", actors=5)
    train(episodes=18, checkpoint=tmp_path, actors=2)
    assert train(checkpoint=tmp_path, split="nodes", actors=2).policy == undisturbed.policy


def test_a_checkpoint_resumes_with_its_own_settings(tmp_path):
    settings = {"rate": 0.05}
    train(episodes=7, checkpoint=tmp_path, settings=settings)
    resumed = bidspan.train(streams(), episodes=20, checkpoint=tmp_path, runtime="local")
    assert resumed.policy == train(settings=settings).policy
    with pytest.raises(bidspan.InputError, match="another set of scenarios"):
        bidspan.train(streams()[:1], episodes=30, checkpoint=tmp_path, runtime="local")


def test_nodes_learn_weights_of_their_own_only_from_payments(undisturbed):
    assert list(undisturbed.policy.nodes) == ["M1", "M2", "M3", "M4", "M5"]
    assert train(settings={"payments": "false"}).policy.nodes == {}


def test_an_order_pays_all_its_cost_to_the_nodes_that_could_serve_it():
    jobs = [{"id": "a", "order": "O", "time": {"A": 1}}, {"id": "b", "order": "O", "time": {"A": 1, "B": 9}}]
    form = {"nodes": [{"id": name} for name in "ABC"], "orders": [{"id": "O", "due": 0}], "jobs": jobs}
    assert payment_shares(bidspan.Scenario.from_dict(form)).toarray().ravel().tolist() == [0.75, 0.25, 0]


def test_a_window_has_whole_orders_at_the_scenarios_own_moments():
    stream = streams()[1]
    shop = ShopPlayer(stream, 0).shop
    window = draw_window(arrival_groups(stream, shop), shop, 100, np.random.default_rng(0), shuffle=True)
    assert sorted(window.arrivals["job"] // 5) == sorted(window.orders.repeat(5))
    moments = shop.stated.jobs["seen"].tolist()
    first = moments.index(window.arrivals["moment"][0])
    assert window.arrivals["moment"].tolist() == moments[first : first + 100]
    assert window.arrivals["shift"].any()


def test_it_trains_for_the_makespan_of_a_graph():
    graph = bidspan.generate("layered", 40, 3, seed=1)
    result = bidspan.train(graph, episodes=40, runtime="local")
    assert result.makespan < result.policy.curve[0].cost
    assert bidspan.repeat(result, runtime="local").policy == result.policy


def test_the_command_saves_the_policy_and_spares_other_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bidspan.write(streams()[0], "shop.json")
    command = "train shop.json --episodes 2 --runtime local --json --save "
    printed = json.loads(CliRunner().invoke(app, command + "policy.json").stdout)
    assert msgspec.to_builtins(bidspan.load_policy("policy.json")) == printed["policy"]
    assert CliRunner().invoke(app, command + "policy.json").exit_code == 0
    assert "file being read" in str(CliRunner().invoke(app, command + "shop.json").exception)


def test_a_policy_of_format_1_still_decides_as_it_did():
    stream = bidspan.generate("stream", orders=100, nodes=4, flexibility=2, noise=0.2, due_factor=1.5, seed=7)
    result = bidspan.dispatch(stream, ROOT / "tests/stored/policy-1.json")
    assert result.objective.value == pytest.approx(6128.5019)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "upgrade Bidspan"),
        ({"choice": {"colour": [0] * 8}}, "unknown feature 'colour'"),
        ({"choice": {"time": [1]}}, "damaged"),
        ({"jobs": []}, "is not a policy"),
    ],
)
def test_a_damaged_policy_is_refused(undisturbed, tmp_path, change, message):
    (tmp_path / "policy.json").write_text(json.dumps(msgspec.to_builtins(undisturbed.policy) | change))
    with pytest.raises(bidspan.InputError, match=message):
        bidspan.dispatch(streams()[0], tmp_path / "policy.json")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"worlds": 5}, "even number"),
        ({"settings": {"speed": 1}}, "no setting 'speed'"),
        ({"settings": {"spread": "0"}}, "spread"),
        ({"faults": ["leave:1@2"]}, "crash, hang or forget"),
        ({"faults": ["forget:M9@2"]}, "no node 'M9'"),
        ({"faults": ["crash:M9@2"]}, "no node 'M9' to crash"),
        ({"faults": ["forget:M1@2+5"]}, "only between episodes"),
        ({"split": "jobs"}, "the nodes or the worlds"),
        ({"scheme": "a2"}, "scheme"),
    ],
)
def test_bad_settings_are_refused(keywords, message):
    with pytest.raises(bidspan.InputError, match=message):
        train(**keywords)


def test_scenarios_must_share_an_objective():
    with pytest.raises(bidspan.InputError, match="choose one with --objective"):
        bidspan.train([streams()[0], bidspan.read("graph4")], runtime="local")
