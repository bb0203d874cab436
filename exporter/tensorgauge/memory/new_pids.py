"""Finds new processes without a listing of /proc, which costs microseconds for each old one.

The kernel hands out PIDs in rising order and tells the last, so only those since need be tried.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Iterable

from tensorgauge.core.kernel_files import read_optional

_CPUCLOCK_SCHED = 2
# In calls. Only a listing finds a process that was hidden, or restored under a PID of its choice.
_LISTING_PERIOD = 10


class NewPids:
    """For a /proc of our own PID namespace only."""

    def __init__(self, procfs: str) -> None:
        self._path = f"{procfs}/sys/kernel/ns_last_pid"
        # A fork takes its PID a moment before it shows, so each PID is tried in two samples.
        self._marks: deque[int] = deque(maxlen=3)
        self._calls = 0

    def find(self, most_tries: int, also: Iterable[int] = ()) -> set[int] | None:
        """The processes begun since the call before last, and those among `also`.

        None if only a listing can tell.
        """
        self._calls += 1
        marks, last = self._marks, read_optional(self._path).strip()
        if not last.isdigit():
            marks.clear()
            return None
        marks.append(int(last))
        if self._calls % _LISTING_PERIOD == 0:
            return None
        wrapped = list(marks) != sorted(marks)
        if len(marks) == 1 or wrapped or marks[-1] - marks[0] > most_tries:
            return None
        return set(filter(_is_process, [*range(marks[0] + 1, marks[-1] + 1), *also]))

    def forget(self) -> None:
        self._marks.clear()


def cpu_clock(pid: int) -> int:
    """As clock_getcpuclockid(3) makes it."""
    return (~pid << 3) | _CPUCLOCK_SCHED


def _is_process(pid: int) -> bool:
    """A thread has a directory in /proc too, but no process clock, unless it is the one asking."""
    try:
        time.clock_gettime_ns(cpu_clock(pid))
    except OSError:
        return False
    return pid != threading.get_native_id() or pid == os.getpid()
