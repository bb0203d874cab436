"""Finds what a child has started, even in sessions of its own, as torchrun's workers are."""

import contextlib
import os


def descendant_groups(pid: int) -> set[int]:
    """Their process groups. Empty where /proc does not list children, or is not our namespace's."""
    groups, pending = set(), [pid]
    with contextlib.suppress(OSError):
        if os.readlink("/proc/self") != str(os.getpid()):
            return set()
    while pending:
        for child in _children(pending.pop()):
            with contextlib.suppress(ProcessLookupError):
                groups.add(os.getpgid(child))
            pending.append(child)
    return groups


def _children(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{thread}/children") as file:
                children += map(int, file.read().split())
    return children
