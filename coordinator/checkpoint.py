"""Checkpoints: one versioned MessagePack file, replaced atomically, with a digest against damage."""

import hashlib
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import msgspec
import numpy as np

from bidspan.coordinator.stored import Content, load
from bidspan.coordinator.stored_ticks import ticks_of_version
from bidspan.scenarios.errors import InputError
from bidspan.scenarios.scenario import Scenario
from bidspan.scenarios.support.digest import content_digest
from bidspan.scenarios.support.files import write_whole
from bidspan.scenarios.ticks import Ticks

FORMAT = 3
INTERVAL = 1.0
"""The least number of seconds between two saves."""
LARGEST_SHARE_OF_TIME = 0.03
"""Saves are rarer if they would take more than this share of the run."""
_ARRAY_EXTENSION = 1
"""The code of the MessagePack extension type in which NumPy arrays are stored."""
_DIGEST_MARK = "digest of contents:"
_ADVICE = "it was left as it is; choose another folder"


class _File(msgspec.Struct):
    format: int
    digest: bytes
    body: bytes


class _Body(msgspec.Struct):
    """`identity` holds whatever decides the run's results, but neither its limits nor its runtime.

    `ticks` is the version of the ticks that the state counts in.
    """

    identity: dict[str, Any]
    seconds: float
    ticks: int
    state: Any


class Checkpoints(ExitStack):
    """The checkpoint of one run, which locks its folder while entered. With no folder, there is none.

    A run calls `identify`, `ticks` and `resume`, in that order. If the folder holds the checkpoint of another
    run, they raise InputError and leave it untouched. `seconds` is the time that the saved run had taken.
    """

    def __init__(self, folder: str | Path | None) -> None:
        super().__init__()
        self.path = None if folder is None else Path(folder) / "checkpoint.msgpack"
        self.seconds = 0.0
        self._next_save = 0.0
        self._identity: dict[str, Any] = {}
        self._saved: _Body | None = None

    def __enter__(self) -> Self:
        if self.path is None:
            return self
        import filelock  # Here, since it would add 10 ms to every run without a checkpoint.

        self.path.parent.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:  # The system frees this lock when its process dies, so a kill leaves none behind.
                stack.enter_context(filelock.FileLock(self.path.with_suffix(".lock"), timeout=0))
            except filelock.Timeout:
                raise InputError(f"another run is using the checkpoint folder {self.path.parent}") from None
            if self.path.exists():
                self._saved = load(self.path, _Body, "a checkpoint", FORMAT, _parse)
                self.seconds = self._saved.seconds
            self.push(stack.pop_all())  # Nothing failed, so the lock stays until the run ends.
        return self

    def identify(self, scenario: Scenario, **kind: str) -> dict[str, Any]:
        """Name the run's scenario and `kind`, as in `scheme="a2"`.

        Returns the saved identity, or {} if there is none, so that omitted settings can be taken from it.
        """
        if self.path is not None:
            self._identity = {**kind, "scenario": scenario.fingerprint}
            self._require_same(self._identity)
        return self._saved.identity if self._saved else {}

    def ticks(self, ticks: Ticks) -> Ticks:
        """The ticks that the saved run counted in, or the given ones for a new run."""
        return ticks_of_version(ticks, self._saved.ticks) if self._saved else ticks

    def resume(self, settings: Mapping[str, Any], schema: type[Content]) -> Content | None:
        """The saved state, if any. `settings` are the rest of the identity, under names that users know."""
        if self.path is not None:
            self._identity |= msgspec.msgpack.decode(_encode_setting(settings))
        if self._saved is None:
            return None
        self._require_same(self._identity | self._saved.identity)
        state = self._saved.state
        self._saved = None
        try:
            return msgspec.convert(state, schema)
        except msgspec.ValidationError as error:
            raise InputError(f"the checkpoint {self.path} is damaged ({error}); {_ADVICE}") from None

    def due(self) -> bool:
        """Whether it is time to save: every second from the first call, or less often if saving is slow."""
        if not self._next_save:
            self._next_save = time.monotonic() + INTERVAL
        return time.monotonic() >= self._next_save

    def save(self, state: Any, seconds: float, ticks: Ticks) -> None:
        assert self.path is not None
        began = time.monotonic()
        body = msgspec.msgpack.encode(
            _Body(self._identity, seconds, ticks.version, state), enc_hook=_encode_array
        )
        write_whole(self.path, msgspec.msgpack.encode(_File(FORMAT, hashlib.sha256(body).digest(), body)))
        took = time.monotonic() - began
        self._next_save = began + max(INTERVAL, took / LARGEST_SHARE_OF_TIME)

    def _require_same(self, keys: Iterable[str]) -> None:
        if self._saved is None:
            return
        for key in keys:
            if not same_setting(self._saved.identity.get(key), self._identity.get(key)):
                raise InputError(f"the checkpoint {self.path} is of a run with another {key}; {_ADVICE}")


def as_checkpointed(scenario: Scenario, folder: str | Path | None) -> Scenario:
    """The scenario's `earlier_reading`, if the folder has a checkpoint of that."""
    path = Checkpoints(folder).path
    if scenario.with_trades_as_resources is None or path is None or not path.is_file():
        return scenario
    saved = load(path, _Body, "a checkpoint", FORMAT, _parse).identity.get("scenario")
    earlier = scenario.earlier_reading
    return earlier if saved == earlier.fingerprint else scenario


def same_setting(first: Any, second: Any) -> bool:
    """Whether two values have the same contents, as a checkpoint stores them: a tuple equals a list."""
    first_bytes = _encode_setting(first)
    second_bytes = _encode_setting(second)
    if first_bytes == second_bytes:  # Only so does NaN equal itself.
        return True
    return bool(msgspec.msgpack.decode(first_bytes) == msgspec.msgpack.decode(second_bytes))


def is_whole(setting: Any) -> bool:
    """Whether a stored setting is the value itself, with no part replaced by a digest."""
    return _DIGEST_MARK.encode() not in _encode_setting(setting)


def _encode_setting(setting: Any) -> bytes:
    return msgspec.msgpack.encode(setting, enc_hook=_array_or_digest)


def _array_or_digest(value: Any) -> Any:
    """Numbers are stored whole. Of a function or another object, only a digest of its contents is."""
    if (isinstance(value, np.generic) or type(value) is np.ndarray) and value.dtype.kind in "biufSU":
        return _encode_array(value)
    digest = content_digest(value)
    if digest is None:
        raise InputError(
            f"a checkpoint cannot tell whether a setting of type {type(value).__name__} has changed; "
            "make that setting of numbers, arrays, functions or objects that can be pickled"
        )
    return _DIGEST_MARK + digest


def _parse(content: bytes) -> tuple[int, Any]:
    """The file's format, and its body as plain values."""
    try:
        file = msgspec.msgpack.decode(content, type=_File)
    except ValueError:
        file = None
    if file is None or hashlib.sha256(file.body).digest() != file.digest:
        raise ValueError(f"it is damaged; {_ADVICE}")
    return file.format, msgspec.msgpack.decode(file.body, ext_hook=_decode_array)


def _encode_array(array: np.ndarray | np.generic) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return msgspec.msgpack.Ext(
        _ARRAY_EXTENSION, msgspec.msgpack.encode([array.dtype.str, array.shape, array.tobytes()])
    )


def _decode_array(_code: int, data: memoryview) -> np.ndarray:
    dtype, shape, content = msgspec.msgpack.decode(data)
    return np.frombuffer(content, dtype).reshape(shape).copy()
