"""Rules that are saved, read, and carried to other graphs."""

import json

import numpy as np
import pytest
from support import learn_xcs, run_cli, sketch

import bidspan
from bidspan import InputError
from bidspan.protocols.xcs.general_perception import BITS
from bidspan.protocols.xcs.rules import Rule, Rules
from bidspan.xcs.rules import training_graphs

FROZEN = {"frozen": "true"}
ANYWHERE = "#" * len(BITS)


def always(action):
    return Rules(perception="general", rules=[Rule(ANYWHERE, action, 1000)])


def test_rules_trained_on_small_graphs_beat_heft_on_large_ones():
    rules = bidspan.train_rules(episodes=20_000)
    unseen = list(training_graphs(32, seed=99, scale=10))
    results = [learn_xcs(graph, rules=rules, settings=FROZEN) for graph in unseen]
    assert {result.counts["schedules"] for result in results} == {1}
    assert (
        np.mean([r.makespan / bidspan.baseline(g).makespan for r, g in zip(results, unseen, strict=True)])
        < 0.99
    )


def test_each_action_does_what_its_words_say():
    def nodes(given, action):
        return {run.job: run.node for run in learn_xcs(given, rules=always(action), settings=FROZEN).schedule}

    # B would finish at 10, 11 or 15, and take 10, 6 or 4.
    busy = sketch(
        {"A2": [None, 5, None], "A3": [None, None, 11], "Z": [50, None, None], "B": [10, 6, 4]},
        "A2>Z A3>Z",
        3,
    )
    assert [nodes(busy, action)["B"] for action in (0, 1, 2, 5)] == ["N1", "N2", "N3", "N2"]
    form = {
        "nodes": [{"id": "N1"}, {"id": "N2"}],
        "jobs": [{"id": "A", "time": {"N1": 1}}, {"id": "B", "time": 9}, {"id": "C", "time": 1}],
        "dependencies": [{"from": "A", "to": "B", "data": 1}, {"from": "A", "to": "C", "data": 1}],
    }
    fork = bidspan.Scenario.from_dict(form)
    assert [nodes(fork, action)["C"] for action in (0, 3, 6)] == ["N2", "N1", "N1"]
    form["dependencies"] = [{"from": "A", "to": "C", "data": 20}, {"from": "B", "to": "C", "data": 5}]
    join = bidspan.Scenario.from_dict(form)
    assert [nodes(join, action)["B"] for action in (0, 4)] == ["N2", "N1"]


def test_a_node_that_is_faster_for_every_job_is_no_bargain():
    graph = bidspan.generate("layered", jobs=200, nodes="1,1,4", heterogeneity=0)
    first, frugal = (learn_xcs(graph, rules=always(action), settings=FROZEN) for action in (0, 2))
    assert frugal.makespan == pytest.approx(first.makespan, rel=0.01)


def test_saved_rules_repeat_the_policy_and_stay_as_they_are(tmp_path):
    tree, first, second = bidspan.read("tree7"), tmp_path / "first.json", tmp_path / "second.json"
    learn_xcs(tree, episodes=3000, save_rules=first)
    result = learn_xcs(tree, rules=first, settings=FROZEN, save_rules=second)
    assert (result.makespan, result.counts["steps_to_goal"], result.counts["schedules"]) == (5, 7, 1)
    assert first.read_bytes() == second.read_bytes()
    with pytest.raises(InputError, match="other jobs or nodes"):
        learn_xcs(bidspan.read("graph4"), rules=first)
    with pytest.raises(InputError, match="for the 3n perception"):
        learn_xcs(tree, rules=first, settings={"perception": "general"})


