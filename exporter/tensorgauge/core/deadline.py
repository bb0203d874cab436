"""A limit on time for code that has none of its own. Standard library only, main thread only."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deadline(seconds: float, error: Exception) -> Iterator[None]:
    """Raises `error` by a signal, which alone can stop a regular expression or a blocked read."""

    def expire(*_: object) -> None:
        raise error

    previous = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
