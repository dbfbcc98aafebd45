"""The scaling study and the fault study."""

import inspect
import json

import pandas
import pytest
from matplotlib.figure import Figure
from support import random_scenario, run_cli, sketch

import bidspan
from bidspan.cli import study as commands
from bidspan.studies import scaling
from bidspan.studies.claims import judge_claims
from bidspan.studies.cost_model import CostModel, Size
from bidspan.studies.fault_plans import plan_faults
from bidspan.studies.faults import recovery_episodes

TRUE_COSTS = CostModel(
    {"rounds": [5, 0.5], "messages": [5, 0.5, 2], "bytes": [10, 100, 80], "bids": [1]},
    {"rounds": 4e-4, "messages": 3e-4, "bytes": 2e-9, "bids": 5e-8},
)


@pytest.fixture
def simulated_machine(monkeypatch, ray_session):
    """In place of timings, the exact costs of a known model; 128 jobs take twice what it says."""

    def measure(scenario, keywords):
        size = Size(len(scenario.nodes), keywords["actors"], keywords["worlds"], len(scenario.jobs))
        seconds = TRUE_COSTS.seconds_per_episode(size, cores=2) * (2 if size.jobs == 128 else 1)
        counts = {
            f"{count}_per_episode": TRUE_COSTS._replace(prices={count: 1}).seconds_per_episode(size, cores=2)
            for count in ("rounds", "messages", "bytes")
        }
        return (
            dict.fromkeys(scaling._MEASURES, 1.0) | counts | {"episodes_per_second": 1 / seconds, "cores": 2}
        )

    monkeypatch.setattr(scaling, "_measure_learning", measure)
    monkeypatch.setattr(scaling, "_measure_bare", lambda actors: {"round_seconds": 0.5, "cores": 2})


def test_the_fit_finds_the_true_prices_and_projections_say_what_they_are(simulated_machine, tmp_path):
    study = bidspan.study_scaling(jobs=[16, 32, 64], project=[4, 64], out=tmp_path)
    assert study.model.prices == pytest.approx(TRUE_COSTS.prices, rel=1e-4)
    assert study.rows("model")[0]["per_episode"] == "5 + 0.5 jobs"
    (projection,) = study.rows("projections")
    expected = 1 / TRUE_COSTS.seconds_per_episode(Size(64, 64, 16, 32), cores=64)
    assert projection["projected_episodes_per_second"] == pytest.approx(expected, rel=1e-4)
    assert "Projection, not measured" in (tmp_path / "summary.md").read_text()
    assert "projection, not measured" in study.plot(Figure().subplots()).get_legend_handles_labels()[1]
    assert {path.stem for path in tmp_path.glob("*.png")} == {"speed", "costs", "model"}


def test_the_check_has_not_seen_the_size_that_it_predicts(simulated_machine):
    errors = {check["sweep"]: check["error"] for check in bidspan.study_scaling().rows("checks")}
    assert errors["jobs"] == pytest.approx(1, rel=1e-4)


def test_scaling_on_real_actors(ray_session):
    study = bidspan.study_scaling(nodes=[2], actors=[2], worlds=[4], jobs=[6], episodes=3)
    assert study.failures == []
    point = study.rows("points")[0]
    assert point["messages_per_episode"] > point["rounds_per_episode"] > 1
    assert min(point[name] for name in ("bytes_per_episode", "bare_round_seconds", "peak_memory")) > 0
    assert study.model is None


@pytest.mark.parametrize("seed", range(20))
def test_planned_leaves_keep_a_node_for_every_job(seed):
    scenario = random_scenario(seed, nodes=4)
    planned = plan_faults(scenario, "leave", 1.0, 8, seed)
    assert all(3 <= fault.episode <= 4 for fault in planned)
    result = bidspan.learn(scenario, "a1", episodes=8, runtime="local", faults=[s.spec for s in planned])
    assert {row.node for row in result.schedule}.isdisjoint(fault.node for fault in planned)


