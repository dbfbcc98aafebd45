"""Checkpoints: one versioned MessagePack file, replaced atomically, with a digest against damage."""

import hashlib
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from bidspan.coordinator.files import write_whole
from bidspan.scenarios.errors import InputError

FORMAT = 1
INTERVAL = 1.0
LARGEST_SHARE_OF_TIME = 0.03
_ARRAY = 1


class _File(msgspec.Struct):
    format: int
    digest: bytes
    body: bytes


class Checkpoints:
    """The checkpoint of one run; with no folder, nothing is loaded or saved.

    `identity` holds whatever decides the run's course (the scenario's fingerprint and the settings, but not
    the budget or the runtime). A state is a dict of plain values, lists, dicts, structs and arrays.
    """

    def __init__(self, folder: str | Path | None, identity: Mapping[str, Any]) -> None:
        self.path = None if folder is None else Path(folder) / "checkpoint.msgpack"
        self._identity = msgspec.msgpack.decode(msgspec.msgpack.encode(identity))
        self._due = time.monotonic() + INTERVAL

    def load(self) -> dict[str, Any] | None:
        """The saved state, if any. Raises InputError, and touches nothing, if it is not this run's."""
        if self.path is None:
            return None
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            return None
        advice = "it was left as it is; choose another folder"
        try:
            file = msgspec.msgpack.decode(self.path.read_bytes(), type=_File)
        except ValueError:
            file = None
        if file is None or hashlib.sha256(file.body).digest() != file.digest:
            raise InputError(f"the checkpoint {self.path} is damaged; {advice}")
        if file.format != FORMAT:
            raise InputError(f"the checkpoint {self.path} has format {file.format}, not {FORMAT}; {advice}")
        identity, state = msgspec.msgpack.decode(file.body, ext_hook=_decode_array)
        if other := [
            key for key in self._identity | identity if identity.get(key) != self._identity.get(key)
        ]:
            raise InputError(f"the checkpoint {self.path} is of a run with another {other[0]}; {advice}")
        return state

    def save(self, state: Callable[[], Mapping[str, Any]], *, final: bool = False) -> None:
        """Write `state()` if it is final or due: every second, or less often where writing is slow."""
        began = time.monotonic()
        if self.path is None or not (final or began >= self._due):
            return
        body = msgspec.msgpack.encode([self._identity, state()], enc_hook=_encode_array)
        write_whole(self.path, msgspec.msgpack.encode(_File(FORMAT, hashlib.sha256(body).digest(), body)))
        self._due = began + max(INTERVAL, (time.monotonic() - began) / LARGEST_SHARE_OF_TIME)


def _encode_array(array: np.ndarray | np.generic) -> Any:
    if isinstance(array, np.generic):
        return array.item()
    return msgspec.msgpack.Ext(
        _ARRAY, msgspec.msgpack.encode([array.dtype.str, array.shape, array.tobytes()])
    )


def _decode_array(_code: int, data: memoryview) -> np.ndarray:
    dtype, shape, content = msgspec.msgpack.decode(data)
    return np.frombuffer(content, dtype).reshape(shape).copy()
