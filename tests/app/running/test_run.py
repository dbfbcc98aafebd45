"""`run` with commands and functions, on real processes."""

import json
import os
import shutil
import signal
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from pipelines import NOTE, form, ran, run_calls, run_here
from typer.testing import CliRunner

import bidspan
from bidspan.agents.executor.hosting.host import Host
from bidspan.cli.job_table import RunningJobsTable
from bidspan.cli.main import app
from bidspan.coordinator.dispatch.job_progress import RunningJob, RunProgress
from bidspan.coordinator.dispatch.state import StateFolder
from bidspan.coordinator.dispatch.work import stem_of
from bidspan.coordinator.runtime.local_jobs import LocalJobTransport
from bidspan.running.api import pipeline_from_form, workload_of
from bidspan.scenarios.result.records import AgentRecord


def cli(line):
    return CliRunner().invoke(app, line, catch_exceptions=False)


def failures(*arguments, how=run_here, **options):
    with pytest.raises(bidspan.RunError) as caught:
        how(*arguments, logs="logs", **options)
    return caught.value.result.run.failed


def test_commands_run_once_each_and_the_measured_times_can_be_solved():
    odd = "$(touch pasted); ../x"
    given = form(
        {"A": NOTE, "B": {"command": NOTE, "release": 0.2}, odd: 'printf %s "$BIDSPAN_JOB $HOME"'}, "A>B"
    )
    given["dependencies"][0]["lag"] = 0.3
    Path("jobs.json").write_text(json.dumps(given))
    for _ in range(2):
        assert cli("run jobs.json --runtime local --state st --out out --json").exit_code == 0
        assert ran() == ["A", "B"]
    result = bidspan.load_result("out")
    assert result.counts["run"] == 2 and max(result.run.expected) < 0.9 and result.makespan > 0.3
    assert Path(result.run.logs, f"{stem_of(odd)}.log").read_text() == f"{odd} {os.environ['HOME']}"
    assert "Expected against actual times" in Path("out/report.html").read_text()
    assert not Path("pasted").exists()
    assert bidspan.check(bidspan.read("out/measured.json"), result) == []

    shutil.copytree("out", "copy", copy_function=shutil.copyfile)
    Path("jobs.json").write_text(json.dumps(form({"A": "false"})))
    assert cli("run jobs.json --runtime local --out copy").exit_code == 1
    assert bidspan.load_result("copy").stopped == "failed" and not Path("copy/measured.json").exists()


def test_a_failure_is_retried_and_then_skips_its_dependants():
    jobs = {"A": NOTE, "B": f'{NOTE}; echo "no luck $BIDSPAN_ATTEMPT"; exit 3', "C": NOTE, "D": NOTE}
    with pytest.raises(bidspan.RunError, match=r"(?s)job 'B' failed: exit code 3.*no luck 2$") as caught:
        run_here(form(jobs, "A>B B>C"), nodes=2, logs="logs", retries=1)
    assert ran() == list("ABBD") and caught.value.result.run.skipped == ["C"]


def test_any_step_of_a_command_can_fail_it_unless_another_shell_is_chosen():
    jobs = {
        "pipe": "false | cat",
        "step": "false; true",
        "bash": "[[ -n $BASH_VERSION ]]",
        "lenient": {"command": "false | cat; false; true", "shell": "sh"},
        "python": {"command": "open('made', 'w')", "shell": f"'{sys.executable}' -S -c"},
        "unknown": {"command": "true", "shell": "no-such-shell"},
    }
    failed = failures(form(jobs))
    assert failed.keys() == {"pipe", "step", "unknown"} and Path("made").exists()
    assert "'no-such-shell' was not found" in failed["unknown"]
    assert run_here(form({"step": "false; true"}, shell="/bin/sh")).stopped == "done"


def test_a_process_in_the_background_is_waited_for():
    def leave_one():
        os.system("(sleep 0.2; echo x > by-function) &")

    jobs = {
        "write": "(sleep 0.2; echo x) > plain & setsid sh -c 'sleep 0.3; echo x > detached' &",
        "function": {},
        "read": "test -s plain; test -s detached; test -s by-function",
        "helper": "sleep 100 & kill $!",
        "fails": "(sleep 0.3; exit 4) &",
    }
    failed = failures(form(jobs, "write>read function>read"), {"function": leave_one}, nodes="1@4")
    assert list(failed) == ["fails"] and "in the background, ended with exit code 4" in failed["fails"]


