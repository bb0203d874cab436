import time
from collections.abc import Callable, Iterable
from pathlib import Path

_Stamps = dict[Path, tuple[int, ...] | None]

SETTLE_SECONDS = 0.9


class FileWatch:
    """Notices that files have changed.

    It polls, because Kubernetes and certbot swap a link further up the path, which inotify misses.
    """

    def __init__(
        self, files: Callable[[], Iterable[Path]], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._files = files
        self._clock = clock
        self.mark_read()

    def mark_read(self) -> None:
        """Call it before reading the files, so that a write during the read is not lost."""
        self._read = self._seen = self._stamps()
        self._looked_at = self._clock()

    def has_changed(self) -> bool:
        """Only once the files have come to rest: a certificate and its key arrive one by one."""
        if self._clock() - self._looked_at < SETTLE_SECONDS:
            return False
        before, self._seen, self._looked_at = self._seen, self._stamps(), self._clock()
        return self._seen == before and self._seen != self._read

    def _stamps(self) -> _Stamps:
        return {path: _stamp(path) for path in self._files()}


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # ctime, because a copy may keep mtime, and a chmod may be what makes the file readable.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
