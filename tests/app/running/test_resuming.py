"""What a run takes over from the one before it: times always, and jobs only when it is told to."""

import functools
import importlib
import json
import shutil
import sys
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pipelines import NOTE, form, ran, run_calls, run_here
from support import ROOT

import bidspan
from bidspan.coordinator.dispatch.digests import result_digests, time_digests
from bidspan.running.api import workload_of

NIGHT = form({"fetch": NOTE, "publish": f"test ! -e broken; {NOTE}"}, "fetch>publish")


def fail_a_night():
    Path("broken").touch()
    with pytest.raises(bidspan.RunError):
        run_here(NIGHT, nodes=1, state="st")
    Path("broken").unlink()
    assert ran() == ["fetch"]


def timings(job, state="st"):
    nodes = json.loads(Path(state, "memory.json").read_text())["nodes"].values()
    return sum(node["timings"][job][1] for node in nodes if job in node["timings"])


def test_the_night_after_a_failed_one_starts_afresh_with_its_times():
    fail_a_night()
    result = run_here(NIGHT, nodes=1, state="st")
    assert ran() == ["fetch", "publish"] and result.counts["resumed"] == 0
    assert result.run.expected[0] < 0.9 and timings("fetch") == 2


def test_resuming_trusts_what_was_done_even_on_other_nodes():
    fail_a_night()
    with Path("st/journal.jsonl").open("a") as journal:
        journal.write('{"job":"publish","dig')
    result = run_here(NIGHT, nodes="other,", state="st", resume=True)
    assert ran() == ["publish"] and len(result.schedule) == 2 and result.counts["resumed"] == 1
    assert timings("fetch") == 1
    run_here(NIGHT, nodes=1, state="st", resume=True)  # That run was finished.
    assert ran() == ["fetch", "publish"]


def test_a_night_that_could_not_start_does_not_leave_the_one_before_to_be_resumed():
    fail_a_night()
    with pytest.raises(bidspan.InputError, match="decades"):
        run_here(form({"fetch": {"command": NOTE, "time": 1e15}}), nodes=1, state="st")
    run_here(NIGHT, nodes=1, state="st", resume=True)
    assert ran() == ["fetch", "publish"]


def test_jobs_that_were_done_in_another_folder_run_again(monkeypatch):
    fail_a_night()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    run_here(NIGHT, nodes=1, state="../st", resume=True)
    assert ran() == ["fetch", "publish"]


def test_functions_results_outlast_a_break():
    def last(small, copy):
        return (small, copy.sum()) if Path("mended").exists() else 1 / 0

    calls = {"small": lambda: "s", "large": lambda: np.ones(10**6), "copy": lambda large: large, "last": last}
    edges = "large>copy copy>last small>last"
    with pytest.raises(bidspan.RunError, match="ZeroDivisionError") as caught:
        run_calls(calls, edges, state="st")
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    Path("mended").touch()
    Path("st/journal-results/copy.pickle").unlink()  # So that job runs again, on the result that is left.
    result = run_calls(calls, edges, state="st", resume=True)
    assert result.values == {"last": ("s", 10**6)} and result.counts["resumed"] == 2
    assert not Path("st/journal-results").exists()


@pytest.mark.parametrize(
    ("resume", "expected"), [(True, ["publish"]), (False, ["clean", "fetch", "publish"])]
)
def test_a_state_folder_of_format_1(resume, expected):
    """0.2.0 wrote it, in one complete run and one whose last job failed."""
    shutil.copytree(ROOT / "tests/stored/format-1/run-state", "st")
    result = run_here(bidspan.read("st/pipeline.json"), state="st", resume=resume)
    assert ran() == expected and result.counts["run"] == 3 and max(result.run.expected) < 0.2
    assert timings("fetch") == (2 if resume else 3) and timings("publish") == 2


def test_a_state_folder_of_format_2_knows_which_files_are_up_to_date():
    shutil.copytree(ROOT / "tests/stored/format-2/run-state", ".", dirs_exist_ok=True)
    Path("top.txt").unlink()
    run_here(bidspan.read("pipeline.json"), state="st")
    assert ran() == ["top"]
    assert (timings("sort"), timings("top")) == (1, 2)


