"""Comparisons, and the harness under all studies."""

import json
import os
import signal
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas
import pytest
from matplotlib.figure import Figure
from support import run_cli, sketch

import bidspan
from bidspan.coordinator.interrupts import exit_left_to_caller
from bidspan.coordinator.runtime import supervisor
from bidspan.scenarios.footprint import Footprint
from bidspan.studies.harness import RunSpec, Venue, run_tasks
from bidspan.studies.methods import METHODS, LabelledMethod, parse_method
from bidspan.studies.statistics import estimate
from bidspan.studies.summary import time_cell

HERE = Venue(None, None)


def tasks(*works):
    return [RunSpec({"number": i}, ["test", i], work, "", False) for i, work in enumerate(works)]


@pytest.fixture
def table(tmp_path):
    """Three jobs of 2 in a file with no platform, known on one and on two nodes."""
    (tmp_path / "graphs").mkdir()
    (tmp_path / "graphs" / "three.stg").write_text("3\n0 0 0\n1 2 1 0\n2 2 1 0\n3 2 1 0\n4 0 3 1 2 3\n")
    path = tmp_path / "known.csv"
    path.write_text(
        "family,file,nodes,lower,upper,note\nsmall,graphs/three.stg,1,6,6,\nsmall,graphs/three.stg,2,3,3.2,\n"
    )
    return path


def test_the_interval_is_students():
    assert estimate([1, 2, 3, None]) == pytest.approx((2, 4.3027 / 3**0.5), rel=1e-4)
    assert estimate([5]) == (5, None)


def test_every_method_runs():
    methods = [name for name in METHODS if name not in ("cpsat", "train", "dispatch")]
    comparison = bidspan.compare("weiss-i1", methods, 2, episodes=3, iterations=50, workers=1)
    runs = pandas.DataFrame(comparison.rows())
    assert comparison.failures == []
    assert runs.groupby("method").size().to_dict() == {
        name: 1 if name in ("heft", "cpop", "peft", "minmin", "edd", "atc") else 2 for name in methods
    }
    assert list(runs.bound_gap) == pytest.approx(list(runs.makespan / 100 - 1))
    direct = bidspan.learn(bidspan.read("weiss-i1"), "a1", episodes=3, seed=1, worlds=128, runtime="local")
    assert runs.set_index(["method", "seed"]).makespan["a1", 1] == direct.makespan


def test_a_bound_that_one_method_proves_counts_for_all():
    pytest.importorskip("ortools")
    heft, exact = bidspan.compare("topcuoglu", ["heft", "cpsat"], 1, time_limit=30, workers=1).rows()
    assert (exact["makespan"], exact["optimal"]) == (73, True)
    assert heft["bound_gap"] == pytest.approx(80 / 73 - 1)


def test_a_scheme_of_ones_own_is_a_method():
    class Idle(bidspan.Scheme):
        pass

    own, control = bidspan.compare("topcuoglu", [Idle(), "none"], 1, episodes=3).rows()
    assert (own["method"], own["makespan"]) == ("Idle", control["makespan"])


def test_episodes_are_an_equal_budget_and_resting_worlds_do_not_count():
    def effort(episodes):
        rows = bidspan.compare("topcuoglu", "heft,a2,critical,a1:worlds=3", 1, episodes=episodes).rows()
        return [(row["worlds"], row["schedules"]) for row in rows]

    assert effort(4) == [(None, 1), (128, 512), (128, 512), (3, 12)]
    assert effort(200)[2] == (128, 192 * 128 + 8 * 64)


def test_equal_worlds_do_not_depend_on_the_free_memory(monkeypatch):
    """There is room for the 128 worlds of `critical`, and not for the 256 that A2 has by itself."""
    monkeypatch.setattr(Footprint, "bidding", lambda _, worlds, *__, **___: 0 if worlds <= 128 else 10**15)
    rows = bidspan.compare("topcuoglu", "a2,critical", 1, episodes=2).rows()
    assert [row["worlds"] for row in rows] == [128, 128]


def test_two_settings_of_one_class_stand_side_by_side():
    @dataclass(frozen=True)
    class Own(bidspan.Scheme):
        rate: float = 0.1

    comparison = bidspan.compare("graph4", [Own(), Own(rate=0.5)], 1, episodes=2)
    assert [row["method"] for row in comparison.rows()] == ["Own:rate=0.1", "Own:rate=0.5"]


