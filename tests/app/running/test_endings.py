"""However a run ends, no process of a job is left, and what was recorded does not run again."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest
from support import BIDSPAN

import bidspan

# The shell, a child that ignores SIGTERM, and an orphan in a session of its own.
STUBBORN = """
(trap '' TERM; exec sleep 200) & echo $! >> pids
(setsid sleep 200 & echo $! >> pids)
echo $$ >> pids; wait
"""


def until(condition):
    deadline = time.monotonic() + 150
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def living(folder):
    found = []
    for pid in (folder / "pids").read_text().split():
        with suppress(psutil.NoSuchProcess):
            found += [pid] if psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE else []
    return found


def test_a_timeout_and_a_commands_own_end_leave_nothing(tmp_path, monkeypatch, ray_session):
    monkeypatch.chdir(tmp_path)
    jobs = [{"id": "slow", "command": STUBBORN, "timeout": 1}, {"id": "quick", "command": STUBBORN[:-7]}]
    with pytest.raises(bidspan.RunError, match="'slow' failed: timeout after 1 s") as caught:
        bidspan.run({"jobs": jobs}, logs="logs")
    assert len((tmp_path / "pids").read_text().split()) == 6 and not living(tmp_path)
    assert [row.job for row in caught.value.result.schedule] == ["quick"]


def test_an_actor_ends_with_its_raylet(tmp_path):
    actor = """
import os, pathlib, signal
from bidspan.coordinator.runtime.job_transport import _JobAgent
_JobAgent()
pathlib.Path("pids").write_text(str(os.getpid()))
signal.pause()
"""
    with subprocess.Popen(["sh", "-c", '"$0" -c "$1" & wait', sys.executable, actor], cwd=tmp_path) as raylet:
        until(lambda: (tmp_path / "pids").exists() and living(tmp_path))
        raylet.kill()
        until(lambda: not living(tmp_path))
    assert raylet.returncode == -signal.SIGKILL


@pytest.mark.parametrize("ending", ["ctrl-c", "coordinator", "actor"])
def test_a_run_that_is_cut_off(tmp_path, monkeypatch, ending, ray_session):
    monkeypatch.chdir(tmp_path)
    jobs = [
        {"id": "first", "command": "echo first >> ran"},
        {"id": "second", "command": f"echo second >> ran; test -e pids && exit 0\n{STUBBORN}"},
    ]
    (tmp_path / "jobs.json").write_text(
        json.dumps({"jobs": jobs, "dependencies": [{"from": "first", "to": "second"}]})
    )
    command = [*BIDSPAN, "run", "jobs.json", "--nodes", "1", "--state", "st", "--out", "out"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as process:
        try:
            until(lambda: process.poll() or ((tmp_path / "pids").exists() and len(living(tmp_path)) == 3))
            if ending == "actor":
                os.kill(json.loads((tmp_path / "out/agents.json").read_text())[0]["pid"], signal.SIGKILL)
            elif ending == "ctrl-c":
                os.killpg(process.pid, signal.SIGINT)
            else:
                process.kill()
            assert process.wait(150) == {"ctrl-c": 130, "coordinator": -9, "actor": 0}[ending]
        finally:
            process.kill()
    if ending == "coordinator":
        until(lambda: not living(tmp_path))
    assert not living(tmp_path)
    if ending != "actor":
        assert bidspan.run(bidspan.read("jobs.json", nodes=1), state="st").counts["resumed"] == 1
    assert (tmp_path / "ran").read_text().split() == ["first", "second", "second"]
