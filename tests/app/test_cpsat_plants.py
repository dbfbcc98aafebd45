"""CP-SAT and the quick tests for conflicts, on people, links, ovens and pins."""

import threading
import time
from collections import Counter

import numpy as np
import pytest
from tiny import objectives_of
from tiny_shop import ShopRules, TooManyTries, as_runs, best_schedule, tiny_form

import bidspan
from bidspan import InputError, RunError, Scenario
from bidspan.cpsat import cpsat
from bidspan.cpsat.solver import Budget, run_solver
from bidspan.protocols.cpsat.plant import PlantModel
from bidspan.protocols.cpsat.size import TooLarge
from bidspan.scenarios.conflicts import require_no_evident_conflict
from bidspan.scenarios.ticks import Ticks

HORIZON = 24


def test_the_model_has_the_optimum_of_trying_everything(seeds=range(70)):
    seen = Counter()
    for seed in seeds:
        form = tiny_form(seed, jobs=3)
        objective = objectives_of(form)[seed % len(objectives_of(form))]
        scenario = Scenario.from_dict(form).with_objective(objective)
        ticks = Ticks(scenario)
        if not ticks.problem.plant or ticks.tick != 1:
            continue
        try:
            (least, _), best = best_schedule(form, objective, HORIZON, most_tries=2000)
            model = PlantModel(ticks, np.zeros(len(scenario.jobs), np.bool_), HORIZON, 10**6)
        except (TooManyTries, TooLarge):
            continue
        model.cp.minimize(model.makespan if model.cost is None else model.cost)
        solver, status = run_solver(model.cp, Budget(time.perf_counter() + 60, 1, 0, threading.Event()))
        if best:
            require_no_evident_conflict(scenario)
        if status == "INFEASIBLE":
            assert best is None, seed
        elif model.is_schedule(solver.value):
            schedule = as_runs(ticks.schedule(model.plan(solver.value)))
            assert ShopRules(form).is_valid(schedule), seed
            assert ShopRules(form).cost(schedule, objective)[0] == least, seed
        else:
            assert solver.objective_value * (1 if model.cost is None else model.cost_unit) <= least, seed
            status = "relaxed"
        seen[status] += 1
    assert seen["OPTIMAL"] > 25
    assert seen["INFEASIBLE"] > 3


def shop(jobs, dependencies=(), **more):
    nodes = [{"id": "A", "shifts": "06:00-14:00"}, {"id": "B"}, {"id": "C", "shifts": "18:00-22:00"}]
    people = [{"id": "W", "skills": ["weld"], "shifts": "06:00-14:00"}]
    form = {"start": "2027-01-04T00:00", "unit": "hours", "nodes": nodes, "people": people}
    jobs = [{"id": name} | job for name, job in jobs.items()]
    return Scenario.from_dict(form | {"jobs": jobs, "dependencies": list(dependencies)} | more)


def on(node, time, start=None, **more):
    return {"time": {node: time}, "fixed": {"start": start}} | more


WELD = {"weld": 1}


@pytest.mark.parametrize(
    ("jobs", "dependencies", "named"),
    [
        ({"a": on("A", 2, 15)}, [], "'a' is fixed to start at 2027-01-04T15:00; node 'A' has a break then"),
        ({"a": on("B", 2, 3, release=5)}, [], "'a' cannot start before 2027-01-04T05:00"),
        ({"a": on("B", 2, 3), "b": on("B", 2, 4)}, [], "both need node 'B'"),
        ({"a": on("A", 2, 7, crew=WELD), "b": on("B", 2, 7, crew=WELD)}, [], "too few of those people"),
        ({"a": on("C", 2, crew=WELD)}, [], "no such crew is ever at work while its node is open"),
        ({"a": on("B", 9, crew=WELD, pause=False)}, [], "may not pause; .* at most 8 in a row, not 9"),
        ({"a": on("B", 2, crew=WELD | {"W": 1})}, [], "one person cannot fill two places"),
        ({"a": on("A", 2), "b": on("C", 2)}, [{"from": "a", "to": "b", "max_lag": 1}], "at least 4 apart"),
        (
            {"a": on("B", 1), "b": on("B", 5), "c": on("B", 1)},
            [{"from": "a", "to": "b"}, {"from": "b", "to": "c"}, {"from": "a", "to": "c", "max_lag": 4}],
            "(?=.*'b' takes at least 5)(?=.*has a `max_lag` of 4)",
        ),
    ],
)
def test_an_evident_conflict_is_named(jobs, dependencies, named):
    with pytest.raises(InputError, match=named):
        require_no_evident_conflict(shop(jobs, dependencies))


