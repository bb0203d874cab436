"""What a probe's child is asked to do, with the defaults filled in."""

import time
from dataclasses import asdict

from tensorgauge.probes.records import ProbeRequest, ServerRequest
from tensorgauge.probes.settings import ProbeSettings
from tensorgauge.probes.variants import Variant, read_inputs

_DEFAULT_PROMPT = "Tell a long story about a lighthouse keeper and a hard winter."
# Shares of a variant's time after which it stops timing, and stops hashing the model.
_TIMING_SHARE, _HASHING_SHARE = 0.8, 0.95


def build_request(
    settings: ProbeSettings, variant: Variant, accelerator: str | None, seconds: float
) -> ProbeRequest:
    inputs = read_inputs(variant.inputs)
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
        server=asdict(_server_request(settings, settings.url)) if settings.url else {},
    )


def _server_request(settings: ProbeSettings, url: str) -> ServerRequest:
    return ServerRequest(
        url=url,
        api=settings.api or "chat",
        prompt=settings.prompt or _DEFAULT_PROMPT,
        max_tokens=settings.max_tokens or 32,
        api_key_file=settings.api_key_file,
        api_key_env=settings.api_key_env,
        api_key_header=settings.api_key_header,
        ca_file=settings.ca_file,
        request_timeout=settings.request_timeout or 60.0,
        max_reply_size=settings.max_reply_size or 16 << 20,
    )
