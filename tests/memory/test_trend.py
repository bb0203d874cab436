from tensorgauge.memory.records import TREND_POINTS, TREND_STEP
from tensorgauge.memory.trend import Trend


def test_each_step_keeps_its_highest_level_and_gaps_keep_the_time_axis():
    trend = Trend()
    first = trend.record(5, 0)
    for step, level in ((0.3, 9), (0.6, 2), (1, 3)):
        trend.record(level, step * TREND_STEP)
    assert list(trend.record(7, 4 * TREND_STEP)) == [9, 3, 3, 3, 7]
    assert list(first) == [5]
    assert len(trend.record(1, 1e9)) == TREND_POINTS
