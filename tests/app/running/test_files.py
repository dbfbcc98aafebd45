"""Jobs with inputs and outputs, night after night."""

import json
import os
import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from pipelines import NOTE, form, ran, run_here
from typer.testing import CliRunner

import bidspan
from bidspan.agents.executor.hosting.fingerprints import fingerprint
from bidspan.cli.main import app


def step(line, inputs="", outputs=""):
    return {"command": f"{NOTE}; {line}", "inputs": inputs.split(), "outputs": outputs.split()}


JOBS = {
    "sort-a": step("sort a > out/a", "a", "out/a"),
    "sort-b": step("sort b > out/b; test ! -e broken", "b", "out/b"),
    "merge": step("cat out/* > all", "out", "all"),
}


def night(jobs=JOBS, edges="", **options):
    return run_here(form(jobs, edges), **{"nodes": "1@2", "state": "st"} | options)


def reasons(jobs=JOBS, **options):
    return {job.job: job.reason for job in night(jobs, dry_run=True, **options).jobs}


@pytest.fixture
def sources():
    Path("a").write_text("2\n1\n")
    Path("b").write_text("3\n")


def test_only_what_has_changed_runs_again(sources):
    assert set(reasons().values()) == {"there is no record of an earlier run"} and not Path("st").exists()
    night()
    assert ran() == ["merge", "sort-a", "sort-b"] and Path("all").read_text() == "1\n2\n3\n"

    Path("a").touch()
    result = night()
    assert ran() == [] and result.run.up_to_date == list(JOBS) and result.stopped == "done"

    Path("a").write_text("1\n2\n")  # The same lines, so the sorted file stays the same.
    assert reasons() == {
        "sort-a": "its input 'a' has changed",
        "merge": "it follows 'sort-a', and runs if its inputs then differ",
    }
    result = night()
    assert ran() == ["sort-a"] and result.run.up_to_date == ["sort-b", "merge"] and len(result.schedule) == 1

    before = Path("b").stat()
    Path("b").write_text("4\n")
    os.utime("b", ns=(before.st_atime_ns, before.st_mtime_ns))
    night()
    assert ran() == ["merge", "sort-b"] and Path("all").read_text() == "1\n2\n4\n"

    Path("all").write_text("edited")
    assert reasons() == {"merge": "its output 'all' has changed"}
    Path("all").unlink()
    assert reasons() == {"merge": "its output 'all' is missing"}
    changed = JOBS | {"merge": step("tac out/* > all", "out", "all")}
    assert reasons(changed) == {"merge": "its command or function has changed"}


def test_a_failed_jobs_outputs_never_pass_for_current(sources):
    night()
    Path("b").write_text("4\n")
    Path("broken").touch()
    with pytest.raises(bidspan.RunError):
        night()
    Path("broken").unlink()
    ran()
    assert reasons()["sort-b"] == "its last attempt failed or was cut off"
    night(resume=True)
    assert ran() == ["merge", "sort-b"] and sorted(file.name for file in Path("out").iterdir()) == ["a", "b"]


def test_a_retry_does_not_find_the_half_made_output():
    line = "test -e f && exit; echo half > f; test $BIDSPAN_ATTEMPT = 2; echo whole > f"
    night({"A": step(line, outputs="f")}, retries=1, state=None, logs="logs")
    assert Path("f").read_text() == "whole\n"


def test_a_missing_file_fails_its_job_alone():
    jobs = {"idle": step("true", outputs="f"), "blind": step("true", "absent"), "fine": step("true")}
    with pytest.raises(bidspan.RunError) as caught:
        night(jobs)
    failed = caught.value.result.run.failed
    assert failed["idle"].startswith("it did not make its output 'f'") and ran() == ["fine", "idle"]
    assert failed["blind"] == "its input 'absent' does not exist"


def test_an_input_that_changes_while_its_job_runs_is_noticed(sources):
    jobs = {"A": step("cp a copy; if test ! -e once; then touch once; echo late >> a; fi", "a", "copy")}
    night(jobs)
    assert reasons(jobs) == {"A": "its input 'a' has changed"}


def test_targets_run_with_what_they_need(sources):
    night(targets=["./out/a"])
    assert ran() == ["sort-a"] and not Path("st/journal.jsonl").exists()
    night(targets=["merge"])
    assert ran() == ["merge", "sort-b"]
    with pytest.raises(
        bidspan.InputError, match="'mrege' is no job and no job's output; did you mean 'merge'"
    ):
        night(targets=["mrege"])


def test_resuming_trusts_no_job_whose_files_have_changed_since(sources):
    jobs = JOBS | {"prepare": NOTE, "publish": f"{NOTE}; test ! -e down"}
    edges = "prepare>sort-a merge>publish"
    Path("down").touch()
    with pytest.raises(bidspan.RunError):
        night(jobs, edges)
    ran()
    Path("down").unlink()
    Path("all").unlink()
    night(jobs, edges, resume=True)
    assert ran() == ["merge", "publish"]


