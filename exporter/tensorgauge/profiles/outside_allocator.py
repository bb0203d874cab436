"""GPU memory that a process holds outside its framework's allocator."""

from collections.abc import Sequence

from tensorgauge.gpu.records import GpuSample
from tensorgauge.profiles.records import Profile


def outside_allocator(profile: Profile, pid: int, samples: Sequence[GpuSample]) -> dict[str, int]:
    """By the profile's device. A device that can't be matched for certain has no figure."""
    held = _held_by_uuid(pid, samples)
    devices = [device for device in profile.devices if device.allocator]
    outside = {}
    for device in devices:
        uuid = _bare(device.uuid)
        if uuid not in held and len(devices) == len(held) == 1:
            (uuid,) = held  # JAX gives no UUID, and ROCm's is not the driver's.
        total = held.get(uuid)
        reserved = device.allocator.reserved if device.allocator else None
        # The two are read up to a second apart, so the difference can be below zero.
        if total is not None and reserved is not None and total >= reserved:
            outside[device.name] = total - reserved
    return outside


def _held_by_uuid(pid: int, samples: Sequence[GpuSample]) -> dict[str, int | None]:
    held = {}
    for gpu in (gpu for sample in samples for gpu in sample.gpus):
        partitions = {partition.id: partition.uuid for partition in gpu.device.partitions}
        for process in (user.process for user in gpu.users):
            if process.pid == pid and not process.pid_namespace:
                held[_bare(partitions.get(process.partition) or gpu.device.uuid)] = process.memory
    return held


def _bare(uuid: str) -> str:
    return uuid.lower().removeprefix("gpu-").removeprefix("mig-")
