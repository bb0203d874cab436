import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from tensorgauge.children.process import Child, Command, NoAnswerError, worker_argv
from tensorgauge.children.supervisor import EXIT_PATIENCE, Supervisor, receive_result
from tensorgauge.core.errors import JobError, RunFailure
from tensorgauge.probes.gpus.guard import GpuGuard
from tensorgauge.probes.gpus.survey import GpuSurvey
from tensorgauge.probes.reasons import FallbackReason, ProbeFailure, ProbeSkip
from tensorgauge.probes.records import Fallback, Measurement
from tensorgauge.probes.request import build_request
from tensorgauge.probes.settings import ProbeSettings
from tensorgauge.probes.variants import Variant
from tensorgauge.text import format_seconds

# The variant, the phase, the calls made and the calls wanted.
RunProgress = Callable[[str, str, int, int], None]

_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


@dataclass
class ProbeRun:
    """Runs a probe once, from the parent's side.

    Each variant, and each accelerator that it tries, gets a fresh child: a peak of memory can't be
    lowered again, and a runtime that has met a GPU does not let go of it.
    """

    supervisor: Supervisor
    settings: ProbeSettings
    cancelled: threading.Event = field(default_factory=threading.Event)
    progress: RunProgress = lambda *_: None
    show_output: bool = False
    scheduled: bool = False  # Then nobody is watching, and it must yield a GPU that is in use.
    earlier: Sequence[Measurement] = ()  # Of the last good run.

    def measure(self) -> tuple[Measurement, ...]:
        self._deadline = time.monotonic() + self.settings.timeout
        survey = GpuSurvey(self.supervisor, self.cancelled)
        self._guard = GpuGuard(survey, self.settings, self.scheduled, self.earlier)
        variants = self.settings.resolved_variants()
        measurements = []
        for index, variant in enumerate(variants):
            try:
                measurements.append(self._measure_variant(variant, len(variants) - index))
            except JobError as error:
                if len(variants) == 1:
                    raise
                raise type(error)(error.reason, f"variant {variant.name}: {error}") from None
        return tuple(measurements)

    def _measure_variant(self, variant: Variant, variants_left: int) -> Measurement:
        fallbacks: list[Fallback] = []
        for accelerator in variant.accelerators or (None,):
            try:
                measurement = self._attempt(variant, accelerator, variants_left)
            except JobError as error:
                if not isinstance(error.reason, FallbackReason):
                    raise
                why = Fallback(
                    accelerator=str(accelerator), reason=error.reason, message=str(error)
                )
                fallbacks.append(why)
            else:
                return replace(measurement, fallbacks=tuple(fallbacks))
        causes = "; ".join(f"{each.accelerator}: {each.message}" for each in fallbacks)
        message = f"no entry of 'accelerators' can run the model. {causes}"
        raise JobError(ProbeFailure.ACCELERATOR, message)

    def _attempt(self, variant: Variant, accelerator: str | None, sharers: int) -> Measurement:
        assignment = self._guard.admit(accelerator)
        seconds = (self._deadline - time.monotonic()) / sharers
        request = replace(
            build_request(self.settings, variant, accelerator, seconds),
            hardware=assignment.hardware,
            gpus_hidden_for=(skip.reason, str(skip)) if (skip := assignment.hidden_for) else None,
            linger=len(assignment.gpus) == 1,
        )
        threads = dict.fromkeys(_THREAD_VARIABLES, str(variant.threads)) if variant.threads else {}
        command = Command(
            argv=worker_argv("probes", self._interpreter()),
            reasons=(*ProbeFailure, *ProbeSkip, *FallbackReason),
            request=msgspec.json.encode(request),
            directory=self.settings.directory,
            environment={**threads, **(self.settings.environment or {}), **assignment.environment},
            show_output=self.show_output,
        )
        child, patience = self.supervisor.start(f"probe {self.settings.name}", command), 0.0
        try:
            measurement = self._receive(child, variant.name)
            if request.linger:
                measurement = self._guard.review(measurement, assignment.gpus[0], child.pid)
            else:
                patience = EXIT_PATIENCE
            return replace(measurement, notes=(*assignment.notes, *measurement.notes))
        finally:
            child.close(patience)

    def _receive(self, child: Child, variant: str) -> Measurement:
        phase = "starting"

        def on_progress(fields: dict[str, Any]) -> None:
            nonlocal phase
            phase = fields["phase"]
            self.progress(variant, phase, fields["done"], fields["total"])

        left = self._deadline - time.monotonic()
        try:
            return receive_result(child, Measurement, left, self.cancelled, on_progress)
        except JobError as error:
            raise self._with_advice(error, phase) from None

    def _interpreter(self) -> str:
        if not (found := shutil.which(path := self.settings.interpreter)):
            raise JobError(ProbeFailure.RUNTIME_MISSING, f"no interpreter {path}; check 'python'")
        return found

    def _with_advice(self, error: JobError, phase: str) -> JobError:
        """A child that hangs or dies can't say what to do."""
        if isinstance(error, NoAnswerError):
            limit = format_seconds(self.settings.timeout)
            message = f"still {phase} after {limit}; if that is no hang, raise 'timeout'"
        elif error.reason == RunFailure.KILLED:
            message = f"{error}, while {phase}; raise the memory limit, or use smaller inputs"
        elif error.reason == RunFailure.CRASH and phase == "starting" and self.settings.python:
            message = f"{error}; 'python' must name Python 3.10 or newer"
        elif error.reason == RunFailure.CRASH:
            message = f"{error}, while {phase}; 'tensorgauge probe --verbose' shows its output"
        else:
            return error
        return JobError(error.reason, message)