def test_a_changed_file_is_not_taken_for_a_kept_run(tmp_path, monkeypatch):
    monkeypatch.setattr("bidspan.studies.comparison.Comparison.save", lambda *_, force: None)

    def run(sign):
        rule = f"    def update(self, runs, received):\n        return {sign}runs.finish\n"
        (tmp_path / "My.py").write_text(f"import bidspan\nclass Own(bidspan.Scheme):\n{rule}")
        method = f"{tmp_path}/My.py:Own:choice=greedy"
        comparison = bidspan.compare("topcuoglu", [method], 1, episodes=4, worlds=1, out=tmp_path / "out")
        assert [(row["method"], row["error"]) for row in comparison.rows()] == [("Own:choice=greedy", None)]
        return comparison.batch.reused

    assert [run("+"), run("+"), run("-")] == [0, 1, 0]


def test_the_gap_to_the_bound_counts_from_the_first_release():
    jobs = [
        {"id": name, "time": time, "release": 1e6}
        for name, time in zip("ABCDE", (3, 3, 2, 2, 2), strict=True)
    ]
    late = bidspan.Scenario.from_dict({"nodes": [{"id": "M"}, {"id": "N"}], "jobs": jobs})
    assert bidspan.compare(late, "heft").rows()[0]["bound_gap"] == pytest.approx(1 / 6)


def test_methods_are_judged_by_the_objective():
    jobs = [{"id": "A", "time": 3}, {"id": "B", "time": 2, "due": 1}]
    due = bidspan.Scenario.from_dict({"nodes": [{"id": "N"}], "jobs": jobs})
    study = bidspan.compare(due, ["heft", "edd"])
    assert [(row["value"], row["bound_gap"]) for row in study.rows()] == [(4, 3), (1, 0)]
    assert "tardiness" in study.markdown()
    assert bidspan.compare(due, "edd", objective="makespan").rows("scenarios")[0]["value"] == 5


def test_settings_reach_the_function_or_the_scheme():
    method = parse_method("A2:worlds=8:alpha=0.5:episodes=3", {"time_limit": 1.0, "workers": 2})
    keywords = {"scheme": "a2", "worlds": 8, "episodes": 3, "settings": {"alpha": 0.5}}
    assert method == LabelledMethod("a2:worlds=8:alpha=0.5:episodes=3", "a2", keywords)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"methods": ["best"]}, "unknown method 'best'"),
        ({"methods": ["heft:speed=3"]}, "no setting 'speed'"),
        ({"methods": ["a1:speed=3"]}, "no setting 'speed'"),
        ({"methods": ["heft", "solve:objective=flow"]}, "the same objective"),
        ({"methods": ["spt:rule=fifo"]}, "a rule already"),
        ({"methods": ["a1:fast"]}, "setting=value"),
        ({"methods": ["heft", "heft"]}, "only once"),
        ({"seeds": 0}, "at least one seed"),
        ({"families": ["large"]}, "family 'large'"),
        ({"best_known": "missing.csv"}, "cannot read"),
        ({"scenarios": []}, "nothing to compare"),
    ],
)
def test_bad_requests_are_refused(keywords, message):
    with pytest.raises(bidspan.InputError, match=message):
        bidspan.compare(**{"scenarios": "graph4", "methods": ["heft"]} | keywords)


def test_seeds_may_be_counted_by_a_numpy_number():
    assert bidspan.compare("graph4", "heft", np.int64(2)).settings["seeds"] == [0, 1]


def test_an_earlier_studys_figures_do_not_stay_beside_the_new_tables(tmp_path):
    outputs = bidspan.compare("graph4", "heft").checked_outputs(tmp_path, force=False)
    outputs["curves.png"].write(b"of methods that learn")
    assert bidspan.compare("graph4", "a2:worlds=0", seeds=1, out=tmp_path).failures  # So it draws nothing.
    assert (tmp_path / "runs.csv").exists() and not list(tmp_path.glob("*.png"))


def test_a_table_supplies_files_platforms_and_gaps(table):
    comparison = bidspan.compare(methods=["heft"], best_known=table)
    found = [(row["scenario"], row["makespan"], row["gap"]) for row in comparison.rows()]
    assert found == [("three on 1", 6, 0), ("three on 2", 4, 0.25)]
    assert [(row["family"], row["gap"]) for row in comparison.rows("families")] == [("small", 0.125)]
    file = table.parent / "graphs" / "three.stg"
    assert bidspan.compare(file, "heft", best_known=table, nodes=2).rows()[0]["gap"] == 0.25
    assert bidspan.compare(file, "heft", best_known=table, nodes=3).rows()[0]["gap"] is None


def test_a_table_may_come_from_a_spreadsheet(table):
    table.write_text(
        "\ufeffBounds\r\n\r\nFile;Nodes;Upper\r\n;;\r\ngraphs/three.stg; 2 ;3,2\r\n", encoding="utf-8"
    )
    assert bidspan.compare(methods=["heft"], best_known=table).rows()[0]["gap"] == 0.25
    table.write_text("file,upper\ngraphs/three.stg,soon\n")
    with pytest.raises(bidspan.InputError, match=r"line 2.*upper"):
        bidspan.compare(methods=["heft"], best_known=table)


