from hypothesis import given
from hypothesis import strategies as st

from tensorgauge.core.peak import WindowPeak


@given(st.lists(st.integers(0, 9), min_size=1), st.integers(1, 8))
def test_the_peak_is_the_highest_level_held_within_the_window(levels, window):
    peak = WindowPeak()
    for now, level in enumerate(levels):
        assert peak.record(level, now, window) == max(levels[max(now - window, 0) : now + 1])
