"""The simulator, through `dispatch`."""

import gzip
import json
import random
from collections import defaultdict

import msgspec
import numpy as np
import pytest
from support import ROOT, random_form
from typer.testing import CliRunner

import bidspan
from bidspan.cli.main import app
from bidspan.protocols.online import luck
from bidspan.protocols.online.rules import RULES
from bidspan.reports.summary import summary

TRACE = ROOT.parent / "shared/data/wider/online/traceHolthaus.txt.gz"
UNCERTAIN = {"noise": 0.3, "speeds": {"N1": 0.7}, "breakdowns": {"mean_up": 60, "mean_down": 8}}


@pytest.fixture(scope="module")
def policy():
    """Barely trained, but with every weight in use."""
    plant = bidspan.Scenario.from_dict(plant_form(0) | {"uncertainty": UNCERTAIN})
    return bidspan.train(plant, episodes=3, runtime="local", settings={"rate": 0.2}).policy


def plant_form(seed, orders=12):
    """Orders that are random graphs, on nodes with a shift, down times, set-ups, cores and a tool."""
    rng = random.Random(seed)
    form = {
        "start": "2027-01-04T06:00",
        "unit": "hours",
        "nodes": [
            {"id": "N0", "shifts": "Mon-Fri 06:00-22:00", "family": "a", "setups": {"*": {"*": 1.5}}},
            {"id": "N1", "down": [[5, 9]]},
            {"id": "N2", "cores": 2},
        ],
        "families": ["a", "b"],
        "resources": [{"id": "tool", "capacity": 1, "shifts": "04:00-23:00"}],
        "orders": [],
        "jobs": [],
        "dependencies": [],
    }
    release = 0
    for order in range(orders):
        release += rng.choice([0, 1, 4, 9.25])
        name = f"O{order}"
        form["orders"].append(
            {"id": name, "release": release, "due": release + 20, "weight": rng.randint(1, 3)}
        )
        graph = random_form(rng.random(), jobs=5)
        for job in graph["jobs"]:
            job |= {"id": name + job["id"], "order": name, "family": rng.choice("ab")}
            job["release"] += release
            job["needs"] = {"tool": int(rng.random() < 0.3)}
            form["jobs"].append(job)
        for edge in graph["dependencies"]:
            ends = {end: name + edge[end] for end in ("from", "to")}
            form["dependencies"].append(edge | ends | {"lag": rng.choice([0, 0, 2])})
    return form


def cut_off(form, moment):
    orders = [order for order in form["orders"] if order.get("release", 0) < moment]
    jobs = [job for job in form["jobs"] if job["order"] in {order["id"] for order in orders}]
    edges = [edge for edge in form["dependencies"] if edge["to"] in {job["id"] for job in jobs}]
    return form | {"orders": orders, "jobs": jobs, "dependencies": edges}


def started_before(result, moment):
    return sorted((row.job, row.node, row.start, row.finish) for row in result.schedule if row.start < moment)


@pytest.mark.skipif(not TRACE.exists(), reason="needs the public data")
def test_it_replays_the_trace_of_jasima():
    began = {}
    ran = {}
    release = {}
    for line in gzip.decompress(TRACE.read_bytes()).decode().splitlines():
        moment, event, *about = line.split("\t")
        if event == "enter_system":
            release[about[0].split("#")[0]] = float(moment)
        elif event == "start_processing":
            began[about[1]] = float(moment)
        elif event == "finished_processing":
            ran[about[1]] = (about[0], round(float(moment) - began[about[1]]))
    steps = [(order, f"{order}#{step}") for order in release for step in range(10)]
    form = {
        "objective": "flow",
        "nodes": [{"id": f"m{number}"} for number in range(10)],
        "orders": [{"id": order, "release": moment} for order, moment in release.items()],
        "jobs": [{"id": job, "order": order, "time": dict([ran[job]])} for order, job in steps],
        "dependencies": [{"from": f"{o}#{s}", "to": f"{o}#{s + 1}"} for o in release for s in range(9)],
    }
    result = bidspan.dispatch(bidspan.Scenario.from_dict(form), rule="spt")
    assert max(abs(row.start - began[row.job]) for row in result.schedule) < 1e-6
    assert result.objective.value / 2575 == pytest.approx(706.103, abs=5e-4)


