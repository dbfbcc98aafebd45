"""The exceptions that Bidspan raises on purpose."""

from typing import Any


class BidspanError(Exception):
    """The root of all of them."""


class InputError(BidspanError, ValueError):
    """A scenario, a file or a setting cannot be used. The command line exits with 2."""


class RunError(BidspanError, RuntimeError):
    """A run could not go on. The command line exits with 1.

    `result` holds the best that the run had found, if anything.
    """

    result: Any = None
