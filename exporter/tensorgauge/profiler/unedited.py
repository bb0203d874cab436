"""Profiles a program that knows nothing of it, for `tensorgauge run`."""

import math
import os
import sys
import threading
from typing import Any

from tensorgauge.profiler import runtime
from tensorgauge.profiler.handover import TENSOR_INTERVAL_VARIABLE


def start() -> None:
    own = runtime.current()
    own.publisher.publish()
    _watch_uncaught_errors(own)
    own.publisher.tensor_interval = float(os.environ.get(TENSOR_INTERVAL_VARIABLE) or math.inf)


def _watch_uncaught_errors(own: runtime.ProcessProfiler) -> None:
    main_hook, thread_hook = sys.excepthook, threading.excepthook

    def note(error: BaseException | None) -> None:
        if error is not None and not own.inherited:
            own.note_error(error, None)

    def on_main_error(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        note(error)
        main_hook(kind, error, traceback)

    def on_thread_error(arguments: threading.ExceptHookArgs) -> None:
        note(arguments.exc_value)
        thread_hook(arguments)

    sys.excepthook, threading.excepthook = on_main_error, on_thread_error
