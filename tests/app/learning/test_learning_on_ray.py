"""The market on real actors, with real signals."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil
import pytest
from support import random_scenario

import bidspan
from bidspan.coordinator.runtime.channel_transport import ChannelTransport
from bidspan.coordinator.runtime.runtimes import open_supervisor
from bidspan.protocols.market.messages import Payments, Report, Settle

pytestmark = pytest.mark.usefixtures("ray_session")


def outcome(result):
    return result.schedule, result.curve, result.learning, result.periods, result.disruptions


def test_each_node_is_a_process_and_no_payment_passes_the_coordinator(monkeypatch):
    seen, send, receive = [], ChannelTransport.send, ChannelTransport.receive

    def spy_on_send(self, messages):
        seen.extend(messages.values())
        send(self, messages)

    def spy_on_receive(self, *, everything):
        replies = receive(self, everything=everything)
        seen.extend(replies.values())
        return replies

    monkeypatch.setattr(ChannelTransport, "send", spy_on_send)
    monkeypatch.setattr(ChannelTransport, "receive", spy_on_receive)
    problem = bidspan.read("weiss-i1")
    result = bidspan.learn(problem, "a2", episodes=5)
    assert [agent.nodes for agent in result.agents] == [["N1"], ["N2"], ["N3"]]
    assert len({agent.pid for agent in result.agents} - {os.getpid()}) == 3
    assert result.traffic.payment_messages > 0
    assert [sum(isinstance(message, kind) for message in seen) for kind in (Settle, Report)] == [15, 18]
    assert not any(isinstance(message, Payments) for message in seen)
    assert not any(message.trace for message in seen if isinstance(message, Report))
    assert outcome(result) == outcome(bidspan.learn(problem, "a2", episodes=5, runtime="local"))


@pytest.mark.parametrize(
    ("seed", "scheme", "actors"), [(1, "a1", 2), (2, "critical", None), (6, "critical", 2)]
)
def test_ray_and_in_process_agree(seed, scheme, actors):
    problem = random_scenario(seed, jobs=14, nodes=3)
    options = {
        "episodes": 23,
        "seed": seed,
        "settings": {"stop_at_bound": False} if scheme == "critical" else {},
    }
    on_ray = bidspan.learn(problem, scheme, actors=actors, **options)
    assert outcome(on_ray) == outcome(bidspan.learn(problem, scheme, runtime="local", **options))


def test_every_kind_of_fault_on_real_processes():
    problem, pids = bidspan.read("topcuoglu"), set()
    changes = ["leave:P2@5+20", "slow:P1@6x2", "join:P2@7"]
    kills = ["crash:P1@2+15", "hang:P3@3", "crash:P2@4+pay"]

    def note_actors(_):
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                if "ray::Bidspan" in process.name():
                    pids.add(process.pid)

    result = bidspan.learn(problem, episodes=9, faults=changes + kills, patience=1, progress=note_actors)
    assert [fault.kind for fault in result.faults] == ["crash", "hang", "crash", "leave", "slow", "join"]
    assert all(fault.injected for fault in result.faults) and len(pids) >= 7
    assert outcome(result) == outcome(bidspan.learn(problem, episodes=9, faults=changes, runtime="local"))


def test_a_kill_that_nobody_announced():
    problem, victims = bidspan.read("weiss-i3"), []

    def kill_once(progress):
        if progress.note == "episode 2":
            actors = [
                p for p in psutil.Process().children(recursive=True) if p.name().startswith("ray::Bidspan")
            ]
            victims.append(max(actors, key=lambda process: process.create_time()))
            victims[0].kill()

    result = bidspan.learn(problem, "a2", episodes=4, actors=2, progress=kill_once)
    assert [(fault.kind, fault.injected, fault.episode) for fault in result.faults] == [("crash", False, 3)]
    assert victims[0].pid not in {agent.pid for agent in result.agents}
    assert outcome(result) == outcome(bidspan.learn(problem, "a2", episodes=4, runtime="local"))


def test_a_long_round_is_no_hang_and_a_death_at_start_up_is_survived(tmp_path):
    class Slow:
        def __init__(self):
            if not (marker := tmp_path / "started").exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)

        def handle(self, seconds):
            time.sleep(seconds)
            return "done"

    with open_supervisor([Slow], "ray", patience=1) as supervisor:
        assert supervisor.ask([3]) == ["done"]
    assert [fault.kind for fault in supervisor.faults] == ["crash"]


def test_an_actor_that_dies_every_time_ends_the_run(monkeypatch):
    monkeypatch.setattr("bidspan.coordinator.runtime.supervisor.MOST_LOSSES", 2)
    coordinator = os.getpid()

    @dataclass(frozen=True)
    class Fatal(bidspan.Scheme):
        def update(self, runs, received):
            if runs.episode == 2 and os.getpid() != coordinator:
                os.kill(os.getpid(), signal.SIGKILL)
            return runs.estimate

    with pytest.raises(bidspan.RunError, match="lost 2 times in a row") as raised:
        bidspan.learn(bidspan.read("weiss-i1"), Fatal(), episodes=3, actors=1)
    assert raised.value.result.stopped == "failed" and len(raised.value.result.curve) == 1
