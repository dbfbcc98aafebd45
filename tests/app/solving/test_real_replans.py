"""Replanning on the whole model, after the scenario has changed, and from typed actual times."""

import copy
import csv
import json
import math
import random
import re
import shutil
from datetime import datetime

import msgspec
import openpyxl
import pytest
from support import ROOT, sketch
from tiny import FEATURES, SHIFTS, Rules, as_rows, objectives_of, tiny_form
from typer.testing import CliRunner

from bidspan import InputError, Placement, Scenario, check, generate, read, solve, write
from bidspan.cli.main import app
from bidspan.results.storage import load_schedule

CASES = ROOT / "tests" / "cases" / "planners"
QUICK = {"iterations": 20, "workers": 1}
SHOP = {
    "start": "2027-01-04T06:00",
    "unit": "minutes",
    "shifts": ["Mon-Fri 06:00-14:00"],
    "nodes": [{"id": "saw"}, {"id": "mill"}],
    "orders": [{"id": "A", "due": 200}, {"id": "B", "due": 260}],
    "jobs": [
        {"id": "A1", "order": "A", "time": {"saw": 120}},
        {"id": "A2", "order": "A", "time": {"mill": 60}},
        {"id": "B1", "order": "B", "time": {"saw": 90}},
    ],
    "dependencies": [{"from": "A1", "to": "A2"}],
}


def cli(*words):
    return CliRunner().invoke(app, list(map(str, words)))


def times(result):
    return {row.job: (row.start, row.finish) for row in result.schedule}


def best_replan(rules, old, at, objective):
    """By trying everything: the least objective and makespan, given the jobs that began before `at`."""
    usual = rules.ready

    def ready(done, job, node):
        queue = [(rules.jobs[j].get("family"), run[2]) for j, run in done.items() if run[0] == node]
        family, free = [(rules.nodes[node].get("family"), 0), *queue][-1]
        setup = rules.setup(node, family, rules.jobs[job].get("family"))
        return max(usual(done, job, node), rules.after_work(node, max(free, at), setup) if setup else at)

    def extend(done):
        choices = rules.choices(done)
        return (
            min(extend(rules.place(done, *each)) for each in choices)
            if choices
            else rules.cost(done, objective)
        )

    rules.ready = ready
    return extend({job: run for job, run in old.items() if run[1] < at})


def test_a_proven_replan_is_the_best_given_its_past_on_any_features():
    for seed in range(100):
        form, rng = tiny_form(seed, jobs=4), random.Random(seed)
        rules, objective = Rules(form), rng.choice(objectives_of(form))
        old, scenario = rules.random_schedule(rng), Scenario.from_dict(form)
        at, start = rng.choice([0, 1, 3, 6]), [Placement(**row) for row in as_rows(old)]
        free = {"move_cost": 0, "iterations": 0, "workers": 1}
        new = solve(scenario, start=start, at=at, prove=True, objective=objective, **free)
        assert (new.objective.value, new.makespan) == best_replan(rules, old, at, objective), seed
        assert new.optimal and check(scenario, new) == [], seed
        assert all(
            row in [msgspec.structs.astuple(r)[:4] for r in new.schedule]
            for row in [(job, *run) for job, run in old.items() if run[1] < at]
        ), seed
        again = solve(scenario, start=new, at=at + 1, objective=objective, **QUICK)
        assert again.changes.moved == [] and again.changes.became_late == [], seed