@pytest.mark.parametrize(
    ("jobs", "dependencies", "named"),
    [
        ({"a": on("A", 3, release=13), "b": on("B", 1, 20)}, [{"from": "a", "to": "b"}], "'b' is fixed"),
        (
            {"a": on("A", 1, 7), "b": on("oven", 1), "c": on("oven", 9, 6, size=2)},
            [{"from": "a", "to": "b", "max_lag": 2}],
            "'a' is fixed[^;]*; job 'c' is fixed[^;]*; the link from 'a' to 'b' has a `max_lag` of 2",
        ),
    ],
    ids=["an input that the shifts make late", "a full oven"],
)
def test_a_conflict_is_found_in_a_small_part_of_a_large_plant(jobs, dependencies, named):
    jobs = jobs | {f"other {number}": on("B", 1, crew=WELD) for number in range(400)}
    nodes = [{"id": "A", "shifts": "06:00-14:00"}, {"id": "B"}, {"id": "oven", "batch": 2}]
    with pytest.raises(InputError, match=named):
        bidspan.solve(shop(jobs, dependencies, nodes=nodes), iterations=1, workers=1)


def test_a_method_that_finds_no_schedule_names_a_rule_that_its_nearest_breaks():
    jobs = {"a": on("A", 3, release=13), "b": on("B", 1, 20)}
    broken = "job 'b' starts at Mon 4 Jan 2027 20:00, before 'a' finishes at Tue 5 Jan 2027 08:00"
    with pytest.raises(bidspan.RunError, match=f"In the nearest, {broken}"):
        bidspan.baseline(shop(jobs, [{"from": "a", "to": "b"}]))


@pytest.mark.parametrize("method", [bidspan.solve, cpsat])
def test_a_hidden_conflict_is_named_without_the_rules_that_have_no_part_in_it(method):
    jobs = {"a": on("A", 3, 7, crew=WELD), "b": on("B", 2, 8, crew=WELD), "c": on("C", 1, 19)}
    jobs |= {f"other {number}": on("B", 1, crew=WELD) for number in range(30)}
    with pytest.raises(InputError, match="no schedule can exist") as caught:
        method(shop(jobs), time_limit=12, workers=1)
    assert "'a' is fixed" in str(caught.value)
    assert "'b' needs 1 of 'weld'" in str(caught.value)
    assert "'c'" not in str(caught.value)


def test_cpsat_plans_a_handover_and_proves_it_best():
    people = [
        {"id": "W", "skills": ["weld"], "shifts": "06:00-14:00"},
        {"id": "V", "skills": ["weld"], "shifts": "14:00-22:00"},
    ]
    result = cpsat(shop({"a": on("B", 10, crew=WELD), "b": on("A", 2, crew=WELD)}, people=people), workers=1)
    assert (result.makespan, result.optimal) == (18, True)
    assert [stint.person for stint in result.schedule[-1].crew] == ["W", "V"]


def test_solve_finds_the_optimum_or_a_conflict(seeds=range(200, 225)):
    for seed in seeds:
        form = tiny_form(seed, jobs=3)
        try:
            (least, _), best = best_schedule(form, "makespan", HORIZON, most_tries=2000)
        except TooManyTries:
            continue
        try:
            result = bidspan.solve(
                Scenario.from_dict(form), objective="makespan", iterations=300, workers=1, prove=True
            )
        except TooLarge:
            continue
        except (InputError, RunError):
            assert best is None, seed
            continue
        assert result.lower_bound <= least, seed
        assert result.makespan == least if best else result.makespan > HORIZON, seed