def test_a_makespan_below_the_known_bound_is_an_error(table):
    table.write_text("file,nodes,lower,upper\ngraphs/three.stg,2,5,5\n")
    (failure,) = bidspan.compare(methods=["heft"], best_known=table).failures
    assert "below the table's lower bound" in failure["error"]


def test_files_keep_names_as_text_and_record_the_machine(tmp_path):
    odd = [
        bidspan.Scenario.from_dict({"nodes": [{"id": "N"}], "jobs": []}, name)
        for name in ("=1+1", r"$\bad{$|<b>")
    ]
    comparison = bidspan.compare([*odd, sketch({"A": 1}), sketch({"A": 2})], ["heft:label=_$x"], out=tmp_path)
    names = ["'=1+1", r"$\bad{$|<b>", "scenario", "scenario (2)"]
    assert list(pandas.read_csv(tmp_path / "runs.csv").scenario) == names
    assert "<b>" not in comparison._repr_html_()
    assert (tmp_path / "gaps.png").read_bytes().startswith(b"\x89PNG")
    (machine,) = json.loads((tmp_path / "study.json").read_text())["machines"]
    assert machine["cores"] >= 1 and {"python", "numba", "ray"} <= set(machine["versions"])
    assert comparison.plot(Figure().subplots(), scenario="=1+1").get_title("left") == "=1+1"


def test_only_runs_with_the_same_scenario_and_settings_are_reused(tmp_path, monkeypatch):
    monkeypatch.setattr("bidspan.studies.comparison.Comparison.save", lambda *_, force: None)

    def reused(time, seeds, episodes):
        return bidspan.compare(sketch({"A": time}), "a1", seeds, episodes=episodes, out=tmp_path).batch.reused

    assert [reused(1, 2, 2), reused(1, 3, 2), reused(1, 3, 4), reused(2, 3, 2)] == [0, 2, 0, 0]


def test_a_failed_run_is_recorded_and_tried_again(tmp_path):
    first = run_tasks(tasks(lambda: 1 / 0, lambda: {"x": 2}), ["x"], HERE, tmp_path, None)
    assert [(row["x"], row["error"]) for row in first.rows] == [
        (None, "ZeroDivisionError: division by zero"),
        (2, None),
    ]
    second = run_tasks(tasks(lambda: {"x": 1}, lambda: {"x": "again"}), ["x"], HERE, tmp_path, None)
    assert [row["x"] for row in second.rows] == [1, 2]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_study_resumes_without_repeating(tmp_path, number):
    done, shares = [], []

    def work(i):
        done.append(i)
        if i == 1:
            signal.raise_signal(number)
        return {"x": i}

    planned = tasks(*(partial(work, i) for i in range(4)))
    with exit_left_to_caller():
        assert run_tasks(planned, ["x"], HERE, tmp_path, None).interrupted
    batch = run_tasks(planned, ["x"], HERE, tmp_path, lambda progress: shares.append(progress.share))
    assert done == [row["x"] for row in batch.rows] == [0, 1, 2, 3]
    assert (batch.reused, batch.interrupted, shares) == (2, False, [0.5, 0.75])


def test_a_run_cut_short_is_no_measurement():
    def interrupt(_):
        signal.raise_signal(signal.SIGINT)

    comparison = bidspan.compare("topcuoglu", ["heft", ("a1", {"progress": interrupt})], 1, time_limit=20)
    assert comparison.interrupted
    assert [row["method"] for row in comparison.rows()] == ["heft"]


def test_runs_spread_over_ray_and_one_that_kills_its_actor_loses_no_other(ray_session, monkeypatch):
    monkeypatch.setattr(supervisor, "MOST_LOSSES", 1)
    works = [lambda: {"pid": os.getpid()}, partial(os._exit, 1), lambda: {"pid": os.getpid()}]
    first, killer, last = run_tasks(tasks(*works), ["pid"], Venue(None, 2), None, None).rows
    assert {first["pid"], last["pid"]}.isdisjoint({None, os.getpid()})
    assert "was lost" in killer["error"]


def test_the_command_reports_a_failed_run_and_keeps_the_rest():
    done = run_cli("compare", "topcuoglu", "--methods", "heft,a1:worlds=0", "--seeds", "2", "--json")
    assert done.returncode == 1
    assert [row["makespan"] for row in json.loads(done.stdout)["runs"]] == [80, None, None]
    assert done.stderr.startswith("error in 2 runs:") and "worlds" in done.stderr


def test_a_sum_is_shown_without_the_error_of_adding_floats():
    assert time_cell(10833.089999999995) == "10,833.09"