def test_whatever_happened_a_replan_is_valid_or_names_a_job(tmp_path):
    replanned = 0
    for seed in range(0, 300, 3):
        form, rng = tiny_form(seed, jobs=7), random.Random(seed)
        old = solve(Scenario.from_dict(form), time_limit=0)
        at, form, typed = rng.randint(0, int(old.makespan)) + rng.choice([0, 0.5]), copy.deepcopy(form), {}
        for job in rng.sample(form["jobs"], 2):
            if job.get("pause", True) and isinstance(job["time"], dict):
                job["time"] = {node: rng.randint(0, 7) for node in job["time"]}
        gone = form["jobs"].pop(0)
        form["jobs"].append(gone | {"id": "new"})
        form["dependencies"] = [edge for edge in form["dependencies"] if gone["id"] not in edge.values()]
        for row in old.schedule:
            if row.start < at and rng.random() < 0.6:
                start = min(at, max(0, row.start + rng.randint(-1, 2)))
                typed[row.job] = start, rng.choice(["", min(at, start + rng.randint(0, 6))])
        with (tmp_path / "typed.csv").open("w", newline="") as file:
            csv.writer(file).writerows(
                [("job", "node", "start", "finish", "actual start", "actual finish")]
                + [(r.job, r.node, r.start, r.finish, *typed.get(r.job, ())) for r in old.schedule]
            )
        scenario = Scenario.from_dict(form)
        try:
            new = solve(scenario, start=tmp_path / "typed.csv", at=at, prove=seed % 2 == 0, **QUICK)
        except InputError as error:
            assert "job" in str(error), seed
            continue
        replanned += 1
        assert check(scenario, new) == [] and times(new)["new"][0] >= at, seed
        assert (new.changes.added, new.changes.cancelled) == (["new"], [gone["id"]]), seed
        for job, (start, finish) in typed.items():
            assert job == gone["id"] or (times(new)[job][0] == start and finish in ("", times(new)[job][1]))
        assert check(scenario, solve(scenario, start=new, at=at + 2, **QUICK)) == [], seed
    assert replanned > 85


def change(form, rng, at, turn):
    """One of the things that a planner changes for the time to come."""
    kind, jobs = rng.randrange(7), form["jobs"]
    if kind == 0:
        jobs.append(rng.choice(jobs) | {"id": f"new {turn}"})
    elif kind == 1 and len(jobs) > 1:
        gone = jobs.pop(rng.randrange(len(jobs)))["id"]
        form["dependencies"] = [edge for edge in form["dependencies"] if gone not in edge.values()]
    elif kind == 2:
        form["down"].append([math.ceil(at), math.ceil(at) + 2])
    elif kind == 3:
        form["nodes"][0]["shifts"] = rng.sample(list(SHIFTS), 1)
    elif kind == 4:
        form["nodes"][0]["setups"] = {"*": {"*": rng.randint(0, 9)}}
    elif kind == 5:
        form["dependencies"] = [edge | {"lag": edge["lag"] + 2} for edge in form["dependencies"]]
    else:
        for resource in form["resources"]:
            resource["capacity"] = max(job["needs"][resource["id"]] for job in jobs)


def test_replan_after_replan_keeps_the_past_and_moves_nothing_without_a_cause():
    for seed in range(20):
        form, rng, at = tiny_form(seed, FEATURES, jobs=6), random.Random(seed), 0
        form["objective"] = rng.choice(["makespan", "flow"])
        for job in form["jobs"] if seed % 2 else ():  # Twenty minutes are no decimal number of hours.
            job["time"] = {node: time / 3 for node, time in job["time"].items()}
        scenario = Scenario.from_dict(form)
        old = solve(scenario, prove=True, **QUICK)
        for turn in range(3):
            at = rng.choice([at, *[row.start for row in old.schedule if row.start >= at][:4]])
            if "running" not in old.actual.values():
                same = solve(scenario, start=old, at=at, **QUICK)
                assert (times(same), same.changes.moved, same.changes.notes) == (times(old), [], []), seed
            change(form, rng, at, turn)
            scenario = Scenario.from_dict(form)
            new = solve(scenario, start=old, at=at, prove=True, move_cost=0, **QUICK)
            now, stale = {row.job: row for row in new.schedule}, "running" in old.actual.values()
            for row in [row for row in old.schedule if row.job in now and row.start < at and not stale]:
                assert (now[row.job].node, now[row.job].start) == (row.node, row.start), seed
                assert row.finish > at or now[row.job].finish == row.finish, seed
            assert new.optimal and check(scenario, new) == [], seed
            old = new


@pytest.mark.parametrize(("name", "makespan"), [("replan-new-order.csv", 12), ("replan-overrun.csv", 9)])
def test_the_planners_cases(name, makespan, tmp_path):
    done = cli("solve", CASES / name, "--start", CASES / "replan-plan.csv", "--at", 2, "--json")
    assert json.loads(done.stdout)["makespan"] == makespan
    (tmp_path / "result.json").write_text(done.stdout)
    assert cli("check", CASES / name, tmp_path).exit_code == 0