def test_a_function_is_skipped_unless_it_passes_a_value(sources):
    def write(name, value, *_):
        with Path("ran").open("a") as file:
            file.write(f"{name}\n")
        Path(name).write_text("x")
        return value

    calls = {
        name: (lambda *a, n=name, v=value: write(n, v, *a))
        for name, value in [("p", None), ("q", 7), ("r", None)]
    }
    jobs = {
        "p": {"inputs": "a", "outputs": "p"},
        "q": {"inputs": "p", "outputs": "q"},
        "r": {"inputs": "q", "outputs": "r"},
    }
    for expected in ["p", "q", "r"], ["q", "r"]:
        assert night(jobs, calls=calls, keep=["p", "q"]).values == {"p": None, "q": 7} and ran() == expected


def test_two_spellings_of_one_path_are_refused():
    jobs = {"A": step("true", outputs="f"), "B": step("true", str(Path("f").absolute()))}
    with pytest.raises(bidspan.InputError, match="'B' reads what job 'A' writes"):
        night(jobs)


def test_the_outputs_are_always_those_of_a_clean_run():
    luck = random.Random(5)
    inputs = {
        job: luck.sample([f"s{n}" for n in range(3)] + [f"f{n}" for n in range(job)], 2) for job in range(8)
    }

    def command(job):
        total = f"$(( ($(cat {inputs[job][0]}) + $(cat {inputs[job][1]})) % 3 ))"
        return f"echo 9 > f{job}; test ! -e fail{job}; echo {total} > f{job}"

    jobs = {f"j{job}": step(command(job), " ".join(inputs[job]), f"f{job}") for job in inputs}
    values = dict.fromkeys(["s0", "s1", "s2"], 0)
    for _ in range(5):
        values[f"s{luck.randrange(3)}"] = luck.randrange(3)
        for name in "s0", "s1", "s2":
            Path(name).write_text(str(values[name]))
        Path(f"f{luck.randrange(8)}").write_text("7")
        if luck.random() < 0.5:
            failure = Path(f"fail{luck.randrange(8)}")
            failure.touch()
            with suppress(bidspan.RunError):
                night(jobs)
            failure.unlink()
        night(jobs, resume=luck.random() < 0.5)
        for job, (one, other) in inputs.items():
            values[f"f{job}"] = (values[one] + values[other]) % 3
            assert int(Path(f"f{job}").read_text()) == values[f"f{job}"]


def test_a_file_that_has_just_been_written_is_not_trusted_by_its_times(monkeypatch):
    Path("f").write_text("a")
    monkeypatch.setattr("time.time_ns", lambda: Path("f").stat().st_ctime_ns)
    assert fingerprint("f", None).stamp is None


def test_the_command_says_what_it_does_and_loads_no_kernel_for_nothing(sources):
    def cli(*words):
        line = ["run", "jobs.json", "--runtime", "local", "--state", "st", *words]
        outcome = CliRunner().invoke(app, line, catch_exceptions=False)
        assert outcome.exit_code == 0
        return outcome

    Path("jobs.json").write_text(json.dumps(form(JOBS)))
    assert "3 jobs would run" in cli("--dry-run").stdout and ran() == []
    lines = cli().stderr.splitlines()
    assert len(lines) == 3 and "merge: done on" in lines[-1] and lines[-1].endswith("0 left")
    Path("a").write_text("5\n")
    found = json.loads(cli("out/a", "--dry-run", "--json").stdout)
    assert [job["job"] for job in found["jobs"]] == ["sort-a"] and 0 < found["seconds"] < 0.9
    cli()
    assert cli("--out", "result").stdout == "Nothing to do: all jobs are up to date.\n"
    assert bidspan.check(bidspan.read("result/measured.json"), bidspan.load_result("result")) == []

    program = "import sys, atexit; atexit.register(lambda: print({'ray', 'numba'} & set(sys.modules)));"
    program += "from bidspan.cli.main import main; main()"
    arguments = ["run", "jobs.json", "--state", "st", "--runtime", "ray"]
    assert subprocess.check_output([sys.executable, "-c", program, *arguments], text=True).endswith("set()\n")


def test_an_empty_pipeline_succeeds():
    Path("jobs.json").write_text('{"jobs": []}')
    assert CliRunner().invoke(app, "run jobs.json", catch_exceptions=False).exit_code == 0
    assert run_here({"jobs": []}).values == {} and run_here({"jobs": []}, dry_run=True).seconds == 0


def test_a_failed_jobs_file_that_is_no_longer_its_output_stays():
    with pytest.raises(bidspan.RunError):
        night({"A": step("echo mine > f; false", outputs="f")})
    night({"A": step("cp f g", "f", "g")})
    assert Path("f").read_text() == Path("g").read_text() == "mine\n"


def test_an_output_that_is_out_of_reach_fails_its_job_alone():
    with pytest.raises(bidspan.RunError, match="File name too long") as caught:
        night({"A": step("true", outputs="x" * 300), "B": step("true")}, retries=1)
    assert [row.job for row in caught.value.result.schedule] == ["B"]
