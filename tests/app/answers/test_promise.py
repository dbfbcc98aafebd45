"""A promised date is one that a valid schedule reaches without harm to any other order."""

import json
import random

import pytest
from boards import edit_workbook, write_furniture
from support import ROOT
from tiny import FEATURES, tiny_form
from typer.testing import CliRunner

from bidspan import (
    InputError,
    Scenario,
    baseline,
    check,
    load_result,
    new_order,
    promise,
    read,
    repeat,
    solve,
)
from bidspan.answers.new_orders import with_order, with_product
from bidspan.cli.main import app
from bidspan.scenarios.checker import outcome_of

CASES = ROOT / "tests" / "cases" / "replans"
QUICK = {"iterations": 30, "workers": 1}


def saw(*dues):
    jobs = [{"id": f"J{number}", "time": 60, "due": due} for number, due in enumerate(dues)]
    return Scenario.from_dict({"unit": "minutes", "nodes": [{"id": "saw"}], "jobs": jobs})


def test_the_new_order_goes_ahead_of_those_that_can_wait_and_an_earlier_date_has_its_price():
    plant = saw(60, 120, 300)
    answer = promise(plant, solve(plant, **QUICK), 10, steps=["saw=15"], quantity=2)
    assert answer.finish == 150
    assert [(date.finish, date.delayed, date.lateness) for date in answer.earlier] == [(90, ["J1"], 30)]
    assert "90 delays 1 order by 30 min in all: J1" in str(answer)


def assert_harmless(plant, larger, old, answer):
    assert check(larger, answer.schedule) == []
    finish = dict(zip(larger.all_orders.names, outcome_of(larger, answer.schedule).finish, strict=True))
    assert finish[answer.order] == answer.finish
    planned = zip(plant.all_orders.names, plant.all_orders.due, outcome_of(plant, old).finish, strict=True)
    assert all(finish[name] <= max(due, was) + 1e-9 for name, due, was in planned)


def promise_holds(seed):
    form = tiny_form(seed, FEATURES, jobs=7) if seed % 2 else tiny_form(seed, jobs=7)
    plant, rng = Scenario.from_dict(form), random.Random(seed)
    old = baseline(plant, "edd")
    at, steps = rng.choice(old.schedule).start, [{"time": rng.choice(form["jobs"])["time"]} for _ in "12"]
    answer = promise(plant, old, at, steps=steps)
    assert_harmless(plant, with_order(plant, new_order(plant, "new", steps=steps)), old.schedule, answer)
    assert {row for row in old.schedule if row.start < at} <= set(answer.schedule), seed
    plan = promise(plant, old, at, steps=steps, accept=True).plan
    assert next(each.finish for each in plan.orders if each.id == "new") <= answer.finish, seed
    assert all(date.finish < answer.finish and date.lateness > 0 for date in answer.earlier), seed


def test_a_promise_is_kept_on_any_features():
    for seed in range(25):
        promise_holds(seed)


def test_a_product_of_the_workbook_gets_the_same_date_twice(tmp_path):
    plant = read(CASES / "week.xlsx")
    old = baseline(plant, "edd")
    answer = promise(plant, old, "2027-01-05 06:00", product="Bracket", quantity=40)
    assert_harmless(plant, with_product(plant.file, "new", "Bracket", 40, {}), old.schedule, answer)
    assert promise(plant, old, "2027-01-05 06:00", product="Bracket", quantity=40) == answer
    assert promise(plant, old, "2027-01-05 06:00", product="Bracket", quantity=4000).finish > answer.finish
    with pytest.raises(InputError, match="has no product 'unicorn'"):
        promise(plant, old, 0, product="unicorn")


def test_an_accepted_order_keeps_its_date_although_others_would_gain_by_breaking_it():
    plant = saw(60, 120, 300)
    old = solve(plant, **QUICK)
    asked = {"steps": ["saw=30"], "name": "rush", "accept": True}
    for due, finish, became_late in ((None, 150, []), (100, 90, ["J1"]), (999, 210, [])):
        plan = promise(plant, old, 10, due=due, **asked).plan
        rush = next(order for order in plan.orders if order.id == "rush")
        assert (rush.finish, rush.due, rush.release) == (finish, due or 150, 10)
        assert (plan.changes.added, plan.changes.became_late) == (["rush.1"], became_late)
        larger = plan.provenance.build_scenario()
        assert check(larger, plan) == [] and repeat(plan).schedule == plan.schedule
        assert solve(larger, start=plan, at=20, **QUICK).schedule == plan.schedule
    with pytest.raises(InputError, match="ends before 90"):
        promise(plant, old, 10, due=80, **asked)