def test_a_longer_time_that_reaches_past_the_replan_delays_what_seemed_begun():
    old = solve(sketch({"A": [4, None], "B": [None, 3]}, "A>B"))
    longer = sketch({"A": [6, None], "B": [None, 3]}, "A>B")
    assert times(solve(longer, start=old, at=5)) == {"A": (0, 6), "B": (6, 9)}
    over = solve(longer, start=old, at=6.5)
    assert (times(over), over.actual, over.assumed, check(longer, over)) == (times(old), {}, ["A"], [])
    over.replanned_at, over.actual = 1, {"B": "finished"}
    assert check(longer, over) == ["job 'B' is given as actual, but starts after the replan"]


def test_jobs_stay_where_they_were_unless_moving_pays():
    jobs = {"long": [20, None, None], "A": [None, 2, 2], "B": [None, 3, 3], "C": [None, 4, 4]}
    start = [Placement("long", "N1", 0, 20), Placement("A", "N3", 5, 7), Placement("gone", "N3", 7, 9)]
    start += [Placement("B", "N3", 9, 12), Placement("C", "N2", 18, 22)]
    new = solve(sketch(jobs, nodes=3), start=start, at=1, **QUICK)
    assert [msgspec.structs.astuple(move) for move in new.changes.shifted] == [("C", "N2", 16, "N2", 18)]


def test_a_large_replan_for_a_small_new_job_moves_few_and_repeats():
    form = generate("layered", 400, "1,1,1,1", seed=1).to_dict()
    old = solve(Scenario.from_dict(form), iterations=300, workers=1)
    form["jobs"].append({"id": "rush", "time": 1})
    runs = [
        solve(Scenario.from_dict(form), start=old, at=old.makespan / 2, iterations=0, workers=1) for _ in "12"
    ]
    assert runs[0].schedule == runs[1].schedule and len(runs[0].changes.moved) < 10


def test_a_set_up_that_has_begun_goes_on_but_none_is_made_in_the_past():
    nodes = [{"id": name, "family": "a", "setups": {"a": {"b": 5}}} for name in ("N1", "N2")]
    scenario = Scenario.from_dict({"nodes": nodes, "jobs": [{"id": "J", "family": "b", "time": 1}]})
    start = [Placement("J", "N2", 5, 6, 0, 5)]
    assert solve(scenario, start=start, at=3, **QUICK).schedule == start
    assert solve(scenario, start=start, at=3, without="N2", **QUICK).schedule == [
        Placement("J", "N1", 8, 9, 3, 5)
    ]


def test_a_planner_types_into_the_workbook_and_replans_twice(tmp_path):
    shop, plan, second = tmp_path / "shop.json", tmp_path / "plan", tmp_path / "second"
    write(scenario := Scenario.from_dict(SHOP), shop)
    assert cli("solve", shop, "--out", plan).exit_code == 0
    book = openpyxl.load_workbook(plan / "schedule.xlsx")
    column = [cell.value for cell in book["Plan"][1]].index("actual start") + 1
    book["Plan"].cell(2, column, datetime(2027, 1, 4, 6, 10))
    book["Plan"].cell(2, column + 1, "4 Jan 2027 8:40")
    book.save(plan / "schedule.xlsx")
    edited, replan = (plan / "schedule.xlsx").read_bytes(), ("solve", shop, "--at", "2027-01-04 08:45")

    assert "was edited" in str(cli(*replan, "--start", plan).exception)
    refused = cli(*replan, "--start", plan / "schedule.xlsx", "--out", plan, "--force")
    assert "never replaced" in str(refused.exception) and (plan / "schedule.xlsx").read_bytes() == edited
    done = cli(*replan, "--start", plan / "schedule.xlsx", "--out", second)
    assert "now late  A\n" in done.stdout and "taken to have started later" in done.stdout
    expected = {"A1": (10, 160), "A2": (160, 220), "B1": (160, 250)}
    for name in ("result.json", "schedule.csv", "schedule.xlsx"):
        assert "taken as given: 1 job with actual times" in cli("check", shop, second / name).stdout
        third = solve(scenario, start=second / name, at=datetime(2027, 1, 4, 9), **QUICK)
        assert (times(third), third.changes.became_late) == (expected, [])


