"""A workload whose memory moves as a trainer's does: it climbs, spikes and is freed."""

import time
from typing import Any, NoReturn

from tensorgauge.children.channel import Channel

_MIB = 1 << 20
_STEPS = 10


def work(_request: dict[str, Any], channel: Channel) -> NoReturn:
    channel.result("started")
    while True:
        cache = []
        for _ in range(_STEPS):
            cache.append(b"x" * (4 * _MIB))
            time.sleep(1)
        # Short enough to fall between two scrapes, so that only the peak shows it.
        cache.append(b"x" * (96 * _MIB))
        time.sleep(2)
