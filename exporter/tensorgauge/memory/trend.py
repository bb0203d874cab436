from array import array
from collections.abc import Sequence

from tensorgauge.memory.records import TREND_POINTS, TREND_STEP


class Trend:
    """The last few minutes of a level, for the small plots on the status page."""

    __slots__ = ("_points", "_step")

    def __init__(self) -> None:
        self._points = array("f")
        self._step: int | None = None

    def record(self, level: int, now: float) -> Sequence[float]:
        """The highest level in each step, oldest first. What is returned is never changed."""
        step, points = int(now / TREND_STEP), self._points
        if step == self._step:
            if level > points[-1]:
                self._points = points[:-1] + array("f", [level])
        else:
            # With samples further apart than a step, the last level holds for the steps between.
            missed = 0 if self._step is None else min(step - self._step - 1, TREND_POINTS)
            self._points = (points + points[-1:] * missed + array("f", [level]))[-TREND_POINTS:]
            self._step = step
        return self._points