def test_the_manuals_breakdown_gives_what_its_page_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("template", "plant.xlsx"), cli("solve", "plant.xlsx", "--out", "monday", "--iterations", 300)
    plant, plan = map(openpyxl.load_workbook, ("plant.xlsx", "monday/schedule.xlsx"))
    plant["Holidays"].append(["mill 1", "2027-01-04 09:00", "2027-01-05 08:00"])
    page = (ROOT / "docs" / "planning.md").read_text()
    edits = {job: cells for job, *cells in re.findall(r"^\| (\w+\.\d+) \| (.*?) \|(.*)\|$", page, re.M)}
    column = [cell.value for cell in plan["Plan"][1]].index("actual start")
    for row in plan["Plan"].iter_rows(min_row=2):
        row[column].value, row[column + 1].value = edits.get(row[0].value, (None, None))
    plant.save("plant.xlsx"), plan.save("monday/schedule.xlsx")
    replan = "--start", "monday/schedule.xlsx", "--at", "2027-01-04 09:30", "--out", "new"
    done = cli("solve", "plant.xlsx", *replan, "--iterations", 300)
    shown = page.partition("```text\n")[2].splitlines()
    assert len(edits) == 3 and {shown[0], shown[1], shown[3]} <= set(done.stdout.splitlines())
    assert "Changes" in openpyxl.load_workbook("new/schedule.xlsx").sheetnames


def typed(tmp_path, *cells, mark=","):
    rows = [
        "job,node,start,finish,Actual Start,Actual End",
        "A1,saw,0,120",
        "A2 ,mill ,120,180",
        "B1,saw,120,210",
    ]
    rows = [f"{row},{more}" if more else row for row, more in zip(rows, ["", *cells, "", ""], strict=False)]
    text = "Week 1\n\n" + "\n\n".join(rows).replace(",", mark).replace("0.5", "0,5" if mark == ";" else "0.5")
    (tmp_path / "typed.csv").write_text(text, encoding="utf-16")
    return tmp_path / "typed.csv"


@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["0.5,"], {"A1": (0.5, 150), "A2": (150, 210), "B1": (150, 240)}),
        ([",2h 10m", "not started"], {"A1": (0, 130), "A2": (150, 210), "B1": (130, 220)}),
        (["", "100,"], {"A1": (0, 100), "A2": (100, 160), "B1": (120, 210)}),
        (["0,", "", "Mon 04.01.2027 07:30,"], {"A1": (0, 90), "A2": (120, 180), "B1": (90, 180)}),
    ],
)
def test_actual_times_as_people_type_them(tmp_path, mark, cells, expected):
    new = solve(Scenario.from_dict(SHOP), start=typed(tmp_path, *cells, mark=mark), at=150, **QUICK)
    assert times(new) == expected


@pytest.mark.parametrize(
    ("cells", "at", "message"),
    [
        (["0,130"], None, "say with --at"),
        (["160,"], 150, "'A1' has an actual start after the time of the replan, Mon 4 Jan 08:30"),
        (["50,40"], 150, "finish before its actual start"),
        (["28:15,"], 150, "row 5, column 'Actual Start': '28:15' has no day"),
        (["04/01/2027 06:00,"], 150, "day or the month first"),
        (["soon,"], 150, "'soon' is not a number"),
        (["not started", "10,"], 150, "'A2' has begun, but it waits for 'A1'"),
        (["0,200", "", "100,"], 150, "'A1' is still running, but another job"),
        ([""], "2027-01-03 10:00", "from 2027-01-04T06:00 on"),
        ([""], "tomorrow", "'tomorrow', is not a number"),
        ([""], math.nan, "from 0 up"),
    ],
)
def test_what_cannot_have_happened_is_named(tmp_path, cells, at, message):
    with pytest.raises(InputError, match=message):
        solve(Scenario.from_dict(SHOP), start=typed(tmp_path, *cells), at=at, **QUICK)


