"""A census of live tensors. It walks the heap, so it is opt-in and rare."""

import gc
import math
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorgauge.profiler.accelerators import jax_backends, jax_device_name
from tensorgauge.profiler.errors import absorb
from tensorgauge.profiler.handover import MAX_DEVICES, MAX_LABEL_LENGTH, MAX_TENSOR_GROUPS
from tensorgauge.text import printable


@dataclass(frozen=True, slots=True)
class TensorGroup:
    shape: str  # 1024x768, or scalar.
    dtype: str
    count: int
    bytes: int


@dataclass(frozen=True, slots=True)
class DeviceTensors:
    """The live tensors on one device, with the shapes that hold most."""

    device: str
    count: int
    bytes: int
    largest: tuple[TensorGroup, ...]


class _Tensor(NamedTuple):
    device: str
    shape: tuple[int, ...]
    dtype: str
    storage: object  # Equal for views of the same memory.
    bytes: int


def census() -> dict[str, DeviceTensors]:
    found: list[_Tensor] = []
    for tensors in (_torch_tensors(), _tensorflow_tensors(), _jax_arrays()):
        try:
            found += tensors
        except Exception as error:
            absorb(error)
    groups: dict[str, dict[tuple[tuple[int, ...], str], list[int]]] = defaultdict(dict)
    counted = set()
    # Shared storage counts once, for the largest view of it.
    for tensor in sorted(found, key=lambda tensor: -math.prod(tensor.shape)):
        group = groups[tensor.device].setdefault((tensor.shape, tensor.dtype), [0, 0])
        group[0] += 1
        if (tensor.device, tensor.storage) not in counted:
            counted.add((tensor.device, tensor.storage))
            group[1] += tensor.bytes
    return {device: _total(device, groups[device]) for device in sorted(groups)[:MAX_DEVICES]}


def _total(device: str, groups: dict[tuple[tuple[int, ...], str], list[int]]) -> DeviceTensors:
    ranked = [
        TensorGroup(_label("x".join(map(str, shape)) or "scalar"), _label(dtype), count, size)
        for (shape, dtype), (count, size) in sorted(groups.items(), key=lambda item: -item[1][1])
    ]
    return DeviceTensors(
        device,
        sum(group.count for group in ranked),
        sum(group.bytes for group in ranked),
        tuple(ranked[:MAX_TENSOR_GROUPS]),
    )


def _label(text: str) -> str:
    return printable(text, MAX_LABEL_LENGTH)


def _instances(classes: Iterable[type]) -> list[Any]:
    # Not gc.get_objects: holding another thread's half-built tuple makes that thread fail.
    wanted = set(classes)
    return [found for found in gc.get_referrers(*wanted) if type(found) in wanted]


def _family(base: Any) -> Iterator[Any]:
    yield base
    for subclass in base.__subclasses__():
        yield from _family(subclass)


def _torch_tensors() -> Iterator[_Tensor]:
    if not (torch := sys.modules.get("torch")):
        return
    # Subclasses that dispatch for themselves are fakes, or wrap plain tensors that we do find.
    plain = torch.Tensor.__torch_dispatch__
    classes = (kind for kind in _family(torch.Tensor) if kind.__torch_dispatch__ is plain)
    with torch._C.DisableTorchFunction():
        tensors = {id(tensor): tensor for tensor in _instances(classes)}
        # A gradient has no Python object until it is asked for.
        gradients = [tensor.grad for tensor in tensors.values() if tensor.is_leaf]
        tensors.update((id(gradient), gradient) for gradient in gradients if gradient is not None)
        described = [_describe_torch(tensor) for tensor in tensors.values() if not tensor.is_meta]
    yield from filter(None, described)


def _describe_torch(tensor: Any) -> _Tensor | None:
    try:
        storage, shape = tensor.untyped_storage(), tuple(tensor.shape)
    except (RuntimeError, ValueError):  # Sparse, nested, or not yet given a size.
        return None
    device = "mps" if tensor.device.type == "mps" else str(tensor.device)
    dtype = str(tensor.dtype).removeprefix("torch.")
    return _Tensor(device, shape, dtype, storage._cdata, storage.nbytes())


def _tensorflow_tensors() -> Iterator[_Tensor]:
    ops = sys.modules.get("tensorflow.python.framework.ops")
    variables = sys.modules.get("tensorflow.python.ops.resource_variable_ops")
    if not ops or not variables:
        return
    for tensor in _instances([ops.EagerTensor, variables.ResourceVariable]):
        dtype = tensor.dtype
        if (dtype.is_numeric or dtype.is_bool) and tensor.shape.is_fully_defined():
            place, shape = tensor.device.rpartition("device:")[2], tuple(tensor.shape)
            device = "cpu" if not place or place.startswith("CPU") else place
            yield _Tensor(device, shape, dtype.name, id(tensor), math.prod(shape) * dtype.size)


def _jax_arrays() -> Iterator[_Tensor]:
    for backend in jax_backends():
        for array in backend.live_arrays():
            shape = array.sharding.shard_shape(array.shape)
            size = math.prod(shape) * array.dtype.itemsize
            for device in array.sharding.addressable_devices:
                storage = (id(array), device.id)
                yield _Tensor(jax_device_name(device), shape, str(array.dtype), storage, size)
