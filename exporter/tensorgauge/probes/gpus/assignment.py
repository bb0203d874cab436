import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tensorgauge.core.errors import JobError, JobSkippedError
from tensorgauge.probes.gpus.survey import UsableGpu
from tensorgauge.probes.reasons import ProbeFailure, ProbeSkip

NO_GPUS = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}

_AMD_VARIABLES = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
# amd-smi spreads the serial number, by which ROCm's runtime knows a GPU, over a UUID.
_AMD_SERIAL = re.compile(r"(\w\w)\w{6}-0000-1000-80(\w\w)-(\w{12})")


@dataclass(frozen=True)
class GpuAssignment:
    """A probe's GPU, and the variables that confine its child to the one that was checked."""

    # Several, if the child can't be confined: it may use any of them.
    gpus: Sequence[UsableGpu] = ()
    environment: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    hidden_for: JobSkippedError | None = None  # Why the child is shown no GPU.

    @property
    def hardware(self) -> str | None:
        models = {gpu.device.model for gpu in self.gpus}
        return models.pop() if len(models) == 1 else None


def assign_gpu(
    gpus: Sequence[UsableGpu], runtime: str, wanted: str | None, environment: Mapping[str, str]
) -> GpuAssignment:
    if not gpus or runtime == "litert":  # WebGPU picks its adapter, and heeds no variable.
        return GpuAssignment(gpus)
    chosen = _named(gpus, wanted) if wanted is not None else gpus[0]
    peers = [gpu for gpu in gpus if gpu.vendor == chosen.vendor]
    if chosen.vendor == "amd":
        return _assign_amd(chosen, gpus, wanted is not None, environment)
    if wanted is None and (visible := environment.get("CUDA_VISIBLE_DEVICES")) is not None:
        first = visible.partition(",")[0].strip()
        if first in ("", "-1"):
            return GpuAssignment()  # The runtime will find none, and say so.
        chosen = _first_visible(peers, first)
    # By UUID, since CUDA and the driver number GPUs in different orders.
    return GpuAssignment([chosen], {"CUDA_VISIBLE_DEVICES": chosen.device.uuid})


def _named(gpus: Sequence[UsableGpu], name: str) -> UsableGpu:
    for gpu in gpus:
        if name.strip() in (str(gpu.device.index), gpu.device.uuid, gpu.parent_uuid or None):
            return gpu
    known = ", ".join(map(str, gpus))
    raise JobError(ProbeFailure.ACCELERATOR, f"no GPU '{name}'; set 'gpu' to one of {known}")


def _first_visible(gpus: Sequence[UsableGpu], entry: str) -> UsableGpu:
    cards = list(dict.fromkeys(gpu.device.index for gpu in gpus))
    for gpu in gpus:
        uuids = (gpu.device.uuid, gpu.parent_uuid)  # CUDA takes the start of one for the whole.
        if entry == str(cards.index(gpu.device.index)) or any(x.startswith(entry) for x in uuids):
            return gpu
    message = "CUDA_VISIBLE_DEVICES names no GPU that the driver shows; correct it, or set 'gpu'"
    raise JobSkippedError(ProbeSkip.GPU_UNKNOWN, message)


def _assign_amd(
    chosen: UsableGpu, gpus: Sequence[UsableGpu], is_named: bool, environment: Mapping[str, str]
) -> GpuAssignment:
    if len(gpus) == 1:
        return GpuAssignment(gpus)
    serial = None if chosen.device.partitions else _AMD_SERIAL.fullmatch(chosen.device.uuid)
    if is_named and not serial:
        message = f"{chosen} has no serial number to choose it by; set ROCR_VISIBLE_DEVICES instead"
        raise JobError(ProbeFailure.ACCELERATOR, message)
    # ROCm's numbers can't be matched to the driver's, so a choice made with them is left alone.
    if not serial or (not is_named and any(name in environment for name in _AMD_VARIABLES)):
        return GpuAssignment(gpus)
    has_nvidia = any(gpu.vendor == "nvidia" for gpu in gpus)
    values = (f"GPU-{''.join(serial.groups())}", "0", "-1" if has_nvidia else "0")
    return GpuAssignment([chosen], dict(zip(_AMD_VARIABLES, values, strict=True)))
