"""The GPU vendors as sources."""

import logging
import sys
import threading
import time

from tensorgauge.core.errors import Failure, JobError, RunFailure, SourceError
from tensorgauge.feature import Host, Source
from tensorgauge.gpu import presence
from tensorgauge.gpu.attribution import Attribution
from tensorgauge.gpu.reader import GpuReader
from tensorgauge.gpu.records import Gpu, GpuSample, Reading
from tensorgauge.gpu.settings import GpuConfig, GpuSettings
from tensorgauge.gpu.vendors import VENDORS
from tensorgauge.memory.records import MemorySample

log = logging.getLogger(__name__)

_RELEASE_INTERVAL = 10.0
_LOOK_PERIOD = 5.0
_LONGEST_PAUSE = 15.0  # Between attempts, and between fresh children while no GPU answers.
_LIBRARY_PAUSE = 60.0  # Before amdsmi gets another chance, once sysfs stands in for it.


class _Absences:
    """Says once that there is no GPU, when no vendor has found one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._absent: set[str] = set()

    def note(self, vendor: str, wanted: tuple[str, ...]) -> None:
        with self._lock:
            if vendor not in self._absent:
                self._absent.add(vendor)
                if self._absent.issuperset(wanted):
                    log.info("no GPU found; one that appears later will be picked up")


class _VendorSampler:
    def __init__(self, name: str, host: Host, absences: _Absences) -> None:
        self.name = name
        self._host = host
        self._absences = absences
        self._reader = GpuReader(name, host.supervisor, host.procfs, host.sysfs)
        self._attribution = Attribution()
        self._settings = GpuSettings()
        self._presence = presence.Presence()
        self._look_at = self._retry_at = self._renew_at = 0.0
        self._pause = self._effort = 0.0
        self._failure: Failure | None = None
        self._news: dict[str, str] = {}

    def interval(self, config: GpuConfig) -> float:
        usual = _RELEASE_INTERVAL if config.gpu.release else config.sampling.interval
        # A slow driver stretches the beat, and with it the life of a sample.
        return max(config.gpu.interval or usual, self._effort)

    def sample(self, config: GpuConfig) -> GpuSample | None:
        self._notice_changes(config.gpu)
        if self.name not in config.gpu.vendors:
            return None
        if not (reading := self._read()):
            if self._failure:
                raise SourceError(self._failure.message, self._failure.reason)
            self._absences.note(self.name, config.gpu.vendors)
            return None
        memory = self._host.state().sample(MemorySample)
        now, window = time.monotonic(), config.sampling.peak_window
        gpus = self._attribution.update(reading, memory, now, window)
        self._log_news(reading, gpus)
        return GpuSample(
            vendor=self.name,
            backend=reading.backend,
            driver_version=reading.driver_version,
            limits=reading.limits,
            gpus=gpus,
            max_pids=config.processes.max_gpu_pids,
        )

    def _notice_changes(self, settings: GpuSettings) -> None:
        found = self._presence
        if time.monotonic() >= self._look_at and self.name in settings.vendors:
            found = presence.detect(self.name, self._host.procfs, self._host.sysfs)
            self._look_at = time.monotonic() + _LOOK_PERIOD
        if (settings, found) != (self._settings, self._presence):
            # A library sees only the GPUs that it started with. But when one has gone, or the
            # driver's files were upgraded, the child that works may be the last that can start.
            if settings != self._settings or found.adds_to(self._presence):
                self._reader.close()
            self._settings, self._presence = settings, found
            self._retry_at, self._failure = 0.0, None

    def _read(self) -> Reading | None:
        started = time.monotonic()
        known = self._attribution.knows_a_gpu
        if started < self._retry_at or not (known or self._presence):
            return None
        starts = self._reader.starts
        try:
            reading = self._reader.read(self._settings, self._presence, may_be_empty=known)
        except JobError as error:
            self._fail(error, absent=not known and self._presence.explains(error.reason))
            return None
        self._failure, fresh = None, self._reader.starts != starts
        # A child that crashes on its second reading must not be restarted hotly.
        if not fresh or self._settings.release:
            self._pause, self._effort = 0.0, time.monotonic() - started
        self._renew_if_due(reading, fresh)
        return reading

    def _fail(self, error: JobError, absent: bool) -> None:
        self._failure = None if absent else Failure(error.reason, f"{error.reason}: {error}")
        self._pause = _LONGEST_PAUSE if absent else min(2 * self._pause or 1.0, _LONGEST_PAUSE)
        if error.reason == RunFailure.TIMEOUT:  # The wait was pause enough.
            self._pause = 1.0
        self._retry_at, self._effort = time.monotonic() + self._pause, 0.0

    def _renew_if_due(self, reading: Reading, fresh: bool) -> None:
        """Only a new process is sure to let go of a device, or to start afresh with the driver."""
        now, states = time.monotonic(), {device.down for device in reading.devices}
        # While any GPU answers or is lost, the child stays: the next one might not get started.
        ailing = states <= {"error", "reset_required"}
        without_library = "library" in reading.limits
        if fresh or not (ailing or without_library):
            self._renew_at = now + (_LIBRARY_PAUSE if without_library else _LONGEST_PAUSE)
        if now >= self._renew_at or self._settings.release:
            self._reader.close()

    def _log_news(self, reading: Reading, gpus: tuple[Gpu, ...]) -> None:
        found = f"{len(gpus)} GPU{'s' * (len(gpus) != 1)} through {reading.backend}"
        news = {"found": f"{found}, driver {reading.driver_version or 'unknown'}", **reading.limits}
        for device in (gpu.device for gpu in gpus if gpu.device.down):
            name = f"GPU {device.index} ({device.uuid or 'no UUID'})"
            news[name] = f"{name} is down: {device.down}"
        for key, line in news.items():
            if self._news.get(key) != line:
                log.log(
                    logging.INFO if key == "found" else logging.WARNING, "%s: %s", self.name, line
                )
        self._news = news


def gpu_sources(host: Host) -> list[Source[GpuConfig]]:
    absences = _Absences()
    samplers = [_VendorSampler(name, host, absences) for name in VENDORS if sys.platform == "linux"]
    return [Source(each.name, each.sample, each.interval) for each in samplers]
