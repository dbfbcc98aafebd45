"""The dispatcher and the executors of a real run, on the simulated clock."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import random_form, scenario, sketch

import bidspan
from bidspan.coordinator.dispatch.digests import TimeDigests
from bidspan.coordinator.dispatch.dispatcher import Dispatcher
from bidspan.coordinator.dispatch.experience import no_experience
from bidspan.coordinator.dispatch.memory_map import MemoryMap
from bidspan.coordinator.dispatch.simulation import SimulatedRun
from bidspan.coordinator.dispatch.stored_memory import empty_memory
from bidspan.protocols.running.fixed_rules import first_come, follow
from bidspan.protocols.running.messages import TICKS_PER_SECOND as SECOND
from bidspan.protocols.running.messages import Assignment, Ended, Survey
from bidspan.protocols.running.pipeline import Pipeline, families_of, guesses_of, times_of
from bidspan.scenarios.checker import violations


def play(given, runs, times=None, experience=None, family=None, lead=0.0):
    """Each run's dispatcher, and the experience afterwards. The nodes know only which jobs they can run."""
    times = times_of(given) if times is None else times
    family = families_of(given) if family is None else family
    experience = experience or no_experience(np.where(times < np.inf, 0, np.inf), family)
    played = []
    for key in range(runs):
        run = SimulatedRun(Pipeline(given), experience, times, key=key, lead=int(lead * SECOND))
        run.play()
        played.append(run.dispatcher)
        experience = experience.after(run.dispatcher.timings)
    return played, experience


def makespan(dispatcher):
    return dispatcher.outlook.runs["finish"].max() / SECOND


def independent(jobs, nodes):
    return sketch({f"J{job}": 1 for job in range(jobs)}, nodes=nodes)


@settings(max_examples=60)
@given(st.integers(0, 10**6), st.booleans(), st.sampled_from([0, 0.5]))
def test_every_run_passes_the_checker(seed, with_cores, lead):
    form, random = random_form(seed, jobs=12), np.random.default_rng(seed)
    for node in form["nodes"] if with_cores else ():
        node["cores"] = int(random.integers(2, 5))
    for job in form["jobs"] if with_cores else ():
        job["cores"] = int(random.integers(1, 3))
    for edge in form["dependencies"]:
        edge["lag"] = float(random.choice([0, 0, 2]))
    given = scenario(form)
    for dispatcher in play(given, 3, lead=lead)[0]:
        rows = [
            bidspan.Placement(job, given.nodes[node], start / SECOND, finish / SECOND)
            for job, (node, start, finish) in zip(given.jobs, dispatcher.outlook.runs.tolist(), strict=True)
        ]
        assert violations(given, rows) == []


def test_nodes_learn_which_family_suits_them():
    given, family = bidspan.generate("layered", 40, 3, ccr=0, heterogeneity=0, seed=9), np.arange(40) % 3
    times = times_of(given) * np.where(np.eye(3), 1, 5)[:, family]
    edges = list(zip(*(column.tolist() for column in given.dependencies[:2]), strict=True))
    best = bidspan.solve(bidspan.Scenario.from_matrix(times.T, edges), iterations=5000, workers=1).makespan
    first, *_, fifth = (makespan(each) for each in play(given, 5, times, family=family)[0])
    assert fifth <= 1.12 * best and first <= 1.1 * first_come(Pipeline(given), times)


def test_without_families_each_job_finds_its_node_by_the_fifth_run():
    times = np.where(np.eye(4), 1.0, 5.0)[:, np.arange(32) % 4]
    played, _ = play(independent(32, 4), 6, times)
    assert max(makespan(each) for each in played[4:]) <= 1.12 * 8


def test_jobs_whose_names_differ_in_numbers_are_a_family_unless_they_have_one():
    jobs = [{"id": name, "time": 1} for name in ("cut-1", "cut-22", "sum", "plot 1")]
    given = scenario({"nodes": [{"id": "a"}], "jobs": [*jobs, {"id": "cut-3", "time": 1, "family": "own"}]})
    assert families_of(given).tolist() == [0, 0, 1, 1, 2]


def test_nodes_follow_drift_both_ways():
    given, even = independent(20, 2), np.ones((2, 20))
    _, experience = play(given, 5, even)
    slow, experience = play(given, 3, even * [[30], [1]], experience)
    assert makespan(slow[-1]) <= 30
    back, _ = play(given, 14, even, experience)
    assert makespan(back[-1]) <= 12


