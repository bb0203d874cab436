"""Turns signals into orders that the main thread takes in its own time."""

import contextlib
import queue
import signal
from typing import Literal

Order = Literal["stop", "reload"]


class SignalQueue:
    """Make it first of all: PID 1 ignores SIGTERM until it has a handler, and SIGHUP would kill."""

    def __init__(self) -> None:
        self._queue: queue.SimpleQueue[Order] = queue.SimpleQueue()  # Safe in a handler.
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.put("stop"))
        if hasattr(signal, "SIGHUP"):
            signal.signal(signal.SIGHUP, lambda *_: self.put("reload"))
            # Ignoring it, if inherited, would lose every child's exit status.
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)

    def put(self, order: Order) -> None:
        self._queue.put(order)

    def take(self, timeout: float) -> set[Order]:
        """All that is pending, so that a stop never waits behind a pile of reloads."""
        pending: set[Order] = set()
        with contextlib.suppress(queue.Empty):
            pending.add(self._queue.get(timeout=timeout))
            while True:
                pending.add(self._queue.get_nowait())
        return pending
