"""Why a probe gives no figures, or gives them from another accelerator. Standard library only."""

from tensorgauge.core.errors import Reason


class ProbeFailure(Reason):
    """Why a probe's run failed, beyond what can happen to any child."""

    RUNTIME_MISSING = "runtime_missing"
    MODEL_MISSING = "model_missing"
    LOAD = "load"
    BAD_INPUT = "bad_input"
    ACCELERATOR = "accelerator"
    INFERENCE = "inference"
    CONNECTION = "connection"
    CREDENTIALS = "credentials"
    HTTP_STATUS = "http_status"
    BAD_RESPONSE = "bad_response"


class ProbeSkip(Reason):
    """Why a probe left a GPU alone."""

    GPU_BUSY = "gpu_busy"
    GPU_MEMORY = "gpu_memory"
    GPU_UNKNOWN = "gpu_unknown"


class FallbackReason(Reason):
    """Why an accelerator was passed over. A child fails with one to have the next one tried."""

    UNAVAILABLE = "unavailable"
    REJECTED = "rejected"
    RAN_ON_CPU = "ran_on_cpu"
