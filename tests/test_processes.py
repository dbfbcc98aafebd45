"""What only shows from outside: signals to the command, what it leaves behind, and real clusters."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import psutil
import pytest
from support import BIDSPAN, random_form, run_cli


@pytest.fixture
def shop(tmp_path):
    (path := tmp_path / "shop.json").write_text(json.dumps(random_form(3, jobs=30)))
    return path


@pytest.fixture
def short_folder():
    """Ray's sockets need a shorter path than pytest's."""
    with tempfile.TemporaryDirectory(prefix="t", dir="/tmp") as folder:
        yield Path(folder)


def launch(*args, **options):
    command = [*BIDSPAN, *map(str, args)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, start_new_session=True, **options
    )


def wait_for(condition, process):
    deadline = time.monotonic() + 150
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, process.communicate(timeout=1)
        time.sleep(0.02)


def test_embedded_ray_is_private_silent_and_gone_after_ctrl_c(shop, tmp_path, short_folder):
    (home := tmp_path / "home").mkdir()
    environment = os.environ | {"TMPDIR": str(short_folder), "HOME": str(home)}
    arguments = "--scheme", "a2", "--time-limit", 200, "--checkpoint", tmp_path / "saved", "--json"
    process = launch("learn", shop, *arguments, "--fault", "crash:N1@2", env=environment)
    wait_for((tmp_path / "saved" / "checkpoint.msgpack").exists, process)
    family = psutil.Process(process.pid).children(recursive=True)
    sockets = [link for member in family if member.is_running() for link in member.net_connections()]
    os.killpg(process.pid, signal.SIGINT)
    output, errors = process.communicate(timeout=60)

    assert (process.returncode, errors) == (130, "")
    assert json.loads(output)["stopped"] == "interrupted" and len(json.loads(output)["schedule"]) == 30
    assert sockets and {link.laddr.ip for link in sockets} <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not [
        member for member in family if member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    ]
    assert not list(short_folder.iterdir()) and not (home / ".ray").exists()


def test_the_same_command_resumes_after_the_coordinator_is_killed(shop, tmp_path):
    command = "learn", shop, "--runtime", "local", "--scheme", "a2", "--worlds", 4, "--json", "--checkpoint"
    process = launch(*command, tmp_path / "saved", "--episodes", 10**7)
    wait_for((tmp_path / "saved" / "checkpoint.msgpack").exists, process)
    process.kill()
    process.communicate()
    saved = len(json.loads(run_cli(*command, tmp_path / "saved", "--episodes", 1).stdout)["curve"])
    resumed, straight = (
        json.loads(run_cli(*command, tmp_path / folder, "--episodes", saved + 50).stdout)
        for folder in ("saved", "new")
    )
    assert saved > 1 and all(resumed[part] == straight[part] for part in ("schedule", "curve", "learning"))


def test_sigterm_writes_the_best_so_far(shop, tmp_path):
    arguments = "--scheme", "a1", "--time-limit", 200, "--checkpoint", tmp_path, "--out", tmp_path / "out"
    process = launch("learn", shop, "--runtime", "local", *arguments)
    wait_for((tmp_path / "checkpoint.msgpack").exists, process)
    process.terminate()
    process.communicate(timeout=60)
    assert process.returncode == 130
    assert run_cli("check", shop, tmp_path / "out" / "result.json").returncode == 0


CLUSTER = """
    import os, pathlib, sys
    from contextlib import suppress
    from unittest.mock import patch
    from bidspan.coordinator.privacy import private_environment
    os.environ.update(private_environment(pathlib.Path(sys.argv[1])))
    import psutil
    from ray.cluster_utils import Cluster
    import bidspan

    def machine_of(pid):
        return psutil.Process(pid).ppid()

    def actors():
        family = psutil.Process().children(recursive=True)
        return [p.pid for p in family if p.name().startswith("ray::Bidspan")]

    def refusal(**options):
        try:
            bidspan.learn(problem, "a2", episodes=1, **{"address": cluster.address} | options)
        except bidspan.RunError as error:
            return str(error)

    def lose_a_machine(progress):
        if progress.note == "episode 2":
            assert len({machine_of(pid) for pid in actors()}) == 3
            raylet = workers[0].all_processes["raylet"][0].process.pid
            residents = [psutil.Process(pid) for pid in actors() if machine_of(pid) == raylet]
            cluster.remove_node(workers[0], allow_graceful=False)
            for resident in residents:  # On a real machine it would not outlive its raylet by a moment.
                with suppress(psutil.NoSuchProcess):
                    resident.kill()

    problem, cluster = bidspan.read("weiss-i1"), Cluster()
    try:
        cluster.add_node(num_cpus=1, include_dashboard=False, object_store_memory=80 << 20)
        workers = [cluster.add_node(num_cpus=1, object_store_memory=80 << 20) for _ in range(2)]
        with patch.dict(os.environ, RAY_AUTH_TOKEN="wrong"):
            assert "token" in refusal()
        options = {"address": cluster.address, "progress": lose_a_machine, "patience": 3}
        result = bidspan.learn(problem, "a2", episodes=5, **options)
        local = bidspan.learn(problem, "a2", episodes=5, runtime="local")
        assert (result.schedule, result.curve) == (local.schedule, local.curve)
        assert result.faults and not any(fault.injected for fault in result.faults)
        with patch("bidspan.coordinator.actors.ACTOR_BYTES", 1 << 50):
            assert "too little room" in refusal(actors=3)
        print("survived")
    finally:
        cluster.shutdown()
"""


def test_a_three_machine_cluster_loses_a_machine(short_folder):
    command = [sys.executable, "-c", textwrap.dedent(CLUSTER), short_folder]
    done = subprocess.run(command, capture_output=True, text=True, timeout=220)
    assert done.stdout.strip() == "survived", done.stderr


def test_an_address_where_nothing_listens_is_one_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = run_cli("learn", "weiss-i1", "--address", f"127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 1 and done.stderr.startswith("error: no Ray cluster answers at")
