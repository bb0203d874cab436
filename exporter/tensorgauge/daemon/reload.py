"""Reloads on a signal, a request or a changed file, and keeps account of how that went."""

import logging
import queue
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path

from tensorgauge.config import ConfigError
from tensorgauge.daemon.signals import SignalQueue
from tensorgauge.daemon.store import Store
from tensorgauge.daemon.watch import FileWatch
from tensorgauge.text import safe_message

log = logging.getLogger(__name__)


@dataclass
class _Part:
    name: str
    reload: Callable[[], None]
    watch: FileWatch
    error: str | None = None


class Reloader:
    """Parts fail apart, so that a typo in a probe never holds up a renewed certificate."""

    def __init__(self, store: Store, signals: SignalQueue) -> None:
        self._store = store
        self._signals = signals
        self._parts: list[_Part] = []
        self._askers: queue.SimpleQueue[Future[str | None]] = queue.SimpleQueue()

    def add(
        self, name: str, reload: Callable[[], None], files: Callable[[], Iterable[Path]]
    ) -> None:
        """`reload` either changes all, or raises ConfigError and changes nothing."""
        self._parts.append(_Part(name, reload, FileWatch(files)))

    def note_failure(self, name: str, failure: ConfigError) -> None:
        """For a part that the daemon has started without."""
        next(part for part in self._parts if part.name == name).error = str(failure)
        self._publish()

    def request(self) -> Future[str | None]:
        """For other threads: has the main one reload, and gives the error, if any."""
        outcome: Future[str | None] = Future()
        self._askers.put(outcome)
        self._signals.put("reload")
        return outcome

    def reload_all(self) -> None:
        askers = [self._askers.get() for _ in range(self._askers.qsize())]
        error = self._reload(self._parts)
        for outcome in askers:
            if outcome.set_running_or_notify_cancel():
                outcome.set_result(error)

    def reload_changed(self) -> None:
        if changed := [part for part in self._parts if part.watch.has_changed()]:
            self._reload(changed)

    def _reload(self, parts: list[_Part]) -> str | None:
        for part in parts:
            part.watch.mark_read()
            try:
                part.reload()
                part.error = None
            except ConfigError as failure:
                part.error = str(failure)
            except Exception as failure:  # A fault of ours is no reason to stop measuring.
                log.exception("%s met an error in the daemon", part.name)
                part.error = safe_message(repr(failure))
        error = self._publish()
        for part in parts:  # Last, so that whoever reads the log finds the metric in step.
            if part.error:
                log.error("reload failed, and the old %s stays: %s", part.name, part.error)
            else:
                log.info("%s reloaded", part.name)
        return error

    def _publish(self) -> str | None:
        error = "; ".join(part.error for part in self._parts if part.error) or None
        self._store.put_reload(error)
        return error
