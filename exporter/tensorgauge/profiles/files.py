"""Reads one file of the snapshot folder. Whoever can write there may have put anything."""

import os
import stat
import struct
import sys
from typing import NamedTuple

import msgspec

from tensorgauge.profiler.handover import FORMAT_VERSION, MAX_FILE_BYTES
from tensorgauge.profiles.records import Profile, Rejection

if sys.platform != "win32":
    import fcntl

    _OPEN_FLAGS = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
else:
    _OPEN_FLAGS = os.O_RDONLY | os.O_BINARY


class RejectedError(Exception):
    """A file in the snapshot folder can't be used."""

    def __init__(self, reason: Rejection) -> None:
        super().__init__(reason)
        self.reason: Rejection = reason


class Lock(NamedTuple):
    held: bool | None  # None where there are no locks.
    pid: int = 0  # The holder, in our PID namespace; 0 if it is outside.


class SnapshotFile(NamedTuple):
    """A profile as it was read, with the signs of whether its writer lives."""

    profile: Profile
    modified: float
    lock: Lock


class _Header(msgspec.Struct):
    format_version: int


def read_snapshot(path: str) -> SnapshotFile:
    """Raises RejectedError, or FileNotFoundError if it has just gone."""
    try:
        _check(os.lstat(path))  # Even opening a device can do something.
        with open(os.open(path, _OPEN_FLAGS), "rb") as file:
            lock = _query_lock(file.fileno())
            status = os.fstat(file.fileno())
            _check(status)
            content = file.read(status.st_size)
    except FileNotFoundError:
        raise
    except OSError:
        raise RejectedError("unreadable") from None
    if not status.st_nlink and not lock.held:  # Its writer has just replaced it, and let it go.
        lock = Lock(True)
    return SnapshotFile(_decode(content), status.st_mtime, lock)


def _check(status: os.stat_result) -> None:
    if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
        raise RejectedError("not_regular")
    if status.st_size > MAX_FILE_BYTES:
        raise RejectedError("too_large")


def _decode(content: bytes) -> Profile:
    try:
        if msgspec.json.decode(content, type=_Header).format_version != FORMAT_VERSION:
            raise RejectedError("version")
        return msgspec.json.decode(content, type=Profile)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise RejectedError("malformed") from None


def _query_lock(descriptor: int) -> Lock:
    """Asks who holds the file without taking it. The fields of struct flock differ in order."""
    try:
        if sys.platform == "linux":
            question = struct.pack("hhqqi4x", fcntl.F_RDLCK, 0, 0, 0, 0)
            kind, *_, pid = struct.unpack(
                "hhqqi4x", fcntl.fcntl(descriptor, fcntl.F_GETLK, question)
            )
        elif sys.platform == "darwin":
            question = struct.pack("qqihh", 0, 0, 0, fcntl.F_RDLCK, 0)
            *_, pid, kind, _ = struct.unpack(
                "qqihh", fcntl.fcntl(descriptor, fcntl.F_GETLK, question)
            )
        else:
            return Lock(None)
    except OSError:
        return Lock(None)
    return Lock(False) if kind == fcntl.F_UNLCK else Lock(True, max(pid, 0))