def digests(function, edges=""):
    """The digests of a job's time and of its result."""
    scenario = bidspan.Scenario.from_dict(form({"A": "true", "B": "true"}, edges, nodes=[{"id": "a"}]))
    workload = workload_of(scenario, {"B": function})
    return time_digests(workload)[1].without_dates, result_digests(workload, "1")[1]


def test_times_hold_for_the_same_code_and_plain_values():
    functions = [lambda: 1, lambda: 1, lambda: 2, partial(pow, 2), partial(pow, 3)]
    found = [digests(function)[0] for function in functions]
    assert found[0] == found[1] and len(set(found)) == 4
    assert digests(partial(len, np.ones(3)))[0] == digests(partial(len, np.zeros(3)), "A>B")[0]
    assert digests(partial(pow, 2))[0] == "c9e506da7702fefc"  # As 0.2.0 stored it.


def test_a_result_holds_only_for_the_same_data_and_inputs():
    def digest(data, edges=""):
        return digests(partial(len, SimpleNamespace(data=data)), edges)[1]

    def deep(value):
        return functools.reduce(lambda inner, _: {"next": inner}, range(40), value)

    assert digest(np.ones(3)) == digest(np.ones(3)) != digest(np.zeros(3))
    assert digest({1, 9}) == digest({9, 1}) != digest({1, 9}, "A>B")
    assert digest(deep(1)) == digest(deep(1)) != digest(deep(2))


PRELUDE = "import functools, threading\n"
CHANGES = {
    "a cached function": "@functools.cache\ndef job(): return {}",
    "a __call__": "class Job:\n def __call__(self): return {}\njob = Job()",
    "a method": "class Job:\n def step(self): return {}\n def go(self): return self.step()\njob = Job().go",
    "a helper": "def helper(): return {}\ndef job(): return helper()",
    "a global": "RATE = {}\ndef job(): return RATE",
    "a cycle of calls": "def other(): return job() + {}\ndef job(): return other()",
    "a decorator's setting": (
        "class Scaled:\n def __init__(self, f, by): functools.update_wrapper(self, f); self.by = by\n"
        " def __call__(self): return self.by\ndef plain(): pass\njob = Scaled(plain, {})"
    ),
    "a module": "import helpers\ndef job(): return helpers.rate()",
    "a module that is imported late": "def job():\n import helpers\n return helpers.rate()",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_result_does_not_hold_after_a_change_to(change, tmp_path, monkeypatch):
    def digest(number):
        Path("users_jobs.py").write_text(PRELUDE + CHANGES[change].format(number))
        Path("helpers.py").write_text("def rate():\n import rates\n return rates.RATE")
        Path("rates.py").write_text(f"RATE = {number}")
        importlib.invalidate_caches()
        try:
            return digests(importlib.import_module("users_jobs").job)[1]
        finally:
            sys.modules.pop("users_jobs")
            sys.modules.pop("helpers", None)

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    assert digest(1) == digest(1) != digest(2)


LOCK = threading.Lock()


def uses_a_lock():
    return LOCK.locked()


def test_a_function_that_cannot_be_read_whole_runs_again():
    scenario = bidspan.Scenario.from_dict(form({"A": "true"}))
    workload = workload_of(scenario, {"A": int})._replace(calls={"A": uses_a_lock})
    assert result_digests(workload, "1") != result_digests(workload, "1")


@pytest.mark.parametrize(
    ("one", "other", "is_alike"),
    [
        ("load --day 2027-01-04 > 20270104.csv", "load --day 2027-02-28 > 20270228.csv", True),
        ("load 4.1.2027 2027-01-04T02:00:07 2027/01", "load 15.10.2027 2027-01-05T02:01:00 2027/02", True),
        ("load --rows 1000", "load --rows 2000", False),
        ("load --rows 20000000", "load --rows 20990000", False),
    ],
)
def test_a_command_that_changed_only_by_a_date_keeps_its_times_but_not_its_result(one, other, is_alike):
    first, second = (workload_of(bidspan.Scenario.from_dict(form({"A": line}))) for line in (one, other))
    assert (time_digests(first)[0][0] == time_digests(second)[0][0]) == is_alike
    assert result_digests(first, "1") != result_digests(second, "1")
