"""Makes small real models, and measures them in a process that stays: imports take seconds."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from tensorgauge.core.errors import JobError
from tensorgauge.probes.harness import measure
from tensorgauge.probes.records import ProbeRequest


class Lab(ProcessPoolExecutor):
    """One runtime's process, with `source` run in it. Tests go through real children too."""

    def __init__(self, runtime, folder, source):
        super().__init__(1, multiprocessing.get_context("spawn"))
        self._runtime, self.folder = runtime, folder
        self.run(f"import os; os.chdir({str(folder)!r})\n{source}")

    def run(self, source):
        """Runs statements, and returns what they assign to `result`."""
        return self.submit(_execute, source).result()

    def measure(self, model, within="", **request):
        """A Measurement, or a failure's reason and message. `within` is a context manager."""
        request = {"accelerator": "cpu", "warmup": 1, "iterations": 2, **request}
        request = ProbeRequest(runtime=self._runtime, model=model, **request)
        return self.submit(_measure, request, within).result()


_NAMES = {}


def _execute(source):
    exec(f"from unittest import mock\nimport contextlib, numpy as np\n{source}", _NAMES)
    return _NAMES.pop("result", None)


def _measure(request, within):
    try:
        with eval(within or "contextlib.nullcontext()", _NAMES), measure(request) as run:
            return run
    except JobError as error:
        return error.reason, str(error)


def save_onnx(path, dtype="float32", **save_options):
    """x[batch, 8] times a matrix, and ids[batch, length] looked up in a table of 8 rows."""
    import numpy as np
    import onnx
    from onnx import helper, numpy_helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["y"]),
            helper.make_node("Gather", ["w", "ids"], ["rows"]),
        ],
        "tiny",
        [
            helper.make_tensor_value_info("x", element, ["batch", 8]),
            helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["batch", "length"]),
        ],
        [helper.make_tensor_value_info(name, element, None) for name in ("y", "rows")],
        [numpy_helper.from_array(np.ones((8, 64), dtype), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9)
    onnx.save(model, str(path), **save_options)
