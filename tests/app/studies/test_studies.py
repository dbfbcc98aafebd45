"""The scaling study and the fault study."""

import inspect
import json

import pandas
import pytest
from matplotlib.figure import Figure
from support import random_scenario, run_cli, sketch

import bidspan
from bidspan.cli import study as commands
from bidspan.studies.claims import judge_claims
from bidspan.studies.fault_plans import plan_faults
from bidspan.studies.fault_scores import gains, recovery_episodes

OWN = """
import bidspan

class Fastest(bidspan.Scheme):
    def update(self, runs, received):
        return runs.finish - runs.start
"""


def test_scaling_on_real_actors(ray_session):
    study = bidspan.study_scaling(nodes=[2], actors=[1, 2], worlds=[4], jobs=[6], episodes=3)
    assert study.failures == [] and sorted(run["actors"] for run in study.rows()) == [0, 1, 2]
    thread, _, two = [point for point in study.rows("points") if point["sweep"] == "actors"]
    assert two["messages_per_episode"] > two["rounds_per_episode"] > 1
    assert min(two[name] for name in ("bytes_per_episode", "peak_memory", "makespan")) > 0
    assert (thread["speed_up"], thread["messages_per_episode"], thread["makespan"]) == (
        1,
        None,
        two["makespan"],
    )
    assert (
        two["speed_up"] == two["episodes_per_second"] / thread["episodes_per_second"] == 2 * two["efficiency"]
    )
    assert [line.split("|")[2].strip() for line in study.markdown().splitlines()[4:]] == [
        "one thread",
        "1",
        "2",
    ]


def test_scaling_takes_a_file_and_a_scheme_of_ones_own(ray_session, tmp_path):
    (tmp_path / "three.stg").write_text("3\n0 0 0\n1 2 1 0\n2 2 1 0\n3 2 1 0\n4 0 3 1 2 3\n")
    (tmp_path / "own.py").write_text(OWN)
    sizes = {"nodes": [1, 2], "actors": [1, 8], "worlds": [2], "episodes": 2}
    study = bidspan.study_scaling(
        tmp_path / "three.stg", **sizes, scheme=f"{tmp_path}/own.py:Fastest", out=tmp_path / "out"
    )
    runs = [(run["nodes"], run["actors"], run["makespan"]) for run in study.rows()]
    assert runs == [(1, 1, 6), (1, 0, 6), (2, 1, 4), (2, 0, 4)]
    assert {path.stem for path in tmp_path.glob("out/*.png")} == {"speed", "speed-up", "costs"}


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


def test_the_gain_counts_from_a_run_that_begins_anew():
    control = [20, 20, 16, 12, 10, 10, 10, 10]
    assert gains(control, control, 5) == (0.5, 0.5)
    assert gains([*control[:4], *control[:4]], control, 5) == (0.5, 0)


@pytest.mark.parametrize(
    ("gain", "kept", "error", "verdict"),
    [
        (0.1, [0.09, 0.1, 0.08], None, "holds"),
        (0.1, [0.01, 0, 0.02], None, "fails"),
        (0.1, [0, 0.05, 0.1], None, "undecided"),
        (0.1, [0.1], None, "undecided"),
        (0.001, [0.001] * 3, None, "no gain"),
        (0.1, [0.1] * 3, "every node was lost", "fails"),
    ],
)
def test_a_verdict_rests_on_the_whole_interval_and_on_every_kind(gain, kept, error, verdict):
    def robust(kinds):
        runs = [
            {"scheme": "a1", "kind": kind, "seed": seed, "gain": gain, "gain_kept": value, "error": error}
            for kind in kinds
            for seed, value in enumerate(kept)
        ]
        return next(judge_claims(runs, ["a1"], 0.5))

    assert robust(["crash", "hang", "leave"])["verdict"] == verdict
    assert robust(["leave"])["verdict"] != "holds" and "crash, hang: not run" in robust(["leave"])["evidence"]


def test_schemes_that_learn_nothing_earn_no_claim():
    study = bidspan.study_faults(
        schemes=["none", "random", "critical"], kinds=["crash", "slow"], rates=[0.01], ray_seeds=0
    )
    verdicts = [(row["kind"], row["verdict"]) for row in study.rows("survival")]
    assert verdicts[:5] == [("crash", "untested")] * 3 + [("slow", "no gain")] * 2
    assert study.rows("survival")[5]["gain"] > 0.02
    assert "holds" not in {claim["verdict"] for claim in study.rows("claims")}


def test_lost_messages_and_liars_are_swept(tmp_path):
    kinds = ["drop", "partition", "lie", "delay"]
    sizes = {"rates": [0.1], "losses": [0.9], "liars": [2, 99], "episodes": 8, "seeds": 3, "ray_seeds": 0}
    study = bidspan.study_faults(schemes=["critical"], kinds=kinds, **sizes, out=tmp_path)
    assert study.failures == [] and [row["kind"] for row in study.rows("conditions")] == kinds
    rows = study.rows("degradation")
    assert [(row["sweep"], row["level"]) for row in rows] == [
        ("loss", 0),
        ("loss", 0.9),
        ("liars", 0),
        ("liars", 2),
    ]
    assert rows[1]["makespan_lost"] > rows[1]["makespan_lost_ci"] > 0
    assert study.rows("survival")[3]["survived"] in (None, 1)
    assert {"loss", "liars"} <= {path.stem for path in tmp_path.glob("*.png")}
    assert len(study.plot_degradation(Figure().subplots()).containers) == 1


def test_ratios_count_from_the_first_release():
    jobs = [{"id": name, "time": 1, "release": 1e6} for name in "ABCD"]
    late = bidspan.Scenario.from_dict({"nodes": [{"id": "M"}, {"id": "N"}], "jobs": jobs})
    study = bidspan.study_faults(late, schemes=["a1"], kinds=["leave"], episodes=4, seeds=1, ray_seeds=0)
    assert {row["makespan_lost"] for row in study.rows("conditions")} == {1}


def test_a_smaller_platform_loses_makespan_but_is_no_damage(tmp_path):
    scenario = sketch(dict.fromkeys("ABCD", 1), nodes=2)
    study = bidspan.study_faults(
        scenario, kinds=["leave", "join"], rates=[0.1], episodes=8, seeds=2, ray_seeds=0, out=tmp_path
    )
    conditions = pandas.read_csv(tmp_path / "conditions.csv")
    assert list(conditions.scheme) == ["a1", "a2", "critical"] * 2
    assert list(conditions.makespan_lost) == [1, 1, 1, 0, 0, 0]
    assert set(conditions.damage) == {0}
    assert [claim["verdict"] for claim in study.rows("claims")] == ["no gain"] * 6 + ["untested"] * 3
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
        ("study_faults", {"schemes": ["a2:worlds=3"]}, "sets worlds"),
        ("study_faults", {"losses": [20]}, "from 0 to 1"),
        ("study_faults", {"tolerance": -0.1}, "tolerance"),
        ("study_scaling", {"scenario": "graph4", "jobs": [8]}, "has its jobs"),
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
