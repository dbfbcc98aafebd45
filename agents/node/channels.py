"""Direct channels between the processes of a run, over TCP.

Both ends prove that they know the run's secret, by the challenges of `multiprocessing.connection`. After
that a channel is a stream of frames, each behind its length. Nothing that arrives is ever unpickled.
"""

import os
import socket
import struct
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, answer_challenge, deliver_challenge
from typing import TypeAlias

from bidspan.scenarios.errors import RunError

Address: TypeAlias = tuple[str, int]

CONNECT_SECONDS = 10.0
"""The deadline for a connection to be made, and for each step of its authentication."""
BROKEN = (OSError, EOFError, AuthenticationError, AssertionError, ValueError)
"""What a channel raises if its other end is gone, or is a stranger."""

_CALLER_NUMBER = struct.Struct("!i")
_LENGTH = struct.Struct("!Q")
_FIRST_BUFFER_BYTES = 1 << 12
_WELCOME = _LENGTH.pack(0)


class Channel:
    """One end of a connection. Neither end ever waits for the other. So two large frames that cross cannot
    deadlock, and a peer that stops in the middle of a frame delays nobody.
    """

    def __init__(self, link: socket.socket) -> None:
        self._link = link
        self.fileno = link.fileno
        self._buffer = memoryview(bytearray(_FIRST_BUFFER_BYTES))
        """Every frame is read into this. Fresh memory for each would cost more than the reading."""
        self._begin = 0
        self._end = 0
        """The part of the buffer that holds an unfinished frame."""
        self._backlog: deque[bytes | memoryview] = deque()
        """What is still to be sent. While it holds anything, a thread is sending its first item."""
        self._lock = threading.Lock()

    def send(self, frame: bytes) -> None:
        """What the socket does not take at once is left to a thread. A failure shows in `receive`."""
        header = _LENGTH.pack(len(frame))
        with self._lock:
            sent = 0
            if not self._backlog:
                try:
                    sent = self._link.sendmsg((header, frame), (), socket.MSG_DONTWAIT)
                except BlockingIOError:
                    pass
                except OSError:
                    self.close()
                    return
                if sent == len(header) + len(frame):
                    return
                threading.Thread(target=self._send_backlog, daemon=True).start()
            self._backlog.append(header[sent:])
            self._backlog.append(memoryview(frame)[max(sent - len(header), 0) :])

    def welcome(self) -> None:
        """Send the empty frame for which `dial` waits at the other end."""
        self.send(b"")

    def receive(self) -> list[memoryview]:
        """The frames that have become whole, until the next call. Call it when `fileno` is readable."""
        if self._end == len(self._buffer):
            self._make_room()
        buffer = self._buffer
        count = self._link.recv_into(buffer[self._end :])
        if count == 0:
            raise EOFError
        begin = self._begin
        end = self._end + count
        frames = []
        while (body := begin + _LENGTH.size) <= end:
            (length,) = _LENGTH.unpack_from(buffer, begin)
            if body + length > end:
                break
            frames.append(buffer[body : body + length])
            begin = body + length
        if begin == end:  # No frame is unfinished, so the whole buffer is free.
            begin = end = 0
        self._begin = begin
        self._end = end
        return frames

    def close(self) -> None:
        """End the connection. The descriptor is freed with the object, since a thread may still use it."""
        with suppress(OSError):
            self._link.shutdown(socket.SHUT_RDWR)

    def __del__(self) -> None:
        self._link.close()

    def _make_room(self) -> None:
        """Move the unfinished frame to the buffer's front. Double the buffer if the frame fills half."""
        unfinished = self._buffer[self._begin : self._end]
        if 2 * len(unfinished) > len(self._buffer):
            self._buffer = memoryview(bytearray(2 * len(self._buffer)))
        self._buffer[: len(unfinished)] = unfinished
        self._begin = 0
        self._end = len(unfinished)

    def _send_backlog(self) -> None:
        while True:
            with self._lock:
                data = self._backlog[0]
            try:
                self._link.sendall(data)
            except OSError:
                self.close()
            with self._lock:
                self._backlog.popleft()
                if not self._backlog:
                    return


def why_broken(error: BaseException) -> str:
    return str(error) or type(error).__name__


def dial(address: Address, secret: bytes, caller: int) -> Channel:
    """A channel to a listener, which has by then registered it under `caller`. Raises one of BROKEN."""
    link = socket.create_connection(address, CONNECT_SECONDS)
    channel = Channel(link)
    with _greeting(link) as greeting:
        answer_challenge(greeting, secret)
        deliver_challenge(greeting, secret)
        greeting.send_bytes(_CALLER_NUMBER.pack(caller))
    if link.recv(len(_WELCOME), socket.MSG_WAITALL) != _WELCOME:
        raise EOFError
    return channel


def _greeting(link: socket.socket) -> Connection:
    """The link as a `Connection`, which the challenges need. Each read has a deadline."""
    link.settimeout(None)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    timeval = struct.pack("ll", int(CONNECT_SECONDS), 0)
    link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, timeval)
    return Connection(os.dup(link.fileno()))


def listen(host: str, ports: range | None, secret: bytes, admit: Callable[[int, Channel], None]) -> Address:
    """Listen on a free port for the life of the process, and `admit` each caller who knows the secret.

    `admit` gets the caller's number and the channel, on which it must send the `welcome` first.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    cause = ""
    for port in ports or [0]:
        try:
            server = socket.create_server((host, port), family=family, backlog=socket.SOMAXCONN)
        except OSError as error:
            cause = os.strerror(error.errno or 0)
        else:
            threading.Thread(target=_accept, args=(server, secret, admit), daemon=True).start()
            return host, server.getsockname()[1]
    wanted = f"ports {ports[0]}-{ports[-1]}; each actor on a machine needs one" if ports else "any port"
    raise RunError(f"an actor cannot listen on {host} ({cause}) with {wanted}")


def _accept(server: socket.socket, secret: bytes, admit: Callable[[int, Channel], None]) -> None:
    """Each caller gets a thread, so that one who says nothing keeps no other waiting."""
    while True:
        try:
            link, _ = server.accept()
            threading.Thread(target=_greet, args=(link, secret, admit), daemon=True).start()
        except (OSError, RuntimeError):  # Out of descriptors or threads, until strangers time out.
            time.sleep(0.1)


def _greet(link: socket.socket, secret: bytes, admit: Callable[[int, Channel], None]) -> None:
    channel = Channel(link)
    with suppress(*BROKEN), _greeting(link) as greeting:
        deliver_challenge(greeting, secret)
        answer_challenge(greeting, secret)
        (caller,) = _CALLER_NUMBER.unpack(greeting.recv_bytes(_CALLER_NUMBER.size))
        admit(caller, channel)