def by_the_book(stream, rule):
    """Each job's start under a published rule, by the plainest simulation of the standard shop."""
    width = len(stream.nodes)
    node = stream.times.node.tolist()
    time = stream.times.time.tolist()
    ready = {job: stream.release[job] for job in range(0, len(time), width)}
    free = [0.0] * width
    starts = {}

    def priority(job, now):
        ol = width - job % width
        pt = time[job]
        rpt = sum(time[job : job + ol])
        npt = winq = 0
        if ol > 1:
            npt = time[job + 1]
            queued = [time[other] for other in ready if node[other] == node[job + 1] and ready[other] <= now]
            winq = sum(queued) + max(0, free[node[job + 1]] - now)
        due = stream.orders.due[job // width]
        slack = due - now - rpt
        tiq = now - ready[job]
        tis = now - stream.release[job]
        return {
            "fifo": ready[job],
            "spt": pt,
            "edd": due,
            "2pt+winq+npt": 2 * pt + winq + npt,
            "evolved": pt
            * ((npt - npt / pt) * winq + max(pt, ol - tiq) * (max(pt - npt, pt / (tis + pt)) + 1) + 1),
            "r1": 2 * pt + pt * max(slack, 0) / rpt + winq,
            "r2": pt + pt * (due - now) / rpt + winq if slack > 0 else 3 * pt + winq - winq / pt,
        }[rule]

    while ready:
        now, machine = min((max(moment, free[node[job]]), node[job]) for job, moment in ready.items())
        queue = [job for job in ready if node[job] == machine and ready[job] <= now]
        job = min(queue, key=lambda each: (priority(each, now), each))
        del ready[job]
        starts[stream.jobs[job]] = now
        free[machine] = now + time[job]
        if (job + 1) % width:
            ready[job + 1] = free[machine]
    return starts


@pytest.mark.parametrize("rule", RULES)
def test_the_rules_are_as_published(rule):
    form = bidspan.generate("stream", orders=60, nodes=4, load=1.1, due_factor=3, seed=3).to_dict()
    for order in form["orders"]:
        order |= {"release": round(order["release"]), "due": round(order["due"])}
    stream = bidspan.Scenario.from_dict(form)
    result = bidspan.dispatch(stream, rule=rule)
    assert {row.job: row.start for row in result.schedule} == by_the_book(stream, rule)


@pytest.mark.parametrize("seed", range(12))
def test_later_orders_change_no_earlier_decision(seed, policy):
    form = plant_form(seed)
    if seed % 3:
        form["uncertainty"] = UNCERTAIN
    else:
        for job in form["jobs"][::3]:
            job["pause"] = False
    moment = form["orders"][7]["release"]
    for how in {"policy": policy}, {"rule": RULES[seed % len(RULES)]}:
        scenario = bidspan.Scenario.from_dict(form)
        whole = bidspan.dispatch(scenario, seed=seed, **how)
        part = bidspan.dispatch(bidspan.Scenario.from_dict(cut_off(form, moment)), seed=seed, **how)
        assert started_before(whole, moment) == started_before(part, moment) != []
        assert bidspan.check(scenario, whole) == []
        on_hosts = bidspan.dispatch(scenario, seed=seed, runtime="local", actors=2 + seed % 2, **how)
        assert (on_hosts.schedule, on_hosts.counts) == (whole.schedule, whole.counts)


@pytest.mark.parametrize("seed", range(4))
def test_rollouts_see_neither_later_orders_nor_true_times(seed, policy):
    form = plant_form(seed) | {"uncertainty": UNCERTAIN, "resources": []}
    del form["nodes"][2]["cores"]
    for job in form["jobs"]:
        del job["needs"]
    moment = form["orders"][7]["release"]
    scenario = bidspan.Scenario.from_dict(form)
    whole = bidspan.dispatch(scenario, policy, rollouts=True)
    part = bidspan.dispatch(bidspan.Scenario.from_dict(cut_off(form, moment)), policy, rollouts=True)
    assert started_before(whole, moment) == started_before(part, moment) != []
    assert whole.schedule != bidspan.dispatch(scenario, policy).schedule

    # A job of another name has other luck, which must show in no decision before that job ends.
    renamed = next(row for row in whole.schedule[25:] if row.finish > row.start)
    text = json.dumps(form).replace(f'"{renamed.job}"', '"other"')
    other = bidspan.dispatch(bidspan.Scenario.from_dict(json.loads(text)), policy, rollouts=True)
    end = min(renamed.finish, *(row.finish for row in other.schedule if row.job == "other"))
    starts = ([(row.node, row.start) for row in each.schedule if row.start < end] for each in (whole, other))
    assert sorted(next(starts)) == sorted(next(starts))


def test_a_job_without_an_order_is_unseen_until_its_release(policy):
    jobs = [{"id": name, "time": {"A": time}} for name, time in (("a", 5), ("b", 6))]
    form = {"nodes": [{"id": "A"}, {"id": "B"}], "jobs": jobs, "objective": "flow"}
    urgent = {"id": "c", "time": {"B": 90}, "release": 3, "due": 4, "weight": 1000}
    more = form | {"jobs": [*jobs, urgent], "dependencies": [{"from": "b", "to": "c"}]}
    for job in jobs:
        job["due"] = 50
    for how in {"policy": policy}, {"rule": "edd"}:
        first, second = (bidspan.dispatch(bidspan.Scenario.from_dict(each), **how) for each in (form, more))
        assert started_before(first, 3) == started_before(second, 3)


@pytest.mark.parametrize("seed", range(20))
def test_any_graph_is_played_to_its_end(seed, policy):
    form = random_form(seed, jobs=15) | ({"uncertainty": UNCERTAIN} if seed % 2 else {})
    form["nodes"][0]["speed"] = 3**0.5 if seed % 4 == 0 else 1
    scenario = bidspan.Scenario.from_dict(form)
    assert bidspan.check(scenario, bidspan.dispatch(scenario, policy, seed=seed)) == []


def test_a_project_without_nodes(policy):
    jobs = [{"id": name, "time": 2, "needs": {"crane": 1}} for name in "abc"]
    project = bidspan.Scenario.from_dict({"resources": [{"id": "crane", "capacity": 2}], "jobs": jobs})
    assert [row.start for row in bidspan.dispatch(project, rule="fifo").schedule] == [0, 0, 2]
    assert bidspan.dispatch(project, policy).makespan == 4


def test_a_node_runs_other_work_while_a_tool_is_off_shift():
    form = {
        "start": "2027-01-04T00:00",
        "unit": "hours",
        "nodes": [{"id": "A"}],
        "resources": [{"id": "tool", "capacity": 1, "shifts": "08:00-16:00"}],
        "jobs": [{"id": "a", "time": 1, "needs": {"tool": 1}}, {"id": "b", "time": 2, "release": 1}],
    }
    result = bidspan.dispatch(bidspan.Scenario.from_dict(form), rule="fifo")
    assert [(row.job, row.start) for row in result.schedule] == [("b", 1), ("a", 8)]


def test_the_luck_has_the_stated_distributions():
    stream = bidspan.generate("stream", orders=1000, noise=0.3, speed_spread=2, breakdowns=(200, 15))
    true = luck.turned_out(stream, 5, 100_000)
    speeds = np.array([stream.uncertainty.speeds.get(node, 1) for node in stream.nodes])
    factor = true.times.time / stream.times.time * speeds[stream.times.node]
    assert (factor.mean(), factor.std()) == pytest.approx((1, 0.3), rel=0.03)
    lengths = np.diff(np.concatenate(true.down))
    assert (lengths.mean(), lengths.std(), len(lengths)) == pytest.approx((15, 15, 1e6 / 215), rel=0.06)


def test_the_draws_never_change():
    """Stored results are checked against them."""
    form = {"nodes": [{"id": "N1"}], "jobs": [{"id": "a", "time": 10}], "uncertainty": UNCERTAIN}
    true = luck.turned_out(bidspan.Scenario.from_dict(form), 1, 300)
    assert (true.times.time.tolist(), true.down[0][0].tolist()) == ([20.541429], [34.529, 39.474])


def test_two_methods_meet_the_same_luck_and_two_seeds_do_not():
    stream = bidspan.generate("stream", orders=30, noise=0.3)

    def times(rule, seed):
        schedule = bidspan.dispatch(stream, rule=rule, seed=seed).schedule
        return {row.job: round(row.finish - row.start, 6) for row in schedule}

    assert times("spt", 1) == times("fifo", 1) != times("spt", 2)


def test_breakdowns_go_on_however_long_a_play_takes(monkeypatch):
    stream = bidspan.generate("stream", orders=30, breakdowns=(100, 20))
    usual = bidspan.dispatch(stream, rule="spt")
    monkeypatch.setattr("bidspan.agents.online.player.generous_end", lambda scenario: 100.0)
    assert bidspan.dispatch(stream, rule="spt").schedule == usual.schedule
    assert usual.makespan > max(begin for own in usual.down.values() for begin, _ in own) > 1000


def test_nodes_find_out_their_speeds_and_rules_do_not(policy):
    jobs = [{"id": f"J{n}", "time": 10, "release": 100 * n} for n in range(20)]
    form = {"nodes": [{"id": "slow"}, {"id": "fast"}], "jobs": jobs, "uncertainty": {"speeds": {"slow": 0.2}}}
    counts = defaultdict(int)
    for how in {"policy": policy}, {"rule": "spt"}:
        result = bidspan.dispatch(bidspan.Scenario.from_dict(form), **how)
        counts[result.method] = sum(row.node == "slow" for row in result.schedule)
    assert counts["policy"] <= 2
    assert counts["spt"] == 20


def test_what_cannot_be_played_is_refused_by_name():
    form = plant_form(0) | {"uncertainty": {"noise": 0.1}}
    form["jobs"][3]["pause"] = False
    with pytest.raises(bidspan.InputError, match=r"\"pause\": false of job 'O0J3'"):
        bidspan.dispatch(bidspan.Scenario.from_dict(form), rule="spt")
    with pytest.raises(bidspan.InputError, match="r1 needs due dates"):
        bidspan.dispatch(bidspan.read("graph4"), rule="R1")
    with pytest.raises(bidspan.InputError, match="choose from fifo"):
        bidspan.dispatch(bidspan.read("graph4"), rule="best")
    with pytest.raises(bidspan.InputError, match="roll-outs cannot honour cores"):
        bidspan.dispatch(bidspan.Scenario.from_dict(plant_form(0)), "policy.json", rollouts=True)
    with pytest.raises(bidspan.InputError, match="either --policy"):
        bidspan.dispatch(bidspan.read("graph4"))
    with pytest.raises(bidspan.InputError, match="too many to simulate"):
        bidspan.dispatch(bidspan.generate("stream", orders=30, breakdowns=(0.001, 0.001)), rule="spt")


def test_only_a_policy_is_saved_as_one(tmp_path):
    with pytest.raises(bidspan.InputError, match="is no policy"):
        bidspan.write_policy(bidspan.baseline(bidspan.read("graph4"), "heft"), tmp_path / "policy.json")
    assert not list(tmp_path.iterdir())


def test_a_result_is_not_taken_for_a_policy(tmp_path, policy):
    shop = bidspan.generate("stream", orders=3)
    result = bidspan.dispatch(shop, policy, scheme="evolution")
    assert result.method == "policy"
    (tmp_path / "result.json").write_bytes(msgspec.json.encode(result))
    with pytest.raises(bidspan.InputError, match="is a result, not a policy"):
        bidspan.dispatch(shop, tmp_path / "result.json")
    with pytest.raises(bidspan.InputError, match="a Result is no policy"):
        bidspan.dispatch(shop, result)


def test_the_commands_check_and_repeat_a_result_as_it_turned_out(tmp_path, monkeypatch, policy):
    monkeypatch.chdir(tmp_path)
    scenario = bidspan.Scenario.from_dict(plant_form(1) | {"uncertainty": UNCERTAIN})
    bidspan.write(scenario, "plant.json")
    bidspan.write_policy(policy, "policy.json")
    run = CliRunner().invoke
    assert run(app, "dispatch plant.json --policy policy.json --seed 4 --out day").exit_code == 0
    assert run(app, "check plant.json day").exit_code == 0
    assert run(app, "check plant.json day/schedule.xlsx").exit_code == 0
    assert run(app, "check plant.json day/schedule.csv").exit_code == 0
    with (tmp_path / "day/schedule.csv").open("r+b") as table:
        table.write(table.read().splitlines()[-1] + b"1")
    assert "one whole number" in str(run(app, "check plant.json day/schedule.csv").exception)
    assert bidspan.repeat("day").schedule == bidspan.load_result("day").schedule

    stored = json.loads((tmp_path / "day/result.json").read_text())
    (tmp_path / "other.json").write_text(json.dumps(stored | {"luck": 5}))
    assert run(app, "check plant.json other.json").exit_code == 1


def test_a_plan_says_that_it_took_the_stated_times():
    stream = bidspan.generate("stream", orders=3, noise=0.5)
    planned = bidspan.baseline(stream)
    assert "planned with the stated times" in "".join(summary(planned))
    assert bidspan.check(stream, planned) == []
    assert "stated times" not in "".join(summary(bidspan.dispatch(stream, rule="spt")))