def test_times_typed_over_the_planned_ones_count_too(tmp_path):
    scenario = read(CASES / "replan-new-order.csv")
    (tmp_path / "mine.csv").write_text("job,node,start,finish\nA1,saw,0,3\nA2,mill,4,7\nB1,saw,4,7\n")
    assert load_schedule(tmp_path / "mine.csv", scenario).overwritten == ["A1", "A2", "B1"]
    assert times(solve(scenario, start=tmp_path / "mine.csv", at=3, **QUICK))["A1"] == (0, 3)
    with pytest.raises(InputError, match="no job in common"):
        solve(read("topcuoglu"), start=tmp_path / "mine.csv", at=3)


@pytest.mark.parametrize(
    ("rules", "changed"),
    [
        ("shifts", {"shifts": ["Mon-Fri 08:00-14:00"]}),
        ("resources", {"resources": [{"id": "crew", "capacity": 1}]}),
        ("lags", {"dependencies": [{"from": "A1", "to": "A2", "lag": 100}]}),
    ],
)
def test_new_rules_do_not_reach_into_the_past(rules, changed):
    form = SHOP | {"resources": [{"id": "crew", "capacity": 2}]}
    form["jobs"] = [job | {"needs": {"crew": 1}} for job in SHOP["jobs"]]
    old = solve(Scenario.from_dict(form), **QUICK)
    new = solve(Scenario.from_dict(form | changed), start=old, at=190, **QUICK)
    assert times(new) == times(old) and new.changes.notes[0].endswith(f"break the scenario's {rules}")


def test_what_the_scenario_says_of_the_past_is_noted():
    old = solve(Scenario.from_dict(SHOP), **QUICK)
    broken = solve(Scenario.from_dict(SHOP | {"down": [[100, 200]]}), start=old, at=130, **QUICK)
    assert broken.changes.notes == [
        "planned to be over, but by the scenario still running: 'A1'",
        "planned to have begun, but by the scenario or the actual times it cannot have, so planned again: "
        "'A2', 'B1'",
    ]
    fewer = solve(Scenario.from_dict(SHOP | {"jobs": SHOP["jobs"][:2]}), start=old, at=130, **QUICK)
    assert fewer.changes.notes == ["cancelled while running, and its node taken to be free from now on: 'B1'"]


def test_no_start_is_read_on_another_clock(tmp_path):
    scenario, folder = Scenario.from_dict(SHOP), tmp_path / "plan"
    old = solve(scenario, start=solve(scenario, **QUICK), at=185, without="mill", out=folder, **QUICK)
    shutil.copy(folder / "schedule.csv", tmp_path)
    slower = Scenario.from_dict(SHOP | {"unit": "hours"})
    for start, message in [
        (folder / "schedule.xlsx", "made with the unit 'minutes'"),
        (tmp_path / "schedule.csv", "no start's number agrees with its date"),
    ]:
        with pytest.raises(InputError, match=message):
            solve(slower, start=start, at=190, **QUICK)
    assert "made with the unit" in check(slower, old)[0]


def test_a_job_on_a_misspelt_node_is_named(tmp_path):
    (tmp_path / "mine.csv").write_text("job,node,start,finish,actual start\nA1,Saw,0,120,5\n")
    with pytest.raises(InputError, match="'A1' has begun on the unknown node 'Saw'; did you mean 'saw'"):
        solve(Scenario.from_dict(SHOP), start=tmp_path / "mine.csv", at=9)


def test_a_day_is_due_by_its_end_in_json_as_in_a_table(tmp_path):
    (tmp_path / "due.csv").write_text("job,hours,due\nA,1,2027-01-05\nB,1,2027-01-05 00:00\n")
    table = read(tmp_path / "due.csv", nodes=1, assume="start=2027-01-04T06:00")
    jobs = [{"id": "A", "time": 1, "due": "2027-01-05"}, {"id": "B", "time": 1, "due": "2027-01-05T00:00"}]
    form = {"start": "2027-01-04T06:00", "unit": "hours", "nodes": [{"id": "N1"}], "jobs": jobs}
    assert table.due.tolist() == Scenario.from_dict(form).due.tolist() == [42, 18]
