"""A cluster of three machines, each a network namespace on one bridge, whose links fail.

The namespaces have no route to anywhere else, and all their processes end with the test's.
"""

import subprocess
import sys
import tempfile
import textwrap

import pytest

UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]

CLUSTER = """
    import os, pathlib, subprocess, sys, time
    from bidspan.coordinator.runtime.embedded_ray import private_environment
    os.environ.update(private_environment(pathlib.Path(sys.argv[1])))
    del os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"]
    import pytest, bidspan

    def run(command):
        subprocess.run(command.split(), check=True, stdout=subprocess.DEVNULL)

    def start(number, inside, role):
        ray = f"{sys.executable} -m ray.scripts.scripts start --disable-usage-stats --num-cpus 1"
        run(f"{inside} {ray} --object-store-memory {80 << 20} --node-ip-address 192.0.2.{number} {role}")

    run("ip link add switch type bridge")
    run("ip address add 192.0.2.1/24 dev switch")
    run("ip link set switch address 02:00:00:00:00:01 up")
    run("ip link set lo up")
    start(1, "", "--head --port 6379 --include-dashboard false")
    for number in (2, 3):
        machine = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
        while os.readlink(f"/proc/{machine.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
            time.sleep(0.01)
        inside = f"nsenter --target {machine.pid} --net"
        run(f"ip link add port{number} type veth peer name wire netns {machine.pid}")
        run(f"ip link set port{number} master switch up")
        for change in (f"address add 192.0.2.{number}/24 dev wire", "link set wire up", "link set lo up"):
            run(f"{inside} ip {change}")
        start(number, inside, "--address 192.0.2.1:6379")

    def cut_a_link(progress):
        if progress.note == "episode 4":
            run("ip link set port3 down")

    def isolate_the_workers(state):
        for number in (2, 3):
            run(f"ip link set port{number} type bridge_slave isolated {state}")

    problem = bidspan.read("topcuoglu")
    options = {"episodes": 12, "worlds": 20, "ports": "21000-21009", "patience": 3}
    local = bidspan.learn(problem, runtime="local", **options)
    with bidspan.ray_session("192.0.2.1:6379"):
        calm = bidspan.learn(problem, **options)
        assert {agent.host for agent in calm.agents} == {"192.0.2.1", "192.0.2.2", "192.0.2.3"}

        isolate_the_workers("on")
        with pytest.raises(bidspan.RunError, match="cannot reach an actor at 192.0.2.[23], port 2100"):
            bidspan.learn(problem, **options)
        isolate_the_workers("off")
        time.sleep(1)

        cut = bidspan.learn(problem, progress=cut_a_link, **options)
        assert "192.0.2.3" not in {agent.host for agent in cut.agents}
        assert cut.faults and {(fault.kind, fault.injected) for fault in cut.faults} == {("hang", False)}
        for result in (calm, cut):
            assert (result.schedule, result.curve) == (local.schedule, local.curve)
        print("survived")
"""


def test_a_blocked_link_is_an_error_and_a_link_that_goes_down_changes_nothing():
    try:
        subprocess.run([*UNSHARE, "ip", "link", "add", "switch", "type", "bridge"], check=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("needs root on Linux, and iproute2")
    with tempfile.TemporaryDirectory(prefix="t", dir="/tmp") as folder:
        command = [*UNSHARE, sys.executable, "-c", textwrap.dedent(CLUSTER), folder]
        done = subprocess.run(command, capture_output=True, text=True, timeout=230)
    assert done.stdout.strip() == "survived", done.stderr
