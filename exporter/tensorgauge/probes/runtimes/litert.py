"""LiteRT, through CompiledModel."""

import importlib.metadata
import math
import mmap
from pathlib import Path
from typing import Any

from ai_edge_litert import compiled_model as litert
from ai_edge_litert import schema_py_generated as schema

from tensorgauge.core.errors import JobError
from tensorgauge.probes.failures import is_out_of_memory
from tensorgauge.probes.inputs import InputBuilder, InputSpec, free_if_negative
from tensorgauge.probes.precision import dominant_precision
from tensorgauge.probes.reasons import FallbackReason, ProbeFailure
from tensorgauge.probes.runtime import Runtime

_DTYPES = {
    number: name.lower() for name, number in vars(schema.TensorType).items() if name.isupper()
}


class LiteRT(Runtime):
    _model: Any = None
    _inputs: tuple[tuple[Any, Any], ...] = ()  # A buffer, and what to write to it.
    _outputs: tuple[tuple[Any, int, str], ...] = ()  # A buffer, its elements and their type.

    def load(self) -> None:
        accelerator, path = self.facts.accelerator, self.model_path()
        with path.open("rb") as file:
            if file.read(8)[4:] != b"TFL3":
                message = f"{path.name} is not a LiteRT model; check 'model'"
                raise JobError(ProbeFailure.LOAD, message)
        # One at a time: asked for NPU or CPU, it takes the CPU and calls that fully accelerated.
        options = litert.Options(
            hardware_accelerators=litert.HardwareAccelerator[accelerator.upper()],
            cpu_options=litert.CpuOptions(num_threads=self.request.threads or 0),
            gpu_options=litert.GpuOptions(enforce_f32=self.request.precision == "fp32"),
        )
        try:
            self._model = litert.CompiledModel.from_file(str(path), options=options)
        except RuntimeError as error:
            if accelerator == "cpu" or is_out_of_memory(error):
                raise
            raise JobError(  # Its own message names only lines of its source.
                FallbackReason.REJECTED,
                f"LiteRT can't compile the model for the {accelerator.upper()}, which is absent or "
                "lacks an operator; 'tensorgauge probe --verbose' shows which",
            ) from error
        if accelerator != "cpu" and not self._model.is_fully_accelerated():
            raise JobError(FallbackReason.RAN_ON_CPU, "LiteRT left part of the model to the CPU")

    def prepare(self) -> None:
        model = self._model
        self.facts.version = importlib.metadata.version("ai-edge-litert")
        signatures = model.get_signature_list()
        key = self.choose_signature(list(signatures))
        self._index = model.get_signature_index(key)
        stored, shapes = _read_file(self.facts.files[0], self._index)
        if self.facts.accelerator == "gpu" and stored == "fp32":  # A GPU halves it, unless told.
            stored = "fp32" if self.request.precision == "fp32" else "fp16"
        self.require_precision(stored)

        details = model.get_input_tensor_details(key)
        specs = [
            InputSpec(name, details[name]["dtype"], shapes.get(name, details[name]["shape"]))
            for name in signatures[key]["inputs"]
        ]
        arrays = InputBuilder(self.request, self.facts).build(specs)
        for name, array in arrays.items():
            if list(array.shape) != list(details[name]["shape"]):
                model.resize_input_tensor_by_name(key, name, array.shape)
        buffers = model.create_input_buffers(self._index)
        self._inputs = tuple(zip(buffers, arrays.values(), strict=True))
        self._outputs = tuple(map(_output, model.create_output_buffers(self._index)))

    def run(self) -> None:
        for buffer, array in self._inputs:
            buffer.write(array)
        self._model.run_by_index(
            self._index, [each[0] for each in self._inputs], [each[0] for each in self._outputs]
        )
        for buffer, elements, dtype in self._outputs:
            buffer.read(elements, dtype)  # Waits for the device.

    def close(self) -> None:
        for buffer, *_ in (*self._inputs, *self._outputs):
            buffer.destroy()
        if self._model:
            self._model.close()


def _output(buffer: Any) -> tuple[Any, int, str]:
    details = buffer.get_tensor_details()
    return buffer, math.prod(details["shape"]), details["dtype"]


def _read_file(path: Path, signature: int) -> tuple[str, dict[str, Any]]:
    """The precision, and the inputs' shapes: CompiledModel shows a free size as 1."""
    with path.open("rb") as file:
        model = schema.Model.GetRootAs(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    graphs = [model.Subgraphs(index) for index in range(model.SubgraphsLength())]
    tensors = [graph.Tensors(index) for graph in graphs for index in range(graph.TensorsLength())]
    precision = dominant_precision(
        (_DTYPES[tensor.Type()], math.prod(map(tensor.Shape, range(tensor.ShapeLength()))))
        for tensor in tensors
        if (data := model.Buffers(tensor.Buffer())).DataLength() or data.Size()
    )
    if model.SignatureDefsLength():
        definition = model.SignatureDefs(signature)
        entries = [definition.Inputs(index) for index in range(definition.InputsLength())]
        graph = graphs[definition.SubgraphIndex()]
        inputs = {entry.Name(): graph.Tensors(entry.TensorIndex()) for entry in entries}
    else:
        inputs = {(x := graphs[0].Tensors(index)).Name(): x for index in graphs[0].InputsAsNumpy()}
    return precision, {
        name.decode(): free_if_negative(tensor.ShapeSignatureAsNumpy())
        for name, tensor in inputs.items()
        if name and tensor.ShapeSignatureLength()
    }


RUNTIME = LiteRT
