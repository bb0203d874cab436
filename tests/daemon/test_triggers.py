from datetime import UTC, datetime, timedelta

import pytest

from tensorgauge.core.cron import parse_cron
from tensorgauge.core.jobs import JobSettings
from tensorgauge.daemon.triggers import JobTrigger

THURSDAY = datetime(2026, 1, 1, 12, tzinfo=UTC)


def firings(count, start=THURSDAY, **settings):
    trigger, times = JobTrigger(JobSettings(name="job", **settings), start), [start]
    for _ in range(count):
        times.append(trigger.get_next_fire_time(times[-1], times[-1]))
    return times[1:]


@pytest.mark.parametrize(
    ("cron", "expected"),
    [
        ("0 3 * * 0", ["Sun 04 03:00", "Sun 11 03:00"]),
        ("0 3 * * 7", ["Sun 04 03:00", "Sun 11 03:00"]),
        ("0 3 * * sat-sun", ["Sat 03 03:00", "Sun 04 03:00"]),
        ("0 3 * * 1-5", ["Fri 02 03:00", "Mon 05 03:00"]),
        ("0 3 2 * 1", ["Fri 02 03:00", "Mon 05 03:00"]),
        ("@daily", ["Fri 02 00:00", "Sat 03 00:00"]),
    ],
)
def test_cron_means_what_it_does_in_a_crontab(cron, expected):
    times = firings(2, cron=parse_cron(cron), jitter=0)
    assert [f"{time:%a %d %H:%M}" for time in times] == expected


@pytest.mark.parametrize(
    ("cron", "start", "expected"),
    [
        ("30 1 * * *", "2026-11-01T00:00Z", ["01 05:30", "02 06:30"]),
        ("30 1 * * *", "2026-11-01T06:10Z", ["02 06:30", "03 06:30"]),
        ("30 2 * * *", "2026-03-08T00:00Z", ["08 07:00", "09 06:30"]),
    ],
)
def test_a_change_of_clocks_neither_doubles_nor_drops_a_run(cron, start, expected):
    times = firings(2, datetime.fromisoformat(start), cron=cron, timezone="America/New_York")
    assert [f"{time:%d %H:%M}" for time in times] == expected


def test_jitter_varies_within_a_tenth_and_does_not_add_up():
    times = enumerate(firings(200, every=60), 1)
    delays = [(time - THURSDAY).total_seconds() - 60 * number for number, time in times]
    assert 0 <= min(delays) < 2
    assert 4 < max(delays) <= 6


def test_slots_missed_in_a_long_sleep_are_not_made_up():
    trigger = JobTrigger(JobSettings(name="job", every=60, jitter=0), THURSDAY)
    woken = THURSDAY + timedelta(days=400, seconds=1)
    assert trigger.get_next_fire_time(THURSDAY, woken) == woken + timedelta(seconds=59)


@pytest.mark.parametrize(
    ("settings", "hours", "expected"),
    [
        ({"every": 7200}, -23, "31 15:00"),
        ({"every": 7200}, 23, "02 13:00"),
        ({"cron": "0 14 * * *"}, -23, "31 14:00"),
        ({"cron": "0 14 * * *"}, -1, "01 14:00"),
        ({"cron": "0 14 * * *"}, 23, "01 14:00"),
    ],
)
def test_a_period_ignores_a_clock_jump_and_cron_follows_it(settings, hours, expected):
    trigger, jump = JobTrigger(JobSettings(name="j", jitter=0, **settings), THURSDAY), hours * 3600
    planned, now = THURSDAY + timedelta(hours=2), THURSDAY + timedelta(seconds=jump + 1)
    assert f"{trigger.after_jump(planned, jump, now):%d %H:%M}" == expected
