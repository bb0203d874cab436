"""A tree of files that we don't trust, and the one on a local disk."""

import os
import re
import stat
import time
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from tensorgauge.core.errors import InputError

MAX_FILE_BYTES = 32 << 20


class Entry(NamedTuple):
    """A name in a folder, and what kind of thing bears it."""

    name: str
    type: Literal["file", "folder", "link", "special", "submodule"]


class Tree(Protocol):
    """Paths are relative, with slashes. The root is "", and other folders end with a slash."""

    identity: str
    commit: str | None

    def list(self, folder: str) -> list[Entry]: ...

    def measure(self, path: str) -> tuple[int, str]:
        """The size, and a stamp that changes with the content ("" if none can be trusted)."""

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes: ...


class LocalTree:
    """A folder, or one file, on this machine. Nothing in it is trusted."""

    def __init__(self, root: Path) -> None:
        try:
            self._only = None if stat.S_ISDIR(root.stat().st_mode) else root.resolve()
            if not self._only:
                os.scandir(root).close()
        except FileNotFoundError:
            raise InputError(f"{root}: no such file or folder") from None
        except OSError as error:
            raise InputError(f"{root}: {error.strerror}") from None
        self.identity = str(root.resolve())
        self._prefix = os.path.join(self._only.parent if self._only else self.identity, "")
        self._started = time.time_ns()
        self.commit = None if self._only else self._head()

    def list(self, folder: str) -> list[Entry]:
        if self._only:
            return [Entry(self._only.name, "file" if self._only.is_file() else "special")]
        with os.scandir(self._prefix + folder) as listing:
            return [_entry(item) for item in listing]

    def measure(self, path: str) -> tuple[int, str]:
        status = os.lstat(self._prefix + path)
        changed = status.st_ctime_ns
        # A second write within one tick of the file system's clock would leave the same stamp.
        tick = 2 * 10**9 if changed % 10**9 == 0 else 5 * 10**7
        stamp = f"{status.st_size} {status.st_mtime_ns} {changed} {status.st_ino}"
        return status.st_size, stamp if changed < self._started - tick else ""

    def read(self, path: str, limit: int = MAX_FILE_BYTES) -> bytes:
        # The flags matter if the file became a link or a pipe after it was listed.
        descriptor = os.open(self._prefix + path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise OSError(f"{path} is not a regular file")
            data = os.read(descriptor, min(status.st_size, limit))
            while len(data) < min(status.st_size, limit):  # A network file system may give less.
                if not (more := os.read(descriptor, min(status.st_size, limit) - len(data))):
                    break
                data += more
            return data
        finally:
            os.close(descriptor)

    def _head(self) -> str | None:
        """From git's files: running git here would obey this repository's own settings."""
        head = self._git_file("HEAD").strip()
        if ref := re.fullmatch(r"ref: (refs/[\w./+@#-]+)", head):
            packed = re.search(rf"(?m)^(\w+) {re.escape(ref[1])}$", self._git_file("packed-refs"))
            head = self._git_file(ref[1]).strip() or (packed[1] if packed else "")
        return head if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", head) else None

    def _git_file(self, name: str) -> str:
        path = f"{self._prefix}.git/{name}"
        try:
            return self.read(f".git/{name}").decode() if os.path.realpath(path) == path else ""
        except (OSError, UnicodeDecodeError):
            return ""


def _entry(item: os.DirEntry[str]) -> Entry:
    if item.is_file(follow_symlinks=False):
        return Entry(item.name, "file")
    if item.is_dir(follow_symlinks=False):
        return Entry(item.name, "folder")
    return Entry(item.name, "link" if item.is_symlink() else "special")
