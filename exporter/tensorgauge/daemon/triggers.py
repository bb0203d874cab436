import random
from datetime import datetime, timedelta

from apscheduler.triggers.base import BaseTrigger

from tensorgauge.core.cron import load_timezone, next_firing
from tensorgauge.core.jobs import JobSettings

_MAX_DEFAULT_JITTER = timedelta(seconds=30)
_CRON_CORRECTION = 3 * 3600


class JobTrigger(BaseTrigger):  # type: ignore[misc]
    """When a job fires. APScheduler's cron counts weekdays from Monday, and its interval drifts."""

    def __init__(self, settings: JobSettings, started: datetime) -> None:
        self._settings = settings
        self._started = started

    def next_slot(self, after: datetime) -> datetime:
        """The first scheduled time after that one, without jitter."""
        if self._settings.cron:
            return next_firing(self._settings.cron, load_timezone(self._settings.timezone), after)
        period = timedelta(seconds=self._settings.every or 0)
        return self._started + period * ((after - self._started) // period + 1)

    def after_jump(self, planned: datetime, seconds: float, now: datetime) -> datetime:
        """When to make the run that was planned before the clock was set."""
        if not self._settings.cron:
            self._started += timedelta(seconds=seconds)
        # As cron does: make up a run that was jumped over, and repeat none after a small step back.
        elif seconds > -_CRON_CORRECTION:
            return planned
        return self.get_next_fire_time(None, now)

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Counting from now, slots that passed while the machine slept collapse into one run.
        slot = self.next_slot(max(now, previous_fire_time or now))
        gap = self.next_slot(slot) - slot
        # Jitter keeps a fleet that started together from probing one server at the same moment.
        if self._settings.jitter is None:
            most = min(gap / 10, _MAX_DEFAULT_JITTER)
        else:
            most = min(gap / 2, timedelta(seconds=self._settings.jitter))
        return slot + most * random.random()
