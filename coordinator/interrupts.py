"""Ctrl-C, SIGTERM and SIGHUP as a request to stop, so that a run ends with its best schedule."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_HANG_UP = getattr(signal, "SIGHUP", None)
_SIGNALS = (signal.SIGINT, signal.SIGTERM, *filter(None, [_HANG_UP]))


class _Request(threading.Event):
    def __call__(self, number: int, _frame: object) -> None:
        if self.is_set() and number != _HANG_UP:  # One hang-up comes twice: from the shell and the kernel.
            raise KeyboardInterrupt
        self.set()


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """Yield an event that the first signal sets. A second signal raises KeyboardInterrupt.

    Nested blocks share the event, so that a study stops along with the run inside it.
    """
    outer = signal.getsignal(signal.SIGINT)
    ask = outer if isinstance(outer, _Request) else _Request()
    with handlers_kept():
        if threading.current_thread() is threading.main_thread():
            for number in _SIGNALS:
                if number != _HANG_UP or signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
                    signal.signal(number, ask)
        yield ask


@contextmanager
def handlers_kept() -> Iterator[None]:
    """Put the present handlers back afterwards."""
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        yield
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                signal.signal(number, handler)
