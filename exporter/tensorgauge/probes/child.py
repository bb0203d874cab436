"""The child that measures one variant of a probe. Standard library only, Python 3.10."""

import threading
import traceback
from dataclasses import asdict
from typing import Any

from tensorgauge.children.channel import Channel
from tensorgauge.core.errors import JobError
from tensorgauge.probes.harness import measure
from tensorgauge.probes.records import ProbeRequest


def work(request: dict[str, Any], channel: Channel) -> None:
    def progress(phase: str, done: int, total: int) -> None:
        channel.progress(phase=phase, done=done, total=total)

    try:
        with measure(ProbeRequest(**request), progress) as measurement:
            channel.result(asdict(measurement))
            if request["linger"]:
                threading.Event().wait()  # Until the parent ends us.
    except JobError as error:
        if error.__cause__:
            traceback.print_exception(error.__cause__)  # For `tensorgauge probe --verbose`.
        raise
