"""Finds and reads memory cgroups, v1 and v2."""

import errno
import os
import posixpath
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from tensorgauge.core.kernel_files import read_optional
from tensorgauge.memory.procfs_parse import keyed_number, parse_memory_cgroup

_V1_UNLIMITED = 1 << 62  # v1 writes "no limit" as 2**63 less a page.


class _Names(NamedTuple):
    usage: str
    limit: str
    events: str
    inactive_file: bytes


_V1 = _Names(
    "memory.usage_in_bytes", "memory.limit_in_bytes", "memory.oom_control", b"total_inactive_file"
)
_V2 = _Names("memory.current", "memory.max", "memory.events", b"inactive_file")


class Level(NamedTuple):
    """How much memory a cgroup holds now."""

    usage: int | None
    working_set: int | None
    inherited_limit: int | None  # v1 alone tells of limits above the part that is mounted.


class CgroupTree:
    """Paths are as the kernel shows them, or as the host would where our view is private."""

    def __init__(self, procfs: Path, sysfs: Path) -> None:
        mount = sysfs / "fs/cgroup"
        is_v1 = os.path.isdir(mount / "memory")
        self._names = _V1 if is_v1 else _V2
        self._mount = Path(os.path.realpath(mount / "memory" if is_v1 else mount))
        self._root = _mount_root(procfs, self._mount)
        self._namespace_root = PurePosixPath("/")
        if self._root.name == "..":
            depth = len(self._root.parts) - 1
            if own := _find_namespace_root(procfs, self._mount, depth):
                self._root, self._namespace_root = PurePosixPath("/"), own

    def locate(self, path_in_procfs: str) -> PurePosixPath | None:
        """The nearest cgroup that accounts for that one's memory, if it is in our view."""
        relative = posixpath.normpath(f"{self._namespace_root}/{path_in_procfs}".lstrip("/"))
        path = PurePosixPath("/", relative)
        if ".." in path.parts or not path.is_relative_to(self._root):
            return None
        if not os.path.isdir(self._directory(path)):
            return None
        return next((step for step in self.lineage(path) if self.exists(step)), None)

    def lineage(self, path: PurePosixPath) -> Iterator[PurePosixPath]:
        """The cgroup, then its ancestors as far as they are in our view."""
        return (step for step in (path, *path.parents) if step.is_relative_to(self._root))

    def exists(self, path: PurePosixPath) -> bool:
        return os.path.exists(f"{self._directory(path)}/{self._names.usage}")

    def level(self, path: PurePosixPath) -> Level:
        usage = _number(self._read(path, self._names.usage))
        stat = self._read(path, "memory.stat")
        inactive = keyed_number(stat, self._names.inactive_file)
        # The kubelet's definition: what the kernel can't simply drop.
        working_set = None if usage is None or inactive is None else max(usage - inactive, 0)
        return Level(usage, working_set, _limit(keyed_number(stat, b"hierarchical_memory_limit")))

    def limit(self, path: PurePosixPath) -> int | None:
        return _limit(_number(self._read(path, self._names.limit)))

    def oom_kills(self, path: PurePosixPath) -> int | None:
        """v2 counts descendants' kills too. v1 does not."""
        return keyed_number(self._read(path, self._names.events), b"oom_kill")

    def _directory(self, path: PurePosixPath) -> str:
        return "/".join((str(self._mount), *path.parts[len(self._root.parts) :]))

    def _read(self, path: PurePosixPath, name: str) -> bytes:
        try:
            return read_optional(f"{self._directory(path)}/{name}")
        except OSError as error:
            if error.errno == errno.ENODEV:  # Removed between open and read.
                return b""
            raise


def _number(content: bytes) -> int | None:
    return int(content) if content.strip().isdigit() else None


def _limit(value: int | None) -> int | None:
    return value if value is not None and value < _V1_UNLIMITED else None


def _mount_root(procfs: Path, mount: Path) -> PurePosixPath:
    """The cgroup at the top of the mount. In a container it is often not the real root."""
    root = "/"
    for line in read_optional(f"{procfs}/self/mountinfo", limit=1 << 24).splitlines():
        fields = os.fsdecode(line).replace("\\134", "\\").split(" ")
        if len(fields) > 4 and fields[4].replace("\\040", " ") == str(mount):
            root = fields[3].replace("\\040", " ")  # A later mount covers an earlier one.
    return PurePosixPath(root)


def _find_namespace_root(procfs: Path, mount: Path, depth: int) -> PurePosixPath | None:
    """With the host's tree mounted in a private cgroup namespace, paths start `/../..`.

    The kernel tells only how deep our namespace begins, so look there for ourselves.
    """
    own = (parse_memory_cgroup(read_optional(f"{procfs}/self/cgroup")) or "/").lstrip("/")
    for candidate in mount.glob("/".join("*" * depth)):
        members = read_optional(str(candidate / own / "cgroup.procs")).split()
        if b"%d" % os.getpid() in members:
            return PurePosixPath("/", candidate.relative_to(mount))
    return None
