import sys

import pytest
from exhaustive import optimum, tiny_scenario
from support import sketch

from bidspan import InputError, baseline, generate, read, solve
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
    assert not solve(read("topcuoglu")).optimal
    result = solve(read("topcuoglu"), prove=True)
    assert (result.makespan, result.lower_bound, result.optimal, result.stopped) == (73, 73, True, "bound")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "ortools.sat.python", None)
    with pytest.raises(InputError, match=r"bidspan\[cpsat\]"):
        solve(read("topcuoglu"), prove=True)


def test_too_large_a_model_is_refused_before_it_is_built():
    with pytest.raises(InputError, match="too large for CP-SAT"):
        cpsat(generate("layered", 1000, 64, platform="ring"))
