"""Weiss, "The Job Assignment Problem", statement by statement."""

import statistics
from collections import Counter

import numpy as np
import pytest
from reference import Reference
from support import random_scenario, scenario, sketch

import bidspan
from bidspan.protocols.market.weiss import A1, A2, RandomSearch
from bidspan.scenarios.ticks import Ticks


def learn(problem, scheme, **options):
    return bidspan.learn(problem, scheme, runtime="local", **options)


def estimates(result):
    return [dict(zip(result.learning.jobs, row, strict=True)) for row in result.learning.estimates]


@pytest.mark.parametrize(
    ("choice", "weights"),
    [("faster", [4, 2, 1]), ("printed", [1, 2, 4]), ("greedy", [1, 0, 0]), ("uniform", [1, 1, 1])],
)
def test_equation_1_gives_each_idle_node_its_probability(choice, weights):
    times, one_job = [10, 20, 40], sketch({"A": [10, 20, 40]}, nodes=3)
    result = learn(one_job, "none", episodes=3000, worlds=1, settings={"choice": choice})
    wins = Counter(point.best for point in result.curve)
    assert [wins[time] / 3000 for time in times] == pytest.approx(
        [w / sum(weights) for w in weights], abs=0.03
    )


def test_a_job_goes_to_an_idle_node_however_slow():
    result = learn(sketch({"A": [1, 100], "B": [1, 100]}), "none", episodes=5, settings={"choice": "greedy"})
    assert result.makespan == 100


def test_equal_estimates_rank_at_random_from_the_seed():
    jobs = sketch(dict.fromkeys("ABC", 1), nodes=1)
    first = Counter(
        learn(jobs, "none", episodes=1, worlds=1, seed=seed).schedule[0].job for seed in range(60)
    )
    assert min(first[job] for job in "ABC") >= 10


def test_the_highest_estimate_is_assigned_first():
    # Under A2 the first episode gives each job its completion time times the makespan: the order reverses.
    jobs = sketch({"A": 1, "B": 2, "C": 3}, nodes=1)
    first = [row.job for row in learn(jobs, "a2", episodes=1, worlds=1).schedule]
    second = learn(jobs, "a2", episodes=2, worlds=1, faults=["slow:N1@2x1"]).periods[1].schedule
    assert [row.job for row in second] == first[::-1]


def test_equation_2_moves_an_estimate_by_its_completion_less_the_average():
    # Completions of 4, then 12 twice: their averages are 4, 8 and 28/3.
    result = learn(
        sketch({"A": 4}, nodes=1), "a1", episodes=3, worlds=1, faults=["slow:N1@2x3"], settings={"alpha": 0.5}
    )
    assert [row["A"] for row in estimates(result)] == pytest.approx([0, 2, 2 + 0.5 * (12 - 28 / 3)])


DIAMOND = sketch({"A": [2, None], "B": [3, None], "C": [None, 5], "D": [None, 1]}, "A>B A>C B>D C>D")


def test_equations_3_to_5_on_a_diamond():
    result = learn(
        DIAMOND, "a2", episodes=2, worlds=1, faults=["slow:N2@2x2"], settings={"alpha": 2, "beta": 0.5}
    )
    # Episode 1, from zeros: completions 2, 5, 7, 8 and makespan 8, so the products are 16, 40, 56, 64.
    # D pays 64 to B and to C; B pays 40 + 64 and C pays 56 + 64, so A receives 224.
    first = {"A": 2 * 16 + 224 / 2, "B": 2 * 40 + 64 / 2, "C": 2 * 56 + 64 / 2, "D": 2 * 64}
    # Episode 2: completions 2, 5, 12, 14 and a makespan longer by 6, so the products are 0, 0, 30, 36.
    # B and C receive 36 each; A receives 36 + 66.
    change = {"A": 102 / 2, "B": 36 / 2, "C": 2 * 30 + 36 / 2, "D": 2 * 36}
    assert estimates(result) == [first, {job: first[job] + change[job] for job in first}]


@pytest.mark.parametrize(
    ("job_change", "overall_change", "sign"), [(3, 2, 1), (3, -2, -1), (-3, 2, -1), (-3, -2, 1)]
)
def test_table_4(job_change, overall_change, sign):
    one = np.ones(1)
    runs = bidspan.Runs(
        2, 0 * one, one, (10 + job_change) * one, (20 + overall_change) * one, 20 * one, np.array([[10.0]])
    )
    assert A2().update(runs, 0 * one).tolist() == [6 * sign]


def test_the_best_schedule_of_all_episodes_is_offered():
    result = learn(bidspan.read("weiss-i1"), "a1", episodes=30, worlds=1, seed=1)
    makespans = [point.best for point in result.curve]
    assert result.makespan == min(makespans) < makespans[-1]


@pytest.mark.parametrize("name", ["weiss-i1", "weiss-i3"])
def test_a2_learns_shorter_schedules_than_the_same_choice_without_learning(name):
    curves = [learn(bidspan.read(name), scheme, episodes=100, worlds=300).curve for scheme in ("a2", "none")]
    learned, control = (statistics.mean(point.mean for point in curve[80:]) for curve in curves)
    assert learned < 0.95 * control


@pytest.mark.parametrize("seed", range(40))
def test_the_kernels_agree_with_a_plain_reference(seed):
    scheme = [A1(), A2(), A2("printed", 0.5, 2.0), A1("greedy"), RandomSearch()][seed % 5]
    problem = random_scenario(seed, jobs=[5, 12, 70][seed % 3], nodes=1 + seed % 4)
    result, ticks = learn(problem, scheme, episodes=6, worlds=3, seed=seed), Ticks(problem)
    worlds = [Reference(ticks, scheme, seed, world) for world in range(3)]
    for point, learned in zip(result.curve, estimates(result), strict=True):
        makespans = [max(finish for _, _, finish in world.episode().values()) for world in worlds]
        assert (point.best, point.mean) == pytest.approx(
            (ticks.to_units(min(makespans)), ticks.to_units(np.mean(makespans)))
        )
        assert learned == {job: worlds[0].estimate[problem.jobs.index(job)] for job in learned}


def test_payments_stay_finite_on_a_deep_dense_graph():
    # 3 ** 700 paths lead from the first layer to the last.
    layers = [[f"{depth}.{i}" for i in range(3)] for depth in range(700)]
    deep = scenario(
        {
            "nodes": [{"id": "N1"}, {"id": "N2", "speed": 2}],
            "jobs": [{"id": job, "time": 2} for layer in layers for job in layer],
            "dependencies": [
                {"from": a, "to": b} for i in range(699) for a in layers[i] for b in layers[i + 1]
            ],
        }
    )
    learned = np.array(learn(deep, "a2", episodes=8, worlds=2).learning.estimates)
    assert np.isfinite(learned).all() and abs(learned).max() == 1e300
