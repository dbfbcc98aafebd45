"""The Ray runtime for the market: Ray starts, watches and ends actors, and channels carry the messages."""

import secrets
import selectors
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
import ray

from bidspan.agents.node.channel_server import COORDINATOR, NO_REQUEST, Failed, Signal, decode, encode
from bidspan.agents.node.channels import BROKEN, Address, Channel, dial, why_broken
from bidspan.coordinator.runtime.actors import (
    LONGEST_CALL_SECONDS,
    POLL_SECONDS,
    SIGNALS,
    Ping,
    RayTransport,
    fetch,
)
from bidspan.coordinator.runtime.ray_health import require_ray
from bidspan.coordinator.runtime.transport import Builder, Failure, Lost, Process, losses_among
from bidspan.scenarios.errors import RunError
from bidspan.scenarios.support.memory import reuse_large_blocks

IDLE_SECONDS = 30.0
"""If all actors are idle for this long while a reply is owed, a channel has failed in silence."""


class _Exchange(NamedTuple):
    awaited: set[int]
    """The actors that have yet to reply."""
    replies: dict[int, Any]


class ChannelTransport(RayTransport):
    """A message that is a struct goes over a channel, and any other as a Ray call.

    Actors listen on `ports`, and on loopback alone unless they are on a `cluster`.
    """

    def __init__(self, patience: float, ports: range | None, *, cluster: bool) -> None:
        super().__init__(patience)
        reuse_large_blocks()
        self._ports = ports
        self._cluster = cluster
        self._secret = secrets.token_bytes(32)
        self._addresses: dict[int, Address] = {}
        self._channels: dict[int, Channel] = {}
        self._selector = selectors.DefaultSelector()
        self._request = NO_REQUEST
        """The number of the latest `send`."""
        self._under_way: dict[int, _Exchange] = {}
        """By that number, oldest first. Replies to any others are dropped."""
        self._next_ray_check = 0.0

    def start(self, builders: Mapping[int, Builder]) -> dict[int, Process | Lost]:
        """Each new actor listens, is called by the coordinator, and calls all that listened before it."""
        started = super().start(builders)
        # Ask only now: a cluster that scales up may have had a single machine until actors were wanted.
        cluster = self._cluster or len(ray.nodes()) > 1
        listening = {
            index: self._actors[index].listen.remote(index, cluster, self._ports, self._secret)
            for index, outcome in started.items()
            if isinstance(outcome, Process)
        }
        peers_to_call = {}
        for index, address in self._await_all(listening).items():
            if isinstance(address, Lost) or not self._open_channel(index, address):
                started[index] = Lost("crash")
            else:
                peers_to_call[index] = list(self._addresses)
                self._addresses[index] = address
        started.update(self._connect_peers(peers_to_call))
        return started

    def send(self, messages: Mapping[int, Any]) -> None:
        self._request += 1
        encoded = None  # Neighbouring actors often get the very same message.
        frame = b""
        for index, message in messages.items():
            if not isinstance(message, msgspec.Struct):  # The messages of one call are all of one kind.
                super().send(messages)
                return
            if message is not encoded:
                encoded = message
                frame = encode((self._request, message))
            self._channels[index].send(frame)
            self.traffic.bytes += len(frame)
        self._under_way[self._request] = _Exchange(set(messages), {})
        self.traffic.messages += len(messages)

    def receive(self, *, everything: bool) -> dict[int, Any]:
        """The loss of any actor ends all exchanges, since the others may be waiting for its payments."""
        if self._calls or not self._under_way:
            return super().receive(everything=everything) if self._calls else {}
        now = time.monotonic()
        if now > self._next_ray_check:  # Channels go on working after Ray has died.
            self._next_ray_check = now + POLL_SECONDS
            require_ray()
        oldest = next(iter(self._under_way))
        awaited, replies = self._under_way[oldest]
        pings: dict[int, Ping] = {}
        silent_polls = 0
        lost: dict[int, Lost] = {}
        while awaited and not lost:
            ready = self._selector.select(POLL_SECONDS)
            if ready:
                lost = {index: Lost("crash") for index in self._read_ready(ready)}
            else:
                silent_polls += 1
                lost = self._hung(awaited, pings, silent_polls)
        if lost:
            replies.update(self._with_other_losses(lost))
            self._under_way.clear()
        else:
            del self._under_way[oldest]
        return replies

    def inject_fault(self, index: int, failure: Failure) -> None:
        self._channels[index].send(encode((NO_REQUEST, Signal(SIGNALS[failure]))))

    def dismiss(self, index: int) -> None:
        self._addresses.pop(index, None)
        self._close_channel(index)
        super().dismiss(index)

    def close(self) -> None:
        super().close()
        self._selector.close()

    def _with_other_losses(self, lost: dict[int, Lost]) -> dict[int, Lost]:
        """These lost actors, and all others that a roll call finds lost."""

        def watch_channels(seconds: float) -> list[int]:
            closed = self._read_ready(self._selector.select(seconds))
            for index in closed:
                self._close_channel(index)
            return closed

        for index in lost:
            self._close_channel(index)
        return self._roll_call(list(self._channels), watch_channels) | lost

    def _close_channel(self, index: int) -> None:
        if index in self._channels:
            channel = self._channels.pop(index)
            self._selector.unregister(channel)
            channel.close()

    def _read_ready(self, ready: list[tuple[selectors.SelectorKey, int]]) -> list[int]:
        """Read the channels that are ready, and return the actors whose channels have closed."""
        closed = []
        for key, _ in ready:
            try:
                self._read(key.data)
            except BROKEN:
                closed.append(key.data)
        return closed

    def _read(self, index: int) -> None:
        """Keep those of the actor's replies that have arrived. Raises one of BROKEN if it is lost."""
        for frame in self._channels[index].receive():
            request, reply = decode(frame)
            if isinstance(reply, Failed):
                raise RunError(reply.message)
            self.traffic.bytes += len(frame)
            if exchange := self._under_way.get(request):
                exchange.replies[index] = reply
                exchange.awaited.discard(index)

    def _hung(self, awaited: set[int], pings: dict[int, Ping], polls: int) -> dict[int, Lost]:
        """The actors to replace after so many polls in which nothing arrived."""
        require_ray()
        hung = [index for index in self._channels if self._silent(index, pings, polls)]
        if hung:
            return dict.fromkeys(hung, Lost.after_silence(self._patience + POLL_SECONDS))
        if polls % round(IDLE_SECONDS / POLL_SECONDS) != 0:
            return {}
        if self._all_idle() or polls * POLL_SECONDS > LONGEST_CALL_SECONDS:
            # Its replacement opens all its channels anew.
            return {min(awaited): Lost.after_silence(IDLE_SECONDS)}
        return {}

    def _all_idle(self) -> bool:
        for index in self._actors:
            idle = self._idle_seconds(index)
            if isinstance(idle, Lost) or idle <= IDLE_SECONDS / 2:
                return False
        return True

    def _idle_seconds(self, index: int) -> float | Lost:
        return fetch(self._actors[index].idle_seconds.remote(), self._patience)

    def _answers(self, index: int) -> bool:
        return not isinstance(fetch(self._actors[index].ping.remote(), self._patience), Lost)

    def _open_channel(self, index: int, address: Address) -> bool:
        """Call a new actor. Returns False if it is lost."""
        try:
            self._channels[index] = dial(address, self._secret, COORDINATOR)
        except BROKEN as error:
            if self._answers(index):
                raise _unreachable("the coordinator", address, why_broken(error)) from None
            return False
        self._selector.register(self._channels[index], selectors.EVENT_READ, index)
        return True

    def _connect_peers(self, peers_to_call: dict[int, list[int]]) -> dict[int, Lost]:
        """Let each new actor call its peers, and return those of the new ones that were lost meanwhile."""
        lost: dict[int, Lost] = {}
        deadline = time.monotonic() + LONGEST_CALL_SECONDS
        while peers_to_call:
            began = time.monotonic()
            calls = {
                index: self._actors[index].connect.remote({peer: self._addresses[peer] for peer in peers})
                for index, peers in peers_to_call.items()
            }
            outcomes = self._await_all(calls)
            lost.update(losses_among(outcomes))
            peers_to_call = {}
            for index, failures in outcomes.items():
                if index in lost or not failures or not self._answers(index):
                    continue
                busy_peers = self._busy_peers(index, failures, began)
                if busy_peers and time.monotonic() < deadline:
                    peers_to_call[index] = busy_peers
            if peers_to_call:
                time.sleep(POLL_SECONDS)
        return lost

    def _busy_peers(self, caller: int, failures: dict[int, str], began: float) -> list[int]:
        """Of the peers that the `caller` could not reach, those that were busy since the calls `began`.

        A library call that holds Python's interpreter lock keeps a peer from answering, so those are worth
        calling again. A lost peer is left for the next message to find. Only an idle one shows that the
        network is to blame, which raises RunError.
        """
        busy = []
        for peer, cause in failures.items():
            elapsed = time.monotonic() - began
            idle = self._idle_seconds(peer)
            if isinstance(idle, Lost):
                continue
            if idle >= elapsed:
                host, _ = self._addresses[caller]
                raise _unreachable(f"the actor on {host}", self._addresses[peer], cause)
            busy.append(peer)
        return busy


def _unreachable(caller: str, address: Address, cause: str) -> RunError:
    host, port = address
    return RunError(
        f"{caller} cannot reach an actor at {host}, port {port} ({cause}), although Ray can; "
        "open a range of TCP ports between all the machines, and name it with --ports"
    )
