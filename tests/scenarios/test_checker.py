"""The checker finds each kind of violation, and `bidspan check` reports them all."""

import json

import pytest
from support import run_cli, scenario, sketch

import bidspan
from bidspan import Placement

FORM = {
    "nodes": [{"id": "N1"}, {"id": "N2", "speed": 2}, {"id": "N3"}],
    "jobs": [{"id": "A", "time": {"N1": 4}}, {"id": "B", "time": 3, "release": 1}, {"id": "C", "time": 2}],
    "dependencies": [{"from": "A", "to": "C", "data": 6}],
    "links": [{"between": ["N1", "N2"], "speed": 2}, {"between": ["N2", "N3"], "speed": 3}],
}
VALID = {"A": ("N1", 0, 4), "B": ("N2", 1, 2.5), "C": ("N3", 9, 11)}


def schedule(**changes):
    return [Placement(job, *place) for job, place in (VALID | changes).items() if place]


def test_a_valid_schedule_has_no_violations():
    assert bidspan.check(scenario(FORM), schedule()) == []


@pytest.mark.parametrize(
    ("changes", "violation"),
    [
        ({"B": None}, "job 'B' is missing"),
        ({"D": ("N1", 20, 21)}, "unknown job 'D'"),
        ({"B": ("N9", 1, 4)}, "job 'B' is on unknown node 'N9'"),
        ({"A": ("N3", 0, 4)}, "node 'N3' cannot run job 'A'"),
        ({"B": ("N2", 1, 4)}, "job 'B' takes 1.5 on 'N2', not 3"),
        ({"B": ("N2", 0.5, 2)}, "job 'B' starts at 0.5, before its release at 1"),
        ({"A": ("N1", -1, 3)}, "job 'A' starts at -1, before its release at 0"),
        ({"C": ("N3", 8, 10)}, "job 'C' starts at 8, before the data of 'A' arrives at 9"),
        ({"B": ("N1", 3, 6)}, "jobs 'A' and 'B' overlap on node 'N1'"),
        ({"B": ("N2", float("nan"), 2)}, "job 'B' has no finite start and finish"),
    ],
)
def test_each_violation_is_named(changes, violation):
    assert bidspan.check(scenario(FORM), schedule(**changes)) == [violation]


def test_a_job_may_run_only_once():
    assert bidspan.check(scenario(FORM), schedule() + schedule()[:1]) == ["job 'A' runs 2 times"]


@pytest.mark.parametrize(("moment", "valid"), [(0, True), (2, True), (1, False), (3.5, False), (5, True)])
def test_an_empty_job_may_sit_between_jobs_but_not_inside_one(moment, valid):
    rows = [Placement("A", "N1", 0, 2), Placement("B", "N1", 2, 5), Placement("Z", "N1", moment, moment)]
    assert (bidspan.check(sketch({"A": 2, "B": 3, "Z": 0}, nodes=1), rows) == []) == valid


def test_the_command_lists_every_violation_and_refuses_what_is_no_result(tmp_path):
    (source := tmp_path / "scenario.json").write_text(json.dumps(FORM))
    rows = [
        {"job": "A", "node": "N1", "start": 0, "finish": 4},
        {"job": "C", "node": "N1", "start": 3, "finish": 5},
    ]
    (result := tmp_path / "result.json").write_text(json.dumps({"makespan": 4, "schedule": rows}))
    done = run_cli("check", source, result)
    assert done.returncode == 1 and done.stdout.splitlines()[0] == "invalid: 4 violations"
    refused = run_cli("check", source, source)
    assert (
        refused.returncode == 2 and "is not a result" in refused.stderr and "Traceback" not in refused.stderr
    )