def test_a_job_that_runs_long_loses_the_work_behind_it():
    given, times = independent(8, 2), np.ones((2, 8))
    (*_, last), experience = play(given, 5, times)
    times[:, last.timings[0][0].job] = 20
    assert makespan(play(given, 1, times, experience, lead=1.0)[0][0]) <= 23


def test_a_fixed_order_holds_one_chunk_at_a_time():
    jobs = {f"{step}{chunk}": 1 for chunk in range(20) for step in ("load", "sum")}
    given = sketch(jobs, " ".join(f"load{chunk}>sum{chunk}" for chunk in range(20)), nodes=1)
    experience = no_experience(guesses_of(given), families_of(given))
    run = SimulatedRun(Pipeline(given), experience, times_of(given), fixed_order=np.arange(40))
    assert run.play() == 40 and [timing.job for timing in run.dispatcher.timings[0]] == list(range(40))


def test_a_job_is_unseen_until_its_release():
    jobs = [{"id": "long", "time": 10}, {"id": "late", "time": {"a": 100}, "release": 1}]
    given = scenario({"nodes": [{"id": "a", "speed": 2}, {"id": "b"}], "jobs": jobs})
    experience = no_experience(guesses_of(given), families_of(given))
    assert SimulatedRun(Pipeline(given), experience, times_of(given)).play() == 105


def with_forecasts(given, **options):
    """A dispatcher that has every node's first forecast."""
    experience = no_experience(guesses_of(given), families_of(given))
    dispatcher = Dispatcher(Pipeline(given), experience, **options)
    dispatcher.survey()
    for node, survey in dispatcher.outbox:
        assert isinstance(survey, Survey)
        dispatcher.handle(node, experience.estimates(node).forecast(survey))
    dispatcher.outbox.clear()
    return dispatcher


def test_a_retry_goes_to_a_node_on_which_the_job_has_failed_least():
    dispatcher, nodes = with_forecasts(sketch({"A": [1, 9, None]}, nodes=3), retries=2), []
    for now in 0, SECOND, 2 * SECOND:
        dispatcher.decide(now)
        nodes.append(dispatcher.outbox.pop()[0])
        dispatcher.handle(nodes[-1], Ended(0, now, now, "exit code 1"))
    assert nodes == [0, 1, 0] and dispatcher.failed == {0: "exit code 1"}


def test_a_retry_returns_to_its_node_when_the_others_have_left():
    dispatcher = with_forecasts(sketch({"A": [1, 9]}), retries=1)
    dispatcher.decide(0)
    dispatcher.handle(0, Ended(0, 0, SECOND, "exit code 1"))
    dispatcher.lose(1)
    dispatcher.remove(1)
    dispatcher.decide(SECOND)
    assert dispatcher.outbox == [(0, Assignment([0]))] * 2


def test_work_goes_on_while_a_lost_nodes_job_may_still_be_running():
    dispatcher = with_forecasts(sketch({"A": [1, 9], "B": [9, 1], "C": 1, "D": [None, 1]}, "A>C B>D"))
    dispatcher.decide(0)
    dispatcher.outbox.clear()
    dispatcher.lose(0)
    dispatcher.handle(1, Ended(1, 0, SECOND))
    dispatcher.decide(SECOND)
    dispatcher.handle(1, Ended(3, SECOND, 2 * SECOND))
    dispatcher.decide(2 * SECOND)
    assert assignments(dispatcher) == [(1, [3])]
    dispatcher.reopen(0)
    dispatcher.decide(3 * SECOND)
    assert assignments(dispatcher) == [(1, [3]), (1, [0])]


def assignments(dispatcher):
    return [(node, sent.jobs) for node, sent in dispatcher.outbox if isinstance(sent, Assignment)]


