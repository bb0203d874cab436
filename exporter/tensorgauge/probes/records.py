"""What goes into a probe's child, and what comes out. Standard library only, Python 3.10."""

import math
from dataclasses import dataclass, field
from typing import Any

from tensorgauge.probes.reasons import FallbackReason

# With fewer samples, even the slowest one is not 95% sure to reach the true percentile.
FEWEST_SAMPLES = {"mean": 1, "p50": 1, "p95": 60, "p99": 300}
# 61 µs to 128 s in steps of 9%, so that a change of 10% always crosses a bound. Every probe has
# the same ones: a sum over histograms with different bounds gives wrong quantiles.
BUCKET_BOUNDS = (*(float(f"{2 ** (step / 8):.4g}") for step in range(-112, 57)), math.inf)


@dataclass(frozen=True, kw_only=True)
class ProbeRequest:
    """One variant on one accelerator."""

    runtime: str
    model: str
    variant: str = "default"
    accelerator: str | None = None  # None leaves it to a `python` factory, or to a server.
    hardware: str | None = None  # The GPU's model, if the parent has asked the driver.
    gpu_memory: int | None = None  # The most that the runtime's allocator may take.
    gpus_hidden_for: tuple[str, str] | None = None  # A ProbeSkip, and its message.
    linger: bool = False  # With the model loaded, while the parent asks the driver about it.
    precision: str | None = None
    threads: int | None = None
    warmup: int
    iterations: int
    max_time: float | None = None  # For warm-up and timing together.
    stop_at: float | None = None  # Unix time at which to make do with the samples so far.
    hash_by: float | None = None  # Unix time at which to do without the model's hash.
    inputs_file: str | None = None
    inputs: dict[str, dict[str, Any]] = field(default_factory=dict)  # shape, dtype, value.
    dimensions: dict[str, int] = field(default_factory=dict)
    arguments: dict[str, Any] = field(default_factory=dict, repr=False)
    signature: str | None = None
    server: dict[str, Any] = field(default_factory=dict, repr=False)  # ServerRequest's fields.


@dataclass(frozen=True, kw_only=True)
class ServerRequest:
    """Where a server probe sends its requests, and with what limits."""

    url: str = field(repr=False)
    api: str = "chat"
    prompt: str = "Tell a long story about a lighthouse keeper and a hard winter."
    max_tokens: int = 32
    api_key_file: str | None = None
    api_key_env: str | None = field(default=None, repr=False)
    api_key_header: str | None = None
    ca_file: str | None = None
    request_timeout: float = 60.0
    max_reply_size: int = 16 << 20


@dataclass(frozen=True, kw_only=True)
class Timings:
    """Timed samples, in seconds."""

    samples: int
    stats: dict[str, float]  # By the keys of FEWEST_SAMPLES; only those that `samples` support.
    p50_low: float  # Between these two, a change of p50 can't be told from noise.
    p50_high: float


@dataclass(frozen=True, kw_only=True)
class TokenFigures:
    """Of a streamed reply. Counts are means a request, and None if the server gave none."""

    time_to_first_token: Timings
    time_to_first_answer_token: Timings | None  # Reasoning left out.
    time_per_output_token: Timings | None
    chunk_gap: Timings | None
    output_tokens_per_second: float | None
    output_tokens: float | None
    prompt_tokens: float | None
    cached_tokens: float | None


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """Each is a label of the info series. What is unknown is empty."""

    runtime: str
    runtime_version: str = ""
    precision: str = ""
    input_shape: str = ""
    threads: str = ""
    model_hash: str = ""


@dataclass(frozen=True, kw_only=True)
class Fallback:
    """An accelerator that a run passed over, and why."""

    accelerator: str  # The one passed over.
    reason: FallbackReason
    message: str


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One variant's run."""

    variant: str
    accelerator: str  # The one really used.
    hardware: str
    info: ModelInfo
    latency: Timings
    buckets: dict[int, int]  # Samples by index in BUCKET_BOUNDS.
    first_inference_seconds: float
    load_seconds: float | None = None  # This and the peaks are unknown for a server.
    peak_resident_bytes: int | None = None
    peak_device_bytes: int | None = None
    tokens: TokenFigures | None = None
    time_capped: bool = False
    fallbacks: tuple[Fallback, ...] = ()
    notes: tuple[str, ...] = ()  # What a reader of the figures should know.
    python_version: str = ""


@dataclass(frozen=True, kw_only=True)
class Histogram:
    """Every timed call since the probe was configured."""

    variant: str
    accelerator: str
    hardware: str
    buckets: dict[int, int]
    total_seconds: float


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    """What the daemon keeps of a probe: its latest run, and the histograms of all."""

    measurements: tuple[Measurement, ...]  # One a variant.
    histograms: tuple[Histogram, ...] = ()
