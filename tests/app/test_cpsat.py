import math
import random
import subprocess
import sys

import pytest
from exhaustive import optimum, tiny_scenario
from support import sketch
from tiny import best_schedule, objectives_of, tiny_form

from bidspan import InputError, Scenario, baseline, generate, read, solve
from bidspan.cpsat import cpsat


def test_the_model_has_the_optimum_of_exhaustive_search():
    for seed in range(150):
        tiny = tiny_scenario(seed)
        result = cpsat(tiny, workers=1)
        assert (result.makespan, result.optimal) == (optimum(tiny), True), seed


def test_times_that_fit_no_tick_are_solved_too():
    problem = generate("layered", 6, "1,1.2345678912,2.7182818285", heterogeneity=0, seed=2)
    result = cpsat(problem, workers=1)
    assert result.makespan == pytest.approx(optimum(problem), rel=1e-9)
    assert result.optimal


def test_an_empty_job_stays_out_of_a_longer_one():
    jobs = {"L": [10, None], "A": [None, 4], "Z": [0, None], "B": [None, 6]}
    assert cpsat(sketch(jobs, "A>Z Z>B")).makespan == 14


def test_with_no_time_the_hint_comes_back():
    assert cpsat(read("topcuoglu"), time_limit=0).schedule == baseline(read("topcuoglu")).schedule


def test_prove_closes_the_gap():
    result = solve(read("topcuoglu"), iterations=0, prove=True)
    assert (result.makespan, result.lower_bound, result.optimal, result.stopped) == (73, 73, True, "bound")


def test_a_stalled_search_ends_proven_unless_it_must_repeat():
    result = solve(read("topcuoglu"), time_limit=100, workers=1)
    assert (result.makespan, result.optimal, result.stopped) == (73, True, "bound")
    assert not solve(read("topcuoglu"), iterations=10**7, workers=1).optimal


def test_a_run_that_meets_its_bound_does_not_import_the_solver():
    code = (
        "import bidspan as b, sys; print(b.solve(b.Scenario.from_matrix([[1], [2]])).optimal, *sys.modules)"
    )
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert words[0] == "True" and "ortools" not in words


@pytest.mark.parametrize("part", range(8))
def test_every_combination_of_features_has_the_optimum_of_brute_force(part):
    for seed in range(part, 512, 8):
        form = tiny_form(seed)
        objective = random.Random(seed).choice(objectives_of(form))
        result = cpsat(Scenario.from_dict(form), 60, workers=1, objective=objective)
        goal, (value, makespan) = result.objective, best_schedule(form, objective)[0]
        assert (goal.value, goal.lower_bound, result.makespan) == (value, value, makespan), seed
        assert result.optimal and result.lower_bound <= best_schedule(form)[0][0], seed


def test_bounds_stay_sound_with_awkward_weights_and_times():
    for seed in range(40):
        form = tiny_form(seed, ["orders", "setups", *["down"] * (seed % 2)])
        form["jobs"][0]["order"] = "O0"
        objective = objectives_of(form)[1 + seed % 3]
        for order in form["orders"]:
            order["weight"] *= (0.1, 1 / 3, math.pi, 1e-7)[seed % 4]
        best = best_schedule(form, objective)[0][0]
        if seed % 5 == 0:  # A job that costs nothing, and whose time fits no tick.
            form["nodes"].append({"id": "spare"})
            form["jobs"].append({"id": "odd", "time": {"spare": math.e}, "weight": 0})
        result = cpsat(Scenario.from_dict(form), 60, workers=1, objective=objective)
        assert result.objective.lower_bound - 1e-9 <= best <= result.objective.value + 1e-9, seed
        assert result.objective.value == pytest.approx(best, abs=1e-4), seed


def test_too_large_a_model_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="too large for CP-SAT"):
        cpsat(generate("layered", 1000, 64, platform="ring"))