def test_a_node_is_given_its_next_job_just_before_it_is_free():
    dispatcher = with_forecasts(independent(2, 1), lead=SECOND // 100)
    dispatcher.decide(0)
    assert len(dispatcher.assigned[0]) == 1
    now = dispatcher.wake
    dispatcher.decide(now)
    assert len(dispatcher.assigned[0]) == 2 and now < dispatcher.outlook.time[0, 0]


def test_a_node_that_leaves_for_good_fails_only_what_no_other_can_run():
    dispatcher = with_forecasts(sketch({"A": [1, 9], "B": [1, None], "C": 1}, "A>B B>C"))
    dispatcher.decide(0)
    assert dispatcher.outbox == [(0, Assignment([0]))]
    dispatcher.lose(0)
    dispatcher.remove(0)
    dispatcher.decide(SECOND)
    assert dispatcher.outbox == [(1, Assignment([0]))]
    dispatcher.handle(1, Ended(0, SECOND, 10 * SECOND))
    assert list(dispatcher.failed) == [1] and dispatcher.left == 0


def test_a_changed_command_is_forgotten_and_a_new_job_takes_after_its_family():
    def recall(stored, commands, family):
        jobs = [{"id": job, "command": line, "family": family} for job, line in commands.items()]
        given = scenario({"nodes": [{"id": "a"}], "jobs": jobs})
        return given, MemoryMap(stored, given, [TimeDigests(line, line) for line in commands.values()])

    given, first = recall(empty_memory(), {"monday": "x"}, "daily")
    stored = first.stored(play(given, 1, np.full((1, 1), 50.0), first.experience)[1], runs=1)
    for commands, expected in ({"monday": "x"}, 50), ({"monday": "y"}, 1), ({"tuesday": "y"}, 50):
        given, later = recall(stored, commands, "daily")
        (dispatcher,), _ = play(given, 1, np.ones((1, 1)), later.experience)
        assert dispatcher.expected[0] == pytest.approx(expected, rel=0.01)


def test_the_two_simpler_ways():
    given = sketch({"A": [4, 8], "B": [1, 5], "C": [2, 2]}, "B>C")
    pipeline, times = Pipeline(given), times_of(given)
    assert follow(pipeline, times, [(1, 0), (0, 0), (2, 1)]) == 5
    assert first_come(pipeline, times) == 7


def test_under_noise_planning_ahead_beats_a_fixed_plan_of_independent_jobs():
    found = bidspan.simulate(independent(16, 4), noise=0.5, repeats=10)
    assert found.planned == 4 and found.bidding.mean < 0.95 * found.fixed_plan.mean


def test_simulate_repeats_exactly_and_noise_lengthens_every_way():
    given = bidspan.generate("fork-join", 30, 3, ccr=0.1, seed=5)
    found = bidspan.simulate(given, noise=0.5, repeats=8)
    assert found == bidspan.simulate(given, noise=0.5, repeats=8)
    assert (
        found.planned < found.bidding.mean < found.first_come.mean and found.planned < found.fixed_plan.mean
    )
    calm = bidspan.simulate(given, noise=0, repeats=2)
    assert calm.fixed_plan.p95 == pytest.approx(calm.planned)


@pytest.mark.parametrize("unit", [1e-3, 1e9])
def test_simulate_works_in_any_unit(unit):
    found = bidspan.simulate(sketch({"A": 3 * unit, "B": unit, "C": 2 * unit}, "B>C"), noise=0, repeats=1)
    for way in found.bidding, found.fixed_plan:
        assert way.mean == pytest.approx(3 * unit, rel=1e-9)


def uncertain(**uncertainty):
    """A chain on one node, which leaves nothing to decide."""
    jobs = [{"id": "A", "time": 30}, {"id": "B", "time": 50}]
    form = {"nodes": [{"id": "n"}], "jobs": jobs, "dependencies": [{"from": "A", "to": "B"}]}
    return bidspan.Scenario.from_dict(form | {"uncertainty": uncertainty})


def test_simulate_meets_the_luck_that_dispatch_meets():
    given = uncertain(noise=0.4, speeds={"n": 0.5}, breakdowns={"mean_up": 20, "mean_down": 10})
    found = bidspan.simulate(given, repeats=3, seed=5)
    dispatched = [bidspan.dispatch(given, rule="fifo", seed=seed).makespan for seed in (5, 6, 7)]
    assert found.noise == 0.4 and found.planned == 80
    for way in found.bidding, found.fixed_plan, found.first_come:
        assert way.makespans == pytest.approx(dispatched)


def test_the_noise_that_simulate_is_given_replaces_the_scenarios():
    found = bidspan.simulate(uncertain(noise=0.4, speeds={"n": 0.5}), noise=0, repeats=2)
    assert found.bidding.makespans == [160, 160]