def test_the_replan_after_a_taken_order_is_added_to_the_workbook_moves_nothing(tmp_path):
    workbook = write_furniture(tmp_path / "plant.xlsx", people=4, priorities=False)
    solve(read(workbook), out=tmp_path / "old", **QUICK)
    words = f"promise {workbook} --start {tmp_path}/old --at 2025-03-03T09:00 --product Table --quantity 7"
    assert "--name" in str(CliRunner().invoke(app, [*words.split(), "--out", tmp_path / "new"]).exception)
    CliRunner().invoke(
        app, [*words.split(), "--name", "F200", "--out", tmp_path / "new"], catch_exceptions=False
    )
    taken = load_result(tmp_path / "new")
    order = next(order for order in taken.orders if order.id == "F200")
    edit_workbook(
        workbook, lambda book: book["Orders"].append(["F200", "Table", 7, taken.clock.wall(order.due)])
    )
    later = solve(read(workbook), start=tmp_path / "new" / "schedule.xlsx", at="2025-03-03 11:00", **QUICK)
    assert order.tardiness == 0 and set(later.schedule) == set(taken.schedule)


def test_a_date_is_rounded_up_to_the_minute_that_is_shown():
    form = saw(60).to_dict() | {"start": "2027-01-04T06:00"}
    plant = Scenario.from_dict(form)
    assert "can end Mon 4 Jan 07:01" in str(promise(plant, baseline(plant), 5, steps=["saw=0.5"]))


def test_the_command_prints_json_and_changes_no_file(tmp_path):
    (tmp_path / "jobs.csv").write_text("job,saw\na,60\n")
    (tmp_path / "plan.csv").write_text("job,node,start,finish\na,saw,0,60\n")
    words = f"promise {tmp_path}/jobs.csv --start {tmp_path}/plan.csv --at 5 --step saw=7 --json"
    assert json.loads(CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout)["finish"] == 67
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("order", "message"),
    [
        ({}, "either by --product"),
        ({"product": "chair"}, "a product needs a workbook"),
        ({"steps": ["Saw=5"]}, "did you mean 'saw'"),
        ({"steps": ["saw=long"]}, "a step's time must be"),
        ({"steps": ["saw=5"], "quantity": 0}, "above 0"),
    ],
)
def test_an_unclear_order_is_refused(order, message):
    with pytest.raises(InputError, match=message):
        promise(saw(60), baseline(saw(60)), 0, **order)


def two_orders(*links):
    jobs = [
        {"id": "A.cut", "order": "A", "time": 20, "release": 5, "fixed": {"node": "saw"}},
        {"id": "A.trim", "order": "A", "time": 10},
        {"id": "B.cut", "order": "B", "time": 40},
    ]
    form = {
        "nodes": [{"id": "saw"}],
        "orders": [{"id": "A", "due": 35, "weight": 3}, {"id": "B", "due": 500}],
        "jobs": jobs,
        "dependencies": [{"from": "A.cut", "to": "A.trim"}, *links],
    }
    return Scenario.from_dict(form)


def test_a_repeat_has_the_steps_of_its_order_without_their_dates_and_pins():
    plant = two_orders()
    order = new_order(plant, "C", repeat="A")
    assert order["orders"] == [{"id": "C"}]
    assert order["jobs"] == [
        {"id": "C.cut", "order": "C", "time": 20},
        {"id": "C.trim", "order": "C", "time": 10},
    ]
    assert order["dependencies"] == [{"from": "C.cut", "to": "C.trim"}]
    assert promise(plant, solve(plant, **QUICK), 6, repeat="A").finish == 65


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"repeat": "a"}, "no order 'a' to repeat"),
        ({"repeat": "B"}, "waits for 'A.trim'"),
        ({"repeat": "A", "quantity": 2}, "has the quantity of its order"),
        ({"repeat": "A", "steps": ["saw=1"]}, "either by --product"),
    ],
)
def test_a_repeat_that_would_leave_something_out_is_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        new_order(two_orders({"from": "A.trim", "to": "B.cut"}), "C", **keywords)