def test_recovery_counts_from_the_fault_to_the_controls_level():
    control = [20, 12, 10, 9, 8, 8]
    assert recovery_episodes(control, control, 3, 0.0) == 0
    assert recovery_episodes([20, 12, 30, 15, 10.4, 9], control, 3, 0.05) == 2
    assert recovery_episodes([20, 12, 30, 15, 14, 13], control, 3, 0.05) is None


@pytest.mark.parametrize(
    ("damage", "error", "verdict"),
    [
        ([0, 0.01, 0.02], None, "holds"),
        ([0.2, 0.21, 0.22], None, "fails"),
        ([-0.1, 0, 0.1], None, "undecided"),
        ([0], None, "undecided"),
        ([0, 0, 0], "every node was lost", "fails"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval(damage, error, verdict):
    runs = [
        {"scheme": "a1", "kind": "leave", "seed": seed, "damage": value, "error": error}
        for seed, value in enumerate(damage)
    ]
    assert [claim["verdict"] for claim in judge_claims(runs, 0.05)] == [verdict, "untested", "untested"]


def test_a_smaller_platform_loses_makespan_but_is_no_damage(tmp_path):
    scenario = sketch(dict.fromkeys("ABCD", 1), nodes=2)
    study = bidspan.study_faults(
        scenario, kinds=["leave", "join"], rates=[0.1], episodes=8, seeds=2, ray_seeds=0, out=tmp_path
    )
    conditions = pandas.read_csv(tmp_path / "conditions.csv")
    assert list(conditions.scheme) == ["a1", "a2", "critical"] * 2
    assert list(conditions.makespan_lost) == [1, 1, 1, 0, 0, 0]
    assert set(conditions.damage) == {0}
    assert [claim["verdict"] for claim in study.rows("claims")] == ["holds"] * 6 + ["untested"] * 3
    assert {path.stem for path in tmp_path.glob("*.png")} == {"faults", "curves"}


def test_a_real_kill_costs_seconds_but_no_makespan(ray_session):
    study = bidspan.study_faults(schemes=["a2"], kinds=["crash"], rates=[0.1], episodes=4, actors=1, seeds=1)
    (crash,) = study.rows("conditions")
    assert (crash["makespan_lost"], crash["recovery_episodes"], crash["runs"]) == (0, 0, 1)
    assert crash["recovery_seconds"] > 0
    assert "times as long as one process" in study.rows("claims")[-1]["evidence"]


@pytest.mark.parametrize(
    ("study", "keywords", "message"),
    [
        ("study_faults", {"kinds": ["flood"]}, "kinds of fault"),
        ("study_faults", {"rates": [0]}, "rates"),
        ("study_faults", {"schemes": ["heft"]}, "unknown scheme"),
        ("study_scaling", {"actors": [0]}, "count from 1"),
        ("study_scaling", {"shape": "fft"}, "cannot have 32 jobs"),
    ],
)
def test_bad_sweeps_are_refused(study, keywords, message):
    with pytest.raises(bidspan.InputError, match=message):
        getattr(bidspan, study)(**keywords)


@pytest.mark.parametrize("name", ["scaling", "faults"])
def test_commands_and_functions_have_the_same_defaults(name):
    flags = inspect.signature(getattr(commands, name)).parameters
    for keyword, parameter in inspect.signature(getattr(bidspan, f"study_{name}")).parameters.items():
        if keyword in flags:
            default = parameter.default
            assert flags[keyword].default == (
                ",".join(map(str, default)) if isinstance(default, tuple) else default
            )


def test_the_command():
    done = run_cli(
        "study", "faults", "graph4", "--kinds", "slow", "--seeds", "2", "--ray-seeds", "0", "--json"
    )
    assert done.returncode == 0
    assert {row["kind"] for row in json.loads(done.stdout)["conditions"]} == {"slow"}
    refused = run_cli("study", "scaling", "--nodes", "four")
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
