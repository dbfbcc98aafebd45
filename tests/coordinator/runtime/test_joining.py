"""Joining a cluster, with stand-ins for Ray."""

from contextlib import closing
from unittest.mock import Mock

import ray

from bidspan.coordinator.runtime import check_cluster
from bidspan.coordinator.runtime.actors import RayTransport
from bidspan.coordinator.runtime.channel_transport import ChannelTransport
from bidspan.coordinator.runtime.transport import Process


def test_the_check_imports_nothing_from_the_working_folder(tmp_path, monkeypatch):
    (tmp_path / "working").mkdir()
    (tmp_path / "working" / "queue.py").write_text("raise SystemExit(7)")
    (tmp_path / "asking.py").write_text("import queue; print('loopback')")
    monkeypatch.chdir(tmp_path / "working")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setattr(check_cluster, "__name__", "asking")  # The module that it runs.
    assert check_cluster.check_cluster("auto")


def test_actors_can_be_reached_on_machines_that_came_after_the_run_began(monkeypatch):
    machines = ["head"]
    actor = Mock()

    def start_on_a_new_machine(transport, builders):
        machines.append("worker")
        transport._actors[0] = actor
        return {0: Process(1, "127.0.0.1")}

    monkeypatch.setattr(ray, "nodes", lambda: machines)
    monkeypatch.setattr(ray, "kill", Mock())
    monkeypatch.setattr(RayTransport, "start", start_on_a_new_machine)
    monkeypatch.setattr(RayTransport, "_await_all", lambda transport, calls: {})
    with closing(ChannelTransport(1, None, cluster=False)) as transport:
        transport.start({0: object})
    _, listens_beyond_loopback, *_ = actor.listen.remote.call_args.args
    assert listens_beyond_loopback