def test_a_run_resumes_without_the_rules_that_it_has_since_replaced(tmp_path):
    tree = bidspan.read("tree7")
    path = tmp_path / "rules.json"
    learn_xcs(tree, episodes=5, save_rules=path)
    straight = learn_xcs(tree, episodes=20, rules=path)
    learn_xcs(tree, episodes=10, rules=path, save_rules=path, checkpoint=tmp_path / "run")
    with pytest.raises(InputError, match="leave out --rules"):
        learn_xcs(tree, episodes=20, rules=path, checkpoint=tmp_path / "run")
    resumed = learn_xcs(tree, episodes=20, checkpoint=tmp_path / "run")
    assert (resumed.curve, resumed.counts) == (straight.curve, straight.counts)
    assert resumed.provenance == straight.provenance


def test_training_refuses_scenarios_that_it_would_never_reach():
    scenarios = [bidspan.read(name) for name in ("topcuoglu", "tree7", "graph4")]
    with pytest.raises(InputError, match="3 scenarios need at least 11 episodes"):
        bidspan.train_rules(scenarios, episodes=10)
    assert bidspan.train_rules(scenarios, episodes=11).rules


def test_a_file_of_format_1_opens_and_reads_in_words(tmp_path):
    rule = {"condition": "1110####", "action": 5, "prediction": 710, "experience": 9}
    form = {"format": 1, "perception": "2n", "jobs": list("abcd"), "nodes": ["P0", "P1"], "rules": [rule]}
    (tmp_path / "paper.json").write_text(json.dumps(form))
    assert bidspan.load_rules(tmp_path / "paper.json").explain() == [
        "If the agent is at job a, and job b is a successor: go to job b and run it on P1. "
        "(Pays 710 +/- 0; fitness 1.00, copies 1, updates 9.)"
    ]
    form = {
        "format": 1,
        "perception": "general",
        "rules": [rule | {"condition": "1#############", "action": 3}],
    }
    (tmp_path / "general.json").write_text(json.dumps(form))
    (sentence,) = bidspan.load_rules(tmp_path / "general.json").explain()
    assert sentence.startswith("If the job has no slack: run it where most of its data lies.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is not a file of XCS rules"),
        ({"format": 2}, "upgrade Bidspan"),
        ({"rules": [{"condition": "01", "action": 0, "prediction": 1}]}, "rule 1 needs 14 symbols"),
        ({"rules": [{"condition": ANYWHERE, "action": 7, "prediction": 1}]}, "an action below 7"),
        ({"rules": [{"condition": "x" * 14, "action": 0, "prediction": 1}]}, "condition"),
        ({"rules": [{"condition": ANYWHERE, "action": 0, "prediction": 1, "numerosity": 10**6}]}, "add up"),
        ({"rules": [{"condition": ANYWHERE, "action": 0, "prediction": 1, "fitnes": 9}]}, "fitnes"),
    ],
)
def test_damaged_rules_are_refused(tmp_path, content, message):
    path = tmp_path / "rules.json"
    path.write_text(content and json.dumps({"perception": "general", **content}))
    with pytest.raises(InputError, match=message):
        bidspan.load_rules(path)


def test_saving_rules_never_destroys_another_file(tmp_path):
    path = tmp_path / "scenario.json"
    path.write_text('{"jobs": []}')
    with pytest.raises(InputError, match="does not hold rules"):
        learn_xcs(bidspan.read("graph4"), save_rules=path)
    assert path.read_text() == '{"jobs": []}'


def test_training_showing_and_applying_from_the_command_line(tmp_path):
    path = tmp_path / "rules.json"
    trained = run_cli(
        "rules", "train", "topcuoglu", "tree7", "--episodes", 500, "--set", "beta=0.05", "--out", path
    )
    assert trained.returncode == 0, trained.stderr
    shown = run_cli("rules", "show", path, "--top", 3).stdout.splitlines()
    assert len(shown) == 4
    assert all("(Pays " in line for line in shown[1:])
    flags = ["--scheme", "xcs", "--runtime", "local", "--rules", path, "--set", "frozen=true", "--json"]
    assert json.loads(run_cli("learn", "weiss-i1", *flags).stdout)["counts"]["schedules"] == 1