def test_a_process_that_stays_in_the_background_fails_its_job():
    def impatient():
        sys.modules["bidspan.agents.executor.hosting.processes"].BACKGROUND_SECONDS = 0.1

    failed = failures(form({"A": {}, "B": "sleep 100 & sleep 0.1"}, "A>B"), {"A": impatient}, nodes=1)
    assert "left 'sleep 100' running in the background" in failed["B"]


def test_each_attempt_has_its_own_objects_and_environment():
    class Mean:
        def __init__(self):
            self.seen = []

        def fit(self, numbers):
            self.seen += numbers
            return sum(self.seen) / len(self.seen)

    def spoil():
        os.environ["LEAK"] = "1"
        del os.environ["HOME"]
        os.chdir("/")
        os.umask(0o777)
        sys.path.clear()

    def look(_):
        return os.environ.get("LEAK"), os.environ["HOME"], Path.cwd(), os.umask(0) != 0o777, sys.path

    def flaky(seen):
        seen.append(1)
        json.tries = getattr(json, "tries", 0) + 1
        assert os.environ["BIDSPAN_ATTEMPT"] == "2"
        return len(seen), json.tries

    calls = {"two": lambda: [2], "twenty": lambda: [20], "a": Mean().fit, "b": Mean().fit}
    calls |= {"spoil": spoil, "look": look, "flaky": partial(flaky, [])}
    given = form(
        {job: {} for job in calls} | {"command": 'test -z "$LEAK"'}, "two>a twenty>b spoil>look spoil>command"
    )
    values = run_here(given, calls, nodes=1, retries=1, logs="logs").values
    assert (values["a"], values["b"], values["flaky"]) == (2, 20, (1, 1))
    assert values["look"] == (None, os.environ["HOME"], Path.cwd(), True, sys.path)


def test_all_workers_hash_alike(monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "random")
    given = form({node: {"time": {node: 1}} for node in "ab"}, nodes=[{"id": "a"}, {"id": "b"}])
    values = run_here(given, dict.fromkeys("ab", lambda: (hash("text"), os.getpid()))).values
    assert values["a"][0] == values["b"][0] and values["a"][1] != values["b"][1]


@pytest.mark.parametrize("runtime", ["local", "ray"])
def test_functions_get_their_predecessors_results_even_after_a_loss(runtime, request):
    def lose_the_node(large):
        if os.environ["BIDSPAN_ATTEMPT"] == "1":
            os.kill(json.loads(Path("out/agents.json").read_text())[0]["pid"], signal.SIGKILL)
            signal.pause()
        return large.sum()

    if runtime == "ray":
        request.getfixturevalue("ray_session")
    calls = {
        "small": lambda: "s",
        "large": lambda: np.ones(10**6),
        "sum": lose_the_node,
        "last": lambda *a: a,
    }
    result = run_calls(calls, "large>sum sum>last small>last", out="out", runtime=runtime)
    assert result.values == {"last": ("s", 10**6)} and [fault.kind for fault in result.faults] == ["crash"]
    assert result.agents[0].restarts == 1 and (result.agents[0].machine is None) == (runtime == "local")


def test_a_function_that_crashes_or_hangs_fails_alone():
    calls = {"crash": partial(os._exit, 7), "hang": signal.pause, "fine": lambda: print("hello")}
    failed = failures(form({"crash": {}, "hang": {"timeout": 0.2}, "fine": {}}), calls, nodes=1)
    assert failed["crash"].startswith("exit code 7") and failed["hang"].startswith("timeout after 0.2 s")
    assert next(Path("logs").glob("*/fine.log")).read_text() == "hello\n"


def test_many_short_jobs_travel_in_batches(monkeypatch):
    sizes = []
    send = LocalJobTransport.send

    def counting(self, node, batch):
        sizes.append(len(batch.tasks))
        send(self, node, batch)

    monkeypatch.setattr(LocalJobTransport, "send", counting)
    names = [f"J{job}" for job in range(1000)]
    result = run_calls(dict.fromkeys(names, int))
    assert result.values == dict.fromkeys(names, 0) and result.run.logs is None
    assert sum(sizes) >= 1000 and max(sizes) >= 5


def test_a_machine_without_the_folder_of_logs_sends_them_and_keeps_none(monkeypatch, tmp_path):
    launch = LocalJobTransport.launch

    def launch_elsewhere(self, node, builder):
        """The host looks for the folder once, when it starts."""
        name, slots, context = builder.args
        Path(context.logs).rename("hidden")
        launch(self, node, partial(Host, name, slots, context))
        self._connections[node].poll(60)
        assert not Path(context.logs).exists()
        Path("hidden").rename(context.logs)
        return True

    monkeypatch.setattr(LocalJobTransport, "launch", launch_elsewhere)
    look = "ls -l /proc/self/fd/2 | grep -c deleted"
    failed = failures(
        form({"A": f"echo first; {look}", "B": "echo second >&2; false"}, "A>B"), nodes=1, state="st"
    )
    assert failed["B"].endswith("| second")
    assert [log.read_text() for log in sorted(Path("logs").glob("*/*.log"))] == ["first\n1\n", "second\n"]


