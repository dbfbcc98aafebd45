"""The command line as a whole."""

import json
import subprocess
import sys

from support import run_cli


def test_help_imports_nothing_heavy():
    code = "import sys, bidspan.cli.main; print(sorted({'numpy', 'numba', 'ray'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.strip() == "[]"


def test_learn_writes_a_result_that_check_accepts(tmp_path):
    done = run_cli("learn", "weiss-i1", "--scheme", "a2", "--runtime", "local", "--json", "--out", tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout) == json.loads((tmp_path / "result.json").read_text())
    for name in ("result.json", "schedule.csv"):
        assert run_cli("check", "weiss-i1", tmp_path / name).stdout == "valid: 10 jobs, makespan 100\n"


def test_a_failed_run_names_the_job_and_still_writes_what_it_has(tmp_path):
    faults = [f"--fault=leave:N{node}@3" for node in (1, 2, 3)]
    done = run_cli("learn", "weiss-i1", "--runtime", "local", *faults, "--out", tmp_path)
    assert done.returncode == 1 and done.stderr.splitlines()[-1].startswith("error: no node can run job 'J1'")
    assert json.loads((tmp_path / "result.json").read_text())["stopped"] == "failed"


def test_bad_input_is_one_message(tmp_path):
    done = run_cli("learn", "weiss-i1", "--fault-file", tmp_path / "absent.txt")
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1 and "absent.txt" in done.stderr


def test_reproduce_weiss_sets_the_published_figures_beside_ours():
    figures = json.loads(run_cli("reproduce", "weiss", "--json").stdout)["figures"]
    rows = {(row["scenario"], row["choice"], row["scheme"]): row for row in figures}
    assert (rows["weiss-i1", "faster", "a1"]["published"], rows["weiss-i1", "faster", "a1"]["median"]) == (
        140,
        140,
    )
    assert rows["weiss-i3", "printed", "a2"]["median"] == 280
