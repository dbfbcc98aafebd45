"""A tiny run that compiles or loads the kernels of a real one, before actors start and the clock does."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from bidspan.agents.node.agent import warmed_up_agent
from bidspan.agents.node.meter import HostClocks
from bidspan.coordinator.market.faults import FaultInjector
from bidspan.coordinator.market.learning import LearningRun, RunConfig
from bidspan.coordinator.market.membership import Membership
from bidspan.coordinator.market.placement import NodePlacement
from bidspan.coordinator.runtime.local import LocalTransport
from bidspan.coordinator.side_compiler import SideCompiler
from bidspan.coordinator.stopping import StopRule
from bidspan.protocols.faults import parse_fault
from bidspan.protocols.market.critical import Critical
from bidspan.protocols.market.entries import Offers
from bidspan.protocols.market.messages import BidRequest, Configure, PlantRequest
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.market.traits import traits_of
from bidspan.protocols.market.weiss import A2
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.arrays import Floats
from bidspan.scenarios.support.compiled import on_compiling
from bidspan.scenarios.ticks import Ticks

_TINY_SCENARIO = {
    "nodes": [{"id": "N1"}, {"id": "N2"}],
    "jobs": [{"id": "A", "time": {"N1": 1}}, {"id": "B", "time": {"N2": 1}}],
    "dependencies": [{"from": "A", "to": "B"}],
}
_TINY_PLANT = _TINY_SCENARIO | {"dependencies": [{"from": "A", "to": "B", "type": "SS"}]}


class _OwnPrices(A2):
    def bid(self, offers: Offers) -> Floats:
        return offers.finish


class _RecordingTransport(LocalTransport):
    """The kernels for bids take longest to compile. A second process does that while this one does others."""

    def __init__(self) -> None:
        super().__init__()
        self.to_first_host: list[Any] = []
        self._side_compiler: SideCompiler | None = None

    def call(self, index: int, message: Any) -> Any:
        if index == 0:
            self.to_first_host.append(message)
        if isinstance(message, Configure) and self._side_compiler is None:
            request = BidRequest() if message.plant is None else PlantRequest(False, b"", b"", b"", False)
            self._side_compiler = SideCompiler(partial(warmed_up_agent, [message, request], HostClocks()))
            with on_compiling(self._side_compiler.start):
                return super().call(index, message)
        if isinstance(message, BidRequest | PlantRequest) and self._side_compiler is not None:
            self._side_compiler.wait()
        return super().call(index, message)


def warm_up(real: RunConfig, *, fused: bool, messages: bool) -> list[Any]:
    """Play an episode in the compiled loop, by messages, or both. Returns the messages to one host."""
    config = _tiny_config(real)
    if fused:
        with ThreadPoolExecutor(1) as pool:
            _play_episode(config, NodePlacement(LocalTransport(), config.ticks, 1, pool=pool))
    transport = _RecordingTransport()
    if messages:
        _play_episode(config, NodePlacement(transport, config.ticks, 2))
    return transport.to_first_host


def _tiny_config(real: RunConfig) -> RunConfig:
    """A run that needs the same kernels. They differ with constraints, a plant, or a faulty network."""
    scenario = Scenario.from_dict(_TINY_PLANT if real.ticks.problem.plant else _TINY_SCENARIO)
    if not real.ticks.problem.plain:
        scenario = scenario.with_objective("flow")
    return RunConfig(
        ticks=Ticks(scenario),
        scheme=_stand_in(real.scheme),
        worlds=1,
        seed=0,
        membership=Membership(scenario.nodes, ()),
        faults=[parse_fault("lie:N1@1..x1")] if real.unreliable else [],
    )


def _stand_in(scheme: Scheme) -> Scheme:
    """A scheme that needs the same kernels. A user's code must see only the user's scenario."""
    if isinstance(scheme, Critical):
        return scheme
    return _OwnPrices(scheme.choice) if traits_of(scheme).has_own_bid else A2(scheme.choice)


def _play_episode(config: RunConfig, hosts: NodePlacement) -> None:
    run = LearningRun(config)
    run.open_market(hosts)
    FaultInjector(run).advance(StopRule(work=1))
