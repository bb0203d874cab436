"""What a probe's child is asked to do."""

import time
from dataclasses import fields

from tensorgauge.probes.records import ProbeRequest, ServerRequest
from tensorgauge.probes.settings import ProbeSettings
from tensorgauge.probes.variants import Variant, read_inputs

# Shares of a variant's time after which it stops timing, and stops hashing the model.
_TIMING_SHARE, _HASHING_SHARE = 0.8, 0.95


def build_request(
    settings: ProbeSettings, variant: Variant, accelerator: str | None, seconds: float
) -> ProbeRequest:
    inputs = read_inputs(variant.inputs)
    server = ((key.name, getattr(settings, key.name)) for key in fields(ServerRequest))
    return ProbeRequest(
        runtime=settings.runtime,
        model=variant.model or settings.model,
        variant=variant.name,
        accelerator=accelerator,
        gpu_memory=settings.gpu_memory,
        precision=variant.precision,
        threads=variant.threads,
        warmup=settings.warmup_calls,
        iterations=settings.timed_calls,
        max_time=settings.max_time,
        stop_at=time.time() + seconds * _TIMING_SHARE,
        hash_by=time.time() + seconds * _HASHING_SHARE,
        inputs_file=inputs.file,
        inputs=inputs.tensors,
        dimensions=inputs.dimensions,
        arguments=variant.arguments,
        signature=settings.signature,
        server={key: value for key, value in server if value},
    )
