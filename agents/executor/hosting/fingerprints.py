"""Telling whether a file or a folder has changed, without reading it again where its status shows that."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

_CLOCK_TICK_NS = 10_000_000
"""A file's times move in steps of up to this, and of two seconds where they are whole seconds."""
_COARSE_TICK_NS = 2_000_000_000


class Fingerprint(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """The `digest` of the content holds while the `stamp` is the same.

    There is no stamp for a file so new that another change could leave its times as they are.
    """

    stamp: str | None
    digest: str


def stamp_of(path: str) -> str | None:
    """The file's size and times, or None if it is missing or out of reach.

    Unlike the time of modification, the change time cannot be set back.
    """
    try:
        return _stamp(os.stat(path))  # noqa: PTH116 (a Path takes longer to make than the call)
    except OSError:
        return None


def fingerprint(path: str, known: Fingerprint | None) -> Fingerprint | None:
    """None if there is no such file. Returns `known` itself if that still holds."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError):
        return None
    if stat.S_ISDIR(status.st_mode):
        return _of_folder(path, known)
    stamp = _stamp(status)
    if known is not None and known.stamp == stamp:
        return known
    digest = _content_digest(path, status)
    return Fingerprint(stamp if _has_settled(status) and stamp == stamp_of(path) else None, digest)


def sync(path: str) -> None:
    """Put the file, or all that is in the folder, on the disk, along with its name."""
    whole = Path(path)
    for each in whole, whole.parent, *(whole.rglob("*") if whole.is_dir() else ()):
        if each.is_file() or each.is_dir():
            descriptor = os.open(each, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _has_settled(status: os.stat_result) -> bool:
    tick = _CLOCK_TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    return time.time_ns() > status.st_ctime_ns + tick


def _content_digest(path: str, status: os.stat_result) -> str:
    if not stat.S_ISREG(status.st_mode):  # Reading a pipe or a device could take for ever.
        return _stamp(status)
    with Path(path).open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def _of_folder(path: str, known: Fingerprint | None) -> Fingerprint:
    """A folder counts by the names and contents of all files in it."""
    files = sorted(_files_in(path, set()), key=lambda file: file[0])
    stamp = _short([(name.removeprefix(path), _stamp(status)) for name, status in files])
    if known is not None and known.stamp == stamp:
        return known
    has_settled = all(_has_settled(status) for _, status in files)
    digest = _short([(name.removeprefix(path), _content_digest(name, status)) for name, status in files])
    return Fingerprint(stamp if has_settled else None, digest)


def _files_in(folder: str, seen: set[str]) -> Iterator[tuple[str, os.stat_result]]:
    """Links are followed, but no folder is entered twice."""
    real = os.path.realpath(folder)
    if real in seen:
        return
    seen.add(real)
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir():
            yield from _files_in(entry.path, seen)
        else:
            yield entry.path, entry.stat(follow_symlinks=entry.is_file())


def _short(parts: list[tuple[str, str]]) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]