def test_nodes_can_be_given_cores_in_python():
    result = run_here(form({"A": {"command": "true", "cores": 3}}), nodes="2@3")
    assert result.measured.cores.tolist() == [3, 3]


@pytest.mark.parametrize(
    ("given", "options", "cause"),
    [
        (form({"A": {"time": 1}}, nodes=[{"id": "a"}]), {}, "'A' has no command"),
        (form({"A": NOTE}), {"calls": {"a": int}}, "did you mean 'A'"),
        (form({"A": {}}), {"calls": {"A": 3}}, "is no function"),
        (form({"A": {"command": NOTE, "due": 3}}), {"nodes": 1}, "due dates"),
        (form({"A": NOTE}, unit="hours"), {}, "counts seconds"),
        (form({"A": NOTE}, shell="sh 'x"), {}, "shell of job 'A' cannot be read"),
        (form({"A": NOTE}, shell=" "), {}, "shell of job 'A' is empty"),
        (form({"A": NOTE}), {"state": __file__}, "must be a folder"),
        (form({"A": NOTE}), {"retries": -1}, "retries"),
        (form({"A": NOTE}), {"resume": True}, "name that with --state"),
    ],
)
def test_refusals_come_before_any_job(given, options, cause):
    with pytest.raises(bidspan.InputError, match=cause):
        run_here(given, **options)
    assert ran() == []


def test_a_state_folder_serves_one_run_and_keeps_strangers_files():
    with StateFolder("st"), pytest.raises(bidspan.InputError, match="another run is using"):
        run_here(form({"A": NOTE}), state="st")
    for name in "journal.jsonl", "memory.json":
        Path("st", name).write_text('{"mine": 1}\n')
        with pytest.raises(bidspan.InputError, match=f"{name} is not the"):
            run_here(form({"A": NOTE}), state="st")
        assert Path("st", name).read_text() == '{"mine": 1}\n'
        Path("st", name).unlink()


def test_only_run_executes_commands():
    Path("jobs.json").write_text(json.dumps(form({"A": {"command": NOTE, "time": 2}}, nodes=[{"id": "a"}])))
    for line in "run jobs.json --simulate --repeats 3", "solve jobs.json --iterations 0":
        assert cli(line).exit_code == 0
    with pytest.raises(bidspan.InputError, match="is for --simulate"):
        cli("run jobs.json --noise 0.1")
    assert ran() == []


def test_the_live_table_has_the_longest_running_jobs_that_fit(monkeypatch):
    monkeypatch.setenv("LINES", "10")
    table = RunningJobsTable()
    table.agents(["big"], [AgentRecord(["big"], 77, "127.0.0.1", wins=1200)])
    progress = RunProgress(0.5)
    progress.running = [RunningJob(f"job\n{job}", "big", 1, job, 2.5) for job in range(5)]
    table.note(lambda _: None, progress)
    _, node, _, head, first, _, more = table.lines()
    assert node.split() == ["big", "77", "here", "1,200", "0"]
    assert head.split() == ["job", "node", "attempt", "running", "expected"] and more == "and 3 more"
    assert first.isprintable() and first.split()[-6:] == ["big", "1", "4.0", "s", "2.5", "s"]


def test_a_result_that_cannot_be_unpickled_costs_no_other():
    class Unreadable:
        def __reduce__(self):
            return int, ("no number",)

    with pytest.raises(bidspan.RunError, match="result of job 'A' cannot be unpickled") as caught:
        run_here(form({"A": {}, "B": {}}), {"A": Unreadable, "B": int}, state="st")
    assert caught.value.result.values == {"B": 0} and Path("st/memory.json").exists()


def test_a_job_may_delete_the_logs():
    result = run_here(form({"clean": "rm -r logs"}), logs="logs")
    assert result.stopped == "done" and result.run.logs is None


def test_a_single_target_or_job_to_keep_needs_no_list():
    jobs = {"other": NOTE, "first": NOTE, "last": {"command": NOTE, "outputs": ["made"]}}
    scenario = pipeline_from_form(form(jobs, "first>last"), {}, None)
    workload = workload_of(scenario, keep="first", targets=Path("made"))
    assert workload.wanted == {1, 2} and workload.keep == {1}
