"""Owns loading, warm-up, timing and errors, so that every runtime is measured alike."""

import importlib
import math
import platform
import time
from array import array
from collections.abc import Callable, Iterator, MutableSequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from tensorgauge.probes import machine
from tensorgauge.probes.failures import failing_as, importing
from tensorgauge.probes.reasons import ProbeFailure
from tensorgauge.probes.records import Measurement, ModelInfo, ProbeRequest
from tensorgauge.probes.runtime import Runtime
from tensorgauge.probes.timings import count_in_buckets, summarise
from tensorgauge.probes.tokens import Exchange, token_figures, token_notes
from tensorgauge.text import printable, safe_message

PhaseProgress = Callable[[str, int, int], None]  # The phase, the calls made and the calls wanted.

_PROGRESS_INTERVAL = 0.25


@dataclass
class _Calls:
    # A list of a million floats would add 32 MB to the peak of memory.
    seconds: MutableSequence[float] = field(default_factory=lambda: array("d"))
    exchanges: list[Exchange] = field(default_factory=list)


@contextmanager
def measure(
    request: ProbeRequest, progress: PhaseProgress = lambda *_: None
) -> Iterator[Measurement]:
    """The model stays loaded until the block ends."""
    progress("loading", 0, 0)
    with importing(request.runtime):
        module = importlib.import_module(f"tensorgauge.probes.runtimes.{request.runtime}")
    runtime: Runtime = module.RUNTIME(request)
    try:
        yield _measure(runtime, request, progress)
    finally:
        with suppress(Exception):  # After a device has failed, so does freeing. The cause matters.
            runtime.close()


def _measure(runtime: Runtime, request: ProbeRequest, progress: PhaseProgress) -> Measurement:
    with failing_as(ProbeFailure.LOAD, runtime):
        started = time.perf_counter()
        runtime.load()
        load_seconds = time.perf_counter() - started
    with failing_as(ProbeFailure.BAD_INPUT, runtime):
        runtime.prepare()
    with failing_as(ProbeFailure.INFERENCE, runtime):
        allowed, started = _time_allowed(request), time.perf_counter()
        warmup = _call(runtime, "warming up", request.warmup, started + allowed / 2, progress)
        timed = _call(runtime, "timing", request.iterations, started + allowed, progress)
        peak_resident_bytes = machine.peak_resident_bytes()
        progress("finishing", 0, 0)
        runtime.inspect()

    facts = runtime.facts
    facts.notes += token_notes(timed.exchanges)
    made = (len(warmup.seconds), len(timed.seconds))
    if time_capped := made != (request.warmup, request.iterations):
        facts.notes.append(
            f"The time cap allowed {made[0]} of {request.warmup} warm-ups "
            f"and {made[1]} of {request.iterations} timed calls."
        )
    return Measurement(
        variant=request.variant,
        accelerator=printable(facts.accelerator, 40),
        hardware=printable(facts.hardware or _hardware(facts.accelerator, request), 100),
        info=ModelInfo(
            runtime=request.runtime,
            runtime_version=printable(facts.version, 100),
            precision=printable(facts.precision, 40),
            input_shape=printable(facts.input_shape),
            threads=str(facts.threads or ""),
            model_hash=machine.hash_files(facts.files, request.hash_by),
        ),
        latency=summarise(timed.seconds),
        buckets=count_in_buckets(timed.seconds),
        first_inference_seconds=(warmup.seconds or timed.seconds)[0],
        load_seconds=None if runtime.remote else load_seconds,
        peak_resident_bytes=None if runtime.remote else peak_resident_bytes,
        peak_device_bytes=facts.peak_device_bytes,
        tokens=token_figures(timed.exchanges),
        time_capped=time_capped,
        notes=tuple(map(safe_message, facts.notes)),
        python_version=platform.python_version(),
    )


def _time_allowed(request: ProbeRequest) -> float:
    left = math.inf if request.stop_at is None else request.stop_at - time.time()
    return min(left, request.max_time or math.inf)


def _call(runtime: Runtime, phase: str, count: int, stop: float, progress: PhaseProgress) -> _Calls:
    """Up to `count` calls: at least one, and no more once the next would end after `stop`."""
    calls, clock, run = _Calls(), time.perf_counter, runtime.run
    progress(phase, 0, count)
    reported = clock()
    for made in range(1, count + 1):
        started = clock()
        exchange = run()
        ended = clock()
        if exchange is None:
            calls.seconds.append(ended - started)
        else:  # Connecting, and building and checking JSON, are not the server's time.
            calls.seconds.append(exchange.finished)
            calls.exchanges.append(exchange)
        if ended + (ended - started) > stop:
            break
        if ended - reported > _PROGRESS_INTERVAL:
            progress(phase, made, count)
            reported = ended
    return calls


def _hardware(accelerator: str, request: ProbeRequest) -> str:
    # Apple's GPU and Neural Engine are part of the chip.
    if accelerator == "cpu" or (accelerator != "remote" and machine.is_apple_silicon()):
        return machine.cpu_model()
    return request.hardware or "unknown"
