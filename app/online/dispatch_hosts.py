"""A dispatch whose nodes live on hosts. Each host gets the weights or states of its own nodes alone."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from bidspan.agents.online.dispatch_agent import Deciders, DispatchAgent, load_ring_kernels
from bidspan.agents.online.player import ShopPlayer
from bidspan.coordinator.driver import RuntimeOptions
from bidspan.coordinator.market.time_account import TimeAccount
from bidspan.coordinator.online.attempts import Attempts
from bidspan.coordinator.runtime.runtimes import open_transport
from bidspan.coordinator.runtime.supervisor import Supervisor
from bidspan.online.hosts import CLOCKS, channels, host_records, ring_names, usable_processors
from bidspan.protocols.market.scheme import Scheme
from bidspan.protocols.online.messages import DispatchRequest, Seat, ring_of
from bidspan.scenarios.result.records import Seconds


class DispatchHosts:
    """The supervisor's hosts, which have started."""

    def __init__(self, supervisor: Supervisor, seats: list[Seat], *, on_ray: bool) -> None:
        self._supervisor = supervisor
        self._seats = seats
        self._times = TimeAccount(hosts_take_turns=not on_ray)
        self._attempts = Attempts(supervisor, self._times)

    def play(self, player: ShopPlayer) -> None:
        """Leaves the player as if it had played itself."""
        first = self._attempts.ask_all(lambda _, attempt: DispatchRequest(attempt, player.until))[0]
        player.adopt(first.history)

    def result_fields(self, player: ShopPlayer, seconds: Seconds) -> dict[str, Any]:
        supervisor = self._supervisor
        return {
            "agents": host_records(supervisor, self._seats, player.scenario.nodes),
            "faults": supervisor.faults,
            "traffic": supervisor.traffic,
            "seconds": self._times.in_detail(seconds, supervisor.names),
        }


@contextmanager
def open_hosts(
    player: ShopPlayer,
    deciders_for: Callable[[range], Deciders],
    scheme: Scheme | None,
    options: RuntimeOptions,
) -> Iterator[DispatchHosts]:
    """Start a ring of hosts for the player's scenario, and end them afterwards."""
    nodes = player.scenario.nodes
    on_ray = options.runtime == "ray"
    load_ring_kernels(player)
    with ExitStack() as stack:
        if scheme is not None and on_ray:
            from bidspan.coordinator.runtime.shipping import by_value  # It imports Ray.

            stack.enter_context(by_value(scheme, f"scheme {scheme.name}"))
        transport = stack.enter_context(
            open_transport(
                options.runtime,
                options.address,
                threads=0,
                patience=options.patience,
                make_transport=partial(channels, options),
            )
        )
        seats = ring_of(min(len(nodes), options.actors or usable_processors(options)), len(nodes))
        builders = [
            partial(DispatchAgent, player.scenario, player.seed, seat, deciders_for(seat.nodes), CLOCKS)
            for seat in seats
        ]
        supervisor = Supervisor(transport, builders, ring_names(seats, nodes))
        supervisor.start(range(len(seats)))
        yield DispatchHosts(supervisor, seats, on_ray=on_ray)
