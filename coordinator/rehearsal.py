"""A tiny run that compiles or loads the kernels of a real one, before actors start and the clock does."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

from bidspan.coordinator.budget import Budget
from bidspan.coordinator.hosts import Hosts
from bidspan.coordinator.local import LocalCarrier
from bidspan.coordinator.membership import Membership
from bidspan.coordinator.run import Run, Setup
from bidspan.protocols.schemes import Scheme
from bidspan.scenarios.model import Scenario
from bidspan.scenarios.ticks import Ticks

_TOY = {
    "nodes": [{"id": "N1"}, {"id": "N2"}],
    "jobs": [{"id": "A", "time": {"N1": 1}}, {"id": "B", "time": {"N2": 1}}],
    "dependencies": [{"from": "A", "to": "B"}],
}


class _Recorder(LocalCarrier):
    def __init__(self) -> None:
        super().__init__()
        self.script: list[Any] = []

    def call(self, index: int, message: Any) -> Any:
        self.script += [message] if index == 0 else []
        return super().call(index, message)


def rehearse(scheme: Scheme, *, sprint: bool, messages: bool) -> list[Any]:
    """Play an episode in the compiled loop, by messages, or both. Returns the messages to one host."""
    ticks, recorder = Ticks(Scenario.from_dict(_TOY)), _Recorder()
    setup = Setup(ticks, scheme, 1, 0, Membership(ticks.scenario.nodes, ()))
    with ThreadPoolExecutor(1) as pool:
        stages = [Hosts(LocalCarrier(), ticks, 1, pool=pool)] * sprint + [
            Hosts(recorder, ticks, 2)
        ] * messages
        for hosts in stages:
            run = Run(setup)
            run.open_market(hosts)
            run.step(Budget(episodes=1))
    return recorder.script
